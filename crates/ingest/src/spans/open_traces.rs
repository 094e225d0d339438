//! The traces that have had spans lately, kept in memory so that their spans are parsed once.

use std::collections::HashMap;
use std::time::Duration;

use loopscope_import::spans::{self, Mapper, Span, Trace};
use loopscope_store::{StoreError, TraceRow, TraceTail, TraceTies, Transaction};
use quick_cache::Weighter;
use quick_cache::unsync::Cache;
use tokio::time::Instant;

use crate::Result;

/// A trace that was evicted is read again from the store when its next span comes.
const MAX_BYTES: usize = 24 << 20;
/// Roughly what a span's facts and its events take, its new messages included.
const BYTES_PER_RECORD: usize = 2 << 10;

/// A shorter trace's run is derived with every batch.
const MIN_RECORDS_TO_DEFER: usize = 1000;
/// A longer one's next derivation waits this many times as long as the last one took, which
/// bounds the share of time that a growing run can take.
const DEFERRAL_FACTOR: u32 = 10;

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
        (open.tail.held_bytes() + open.trace.records().max(1) * BYTES_PER_RECORD) as u64
    }
}

struct OpenTrace {
    trace: Trace,
    tail: TraceTail,
    is_in_batch: bool,
    deferred_until: Option<Instant>,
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
            tail: TraceTail::default(),
            is_in_batch: true,
            deferred_until: None,
        });
        open.is_in_batch = true;
        while open.tail.chunk_count() < row.chunk_count {
            let chunk = store.next_span_chunk(row.key, &mut open.tail).await?;
            for span in spans::unpack(&chunk).map_err(StoreError::Damaged)? {
                open.trace.add(&span, &mut self.mapper);
            }
        }
        Ok(())
    }

    /// Stores those of `spans` that the trace does not have, and says whether there were any.
    pub async fn add(
        &mut self,
        store: &mut Transaction,
        row: &TraceRow,
        spans: &[&Span],
    ) -> Result<bool> {
        self.open(store, row).await?;
        let Some(OpenTrace { trace, tail, .. }) = self.by_key.get_mut(&row.key) else {
            return Ok(false);
        };
        self.chunk.clear();
        spans::pack(
            spans.iter().copied().filter(|it| trace.add(it, &mut self.mapper)),
            &mut self.chunk,
        );
        if self.chunk.is_empty() {
            return Ok(false);
        }
        store.append_span_chunk(row.key, tail, &self.chunk).await?;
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

    pub async fn update_ties(&mut self, store: &mut Transaction, row: &TraceRow) -> Result<()> {
        self.open(store, row).await?;
        if let Some(ties) = self.get(row.key).and_then(Trace::ties) {
            let json = serde_json::to_string(&ties).map_err(StoreError::from)?;
            let (process, nanos) = (ties.process.as_deref(), ties.start_nanos..ties.end_nanos);
            store
                .set_trace_ties(
                    row.key,
                    TraceTies { json: &json, keys: &ties.keys, process, nanos },
                )
                .await?;
        }
        Ok(())
    }

    /// When the trace's run is next due to be derived, if that is in the future.
    pub fn deferred_until(&self, key: i64) -> Option<Instant> {
        self.by_key.get(&key)?.deferred_until.filter(|time| *time > Instant::now())
    }

    pub fn note_derived(&mut self, keys: &[i64], took: Duration) {
        for key in keys {
            let open = self.by_key.get_mut(key);
            if let Some(open) = open.filter(|it| it.trace.records() >= MIN_RECORDS_TO_DEFER) {
                open.deferred_until = Some(Instant::now() + took * DEFERRAL_FACTOR);
            }
        }
    }

    pub fn end_batch(&mut self) {
        let unused = self.by_key.extract_if(|_, open| !std::mem::take(&mut open.is_in_batch));
        unused.for_each(|(key, open)| self.earlier.insert(key, open));
        self.chunk.clear();
        self.chunk.shrink_to(MAX_BYTES / 4);
    }
}
