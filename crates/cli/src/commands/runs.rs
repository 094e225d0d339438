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

fn without_warm_ups(runs: &[Summary]) -> String {
    let mut work = runs.to_vec();
    let (dropped, table) = (Summary::drop_warm_ups(&mut work), show::summaries(&work));
    if dropped == 0 {
        return table;
    }
    format!(
        "{table}\n\nLeft out: {}, which `--tag {WARM_UP}` lists.",
        show::count(dropped, "warm-up")
    )
}
