//! The traces that have had spans lately, kept in memory so that their spans are parsed once.

use std::collections::HashMap;

use loopscope_import::spans::{self, Mapper, Span, Ties, Trace};
use loopscope_store::{RecordChunks, StoreError, TraceRow, TraceTies, Transaction};
use quick_cache::Weighter;
use quick_cache::unsync::Cache;

use crate::Result;

/// A trace that was evicted is read again from the store when its next span comes.
const MAX_BYTES: usize = 12 << 20;
/// Roughly what a span's facts and its events take, its new messages included.
const BYTES_PER_RECORD: usize = 2 << 10;

/// A run with fewer spans is quick to derive whole.
pub(super) const MANY_SPANS: usize = 1000;

/// A trace whose run is to be brought up to date. Its row is as it was before its new spans.
pub(super) struct Touched {
    pub row: TraceRow,
    pub ties: Ties,
}

pub(super) struct OpenTraces {
    /// The traces of this batch and the last. They are never evicted, however large.
    by_key: HashMap<i64, OpenTrace>,
    earlier: Cache<i64, OpenTrace, ByBytes>,
    mapper: Mapper,
    /// Reused, because fresh memory of this size costs a page fault for every page.
    chunk: Vec<u8>,
}

impl Default for OpenTraces {
    fn default() -> Self {
        let (by_key, mapper, chunk) = Default::default();
        Self { by_key, earlier: Cache::with_weighter(MAX_BYTES as u64, ByBytes), mapper, chunk }
    }
}

struct ByBytes;

impl Weighter<i64, OpenTrace> for ByBytes {
    fn weight(&self, _: &i64, open: &OpenTrace) -> u64 {
        (open.trace.records().max(1) * BYTES_PER_RECORD) as u64
    }
}

struct OpenTrace {
    trace: Trace,
    /// How many of its source's records it holds.
    records_read: u32,
    is_in_batch: bool,
    /// Whether its root, which is sent last, has come, and it has never been read from the store.
    may_be_over: bool,
    was_read: bool,
}

impl OpenTraces {
    pub fn get(&self, key: i64) -> Option<&Trace> {
        self.by_key.get(&key).or_else(|| self.earlier.peek(&key)).map(|open| &open.trace)
    }

    /// Reads whatever the store holds of the trace and this process has not seen.
    pub async fn open(&mut self, store: &mut Transaction, row: &TraceRow) -> Result<()> {
        self.by_key.extend(self.earlier.remove(&row.key));
        let open = self.by_key.entry(row.key).or_insert_with(|| OpenTrace {
            trace: Trace::new(&row.id, &row.format, row.file.as_deref()),
            records_read: 0,
            is_in_batch: true,
            may_be_over: false,
            was_read: row.record_count > 0,
        });
        open.is_in_batch = true;
        while open.records_read < row.record_count {
            for span in read_spans(store, row, &mut open.records_read).await? {
                open.trace.add(&span, &mut self.mapper);
            }
        }
        Ok(())
    }

    /// Stores those of `spans` that the trace does not have, as one record, and says whether there were any.
    pub async fn add(
        &mut self,
        store: &mut Transaction,
        row: &TraceRow,
        spans: &[&Span],
    ) -> Result<bool> {
        self.open(store, row).await?;
        let Some(OpenTrace { trace, records_read, may_be_over, was_read, .. }) =
            self.by_key.get_mut(&row.key)
        else {
            return Ok(false);
        };
        *may_be_over |= !*was_read && spans.iter().any(|span| span.is_root());
        self.chunk.clear();
        spans::pack(
            spans.iter().copied().filter(|it| trace.add(it, &mut self.mapper)),
            &mut self.chunk,
        );
        if self.chunk.is_empty() {
            return Ok(false);
        }
        store.append_records(row.source, RecordChunks::of([(0, self.chunk.as_slice())])?).await?;
        *records_read += 1;
        Ok(true)
    }

    /// Those of `spans` that the trace does not have.
    pub async fn unseen<'a>(
        &mut self,
        store: &mut Transaction,
        row: &TraceRow,
        spans: &[&'a Span],
    ) -> Result<Vec<&'a Span>> {
        self.open(store, row).await?;
        let trace = self.get(row.key);
        Ok(spans.iter().copied().filter(|span| !trace.is_some_and(|it| it.has(span))).collect())
    }

    /// Stores what ties the trace to others, and returns it.
    pub async fn update_ties(
        &mut self,
        store: &mut Transaction,
        row: &TraceRow,
    ) -> Result<Option<Ties>> {
        self.open(store, row).await?;
        let Some(ties) = self.get(row.key).and_then(Trace::ties) else { return Ok(None) };
        let json = serde_json::to_string(&ties).map_err(StoreError::from)?;
        if row.ties.as_ref() != Some(&json) {
            let (process, nanos) = (ties.process.as_deref(), ties.start_nanos..ties.end_nanos);
            let found_by = TraceTies { json: &json, keys: &ties.keys, process, nanos };
            store.set_trace_ties(row.key, found_by).await?;
        }
        Ok(Some(ties))
    }

    /// Lets go of a trace that is a whole run, if it seems to be over. Freeing it now keeps the
    /// memory for the next one warm. Should more come after all, it is read once and then kept.
    pub fn close_if_over(&mut self, key: i64) {
        if self.by_key.get(&key).is_some_and(|open| open.may_be_over) {
            self.by_key.remove(&key);
        }
    }

    pub fn is_long(&self, key: i64) -> bool {
        self.get(key).is_some_and(|trace| trace.records() >= MANY_SPANS)
    }

    pub fn end_batch(&mut self) {
        let unused = self.by_key.extract_if(|_, open| !std::mem::take(&mut open.is_in_batch));
        unused.for_each(|(key, open)| self.earlier.insert(key, open));
        self.chunk.clear();
        self.chunk.shrink_to(MAX_BYTES / 2);
    }
}

/// The spans in some of the trace's records from position `next` on, which then follows them.
pub(super) async fn read_spans(
    store: &mut Transaction,
    trace: &TraceRow,
    next: &mut u32,
) -> Result<Vec<Span>> {
    let records = store.records_from(trace.source, *next).await?;
    let missing = || StoreError::Damaged(format!("spans of the trace {} are missing", trace.id));
    *next = records.last().ok_or_else(missing)?.index + 1;
    let mut all = Vec::new();
    for record in records {
        all.extend(spans::unpack(&record.bytes).map_err(StoreError::Damaged)?);
    }
    Ok(all)
}
