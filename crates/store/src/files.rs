//! Files that were read, and the hashes by which their content is recognised.

use loopscope_trace::{ContentHash, Timestamp};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::packed::to_hash;
use crate::{Result, Transaction};

/// A source whose records are hashed.
#[derive(Clone, Debug, PartialEq)]
pub struct SourceContent {
    pub source: i64,
    pub format: String,
    pub name: String,
    pub first_name: String,
    pub record_count: u32,
    /// The hash of all of its records, in order.
    pub hash: ContentHash,
}

type ContentRow = (i64, String, String, String, u32, Vec<u8>);

macro_rules! select_contents {
    ($condition:literal) => {
        sqlx::query_as::<_, ContentRow>(concat!(
            "SELECT id, format, name, first_name, record_count, hash
             FROM source_contents JOIN sources ON id = source WHERE ",
            $condition
        ))
    };
}

fn to_content(row: ContentRow) -> Result<SourceContent> {
    let (source, format, name, first_name, record_count, hash) = row;
    Ok(SourceContent { source, format, name, first_name, record_count, hash: to_hash(&hash)? })
}

impl Transaction {
    /// Begins a source whose first record will have the hash `head`.
    pub async fn add_content(
        &mut self,
        format: &str,
        name: &str,
        head: ContentHash,
    ) -> Result<SourceContent> {
        let source = self.add_source(format, name).await?;
        let hash = ContentHash::default();
        let insert = sqlx::query("INSERT INTO source_contents VALUES (?, ?, ?, ?)").bind(source);
        insert.bind(name).bind(&head.0[..]).bind(&hash.0[..]).execute(self.sql()).await?;
        let (format, name) = (format.to_owned(), name.to_owned());
        Ok(SourceContent { source, format, first_name: name.clone(), name, record_count: 0, hash })
    }

    /// Stores a source's name and hash.
    pub async fn update_content(&mut self, content: &SourceContent) -> Result<()> {
        let update = "UPDATE sources SET name = ?2 WHERE id = ?1 AND name != ?2;
                      UPDATE source_contents SET hash = ?3 WHERE source = ?1 AND hash != ?3";
        let update = sqlx::query(update).bind(content.source).bind(&content.name);
        update.bind(&content.hash.0[..]).execute(self.sql()).await?;
        Ok(())
    }

    pub async fn content(&mut self, source: i64) -> Result<Option<SourceContent>> {
        let row = select_contents!("id = ?").bind(source).fetch_optional(self.sql()).await?;
        row.map(to_content).transpose()
    }

    /// The sources whose first record has this hash, longest first.
    pub async fn contents_beginning(&mut self, head: ContentHash) -> Result<Vec<SourceContent>> {
        let select = select_contents!("head = ? ORDER BY record_count DESC, id").bind(&head.0[..]);
        select.fetch_all(self.sql()).await?.into_iter().map(to_content).collect()
    }

    /// The newest source that came under this name, of those before `source`.
    pub async fn content_before(
        &mut self,
        source: i64,
        name: &str,
    ) -> Result<Option<SourceContent>> {
        let select = select_contents!("first_name = ? AND source < ? ORDER BY source DESC LIMIT 1");
        let row = select.bind(name).bind(source).fetch_optional(self.sql()).await?;
        row.map(to_content).transpose()
    }

    /// Drops the records of a source, or of all sources, that no run is derived from any more.
    pub async fn drop_unused_contents(&mut self, only: Option<i64>) -> Result<()> {
        let unused = "SELECT json_group_array(source) FROM source_contents AS own
            WHERE source BETWEEN ? AND ?
            AND NOT EXISTS (SELECT 1 FROM run_parts WHERE run_parts.source = own.source)";
        let unused = sqlx::query_scalar::<_, String>(unused).bind(only.unwrap_or(0));
        let unused = unused.bind(only.unwrap_or(i64::MAX)).fetch_one(self.sql()).await?;
        // A run whose file was replaced can still have events from the old one.
        let needy = "SELECT DISTINCT segment FROM segment_records
                     WHERE source IN (SELECT value FROM json_each(?))";
        for segment in sqlx::query_scalar(needy).bind(&unused).fetch_all(self.sql()).await? {
            self.detach_segment(segment).await?;
        }
        let delete =
            sqlx::query("DELETE FROM sources WHERE id IN (SELECT value FROM json_each(?))");
        delete.bind(unused).execute(self.sql()).await?;
        Ok(())
    }

    /// Stores the outcome of reading a file. Storing the same again changes nothing.
    pub async fn put_file<T: Serialize>(
        &mut self,
        path: &str,
        source: Option<i64>,
        outcome: &T,
    ) -> Result<()> {
        self.put_files(&[(path, source, outcome)]).await
    }

    pub async fn put_files<T: Serialize>(
        &mut self,
        files: &[(&str, Option<i64>, &T)],
    ) -> Result<()> {
        let put = "INSERT INTO files (path, source, outcome)
            SELECT value ->> 0, value ->> 1, value -> 2 FROM json_each(?) WHERE true
            ON CONFLICT DO UPDATE SET source = excluded.source, outcome = excluded.outcome
            WHERE source IS NOT excluded.source OR outcome != excluded.outcome";
        let put = sqlx::query(put).bind(serde_json::to_string(files)?);
        if put.execute(self.sql()).await?.rows_affected() > 0 {
            self.advance_revision().await?;
        }
        Ok(())
    }

    /// The name, format, number of runs and last change of each source that is not a file,
    /// newest first. A name is cut at its `?`.
    pub async fn sources_without_files(
        &mut self,
    ) -> Result<Vec<(String, String, usize, Timestamp)>> {
        let select = "SELECT substr(source, 1, instr(source || '?', '?') - 1), format, count(*),
                             max(updated_at)
                      FROM runs WHERE source NOT IN (SELECT path FROM files)
                      AND header ->> 'parent' IS NULL GROUP BY 1, 2 ORDER BY 4 DESC LIMIT 200";
        let rows: Vec<(String, String, u32, i64)> =
            sqlx::query_as(select).fetch_all(self.sql()).await?;
        let row = |(name, format, runs, time)| {
            (name, format, runs as usize, Timestamp::from_micros(time))
        };
        Ok(rows.into_iter().map(row).collect())
    }

    /// The outcome of reading a file, and whether any run is still derived from its records.
    pub async fn file<T: DeserializeOwned>(&mut self, path: &str) -> Result<Option<(T, bool)>> {
        let select = sqlx::query_as("SELECT outcome, source NOT NULL FROM files WHERE path = ?");
        let row: Option<(String, bool)> = select.bind(path).fetch_optional(self.sql()).await?;
        row.map(|(json, is_stored)| Ok((serde_json::from_str(&json)?, is_stored))).transpose()
    }

    /// The files that gave runs, and whose records are not stored as a source.
    pub async fn files_without_records<T: DeserializeOwned>(&mut self) -> Result<Vec<(String, T)>> {
        let select = "SELECT path, outcome FROM files
                      WHERE source IS NULL AND json_array_length(outcome, '$.runs') > 0";
        let rows: Vec<(String, String)> = sqlx::query_as(select).fetch_all(self.sql()).await?;
        rows.into_iter().map(|(path, json)| Ok((path, serde_json::from_str(&json)?))).collect()
    }

    /// The names of the files, and of whatever else, that these runs have their events from.
    pub async fn sources_of_runs(&mut self, runs: &[String]) -> Result<Vec<String>> {
        let select =
            "WITH given AS (SELECT key FROM runs WHERE id IN (SELECT value FROM json_each(?)))
            SELECT source FROM runs WHERE key IN given AND source NOT NULL
            UNION SELECT file FROM traces WHERE run IN given AND file NOT NULL
            UNION SELECT name FROM run_parts JOIN sources ON id = source
            WHERE run IN given AND detail ->> 'role' != 'copy'";
        let select = sqlx::query_scalar(select).bind(serde_json::to_string(runs)?);
        Ok(select.fetch_all(self.sql()).await?)
    }

    /// The files whose paths begin with `prefix`, by path.
    pub async fn files<T: DeserializeOwned>(&mut self, prefix: &str) -> Result<Vec<(String, T)>> {
        let select = "SELECT path, outcome FROM files
                      WHERE path BETWEEN ?1 AND ?1 || char(0x10FFFF) ORDER BY path";
        let rows: Vec<(String, String)> =
            sqlx::query_as(select).bind(prefix).fetch_all(self.sql()).await?;
        rows.into_iter().map(|(path, json)| Ok((path, serde_json::from_str(&json)?))).collect()
    }
}
