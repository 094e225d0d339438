//! Edits to a list of `{role, content}` messages, for the APIs that have one.

use loopscope_trace::Role;
use loopscope_trace::json::text;
use serde_json::{Value, json};

pub(crate) fn add_user_message(list: &mut Value, content: &str) {
    let mut messages = take(list);
    messages.push(json!({"role": "user", "content": content}));
    *list = messages.into();
}

/// Replaces the system messages at the start of the list with `prompt`, or only removes them.
pub(crate) fn replace_prompts(list: &mut Value, prompt: Option<&str>) {
    let is_prompt = |it: &Value| Role::parse(text(&it["role"])).is_some_and(Role::is_prompt);
    let prompt = prompt.map(|prompt| json!({"role": "system", "content": prompt}));
    *list = prompt.into_iter().chain(take(list).into_iter().skip_while(is_prompt)).collect();
}

pub(crate) fn rewrite_texts(value: &mut Value, change: &dyn Fn(&str) -> Option<String>) {
    match value {
        Value::String(text) => *text = change(text).unwrap_or_else(|| std::mem::take(text)),
        Value::Array(list) => list.iter_mut().for_each(|item| rewrite_texts(item, change)),
        Value::Object(fields) => fields
            .iter_mut()
            .filter(|(name, _)| matches!(name.as_str(), "content" | "text" | "output"))
            .for_each(|(_, field)| rewrite_texts(field, change)),
        _ => {}
    }
}

/// A bare string stands for one message from the user.
fn take(list: &mut Value) -> Vec<Value> {
    match list.take() {
        Value::Array(messages) => messages,
        content @ Value::String(_) => vec![json!({"role": "user", "content": content})],
        _ => Vec::new(),
    }
}
