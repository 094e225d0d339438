//! What-ifs added up over runs. Every total of the lab comes from here.

use foldhash::HashSet;
use serde::Serialize;
use strum::Display;
use ts_rs::TS;

use super::{Case, RoundBasis, Standing};
use crate::ledger::round_dollars;
use crate::{CostBasis, WhatIf};

/// The unit in which the saved share is measured.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Display, TS)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ShareOf {
    Cost,
    /// Used if most tokens have no price.
    Tokens,
    /// Used if neither cost nor tokens are known.
    Rounds,
}

impl ShareOf {
    pub(super) fn whole(self, case: &Case) -> Option<f64> {
        match self {
            Self::Cost => case.history.totals().cost_usd,
            Self::Tokens => case.history.totals().tokens().map(|tokens| tokens as f64),
            Self::Rounds => {
                Some(case.rounds.saturating_sub(case.history.inherited_rounds()).into())
            }
        }
    }

    /// What `result` saves of its run, in this unit.
    pub fn saved(self, case: &Case, result: &WhatIf) -> Option<f64> {
        match self {
            Self::Cost => result.saved_usd,
            Self::Tokens => result.saved_tokens.map(|tokens| tokens as f64),
            Self::Rounds => {
                let last = result.stop_round.map(|last| last.max(case.history.inherited_rounds()));
                Some(last.map_or(0, |last| case.rounds.saturating_sub(last)).into())
            }
        }
    }
}

/// The runs as they were recorded.
#[derive(Clone, Debug, PartialEq, Serialize, TS)]
pub struct Population {
    pub runs: usize,
    pub tasks: usize,
    /// What these runs count as a round.
    pub rounds: Option<RoundBasis>,
    /// Successes confirmed by a check or by the user's label.
    pub successes: usize,
    pub claimed_successes: usize,
    pub failures: usize,
    pub unknown: usize,
    pub cost_usd: Option<f64>,
    pub cost_basis: CostBasis,
    /// Recorded, or else counted from the text.
    pub tokens: Option<u64>,
    pub tokens_estimated: bool,
    pub worst_run_usd: Option<f64>,
    pub share_of: ShareOf,
    #[serde(skip)]
    whole: Option<f64>,
}

impl Population {
    pub fn of(cases: &[&Case]) -> Self {
        let count = |standing| cases.iter().filter(|case| case.standing == standing).count();
        let totals = || cases.iter().map(|case| case.history.totals());
        let cost_usd = known_sum(totals().map(|it| it.cost_usd)).map(round_dollars);
        let tokens = totals().filter_map(|it| it.tokens()).reduce(u64::saturating_add);
        let priced = totals().filter(|it| it.cost_usd.is_some()).filter_map(|it| it.tokens());
        let mostly_priced = priced.fold(0, u64::saturating_add) >= tokens.unwrap_or(0).div_ceil(2);
        let share_of = match (cost_usd, tokens) {
            (Some(cost), _) if cost > 0.0 && mostly_priced => ShareOf::Cost,
            (_, Some(1..)) => ShareOf::Tokens,
            _ => ShareOf::Rounds,
        };
        let weakest = totals().map(|it| it.cost_basis).max().unwrap_or_default();
        Self {
            runs: cases.len(),
            tasks: cases.iter().map(|case| case.task()).collect::<HashSet<_>>().len(),
            rounds: RoundBasis::of(cases.iter().map(|case| case.round_rule)),
            successes: count(Standing::Success),
            claimed_successes: count(Standing::ClaimedSuccess),
            failures: count(Standing::Failure),
            unknown: count(Standing::Unknown),
            cost_usd,
            cost_basis: basis_of_sum(cost_usd, weakest),
            tokens,
            tokens_estimated: totals()
                .any(|it| it.estimated_input_tokens.or(it.estimated_output_tokens).is_some()),
            worst_run_usd: totals().filter_map(|it| it.cost_usd).reduce(f64::max),
            share_of,
            whole: known_sum(cases.iter().map(|case| share_of.whole(case))).filter(|&it| it > 0.0),
        }
    }
}

/// What one set of brakes would have done to the runs.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, TS)]
pub struct Score {
    pub stopped: usize,
    /// Successes by a check or by the user's label, stopped before they had passed.
    pub successes_lost: usize,
    /// The same, where only the agent says that it succeeded.
    pub claimed_successes_lost: usize,
    /// Stopped runs whose outcome is not known.
    pub unknown_stopped: usize,
    /// Runs with too little data for one of the brakes, as when a model has no price.
    pub unjudged_runs: usize,
    pub saved_usd: Option<f64>,
    pub cost_basis: CostBasis,
    pub saved_share: Option<f64>,
    pub saved_share_of: ShareOf,
    pub saved_tokens: Option<u64>,
    pub saved_ms: Option<f64>,
    /// What the most expensive run would have cost.
    pub worst_run_usd: Option<f64>,
}

impl Score {
    /// Adds up one what-if for each run of `population`.
    pub fn of<'a>(
        population: &Population,
        results: impl IntoIterator<Item = (&'a Case, WhatIf)>,
    ) -> Self {
        let share_of = population.share_of;
        let mut score = Self {
            stopped: 0,
            successes_lost: 0,
            claimed_successes_lost: 0,
            unknown_stopped: 0,
            unjudged_runs: 0,
            saved_usd: None,
            cost_basis: CostBasis::Recorded,
            saved_share: None,
            saved_share_of: share_of,
            saved_tokens: None,
            saved_ms: None,
            worst_run_usd: None,
        };
        let mut saved = None;
        for (case, result) in results {
            score.cost_basis = score.cost_basis.max(result.cost_basis);
            if let Some(cost) = case.history.totals().cost_usd {
                let left = cost - result.saved_usd.unwrap_or(0.0);
                score.worst_run_usd = Some(score.worst_run_usd.map_or(left, |it| it.max(left)));
            }
            score.unjudged_runs += usize::from(result.unjudged.is_some());
            if result.stop_round.is_none() {
                continue;
            }
            score.stopped += 1;
            match case.standing {
                Standing::Success if result.success_lost => score.successes_lost += 1,
                Standing::ClaimedSuccess if result.success_lost => {
                    score.claimed_successes_lost += 1;
                }
                Standing::Unknown => score.unknown_stopped += 1,
                Standing::Success | Standing::ClaimedSuccess | Standing::Failure => {}
            }
            saved = known_sum([saved, share_of.saved(case, &result)]);
            score.saved_usd = known_sum([score.saved_usd, result.saved_usd]);
            score.saved_ms = known_sum([score.saved_ms, result.saved_ms]);
            let tokens = score.saved_tokens.into_iter().chain(result.saved_tokens);
            score.saved_tokens = tokens.reduce(u64::saturating_add);
        }
        if score.stopped == 0 {
            (saved, score.saved_ms) = (Some(0.0), Some(0.0));
            (score.saved_usd, score.saved_tokens) = (Some(0.0), Some(0));
        }
        score.saved_usd = score.saved_usd.map(round_dollars);
        score.worst_run_usd = score.worst_run_usd.map(round_dollars);
        score.saved_share = saved.zip(population.whole).map(|(saved, whole)| saved / whole);
        score.cost_basis = basis_of_sum(population.cost_usd, score.cost_basis);
        score
    }
}

/// A sum that leaves out the runs without a price is partial.
fn basis_of_sum(sum: Option<f64>, weakest: CostBasis) -> CostBasis {
    if sum.is_some() { weakest.min(CostBasis::Partial) } else { CostBasis::Unknown }
}

fn known_sum(terms: impl IntoIterator<Item = Option<f64>>) -> Option<f64> {
    terms.into_iter().flatten().reduce(|sum, term| sum + term)
}
