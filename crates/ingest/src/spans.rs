//! Takes in spans, from the network or from files, and keeps their runs up to date.
//!
//! One transaction stores the spans and brings their runs up to date, so whatever was acknowledged
//! is there, however the process ends afterwards. A session's next trace is appended to its run.
//! Anything else takes time in proportion to the run's length, so a long run may wait a moment for
//! more spans. The store then notes that it is behind, and whoever opens the store next catches up
//! if this process does not.

mod open_traces;
mod runs;
mod sessions;
mod trust;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use loopscope_import::spans::Span;
use loopscope_import::{Format, Importer, Problem, Record};
use loopscope_store::{Store, StoreError, TraceRow, Transaction};
use tokio::runtime::Handle;
use tokio::time::Instant;

use self::open_traces::{OpenTraces, Touched, read_spans};
use self::runs::WrittenRuns;
use self::trust::Access;
use crate::{IngestError, Result, Sender, SourceRecord, locked};

/// Exporters give up after ten seconds, and one that is told to retry sooner loses nothing.
const EXPORTER_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a request waits for the store even if it has queued past its deadline.
const SHORTEST_WAIT: Duration = Duration::from_millis(500);

/// Stores spans and derives their runs. Cheap to clone.
#[derive(Clone)]
pub struct SpanIngester {
    store: Store,
    state: Arc<Mutex<SpanState>>,
}

/// What is kept from one batch to the next, so that a live run's spans are read only once.
#[derive(Default)]
struct SpanState {
    traces: OpenTraces,
    written: WrittenRuns,
    /// When the runs that are behind are to be derived, if that is scheduled.
    catches_up_at: Option<Instant>,
}

/// Where a batch of spans came from.
pub(crate) enum SpanOrigin {
    /// An exporter. If the store is still busy at `deadline`, it is told to retry.
    Network { deadline: Instant, sender: Sender },
    File {
        format: &'static str,
        name: String,
        /// The name under which runs are marked incomplete, if more of the file is to come.
        unfinished_import: Option<String>,
    },
    /// The spans are stored already, and their runs are behind.
    Store,
    /// The spans of the traces with these keys are stored, and are to be read again.
    Again(Vec<i64>),
}

impl SpanOrigin {
    pub fn from_network(sender: Sender) -> Self {
        Self::Network { deadline: Instant::now() + EXPORTER_TIMEOUT, sender }
    }

    /// Whether its spans may change a run that came from a file.
    fn is_trusted(&self) -> bool {
        matches!(self, Self::File { .. } | Self::Network { sender: Sender::Trusted, .. })
    }
}

/// The result of storing a batch of spans.
#[derive(Default)]
pub struct StoredSpans {
    /// The ids of the runs that they are in.
    pub runs: Vec<String>,
    /// How many were not stored, for the reason [`Self::REFUSAL`].
    pub refused: usize,
}

impl StoredSpans {
    pub const REFUSAL: &str =
        "spans were sent without the token for a trace whose run came from a file";
}

impl SpanIngester {
    pub fn new(store: Store) -> Self {
        Self { store, state: Arc::default() }
    }

    /// Stores the spans that `decode` gives, and returns once all is on disk. Spans that are there
    /// already change nothing.
    ///
    /// Batches are decoded one at a time, which bounds the memory that many senders can take.
    pub async fn receive<T: Send + 'static>(
        &self,
        sender: Sender,
        decode: impl FnOnce() -> (Vec<Span>, T) + Send + 'static,
    ) -> Result<(StoredSpans, T)> {
        self.ingest(SpanOrigin::from_network(sender), decode).await
    }

    pub(crate) async fn ingest<T: Send + 'static>(
        &self,
        origin: SpanOrigin,
        decode: impl FnOnce() -> (Vec<Span>, T) + Send + 'static,
    ) -> Result<(StoredSpans, T)> {
        let this = self.clone();
        // On a thread of its own, the work also finishes if the sender hangs up.
        let span = tracing::debug_span!("ingest_spans");
        let ingest = move || {
            let _span = span.entered();
            let mut held = locked(&this.state);
            held.catches_up_at.take_if(|_| matches!(origin, SpanOrigin::Store));
            let is_scheduled = held.catches_up_at.is_some();
            let (spans, rest) = decode();
            tracing::debug!(spans = spans.len(), "decoded");
            if spans.is_empty() && !matches!(origin, SpanOrigin::Store | SpanOrigin::Again(_)) {
                return Ok((StoredSpans::default(), rest));
            }
            let store = Handle::current().block_on(this.write_for(&origin))?;
            // After a failure the state would be ahead of the store, so it is only put back on success.
            let mut state = std::mem::take(&mut *held);
            let stored = Handle::current().block_on(state.ingest(store, &spans, &origin))?;
            if let Some(time) = state.catches_up_at.filter(|_| !is_scheduled) {
                this.catch_up_at(time);
            }
            *held = state;
            Ok((stored, rest))
        };
        tokio::task::spawn_blocking(ingest).await?
    }

    fn catch_up_at(&self, time: Instant) {
        let this = self.clone();
        tokio::spawn(async move {
            tokio::time::sleep_until(time).await;
            this.derive_behind().await;
        });
    }

    /// Derives the runs that another process has left behind their spans, if there are any.
    pub async fn catch_up(&self) -> Result<()> {
        let is_behind = self.store.read().await?.has_traces_behind().await?;
        if is_behind {
            self.derive_behind().await;
        }
        Ok(())
    }

    /// Derives the runs of the traces with these keys again, from their stored spans.
    pub(crate) async fn derive_again(&self, traces: Vec<i64>) -> Result<()> {
        self.ingest(SpanOrigin::Again(traces), || (Vec::new(), ())).await.map(drop)
    }

    /// A failure is only logged: the spans are stored, and the next start tries again.
    async fn derive_behind(&self) {
        if let Err(error) = self.ingest(SpanOrigin::Store, || (Vec::new(), ())).await {
            tracing::warn!("some runs do not show their newest spans yet: {error}");
        }
    }

    async fn write_for(&self, origin: &SpanOrigin) -> Result<Transaction> {
        let SpanOrigin::Network { deadline, .. } = origin else {
            return Ok(self.store.write().await?);
        };
        let deadline = (*deadline).max(Instant::now() + SHORTEST_WAIT);
        let begun = tokio::time::timeout_at(deadline, self.store.write()).await;
        Ok(begun.unwrap_or(Err(StoreError::Busy))?)
    }

    /// Imports some records of a file whose format holds spans. Returns the ids of their runs.
    pub(crate) async fn import_records(
        &self,
        format: &'static Format,
        name: &str,
        records: Vec<Record>,
        origin: SpanOrigin,
    ) -> Result<(Vec<String>, Vec<Problem>)> {
        let mut importer = Importer::new(format, Path::new(name), 0);
        let decode = move || {
            records.into_iter().for_each(|record| importer.feed(&record));
            (importer.take_spans(), importer.take_problems())
        };
        let (stored, mut problems) = self.ingest(origin, decode).await?;
        if stored.refused > 0 {
            problems.push(Problem { line: None, message: StoredSpans::REFUSAL.into() });
        }
        Ok((stored.runs, problems))
    }
}

/// The spans and log records that an event was derived from, as JSON.
pub(crate) async fn span_record(
    store: &mut Transaction,
    run: &str,
    event_id: &str,
) -> Result<Option<SourceRecord>> {
    let is_source = |span: &Span| {
        event_id
            .strip_prefix(span.id())
            .is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '#']))
    };
    for trace in store.traces_of_run(run).await? {
        let (mut read, mut found) = (0, Vec::new());
        while read < trace.record_count {
            found.extend(read_spans(store, &trace, &mut read).await?.into_iter().filter(is_source));
        }
        let text = match found.as_slice() {
            [] => continue,
            [only] => serde_json::to_string(only),
            all => serde_json::to_string(all),
        };
        let path = trace.file.unwrap_or_else(|| format!("trace {}", trace.id));
        return Ok(Some(SourceRecord { path, line: None, text: text.map_err(StoreError::from)? }));
    }
    Ok(None)
}

impl SpanState {
    async fn ingest(
        &mut self,
        mut store: Transaction,
        spans: &[Span],
        origin: &SpanOrigin,
    ) -> Result<StoredSpans> {
        let mut stored = StoredSpans::default();
        let (rows, mut waiting) = match origin {
            SpanOrigin::Store => (store.take_traces_behind().await?, Vec::new()),
            SpanOrigin::Again(keys) => (store.traces(keys).await?, Vec::new()),
            _ => self.add(&mut store, spans, origin, &mut stored.refused).await?,
        };
        let mut before = Vec::new();
        if matches!(origin, SpanOrigin::Again(_)) {
            for run in BTreeSet::from_iter(rows.iter().filter_map(|row| row.run.as_ref())) {
                before.extend(store.run(run).await?);
            }
        }
        let mut touched = Vec::new();
        for row in rows {
            touched.extend(self.update_ties(&mut store, row, origin).await?);
        }
        if !matches!(origin, SpanOrigin::Again(_)) {
            let done =
                self.written.continue_sessions(&mut store, &mut self.traces, touched, origin);
            let done = done.await?;
            (stored.runs, touched) = (done.runs, done.others);
            waiting.extend(done.waiting);
        }
        if !touched.is_empty() {
            let keys: Vec<_> = touched.iter().map(|it| it.row.key).collect();
            let runs =
                self.written.update(&mut store, &mut self.traces, &keys, origin.is_trusted());
            stored.runs.extend(runs.await?);
        }
        for run in &before {
            store.restore_updated_at(run).await?;
        }
        if let Some(time) = waiting.iter().map(|(_, time)| *time).min() {
            self.catches_up_at.get_or_insert(time);
            store.mark_traces_behind(&Vec::from_iter(waiting.iter().map(|(key, _)| *key))).await?;
        }
        if let SpanOrigin::File { unfinished_import: Some(import), .. } = origin {
            store.mark_incomplete(import, &stored.runs).await?;
        }
        store.commit().await?;
        self.traces.end_batch();
        self.written.keep_only_open(&self.traces);
        Ok(stored)
    }

    /// `None` if the trace holds nothing that makes a run.
    async fn update_ties(
        &mut self,
        store: &mut Transaction,
        row: TraceRow,
        origin: &SpanOrigin,
    ) -> Result<Option<Touched>> {
        let ties = self.traces.update_ties(store, &row).await?;
        if matches!(origin, SpanOrigin::Again(_)) {
            if ties.is_none() && row.run.is_some() {
                let cause = format!("this version finds no work in the trace {}", row.id);
                return Err(IngestError::NotReadAgain(cause));
            }
            store.set_reader_version(&[row.source], Format::OTLP.reader_version()).await?;
        }
        Ok(ties.map(|ties| Touched { row, ties }))
    }

    /// Stores the spans that are new. Returns the traces whose runs are to be derived now, and the
    /// keys of those whose runs wait, each with the time that it waits for.
    async fn add(
        &mut self,
        store: &mut Transaction,
        spans: &[Span],
        origin: &SpanOrigin,
        refused: &mut usize,
    ) -> Result<(Vec<TraceRow>, Vec<(i64, Instant)>)> {
        let (format, file) = match origin {
            SpanOrigin::File { format, name, .. } => (*format, Some(name.as_str())),
            _ => (Format::OTLP.name, None),
        };
        let format = (format, Format::OTLP.reader_version());
        let mut by_trace: BTreeMap<&str, Vec<&Span>> = BTreeMap::new();
        spans.iter().for_each(|span| by_trace.entry(span.trace()).or_default().push(span));
        let ids: Vec<_> = by_trace.keys().copied().collect();
        let (mut touched, mut waiting, mut grown) = (Vec::new(), Vec::new(), Vec::new());
        let mut rows = VecDeque::from(store.open_traces(&ids, format, file).await?);
        let mut by_trace: BTreeMap<String, _> =
            by_trace.into_iter().map(|(id, spans)| (id.to_owned(), spans)).collect();
        while let Some(row) = rows.pop_front() {
            let spans = &by_trace.remove(&row.id).unwrap_or_default();
            match trust::access(store, &row, origin.is_trusted()).await? {
                Access::Allowed => {}
                Access::Refused => {
                    *refused += self.traces.unseen(store, &row, spans).await?.len();
                    continue;
                }
                Access::Diverted => {
                    let unseen = self.traces.unseen(store, &row, spans).await?;
                    if !unseen.is_empty() {
                        let id = format!("{}+", row.id);
                        rows.extend(store.open_traces(&[&id], format, file).await?);
                        by_trace.entry(id).or_default().extend(unseen);
                    }
                    continue;
                }
            }
            let has_new = self.traces.add(store, &row, spans).await?;
            grown.extend((has_new && row.record_count > 0).then_some(row.key));
            let may_wait = file.is_none()
                && self.traces.is_long(row.key)
                && !spans.iter().any(|span| span.is_root());
            let family = row.family.as_deref().filter(|_| may_wait);
            match family.and_then(|family| self.written.deferred_until(family)) {
                Some(time) if has_new => waiting.push((row.key, time)),
                // Whoever imports a file is told of its runs, even if they were all there.
                _ if has_new || file.is_some() => touched.push(row),
                _ => {}
            }
        }
        if !grown.is_empty() {
            store.touch_traces(&grown).await?;
        }
        Ok((touched, waiting))
    }
}
