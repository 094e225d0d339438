//! A run, reduced to what the lab needs.

use loopscope_trace::{RoundRule, RunHeader};
use serde::{Deserialize, Serialize};

use crate::brakes::BrakeRecord;
use crate::{Analysis, BrakeHistory, PriceBook, Standing, StateBasis, WhatIf};

#[derive(Clone, Debug)]
pub struct Case {
    pub history: BrakeHistory,
    pub standing: Standing,
    pub rounds: u32,
    pub round_rule: RoundRule,
    pub tags: Vec<String>,
    /// Equal for trials of the same task, which are not independent evidence.
    pub(super) task: String,
    pub(super) format: String,
    pub(super) has_recorded_state: bool,
    pub(super) has_state_figures: bool,
    pub(super) has_scores: bool,
}

/// A case before it is priced, which is how it is stored.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UnpricedCase {
    record: BrakeRecord,
    pub standing: Standing,
    rounds: u32,
    round_rule: RoundRule,
    pub tags: Vec<String>,
    pub task: String,
    format: String,
    state_basis: StateBasis,
    has_state_figures: bool,
    has_scores: bool,
}

impl UnpricedCase {
    /// Built from the trace alone. The caller then applies the user's label, tags and task.
    pub fn new(id: &str, format: &str, header: &RunHeader, analysis: &Analysis) -> Self {
        let (outcome, all) = (analysis.outcome(), analysis.stretch(1, u32::MAX));
        let task = header.task_key(&[]).or(header.parent.as_ref().map(|it| it.run.clone()));
        Self {
            record: BrakeRecord::of(analysis),
            standing: outcome.map_or(Standing::Unknown, |it| Standing::of(it.status, it.basis)),
            rounds: analysis.last_round(),
            round_rule: analysis.rule(),
            tags: header.tags.clone(),
            task: task.unwrap_or_else(|| id.to_owned()),
            format: format.to_owned(),
            state_basis: analysis.state_basis(),
            has_state_figures: all.state_change_rate.get().is_some(),
            has_scores: all.has_score,
        }
    }

    pub fn priced(self, prices: &PriceBook) -> Case {
        Case {
            history: self.record.priced(prices),
            standing: self.standing,
            rounds: self.rounds,
            round_rule: self.round_rule,
            tags: self.tags,
            task: self.task,
            format: self.format,
            has_recorded_state: matches!(
                self.state_basis,
                StateBasis::Writes | StateBasis::Snapshots
            ),
            has_state_figures: self.has_state_figures,
            has_scores: self.has_scores,
        }
    }
}

impl Case {
    /// The name that trials of one task share.
    pub fn task(&self) -> &str {
        &self.task
    }

    pub fn what_if(&self, brakes: &crate::Brakes) -> WhatIf {
        self.apply_label(self.history.what_if(brakes))
    }

    /// Recomputes `success_lost`, since the user's label overrides the outcome in the trace.
    pub(super) fn apply_label(&self, mut result: WhatIf) -> WhatIf {
        result.success_lost = result.loses(self.standing);
        result
    }
}
