use loopscope_studio::{Cohort, GroupBy, Result, Studio};

use crate::options::{ReadingOptions, Selection, named};
use crate::output::Output;
use crate::show;

/// Group runs, and show each group's success rate, rounds and costs
#[derive(clap::Args)]
pub struct Args {
    /// model, batch, agent, source, format, tag or brake
    #[arg(long, value_name = "KEY", default_value = "model", value_parser = named::<GroupBy>)]
    by: GroupBy,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    reading: ReadingOptions,
}

impl Args {
    pub async fn run(self, studio: &Studio, output: &Output) -> Result<()> {
        let studio = self.reading.of(studio);
        let cohorts =
            studio.sharing().cohorts(&self.selection.choice(&studio).await?, self.by).await?;
        let group = self.by.to_string().to_uppercase();
        let headings = [
            &group,
            ">RUNS",
            ">SUCCESS",
            ">UNJUDGED",
            ">ROUNDS",
            ">P50",
            ">P90",
            ">MAX",
            ">PER SUCCESS",
            ">AFTER PROGRESS",
            "TOTAL",
        ];
        let note = "A success needs a check or a label; a run that failed or was stopped counts against it.\n\
            The others are unjudged. Rounds are medians.";
        output.answer(&cohorts, |it| {
            format!("{}\n\n{note}", show::table(&headings, it.iter().map(row)))
        })
    }
}

fn row(cohort: &Cohort) -> Vec<String> {
    vec![
        show::line(cohort.group.as_deref().unwrap_or("(none)"), 50),
        cohort.runs.to_string(),
        match cohort.success_rate {
            Some(_) => format!("{} of {}", show::percent(cohort.success_rate), cohort.judged),
            None => show::percent(None),
        },
        (cohort.runs - cohort.judged).to_string(),
        show::known(cohort.median_rounds),
        show::dollars(cohort.cost_p50_usd),
        show::dollars(cohort.cost_p90_usd),
        show::dollars(cohort.cost_max_usd),
        show::dollars(cohort.cost_per_success_usd),
        show::dollars(cohort.cost_since_progress_usd),
        show::cost(cohort.cost_usd, cohort.cost_basis),
    ]
}
