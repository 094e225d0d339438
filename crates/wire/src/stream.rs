//! A streamed reply, read into or written from the body that it would have without streaming.

use loopscope_trace::json::Object;
use loopscope_trace::{ChatMessage, Role};
use serde_json::Value;

use crate::dialect::{StreamDecoder, StreamEncoder, StreamState};
use crate::framing::SseParser;
use crate::{Dialect, Failure, Framing, Reply};

/// The data of the last event of OpenAI's streams. Gateways add it to those of other APIs too.
pub(crate) const DONE: &str = "[DONE]";

pub struct StreamReader {
    parser: SseParser,
    decoder: Box<dyn StreamDecoder>,
    is_done: bool,
    events: u64,
}

impl StreamReader {
    pub fn new(api: &Dialect) -> Self {
        Self {
            parser: api.framing.parser(),
            decoder: api.replies.stream_decoder(),
            is_done: false,
            events: 0,
        }
    }

    /// Takes the stream's next bytes, cut anywhere, and gives `on_text` the text that they add.
    pub fn push(&mut self, bytes: &[u8], mut on_text: impl FnMut(&str)) -> Result<(), Failure> {
        for data in self.parser.push(bytes) {
            match data.trim() {
                _ if self.is_closed() => break,
                "" => {}
                DONE => self.is_done = true,
                data => {
                    let event: Value = serde_json::from_str(data).map_err(|error| {
                        Failure::permanent(format!(
                            "the stream holds an event that is not JSON ({error})"
                        ))
                    })?;
                    Failure::check(&event)?;
                    let is_keep_alive =
                        matches!(event["type"].as_str(), Some("ping" | "keepalive"));
                    self.events += u64::from(!is_keep_alive);
                    let text = self.decoder.push(&event)?;
                    if !text.is_empty() {
                        on_text(&text);
                    }
                }
            }
        }
        Ok(())
    }

    /// How many events have come, other than those that only keep the connection alive.
    pub fn events(&self) -> u64 {
        self.events
    }

    /// Whether the stream's last event has arrived.
    pub fn is_closed(&self) -> bool {
        self.is_done || self.decoder.state() == StreamState::Closed
    }

    /// Whether the model has finished, so that only the usage can still be missing.
    pub fn is_complete(&self) -> bool {
        self.is_done || self.decoder.state() != StreamState::Open
    }

    pub fn into_body(self) -> Value {
        self.decoder.into_body()
    }
}

/// Writes a stream: text as it comes, if there is any, and then the rest of the body.
pub struct StreamWriter {
    framing: Framing,
    encoder: Box<dyn StreamEncoder>,
}

impl StreamWriter {
    /// A writer for the body that [`Reply::to_body`] will make with the same arguments.
    pub fn new(api: &Dialect, model: &str, id: &str) -> Self {
        let empty = Reply::from(ChatMessage::new(Role::Assistant, ""));
        Self::opening_with(api, empty.to_body(api, model, id))
    }

    /// A whole body as a stream.
    pub fn whole(api: &Dialect, body: &Value, with_usage: bool) -> Vec<u8> {
        Self::opening_with(api, body.clone()).finish(body, with_usage)
    }

    fn opening_with(api: &Dialect, opening: Value) -> Self {
        Self { framing: api.framing, encoder: api.replies.stream_encoder(opening) }
    }

    /// The events that add `more` to the reply's text.
    pub fn text(&mut self, more: &str) -> Vec<u8> {
        self.framing.write(self.encoder.text(more))
    }

    /// The events for all of `body` that has not been sent.
    pub fn finish(mut self, body: &Value, with_usage: bool) -> Vec<u8> {
        self.framing.write(self.encoder.finish(body, with_usage))
    }

    /// The event that ends a stream with an error.
    pub fn fail(mut self, message: &str) -> Vec<u8> {
        self.framing.write(self.encoder.fail(message))
    }
}

/// A stream's later counts are running totals, so they replace earlier ones.
pub(crate) fn update_usage(usage: &mut Object, later: &Value) {
    let counts = later.as_object().into_iter().flatten().filter(|(_, count)| !count.is_null());
    usage.extend(counts.map(|(name, count)| (name.clone(), count.clone())));
}

/// The text in `value` after its first `sent` bytes.
pub(crate) fn unsent(value: &Value, sent: usize) -> &str {
    value.as_str().and_then(|text| text.get(sent..)).unwrap_or_default()
}
