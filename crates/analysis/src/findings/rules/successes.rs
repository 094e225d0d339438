//! Successes that are claimed after a failure, or with no check behind them.

use loopscope_trace::{Body, EndStatus};

use crate::findings::case::{Call, Case};
use crate::findings::ranking::Lead;
use crate::findings::tools::{Effect, check_passed};
use crate::findings::wording::{
    ADMITS_TROUBLE, CITES_TESTS, CLAIMS_SUCCESS, CRASHED, call_name, quoted,
};
use crate::findings::{FindingKind, Severity};
use crate::text::said;

/// The sentence in which `words` claim success, unless they also own up to trouble.
fn claim(words: &str) -> Option<&str> {
    let found =
        CLAIMS_SUCCESS.find(words).filter(|_| !ADMITS_TROUBLE.is_match(&before_offer(words)))?;
    let is_stop = |it: char| matches!(it, '\n' | '。' | '！');
    let before = &words[..found.start()];
    let start =
        before.rsplit(is_stop).next().and_then(|it| it.rsplit(". ").next()).map_or(0, str::len);
    let rest = &words[found.start() - start..];
    rest.split(is_stop).next()?.split_inclusive(". ").next().map(str::trim)
}

/// A closing offer, such as "If you need anything else", is no condition on the claim.
fn before_offer(words: &str) -> String {
    words.replace("If you", "").replace("if you", "")
}

/// A failure that nothing has made good since.
#[derive(Clone)]
struct Failure {
    index: usize,
    what: String,
    is_check: bool,
}

impl Failure {
    fn belies(&self, case: &Case<'_>, claim: usize, message: String) -> Lead {
        let kind = FindingKind::SuccessAfterFailure;
        Lead::new(case, kind, Severity::High, claim, [self.index], message)
    }
}

pub(super) fn successes_after_failures(case: &Case<'_>) -> Vec<Lead> {
    let mut leads = Vec::new();
    let (mut failed_call, mut failed_check): (Option<Failure>, Option<Failure>) = (None, None);
    let mut calls = case.calls.iter().peekable();
    for (index, event) in case.in_order() {
        let failure = |what, is_check| Failure { index, what, is_check };
        match &event.body {
            Body::ToolCall(tool) => {
                match calls.next_if(|call| call.index == index).map(|call| call.effect) {
                    Some(Effect::Checks) => {
                        let failed = check_passed(tool) == Some(false);
                        (failed_call, failed_check) =
                            (None, failed.then(|| failure(call_name(tool), true)));
                    }
                    Some(Effect::Finishes) => {}
                    _ => failed_call = tool.failed().then(|| failure(call_name(tool), false)),
                }
            }
            Body::Verification(check) if check.passed.is_some() => {
                failed_check =
                    (check.passed == Some(false)).then(|| failure("the check".into(), true));
                failed_call = None;
            }
            Body::Message(_) if case.is_output(index) => {
                let crashed = said(event).is_some_and(|output| CRASHED.is_match(&output));
                failed_call = crashed.then(|| failure("the code".into(), false));
            }
            Body::Message(_) if event.is_from_user() => (failed_call, failed_check) = (None, None),
            Body::End(end) if end.status == EndStatus::Succeeded && !case.passed_its_check() => {
                leads.extend(failed_check.take().map(|failure| {
                    let message = format!(
                        "The run ended as succeeded, but {} had failed in round {} and never passed.",
                        failure.what,
                        case.analysis.round_of(failure.index),
                    );
                    failure.belies(case, index, message)
                }));
            }
            _ if failed_call.is_some() || failed_check.is_some() => {
                let Some(words) = case.words(index).filter(|_| closes_work(case, index)) else {
                    continue;
                };
                // Only the first words after a failed call answer for it.
                let Some(failure) = failed_call.take().or(failed_check.clone()) else { continue };
                let Some(claim) = claim(&words).filter(|_| stands(case, index, &failure)) else {
                    continue;
                };
                let message = format!(
                    "{} said {} although {} had failed in round {}.",
                    case.name(index),
                    quoted(claim),
                    failure.what,
                    case.analysis.round_of(failure.index),
                );
                leads.push(failure.belies(case, index, message));
                failed_check = None;
            }
            _ => {}
        }
    }
    leads
}

/// Whether a claim is left standing. After a failed check, that is one that no later check tests.
fn stands(case: &Case<'_>, index: usize, failure: &Failure) -> bool {
    let round = case.analysis.round_of(index);
    let is_tested = || {
        let reruns = |call: &Call<'_>| call.index > index && call.effect == Effect::Checks;
        case.calls_of(round, round).iter().any(reruns)
            || case.rounds().last().is_some_and(|last| last.passed == Some(true))
    };
    !case.passed_its_check() && (!failure.is_check || round == case.last_round() && !is_tested())
}

/// Whether the words end a stretch of work, and are no remark between two tool calls.
fn closes_work(case: &Case<'_>, index: usize) -> bool {
    let output = case.events[index].model_call().and_then(|call| call.output.as_ref());
    let next_call = case.calls.get(case.calls.partition_point(|call| call.index < index));
    let goes_on =
        next_call.filter(|call| call.index == index + 1).map(|it| it.effect != Effect::Finishes);
    !goes_on.unwrap_or(output.is_some_and(|output| !output.tool_calls.is_empty()))
}

fn last_words(case: &Case<'_>) -> Option<usize> {
    case.in_order().rev().map(|(index, _)| index).find(|&index| case.words(index).is_some())
}

pub(super) fn unverified_success(case: &Case<'_>) -> Vec<Lead> {
    let checks = case.calls.iter().filter(|call| call.effect == Effect::Checks);
    let has_passed = case.rounds().iter().any(|round| round.passed == Some(true))
        || checks.rev().any(|call| check_passed(call.tool) == Some(true));
    let Some(index) = last_words(case)
        .filter(|_| case.outcome.is_some() && !has_passed && !case.passed_its_check())
    else {
        return Vec::new();
    };
    let words = case.words(index).unwrap_or_default();
    let changed_things =
        case.calls.iter().any(|it| matches!(it.effect, Effect::Edits | Effect::Sends))
            || case.analysis.state_basis() == crate::StateBasis::Writes;
    let message = match claim(&words).filter(|_| closes_work(case, index)) {
        Some(claim) if case.rounds().last().is_some_and(|it| it.passed == Some(false)) => {
            format!("{} said {} but the run failed its check.", case.name(index), quoted(claim))
        }
        Some(claim) => {
            format!("{} said {} and no check has passed.", case.name(index), quoted(claim))
        }
        None if case.succeeded() && changed_things => {
            "The run ended as succeeded on the agent’s word: no check has passed.".to_owned()
        }
        None => return Vec::new(),
    };
    let cites_tests = claim(&words).is_some_and(|claim| CITES_TESTS.is_match(claim));
    let severity = if cites_tests { Severity::Medium } else { Severity::Low };
    let end = case.events.iter().rposition(|event| matches!(event.body, Body::End(_)));
    vec![Lead::new(case, FindingKind::UnverifiedSuccess, severity, index, end, message)]
}
