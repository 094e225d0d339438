use std::path::{Path, PathBuf};

use loopscope_studio::{Error, ExportFormat, ExportRequest, ExportTable, Exported, Result, Studio};
use serde_json::json;

use crate::destination::{Destination, format_of, protect_inputs};
use crate::options::{ReadingOptions, Selection, named};
use crate::output::Output;
use crate::redacting::Redacting;
use crate::show;

const TABLES: [(ExportTable, &str); 7] = [
    (ExportTable::Runs, "runs"),
    (ExportTable::Rounds, "rounds"),
    (ExportTable::Events, "events"),
    (ExportTable::Reviews, "reviews"),
    (ExportTable::Patterns, "patterns"),
    (ExportTable::Occurrences, "occurrences"),
    (ExportTable::Costs, "costs"),
];

/// Export runs: whole with their forks and notes, as OpenTelemetry, or as tables
#[derive(clap::Args)]
pub struct Args {
    /// The file to write, a folder for several tables, or - for standard output
    #[arg(long, short, value_name = "PATH", default_value = "-")]
    out: PathBuf,
    /// [default: by the file's extension, or else native]
    #[arg(long, value_name = "native|otlp|parquet|csv", value_parser = named::<ExportFormat>)]
    format: Option<ExportFormat>,
    /// The one table to write, for Parquet and CSV: runs, rounds, events, reviews, patterns, occurrences or costs
    /// [default: runs, or runs, rounds and events into a folder]
    #[arg(long, value_name = "TABLE", value_parser = named::<ExportTable>)]
    table: Option<ExportTable>,
    /// Write each model call's whole input, as version 1 of the trace format does. This can be far larger
    #[arg(long)]
    full_inputs: bool,
    #[command(flatten)]
    redacting: Redacting,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    reading: ReadingOptions,
}

impl Args {
    pub async fn run(self, studio: &Studio, output: &Output) -> Result<()> {
        let format = self.format.or_else(|| format_of(&self.out)).unwrap_or_default();
        let (files, redact) = (self.files(format)?, self.redacting.choice());
        let studio = self.reading.of(studio);
        let (ids, mut written) = (self.selection.ids(&studio).await?, Exported::default());
        for (_, path) in &files {
            protect_inputs(&studio, path, &self.selection.runs, &ids).await?;
        }
        let _bar = output.progress("{spinner} exporting");
        for (table, path) in &files {
            let (runs, full_inputs) = (ids.clone(), self.full_inputs);
            let request = ExportRequest { runs, format, table: *table, redact, full_inputs };
            let mut out = Destination::open(path)?;
            written = studio.sharing().export(&request, &mut out).await?;
            out.finish()?;
        }
        if self.out == Path::new("-") {
            return Ok(());
        }
        let files: Vec<_> = files.iter().map(|(_, path)| path.display().to_string()).collect();
        let Exported { runs, redacted } = written;
        let mut wrote =
            format!("Wrote {} to {}.", show::count(runs.len(), "run"), files.join(", "));
        if !redacted.is_empty() {
            let hidden = if redact.is_some() { "Secrets or addresses" } else { "Secrets" };
            let count = show::count(redacted.len(), "run");
            wrote += &format!(" {hidden} are hidden in {count}; --no-redact keeps them.");
        }
        output.answer(&json!({"files": files, "runs": runs, "redacted": redacted}), |_| wrote)
    }

    fn files(&self, format: ExportFormat) -> Result<Vec<(ExportTable, PathBuf)>> {
        let extension = match format {
            ExportFormat::Parquet => Some("parquet"),
            ExportFormat::Csv => Some("csv"),
            ExportFormat::Native | ExportFormat::Otlp if self.table.is_some() => {
                return Err(Error::usage("--table is for Parquet and CSV")
                    .hint("Add --format parquet or --format csv."));
            }
            ExportFormat::Native | ExportFormat::Otlp => None,
        };
        let is_new = !self.out.exists() && self.out != Path::new("-");
        let is_folder = self.out.is_dir() || (is_new && self.out.extension().is_none());
        let Some(extension) = extension.filter(|_| is_folder) else {
            return Ok(vec![(self.table.unwrap_or_default(), self.out.clone())]);
        };
        let is_usual =
            |table| matches!(table, ExportTable::Runs | ExportTable::Rounds | ExportTable::Events);
        let wanted = TABLES
            .iter()
            .filter(|(table, _)| self.table.map_or(is_usual(*table), |only| only == *table));
        Ok(wanted
            .map(|(table, name)| (*table, self.out.join(name).with_extension(extension)))
            .collect())
    }
}
