//! 95% intervals for figures over runs, where trials of one task count as one piece of evidence.

use std::collections::BTreeMap;

use serde::Serialize;
use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::stats_tests::{Alternative, fishers_exact};
use ts_rs::TS;

const Z: f64 = 1.959_964;
const RESAMPLES: usize = 2000;
/// Fixed, so that the same runs give the same interval.
const SEED: u64 = 1;

/// A figure with its 95% interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, TS)]
pub struct Interval {
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

impl Interval {
    /// For a share that was seen in `count` independent trials.
    pub fn of_share(value: f64, count: usize) -> Self {
        let (low, high) = wilson(value, count as f64);
        Self { value, low, high }
    }

    pub fn excludes_zero(self) -> bool {
        self.low > 0.0 || self.high < 0.0
    }
}

/// The share of trials that are hits, each given with its task.
///
/// It is the wider of Wilson's interval, which holds when there are few hits or none, and the
/// bootstrap's, which holds when the trials of a task go alike.
pub fn rate_interval<'a>(trials: impl IntoIterator<Item = (&'a str, bool)>) -> Option<Interval> {
    let tasks = by_task(trials.into_iter().map(|(task, hit)| (task, u8::from(hit).into(), 1.0)));
    let resampled = bootstrap(&tasks)?;
    let (low, high) = wilson(resampled.value, tasks.iter().map(|task| task.1).sum());
    Some(Interval { low: resampled.low.min(low), high: resampled.high.max(high), ..resampled })
}

/// Wilson's interval for a rate that was seen in `count` independent trials.
pub(super) fn wilson(rate: f64, count: f64) -> (f64, f64) {
    let spread = Z * Z / count;
    let centre = (rate + spread / 2.0) / (1.0 + spread);
    let half = (spread * (rate * (1.0 - rate) + spread / 4.0)).sqrt() / (1.0 + spread);
    ((centre - half).max(0.0), (centre + half).min(1.0))
}

/// The mean of amounts, each given with its task. The trials of a lone task are resampled instead.
pub fn mean_interval<'a>(values: impl IntoIterator<Item = (&'a str, f64)>) -> Option<Interval> {
    let values: Vec<_> = values.into_iter().map(|(task, value)| (task, value, 1.0)).collect();
    let groups = match by_task(values.iter().copied()) {
        tasks if tasks.len() > 1 => tasks,
        _ => values.iter().map(|it| (it.1, it.2)).collect(),
    };
    let Interval { value, low, high } = bootstrap(&groups)?;
    let stretch = small_sample_stretch(groups.len());
    let low = (value - (value - low) * stretch).max(0.0);
    Some(Interval { value, low, high: value + (high - value) * stretch })
}

/// Experiments are small, and a bootstrap of a few groups is too narrow by about Student's t over z.
fn small_sample_stretch(groups: usize) -> f64 {
    let freedom = groups.saturating_sub(1).max(1) as f64;
    let t = StudentsT::new(0.0, 1.0, freedom).map_or(Z, |it| it.inverse_cdf(0.975));
    t / Z * (1.0 + 1.0 / freedom).sqrt()
}

/// How often luck alone would favour the first group at least this much: Fisher's exact test, one
/// sided. Each group is given as its successes and its size.
pub fn chance_of_lead(first: (u32, u32), second: (u32, u32)) -> Option<f64> {
    let table = [first.0, first.1 - first.0, second.0, second.1 - second.0];
    fishers_exact(&table.map(u64::from), Alternative::Greater).ok()
}

/// The sum of the parts over the sum of the wholes, from `(task, part, whole)`.
pub(super) fn ratio_interval<'a>(
    terms: impl IntoIterator<Item = (&'a str, f64, f64)>,
) -> Option<Interval> {
    bootstrap(&by_task(terms))
}

fn by_task<'a>(terms: impl IntoIterator<Item = (&'a str, f64, f64)>) -> Vec<(f64, f64)> {
    let mut tasks: BTreeMap<&str, (f64, f64)> = BTreeMap::new();
    for (task, part, whole) in terms {
        let sums = tasks.entry(task).or_default();
        *sums = (sums.0 + part, sums.1 + whole);
    }
    tasks.into_values().collect()
}

fn bootstrap(groups: &[(f64, f64)]) -> Option<Interval> {
    let value = ratio(groups.iter().copied())?;
    let mut random = fastrand::Rng::with_seed(SEED);
    let count = groups.len() as u32;
    let resample = |_| ratio((0..count).map(|_| groups[random.u32(..count) as usize]));
    let mut ratios: Vec<f64> = (0..RESAMPLES).filter_map(resample).collect();
    ratios.sort_by(f64::total_cmp);
    let tail = ratios.len() / 40;
    let (low, high) = (ratios.get(tail)?, ratios.get(ratios.len() - 1 - tail)?);
    Some(Interval { value, low: low.min(value), high: high.max(value) })
}

fn ratio(terms: impl Iterator<Item = (f64, f64)>) -> Option<f64> {
    let (part, whole) = terms.fold((0.0, 0.0), |sum, term| (sum.0 + term.0, sum.1 + term.1));
    (whole > 0.0).then(|| part / whole)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_fishers_tea_tasting() {
        let is = |first, second, chance: f64| {
            assert!((chance_of_lead(first, second).unwrap() - chance).abs() < 1e-12);
        };
        is((4, 4), (0, 4), 1.0 / 70.0);
        is((3, 4), (1, 4), 17.0 / 70.0);
        is((0, 3), (2, 3), 1.0);
        is((2, 2), (1, 3), 0.3);
    }

    #[test]
    fn small_samples_are_stretched_by_the_tabled_t() {
        for (freedom, t) in [(1, 12.706), (2, 4.303), (10, 2.228), (100, 1.984)] {
            let expected = t / Z * (1.0 + 1.0 / freedom as f64).sqrt();
            assert!((small_sample_stretch(freedom + 1) - expected).abs() < 1e-3);
        }
    }
}
