//! The values that brakes compare with their limits, and the counters behind them.

use foldhash::HashMap;
use loopscope_trace::{Event, Origin, RunHeader, Timestamp};
use serde::{Deserialize, Serialize};

use crate::agents::AgentId;
use crate::effects::Exchange;
use crate::meter::RoundCounts;
use crate::{CostBasis, StateBasis};

/// A run's figures at a brake point. They do not depend on which brakes are set.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct BrakeInputs {
    /// Completed rounds.
    pub rounds: u32,
    pub cost_usd: Option<f64>,
    pub cost_basis: CostBasis,
    pub unpriced_calls: u32,
    pub tokens: Option<u64>,
    /// The tokens of the round in which the latest call was made.
    pub round_tokens: Option<u64>,
    pub tool_calls: u32,
    pub elapsed_ms: Option<f64>,
    pub rounds_without_progress: u32,
    pub rounds_without_novelty: u32,
    pub rounds_without_improvement: u32,
    /// The message overlap of the last completed round.
    pub overlap: Option<f64>,
    /// The most consecutive repeats of one call and result since the previous brake point.
    pub same_call: u32,
    /// The most failures of any one call.
    pub same_failure: u32,
    pub escalations: u32,
    pub verified: bool,
}

/// Counts of consecutive completed rounds. An unknown state change resets its count, and a round
/// without a score leaves `without_improvement` as it is.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Streaks {
    pub without_progress: u32,
    pub without_novelty: u32,
    pub without_improvement: u32,
    pub overlap: Option<f64>,
    best_score: Option<f64>,
}

impl Streaks {
    pub fn close(&mut self, number: u32, round: &RoundCounts, basis: StateBasis) {
        if let Some(score) = round.score {
            let improved = self.best_score.is_none_or(|best| score > best);
            self.best_score = if improved { Some(score) } else { self.best_score };
            self.without_improvement = if improved { 0 } else { self.without_improvement + 1 };
        }
        if number > 0 {
            let changes = round.changes.under(basis);
            let extended = |streak: u32, changes| if changes == Some(0) { streak + 1 } else { 0 };
            self.without_progress = extended(self.without_progress, changes.map(|it| it.changed));
            self.without_novelty = extended(self.without_novelty, changes.map(|it| it.novel));
            self.overlap = round.overlap;
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct RepeatCounts {
    pub same_call: u32,
    pub same_failure: u32,
    latest_streak: u32,
    streaks: HashMap<Option<AgentId>, (Exchange, u32)>,
    failures: HashMap<u64, u32>,
}

impl RepeatCounts {
    pub fn add(&mut self, agent: Option<AgentId>, exchange: Exchange, failed: bool) {
        let streak = self.streaks.entry(agent).or_insert((exchange, 0));
        *streak = (exchange, if streak.0 == exchange { streak.1 + 1 } else { 1 });
        self.latest_streak = streak.1;
        self.same_call = self.same_call.max(streak.1);
        if failed {
            let failures = self.failures.entry(exchange.call).or_default();
            *failures += 1;
            self.same_failure = self.same_failure.max(*failures);
        }
    }

    /// Forgets a streak that has ended, so that it does not stop a fork which starts after it.
    pub fn reset_at_brake_point(&mut self) {
        self.same_call = self.latest_streak;
    }
}

/// The time that a run has taken. The wait between a recording and its fork is left out.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Clock {
    inherited_events: Option<usize>,
    in_recording: bool,
    earlier_ms: Option<f64>,
    /// In microseconds.
    span: Option<(i64, i64)>,
}

impl Clock {
    pub fn new(header: &RunHeader) -> Self {
        let inherited_events = header.parent.as_ref().map(|fork| fork.inherited_events);
        let start = header.time.filter(|_| inherited_events.is_none());
        let span = start.map(|start| (start.micros(), start.micros()));
        Self { inherited_events, in_recording: true, earlier_ms: None, span }
    }

    pub fn add(&mut self, index: usize, event: &Event) {
        self.reach(index, event);
        self.cover(event.end_time());
    }

    pub fn elapsed_before(mut self, index: usize, event: &Event) -> Option<f64> {
        self.reach(index, event);
        self.elapsed_ms()
    }

    fn reach(&mut self, index: usize, event: &Event) {
        if let Some(inherited) = self.inherited_events {
            // In a fork of a fork, the inherited events also hold the wait before the parent was
            // forked.
            let leaves_recording = self.in_recording && event.origin != Origin::Recorded;
            if index == inherited || index < inherited && leaves_recording {
                *self = Self {
                    earlier_ms: self.elapsed_ms(),
                    span: None,
                    in_recording: false,
                    ..*self
                };
            }
        }
        self.cover(event.time);
    }

    fn cover(&mut self, time: Option<Timestamp>) {
        if let Some(time) = time.map(Timestamp::micros) {
            let (start, end) = self.span.unwrap_or((time, time));
            self.span = Some((start.min(time), end.max(time)));
        }
    }

    pub fn elapsed_ms(&self) -> Option<f64> {
        let span = self.span.map(|span| <[i64; 2]>::from(span).map(Timestamp::from_micros));
        let since = span.map(|[start, end]| end.millis_since(start));
        since.map(|since| since + self.earlier_ms.unwrap_or(0.0)).or(self.earlier_ms)
    }
}
