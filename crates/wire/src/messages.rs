//! Recorded messages, in any provider's or framework's shape, to our normal form.

use loopscope_trace::json::{self, field};
use loopscope_trace::{ChatMessage, Content, Reasoning, Role};
use serde_json::Value;

use crate::blocks::{self, Blocks};
use crate::items;

/// Reads one recorded message, a list of them, or a whole reply.
///
/// It knows OpenAI chat messages and Responses items, Anthropic and Bedrock blocks, Gemini and
/// OpenTelemetry parts, and LangChain messages. Tool results inside a message come out first, as
/// tool messages. Anything else becomes the text of a user's message, so nothing is lost.
pub fn read_messages(value: &Value) -> Vec<ChatMessage> {
    let mut reader = Reader::default();
    reader.read(value);
    reader.messages
}

/// Reads the content of a message whose role is known. Tool results inside it come out first.
pub fn read_content(role: Role, content: &Value) -> Vec<ChatMessage> {
    if let Value::String(text) = content {
        return vec![ChatMessage::new(role, text)];
    }
    let mut blocks = Blocks::of(content);
    let mut messages = std::mem::take(&mut blocks.results);
    if messages.is_empty() || !blocks.is_empty() {
        messages.push(blocks.into_message(role));
    }
    messages
}

#[derive(Default)]
struct Reader {
    messages: Vec<ChatMessage>,
    /// Whether the last message is a reply that further Responses items may add to.
    reply_is_open: bool,
}

impl Reader {
    fn read(&mut self, value: &Value) {
        match value {
            Value::Null => {}
            Value::Array(list) => self.read_list(list),
            Value::Object(_) => self.read_object(value),
            other => self.push(ChatMessage::new(Role::User, json::display(other))),
        }
    }

    fn read_list(&mut self, list: &[Value]) {
        if let [Value::String(role), content] = list
            && let Some(role) = Role::parse(role)
        {
            self.read_message(role, &serde_json::json!({ "content": content }));
        } else if !list.is_empty() && list.iter().all(blocks::is_bare_content) {
            self.read_message(Role::User, &serde_json::json!({ "content": list }));
        } else {
            list.iter().for_each(|item| self.read(item));
        }
    }

    fn read_object(&mut self, value: &Value) {
        let kind = value["type"].as_str().unwrap_or_default();
        if let Some(role) = value["role"].as_str() {
            return self.read_message(Role::parse(role).unwrap_or_default(), value);
        }
        if kind == "constructor" && value["kwargs"].is_object() {
            let class = items(&value["id"]).last().and_then(Value::as_str);
            return match class.and_then(role_of_class) {
                Some(role) => self.read_message(role, &value["kwargs"]),
                None => self.read_object(&value["kwargs"]),
            };
        }
        if let Some(role) = role_of_class(kind) {
            let fields = if value["data"].is_object() { &value["data"] } else { value };
            return self.read_message(role, fields);
        }
        if let Some(inner) = wrapped(value) {
            return self.read(inner);
        }
        let mut item = Blocks::default();
        item.add(value);
        if !item.results.is_empty() {
            item.results.into_iter().for_each(|result| self.push(result));
        } else if !item.calls.is_empty() || kind == "reasoning" {
            self.continue_reply(item.into_message(Role::Assistant));
        } else if !field(value, &["content", "parts", "tool_calls", "function_call"]).is_null() {
            let asks_for_tools = !field(value, &["tool_calls", "function_call"]).is_null();
            self.read_message(if asks_for_tools { Role::Assistant } else { Role::User }, value);
        } else if blocks::is_bare_content(value) {
            self.push(item.into_message(Role::User));
        } else {
            self.push(ChatMessage::new(Role::User, value.to_string()));
        }
    }

    fn read_message(&mut self, role: Role, fields: &Value) {
        let content = field(fields, &["content", "parts"]);
        let mut blocks = Blocks::of(content);
        read_side_fields(fields, &mut blocks);
        let results = std::mem::take(&mut blocks.results);
        let had_results = !results.is_empty();
        for mut result in results {
            result.tool_call_id = result.tool_call_id.or_else(|| answered_call(fields));
            self.push(result);
        }
        if had_results && blocks.is_empty() {
            return;
        }
        let mut message = blocks.into_message(role);
        if let Value::String(text) = content {
            message.content = Some(Content::Text(text.clone()));
        }
        let speaker = fields["role"].as_str().filter(|role| Role::parse(role).is_none());
        message.name = json::name(&fields["name"]).or(speaker.map(str::to_owned));
        message.tool_call_id = answered_call(fields);
        message.is_error = json::flag(&fields["is_error"]).or(match fields["status"].as_str() {
            Some("error") if role == Role::Tool => Some(true),
            _ => None,
        });
        keep_unknown_fields(fields, &mut message);
        if role == Role::Assistant && fields["type"] == "message" {
            self.continue_reply(message);
        } else {
            self.push(message);
        }
    }

    fn push(&mut self, message: ChatMessage) {
        // Some writers put a Responses reply's text in a plain message, followed by its calls.
        self.reply_is_open = message.role == Role::Assistant;
        self.messages.push(message);
    }

    /// The Responses API lists the reasoning, text and calls of one reply as separate items.
    fn continue_reply(&mut self, piece: ChatMessage) {
        let open = self.messages.last_mut().filter(|_| self.reply_is_open);
        match open.filter(|reply| reply.content.is_none() || !piece.tool_calls.is_empty()) {
            Some(reply) if reply.content.is_none() || piece.content.is_none() => {
                reply.content = reply.content.take().or(piece.content);
                reply.tool_calls.extend(piece.tool_calls);
                reply.reasoning.extend(piece.reasoning);
            }
            _ => self.push(piece),
        }
    }
}

/// The role that a LangChain type or class name stands for, such as `ai` or `AIMessageChunk`.
fn role_of_class(name: &str) -> Option<Role> {
    let name = name.strip_suffix("Chunk").unwrap_or(name);
    match name.strip_suffix("Message") {
        Some(stem) => Role::parse(stem),
        None if matches!(name, "human" | "ai" | "system" | "tool" | "user" | "assistant") => {
            Role::parse(name)
        }
        None => None,
    }
}

/// The message or messages inside a reply, a choice or a candidate.
fn wrapped(value: &Value) -> Option<&Value> {
    let is_structured = |inner: &&Value| inner.is_object() || inner.is_array();
    let inner = [
        &value["choices"][0],
        &value["candidates"][0],
        &value["message"],
        &value["messages"],
        if value["content"]["parts"].is_array() { &value["content"] } else { &Value::Null },
        if value["object"] == "response" { &value["output"] } else { &Value::Null },
    ];
    inner.into_iter().find(is_structured)
}

fn answered_call(fields: &Value) -> Option<String> {
    json::name(field(fields, &["tool_call_id", "toolCallId"]))
}

/// Reads the calls and reasoning that stand beside a message's content.
fn read_side_fields(fields: &Value, blocks: &mut Blocks) {
    let kwargs = &fields["additional_kwargs"];
    // LangChain repeats the provider's calls in parsed form. The provider's own spelling is exact.
    let lists = [
        vec![&kwargs["tool_calls"]],
        vec![&fields["tool_calls"], &fields["invalid_tool_calls"]],
        vec![&fields["function_call"], &kwargs["function_call"]],
    ];
    for list in lists {
        if blocks.calls.is_empty() {
            blocks.calls.extend(list.into_iter().flat_map(items).map(blocks::tool_request));
        }
    }
    match field(fields, &["reasoning_content", "reasoning"]) {
        Value::Null => blocks.add_plain_reasoning(&kwargs["reasoning_content"]),
        list @ Value::Array(_) => {
            let ours = serde_json::from_value::<Vec<Reasoning>>(list.clone());
            blocks.reasoning.extend(ours.unwrap_or_default());
        }
        text => blocks.add_plain_reasoning(text),
    }
}

/// Only a chat message keeps them. In other shapes they are an envelope (ids, usage, metadata)
/// that would make one message look different each time it is restated.
fn keep_unknown_fields(fields: &Value, message: &mut ChatMessage) {
    const KNOWN: [&str; 10] = [
        "role",
        "content",
        "name",
        "tool_calls",
        "tool_call_id",
        "toolCallId",
        "function_call",
        "is_error",
        "reasoning",
        "reasoning_content",
    ];
    let is_chat = fields["role"].is_string()
        && field(fields, &["type", "parts", "additional_kwargs"]).is_null();
    let entries = fields.as_object().filter(|_| is_chat).into_iter().flatten();
    let unknown = entries.filter(|(key, value)| !value.is_null() && !KNOWN.contains(&key.as_str()));
    message.extra.extend(unknown.map(|(key, value)| (key.clone(), value.clone())));
}
