use std::path::{Path, PathBuf};

use loopscope_studio::{
    PatternRequest, ReportFormat, ReportRequest, Result, Studio, render_comparison,
};
use serde_json::json;

use crate::destination::{Destination, format_of, protect_inputs};
use crate::options::{ReadingOptions, Selection, named};
use crate::output::Output;
use crate::redacting::Redacting;

/// Write one self-contained HTML file on a run, on up to six side by side, or on batches
///
/// With --all or a filter it has the runs' patterns, and with two batches their comparison.
#[derive(clap::Args)]
pub struct Args {
    /// The file to write, or - for standard output
    #[arg(long, short, value_name = "FILE", default_value = "report.html")]
    out: PathBuf,
    /// svg and png give the chart alone [default: by the file's extension]
    #[arg(long, value_name = "html|svg|png", value_parser = named::<ReportFormat>)]
    format: Option<ReportFormat>,
    #[command(flatten)]
    redacting: Redacting,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    reading: ReadingOptions,
}

impl Args {
    pub async fn run(self, studio: &Studio, output: &Output) -> Result<()> {
        let (studio, redact) = (self.reading.of(studio), self.redacting.choice());
        let format = self.format.or_else(|| format_of(&self.out)).unwrap_or_default();
        let is_open = self.selection.is_open();
        let ids = match self.selection.runs.is_empty() {
            true => self.selection.ids(&studio).await?,
            false => studio.resolver().resolve_all(&self.selection.runs).await?,
        };
        protect_inputs(&studio, &self.out, &self.selection.runs, &ids).await?;
        let report = if is_open {
            let (choice, finder) =
                (self.selection.choice(&studio).await?, studio.patterns().redacted(redact).await?);
            match choice
                .filter
                .clone()
                .filter(|it| it.batch.0.len() == 2)
                .and_then(super::compare::batches::pair)
            {
                Some(pair) => render_comparison(&finder.compare(&pair).await?, format)?,
                None => {
                    finder.patterns(&PatternRequest { choice, ask: None }).await?.render(format)?
                }
            }
        } else {
            studio.sharing().report(&ReportRequest { runs: ids.clone(), format, redact }).await?
        };
        Destination::save(&self.out, &report)?;
        if self.out == Path::new("-") {
            return Ok(());
        }
        let file = self.out.display().to_string();
        output.answer(&json!({"files": [file], "runs": ids}), |_| format!("Wrote {file}."))
    }
}
