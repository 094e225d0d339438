//! The tools by which agents address each other, and where a plain reply goes.

use loopscope_trace::{Body, Event, USER};
use serde_json::{Value, json};

use super::schema::Schema;
use super::{ToolError, ToolOutcome, board, text};
use crate::events::{self, intent};
use crate::file::{Agent, Order, suggest};
use crate::state::LoopState;

pub(crate) fn send(state: &LoopState, agent: &str, args: &Value) -> Result<ToolOutcome, ToolError> {
    let (kind, payload) = (text(args, "intent"), &args["payload"]);
    let to = match text(args, "to") {
        "all" => others(state, agent),
        name => vec![teammate(state, agent, name)?],
    };
    let declared = state.spec.intents.get(kind).filter(|_| !intent::RESERVED.contains(&kind));
    let usual = [intent::REQUEST, intent::REPLY, intent::INFORM];
    if declared.is_none() && !usual.contains(&kind) {
        let known = usual.into_iter().chain(state.spec.intents.keys().map(String::as_str));
        return Err(ToolError::invalid(format!(
            "there is no intent `{kind}`; {}",
            suggest(kind, known)
        )));
    }
    if let Some(schema) = declared.and_then(|intent| intent.schema.as_ref()) {
        let checked = Schema::new(schema).and_then(|schema| schema.check(payload));
        checked
            .map_err(|why| ToolError::invalid(format!("this is no payload for `{kind}`: {why}")))?;
    }
    let mut event = events::message(agent, to.clone(), kind, payload.clone());
    if let Body::Message(message) = &mut event.body {
        let rounds = args["timeout"].as_u64().or(declared.and_then(|it| it.timeout).map(u64::from));
        message.timeout = rounds.map(|rounds| json!({"rounds": rounds}));
        message.reference_version =
            args["about"].as_str().map(|key| json!({key: state.shared.seen_by(agent, key)}));
    }
    Ok(ToolOutcome::done(format!("Sent to {}.", to.join(", ")), [event]))
}

pub(crate) fn dispute(
    state: &LoopState,
    agent: &str,
    args: &Value,
) -> Result<ToolOutcome, ToolError> {
    let against = teammate(state, agent, text(args, "against"))?;
    let named = text(args, "subject");
    let subject = match board::cards(state).contains_key(named) {
        true => format!("{}{named}", board::KEY_PREFIX),
        false => named.into(),
    };
    if subject.is_empty() || super::is_reserved(&subject) && !subject.starts_with(board::KEY_PREFIX)
    {
        return Err(ToolError::invalid("the subject is a key of the shared state, or a task"));
    }
    let open = state.dispute_over(&subject);
    if open.is_some_and(|open| open.against != agent && open.claimant.agent != agent) {
        return Err(ToolError::invalid(format!(
            "two others are disputing `{subject}`; await the ruling"
        )));
    }
    let stated = ["position", "value", "source", "evidence"].into_iter();
    let mut payload = json!({"subject": subject});
    stated.filter(|it| !args[it].is_null()).for_each(|it| payload[it] = args[it].clone());
    let done = format!("Your position is noted. `{subject}` is frozen until there is a ruling.");
    Ok(ToolOutcome::done(done, [events::message(agent, against, intent::DISPUTE, payload)]))
}

/// The message that starts a subagent. The call stays open until that one is done.
pub(crate) fn delegate(state: &LoopState, agent: &str, args: &Value) -> Result<Event, ToolError> {
    let name = text(args, "agent");
    let free =
        state.spec.agents.iter().filter(|it| it.on_call && !state.active_agents.contains(&it.name));
    let free: Vec<&str> = free.map(|agent| agent.name.as_str()).collect();
    match free.contains(&name) {
        true => Ok(events::message(agent, name, intent::DELEGATE, text(args, "task"))),
        false if free.is_empty() => Err(ToolError::invalid("no subagent is free; do it yourself")),
        false => {
            Err(ToolError::invalid(format!("`{name}` is no subagent; {}", suggest(name, free))))
        }
    }
}

pub(crate) fn finish(
    state: &LoopState,
    agent: &Agent,
    args: &Value,
) -> Result<ToolOutcome, ToolError> {
    if agent.on_call {
        return Err(ToolError::invalid("answer in words; your reply is your summary"));
    }
    let kind = if args["status"] == "failed" { intent::FAILURE } else { intent::RESULT };
    let message = events::message(&agent.name, receiver(state), kind, text(args, "result"));
    Ok(ToolOutcome::done("Handed in.", [message]))
}

/// The message that a reply without tool calls becomes, if it becomes one.
pub(crate) fn reply(state: &LoopState, agent: &Agent, said: &str) -> Option<Event> {
    let (spec, name) = (&state.spec, agent.name.as_str());
    let awaited_by: Vec<&str> =
        state.agents.get(name)?.awaited_by.iter().map(String::as_str).collect();
    let is_lead = spec.lead() == Some(name);
    let is_awaited = |agent: &Agent| agent.name != name && state.agents[&agent.name].needs_turn;
    let (to, kind) = match spec.order {
        _ if agent.on_call || agent.observer => return None,
        _ if spec.is_solo() => (vec![USER], intent::RESULT),
        Order::Coordinator if is_lead && spec.team().any(is_awaited) => return None,
        Order::Coordinator if is_lead => (vec![USER], intent::RESULT),
        _ if said.is_empty() => return None,
        Order::Coordinator => (vec![spec.lead()?], intent::REPLY),
        Order::Pipeline => (vec![receiver(state)], intent::RESULT),
        Order::Supervised if is_lead => (others(state, name), intent::REQUEST),
        Order::Peers | Order::Supervised if !awaited_by.is_empty() => (awaited_by, intent::REPLY),
        _ => (others(state, name), intent::INFORM),
    };
    Some(events::message(name, to, kind, said))
}

/// Who gets a result: the next stage of a pipeline, or else the user.
fn receiver(state: &LoopState) -> &str {
    let next = state.spec.team().nth(state.stages.len() + 1);
    next.filter(|_| state.spec.order == Order::Pipeline).map_or(USER, |agent| &agent.name)
}

fn others<'a>(state: &'a LoopState, agent: &str) -> Vec<&'a str> {
    let others = state.spec.team().filter(|it| it.name != agent && !it.observer);
    others.map(|agent| agent.name.as_str()).collect()
}

fn teammate<'a>(state: &'a LoopState, agent: &str, name: &str) -> Result<&'a str, ToolError> {
    let others = others(state, agent);
    let found = others.iter().copied().find(|other| *other == name);
    found.ok_or_else(|| {
        ToolError::invalid(format!("you cannot address `{name}`; {}", suggest(name, others)))
    })
}
