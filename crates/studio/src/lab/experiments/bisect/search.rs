//! Which snapshot to fork from next, and what the forks so far allow one to say.
//!
//! One fork that passes proves that its snapshot can be saved. Forks that fail prove nothing, so
//! the search always starts from the last pass, whatever failed before it.

use std::collections::BTreeSet;

use loopscope_replay::ForkRequest;
use serde::{Deserialize, Serialize};

use super::BisectSnapshot;

/// Failures rule a snapshot out once luck would give them less often than this.
const LEAST_CHANCE: f64 = 0.05;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(in crate::lab::experiments) struct Search {
    pub run: String,
    /// What every fork asks, but for its point.
    pub fork: ForkRequest,
    pub from: u32,
    pub to: u32,
    pub samples: usize,
    pub added: BTreeSet<u32>,
    pub skipped: BTreeSet<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Step {
    /// Have this many finished forks from the snapshot.
    Sample {
        at: u32,
        samples: usize,
    },
    /// Its forks have ended, and none has a verdict.
    Undecided(u32),
    Done,
}

/// `tried` is always in the order of the run.
impl Search {
    pub(super) fn covers(&self, at: u32) -> bool {
        (self.from..=self.to).contains(&at)
    }

    pub(super) fn fork_at(&self, at: u32) -> ForkRequest {
        ForkRequest { at: Some(at), ..self.fork.clone() }
    }

    /// The last snapshot with a pass, and the first after it that has only failures.
    pub(super) fn bounds(tried: &[BisectSnapshot]) -> (Option<u32>, Option<u32>) {
        let saved = tried.iter().rfind(|it| it.passed > 0).map(|it| it.at);
        (saved, tried.iter().find(|it| Some(it.at) > saved && it.failed > 0).map(|it| it.at))
    }

    pub(super) fn next(&self, tried: &[BisectSnapshot]) -> Step {
        let (saved, lost) = Self::bounds(tried);
        let sample = |at: u32, samples: usize| Step::Sample { at, samples };
        let is_wanted = |at: &u32| !self.skipped.contains(at);
        let find = |at: u32| tried.iter().find(|it| it.at == at);
        let lacks = |at: u32, samples: usize| {
            find(at).is_none_or(|it| it.planned < samples || !it.open_trials.is_empty())
        };
        // Forks from before the last pass could not change the answer.
        let later = tried.iter().map(|it| it.at).filter(|&at| Some(at) > saved);
        let mut begun = later.chain(self.added.iter().copied()).filter(is_wanted);
        if let Some(at) = begun.find(|&at| lacks(at, self.samples)) {
            return sample(at, self.samples);
        }
        let gap = saved.map_or(self.from, |at| at + 1)..lost.unwrap_or(self.to + 1);
        let gap: Vec<u32> = gap.filter(is_wanted).collect();
        if let Some(&at) = gap.iter().find(|&&at| find(at).is_some()) {
            return Step::Undecided(at);
        }
        if let Some(&at) = gap.get(gap.len() / 2) {
            return sample(at, self.samples);
        }
        // Bad luck at any snapshot makes the search end just before it, so that is where more
        // samples tell most.
        let unconfirmed = lost.filter(|at| is_wanted(at) && lacks(*at, 2 * self.samples));
        unconfirmed.map_or(Step::Done, |at| sample(at, 2 * self.samples))
    }

    /// The snapshots of the longest search. Each is the earliest that its step can have, and so
    /// has the most left to redo.
    pub(super) fn dearest_path(&self) -> Vec<u32> {
        let halves = std::iter::successors(Some(self.to - self.from + 1), |it| Some(it / 2));
        halves.take_while(|&count| count > 0).map(|count| self.from + count / 2).collect()
    }

    /// The last snapshot that the failures do not rule out.
    ///
    /// If the run could be saved up to some snapshot, at one unknown rate, the failures up to there
    /// were luck. Laplace's rule of succession gives the chance of each, from the forks before it.
    pub(super) fn latest_possible(&self, tried: &[BisectSnapshot]) -> Option<u32> {
        let saved = Self::bounds(tried).0?;
        let (before, after) = tried.split_at(tried.partition_point(|it| it.at <= saved));
        let passed: f64 = before.iter().map(|it| it.passed as f64).sum();
        let mut failed: f64 = before.iter().map(|it| it.failed as f64).sum();
        let mut chance = 1.0;
        for snapshot in after {
            for _ in 0..snapshot.failed {
                chance *= (failed + 1.0) / (passed + failed + 2.0);
                failed += 1.0;
            }
            if chance < LEAST_CHANCE {
                return Some(snapshot.at - 1);
            }
        }
        Some(self.to)
    }
}
