//! Reading one file, or one stream, into the store.

use std::collections::BTreeSet;

use loopscope_import::{OpenError, Problem, Source};
use loopscope_store::Lock;
use loopscope_trace::ContentHash;
use tokio::task::spawn_blocking;

use crate::error::{WriteError, WriteResult};
use crate::input::{Batch, Input, Origin};
use crate::recognise::recognise;
use crate::source_writer::SourceWriter;
use crate::spans::SpanOrigin;
use crate::tail::Tail;
use crate::{FileImporter, FileOutcome, FileStamp, ImportProblem, Result, Sender};

/// How often a file that is rewritten while it is read is tried.
const ATTEMPTS: usize = 3;
/// A shorter live file is read whole each time, as its next lines may change its detected format.
const MIN_TAIL_BYTES: u64 = 16 << 10;

#[derive(Clone, Copy)]
pub(crate) struct ReadOptions<'a> {
    /// Whether the file was found in a folder, where some files may not be traces.
    pub is_in_folder: bool,
    /// Called with how many bytes have been read.
    pub progress: &'a (dyn Fn(u64) + Sync),
}

impl ReadOptions<'_> {
    pub const ALONE: ReadOptions<'static> = ReadOptions { is_in_folder: false, progress: &|_| {} };
    pub const IN_FOLDER: ReadOptions<'static> = ReadOptions { is_in_folder: true, ..Self::ALONE };
}

/// A file that has been read to its end and stored.
struct StoredFile {
    outcome: FileOutcome,
    writer: Option<SourceWriter>,
    last: Option<Batch>,
}

impl FileImporter {
    pub(crate) async fn read(&self, input: &Input, how: ReadOptions<'_>) -> Result<FileOutcome> {
        Ok(self.read_whole(input, how).await?.outcome)
    }

    /// Reads a live file: only what is new if it has just grown since `tail`, and else all of it.
    pub(crate) async fn follow(
        &self,
        input: &Input,
        tail: Option<Tail>,
    ) -> Result<(FileOutcome, Option<Tail>)> {
        let resumed = match tail {
            Some(tail) => self.read_appended(input, tail).await,
            None => Err(WriteError::Outdated),
        };
        let StoredFile { outcome, writer, last } = match resumed {
            Ok(done) => done,
            Err(WriteError::Outdated | WriteError::Panicked(_)) => {
                self.read_whole(input, ReadOptions::IN_FOLDER).await?
            }
            Err(WriteError::Failed(error)) => return Err(error),
        };
        let tail = last.zip(input.path()).and_then(|(last, path)| {
            let position = last.position.filter(|it| it.offset >= MIN_TAIL_BYTES)?;
            Tail::new(path, last.format, position, writer, outcome.clone())
        });
        Ok((outcome, tail))
    }

    #[tracing::instrument(level = "debug", name = "read_appended", skip_all, fields(file = ?input.name))]
    async fn read_appended(&self, input: &Input, tail: Tail) -> WriteResult<StoredFile> {
        let path = input.path().ok_or(WriteError::Outdated)?;
        let stamp = FileStamp::of(path).unwrap_or_default();
        let source = tail.resume(path).ok_or(WriteError::Outdated)?;
        let _lock = match &tail.writer {
            Some(writer) => Some(self.lock_content(writer.head()).await?),
            None => None,
        };
        let outcome = FileOutcome { stamp, unfinished: None, ..tail.outcome };
        self.store_batches(input, source, tail.writer, outcome, ReadOptions::IN_FOLDER).await
    }

    #[tracing::instrument(level = "debug", name = "read_file", skip_all, fields(file = ?input.name))]
    async fn read_whole(&self, input: &Input, how: ReadOptions<'_>) -> Result<StoredFile> {
        let mut outcome = FileOutcome { name: input.name.clone(), ..FileOutcome::default() };
        let mut message = "the file kept changing while it was read; import it again".into();
        for attempt in 0..ATTEMPTS {
            outcome.stamp = input.path().and_then(FileStamp::of).unwrap_or_default();
            match self.try_whole(input, outcome.clone(), how, attempt > 0).await {
                Ok(done) => return Ok(done),
                Err(WriteError::Outdated) => {
                    tracing::debug!(attempt, "the file or its runs changed")
                }
                Err(WriteError::Panicked(cause)) => message = cause,
                Err(WriteError::Failed(error)) => return Err(error),
            }
        }
        outcome.report(vec![Problem { line: None, message }]);
        self.store_unread(input, outcome).await
    }

    async fn try_whole(
        &self,
        input: &Input,
        mut outcome: FileOutcome,
        how: ReadOptions<'_>,
        is_retry: bool,
    ) -> WriteResult<StoredFile> {
        let (mut source, head) = match open(input).await? {
            Ok(Some(opened)) => opened,
            Ok(None) => return Ok(self.store_unread(input, outcome).await?),
            Err(error) => {
                input.note_refusal(&error, how.is_in_folder, &mut outcome);
                return Ok(self.store_unread(input, outcome).await?);
            }
        };
        let format = source.format();
        outcome.format = Some(format.name.into());
        if format.holds_spans() {
            return self.store_batches(input, source, None, outcome, how).await;
        }
        let _lock = self.lock_content(head).await?;
        let mut known = self.store.read().await?.contents_beginning(head).await?;
        known.retain(|content| content.format == format.name);
        let mut content = None;
        if !known.is_empty() {
            let again = input.clone();
            content = spawn_blocking(move || recognise(&again, known)).await?;
            source = open(input).await?.ok().flatten().ok_or(WriteError::Outdated)?.0;
        }
        let mut writer =
            SourceWriter::begin(&self.store, format, &input.name, head, content, input.origin())
                .await?;
        // The first attempt may have failed because an earlier release derived the runs differently.
        writer.trusts_stored_runs = !is_retry;
        self.store_batches(input, source, Some(writer), outcome, how).await
    }

    async fn store_unread(&self, input: &Input, outcome: FileOutcome) -> Result<StoredFile> {
        if input.path().is_some() {
            let mut store = self.store.write().await?;
            store.put_file(&input.name, None, &outcome).await?;
            store.commit().await?;
        }
        Ok(StoredFile { outcome, writer: None, last: None })
    }

    async fn refuse(
        &self,
        input: &Input,
        source: i64,
        outcome: FileOutcome,
        refusal: Problem,
    ) -> Result<StoredFile> {
        let mut store = self.store.write().await?;
        store.drop_unused_contents(Some(source)).await?;
        store.commit().await?;
        let mut outcome = FileOutcome { format: None, unfinished: None, ..outcome };
        outcome.report(vec![refusal]);
        self.store_unread(input, outcome).await
    }

    /// Each batch is read while the one before it is stored. Spans have no writer.
    async fn store_batches(
        &self,
        input: &Input,
        source: Source,
        mut writer: Option<SourceWriter>,
        mut outcome: FileOutcome,
        how: ReadOptions<'_>,
    ) -> WriteResult<StoredFile> {
        let read = |mut source: Source| spawn_blocking(move || (Batch::read(&mut source), source));
        let head = head_of(&source);
        let mut reading = read(source);
        loop {
            let (mut batch, source) = reading.await?;
            let next = (!batch.is_last).then(|| read(source));
            let mut problems = std::mem::take(&mut batch.problems);
            let unfinished = batch.unfinished.take().map(|it| ImportProblem::new(&input.name, it));
            outcome.unfinished = unfinished.or(outcome.unfinished);
            let mut store = match writer.take() {
                Some(mut taken) => {
                    (taken, batch) = taken.derive(batch).await?;
                    if let Some(refusal) = taken.refusal() {
                        return Ok(self.refuse(input, taken.source(), outcome, refusal).await?);
                    }
                    taken = taken.prepare(&self.store, batch.is_last).await?;
                    let mut store = self.store.write().await?;
                    problems.extend(taken.store(&mut store, &batch).await?);
                    if batch.is_last {
                        let whole =
                            taken.shortcoming().map(|it| ImportProblem::new(&input.name, it));
                        outcome.unfinished = outcome.unfinished.or(whole);
                        (outcome.runs, outcome.parent) =
                            (taken.finish(&mut store).await?, taken.parent());
                    }
                    writer = Some(taken);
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
                store
                    .put_file(&input.name, writer.as_ref().map(SourceWriter::source), &outcome)
                    .await?;
            }
            store.commit().await?;
            let (format, problems) = (batch.format.name, outcome.problem_count());
            tracing::debug!(format, records = batch.hashes.len(), problems, "stored a batch");
            batch.position.inspect(|position| (how.progress)(position.offset));
            match next {
                Some(next) => reading = next,
                None => return Ok(StoredFile { outcome, writer, last: Some(batch) }),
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
            self.spans.import_records(batch.format, &input.name, records, origin).await?;
        outcome.runs.extend(runs);
        outcome.runs = self.store.read().await?.current_ids(&outcome.runs).await?;
        Ok(problems)
    }

    /// Waits until nobody else, in any process, is storing content that begins with this record.
    pub(crate) async fn lock_content(&self, head: ContentHash) -> Result<Lock> {
        let home = self.home.clone();
        Ok(spawn_blocking(move || home.lock(&lock_name(head))).await??)
    }

    /// The same for many. All take them in one order, so none waits for another that waits for it.
    pub(crate) async fn lock_contents(&self, heads: Vec<ContentHash>) -> Result<Vec<Lock>> {
        let (home, names) =
            (self.home.clone(), BTreeSet::from_iter(heads.into_iter().map(lock_name)));
        let lock = move || names.iter().map(|name| Ok(home.lock(name)?)).collect();
        spawn_blocking(lock).await?
    }
}

fn lock_name(head: ContentHash) -> String {
    format!("import:{}", head.0[0] % 64)
}

fn head_of(source: &Source) -> ContentHash {
    source.first_record().map(|record| ContentHash::of(&record.text)).unwrap_or_default()
}

/// The source and the hash of its first record. `None` if it is empty.
async fn open(
    input: &Input,
) -> WriteResult<std::result::Result<Option<(Source, ContentHash)>, OpenError>> {
    let input = input.clone();
    let with_head = |source: Source| {
        let head = head_of(&source);
        (source, head)
    };
    Ok(spawn_blocking(move || Ok(input.open()?.map(with_head))).await?)
}
