//! Replies that never come: to a request, or at the end of the run.

use foldhash::HashMap;
use loopscope_trace::{AgentMessage, Body, EndStatus, Event, USER, json};
use serde_json::Value;

use crate::agents::Deed;
use crate::findings::case::Case;
use crate::findings::ranking::Lead;
use crate::findings::tools::Effect;
use crate::findings::wording::{call_name, quoted};
use crate::findings::{FindingKind, Severity};
use crate::text::said;

pub(super) fn unanswered_messages(case: &Case<'_>) -> Vec<Lead> {
    let mut leads = Vec::new();
    // Each agent's next act, as the run is read from its end.
    let mut next_act: HashMap<&str, usize> = HashMap::default();
    let mut next_work = None;
    let was_cut_short = case.events.iter().any(|it| matches!(it.body, Body::Brake(_)))
        || case.outcome.as_ref().is_some_and(|it| {
            matches!(it.status, EndStatus::Cancelled | EndStatus::BudgetExceeded)
        });
    for (index, event) in case.in_order().rev() {
        if let Body::Message(message) = &event.body {
            // A request at the very end of a run that was stopped never had its chance.
            let had_time = case.outcome.is_some()
                && (!was_cut_short || case.analysis.round_of(index) + 1 < case.last_round());
            let fate = match recipient(message).filter(|_| !event.is_from_user() && asks(message)) {
                Some(to) => match next_act.get(to) {
                    None if had_time => Some(format!("{to} never answered")),
                    Some(&at) if is_late(case, index, message, at) => {
                        Some(format!("{to} missed the timeout to answer"))
                    }
                    _ => None,
                },
                None if case.deed(index) == Deed::PersonSpeaks
                    && had_time
                    && next_work.is_none() =>
                {
                    let is_question =
                        said(event).is_some_and(|it| it.trim_end().ends_with(['?', '？']));
                    is_question.then(|| "Nobody answered".to_owned())
                }
                None => None,
            };
            leads.extend(fate.map(|fate| {
                let words = quoted(&said(event).unwrap_or_default());
                let message = format!("{fate} {}: {words}", case.name(index));
                let severity = if case.succeeded() { Severity::Low } else { Severity::Medium };
                Lead::new(case, FindingKind::UnansweredMessage, severity, index, [], message)
            }));
        }
        next_act.extend(case.author(index).map(|author| (author, index)));
        next_work = case.deed(index).is_work().then_some(index).or(next_work);
    }
    leads
}

fn recipient(message: &AgentMessage) -> Option<&str> {
    let name = message.to.as_ref().and_then(Value::as_str);
    name.filter(|&name| name != USER && !message.is_broadcast())
}

fn asks(message: &AgentMessage) -> bool {
    let asking = ["request", "ask", "question", "query", "delegate", "assign", "handoff", "clarif"];
    message.timeout.is_some()
        || message.intent.as_ref().is_some_and(|intent| asking.iter().any(|it| intent.contains(it)))
        || message.payload.as_str().is_some_and(|text| text.trim_end().ends_with(['?', '？']))
}

/// A timeout is a duration such as `30s`, or a number: of rounds in a loop file's run, else seconds.
fn is_late(case: &Case<'_>, asked: usize, message: &AgentMessage, answered: usize) -> bool {
    if case.header.extra.contains_key("loop") {
        let waited = case.analysis.round_of(answered).saturating_sub(case.analysis.round_of(asked));
        return message
            .timeout
            .as_ref()
            .and_then(json::count)
            .is_some_and(|it| u64::from(waited) > it);
    }
    let seconds = message.timeout.as_ref().and_then(|timeout| {
        json::number(timeout)
            .or_else(|| Some(humantime::parse_duration(timeout.as_str()?).ok()?.as_secs_f64()))
    });
    let times = case.events[asked].time.zip(case.events[answered].time);
    times.zip(seconds).is_some_and(|((asked, answered), limit)| {
        limit > 0.0 && answered.millis_since(asked) > limit * 1e3
    })
}

/// The run ends on a model's error, or on a tool's answer that nobody reports.
pub(super) fn missing_reply(case: &Case<'_>) -> Vec<Lead> {
    let acts = |&(index, event): &(usize, &Event)| {
        event.tool_call().is_some() || !matches!(case.deed(index), Deed::Other | Deed::PersonSpeaks)
    };
    let Some((index, last)) = case.in_order().rev().find(acts).filter(|_| case.outcome.is_some())
    else {
        return Vec::new();
    };
    if let Some(error) = last.model_call().and_then(|call| call.error.as_ref()) {
        let was_cancelled =
            case.outcome.as_ref().is_some_and(|it| it.status == EndStatus::Cancelled);
        let message = format!("{}’s last model call failed: {}", case.name(index), quoted(error));
        let lead = Lead::new(case, FindingKind::ModelError, Severity::High, index, [], message);
        return if case.succeeded() || was_cancelled { Vec::new() } else { vec![lead] };
    }
    let has_reply = case
        .events
        .iter()
        .any(|it| matches!(it.body, Body::End(_)) && it.extra.contains_key("reply"));
    let call =
        case.calls.last().filter(|call| call.index == index && call.effect != Effect::Finishes);
    // A trace of tool calls alone has no rounds, and would not show a reply.
    let lead =
        call.filter(|call| call.round > 0 && !has_reply && !case.passed_its_check()).map(|call| {
            let message = format!(
                "The run ends after {}, and {} never says what came of the task.",
                call_name(call.tool),
                case.name(index)
            );
            Lead::new(case, FindingKind::NoFinalReply, Severity::Low, index, [], message)
        });
    lead.into_iter().collect()
}
