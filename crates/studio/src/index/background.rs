//! Indexes new and changed runs while a server is up, so that they are ready when they are opened.

use std::time::{Duration, Instant};

use tokio::time::{sleep, timeout};

use super::{Derived, results_basis};
use crate::Result;
use crate::review::RunClaims;
use crate::runs::{Digest, RunReader};

/// Runs that are still arriving are left until the store has been quiet for this long.
const QUIET: Duration = Duration::from_millis(700);
const LONGEST_WAIT: Duration = Duration::from_secs(10);
/// How many runs are indexed before a request gets its turn.
const RUNS_PER_TURN: usize = 256;

pub(crate) struct Indexer {
    pub reader: RunReader,
}

impl Indexer {
    /// It begins with what an earlier process left undone, and never returns.
    pub async fn run(self) {
        let mut commits = self.reader.store.subscribe();
        let (mut summaries, mut claims) = ((0, 0), (0, 0));
        loop {
            let began = Instant::now();
            let mut indexed = self.fill::<Digest>(&mut summaries).await;
            // Tracing claims costs more than importing, so it waits for someone to look.
            if indexed.is_ok() && self.reader.progress.is_watched() {
                indexed = self.fill::<RunClaims>(&mut claims).await;
            }
            if let Err(error) = indexed {
                tracing::warn!("runs are not being indexed: {error}");
            }
            let took = began.elapsed();
            tokio::select! {
                _ = commits.changed() => {}
                () = self.reader.page_opened.notified() => {}
            }
            // A live run must not keep a core busy.
            sleep(took.min(LONGEST_WAIT)).await;
            let quiet = async { while let Ok(Ok(())) = timeout(QUIET, commits.changed()).await {} };
            _ = timeout(LONGEST_WAIT, quiet).await;
        }
    }

    /// Computes the missing results of one kind. `done` is the basis and the store's revision up to
    /// which that was last done.
    async fn fill<T: Derived>(&self, done: &mut (i64, i64)) -> Result<()> {
        let basis = results_basis(&self.reader.config.read()?.prices);
        let mut store = self.reader.store.read().await?;
        let (since, revision) =
            (if done.0 == basis { done.1 } else { -1 }, store.revision().await?);
        let ids = store.runs_without_result(T::NAME, basis, since).await?;
        drop(store);
        // A run that cannot be read is not tried again until it changes.
        *done = (basis, revision);
        let mut failure = Ok(());
        for (turn, batch) in ids.chunks(RUNS_PER_TURN).enumerate() {
            // The batch counts its own runs.
            let mut others = self.reader.progress.runs(ids.len() - batch.len());
            others.reach(turn * RUNS_PER_TURN);
            let _turn = match T::NAME == Digest::NAME {
                true => Some(self.reader.summarising.lock().await),
                false => None,
            };
            failure = failure.and(self.reader.results::<T>(batch, None).await.map(drop));
        }
        failure
    }
}
