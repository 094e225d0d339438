//! The traces that have had spans lately, kept as read.

use std::collections::HashMap;
use std::time::Duration;

use loopscope_import::spans::{self, Mapper, Span, Trace};
use loopscope_store::{StoreError, TraceRow, TraceTail, TraceTies, Transaction};
use tokio::time::Instant;

use crate::Result;

/// A trace that has been forgotten is read again from the store when its next span comes.
const MAX_BYTES: usize = 24 << 20;
/// Roughly what a span's facts and its events take, its new messages included.
const BYTES_PER_RECORD: usize = 2 << 10;

/// A shorter trace's run is derived with every batch.
const FEWEST_RECORDS_TO_REST: usize = 1000;
/// A longer one's rests this many times as long as deriving it took, which bounds the share of
/// time that a growing run can take.
const REST_PER_WORK: u32 = 10;

#[derive(Default)]
pub(super) struct OpenTraces {
    by_key: HashMap<i64, OpenTrace>,
    mapper: Mapper,
    /// Counts batches.
    clock: u64,
    /// Reused, because fresh memory of this size costs a page fault for every page.
    chunk: Vec<u8>,
}

struct OpenTrace {
    trace: Trace,
    tail: TraceTail,
    used_at: u64,
    rests_until: Option<Instant>,
}

impl OpenTraces {
    pub fn get(&self, key: i64) -> Option<&Trace> {
        self.by_key.get(&key).map(|open| &open.trace)
    }

    /// Reads whatever the store holds of the trace and this process has not seen.
    pub async fn open(&mut self, store: &mut Transaction, row: &TraceRow) -> Result<()> {
        let open = self.by_key.entry(row.key).or_insert_with(|| OpenTrace {
            trace: Trace::new(&row.id, &row.format, row.file.as_deref()),
            tail: TraceTail::default(),
            used_at: 0,
            rests_until: None,
        });
        open.used_at = self.clock;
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

    /// How many of `spans` the trace does not have.
    pub async fn count_new(
        &mut self,
        store: &mut Transaction,
        row: &TraceRow,
        spans: &[&Span],
    ) -> Result<usize> {
        self.open(store, row).await?;
        let trace = self.get(row.key);
        Ok(spans.iter().filter(|span| !trace.is_some_and(|trace| trace.has(span))).count())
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

    /// Until when the trace's run need not be derived again, if that is still to come.
    pub fn rests_until(&self, key: i64) -> Option<Instant> {
        self.by_key.get(&key)?.rests_until.filter(|time| *time > Instant::now())
    }

    pub fn note_derived(&mut self, keys: &[i64], took: Duration) {
        for key in keys {
            let open = self.by_key.get_mut(key);
            if let Some(open) = open.filter(|it| it.trace.records() >= FEWEST_RECORDS_TO_REST) {
                open.rests_until = Some(Instant::now() + took * REST_PER_WORK);
            }
        }
    }

    /// Ends a batch. Its own traces stay, however large, since their next spans are likely soon.
    pub fn forget_oldest(&mut self) {
        let size =
            |open: &OpenTrace| open.tail.held_bytes() + open.trace.records() * BYTES_PER_RECORD;
        let mut sizes: Vec<_> =
            self.by_key.iter().map(|(key, it)| (it.used_at, *key, size(it))).collect();
        sizes.sort_unstable();
        let mut held = 0;
        for (used_at, key, size) in sizes.into_iter().rev() {
            held += size;
            if held > MAX_BYTES && used_at < self.clock {
                self.by_key.remove(&key);
            }
        }
        self.chunk.clear();
        self.chunk.shrink_to(MAX_BYTES / 4);
        self.clock += 1;
    }
}
