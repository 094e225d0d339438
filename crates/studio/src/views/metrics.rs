//! The metrics of each round, and how they were determined.

use loopscope_analysis::{RoundMetrics, StateBasis, Totals};
use loopscope_trace::{EscalationSource, RoundRule};
use serde::Serialize;
use ts_rs::TS;

use crate::Result;
use crate::runs::{LoadedRun, Paging, as_lower_bounds, is_incomplete};
use crate::views::Views;

#[derive(Clone, Debug, Serialize, TS)]
pub struct Metrics {
    pub run: String,
    pub rounds: Vec<RoundMetrics>,
    /// The whole run, inherited rounds included.
    pub totals: Totals,
    /// `None` where the trace numbers its rounds.
    pub rule: Option<RoundRule>,
    pub state_basis: StateBasis,
    pub escalation_basis: EscalationSource,
    pub ignored_keys: Vec<String>,
}

impl Metrics {
    fn of(run: &LoadedRun, rounds: Vec<RoundMetrics>) -> Self {
        let analysis = &run.analysis;
        let totals = analysis.totals(..);
        Self {
            run: run.info().id.clone(),
            rounds,
            totals: if is_incomplete(run.info()) { as_lower_bounds(totals) } else { totals },
            rule: (!analysis.rounds_recorded()).then(|| analysis.rule()),
            state_basis: analysis.state_basis(),
            escalation_basis: run.header().escalations,
            ignored_keys: analysis.ignored_keys().to_vec(),
        }
    }
}

impl Views {
    pub async fn metrics(&self, id: &str) -> Result<Metrics> {
        self.reader.browse(id, |run| Ok(Metrics::of(run, run.analysis.rounds()))).await
    }

    pub(crate) async fn metrics_page(&self, id: &str, paging: Paging) -> Result<Metrics> {
        self.reader
            .browse(id, move |run| {
                let numbers = paging.of(1..=run.analysis.last_round());
                Ok(Metrics::of(run, numbers.filter_map(|it| run.analysis.round(it)).collect()))
            })
            .await
    }
}
