//! Writing the events of format 1 again, a run at a time.

use super::v1_segments::Reader;
use crate::schema::OnProgress;
use crate::{MigrationProgress, Result, Store, StoreError, Transaction};

/// An interruption loses no more work than this, and the log stays small.
const SEGMENTS_PER_COMMIT: usize = 64;

pub(super) async fn convert(database: &Store, progress: OnProgress<'_>) -> Result<()> {
    let mut store = database.write().await?;
    let is_due = "SELECT EXISTS (SELECT 1 FROM sqlite_schema WHERE name = 'v1_progress')";
    if !sqlx::query_scalar::<_, bool>(is_due).fetch_one(store.sql()).await? {
        return Ok(());
    }
    let state = sqlx::query_as::<_, (i64, u32)>("SELECT run, events FROM v1_progress");
    let (next_run, converted) = state.fetch_one(store.sql()).await?;
    let runs = sqlx::query_as::<_, (i64, String, u32)>(
        "SELECT key, id, event_count FROM runs ORDER BY key",
    );
    let runs = runs.fetch_all(store.sql()).await?;
    let total = runs.iter().map(|run| u64::from(run.2)).sum();
    let (mut done, mut uncommitted) = (0, 0);
    for (key, id, event_count) in runs {
        let stored = if key == next_run { converted as usize } else { 0 };
        let mut run = Conversion { key, stored, read: 0, reader: Reader::default() };
        while key >= next_run && run.read < event_count as usize {
            progress(MigrationProgress::Converting { done: done + run.read as u64, total });
            match run.convert_next(&mut store).await {
                // It could not be read before either, and must not keep the other runs shut in.
                Err(StoreError::Damaged(cause)) => {
                    tracing::warn!("the run `{id}` is damaged after {} events: {cause}", run.read);
                    break;
                }
                other => other?,
            }
            uncommitted += 1;
            if uncommitted >= SEGMENTS_PER_COMMIT {
                commit(store, key, run.stored).await?;
                (store, uncommitted) = (database.write().await?, 0);
            }
        }
        done += u64::from(event_count);
    }
    commit(store, i64::MAX, 0).await
}

async fn commit(mut store: Transaction, run: i64, events: usize) -> Result<()> {
    let note = sqlx::query("UPDATE v1_progress SET run = ?, events = ?").bind(run);
    note.bind(events as i64).execute(store.sql()).await?;
    store.commit().await
}

/// After an interruption a run is read from its start again, for the inputs of its later calls.
struct Conversion {
    key: i64,
    read: usize,
    stored: usize,
    reader: Reader,
}

impl Conversion {
    async fn convert_next(&mut self, store: &mut Transaction) -> Result<()> {
        let select =
            "SELECT data, open_contexts FROM v1_run_segments JOIN v1_segments ON id = segment
                      WHERE run = ? AND first_event = ?";
        let select = sqlx::query_as::<_, (Vec<u8>, Vec<u8>)>(select).bind(self.key);
        let events = match select.bind(self.read as i64).fetch_optional(store.sql()).await? {
            Some((data, open)) => self.reader.read(store, &data, &open).await?,
            None => Vec::new(),
        };
        if events.is_empty() {
            return Err(StoreError::Damaged("the rest are missing".into()));
        }
        if self.read == self.stored {
            store.put_events((self.key, self.stored), self.stored, &events, None).await?;
            self.stored += events.len();
        }
        self.read += events.len();
        Ok(())
    }
}
