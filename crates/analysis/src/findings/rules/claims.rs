//! Unsupported claims that later work relied on, and false reports of work done.

use crate::findings::ranking::RawFinding;
use crate::findings::run_view::RunView;
use crate::findings::{FindingKind, Severity};
use crate::text::wording::{listed, quoted};

/// A claim that provenance flagged. Events are given by their positions.
#[derive(Clone, Debug, PartialEq)]
pub struct FlaggedClaim {
    pub text: String,
    pub fault: ClaimFault,
    pub is_path: bool,
    /// Where it was first written.
    pub origin: usize,
    /// What it was checked against.
    pub evidence: Option<usize>,
    /// The first of the later events that use it.
    pub uses: Vec<usize>,
    /// How many later events use it.
    pub use_count: usize,
    pub other_agents: usize,
    pub tool_calls: usize,
    pub state_writes: usize,
    pub in_final_answer: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ClaimFault {
    NoSource,
    /// Its source has these words instead.
    Differs(String),
    /// A report of work that the tool calls do not confirm, with the reason as a sentence.
    Report {
        reason: String,
        is_contradicted: bool,
    },
}

pub(in crate::findings) fn unsupported_claims(
    run: &RunView<'_>,
    claims: &[FlaggedClaim],
) -> Vec<RawFinding> {
    let flagged = claims.iter().filter(|claim| is_current(run, claim) && !is_new_name(claim));
    let finding = |claim: &FlaggedClaim| match &claim.fault {
        ClaimFault::Report { reason, is_contradicted } => {
            false_report(run, claim, reason, *is_contradicted)
        }
        ClaimFault::Differs(source) => {
            unsupported_claim(run, claim, &format!("where its source has {}", quoted(source)))
        }
        ClaimFault::NoSource => {
            unsupported_claim(run, claim, "with no source in what it was given")
        }
    };
    flagged.filter_map(finding).collect()
}

/// A false report is a finding only if someone will rely on it: in an answer or a hand-over.
fn false_report(
    run: &RunView<'_>,
    claim: &FlaggedClaim,
    reason: &str,
    is_contradicted: bool,
) -> Option<RawFinding> {
    let is_told = |&index: &usize| {
        run.reading(index).is_some()
            || run.closes_work(index) && !run.analysis.is_remark(run.events, index)
    };
    let told = [claim.origin].into_iter().chain(claim.uses.iter().copied()).find(is_told)?;
    let has_failed = claim.evidence.is_some_and(|it| run.analysis.failed(it, &run.events[it]));
    let has_checked = claim
        .evidence
        .and_then(|it| run.reading(it))
        .is_some_and(|it| it.checks().next().is_some());
    let kind = match () {
        () if has_failed => FindingKind::SuccessAfterFailure,
        () if has_checked && !is_contradicted => FindingKind::UnverifiedSuccess,
        () => FindingKind::UnsupportedClaim,
    };
    // A later call may have done the work after all, so only a final report is high severity.
    let is_last = claim.in_final_answer || run.reading(told).is_some();
    let is_severe = is_contradicted && has_failed && is_last && !run.passed_its_check();
    let severity = if is_severe { Severity::High } else { Severity::Medium };
    let message = format!("{} said {}. {reason}", run.name(told), quoted(&claim.text));
    let finding = RawFinding::new(run, kind, severity, told, claim.evidence, message);
    let program = claim.evidence.and_then(|it| run.reading(it)).map_or("", |it| &it.program);
    Some(RawFinding { impact: 1 + claim.use_count, ..finding.about(program) })
}

fn unsupported_claim(run: &RunView<'_>, claim: &FlaggedClaim, doubt: &str) -> Option<RawFinding> {
    let origin = claim.origin;
    // A value in a command or in code is an experiment, so it does not count as acting on the
    // claim.
    let is_tried = |index| {
        run.reading(index).is_some_and(|it| {
            it.acts().next().is_none()
                && (it.is_shell || it.edits().next().is_some() || it.runs_program)
        })
    };
    let mut tries: Vec<usize> =
        claim.uses.iter().chain([&claim.origin]).copied().filter(|&it| is_tried(it)).collect();
    tries.dedup();
    let tool_calls = claim.tool_calls.saturating_sub(tries.len());
    let counted = |count: usize, noun: &str| {
        (count > 0).then(|| format!("{count} {noun}{}", if count == 1 { "" } else { "s" }))
    };
    let reached = [
        counted(claim.other_agents, "other agent"),
        counted(tool_calls, "tool call"),
        counted(claim.state_writes, "state write"),
        claim.in_final_answer.then(|| "the final answer".to_owned()),
    ];
    let reached: Vec<String> = reached.into_iter().flatten().collect();
    let was_acted_on = tool_calls + claim.state_writes > 0;
    // A check that passed shows that the claim did not spoil what was checked.
    let severity = match (claim.other_agents, was_acted_on) {
        _ if reached.is_empty() => return None,
        (0, _) | (1, false) if run.passed_its_check() => return None,
        _ if run.passed_its_check() => Severity::Medium,
        (1.., true) | (2.., _) => Severity::High,
        (1, false) | (0, true) => Severity::Medium,
        (0, false) => Severity::Low,
    };
    let message = format!(
        "{} first wrote {} in round {}, {doubt}. It reached {}.",
        run.name(origin),
        quoted(&claim.text),
        run.analysis.round_of(origin),
        listed(&reached),
    );
    let uses = claim.uses.iter().copied();
    let finding =
        RawFinding::new(run, FindingKind::UnsupportedClaim, severity, origin, uses, message);
    Some(RawFinding { impact: claim.use_count * (1 + claim.other_agents), ..finding })
}

/// A live run may have been revised since its claims were traced, so their positions are checked.
fn is_current(run: &RunView<'_>, claim: &FlaggedClaim) -> bool {
    claim.uses.iter().chain([&claim.origin]).chain(&claim.evidence).all(|&it| it < run.events.len())
}

/// Agents name the files and classes that they make, and such a name needs no source.
fn is_new_name(claim: &FlaggedClaim) -> bool {
    let is_identifier = claim.text.chars().all(|it| it.is_ascii_alphabetic() || it == '_');
    let was_written = claim.tool_calls + claim.state_writes > 0;
    let has_inner_mark = claim.text.chars().skip(1).any(|it| it.is_ascii_uppercase() || it == '_');
    was_written && (claim.is_path || is_identifier && has_inner_mark)
}
