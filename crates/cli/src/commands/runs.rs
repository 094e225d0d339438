use loopscope_studio::{Result, RunFilter, RunOrder, Studio, Summary, WARM_UP};

use crate::options::{Filter, named};
use crate::output::Output;
use crate::show;

/// List the stored runs
#[derive(clap::Args)]
pub struct Args {
    /// Largest first by time, rounds, cost, cost-since-progress or findings [default: as stored]
    #[arg(long, value_name = "KEY", value_parser = named::<RunOrder>)]
    sort: Option<RunOrder>,
    #[command(flatten)]
    filter: Filter,
}

impl Args {
    pub async fn run(self, studio: &Studio, output: &Output) -> Result<()> {
        let mut filter = self.filter.to_filter();
        let unfiltered = filter == RunFilter::default();
        filter.sort = self.sort;
        output.answer(&studio.list().matching(&filter).await?, |runs| match runs.is_empty() {
            true if unfiltered => {
                "No runs yet. Try `loopscope import PATH` or `loopscope import --samples`.".into()
            }
            true => "No run meets the filters.".into(),
            false => without_warm_ups(runs),
        })
    }
}

/// Claude Code leaves several warm-ups for each start, and they would bury the real runs.
fn without_warm_ups(runs: &[Summary]) -> String {
    let is_work = |run: &&Summary| !run.is_warm_up();
    let work: Vec<_> = runs.iter().filter(is_work).cloned().collect();
    if work.is_empty() || work.len() == runs.len() {
        return show::summaries(runs);
    }
    let folded = show::count(runs.len() - work.len(), "warm-up");
    format!("{}\n\nLeft out: {folded}, which `--tag {WARM_UP}` lists.", show::summaries(&work))
}
