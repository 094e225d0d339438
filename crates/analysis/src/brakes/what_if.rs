//! Where brakes would have stopped a recorded run, and what that would have saved.

use loopscope_trace::EndStatus;
use serde::Serialize;
use ts_rs::TS;

use super::{Brake, Brakes, Gauges, Trip};
use crate::ledger::round_dollars;
use crate::{CostBasis, Outcome, Totals};

/// A moment at which brakes are asked: before a model call, or a message where there are none.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Gate {
    /// The position of the event that follows the gate.
    pub index: usize,
    /// The last round that ran before it.
    pub last_round: u32,
    /// Whether the latest check had passed.
    pub passing: bool,
    pub gauges: Gauges,
}

/// All that what-ifs need of a run. It is small, so it can be kept for many runs.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Gates {
    pub(crate) gates: Vec<Gate>,
    /// The message overlap of each closed round, from round 0.
    pub(crate) overlaps: Vec<Option<f64>>,
    pub(crate) elapsed_ms: Option<f64>,
    totals: Totals,
    /// The sum over the calls, which differs from `totals` where the run's `end` has its own.
    summed: Totals,
    outcome: Option<Outcome>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, TS)]
#[non_exhaustive]
pub struct WhatIf {
    /// The last round that would have run, or `None` if no brake trips.
    pub stop_round: Option<u32>,
    pub brake: Option<Brake>,
    /// The position of the first event that would not have happened.
    pub stop_index: Option<usize>,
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

impl Gates {
    /// What the whole run used.
    pub fn totals(&self) -> &Totals {
        &self.totals
    }

    pub fn what_if(&self, brakes: &Brakes) -> WhatIf {
        self.stopped_at(self.first_trip(brakes))
    }

    /// What follows from a stop by a brake at the gate with this position.
    pub(crate) fn stopped_at(&self, stop: Option<(usize, Brake)>) -> WhatIf {
        let Some((gate, brake)) = stop.map(|(at, brake)| (&self.gates[at], brake)) else {
            return WhatIf {
                stop_round: None,
                brake: None,
                stop_index: None,
                saved_usd: Some(0.0),
                saved_tokens: Some(0),
                saved_ms: Some(0.0),
                cost_basis: self.totals.cost_basis,
                already_passed: false,
                success_lost: false,
            };
        };
        let (gauges, summed) = (&gate.gauges, &self.summed);
        let as_float = |tokens: Option<u64>| tokens.map(|tokens| tokens as f64);
        let tokens = [self.totals.tokens(), summed.tokens(), gauges.tokens].map(as_float);
        // A cost known only for the whole run is shared out by the calls' costs, or their tokens.
        let saved_usd = remainder(self.totals.cost_usd, summed.cost_usd, gauges.cost_usd)
            .or_else(|| remainder(self.totals.cost_usd, tokens[1], tokens[2]));
        let succeeded = self.outcome.as_ref().is_some_and(|it| it.status == EndStatus::Succeeded);
        WhatIf {
            stop_round: Some(gate.last_round),
            brake: Some(brake),
            stop_index: Some(gate.index),
            saved_usd: saved_usd.map(round_dollars),
            saved_tokens: remainder(tokens[0], tokens[1], tokens[2]).map(|it| it.round() as u64),
            saved_ms: self.elapsed_ms.zip(gauges.elapsed_ms).map(|(all, so_far)| all - so_far),
            cost_basis: match saved_usd {
                None => CostBasis::Unknown,
                Some(_) if self.totals.cost_usd == summed.cost_usd => summed.cost_basis,
                Some(_) => CostBasis::Estimated,
            },
            already_passed: gate.passing,
            success_lost: succeeded && !gate.passing,
        }
    }

    /// The stop as a live run would have recorded it.
    pub fn trip(&self, brakes: &Brakes) -> Option<Trip> {
        self.first_trip(brakes).map(|(at, brake)| brakes.explain(brake, &self.gates[at]))
    }

    pub(crate) fn first_trip(&self, brakes: &Brakes) -> Option<(usize, Brake)> {
        let mut gates = self.gates.iter().enumerate();
        gates.find_map(|(at, gate)| Some((at, brakes.check(&gate.gauges, &self.overlaps)?)))
    }

    pub(crate) fn finish(&mut self, totals: Totals, summed: Totals, outcome: Option<Outcome>) {
        (self.totals, self.summed, self.outcome) = (totals, summed, outcome);
    }
}

/// The part of `total` that is left when `spent` of `summed` is gone.
fn remainder(total: Option<f64>, summed: Option<f64>, spent: Option<f64>) -> Option<f64> {
    let (total, summed) = total.zip(summed)?;
    let left = summed - spent.unwrap_or(0.0);
    if total == summed { Some(left) } else { (summed > 0.0).then(|| total * left / summed) }
}
