//! Requests to the Responses API.

use loopscope_trace::{ChatMessage, Content, Part, Role};
use serde_json::{Value, json};

use crate::dialect::{RequestCodec, StoredContext};
use crate::dialects::openai::is_valid_call_id;
use crate::request::{CallIdRules, Effort, Prepared, Settings, ToolChoice};
use crate::tools::arguments_object;
use crate::{Encoded, ToolSchema, message_list, portable_name, read_messages};

/// `top_p` comes first, because a server that refuses it beside `temperature` names both.
const OPTIONAL: [&str; 5] =
    ["top_p", "temperature", "tool_choice", "parallel_tool_calls", "reasoning"];

pub(super) struct Codec;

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

    fn drop_refused(&self, words: &[&str], out: &mut Encoded) -> bool {
        out.drop_first_named(words, &OPTIONAL)
    }

    fn conversation_fields(&self) -> &'static [&'static str] {
        &["instructions", "input"]
    }

    fn prompt(&self, body: &Value) -> Option<ChatMessage> {
        let prompt = body.get("instructions").filter(|prompt| !prompt.is_null())?;
        read_messages(&json!({"role": "system", "content": prompt})).pop()
    }

    fn messages(&self, body: &Value) -> Vec<ChatMessage> {
        read_messages(&body["input"])
    }

    fn stored_context<'a>(&self, body: &'a Value) -> StoredContext<'a> {
        StoredContext {
            previous_reply: body["previous_response_id"].as_str(),
            has_unseen_part: !body["conversation"].is_null() || !body["prompt"].is_null(),
        }
    }

    fn streams_usage(&self, _body: &Value) -> bool {
        true
    }

    fn add_user_message(&self, body: &mut Value, text: &str) {
        message_list::add_user_message(&mut body["input"], text);
    }

    fn set_prompt(&self, body: &mut Value, prompt: &str) {
        body["instructions"] = prompt.into();
        message_list::replace_prompts(&mut body["input"], None);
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
        body["max_output_tokens"] = tokens.into();
    }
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
        out.body["max_output_tokens"] = limit.into();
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
            input.push(json!({"role": message.role, "content": content}));
        }
        // Calls go without their item ids, which the API accepts only beside their reasoning.
        input.extend(message.tool_calls.iter().map(|call| {
            let arguments = arguments_object(call).to_string();
            json!({"type": "function_call", "call_id": call.id, "name": call.name, "arguments": arguments})
        }));
    }
    input
}

fn part(part: &Part, out: &mut Encoded) -> Value {
    match (part.as_text(), part.as_image_url()) {
        (Some(text), _) => json!({"type": "input_text", "text": text}),
        (_, Some(url)) => json!({"type": "input_image", "image_url": url, "detail": "auto"}),
        _ if part.0["type"] == "input_file" => part.0.clone(),
        _ => json!({"type": "input_text", "text": out.placeholder_for(part)["text"]}),
    }
}
