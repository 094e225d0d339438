//! Waits for a server: says why and for how long, and gives up on one that stays silent.

use std::pin::pin;
use std::time::Duration;

use reqwest::StatusCode;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, timeout_at};
use ts_rs::TS;

use crate::call_log::CallLog;
use crate::{ModelError, Progress, Provider};

/// A shorter silence is an ordinary part of a call.
const NOTABLE_SILENCE: Duration = Duration::from_secs(5);
pub(crate) const TICK: Duration = Duration::from_secs(1);

/// Why a call is not getting on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, TS)]
pub struct Wait {
    pub cause: WaitCause,
    /// A sentence that says why and for how long. It holds no words of the server's.
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum WaitCause {
    RateLimit,
    /// The request failed in another way that may pass.
    Failure,
    Silence,
}

impl Wait {
    /// The wait after a request failed with `status`. `next` says what happens next.
    pub fn after_status(provider: &str, status: StatusCode, next: &str) -> Self {
        let (cause, what) = match status.as_u16() {
            429 => (WaitCause::RateLimit, format!("The rate limit of {provider} is reached")),
            _ => (WaitCause::Failure, format!("The server of {provider} failed")),
        };
        Self { cause, text: format!("{what} (HTTP {}). {next}", status.as_u16()) }
    }
}

/// One request's waits. Only a part of the reply ends a silence, and a keep-alive does not.
pub struct Watch {
    log: CallLog,
    url: String,
    limit: Option<Duration>,
    silent_since: Instant,
    is_kept_alive: bool,
    /// When the silence was last reported, if it was.
    reported_at: Option<Instant>,
}

impl Watch {
    /// It has no timeout until [`Self::limit_silence`] is called.
    pub fn start(provider: &Provider, request_bytes: usize) -> Self {
        let url = provider.display_url();
        Self {
            log: CallLog::start(&url, request_bytes),
            url,
            limit: None,
            silent_since: Instant::now(),
            is_kept_alive: false,
            reported_at: None,
        }
    }

    pub fn limit_silence(&mut self, provider: &Provider) {
        self.limit = Some(provider.retry.idle_timeout);
    }

    /// Waits for `step` of the request.
    pub async fn wait<T>(
        &mut self,
        step: impl Future<Output = T>,
        on_progress: &mut (impl FnMut(Progress<'_>) + Send),
    ) -> Result<T, ModelError> {
        let mut step = pin!(self.log.wait(step));
        let notable = self.limit.map_or(NOTABLE_SILENCE, |limit| NOTABLE_SILENCE.min(limit / 2));
        loop {
            let (now, silence) = (Instant::now(), self.silent_since.elapsed());
            if let Some(idle) = self.limit.filter(|limit| silence >= *limit) {
                // It is not tried again: the model may still be working, and would be paid twice.
                return Err(ModelError::Timeout { url: self.url.clone(), idle });
            }
            let mut next = self.reported_at.map_or(self.silent_since + notable, |at| at + TICK);
            if now >= next {
                let what = if self.is_kept_alive { "only keep-alives" } else { "nothing" };
                let mut text = format!("{} has sent {what} for {} s.", self.url, silence.as_secs());
                if let Some(limit) = self.limit {
                    text += &format!(" The call times out at {} s.", limit.as_secs_f64());
                }
                on_progress(Progress::Waiting(Some(Wait { cause: WaitCause::Silence, text })));
                (self.reported_at, next) = (Some(now), now + TICK);
            }
            let end = self.limit.and_then(|limit| self.silent_since.checked_add(limit));
            if let Ok(done) = timeout_at(end.map_or(next, |end| end.min(next)), &mut step).await {
                return Ok(done);
            }
        }
    }

    pub fn answered(&mut self, status: StatusCode) {
        self.log.answered(status);
    }

    /// Counts `bytes` of the response's body, which held `text_bytes` of the model's text.
    pub fn received(&mut self, bytes: usize, text_bytes: usize) {
        self.log.received(bytes, text_bytes);
        self.is_kept_alive = true;
    }

    /// Notes that what was received last held a part of the reply.
    pub fn end_silence(&mut self, on_progress: &mut (impl FnMut(Progress<'_>) + Send)) {
        (self.silent_since, self.is_kept_alive) = (Instant::now(), false);
        if self.reported_at.take().is_some() {
            on_progress(Progress::Waiting(None));
        }
    }
}
