//! The highest value that each setting saw in the runs, and limits just above those.

use serde::Serialize;
use ts_rs::TS;

use super::Case;
use crate::{BrakeInputs, Brakes};

/// The value that the setting `key` limits. A deadline's is in seconds.
fn value_of(key: &str, inputs: &BrakeInputs) -> Option<f64> {
    match key {
        "max_rounds" => Some(inputs.rounds.into()),
        "max_cost" => inputs.cost_usd,
        "max_tokens" => inputs.tokens.map(|tokens| tokens as f64),
        "max_tool_calls" => Some(inputs.tool_calls.into()),
        "max_round_tokens" => inputs.round_tokens.map(|tokens| tokens as f64),
        "deadline" => inputs.elapsed_ms.map(|millis| millis / 1e3),
        "no_progress" => Some(inputs.rounds_without_progress.into()),
        "no_novelty" => Some(inputs.rounds_without_novelty.into()),
        "no_improvement" => Some(inputs.rounds_without_improvement.into()),
        "max_overlap" => inputs.overlap,
        "same_call" => Some(inputs.same_call.into()),
        "same_failure" => Some(inputs.same_failure.into()),
        "max_escalations" => Some(inputs.escalations.into()),
        "stop_when_verified" => Some(u8::from(inputs.verified).into()),
        _ => None,
    }
}

/// Whether the run records the value that the setting `key` limits. Times that never advance do not
/// count.
pub(super) fn has_value(key: &str, case: &Case) -> bool {
    let mut values = case.history.points.iter().filter_map(|point| value_of(key, &point.inputs));
    values.any(|value| value > 0.0 || key != "deadline")
}

/// Each run's highest value, if it is above 0, in ascending order.
pub(super) fn peaks<'a>(key: &str, cases: impl IntoIterator<Item = &'a Case>) -> Vec<f64> {
    let peak = |case: &Case| {
        case.history.points.iter().filter_map(|point| value_of(key, &point.inputs)).reduce(f64::max)
    };
    let mut peaks: Vec<f64> = cases.into_iter().filter_map(peak).filter(|&it| it > 0.0).collect();
    peaks.sort_by(f64::total_cmp);
    peaks
}

/// The smallest limit with two significant digits that is above `value`.
pub(super) fn limit_above(key: &str, value: f64) -> f64 {
    const SECONDS_PER_MINUTE: f64 = 60.0;
    if key == "deadline" && value >= 2.0 * SECONDS_PER_MINUTE {
        return limit_above("minutes", value / SECONDS_PER_MINUTE) * SECONDS_PER_MINUTE;
    }
    let least_exponent = if key == "max_cost" { -6 } else { 0 };
    let exponent = (value.max(1e-9).log10().floor() as i32 - 1).max(least_exponent);
    let digits = (value / 10_f64.powi(exponent) + 1e-9).floor() + 1.0;
    // Parsed from text, since 12 × 0.01 in floating point is not exactly 0.12.
    format!("{digits}e{exponent}").parse().unwrap_or(value)
}

pub(super) fn single(key: &str, limit: f64) -> Option<Brakes> {
    Brakes::parse([format!("{key}={limit}")]).ok()
}

/// The useful range of a setting on some runs.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, TS)]
pub struct SettingRange {
    pub key: &'static str,
    /// The highest value in any run, in seconds for a deadline. If there is none, the brake never
    /// trips.
    pub highest: Option<f64>,
}

pub fn setting_ranges(cases: &[&Case]) -> Vec<SettingRange> {
    let highest = |key| peaks(key, cases.iter().copied()).last().copied();
    Brakes::SETTINGS
        .iter()
        .map(|it| SettingRange { key: it.key, highest: highest(it.key) })
        .collect()
}
