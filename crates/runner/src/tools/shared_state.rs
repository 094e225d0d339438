//! The tools that read and write the shared state.

use loopscope_trace::json::Object;
use loopscope_trace::{Body, ErrorKind, Event, StateRead, StateWrite};
use serde_json::{Value, json};

use super::{ToolError, ToolOutcome, board, is_reserved, text};
use crate::events;
use crate::guards::{gate, versions};
use crate::state::{LoopState, SharedEntry};
use crate::workspace::{self, Workspace};

pub(crate) fn read(state: &LoopState, args: &Value) -> ToolOutcome {
    if let Some(key) = args["key"].as_str() {
        let entry = state.shared.get(key).map_or(json!({"value": null, "version": 0}), shown);
        return ToolOutcome::done(entry, [read_of(state, key)]);
    }
    let has_own_tools = |key: &str| {
        [workspace::KEY_PREFIX, board::KEY_PREFIX, "input:"].iter().any(|it| key.starts_with(it))
    };
    let entries = || state.shared.entries().filter(|(key, _)| !has_own_tools(key));
    let all: Object = entries().map(|(key, entry)| (key.into(), shown(entry))).collect();
    ToolOutcome::done(all, entries().map(|(key, _)| read_of(state, key)))
}

fn shown(entry: &SharedEntry) -> Value {
    let mut shown = json!({"value": entry.value, "version": entry.version});
    let kind = entry.kind.as_ref().map(ToString::to_string);
    for (field, value) in [("by", &entry.writer), ("kind", &kind), ("source", &entry.source)] {
        if let Some(value) = value {
            shown[field] = value.as_str().into();
        }
    }
    shown
}

pub(crate) fn read_of(state: &LoopState, key: &str) -> Event {
    events::draft(StateRead { key: key.into(), version: Some(state.shared.version(key)) })
}

pub(crate) fn write(
    state: &LoopState,
    workspace: &Workspace,
    agent: &str,
    args: &Value,
) -> Result<ToolOutcome, ToolError> {
    let key = text(args, "key");
    if key.is_empty() || is_reserved(key) {
        return Err(ToolError::invalid(format!("the key `{key}` is reserved; choose another")));
    }
    let write = StateWrite {
        key: key.into(),
        value: args["value"].clone(),
        based_on: Some(args["based_on"].as_u64().unwrap_or(state.shared.seen_by(agent, key))),
        kind: args["kind"].as_str().and_then(|kind| kind.parse().ok()),
        confidence: args["confidence"].as_f64(),
        rejected: None,
    };
    let mut event = events::draft(write.clone());
    event.marks.source = args["source"].as_str().map(str::to_owned);
    event.marks.evidence = args["evidence"].as_str().map(str::to_owned);
    if let Err(error) = require_unfrozen(state, key) {
        return Ok(rejected(event, error));
    }
    if state.spec.guards.gate {
        match gate::admit(state, workspace, agent, &write, &event) {
            gate::GateDecision::Passed(rests_on) => {
                event.sources = rests_on.into_iter().collect();
                event.marks.checked = true;
            }
            gate::GateDecision::SetAside(outcome) => return Ok(outcome),
            gate::GateDecision::Refused(why) => {
                return Ok(rejected(event, ToolError::invalid(why)));
            }
        }
    }
    let done = format!("`{key}` is now at version {}.", state.shared.version(key) + 1);
    Ok(versions::conflict(state, &event).unwrap_or_else(|| ToolOutcome::done(done, [event])))
}

pub(crate) fn require_unfrozen(state: &LoopState, subject: &str) -> Result<(), ToolError> {
    let frozen = format!("`{subject}` is in dispute, and frozen until there is a ruling");
    state.dispute_over(subject).map_or(Ok(()), |_| Err(ToolError::new(ErrorKind::Conflict, frozen)))
}

/// Records the write as refused, and tells the writer why.
pub(crate) fn rejected(mut write: Event, error: ToolError) -> ToolOutcome {
    if let Body::StateWrite(write) = &mut write.body {
        write.rejected = Some(error.text.clone());
    }
    ToolOutcome::failed(error, [write])
}
