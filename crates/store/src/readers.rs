//! Which version of a reader read each source, and which runs a newer one should read again.

use loopscope_trace::ContentHash;

use crate::packed::to_hash;
use crate::{Result, RunInfo, Transaction};

/// The sources that were read by an older reader than those in `?1`, an object of versions.
macro_rules! with_outdated {
    ($rest:literal) => {
        concat!(
            "WITH outdated (source) AS (
                 SELECT sources.id FROM json_each(?1) AS reader CROSS JOIN sources
                 ON format = reader.key AND reader_version < reader.value) ",
            $rest
        )
    };
}

/// Each format's name, and the version of its reader.
pub type ReaderVersions = std::collections::BTreeMap<&'static str, u32>;

impl Transaction {
    pub async fn set_reader_version(&mut self, sources: &[i64], version: u32) -> Result<()> {
        let set = "UPDATE sources SET reader_version = ?1
                   WHERE id IN (SELECT value FROM json_each(?2)) AND reader_version != ?1";
        let set = sqlx::query(set).bind(version).bind(serde_json::to_string(sources)?);
        set.execute(self.sql()).await?;
        Ok(())
    }

    /// The version of the reader that last read the source, and the hash of its first record.
    pub async fn reader_of(&mut self, source: i64) -> Result<Option<(u32, ContentHash)>> {
        let select = "SELECT reader_version, head FROM sources JOIN source_contents ON source = id
                      WHERE id = ?";
        let row: Option<(u32, Vec<u8>)> =
            sqlx::query_as(select).bind(source).fetch_optional(self.sql()).await?;
        row.map(|(version, head)| Ok((version, to_hash(&head)?))).transpose()
    }

    /// Says that a source is in another format than it was taken for, and has yet to be read in it.
    pub async fn set_source_format(&mut self, source: i64, format: &str) -> Result<()> {
        let set = "UPDATE sources SET format = ?2, reader_version = 0 WHERE id = ?1;
                   UPDATE files SET outcome = json_set(outcome, '$.format', ?2) WHERE source = ?1";
        sqlx::query(set).bind(source).bind(format).execute(self.sql()).await?;
        Ok(())
    }

    /// The runs that have records which an older reader read, the last changed first.
    pub async fn outdated_runs(&mut self, readers: &ReaderVersions) -> Result<Vec<String>> {
        let select = with_outdated!(
            "SELECT id FROM runs WHERE key IN (
                 SELECT run FROM run_parts WHERE source IN outdated
                 UNION SELECT run FROM traces WHERE source IN outdated)
             ORDER BY updated_at DESC"
        );
        let select = sqlx::query_scalar(select).bind(serde_json::to_string(readers)?);
        Ok(select.fetch_all(self.sql()).await?)
    }

    /// The keys of the traces in which an older reader found nothing that makes a run.
    pub async fn outdated_traces_without_run(
        &mut self,
        readers: &ReaderVersions,
    ) -> Result<Vec<i64>> {
        let select =
            with_outdated!("SELECT key FROM traces WHERE source IN outdated AND +run IS NULL");
        let select = sqlx::query_scalar(select).bind(serde_json::to_string(readers)?);
        Ok(select.fetch_all(self.sql()).await?)
    }

    /// The version that reads the usage of executed runs' calls, and the runs that it has yet to.
    pub async fn outdated_usage(&mut self) -> Result<(u32, Vec<String>)> {
        let select = "SELECT version,
            (SELECT json_group_array(id) FROM outdated_usage JOIN runs ON key = run)
            FROM usage_reader";
        let (version, runs): (u32, String) = sqlx::query_as(select).fetch_one(self.sql()).await?;
        Ok((version, serde_json::from_str(&runs)?))
    }

    /// If `version` is new, lists the runs that were executed here as outdated.
    pub async fn raise_usage_reader(&mut self, version: u32) -> Result<()> {
        let raise = "INSERT OR IGNORE INTO outdated_usage SELECT key FROM runs, usage_reader
                     WHERE version < ?1 AND key NOT IN (SELECT run FROM run_parts)
                     AND key NOT IN (SELECT run FROM traces WHERE run NOT NULL);
                     UPDATE usage_reader SET version = max(version, ?1)";
        sqlx::query(raise).bind(version).execute(self.sql()).await?;
        Ok(())
    }

    pub async fn note_usage_read(&mut self, run: &str) -> Result<()> {
        let delete = "DELETE FROM outdated_usage WHERE run = (SELECT key FROM runs WHERE id = ?)";
        sqlx::query(delete).bind(run).execute(self.sql()).await?;
        Ok(())
    }

    /// Puts back the time at which the run last changed. Reading a run again does not make it new.
    pub async fn restore_updated_at(&mut self, run: &RunInfo) -> Result<()> {
        let restore = sqlx::query("UPDATE runs SET updated_at = ? WHERE key = ?");
        restore.bind(run.updated_at.micros()).bind(run.key).execute(self.sql()).await?;
        Ok(())
    }
}
