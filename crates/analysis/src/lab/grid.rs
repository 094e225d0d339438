//! The configurations that a sweep tries: the user's, or ones that suit the runs.

use super::peaks::{limit_above, peaks, single};
use super::{Case, Population, ShareOf, Standing};
use crate::{BrakeError, Brakes};

const MOST_CONFIGURATIONS: usize = 20_000;
/// The quantiles of the runs' peak values at which the default budgets are placed.
const QUANTILES: [f64; 9] = [0.25, 0.5, 0.65, 0.75, 0.85, 0.9, 0.95, 0.98, 1.0];
const BUDGETS: [&str; 4] = ["max_rounds", "max_cost", "max_tool_calls", "deadline"];
const STALLS: [(&str, &[u32]); 6] = [
    ("no_progress", &[2, 3, 5, 8]),
    ("no_novelty", &[2, 3, 5, 8]),
    ("no_improvement", &[2, 3, 5]),
    ("same_call", &[2, 3, 5]),
    ("same_failure", &[2, 3, 5]),
    ("max_escalations", &[1, 2, 3]),
];
const OVERLAPS: [f64; 4] = [0.5, 0.65, 0.8, 0.9];

/// Every combination of some values of some settings. An empty grid stands for the default one.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Grid(Vec<Brakes>);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum GridError {
    #[error(transparent)]
    Brake(#[from] BrakeError),
    #[error("the grid has more than {MOST_CONFIGURATIONS} configurations; give fewer values")]
    TooLarge,
    #[error("the grid sets no brake; give one a value, such as max_rounds=10,20")]
    NoBrake,
}

impl Grid {
    /// Reads `SETTING=VALUE,VALUE…` axes. The value `off` leaves the setting out.
    pub fn parse(axes: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self, GridError> {
        let mut by_setting: Vec<(String, Vec<Brakes>)> = Vec::new();
        for axis in axes {
            let axis = axis.as_ref();
            let (key, values) =
                axis.split_once('=').ok_or_else(|| BrakeError::NotAPair(axis.to_owned()))?;
            let key = key.trim().replace('-', "_");
            if Brakes::SETTINGS.iter().all(|setting| setting.key != key) {
                return Err(BrakeError::Unknown { key }.into());
            }
            let at = by_setting.iter().position(|(known, _)| *known == key).unwrap_or_else(|| {
                by_setting.push((key.clone(), Vec::new()));
                by_setting.len() - 1
            });
            for value in values.split(',') {
                let mut brakes = Brakes::default();
                if value.trim() != "off" {
                    brakes.set(&key, value)?;
                }
                if !by_setting[at].1.contains(&brakes) {
                    by_setting[at].1.push(brakes);
                }
            }
        }
        if by_setting.is_empty() {
            return Ok(Self::default());
        }
        let mut configurations = vec![Brakes::default()];
        for (_, values) in &by_setting {
            if configurations.len() * values.len() > MOST_CONFIGURATIONS {
                return Err(GridError::TooLarge);
            }
            configurations = product(&configurations, values).collect();
        }
        configurations.retain(|it| !Brakes { overlap_rounds: None, ..*it }.is_empty());
        if configurations.is_empty() { Err(GridError::NoBrake) } else { Ok(Self(configurations)) }
    }

    pub fn is_default(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn configurations(&self, cases: &[&Case]) -> Vec<Brakes> {
        if self.is_default() { suited_to(cases) } else { self.0.clone() }
    }
}

fn product<'a>(first: &'a [Brakes], second: &'a [Brakes]) -> impl Iterator<Item = Brakes> {
    first.iter().flat_map(move |first| second.iter().map(|second| first.or(second)))
}

/// The default grid: single brakes at limits that suit the runs, and each round or cost budget
/// paired with each stall brake.
fn suited_to(cases: &[&Case]) -> Vec<Brakes> {
    let budget = |key: &str| {
        let successes = cases.iter().filter(|case| case.standing == Standing::Success);
        let (all, good) = (peaks(key, cases.iter().copied()), peaks(key, successes.copied()));
        let at = |peaks: &[f64], share: f64| {
            peaks.get((peaks.len().saturating_sub(1) as f64 * share).round() as usize).copied()
        };
        let spread = QUANTILES.iter().flat_map(|&share| [at(&all, share), at(&good, share)]);
        let mut limits: Vec<f64> = spread.flatten().map(|peak| limit_above(key, peak)).collect();
        limits.sort_by(f64::total_cmp);
        limits.dedup();
        limits.into_iter().filter_map(|limit| single(key, limit)).collect::<Vec<_>>()
    };
    let is_priced = Population::of(cases).share_of == ShareOf::Cost;
    let [rounds, spend, tool_calls, time] =
        BUDGETS.map(|key| budget(if key == "max_cost" && !is_priced { "max_tokens" } else { key }));

    let counts = STALLS.iter().flat_map(|&(key, values)| {
        values.iter().filter_map(move |&value| single(key, value.into()))
    });
    let overlaps = [1, 2, 3].into_iter().flat_map(|rounds| {
        OVERLAPS.map(|share| Brakes {
            max_overlap: Some(share),
            overlap_rounds: Some(rounds),
            ..Brakes::default()
        })
    });
    let verified = Brakes { stop_when_verified: Some(true), ..Brakes::default() };
    let stalls: Vec<Brakes> = counts.chain(overlaps).chain([verified]).collect();
    // A brake that never trips is listed alone, since pairing it with another changes nothing.
    let trips =
        |brakes: &&Brakes| cases.iter().any(|case| case.history.first_trip(brakes).is_some());
    let active: Vec<Brakes> = stalls.iter().filter(trips).copied().collect();
    let paired: Vec<Brakes> = rounds.iter().chain(&spend).filter(trips).copied().collect();
    let singles = [&rounds, &spend, &tool_calls, &time, &stalls].into_iter().flatten().copied();
    singles.chain(product(&paired, &active)).collect()
}
