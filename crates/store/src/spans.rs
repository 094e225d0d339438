//! Traces: which source holds each one's spans, what ties it to others, and which run it is in.

use std::time::SystemTime;

use loopscope_trace::Timestamp;
use sqlx::Row;
use sqlx::sqlite::SqliteRow;

use crate::{Result, Transaction};

#[derive(Clone, Debug)]
pub struct TraceRow {
    pub key: i64,
    pub id: String,
    /// The source whose records are its spans.
    pub source: i64,
    pub format: String,
    pub record_count: u32,
    pub reader_version: u32,
    /// The file that it was first read from, if it did not come over the network.
    pub file: Option<String>,
    /// What ties it to other traces, as JSON, once it holds something that makes a run.
    pub ties: Option<String>,
    /// The id of the run that holds its work.
    pub run: Option<String>,
    /// The id of that run, or of the run that it branched from.
    pub family: Option<String>,
    /// Whether it is kept out of the run from a file that it is tied to.
    pub is_apart: bool,
}

/// What a trace is found by.
pub struct TraceTies<'a> {
    pub json: &'a str,
    pub keys: &'a [String],
    pub process: Option<&'a str>,
    pub nanos: std::ops::Range<u64>,
}

macro_rules! select_traces {
    ($rest:literal) => {
        concat!(
            "SELECT key, traces.id, source, format, record_count, reader_version, file, ties,
                    (SELECT id FROM runs WHERE runs.key = run), family, is_apart
             FROM traces CROSS JOIN sources ON sources.id = source ",
            $rest
        )
    };
}

fn trace_row(row: SqliteRow) -> sqlx::Result<TraceRow> {
    Ok(TraceRow {
        key: row.try_get(0)?,
        id: row.try_get(1)?,
        source: row.try_get(2)?,
        format: row.try_get(3)?,
        record_count: row.try_get(4)?,
        reader_version: row.try_get(5)?,
        file: row.try_get(6)?,
        ties: row.try_get(7)?,
        run: row.try_get(8)?,
        family: row.try_get(9)?,
        is_apart: row.try_get(10)?,
    })
}

impl Transaction {
    /// The traces with these ids. Those that are new are begun with this format, the version of
    /// its reader, and this file.
    pub async fn open_traces(
        &mut self,
        ids: &[&str],
        (format, reader_version): (&str, u32),
        file: Option<&str>,
    ) -> Result<Vec<TraceRow>> {
        let open = concat!(
            "INSERT INTO sources (format, name, reader_version)
             SELECT ?2, value, ?3 FROM json_each(?1)
             WHERE NOT EXISTS (SELECT 1 FROM traces WHERE traces.id = value);
             INSERT INTO traces (id, file, source, updated_at) SELECT name, ?4, id, ?5
             FROM (SELECT id, name FROM sources ORDER BY id DESC LIMIT changes()) ORDER BY id;",
            select_traces!("WHERE traces.id IN (SELECT value FROM json_each(?1))")
        );
        let open = sqlx::query(open).bind(serde_json::to_string(ids)?).bind(format);
        let now = Timestamp::from(SystemTime::now()).micros();
        let open = open.bind(reader_version).bind(file).bind(now);
        Ok(open.try_map(trace_row).fetch_all(self.sql()).await?)
    }

    pub async fn traces(&mut self, keys: &[i64]) -> Result<Vec<TraceRow>> {
        let select = sqlx::query(select_traces!("WHERE key IN (SELECT value FROM json_each(?))"));
        let select = select.bind(serde_json::to_string(keys)?);
        Ok(select.try_map(trace_row).fetch_all(self.sql()).await?)
    }

    /// The traces of the run with this id and of the runs that it shares a family with.
    pub async fn traces_of_run(&mut self, id: &str) -> Result<Vec<TraceRow>> {
        let select = select_traces!(
            "WHERE family = ?1 OR family IN
                 (SELECT family FROM traces WHERE run = (SELECT key FROM runs WHERE id = ?1))"
        );
        Ok(sqlx::query(select).bind(id).try_map(trace_row).fetch_all(self.sql()).await?)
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
        let select = sqlx::query(select).bind(serde_json::to_string(keys)?).bind(signed(gap_nanos));
        Ok(select.try_map(trace_row).fetch_all(self.sql()).await?)
    }

    /// The families of the other traces that are near those with these keys, with `None` for a
    /// trace that has none yet. Traces that share a name, or end within one gap, are one family
    /// already, so one of them stands for all and a long session costs no more than a short one.
    pub async fn families_near(
        &mut self,
        keys: &[i64],
        gap_nanos: u64,
    ) -> Result<Vec<Option<String>>> {
        let select = "WITH given AS (SELECT value FROM json_each(?1)),
             own AS (SELECT process, min(start_nanos) AS first, max(end_nanos) AS last
                     FROM traces WHERE key IN given GROUP BY +process),
             near (key) AS (
                 SELECT (SELECT trace FROM trace_keys WHERE name = names.name
                         AND trace NOT IN given ORDER BY trace DESC LIMIT 1)
                 FROM (SELECT DISTINCT name FROM trace_keys WHERE trace IN given) AS names
                 UNION SELECT (SELECT key FROM traces WHERE process = own.process
                               AND end_nanos > first - ?2 AND end_nanos <= first
                               AND key NOT IN given ORDER BY end_nanos DESC LIMIT 1) FROM own
                 UNION SELECT key FROM own CROSS JOIN traces ON traces.process = own.process
                 WHERE end_nanos > first AND start_nanos - ?2 < last AND key NOT IN given
             )
             SELECT DISTINCT family FROM traces WHERE key IN near";
        let select = sqlx::query_scalar(select).bind(serde_json::to_string(keys)?);
        Ok(select.bind(signed(gap_nanos)).fetch_all(self.sql()).await?)
    }

    /// Notes that these traces have had new spans just now.
    pub async fn touch_traces(&mut self, keys: &[i64]) -> Result<()> {
        let touch =
            "UPDATE traces SET updated_at = ? WHERE key IN (SELECT value FROM json_each(?))";
        let touch = sqlx::query(touch).bind(Timestamp::from(SystemTime::now()).micros());
        touch.bind(serde_json::to_string(keys)?).execute(self.sql()).await?;
        Ok(())
    }

    /// Notes that the runs of these traces do not show their newest spans yet.
    pub async fn mark_traces_behind(&mut self, keys: &[i64]) -> Result<()> {
        let mark = "UPDATE traces SET is_behind = 1 WHERE key IN (SELECT value FROM json_each(?))";
        sqlx::query(mark).bind(serde_json::to_string(keys)?).execute(self.sql()).await?;
        Ok(())
    }

    pub async fn has_traces_behind(&mut self) -> Result<bool> {
        let select = sqlx::query_scalar("SELECT EXISTS (SELECT 1 FROM traces WHERE is_behind)");
        Ok(select.fetch_one(self.sql()).await?)
    }

    /// The traces that were marked as behind, and now no longer are.
    pub async fn take_traces_behind(&mut self) -> Result<Vec<TraceRow>> {
        let take = concat!(
            select_traces!("WHERE is_behind;"),
            "UPDATE traces SET is_behind = 0 WHERE is_behind"
        );
        Ok(sqlx::query(take).try_map(trace_row).fetch_all(self.sql()).await?)
    }

    pub async fn set_traces_apart(&mut self, keys: &[i64]) -> Result<()> {
        let set = "UPDATE traces SET is_apart = 1 WHERE key IN (SELECT value FROM json_each(?))";
        sqlx::query(set).bind(serde_json::to_string(keys)?).execute(self.sql()).await?;
        Ok(())
    }

    pub async fn set_trace_ties(&mut self, trace: i64, ties: TraceTies<'_>) -> Result<()> {
        let set = "UPDATE traces SET ties = ?3, process = ?4, start_nanos = ?5, end_nanos = ?6
                   WHERE key = ?1;
                   DELETE FROM trace_keys
                   WHERE trace = ?1 AND name NOT IN (SELECT value FROM json_each(?2));
                   INSERT OR IGNORE INTO trace_keys SELECT ?1, value FROM json_each(?2)";
        let set = sqlx::query(set).bind(trace).bind(serde_json::to_string(ties.keys)?);
        let set = set.bind(ties.json).bind(ties.process).bind(signed(ties.nanos.start));
        set.bind(signed(ties.nanos.end)).execute(self.sql()).await?;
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
        let assign = "INSERT INTO run_aliases
            SELECT value, runs.key FROM runs, json_each(?1) WHERE runs.id = ?2
            ON CONFLICT DO UPDATE SET run = excluded.run WHERE run_aliases.run IN
                (SELECT traces.run FROM traces WHERE traces.key IN (SELECT value FROM json_each(?3)));
            UPDATE traces SET run = (SELECT key FROM runs WHERE id = ?2), family = ?4
            WHERE key IN (SELECT value FROM json_each(?3))";
        let assign = sqlx::query(assign).bind(serde_json::to_string(aliases)?).bind(run);
        assign.bind(serde_json::to_string(traces)?).bind(family).execute(self.sql()).await?;
        Ok(())
    }

    /// The formats of the files that traces of this family came from.
    pub async fn file_formats_of_family(&mut self, family: &str) -> Result<Vec<String>> {
        let select = "SELECT DISTINCT format FROM traces JOIN sources ON sources.id = source
                      WHERE family = ? AND file NOT NULL";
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
