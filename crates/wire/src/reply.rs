//! A model's whole reply, read from and written as each API's body.

use loopscope_trace::{ChatMessage, Content, Role, Usage, json, read_usage};
use serde_json::{Value, json};

use crate::request::arguments_object;
use crate::{Api, Failure, FailureKind, items, read_messages};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reply {
    pub message: ChatMessage,
    pub usage: Usage,
    /// What the provider charged, where it says.
    pub cost_usd: Option<f64>,
    /// The model that answered in place of the one that was asked.
    pub fallback_model: Option<String>,
    pub cut_short: Option<CutShort>,
}

/// Why a model stopped before it was done.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CutShort {
    #[error("The reply was cut off at the token limit.")]
    TokenLimit,
    #[error("The provider's filter ended the reply.")]
    Filter,
}

impl CutShort {
    /// Reads the reason that a reply, a whole response or a framework's message gives for its end.
    pub fn of(reply: &Value) -> Option<Self> {
        let holders = [&reply["choices"][0], reply, &reply["response_metadata"]];
        let stops = holders.into_iter().flat_map(|it| [&it["finish_reason"], &it["stop_reason"]]);
        Self::named(stops.chain([&reply["incomplete_details"]["reason"]]).find_map(Value::as_str)?)
    }

    pub fn named(reason: &str) -> Option<Self> {
        match &*reason.to_ascii_lowercase() {
            "length"
            | "max_tokens"
            | "max_output_tokens"
            | "model_length"
            | "model_context_window_exceeded" => Some(Self::TokenLimit),
            "content_filter" | "refusal" => Some(Self::Filter),
            _ => None,
        }
    }
}

impl From<ChatMessage> for Reply {
    fn from(message: ChatMessage) -> Self {
        Self { message, ..Self::default() }
    }
}

impl Reply {
    /// Reads the body of a chat completion, a response or an Anthropic message.
    pub fn read(body: &Value) -> Result<Self, Failure> {
        if let Some(failure) = Failure::within(body) {
            return Err(failure);
        }
        let choice = &body["choices"][0];
        let pieces = if body["output"].is_array() {
            // The items of a provider's own tools are no part of what the model said.
            let said = ["message", "function_call", "custom_tool_call", "reasoning"];
            let said = items(&body["output"])
                .iter()
                .filter(|it| said.iter().any(|kind| it["type"] == *kind));
            said.flat_map(read_messages).collect()
        } else if body["content"].is_array() {
            read_messages(&json!({"role": "assistant", "content": body["content"]}))
        } else if choice["message"].is_object() {
            read_messages(&choice["message"])
        } else {
            return Err(Failure::new(
                FailureKind::Refused,
                "the answer holds no message from a model",
            ));
        };
        let iterations = items(&body["usage"]["iterations"]);
        let fallback = iterations.iter().rfind(|it| it["type"] == "fallback_message");
        Ok(Self {
            message: joined(pieces),
            usage: read_usage(body),
            fallback_model: fallback.and_then(|it| json::name(&it["model"])),
            cost_usd: json::number(&body["usage"]["cost"]).filter(|&cost| cost > 0.0),
            cut_short: CutShort::of(body),
        })
    }

    /// The body in which `api` would give this reply. `id` must be unique in the conversation.
    /// Reasoning is left out, because its seal means nothing in another API.
    pub fn to_body(&self, api: Api, model: &str, id: &str) -> Value {
        let text = self.message.text();
        let has_text = !text.is_empty() || self.message.tool_calls.is_empty();
        let calls = self.message.tool_calls.iter();
        // The SDKs require counts, so this is the one place where unknown is written as zero.
        let [input, output, read, written] = [
            self.usage.input_tokens,
            self.usage.output_tokens,
            self.usage.cache_read_tokens,
            self.usage.cache_write_tokens,
        ]
        .map(|count| count.unwrap_or(0));
        let stop = |[limit, filter, tools, done]: [Option<&'static str>; 4]| match self.cut_short {
            Some(CutShort::TokenLimit) => limit,
            Some(CutShort::Filter) => filter,
            None if self.message.tool_calls.is_empty() => done,
            None => tools,
        };
        match api {
            Api::OpenAi => {
                let mut message = json!({"role": "assistant", "content": has_text.then_some(text)});
                if calls.len() > 0 {
                    message["tool_calls"] = json!(self.message.tool_calls);
                }
                let stop = stop(["length", "content_filter", "tool_calls", "stop"].map(Some));
                json!({"id": format!("chatcmpl-{id}"), "object": "chat.completion", "created": 0,
                    "model": model, "choices": [{"index": 0, "message": message, "finish_reason": stop}],
                    "usage": {"prompt_tokens": input, "completion_tokens": output,
                        "total_tokens": input + output, "prompt_tokens_details": {"cached_tokens": read}}})
            }
            Api::Anthropic => {
                let said = has_text.then(|| json!({"type": "text", "text": text}));
                let calls = calls.map(|call| {
                    json!({"type": "tool_use", "id": call.id, "name": call.name, "input": arguments_object(call)})
                });
                let stop = stop(["max_tokens", "refusal", "tool_use", "end_turn"].map(Some));
                json!({"id": format!("msg_{id}"), "type": "message", "role": "assistant", "model": model,
                    "content": said.into_iter().chain(calls).collect::<Value>(),
                    "stop_reason": stop, "stop_sequence": null,
                    "usage": {"input_tokens": input.saturating_sub(read + written), "output_tokens": output,
                        "cache_read_input_tokens": read, "cache_creation_input_tokens": written}})
            }
            Api::Responses => {
                let said = has_text.then(|| {
                    json!({"type": "message", "id": format!("msg_{id}"), "role": "assistant", "status": "completed",
                        "content": [{"type": "output_text", "text": text, "annotations": []}]})
                });
                let calls = calls.enumerate().map(|(number, call)| {
                    json!({"type": "function_call", "id": format!("fc_{id}_{number}"), "call_id": call.id,
                        "name": call.name, "arguments": call.arguments, "status": "completed"})
                });
                let cut = stop([Some("max_output_tokens"), Some("content_filter"), None, None]);
                json!({"id": format!("resp_{id}"), "object": "response", "created_at": 0, "model": model,
                    "status": if cut.is_some() { "incomplete" } else { "completed" },
                    "incomplete_details": cut.map(|reason| json!({"reason": reason})),
                    "output": said.into_iter().chain(calls).collect::<Value>(),
                    "tools": [], "tool_choice": "auto", "parallel_tool_calls": true,
                    "usage": {"input_tokens": input, "output_tokens": output, "total_tokens": input + output,
                        "input_tokens_details": {"cached_tokens": read, "cache_write_tokens": written},
                        "output_tokens_details": {"reasoning_tokens": 0}}})
            }
        }
    }
}

/// One assistant's message with everything in `pieces`.
fn joined(pieces: Vec<ChatMessage>) -> ChatMessage {
    let mut message = ChatMessage { role: Role::Assistant, ..ChatMessage::default() };
    let mut texts = Vec::new();
    for piece in pieces {
        let refusal = piece.extra.get("refusal").and_then(json::name);
        texts.extend(
            refusal.or_else(|| Some(piece.text().into_owned()).filter(|it| !it.is_empty())),
        );
        message.tool_calls.extend(piece.tool_calls);
        message.reasoning.extend(piece.reasoning);
    }
    for call in message.tool_calls.iter_mut().filter(|call| call.arguments.trim().is_empty()) {
        call.arguments = "{}".into();
    }
    let is_only_calls = texts.is_empty() && !message.tool_calls.is_empty();
    message.content = (!is_only_calls).then(|| Content::Text(texts.join("\n")));
    message
}
