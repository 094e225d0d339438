//! Gemini's contents and their parts, to and from our messages.

use std::collections::HashMap;

use loopscope_trace::json::{field, text};
use loopscope_trace::{ChatMessage, Content, Part, Role};
use serde_json::{Value, json};

use super::FOREIGN_CALL;
use crate::tools::arguments_object;
use crate::{Adaptation, Encoded, items, merged, read_messages};

/// The type of a part that holds one of Gemini's, with media other than an image.
const MEDIA: &str = "gemini_media";
pub(super) const RESPONSE: [&str; 2] = ["functionResponse", "function_response"];
pub(super) const SIGNATURE: [&str; 2] = ["thoughtSignature", "thought_signature"];

/// Adds a part of a reply to those before it. A stream cuts a text into many parts.
pub(super) fn add_part(parts: &mut Vec<Value>, part: &Value) {
    let is_signed = |part: &Value| !field(part, &SIGNATURE).is_null();
    let is_open = |last: &&mut Value| {
        last["text"].is_string()
            && !is_signed(last)
            && (last["thought"] == true) == (part["thought"] == true)
    };
    match (part["text"].as_str(), parts.last_mut().filter(is_open)) {
        (Some(""), _) if !is_signed(part) => {}
        (Some(more), Some(last)) => {
            *last = merged(part, json!({"text": format!("{}{more}", text(&last["text"]))}));
        }
        _ => parts.push(part.clone()),
    }
}

/// A chat keeps each chunk of a streamed reply as a content of its own. They are read as one
/// message, so that a conversation is the same however its replies were cut.
pub(super) fn read(contents: &Value) -> Vec<ChatMessage> {
    let mut turns: Vec<(bool, Vec<Value>)> = Vec::new();
    for content in items(contents) {
        let (is_models, parts) = (content["role"] == "model", items(&content["parts"]));
        if !is_models || turns.last().is_none_or(|last| !last.0) {
            turns.push((is_models, Vec::new()));
        }
        match turns.last_mut() {
            Some((true, so_far)) => parts.iter().for_each(|part| add_part(so_far, part)),
            Some((false, so_far)) => so_far.extend_from_slice(parts),
            None => {}
        }
    }
    let read_turn = |(is_models, parts): (bool, Vec<Value>)| {
        let parts: Value = parts.iter().filter(|it| it["text"] != "").map(readable).collect();
        read_messages(&json!({"role": if is_models { "model" } else { "user" }, "parts": parts}))
    };
    turns.into_iter().flat_map(read_turn).collect()
}

/// A result must be an object, so SDKs wrap a text in one. Other media must not be read as text.
fn readable(part: &Value) -> Value {
    let result = field(part, &RESPONSE);
    let only =
        result["response"].as_object().filter(|it| it.len() == 1).and_then(|it| it.iter().next());
    if let Some((name, answer @ Value::String(_))) = only
        && matches!(name.as_str(), "output" | "result" | "content" | "error")
    {
        let is_error = (name == "error").then_some(true);
        return json!({"functionResponse": merged(result, json!({"response": answer, "is_error": is_error}))});
    }
    let media = field(part, &["inlineData", "inline_data", "fileData", "file_data"]);
    if media.is_object() && !text(field(media, &["mimeType", "mime_type"])).starts_with("image/") {
        return json!({"type": MEDIA, "part": part});
    }
    part.clone()
}

pub(super) fn user_text(text: &str) -> Value {
    json!({"role": "user", "parts": [{"text": text}]})
}

pub(super) fn write(messages: &[ChatMessage], out: &mut Encoded) -> Vec<Value> {
    let mut names = HashMap::new();
    let mut turns: Vec<(Role, Vec<Value>)> = Vec::new();
    for message in messages {
        if message.role.is_prompt() {
            out.adaptations.insert(Adaptation::PromptMoved);
        }
        names.extend(message.tool_calls.iter().map(|call| (call.id.as_str(), call.name.as_str())));
        let mut parts = content_parts(message, out);
        if message.role == Role::Tool {
            let id = message.tool_call_id.as_deref().unwrap_or_default();
            let key = if message.is_error == Some(true) { "error" } else { "output" };
            let texts: Vec<_> = parts.iter().map(|part| text(&part["text"])).collect();
            let response = json!({key: texts.join("\n")});
            parts = vec![
                json!({"functionResponse": {"id": id, "name": names.get(id), "response": response}}),
            ];
        }
        let first_call = parts.len();
        parts.extend(call_parts(message));
        let signature = message.reasoning.iter().find_map(|it| it.signature.as_deref());
        if let Some(call) = parts.get_mut(first_call) {
            call[SIGNATURE[0]] = signature.unwrap_or(FOREIGN_CALL).into();
        } else if let Some((last, signature)) = parts.last_mut().zip(signature) {
            last[SIGNATURE[0]] = signature.into();
        }
        match turns.last_mut() {
            _ if parts.is_empty() => {}
            // The results of one reply must be in one content, and a call must follow the user.
            Some((role @ (Role::Tool | Role::Assistant), earlier)) if *role == message.role => {
                earlier.extend(parts);
            }
            _ => turns.push((message.role, parts)),
        }
    }
    let write = |(role, parts)| json!({"role": if role == Role::Assistant { "model" } else { "user" }, "parts": parts});
    let mut contents: Vec<Value> = turns.into_iter().map(write).collect();
    if contents.first().is_none_or(|first| first["role"] == "model") {
        out.adaptations.insert(Adaptation::UserTurnAdded);
        contents.insert(0, user_text("Begin."));
    }
    if contents.last().is_some_and(|last| last["role"] == "model") {
        out.adaptations.insert(Adaptation::UserTurnAdded);
        contents.push(user_text("Continue."));
    }
    contents
}

pub(super) fn call_parts(message: &ChatMessage) -> impl Iterator<Item = Value> {
    message.tool_calls.iter().map(|call| {
        json!({"functionCall": {"id": call.id, "name": call.name, "args": arguments_object(call)}})
    })
}

/// The API refuses a part whose text is empty.
fn content_parts(message: &ChatMessage, out: &mut Encoded) -> Vec<Value> {
    let text = |text: &str| (!text.is_empty()).then(|| json!({"text": text}));
    let takes_media = message.role != Role::Tool;
    let part = |part: &Part| match (part.as_text(), part.as_image_url()) {
        (Some(said), _) => text(said),
        (_, Some(address)) if takes_media => Some(image(address)),
        _ if takes_media && part.0["type"] == MEDIA => {
            Some(part.0["part"].clone()).filter(Value::is_object)
        }
        _ => Some(json!({"text": out.placeholder_for(part)["text"]})),
    };
    match &message.content {
        None => Vec::new(),
        Some(Content::Text(said)) => text(said).into_iter().collect(),
        Some(Content::Parts(parts)) => parts.iter().filter_map(part).collect(),
    }
}

fn image(address: &str) -> Value {
    match address.strip_prefix("data:").and_then(|it| it.split_once(";base64,")) {
        Some((kind, data)) => json!({"inlineData": {"mimeType": kind, "data": data}}),
        None => json!({"fileData": {"fileUri": address}}),
    }
}
