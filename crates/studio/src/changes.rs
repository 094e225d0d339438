//! The stream of changes by which the window stays current.

use std::time::Duration;

use futures_util::{Stream, StreamExt, stream};
use loopscope_store::Store;
use serde::Serialize;
use tokio::sync::watch;
use ts_rs::TS;

use crate::runs::RunReader;
use crate::{Error, IndexProgress, Result};

/// A burst of commits is reported as one change, so that a busy run cannot flood the window.
const DEBOUNCE: Duration = Duration::from_millis(100);
/// How often the progress of indexing is reported.
const PROGRESS_EVERY: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, Serialize, TS)]
pub(crate) struct Change {
    pub revision: i64,
    /// The runs that were added or changed. Deleted runs are not named.
    pub runs: Vec<String>,
    /// How far indexing has come, while it takes more than a moment.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub indexing: Option<IndexProgress>,
}

/// The store's revision now, then each change to it, by any process.
pub(crate) async fn change_stream(
    reader: &RunReader,
) -> Result<impl Stream<Item = Change> + use<>> {
    let store = reader.store.clone();
    let (commits, progress) = (store.subscribe(), reader.progress.subscribe());
    reader.page_opened.notify_one();
    let last = Change {
        revision: store.read().await?.revision().await?,
        runs: Vec::new(),
        indexing: None,
    };
    let first = stream::iter([last.clone()]);
    let later = stream::unfold(Changes { store, commits, progress, last }, async |mut changes| {
        changes.last = changes.next().await.ok()?;
        Some((changes.last.clone(), changes))
    });
    Ok(first.chain(later))
}

struct Changes {
    store: Store,
    commits: watch::Receiver<()>,
    progress: watch::Receiver<IndexProgress>,
    last: Change,
}

impl Changes {
    async fn next(&mut self) -> Result<Change> {
        loop {
            let Change { revision: seen, mut indexing, .. } = self.last;
            let has_lasted = async {
                _ = self.progress.changed().await;
                tokio::time::sleep(PROGRESS_EVERY).await;
            };
            let is_progress = tokio::select! {
                commit = self.commits.changed() => commit.map(|()| false).map_err(Error::failed)?,
                () = has_lasted => true,
            };
            if is_progress || indexing.is_some() {
                indexing =
                    Some(*self.progress.borrow_and_update()).filter(|it| it.runs + it.events > 0);
            } else {
                // The wait for it was cut short, and begins again.
                self.progress.mark_changed();
            }
            tokio::time::sleep(DEBOUNCE).await;
            self.commits.mark_unchanged();
            let mut store = self.store.read().await?;
            let revision = store.revision().await?;
            if revision != seen || indexing != self.last.indexing {
                return Ok(Change {
                    revision,
                    runs: store.runs_changed_since(seen).await?,
                    indexing,
                });
            }
        }
    }
}
