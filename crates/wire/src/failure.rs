//! A provider's error, and whether to retry. One reader serves every API, because a gateway
//! passes on errors in the shape of the server behind it.

use std::time::Duration;

use loopscope_trace::json::{self, field};
use serde_json::Value;

use crate::items;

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
    Auth,
    /// The context is longer than the model's window.
    ContextOverflow,
    /// The same request may succeed later.
    Retryable,
    /// The same request will fail again.
    Permanent,
}

const OVERFLOW_PHRASES: [&str; 11] = [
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
/// An error inside a stream has no HTTP status, so these words mark it as retryable.
const RETRYABLE_PHRASES: [&str; 5] =
    ["overloaded", "rate_limit", "api_error", "server_error", "timeout"];

impl Failure {
    /// Reads the body of a reply whose HTTP status is an error.
    pub fn from_status(status: u16, body: &str) -> Self {
        let parsed = serde_json::from_str::<Value>(body).unwrap_or_default();
        let message =
            items(&parsed).first().and_then(message).unwrap_or_else(|| body.trim().into());
        Self { kind: kind(Some(status.into()), body), message }
    }

    /// The wait that an error's body asks for. Google names it there, and not in a header.
    pub fn retry_delay(body: &str) -> Option<Duration> {
        let body: Value = serde_json::from_str(body).ok()?;
        let mut details = items(&items(&body).first()?["error"]["details"]).iter();
        let delay = details.find_map(|it| it["retryDelay"].as_str())?;
        Duration::try_from_secs_f64(delay.strip_suffix('s')?.parse().ok()?).ok()
    }

    /// Fails if a stream's event, or a reply with a good status, holds an error.
    pub(crate) fn check(value: &Value) -> Result<(), Self> {
        let error = value.get("error").filter(|error| !error.is_null());
        let Some(error) = error.or((value["type"] == "error").then_some(value)) else {
            return Ok(());
        };
        let message = message(value).unwrap_or_else(|| error.to_string());
        Err(Self { kind: kind(json::count(&error["code"]), &error.to_string()), message })
    }

    pub(crate) fn permanent(message: String) -> Self {
        Self { kind: FailureKind::Permanent, message }
    }
}

fn message(body: &Value) -> Option<String> {
    let error = if body["error"].is_null() { body } else { &body["error"] };
    let said = json::name(error).or_else(|| json::name(field(error, &["message", "detail"])))?;
    // OpenRouter says only that the server behind it failed, and adds that server's error.
    let raw = json::unwrapped(&error["metadata"]["raw"]);
    let cause = items(&raw).first().and_then(|raw| json::name(raw).or_else(|| message(raw)));
    Some(cause.map_or_else(|| said.clone(), |cause| format!("{said}: {cause}")))
}

pub(crate) fn is_overflow(lower_case: &str) -> bool {
    OVERFLOW_PHRASES.iter().any(|phrase| lower_case.contains(phrase))
}

fn kind(status: Option<u64>, text: &str) -> FailureKind {
    let text = text.to_lowercase();
    let mentions = |phrases: &[&str]| phrases.iter().any(|phrase| text.contains(phrase));
    match status {
        Some(401 | 403) => FailureKind::Auth,
        // Gemini answers a wrong key with a 400.
        _ if mentions(&["api key not valid", "valid api key"]) => FailureKind::Auth,
        _ if is_overflow(&text) => FailureKind::ContextOverflow,
        // An account without credit gets the status of a rate limit, but waiting does not help.
        _ if mentions(&["insufficient_quota"]) => FailureKind::Permanent,
        Some(408 | 409 | 429 | 500 | 502..=599) => FailureKind::Retryable,
        None if mentions(&RETRYABLE_PHRASES) => FailureKind::Retryable,
        _ => FailureKind::Permanent,
    }
}
