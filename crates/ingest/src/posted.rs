//! Events in the trace format that programs post while they run.

use std::io::Cursor;
use std::sync::{Arc, Mutex};

use loopscope_import::{Format, Item, Problem, Record, Source};
use loopscope_trace::{ContentHash, json};
use quick_cache::unsync::Cache;
use serde_json::Value;

use crate::error::{WriteError, WriteResult};
use crate::input::{Batch, Input, Origin, POSTED};
use crate::source_writer::SourceWriter;
use crate::{FileImporter, FileOutcome, ImportReport, IngestError, Result, Sender, locked};

/// How many runs can be posted to in turn without deriving any of them again.
const OPEN_WRITERS: usize = 256;
pub const MAX_POSTED_BYTES: usize = 64 << 20;

/// Stores the events that programs post. Cheap to clone.
#[derive(Clone)]
pub struct EventReceiver {
    importer: FileImporter,
    /// The writers of the runs that were posted to lately, by their sources' names.
    writers: Arc<Mutex<Cache<String, SourceWriter>>>,
}

impl EventReceiver {
    pub fn new(importer: FileImporter) -> Self {
        Self { importer, writers: Arc::new(Mutex::new(Cache::new(OPEN_WRITERS))) }
    }

    /// Adds events to their runs, and returns once they are on disk. An event belongs to the run
    /// that it names, else to that of the `run` line before it, else to `run`.
    #[tracing::instrument(level = "debug", name = "receive_events", skip_all, fields(bytes = body.len(), sender = ?sender))]
    pub async fn receive(
        &self,
        run: Option<&str>,
        body: Vec<u8>,
        sender: Sender,
    ) -> Result<ImportReport> {
        let origin = if sender == Sender::Trusted { Origin::Stream } else { Origin::Anonymous };
        let run = run.map(str::to_owned);
        let posted = tokio::task::spawn_blocking(move || PostedRecords::of(body, run)).await??;
        let mut outcome = FileOutcome { name: POSTED.into(), ..FileOutcome::default() };
        let mut report = ImportReport::default();
        let mut problems = posted.problems;
        for (run, records) in posted.by_run {
            let name = format!("{POSTED}?run={run}");
            let _lock = self.importer.lock_content(ContentHash::of(&name)).await?;
            let stored = match self.append(&name, records.clone(), origin, true).await {
                Err(WriteError::Outdated) => self.append(&name, records, origin, false).await,
                other => other,
            };
            let (runs, found) = stored.map_err(|error| error.into_error(&name))?;
            outcome.runs.extend(runs);
            problems.extend(found);
        }
        outcome.report(problems);
        outcome.add_to(&mut report);
        if !posted.unnamed.is_empty() {
            let unnamed = self
                .importer
                .import_input(&Input::of_post(POSTED, posted.unnamed.into(), origin))
                .await?;
            report.runs.extend(unnamed.runs);
            report.problems.extend(unnamed.problems);
        }
        Ok(report)
    }

    async fn append(
        &self,
        name: &str,
        records: Vec<Record>,
        origin: Origin,
        trusts_stored_runs: bool,
    ) -> WriteResult<(Vec<String>, Vec<Problem>)> {
        let store = &self.importer.store;
        let open = locked(&self.writers).remove(name);
        let mut writer = match open {
            Some((_, writer)) => writer,
            None => {
                let head = ContentHash::of(name);
                let known = store.read().await?.contents_beginning(head).await?.pop();
                let mut writer =
                    SourceWriter::begin(store, Format::NATIVE, name, head, known, origin).await?;
                writer.trusts_stored_runs = trusts_stored_runs;
                writer.replay(store).await?
            }
        };
        writer.origin = origin;
        let (writer, batch) = writer.derive(Batch::of(Format::NATIVE, records)).await?;
        let mut writer = writer.prepare(store, batch.is_last).await?;
        let mut store = store.write().await?;
        let problems = writer.store(&mut store, &batch).await?;
        let runs = writer.finish(&mut store).await?;
        store.commit().await?;
        locked(&self.writers).insert(name.into(), writer);
        Ok((runs, problems))
    }
}

/// The records of one request.
#[derive(Default)]
struct PostedRecords {
    by_run: Vec<(String, Vec<Record>)>,
    /// The lines that belong to no named run. They are taken as a whole trace.
    unnamed: String,
    problems: Vec<Problem>,
}

impl PostedRecords {
    fn of(body: Vec<u8>, mut current: Option<String>) -> Result<Self> {
        let source = Source::in_format(Cursor::new(body), Format::NATIVE)
            .map_err(|error| IngestError::UnreadablePost(error.to_string()))?;
        let default = current.clone();
        let mut posted = Self::default();
        let mut bytes = 0;
        for item in source {
            let record = match item {
                Item::Record(record) if record.is_list_break() => continue,
                Item::Record(record) => record,
                Item::Problem(problem) | Item::Unfinished(problem) => {
                    bytes += problem.message.len();
                    posted.problems.push(problem);
                    check_size(bytes)?;
                    continue;
                }
            };
            bytes += record.text.len();
            check_size(bytes)?;
            match record.parse_with_loss() {
                Ok((value, loss)) => {
                    if value["type"] == "run" {
                        current = run_of(&value).or(default.clone());
                    }
                    posted.add(record, value, loss, current.clone());
                }
                Err(message) => posted.problems.push(Problem { line: Some(record.line), message }),
            }
        }
        Ok(posted)
    }

    fn add(
        &mut self,
        mut record: Record,
        mut value: Value,
        loss: Option<String>,
        current: Option<String>,
    ) {
        let run = match (run_of(&value), current, value.as_object_mut()) {
            (Some(run), ..) => run,
            (None, Some(run), Some(fields)) => {
                fields.insert("run".into(), run.as_str().into());
                record.text = value.to_string();
                // The reader will see only the new text.
                let line = Some(record.line);
                self.problems.extend(loss.map(|message| Problem { line, message }));
                run
            }
            _ => return self.unnamed.extend([&record.text, "\n"]),
        };
        match self.by_run.iter_mut().rfind(|(known, _)| *known == run) {
            Some((_, records)) => records.push(record),
            None => self.by_run.push((run, vec![record])),
        }
    }
}

fn check_size(bytes: usize) -> Result<()> {
    if bytes > MAX_POSTED_BYTES {
        return Err(IngestError::PostTooLarge { max_bytes: MAX_POSTED_BYTES });
    }
    Ok(())
}

fn run_of(line: &Value) -> Option<String> {
    json::name(&line["run"]).or_else(|| match line["type"].as_str() {
        Some("run") => json::name(&line["id"]),
        Some(_) => None,
        None => json::name(&line["trace_id"]),
    })
}
