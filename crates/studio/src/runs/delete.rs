//! Deleting runs, and giving their space back.

use loopscope_store::{Home, Store, StoreError, Transaction};

use super::{Execution, find};
use crate::config::ConfigFile;
use crate::execute::RunFolders;
use crate::runs::RunReader;
use crate::{Error, Result};

/// Deletes runs, by id or by age.
#[derive(Clone)]
pub struct RunDeleter {
    pub(crate) home: Home,
    pub(crate) store: Store,
    pub(crate) config: ConfigFile,
    pub(crate) reader: RunReader,
    pub(crate) folders: RunFolders,
}

impl RunDeleter {
    /// Deletes these runs, or none if one of them cannot be deleted. Their forks stay whole.
    pub async fn delete(&self, ids: &[String]) -> Result<()> {
        let mut store = self.store.write().await?;
        let mut to_delete = Vec::new();
        for id in ids {
            to_delete.push(find(&mut store, id).await?.id);
        }
        if let Some(id) = to_delete.iter().find(|id| self.home.is_locked(&Execution::lock_name(id)))
        {
            return Err(Error::usage(format!("the run `{id}` is being executed"))
                .hint("Cancel it first. Nothing was deleted."));
        }
        self.delete_in(store, &to_delete).await
    }

    /// Deletes runs that were chosen in this transaction, and commits it.
    pub(super) async fn delete_in(&self, store: Transaction, ids: &[String]) -> Result<()> {
        match delete_at_once(store, ids).await {
            Err(StoreError::Full) => self.store.delete_on_full_disk(ids).await?,
            deleted => deleted?,
        }
        ids.iter().for_each(|id| self.reader.forget(id));
        self.folders.remove_unused().await?;
        Ok(self.store.shrink().await?)
    }
}

async fn delete_at_once(
    mut store: Transaction,
    ids: &[String],
) -> std::result::Result<(), StoreError> {
    for id in ids {
        store.delete_run(id).await?;
    }
    store.collect_garbage().await?;
    store.commit().await
}
