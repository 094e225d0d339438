//! The events of the OpenHands SDK, which name their `kind`.

use loopscope_trace::{
    ChatMessage, EndStatus, ErrorKind, ModelCall, Reasoning, Role, ToolRequest, json,
};
use serde_json::Value;

use super::{Run, failure};
use crate::Draft;
use crate::agent_log::{self, INTERRUPT, OBSERVATION};
use crate::conversation::Place;
use crate::fields::{field, text};

/// A reply is copied for each of its actions, so their number needs a bound.
const MAX_ACTIONS: usize = 256;

pub(super) fn is_event(record: &Value) -> bool {
    let field = match text(&record["kind"]) {
        "SystemPromptEvent" => "system_prompt",
        "MessageEvent" => "llm_message",
        "ActionEvent" | "ObservationEvent" => "tool_name",
        _ => return false,
    };
    !record[field].is_null()
}

impl Run {
    /// Returns whether the event was read.
    pub(super) fn read_sdk(&mut self, draft: &mut Draft, place: &Place, event: &Value) -> bool {
        match text(&event["kind"]) {
            "SystemPromptEvent" => {
                let parts = [&event["system_prompt"]["text"], &event["dynamic_context"]["text"]];
                let prompt = parts.map(text).join("\n\n");
                self.add_request(draft, place, ChatMessage::new(Role::System, prompt.trim()));
            }
            "MessageEvent" => {
                let message = words(Role::User, &event["llm_message"]["content"]);
                match text(&event["source"]) {
                    "agent" => {
                        let id = text(&event["llm_response_id"]);
                        self.add_reply(draft, place, message, id, ModelCall::default());
                    }
                    "environment" => {
                        agent_log::tell(draft, &self.chat, place, OBSERVATION, &message.text());
                        self.chat.context.push(message);
                    }
                    _ => self.add_request(draft, place, message),
                }
            }
            "ActionEvent" => self.read_sdk_action(draft, place, event),
            kind @ ("ObservationEvent" | "AgentErrorEvent" | "UserRejectObservation") => {
                let position = self.chat.add(draft, place, answer(event), ModelCall::default());
                let is_denial = kind == "UserRejectObservation";
                agent_log::fail(draft, position, is_denial.then_some(ErrorKind::Denied));
            }
            "Condensation" => self.condense(draft, place, event),
            "PauseEvent" | "InterruptEvent" => {
                agent_log::tell(draft, &self.chat, place, INTERRUPT, "Stopped by the user.");
            }
            "ConversationErrorEvent" => {
                let reason = format!("{}: {}", text(&event["code"]), text(&event["detail"]));
                self.end = Some(failure(&reason));
            }
            _ => return false,
        }
        true
    }

    fn read_sdk_action(&mut self, draft: &mut Draft, place: &Place, event: &Value) {
        let call = &event["tool_call"];
        let spellings = [&call["arguments"], &call["function"]["arguments"], &event["action"]];
        let arguments = spellings.into_iter().find(|it| !it.is_null());
        let request = ToolRequest {
            id: text(&event["tool_call_id"]).into(),
            name: text(&event["tool_name"]).into(),
            arguments: arguments.map_or("{}".into(), |it| json::display(it).into()),
        };
        let id = text(&event["llm_response_id"]);
        let open = self.response.as_ref().filter(|(last, _)| last == id && !id.is_empty());
        let open = open.and_then(|&(_, position)| {
            let reply = draft.get(position)?.model_call()?.output.as_deref()?;
            (reply.tool_calls.len() < MAX_ACTIONS).then(|| (position, reply.clone()))
        });
        if let Some((position, mut reply)) = open {
            reply.tool_calls.push(request);
            self.chat.revise_reply(draft, place, position, reply);
        } else {
            let mut reply = words(Role::Assistant, &event["thought"]);
            let thought = json::name(&event["reasoning_content"]);
            reply.reasoning.extend(thought.map(|text| Reasoning { text, ..Reasoning::default() }));
            reply.tool_calls.push(request);
            self.add_reply(draft, place, reply, id, ModelCall::default());
        }
        if event["tool_name"] == "finish" {
            self.end = Some(agent_log::ending(EndStatus::Succeeded, "finished"));
        }
    }
}

/// The SDK's parts carry flags that a provider would refuse, so only their text is kept.
fn words(role: Role, content: &Value) -> ChatMessage {
    ChatMessage::new(role, agent_log::message(role, content).text())
}

fn answer(event: &Value) -> ChatMessage {
    let observation = &event["observation"];
    let content = match field(observation, &["content", "output"]) {
        Value::Null => field(event, &["error", "rejection_reason", "observation"]),
        content => content,
    };
    let failed = event["kind"] != "ObservationEvent"
        || observation["is_error"] == true
        || json::number(&observation["exit_code"]).is_some_and(|code| code > 0.0);
    ChatMessage {
        tool_call_id: json::name(&event["tool_call_id"]),
        is_error: Some(failed),
        ..words(Role::Tool, content)
    }
}
