//! The tables of patterns, costs and paired tasks.

use loopscope_analysis::lab::Interval;
use polars_core::prelude::*;

use super::Table;
use crate::{BatchComparison, Patterns, ProfiledRun, Result};

impl Table {
    pub fn of_patterns(patterns: &Patterns) -> Result<Self> {
        let rows = Vec::from_iter(&patterns.patterns);
        let end = |rate: Option<Interval>, end: fn(Interval) -> f64| rate.map(end);
        Ok(Self(DataFrame::new_infer_height(columns!(rows, |it| {
            "kind": it.kind,
            "signature": it.signature.clone(),
            "title": it.title.clone(),
            "is_group": it.is_group,
            "runs": it.runs as u64,
            "failed": it.failed,
            "succeeded": it.succeeded,
            "times": it.times,
            "rate_in_failed": end(it.rate_in_failed, |rate| rate.value),
            "rate_in_failed_low": end(it.rate_in_failed, |rate| rate.low),
            "rate_in_failed_high": end(it.rate_in_failed, |rate| rate.high),
            "rate_in_succeeded": end(it.rate_in_succeeded, |rate| rate.value),
            "rate_in_succeeded_low": end(it.rate_in_succeeded, |rate| rate.low),
            "rate_in_succeeded_high": end(it.rate_in_succeeded, |rate| rate.high),
            "chance": it.chance,
            "adjusted_chance": it.adjusted_chance,
            "explains_failure": it.explains_failure,
            "evidence": it.evidence.to_string(),
            "cost_usd": it.cost_usd,
            "cost_basis": it.cost_basis.to_string(),
            "opinion": it.opinion.clone(),
        }))?))
    }

    /// A row for each signature in each run.
    pub fn of_occurrences(runs: &[ProfiledRun]) -> Result<Self> {
        let rows =
            runs.iter().flat_map(|run| run.profile.occurrences.iter().map(move |it| (run, it)));
        let rows = Vec::from_iter(rows);
        Ok(Self(DataFrame::new_infer_height(columns!(rows, |(run, it)| {
            "run": run.facts.id.clone(),
            "kind": it.trouble.key(),
            "signature": it.signature.clone(),
            "group": it.group().to_owned(),
            "step": it.step as u64,
            "round": it.round,
            "times": it.times,
            "message": it.message.clone(),
            "cost_usd": it.cost_usd,
            "cost_basis": it.cost_basis.to_string(),
        }))?))
    }

    /// A row for each part of each run's cost.
    pub fn of_costs(runs: &[ProfiledRun]) -> Result<Self> {
        let rows =
            runs.iter().flat_map(|run| run.profile.costs.parts.iter().map(move |it| (run, it)));
        let rows = Vec::from_iter(rows);
        Ok(Self(DataFrame::new_infer_height(columns!(rows, |(run, part)| {
            "run": run.facts.id.clone(),
            "part": part.kind.to_string(),
            "cost_usd": part.cost_usd,
            "cost_basis": run.profile.costs.cost_basis.to_string(),
            "tokens": part.tokens,
            "is_estimate": part.is_estimate,
        }))?))
    }

    /// A row for each task that both batches have.
    pub fn of_tasks(comparison: &BatchComparison) -> Result<Self> {
        let rows = Vec::from_iter(&comparison.tasks);
        Ok(Self(DataFrame::new_infer_height(columns!(rows, |it| {
            "task": it.task.clone(),
            "change": it.change.to_string(),
            "a_runs": it.a.runs as u64,
            "a_failed": it.a.failed,
            "a_succeeded": it.a.succeeded,
            "a_cost_usd": it.a.cost_usd,
            "a_rounds": it.a.rounds,
            "b_runs": it.b.runs as u64,
            "b_failed": it.b.failed,
            "b_succeeded": it.b.succeeded,
            "b_cost_usd": it.b.cost_usd,
            "b_rounds": it.b.rounds,
            "cost_basis": comparison.cost_basis.to_string(),
        }))?))
    }
}
