//! Chat messages that a framework passes around, which reveal calls that have no span.

use loopscope_trace::{ChatMessage, Message, Role, Usage, json, read_usage};
use loopscope_wire::read_messages;
use serde_json::{Value, json};

use super::Mapper;
use super::attributes::Attributes;
use crate::fields::{field, list, read_nanos};

#[derive(Clone)]
pub(in crate::spans) struct Reported {
    /// The framework's id for the message, which is the same wherever it is restated.
    pub id: Option<String>,
    pub time: Option<u64>,
    pub speaker: Option<String>,
    pub message: Message,
    pub usage: Usage,
    pub model: Option<String>,
    pub response_id: Option<String>,
}

impl Reported {
    /// Whether a model wrote the message, as opposed to the program.
    pub fn is_reply(&self) -> bool {
        self.message.role == Role::Assistant
            && (!self.usage.is_unknown()
                || self.model.is_some()
                || !self.message.tool_calls.is_empty())
    }

    /// The messages in one LangChain message, however it was serialised.
    pub(super) fn from_langchain(value: &Value, mapper: &mut Mapper) -> Vec<Self> {
        let fields = fields_of(value);
        let details = &fields["response_metadata"];
        let mut usage = read_usage(fields);
        usage.complete_with(&read_usage(details));
        let report = |message: ChatMessage| Self {
            id: json::name(&fields["id"]),
            time: None,
            speaker: json::name(&fields["name"]),
            usage: usage.clone(),
            model: json::name(field(details, &["model_name", "model", "model_id"])),
            response_id: json::name(&details["id"]),
            message: mapper.shared(message),
        };
        // A `remove` entry deletes a message, and is not one itself.
        let messages = if fields["type"] == "remove" { Vec::new() } else { read_messages(value) };
        messages.into_iter().map(report).collect()
    }

    /// The messages that a span of AutoGen's message bus delivers.
    pub(super) fn from_autogen(attributes: &Attributes, mapper: &mut Mapper) -> Vec<Self> {
        if attributes.get(&["messaging.operation"]).is_null() {
            return Vec::new();
        }
        let sent = attributes.json(&["message"]);
        let (response, mut reported) = (&sent["response"], Vec::new());
        let lists = list(&sent["messages"]).iter().chain(list(&response["inner_messages"]));
        for one in lists.chain([&sent["message"], &response["chat_message"]]) {
            let Some(speaker) = json::name(&one["source"]) else { continue };
            let id = json::name(&one["id"])
                .unwrap_or_else(|| loopscope_trace::ContentHash::of(one.to_string()).short());
            for (number, message) in autogen_messages(one, &speaker).into_iter().enumerate() {
                reported.push(Self {
                    id: Some(if number == 0 { id.clone() } else { format!("{id}.{number}") }),
                    time: Some(read_nanos(&one["created_at"])).filter(|&time| time > 0),
                    speaker: Some(speaker.clone()),
                    message: mapper.shared(message),
                    usage: read_usage(&one["models_usage"]),
                    model: None,
                    response_id: None,
                });
            }
        }
        reported
    }
}

fn autogen_messages(sent: &Value, speaker: &str) -> Vec<ChatMessage> {
    let content = &sent["content"];
    let result = |result: &Value| {
        json!({"role": "tool", "content": result["content"], "tool_call_id": result["call_id"],
               "is_error": result["is_error"]})
    };
    read_messages(&match sent["type"].as_str().unwrap_or_default() {
        "ToolCallRequestEvent" => json!({"role": "assistant", "tool_calls": content}),
        "ToolCallExecutionEvent" => list(content).iter().map(result).collect(),
        // A summary restates results, and other events are not what an agent said.
        kind if kind == "ToolCallSummaryMessage" || kind.ends_with("Event") => Value::Null,
        _ => {
            let role = if speaker == loopscope_trace::USER { "user" } else { "assistant" };
            json!({"role": role, "content": json::display(content)})
        }
    })
}

/// The fields of a LangChain message, out of the envelope that it was serialised in.
pub(super) fn fields_of(message: &Value) -> &Value {
    let inner = field(message, &["kwargs", "data"]);
    if inner.is_object() && message["type"].is_string() { inner } else { message }
}
