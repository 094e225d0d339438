//! The records that runs are derived from, kept as they arrived.

use std::ops::Range;

use loopscope_trace::RecordRef;

use crate::chunks::{CHUNK_BYTES, Chunk};
use crate::compression::{compress, decompress, text_len};
use crate::{RecordChunks, Result, Transaction};

/// Chunks this short are merged beyond `CHUNK_BYTES` of text, as their records repeat each other.
const SHORT_DATA_BYTES: usize = 256 << 10;
const MAX_MERGED_BYTES: usize = 8 << 20;

#[derive(Clone, Debug, PartialEq)]
pub struct StoredRecord {
    pub index: u32,
    /// Where it starts in its file, from 1, or 0 if it came from no file.
    pub line: u32,
    pub bytes: Vec<u8>,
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
        let reserve = sqlx::query_scalar(reserve).bind(records.record_count()).bind(source);
        let first: u32 = reserve.fetch_one(self.sql()).await?;
        if let [(chunk, data)] = &records.chunks[..]
            && self.merge_into_last_chunks(source, first, chunk, data.len()).await?
        {
            return Ok(first);
        }
        let mut start = first;
        for (chunk, data) in records.chunks {
            let insert = "INSERT INTO record_chunks (source, first_record, data) VALUES (?, ?, ?)";
            sqlx::query(insert).bind(source).bind(start).bind(data).execute(self.sql()).await?;
            start += chunk.record_count();
        }
        Ok(first)
    }

    /// A live source grows a few records at a time, and those compress badly alone. A new chunk
    /// takes in each one before it that is at most twice as long as what it has so far. So only
    /// a handful stay small, and a record is compressed again only that often.
    async fn merge_into_last_chunks(
        &mut self,
        source: i64,
        first: u32,
        new: &Chunk,
        mut data_len: usize,
    ) -> Result<bool> {
        let (mut start, mut len, mut earlier) = (first, new.text.len(), Vec::new());
        while let Some(last) = start.checked_sub(1)
            && let Some((before, data)) = self.chunk_data(source, last).await?
        {
            data_len += data.len();
            let limit = if data_len <= SHORT_DATA_BYTES { MAX_MERGED_BYTES } else { CHUNK_BYTES };
            if text_len(&data) > 2 * len || text_len(&data) + len > limit {
                break;
            }
            (start, len) = (before, len + text_len(&data));
            earlier.push(data);
        }
        if earlier.is_empty() {
            return Ok(false);
        }
        let mut text = Vec::with_capacity(len);
        for data in earlier.iter().rev() {
            text.extend(decompress(data)?);
        }
        text.extend_from_slice(&new.text);
        self.replace_chunks(source, start..first, &text).await?;
        Ok(true)
    }

    /// Puts one chunk in the place of those whose first records are in `starts`.
    pub(crate) async fn replace_chunks(
        &mut self,
        source: i64,
        starts: Range<u32>,
        text: &[u8],
    ) -> Result<()> {
        let replace = "DELETE FROM record_chunks
                       WHERE source = ?1 AND first_record >= ?2 AND first_record < ?3;
                       INSERT INTO record_chunks (source, first_record, data) VALUES (?1, ?2, ?4)";
        let replace = sqlx::query(replace).bind(source).bind(starts.start).bind(starts.end);
        replace.bind(compress(text)?).execute(self.sql()).await?;
        Ok(())
    }

    /// The last chunk that begins at or before the record `index`, after its first record's index.
    pub(crate) async fn chunk_data(
        &mut self,
        source: i64,
        index: u32,
    ) -> Result<Option<(u32, Vec<u8>)>> {
        let select = "SELECT first_record, data FROM record_chunks
                      WHERE source = ? AND first_record <= ? ORDER BY first_record DESC LIMIT 1";
        Ok(sqlx::query_as(select).bind(source).bind(index).fetch_optional(self.sql()).await?)
    }

    /// Some records from index `from` on, as many as are stored together. Empty at the end.
    pub async fn records_from(&mut self, source: i64, from: u32) -> Result<Vec<StoredRecord>> {
        let Some((first, data)) = self.chunk_data(source, from).await? else {
            return Ok(Vec::new());
        };
        Ok(Chunk::read(source, &data)?.records(first, from))
    }

    pub async fn record(&mut self, at: RecordRef) -> Result<Option<StoredRecord>> {
        Ok(self.records_from(at.source, at.index).await?.into_iter().next())
    }
}
