//! Traces and their spans, which the store treats as bytes.
//!
//! A span restates most of the span before it, which often came in an earlier request. So each
//! chunk is compressed against the end of the trace so far, and a trace is read from its start.

use std::cell::RefCell;
use std::io;
use std::time::SystemTime;

use loopscope_trace::Timestamp;
use zstd::zstd_safe::{self, CCtx, CParameter, DCtx};

use crate::{Result, StoreError, Transaction};

/// The most that a chunk is compressed against. Stored chunks rely on it never getting smaller.
const LONGEST_PREFIX: usize = 1 << 20;
/// Indexing a prefix takes time, and what a chunk restates is about its own size.
const PREFIX_PER_BYTE: usize = 6;

#[derive(Clone, Debug)]
pub struct TraceRow {
    pub key: i64,
    pub id: String,
    pub format: String,
    pub file: Option<String>,
    pub chunk_count: u32,
    /// What ties it to other traces, as JSON, once it holds something that makes a run.
    pub ties: Option<String>,
    /// The id of the run that holds its work.
    pub run: Option<String>,
    /// The id of that run, or of the run that it branched from.
    pub family: Option<String>,
}

/// What a trace is found by.
pub struct TraceTies<'a> {
    pub json: &'a str,
    pub keys: &'a [String],
    pub process: Option<&'a str>,
    pub nanos: std::ops::Range<u64>,
}

/// How far a trace's chunks have been read or written.
#[derive(Debug, Default)]
pub struct TraceTail {
    chunk_count: u32,
    bytes: Vec<u8>,
}

impl TraceTail {
    pub fn chunk_count(&self) -> u32 {
        self.chunk_count
    }

    pub fn held_bytes(&self) -> usize {
        self.bytes.capacity()
    }

    fn last(&self, len: usize) -> &[u8] {
        &self.bytes[self.bytes.len().saturating_sub(len)..]
    }

    fn push(&mut self, chunk: &[u8]) {
        let chunk = &chunk[chunk.len().saturating_sub(LONGEST_PREFIX)..];
        // Dropping the front only now and then keeps small chunks cheap.
        if self.bytes.len() + chunk.len() > 2 * LONGEST_PREFIX {
            self.bytes.drain(..self.bytes.len() + chunk.len() - LONGEST_PREFIX);
        }
        self.bytes.extend_from_slice(chunk);
        self.chunk_count += 1;
    }
}

type Row =
    (i64, String, String, Option<String>, u32, Option<String>, Option<String>, Option<String>);

macro_rules! select_traces {
    ($rest:literal) => {
        concat!(
            "SELECT key, id, format, file, chunk_count, ties,
                    (SELECT id FROM runs WHERE runs.key = run), family FROM traces ",
            $rest
        )
    };
}

fn trace_row((key, id, format, file, chunk_count, ties, run, family): Row) -> TraceRow {
    TraceRow { key, id, format, file, chunk_count, ties, run, family }
}

impl Transaction {
    /// The traces with these ids. Those that are new are begun with this format and file.
    pub async fn open_traces(
        &mut self,
        ids: &[&str],
        format: &str,
        file: Option<&str>,
    ) -> Result<Vec<TraceRow>> {
        let open = concat!(
            "INSERT INTO traces (id, format, file) SELECT value, ?2, ?3 FROM json_each(?1)
             WHERE NOT EXISTS (SELECT 1 FROM traces WHERE traces.id = value);",
            select_traces!("WHERE id IN (SELECT value FROM json_each(?1))")
        );
        let open = sqlx::query_as(open).bind(serde_json::to_string(ids)?).bind(format).bind(file);
        Ok(open.fetch_all(self.sql()).await?.into_iter().map(trace_row).collect())
    }

    /// The traces of the run with this id and of the runs that it shares a family with.
    pub async fn traces_of_run(&mut self, id: &str) -> Result<Vec<TraceRow>> {
        let select = select_traces!(
            "WHERE family = ?1 OR family IN
                 (SELECT family FROM traces WHERE run = (SELECT key FROM runs WHERE id = ?1))"
        );
        let rows = sqlx::query_as(select).bind(id).fetch_all(self.sql()).await?;
        Ok(rows.into_iter().map(trace_row).collect())
    }

    /// The traces with these keys, those that share a name with one of them or come within
    /// `gap_nanos` of them in their process, and the whole family of each.
    pub async fn traces_near(&mut self, keys: &[i64], gap_nanos: u64) -> Result<Vec<TraceRow>> {
        let select = concat!(
            "WITH given AS (SELECT value FROM json_each(?1)),
             near (key) AS (
                 SELECT value FROM given
                 UNION SELECT trace FROM trace_keys
                 WHERE name IN (SELECT name FROM trace_keys WHERE trace IN given)
                 UNION SELECT other.key FROM (
                     SELECT process, min(start_nanos) AS first, max(end_nanos) AS last
                     FROM traces WHERE key IN given GROUP BY +process
                 ) AS own CROSS JOIN traces AS other ON other.process = own.process
                 WHERE other.end_nanos > first - ?2 AND other.start_nanos - ?2 < last
             ) ",
            select_traces!(
                "WHERE key IN near OR family IN (SELECT family FROM traces WHERE key IN near)"
            )
        );
        let select = sqlx::query_as(select).bind(serde_json::to_string(keys)?);
        let rows = select.bind(signed(gap_nanos)).fetch_all(self.sql()).await?;
        Ok(rows.into_iter().map(trace_row).collect())
    }

    /// The trace's chunk that follows `tail`, which then includes it.
    pub async fn next_span_chunk(&mut self, trace: i64, tail: &mut TraceTail) -> Result<Vec<u8>> {
        let select = "SELECT prefix_len, data FROM span_chunks WHERE trace = ? AND number = ?";
        let select = sqlx::query_as::<_, (u32, Vec<u8>)>(select).bind(trace).bind(tail.chunk_count);
        let stored = select.fetch_optional(self.sql()).await?;
        let chunk = stored.and_then(|(len, data)| decompress(&data, tail.last(len as usize)));
        let unreadable =
            || format!("chunk {} of the trace with key {trace} is unreadable", tail.chunk_count);
        let chunk = chunk.ok_or_else(|| StoreError::Damaged(unreadable()))?;
        tail.push(&chunk);
        Ok(chunk)
    }

    /// Appends a chunk to a trace, all of whose earlier chunks `tail` includes.
    pub async fn append_span_chunk(
        &mut self,
        trace: i64,
        tail: &mut TraceTail,
        chunk: &[u8],
    ) -> Result<()> {
        let prefix = tail.last((PREFIX_PER_BYTE * chunk.len()).min(LONGEST_PREFIX));
        let insert =
            "INSERT INTO span_chunks (trace, number, prefix_len, data) VALUES (?, ?, ?, ?)";
        let insert =
            sqlx::query(insert).bind(trace).bind(tail.chunk_count).bind(prefix.len() as i64);
        insert.bind(compress(chunk, prefix)?).execute(self.sql()).await?;
        let count = "UPDATE traces SET chunk_count = chunk_count + 1, updated_at = ? WHERE key = ?";
        let now = Timestamp::from(SystemTime::now()).micros();
        sqlx::query(count).bind(now).bind(trace).execute(self.sql()).await?;
        tail.push(chunk);
        Ok(())
    }

    pub async fn set_trace_ties(&mut self, trace: i64, ties: TraceTies<'_>) -> Result<()> {
        let set = "UPDATE traces SET ties = ?, process = ?, start_nanos = ?, end_nanos = ?
                   WHERE key = ?";
        let set = sqlx::query(set).bind(ties.json).bind(ties.process);
        let set = set.bind(signed(ties.nanos.start)).bind(signed(ties.nanos.end));
        set.bind(trace).execute(self.sql()).await?;
        let rename = "DELETE FROM trace_keys
                      WHERE trace = ?1 AND name NOT IN (SELECT value FROM json_each(?2));
                      INSERT OR IGNORE INTO trace_keys SELECT ?1, value FROM json_each(?2)";
        let rename = sqlx::query(rename).bind(trace).bind(serde_json::to_string(ties.keys)?);
        rename.execute(self.sql()).await?;
        Ok(())
    }

    /// Gives traces to a run, which is then also known by each of `aliases` that names no run
    /// other than those that the traces leave.
    pub async fn assign_traces(
        &mut self,
        traces: &[i64],
        run: &str,
        family: &str,
        aliases: &[&str],
    ) -> Result<()> {
        let traces = serde_json::to_string(traces)?;
        let name = "INSERT INTO run_aliases
            SELECT value, runs.key FROM runs, json_each(?1) WHERE runs.id = ?2
            ON CONFLICT DO UPDATE SET run = excluded.run WHERE run_aliases.run IN
                (SELECT traces.run FROM traces WHERE traces.key IN (SELECT value FROM json_each(?3)))";
        let name = sqlx::query(name).bind(serde_json::to_string(aliases)?).bind(run);
        name.bind(&traces).execute(self.sql()).await?;
        let assign = "UPDATE traces SET run = (SELECT key FROM runs WHERE id = ?), family = ?
                      WHERE key IN (SELECT value FROM json_each(?))";
        sqlx::query(assign).bind(run).bind(family).bind(traces).execute(self.sql()).await?;
        Ok(())
    }

    /// The formats of the files that traces of this family came from.
    pub async fn file_formats_of_family(&mut self, family: &str) -> Result<Vec<String>> {
        let select = "SELECT DISTINCT format FROM traces WHERE family = ? AND file NOT NULL";
        Ok(sqlx::query_scalar(select).bind(family).fetch_all(self.sql()).await?)
    }

    /// How many traces hold nothing that makes a run.
    pub async fn count_traces_without_run(&mut self) -> Result<usize> {
        let count = sqlx::query_scalar::<_, u32>("SELECT count(*) FROM traces WHERE run IS NULL");
        Ok(count.fetch_one(self.sql()).await? as usize)
    }

    /// Deletes those of them that have had no span since `time`, and returns how many.
    pub async fn delete_traces_without_run(&mut self, time: Timestamp) -> Result<usize> {
        let delete = sqlx::query("DELETE FROM traces WHERE run IS NULL AND updated_at < ?");
        Ok(delete.bind(time.micros()).execute(self.sql()).await?.rows_affected() as usize)
    }
}

fn signed(nanos: u64) -> i64 {
    nanos.try_into().unwrap_or(i64::MAX)
}

thread_local! {
    // Most traces come in one chunk, and setting up costs more than compressing a small one.
    static WITHOUT_PREFIX: RefCell<CCtx<'static>> = RefCell::new(CCtx::create());
}

fn compress(chunk: &[u8], prefix: &[u8]) -> Result<Vec<u8>> {
    let mut data = Vec::with_capacity(zstd_safe::compress_bound(chunk.len()));
    let done = if prefix.is_empty() {
        WITHOUT_PREFIX.with_borrow_mut(|context| context.compress(&mut data, chunk, 1))
    } else {
        let mut context = CCtx::create();
        // The window has to reach back over the prefix, which level 1 would not let it.
        (context.set_parameter(CParameter::CompressionLevel(3)))
            .and_then(|_| context.ref_prefix(prefix))
            .and_then(|_| context.compress2(&mut data, chunk))
    };
    done.map_err(|code| io::Error::other(zstd_safe::get_error_name(code)))?;
    Ok(data)
}

fn decompress(data: &[u8], prefix: &[u8]) -> Option<Vec<u8>> {
    let len = u32::try_from(zstd_safe::get_frame_content_size(data).ok()??).ok()?;
    let mut chunk = Vec::with_capacity(len as usize);
    let mut context = DCtx::create();
    context.ref_prefix(prefix).ok()?;
    context.decompress(&mut chunk, data).ok()?;
    Some(chunk)
}
