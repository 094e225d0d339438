//! Waiting for the store to change, whichever process changes it.

use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::Stream;
use loopscope_store::Store;
use notify::{RecommendedWatcher, RecursiveMode, Watcher};
use serde::Serialize;
use tokio::sync::watch;
use ts_rs::TS;

use crate::Result;
use crate::home::Home;

/// A burst of commits is reported as one change, so that a busy run cannot flood the window.
const SETTLE: Duration = Duration::from_millis(100);
/// How often to look where the system has no file notifications to spare.
const POLL: Duration = Duration::from_millis(500);

#[derive(Clone, Debug, Serialize, TS)]
pub(crate) struct Change {
    pub revision: i64,
    /// The runs that were added or changed. Deleted runs are not named.
    pub runs: Vec<String>,
}

/// Listens to the file that the store rewrites after each commit.
struct Bell {
    rings: watch::Sender<()>,
    _watcher: Option<RecommendedWatcher>,
}

impl Bell {
    fn listen(home: &Path) -> Self {
        let rings = watch::Sender::new(());
        let watcher = watch_file(&home.join(Store::BELL_NAME), rings.clone());
        let watcher = watcher.inspect_err(|error| {
            tracing::warn!("changes will be polled, because they cannot be watched: {error}");
            tokio::spawn(ring_regularly(rings.clone()));
        });
        Self { _watcher: watcher.ok(), rings }
    }
}

fn watch_file(path: &Path, rings: watch::Sender<()>) -> notify::Result<RecommendedWatcher> {
    std::fs::File::options().create(true).append(true).open(path)?;
    let mut watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
        if !event.is_ok_and(|event| event.kind.is_access()) {
            rings.send_replace(());
        }
    })?;
    watcher.watch(path, RecursiveMode::NonRecursive)?;
    Ok(watcher)
}

async fn ring_regularly(rings: watch::Sender<()>) {
    loop {
        tokio::time::sleep(POLL).await;
        rings.send_replace(());
    }
}

/// Tells of commits to the store, by any process.
#[derive(Clone)]
pub(crate) struct StoreChanges {
    home: Home,
    store: Store,
    bell: Arc<OnceLock<Bell>>,
}

impl StoreChanges {
    pub fn new(home: Home, store: Store) -> Self {
        Self { home, store, bell: Arc::default() }
    }

    /// Rings after any process commits a change, and sometimes when none did.
    pub(crate) fn subscribe(&self) -> watch::Receiver<()> {
        self.bell.get_or_init(|| Bell::listen(self.home.path())).rings.subscribe()
    }

    /// The store's revision now, then each change to it.
    pub(crate) async fn stream(&self) -> Result<impl Stream<Item = Change> + use<>> {
        let rings = self.subscribe();
        let revision = self.store.read().await?.revision().await?;
        let first = futures_util::stream::iter([Change { revision, runs: Vec::new() }]);
        let start = (self.clone(), rings, revision);
        let later = futures_util::stream::unfold(start, async |(changes, mut rings, seen)| {
            let change = changes.next_change(&mut rings, seen).await.ok()?;
            let revision = change.revision;
            Some((change, (changes, rings, revision)))
        });
        Ok(futures_util::StreamExt::chain(first, later))
    }

    async fn next_change(&self, rings: &mut watch::Receiver<()>, seen: i64) -> Result<Change> {
        loop {
            rings.changed().await.map_err(crate::Error::failed)?;
            tokio::time::sleep(SETTLE).await;
            rings.mark_unchanged();
            let mut store = self.store.read().await?;
            let revision = store.revision().await?;
            if revision != seen {
                return Ok(Change { revision, runs: store.runs_changed_since(seen).await? });
            }
        }
    }
}
