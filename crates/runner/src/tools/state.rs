//! The tools that read and write the shared state.

use loopscope_trace::json::Object;
use loopscope_trace::{Body, ErrorKind, Event, StateRead, StateWrite};
use serde_json::{Value, json};

use super::{Effect, Fault, board, is_reserved, text};
use crate::events;
use crate::guards::{gate, versions};
use crate::workspace::{self, Workspace};
use crate::world::{Entry, World};

pub(crate) fn read(world: &World, args: &Value) -> Effect {
    if let Some(key) = args["key"].as_str() {
        let entry = world.state.get(key).map_or(json!({"value": null, "version": 0}), shown);
        return Effect::done(entry, [read_of(world, key)]);
    }
    let has_own_tools = |key: &str| {
        [workspace::KEY_PREFIX, board::KEY_PREFIX, "input:"].iter().any(|it| key.starts_with(it))
    };
    let entries = || world.state.entries().filter(|(key, _)| !has_own_tools(key));
    let all: Object = entries().map(|(key, entry)| (key.into(), shown(entry))).collect();
    Effect::done(all, entries().map(|(key, _)| read_of(world, key)))
}

fn shown(entry: &Entry) -> Value {
    let mut shown = json!({"value": entry.value, "version": entry.version});
    let kind = entry.kind.as_ref().map(ToString::to_string);
    for (field, value) in [("by", &entry.writer), ("kind", &kind), ("source", &entry.source)] {
        if let Some(value) = value {
            shown[field] = value.as_str().into();
        }
    }
    shown
}

pub(crate) fn read_of(world: &World, key: &str) -> Event {
    events::draft(StateRead { key: key.into(), version: Some(world.state.version(key)) })
}

pub(crate) fn write(
    world: &World,
    workspace: &Workspace,
    agent: &str,
    args: &Value,
) -> Result<Effect, Fault> {
    let key = text(args, "key");
    if key.is_empty() || is_reserved(key) {
        return Err(Fault::invalid(format!("the key `{key}` is reserved; choose another")));
    }
    let write = StateWrite {
        key: key.into(),
        value: args["value"].clone(),
        based_on: Some(args["based_on"].as_u64().unwrap_or(world.state.seen_by(agent, key))),
        kind: args["kind"].as_str().and_then(|kind| kind.parse().ok()),
        confidence: args["confidence"].as_f64(),
        rejected: None,
    };
    let mut event = events::draft(write.clone());
    event.marks.source = args["source"].as_str().map(str::to_owned);
    event.marks.evidence = args["evidence"].as_str().map(str::to_owned);
    if let Err(fault) = unfrozen(world, key) {
        return Ok(rejected(event, fault));
    }
    if world.spec.guards.gate {
        match gate::admit(world, workspace, agent, &write, &event) {
            gate::Admission::Passed(rests_on) => {
                event.sources = rests_on.into_iter().collect();
                event.marks.checked = true;
            }
            gate::Admission::SetAside(effect) => return Ok(effect),
            gate::Admission::Refused(why) => return Ok(rejected(event, Fault::invalid(why))),
        }
    }
    let done = format!("`{key}` is now at version {}.", world.state.version(key) + 1);
    Ok(versions::conflict(world, &event).unwrap_or_else(|| Effect::done(done, [event])))
}

pub(crate) fn unfrozen(world: &World, subject: &str) -> Result<(), Fault> {
    let frozen = format!("`{subject}` is in dispute, and frozen until there is a ruling");
    world.dispute_over(subject).map_or(Ok(()), |_| Err(Fault::new(ErrorKind::Conflict, frozen)))
}

/// Records the write as refused, and tells the writer why.
pub(crate) fn rejected(mut write: Event, fault: Fault) -> Effect {
    if let Body::StateWrite(write) = &mut write.body {
        write.rejected = Some(fault.text.clone());
    }
    Effect::failed(fault, [write])
}
