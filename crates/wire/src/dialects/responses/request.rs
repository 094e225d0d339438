//! Requests to the Responses API.

use loopscope_trace::{ChatMessage, Content, Part, Reasoning, Role};
use serde_json::{Value, json};

use crate::dialect::{RequestCodec, StoredContext};
use crate::dialects::openai::is_valid_call_id;
use crate::refusal::Refusal;
use crate::request::{CallIdRules, Effort, Prepared, Settings, ToolChoice};
use crate::tools::arguments_object;
use crate::{Encoded, ToolSchema, items, message_list, portable_name, read_messages, remove};

/// `top_p` comes first, because a server that refuses it beside `temperature` names both.
const OPTIONAL: [&str; 6] =
    ["top_p", "temperature", "tool_choice", "parallel_tool_calls", "reasoning", "include"];
/// The API refuses a lower limit.
const LEAST_OUTPUT_TOKENS: u64 = 16;

pub(in crate::dialects) struct Codec;

impl RequestCodec for Codec {
    fn call_id_rules(&self) -> CallIdRules {
        CallIdRules { is_valid: is_valid_call_id, allows_reuse: false }
    }

    fn encode(&self, request: &Prepared<'_>, out: &mut Encoded) {
        out.body["model"] = request.model.into();
        out.body["input"] = input(&request.messages, out).into();
        out.body["store"] = false.into();
        if !request.tools.is_empty() {
            out.body["tools"] = request.tools.iter().map(tool).collect();
        }
        write_settings(&request.settings, out);
        out.body["stream"] = true.into();
    }

    fn repair_reasoning(&self, refusal: &Refusal<'_>, out: &mut Encoded) -> bool {
        let is_about_it = refusal.says(&["encrypted content", "'rs_", "'reasoning' item"]);
        let input = out.body.get_mut("input").and_then(Value::as_array_mut);
        let Some(input) = input.filter(|_| is_about_it) else { return false };
        let count = input.len();
        input.retain(|item| item["type"] != "reasoning");
        let mut is_changed = input.len() < count;
        // The API accepts an item's id only beside the reasoning that led to it.
        for item in
            input.iter_mut().filter(|it| it["role"].is_string() || it["call_id"].is_string())
        {
            is_changed |= remove(item, "id").is_some();
        }
        out.note_refused_reasoning(is_changed)
    }

    fn repair_settings(&self, refusal: &Refusal<'_>, out: &mut Encoded) -> bool {
        // A model that does not reason refuses to be asked for its reasoning.
        (refusal.says(&["encrypted content is not supported"])
            && remove(&mut out.body, "include").is_some())
            || out.drop_first_named(refusal, &OPTIONAL)
    }

    fn output_limit_fields(&self) -> &'static [&'static str] {
        &["/max_output_tokens"]
    }

    fn beta_header(&self, _body: &Value) -> Option<(&'static str, &'static str)> {
        None
    }

    fn conversation_fields(&self) -> &'static [&'static str] {
        &["instructions", "input"]
    }

    fn prompt(&self, body: &Value) -> Option<ChatMessage> {
        let prompt = body.get("instructions").filter(|prompt| !prompt.is_null())?;
        read_messages(&json!({"role": "system", "content": prompt})).pop()
    }

    fn messages(&self, body: &Value) -> Vec<ChatMessage> {
        match body["input"].as_array() {
            Some(input) if input.iter().any(lists_tools) => {
                read_messages(&input.iter().filter(|item| !lists_tools(item)).cloned().collect())
            }
            _ => read_messages(&body["input"]),
        }
    }

    fn tools<'a>(&self, body: &'a Value) -> Vec<&'a Value> {
        let lists = items(&body["input"]).iter().filter(|item| lists_tools(item));
        [body].into_iter().chain(lists).flat_map(|it| items(&it["tools"])).collect()
    }

    fn stored_context<'a>(&self, body: &'a Value) -> StoredContext<'a> {
        StoredContext {
            previous_reply: body["previous_response_id"].as_str(),
            conversation: body["conversation"].as_str().or(body["conversation"]["id"].as_str()),
            has_references: items(&body["input"]).iter().any(|it| it["type"] == "item_reference"),
            has_unseen_part: !body["prompt"].is_null(),
        }
    }

    fn streams_usage(&self, _body: &Value) -> bool {
        true
    }

    fn ask_for_usage(&self, _body: &mut Value) {}

    fn add_user_message(&self, body: &mut Value, text: &str) {
        message_list::add_user_message(&mut body["input"], text);
    }

    fn set_prompt(&self, body: &mut Value, prompt: &str) {
        body["instructions"] = prompt.into();
        let tools: Vec<_> = match body["input"].as_array_mut() {
            Some(input) => input.extract_if(.., |item| lists_tools(item)).collect(),
            None => Vec::new(),
        };
        message_list::replace_prompts(&mut body["input"], None);
        if let Some(input) = body["input"].as_array_mut() {
            input.splice(..0, tools);
        }
    }

    fn rewrite_texts(&self, body: &mut Value, change: &dyn Fn(&str) -> Option<String>) {
        if let Some(list) = body.get_mut("input") {
            message_list::rewrite_texts(list, change);
        }
    }

    fn forbid_tools(&self, body: &mut Value) {
        body["tool_choice"] = "none".into();
    }

    fn limit_output(&self, body: &mut Value, tokens: u64) {
        body["max_output_tokens"] = tokens.max(LEAST_OUTPUT_TOKENS).into();
    }
}

/// Codex offers its tools in an item of the input, which has a role like a message's.
fn lists_tools(item: &Value) -> bool {
    item["type"] == "additional_tools"
}

fn write_settings(settings: &Settings, out: &mut Encoded) {
    out.put_verbatim(settings, &["temperature", "top_p"]);
    if settings.stop.is_some() {
        out.note_dropped("stop");
    }
    if let Some(is_parallel) = settings.parallel_tool_calls {
        out.body["parallel_tool_calls"] = is_parallel.into();
    }
    if let Some(choice) = &settings.tool_choice {
        out.body["tool_choice"] = match choice {
            ToolChoice::Auto => json!("auto"),
            ToolChoice::None => json!("none"),
            ToolChoice::Required => json!("required"),
            ToolChoice::Named(name) => json!({"type": "function", "name": name}),
        };
    }
    match &settings.effort {
        Some(Effort::Reasoning(effort)) => out.body["reasoning"] = json!({"effort": effort}),
        Some(Effort::Output(_)) => out.note_dropped("effort"),
        None => {}
    }
    if let Some(format) = &settings.format {
        out.body["text"] = json!({"format": format});
    }
    if let Some(limit) = settings.output_limit {
        Codec.limit_output(&mut out.body, limit);
    }
}

/// In this API a tool is strict unless it says otherwise, and most schemas could not meet that.
fn tool(schema: &ToolSchema) -> Value {
    let mut tool = json!({"type": "function", "strict": false, "parameters": {"type": "object"}});
    schema.function.iter().for_each(|(field, value)| tool[field] = value.clone());
    tool["name"] = portable_name(&schema.name).into();
    tool
}

fn input(messages: &[ChatMessage], out: &mut Encoded) -> Vec<Value> {
    let mut input = Vec::new();
    for message in messages {
        input.extend(message.reasoning.iter().filter_map(reasoning));
        let content: Value = match &message.content {
            Some(Content::Parts(parts)) if message.role != Role::Assistant => {
                parts.iter().map(|one| part(one, out)).collect()
            }
            _ => message.text().into(),
        };
        if message.role == Role::Tool {
            let id = &message.tool_call_id;
            input.push(json!({"type": "function_call_output", "call_id": id, "output": content}));
        } else if content != "" || message.tool_calls.is_empty() {
            let mut item = json!({"role": message.role, "content": content});
            if let Some(phase) = message.extra.get("phase") {
                item["phase"] = phase.clone();
            }
            input.push(item);
        }
        // Items go without their ids, which the API would look up among those that it stores.
        input.extend(message.tool_calls.iter().map(|call| {
            let arguments = arguments_object(call).to_string();
            json!({"type": "function_call", "call_id": call.id, "name": call.name, "arguments": arguments})
        }));
    }
    input
}

fn reasoning(reasoning: &Reasoning) -> Option<Value> {
    let summary = Some(&reasoning.text).filter(|text| !text.is_empty());
    let summary = Vec::from_iter(summary.map(|text| json!({"type": "summary_text", "text": text})));
    let encrypted = reasoning.encrypted.as_ref()?;
    Some(json!({"type": "reasoning", "summary": summary, "encrypted_content": encrypted}))
}

fn part(part: &Part, out: &mut Encoded) -> Value {
    match (part.as_text(), part.as_image_url()) {
        (Some(text), _) => json!({"type": "input_text", "text": text}),
        (_, Some(url)) => json!({"type": "input_image", "image_url": url, "detail": "auto"}),
        _ if part.0["type"] == "input_file" => part.0.clone(),
        _ => json!({"type": "input_text", "text": out.placeholder_for(part)["text"]}),
    }
}
