//! The pages of one run's analysis, in the store.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use loopscope_analysis::{Analysis, PageId, PageLost, Pages};
use loopscope_store::{DerivedData, RunInfo, Store, Transaction};
use tokio::runtime::Handle;

use crate::sync::locked;
use crate::{Error, Result};

/// Reading a page may block, so that is done on a blocking thread.
pub(crate) struct StoredPages {
    store: Store,
    runtime: Handle,
    run: Arc<RunInfo>,
    /// The pages that are not in the store yet. They stay here if it is full.
    unstored: Mutex<HashMap<PageId, Arc<DerivedData>>>,
    /// How many pages have been read since [`Self::has_read_many`] was last true.
    reads: AtomicUsize,
}

impl StoredPages {
    pub fn new(store: &Store, run: Arc<RunInfo>) -> Arc<Self> {
        let (store, runtime) = (store.clone(), Handle::current());
        Arc::new(Self {
            store,
            runtime,
            run,
            unstored: Mutex::default(),
            reads: AtomicUsize::new(0),
        })
    }

    /// Takes the new pages of `analysis`, which reads its pages from here from now on.
    pub fn hold(self: &Arc<Self>, analysis: &mut Analysis) {
        analysis.keep_in(&(self.clone() as Arc<dyn Pages>));
    }

    pub fn has_read_many(&self) -> bool {
        let reset = |reads: usize| (reads > 1024).then_some(0);
        self.reads.fetch_update(Ordering::Relaxed, Ordering::Relaxed, reset).is_ok()
    }

    pub fn has_many_unstored(&self) -> bool {
        locked(&self.unstored).len() > 256
    }

    /// Writes the new pages. After the commit, give the result to [`Self::stored`].
    pub async fn write(&self, store: &mut Transaction) -> Result<Vec<PageId>> {
        let pages = locked(&self.unstored).clone();
        for (&id, data) in &pages {
            store.put_derived_page(&self.run, id, data).await?;
        }
        Ok(pages.into_keys().collect())
    }

    pub fn stored(&self, ids: &[PageId]) {
        let mut unstored = locked(&self.unstored);
        ids.iter().for_each(|id| _ = unstored.remove(id));
    }

    fn read(&self, id: PageId) -> Result<Vec<u8>> {
        let unstored = locked(&self.unstored).get(&id).map(|data| DerivedData::clone(data));
        let stored = async { self.store.read().await?.derived_page(&self.run, id).await };
        let data = if unstored.is_some() { unstored } else { self.runtime.block_on(stored)? };
        Ok(data.ok_or_else(|| Error::failed("a page of its analysis is gone"))?.into_bytes()?)
    }
}

impl Pages for StoredPages {
    fn put(&self, id: PageId, bytes: Vec<u8>) {
        let data =
            DerivedData::new(&bytes).unwrap_or_else(|error| PageLost(error.to_string()).raise());
        locked(&self.unstored).insert(id, Arc::new(data));
    }

    fn get(&self, id: PageId) -> std::result::Result<Vec<u8>, PageLost> {
        self.reads.fetch_add(1, Ordering::Relaxed);
        self.read(id).map_err(|error| PageLost(error.message))
    }
}
