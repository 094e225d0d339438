//! The sum of consecutive rounds, by which a long run is shown without reading each of them.

use loopscope_trace::effect::CheckKind;
use serde::{Deserialize, Serialize};

use crate::meter::RoundCounts;
use crate::{Analysis, CallReading, StateBasis, Tally};

/// How many tests passed and failed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TestCounts {
    pub passed: Option<u32>,
    pub failed: Option<u32>,
}

impl TestCounts {
    /// Those of the call's last check that counted any tests.
    pub(crate) fn of(reading: &CallReading) -> Option<Self> {
        let tests = reading.checks().filter(|check| check.check == CheckKind::Tests);
        let mut counts = tests.map(|it| Self { passed: it.passed, failed: it.failed });
        counts.rfind(|it| it.passed > Some(0) || it.failed > Some(0))
    }
}

/// The mean over the rounds that have a figure.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Mean {
    sum: f64,
    count: u32,
}

impl Mean {
    fn of(figure: Option<f64>) -> Self {
        Self { sum: figure.unwrap_or(0.0), count: figure.is_some().into() }
    }

    fn add(&mut self, other: Self) {
        (self.sum, self.count) = (self.sum + other.sum, self.count + other.count);
    }

    pub fn get(self) -> Option<f64> {
        (self.count > 0).then(|| self.sum / f64::from(self.count))
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Stretch {
    pub first_round: u32,
    pub last_round: u32,
    pub tally: Tally,
    pub state_change_rate: Mean,
    pub message_overlap: Mean,
    pub escalations: u32,
    /// The last round that changed state, or may have.
    pub last_progress: Option<u32>,
    /// The last round whose changes did more than restore or reword state, or may have.
    pub last_novelty: Option<u32>,
    /// The counts of the last run of tests.
    pub tests: Option<TestCounts>,
    pub has_score: bool,
}

impl Stretch {
    /// How many rounds each stored stretch has.
    pub const ROUNDS: u32 = 32;

    /// An empty stretch, to which the rounds from `first_round` on are added.
    pub(crate) fn before(first_round: u32) -> Self {
        Self { first_round, last_round: first_round.saturating_sub(1), ..Self::default() }
    }

    pub(crate) fn add_round(&mut self, number: u32, round: &RoundCounts, basis: StateBasis) {
        let changes = round.changes.under(basis);
        self.last_round = number;
        self.tally.add(&round.tally);
        self.state_change_rate.add(Mean::of(changes.map(|it| it.rate())));
        self.message_overlap.add(Mean::of(round.overlap));
        self.escalations += round.levels.escalations();
        if changes.is_none_or(|it| it.changed > 0) {
            self.last_progress = Some(number);
        }
        if changes.is_none_or(|it| it.novel > 0) {
            self.last_novelty = Some(number);
        }
        self.tests = round.tests.or(self.tests);
        self.has_score |= round.score.is_some();
    }

    /// Adds the stretch that follows this one.
    pub fn add(&mut self, next: &Self) {
        self.last_round = next.last_round;
        self.tally.add(&next.tally);
        self.state_change_rate.add(next.state_change_rate);
        self.message_overlap.add(next.message_overlap);
        self.escalations += next.escalations;
        self.last_progress = next.last_progress.or(self.last_progress);
        self.last_novelty = next.last_novelty.or(self.last_novelty);
        self.tests = next.tests.or(self.tests);
        self.has_score |= next.has_score;
    }
}

impl Analysis {
    /// The sum of those of these rounds that the run has. It reads only the rounds at its ends.
    pub fn stretch(&self, first: u32, last: u32) -> Stretch {
        let (measures, last) = (&self.measures, last.min(self.last_round()));
        let stored = first.saturating_sub(1).div_ceil(Stretch::ROUNDS)..last / Stretch::ROUNDS;
        let mut stored =
            measures.stretches.range(stored.start as usize..stored.end as usize).peekable();
        let Some(next) = stored.peek() else { return measures.sum(first, last) };
        let mut sum = match next.first_round > first {
            true => measures.sum(first, next.first_round - 1),
            false => Stretch::before(first),
        };
        stored.for_each(|next| sum.add(next));
        if sum.last_round < last {
            sum.add(&measures.sum(sum.last_round + 1, last));
        }
        sum
    }

    /// All rounds from 1 on, [`Stretch::ROUNDS`] at a time.
    pub fn stretches(&self) -> impl Iterator<Item = Stretch> {
        let measures = &self.measures;
        let next = measures.stretches.len() as u32 * Stretch::ROUNDS + 1;
        let rest = (next <= self.last_round()).then(|| measures.sum(next, self.last_round()));
        measures.stretches.iter().cloned().chain(rest)
    }

    /// Whether the source can show escalations, so that seeing none means there were none.
    pub fn shows_escalations(&self) -> bool {
        self.measures.availability.escalations
    }
}
