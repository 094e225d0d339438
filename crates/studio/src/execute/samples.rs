//! The same fork made several times, beside forks that change nothing.

use loopscope_analysis::SuccessCount;
use loopscope_trace::OutcomeBasis;
use serde::Serialize;

use crate::Summary;

#[derive(Clone, Debug, Serialize)]
pub struct Trial {
    pub runs: Vec<Summary>,
    pub controls: Vec<Summary>,
    pub changed: Tally,
    pub unchanged: Tally,
    /// How often luck alone would favour the change at least as much (Fisher's exact test, one
    /// sided). `None` unless both groups have a success rate.
    pub p_value: Option<f64>,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Tally {
    pub runs: u32,
    /// How many of them a check judged.
    pub verified: u32,
    /// Those, and the ones that broke or that a brake stopped.
    pub judged: u32,
    pub passed: u32,
    pub success_rate: Option<f64>,
    pub mean_rounds: Option<f64>,
}

impl Tally {
    fn of(runs: &[Summary]) -> Self {
        let verified = runs.iter().filter(|run| run.outcome_basis == OutcomeBasis::Verified);
        let count = SuccessCount::of(runs.iter().map(|run| (run.standing(), run.outcome_basis)));
        let rounds: f64 = runs.iter().map(|run| f64::from(run.rounds)).sum();
        Self {
            runs: runs.len() as u32,
            judged: count.judged,
            passed: count.successes,
            success_rate: count.rate(),
            verified: verified.count() as u32,
            mean_rounds: (!runs.is_empty()).then(|| rounds / runs.len() as f64),
        }
    }
}

impl Trial {
    pub fn new(runs: Vec<Summary>, controls: Vec<Summary>) -> Self {
        let (changed, unchanged) = (Tally::of(&runs), Tally::of(&controls));
        let can_compare = changed.success_rate.and(unchanged.success_rate).is_some();
        let groups = [changed, unchanged].map(|it| (it.passed, it.judged));
        Self {
            p_value: can_compare.then(|| chance_of_lead(groups[0], groups[1])),
            runs,
            controls,
            changed,
            unchanged,
        }
    }
}

/// The chance that the first group gets at least its passes if all passes are dealt at random.
/// Each group is given as its passes and its size.
fn chance_of_lead((passed, size): (u32, u32), (other_passed, other_size): (u32, u32)) -> f64 {
    let choose = |n: u32, k: u32| {
        (0..k).map(|i| f64::from(n.saturating_sub(i)) / f64::from(i + 1)).product::<f64>()
    };
    let passes = passed + other_passed;
    let ways =
        (passed..=size.min(passes)).map(|own| choose(size, own) * choose(other_size, passes - own));
    (ways.sum::<f64>() / choose(size + other_size, passes)).min(1.0)
}

#[cfg(test)]
mod tests {
    use super::chance_of_lead;

    #[test]
    fn matches_fishers_tea_tasting() {
        assert!((chance_of_lead((4, 4), (0, 4)) - 1.0 / 70.0).abs() < 1e-12);
        assert!((chance_of_lead((3, 4), (1, 4)) - 17.0 / 70.0).abs() < 1e-12);
        assert!((chance_of_lead((0, 3), (2, 3)) - 1.0).abs() < 1e-12);
    }
}
