//! The records that a segment is compressed against, so that their text is stored once.
//!
//! A segment names them by source and index, so chunks can be merged under it. Only sources that
//! its run is derived from are used: deleting a source then leaves nothing to write.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use serde::{Deserialize, Serialize};

use crate::chunks::{Chunk, PlacedChunk, Records};
use crate::compression::{compress, decompress_against};
use crate::{Result, StoreError, Transaction};

/// A shorter segment saves too little to pay for reading records with it.
const SHORTEST_TEXT: usize = 4 << 10;
/// A tool's answer comes a few records after the one that its event names, and a call's new input
/// a few before.
const MARGIN: u32 = 6;
const CACHED_BYTES: usize = 8 << 20;
const CACHED_CHUNKS: usize = 64;

/// The first and the last record that a segment's events name in each source.
pub(crate) type NamedRecords = BTreeMap<i64, (u32, u32)>;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct RecordRange {
    pub source: i64,
    pub start: u32,
    pub end: u32,
}

/// How many bytes of records a segment may need, which bounds the cost of reading it.
fn budget(text_len: usize) -> usize {
    if text_len < SHORTEST_TEXT { 0 } else { (16 * text_len).min(text_len + (4 << 20)) }
}

/// The ranges, of the records that are at hand, to compress a text of this length against.
pub(crate) fn choose(named: &NamedRecords, text_len: usize, records: &Records) -> Vec<RecordRange> {
    let mut left = budget(text_len);
    let mut ranges = Vec::new();
    for (&source, &(first, last)) in named {
        let take = |index: u32, room: &mut usize| {
            let rest = records.entry(source, index).and_then(|it| room.checked_sub(it.len()));
            rest.inspect(|&rest| *room = rest).is_some()
        };
        // Where each record restates those before it, the last ones hold everything.
        let core = (first..=last).rev().take_while(|&index| take(index, &mut left)).count() as u32;
        let mut range = RecordRange { source, start: last + 1 - core, end: last + 1 };
        if core > 1 {
            let mut room = left.min(text_len);
            let after = range.end..range.end + MARGIN;
            range.end += after.take_while(|&index| take(index, &mut room)).count() as u32;
            let before = (range.start.saturating_sub(MARGIN)..range.start).rev();
            range.start -= before.take_while(|&index| take(index, &mut room)).count() as u32;
            left -= left.min(text_len) - room;
        }
        ranges.extend(Some(range).filter(|_| core > 0));
    }
    ranges
}

/// The text of the records in `ranges`, which are in order.
pub(crate) fn dictionary(ranges: &[RecordRange], records: &Records) -> Result<Vec<u8>> {
    let entry = |source: i64, index: u32| {
        let missing = || format!("record {index} of source {source} is missing");
        records.entry(source, index).ok_or_else(|| StoreError::Damaged(missing()))
    };
    let entries =
        ranges.iter().flat_map(|it| (it.start..it.end).map(move |at| entry(it.source, at)));
    Ok(entries.collect::<Result<Vec<_>>>()?.concat())
}

/// A segment as it is stored, with the records that it needs.
pub(crate) struct StoredSegment {
    data: Vec<u8>,
    ranges: Vec<RecordRange>,
    records: Records,
}

impl StoredSegment {
    pub fn text(&self) -> Result<Vec<u8>> {
        decompress_against(&self.data, &dictionary(&self.ranges, &self.records)?)
    }
}

/// The chunks that were read last. A committed record never changes, so readers share one cache.
#[derive(Clone, Default)]
pub(crate) struct ChunkCache(Arc<Mutex<Records>>);

impl ChunkCache {
    fn get(&self, source: i64, index: u32) -> Option<PlacedChunk> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).chunk(source, index).cloned()
    }

    fn add(&self, chunk: PlacedChunk) {
        let Records(held) = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let bytes = |held: &[PlacedChunk]| held.iter().map(|it| it.chunk.text.len()).sum::<usize>();
        held.push(chunk);
        while held.len() > CACHED_CHUNKS || (held.len() > 1 && bytes(held) > CACHED_BYTES) {
            held.remove(0);
        }
    }
}

impl Transaction {
    pub(crate) async fn stored_segment(&mut self, id: i64) -> Result<Option<StoredSegment>> {
        let select = "SELECT data, (
                SELECT json_group_array(json_array(source, first_record, end_record))
                FROM segment_records WHERE segment = ?1
            ) FROM segments WHERE id = ?1";
        let select = sqlx::query_as::<_, (Vec<u8>, String)>(select).bind(id);
        let Some((data, ranges)) = select.fetch_optional(self.sql()).await? else {
            return Ok(None);
        };
        let mut ranges: Vec<RecordRange> = serde_json::from_str(&ranges)?;
        ranges.sort_unstable();
        let mut records = Records::default();
        for range in &ranges {
            let mut index = range.start;
            while index < range.end {
                let chunk = self.chunk_at_or_before(range.source, index).await?;
                let Some(chunk) = chunk.filter(|it| it.indexes().contains(&index)) else { break };
                index = chunk.indexes().end;
                records.0.push(chunk);
            }
        }
        Ok(Some(StoredSegment { data, ranges, records }))
    }

    /// The text of a segment that a run of this transaction has.
    pub(crate) async fn segment_text(&mut self, id: i64) -> Result<Vec<u8>> {
        let missing = || StoreError::Damaged(format!("segment {id} is missing"));
        self.stored_segment(id).await?.ok_or_else(missing)?.text()
    }

    /// The records, of the sources that the run is derived from, that [`choose`] may want.
    pub(crate) async fn records_around(
        &mut self,
        run: i64,
        named: &NamedRecords,
        text_len: usize,
    ) -> Result<Records> {
        if named.is_empty() || budget(text_len) == 0 {
            return Ok(Records::default());
        }
        let select = "SELECT source FROM run_parts WHERE run = ? AND source BETWEEN ? AND ?";
        let select =
            sqlx::query_scalar::<_, i64>(select).bind(run).bind(named.keys().next().copied());
        let sources = select.bind(named.keys().next_back().copied()).fetch_all(self.sql()).await?;
        let (mut records, mut bytes) = (Records::default(), 0);
        for source in sources {
            let Some(&(first, last)) = named.get(&source) else { continue };
            let margin = if first < last { MARGIN } else { 0 };
            let mut next = Some(last + margin);
            while let Some(index) = next.filter(|&it| it + margin >= first)
                && bytes < budget(text_len)
            {
                let chunk = match self.chunk_at_or_before(source, index).await {
                    // The events can be stored without them.
                    Ok(None) | Err(StoreError::Damaged(_)) => break,
                    Ok(Some(chunk)) => chunk,
                    Err(error) => return Err(error),
                };
                if chunk.indexes().end <= last {
                    bytes += chunk.chunk.text.len();
                }
                next = chunk.first.checked_sub(1);
                records.0.push(chunk);
            }
        }
        Ok(records)
    }

    async fn chunk_at_or_before(&mut self, source: i64, index: u32) -> Result<Option<PlacedChunk>> {
        if let Some(chunk) = self.chunks.get(source, index) {
            return Ok(Some(chunk));
        }
        let Some((first, data)) = self.chunk_data(source, index).await? else { return Ok(None) };
        let chunk = PlacedChunk { source, first, chunk: Chunk::read(source, &data)?.into() };
        self.chunks.add(chunk.clone());
        Ok(Some(chunk))
    }

    /// Stores a segment again, so that it needs no records.
    pub(crate) async fn detach_segment(&mut self, id: i64) -> Result<()> {
        let data = compress(&self.segment_text(id).await?)?;
        let detach = "UPDATE segments SET data = ?2 WHERE id = ?1;
                      DELETE FROM segment_records WHERE segment = ?1";
        sqlx::query(detach).bind(id).bind(data).execute(self.sql()).await?;
        Ok(())
    }
}
