//! The state at a snapshot, and how it came to be.

use loopscope_analysis::{KeyChange, KeyWrite, StateBasis};
use loopscope_trace::Body;
use loopscope_trace::json::Object;
use serde::Serialize;
use ts_rs::TS;

use super::steps::Step;
use crate::runs::{LoadedRun, Paging};
use crate::views::Views;
use crate::{Error, Result};

const MOST_REJECTED: usize = 200;

#[derive(Clone, Debug, Serialize, TS)]
pub struct StateView {
    pub at: u32,
    /// The snapshot that `diff` starts from. Before round 0 there is none.
    pub from: Option<u32>,
    pub state: Object,
    pub diff: Vec<KeyChange>,
    /// The writes between the two snapshots that were refused.
    pub rejected: Vec<Step>,
    pub basis: StateBasis,
    pub ignored_keys: Vec<String>,
}

#[derive(Serialize, TS)]
pub(crate) struct KeyHistory {
    total: usize,
    writes: Vec<KeyWrite>,
}

impl Views {
    /// The state after round `at`, by default the last, against `from`, by default the one before.
    pub async fn state(&self, id: &str, at: Option<u32>, from: Option<u32>) -> Result<StateView> {
        self.reader
            .browse(id, move |run| {
                let analysis = &run.analysis;
                let at = snapshot(run, at.unwrap_or(analysis.last_round()))?;
                let from =
                    from.or(at.checked_sub(1)).map(|from| snapshot(run, from)).transpose()?;
                let between = from.map_or(0..=at, |from| from.min(at) + 1..=from.max(at));
                let is_rejected = |step: &usize| {
                    let body = run.event(*step).map(|event| &event.body);
                    matches!(body, Some(Body::StateWrite(it)) if it.rejected.is_some())
                };
                let rejected =
                    between.flat_map(|round| analysis.events_in(round)).filter(is_rejected);
                Ok(StateView {
                    at,
                    from,
                    state: run.analysed(false, |it| it.analysis.state_at(it.events, at)),
                    diff: run.analysed(false, |it| it.analysis.state_diff(it.events, from, at)),
                    rejected: rejected
                        .take(MOST_REJECTED)
                        .filter_map(|it| Step::of(run, it))
                        .collect(),
                    basis: analysis.state_basis(),
                    ignored_keys: analysis.ignored_keys().to_vec(),
                })
            })
            .await
    }

    pub(crate) async fn key_history(
        &self,
        id: &str,
        key: String,
        paging: Paging,
    ) -> Result<KeyHistory> {
        self.reader
            .view(id, move |run| {
                let writes = run.analysis.key_history(run.events(), &key);
                Ok(KeyHistory { total: writes.len(), writes: paging.of(writes).collect() })
            })
            .await
    }
}

pub(super) fn snapshot(run: &LoadedRun, round: u32) -> Result<u32> {
    let last = run.analysis.last_round();
    if round > last {
        return Err(Error::usage(format!("there is no snapshot {round}: the run has 0 to {last}")));
    }
    Ok(round)
}
