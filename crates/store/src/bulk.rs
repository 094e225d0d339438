//! Storing many new files at once. A statement costs more than a small row, so each takes a list.

use std::collections::{HashMap, HashSet};
use std::time::SystemTime;

use loopscope_trace::{ContentHash, RunHeader, Timestamp};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::packed::Blobs;
use crate::{PreparedEvents, RecordChunks, Result, SourceContent, Transaction};

/// A source with all of its records. Its number comes from [`Transaction::reserve_sources`].
pub struct NewSource {
    pub content: SourceContent,
    /// The hash of its first record.
    pub head: ContentHash,
    pub records: RecordChunks,
    pub reader_version: u32,
}

/// A run whose id, and whose aliases, name no run yet.
pub struct NewRun {
    pub id: String,
    pub format: String,
    pub source: String,
    pub header: RunHeader,
    pub events: PreparedEvents,
    pub aliases: Vec<String>,
    /// The names of its values that are `true`.
    pub flags: Vec<String>,
}

/// A file whose records are stored under its own name, and none of whose runs is incomplete.
pub struct WholeFile<T> {
    pub outcome: T,
    /// The hash of all of its records.
    pub hash: ContentHash,
    pub part_count: usize,
}

impl Transaction {
    /// The first of `count` numbers that, once this is committed, no other source gets.
    pub async fn reserve_sources(&mut self, count: usize) -> Result<i64> {
        let reserve = "INSERT INTO sqlite_sequence SELECT 'sources', 0
                           WHERE NOT EXISTS (SELECT 1 FROM sqlite_sequence WHERE name = 'sources');
                       UPDATE sqlite_sequence SET seq = seq + ?1 WHERE name = 'sources'";
        sqlx::query(reserve).bind(count as i64).execute(self.sql()).await?;
        let last = sqlx::query_scalar("SELECT seq FROM sqlite_sequence WHERE name = 'sources'");
        let last: i64 = last.fetch_one(self.sql()).await?;
        Ok(last + 1 - count as i64)
    }

    pub async fn add_sources(&mut self, sources: &[NewSource]) -> Result<()> {
        let (mut rows, mut chunks, mut blobs) = (Vec::new(), Vec::new(), Blobs::default());
        for NewSource { content, head, records, reader_version } in sources {
            let SourceContent { source, format, name, record_count, hash, .. } = content;
            rows.push((source, format, name, record_count, head, hash, reader_version));
            let mut first = 0;
            for (chunk, data) in &records.chunks {
                let (start, len) = blobs.add(data);
                chunks.push((source, first, start, len));
                first += chunk.record_count();
            }
        }
        let insert = "INSERT INTO sources (id, format, name, record_count, reader_version)
                SELECT value ->> 0, value ->> 1, value ->> 2, value ->> 3, value ->> 6
                FROM json_each(?1);
            INSERT INTO source_contents (source, first_name, head, hash)
                SELECT value ->> 0, value ->> 2, unhex(value ->> 4), unhex(value ->> 5)
                FROM json_each(?1)";
        sqlx::query(insert).bind(serde_json::to_string(&rows)?).execute(self.sql()).await?;
        let insert = "INSERT INTO record_chunks (source, first_record, data)
            SELECT value ->> 0, value ->> 1, substr(?2, value ->> 2, value ->> 3) FROM json_each(?1)";
        let insert = sqlx::query(insert).bind(serde_json::to_string(&chunks)?);
        insert.bind(blobs.into_bytes()).execute(self.sql()).await?;
        Ok(())
    }

    pub async fn add_runs(&mut self, runs: Vec<NewRun>) -> Result<()> {
        if runs.is_empty() {
            return Ok(());
        }
        let revision = self.advance_revision().await?;
        let last = "SELECT coalesce((SELECT seq FROM sqlite_sequence WHERE name = 'runs'), 0)";
        let last: i64 = sqlx::query_scalar(last).fetch_one(self.sql()).await?;
        let (mut rows, mut aliases, mut flags) = (Vec::new(), Vec::new(), Vec::new());
        let mut segments = Vec::new();
        for (key, run) in (last + 1..).zip(runs) {
            let header = Value::from(run.header.to_line()).to_string();
            rows.push((key, run.id, run.format, run.source, run.events.count, header));
            aliases.extend(run.aliases.into_iter().map(|alias| (key, alias)));
            flags.extend(run.flags.into_iter().map(|name| (key, name)));
            segments.extend(run.events.segments.into_iter().map(|segment| (key, segment)));
        }
        let insert = "INSERT INTO runs
                (key, id, format, source, event_count, header, revision, created_at, updated_at)
                SELECT value ->> 0, value ->> 1, value ->> 2, value ->> 3, value ->> 4, value ->> 5,
                       ?2, ?3, ?3 FROM json_each(?1);
            INSERT INTO run_rewrites SELECT value ->> 0, ?2, 0 FROM json_each(?1)";
        let insert = sqlx::query(insert).bind(serde_json::to_string(&rows)?).bind(revision);
        insert.bind(Timestamp::from(SystemTime::now()).micros()).execute(self.sql()).await?;
        let insert = "INSERT INTO run_aliases SELECT value ->> 1, value ->> 0 FROM json_each(?);
            INSERT OR IGNORE INTO run_values
                SELECT value ->> 0, value ->> 1, 'true' FROM json_each(?)";
        let insert = sqlx::query(insert).bind(serde_json::to_string(&aliases)?);
        insert.bind(serde_json::to_string(&flags)?).execute(self.sql()).await?;
        self.link_segments(segments).await
    }

    /// Those of `ids` that name a run.
    pub async fn taken_ids(&mut self, ids: &[&str]) -> Result<HashSet<String>> {
        let select = "SELECT json_group_array(value) FROM json_each(?)
            WHERE value IN (SELECT id FROM runs) OR value IN (SELECT alias FROM run_aliases)";
        self.select_by(select, serde_json::to_string(ids)?).await
    }

    /// Those of `names` that a source came under.
    pub async fn taken_names(&mut self, names: &[&str]) -> Result<HashSet<String>> {
        let select = "SELECT json_group_array(value) FROM json_each(?)
                      WHERE EXISTS (SELECT 1 FROM source_contents WHERE first_name = value)";
        self.select_by(select, serde_json::to_string(names)?).await
    }

    /// The hashes of all records of the sources whose first record has one of these hashes.
    pub async fn hashes_beginning(
        &mut self,
        heads: &[ContentHash],
    ) -> Result<HashSet<ContentHash>> {
        let select = "SELECT json_group_array(hex(hash)) FROM source_contents
                      WHERE head IN (SELECT unhex(value) FROM json_each(?))";
        self.select_by(select, serde_json::to_string(heads)?).await
    }

    /// Those of these files that are stored whole, by path.
    pub async fn whole_files<T: DeserializeOwned>(
        &mut self,
        paths: &[&str],
    ) -> Result<HashMap<String, WholeFile<T>>> {
        let select = "SELECT json_group_array(json_array(files.path, outcome, hex(hash),
                (SELECT count(*) FROM run_parts WHERE source = files.source)))
            FROM json_each(?) AS wanted CROSS JOIN files ON files.path = wanted.value
            CROSS JOIN sources ON sources.id = files.source AND sources.name = files.path
            CROSS JOIN source_contents ON source_contents.source = files.source
            WHERE NOT EXISTS (SELECT 1 FROM run_parts JOIN run_values USING (run)
                              WHERE source = files.source AND run_values.name GLOB 'incomplete:*')";
        let rows: Vec<(String, String, ContentHash, usize)> =
            self.select_by(select, serde_json::to_string(paths)?).await?;
        let file = |(path, outcome, hash, part_count): (String, String, _, _)| {
            Ok((path, WholeFile { outcome: serde_json::from_str(&outcome)?, hash, part_count }))
        };
        rows.into_iter().map(file).collect()
    }

    async fn select_by<T: DeserializeOwned>(
        &mut self,
        select: &'static str,
        list: String,
    ) -> Result<T> {
        let json: String = sqlx::query_scalar(select).bind(list).fetch_one(self.sql()).await?;
        Ok(serde_json::from_str(&json)?)
    }
}
