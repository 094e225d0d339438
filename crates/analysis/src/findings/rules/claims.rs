//! Claims without a source that other work came to rest on, and false reports of the work.

use crate::findings::ranking::Lead;
use crate::findings::run_view::Case;
use crate::findings::{FindingKind, Severity};
use crate::text::wording::{listed, quoted};

/// A claim that tracing found fault with. Events are given by their positions.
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
    /// A report of work that the calls do not bear out, with the reason as a sentence.
    Report {
        reason: String,
        is_contradicted: bool,
    },
}

pub(in crate::findings) fn unsupported_claims(
    case: &Case<'_>,
    claims: &[FlaggedClaim],
) -> Vec<Lead> {
    let flagged = claims.iter().filter(|claim| is_current(case, claim) && !is_coined(claim));
    let lead = |claim: &FlaggedClaim| match &claim.fault {
        ClaimFault::Report { reason, is_contradicted } => {
            false_report(case, claim, reason, *is_contradicted)
        }
        ClaimFault::Differs(source) => {
            unsupported_claim(case, claim, &format!("where its source has {}", quoted(source)))
        }
        ClaimFault::NoSource => {
            unsupported_claim(case, claim, "with no source in what it was given")
        }
    };
    flagged.filter_map(lead).collect()
}

/// A report is a finding where someone is left to rely on it: in an answer or a hand-over.
fn false_report(
    case: &Case<'_>,
    claim: &FlaggedClaim,
    reason: &str,
    is_contradicted: bool,
) -> Option<Lead> {
    let is_told = |&index: &usize| {
        case.reading(index).is_some()
            || case.closes_work(index) && !case.analysis.is_remark(case.events, index)
    };
    let told = [claim.origin].into_iter().chain(claim.uses.iter().copied()).find(is_told)?;
    let has_failed = claim.evidence.is_some_and(|it| case.analysis.failed(it, &case.events[it]));
    let has_checked = claim
        .evidence
        .and_then(|it| case.reading(it))
        .is_some_and(|it| it.checks().next().is_some());
    let kind = match () {
        () if has_failed => FindingKind::SuccessAfterFailure,
        () if has_checked && !is_contradicted => FindingKind::UnverifiedSuccess,
        () => FindingKind::UnsupportedClaim,
    };
    // A later call may have done the work after all, so only the last word can make a success false.
    let is_last = claim.in_final_answer || case.reading(told).is_some();
    let is_grave = is_contradicted && has_failed && is_last && !case.passed_its_check();
    let severity = if is_grave { Severity::High } else { Severity::Medium };
    let message = format!("{} said {}. {reason}", case.name(told), quoted(&claim.text));
    let lead = Lead::new(case, kind, severity, told, claim.evidence, message);
    let program = claim.evidence.and_then(|it| case.reading(it)).map_or("", |it| &it.program);
    Some(Lead { reach: 1 + claim.use_count, ..lead.about(program) })
}

fn unsupported_claim(case: &Case<'_>, claim: &FlaggedClaim, doubt: &str) -> Option<Lead> {
    let origin = claim.origin;
    // A value in a command or in code is something that the agent tries, and no fact acted on.
    let is_tried = |index| {
        case.reading(index).is_some_and(|it| {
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
        (0, _) | (1, false) if case.passed_its_check() => return None,
        _ if case.passed_its_check() => Severity::Medium,
        (1.., true) | (2.., _) => Severity::High,
        (1, false) | (0, true) => Severity::Medium,
        (0, false) => Severity::Low,
    };
    let message = format!(
        "{} first wrote {} in round {}, {doubt}. It reached {}.",
        case.name(origin),
        quoted(&claim.text),
        case.analysis.round_of(origin),
        listed(&reached),
    );
    let uses = claim.uses.iter().copied();
    let lead = Lead::new(case, FindingKind::UnsupportedClaim, severity, origin, uses, message);
    Some(Lead { reach: claim.use_count * (1 + claim.other_agents), ..lead })
}

/// A live run may have been revised since its claims were traced, so their places are checked.
fn is_current(case: &Case<'_>, claim: &FlaggedClaim) -> bool {
    claim
        .uses
        .iter()
        .chain([&claim.origin])
        .chain(&claim.evidence)
        .all(|&it| it < case.events.len())
}

/// Agents name the files and classes that they make, and such a name needs no source.
fn is_coined(claim: &FlaggedClaim) -> bool {
    let is_identifier = claim.text.chars().all(|it| it.is_ascii_alphabetic() || it == '_');
    let was_written = claim.tool_calls + claim.state_writes > 0;
    let has_inner_mark = claim.text.chars().skip(1).any(|it| it.is_ascii_uppercase() || it == '_');
    was_written && (claim.is_path || is_identifier && has_inner_mark)
}
