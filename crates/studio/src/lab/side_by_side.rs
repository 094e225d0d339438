//! A few configurations over the same runs, with where each would have stopped each run.

use std::collections::BTreeSet;

use loopscope_analysis::lab::{Population, Score, SettingRange, Standing, setting_ranges};
use loopscope_analysis::{Brakes, CostBasis, WhatIf};
use loopscope_trace::OutcomeBasis;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::{LabRun, population_of};
use crate::lab::Lab;
use crate::runs::{Paging, RunChoice};
use crate::{Error, Result, Status};

const MOST_CONFIGS: usize = 16;
const MOST_TAG_KINDS: usize = 200;

#[derive(Deserialize, TS)]
#[serde(deny_unknown_fields)]
pub(crate) struct SideBySideRequest {
    #[serde(default)]
    choice: RunChoice,
    #[ts(as = "Vec<loopscope_trace::json::Object>")]
    configs: Vec<Brakes>,
    #[serde(default)]
    #[ts(as = "Option<_>", optional)]
    order: StripOrder,
    #[serde(default)]
    #[ts(type = "{ offset?: number, limit?: number }")]
    window: Paging,
    /// List only the runs behind one of the counts.
    #[ts(optional)]
    only: Option<Counted>,
    /// The configuration whose count that is.
    #[serde(default)]
    #[ts(as = "Option<_>", optional)]
    of_config: usize,
}

/// A count of the population, or of a configuration's score.
#[derive(Clone, Copy, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
#[ts(rename = "LabCount")]
enum Counted {
    Successes,
    Failures,
    ClaimedSuccesses,
    Unknown,
    Stopped,
    SuccessesLost,
    ClaimedSuccessesLost,
    UnknownStopped,
    UnjudgedRuns,
}

impl Counted {
    fn includes(self, standing: Standing, cut: Option<&WhatIf>) -> bool {
        let is_stopped = cut.is_some_and(|it| it.stop_round.is_some());
        let is_lost = is_stopped && cut.is_some_and(|it| it.success_lost);
        match self {
            Self::Successes => standing == Standing::Success,
            Self::Failures => standing == Standing::Failure,
            Self::ClaimedSuccesses => standing == Standing::ClaimedSuccess,
            Self::Unknown => standing == Standing::Unknown,
            Self::Stopped => is_stopped,
            Self::SuccessesLost => is_lost && standing == Standing::Success,
            Self::ClaimedSuccessesLost => is_lost && standing == Standing::ClaimedSuccess,
            Self::UnknownStopped => is_stopped && standing == Standing::Unknown,
            Self::UnjudgedRuns => cut.is_some_and(|it| it.unjudged.is_some()),
        }
    }
}

#[derive(Clone, Copy, Default, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
enum StripOrder {
    /// It does not depend on the brakes, so strips stay where they are while a slider moves.
    #[default]
    Longest,
    Lost,
    Saved,
    /// Runs whose outcome is unknown or claimed.
    Unjudged,
}

#[derive(Serialize, TS)]
pub(crate) struct SideBySide {
    population: Population,
    /// One for each configuration.
    scores: Vec<Score>,
    strips: Vec<Strip>,
    /// How many strips all pages have together.
    strip_count: usize,
    most_rounds: u32,
    ranges: Vec<SettingRange>,
    /// The runs' tags. For a tag such as `size=small`, only `size`.
    tag_kinds: BTreeSet<String>,
    caveats: Vec<String>,
}

#[derive(Serialize, TS)]
struct Strip {
    id: String,
    name: String,
    status: Status,
    outcome_basis: OutcomeBasis,
    standing: Standing,
    rounds: u32,
    cost_usd: Option<f64>,
    cost_basis: CostBasis,
    /// One for each configuration.
    cuts: Vec<WhatIf>,
}

impl Lab {
    pub(crate) async fn side_by_side(&self, request: SideBySideRequest) -> Result<SideBySide> {
        if request.configs.len() > MOST_CONFIGS {
            return Err(Error::usage(format!(
                "at most {MOST_CONFIGS} configurations fit side by side"
            ))
            .hint("Use a sweep to compare more."));
        }
        let runs = self.lab_runs(&request.choice).await?;
        Ok(tokio::task::spawn_blocking(move || SideBySide::of(&runs, &request)).await?)
    }
}

impl SideBySide {
    fn of(runs: &[LabRun], request: &SideBySideRequest) -> Self {
        let (cases, population) = population_of(runs);
        let cuts = |run: &LabRun| request.configs.iter().map(|it| run.case.what_if(it)).collect();
        let mut rows: Vec<(&LabRun, Vec<WhatIf>)> = runs.iter().map(|it| (it, cuts(it))).collect();
        let score = |config: usize| {
            Score::of(&population, rows.iter().map(|(run, cuts)| (&run.case, cuts[config])))
        };
        let scores = (0..request.configs.len()).map(score).collect();
        if let Some(only) = request.only {
            rows.retain(|(run, cuts)| {
                only.includes(run.case.standing, cuts.get(request.of_config))
            });
        }
        let rank = |(run, cuts): &(&LabRun, Vec<WhatIf>)| match request.order {
            StripOrder::Longest => 0.0,
            StripOrder::Lost => cuts.iter().filter(|cut| cut.success_lost).count() as f64,
            StripOrder::Saved => {
                cuts.iter().filter_map(|cut| population.share_of.saved(&run.case, cut)).sum()
            }
            StripOrder::Unjudged => f64::from(u8::from(matches!(
                run.case.standing,
                Standing::Unknown | Standing::ClaimedSuccess
            ))),
        };
        rows.sort_by(|a, b| {
            rank(b).total_cmp(&rank(a)).then(b.0.case.rounds.cmp(&a.0.case.rounds))
        });
        let tags = cases.iter().flat_map(|case| &case.tags);
        let kinds: BTreeSet<&str> = tags.filter_map(|tag| tag.split('=').next()).collect();
        Self {
            scores,
            strip_count: rows.len(),
            strips: request.window.of(rows).map(Strip::of).collect(),
            most_rounds: cases.iter().map(|case| case.rounds).max().unwrap_or(0),
            ranges: setting_ranges(&cases),
            tag_kinds: kinds.into_iter().take(MOST_TAG_KINDS).map(str::to_owned).collect(),
            caveats: super::sweep::caveats(runs, &population),
            population,
        }
    }
}

impl Strip {
    fn of((run, cuts): (&LabRun, Vec<WhatIf>)) -> Self {
        let (summary, totals) = (&run.summary, run.case.history.totals());
        Self {
            id: summary.id.clone(),
            name: summary.name.clone(),
            status: summary.status,
            outcome_basis: summary.outcome_basis,
            standing: run.case.standing,
            rounds: summary.rounds,
            cost_usd: totals.cost_usd,
            cost_basis: totals.cost_basis,
            cuts,
        }
    }
}
