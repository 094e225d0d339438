//! What the meter has found: each round's counts, their sums for zooming out, and the brake points.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::agents::AgentId;
use crate::ledger::Bill;
use crate::paged::{Column, Paged};
use crate::state::RoundChanges;
use crate::{BrakePoint, EscalationLevels, StateBasis, Stretch, Tally, TestCounts};

/// Which metrics the run has data for. The others are `None`. A later event can change this for all
/// rounds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Availability {
    pub state: StateBasis,
    pub escalations: bool,
    pub model_calls: bool,
}

/// A round's counts. They become its metrics once the prices and the [`Availability`] are known.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct RoundCounts {
    /// Where its events begin in [`Measures::order`].
    pub first_place: usize,
    pub tally: Tally,
    pub changes: RoundChanges,
    pub levels: EscalationLevels,
    pub overlap: Option<f64>,
    pub agent_overlap: Vec<(AgentId, f64)>,
    pub context_tokens: Option<u64>,
    pub score: Option<f64>,
    pub passed: Option<bool>,
    pub tests: Option<TestCounts>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Measures {
    /// Positions by round, and within a round as in the trace.
    pub order: Paged<u32, 4096>,
    /// From round 0 on.
    pub closed: Paged<RoundCounts, 256>,
    pub open: RoundCounts,
    /// The closed rounds from 1 on, [`Stretch::ROUNDS`] at a time.
    pub stretches: Paged<Stretch, 128>,
    /// Each brake point, with what was spent since the one before.
    pub points: Paged<(BrakePoint, Bill), 256>,
    /// The brake point after the last event.
    pub end: Option<BrakePoint>,
    pub availability: Availability,
    pub elapsed_ms: Option<f64>,
    /// The position of the last call that ran a check.
    pub last_check: Option<usize>,
}

impl Measures {
    pub fn columns(&mut self) -> [&mut dyn Column; 4] {
        [&mut self.order, &mut self.closed, &mut self.stretches, &mut self.points]
    }

    pub fn load(&self) {
        let all: [&dyn Column; 4] = [&self.order, &self.closed, &self.stretches, &self.points];
        all.into_iter().for_each(Column::load);
    }

    /// The number of the open round.
    pub fn last_round(&self) -> u32 {
        self.closed.len() as u32
    }

    pub fn round(&self, round: u32) -> Option<&RoundCounts> {
        self.closed.get(round as usize).or((round == self.last_round()).then_some(&self.open))
    }

    /// Where the events of these rounds are in [`Self::order`].
    pub fn places_of(&self, first: u32, last: u32) -> Range<usize> {
        let start = |round| self.round(round).map_or(self.order.len(), |it| it.first_place);
        start(first)..start(last.saturating_add(1))
    }

    /// The message overlap of a closed round.
    pub fn overlap_of(&self, round: u32) -> Option<f64> {
        self.closed.get(round as usize)?.overlap
    }

    /// The sum of these rounds, added up one by one.
    pub fn sum(&self, first: u32, last: u32) -> Stretch {
        let mut sum = Stretch::before(first);
        for (number, round) in (first..=last).map_while(|it| Some((it, self.round(it)?))) {
            sum.add_round(number, round, self.availability.state);
        }
        sum
    }

    /// Makes a stretch of the closed rounds that fill one.
    pub fn add_stretches(&mut self) {
        loop {
            let done = self.stretches.len() as u32 * Stretch::ROUNDS;
            if done + Stretch::ROUNDS >= self.last_round() {
                return;
            }
            self.stretches.push(self.sum(done + 1, done + Stretch::ROUNDS));
        }
    }
}
