mod request;
mod text;

use std::time::Duration;

use loopscope_studio::lab::{ExperimentState, RunningExperiment};
use loopscope_studio::{Result, Studio};

pub use self::request::BudgetOptions;
use self::request::Options;
pub use self::text::budget as budget_text;
use crate::ask::Consent;
use crate::options::ReadingOptions;
use crate::output::Output;

const PACE: Duration = Duration::from_secs(1);

/// Fork many runs for real, to learn what a recording cannot tell
///
/// Each run is forked with each arm and with an unchanged control, several times, under one budget.
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show the price of an experiment, then start it. Ctrl-C keeps what was done
    Start(Box<Start>),
    /// Do the trials that are left
    Resume {
        id: String,
        #[command(flatten)]
        budget: BudgetOptions,
    },
    /// Show an experiment's results
    Show { id: String },
    /// List the experiments
    List,
    /// Stop one that is running, in whichever process
    Stop { id: String },
    /// Forget an experiment; its forks stay
    Delete { id: String },
}

#[derive(clap::Args)]
struct Start {
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    request: Options,
    #[command(flatten)]
    reading: ReadingOptions,
}

impl Args {
    pub async fn run(self, studio: &Studio, output: &Output) -> Result<()> {
        match self.action {
            Action::Start(start) => start.run(studio, output).await,
            Action::Resume { id, budget } => {
                follow(studio, output, studio.experiments().resume(&id, budget.budget()).await?)
                    .await
            }
            Action::Show { id } => {
                output.answer(&studio.experiments().get(&id).await?, text::results)
            }
            Action::List => {
                output.answer(&studio.experiments().all().await?, |all| text::list(all))
            }
            Action::Stop { id } => {
                studio.experiments().stop(&id).await?;
                let answer = serde_json::json!({"stopping": id});
                output.answer(&answer, |_| format!("Asked {id} to stop."))
            }
            Action::Delete { id } => {
                studio.experiments().delete(&id).await?;
                output.answer(&serde_json::json!({"deleted": id}), |_| format!("Deleted {id}."))
            }
        }
    }
}

impl Start {
    async fn run(self, studio: &Studio, output: &Output) -> Result<()> {
        let studio = &self.reading.of(studio);
        let request = self.request.to_request(studio).await?;
        let preview = studio.experiments().preview(&request).await?;
        if self.consent.dry_run {
            return output.answer(&preview, |it| text::preview(it) + &it.blockers.join("\n"));
        }
        output.note(text::preview(&preview));
        if preview.blockers.is_empty() {
            self.consent.obtain(output, "the experiment").await?;
        }
        follow(studio, output, studio.experiments().start(&request).await?).await
    }
}

async fn follow(studio: &Studio, output: &Output, running: RunningExperiment) -> Result<()> {
    let (experiments, id) = (studio.experiments(), running.id().to_owned());
    output.note(format!("Experiment {id}"));
    let mut done = 0;
    let progress = async || {
        let now = experiments.get(&id).await?;
        Ok((std::mem::replace(&mut done, now.done) != now.done).then(|| text::progress(&now)))
    };
    attend(studio, output, running, progress).await?;
    let experiment = experiments.get(&id).await?;
    if experiment.state != ExperimentState::Finished {
        output.fail();
    }
    output.answer(&experiment, text::results)
}

/// Reports each new line of `progress` until the forks have stopped, and stops them on Ctrl-C.
pub async fn attend(
    studio: &Studio,
    output: &Output,
    mut running: RunningExperiment,
    mut progress: impl AsyncFnMut() -> Result<Option<String>>,
) -> Result<()> {
    let id = running.id().to_owned();
    let attend = async {
        let (mut interruption, mut told) = (Box::pin(super::interruption()), String::new());
        while tokio::time::timeout(PACE, &mut interruption).await.is_err() {
            if let Some(line) = progress().await?.filter(|line| *line != told) {
                output.note(&line);
                told = line;
            }
        }
        studio.experiments().stop(&id).await?;
        std::future::pending::<Result<()>>().await
    };
    tokio::select! {
        finished = running.finished() => finished,
        failed = attend => failed,
    }
}
