//! The stream of changes by which the window stays current.

use std::time::Duration;

use futures_util::{Stream, StreamExt, stream};
use loopscope_store::Store;
use serde::Serialize;
use tokio::sync::watch;
use ts_rs::TS;

use crate::{Error, Result};

/// A burst of commits is reported as one change, so that a busy run cannot flood the window.
const DEBOUNCE: Duration = Duration::from_millis(100);

#[derive(Clone, Debug, Serialize, TS)]
pub(crate) struct Change {
    pub revision: i64,
    /// The runs that were added or changed. Deleted runs are not named.
    pub runs: Vec<String>,
}

/// The store's revision now, then each change to it, by any process.
pub(crate) async fn change_stream(store: Store) -> Result<impl Stream<Item = Change>> {
    let commits = store.subscribe();
    let revision = store.read().await?.revision().await?;
    let first = stream::iter([Change { revision, runs: Vec::new() }]);
    let later = stream::unfold((store, commits, revision), async |(store, mut commits, seen)| {
        let change = next_change(&store, &mut commits, seen).await.ok()?;
        let revision = change.revision;
        Some((change, (store, commits, revision)))
    });
    Ok(first.chain(later))
}

async fn next_change(
    store: &Store,
    commits: &mut watch::Receiver<()>,
    seen: i64,
) -> Result<Change> {
    loop {
        commits.changed().await.map_err(Error::failed)?;
        tokio::time::sleep(DEBOUNCE).await;
        commits.mark_unchanged();
        let mut store = store.read().await?;
        let revision = store.revision().await?;
        if revision != seen {
            return Ok(Change { revision, runs: store.runs_changed_since(seen).await? });
        }
    }
}
