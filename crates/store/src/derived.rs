//! What is computed from runs. Storing it is no change to a run, and all of it can be thrown away.

use crate::compression::{compress, decompress};
use crate::packed::Blobs;
use crate::{Result, RunInfo, StoreError, Transaction};

/// Shorter data does not shrink enough to pay for compressing it.
const SHORTEST_COMPRESSED: usize = 1024;
/// With results of up to a few kilobytes, this keeps a packed row far under SQLite's limit.
const RUNS_PER_QUERY: usize = 20_000;

/// Data in the form in which it is stored. Making it is the costly part of storing it, so that is
/// done before the write begins.
#[derive(Clone, Debug)]
pub struct DerivedData(Vec<u8>);

impl DerivedData {
    pub fn new(bytes: &[u8]) -> Result<Self> {
        let is_compressed = bytes.len() >= SHORTEST_COMPRESSED;
        let mut data = if is_compressed { compress(bytes)? } else { bytes.to_vec() };
        data.push(is_compressed.into());
        Ok(Self(data))
    }

    pub fn into_bytes(mut self) -> Result<Vec<u8>> {
        if self.0.pop() == Some(1) { decompress(&self.0) } else { Ok(self.0) }
    }
}

/// One result for a run.
pub struct DerivedRow {
    pub name: &'static str,
    /// The revision of the run that it was computed from.
    pub revision: i64,
    /// A hash of the rules and the settings that it was computed by.
    pub basis: i64,
    /// The pages that it refers to.
    pub pages: Option<Vec<i64>>,
    pub data: DerivedData,
}

/// A run, and its result if one is stored for the run as it is now.
pub struct CurrentResult {
    /// It rises with the order in which runs were stored.
    pub order: i64,
    pub id: String,
    pub data: Option<DerivedData>,
}

type PackedResults = (String, Option<Vec<u8>>);

/// sqlx hands each row from its own thread to ours, which costs more than reading a short one. So
/// the queries for many runs join their rows into one.
fn unpack((runs, bytes): PackedResults) -> Result<Vec<CurrentResult>> {
    let runs: Vec<(i64, String, Option<usize>)> = serde_json::from_str(&runs)?;
    let mut rest = bytes.as_deref().unwrap_or_default();
    let mut take = |length: usize| {
        let data = rest.split_off(..length).map(|data| DerivedData(data.to_vec()));
        data.ok_or_else(|| StoreError::Damaged("a result does not have its stored length".into()))
    };
    let result = |(order, id, length): (_, _, Option<usize>)| {
        Ok(CurrentResult { order, id, data: length.map(&mut take).transpose()? })
    };
    runs.into_iter().map(result).collect()
}

impl Transaction {
    /// The results of those of these runs that exist, in any order. It does not know aliases.
    pub async fn current_results(
        &mut self,
        name: &str,
        basis: i64,
        ids: &[String],
    ) -> Result<Vec<CurrentResult>> {
        let select = "SELECT json_group_array(json_array(key, id, length(data))),
                             CAST(group_concat(data, '') AS BLOB)
            FROM runs LEFT JOIN derived
                ON run = key AND name = ?1 AND derived.revision = runs.revision AND basis = ?2
            WHERE id IN (SELECT value FROM json_each(?3))";
        let mut results = Vec::new();
        // Results for few runs may be large.
        for ids in ids.chunks(RUNS_PER_QUERY / 40) {
            let select = sqlx::query_as(select).bind(name).bind(basis);
            results.extend(unpack(
                select.bind(serde_json::to_string(ids)?).fetch_one(self.sql()).await?,
            )?);
        }
        Ok(results)
    }

    /// The results, which must be short, of the runs that changed after `revision`.
    pub async fn current_results_since(
        &mut self,
        name: &str,
        basis: i64,
        revision: i64,
    ) -> Result<Vec<CurrentResult>> {
        let select = "SELECT json_group_array(json_array(key, id, length(data))),
                             CAST(group_concat(data, '') AS BLOB)
            FROM runs LEFT JOIN derived
                ON run = key AND name = ?1 AND derived.revision = runs.revision AND basis = ?2
            WHERE key IN (SELECT value FROM json_each(?3))";
        let mut results = Vec::new();
        for keys in self.runs_in_order(revision).await?.chunks(RUNS_PER_QUERY) {
            let select = sqlx::query_as(select).bind(name).bind(basis);
            results.extend(unpack(
                select.bind(serde_json::to_string(keys)?).fetch_one(self.sql()).await?,
            )?);
        }
        Ok(results)
    }

    /// The [`CurrentResult::order`] of each run that changed after `revision`, sorted.
    pub async fn runs_in_order(&mut self, revision: i64) -> Result<Vec<i64>> {
        let select =
            sqlx::query_scalar("SELECT json_group_array(key) FROM runs WHERE revision > ?");
        let keys: String = select.bind(revision).fetch_one(self.sql()).await?;
        let mut keys: Vec<i64> = serde_json::from_str(&keys)?;
        keys.sort_unstable();
        Ok(keys)
    }

    pub async fn run_count(&mut self) -> Result<usize> {
        let count: u32 =
            sqlx::query_scalar("SELECT count(*) FROM runs").fetch_one(self.sql()).await?;
        Ok(count as usize)
    }

    /// The runs that changed after `revision` and have no current result, newest first.
    pub async fn runs_without_result(
        &mut self,
        name: &str,
        basis: i64,
        revision: i64,
    ) -> Result<Vec<String>> {
        let select = "SELECT id FROM runs WHERE revision > ?3 AND NOT EXISTS (SELECT 1 FROM derived
                WHERE run = key AND name = ?1 AND derived.revision = runs.revision AND basis = ?2)
            ORDER BY revision DESC";
        let select = sqlx::query_scalar(select).bind(name).bind(basis).bind(revision);
        Ok(select.fetch_all(self.sql()).await?)
    }

    /// A result for the run as it is or as it was earlier, with the revision that it is for.
    pub async fn earlier_result(
        &mut self,
        run: &RunInfo,
        name: &str,
        basis: i64,
    ) -> Result<Option<(i64, DerivedData)>> {
        let select = "SELECT revision, data FROM derived
                      WHERE run = ? AND name = ? AND basis = ? AND revision <= ?";
        let select = sqlx::query_as(select).bind(run.key).bind(name).bind(basis);
        let row = select.bind(run.revision).fetch_optional(self.sql()).await?;
        Ok(row.map(|(revision, data)| (revision, DerivedData(data))))
    }

    /// Stores each result, unless its run is gone or has a later one. It deletes the pages that
    /// only the result before it referred to.
    pub async fn put_results(&mut self, results: &[(&RunInfo, &DerivedRow)]) -> Result<()> {
        let (mut rows, mut blobs) = (Vec::new(), Blobs::default());
        for (run, row) in results {
            let pages = row.pages.as_ref().map(serde_json::to_string).transpose()?;
            if pages.is_some() {
                let delete = "DELETE FROM derived_pages WHERE run = ?1 AND id IN (
                    SELECT value FROM derived, json_each(pages)
                        WHERE run = ?1 AND name = ?2 AND revision <= ?3 AND pages != ?4
                    EXCEPT SELECT value FROM derived, json_each(pages) WHERE run = ?1 AND name != ?2
                    EXCEPT SELECT value FROM json_each(?4))";
                let delete = sqlx::query(delete).bind(run.key).bind(row.name).bind(row.revision);
                delete.bind(&pages).execute(self.sql()).await?;
            }
            let (start, len) = blobs.add(&row.data.0);
            rows.push((run.key, row.name, row.revision, row.basis, pages, start, len));
        }
        let put = "INSERT INTO derived SELECT value ->> 0, value ->> 1, value ->> 2, value ->> 3,
                value ->> 4, substr(?2, value ->> 5, value ->> 6)
            FROM json_each(?1) WHERE EXISTS (SELECT 1 FROM runs WHERE runs.key = value ->> 0)
            ON CONFLICT DO UPDATE SET revision = excluded.revision, basis = excluded.basis,
                pages = excluded.pages, data = excluded.data
            WHERE derived.revision <= excluded.revision";
        let put = sqlx::query(put).bind(serde_json::to_string(&rows)?);
        put.bind(blobs.into_bytes()).execute(self.sql()).await?;
        Ok(())
    }

    pub async fn derived_page(&mut self, run: &RunInfo, id: i64) -> Result<Option<DerivedData>> {
        let select = sqlx::query_scalar("SELECT data FROM derived_pages WHERE run = ? AND id = ?");
        Ok(select.bind(run.key).bind(id).fetch_optional(self.sql()).await?.map(DerivedData))
    }

    pub async fn put_derived_page(
        &mut self,
        run: &RunInfo,
        id: i64,
        data: &DerivedData,
    ) -> Result<()> {
        let put =
            "INSERT OR REPLACE INTO derived_pages SELECT key, ?2, ?3 FROM runs WHERE key = ?1";
        sqlx::query(put).bind(run.key).bind(id).bind(&data.0).execute(self.sql()).await?;
        Ok(())
    }
}
