//! Reading runs again after an upgrade, so that what an older reader got wrong becomes right.

use std::collections::HashSet;
use std::sync::Mutex;

use loopscope_ingest::ImportProblem;

use super::Imports;
use super::recount::USAGE_VERSION;
use crate::Result;
use crate::index::ProgressReporter;
use crate::sync::locked;

impl Imports {
    /// The runs that an older version of their reader read. It is quick when there are none.
    pub async fn outdated(&self) -> Result<Vec<String>> {
        let mut runs = self.files.outdated_runs().await?;
        runs.extend(self.outdated_usage().await?);
        Ok(runs)
    }

    /// Reads what is outdated of these runs again, keeping all that the user added. `progress` is
    /// told how many are done. Returns why some were left as they were.
    pub async fn update(
        &self,
        runs: &[String],
        progress: impl Fn(usize),
    ) -> Result<Vec<ImportProblem>> {
        let recorded = if runs.is_empty() { Vec::new() } else { self.outdated_usage().await? };
        let recorded = HashSet::<_>::from_iter(recorded);
        let (executed, imported): (Vec<_>, Vec<_>) =
            runs.iter().cloned().partition(|run| recorded.contains(run));
        let problems = self.files.update_runs(&imported, &progress).await?;
        for (done, run) in executed.iter().enumerate() {
            progress(imported.len() + done);
            self.recount(run).await?;
        }
        Ok(problems)
    }

    /// Does all of that, for a process that has nobody to wait for it.
    pub(crate) async fn update_in_background(&self, progress: &ProgressReporter) {
        let updated = async {
            let runs = self.outdated().await?;
            let task = Mutex::new(progress.runs(runs.len()));
            self.update(&runs, |done| locked(&task).reach(done)).await
        };
        match updated.await {
            Ok(problems) => {
                problems.iter().for_each(|it| tracing::warn!("{}: {}", it.path, it.message))
            }
            Err(error) => {
                tracing::warn!("some runs are still as an earlier version read them: {error}")
            }
        }
    }

    async fn outdated_usage(&self) -> Result<Vec<String>> {
        let (version, runs) = self.store.read().await?.outdated_usage().await?;
        if version >= USAGE_VERSION {
            return Ok(runs);
        }
        let mut store = self.store.write().await?;
        store.raise_usage_reader(USAGE_VERSION).await?;
        let (_, runs) = store.outdated_usage().await?;
        store.commit().await?;
        Ok(runs)
    }
}
