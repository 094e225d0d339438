use std::io::Read;
use std::path::PathBuf;

use loopscope_studio::lab::OutcomeReport;
use loopscope_studio::{Error, Result, Studio};

use crate::output::Output;
use crate::show;

const PROBLEMS_SHOWN: usize = 20;

/// Label the outcomes of many runs from a file
///
/// The file is CSV with a run's id or name and its outcome (succeeded, failed or unknown), the same
/// as JSON or JSON Lines, or a SWE-bench report.
#[derive(clap::Args)]
pub struct Args {
    /// The file, or - for standard input
    file: PathBuf,
    /// The column or field that holds the outcome, where the file has several that may
    #[arg(long, value_name = "NAME|NUMBER")]
    column: Option<String>,
}

impl Args {
    pub async fn run(self, studio: &Studio, output: &Output) -> Result<()> {
        let mut piped = Vec::new();
        let read = match self.file.to_str() {
            Some("-") => std::io::stdin().read_to_end(&mut piped).map(|_| piped),
            _ => std::fs::read(&self.file),
        };
        let unreadable = |error| Error::failed(format!("{}: {error}", self.file.display()));
        let report =
            studio.outcomes().set(&read.map_err(unreadable)?, self.column.as_deref()).await?;
        if report.runs.is_empty() {
            output.fail();
        }
        output.answer(&report, text)
    }
}

fn text(report: &OutcomeReport) -> String {
    let problems = report.problems.iter().take(PROBLEMS_SHOWN);
    let mut lines: Vec<_> =
        problems.map(|it| format!("{}: {}", show::line(&it.run, 60), it.message)).collect();
    lines.push(format!(
        "Read the outcomes from column `{}`, and the runs from column `{}`.",
        show::line(&report.columns.join("` and `"), 120),
        show::line(&report.run_column, 60)
    ));
    let (labelled, left_out) = (show::count(report.runs.len(), "run"), report.problems.len());
    lines.push(match left_out {
        0 => format!("Labelled {labelled}."),
        _ => format!("Labelled {labelled}. Entries left out: {left_out}."),
    });
    lines.join("\n")
}
