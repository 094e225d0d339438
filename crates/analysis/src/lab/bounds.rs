//! The upper limits that every recommendation includes, to stop a runaway run.

use super::coverage::is_enough;
use super::peaks::{limit_above, peaks, single};
use super::{Case, Standing};
use crate::Brakes;

/// Each bound is this many times the largest value among the runs that must fit.
const HEADROOM: f64 = 1.5;
/// Each bound's setting, its minimum, and its default for when too few runs record the value.
/// Without a minimum, a few short runs would give a limit that trips far too early.
const BOUNDS: [(&str, f64, f64); 4] = [
    ("max_rounds", 10.0, 50.0),
    ("deadline", 120.0, 1800.0),
    ("max_round_tokens", 20_000.0, 200_000.0),
    ("max_cost", 0.1, 5.0),
];
/// The same for `max_tokens`, which stands in for `max_cost` where a run has no price.
const TOKEN_BOUND: (&str, f64, f64) = ("max_tokens", 50_000.0, 2_000_000.0);

pub(super) fn bounds_of_successes(cases: &[&Case]) -> Brakes {
    bounds(cases, |it| matches!(it, Standing::Success | Standing::ClaimedSuccess))
}

/// Limits that leave room for the runs that `must_fit`, or for all runs if there are no such runs.
pub(super) fn bounds(cases: &[&Case], must_fit: fn(Standing) -> bool) -> Brakes {
    let has_any = cases.iter().any(|case| must_fit(case.standing));
    let fitting: Vec<_> = cases.iter().filter(|case| !has_any || must_fit(case.standing)).collect();
    let bound = |(key, least, default): (&str, f64, f64)| {
        let sizes: Vec<f64> = fitting.iter().filter_map(|case| size(key, case)).collect();
        // A few values can raise a bound, but do not show that a lower one is safe.
        let floor = if is_enough(sizes.len(), fitting.len()) { least } else { default };
        let highest = sizes.into_iter().reduce(f64::max);
        single(key, highest.map_or(floor, |it| limit_above(key, it * HEADROOM).max(floor)))
    };
    let needs_tokens = cases.iter().any(|case| case.history.totals().cost_usd.is_none())
        && cases.iter().any(|case| size(TOKEN_BOUND.0, case).is_some());
    let bounds = BOUNDS.into_iter().chain(needs_tokens.then_some(TOKEN_BOUND));
    bounds.filter_map(bound).fold(Brakes::default(), |all, bound| all.or(&bound))
}

/// The highest value that the setting saw in a run or, if its brake points have none, the run's
/// total.
fn size(key: &str, case: &Case) -> Option<f64> {
    let totals = case.history.totals();
    let total = match key {
        "max_cost" => totals.cost_usd,
        "max_rounds" => Some(case.rounds.into()),
        "max_tokens" => totals.tokens().map(|tokens| tokens as f64),
        _ => None,
    };
    peaks(key, [case]).pop().or(total.filter(|&total| total > 0.0))
}
