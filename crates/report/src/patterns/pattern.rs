//! One signature across runs: how often, in which outcomes, and at what cost.

use std::collections::{BTreeMap, HashSet};

use loopscope_analysis::lab::{ByOutcome, Interval, TaskOutcomes};
use loopscope_analysis::{CostBasis, Occurrence, Standing};
use serde::Serialize;
use strum::Display;
use ts_rs::TS;

use super::signatures::Signature;
use crate::grouping::rows_by_key;
use crate::{ProfiledRun, Result};

const FAILED_EXAMPLES: usize = 4;
const OTHER_EXAMPLES: usize = 2;
/// A rate among failures of up to this many times that among successes is about the same.
const ABOUT_THE_SAME: f64 = 1.25;

#[derive(Clone, Debug, Serialize, TS)]
pub struct Pattern {
    /// A kind of finding, `tool_error` or `question`.
    pub kind: &'static str,
    pub signature: String,
    pub title: String,
    /// Whether it stands for several signatures, some of which may also have rows of their own.
    pub is_group: bool,
    /// The runs that have it, and how many of those failed and succeeded.
    pub runs: usize,
    pub failed: u32,
    pub succeeded: u32,
    pub times: u32,
    /// The share of the failed runs that have it.
    pub rate_in_failed: Option<Interval>,
    pub rate_in_succeeded: Option<Interval>,
    /// How often luck alone would make it this much more common in failures.
    pub chance: Option<f64>,
    /// The same, given how many patterns were looked at.
    pub adjusted_chance: Option<f64>,
    /// Whether it is clearly more common in failures. Only an experiment shows that it causes them.
    pub explains_failure: bool,
    pub evidence: Evidence,
    /// The evidence in words.
    pub verdict: &'static str,
    /// What was spent on it. Patterns overlap, so their costs do not add up.
    pub cost_usd: Option<f64>,
    pub cost_basis: CostBasis,
    pub advice: &'static str,
    /// From different tasks, those of failed runs first.
    pub examples: Vec<PatternExample>,
    /// Given if it is a model's opinion, and to be shown with it.
    pub opinion: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Display, TS)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[ts(rename = "PatternEvidence")]
pub enum Evidence {
    Explains,
    Unclear,
    AsCommonInSuccesses,
    /// There are no failures, or no successes, to compare.
    Unjudged,
}

#[derive(Clone, Debug, Serialize, TS)]
pub struct PatternExample {
    pub run: String,
    pub name: String,
    pub standing: Standing,
    pub step: usize,
    pub round: u32,
    pub message: String,
}

impl Pattern {
    pub(super) fn judge(&mut self, adjusted_chance: f64, is_clear: bool) {
        let rates = self.rate_in_failed.zip(self.rate_in_succeeded);
        (self.evidence, self.verdict) = match rates {
            None => (Evidence::Unjudged, "no outcomes to compare"),
            Some(_) if is_clear => (Evidence::Explains, "goes with failure"),
            Some(_) if self.failed + self.succeeded == 0 => {
                (Evidence::Unjudged, "in no run with an outcome")
            }
            Some((failed, succeeded)) if failed.value > ABOUT_THE_SAME * succeeded.value => {
                (Evidence::Unclear, "could be chance")
            }
            Some(_) => (Evidence::AsCommonInSuccesses, "as common in successes"),
        };
        self.explains_failure = self.evidence == Evidence::Explains;
        self.adjusted_chance = self.chance.map(|_| adjusted_chance);
    }
}

/// The runs that a pattern's rates are over.
pub(super) struct Population<'a> {
    runs: &'a [ProfiledRun],
    /// The position of each run's task.
    tasks: Vec<usize>,
    pub task_count: usize,
    pub outcomes: TaskOutcomes,
}

impl<'a> Population<'a> {
    /// `counts` says, by a run's position, whether its outcome is counted.
    pub fn of(runs: &'a [ProfiledRun], counts: impl Fn(usize) -> bool) -> Result<Self> {
        let by_task = rows_by_key(runs.iter().map(|run| run.facts.task_or_id()))?;
        let (mut tasks, mut outcomes) =
            (vec![0; runs.len()], vec![ByOutcome::default(); by_task.len()]);
        for (task, trials) in by_task.iter().enumerate() {
            for &run in trials {
                tasks[run] = task;
                outcomes[task].count(runs[run].facts.standing.passed().filter(|_| counts(run)));
            }
        }
        Ok(Self { runs, tasks, task_count: by_task.len(), outcomes: TaskOutcomes::new(outcomes) })
    }

    /// It has yet to be judged beside the others.
    pub fn pattern(&self, signature: &Signature<'_>) -> Pattern {
        let (mut by_task, mut all) = (BTreeMap::<usize, ByOutcome>::new(), ByOutcome::default());
        let firsts: Vec<_> = signature.by_run().map(|hits| hits[0]).collect();
        for &(run, _) in &firsts {
            let passed = self.runs[run].facts.standing.passed();
            by_task.entry(self.tasks[run]).or_default().count(passed);
            all.count(passed);
        }
        let association = self.outcomes.association(&Vec::from_iter(by_task));
        let costed =
            || signature.hits.iter().filter_map(|(_, it)| Some((it.cost_usd?, it.cost_basis)));
        let lacks_costs =
            firsts.iter().any(|&(run, _)| self.runs[run].facts.totals.cost_usd.is_none());
        let least = if lacks_costs { CostBasis::Partial } else { CostBasis::Recorded };
        Pattern {
            kind: signature.trouble.key(),
            signature: signature.name.clone(),
            title: signature.title(),
            is_group: signature.is_group,
            runs: firsts.len(),
            failed: all.failed,
            succeeded: all.succeeded,
            times: signature.hits.iter().map(|(_, it)| it.times).sum(),
            rate_in_failed: association.in_failed,
            rate_in_succeeded: association.in_succeeded,
            chance: association.chance,
            adjusted_chance: None,
            explains_failure: false,
            evidence: Evidence::Unjudged,
            verdict: "",
            cost_usd: costed().map(|(usd, _)| usd).reduce(|sum, usd| sum + usd),
            cost_basis: costed().map(|(_, basis)| basis.max(least)).max().unwrap_or_default(),
            advice: signature.trouble.advice(),
            examples: self.examples(firsts),
            opinion: None,
        }
    }

    fn examples(&self, mut hits: Vec<(usize, &Occurrence)>) -> Vec<PatternExample> {
        hits.sort_by_key(|(_, it)| std::cmp::Reverse(it.times));
        let of = |is_failed: bool| {
            let mut tasks = HashSet::new();
            hits.iter().filter(move |&&(run, _)| {
                (self.runs[run].facts.standing == Standing::Failure) == is_failed
                    && tasks.insert(self.tasks[run])
            })
        };
        let example = |&(run, occurrence): &(usize, &Occurrence)| {
            let (facts, Occurrence { step, round, message, .. }) =
                (&self.runs[run].facts, occurrence);
            let (run, name, message) = (facts.id.clone(), facts.name.clone(), message.clone());
            PatternExample {
                run,
                name,
                standing: facts.standing,
                step: *step,
                round: *round,
                message,
            }
        };
        let mut examples: Vec<_> = of(true).take(FAILED_EXAMPLES).map(example).collect();
        examples.extend(
            of(false).take(OTHER_EXAMPLES.max(FAILED_EXAMPLES - examples.len())).map(example),
        );
        examples
    }
}
