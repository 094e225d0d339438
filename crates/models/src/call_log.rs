//! What `--verbose` says of one request to a model. It logs sizes and times, never text or keys.

use std::pin::pin;
use std::time::Duration;

use reqwest::StatusCode;
use tokio::time::{Instant, timeout_at};
use tracing::debug;

const REPORT_EVERY: Duration = Duration::from_secs(5);

pub(crate) struct CallLog {
    sent_at: Instant,
    next_report: Instant,
    /// When the server last sent anything. `None` until the response's headers have come.
    heard_at: Option<Instant>,
    received_bytes: usize,
    text_bytes: usize,
}

impl CallLog {
    /// `url` must hold no password or query.
    pub fn start(url: &str, request_bytes: usize) -> Self {
        debug!(url, request_bytes, "sending the request");
        let now = Instant::now();
        let next_report = now + REPORT_EVERY;
        Self { sent_at: now, next_report, heard_at: None, received_bytes: 0, text_bytes: 0 }
    }

    /// Waits for `step` of the call, and says every few seconds what has arrived so far.
    pub async fn wait<T>(&mut self, step: impl Future<Output = T>) -> T {
        let mut step = pin!(step);
        loop {
            if let Ok(done) = timeout_at(self.next_report, &mut step).await {
                return done;
            }
            self.next_report = Instant::now() + REPORT_EVERY;
            let waited_s = self.sent_at.elapsed().as_secs();
            match self.heard_at {
                None => debug!(waited_s, "waiting for the server to answer"),
                // Bytes without text are reasoning, tool calls or the server's keep-alives.
                Some(heard_at) => debug!(
                    waited_s,
                    silent_s = heard_at.elapsed().as_secs(),
                    received_bytes = self.received_bytes,
                    text_bytes = self.text_bytes,
                    "waiting for the rest of the reply"
                ),
            }
        }
    }

    pub fn answered(&mut self, status: StatusCode) {
        self.heard_at = Some(Instant::now());
        debug!(status = status.as_u16(), after_ms = self.elapsed_ms(), "the server answered");
    }

    /// Counts `bytes` of the response's body, which held `text_bytes` of the model's text.
    pub fn received(&mut self, bytes: usize, text_bytes: usize) {
        self.heard_at = Some(Instant::now());
        self.received_bytes += bytes;
        self.text_bytes += text_bytes;
    }

    fn elapsed_ms(&self) -> u128 {
        self.sent_at.elapsed().as_millis()
    }
}

/// A request also ends by failing or by being cancelled.
impl Drop for CallLog {
    fn drop(&mut self) {
        let (after_ms, received_bytes) = (self.elapsed_ms(), self.received_bytes);
        debug!(after_ms, received_bytes, "the request ended");
    }
}
