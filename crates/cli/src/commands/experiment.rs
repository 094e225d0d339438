mod request;
mod text;

use std::time::Duration;

use loopscope_studio::lab::{Experiment, ExperimentState, RunningExperiment};
use loopscope_studio::{Result, Studio};

use self::request::{BudgetOptions, Options};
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
                attend(studio, output, studio.experiments().resume(&id, budget.budget()).await?)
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
        attend(studio, output, studio.experiments().start(&request).await?).await
    }
}

/// Reports progress until the experiment stops, and stops it on Ctrl-C.
async fn attend(studio: &Studio, output: &Output, mut running: RunningExperiment) -> Result<()> {
    let id = running.id().to_owned();
    output.note(format!("Experiment {id}"));
    let attend = async {
        let (mut interruption, mut done) = (Box::pin(super::interruption()), 0);
        while tokio::time::timeout(PACE, &mut interruption).await.is_err() {
            let now = studio.experiments().get(&id).await?;
            if std::mem::replace(&mut done, now.done) != now.done {
                output.note(text::progress(&now));
            }
        }
        studio.experiments().stop(&id).await?;
        std::future::pending::<Result<Experiment>>().await
    };
    let experiment = tokio::select! {
        finished = running.finished() => finished?,
        failed = attend => failed?,
    };
    if experiment.state != ExperimentState::Finished {
        output.fail();
    }
    output.answer(&experiment, text::results)
}
