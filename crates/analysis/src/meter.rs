//! Reads events round by round, and counts what each round did and each brake point sees.

mod measures;

use loopscope_trace::{Body, Event};
use serde::{Deserialize, Serialize};

use self::measures::Availability;
pub(crate) use self::measures::{Measures, RoundCounts};
use crate::analysis::{EventFacts, EventRound};
use crate::brakes::{Clock, RepeatCounts, Streaks};
use crate::ledger::Bill;
use crate::paged::Paged;
use crate::state::StateTracker;
use crate::text::overlap::Overlap;
use crate::{BrakeInputs, BrakePoint, Tally, TestCounts};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Meter {
    run: Tally,
    since_brake_point: Bill,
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
    pub fn new(clock: Clock, ignored_keys: &[String]) -> Self {
        Self {
            run: Tally::default(),
            since_brake_point: Bill::default(),
            state: StateTracker::new(ignored_keys),
            overlap: Overlap::default(),
            streaks: Streaks::default(),
            repeats: RepeatCounts::default(),
            clock,
            escalations: 0,
            ever_passed: false,
            last_check_passed: false,
            last_worked: (0, None),
        }
    }

    /// Adds one event, whose round is the open one or a later one.
    pub fn add(
        &mut self,
        out: &mut Measures,
        index: usize,
        event: &Event,
        facts: &EventFacts,
        EventRound { round, brake_round }: EventRound,
    ) {
        if let Some(round) = brake_round {
            let point = self.brake_point(out, index, event, round);
            out.points.push((point, std::mem::take(&mut self.since_brake_point)));
        }
        if round > out.last_round() {
            self.begin_round(out, round);
        }
        out.order.push(index as u32);
        let open = &mut out.open;
        self.clock.add(index, event);
        self.run.add(&facts.tally);
        self.since_brake_point.add(&facts.tally.bill);
        open.tally.add(&facts.tally);
        open.context_tokens = open.context_tokens.max(facts.tally.input_tokens());
        if brake_round.is_some() && facts.actor.activity.is_work() {
            self.last_worked = (round, open.tally.counts.tokens());
            self.repeats.reset_at_brake_point();
        }
        if let Some(escalation) = facts.escalation {
            let before = open.levels.escalations();
            open.levels.count(escalation);
            self.escalations += open.levels.escalations() - before;
        }
        if let Body::Verification(check) = &event.body {
            open.score = check.score.or(open.score);
            open.passed = check.passed.or(open.passed);
            self.last_check_passed = check.passed.unwrap_or(self.last_check_passed);
            self.ever_passed |= self.last_check_passed;
        }
        if let Some(reading) = &facts.reading {
            self.repeats.add(facts.actor.agent, reading.exchange, reading.failed);
            open.tests = TestCounts::of(reading).or(open.tests);
            out.last_check = reading.checks().next().map(|_| index).or(out.last_check);
        }
        self.overlap.add(event, round, facts.actor.agent);
        self.state.add(event, facts.reading.as_deref());
        let model_calls = out.availability.model_calls || event.model_call().is_some();
        let has_new_basis = out.availability.state != self.state.basis;
        out.availability =
            Availability { state: self.state.basis, model_calls, ..out.availability };
        if has_new_basis {
            self.count_changes_again(out);
        }
    }

    /// What the brakes see before `event`, which would belong to `round`. It has no cost yet.
    pub fn brake_point(
        &self,
        measures: &Measures,
        index: usize,
        event: &Event,
        round: u32,
    ) -> BrakePoint {
        let (open, basis) = (measures.last_round(), self.state.basis);
        let completed = round.max(open).saturating_sub(1);
        let mut streaks = self.streaks;
        if round > open {
            let so_far = RoundCounts {
                changes: self.state.changes(),
                overlap: self.overlap.total.ratio(),
                score: measures.open.score,
                ..RoundCounts::default()
            };
            streaks.close(open, &so_far, basis);
        }
        if completed > open {
            streaks.close(completed, &RoundCounts::default(), basis);
        }
        let inputs = BrakeInputs {
            rounds: completed,
            tokens: self.run.counts.tokens(),
            round_tokens: self.last_worked.1,
            tool_calls: self.run.counts.tool_calls,
            elapsed_ms: self.clock.elapsed_before(index, event),
            rounds_without_progress: streaks.without_progress,
            rounds_without_novelty: streaks.without_novelty,
            rounds_without_improvement: streaks.without_improvement,
            overlap: streaks.overlap,
            same_call: self.repeats.same_call,
            same_failure: self.repeats.same_failure,
            escalations: self.escalations,
            verified: self.ever_passed,
            ..BrakeInputs::default()
        };
        BrakePoint {
            index,
            last_round: completed.max(self.last_worked.0),
            last_check_passed: self.last_check_passed,
            inputs,
        }
    }

    /// Brings the open round's counts up to date.
    pub fn refresh(&self, out: &mut Measures, escalations_observable: bool) {
        out.availability.escalations = escalations_observable;
        out.elapsed_ms = self.clock.elapsed_ms();
        self.count_open_round(&mut out.open);
    }

    fn count_open_round(&self, open: &mut RoundCounts) {
        let by_agent = self.overlap.by_agent.iter();
        open.agent_overlap = by_agent.filter_map(|it| Some((it.0, it.1.ratio()?))).collect();
        (open.overlap, open.changes) = (self.overlap.total.ratio(), self.state.changes());
    }

    fn begin_round(&mut self, out: &mut Measures, round: u32) {
        self.count_open_round(&mut out.open);
        // A recorded number can skip rounds, of which nothing is known.
        for number in out.last_round()..round {
            let next = RoundCounts { first_place: out.order.len(), ..RoundCounts::default() };
            let closed = std::mem::replace(&mut out.open, next);
            self.streaks.close(number, &closed, self.state.basis);
            out.closed.push(closed);
        }
        out.add_stretches();
        self.state.begin_round();
        self.overlap.begin(round);
    }

    /// The basis of the state changes at most three times in a run, and nearly always early.
    fn count_changes_again(&mut self, out: &mut Measures) {
        self.streaks = Streaks::default();
        for (number, round) in (0..).zip(out.closed.iter()) {
            self.streaks.close(number, round, self.state.basis);
        }
        out.stretches = Paged::default();
        out.add_stretches();
    }
}
