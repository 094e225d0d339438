//! Takes in spans, from the network or from files, and keeps their runs up to date.
//!
//! One transaction stores the spans and derives their runs again, so whatever was acknowledged is
//! there, however the process ends afterwards. Deriving takes time in proportion to a run's length,
//! so a long trace's run may wait a moment for more spans. The store then notes that it is behind,
//! and whoever opens the store next catches up if this process does not.

mod open_traces;
mod runs;
mod trust;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use loopscope_import::spans::{self, Span};
use loopscope_import::{Format, Importer, Problem, Record};
use loopscope_store::{Store, StoreError, TraceRow, TraceTail, Transaction};
use tokio::runtime::Handle;
use tokio::time::Instant;

use self::open_traces::OpenTraces;
use self::runs::WrittenRuns;
use self::trust::Access;
use crate::{Result, Sender, SourceRecord, locked};

/// Exporters give up after ten seconds, and one that is told to retry sooner loses nothing.
const EXPORTER_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a request waits for the store even if it has queued past its deadline.
const SHORTEST_WAIT: Duration = Duration::from_millis(500);

/// The store's value that lists the traces whose runs are behind their spans.
const BEHIND: &str = "traces_behind";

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
            if spans.is_empty() && !matches!(origin, SpanOrigin::Store) {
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
        let behind: Option<Vec<i64>> = self.store.read().await?.value(BEHIND).await?;
        if behind.is_some_and(|traces| !traces.is_empty()) {
            self.derive_behind().await;
        }
        Ok(())
    }

    /// Derives the runs of the traces with these keys again, from their stored spans.
    pub(crate) async fn derive_again(&self, mut traces: BTreeSet<i64>) -> Result<()> {
        if traces.is_empty() {
            return Ok(());
        }
        let mut store = self.store.write().await?;
        traces.extend(store.value::<Vec<i64>>(BEHIND).await?.unwrap_or_default());
        store.set_value(BEHIND, &traces).await?;
        store.commit().await?;
        self.ingest(SpanOrigin::Store, || (Vec::new(), ())).await.map(drop)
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
        let (mut tail, mut found) = (TraceTail::default(), Vec::new());
        while tail.chunk_count() < trace.chunk_count {
            let chunk = store.next_span_chunk(trace.key, &mut tail).await?;
            let spans = spans::unpack(&chunk).map_err(StoreError::Damaged)?;
            found.extend(spans.into_iter().filter(is_source));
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
        let touched = match origin {
            SpanOrigin::Store => take_behind(&mut store).await?,
            _ => self.add(&mut store, spans, origin, &mut stored.refused).await?,
        };
        if !touched.is_empty() {
            let began = Instant::now();
            for row in &touched {
                self.traces.update_ties(&mut store, row).await?;
            }
            let keys: Vec<_> = touched.iter().map(|row| row.key).collect();
            let is_trusted = origin.is_trusted();
            stored.runs =
                self.written.update(&mut store, &mut self.traces, &keys, is_trusted).await?;
            self.traces.note_derived(&keys, began.elapsed());
        }
        if let SpanOrigin::File { unfinished_import: Some(import), .. } = origin {
            store.mark_incomplete(import, &stored.runs).await?;
        }
        store.commit().await?;
        self.traces.end_batch();
        self.written.keep_only_open(&self.traces);
        Ok(stored)
    }

    /// Stores the spans that are new, and returns the traces whose runs are to be derived now.
    async fn add(
        &mut self,
        store: &mut Transaction,
        spans: &[Span],
        origin: &SpanOrigin,
        refused: &mut usize,
    ) -> Result<Vec<TraceRow>> {
        let (format, file) = match origin {
            SpanOrigin::File { format, name, .. } => (*format, Some(name.as_str())),
            _ => ("otlp", None),
        };
        let mut by_trace: BTreeMap<&str, Vec<&Span>> = BTreeMap::new();
        spans.iter().for_each(|span| by_trace.entry(span.trace()).or_default().push(span));
        let ids: Vec<_> = by_trace.keys().copied().collect();
        let (mut touched, mut waiting) = (Vec::new(), Vec::new());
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
            let may_wait = file.is_none() && !spans.iter().any(|span| span.is_root());
            match self.traces.deferred_until(row.key).filter(|_| may_wait) {
                Some(time) if has_new => {
                    self.catches_up_at.get_or_insert(time);
                    waiting.push(row.key);
                }
                // Whoever imports a file is told of its runs, even if they were all there.
                _ if has_new || file.is_some() => touched.push(row),
                _ => {}
            }
        }
        if !waiting.is_empty() {
            let mut behind: BTreeSet<i64> = store.value(BEHIND).await?.unwrap_or_default();
            if !waiting.iter().all(|key| behind.contains(key)) {
                behind.extend(waiting);
                store.set_value(BEHIND, &behind).await?;
            }
        }
        Ok(touched)
    }
}

async fn take_behind(store: &mut Transaction) -> Result<Vec<TraceRow>> {
    let behind: Vec<i64> = store.value(BEHIND).await?.unwrap_or_default();
    store.set_value(BEHIND, &Vec::<i64>::new()).await?;
    let mut rows = store.traces_near(&behind, 0).await?;
    rows.retain(|row| behind.contains(&row.key));
    Ok(rows)
}
