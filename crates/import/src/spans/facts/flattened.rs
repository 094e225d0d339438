//! Lists that OpenInference and the older GenAI conventions spread over numbered attributes.

use std::collections::BTreeMap;

use loopscope_trace::json;
use serde_json::{Value, json};

use super::attributes::Attributes;
use crate::fields::field;

/// The fields of one element, by the rest of their names.
type Fields<'a> = Vec<(&'a str, &'a Value)>;

/// Groups `0.role`, `0.content` and `1.role` by their numbers.
fn numbered<'a>(fields: impl IntoIterator<Item = (&'a str, &'a Value)>) -> Vec<Fields<'a>> {
    let mut elements: BTreeMap<u32, Fields> = BTreeMap::new();
    for (key, value) in fields {
        let (number, rest) = key.split_once('.').unwrap_or((key, ""));
        if let Ok(number) = number.parse() {
            elements.entry(number).or_default().push((rest, value));
        }
    }
    elements.into_values().collect()
}

fn inner<'a>(fields: &Fields<'a>, prefix: &str) -> Vec<Fields<'a>> {
    numbered(fields.iter().filter_map(|(key, value)| Some((key.strip_prefix(prefix)?, *value))))
}

/// An element as an object, keyed by the last word of each name. What is nested deeper is left out.
fn object(fields: &Fields) -> Value {
    let is_own = |key: &str| !key.split('.').any(|word| word.parse::<u32>().is_ok());
    let own = fields.iter().filter(|(key, _)| is_own(key));
    own.map(|(key, value)| (key.rsplit('.').next().unwrap_or(key), (*value).clone())).collect()
}

/// The chat messages under `prefix`, as a list.
pub(super) fn messages(attributes: &Attributes, prefix: &str, default_role: &str) -> Value {
    let elements = numbered(attributes.under(prefix));
    let mut messages = Vec::new();
    for mut fields in elements {
        fields.iter_mut().for_each(|(key, _)| *key = key.strip_prefix("message.").unwrap_or(key));
        // AutoGen lists the results of one round of tools in one message.
        let results = inner(&fields, "function.");
        for result in results.iter().flatten().map(|(_, result)| json::unwrapped(result)) {
            messages.push(json!({"role": "tool", "content": result["content"],
                "tool_call_id": result["call_id"], "is_error": result["is_error"]}));
        }
        if results.is_empty() {
            add(message(&fields, default_role), &mut messages);
        }
    }
    if messages.is_empty() { Value::Null } else { messages.into() }
}

/// The Responses API lists each call of a reply apart, and a chat API needs them together.
fn add(mut message: Value, messages: &mut Vec<Value>) {
    let only_calls = message["content"].is_null() && !message["tool_calls"][0].is_null();
    let reply = messages.last_mut().filter(|last| only_calls && last["role"] == "assistant");
    match (
        reply.and_then(|it| it["tool_calls"].as_array_mut()),
        message["tool_calls"].as_array_mut(),
    ) {
        (Some(calls), Some(more)) => calls.append(more),
        _ => messages.push(message),
    }
}

fn message(fields: &Fields, default_role: &str) -> Value {
    let get = |key: &str| fields.iter().find(|(name, _)| *name == key).map(|(_, value)| *value);
    let mut calls: Vec<_> = inner(fields, "tool_calls.").iter().map(object).collect();
    if let Some(name) = get("function_call_name").or(get("function_call.name")) {
        let arguments = get("function_call_arguments_json").or(get("function_call.arguments"));
        calls.push(json!({"name": name, "arguments": arguments}));
    }
    let parts = [inner(fields, "contents."), inner(fields, "content.")].concat();
    let content = match (get("content"), parts.iter().map(part).collect::<Vec<_>>().as_slice()) {
        (Some(content), _) => blocks_in(content).unwrap_or_else(|| content.clone()),
        (None, []) => Value::Null,
        (None, [only]) if only["type"] == "text" => only["text"].clone(),
        (None, parts) => parts.into(),
    };
    json!({
        "role": get("role").and_then(Value::as_str).unwrap_or(default_role),
        "content": content,
        "name": get("name"),
        "tool_calls": calls,
        "tool_call_id": get("tool_call_id"),
    })
}

fn part(fields: &Fields) -> Value {
    let part = object(fields);
    match part.get("url") {
        Some(url) => json!({"type": "image_url", "image_url": {"url": url}}),
        None if part["type"] == "reasoning" => part,
        None => json!({"type": "text", "text": field(&part, &["text", ""])}),
    }
}

/// OpenLLMetry writes content that is a list of blocks as JSON.
fn blocks_in(content: &Value) -> Option<Value> {
    let blocks = content.as_str().filter(|text| text.starts_with("[{"))?;
    let blocks: Vec<Value> = serde_json::from_str(blocks).ok()?;
    let known = ["text", "image_url", "image", "tool_use", "tool_result", "thinking"];
    let is_block = |block: &Value| known.iter().any(|kind| block["type"] == *kind);
    blocks.iter().all(is_block).then(|| blocks.into())
}

/// The schemas of the tools on offer, as a list.
pub(super) fn tools(attributes: &Attributes) -> Value {
    let whole = numbered(attributes.under("llm.tools."));
    let whole = whole.iter().map(|fields| object(fields)["json_schema"].take());
    let by_field = numbered(attributes.under("llm.request.functions."));
    let by_field = by_field.iter().map(object).map(|tool| {
        let parameters = json::unwrapped(field(&tool, &["parameters", "input_schema"]));
        json!({"name": tool["name"], "description": tool["description"], "parameters": parameters})
    });
    let tools: Vec<_> = whole.chain(by_field).collect();
    if tools.is_empty() { Value::Null } else { tools.into() }
}
