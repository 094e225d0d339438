//! The runs that an experiment forks.

use std::collections::HashSet;

use loopscope_analysis::Standing;

use super::{ExperimentRequest, Experiments};
use crate::{Error, Result, RunChoice, Summary};

const DEFAULT_PATTERN_RUNS: usize = 5;

impl Experiments {
    /// Each run, with the last round that its forks keep.
    pub(super) async fn parents(&self, request: &ExperimentRequest) -> Result<Vec<(Summary, u32)>> {
        let choice = match &request.filter {
            Some(filter) if request.runs.is_empty() => {
                RunChoice { filter: Some(filter.clone()), ..RunChoice::default() }
            }
            _ => RunChoice::of(request.runs.clone()),
        };
        let runs = self.lab.list.chosen(&choice).await?;
        let Some(signature) = &request.pattern else {
            let rounds = Vec::from_iter(runs.iter().map(|run| request.round_of(run, 0)));
            return Ok(runs.into_iter().zip(rounds).collect());
        };
        let profiles = self.summaries.profiles(&Vec::from_iter(&runs)).await?;
        let before_pattern = |run: Summary| {
            let first = profiles.get(&run.id)?.first(signature)?;
            let at = request.round_of(&run, first.fork_at);
            Some((run, at))
        };
        let mut parents: Vec<_> = runs.into_iter().filter_map(before_pattern).collect();
        if parents.is_empty() {
            return Err(Error::not_found(format!(
                "none of these runs has the pattern `{signature}`"
            )));
        }
        // Failures have most to gain, and a second trial of a task tells less than a new task.
        parents.sort_by_key(|(run, _)| (run.parent.is_some(), run.standing() != Standing::Failure));
        let mut tasks = HashSet::new();
        let (mut parents, repeats): (Vec<_>, Vec<_>) = parents
            .into_iter()
            .partition(|(run, _)| run.task.clone().is_none_or(|task| tasks.insert(task)));
        parents.extend(repeats);
        parents.truncate(request.pattern_runs.unwrap_or(DEFAULT_PATTERN_RUNS));
        Ok(parents)
    }
}
