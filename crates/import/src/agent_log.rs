//! The events that the readers of agents' logs all make and amend.

use loopscope_trace::{
    AgentMessage, Body, ChatMessage, End, EndStatus, ErrorKind, EscalationSource, Event, ModelCall,
    OutcomeBasis, ReportedTokens, Role, SideCall, Timestamp, ToolCall, USER, Usage, json,
};
use serde_json::Value;

use crate::Draft;
use crate::conversation::{Conversation, Place};

/// The intent of output from the environment that reaches the model as a user's message.
pub(crate) const OBSERVATION: &str = "observation";
/// The intent of a person's stopping the agent.
pub(crate) const INTERRUPT: &str = "interrupt";

const HEADLINE_CHARS: usize = 80;

/// A message whose content is a string or a list of parts in any provider's shape.
pub(crate) fn message(role: Role, content: &Value) -> ChatMessage {
    let read = loopscope_wire::read_content(role, content).pop();
    read.unwrap_or_else(|| ChatMessage::new(role, ""))
}

/// The error of a model call whose reply says that it was cut short.
pub(crate) fn cut_short(reply: &Value) -> Option<String> {
    let of_bedrock = || loopscope_wire::CutShort::named(reply["stopReason"].as_str()?);
    loopscope_wire::CutShort::of(reply).or_else(of_bedrock).map(|why| why.to_string())
}

pub(crate) fn place(id: impl Into<String>, time: &Value, index: usize) -> Place {
    Place { id: id.into(), time: Timestamp::from_json(time), source_index: index.try_into().ok() }
}

/// Records an observation or an interruption. The caller adds it to the context if it was there.
pub(crate) fn tell(
    draft: &mut Draft,
    chat: &Conversation,
    place: &Place,
    intent: &str,
    words: &str,
) {
    let said = AgentMessage {
        to: Some(chat.agent.as_str().into()),
        intent: Some(intent.into()),
        ..AgentMessage::new(words)
    };
    draft.push(Event { parent_agent: None, ..chat.event(place, said).by(USER) });
}

/// Records a tool call that is not among the tool requests of the reply at `reply`, such as a
/// command that the model wrote as text.
pub(crate) fn add_command(
    draft: &mut Draft,
    chat: &Conversation,
    place: &Place,
    reply: Option<usize>,
    call: ToolCall,
) -> usize {
    let id =
        format!("{}.{}", place.id, reply.map_or(0, |reply| draft.len().saturating_sub(reply + 1)));
    let reply = reply.and_then(|position| draft.get(position));
    let sources = reply.map(|event| event.id.clone()).into_iter().collect();

    draft.push(Event { id, sources, ..chat.event(place, call) })
}

pub(crate) fn tool_call_at(draft: &mut Draft, position: Option<usize>) -> Option<&mut ToolCall> {
    match &mut draft.edit(position?)?.body {
        Body::ToolCall(call) => Some(call),
        _ => None,
    }
}

pub(crate) fn model_call_at(draft: &mut Draft, position: Option<usize>) -> Option<&mut ModelCall> {
    match &mut draft.edit(position?)?.body {
        Body::ModelCall(call) => Some(call),
        _ => None,
    }
}

/// Says in what way the tool call at `position` failed.
pub(crate) fn fail(draft: &mut Draft, position: Option<usize>, kind: Option<ErrorKind>) {
    if let Some((call, kind)) = tool_call_at(draft, position).zip(kind) {
        call.error = call.result.take().or(call.error.take());
        (call.error_kind, call.error_derived) = (Some(kind), false);
    }
}

/// Gives an event its beginning and end, if both are known and in order.
pub(crate) fn set_span(
    draft: &mut Draft,
    position: Option<usize>,
    began: Option<Timestamp>,
    ended: Option<Timestamp>,
) {
    let span = began.zip(ended).filter(|(began, ended)| began <= ended);
    if let Some((event, (began, ended))) = position.and_then(|at| draft.edit(at)).zip(span) {
        (event.time, event.duration_ms) = (Some(began), Some(ended.millis_since(began)));
    }
}

/// An ending that rests on nothing but the agent's word, or on how its program stopped.
pub(crate) fn ending(status: EndStatus, reason: &str) -> End {
    End {
        status,
        reason: Some(reason.to_owned()).filter(|reason| !reason.is_empty()),
        basis: (status == EndStatus::Succeeded).then_some(OutcomeBasis::Claimed),
        ..End::default()
    }
}

/// The ending with a benchmark's verdict. A run that failed at a limit keeps that status.
pub(crate) fn judged(end: End, passed: Option<bool>) -> End {
    let status = match (passed, end.status) {
        (None, _) => return end,
        (Some(true), _) => EndStatus::Succeeded,
        (Some(false), stopped @ (EndStatus::BudgetExceeded | EndStatus::Cancelled)) => stopped,
        (Some(false), _) => EndStatus::Failed,
    };
    End { status, basis: Some(OutcomeBasis::Verified), ..end }
}

/// When the last of the recent events ended. Tools that run side by side end out of order.
pub(crate) fn latest_time(draft: &Draft) -> Option<Timestamp> {
    draft.events().iter().rev().take(16).filter_map(Event::end_time).max()
}

pub(crate) fn finish(draft: &mut Draft, end: End) {
    let time = latest_time(draft);
    draft.push(Event::new("end", end).at(time));
}

/// Says which session a run is, and when and in which folder it began. Empty means unknown.
pub(crate) fn begin_session(draft: &mut Draft, id: &str, time: Option<Timestamp>, folder: &str) {
    draft.declared_id = Some(id.to_owned()).filter(|id| !id.is_empty());
    (draft.header.time, draft.header.escalations) = (time, EscalationSource::Derived);
    draft.header.environment = (!folder.is_empty()).then(|| serde_json::json!({"cwd": folder}));
}

/// The first line of a text, short enough to be a name.
pub(crate) fn headline(text: &str) -> String {
    let line = text.lines().map(str::trim).find(|line| !line.is_empty()).unwrap_or_default();
    match line.char_indices().nth(HEADLINE_CHARS) {
        Some((end, _)) => format!("{}…", line[..end].trim_end()),
        None => line.to_owned(),
    }
}

/// Agents write zeros where the provider gave no counts, as for a call that was cut off.
pub(crate) fn counted(tokens: ReportedTokens) -> Usage {
    let usage = tokens.into_usage();
    let has_counts = usage.input_tokens.max(usage.output_tokens) > Some(0);
    if has_counts { usage } else { Usage::default() }
}

/// Bills a model's work that is no reply, such as a summary, with the call at `position`.
pub(crate) fn add_side_call(
    draft: &mut Draft,
    position: Option<usize>,
    side: SideCall,
    cost_usd: Option<f64>,
) {
    if let Some(call) = model_call_at(draft, position) {
        call.cost_usd = call.cost_usd.map(|own| own + cost_usd.unwrap_or(0.0));
        call.usage.side_calls.push(side);
    }
}

/// Says that each command starts in the session's folder, so that a `cd` does not last.
pub(crate) fn note_fresh_shells(draft: &mut Draft) {
    draft.header.environment.get_or_insert_default()["fresh_shells"] = true.into();
}

/// Notes the benchmark's task that a named run is a trial of. Without an `id`, that is the run's
/// name if it has SWE-bench's form, `owner__repository-number`, as its harnesses name their files.
pub(crate) fn note_instance(draft: &mut Draft, id: &Value) {
    let name = draft.header.name.as_deref().and_then(|name| name.split(',').next());
    let is_instance = |name: &&str| {
        let parts = name.rsplit_once('-');
        parts.is_some_and(|(project, number)| {
            project.contains("__") && number.parse::<u32>().is_ok()
        })
    };
    let id = json::name(id).or_else(|| name.filter(is_instance).map(str::to_owned));
    draft.header.set_task_id(id);
}
