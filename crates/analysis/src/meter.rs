//! Reads events round by round, and computes each round's metrics and each brake point.

use std::sync::Arc;

use loopscope_trace::{Body, Event, RunHeader};

use crate::agents::{Actor, AgentRegistry};
use crate::brakes::{Clock, RepeatCounts, Streaks};
use crate::effects::CallReading;
use crate::ledger::Tally;
use crate::state::{RoundChanges, StateTracker};
use crate::text::overlap::Overlap;
use crate::{
    AgentOverlap, BrakeHistory, BrakeInputs, BrakePoint, CostBasis, Escalation, EscalationLevels,
    RoundMetrics, StateBasis,
};

/// What is known of one event.
#[derive(Clone, Debug)]
pub(crate) struct EventFacts {
    pub actor: Actor,
    pub tally: Tally,
    pub escalation: Option<Escalation>,
    pub reading: Option<Arc<CallReading>>,
    pub round: u32,
    /// If brakes are checked before the event: the round that it would belong to.
    pub brake_round: Option<u32>,
}

/// Which metrics the run has data for. The others are `None`. A later event can change this for all
/// rounds.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Availability {
    state: StateBasis,
    escalations: bool,
    model_calls: bool,
}

/// The parts of a round's figures that depend on [`Availability`].
#[derive(Clone, Copy, Debug, Default)]
struct RawCounts {
    changes: RoundChanges,
    levels: EscalationLevels,
}

impl RawCounts {
    fn fill_in(&self, availability: Availability, metrics: &mut RoundMetrics) {
        let changes = self.changes.under(availability.state);
        metrics.state_change_rate = changes.map(|it| it.rate());
        metrics.state_changes = changes.map(|it| it.changed);
        metrics.novel_changes = changes.map(|it| it.novel);
        metrics.keys_touched = changes.map(|it| it.touched);
        metrics.escalation_levels = Some(self.levels).filter(|_| availability.escalations);
        metrics.escalations = metrics.escalation_levels.map(|levels| levels.escalations());
        if availability.model_calls && metrics.totals.model_calls == 0 {
            (metrics.totals.cost_usd, metrics.totals.cost_basis) = (Some(0.0), CostBasis::Recorded);
        }
    }
}

#[derive(Clone, Debug, Default)]
struct OpenRound {
    number: u32,
    tally: Tally,
    levels: EscalationLevels,
    context_tokens: Option<u64>,
    score: Option<f64>,
    passed: Option<bool>,
}

#[derive(Clone, Debug)]
pub(crate) struct Meter {
    /// From round 0 on. The last is the open round, as of the last `refresh`.
    pub rounds: Vec<RoundMetrics>,
    pub history: BrakeHistory,
    pub run: Tally,
    /// One for each closed round.
    raw_counts: Vec<RawCounts>,
    availability: Availability,
    open: OpenRound,
    state: StateTracker,
    overlap: Overlap,
    streaks: Streaks,
    repeats: RepeatCounts,
    clock: Clock,
    escalations: u32,
    ever_passed: bool,
    last_check_passed: bool,
    /// The round of the latest model call or message that had a brake point, and that round's
    /// tokens.
    last_worked: (u32, Option<u64>),
}

impl Meter {
    pub fn new(header: &RunHeader, ignored_keys: &[String]) -> Self {
        Self {
            rounds: vec![RoundMetrics::default()],
            history: BrakeHistory::default(),
            run: Tally::default(),
            raw_counts: Vec::new(),
            availability: Availability::default(),
            open: OpenRound::default(),
            state: StateTracker::new(ignored_keys),
            overlap: Overlap::default(),
            streaks: Streaks::default(),
            repeats: RepeatCounts::default(),
            clock: Clock::new(header),
            escalations: 0,
            ever_passed: false,
            last_check_passed: false,
            last_worked: (0, None),
        }
    }

    pub fn open_round(&self) -> u32 {
        self.open.number
    }

    pub fn state_basis(&self) -> StateBasis {
        self.state.basis
    }

    /// Adds one event, whose round is the open one or a later one.
    pub fn add(
        &mut self,
        index: usize,
        event: &Event,
        facts: &EventFacts,
        registry: &AgentRegistry,
    ) {
        if let Some(round) = facts.brake_round {
            let point = self.brake_point(index, event, round);
            self.history.points.push(point);
        }
        if facts.round > self.open.number {
            self.advance(facts.round, registry);
        }
        self.clock.add(index, event);
        self.run.add(&facts.tally);
        self.open.tally.add(&facts.tally);
        self.open.context_tokens = self.open.context_tokens.max(facts.tally.input_tokens());
        if facts.brake_round.is_some() && facts.actor.activity.is_work() {
            self.last_worked = (facts.round, self.open.tally.totals().tokens());
            self.repeats.reset_at_brake_point();
        }
        if let Some(escalation) = facts.escalation {
            let before = self.open.levels.escalations();
            self.open.levels.count(escalation);
            self.escalations += self.open.levels.escalations() - before;
        }
        if let Body::Verification(check) = &event.body {
            self.open.score = check.score.or(self.open.score);
            self.open.passed = check.passed.or(self.open.passed);
            self.last_check_passed = check.passed.unwrap_or(self.last_check_passed);
            self.ever_passed |= self.last_check_passed;
        }
        if let Some(reading) = &facts.reading {
            self.repeats.add(facts.actor.agent, reading.exchange, reading.failed);
        }
        self.overlap.add(event, facts.round, facts.actor.agent);
        self.state.add(event, facts.reading.as_deref());
        self.set_availability(Availability {
            state: self.state.basis,
            model_calls: self.availability.model_calls || event.model_call().is_some(),
            ..self.availability
        });
    }

    /// What the brakes see before `event`, which would belong to `round`.
    pub fn brake_point(&self, index: usize, event: &Event, round: u32) -> BrakePoint {
        let completed = round.max(self.open.number).saturating_sub(1);
        let mut streaks = self.streaks;
        if round > self.open.number {
            let changes = self.state.changes().under(self.availability.state);
            streaks.close(&RoundMetrics {
                round: self.open.number,
                state_changes: changes.map(|it| it.changed),
                novel_changes: changes.map(|it| it.novel),
                message_overlap: self.overlap.total.ratio(),
                score: self.open.score,
                ..RoundMetrics::default()
            });
        }
        if completed > self.open.number {
            streaks.close(&RoundMetrics { round: completed, ..RoundMetrics::default() });
        }
        let spent = self.run.totals();
        let inputs = BrakeInputs {
            rounds: completed,
            cost_usd: spent.cost_usd,
            cost_basis: spent.cost_basis,
            unpriced_calls: spent.unpriced_calls,
            tokens: spent.tokens(),
            round_tokens: self.last_worked.1,
            tool_calls: spent.tool_calls,
            elapsed_ms: self.clock.elapsed_before(index, event),
            rounds_without_progress: streaks.without_progress,
            rounds_without_novelty: streaks.without_novelty,
            rounds_without_improvement: streaks.without_improvement,
            overlap: streaks.overlap,
            same_call: self.repeats.same_call,
            same_failure: self.repeats.same_failure,
            escalations: self.escalations,
            verified: self.ever_passed,
        };
        BrakePoint {
            index,
            last_round: completed.max(self.last_worked.0),
            last_check_passed: self.last_check_passed,
            inputs,
        }
    }

    /// Brings the open round's figures up to date.
    pub fn refresh(&mut self, registry: &AgentRegistry, escalations_observable: bool) {
        self.set_availability(Availability {
            escalations: escalations_observable,
            ..self.availability
        });
        self.measure_open_round(registry);
        self.history.elapsed_ms = self.clock.elapsed_ms();
    }

    fn measure_open_round(&mut self, registry: &AgentRegistry) -> RawCounts {
        let by_agent = self.overlap.by_agent.iter().filter_map(|&(agent, share)| {
            Some(AgentOverlap { agent: registry.name(agent).to_owned(), overlap: share.ratio()? })
        });
        let mut metrics = RoundMetrics {
            round: self.open.number,
            message_overlap: self.overlap.total.ratio(),
            agent_overlap: by_agent.collect(),
            totals: self.open.tally.totals(),
            context_tokens: self.open.context_tokens,
            score: self.open.score,
            passed: self.open.passed,
            ..RoundMetrics::default()
        };
        let raw_counts = RawCounts { changes: self.state.changes(), levels: self.open.levels };
        raw_counts.fill_in(self.availability, &mut metrics);
        self.rounds[self.open.number as usize] = metrics;
        raw_counts
    }

    fn advance(&mut self, round: u32, registry: &AgentRegistry) {
        let raw_counts = self.measure_open_round(registry);
        self.close(raw_counts);
        // A recorded number can skip rounds, of which nothing is known.
        for skipped in self.open.number + 1..round {
            let mut metrics = RoundMetrics { round: skipped, ..RoundMetrics::default() };
            RawCounts::default().fill_in(self.availability, &mut metrics);
            self.rounds.push(metrics);
            self.close(RawCounts::default());
        }
        self.rounds.push(RoundMetrics::default());
        self.open = OpenRound { number: round, ..OpenRound::default() };
        self.state.begin_round();
        self.overlap.begin(round);
    }

    fn close(&mut self, raw_counts: RawCounts) {
        let metrics = &self.rounds[self.raw_counts.len()];
        self.streaks.close(metrics);
        self.history.overlaps.push(metrics.message_overlap);
        self.raw_counts.push(raw_counts);
    }

    fn set_availability(&mut self, availability: Availability) {
        if std::mem::replace(&mut self.availability, availability) == availability {
            return;
        }
        self.streaks = Streaks::default();
        for (raw_counts, metrics) in self.raw_counts.iter().zip(&mut self.rounds) {
            raw_counts.fill_in(availability, metrics);
            self.streaks.close(metrics);
        }
    }
}
