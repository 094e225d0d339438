//! Giving back the space of deleted runs: their records and their pages.

use crate::{Result, Store, StoreError, Transaction};

/// How many pages one step frees at most.
const LARGEST_STEP: usize = 1 << 14;

impl Store {
    /// Gives the pages that deletions freed back to the file system.
    #[tracing::instrument(level = "debug", name = "shrink_store", skip_all)]
    pub async fn shrink(&self) -> Result<()> {
        self.free_pages().await?;
        self.reserve.settle();
        Ok(())
    }

    /// Deletes runs where the disk has no room to log all of that at once. Each step is small,
    /// and gives its space back before the next.
    pub async fn delete_on_full_disk(&self, runs: &[String]) -> Result<()> {
        self.make_room().await?;
        for run in runs {
            let mut store = self.write().await?;
            store.delete_run(run).await?;
            store.drop_unused_contents(None).await?;
            store.commit().await?;
            self.empty_log().await?;
        }
        self.free_pages().await
    }

    /// Frees pages until none is left, in portions that the disk has room for.
    async fn free_pages(&self) -> Result<()> {
        let mut portion = LARGEST_STEP;
        loop {
            match self.free_some_pages(portion).await {
                Ok(true) => portion = (2 * portion).min(LARGEST_STEP),
                Ok(false) => return Ok(()),
                Err(StoreError::Full) if portion > 1 => {
                    portion = portion.div_ceil(4);
                    self.make_room().await?;
                }
                Err(error) => return Err(error),
            }
        }
    }

    /// Says whether there is more to do.
    async fn free_some_pages(&self, portion: usize) -> Result<bool> {
        let mut store = self.write().await?;
        let vacuum = sqlx::AssertSqlSafe(format!("PRAGMA incremental_vacuum({portion})"));
        sqlx::raw_sql(vacuum).execute(store.sql()).await?;
        let left = "SELECT freelist_count > 0 AND auto_vacuum > 0
                    FROM pragma_freelist_count, pragma_auto_vacuum";
        let has_more = sqlx::query_scalar(left).fetch_one(store.sql()).await?;
        store.commit().await?;
        self.empty_log().await?;
        Ok(has_more)
    }

    async fn make_room(&self) -> Result<()> {
        self.reserve.release();
        self.empty_log().await
    }

    async fn empty_log(&self) -> Result<()> {
        sqlx::raw_sql("PRAGMA wal_checkpoint(TRUNCATE)").execute(&self.writer).await?;
        Ok(())
    }
}

impl Transaction {
    /// Drops the records that no run is derived from. It looks at each source's row, but at no
    /// text, so call it once after a batch of deletions.
    #[tracing::instrument(level = "debug", name = "collect_garbage", skip_all)]
    pub async fn collect_garbage(&mut self) -> Result<()> {
        self.drop_unused_contents(None).await
    }
}
