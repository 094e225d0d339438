//! Putting a subagent's work into its parent's run, after the tool call that started it.

use std::collections::{HashMap, HashSet};

use loopscope_import::WARM_UP;
use loopscope_trace::{AgentMessage, Body, ContentHash, Event, Notice, ToolCall, USER};
use serde_json::Value;

use super::PartEvents;
use crate::part::Part;
use crate::resumed::SHORTEST_UNIQUE_ID;

/// The kind of the notice that stands for a subagent's `end`.
const ENDED: &str = "subagent_end";

pub(super) fn insert_all(events: &mut Vec<Event>, mut waiting: Vec<PartEvents>) {
    drop_copies(events, &mut waiting);
    waiting.sort_by_key(|piece| (start(piece), piece.part.detail.id.clone()));
    while !waiting.is_empty() {
        // A subagent's own subagents come after it, since their calls are among its events.
        let is_waiting = |id: &str| waiting.iter().any(|piece| piece.part.detail.id == id);
        let is_ready = |it: &PartEvents| {
            !it.part.detail.link.as_ref().is_some_and(|it| is_waiting(&it.parent))
        };
        let next = waiting.iter().position(is_ready).unwrap_or(0);
        let piece = waiting.remove(next);
        drop_copies(&piece.events, &mut waiting);
        insert(events, piece);
    }
}

/// A side question's log begins with a copy of the conversation, and an export holds its
/// subagents' events. What `held` has is not added, and paid for, a second time.
fn drop_copies(held: &[Event], pieces: &mut [PartEvents]) {
    if pieces.is_empty() {
        return;
    }
    let held: HashMap<_, _> = held.iter().map(|event| (event.id.as_str(), event)).collect();
    for piece in pieces {
        let prefix = id_prefix(&piece.part);
        piece.events.retain(|event| {
            let id = event.id.strip_prefix(&prefix).unwrap_or(&event.id);
            let is_joined_copy = held.contains_key(format!("{prefix}{id}").as_str());
            !is_joined_copy && !held.get(id).is_some_and(|original| is_copy(event, original))
        });
    }
}

/// Given that their ids are equal. A short id can be that by chance, so it takes more.
fn is_copy(event: &Event, original: &Event) -> bool {
    let is_same_time = event.time.is_some() && event.time == original.time;
    match (&event.body, &original.body) {
        (Body::ModelCall(_), Body::ModelCall(_)) if original.id.len() >= SHORTEST_UNIQUE_ID => true,
        (Body::ModelCall(one), Body::ModelCall(other)) => {
            let is_providers_id = original.id.starts_with("msg_");
            (is_same_time || is_providers_id) && one.output == other.output
        }
        (Body::ToolCall(one), Body::ToolCall(other)) => {
            (is_same_time || original.id.starts_with("msg_"))
                && (&one.call_id, &one.tool, &one.args)
                    == (&other.call_id, &other.tool, &other.args)
        }
        (Body::Message(one), Body::Message(other)) => is_same_time && one.payload == other.payload,
        (one, other) => is_same_time && one == other,
    }
}

fn tag(part: &Part) -> String {
    format!("{:.6}", ContentHash::of(&part.detail.id).short())
}

fn id_prefix(part: &Part) -> String {
    format!("{}:", tag(part))
}

/// An event without what [`make_subagent`] changes, or `None` for an ending.
pub(super) fn as_standalone(event: &Event, part: &Part) -> Option<Event> {
    let id = event.id.strip_prefix(&id_prefix(part)).unwrap_or(&event.id).to_owned();
    let mut event = Event { id, agent: None, round: None, ..event.clone() };
    match &mut event.body {
        Body::End(_) => return None,
        Body::Notice(notice) if notice.kind == ENDED => return None,
        Body::Message(said) => said.to = None,
        _ => {}
    }
    Some(event)
}

fn start(piece: &PartEvents) -> Option<loopscope_trace::Timestamp> {
    piece.events.iter().find_map(|event| event.time)
}

fn source(event: &Event) -> Option<i64> {
    event.record.map(|record| record.source)
}

fn insert(events: &mut Vec<Event>, mut piece: PartEvents) {
    let spawn = spawning_call(events, &piece);
    if piece.is_standalone {
        let top_level =
            || events.iter().find(|it| it.model_call().is_some() && it.parent_agent.is_none());
        let parent = spawn.map(|index| &events[index]).or_else(top_level);
        let parent = parent.and_then(|event| event.agent.clone()).unwrap_or("parent".into());
        let description =
            spawn.and_then(|index| events[index].tool_call()?.args["description"].as_str());
        description.into_iter().for_each(|description| name_by(&mut piece, description));
        make_subagent(&mut piece, &parent, events);
    }
    let place = match spawn {
        Some(spawn) => {
            if let Some(first) = piece.events.first_mut() {
                first.sources = vec![events[spawn].id.clone()];
            }
            // Any that the same call started earlier come first.
            let is_later = |event: &Event| source(event) == source(&events[spawn]);
            let mut later = spawn + 1..events.len();
            let is_top_level = events[spawn].parent_agent.is_none();
            let last = if is_top_level { events.len() } else { spawn + 1 };
            later.find(|&index| is_later(&events[index])).unwrap_or(last)
        }
        None => place_by_time(events, &piece),
    };
    events.splice(place..place, piece.events);
}

/// A subagent's own log knows it only by an id. The call that started it says what it is for.
fn name_by(piece: &mut PartEvents, description: &str) {
    let name = format!("{:.80}", description.trim().lines().next().unwrap_or_default());
    let top_level = piece.events.iter().find(|it| !it.is_from_user() && it.parent_agent.is_none());
    // Until its first reply, only the request names it.
    let asked = || {
        piece.events.iter().find_map(|event| match &event.body {
            Body::Message(said) => said.receivers().pop(),
            _ => None,
        })
    };
    let own = top_level.and_then(|event| event.agent.clone()).or_else(asked);
    let Some(own) = own.filter(|_| !name.is_empty() && name != USER) else { return };
    for event in &mut piece.events {
        let to = match &mut event.body {
            Body::Message(AgentMessage { to: Some(Value::String(to)), .. }) => Some(to),
            _ => None,
        };
        let names = event.agent.iter_mut().chain(&mut event.parent_agent).chain(to);
        names.filter(|known| **known == own).for_each(|known| known.clone_from(&name));
    }
}

fn spawning_call(events: &[Event], piece: &PartEvents) -> Option<usize> {
    let known =
        piece.events.first().filter(|_| !piece.is_standalone).and_then(|it| it.sources.first());
    if let Some(known) = known.and_then(|id| events.iter().position(|event| event.id == *id)) {
        return Some(known);
    }
    let start = start(piece);
    let hints = piece.part.detail.link.iter().flat_map(|link| &link.spawn_hints);
    hints.filter(|hint| !hint.is_empty()).find_map(|hint| {
        let is_match =
            |&index: &usize| events[index].tool_call().is_some_and(|it| mentions(it, hint));
        let matches: Vec<_> = (0..events.len()).filter(is_match).collect();
        // The same request can be made twice.
        let is_before =
            |index: &&usize| events[**index].time.is_some_and(|time| Some(time) <= start);
        matches.iter().rfind(is_before).or(matches.first()).copied()
    })
}

fn mentions(call: &ToolCall, hint: &str) -> bool {
    call.call_id.as_deref() == Some(hint)
        || holds(&call.args, hint)
        || call.answer().is_some_and(|answer| holds(answer, hint))
}

fn holds(value: &Value, text: &str) -> bool {
    match value {
        Value::String(string) => string.contains(text),
        Value::Array(items) => items.iter().any(|item| holds(item, text)),
        Value::Object(fields) => fields.values().any(|field| holds(field, text)),
        _ => false,
    }
}

/// Before the first thing that the parent began after it, but never between a call and its tools.
fn place_by_time(events: &[Event], piece: &PartEvents) -> usize {
    let start = start(piece);
    let is_later = |event: &Event| match event.body {
        Body::ModelCall(_) | Body::Message(_) => {
            event.parent_agent.is_none() && start.is_some() && event.time > start
        }
        Body::End(_) => true,
        _ => false,
    };
    events.iter().position(is_later).unwrap_or(events.len())
}

/// Rewrites events that were a run of their own as the work of a subagent of `parent`.
fn make_subagent(piece: &mut PartEvents, parent: &str, others: &[Event]) {
    let tag = tag(&piece.part);
    let taken: HashSet<_> = others.iter().filter_map(|event| event.agent.as_deref()).collect();
    let rename = |name: &mut String| {
        if name != USER && name != WARM_UP && (name == parent || taken.contains(name.as_str())) {
            *name = format!("{name}-{tag}");
        }
    };
    let taken_ids: HashSet<_> = others.iter().map(|event| event.id.as_str()).collect();
    for event in &mut piece.events {
        for id in std::iter::once(&mut event.id).chain(&mut event.sources) {
            if id.len() < SHORTEST_UNIQUE_ID || taken_ids.contains(id.as_str()) {
                *id = format!("{tag}:{id}");
            }
        }
        event.agent.iter_mut().chain(&mut event.parent_agent).for_each(rename);
        (event.round, event.source_index) = (None, None);
        let is_from_user = event.is_from_user();
        match &mut event.body {
            Body::Message(said) => {
                if let Some(Value::String(to)) = &mut said.to {
                    rename(to);
                }
                if is_from_user && said.intent.is_none() {
                    event.agent = Some(parent.into());
                    continue;
                }
            }
            // The parent's run goes on.
            Body::End(end) => {
                let text = format!("The subagent ended. Its status: {}.", end.status);
                event.body = Notice::new(ENDED, text).into();
            }
            _ => {}
        }
        if !is_from_user {
            event.parent_agent.get_or_insert_with(|| parent.into());
        }
    }
}
