//! What a provider says when it gives no reply.

use loopscope_trace::json;
use serde_json::Value;

use crate::{first, items};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub kind: FailureKind,
    /// The provider's own words. They may repeat the key that was sent.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailureKind {
    /// The key is wrong or lacks a permission.
    Key,
    /// The context is longer than the model's window.
    Overflow,
    /// The same request may succeed later.
    Passing,
    /// The same request will fail again.
    Refused,
}

const OVERFLOW_SIGNS: [&str; 11] = [
    "context_length_exceeded",
    "maximum context length",
    "exceeds the context",
    "exceed context limit",
    "exceeds the available context",
    "exceed_context_size",
    "prompt is too long",
    "input is too long",
    "maximum prompt length",
    "exceeds the maximum number of tokens",
    "request_too_large",
];
/// How an error that arrives inside a stream, and so has no status, says that it will pass.
const PASSING_SIGNS: [&str; 5] =
    ["overloaded", "rate_limit", "api_error", "server_error", "timeout"];

impl Failure {
    /// Reads the body of a reply whose HTTP status is an error.
    pub fn from_status(status: u16, body: &str) -> Self {
        let parsed = serde_json::from_str::<Value>(body).unwrap_or_default();
        let message =
            items(&parsed).first().and_then(message).unwrap_or_else(|| body.trim().into());
        Self { kind: kind(Some(status.into()), body), message }
    }

    /// The error that a stream's event, or a reply with a good status, holds.
    pub(crate) fn within(value: &Value) -> Option<Self> {
        let error = value.get("error").filter(|error| !error.is_null());
        let error = error.or((value["type"] == "error").then_some(value))?;
        let message = message(value).unwrap_or_else(|| error.to_string());
        Some(Self { kind: kind(json::count(&error["code"]), &error.to_string()), message })
    }

    pub(crate) fn new(kind: FailureKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }
}

fn message(body: &Value) -> Option<String> {
    let error = if body["error"].is_null() { body } else { &body["error"] };
    json::name(error).or_else(|| json::name(first(error, &["message", "detail"])))
}

fn kind(status: Option<u64>, text: &str) -> FailureKind {
    let text = text.to_lowercase();
    let shows = |signs: &[&str]| signs.iter().any(|sign| text.contains(sign));
    match status {
        Some(401 | 403) => FailureKind::Key,
        // Gemini answers a wrong key with a 400.
        _ if shows(&["api key not valid", "valid api key"]) => FailureKind::Key,
        _ if shows(&OVERFLOW_SIGNS) => FailureKind::Overflow,
        // An empty account looks like a rate limit, but waiting does not fill it.
        _ if shows(&["insufficient_quota"]) => FailureKind::Refused,
        Some(408 | 409 | 429 | 500 | 502..=599) => FailureKind::Passing,
        None if shows(&PASSING_SIGNS) => FailureKind::Passing,
        _ => FailureKind::Refused,
    }
}
