//! Requests for chat completions.

use loopscope_trace::{ChatMessage, Content, Part, Role, ToolRequest};
use serde_json::{Value, json};

use super::is_valid_call_id;
use crate::dialect::{RequestCodec, StoredContext};
use crate::request::{CallIdRules, Effort, Prepared, Settings, ToolChoice};
use crate::tools::arguments_object;
use crate::{Encoded, ToolSchema, message_list, portable_name, read_messages, remove};

/// Gemini 3 refuses a call without its signature, unless the call carries this marker.
const GEMINI_FOREIGN_CALL: &str = "skip_thought_signature_validator";

const VERBATIM: [&str; 6] =
    ["temperature", "top_p", "seed", "presence_penalty", "frequency_penalty", "verbosity"];
/// `top_p` comes first, because a server that refuses it beside `temperature` names both.
const OPTIONAL: [&str; 7] = [
    "top_p",
    "temperature",
    "stop",
    "tool_choice",
    "parallel_tool_calls",
    "reasoning_effort",
    "response_format",
];

pub(super) struct Codec;

impl RequestCodec for Codec {
    fn call_id_rules(&self) -> CallIdRules {
        CallIdRules { is_valid: is_valid_call_id, allows_reuse: true }
    }

    fn encode(&self, request: &Prepared<'_>, out: &mut Encoded) {
        let is_gemini = request.model.starts_with("gemini-");
        let messages = request.messages.iter().map(|one| message(one, is_gemini, out)).collect();
        out.body["model"] = request.model.into();
        out.body["messages"] = messages;
        if !request.tools.is_empty() {
            out.body["tools"] = request.tools.iter().map(tool).collect();
        }
        write_settings(&request.settings, out);
        out.body["stream"] = true.into();
        out.body["stream_options"] = json!({"include_usage": true});
    }

    fn drop_refused(&self, words: &[&str], out: &mut Encoded) -> bool {
        if words.contains(&"max_completion_tokens")
            && let Some(limit) = remove(&mut out.body, "max_tokens")
        {
            out.body["max_completion_tokens"] = limit;
            return true;
        }
        out.drop_first_named(words, &OPTIONAL)
            || out.drop_first_named(words, &VERBATIM)
            || (words.contains(&"stream_options")
                && remove(&mut out.body, "stream_options").is_some())
    }

    fn conversation_fields(&self) -> &'static [&'static str] {
        &["messages"]
    }

    fn prompt(&self, _body: &Value) -> Option<ChatMessage> {
        None
    }

    fn messages(&self, body: &Value) -> Vec<ChatMessage> {
        read_messages(&body["messages"])
    }

    fn stored_context<'a>(&self, _body: &'a Value) -> StoredContext<'a> {
        StoredContext::default()
    }

    fn streams_usage(&self, body: &Value) -> bool {
        body["stream_options"]["include_usage"] == true
    }

    fn add_user_message(&self, body: &mut Value, text: &str) {
        message_list::add_user_message(&mut body["messages"], text);
    }

    fn set_prompt(&self, body: &mut Value, prompt: &str) {
        message_list::replace_prompts(&mut body["messages"], Some(prompt));
    }

    fn rewrite_texts(&self, body: &mut Value, change: &dyn Fn(&str) -> Option<String>) {
        if let Some(list) = body.get_mut("messages") {
            message_list::rewrite_texts(list, change);
        }
    }

    fn forbid_tools(&self, body: &mut Value) {
        body["tool_choice"] = "none".into();
    }

    fn limit_output(&self, body: &mut Value, tokens: u64) {
        let name = limit_name(body.get("max_completion_tokens").is_some());
        body[name] = tokens.into();
    }
}

fn limit_name(has_completion_limit: bool) -> &'static str {
    if has_completion_limit { "max_completion_tokens" } else { "max_tokens" }
}

fn write_settings(settings: &Settings, out: &mut Encoded) {
    out.put_verbatim(settings, &VERBATIM);
    if let Some(stop) = &settings.stop {
        out.body["stop"] = stop.clone();
    }
    if let Some(is_parallel) = settings.parallel_tool_calls {
        out.body["parallel_tool_calls"] = is_parallel.into();
    }
    if let Some(choice) = &settings.tool_choice {
        out.body["tool_choice"] = match choice {
            ToolChoice::Auto => json!("auto"),
            ToolChoice::None => json!("none"),
            ToolChoice::Required => json!("required"),
            ToolChoice::Named(name) => json!({"type": "function", "function": {"name": name}}),
        };
    }
    match &settings.effort {
        Some(Effort::Reasoning(effort)) => out.body["reasoning_effort"] = effort.clone(),
        Some(Effort::Output(_)) => out.note_dropped("effort"),
        None => {}
    }
    if let Some(mut format) = settings.format.clone() {
        out.body["response_format"] = if format.contains_key("schema") {
            format.shift_remove("type");
            json!({"type": "json_schema", "json_schema": format})
        } else {
            format.into()
        };
    }
    if let Some(limit) = settings.output_limit {
        out.body[limit_name(settings.has_completion_limit)] = limit.into();
    }
}

fn tool(schema: &ToolSchema) -> Value {
    let mut tool = schema.to_openai();
    tool["function"]["name"] = portable_name(&schema.name).into();
    tool
}

fn message(message: &ChatMessage, is_gemini: bool, out: &mut Encoded) -> Value {
    let content = match &message.content {
        // Many compatible servers take only a string from any role but the user's.
        Some(Content::Parts(parts))
            if message.role != Role::User && parts.iter().all(|part| part.as_text().is_some()) =>
        {
            message.text().into()
        }
        Some(Content::Text(text)) => text.as_str().into(),
        Some(Content::Parts(parts)) if !parts.is_empty() => {
            parts.iter().map(|one| part(one, message.role, out)).collect()
        }
        _ if message.tool_calls.is_empty() => "".into(),
        _ => Value::Null,
    };
    let mut written = json!({"role": message.role, "content": content});
    if let Some(name) = &message.name {
        written["name"] = portable_name(name).into();
    }
    if !message.tool_calls.is_empty() {
        written["tool_calls"] = message.tool_calls.iter().map(|it| call(it, is_gemini)).collect();
        // DeepSeek refuses to go on with a tool call unless it gets its reasoning back.
        let is_plain = |text: &&loopscope_trace::Reasoning| {
            text.signature.is_none() && text.encrypted.is_none()
        };
        let thoughts: String =
            message.reasoning.iter().filter(is_plain).map(|it| it.text.as_str()).collect();
        if !thoughts.is_empty() {
            written["reasoning_content"] = thoughts.into();
        }
    }
    if let Some(id) = message.tool_call_id.as_deref().filter(|_| message.role == Role::Tool) {
        written["tool_call_id"] = id.into();
    }
    written
}

fn call(request: &ToolRequest, is_gemini: bool) -> Value {
    let mut call = json!(request);
    // Servers that render a chat template parse the arguments, and fail on anything but an object.
    if !request.args().is_object() {
        call["function"]["arguments"] = arguments_object(request).to_string().into();
    }
    if is_gemini {
        call["extra_content"] = json!({"google": {"thought_signature": GEMINI_FOREIGN_CALL}});
    }
    call
}

fn part(part: &Part, role: Role, out: &mut Encoded) -> Value {
    let is_media = matches!(part.0["type"].as_str(), Some("image_url" | "input_audio" | "file"));
    match part.as_text() {
        Some(text) => Part::text(text).0,
        None if is_media && role == Role::User => part.0.clone(),
        None => out.placeholder_for(part),
    }
}
