//! Chat messages in one normal form, shaped like OpenAI's chat messages.

use std::borrow::Cow;
use std::ops::Deref;
use std::sync::Arc;

use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;
use strum::Display;
use ts_rs::TS;

use crate::json::{self, Object};
use crate::{ContentHash, estimate_tokens};

/// One message of a conversation with a model.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, TS)]
pub struct ChatMessage {
    pub role: Role,
    pub content: Option<Content>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub name: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[ts(as = "Option<Vec<WireToolRequest>>", optional)]
    pub tool_calls: Vec<ToolRequest>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub tool_call_id: Option<String>,
    /// Whether a tool message reports a failure, where the source says.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub is_error: Option<bool>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[ts(as = "Option<Vec<Reasoning>>", optional)]
    pub reasoning: Vec<Reasoning>,
    /// Fields that we do not know. They are kept and shown, and not sent to a model.
    #[serde(flatten)]
    #[ts(skip)]
    pub extra: Object,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, Display, TS)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Role {
    System,
    Developer,
    #[default]
    User,
    Assistant,
    Tool,
}

impl Role {
    /// Reads a role under any of the names that providers and frameworks give it.
    pub fn parse(name: &str) -> Option<Self> {
        Some(match name.trim().to_ascii_lowercase().as_str() {
            "system" => Self::System,
            "developer" => Self::Developer,
            "user" | "human" => Self::User,
            "assistant" | "ai" | "model" => Self::Assistant,
            "tool" | "function" => Self::Tool,
            _ => return None,
        })
    }

    /// Whether a message in this role instructs the model.
    pub fn is_prompt(self) -> bool {
        matches!(self, Self::System | Self::Developer)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
#[serde(untagged)]
pub enum Content {
    Text(String),
    Parts(Vec<Part>),
}

/// A piece of a message, as recorded: `{type: "text", text}`, `{type: "image_url", image_url:
/// {url}}`, or a kind that we only carry along.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
#[serde(transparent)]
pub struct Part(pub Value);

impl Part {
    pub fn text(text: impl Into<String>) -> Self {
        let fields = [("type".into(), "text".into()), ("text".into(), Value::String(text.into()))];
        Self(Object::from_iter(fields).into())
    }

    /// An image at an address, which may be a `data:` address.
    pub fn image(url: impl Into<String>) -> Self {
        Self(serde_json::json!({"type": "image_url", "image_url": {"url": url.into()}}))
    }

    pub fn as_text(&self) -> Option<&str> {
        json::get(&self.0, "text").as_str().filter(|_| json::get(&self.0, "type") == "text")
    }

    pub fn as_image_url(&self) -> Option<&str> {
        json::get(json::get(&self.0, "image_url"), "url").as_str()
    }
}

/// What a model thought before it answered.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, TS)]
#[serde(default)]
#[ts(optional_fields)]
pub struct Reasoning {
    pub text: String,
    /// The provider's signature on the text, which only the model that wrote it accepts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signature: Option<String>,
    /// Reasoning that the provider returned only in encrypted form.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub encrypted: Option<String>,
}

/// A model's request to call a tool.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "WireToolRequest", into = "WireToolRequest")]
pub struct ToolRequest {
    pub id: String,
    pub name: String,
    /// As the model wrote them: usually JSON, though not always.
    pub arguments: String,
}

impl ToolRequest {
    /// The arguments as JSON, or as a string where they are not JSON.
    pub fn args(&self) -> Value {
        serde_json::from_str(&self.arguments).unwrap_or_else(|_| self.arguments.clone().into())
    }
}

#[derive(Serialize, Deserialize, TS)]
#[ts(rename = "ToolRequest")]
struct WireToolRequest {
    id: String,
    r#type: String,
    #[ts(inline)]
    function: WireFunction,
}

#[derive(Serialize, Deserialize, TS)]
struct WireFunction {
    name: String,
    arguments: String,
}

impl From<WireToolRequest> for ToolRequest {
    fn from(WireToolRequest { id, function, .. }: WireToolRequest) -> Self {
        Self { id, name: function.name, arguments: function.arguments }
    }
}

impl From<ToolRequest> for WireToolRequest {
    fn from(ToolRequest { id, name, arguments }: ToolRequest) -> Self {
        Self { id, r#type: "function".into(), function: WireFunction { name, arguments } }
    }
}

/// What a provider adds around each message, in tokens.
const TOKENS_PER_MESSAGE: u64 = 4;
/// An image of ordinary size costs about this much, whatever the length of its encoding.
const TOKENS_PER_IMAGE: u64 = 1000;

impl ChatMessage {
    pub fn new(role: Role, text: impl Into<String>) -> Self {
        Self { role, content: Some(Content::Text(text.into())), ..Self::default() }
    }

    /// The result of the tool call with the id `call_id`.
    pub fn tool_result(call_id: impl Into<String>, text: impl Into<String>) -> Self {
        Self { tool_call_id: Some(call_id.into()), ..Self::new(Role::Tool, text) }
    }

    /// The text of the content, with a line break between parts.
    pub fn text(&self) -> Cow<'_, str> {
        match &self.content {
            None => Cow::Borrowed(""),
            Some(Content::Text(text)) => Cow::Borrowed(text),
            Some(Content::Parts(parts)) => match parts.as_slice() {
                [only] => only.as_text().unwrap_or_default().into(),
                _ => parts.iter().filter_map(Part::as_text).collect::<Vec<_>>().join("\n").into(),
            },
        }
    }

    /// A hash of what the message says, whatever its ids, key order and spacing of arguments.
    pub fn meaning(&self) -> ContentHash {
        let start =
            ContentHash::of([self.role as u8]).then(ContentHash::of(self.text().as_bytes()));
        self.tool_calls.iter().fold(start, |hash, call| {
            hash.then(ContentHash::of(&call.name))
                .then(ContentHash::of(json::canonical(&call.args())))
        })
    }

    /// An estimate of its size in a request, where `count` gives the tokens of a text.
    pub fn tokens_by(&self, count: impl Fn(&str) -> u64) -> u64 {
        let images = match &self.content {
            Some(Content::Parts(parts)) => parts.iter().filter_map(Part::as_image_url).count(),
            _ => 0,
        };
        let requests = self.tool_calls.iter().flat_map(|call| [&call.name, &call.arguments]);
        let thoughts = self.reasoning.iter().map(|reasoning| &reasoning.text);
        TOKENS_PER_MESSAGE
            + TOKENS_PER_IMAGE * images as u64
            + count(&self.text())
            + requests.chain(thoughts).map(|text| count(text)).sum::<u64>()
    }
}

/// A [`ChatMessage`] that no longer changes. Cheap to clone and to compare.
#[derive(Clone, Debug)]
pub struct Message(Arc<Frozen>);

#[derive(Debug)]
struct Frozen {
    hash: ContentHash,
    estimated_tokens: u64,
    message: ChatMessage,
}

impl Message {
    /// Reads back a message that was serialised. JSON that is no message becomes its text.
    pub fn from_json(json: &[u8]) -> Self {
        let message: ChatMessage = serde_json::from_slice(json).unwrap_or_else(|_| {
            let value = serde_json::from_slice(json)
                .unwrap_or_else(|_| String::from_utf8_lossy(json).into_owned().into());
            crate::parse::chat::message(&value, Role::User)
        });
        let estimated_tokens = message.tokens_by(estimate_tokens);
        Self(Arc::new(Frozen { hash: ContentHash::of(json), estimated_tokens, message }))
    }

    /// The hash of the message exactly as it is written.
    pub fn hash(&self) -> ContentHash {
        self.0.hash
    }

    pub fn estimated_tokens(&self) -> u64 {
        self.0.estimated_tokens
    }
}

impl From<ChatMessage> for Message {
    fn from(message: ChatMessage) -> Self {
        let estimated_tokens = message.tokens_by(estimate_tokens);
        let mut json = Vec::with_capacity(128 + 5 * estimated_tokens as usize);
        // Every key is a string, so serialising cannot fail.
        serde_json::to_writer(&mut json, &message).unwrap_or_default();
        Self(Arc::new(Frozen { hash: ContentHash::of(json), estimated_tokens, message }))
    }
}

impl Deref for Message {
    type Target = ChatMessage;

    fn deref(&self) -> &ChatMessage {
        &self.0.message
    }
}

impl PartialEq for Message {
    fn eq(&self, other: &Self) -> bool {
        self.hash() == other.hash()
    }
}

impl Serialize for Message {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.message.serialize(serializer)
    }
}
