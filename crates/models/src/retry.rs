//! How long to wait for a server, and when to try a request again.

use std::time::{Duration, SystemTime};

use reqwest::header::HeaderMap;

use crate::http::header;

const FIRST_BACKOFF: Duration = Duration::from_millis(500);
const LONGEST_BACKOFF: Duration = Duration::from_secs(8);
/// A server that asks for a longer wait is reported, so that a fork does not seem to hang.
pub(crate) const LONGEST_WAIT: Duration = Duration::from_secs(120);

#[derive(Clone, Copy, Debug)]
pub(crate) struct RetryPolicy {
    /// How long a server may send no part of its reply.
    pub idle_timeout: Duration,
    pub max_retries: u32,
}

impl RetryPolicy {
    pub fn from_env(env: impl Fn(&str) -> Option<String>) -> Self {
        let timeout = env("LOOPSCOPE_MODEL_TIMEOUT").and_then(|text| seconds(&text));
        let retries = env("LOOPSCOPE_MODEL_RETRIES").and_then(|text| text.parse().ok());
        Self {
            // A local model can read a long prompt for minutes before its first word.
            idle_timeout: timeout.unwrap_or(Duration::from_secs(300)),
            max_retries: retries.unwrap_or(3),
        }
    }
}

/// The wait before the next try, after `retries` earlier retries.
pub(crate) fn backoff(retries: u32) -> Duration {
    (FIRST_BACKOFF * (1 << retries.min(8))).min(LONGEST_BACKOFF)
}

/// The wait that a server asks for.
pub fn retry_after(headers: &HeaderMap, now: SystemTime) -> Option<Duration> {
    let after = header(headers, "retry-after");
    let until_date =
        || Some(httpdate::parse_http_date(after).ok()?.duration_since(now).unwrap_or_default());
    seconds(header(headers, "retry-after-ms"))
        .map(|millis| millis / 1000)
        .or_else(|| seconds(after))
        .or_else(until_date)
}

fn seconds(text: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(text.trim().parse().ok()?).ok()
}
