use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use indicatif::ProgressBar;
use loopscope_studio::{
    ImportProblem, IndexProgress, RecordCounts, Result, RunFilter, Scope, Settings, Studio, Summary,
};
use serde::Serialize;

use crate::options::ReadingOptions;
use crate::output::Output;
use crate::show;

const RUNS_SHOWN: usize = 20;
const PROBLEMS_SHOWN: usize = 20;

/// Import trace files and folders, in any format that Loopscope reads
#[derive(clap::Args)]
pub struct Args {
    /// Files or folders, or - for standard input
    #[arg(value_name = "PATH", required_unless_present_any = ["samples", "again"])]
    paths: Vec<PathBuf>,
    /// The batch to put their runs in [default: the name of the folder or file]
    #[arg(long, value_name = "NAME", conflicts_with_all = ["samples", "again"])]
    batch: Option<String>,
    /// Import the sample runs that come with Loopscope
    #[arg(long, conflicts_with = "paths")]
    samples: bool,
    /// Read these runs, or all, again from their stored records, as this version reads them
    #[arg(long, value_name = "RUN", num_args = 0.., conflicts_with_all = ["paths", "samples"])]
    again: Option<Vec<String>>,
    #[command(flatten)]
    reading: ReadingOptions,
}

#[derive(Serialize)]
struct Imported {
    runs: Vec<Summary>,
    /// By the run's id.
    records: BTreeMap<String, RecordCounts>,
    problems: Vec<ImportProblem>,
    skipped: Vec<String>,
}

impl Args {
    pub async fn run(self, studio: &Studio, output: &Output) -> Result<()> {
        let (bar, progress) = progress_bar(output);
        let report = match self.again.as_deref() {
            Some([]) => {
                let all = studio.list().matching(&RunFilter::default()).await?;
                studio
                    .importer()
                    .import_again(&Vec::from_iter(all.into_iter().map(|run| run.id)))
                    .await?
            }
            Some(runs) => {
                studio.importer().import_again(&studio.resolver().resolve_all(runs).await?).await?
            }
            None if self.samples => studio.importer().import_samples().await?,
            None => studio.importer().import(&self.paths, self.batch.as_deref(), progress).await?,
        };
        let settings = self.reading.settings();
        if settings != Settings::default() {
            studio
                .editor()
                .change_settings(&report.runs, Scope::Run, |old| settings.clone().or(old))
                .await?;
        }
        let answer = Imported {
            records: studio.sources().record_counts(&report.runs).await?,
            runs: summaries(studio, &report.runs, &bar).await?,
            problems: report.problems,
            skipped: report.skipped.clone(),
        };
        bar.finish_and_clear();
        if report.failed_paths > 0 {
            output.fail();
        }
        report_problems(&answer.problems, output);
        if !report.skipped.is_empty() {
            let files = show::count(report.skipped.len(), "other file");
            output.note(format!("Skipped {files}, which --json lists."));
        }
        output.answer(&answer, text)
    }
}

/// A bar, and the function by which an import moves it.
pub(super) fn progress_bar(
    output: &Output,
) -> (ProgressBar, impl Fn(&loopscope_studio::ImportProgress) + Send + Sync + use<>) {
    let bar = output.progress("{bar:24} {bytes}/{total_bytes} {wide_msg}");
    let shown = bar.clone();
    let progress = move |at: &loopscope_studio::ImportProgress| {
        shown.set_length(at.bytes_total);
        shown.set_position(at.bytes_done);
        shown.set_message(show::line(&at.path.display().to_string(), 200));
    };
    (bar, progress)
}

/// Indexes the runs, and shows how far that has come.
pub(super) async fn summaries(
    studio: &Studio,
    runs: &[String],
    bar: &ProgressBar,
) -> Result<Vec<Summary>> {
    let (mut progress, bar) = (studio.summaries().progress(), bar.clone());
    let shown = tokio::spawn(async move {
        bar.set_message("indexing");
        while progress.changed().await.is_ok() {
            let IndexProgress { runs_done, runs, events_done, events } = *progress.borrow();
            bar.set_message(match events {
                0 => format!("indexing: {runs_done} of {runs} runs"),
                _ => format!("indexing: {events_done} of {events} events"),
            });
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    });
    let summaries = studio.summaries().get_many(runs).await;
    shown.abort();
    summaries
}

pub(super) fn report_problems(problems: &[ImportProblem], output: &Output) {
    for problem in problems.iter().take(PROBLEMS_SHOWN) {
        output.note(show::problem(problem));
    }
    if problems.len() > PROBLEMS_SHOWN {
        output.note(format!("… and {} more, which --json lists.", problems.len() - PROBLEMS_SHOWN));
    }
}

/// A line on the records of all runs together, and one on those that were not understood.
fn record_lines(by_run: &BTreeMap<String, RecordCounts>) -> String {
    let mut all = RecordCounts::default();
    by_run.values().for_each(|counts| all.merge(counts));
    let [read, skipped, unknown] = all.totals();
    let totals = format!("Records: {read} read, {skipped} known and skipped, {unknown} unknown.\n");
    match by_run.values().filter(|counts| !counts.unknown.is_empty()).count() {
        0 if all.is_empty() => String::new(),
        0 => totals,
        runs => {
            let (runs, kinds) = (show::count(runs, "run"), show::line(&all.unknown_kinds(), 400));
            format!("{totals}Not understood, in {runs}: {kinds}.\n")
        }
    }
}

fn text(Imported { runs, records, problems, .. }: &Imported) -> String {
    let (records, problems) = (record_lines(records), show::count(problems.len(), "problem"));
    let counts = format!("{records}{}, {problems}.", show::count(runs.len(), "run"));
    match runs.len() {
        0 => counts,
        1..=RUNS_SHOWN => format!("{}\n\n{counts}", show::summaries(runs)),
        _ => format!(
            "{}\n…\n\n{counts} `loopscope runs` lists them, and `loopscope patterns{}` shows what they have in common.",
            show::summaries(&runs[..RUNS_SHOWN]),
            batch_flag(runs)
        ),
    }
}

/// The flag that chooses these runs' batch, if they all have one.
fn batch_flag(runs: &[Summary]) -> String {
    shared_batch(runs).map(|batch| format!(" --batch {}", show::quoted(batch))).unwrap_or_default()
}

/// The newest batch that all of these runs are in.
pub(super) fn shared_batch(runs: &[Summary]) -> Option<&String> {
    let mut batches = runs.first().into_iter().flat_map(|run| run.batches.iter().rev());
    batches.find(|batch| runs.iter().all(|run| run.batches.contains(batch)))
}
