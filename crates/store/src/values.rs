//! Small named JSON values: the user's settings, and signals between processes.

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Result, RunInfo, Transaction};

/// Several values that were read at once.
pub struct Values(pub(crate) Vec<(String, String)>);

impl Values {
    pub fn get<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        parse(self.0.iter().find(|(known, _)| known == name).map(|(_, json)| json.clone()))
    }
}

impl Transaction {
    pub async fn run_value<T: DeserializeOwned>(
        &mut self,
        run: &RunInfo,
        name: &str,
    ) -> Result<Option<T>> {
        let select = sqlx::query_scalar("SELECT value FROM run_values WHERE run = ? AND name = ?");
        parse(select.bind(run.key).bind(name).fetch_optional(self.sql()).await?)
    }

    /// The value of this name of every run that has one.
    pub async fn run_values<T: DeserializeOwned>(&mut self, name: &str) -> Result<Vec<T>> {
        let select = sqlx::query_scalar("SELECT value FROM run_values WHERE name = ?");
        let values: Vec<String> = select.bind(name).fetch_all(self.sql()).await?;
        values.iter().map(|json| Ok(serde_json::from_str(json)?)).collect()
    }

    /// For each name with this beginning that several runs have a value of, the ids of those runs.
    pub async fn runs_sharing_values(&mut self, beginning: &str) -> Result<Vec<Vec<String>>> {
        let select = "SELECT json_group_array(id) FROM run_values JOIN runs ON key = run
                      WHERE name BETWEEN ?1 AND ?1 || char(0x10FFFF)
                      GROUP BY name HAVING count(*) > 1";
        let groups: Vec<String> =
            sqlx::query_scalar(select).bind(beginning).fetch_all(self.sql()).await?;
        groups.iter().map(|json| Ok(serde_json::from_str(json)?)).collect()
    }

    /// Sets a value of a run, or removes it. Setting what is there changes nothing.
    pub async fn set_run_value<T: Serialize>(
        &mut self,
        run: &RunInfo,
        name: &str,
        value: Option<&T>,
    ) -> Result<()> {
        let change = match value {
            Some(value) => sqlx::query(
                "INSERT INTO run_values VALUES (?2, ?3, ?1)
                 ON CONFLICT DO UPDATE SET value = ?1 WHERE value != ?1",
            )
            .bind(serde_json::to_string(value)?),
            None => sqlx::query("DELETE FROM run_values WHERE run = ? AND name = ?"),
        };
        if change.bind(run.key).bind(name).execute(self.sql()).await?.rows_affected() > 0 {
            self.touch_run(run.key).await?;
        }
        Ok(())
    }

    /// For each of these ids that names a run, directly or as an alias: the run's own id, and its
    /// value of this name.
    pub async fn values_of_runs<T: DeserializeOwned>(
        &mut self,
        ids: &[&String],
        name: &str,
    ) -> Result<HashMap<String, (String, Option<T>)>> {
        let select = "SELECT json_group_object(named.value, json_array(runs.id,
                json((SELECT value FROM run_values WHERE run = runs.key AND name = ?2))))
            FROM json_each(?1) AS named JOIN runs ON runs.key = coalesce(
                (SELECT key FROM runs WHERE runs.id = named.value),
                (SELECT run FROM run_aliases WHERE alias = named.value))";
        let select = sqlx::query_scalar(select).bind(serde_json::to_string(ids)?).bind(name);
        let found: String = select.fetch_one(self.sql()).await?;
        Ok(serde_json::from_str(&found)?)
    }

    /// Sets a value of each of these runs, by id.
    pub async fn set_values_of_runs<T: Serialize>(
        &mut self,
        name: &str,
        values: &BTreeMap<String, T>,
    ) -> Result<()> {
        let set = "INSERT OR REPLACE INTO run_values
                SELECT runs.key, ?2, new.value FROM json_each(?1) AS new CROSS JOIN runs ON runs.id = new.key;
            UPDATE runs SET revision = ?3 WHERE id IN (SELECT new.key FROM json_each(?1) AS new)";
        let as_text = values.iter().map(|(id, value)| Ok((id, serde_json::to_string(value)?)));
        let as_text: BTreeMap<_, _> = as_text.collect::<Result<_>>()?;
        let set = sqlx::query(set).bind(serde_json::to_string(&as_text)?).bind(name);
        set.bind(self.advance_revision().await?).execute(self.sql()).await?;
        Ok(())
    }

    /// The run's values of these names, and those that belong to no run.
    pub async fn values_for(&mut self, run: &RunInfo, names: &[&str]) -> Result<Values> {
        let select = "SELECT name, value FROM (SELECT name, value FROM run_values WHERE run = ?1
                          UNION ALL SELECT name, value FROM store_values)
                      WHERE name IN (SELECT named.value FROM json_each(?2) AS named)";
        let select = sqlx::query_as(select).bind(run.key).bind(serde_json::to_string(names)?);
        Ok(Values(select.fetch_all(self.sql()).await?))
    }

    pub async fn value<T: DeserializeOwned>(&mut self, name: &str) -> Result<Option<T>> {
        let select = sqlx::query_scalar("SELECT value FROM store_values WHERE name = ?");
        parse(select.bind(name).fetch_optional(self.sql()).await?)
    }

    pub async fn set_value<T: Serialize>(&mut self, name: &str, value: &T) -> Result<()> {
        let put = sqlx::query("INSERT OR REPLACE INTO store_values VALUES (?, ?)").bind(name);
        put.bind(serde_json::to_string(value)?).execute(self.sql()).await?;
        self.advance_revision().await?;
        Ok(())
    }

    /// Marks the runs whose source begins with `prefix` as changed.
    pub async fn touch_runs_from(&mut self, prefix: &str) -> Result<()> {
        let touch = "UPDATE runs SET revision = ?1 WHERE substr(source, 1, length(?2)) = ?2";
        sqlx::query(touch)
            .bind(self.advance_revision().await?)
            .bind(prefix)
            .execute(self.sql())
            .await?;
        Ok(())
    }
}

fn parse<T: DeserializeOwned>(json: Option<String>) -> Result<Option<T>> {
    Ok(json.as_deref().map(serde_json::from_str).transpose()?)
}
