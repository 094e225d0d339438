//! Reading one file, or one stream, into the store.

use loopscope_import::{OpenError, Problem, Source};
use loopscope_trace::ContentHash;
use serde::{Deserialize, Serialize};
use tokio::task::spawn_blocking;

use super::feed::{Fed, Feed, Interrupted, Origin};
use super::input::Batch;
use super::recognise::recognise;
use super::walk::is_named_like_a_trace;
use super::{ImportProblem, ImportReport, Input, Sender, Stamp, Tail};
use crate::home::Lock;
use crate::spans::SpanOrigin;
use crate::{Result, Studio};

/// How many of a file's problems are listed. The rest are counted.
const MOST_PROBLEMS: usize = 100;
/// How often a file that is rewritten while it is read is tried.
const ATTEMPTS: usize = 3;
/// Until a live file has this many bytes, its next lines may still show it to be in another format.
const BYTES_FOR_A_TAIL: u64 = 16 << 10;

#[derive(Clone, Copy)]
pub(crate) struct Reading<'a> {
    /// Whether the file was found in a folder, where not every file need be a trace.
    pub is_in_folder: bool,
    /// Is told how many bytes have been read.
    pub progress: &'a (dyn Fn(u64) + Sync),
}

impl Reading<'_> {
    pub const ALONE: Reading<'static> = Reading { is_in_folder: false, progress: &|_| {} };
    pub const IN_FOLDER: Reading<'static> = Reading { is_in_folder: true, ..Self::ALONE };
}

/// What came of reading a file.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct FileOutcome {
    #[serde(skip)]
    pub name: String,
    pub stamp: Stamp,
    pub format: Option<String>,
    pub runs: Vec<String>,
    /// The run that its run is a subagent of.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent: Option<String>,
    pub problems: Vec<ImportProblem>,
    pub unlisted_problems: usize,
    /// What the file ends in the middle of. Its writer may yet finish that.
    pub unfinished: Option<ImportProblem>,
    /// Whether the file is plainly not a trace.
    pub is_skipped: bool,
}

impl FileOutcome {
    pub fn add_to(self, report: &mut ImportReport) {
        report.problems.extend(self.all_problems());
        report.skipped.extend(Some(self.name).filter(|_| self.is_skipped));
        report.runs.extend(self.runs);
    }

    pub fn problem_count(&self) -> usize {
        self.problems.len() + self.unlisted_problems + usize::from(self.unfinished.is_some())
    }

    pub fn all_problems(&self) -> Vec<ImportProblem> {
        let message = format!("and {} more problems", self.unlisted_problems);
        let rest = self.problems.first().filter(|_| self.unlisted_problems > 0);
        let rest =
            rest.map(|first| ImportProblem { path: first.path.clone(), line: None, message });
        self.problems.iter().cloned().chain(self.unfinished.clone()).chain(rest).collect()
    }

    pub(super) fn report(&mut self, mut problems: Vec<Problem>) {
        problems.sort_by_key(|problem| problem.line);
        let room = MOST_PROBLEMS.saturating_sub(self.problems.len());
        self.unlisted_problems += problems.len().saturating_sub(room);
        let listed = problems.into_iter().take(room);
        self.problems.extend(listed.map(|problem| ImportProblem::new(&self.name, problem)));
    }
}

/// A reading that has been stored.
struct Done {
    outcome: FileOutcome,
    feed: Option<Feed>,
    last: Option<Batch>,
}

impl Studio {
    pub(crate) async fn read(&self, input: &Input, how: Reading<'_>) -> Result<FileOutcome> {
        Ok(self.read_whole(input, how).await?.outcome)
    }

    /// Reads a live file: only what is new if `tail` still holds, and else all of it.
    pub(crate) async fn follow(
        &self,
        input: &Input,
        tail: Option<Tail>,
    ) -> Result<(FileOutcome, Option<Tail>)> {
        let resumed = match tail {
            Some(tail) => self.read_on(input, tail).await,
            None => Err(Interrupted::Outdated),
        };
        let Done { outcome, feed, last } = match resumed {
            Ok(done) => done,
            Err(Interrupted::Outdated | Interrupted::Crashed(_)) => {
                self.read_whole(input, Reading::IN_FOLDER).await?
            }
            Err(Interrupted::Failed(error)) => return Err(error),
        };
        let tail = last.zip(input.path()).and_then(|(last, path)| {
            let position = last.position.filter(|it| it.offset >= BYTES_FOR_A_TAIL)?;
            Tail::new(path, last.format, position, feed, outcome.clone())
        });
        Ok((outcome, tail))
    }

    async fn read_on(&self, input: &Input, tail: Tail) -> Fed<Done> {
        let path = input.path().ok_or(Interrupted::Outdated)?;
        let stamp = Stamp::of(path).unwrap_or_default();
        let source = tail.resume(path).ok_or(Interrupted::Outdated)?;
        let _turn = match &tail.feed {
            Some(feed) => Some(self.take_turn(feed.head()).await?),
            None => None,
        };
        let outcome = FileOutcome { stamp, unfinished: None, ..tail.outcome };
        self.store_batches(input, source, tail.feed, outcome, Reading::IN_FOLDER).await
    }

    async fn read_whole(&self, input: &Input, how: Reading<'_>) -> Result<Done> {
        let mut outcome = FileOutcome { name: input.name.clone(), ..FileOutcome::default() };
        let mut message = "the file kept changing while it was read; import it again".into();
        for attempt in 0..ATTEMPTS {
            outcome.stamp = input.path().and_then(Stamp::of).unwrap_or_default();
            match self.try_whole(input, outcome.clone(), how, attempt > 0).await {
                Ok(done) => return Ok(done),
                Err(Interrupted::Outdated) => {}
                Err(Interrupted::Crashed(cause)) => message = cause,
                Err(Interrupted::Failed(error)) => return Err(error),
            }
        }
        outcome.report(vec![Problem { line: None, message }]);
        self.note_unread(input, outcome).await
    }

    async fn try_whole(
        &self,
        input: &Input,
        mut outcome: FileOutcome,
        how: Reading<'_>,
        is_retry: bool,
    ) -> Fed<Done> {
        let (mut source, head) = match open(input).await? {
            Ok(Some(opened)) => opened,
            Ok(None) => return Ok(self.note_unread(input, outcome).await?),
            Err(error) => {
                outcome.is_skipped = how.is_in_folder
                    && !matches!(error, OpenError::Io(_))
                    && !input.path().is_some_and(is_named_like_a_trace);
                outcome.report(Vec::from_iter((!outcome.is_skipped).then(|| error.to_problem())));
                return Ok(self.note_unread(input, outcome).await?);
            }
        };
        let format = source.format();
        outcome.format = Some(format.name.into());
        if format.holds_spans() {
            return self.store_batches(input, source, None, outcome, how).await;
        }
        let _turn = self.take_turn(head).await?;
        let mut known = self.store.read().await?.contents_beginning(head).await?;
        known.retain(|content| content.format == format.name);
        let mut content = None;
        if !known.is_empty() {
            let again = input.clone();
            content = spawn_blocking(move || recognise(&again, known)).await?;
            source = open(input).await?.ok().flatten().ok_or(Interrupted::Outdated)?.0;
        }
        let mut feed = self.begin_feed(format, &input.name, head, content, input.origin()).await?;
        // A run that an earlier version derived differently shows as an outdated feed.
        feed.trusts_stored_runs = !is_retry;
        self.store_batches(input, source, Some(feed), outcome, how).await
    }

    async fn note_unread(&self, input: &Input, outcome: FileOutcome) -> Result<Done> {
        if input.path().is_some() {
            let mut store = self.store.write().await?;
            store.put_file(&input.name, None, &outcome).await?;
            store.commit().await?;
        }
        Ok(Done { outcome, feed: None, last: None })
    }

    /// Each batch is read while the one before it is stored. Spans have no feed.
    async fn store_batches(
        &self,
        input: &Input,
        source: Source,
        mut feed: Option<Feed>,
        mut outcome: FileOutcome,
        how: Reading<'_>,
    ) -> Fed<Done> {
        let read = |mut source: Source| spawn_blocking(move || (Batch::read(&mut source), source));
        let head = head_of(&source);
        let mut reading = read(source);
        loop {
            let (mut batch, source) = reading.await?;
            let next = (!batch.is_last).then(|| read(source));
            let mut problems = std::mem::take(&mut batch.problems);
            let unfinished = batch.unfinished.take().map(|it| ImportProblem::new(&input.name, it));
            outcome.unfinished = unfinished.or(outcome.unfinished);
            let mut store = match feed.take() {
                Some(mut fed) => {
                    (fed, batch) = fed.derive(batch).await?;
                    let mut store = self.store.write().await?;
                    problems.extend(fed.store(&mut store, &batch).await?);
                    if batch.is_last {
                        (outcome.runs, outcome.parent) =
                            (fed.finish(&mut store).await?, fed.parent());
                    }
                    feed = Some(fed);
                    store
                }
                None => {
                    problems.extend(self.store_spans(input, head, &mut batch, &mut outcome).await?);
                    let mut store = self.store.write().await?;
                    if batch.is_last {
                        store.mark_complete(&head.to_string(), &outcome.runs).await?;
                    }
                    store
                }
            };
            outcome.report(problems);
            if batch.is_last && input.path().is_some() {
                store.put_file(&input.name, feed.as_ref().map(Feed::source), &outcome).await?;
            }
            store.commit().await?;
            batch.position.inspect(|position| (how.progress)(position.offset));
            match next {
                Some(next) => reading = next,
                None => return Ok(Done { outcome, feed, last: Some(batch) }),
            }
        }
    }

    async fn store_spans(
        &self,
        input: &Input,
        head: ContentHash,
        batch: &mut Batch,
        outcome: &mut FileOutcome,
    ) -> Result<Vec<Problem>> {
        let records = std::mem::take(&mut batch.records);
        let origin = match input.origin() {
            Origin::Anonymous => SpanOrigin::from_network(Sender::Anonymous),
            Origin::File | Origin::Stream => SpanOrigin::File {
                format: batch.format.name,
                name: input.name.clone(),
                unfinished_import: (!batch.is_last).then(|| head.to_string()),
            },
        };
        let (runs, problems) =
            self.import_span_records(batch.format, &input.name, records, origin).await?;
        outcome.runs.extend(runs);
        outcome.runs = self.store.read().await?.current_ids(&outcome.runs).await?;
        Ok(problems)
    }

    /// Waits until nobody else, in any process, is storing content that begins with this record.
    pub(super) async fn take_turn(&self, head: ContentHash) -> Result<Lock> {
        let home = self.home.clone();
        spawn_blocking(move || home.lock(&format!("import:{}", head.0[0] % 64))).await?
    }
}

fn head_of(source: &Source) -> ContentHash {
    source.first_record().map(|record| ContentHash::of(&record.text)).unwrap_or_default()
}

/// The source and the hash of its first record. `None` if it is empty.
async fn open(input: &Input) -> Fed<std::result::Result<Option<(Source, ContentHash)>, OpenError>> {
    let input = input.clone();
    let with_head = |source: Source| {
        let head = head_of(&source);
        (source, head)
    };
    Ok(spawn_blocking(move || Ok(input.open()?.map(with_head))).await?)
}
