//! Requests to the messages API.

use loopscope_trace::{ChatMessage, Content, Part, Reasoning, Role};
use serde_json::{Value, json};

use crate::dialect::{RequestCodec, StoredContext};
use crate::refusal::Refusal;
use crate::request::{CallIdRules, Effort, Prepared, Settings, ToolChoice};
use crate::tools::arguments_object;
use crate::{
    Adaptation, Encoded, ToolSchema, items, items_mut, merged, message_list, portable_name,
    read_messages, remove,
};

const BINDING_BETA: &str = "thinking-binding-controls-2026-08-01";
/// `top_p` comes first, because a server that refuses it beside `temperature` names both.
const OPTIONAL: [&str; 9] = [
    "top_p",
    "temperature",
    "stop_sequences",
    "tool_choice",
    "output_config",
    "top_k",
    "context_management",
    "thinking",
    "cache_control",
];

pub(super) struct Codec;

impl RequestCodec for Codec {
    fn call_id_rules(&self) -> CallIdRules {
        CallIdRules { is_valid: |id| portable_name(id) == id, allows_reuse: false }
    }

    fn encode(&self, request: &Prepared<'_>, out: &mut Encoded) {
        out.body["model"] = request.model.into();
        write_messages(&request.messages, out);
        if !request.tools.is_empty() {
            out.body["tools"] = request.tools.iter().map(tool).collect();
        }
        write_settings(&request.settings, out);
        let limit = request.settings.output_limit.unwrap_or(most_output_tokens(request.model));
        out.body["max_tokens"] = limit.into();
        if !request.is_one_off {
            // The server then caches up to the last block, from which the next request reads.
            out.body["cache_control"] = json!({"type": "ephemeral"});
        }
        out.body["stream"] = true.into();
    }

    fn repair_reasoning(&self, refusal: &Refusal<'_>, out: &mut Encoded) -> bool {
        let thinking = &out.body["thinking"];
        let is_adaptive = thinking["type"].as_str().is_none_or(|kind| kind == "adaptive");
        if refusal.says(&["bound to a different conversation"])
            && is_adaptive
            && thinking["block_binding"].is_null()
        {
            // The server then drops only the blocks that no longer fit.
            let binding = json!({"prefix_mismatch_behavior": "drop_block"});
            out.body["thinking"] =
                merged(thinking, json!({"type": "adaptive", "block_binding": binding}));
            return out.note_refused_reasoning(true);
        }
        if !refusal.names("signature")
            && !refusal.names("block_binding")
            && !refusal.names("redacted_thinking")
        {
            return false;
        }
        // A gateway may not pass on the header that this needs.
        let mut is_changed =
            out.body.get_mut("thinking").and_then(|it| remove(it, "block_binding")).is_some();
        let is_thought = |it: &Value| it["type"] == "thinking" || it["type"] == "redacted_thinking";
        for message in items_mut(out.body.get_mut("messages")) {
            if let Some(Value::Array(blocks)) = message.get_mut("content") {
                is_changed |= blocks.iter().any(is_thought);
                blocks.retain(|block| !is_thought(block));
            }
        }
        if let Some(Value::Array(messages)) = out.body.get_mut("messages") {
            messages.retain(|message| !items(&message["content"]).is_empty());
        }
        out.note_refused_reasoning(is_changed)
    }

    fn repair_settings(&self, refusal: &Refusal<'_>, out: &mut Encoded) -> bool {
        // Only the newest models take a system message in mid-conversation.
        if refusal.names("role") && refusal.names("system") {
            let messages = items_mut(out.body.get_mut("messages")).iter_mut();
            let moved = messages.filter(|it| it["role"] == "system");
            if moved.map(|it| *it = json!({"role": "user", "content": it["content"]})).count() > 0 {
                out.adaptations.insert(Adaptation::PromptMoved);
                return true;
            }
        }
        // The server names these two by their inner fields.
        let config = out.body.get_mut("output_config").filter(|_| refusal.names("effort"));
        if config.and_then(|config| remove(config, "effort")).is_some() {
            out.note_dropped("effort");
            return true;
        }
        (refusal.says(&["clear_thinking"]) && out.drop_setting("context_management"))
            || out.drop_first_named(refusal, &OPTIONAL)
    }

    fn output_limit_fields(&self) -> &'static [&'static str] {
        &["/max_tokens"]
    }

    fn beta_header(&self, body: &Value) -> Option<(&'static str, &'static str)> {
        body["thinking"].get("block_binding").map(|_| ("anthropic-beta", BINDING_BETA))
    }

    fn conversation_fields(&self) -> &'static [&'static str] {
        &["system", "messages"]
    }

    fn prompt(&self, body: &Value) -> Option<ChatMessage> {
        let prompt = body.get("system").filter(|prompt| !prompt.is_null())?;
        read_messages(&json!({"role": "system", "content": without_cache_marks(prompt)})).pop()
    }

    fn messages(&self, body: &Value) -> Vec<ChatMessage> {
        read_messages(&without_cache_marks(&body["messages"]))
    }

    fn tools<'a>(&self, body: &'a Value) -> Vec<&'a Value> {
        items(&body["tools"]).iter().collect()
    }

    fn stored_context<'a>(&self, body: &'a Value) -> StoredContext<'a> {
        let has_unseen_part = body["thread"]["type"] == "continue";
        StoredContext { has_unseen_part, ..StoredContext::default() }
    }

    fn streams_usage(&self, _body: &Value) -> bool {
        true
    }

    fn ask_for_usage(&self, _body: &mut Value) {}

    fn add_user_message(&self, body: &mut Value, text: &str) {
        message_list::add_user_message(&mut body["messages"], text);
    }

    fn set_prompt(&self, body: &mut Value, prompt: &str) {
        body["system"] = prompt.into();
        message_list::replace_prompts(&mut body["messages"], None);
    }

    fn rewrite_texts(&self, body: &mut Value, change: &dyn Fn(&str) -> Option<String>) {
        if let Some(list) = body.get_mut("messages") {
            message_list::rewrite_texts(list, change);
        }
    }

    fn forbid_tools(&self, body: &mut Value) {
        body["tool_choice"] = json!({"type": "none"});
    }

    fn limit_output(&self, body: &mut Value, tokens: u64) {
        body["max_tokens"] = tokens.into();
    }
}

/// Programs move their cache marks from call to call, which would make old messages look new.
fn without_cache_marks(value: &Value) -> Value {
    match value {
        Value::Array(list) => list.iter().map(without_cache_marks).collect(),
        Value::Object(fields) => {
            let kept = fields.iter().filter(|(name, _)| *name != "cache_control");
            let copy = |name: &str, field| {
                if name == "content" { without_cache_marks(field) } else { Value::clone(field) }
            };
            kept.map(|(name, field)| (name.clone(), copy(name, field))).collect()
        }
        other => other.clone(),
    }
}

fn write_settings(settings: &Settings, out: &mut Encoded) {
    out.put_verbatim(settings, &["temperature", "top_p", "top_k", "thinking"]);
    if let Some(stop) = &settings.stop {
        out.body["stop_sequences"] = items(stop).into();
    }
    if let Some(choice) = tool_choice(settings) {
        out.body["tool_choice"] = choice;
    }
    match &settings.effort {
        Some(Effort::Output(effort)) => out.body["output_config"]["effort"] = effort.clone(),
        Some(Effort::Reasoning(_)) => out.note_dropped("reasoning_effort"),
        None => {}
    }
    match settings.format.as_ref().map(|format| format.get("schema")) {
        Some(Some(schema)) => {
            out.body["output_config"]["format"] = json!({"type": "json_schema", "schema": schema});
        }
        Some(None) => out.note_dropped("response_format"),
        None => {}
    }
}

/// The API requires a limit, which thinking counts towards. A model that takes less says so.
fn most_output_tokens(model: &str) -> u64 {
    let version = model
        .strip_prefix("claude-")
        .map(|it| it.trim_start_matches(|c: char| !c.is_ascii_digit()));
    match version {
        None => 8192,
        Some(version) if version.starts_with("3-5") => 8192,
        Some(version) if version.starts_with('3') && !version.starts_with("3-7") => 4096,
        Some(version) if ("3".."4-5").contains(&version) => 32_000,
        Some(version) if version.starts_with("4-5") => 64_000,
        Some(_) => 128_000,
    }
}

/// In this API the choice also says whether tools may be called in parallel.
fn tool_choice(settings: &Settings) -> Option<Value> {
    let is_serial = settings.parallel_tool_calls == Some(false);
    let mut choice = match &settings.tool_choice {
        None if !is_serial => return None,
        Some(ToolChoice::None) => return Some(json!({"type": "none"})),
        None | Some(ToolChoice::Auto) => json!({"type": "auto"}),
        Some(ToolChoice::Required) => json!({"type": "any"}),
        Some(ToolChoice::Named(name)) => json!({"type": "tool", "name": name}),
    };
    if is_serial {
        choice["disable_parallel_tool_use"] = true.into();
    }
    Some(choice)
}

fn tool(schema: &ToolSchema) -> Value {
    let mut tool = json!({"name": portable_name(&schema.name)});
    if let Some(description) = schema.function.get("description") {
        tool["description"] = description.clone();
    }
    tool["input_schema"] = schema.function.get("parameters").cloned().unwrap_or_default();
    tool["input_schema"]["type"] = "object".into();
    tool
}

fn write_messages(messages: &[ChatMessage], out: &mut Encoded) {
    let prompt_count = messages.iter().take_while(|message| message.role.is_prompt()).count();
    let (prompts, conversation) = messages.split_at(prompt_count);
    let system = prompts.iter().map(ChatMessage::text).collect::<Vec<_>>().join("\n\n");
    if !system.trim().is_empty() {
        out.body["system"] = system.into();
    }

    let mut turns: Vec<(Role, Vec<Value>)> = Vec::new();
    for message in conversation {
        if message.role.is_prompt() {
            out.adaptations.insert(Adaptation::PromptMoved);
        }
        let role = if message.role == Role::Assistant { Role::Assistant } else { Role::User };
        let blocks = blocks(message, out);
        match turns.last_mut() {
            _ if blocks.is_empty() => {}
            Some((last_role, earlier)) if *last_role == role => earlier.extend(blocks),
            _ => turns.push((role, blocks)),
        }
    }
    if turns.first().is_none_or(|(role, _)| *role != Role::User) {
        out.adaptations.insert(Adaptation::UserTurnAdded);
        turns.insert(0, (Role::User, vec![Part::text("Begin.").0]));
    }
    // A final assistant's message would be taken as the start of the reply.
    if turns.last().is_some_and(|(role, _)| *role != Role::User) {
        out.adaptations.insert(Adaptation::UserTurnAdded);
        turns.push((Role::User, vec![Part::text("Continue.").0]));
    }
    let turns = turns.into_iter().map(|(role, blocks)| json!({"role": role, "content": blocks}));
    out.body["messages"] = turns.collect();
}

fn blocks(message: &ChatMessage, out: &mut Encoded) -> Vec<Value> {
    let content = content(message, out);
    if message.role == Role::Tool {
        let mut result = json!({"type": "tool_result", "tool_use_id": message.tool_call_id});
        match &message.content {
            _ if content.is_empty() => {}
            Some(Content::Text(text)) => result["content"] = text.as_str().into(),
            _ => result["content"] = content.into(),
        }
        // The API refuses an error without content.
        if message.is_error == Some(true) && !result["content"].is_null() {
            result["is_error"] = true.into();
        }
        return vec![result];
    }
    let calls = message.tool_calls.iter().map(|call| {
        json!({"type": "tool_use", "id": call.id, "name": call.name, "input": arguments_object(call)})
    });
    message.reasoning.iter().filter_map(thinking).chain(content).chain(calls).collect()
}

/// The API refuses text blocks that are blank.
fn content(message: &ChatMessage, out: &mut Encoded) -> Vec<Value> {
    let text = |text: &str| (!text.trim().is_empty()).then(|| Part::text(text).0);
    let block = |part: &Part| match (part.as_text(), part.as_image_url()) {
        (Some(said), _) => text(said),
        _ if message.role == Role::Assistant => Some(out.placeholder_for(part)),
        (_, Some(address)) => Some(image(address)),
        _ if part.0["type"] == "document" => Some(part.0.clone()),
        _ => Some(out.placeholder_for(part)),
    };
    match &message.content {
        None => Vec::new(),
        Some(Content::Text(said)) => text(said).into_iter().collect(),
        Some(Content::Parts(parts)) => parts.iter().filter_map(block).collect(),
    }
}

fn image(address: &str) -> Value {
    let source = match address.strip_prefix("data:").and_then(|it| it.split_once(";base64,")) {
        Some((kind, data)) => json!({"type": "base64", "media_type": kind, "data": data}),
        None => json!({"type": "url", "url": address}),
    };
    json!({"type": "image", "source": source})
}

fn thinking(reasoning: &Reasoning) -> Option<Value> {
    match (&reasoning.signature, &reasoning.encrypted) {
        (Some(signature), _) => {
            Some(json!({"type": "thinking", "thinking": reasoning.text, "signature": signature}))
        }
        (None, Some(data)) => Some(json!({"type": "redacted_thinking", "data": data})),
        (None, None) => None,
    }
}
