//! Claims without a source that other work came to rest on.

use crate::findings::case::Case;
use crate::findings::ranking::Lead;
use crate::findings::{FindingKind, Severity};
use crate::provenance::{Claim, ClaimKind, Verdict};
use crate::text::wording::{listed, quoted};

pub(in crate::findings) fn unsupported_claims(case: &Case<'_>, claims: &[Claim]) -> Vec<Lead> {
    let flagged = claims.iter().filter(|claim| is_doubtful(case, claim));
    flagged.filter_map(|claim| unsupported_claim(case, claim)).collect()
}

fn unsupported_claim(case: &Case<'_>, claim: &Claim) -> Option<Lead> {
    let (mut reach, origin) = (claim.reach, claim.origin.index);
    // A value in a command or in code is something that the agent tries, and no fact acted on.
    let is_tried = |index| {
        case.reading(index).is_some_and(|it| {
            it.acts().next().is_none()
                && (it.is_shell || it.edits().next().is_some() || it.runs_program)
        })
    };
    let mut tries: Vec<usize> = claim
        .uses
        .iter()
        .chain([&claim.origin])
        .map(|it| it.index)
        .filter(|&it| is_tried(it))
        .collect();
    tries.dedup();
    reach.tool_calls = reach.tool_calls.saturating_sub(tries.len());
    let counted = |count: usize, noun: &str| {
        (count > 0).then(|| format!("{count} {noun}{}", if count == 1 { "" } else { "s" }))
    };
    let reached = [
        counted(reach.other_agents, "other agent"),
        counted(reach.tool_calls, "tool call"),
        counted(reach.state_writes, "state write"),
        reach.final_answer.then(|| "the final answer".to_owned()),
    ];
    let reached: Vec<String> = reached.into_iter().flatten().collect();
    let was_acted_on = reach.tool_calls + reach.state_writes > 0;
    // A check that passed shows that the claim did not spoil what was checked.
    let severity = match (reach.other_agents, was_acted_on) {
        _ if reached.is_empty() => return None,
        (0, _) | (1, false) if case.passed_its_check() => return None,
        _ if case.passed_its_check() => Severity::Medium,
        (1.., true) | (2.., _) => Severity::High,
        (1, false) | (0, true) => Severity::Medium,
        (0, false) => Severity::Low,
    };
    let doubt = match (claim.verdict, &claim.evidence) {
        (Verdict::Altered, Some(source)) => {
            format!("where its source has {}", quoted(&source.quote.text))
        }
        _ => "with no source in what it was given".to_owned(),
    };
    let message = format!(
        "{} first wrote {} in round {}, {doubt}. It reached {}.",
        case.name(origin),
        quoted(&claim.text),
        claim.origin.round,
        listed(&reached),
    );
    let uses = claim.uses.iter().map(|place| place.index);
    let lead = Lead::new(case, FindingKind::UnsupportedClaim, severity, origin, uses, message);
    Some(Lead { reach: reach.uses * (1 + reach.other_agents), ..lead })
}

/// A live run may have been revised since its claims were traced, so their places are checked.
fn is_doubtful(case: &Case<'_>, claim: &Claim) -> bool {
    let mut places = claim.uses.iter().chain([&claim.origin]);
    claim.verdict.is_flagged() && !is_coined(claim) && places.all(|it| it.index < case.events.len())
}

/// Agents name the files and classes that they make, and such a name needs no source.
fn is_coined(claim: &Claim) -> bool {
    let is_identifier = claim.text.chars().all(|it| it.is_ascii_alphabetic() || it == '_');
    let was_written = claim.reach.tool_calls + claim.reach.state_writes > 0;
    let has_inner_mark = claim.text.chars().skip(1).any(|it| it.is_ascii_uppercase() || it == '_');
    was_written && (claim.kind == ClaimKind::Path || is_identifier && has_inner_mark)
}
