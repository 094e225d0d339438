//! Whether an agent's closing words contradict its last check, as the findings read both.

use loopscope_analysis::{AnalysedRun, Analysis, ChangedFiles, ClaimFault, FindingKind, Findings};
use loopscope_provenance::{Provenance, RunIndex};
use loopscope_trace::effect::CheckResult;
use loopscope_trace::{Event, RunHeader};

use super::history::Reading;
use crate::provenance::CLAIMS_KEPT;

/// The contradiction, in a sentence or two. `events` are one turn, and end with the report.
pub(super) fn contradiction(
    header: &RunHeader,
    events: &[Event],
    reading: Reading<'_>,
) -> Option<String> {
    let analysis = &Analysis::new(header, events, reading.settings, reading.prices);
    let checks = |at: usize| analysis.reading(at).into_iter().flat_map(|it| it.checks());
    let report = events.len().checked_sub(1)?;
    let last_check = (0..report).rfind(|&at| checks(at).next().is_some())?;

    // Words such as "the tests pass" are claims.
    let index = RunIndex::new(header, events, analysis);
    let claims = Provenance::new(&index, events, analysis).claims(CLAIMS_KEPT).claims;
    let false_claim = claims.iter().filter_map(|claim| claim.flagged()).find_map(|claim| {
        let ClaimFault::Report { reason, is_contradicted: true } = &claim.fault else {
            return None;
        };
        let is_in_report = claim.origin == report || claim.in_final_answer;
        let is_about_check = claim.evidence.is_some_and(|at| checks(at).next().is_some());
        (is_in_report && is_about_check).then(|| format!("You wrote “{}”. {reason}", claim.text))
    });
    if false_claim.is_some() || checks(last_check).all(|it| it.result != CheckResult::Failed) {
        return false_claim;
    }

    // A bare "done" is a finding.
    let run = AnalysedRun { header, events: events.into(), analysis, label: None };
    let is_false = |kind: FindingKind| kind == FindingKind::SuccessAfterFailure;
    let diagnosis = Findings::default().found(run).diagnose(run, &[], &ChangedFiles::default());
    diagnosis.priced(reading.prices).findings.into_iter().find_map(|finding| {
        let merged = finding.also.into_iter().find(|it| is_false(it.kind) && it.step == report);
        let is_own = is_false(finding.kind) && finding.steps.contains(&report);
        is_own.then_some(finding.message).or(merged.map(|it| it.message))
    })
}
