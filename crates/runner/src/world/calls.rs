//! Tool calls: which are under way, and what the finished ones gave.

use loopscope_trace::{ErrorKind, Event, Handling, ToolCall, json};
use serde_json::Value;

use super::World;

#[derive(Clone, Debug)]
pub(crate) struct Finished {
    pub id: String,
    pub agent: String,
    pub tool: String,
    pub args: Value,
    pub answer: Value,
    pub error: Option<ErrorKind>,
    /// Whether the call was made, and not refused or answered from an earlier one.
    pub was_made: bool,
}

impl World {
    pub(super) fn note_start(&mut self, agent: &str) {
        if let Some(pending) = self.minds.get_mut(agent).and_then(|it| it.pending.front_mut()) {
            pending.is_under_way = true;
        }
    }

    pub(super) fn take_result(&mut self, agent: &str, event: &Event, call: &ToolCall) {
        // Only a subagent's summary answers the call of the agent that started it.
        if let Some(depth) = self.acting.iter().position(|name| name == agent) {
            self.acting.truncate(depth + 1);
        }
        let Some(mind) = self.minds.get_mut(agent) else { return };
        let handling = event.marks.handling;
        if handling == Some(Handling::Pending) {
            if let Some(pending) = mind.pending.front_mut() {
                pending.attempts += 1;
                (pending.is_under_way, pending.last_error) = (false, call.error_kind);
            }
            return;
        }
        let answer = call.answer().cloned().unwrap_or_default();
        let whole = json::display(&answer);
        let shown = event.marks.shown.as_deref().unwrap_or(&whole);
        let shown = if call.failed() { &format!("Error: {shown}") } else { shown };
        let Some(pending) = mind.take_result(shown, call.failed()) else { return };
        if handling == Some(Handling::Held) {
            mind.held = Some(pending.request);
        } else {
            mind.cleared_tools.remove(&call.tool);
        }
        mind.is_done |= call.tool == "finish" && !call.failed();
        if let Some(path) = &event.marks.spilled_to {
            self.spilled.insert(path.into(), whole.to_string());
        }
        self.finished_calls.push(Finished {
            id: event.id.clone(),
            agent: agent.into(),
            tool: call.tool.clone(),
            args: call.args.clone(),
            answer: answer.clone(),
            error: if handling == Some(Handling::Held) {
                Some(ErrorKind::Failed)
            } else {
                call.error_kind
            },
            was_made: matches!(handling, None | Some(Handling::Confirmed)),
        });
        self.settle_turn();
    }
}
