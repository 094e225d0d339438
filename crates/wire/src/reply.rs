//! A model's whole reply, read from and written as each API's body.

use std::borrow::Cow;

use loopscope_trace::{ChatMessage, Content, Role, Usage, json, read_usage};
use serde_json::Value;

use crate::{Dialect, Failure, portable_name, read_tools};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reply {
    pub message: ChatMessage,
    pub usage: Usage,
    /// What the provider charged, where it says.
    pub cost_usd: Option<f64>,
    /// The model that answered in place of the one that was asked.
    pub fallback_model: Option<String>,
    /// The model behind the deployment that was asked.
    pub deployed_model: Option<String>,
    pub cut_short: Option<CutShort>,
}

/// Why a model stopped before it was done.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CutShort {
    #[error("The reply was cut off at the token limit.")]
    TokenLimit,
    #[error("The provider's filter ended the reply.")]
    Filter,
    #[error("The provider discarded the reply as malformed.")]
    Malformed,
}

impl CutShort {
    /// Reads why a logged reply ended, where the log does not say which API or framework wrote it.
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
            "content_filter" | "refusal" | "safety" | "recitation" | "blocklist"
            | "prohibited_content" | "spii" | "image_safety" => Some(Self::Filter),
            "malformed_function_call" | "malformed_response" | "unexpected_tool_call" => {
                Some(Self::Malformed)
            }
            _ => None,
        }
    }
}

impl From<ChatMessage> for Reply {
    fn from(message: ChatMessage) -> Self {
        Self { message, ..Self::default() }
    }
}

/// Token counts to write in a body. The SDKs require them, so this is the one place where unknown
/// is written as zero.
pub(crate) struct Counts {
    /// Includes the cached tokens.
    pub input: u64,
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
}

impl Reply {
    pub fn read(api: &Dialect, body: &Value) -> Result<Self, Failure> {
        Failure::check(body)?;
        let deployed_model = json::name(&body["model"]).filter(|_| api.has_deployments);
        api.replies.decode(body).map(|it| Self { deployed_model, ..it }).ok_or_else(|| {
            let name = api.name;
            Failure::permanent(format!(
                "the answer holds no message from a model, in the shape of the `{name}` API"
            ))
        })
    }

    /// The body in which `api` would give this reply. `id` must be unique in the conversation.
    /// Reasoning is left out, because its signature is not valid in another API.
    pub fn to_body(&self, api: &Dialect, model: &str, id: &str) -> Value {
        api.replies.encode(self, model, id)
    }

    /// The same for a program that `offered` these tools, each called in its own name and form.
    pub fn to_body_for(&self, api: &Dialect, model: &str, id: &str, offered: &Value) -> Value {
        let (mut reply, tools) = (self.clone(), read_tools(offered));
        for call in &mut reply.message.tool_calls {
            if let Some(tool) = tools.iter().find(|tool| portable_name(&tool.name) == call.name) {
                call.name.clone_from(&tool.name);
            }
        }
        let mut body = reply.to_body(api, model, id);
        api.replies.restore_calls(&mut body, offered);
        body
    }

    /// The reply made of `pieces`, which a dialect found in `body` with its reason for stopping.
    pub(crate) fn assemble(pieces: Vec<ChatMessage>, stop_reason: &Value, body: &Value) -> Self {
        Self {
            message: joined(pieces),
            usage: read_usage(body),
            cost_usd: json::number(&body["usage"]["cost"]).filter(|&cost| cost > 0.0),
            fallback_model: None,
            deployed_model: None,
            cut_short: stop_reason.as_str().and_then(CutShort::named),
        }
    }

    /// `None` if the reply has only tool calls.
    pub(crate) fn text_to_send(&self) -> Option<Cow<'_, str>> {
        Some(self.message.text()).filter(|it| !it.is_empty() || self.message.tool_calls.is_empty())
    }

    pub(crate) fn counts(&self) -> Counts {
        Counts {
            input: self.usage.input_tokens.unwrap_or(0),
            output: self.usage.output_tokens.unwrap_or(0),
            cache_read: self.usage.cache_read_tokens.unwrap_or(0),
            cache_write: self.usage.cache_write_tokens.unwrap_or(0),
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
