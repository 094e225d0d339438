//! What a reply of Cline or Roo Code used, from the reply itself or from the task's display log.

use std::collections::VecDeque;

use loopscope_trace::{ReportedTokens, Timestamp, Usage, json};
use serde_json::{Value, json};

use crate::agent_log;
use crate::fields::{dollars, text};

pub(super) const COUNTS: [&str; 4] =
    ["inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens"];
const SHOWN_COUNTS: [&str; 4] = ["tokensIn", "tokensOut", "cacheReads", "cacheWrites"];

/// An entry of the display log that begins a request, without the request's long text.
pub(super) fn request_in(entry: &Value) -> Option<Value> {
    let mut request = json::unwrapped(&entry["text"]).into_owned();
    request.as_object_mut().filter(|_| entry["say"] == "api_req_started")?.shift_remove("request");
    let index = &entry["conversationHistoryIndex"];
    Some(json!({"api_req_started": request, "ts": entry["ts"], "conversationHistoryIndex": index}))
}

/// The requests of the display log that no reply has taken yet, oldest first.
#[derive(Default)]
pub(super) struct Requests(pub VecDeque<Value>);

impl Requests {
    /// The last request that began before the reply. Any before it failed, and have no reply.
    pub fn take(&mut self, time: Option<Timestamp>, index: usize) -> Value {
        let is_before = |request: &mut Value| match time {
            Some(_) => Timestamp::from_json(&request["ts"]) <= time,
            // It names the last message before the one that asks for the reply.
            None => json::number(&request["conversationHistoryIndex"])
                .is_some_and(|last| last + 1.0 < index as f64),
        };
        std::iter::from_fn(|| self.0.pop_front_if(is_before)).last().unwrap_or_default()
    }
}

/// The usage and the cost.
pub(super) fn spend(metrics: &Value, request: &Value, provider: &str) -> (Usage, Option<f64>) {
    let (shown, tokens) = (&request["api_req_started"], &metrics["tokens"]);
    // The extension passes on OpenAI's own count, and for other providers leaves the cache out.
    // Roo Code has included it for all since it began to name the protocol.
    let is_cache_beside =
        !matches!(provider, "openai" | "litellm") && text(&shown["apiProtocol"]).is_empty();
    let own = [&tokens["prompt"], &tokens["completion"], &tokens["cached"], &Value::Null];
    let candidates = [
        (COUNTS.map(|name| &metrics[name]), false),
        (SHOWN_COUNTS.map(|name| &shown[name]), is_cache_beside),
        (own, is_cache_beside),
    ];
    let usages = candidates.into_iter().map(|(counts, is_cache_beside)| {
        let [input, output, cache_read, cache_write] = counts.map(json::count);
        let tokens = ReportedTokens {
            input,
            output,
            cache_read,
            cache_write,
            is_cache_beside,
            ..ReportedTokens::default()
        };
        agent_log::counted(tokens)
    });
    let usage = usages.into_iter().find(|usage| !usage.is_unknown()).unwrap_or_default();
    (usage, dollars(&metrics["cost"]).or_else(|| dollars(&shown["cost"])))
}
