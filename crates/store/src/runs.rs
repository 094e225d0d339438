//! Runs: their headers and ids.

use std::time::SystemTime;

use loopscope_trace::{Event, Line, RunHeader, Timestamp};
use serde_json::Value;

use crate::{PreparedEvents, Result, StoreError, Transaction};

/// A run without its events.
#[derive(Clone, Debug)]
pub struct RunInfo {
    pub(crate) key: i64,
    pub id: String,
    pub format: String,
    pub source: Option<String>,
    pub header: RunHeader,
    pub event_count: usize,
    pub revision: i64,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    /// Whether an import has stored some of it and has not finished.
    pub is_incomplete: bool,
}

/// The columns of [`RUN_BY_ID`].
pub(crate) type RunRow = (i64, String, String, Option<String>, String, u32, i64, i64, i64, bool);

impl RunInfo {
    pub(crate) fn of_row(row: RunRow) -> Result<Self> {
        let (key, id, format, source, header, event_count, revision, created, updated, marked) =
            row;
        let header = serde_json::from_str::<Line>(&header).ok().and_then(|line| line.header);
        let malformed =
            || StoreError::Damaged(format!("the header of the run `{id}` is malformed"));
        Ok(Self {
            header: header.ok_or_else(malformed)?,
            key,
            id,
            format,
            source,
            event_count: event_count as usize,
            revision,
            created_at: Timestamp::from_micros(created),
            updated_at: Timestamp::from_micros(updated),
            is_incomplete: marked,
        })
    }
}

/// A run to create or to change.
pub struct RunWrite<'a> {
    pub id: &'a str,
    pub format: &'a str,
    /// Where the run came from, as the user knows it: a path or a service's name.
    pub source: Option<&'a str>,
    pub header: &'a RunHeader,
    /// How many stored events stay. Those after them are replaced by `events`.
    pub keep: usize,
    pub events: &'a [Event],
}

const RUN_BY_ID: &str = "
    SELECT key, id, format, source, header, event_count, revision, created_at, updated_at,
           EXISTS (SELECT 1 FROM run_values WHERE run = key AND name GLOB 'incomplete:*') FROM runs
    WHERE key = coalesce((SELECT key FROM runs WHERE id = ?1),
                         (SELECT run FROM run_aliases WHERE alias = ?1))";

impl Transaction {
    /// Stores a run and says whether that changed anything. Writing what is there changes nothing.
    pub async fn put_run(&mut self, run: RunWrite<'_>) -> Result<bool> {
        self.put_prepared_run(run, None).await
    }

    /// The same, where `prepared` was made of the same events before the transaction began.
    pub async fn put_prepared_run(
        &mut self,
        run: RunWrite<'_>,
        prepared: Option<PreparedEvents>,
    ) -> Result<bool> {
        let header = Value::from(run.header.to_line()).to_string();
        let now = Timestamp::from(SystemTime::now()).micros();
        let select = "SELECT key, event_count, header = ? FROM runs WHERE id = ?";
        let select = sqlx::query_as::<_, (i64, u32, bool)>(select).bind(&header).bind(run.id);
        let (key, len, same_header) = match select.fetch_optional(self.sql()).await? {
            Some(stored) => stored,
            None => (self.insert_run(run.id, now).await?, 0, false),
        };
        if run.keep > len as usize {
            return Err(StoreError::Gap { from: run.keep, len: len as usize });
        }
        if !self.put_events((key, len as usize), run.keep, run.events, prepared).await?
            && same_header
        {
            return Ok(false);
        }
        let update = "UPDATE runs SET format = ?, source = ?, header = ?, event_count = ?,
                      revision = ?, updated_at = ? WHERE key = ?";
        sqlx::query(update)
            .bind(run.format)
            .bind(run.source)
            .bind(header)
            .bind((run.keep + run.events.len()) as i64)
            .bind(self.advance_revision().await?)
            .bind(now)
            .bind(key)
            .execute(self.sql())
            .await?;
        Ok(true)
    }

    async fn insert_run(&mut self, id: &str, now: i64) -> Result<i64> {
        let insert = "DELETE FROM run_aliases WHERE alias = ?1;
            INSERT INTO runs (id, format, event_count, revision, created_at, updated_at, header)
            VALUES (?1, '', 0, 0, ?2, ?2, '')";
        let key =
            sqlx::query(insert).bind(id).bind(now).execute(self.sql()).await?.last_insert_rowid();
        self.note_rewrite(key, 0).await?;
        Ok(key)
    }

    /// Whether the run is derived from records or spans. If not, it was executed here.
    pub async fn is_imported(&mut self, id: &str) -> Result<bool> {
        let select = "WITH own AS (SELECT key FROM runs WHERE id = ?1)
                      SELECT EXISTS (SELECT 1 FROM run_parts WHERE run IN own)
                          OR EXISTS (SELECT 1 FROM traces WHERE family = ?1 OR run IN own)";
        Ok(sqlx::query_scalar(select).bind(id).fetch_one(self.sql()).await?)
    }

    /// The run with this id or alias.
    pub async fn run(&mut self, id: &str) -> Result<Option<RunInfo>> {
        let row = sqlx::query_as(RUN_BY_ID).bind(id).fetch_optional(self.sql()).await?;
        row.map(RunInfo::of_row).transpose()
    }

    /// The id of the run with this id or alias.
    pub async fn current_id(&mut self, id: &str) -> Result<Option<String>> {
        let select = "SELECT id FROM runs WHERE id = ?1 UNION ALL
                      SELECT id FROM run_aliases JOIN runs ON key = run WHERE alias = ?1";
        Ok(sqlx::query_scalar(select).bind(id).fetch_optional(self.sql()).await?)
    }

    /// The runs with these ids or aliases, each once, in the order in which they are first named.
    pub async fn current_ids(&mut self, ids: &[String]) -> Result<Vec<String>> {
        let select = "SELECT runs.id FROM json_each(?) AS named JOIN runs ON runs.key = coalesce(
                          (SELECT key FROM runs WHERE runs.id = named.value),
                          (SELECT run FROM run_aliases WHERE alias = named.value))
                      GROUP BY runs.key ORDER BY min(named.key)";
        let select = sqlx::query_scalar(select).bind(serde_json::to_string(ids)?);
        Ok(select.fetch_all(self.sql()).await?)
    }

    /// Those of these runs whose header has a field of this name.
    pub async fn runs_with_field(&mut self, ids: &[String], field: &str) -> Result<Vec<String>> {
        let select = "SELECT id FROM runs WHERE id IN (SELECT value FROM json_each(?1))
                      AND instr(header, json_quote(?2)) AND header -> ?2 NOT NULL";
        let select = sqlx::query_scalar(select).bind(serde_json::to_string(ids)?).bind(field);
        Ok(select.fetch_all(self.sql()).await?)
    }

    /// Up to `limit` runs whose id, or one of whose aliases, begins with `prefix`.
    pub async fn runs_beginning(&mut self, prefix: &str, limit: u32) -> Result<Vec<String>> {
        let select = "SELECT id FROM runs WHERE id BETWEEN ?1 AND ?1 || char(0x10FFFF)
            UNION SELECT id FROM run_aliases JOIN runs ON key = run
            WHERE alias BETWEEN ?1 AND ?1 || char(0x10FFFF) LIMIT ?2";
        Ok(sqlx::query_scalar(select).bind(prefix).bind(limit).fetch_all(self.sql()).await?)
    }

    /// Up to `limit` runs, newest first, whose id is `id`, a dash and `suffix_len` more characters.
    pub async fn runs_with_suffix(
        &mut self,
        id: &str,
        suffix_len: u32,
        limit: u32,
    ) -> Result<Vec<String>> {
        let select = "SELECT id FROM runs WHERE id BETWEEN ?1 || '-' AND ?1 || '.'
                      AND length(id) = length(?1) + 1 + ?2 ORDER BY +key DESC LIMIT ?3";
        let select = sqlx::query_scalar(select).bind(id).bind(suffix_len).bind(limit);
        Ok(select.fetch_all(self.sql()).await?)
    }

    /// The id and the parent's id of each fork that has a value of this name.
    pub async fn forks_with_value(&mut self, name: &str) -> Result<Vec<(String, String)>> {
        let select =
            "SELECT id, header ->> '$.parent.run' AS parent FROM runs WHERE parent NOT NULL
                      AND EXISTS (SELECT 1 FROM run_values WHERE run = key AND name = ?)";
        Ok(sqlx::query_as(select).bind(name).fetch_all(self.sql()).await?)
    }

    /// The runs that changed after `revision`.
    pub async fn runs_changed_since(&mut self, revision: i64) -> Result<Vec<String>> {
        let select = "SELECT id FROM runs WHERE revision > ?";
        Ok(sqlx::query_scalar(select).bind(revision).fetch_all(self.sql()).await?)
    }

    /// The runs whose events were last changed before `time`.
    pub async fn runs_updated_before(&mut self, time: Timestamp) -> Result<Vec<String>> {
        let select = sqlx::query_scalar("SELECT id FROM runs WHERE updated_at < ?");
        Ok(select.bind(time.micros()).fetch_all(self.sql()).await?)
    }

    /// Makes `merged` another name for the run `into`. If `merged` is a run, it is deleted and
    /// its aliases and values move to `into`, whose own values win.
    pub async fn merge_run(&mut self, merged: &str, into: &str) -> Result<()> {
        let Some(into) = self.run(into).await?.filter(|into| into.id != merged) else {
            return Ok(());
        };
        if let Some(run) = self.run(merged).await?.filter(|run| run.id == merged) {
            let pass_on = "UPDATE run_aliases SET run = ?2 WHERE run = ?1;
                           UPDATE OR IGNORE run_values SET run = ?2 WHERE run = ?1";
            sqlx::query(pass_on).bind(run.key).bind(into.key).execute(self.sql()).await?;
            self.delete_run(merged).await?;
            self.touch_run(into.key).await?;
        }
        let alias = sqlx::query("INSERT OR REPLACE INTO run_aliases VALUES (?, ?)");
        alias.bind(merged).bind(into.key).execute(self.sql()).await?;
        Ok(())
    }

    /// Deletes a run and says whether it existed. Its forks keep their prefixes.
    pub async fn delete_run(&mut self, id: &str) -> Result<bool> {
        let Some(run) = self.run(id).await? else { return Ok(false) };
        let unlink = sqlx::query_scalar("DELETE FROM run_segments WHERE run = ? RETURNING segment");
        let segments = unlink.bind(run.key).fetch_all(self.sql()).await?;
        sqlx::query("DELETE FROM runs WHERE key = ?").bind(run.key).execute(self.sql()).await?;
        self.drop_unused_segments(&segments).await?;
        self.advance_revision().await?;
        Ok(true)
    }

    pub(crate) async fn touch_run(&mut self, key: i64) -> Result<()> {
        let touch = sqlx::query("UPDATE runs SET revision = ? WHERE key = ?");
        touch.bind(self.advance_revision().await?).bind(key).execute(self.sql()).await?;
        Ok(())
    }
}
