//! Which runs a request is about.

use std::collections::{BTreeSet, HashSet};

use loopscope_analysis::Standing;
use serde::Deserialize;
use ts_rs::TS;

use super::batches::batch_called;
use super::{RunFilter, RunList, Summary};
use crate::{Error, Result};

const BATCHES_SHOWN: usize = 20;

/// These runs, or else those that meet the filter, or else all runs.
#[derive(Clone, Debug, Default, Deserialize, TS)]
#[serde(default, deny_unknown_fields)]
#[ts(optional_fields)]
pub struct RunChoice {
    pub runs: Option<Vec<String>>,
    pub filter: Option<RunFilter>,
    /// Whether to include forks. By default a filter leaves them out unless it names their parent,
    /// since they repeat its first rounds.
    pub forks: Option<bool>,
}

impl RunChoice {
    pub fn of(ids: Vec<String>) -> Self {
        Self { runs: Some(ids), ..Self::default() }
    }

    /// Every run that meets `filter`, forks included.
    pub fn with_forks(filter: RunFilter) -> Self {
        Self { runs: None, filter: Some(filter), forks: Some(true) }
    }
}

impl RunList {
    /// The chosen runs, each once, in the order in which they were named or else stored.
    pub async fn chosen(&self, choice: &RunChoice) -> Result<Vec<Summary>> {
        if let Some(ids) = &choice.runs {
            let (mut runs, mut seen) = (self.summaries.get_many(ids).await?, HashSet::new());
            runs.retain(|run| seen.insert(run.id.clone()));
            return Ok(runs);
        }
        let admits_forks =
            choice.forks.unwrap_or(choice.filter.as_ref().is_none_or(|it| it.parent.is_some()));
        let mut runs = self.matching(&choice.filter.clone().unwrap_or_default()).await?;
        runs.retain(|run| admits_forks || run.parent.is_none());
        Ok(runs)
    }

    /// The error for a filter that no run meets, with the batches that there are.
    pub(crate) async fn none_chosen(&self, filter: &RunFilter) -> Error {
        let all = self.summaries.all().await.unwrap_or_default();
        let batches: BTreeSet<_> =
            all.iter().flat_map(|run| &run.batches).map(String::as_str).collect();
        let unknown =
            filter.batch.0.iter().find(|name| !batches.contains(batch_called(name, &all)));
        let shown = Vec::from_iter(batches.iter().copied().take(BATCHES_SHOWN)).join(", ");
        match unknown {
            Some(name) if batches.is_empty() => {
                Error::not_found(format!("there is no batch `{name}`, nor any other"))
            }
            Some(name) => Error::not_found(format!("there is no batch `{name}`"))
                .hint(format!("Among the batches are: {shown}.")),
            None => {
                Error::not_found("no run is chosen").hint("Import some, or loosen the filters.")
            }
        }
    }

    /// A successful trial of the task of a run that did not succeed: of its own batch and model if
    /// there is one, and then of about its length.
    pub async fn passing_trial(&self, id: &str) -> Result<Option<Summary>> {
        let run = self.summaries.get(id).await?;
        if run.task.is_none() || run.standing() == Standing::Success {
            return Ok(None);
        }
        let mut trials =
            self.matching(&RunFilter { task: run.task.clone(), ..RunFilter::default() }).await?;
        trials.retain(|it| it.standing() == Standing::Success && it.parent.is_none());
        let distance = |it: &Summary| {
            let shares_batch = it.batches.iter().any(|batch| run.batches.contains(batch));
            (!shares_batch, it.models != run.models, it.rounds.abs_diff(run.rounds))
        };
        Ok(trials.into_iter().min_by_key(distance))
    }
}
