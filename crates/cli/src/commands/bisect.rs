mod text;

use loopscope_studio::lab::{
    BisectRequest, BisectResume, Bisection, ExperimentState, RunningExperiment,
};
use loopscope_studio::{Error, ErrorKind, Result, Studio};

use super::experiment::{BudgetOptions, attend};
use super::fork::request::Options;
use crate::ask::Consent;
use crate::options::ReadingOptions;
use crate::output::Output;

/// Find by forking the last snapshot from which a run can still be saved
///
/// It halves the run, forking each snapshot several times under one budget, and --verify judges each
/// fork. The price is shown first. Ctrl-C keeps what was done.
#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// A run's id, the beginning of one, a name or a trace file
    #[arg(required = true)]
    run: Option<String>,
    #[command(flatten)]
    consent: Consent,
    /// The first snapshot to consider [default: 0, the start]
    #[arg(long, value_name = "N")]
    from: Option<u32>,
    /// The last snapshot to consider [default: the end]
    #[arg(long, value_name = "N")]
    to: Option<u32>,
    /// Forks from each snapshot; the one that decides gets twice as many [default: 3]
    #[arg(long, value_name = "K")]
    samples: Option<usize>,
    /// Forks at a time [default: 2]
    #[arg(long, value_name = "N")]
    concurrency: Option<usize>,
    #[command(flatten)]
    budget: BudgetOptions,
    #[command(flatten)]
    fork: Options,
    #[command(flatten)]
    reading: ReadingOptions,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Go on with a bisection, or add forks to a finished one
    Resume {
        #[command(flatten)]
        which: Which,
        #[command(flatten)]
        budget: BudgetOptions,
        /// Forks from each snapshot that could change the answer
        #[arg(long, value_name = "K")]
        samples: Option<usize>,
        /// Try these snapshots too
        #[arg(long, value_name = "N,…", value_delimiter = ',')]
        also: Vec<u32>,
        /// Search around these snapshots
        #[arg(long, value_name = "N,…", value_delimiter = ',')]
        skip: Vec<u32>,
    },
    /// Show a bisection's result
    Show(Which),
    /// List a run's bisections
    List { run: String },
    /// Stop one that is running, in whichever process
    Stop(Which),
    /// Forget a bisection; its forks stay
    Delete(Which),
}

#[derive(clap::Args)]
struct Which {
    /// A bisection's id, or a run for its newest bisection
    id: String,
}

impl Args {
    pub async fn run(self, studio: &Studio, output: &Output) -> Result<()> {
        if let Some(action) = self.action {
            return action.run(studio, output).await;
        }
        let studio = &self.reading.of(studio);
        let request = BisectRequest {
            fork: self.fork.to_request(studio).await?,
            from: self.from,
            to: self.to,
            samples: self.samples,
            budget: self.budget.budget(),
            concurrency: self.concurrency,
        };
        let run = studio.resolver().resolve(&self.run.unwrap_or_default()).await?;
        let brakes = self.fork.brakes.chosen(studio).await?;
        studio.lab().check_rounds(&brakes, std::slice::from_ref(&run)).await?;
        let preview = studio.bisections().preview(&run, &request).await?;
        if self.consent.dry_run {
            return output.answer(&preview, |it| text::preview(it) + &text::blockers(it));
        }
        output.note(text::preview(&preview));
        if preview.blockers.is_empty() {
            self.consent.obtain(output, "the bisection").await?;
        }
        follow(studio, output, studio.bisections().start(&run, &request).await?).await
    }
}

impl Action {
    async fn run(self, studio: &Studio, output: &Output) -> Result<()> {
        let bisections = studio.bisections();
        match self {
            Self::Resume { which, budget, samples, also, skip } => {
                let change = BisectResume { budget: budget.budget(), samples, also, skip };
                let id = which.find(studio).await?.id;
                follow(studio, output, bisections.resume(&id, &change).await?).await
            }
            Self::Show(which) => output.answer(&which.find(studio).await?, text::result),
            Self::List { run } => {
                let run = studio.resolver().resolve(&run).await?;
                output.answer(&bisections.of_run(&run).await?, |all| text::list(all))
            }
            Self::Stop(which) => {
                let id = which.find(studio).await?.id;
                bisections.stop(&id).await?;
                let answer = serde_json::json!({"stopping": id});
                output.answer(&answer, |_| format!("Asked {id} to stop."))
            }
            Self::Delete(which) => {
                let id = which.find(studio).await?.id;
                bisections.delete(&id).await?;
                output.answer(&serde_json::json!({"deleted": id}), |_| format!("Deleted {id}."))
            }
        }
    }
}

impl Which {
    async fn find(&self, studio: &Studio) -> Result<Bisection> {
        let missing = match studio.bisections().get(&self.id).await {
            Err(error) if error.kind == ErrorKind::NotFound => error,
            found => return found,
        };
        let run = studio.resolver().resolve(&self.id).await.map_err(|_| missing)?;
        let newest = studio.bisections().of_run(&run).await?.into_iter().next();
        newest.ok_or_else(|| Error::not_found(format!("the run `{run}` has no bisection")))
    }
}

async fn follow(studio: &Studio, output: &Output, running: RunningExperiment) -> Result<()> {
    let (bisections, id) = (studio.bisections(), running.id().to_owned());
    output.note(format!("Bisection {id}"));
    let progress = async || Ok(text::progress(&bisections.get(&id).await?));
    attend(studio, output, running, progress).await?;
    let bisection = bisections.get(&id).await?;
    if bisection.state != ExperimentState::Finished {
        output.fail();
    }
    output.answer(&bisection, text::result)
}
