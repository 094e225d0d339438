//! The stored form of records: chunks of them, compressed together.
//!
//! A chunk's text is each record's line number and length, as four bytes each, and then its bytes.

use std::ops::Range;
use std::sync::Arc;

use crate::compression::{compress, decompress};
use crate::{Result, StoreError, StoredRecord};

/// Neighbouring records repeat each other, but reading one must not take long.
pub(crate) const CHUNK_BYTES: usize = 1 << 20;
const HEADER_BYTES: usize = 8;

#[derive(Default)]
pub(crate) struct Chunk {
    pub text: Vec<u8>,
    /// Where each record ends in the text.
    ends: Vec<usize>,
}

impl Chunk {
    pub fn read(source: i64, data: &[u8]) -> Result<Self> {
        let text = decompress(data)?;
        let (mut ends, mut at) = (Vec::new(), 0);
        while let Some(&[_, _, _, _, a, b, c, d]) = text.get(at..at + HEADER_BYTES) {
            at += HEADER_BYTES + u32::from_le_bytes([a, b, c, d]) as usize;
            ends.push(at);
        }
        let cut_short = || StoreError::Damaged(format!("a record of source {source} is cut short"));
        (at == text.len()).then_some(Self { text, ends }).ok_or_else(cut_short)
    }

    pub fn record_count(&self) -> u32 {
        self.ends.len() as u32
    }

    /// The text of the record at this position in the chunk, with its header.
    fn entry(&self, position: usize) -> &[u8] {
        let start = position.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.text[start..self.ends[position]]
    }

    /// The records from index `from` on, given the index of the chunk's first.
    pub fn records(&self, first: u32, from: u32) -> Vec<StoredRecord> {
        let record = |index: u32| {
            let (header, bytes) = self.entry((index - first) as usize).split_at(HEADER_BYTES);
            let line = u32::from_le_bytes([header[0], header[1], header[2], header[3]]);
            StoredRecord { index, line, bytes: bytes.into() }
        };
        (from..first + self.record_count()).map(record).collect()
    }
}

/// Records in their stored form, which can be made before a transaction begins.
#[derive(Default)]
pub struct RecordChunks {
    /// Each chunk, and its compressed text.
    pub(crate) chunks: Vec<(Arc<Chunk>, Vec<u8>)>,
}

impl RecordChunks {
    /// Each record is a line number and bytes.
    pub fn of<'a>(records: impl IntoIterator<Item = (u32, &'a [u8])>) -> Result<Self> {
        let records = Vec::from_iter(records);
        let (mut rest, mut chunks) = (&records[..], Vec::new());
        while !rest.is_empty() {
            let (mut ends, mut len) = (Vec::new(), 0);
            for (_, bytes) in rest {
                // A very long record has a chunk of its own, so its neighbours are read without it.
                if len >= CHUNK_BYTES || (len > 0 && bytes.len() > 4 * CHUNK_BYTES) {
                    break;
                }
                len += HEADER_BYTES + bytes.len();
                ends.push(len);
            }
            let mut text = Vec::with_capacity(len);
            for (line, bytes) in &rest[..ends.len()] {
                text.extend(line.to_le_bytes());
                text.extend((bytes.len() as u32).to_le_bytes());
                text.extend_from_slice(bytes);
            }
            rest = &rest[ends.len()..];
            let data = compress(&text)?;
            chunks.push((Arc::new(Chunk { text, ends }), data));
        }
        Ok(Self { chunks })
    }

    pub(crate) fn record_count(&self) -> u32 {
        self.chunks.iter().map(|(chunk, _)| chunk.record_count()).sum()
    }

    /// These records as those of `source`, from the index `first` on.
    pub fn at(&self, source: i64, mut first: u32) -> Records {
        let mut records = Records::default();
        for (chunk, _) in &self.chunks {
            records.0.push(PlacedChunk { source, first, chunk: chunk.clone() });
            first += chunk.record_count();
        }
        records
    }
}

/// A chunk, with the source and the index of its first record.
#[derive(Clone)]
pub(crate) struct PlacedChunk {
    pub source: i64,
    pub first: u32,
    pub chunk: Arc<Chunk>,
}

impl PlacedChunk {
    pub fn indexes(&self) -> Range<u32> {
        self.first..self.first + self.chunk.record_count()
    }
}

/// Some records of some sources, in memory. Cheap to clone.
#[derive(Clone, Default)]
pub struct Records(pub(crate) Vec<PlacedChunk>);

impl Records {
    pub fn add_all(&mut self, more: &Self) {
        self.0.extend(more.0.iter().cloned());
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn chunk(&self, source: i64, index: u32) -> Option<&PlacedChunk> {
        self.0.iter().rfind(|it| it.source == source && it.indexes().contains(&index))
    }

    /// A record as it stands in its chunk's text.
    pub(crate) fn entry(&self, source: i64, index: u32) -> Option<&[u8]> {
        self.chunk(source, index).map(|it| it.chunk.entry((index - it.first) as usize))
    }
}
