use loopscope_studio::{CheckFailure, Checks, FindingKind, Result, Severity, Studio};

use crate::options::{BrakeOptions, ReadingOptions, Selection, named};
use crate::output::Output;
use crate::show;

/// Exit with status 1 if a run breaks a limit or has a finding, for continuous integration
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    brakes: BrakeOptions,
    /// Kinds of finding that no run may have
    #[arg(long = "finding", value_name = "KIND,…", value_delimiter = ',', value_parser = named::<FindingKind>)]
    findings: Vec<FindingKind>,
    /// No run may have a finding this severe, or worse
    #[arg(long, value_name = "high|medium|low", value_parser = named::<Severity>)]
    severity: Option<Severity>,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    reading: ReadingOptions,
}

impl Args {
    pub async fn run(self, studio: &Studio, output: &Output) -> Result<()> {
        let chosen = self.brakes.chosen(studio).await?;
        let checks =
            Checks { brakes: chosen.brakes, findings: self.findings, severity: self.severity };
        let studio = studio.reading_with(chosen.reading(self.reading.settings())?);
        let report = studio.diagnoser().check(&self.selection.ids(&studio).await?, &checks).await?;
        if !report.failures.is_empty() {
            output.fail();
        }
        output.answer(&report, |report| {
            let checked = show::count(report.checked, "run");
            if report.failures.is_empty() {
                return match report.lower_bounds {
                    0 => format!("{checked} passed."),
                    some => format!("{checked} passed, {some} on counts that are lower bounds."),
                };
            }
            let table =
                show::table(&["RUN", "CHECK", ">ROUND", "WHY"], report.failures.iter().map(row));
            format!("{table}\n\n{} in {checked}.", show::count(report.failures.len(), "failure"))
        })
    }
}

fn row(failure: &CheckFailure) -> Vec<String> {
    let CheckFailure { run, check, round, message, .. } = failure;
    vec![show::line(run, usize::MAX), check.clone(), round.to_string(), show::line(message, 160)]
}
