//! Which of a run's events were replaced, and when.

use crate::{Result, RunInfo, Transaction};

impl Transaction {
    /// How many of the run's first events have not been replaced since `revision`. Events that
    /// were only appended since then count too, and a run that was made since then has none.
    pub async fn unchanged_since(&mut self, run: &RunInfo, revision: i64) -> Result<usize> {
        let select = "SELECT first_event FROM run_rewrites WHERE run = ? AND revision > ?
                      ORDER BY revision LIMIT 1";
        let select = sqlx::query_scalar::<_, u32>(select).bind(run.key).bind(revision);
        let first = select.fetch_optional(self.sql()).await?;
        Ok(first.map_or(run.event_count, |first| first as usize))
    }

    pub(crate) async fn note_rewrite(&mut self, run: i64, first_event: usize) -> Result<()> {
        let note = "DELETE FROM run_rewrites WHERE run = ?1 AND revision > coalesce(
                        (SELECT revision FROM run_rewrites WHERE run = ?1 AND first_event < ?3
                         ORDER BY revision DESC LIMIT 1), -1);
                    INSERT OR IGNORE INTO run_rewrites VALUES (?1, ?2, ?3)";
        let note = sqlx::query(note).bind(run).bind(self.advance_revision().await?);
        note.bind(first_event as i64).execute(self.sql()).await?;
        Ok(())
    }
}
