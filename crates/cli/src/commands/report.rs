use std::path::{Path, PathBuf};

use loopscope_studio::{ReportFormat, ReportRequest, Result, Studio};
use serde_json::json;

use crate::destination::{Destination, format_of, protect_inputs};
use crate::options::{ReadingOptions, named};
use crate::output::Output;
use crate::redacting::Redacting;

/// Write one self-contained HTML file on a run, or on up to six side by side
#[derive(clap::Args)]
pub struct Args {
    /// Runs, each as an id, the beginning of one, or a trace file
    #[arg(value_name = "RUN", required = true)]
    runs: Vec<String>,
    /// The file to write, or - for standard output
    #[arg(long, short, value_name = "FILE", default_value = "report.html")]
    out: PathBuf,
    /// svg and png give the chart alone [default: by the file's extension]
    #[arg(long, value_name = "html|svg|png", value_parser = named::<ReportFormat>)]
    format: Option<ReportFormat>,
    #[command(flatten)]
    redacting: Redacting,
    #[command(flatten)]
    reading: ReadingOptions,
}

impl Args {
    pub async fn run(self, studio: &Studio, output: &Output) -> Result<()> {
        let ids = studio.resolver().resolve_all(&self.runs).await?;
        protect_inputs(studio, &self.out, &self.runs, &ids).await?;
        let format = self.format.or_else(|| format_of(&self.out)).unwrap_or_default();
        let request = ReportRequest { runs: ids, format, redact: self.redacting.choice() };
        Destination::save(&self.out, &self.reading.of(studio).sharing().report(&request).await?)?;
        if self.out == Path::new("-") {
            return Ok(());
        }
        let file = self.out.display().to_string();
        output.answer(&json!({"files": [file], "runs": request.runs}), |_| format!("Wrote {file}."))
    }
}
