//! How many of the successes have the data that each brake needs. A run without times, for example,
//! never trips a deadline, which does not show that the deadline is safe.

use super::peaks::has_value;
use super::{Case, Standing};
use crate::Brakes;

/// Whether `known` runs are enough to represent `all`: nine in ten.
pub(super) fn is_enough(known: usize, all: usize) -> bool {
    known > 0 && known * 10 >= all * 9
}

pub(super) struct Coverage {
    pub successes: usize,
    /// Each setting, the successes that it can be judged on, and whether those are enough.
    settings: Vec<(&'static str, usize, bool)>,
}

impl Coverage {
    /// If no run succeeded, coverage is measured on all runs.
    pub fn of(cases: &[&Case]) -> Self {
        let is_success = |case: &&&Case| case.standing == Standing::Success;
        let successes = cases.iter().filter(is_success).count();
        let setting = |key: &'static str| {
            let judged = cases.iter().filter(|case| case.can_judge(key));
            let judged_successes = judged.clone().filter(is_success).count();
            let is_tested = match successes {
                0 => is_enough(judged.count(), cases.len()),
                _ => is_enough(judged_successes, successes),
            };
            (key, judged_successes, is_tested)
        };
        let keys = Brakes::SETTINGS.iter().map(|it| it.key).filter(|&it| it != "overlap_rounds");
        Self { successes, settings: keys.map(setting).collect() }
    }

    pub fn judged_successes(&self, key: &str) -> usize {
        self.settings.iter().find(|it| it.0 == key).map_or(0, |it| it.1)
    }

    /// The settings of `brakes` that too few successes have the data for.
    pub fn untested(&self, brakes: &Brakes) -> Vec<&'static str> {
        let set = brakes.to_object();
        let untested = self.settings.iter().filter(|it| !it.2 && set.contains_key(it.0));
        untested.map(|it| it.0).collect()
    }
}

impl Case {
    /// Whether the run records what the setting `key` looks at.
    fn can_judge(&self, key: &str) -> bool {
        // Brakes are checked before calls, so a run of one call has totals but no values at its
        // brake point.
        let (is_one_call, totals) = (self.history.points.len() <= 1, self.history.totals());
        match key {
            "max_rounds" | "max_tool_calls" | "same_call" | "same_failure" | "max_escalations" => {
                true
            }
            // It only stops runs that have already passed, so it cannot lose a success.
            "stop_when_verified" => true,
            "no_progress" | "no_novelty" => self.has_state_figures,
            "no_improvement" => self.has_scores,
            // Overlap is first known after two rounds.
            "max_overlap" if self.rounds <= 2 => true,
            "max_cost" if is_one_call => totals.cost_usd.is_some(),
            "max_tokens" | "max_round_tokens" if is_one_call => totals.tokens().is_some(),
            "deadline" if is_one_call => self.history.elapsed_ms.is_some_and(|it| it > 0.0),
            _ => has_value(key, self),
        }
    }
}
