//! Figures for groups of runs.

use loopscope_analysis::{CostBasis, SuccessCount};
use polars_core::prelude::{
    ChunkAgg, ChunkQuantile, Column, DataFrame, Float64Chunked, PolarsResult, QuantileMethod,
};
use serde::{Deserialize, Serialize};
use strum::Display;
use ts_rs::TS;

use crate::{Result, RunFacts};

/// A run with several models, batches, agents or tags is in the group of each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Display, TS)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum GroupBy {
    #[default]
    Model,
    Batch,
    Agent,
    Source,
    Format,
    Tag,
    /// All of the brakes that a run had, together.
    Brake,
}

#[derive(Clone, Debug, PartialEq, Serialize, TS)]
pub struct Cohort {
    /// `None` for the runs that have no such value.
    pub group: Option<String>,
    pub runs: u32,
    /// The runs that succeeded by a check or a label, and those that failed or were stopped.
    pub judged: u32,
    pub successes: u32,
    /// Over the judged runs. Missing where some runs have no outcome and none was checked.
    pub success_rate: Option<f64>,
    pub median_rounds: Option<f64>,
    /// The runs that have a cost. Only these count towards the figures in dollars.
    pub costed: u32,
    pub cost_usd: Option<f64>,
    pub cost_basis: CostBasis,
    pub cost_p50_usd: Option<f64>,
    pub cost_p90_usd: Option<f64>,
    pub cost_max_usd: Option<f64>,
    /// What the judged runs cost, failures included, divided by their successes.
    pub cost_per_success_usd: Option<f64>,
    pub cost_since_progress_usd: Option<f64>,
}

/// The largest group comes first.
pub fn cohorts(runs: &[RunFacts], by: GroupBy) -> Result<Vec<Cohort>> {
    let rows: Vec<_> =
        runs.iter().flat_map(|run| by.groups(run).into_iter().map(move |it| (it, run))).collect();
    if rows.is_empty() {
        return Ok(Vec::new());
    }
    let number = |name: &str, value: &dyn Fn(&RunFacts) -> Option<f64>| {
        Column::new(name.into(), rows.iter().map(|(_, run)| value(run)).collect::<Vec<_>>())
    };
    let frame = DataFrame::new_infer_height(vec![
        Column::new(
            "group".into(),
            rows.iter().map(|(group, _)| group.clone()).collect::<Vec<_>>(),
        ),
        Column::new("row".into(), (0..rows.len() as u64).collect::<Vec<_>>()),
        number("rounds", &|run| Some(run.rounds.into())),
        number("cost", &|run| run.totals.cost_usd),
        number("basis", &|run| Some(f64::from(run.totals.cost_basis as u8))),
        number("judged_cost", &|run| success(run).and(run.totals.cost_usd)),
        number("costed_success", &|run| run.totals.cost_usd.and(success(run))),
        number("since_progress", &|run| run.cost_since_progress_usd),
    ])?;
    let groups = frame.partition_by_stable(["group"], true)?;
    let describe = |group: &DataFrame| {
        let members = group.column("row")?.u64()?.iter().flatten().map(|at| rows[at as usize].1);
        cohort(group, SuccessCount::of(members.map(|run| (run.standing, run.outcome_basis))))
    };
    let mut cohorts = groups.iter().map(describe).collect::<PolarsResult<Vec<_>>>()?;
    cohorts.sort_by_key(|cohort| std::cmp::Reverse(cohort.runs));
    Ok(cohorts)
}

fn success(run: &RunFacts) -> Option<f64> {
    run.standing.passed().map(f64::from)
}

fn cohort(runs: &DataFrame, count: SuccessCount) -> PolarsResult<Cohort> {
    let column = |name| runs.column(name)?.f64();
    let known = |values: &Float64Chunked| (values.len() - values.null_count()) as u32;
    // A sum of unknowns is unknown, where polars would give 0.
    let sum = |values: &Float64Chunked| values.sum().filter(|_| known(values) > 0);
    let cost = column("cost")?;
    let successes_with_cost = sum(column("costed_success")?).filter(|&successes| successes > 0.0);
    let weakest = column("basis")?.max().unwrap_or(f64::MAX);
    let bases = [CostBasis::Recorded, CostBasis::Priced, CostBasis::Estimated];
    let basis = bases.into_iter().find(|&basis| f64::from(basis as u8) == weakest);
    Ok(Cohort {
        group: runs.column("group")?.str()?.get(0).map(str::to_owned),
        runs: runs.height() as u32,
        judged: count.judged,
        successes: count.successes,
        success_rate: count.rate(),
        median_rounds: column("rounds")?.median(),
        costed: known(cost),
        cost_usd: sum(cost),
        cost_basis: sum(cost).map_or(CostBasis::Unknown, |_| basis.unwrap_or(CostBasis::Partial)),
        cost_p50_usd: cost.median(),
        cost_p90_usd: cost.quantile(0.9, QuantileMethod::Linear)?,
        cost_max_usd: cost.max(),
        cost_per_success_usd: sum(column("judged_cost")?)
            .zip(successes_with_cost)
            .map(|(cost, wins)| cost / wins),
        cost_since_progress_usd: sum(column("since_progress")?),
    })
}

impl GroupBy {
    /// The cohorts that a run is in.
    pub fn groups(self, run: &RunFacts) -> Vec<Option<String>> {
        let mut values = match self {
            Self::Model => run.models.clone(),
            Self::Batch => run.batches.clone(),
            Self::Agent => run.agents.clone(),
            Self::Tag => run.tags.clone(),
            Self::Source => run.source.iter().cloned().collect(),
            Self::Format => vec![run.format.clone()],
            Self::Brake => Vec::from_iter(Some(run.brakes.join(" ")).filter(|it| !it.is_empty())),
        };
        values.sort();
        values.dedup();
        if values.is_empty() { vec![None] } else { values.into_iter().map(Some).collect() }
    }
}
