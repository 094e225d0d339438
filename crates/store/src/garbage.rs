//! Drops the messages that no run names, and the records that none is derived from, any more.

use foldhash::HashSet;

use crate::blobs::to_hash;
use crate::compression::decompress;
use crate::{Result, Transaction, segment};

impl Transaction {
    /// Reads every segment, so call it once after a batch of deletions.
    pub async fn collect_garbage(&mut self) -> Result<()> {
        self.drop_unused_contents(None).await?;
        self.drop_idle_traces().await?;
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
        let mut unnamed = Vec::new();
        for (id, hash) in held {
            if !named.contains(&to_hash(&hash)?) {
                unnamed.push(id);
            }
        }
        let delete = sqlx::query("DELETE FROM blobs WHERE id IN (SELECT value FROM json_each(?))");
        delete.bind(serde_json::to_string(&unnamed)?).execute(self.sql()).await?;
        Ok(())
    }
}
