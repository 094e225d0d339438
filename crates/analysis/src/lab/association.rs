//! Whether something is more common in failed runs than in those that succeeded.
//!
//! Trials of one task tend to go alike, so they are less evidence than as many tasks would be.
//! Each count is discounted by the design effect that their likeness gives (Moulton's factor).

use statrs::distribution::{ContinuousCDF, Normal};

use super::intervals::{Interval, chance_of_lead, wilson};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ByOutcome {
    pub failed: u32,
    pub succeeded: u32,
}

impl ByOutcome {
    /// A run without an outcome is not counted.
    pub fn count(&mut self, passed: Option<bool>) {
        self.failed += u32::from(passed == Some(false));
        self.succeeded += u32::from(passed == Some(true));
    }

    pub fn judged(self) -> u32 {
        self.failed + self.succeeded
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Association {
    /// The share of the failed runs that have it.
    pub in_failed: Option<Interval>,
    pub in_succeeded: Option<Interval>,
    /// How often luck alone would make it this much more common in failures. It needs runs of
    /// both outcomes.
    pub chance: Option<f64>,
}

/// The outcomes of some runs, task by task.
pub struct TaskOutcomes {
    tasks: Vec<ByOutcome>,
    pub all: ByOutcome,
    /// The ordered pairs of trials that share a task: among all, the failed and the successful.
    pairs: [f64; 3],
    /// How alike the outcomes of one task's trials are.
    likeness: f64,
}

impl TaskOutcomes {
    pub fn new(tasks: Vec<ByOutcome>) -> Self {
        let sum = |count: fn(&ByOutcome) -> u32| tasks.iter().map(count).sum();
        let all = ByOutcome { failed: sum(|it| it.failed), succeeded: sum(|it| it.succeeded) };
        let pairs = |count: fn(&ByOutcome) -> u32| {
            tasks.iter().map(|it| f64::from(count(it))).map(|count| count * (count - 1.0)).sum()
        };
        let pairs = [pairs(|it| it.judged()), pairs(|it| it.failed), pairs(|it| it.succeeded)];
        let mut outcomes = Self { tasks, all, pairs, likeness: 0.0 };
        outcomes.likeness =
            outcomes.likeness_of(outcomes.tasks.iter().map(|it| it.failed).enumerate());
        outcomes
    }

    /// The correlation between two trials of one task, for something that `hits` counts by task.
    fn likeness_of(&self, hits: impl Iterator<Item = (usize, u32)> + Clone) -> f64 {
        let runs = f64::from(self.all.judged());
        let rate = hits.clone().map(|(_, count)| f64::from(count)).sum::<f64>() / runs;
        let variance = rate * (1.0 - rate);
        if !(variance > 0.0 && self.pairs[0] > 0.0) {
            return 1.0;
        }
        // The sum over all tasks of (hits - rate × trials)², from the tasks with hits alone.
        let with_hits = hits.map(|(task, count)| {
            f64::from(count)
                * (f64::from(count) - 2.0 * rate * f64::from(self.tasks[task].judged()))
        });
        let squares = rate * rate * (self.pairs[0] + runs) + with_hits.sum::<f64>();
        ((squares - runs * variance) / (variance * self.pairs[0])).clamp(0.0, 1.0)
    }

    /// `hits` has each task at most once, by its position, with those of its runs that have the
    /// thing.
    pub fn association(&self, hits: &[(usize, ByOutcome)]) -> Association {
        let likeness = self.likeness_of(hits.iter().map(|(task, runs)| (*task, runs.judged())));
        let sum = |count: fn(&ByOutcome) -> u32| hits.iter().map(|(_, runs)| count(runs)).sum();
        let failed = (sum(|it| it.failed), self.all.failed);
        let succeeded = (sum(|it| it.succeeded), self.all.succeeded);
        let rate = |(hits, runs): (u32, u32), pairs: f64| {
            let (value, runs) = (f64::from(hits) / f64::from(runs), f64::from(runs));
            let (low, high) = wilson(value, runs / (1.0 + likeness * pairs / runs));
            (runs > 0.0).then_some(Interval { value, low: low.min(value), high: high.max(value) })
        };
        let effect = 1.0 + likeness * self.likeness * self.pairs[0] / f64::from(self.all.judged());
        let discounted = |chance: f64| {
            let normal = Normal::standard();
            let z = normal.inverse_cdf(chance.clamp(f64::MIN_POSITIVE, 0.5));
            if chance < 0.5 { normal.cdf(z / effect.sqrt()) } else { chance.min(1.0) }
        };
        let has_both = failed.1 > 0 && succeeded.1 > 0;
        Association {
            in_failed: rate(failed, self.pairs[1]),
            in_succeeded: rate(succeeded, self.pairs[2]),
            chance: has_both.then(|| chance_of_lead(failed, succeeded).map_or(1.0, discounted)),
        }
    }
}

/// Holm's adjustment: for each chance, how often luck would give one as small among so many.
pub fn holm(chances: &[f64]) -> Vec<f64> {
    let mut order: Vec<usize> = (0..chances.len()).collect();
    order.sort_by(|&one, &other| chances[one].total_cmp(&chances[other]));
    let (mut adjusted, mut least) = (vec![1.0; chances.len()], 0.0_f64);
    for (rank, at) in order.into_iter().enumerate() {
        least = least.max(chances[at] * (chances.len() - rank) as f64).min(1.0);
        adjusted[at] = least;
    }
    adjusted
}

#[cfg(test)]
mod tests {
    use super::*;

    const fn runs(failed: u32, succeeded: u32) -> ByOutcome {
        ByOutcome { failed, succeeded }
    }

    /// Every failed run has the thing, and no other.
    fn chance(tasks: Vec<ByOutcome>) -> f64 {
        let hits: Vec<_> = tasks.iter().map(|it| runs(it.failed, 0)).enumerate().collect();
        TaskOutcomes::new(tasks).association(&hits).chance.unwrap()
    }

    #[test]
    fn single_trials_get_fishers_test() {
        let tasks = [[runs(1, 0); 4], [runs(0, 1); 4]].concat();
        assert!((chance(tasks) - 1.0 / 70.0).abs() < 1e-6);
    }

    #[test]
    fn many_trials_of_two_tasks_are_little_evidence() {
        assert!(chance(vec![runs(20, 0), runs(0, 20)]) > 0.05);
    }

    #[test]
    fn trials_of_one_task_that_end_differently_are_full_evidence() {
        assert!(chance(vec![runs(20, 20)]) < 1e-10);
    }

    #[test]
    fn holm_multiplies_by_the_tests_that_are_left() {
        assert_eq!(holm(&[0.04, 0.01, 0.03, 0.5]), [0.09, 0.04, 0.09, 0.5]);
    }
}
