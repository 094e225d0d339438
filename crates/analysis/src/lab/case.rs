//! A run, reduced to what the lab needs.

use loopscope_trace::{RoundRule, RunHeader};

use crate::{Analysis, BrakeHistory, Standing, StateBasis, WhatIf};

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

impl Case {
    /// Built from the trace alone. The caller then applies the user's label and tags.
    pub fn new(id: &str, format: &str, header: &RunHeader, analysis: &Analysis) -> Self {
        let outcome = analysis.outcome();
        let task = task_tag(&header.tags).or(header.task.as_deref());
        Self {
            history: analysis.brake_history().clone(),
            standing: outcome.map_or(Standing::Unknown, |it| Standing::of(it.status, it.basis)),
            rounds: analysis.rounds().len() as u32,
            round_rule: analysis.rule(),
            tags: header.tags.clone(),
            task: task.or(header.parent.as_ref().map(|it| &*it.run)).unwrap_or(id).to_owned(),
            format: format.to_owned(),
            has_recorded_state: matches!(
                analysis.state_basis(),
                StateBasis::Writes | StateBasis::Snapshots
            ),
            has_state_figures: analysis.rounds().iter().any(|it| it.state_changes.is_some()),
            has_scores: analysis.rounds().iter().any(|it| it.score.is_some()),
        }
    }

    /// The name that trials of one task share.
    pub fn task(&self) -> &str {
        task_tag(&self.tags).unwrap_or(&self.task)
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

fn task_tag(tags: &[String]) -> Option<&str> {
    tags.iter().map(String::as_str).find(|tag| tag.starts_with("task="))
}
