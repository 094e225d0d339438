//! Which run each of a source's runs went into.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Result, Transaction};

/// What one source gives to one run.
#[derive(Clone, Debug, PartialEq)]
pub struct RunPart<T> {
    pub source: i64,
    /// Its position among the runs of the source, from 0.
    pub position: u32,
    pub run: String,
    /// The id of the run that this one is a subagent of, until they are joined.
    pub pending_parent: Option<String>,
    pub detail: T,
}

type Row = (i64, u32, String, Option<String>, String);

macro_rules! select_parts {
    ($condition:literal) => {
        sqlx::query_as::<_, Row>(concat!(
            "SELECT run_parts.source, position, id, awaits, detail
             FROM run_parts JOIN runs ON key = run WHERE ",
            $condition
        ))
    };
}

fn to_parts<T: DeserializeOwned>(rows: Vec<Row>) -> Result<Vec<RunPart<T>>> {
    let to_part = |(source, position, run, pending_parent, detail): Row| {
        Ok(RunPart {
            source,
            position,
            run,
            pending_parent,
            detail: serde_json::from_str(&detail)?,
        })
    };
    rows.into_iter().map(to_part).collect()
}

impl Transaction {
    pub async fn put_part<T: Serialize>(&mut self, part: &RunPart<T>) -> Result<()> {
        self.put_parts(std::slice::from_ref(part)).await
    }

    pub async fn put_parts<T: Serialize>(&mut self, parts: &[RunPart<T>]) -> Result<()> {
        let put = "INSERT OR REPLACE INTO run_parts
                   SELECT value ->> 0, value ->> 1, runs.key, value ->> 3, value -> 4
                   FROM json_each(?) CROSS JOIN runs ON runs.id = value ->> 2";
        let rows = parts
            .iter()
            .map(|it| (it.source, it.position, &it.run, &it.pending_parent, &it.detail));
        let rows = serde_json::to_string(&Vec::from_iter(rows))?;
        sqlx::query(put).bind(rows).execute(self.sql()).await?;
        Ok(())
    }

    pub async fn delete_part<T>(&mut self, part: &RunPart<T>) -> Result<()> {
        let delete = sqlx::query("DELETE FROM run_parts WHERE source = ? AND position = ?");
        delete.bind(part.source).bind(part.position).execute(self.sql()).await?;
        Ok(())
    }

    /// The details of the parts of each of these runs that has any, by id.
    pub async fn part_details<T: DeserializeOwned>(
        &mut self,
        runs: &[String],
    ) -> Result<Vec<(String, T)>> {
        let select = "SELECT json_group_array(json_array(runs.id, json(detail)))
            FROM json_each(?) AS named CROSS JOIN runs ON runs.id = named.value
            CROSS JOIN run_parts ON run = runs.key";
        let select = sqlx::query_scalar(select).bind(serde_json::to_string(runs)?);
        let rows: String = select.fetch_one(self.sql()).await?;
        Ok(serde_json::from_str(&rows)?)
    }

    /// The parts of a source at these positions, in order.
    pub async fn parts_from<T: DeserializeOwned>(
        &mut self,
        source: i64,
        positions: std::ops::RangeInclusive<u32>,
    ) -> Result<Vec<RunPart<T>>> {
        let select = select_parts!("run_parts.source = ? AND position BETWEEN ? AND ? ORDER BY 2");
        let select = select.bind(source).bind(positions.start()).bind(positions.end());
        to_parts(select.fetch_all(self.sql()).await?)
    }

    pub async fn parts_of<T: DeserializeOwned>(&mut self, run: &str) -> Result<Vec<RunPart<T>>> {
        to_parts(select_parts!("id = ? ORDER BY 1").bind(run).fetch_all(self.sql()).await?)
    }

    /// The parts, from files whose paths begin with `prefix`, whose pending parent is stored.
    pub async fn parts_to_join<T: DeserializeOwned>(
        &mut self,
        prefix: &str,
    ) -> Result<Vec<RunPart<T>>> {
        let select = select_parts!(
            "awaits IS NOT NULL
             AND (awaits IN (SELECT id FROM runs) OR awaits IN (SELECT alias FROM run_aliases))
             AND EXISTS (SELECT 1 FROM files WHERE files.source = run_parts.source
                         AND path BETWEEN ?1 AND ?1 || char(0x10FFFF))
             ORDER BY 1"
        );
        to_parts(select.bind(prefix).fetch_all(self.sql()).await?)
    }
}
