use std::io::Read;
use std::path::{Path, PathBuf};

use loopscope_studio::lab::OutcomeReport;
use loopscope_studio::{Error, Result, Studio};

use crate::options::Filter;
use crate::output::Output;
use crate::show;

const PROBLEMS_SHOWN: usize = 20;

/// Label the outcomes of many runs from a file
///
/// The file is CSV with a run's id, name or task and its outcome (succeeded, failed or unknown), the same
/// as JSON or JSON Lines, or a SWE-bench report.
#[derive(clap::Args)]
pub struct Args {
    /// The file, a folder with SWE-bench's report.json for each instance, or - for standard input
    file: PathBuf,
    /// The column or field that holds the outcome, where the file has several that may
    #[arg(long, value_name = "NAME|NUMBER")]
    column: Option<String>,
    #[command(flatten)]
    filter: Filter,
}

impl Args {
    pub async fn run(self, studio: &Studio, output: &Output) -> Result<()> {
        let mut piped = Vec::new();
        let read = match self.file.to_str() {
            Some("-") => std::io::stdin().read_to_end(&mut piped).map(|_| piped),
            _ if self.file.is_dir() => instance_reports(&self.file),
            _ => std::fs::read(&self.file),
        };
        let unreadable = |error| Error::failed(format!("{}: {error}", self.file.display()));
        let report = studio
            .outcomes()
            .set(&read.map_err(unreadable)?, self.column.as_deref(), &self.filter.to_filter())
            .await?;
        if report.runs.is_empty() {
            output.fail();
        }
        output.answer(&report, text)
    }
}

/// Every `report.json` under `folder`, one after the other.
fn instance_reports(folder: &Path) -> std::io::Result<Vec<u8>> {
    let mut reports = String::new();
    for entry in walkdir::WalkDir::new(folder).sort_by_file_name() {
        let entry = entry?;
        if entry.file_name() == "report.json" {
            reports += &loopscope_trace::decode_text(&std::fs::read(entry.path())?);
            reports.push('\n');
        }
    }
    match reports.is_empty() {
        true => Err(std::io::Error::other("this folder holds no report.json")),
        false => Ok(reports.into()),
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
    if report.without_outcome > 0 {
        lines.push(format!(
            "Still without an outcome in their batch: {}.",
            show::count(report.without_outcome, "run")
        ));
    }
    lines.join("\n")
}
