//! The events of OpenHands before its SDK: actions, and the observations that they cause.

use loopscope_trace::{
    ChatMessage, EndStatus, ErrorKind, ModelCall, Role, SharedJson, ToolRequest, json, read_usage,
};
use loopscope_wire::read_messages;
use serde_json::Value;

use super::{Run, failure};
use crate::Draft;
use crate::agent_log::{self, INTERRUPT, OBSERVATION};
use crate::conversation::Place;
use crate::fields::{dollars, list, text};

pub(super) fn is_event(record: &Value) -> bool {
    record["action"].is_string() && record["args"].is_object() && record["type"].is_null()
        || record["observation"].is_string() && record["extras"].is_object()
}

impl Run {
    /// Returns whether the event was read, as `read_observation` does.
    pub(super) fn read_classic(
        &mut self,
        draft: &mut Draft,
        place: &Place,
        event: &Value,
        action: &str,
    ) -> bool {
        let args = &event["args"];
        // Without a source, only the opening message is known to be the user's.
        let is_agents = match event["source"].as_str() {
            Some(source) => source == "agent",
            None => action != "message" || draft.header.task.is_some(),
        };
        let words = text(args.get("content").unwrap_or(&event["message"]));
        match action {
            "system" => {
                let tools = Some(&args["tools"]).filter(|tools| !list(tools).is_empty());
                self.call.tools = tools.cloned().map(SharedJson::new);
                self.add_request(draft, place, ChatMessage::new(Role::System, words));
            }
            "condensation" => self.condense(draft, place, args),
            "change_agent_state" => {
                let is_stop = matches!(text(&args["agent_state"]), "stopped" | "paused");
                if is_stop && event["source"] == "user" {
                    agent_log::tell(draft, &self.chat, place, INTERRUPT, "Stopped by the user.");
                }
            }
            "recall" | "null" | "condensation_request" => return false,
            "message" if !is_agents => {
                self.add_request(draft, place, ChatMessage::new(Role::User, words));
            }
            "message" => {
                let call = ModelCall { cost_usd: self.new_spend(event), ..ModelCall::default() };
                self.add_reply(draft, place, ChatMessage::new(Role::Assistant, words), "", call);
            }
            _ if is_agents => self.read_action(draft, place, event, action),
            _ => return false,
        }
        true
    }

    /// The increase in the cumulative cost in `llm_metrics`.
    fn new_spend(&mut self, event: &Value) -> Option<f64> {
        let total = dollars(&event["llm_metrics"]["accumulated_cost"])?;
        Some(total - std::mem::replace(&mut self.spent_usd, total)).filter(|&more| more > 0.0)
    }

    fn read_action(&mut self, draft: &mut Draft, place: &Place, event: &Value, action: &str) {
        let (metadata, args) = (&event["tool_call_metadata"], &event["args"]);
        let response = &metadata["model_response"];
        let response_id = text(&response["id"]);
        let request_id = json::name(&metadata["tool_call_id"]).unwrap_or(place.id.clone());
        // Each action of a reply carries the whole reply.
        let is_known = self.response.as_ref().is_some_and(|(last, position)| {
            let reply = draft.get(*position).and_then(|it| it.model_call()?.output.as_ref());
            let mut later = reply.into_iter().flat_map(|reply| reply.tool_calls.iter().skip(1));
            last == response_id && later.any(|request| request.id == request_id)
        });
        if !is_known {
            let recorded = read_messages(&response["choices"][0]["message"]).pop();
            let mut reply = recorded
                .unwrap_or_else(|| ChatMessage::new(Role::Assistant, text(&args["thought"])));
            reply.extra.clear();
            if reply.tool_calls.is_empty() {
                let mut arguments = args.as_object().cloned().unwrap_or_default();
                if action != "think" {
                    arguments.shift_remove("thought");
                }
                let arguments = Value::from(arguments).to_string();
                reply.tool_calls.push(ToolRequest {
                    id: request_id.clone(),
                    name: action.into(),
                    arguments,
                });
            }
            let call = ModelCall {
                model: json::name(&response["model"]),
                usage: read_usage(&response["usage"]),
                cost_usd: self.new_spend(event),
                error: agent_log::cut_short(response),
                ..ModelCall::default()
            };
            self.add_reply(draft, place, reply, response_id, call);
        }
        self.requests.insert(json::name(&event["id"]).unwrap_or_default(), request_id);
        let gave_up = json::flag(&args["task_completed"]) == Some(false);
        match action {
            "finish" if !gave_up => {
                self.end = Some(agent_log::ending(EndStatus::Succeeded, "finished"))
            }
            "finish" | "reject" => {
                self.end = Some(agent_log::ending(EndStatus::Failed, "the agent gave up"))
            }
            _ => {}
        }
    }

    pub(super) fn read_observation(
        &mut self,
        draft: &mut Draft,
        place: &Place,
        event: &Value,
    ) -> bool {
        let (kind, extras) = (text(&event["observation"]), &event["extras"]);
        let content = text(&event["content"]);
        let content =
            if content.is_empty() && kind != "run" { text(&event["message"]) } else { content };
        match (kind, text(&extras["agent_state"])) {
            ("agent_state_changed", "error") => {
                self.end = Some(failure(text(&extras["reason"])));
                return true;
            }
            ("agent_state_changed" | "null", _) => return false,
            // The model is given what was recalled through a template that is not in the log.
            ("recall", _) => {
                self.call.input_partial = true;
                return false;
            }
            _ => {}
        }
        let cause = self.requests.remove(&json::name(&event["cause"]).unwrap_or_default());
        let Some(request_id) = json::name(&event["tool_call_metadata"]["tool_call_id"]).or(cause)
        else {
            agent_log::tell(draft, &self.chat, place, OBSERVATION, content);
            self.chat.context.push(ChatMessage::new(Role::User, content));
            return true;
        };
        let holder = if extras["metadata"].is_object() { &extras["metadata"] } else { extras };
        // A command that is still running has the code -1.
        let code = json::number(&holder["exit_code"]).map(|code| code > 0.0);
        let is_error = kind == "error" || extras["error"] == true || content.starts_with("ERROR:");
        let answer = ChatMessage {
            is_error: is_error.then_some(true).or(code),
            ..ChatMessage::tool_result(request_id, content)
        };
        let position = self.chat.add(draft, place, answer, ModelCall::default());
        agent_log::fail(draft, position, (kind == "user_rejected").then_some(ErrorKind::Denied));
        true
    }
}
