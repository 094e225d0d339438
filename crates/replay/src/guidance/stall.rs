//! For how long a run has got nowhere, and which kind of advice that calls for.

use std::fmt;

use loopscope_analysis::{Analysis, RoundMetrics};

/// Attempts that overlap this much and change nothing are one attempt, repeated.
const SAME_ATTEMPT_OVERLAP: f64 = 0.8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Counsel {
    Consult,
    /// The advisers get the original task only.
    Reframe,
}

impl Counsel {
    pub fn name(self) -> &'static str {
        match self {
            Self::Consult => "consult",
            Self::Reframe => "reframe",
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Stall {
    /// The last rounds that made no new change, or that did not beat the best score.
    pub rounds: u32,
    /// The score at which different attempts have levelled off.
    plateau: Option<f64>,
}

impl Stall {
    pub fn of(analysis: &Analysis, completed_rounds: u32) -> Self {
        let rounds: Vec<_> =
            (1..=completed_rounds).map_while(|round| analysis.round(round)).collect();
        let idle = rounds.iter().rev().take_while(|round| round.novel_changes == Some(0)).count();
        let scored: Vec<&RoundMetrics> = rounds.iter().filter(|it| it.score.is_some()).collect();
        let best = scored.iter().filter_map(|round| round.score).reduce(f64::max);
        let since_best =
            scored.iter().position(|it| it.score == best).map_or(&[][..], |it| &scored[it + 1..]);
        let is_new = |round: &&RoundMetrics| {
            round.novel_changes.is_some_and(|changes| changes > 0)
                || round.message_overlap.is_some_and(|overlap| overlap < SAME_ATTEMPT_OVERLAP)
        };
        let is_level =
            since_best.iter().all(|it| it.score == best) && since_best.iter().any(is_new);
        // A score that is still rising is progress, whatever the state does.
        let idle = if scored.last().is_some_and(|it| it.round as usize == rounds.len()) {
            0
        } else {
            idle
        };
        Self { rounds: idle.max(since_best.len()) as u32, plateau: best.filter(|_| is_level) }
    }

    pub fn counsel(&self, always_reframes: bool) -> Counsel {
        if always_reframes || self.plateau.is_some() { Counsel::Reframe } else { Counsel::Consult }
    }
}

impl fmt::Display for Stall {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.plateau, self.rounds) {
            (Some(score), _) => {
                write!(formatter, "Different attempts have levelled off at a score of {score}.")
            }
            (None, 1) => write!(formatter, "The last round made no progress."),
            (None, rounds) => write!(formatter, "The last {rounds} rounds made no progress."),
        }
    }
}
