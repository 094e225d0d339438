//! Reasoning in chat completions. OpenAI has none there, so each other server has a way of its own.

use loopscope_trace::json::{self, text};
use loopscope_trace::{ChatMessage, Reasoning, Role};
use serde_json::{Value, json};

use crate::dialects::gemini::FOREIGN_CALL;
use crate::refusal::Refusal;
use crate::request::Prepared;
use crate::{Encoded, items, items_mut, remove};

/// DeepSeek's field, which most servers share.
const CONTENT: &str = "reasoning_content";
/// OpenRouter's list, which must go back exactly as it came.
pub(super) const DETAILS: &str = "reasoning_details";
/// In a reply's `extra`: its reasoning came in Ollama's field `reasoning`, and goes back there.
const FIELD: &str = "reasoning_field";

/// Keeps with `reply` what its server wants back of `received`.
pub(super) fn keep(received: &Value, reply: &mut ChatMessage) {
    if !items(&received[DETAILS]).is_empty() {
        reply.extra.insert(DETAILS.into(), received[DETAILS].clone());
    } else if received["reasoning"].is_string() && !reply.tool_calls.is_empty() {
        reply.extra.insert(FIELD.into(), "reasoning".into());
    }
    let of_gemini = &received["tool_calls"][0]["extra_content"]["google"]["thought_signature"];
    let signed = |signature| Reasoning { signature: Some(signature), ..Reasoning::default() };
    reply.reasoning.extend(json::name(of_gemini).map(signed));
}

/// Adds to `written` the reasoning of `message`, or what the model needs in its place.
pub(super) fn write(message: &ChatMessage, request: &Prepared<'_>, written: &mut Value) {
    if message.role != Role::Assistant {
        return;
    }
    let has_calls = !message.tool_calls.is_empty();
    let is_plain = |it: &&Reasoning| it.signature.is_none() && it.encrypted.is_none();
    let thoughts: String = message.reasoning.iter().filter(is_plain).map(|it| &*it.text).collect();
    // With tools, DeepSeek wants the field in every reply, even if it is empty.
    let needs_field = request.model.starts_with("deepseek-") && !request.tools.is_empty();
    if let Some(details) = message.extra.get(DETAILS) {
        written[DETAILS] = details.clone();
    } else if needs_field || (has_calls && !thoughts.is_empty()) {
        written[if message.extra.contains_key(FIELD) { "reasoning" } else { CONTENT }] =
            thoughts.into();
    }
    if has_calls && request.model.contains("gemini-") && written.get(DETAILS).is_none() {
        let own = message.reasoning.iter().find_map(|it| it.signature.as_deref());
        sign(written, request.model, own.unwrap_or(FOREIGN_CALL));
    }
}

/// Gives the first call in `message` a signature for Gemini, through OpenRouter or directly.
fn sign(message: &mut Value, model: &str, signature: &str) {
    if model.starts_with("google/") {
        message[DETAILS] = json!([{"type": "reasoning.encrypted", "data": signature,
            "id": message["tool_calls"][0]["id"], "format": "google-gemini-v1", "index": 0}]);
    } else if let Some(Value::Object(call)) = message.pointer_mut("/tool_calls/0") {
        call.insert("extra_content".into(), json!({"google": {"thought_signature": signature}}));
    }
}

pub(super) fn repair(refusal: &Refusal<'_>, out: &mut Encoded) -> bool {
    let model = text(&out.body["model"]).to_owned();
    let lacks_content = refusal.names(CONTENT) && refusal.says(&["passed back", "missing"]);
    let mut is_changed = false;
    let messages = items_mut(out.body.get_mut("messages")).iter_mut();
    for message in messages.filter(|it| it["role"] == "assistant") {
        let before = message.clone();
        if lacks_content {
            message[CONTENT] = text(&message[CONTENT]).into();
        } else if refusal.says(&["thought_signature", "thought signature"]) {
            if !items(&message["tool_calls"]).is_empty() {
                sign(message, &model, FOREIGN_CALL);
            }
        } else if refusal.names(CONTENT) {
            remove(message, CONTENT);
        } else if refusal.names(DETAILS) || refusal.says(&["signature", "encrypted content"]) {
            remove(message, DETAILS);
        }
        is_changed |= *message != before;
    }
    if lacks_content { is_changed } else { out.note_refused_reasoning(is_changed) }
}

/// Adds a streamed piece to OpenRouter's list. The pieces of one text make one entry.
pub(super) fn add_detail(details: &mut Vec<Value>, piece: &Value) {
    let field = match text(&piece["type"]) {
        "reasoning.text" => "text",
        "reasoning.summary" => "summary",
        _ => return details.push(piece.clone()),
    };
    let is_open = |last: &&mut Value| {
        last["type"] == piece["type"]
            && last["index"] == piece["index"]
            && text(&last["signature"]).is_empty()
    };
    let Some(last) = details.last_mut().filter(is_open) else { return details.push(piece.clone()) };
    last[field] = [text(&last[field]), text(&piece[field])].concat().into();
    if !text(&piece["signature"]).is_empty() {
        last["signature"] = piece["signature"].clone();
    }
}
