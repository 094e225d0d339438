//! Where brakes would have stopped a recorded run, and what that would have saved.

use std::ops::RangeInclusive;

use loopscope_trace::EndStatus;
use serde::Serialize;
use ts_rs::TS;

use super::{Brake, BrakePoint, Brakes, Trip};
use crate::ledger::{RunTotals, round_dollars};
use crate::{CostBasis, Outcome, Standing, Totals};

/// A run's brake points and totals, which is all that a what-if needs. It is small, so it can be
/// kept for many runs.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct BrakeHistory {
    pub(crate) points: Vec<BrakePoint>,
    /// The message overlap of each closed round, from round 0.
    pub(crate) overlaps: Vec<Option<f64>>,
    pub(crate) elapsed_ms: Option<f64>,
    pub(super) run_totals: RunTotals,
    /// The brake point after the last event, whose round is not counted as complete.
    pub(super) end: Option<BrakePoint>,
    pub(super) outcome: Option<Outcome>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, TS)]
pub struct WhatIf {
    /// The last round that would have run, or `None` if no brake trips.
    pub stop_round: Option<u32>,
    pub brake: Option<Brake>,
    /// The position of the first event that would not have happened.
    pub stop_index: Option<usize>,
    /// A brake that the trace has too little data for. It might have stopped the run, or stopped it
    /// sooner.
    pub unjudged: Option<Brake>,
    /// Only what the run itself spent counts. What a fork inherits is counted with its parent.
    pub saved_usd: Option<f64>,
    pub saved_tokens: Option<u64>,
    pub saved_ms: Option<f64>,
    /// How the saving in dollars was determined.
    pub cost_basis: CostBasis,
    /// Whether the run's latest check had passed where it would have stopped.
    pub already_passed: bool,
    /// Whether the run succeeded, but would have been stopped before it did.
    pub success_lost: bool,
}

impl WhatIf {
    /// Whether this stop would have ended a successful run before it passed.
    pub(crate) fn loses(&self, standing: Standing) -> bool {
        matches!(standing, Standing::Success | Standing::ClaimedSuccess)
            && self.stop_round.is_some()
            && !self.already_passed
    }
}

impl BrakeHistory {
    /// What the run itself used, without what a fork inherits.
    pub fn totals(&self) -> &Totals {
        &self.run_totals.own
    }

    pub(crate) fn inherited_rounds(&self) -> u32 {
        self.run_totals.inherited_rounds
    }

    pub fn what_if(&self, brakes: &Brakes) -> WhatIf {
        self.stopped_at(brakes, self.first_trip(brakes))
    }

    /// The what-if for `stop`, which is the position of a brake point and the brake that trips
    /// there.
    pub(crate) fn stopped_at(&self, brakes: &Brakes, stop: Option<(usize, Brake)>) -> WhatIf {
        let RunTotals { whole, summed, own, .. } = &self.run_totals;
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
        // A cost known only for the whole run is split in proportion to the calls' costs, or else
        // to their tokens.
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
        self.trip_among(brakes, 0..=usize::MAX)
    }

    /// The first trip just before one of the events at these positions.
    pub fn trip_among(&self, brakes: &Brakes, positions: RangeInclusive<usize>) -> Option<Trip> {
        let mut points = self.points.iter().filter(|point| positions.contains(&point.index));
        points.find_map(|point| Some(brakes.explain(self.check(brakes, point)?, point)))
    }

    pub(crate) fn first_trip(&self, brakes: &Brakes) -> Option<(usize, Brake)> {
        let mut points = self.points.iter().enumerate();
        points.find_map(|(at, point)| Some((at, self.check(brakes, point)?)))
    }

    #[inline]
    fn check(&self, brakes: &Brakes, point: &BrakePoint) -> Option<Brake> {
        brakes
            .check(&point.inputs, |round: u32| self.overlaps.get(round as usize).copied().flatten())
    }
}

/// `total`, scaled by the share of `summed` that is left after `spent`.
fn remainder(total: Option<f64>, summed: Option<f64>, spent: Option<f64>) -> Option<f64> {
    let (total, summed) = total.zip(summed)?;
    let left = summed - spent.unwrap_or(0.0);
    if total == summed { Some(left) } else { (summed > 0.0).then(|| total * left / summed) }
}
