//! The records that runs are derived from, kept as they arrived.

use loopscope_trace::RecordRef;

use crate::compression::{compress, decompress};
use crate::{Result, StoreError, Transaction};

/// Records are compressed together, because neighbours repeat each other, but not so many that
/// showing one is slow.
const CHUNK_BYTES: usize = 2 << 20;

#[derive(Clone, Debug, PartialEq)]
pub struct StoredRecord {
    pub index: u32,
    /// Where it starts in its file, from 1, or 0 if it came from no file.
    pub line: u32,
    pub bytes: Vec<u8>,
}

/// Records in their stored form, which can be made before a transaction begins.
#[derive(Default)]
pub struct RecordChunks {
    count: u32,
    /// The position of each chunk's first record, and the chunk.
    chunks: Vec<(u32, Vec<u8>)>,
}

impl RecordChunks {
    /// Each record is a line number and bytes.
    pub fn of<'a>(records: impl IntoIterator<Item = (u32, &'a [u8])>) -> Result<Self> {
        let mut records = records.into_iter().peekable();
        let (mut all, mut chunk, mut start) = (Self::default(), Vec::new(), 0);
        while let Some((line, bytes)) = records.next() {
            chunk.extend(line.to_le_bytes());
            chunk.extend((bytes.len() as u32).to_le_bytes());
            chunk.extend_from_slice(bytes);
            all.count += 1;
            if chunk.len() >= CHUNK_BYTES || records.peek().is_none() {
                all.chunks.push((std::mem::replace(&mut start, all.count), compress(&chunk)?));
                chunk.clear();
            }
        }
        Ok(all)
    }
}

impl Transaction {
    /// Begins a source and returns its number, which is never used again.
    pub(crate) async fn add_source(&mut self, format: &str, name: &str) -> Result<i64> {
        let insert = "INSERT INTO sources (format, name) VALUES (?, ?) RETURNING id";
        Ok(sqlx::query_scalar(insert).bind(format).bind(name).fetch_one(self.sql()).await?)
    }

    /// A source's format and name.
    pub async fn source(&mut self, source: i64) -> Result<Option<(String, String)>> {
        let select = "SELECT format, name FROM sources WHERE id = ?";
        Ok(sqlx::query_as(select).bind(source).fetch_optional(self.sql()).await?)
    }

    /// Appends records, and returns the index of the first.
    pub async fn append_records(&mut self, source: i64, records: RecordChunks) -> Result<u32> {
        let reserve = "UPDATE sources SET record_count = record_count + ?1 WHERE id = ?2
                       RETURNING record_count - ?1";
        let reserve = sqlx::query_scalar(reserve).bind(records.count).bind(source);
        let first: u32 = reserve.fetch_one(self.sql()).await?;
        for (start, data) in records.chunks {
            let insert = "INSERT INTO record_chunks (source, first_record, data) VALUES (?, ?, ?)";
            let insert = sqlx::query(insert).bind(source).bind(first + start);
            insert.bind(data).execute(self.sql()).await?;
        }
        Ok(first)
    }

    /// Some records from index `from` on, as many as were stored together. Empty at the end.
    pub async fn records_from(&mut self, source: i64, from: u32) -> Result<Vec<StoredRecord>> {
        let select = "SELECT first_record, data FROM record_chunks
                      WHERE source = ? AND first_record <= ? ORDER BY first_record DESC LIMIT 1";
        let select = sqlx::query_as::<_, (u32, Vec<u8>)>(select).bind(source).bind(from);
        let Some((first, data)) = select.fetch_optional(self.sql()).await? else {
            return Ok(Vec::new());
        };
        let mut records = split_chunk(first, &decompress(&data)?).ok_or_else(|| {
            StoreError::Damaged(format!("a record of source {source} is cut short"))
        })?;
        records.retain(|record| record.index >= from);
        Ok(records)
    }

    pub async fn record(&mut self, at: RecordRef) -> Result<Option<StoredRecord>> {
        Ok(self.records_from(at.source, at.index).await?.into_iter().next())
    }
}

fn split_chunk(first: u32, mut chunk: &[u8]) -> Option<Vec<StoredRecord>> {
    let mut records = Vec::new();
    while !chunk.is_empty() {
        let (line, rest) = chunk.split_first_chunk()?;
        let (len, rest) = rest.split_first_chunk()?;
        let (bytes, rest) = rest.split_at_checked(u32::from_le_bytes(*len) as usize)?;
        let index = first + records.len() as u32;
        records.push(StoredRecord { index, line: u32::from_le_bytes(*line), bytes: bytes.into() });
        chunk = rest;
    }
    Some(records)
}
