//! Which runs a request is about.

use std::collections::HashSet;

use serde::Deserialize;
use ts_rs::TS;

use super::{RunFilter, RunList, Summary};
use crate::Result;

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
}
