//! The messages of a group chat, and which of them each agent had received.

use foldhash::HashMap;
use loopscope_trace::{
    AgentMessage, Body, ChatMessage, Content, EscalationSource, Event, Message, ModelCall, Role,
    ToolRequest, USER, json, read_usage,
};
use loopscope_wire::read_messages;
use serde_json::Value;

use crate::Draft;
use crate::agent_log;
use crate::conversation::{Conversation, Place};
use crate::counts::{REPEAT, Use};
use crate::fields::{field, list, text};
use crate::repeats::Repeats;

/// The most messages that are added to an agent's context at once. It keeps reading linear for a
/// log with many speakers.
const MAX_CATCH_UP: usize = 500;

/// A message of AutoGen 0.4 or later.
pub(super) fn is_agentchat_message(message: &Value) -> bool {
    let kind = text(&message["type"]);
    message["source"].is_string()
        && (message.get("models_usage").is_some()
            || matches!(kind, "TextMessage" | "ToolCallRequestEvent" | "MultiModalMessage"))
}

/// The speaker, and the remark in brackets after the name, as in `Orchestrator (thought)`.
pub(super) fn speaker(message: &Value) -> (&str, &str) {
    let written = text(field(message, &["name", "source", "speaker", "sender", "role"]));
    let (name, remark) = written.split_once(" (").unwrap_or((written, ""));
    let is_user = ["user", "human"].iter().any(|user| name.eq_ignore_ascii_case(user));
    (if is_user { USER } else { name }, remark.trim_end_matches(')'))
}

#[derive(Default)]
pub(super) struct Team {
    prompts: Value,
    /// Each agent's conversation, and how much of `said` is in it.
    members: HashMap<String, (Conversation, usize)>,
    said: Vec<(String, Message)>,
    /// The agent whose tool requests are the newest. Another agent may run them.
    caller: String,
    messages: usize,
    repeats: Repeats,
}

impl Team {
    pub fn new(draft: &mut Draft, prompts: &Value) -> Self {
        draft.header.escalations = EscalationSource::Unknown;
        if prompts.is_object() {
            draft.header.environment = Some(serde_json::json!({ "system_prompts": prompts }));
        }
        Self { prompts: prompts.clone(), ..Self::default() }
    }

    pub fn read(&mut self, draft: &mut Draft, recorded: &Value) {
        if recorded["id"].is_string() && self.repeats.is_repeat(recorded) {
            return draft.count(Use::Skipped, REPEAT);
        }
        let time = field(recorded, &["created_at", "timestamp"]);
        let place = agent_log::place(format!("message-{}", self.messages), time, self.messages);
        self.messages += 1;
        let kind = text(&recorded["type"]);
        let answers = answers(recorded);
        let is_skipped = matches!(
            kind,
            "ModelClientStreamingChunkEvent"
                | "UserInputRequestedEvent"
                | "SelectSpeakerEvent"
                | "SelectorEvent"
        );
        let used = if is_skipped { Use::Skipped } else { Use::Read };
        draft.count(used, if kind.is_empty() { "message" } else { kind });
        if !answers.is_empty() {
            let caller = self.caller.clone();
            for answer in answers {
                self.member(draft, &caller).add(draft, &place, answer, ModelCall::default());
            }
            return;
        }
        let name = speaker(recorded).0;
        if is_skipped {
            return;
        }
        let (mut message, usage) = (chat_message(recorded), read_usage(&recorded["models_usage"]));
        let heard =
            ChatMessage { name: Some(name.into()), ..ChatMessage::new(Role::User, message.text()) };
        if name == "system" {
            return self
                .said
                .push((name.into(), ChatMessage::new(Role::System, message.text()).into()));
        }
        // Only tokens or tool requests show that a model, and not a program or a person, spoke.
        if name != USER && (!usage.is_unknown() || !message.tool_calls.is_empty()) {
            self.caller = name.into();
            // A hand-over to a person shows only as a tool call.
            if !message.tool_calls.is_empty() {
                draft.header.escalations = EscalationSource::Derived;
            }
            if message.content.is_none() {
                message.content = take_thought(draft, name).map(Content::Text);
            }
            let call = ModelCall { usage, input_partial: true, ..ModelCall::default() };
            self.member(draft, name).add(draft, &place, message, call);
        } else {
            draft.push(spoken(recorded, &place, &message.text()));
            if name == USER {
                draft.header.task.get_or_insert_with(|| message.text().into());
            } else if !kind.ends_with("Event") && kind != "ToolCallSummaryMessage" {
                self.member(draft, name).context.push(message);
            }
        }
        // Events, unlike messages, are not passed on to the other agents.
        if !kind.ends_with("Event") && !heard.text().is_empty() {
            self.said.push((name.into(), heard.into()));
        }
    }

    /// An agent's conversation, with what the others have said since it last spoke.
    fn member(&mut self, draft: &mut Draft, name: &str) -> &mut Conversation {
        let (chat, heard) = self.members.entry(name.into()).or_insert_with(|| {
            let mut chat = Conversation::new(name);
            if let Some(prompt) = self.prompts[name].as_str() {
                let prompt = ChatMessage::new(Role::System, prompt);
                chat.add(draft, &Place::default(), prompt, ModelCall::default());
            }
            (chat, 0)
        });
        let start = (*heard).max(self.said.len().saturating_sub(MAX_CATCH_UP));
        for (_, message) in self.said[start..].iter().filter(|(speaker, _)| speaker != name) {
            chat.context.push(message.clone());
        }
        *heard = self.said.len();
        chat
    }
}

/// AutoGen logs the words that came with a reply's tool requests as an event before them.
fn take_thought(draft: &mut Draft, name: &str) -> Option<String> {
    let last = draft.events().last().filter(|last| last.agent.as_deref() == Some(name))?;
    let Body::Message(said) = &last.body else { return None };
    let thought =
        said.payload.as_str().filter(|_| said.intent.as_deref() == Some("thought"))?.to_owned();
    draft.truncate(draft.len() - 1);
    Some(thought)
}

fn spoken(recorded: &Value, place: &Place, words: &str) -> Event {
    let (name, remark) = speaker(recorded);
    let addressee = remark.strip_prefix("-> ").map(Value::from);
    let target = Some(field(recorded, &["target", "recipient"])).filter(|it| it.is_string());
    // AG2's agent builder gives this name to the code executor of every team that it makes.
    let is_executor = name.replace('_', "").eq_ignore_ascii_case("computerterminal");
    let intent = match text(&recorded["type"]) {
        "HandoffMessage" => "handoff",
        "ThoughtEvent" => "thought",
        "ToolCallSummaryMessage" | "CodeExecutionEvent" => "execution_result",
        "MemoryQueryEvent" => agent_log::OBSERVATION,
        _ if is_executor || words.starts_with("exitcode: ") => "execution_result",
        _ if addressee.is_some() => "",
        _ => remark,
    };
    let said = AgentMessage {
        to: addressee.or(target.cloned()),
        intent: Some(intent.to_owned()).filter(|intent| !intent.is_empty()),
        ..AgentMessage::new(words)
    };
    let name = if name.is_empty() { "agent" } else { name };
    Event {
        source_index: place.source_index,
        ..Event::new(&place.id, said).by(name).at(place.time)
    }
}

fn chat_message(recorded: &Value) -> ChatMessage {
    let content = match &recorded["content"] {
        Value::Null => &recorded["result"]["output"],
        content => content,
    };
    let is_request = |it: &Value| it["name"].is_string() && it.get("arguments").is_some();
    if list(content).first().is_some_and(is_request) {
        let requests = list(content).iter().map(|call| ToolRequest {
            id: text(&call["id"]).into(),
            name: text(&call["name"]).into(),
            arguments: json::display(&call["arguments"]).into(),
        });
        return ChatMessage {
            role: Role::Assistant,
            tool_calls: requests.collect(),
            ..Default::default()
        };
    }
    // An image in a list is an object with nothing but its `data`.
    let content = match content {
        Value::Array(parts) => {
            parts.iter().filter(|part| part["data"].is_null()).cloned().collect()
        }
        Value::Object(_) => content.to_string().into(),
        other => other.clone(),
    };
    let bare = serde_json::json!({
        "role": "assistant",
        "content": content,
        "function_call": recorded["function_call"],
        "tool_calls": if recorded["type"].is_null() { &recorded["tool_calls"] } else { &Value::Null },
    });
    ChatMessage { role: Role::Assistant, ..read_messages(&bare).pop().unwrap_or_default() }
}

fn answers(recorded: &Value) -> Vec<ChatMessage> {
    let results = match list(&recorded["tool_responses"]) {
        [] if list(&recorded["content"]).iter().any(|it| it["call_id"].is_string()) => {
            list(&recorded["content"])
        }
        [] if Role::parse(text(&recorded["role"])) == Some(Role::Tool) => {
            std::slice::from_ref(recorded)
        }
        responses => responses,
    };
    let answers = results.iter().map(|result| ChatMessage {
        is_error: json::flag(&result["is_error"]),
        ..ChatMessage::tool_result(
            text(field(result, &["call_id", "tool_call_id"])),
            json::display(&result["content"]),
        )
    });
    answers.collect()
}
