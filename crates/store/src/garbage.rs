//! Giving back the space of deleted runs: their records, their messages and their pages.

use foldhash::HashSet;

use crate::blobs::to_hash;
use crate::compression::decompress;
use crate::{Result, Store, StoreError, Transaction, segment};

/// How many pages, or messages, one step takes at most on a disk that is nearly full.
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
        self.free_pages().await?;
        self.in_steps(Step::DropMessages).await
    }

    async fn free_pages(&self) -> Result<()> {
        self.in_steps(Step::FreePages).await
    }

    /// Repeats a step until nothing is left for it, in portions that the disk has room for.
    async fn in_steps(&self, step: Step) -> Result<()> {
        let mut portion = LARGEST_STEP;
        loop {
            match self.take_step(step, portion).await {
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
    async fn take_step(&self, step: Step, portion: usize) -> Result<bool> {
        let mut store = self.write().await?;
        let has_more = match step {
            Step::DropMessages => store.drop_unused_blobs(portion).await?,
            Step::FreePages => {
                let vacuum = sqlx::AssertSqlSafe(format!("PRAGMA incremental_vacuum({portion})"));
                sqlx::raw_sql(vacuum).execute(store.sql()).await?;
                let left = "SELECT freelist_count > 0 AND auto_vacuum > 0
                            FROM pragma_freelist_count, pragma_auto_vacuum";
                sqlx::query_scalar(left).fetch_one(store.sql()).await?
            }
        };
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

#[derive(Clone, Copy)]
enum Step {
    DropMessages,
    FreePages,
}

impl Transaction {
    /// Drops the messages that no run refers to, and the records that none is derived from. It reads
    /// every segment, so call it once after a batch of deletions.
    #[tracing::instrument(level = "debug", name = "collect_garbage", skip_all)]
    pub async fn collect_garbage(&mut self) -> Result<()> {
        self.drop_unused_contents(None).await?;
        self.drop_unused_blobs(usize::MAX).await.map(drop)
    }

    /// Drops up to `limit` of them, and says whether any are left.
    async fn drop_unused_blobs(&mut self, limit: usize) -> Result<bool> {
        let mut named = HashSet::default();
        let mut last = 0;
        loop {
            let page = "SELECT id, data FROM segments WHERE id > ? ORDER BY id LIMIT 64";
            let page: Vec<(i64, Vec<u8>)> =
                sqlx::query_as(page).bind(last).fetch_all(self.sql()).await?;
            let Some((id, _)) = page.last() else { break };
            last = *id;
            for (_, data) in page {
                named.extend(segment::blobs_named(&decompress(&data)?)?);
            }
        }
        let held: Vec<(i64, Vec<u8>)> =
            sqlx::query_as("SELECT id, hash FROM blobs").fetch_all(self.sql()).await?;
        let mut unused = Vec::new();
        for (id, hash) in held {
            if !named.contains(&to_hash(&hash)?) {
                unused.push(id);
            }
        }
        let has_more = unused.len() > limit;
        unused.truncate(limit);
        let delete = sqlx::query("DELETE FROM blobs WHERE id IN (SELECT value FROM json_each(?))");
        delete.bind(serde_json::to_string(&unused)?).execute(self.sql()).await?;
        Ok(has_more)
    }
}
