//! Where brakes would have stopped a recorded run, and what that would have saved.

use loopscope_trace::EndStatus;
use serde::Serialize;
use ts_rs::TS;

use super::{Brake, BrakePoint, Brakes, Trip};
use crate::ledger::{Accounts, round_dollars};
use crate::{CostBasis, Outcome, Totals};

/// All that what-ifs need of a run. It is small, so it can be kept for many runs.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct BrakeHistory {
    pub(crate) points: Vec<BrakePoint>,
    /// The message overlap of each closed round, from round 0.
    pub(crate) overlaps: Vec<Option<f64>>,
    pub(crate) elapsed_ms: Option<f64>,
    pub(super) accounts: Accounts,
    /// What the brakes would see after the last event, in its round.
    pub(super) end: Option<BrakePoint>,
    outcome: Option<Outcome>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, TS)]
pub struct WhatIf {
    /// The last round that would have run, or `None` if no brake trips.
    pub stop_round: Option<u32>,
    pub brake: Option<Brake>,
    /// The position of the first event that would not have happened.
    pub stop_index: Option<usize>,
    /// A brake that the record is too poor to judge. It might have stopped the run, or sooner.
    pub unjudged: Option<Brake>,
    /// Of what the run itself spent. What a fork inherits is its parent's to save.
    pub saved_usd: Option<f64>,
    pub saved_tokens: Option<u64>,
    pub saved_ms: Option<f64>,
    /// What the saving in dollars rests on.
    pub cost_basis: CostBasis,
    /// Whether the run's latest check had passed where it would have stopped.
    pub already_passed: bool,
    /// Whether the trace says that the run succeeded, and the stop comes before it had.
    pub success_lost: bool,
}

impl BrakeHistory {
    /// What the run itself used, without what a fork inherits.
    pub fn totals(&self) -> &Totals {
        &self.accounts.own
    }

    pub(crate) fn inherited_rounds(&self) -> u32 {
        self.accounts.inherited_rounds
    }

    pub fn what_if(&self, brakes: &Brakes) -> WhatIf {
        self.stopped_at(brakes, self.first_trip(brakes))
    }

    /// What follows from a stop by one of `brakes` at the gate with this position.
    pub(crate) fn stopped_at(&self, brakes: &Brakes, stop: Option<(usize, Brake)>) -> WhatIf {
        let Accounts { whole, summed, own, .. } = &self.accounts;
        let unjudged = self.unjudged_before(brakes, stop.map(|(at, _)| &self.points[at]));
        let Some((point, brake)) = stop.map(|(at, brake)| (&self.points[at], brake)) else {
            return WhatIf {
                stop_round: None,
                brake: None,
                stop_index: None,
                unjudged,
                saved_usd: Some(0.0),
                saved_tokens: Some(0),
                saved_ms: Some(0.0),
                cost_basis: own.cost_basis,
                already_passed: false,
                success_lost: false,
            };
        };
        let inputs = &point.inputs;
        let as_float = |tokens: Option<u64>| tokens.map(|tokens| tokens as f64);
        let tokens = [whole.tokens(), summed.tokens(), inputs.tokens].map(as_float);
        // A cost known only for the whole run is shared out by the calls' costs, or their tokens.
        let saved_usd = remainder(whole.cost_usd, summed.cost_usd, inputs.cost_usd)
            .or_else(|| remainder(whole.cost_usd, tokens[1], tokens[2]));
        let is_fork = own != whole;
        let of_own = |saved: Option<f64>, own: Option<f64>| {
            if is_fork { Some(saved?.min(own?)) } else { saved }
        };
        let saved_usd = of_own(saved_usd, own.cost_usd);
        let saved_tokens = remainder(tokens[0], tokens[1], tokens[2]);
        let own_tokens = as_float(own.tokens().or((own.model_calls == 0).then_some(0)));
        let saved_ms = self.elapsed_ms.zip(inputs.elapsed_ms).map(|(all, so_far)| all - so_far);
        let succeeded = self.outcome.as_ref().is_some_and(|it| it.status == EndStatus::Succeeded);
        WhatIf {
            stop_round: Some(point.last_round),
            brake: Some(brake),
            stop_index: Some(point.index),
            unjudged,
            saved_usd: saved_usd.map(round_dollars),
            saved_tokens: of_own(saved_tokens, own_tokens).map(|it| it.round() as u64),
            saved_ms: of_own(saved_ms, own.duration_ms.or(Some(0.0))),
            cost_basis: match saved_usd {
                None => CostBasis::Unknown,
                Some(_) if whole.cost_usd == summed.cost_usd => summed.cost_basis,
                Some(_) => CostBasis::Estimated,
            },
            already_passed: point.last_check_passed,
            success_lost: succeeded && !point.last_check_passed,
        }
    }

    /// The stop as a live run would have recorded it.
    pub fn trip(&self, brakes: &Brakes) -> Option<Trip> {
        self.first_trip(brakes).map(|(at, brake)| brakes.explain(brake, &self.points[at]))
    }

    pub(crate) fn first_trip(&self, brakes: &Brakes) -> Option<(usize, Brake)> {
        let mut points = self.points.iter().enumerate();
        points.find_map(|(at, point)| Some((at, brakes.check(&point.inputs, &self.overlaps)?)))
    }

    pub(crate) fn finish(
        &mut self,
        accounts: Accounts,
        end: Option<BrakePoint>,
        outcome: Option<Outcome>,
    ) {
        (self.accounts, self.end, self.outcome) = (accounts, end, outcome);
    }
}

/// The part of `total` that is left when `spent` of `summed` is gone.
fn remainder(total: Option<f64>, summed: Option<f64>, spent: Option<f64>) -> Option<f64> {
    let (total, summed) = total.zip(summed)?;
    let left = summed - spent.unwrap_or(0.0);
    if total == summed { Some(left) } else { (summed > 0.0).then(|| total * left / summed) }
}
