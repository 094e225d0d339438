//! Tool calls: which are in flight, and what the finished ones returned.

use loopscope_trace::{ErrorKind, Event, Handling, ToolCall, json};
use serde_json::Value;

use super::LoopState;

#[derive(Clone, Debug)]
pub(crate) struct FinishedCall {
    pub id: String,
    pub agent: String,
    pub tool: String,
    pub args: Value,
    pub answer: Value,
    pub error: Option<ErrorKind>,
    /// Whether the call was made, and not refused or answered from an earlier one.
    pub was_made: bool,
}

impl LoopState {
    pub(super) fn note_start(&mut self, agent: &str) {
        if let Some(pending) = self.agents.get_mut(agent).and_then(|it| it.pending.front_mut()) {
            pending.is_in_flight = true;
        }
    }

    pub(super) fn apply_result(&mut self, agent: &str, event: &Event, call: &ToolCall) {
        // If this agent was waiting for a subagent, the result is its summary and it is done.
        if let Some(depth) = self.active_agents.iter().position(|name| name == agent) {
            self.active_agents.truncate(depth + 1);
        }
        let Some(agent_state) = self.agents.get_mut(agent) else { return };
        let handling = event.marks.handling;
        if handling == Some(Handling::Pending) {
            if let Some(pending) = agent_state.pending.front_mut() {
                pending.attempts += 1;
                (pending.is_in_flight, pending.last_error) = (false, call.error_kind);
            }
            return;
        }
        let answer = call.answer().cloned().unwrap_or_default();
        let whole = json::display(&answer);
        let shown = event.marks.shown.as_deref().unwrap_or(&whole);
        let shown = if call.failed() { &format!("Error: {shown}") } else { shown };
        let Some(pending) = agent_state.apply_result(shown, call.failed()) else { return };
        if handling == Some(Handling::Held) {
            agent_state.held = Some(pending.request);
        } else {
            agent_state.advised_tools.remove(&call.tool);
        }
        agent_state.is_done |= call.tool == "finish" && !call.failed();
        if let Some(path) = &event.marks.spilled_to {
            self.spilled.insert(path.into(), whole.to_string());
        }
        self.finished_calls.push(FinishedCall {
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
