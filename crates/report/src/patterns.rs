//! What goes wrong in many runs, and whether it goes with failure.

mod pattern;
pub(crate) mod signatures;

use std::collections::{BTreeMap, HashSet};

use loopscope_analysis::lab::holm;
use loopscope_analysis::{CostSplit, Occurrence, Trouble};
use serde::Serialize;
use ts_rs::TS;

use self::pattern::Population;
pub use self::pattern::{Evidence, Pattern, PatternExample};
use self::signatures::{Signature, signatures};
use crate::{ProfiledRun, Result, counted};

/// The chance that any pattern is said to explain failures when none does.
const RISK: f64 = 0.025;
/// Among dozens of patterns, some rare ones always look notable by luck. So a pattern is ranked by
/// its evidence only if that is near to clear, or notable and about many of the failures.
const NEARLY_CLEAR: f64 = 0.25;
const NOTABLE: f64 = 0.05;
const MANY_FAILURES: f64 = 0.2;
/// With fewer runs of either outcome, only an overwhelming pattern shows.
const FEW_RUNS: u32 = 10;
const MOST_REASONS: usize = 8;

#[derive(Clone, Debug, Serialize, TS)]
pub struct Patterns {
    /// The answer, in a sentence or two.
    pub summary: String,
    pub runs: usize,
    pub tasks: usize,
    pub failed: u32,
    pub succeeded: u32,
    /// The runs with no outcome, or only the agent's word for a success.
    pub unjudged: usize,
    /// The failed runs that have no pattern that explains failure.
    pub unexplained: usize,
    /// The strongest evidence first, and then the costliest.
    pub patterns: Vec<Pattern>,
    /// How the failed runs ended or were judged, the commonest first.
    pub failure_reasons: Vec<FailureReason>,
    pub costs: CostSplit,
    /// What was left out, and what limits the answer.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, Serialize, TS)]
pub struct FailureReason {
    pub reason: String,
    pub runs: usize,
}

/// A model's answers to one question about each run.
pub struct Answers {
    pub question: String,
    /// To be shown with them.
    pub label: String,
    /// Each run that has a usable answer, by its position, with the evidence if that is yes.
    pub runs: Vec<(usize, Option<Occurrence>)>,
}

impl Patterns {
    pub fn of(runs: &[ProfiledRun], answers: Option<&Answers>) -> Result<Self> {
        let population = Population::of(runs, |_| true)?;
        let (mut signatures, rare_errors) = signatures(runs)?;
        let mut patterns: Vec<_> = signatures.iter().map(|it| population.pattern(it)).collect();
        if let Some(Answers { question, label, runs: answered }) = answers {
            let hits = answered.iter().filter_map(|(run, yes)| Some((*run, yes.as_ref()?)));
            let name = Occurrence::new(Trouble::Answer, question, String::new(), 0, 0).signature;
            let asked =
                Signature { name, trouble: Trouble::Answer, is_group: false, hits: hits.collect() };
            let answered: HashSet<usize> = answered.iter().map(|(run, _)| *run).collect();
            let pattern = Population::of(runs, |run| answered.contains(&run))?.pattern(&asked);
            patterns.push(Pattern { opinion: Some(label.clone()), ..pattern });
            signatures.push(asked);
        }
        let chances = Vec::from_iter(patterns.iter().map(|it| it.chance.unwrap_or(1.0)));
        let mut is_explained = vec![false; runs.len()];
        for ((pattern, adjusted), signature) in
            patterns.iter_mut().zip(holm(&chances)).zip(&signatures)
        {
            pattern.judge(adjusted, adjusted <= RISK);
            if pattern.explains_failure {
                signature.hits.iter().for_each(|(run, _)| is_explained[*run] = true);
            }
        }
        rank(&mut patterns);
        let failed = || {
            runs.iter()
                .zip(&is_explained)
                .filter(|(run, _)| run.facts.standing.passed() == Some(false))
        };
        let all = population.outcomes.all;
        let mut report = Self {
            summary: String::new(),
            runs: runs.len(),
            tasks: population.task_count,
            failed: all.failed,
            succeeded: all.succeeded,
            unjudged: runs.len() - all.judged() as usize,
            unexplained: failed().filter(|(_, is_explained)| !**is_explained).count(),
            patterns,
            failure_reasons: failure_reasons(failed().map(|(run, _)| run)),
            costs: CostSplit::sum(runs.iter().map(|run| &run.profile.costs)),
            notes: Vec::new(),
        };
        (report.summary, report.notes) = (report.answer(), report.limits(rare_errors));
        Ok(report)
    }

    fn answer(&self) -> String {
        let (failed, succeeded) = (self.failed as usize, self.succeeded as usize);
        let explaining = self.patterns.iter().filter(|it| it.explains_failure).count();
        let outcomes =
            format!("{failed} of {} with an outcome failed.", counted(failed + succeeded, "run"));
        let order = if self.costs.cost_usd.is_some() { "cost" } else { "how many runs have them" };
        match (failed, succeeded) {
            (0, 0) => {
                format!(
                    "No run has a checked or labelled outcome, so the patterns are ranked by {order}."
                )
            }
            (0, _) => {
                format!("No run with an outcome failed, so the patterns are ranked by {order}.")
            }
            (_, 0) => format!(
                "{outcomes} No run is known to have succeeded, so there is nothing to tell the failures \
                 from, and the patterns are ranked by {order}."
            ),
            _ if explaining == 0 && self.failed.min(self.succeeded) < FEW_RUNS => {
                format!("{outcomes} That is too few runs to tell which patterns go with failure.")
            }
            _ if explaining == 0 => format!(
                "{outcomes} The traces do not explain the failures: no pattern is clearly more common in \
                 them than in the successes."
            ),
            _ => {
                let verb = if explaining == 1 { "is" } else { "are" };
                let rest = match self.unexplained {
                    0 => String::new(),
                    others => format!(" The traces do not explain the other {others}."),
                };
                format!(
                    "{outcomes} {} {verb} clearly more common in failures, and found in {} of them.{rest}",
                    counted(explaining, "pattern"),
                    failed - self.unexplained,
                )
            }
        }
    }

    fn limits(&self, rare_errors: usize) -> Vec<String> {
        let judged = self.failed + self.succeeded;
        let notes = [
            (self.unjudged > 0).then(|| match judged {
                0 => "Label the outcomes from a file, such as a benchmark's report, to see which patterns go with failure.".into(),
                _ => format!(
                    "Without a checked or labelled outcome, and so in no rate: {}.",
                    counted(self.unjudged, "run")
                ),
            }),
            (judged > 0 && self.tasks < self.runs).then(|| {
                format!(
                    "The {} runs are trials of {}. Trials of one task that go alike count as less evidence.",
                    self.runs,
                    counted(self.tasks, "task")
                )
            }),
            (rare_errors > 0).then(|| {
                format!("Too rare to have a row of their own: {}.", counted(rare_errors, "other tool error"))
            }),
        ];
        notes.into_iter().flatten().collect()
    }
}

fn rank(patterns: &mut [Pattern]) {
    let evidence = |it: &Pattern| {
        let is_common = it.rate_in_failed.is_some_and(|rate| rate.value >= MANY_FAILURES);
        let is_nearly_clear = it.adjusted_chance.is_some_and(|chance| chance < NEARLY_CLEAR);
        it.chance
            .filter(|&chance| is_nearly_clear || (is_common && chance < NOTABLE))
            .unwrap_or(1.0)
    };
    let cost = |it: &Pattern| it.cost_usd.unwrap_or(0.0);
    patterns.sort_by(|one, other| {
        (evidence(one).total_cmp(&evidence(other)))
            .then(cost(other).total_cmp(&cost(one)))
            .then(other.runs.cmp(&one.runs))
            .then(one.signature.cmp(&other.signature))
    });
}

fn failure_reasons<'a>(failed: impl Iterator<Item = &'a ProfiledRun>) -> Vec<FailureReason> {
    let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
    for reason in failed.filter_map(|run| run.facts.reason.as_deref()) {
        *counts.entry(reason).or_default() += 1;
    }
    let reason = |(reason, runs): (&str, _)| FailureReason {
        reason: loopscope_trace::one_line(reason, 100),
        runs,
    };
    let mut reasons: Vec<_> = counts.into_iter().map(reason).collect();
    reasons.sort_by_key(|it| std::cmp::Reverse(it.runs));
    reasons.truncate(MOST_REASONS);
    reasons
}
