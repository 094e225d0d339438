//! Events in the trace format that programs post while they run.

use std::collections::VecDeque;
use std::io::Cursor;

use loopscope_import::{Format, Item, Problem, Record, Source};
use loopscope_trace::{ContentHash, json};
use serde_json::Value;

use super::feed::{Fed, Feed, Interrupted, Origin};
use super::input::Batch;
use super::{FileOutcome, ImportReport, Input};
use crate::sync::locked;
use crate::{Error, Result, Studio};

/// What posted events are stored under, before the id of their run.
const POSTED: &str = "/v1/events";
/// How many runs can be posted to in turn without deriving any of them again.
const OPEN_FEEDS: usize = 256;
pub(crate) const MOST_POSTED_BYTES: usize = 64 << 20;

/// Who sent something to a receiver.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Sender {
    /// Someone who showed the token.
    Trusted,
    /// Anyone on this machine, who may not change a run that came from a file or an execution.
    Anonymous,
}

/// Whether a source of this name holds posted events.
pub(super) fn is_posted(name: &str) -> bool {
    name.split('?').next() == Some(POSTED)
}

/// The feeds of the runs that were posted to last, by run.
#[derive(Default)]
pub(crate) struct PostedFeeds(VecDeque<(String, Feed)>);

impl Studio {
    /// Adds events to their runs, and returns once they are on disk. An event belongs to the run
    /// that it names, else to that of the `run` line before it, else to `run`.
    pub(crate) async fn post_events(
        &self,
        run: Option<&str>,
        body: Vec<u8>,
        sender: Sender,
    ) -> Result<ImportReport> {
        let origin = if sender == Sender::Trusted { Origin::Stream } else { Origin::Anonymous };
        let run = run.map(str::to_owned);
        let split = tokio::task::spawn_blocking(move || Split::of(body, run)).await??;
        let mut outcome = FileOutcome { name: POSTED.into(), ..FileOutcome::default() };
        let mut report = ImportReport::default();
        let mut problems = split.problems;
        for (run, records) in split.by_run {
            let name = format!("{POSTED}?run={run}");
            let _turn = self.take_turn(ContentHash::of(&name)).await?;
            let stored = match self.append(&name, records.clone(), origin, true).await {
                Err(Interrupted::Outdated) => self.append(&name, records, origin, false).await,
                other => other,
            };
            let (runs, found) = stored.map_err(Interrupted::into_error)?;
            outcome.runs.extend(runs);
            problems.extend(found);
        }
        outcome.report(problems);
        outcome.add_to(&mut report);
        if !split.unnamed.is_empty() {
            let unnamed =
                self.import_input(&Input::of_post(POSTED, split.unnamed.into(), origin)).await?;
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
    ) -> Fed<(Vec<String>, Vec<Problem>)> {
        let open = {
            let feeds = &mut locked(&self.memory.posted).0;
            feeds.iter().position(|(open, _)| open == name).and_then(|index| feeds.remove(index))
        };
        let mut feed = match open {
            Some((_, feed)) => feed,
            None => {
                let head = ContentHash::of(name);
                let known = self.store.read().await?.contents_beginning(head).await?.pop();
                let mut feed = self.begin_feed(Format::NATIVE, name, head, known, origin).await?;
                feed.trusts_stored_runs = trusts_stored_runs;
                self.replay(feed).await?
            }
        };
        feed.origin = origin;
        let (mut feed, batch) = feed.derive(Batch::of(Format::NATIVE, records)).await?;
        let mut store = self.store.write().await?;
        let problems = feed.store(&mut store, &batch).await?;
        let runs = feed.finish(&mut store).await?;
        store.commit().await?;
        let feeds = &mut locked(&self.memory.posted).0;
        feeds.push_front((name.into(), feed));
        feeds.truncate(OPEN_FEEDS);
        Ok((runs, problems))
    }
}

/// The records of one request.
#[derive(Default)]
struct Split {
    by_run: Vec<(String, Vec<Record>)>,
    /// The lines that belong to no named run. They are taken as a whole trace.
    unnamed: String,
    problems: Vec<Problem>,
}

impl Split {
    fn of(body: Vec<u8>, mut current: Option<String>) -> Result<Self> {
        let source = Source::in_format(Cursor::new(body), Format::NATIVE).map_err(Error::usage)?;
        let default = current.clone();
        let mut split = Self::default();
        let mut bytes = 0;
        for item in source {
            let record = match item {
                Item::Record(record) if record.is_list_break() => continue,
                Item::Record(record) => record,
                Item::Problem(problem) | Item::Unfinished(problem) => {
                    bytes += problem.message.len();
                    split.problems.push(problem);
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
                    split.add(record, value, loss, current.clone());
                }
                Err(message) => split.problems.push(Problem { line: Some(record.line), message }),
            }
        }
        Ok(split)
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
    let limit =
        || Error::usage(format!("the events are over {} MiB, the limit", MOST_POSTED_BYTES >> 20));
    if bytes > MOST_POSTED_BYTES {
        Err(limit().hint("Send them in several requests."))
    } else {
        Ok(())
    }
}

fn run_of(line: &Value) -> Option<String> {
    json::name(&line["run"]).or_else(|| match line["type"].as_str() {
        Some("run") => json::name(&line["id"]),
        Some(_) => None,
        None => json::name(&line["trace_id"]),
    })
}
