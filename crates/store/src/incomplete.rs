//! The marks on runs whose source has been stored only in part.
//!
//! A mark is written with the events that it warns of, so it is there however the import ends.

use crate::{Result, Transaction};

/// The runs with the ids or aliases in the list `?2`.
macro_rules! named_runs {
    () => {
        "(SELECT key FROM runs WHERE id IN (SELECT value FROM json_each(?2))
          UNION SELECT run FROM run_aliases WHERE alias IN (SELECT value FROM json_each(?2)))"
    };
}

impl Transaction {
    /// Marks runs as incomplete until the import that `import` names has finished.
    pub async fn mark_incomplete(&mut self, import: &str, runs: &[String]) -> Result<()> {
        let mark = concat!(
            "INSERT OR IGNORE INTO run_values SELECT key, 'incomplete:' || ?1, 'true' FROM ",
            named_runs!(),
            " RETURNING run"
        );
        self.change_marks(mark, import, runs).await
    }

    /// Takes the marks of that import off these runs.
    pub async fn mark_complete(&mut self, import: &str, runs: &[String]) -> Result<()> {
        let unmark = concat!(
            "DELETE FROM run_values WHERE name = 'incomplete:' || ?1 AND run IN ",
            named_runs!(),
            " RETURNING run"
        );
        self.change_marks(unmark, import, runs).await
    }

    async fn change_marks(
        &mut self,
        change: &'static str,
        import: &str,
        runs: &[String],
    ) -> Result<()> {
        let change = sqlx::query_scalar(change).bind(import).bind(serde_json::to_string(runs)?);
        let changed: Vec<i64> = change.fetch_all(self.sql()).await?;
        if !changed.is_empty() {
            let touch =
                "UPDATE runs SET revision = ? WHERE key IN (SELECT value FROM json_each(?))";
            let touch = sqlx::query(touch).bind(self.advance_revision().await?);
            touch.bind(serde_json::to_string(&changed)?).execute(self.sql()).await?;
        }
        Ok(())
    }
}
