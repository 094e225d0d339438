//! Providers' requests, replies and streams, to and from our messages. This crate does no I/O.

mod blocks;
mod failure;
mod incoming;
mod messages;
mod reply;
mod request;
mod stream;
mod stream_writer;
mod tools;

pub use failure::{Failure, FailureKind};
pub use incoming::Incoming;
pub use messages::read_messages;
pub use reply::{CutShort, Reply};
pub use request::{Adaptation, Encoded, Request};
pub use stream::ReplyStream;
pub use stream_writer::StreamWriter;
pub use tools::{ToolSchema, infer_tools, portable_name, read_tools};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// The protocol that a server speaks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Api {
    /// OpenAI's chat completions, which most servers offer.
    #[default]
    #[serde(rename = "openai")]
    OpenAi,
    /// Anthropic's messages.
    #[serde(rename = "anthropic")]
    Anthropic,
    /// OpenAI's Responses.
    #[serde(rename = "responses")]
    Responses,
}

impl Api {
    /// Where requests go, below the server's `/v1`.
    pub fn path(self) -> &'static str {
        match self {
            Self::OpenAi => "chat/completions",
            Self::Anthropic => "messages",
            Self::Responses => "responses",
        }
    }

    /// The API whose requests go to `path`, if any.
    pub fn at(path: &str) -> Option<Self> {
        let path = path.trim_matches('/');
        let path = path.strip_prefix("v1/").unwrap_or(path);
        [Self::OpenAi, Self::Anthropic, Self::Responses].into_iter().find(|api| api.path() == path)
    }

    /// An error as this API's SDKs expect it.
    pub fn error_body(self, kind: &str, message: &str) -> Value {
        match self {
            Self::Anthropic => {
                json!({"type": "error", "error": {"type": kind, "message": message}})
            }
            _ => json!({"error": {"message": message, "type": kind, "param": null, "code": kind}}),
        }
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The first of `keys` that `value` has, or null.
fn first<'a>(value: &'a Value, keys: &[&str]) -> &'a Value {
    keys.iter().map(|key| &value[key]).find(|found| !found.is_null()).unwrap_or(&Value::Null)
}

/// The items of a list. Null has none, and any other value is its own only item.
fn items(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        Value::Array(items) => items,
        one => std::slice::from_ref(one),
    }
}
