//! The messages of a pi session, and their usage.

use indexmap::IndexMap;
use loopscope_trace::{ChatMessage, ReportedTokens, Role, SharedJson, Usage, json};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::agent_log;
use crate::fields::{dollars, list, text};
use crate::typed::{Flag, Text, Time};

pub(super) const COUNTS: [&str; 4] = ["input", "output", "cacheRead", "cacheWrite"];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Message {
    pub role: Text,
    content: Value,
    /// For a reply, when its call began.
    pub timestamp: Time,
    pub provider: Text,
    pub model: Text,
    pub response_model: Text,
    pub usage: Value,
    pub stop_reason: Text,
    pub error_message: Text,
    pub tool_call_id: Text,
    pub tool_name: Text,
    pub is_error: Flag,
    pub details: Value,
    pub command: Text,
    pub output: Text,
    pub exclude_from_context: Flag,
    sections: Value,
    tools_added: Value,
    tools_removed: Value,
}

impl Message {
    pub fn chat_message(&self, role: Role) -> ChatMessage {
        chat_message(role, &self.content)
    }
}

pub(super) fn chat_message(role: Role, content: &Value) -> ChatMessage {
    let common = |block: &Value| match text(&block["type"]) {
        "toolCall" | "toolUse" => {
            let input = block.get("arguments").unwrap_or(&block["input"]);
            json!({"type": "tool_use", "id": block["id"], "name": block["name"], "input": input})
        }
        "text" | "toolResult" => json!({"type": "text", "text": text(&block["text"])}),
        _ => block.clone(),
    };
    // Read in the role that keeps every kind of block.
    let read = match content {
        Value::Array(blocks) => {
            agent_log::message(Role::Assistant, &blocks.iter().map(common).collect())
        }
        other => agent_log::message(Role::Assistant, other),
    };
    ChatMessage { role, ..read }
}

/// The usage and the cost. `input` leaves the cache out, and a call that was cut off has zeros.
pub(super) fn spend(reported: &Value) -> (Usage, Option<f64>) {
    let count = |name: &str| json::count(&reported[name]);
    let [input, output, cache_read, cache_write] = COUNTS.map(count);
    let tokens = ReportedTokens {
        input,
        output,
        cache_read,
        cache_write,
        is_cache_beside: true,
        ..ReportedTokens::default()
    };
    let usage = Usage {
        cache_write_1h_tokens: count("cacheWrite1h").filter(|&tokens| tokens > 0),
        ..agent_log::counted(tokens)
    };
    (usage, dollars(&reported["cost"]["total"]))
}

/// The system prompt and the tools, which each system message amends.
#[derive(Default)]
pub(super) struct Prompt {
    sections: IndexMap<String, String>,
    tools: IndexMap<String, Value>,
    pub schemas: Option<SharedJson>,
}

impl Prompt {
    /// Returns the message as the model is given it, which has only what is new.
    pub fn amend(&mut self, message: &Message) -> ChatMessage {
        let mut texts = vec![message.chat_message(Role::System).text().into_owned()];
        for (name, section) in message.sections.as_object().into_iter().flatten() {
            let section = text(section);
            if self.sections.insert(name.clone(), section.into()).as_deref() != Some(section) {
                texts.push(section.into());
            }
        }
        for tool in list(&message.tools_removed) {
            self.tools.shift_remove(text(&tool["name"]));
        }
        let added = list(&message.tools_added).iter();
        self.tools.extend(added.map(|tool| (text(&tool["name"]).into(), tool.clone())));
        self.schemas = (!self.tools.is_empty())
            .then(|| SharedJson::new(self.tools.values().cloned().collect()));
        texts.retain(|text| !text.is_empty());
        ChatMessage::new(Role::System, texts.join("\n\n"))
    }
}
