//! The limits against a runaway that every recommendation has.

use super::readings::{limit_above, peaks, single};
use super::{Case, Standing};
use crate::Brakes;

/// The bounds lie this far beyond the largest run that has to fit.
const HEADROOM: f64 = 1.5;
/// The bounds that every recommendation has: the setting, its least value, and its value where the
/// runs have no reading. Without a least value, a few short runs would give a hair trigger.
const BOUNDS: [(&str, f64, f64); 4] = [
    ("max_rounds", 10.0, 50.0),
    ("deadline", 120.0, 1800.0),
    ("max_round_tokens", 20_000.0, 200_000.0),
    ("max_cost", 0.1, 5.0),
];
const LEAST_TOKENS: f64 = 50_000.0;

pub(super) fn bounds_of_successes(cases: &[&Case]) -> Brakes {
    bounds(cases, |it| matches!(it, Standing::Success | Standing::ClaimedSuccess))
}

/// Limits that leave room for the runs that `must_fit`, or for all if none of those has a reading.
pub(super) fn bounds(cases: &[&Case], must_fit: fn(Standing) -> bool) -> Brakes {
    let limit = |key: &str, least: f64| {
        let highest = |fits: fn(Standing) -> bool| {
            let fitting = cases.iter().filter(|case| fits(case.standing));
            fitting.filter_map(|case| size(key, case)).reduce(f64::max)
        };
        let highest = highest(must_fit).or_else(|| highest(|_| true));
        highest.map(|highest| limit_above(key, highest * HEADROOM).max(least))
    };
    let bounds =
        BOUNDS.map(|(key, least, default)| single(key, limit(key, least).unwrap_or(default)));
    // `max_cost` does nothing for a model without a price.
    let is_unpriced = cases.iter().any(|case| case.gates.totals().cost_usd.is_none());
    let tokens = limit("max_tokens", LEAST_TOKENS).filter(|_| is_unpriced);
    let bounds = bounds.into_iter().chain([tokens.and_then(|it| single("max_tokens", it))]);
    bounds.flatten().fold(Brakes::default(), |all, bound| all.or(&bound))
}

/// A run's highest reading or, where a run states only its totals, what a live brake would read.
fn size(key: &str, case: &Case) -> Option<f64> {
    let totals = case.gates.totals();
    let total = match key {
        "max_cost" => totals.cost_usd,
        "max_tokens" => totals.tokens().map(|tokens| tokens as f64),
        _ => None,
    };
    peaks(key, [case]).pop().or(total.filter(|&total| total > 0.0))
}
