//! Checks runs against brakes and findings, as a step in continuous integration.

use loopscope_analysis::{Brakes, CostBasis, Finding, FindingKind, Severity};
use serde::Serialize;

use crate::diagnosis::Diagnoser;
use crate::runs::{INCOMPLETE, is_incomplete};
use crate::{BatchComparison, Error, Result};

#[derive(Clone, Debug, Default)]
pub struct Checks {
    pub brakes: Brakes,
    /// Findings of these kinds fail a run, whatever their severity.
    pub findings: Vec<FindingKind>,
    /// Findings of this severity, or worse, fail a run.
    pub severity: Option<Severity>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct CheckReport {
    pub checked: usize,
    /// How many runs were checked against a budget with counts that are only lower bounds.
    pub lower_bounds: usize,
    pub failures: Vec<CheckFailure>,
    /// The comparison with a baseline, if one was named.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub against: Option<BatchComparison>,
}

#[derive(Clone, Debug, Serialize)]
pub struct CheckFailure {
    pub run: String,
    /// The brake, or the kind of finding.
    pub check: String,
    pub round: u32,
    pub message: String,
    /// Whether the run has too little data to tell, as when its model has no price.
    pub unjudged: bool,
}

impl Diagnoser {
    pub async fn check(&self, ids: &[String], checks: &Checks) -> Result<CheckReport> {
        if checks.is_empty() {
            return Err(Error::usage("there is nothing to check")
                .hint("Give --brake, --preset, --finding, --severity or --against."));
        }
        // A job whose traces went missing must not pass.
        if ids.is_empty() {
            return Err(Error::not_found("there are no runs to check")
                .hint("Import some, or loosen the filters."));
        }
        let (mut failures, mut lower_bounds) = (Vec::new(), 0);
        let Brakes { max_cost, max_tokens, max_round_tokens, .. } = checks.brakes;
        for id in ids {
            let run = self.reader.load(id).await?;
            let failure = |check: &str, round, message| CheckFailure {
                run: run.info().id.clone(),
                check: check.into(),
                round,
                message,
                unjudged: false,
            };
            if is_incomplete(run.info()) {
                let message = "cannot be judged: its import has not finished".into();
                let round = run.analysis.last_round();
                failures
                    .push(CheckFailure { unjudged: true, ..failure(INCOMPLETE, round, message) });
            }
            let (history, totals) = (run.analysis.brake_history(), run.analysis.totals(..));
            let first_violation = history.first_violation(&checks.brakes);
            let mut unjudged = history.unjudged(&checks.brakes);
            if let Some(trip) = first_violation {
                unjudged.retain(|it| it.brake != trip.brake);
                failures.push(failure(trip.brake.key(), trip.round, trip.detail));
            }
            failures.extend(unjudged.into_iter().map(|it| {
                let message = format!("cannot be judged: {}", it.reason);
                let round = run.analysis.last_round();
                CheckFailure { unjudged: true, ..failure(it.brake.key(), round, message) }
            }));
            let is_lower_bound = (max_cost.is_some() && totals.cost_basis == CostBasis::Partial)
                || (max_tokens.or(max_round_tokens).is_some() && totals.tokens_partial);
            lower_bounds += usize::from(is_lower_bound);
            let mut fail = |check: &str, round, text| failures.push(failure(check, round, text));
            if checks.wants_findings() {
                for finding in self.diagnose(id).await?.findings {
                    checks.test(finding, &mut fail);
                }
            }
        }
        Ok(CheckReport { checked: ids.len(), lower_bounds, failures, against: None })
    }
}

impl Checks {
    pub fn is_empty(&self) -> bool {
        self.brakes.is_empty() && !self.wants_findings()
    }

    fn wants_findings(&self) -> bool {
        !self.findings.is_empty() || self.severity.is_some()
    }

    fn test(&self, finding: Finding, fail: &mut impl FnMut(&str, u32, String)) {
        let is_severe = self.severity.is_some_and(|mildest| finding.severity <= mildest);
        if is_severe || self.findings.contains(&finding.kind) {
            fail(finding.kind.key(), finding.round, finding.message);
        }
        for symptom in finding.also.into_iter().filter(|it| self.findings.contains(&it.kind)) {
            fail(symptom.kind.key(), symptom.round, symptom.message);
        }
    }
}
