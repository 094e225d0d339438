//! Requests for chat completions.

use loopscope_trace::{ChatMessage, Content, Part, Role, ToolRequest};
use serde_json::{Value, json};

use super::{is_valid_call_id, reasoning};
use crate::dialect::{RequestCodec, StoredContext};
use crate::refusal::Refusal;
use crate::request::{CallIdRules, Effort, Prepared, Settings, ToolChoice};
use crate::tools::arguments_object;
use crate::{
    Encoded, ToolSchema, items, items_mut, merged, message_list, portable_name, read_messages,
    remove,
};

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

pub(in crate::dialects) struct Codec;

impl RequestCodec for Codec {
    fn call_id_rules(&self) -> CallIdRules {
        CallIdRules { is_valid: is_valid_call_id, allows_reuse: true }
    }

    fn encode(&self, request: &Prepared<'_>, out: &mut Encoded) {
        let write = |one: &ChatMessage| {
            let mut written = message(one, out);
            reasoning::write(one, request, &mut written);
            written
        };
        let messages = request.messages.iter().map(write).collect();
        out.body["model"] = request.model.into();
        out.body["messages"] = messages;
        if !request.tools.is_empty() {
            out.body["tools"] = request.tools.iter().map(tool).collect();
        }
        write_settings(&request.settings, out);
        // Claude on OpenRouter uses its cache only when asked.
        if request.model.starts_with("anthropic/") && !request.is_one_off {
            out.body["cache_control"] = json!({"type": "ephemeral"});
        }
        out.body["stream"] = true.into();
        self.ask_for_usage(&mut out.body);
    }

    fn repair_reasoning(&self, refusal: &Refusal<'_>, out: &mut Encoded) -> bool {
        reasoning::repair(refusal, out)
    }

    fn repair_settings(&self, refusal: &Refusal<'_>, out: &mut Encoded) -> bool {
        if refusal.names("max_completion_tokens")
            && let Some(limit) = remove(&mut out.body, "max_tokens")
        {
            out.body["max_completion_tokens"] = limit;
            return true;
        }
        let messages = items_mut(out.body.get_mut("messages")).iter_mut();
        let refused = messages.filter(|it| refusal.names("developer") && it["role"] == "developer");
        // Gemini says "Penalty", and names no field.
        let penalties = ["presence_penalty", "frequency_penalty"];
        refused.map(|message| message["role"] = "system".into()).count() > 0
            || out.drop_first_named(refusal, &OPTIONAL)
            || out.drop_first_named(refusal, &VERBATIM)
            || out.drop_first_named(refusal, &["cache_control"])
            || (refusal.names("Penalty")
                && penalties.map(|it| out.drop_setting(it)).contains(&true))
            || (refusal.names("stream_options")
                && remove(&mut out.body, "stream_options").is_some())
    }

    fn output_limit_fields(&self) -> &'static [&'static str] {
        &["/max_tokens", "/max_completion_tokens"]
    }

    fn beta_header(&self, _body: &Value) -> Option<(&'static str, &'static str)> {
        None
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

    fn tools<'a>(&self, body: &'a Value) -> Vec<&'a Value> {
        items(&body["tools"]).iter().collect()
    }

    fn stored_context<'a>(&self, _body: &'a Value) -> StoredContext<'a> {
        StoredContext::default()
    }

    fn streams_usage(&self, body: &Value) -> bool {
        body["stream_options"]["include_usage"] == true
    }

    fn ask_for_usage(&self, body: &mut Value) {
        body["stream_options"] = merged(&body["stream_options"], json!({"include_usage": true}));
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
        // Ollama and DeepSeek ignore the newer name. A model that needs it says so.
        remove(body, "max_completion_tokens");
        body["max_tokens"] = tokens.into();
    }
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
        Codec.limit_output(&mut out.body, limit);
    }
}

fn tool(schema: &ToolSchema) -> Value {
    let mut tool = schema.to_openai();
    tool["function"]["name"] = portable_name(&schema.name).into();
    tool
}

fn message(message: &ChatMessage, out: &mut Encoded) -> Value {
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
    // Most servers other than OpenAI's refuse `developer`, and OpenAI's take both.
    let role = if message.role.is_prompt() { Role::System } else { message.role };
    let mut written = json!({"role": role, "content": content});
    if let Some(name) = &message.name {
        written["name"] = portable_name(name).into();
    }
    if !message.tool_calls.is_empty() {
        written["tool_calls"] = message.tool_calls.iter().map(call).collect();
    }
    if let Some(id) = message.tool_call_id.as_deref().filter(|_| message.role == Role::Tool) {
        written["tool_call_id"] = id.into();
    }
    written
}

fn call(request: &ToolRequest) -> Value {
    let mut call = json!(request);
    // Servers that render a chat template parse the arguments, and fail on anything but an object.
    if !request.args().is_object() {
        call["function"]["arguments"] = arguments_object(request).to_string().into();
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
