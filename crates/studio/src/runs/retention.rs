//! Deleting runs by age. A run that the user has added anything to is kept.

use std::collections::HashSet;
use std::time::{Duration, SystemTime};

use loopscope_store::{RunInfo, Transaction};
use loopscope_trace::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use ts_rs::TS;

use super::{Annotations, Execution, RUN_SETTINGS};
use crate::Result;
use crate::provenance::Reviews;
use crate::runs::RunDeleter;

const MILLIS_PER_DAY: f64 = 86_400_000.0;
/// The store's value that lists what `retention_days` deleted.
const LOG: &str = "expired_runs";
const LONGEST_LOG: usize = 1000;

/// The result of deleting by age.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Expiry {
    /// The runs that were deleted.
    pub runs: Vec<String>,
    /// The runs that were old enough, but were kept because the user added to them.
    pub kept: Vec<String>,
    /// How many traces were deleted that had made no run.
    pub traces_without_run: usize,
    #[serde(skip)]
    sources: Vec<Option<String>>,
}

/// A run that `retention_days` deleted. Its name is not kept, since that can quote its task.
#[derive(Clone, Debug, Serialize, Deserialize, TS)]
pub struct ExpiredRun {
    pub id: String,
    pub source: Option<String>,
    pub deleted: Timestamp,
}

impl RunDeleter {
    /// Deletes the runs whose events have not changed for `days`, unless they are in use.
    pub async fn delete_older_than(&self, days: u32) -> Result<Expiry> {
        let limit = now().plus_millis(-f64::from(days) * MILLIS_PER_DAY);
        // Runs are chosen in the write transaction, so that none can be labelled between the choice
        // and the deletion.
        let mut store = self.store.write().await?;
        let mut expiry = Expiry::default();
        let mut old = Vec::new();
        for id in store.runs_updated_before(limit).await? {
            let Some(run) = store.run(&id).await? else { continue };
            if has_user_data(&mut store, &run).await? {
                expiry.kept.push(id);
            } else if !self.home.is_locked(&Execution::lock_name(&id)) {
                old.push(run);
            }
        }
        let mut to_delete: HashSet<_> = old.iter().map(|run| run.id.clone()).collect();
        keep_parents(&mut to_delete, &store.forks_with_value(Execution::NAME).await?);
        for run in old {
            if to_delete.contains(&run.id) {
                expiry.runs.push(run.id);
                expiry.sources.push(run.source);
            } else {
                expiry.kept.push(run.id);
            }
        }
        if expiry.runs.is_empty() {
            drop(store);
        } else {
            self.delete_in(store, &expiry.runs).await?;
        }
        let mut store = self.store.write().await?;
        expiry.traces_without_run = store.delete_traces_without_run(limit).await?;
        store.commit().await?;
        if expiry.traces_without_run > 0 {
            self.store.shrink().await?;
        }
        Ok(expiry)
    }

    /// Deletes what `retention_days` no longer keeps. Without that setting, nothing is deleted.
    async fn apply_retention(&self) -> Result<()> {
        let days: u32 = self.config.read()?.section("retention_days")?;
        if days == 0 {
            return Ok(());
        }
        let Expiry { runs, sources, traces_without_run, .. } = self.delete_older_than(days).await?;
        if traces_without_run > 0 {
            tracing::warn!("retention_days deleted traces that made no run: {traces_without_run}");
        }
        if runs.is_empty() {
            return Ok(());
        }
        tracing::warn!("retention_days deleted these runs, unchanged for {days} days: {runs:?}");
        let expired = runs.into_iter().zip(sources);
        let expired = expired.map(|(id, source)| ExpiredRun { id, source, deleted: now() });
        let mut store = self.store.write().await?;
        let earlier: Vec<ExpiredRun> = store.value(LOG).await?.unwrap_or_default();
        let log: Vec<_> = expired.chain(earlier).take(LONGEST_LOG).collect();
        store.set_value(LOG, &log).await?;
        Ok(store.commit().await?)
    }

    /// Applies the retention setting now, and then each hour.
    pub(crate) async fn keep_retention(self) {
        loop {
            if let Err(error) = self.apply_retention().await {
                tracing::warn!("old runs were not deleted: {error}");
            }
            tokio::time::sleep(Duration::from_secs(3600)).await;
        }
    }
}

fn now() -> Timestamp {
    SystemTime::now().into()
}

async fn has_user_data(store: &mut Transaction, run: &RunInfo) -> Result<bool> {
    let annotations: Option<Annotations> = store.run_value(run, Annotations::NAME).await?;
    let reviews: Option<Reviews> = store.run_value(run, Reviews::NAME).await?;
    Ok(annotations.is_some_and(|it| it != Annotations::default())
        || reviews.is_some_and(|it| it != Reviews::default())
        || store.run_value::<Value>(run, RUN_SETTINGS).await?.is_some())
}

/// Keeps the parent of each fork that the user made and that is itself kept.
fn keep_parents(to_delete: &mut HashSet<String>, forks: &[(String, String)]) {
    loop {
        let before = to_delete.len();
        for (fork, parent) in forks {
            if !to_delete.contains(fork) {
                to_delete.remove(parent);
            }
        }
        if to_delete.len() == before {
            return;
        }
    }
}

/// The last runs that `retention_days` deleted, newest first.
pub(crate) async fn expired_runs(store: &loopscope_store::Store) -> Result<Vec<ExpiredRun>> {
    Ok(store.read().await?.value(LOG).await?.unwrap_or_default())
}
