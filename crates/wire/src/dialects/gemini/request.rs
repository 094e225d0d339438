//! Requests to generate content.

use loopscope_trace::json::{field, text};
use loopscope_trace::{ChatMessage, Role};
use serde_json::{Value, json};

use super::FOREIGN_CALL;
use super::contents::{self, RESPONSE, SIGNATURE};
use super::settings::{self, GENERATION, NAMES, TOOL_CONFIG};
use crate::dialect::{RequestCodec, StoredContext};
use crate::refusal::Refusal;
use crate::request::{CallIdRules, Prepared, ToolChoice};
use crate::{Encoded, ToolSchema, items, items_mut, merged, portable_name, remove};

const PROMPT: [&str; 2] = ["systemInstruction", "system_instruction"];

pub(super) struct Codec;

impl RequestCodec for Codec {
    fn call_id_rules(&self) -> CallIdRules {
        CallIdRules { is_valid: |id| !id.is_empty(), allows_reuse: true }
    }

    fn encode(&self, request: &Prepared<'_>, out: &mut Encoded) {
        let count = request.messages.iter().take_while(|it| it.role.is_prompt()).count();
        let (prompts, conversation) = request.messages.split_at(count);
        let prompt = prompts.iter().map(ChatMessage::text).collect::<Vec<_>>().join("\n\n");
        if !prompt.is_empty() {
            self.set_prompt(&mut out.body, &prompt);
        }
        out.body["contents"] = contents::write(conversation, out).into();
        if !request.tools.is_empty() {
            let declarations: Value = request.tools.iter().map(declaration).collect();
            out.body["tools"] = json!([{"functionDeclarations": declarations}]);
        }
        settings::write(&request.settings, out);
    }

    fn repair_reasoning(&self, refusal: &Refusal<'_>, out: &mut Encoded) -> bool {
        if !refusal.says(&["thought_signature", "thought signature"]) {
            return false;
        }
        let mut is_changed = false;
        for part in parts_mut(&mut out.body) {
            let old = SIGNATURE.iter().find_map(|name| remove(part, name));
            let is_call = field(part, &["functionCall", "function_call"]).is_object();
            if is_call {
                part[SIGNATURE[0]] = FOREIGN_CALL.into();
            }
            is_changed |= old != is_call.then(|| FOREIGN_CALL.into());
        }
        out.note_refused_reasoning(is_changed)
    }

    fn repair_settings(&self, refusal: &Refusal<'_>, out: &mut Encoded) -> bool {
        // Errors name a setting in either spelling, or only in words.
        let is_named = |usual: &str, own: &str| match own {
            "presencePenalty" | "frequencyPenalty" => refusal.says(&["penalty"]),
            "thinkingConfig" => refusal.says(&["thinking", "budget"]),
            _ => refusal.names(usual) || refusal.names(own),
        };
        let (config, mut is_changed) = (spelling(&out.body, GENERATION), false);
        for (usual, own) in NAMES.into_iter().filter(|(usual, own)| is_named(usual, own)) {
            let config = out.body.get_mut(config);
            if config.and_then(|it| remove(it, own).or_else(|| remove(it, usual))).is_some() {
                out.note_dropped(usual);
                is_changed = true;
            }
        }
        is_changed
    }

    fn output_limit_fields(&self) -> &'static [&'static str] {
        &["/generationConfig/maxOutputTokens", "/generationConfig/max_output_tokens"]
    }

    fn beta_header(&self, _body: &Value) -> Option<(&'static str, &'static str)> {
        None
    }

    fn conversation_fields(&self) -> &'static [&'static str] {
        &["systemInstruction", "system_instruction", "contents", "cachedContent", "cached_content"]
    }

    fn prompt(&self, body: &Value) -> Option<ChatMessage> {
        let parts = field(body, &PROMPT).get("parts")?;
        let texts: Vec<_> = items(parts).iter().map(|part| text(&part["text"])).collect();
        Some(ChatMessage::new(Role::System, texts.join("\n")))
    }

    fn messages(&self, body: &Value) -> Vec<ChatMessage> {
        contents::read(&body["contents"])
    }

    fn tools<'a>(&self, body: &'a Value) -> Vec<&'a Value> {
        items(&body["tools"]).iter().collect()
    }

    fn stored_context<'a>(&self, body: &'a Value) -> StoredContext<'a> {
        let has_unseen_part = !field(body, &["cachedContent", "cached_content"]).is_null();
        StoredContext { has_unseen_part, ..StoredContext::default() }
    }

    fn streams_usage(&self, _body: &Value) -> bool {
        true
    }

    fn ask_for_usage(&self, _body: &mut Value) {}

    fn add_user_message(&self, body: &mut Value, text: &str) {
        let earlier = items(&body["contents"]).iter().cloned();
        body["contents"] = earlier.chain([contents::user_text(text)]).collect();
    }

    fn set_prompt(&self, body: &mut Value, prompt: &str) {
        let name = spelling(body, PROMPT);
        body[name] = json!({"parts": [{"text": prompt}]});
    }

    fn rewrite_texts(&self, body: &mut Value, change: &dyn Fn(&str) -> Option<String>) {
        for part in parts_mut(body) {
            let result = spelling(part, RESPONSE);
            if let Some(response) = part.get_mut(result).and_then(|it| it.get_mut("response")) {
                // An edit may quote a text inside the result, or all of its JSON.
                let mut is_changed = false;
                for value in response.as_object_mut().into_iter().flat_map(|it| it.values_mut()) {
                    if let Some(new) = value.as_str().and_then(change) {
                        (*value, is_changed) = (new.into(), true);
                    }
                }
                if !is_changed && let Some(new) = change(&response.to_string()) {
                    let object = serde_json::from_str(&new).ok().filter(Value::is_object);
                    *response = object.unwrap_or_else(|| json!({"output": new}));
                }
            } else if let Some(new) = part["text"].as_str().and_then(change) {
                part["text"] = new.into();
            }
        }
    }

    fn forbid_tools(&self, body: &mut Value) {
        let name = spelling(body, TOOL_CONFIG);
        body[name] = settings::tool_config(&ToolChoice::None);
    }

    fn limit_output(&self, body: &mut Value, tokens: u64) {
        let name = spelling(body, GENERATION);
        remove(&mut body[name], "max_output_tokens");
        body[name] = merged(&body[name], json!({"maxOutputTokens": tokens}));
    }
}

/// The API takes a field's name in two spellings. This gives the one that `object` uses.
fn spelling(object: &Value, [usual, other]: [&'static str; 2]) -> &'static str {
    if object.get(other).is_some() { other } else { usual }
}

fn parts_mut(body: &mut Value) -> impl Iterator<Item = &mut Value> {
    items_mut(body.get_mut("contents")).iter_mut().flat_map(|it| items_mut(it.get_mut("parts")))
}

/// `parameters` takes only a subset of JSON Schema, so the schema goes in the field for all of it.
fn declaration(tool: &ToolSchema) -> Value {
    let mut declaration = json!({"name": portable_name(&tool.name)});
    for (ours, theirs) in [("description", "description"), ("parameters", "parametersJsonSchema")] {
        if let Some(value) = tool.function.get(ours) {
            declaration[theirs] = value.clone();
        }
    }
    declaration
}
