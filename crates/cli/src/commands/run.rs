use std::path::PathBuf;

use loopscope_studio::{LoopCheck, Result, RunLoopRequest, Studio};
use loopscope_trace::BrakeAction;

use crate::follow;
use crate::options::{BrakeOptions, guard, named};
use crate::output::Output;

/// Run a loop from a file, and record all of it so that any round can be forked exactly
///
/// Its commands run with your rights, in a copy of its workspace. Ctrl-C keeps what was done.
#[derive(clap::Args)]
pub struct Args {
    /// A loop file, such as sample-traces/spin/loop.toml
    #[arg(value_name = "LOOP.toml")]
    file: PathBuf,
    /// PROVIDER/NAME for every agent, in place of the file's models
    #[arg(long)]
    model: Option<String>,
    #[command(flatten)]
    brakes: BrakeOptions,
    /// What a tripped brake does: stop, nudge, wrap-up, pause, escalate or consult
    #[arg(long, value_name = "ACTION", value_parser = named::<BrakeAction>)]
    on_brake: Option<BrakeAction>,
    /// A guard, such as gate or consult=3. K=off turns one of the file's off
    #[arg(long = "guard", value_name = "K[=V]")]
    guards: Vec<String>,
    /// The run's name
    #[arg(long)]
    name: Option<String>,
    /// The batch to put the run in
    #[arg(long, value_name = "NAME")]
    batch: Option<String>,
    /// Only check the file and its models, and list its commands
    #[arg(long)]
    check: bool,
}

impl Args {
    pub async fn run(self, studio: &Studio, output: &Output) -> Result<()> {
        let request = RunLoopRequest {
            path: self.file,
            name: self.name,
            batch: self.batch,
            model: self.model,
            brakes: self.brakes.choice(),
            on_brake: self.on_brake,
            guards: Some(self.guards.iter().map(|text| guard(text)).collect()),
        };
        if self.check {
            return output.answer(&studio.executions().check_loop(&request).await?, checked);
        }
        let running = studio.executions().run_loop(&request, follow::interaction(output)).await?;
        output.note(format!("Running {}", running.id()));
        follow::to_the_end(studio, output, running, true).await
    }
}

fn checked(check: &LoopCheck) -> String {
    match check.commands.is_empty() {
        true => "The loop can run, and has no commands.".into(),
        false => format!("The loop can run. Its commands:\n  {}", check.commands.join("\n  ")),
    }
}
