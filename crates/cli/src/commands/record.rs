use loopscope_studio::{RecordRequest, Result, Studio};
use loopscope_trace::{BrakeAction, RoundRule};

use crate::follow;
use crate::options::{BrakeOptions, CheckOptions, named};
use crate::output::Output;

/// Run a program and record its model calls, so that it can be forked for real
///
/// The program needs no change if it takes its provider's address from OPENAI_BASE_URL,
/// ANTHROPIC_BASE_URL, GOOGLE_GEMINI_BASE_URL or AZURE_OPENAI_ENDPOINT, as the official SDKs do.
/// Nor do `claude` and `codex`. Keys are passed on and never stored.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    brakes: BrakeOptions,
    /// What a tripped brake does: stop, nudge, wrap-up, pause or consult
    #[arg(long, value_name = "ACTION", value_parser = named::<BrakeAction>)]
    on_brake: Option<BrakeAction>,
    /// How calls fall into rounds [default with brakes: the preset's rule, or else call]
    #[arg(long, value_name = "call|turn", value_parser = named::<RoundRule>)]
    rounds: Option<RoundRule>,
    #[command(flatten)]
    check: CheckOptions,
    /// Variables to store for forks, which inherit all others
    #[arg(long, value_name = "NAME,…", value_delimiter = ',')]
    keep_env: Vec<String>,
    /// The run's name [default: the command]
    #[arg(long)]
    name: Option<String>,
    /// A tag for the run. Repeat it for more
    #[arg(long = "tag", value_name = "TAG")]
    tags: Vec<String>,
    /// The batch to put the run in
    #[arg(long, value_name = "NAME")]
    batch: Option<String>,
    /// An id that trials of one task share [default: the task's text]
    #[arg(long, value_name = "ID")]
    task: Option<String>,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<String>,
}

impl Args {
    pub async fn run(self, studio: &Studio, output: &Output) -> Result<()> {
        let chosen = self.brakes.chosen(studio).await?;
        let request = RecordRequest {
            command: self.command,
            folder: ".".into(),
            keep_env: self.keep_env,
            brakes: chosen.brakes,
            on_brake: self.on_brake.unwrap_or_default(),
            rounds: chosen.round_rule(self.rounds)?,
            verify: self.check.verify,
            verify_timeout_ms: self.check.verify_timeout,
            name: self.name,
            tags: self.tags,
            batch: self.batch,
            task: self.task,
        };
        let running = studio.executions().record(request, follow::interaction(output)).await?;
        follow::to_the_end(studio, output, running, false).await
    }
}
