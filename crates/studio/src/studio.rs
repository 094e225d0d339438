//! The handle through which every use case is called.

use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use loopscope_analysis::Settings;
use loopscope_store::Store;
use loopscope_trace::Redaction;

use crate::Result;
use crate::changes::Bell;
use crate::config::Config;
use crate::home::Home;
use crate::runs::{KnownSummaries, LoadedRuns};

/// One data folder, open. Cheap to clone. Other processes may have the same folder open.
#[derive(Clone)]
pub struct Studio {
    pub(crate) home: Home,
    pub(crate) store: Store,
    pub(crate) memory: Arc<Memory>,
    /// Settings that win over the stored ones.
    pub(crate) overrides: Settings,
    /// What each run is redacted with as it is read, in a handle for those outside.
    pub(crate) redaction: Option<Arc<Redaction>>,
}

/// What one process keeps between calls. All of it can be rebuilt from the store.
#[derive(Default)]
pub(crate) struct Memory {
    pub posted: Mutex<crate::ingest::PostedFeeds>,
    pub bell: OnceLock<Bell>,
    pub config: Mutex<Option<Arc<Config>>>,
    pub runs: LoadedRuns,
    pub summaries: KnownSummaries,
    pub cases: crate::lab::KnownCases,
    pub spans: crate::spans::SpanMemory,
    pub otlp_address: Mutex<Option<std::net::SocketAddr>>,
}

/// Locks a part of [`Memory`]. A panic elsewhere cannot spoil it, since it is only a cache.
pub(crate) fn locked<T>(part: &Mutex<T>) -> MutexGuard<'_, T> {
    part.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Studio {
    /// Opens the data folder `home`, creating it if need be.
    pub async fn open(home: &Path) -> Result<Self> {
        let home = Home::create(home)?;
        let store = Store::open(home.path()).await?;
        let studio = Self {
            home,
            store,
            memory: Arc::default(),
            overrides: Settings::default(),
            redaction: None,
        };
        studio.catch_up_spans().await?;
        Ok(studio)
    }

    pub fn home(&self) -> &Path {
        self.home.path()
    }

    /// Closes the store. Nothing is lost without this, but its log is left to the next start.
    pub async fn close(&self) {
        self.store.close().await;
    }
}
