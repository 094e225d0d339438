//! How the events of a streamed reply are laid out in its bytes.

use std::convert::Infallible;
use std::sync::mpsc;
use std::task::Poll;

use eventsource_stream::{EventStream, Eventsource};
use futures_util::stream::{self, BoxStream};
use futures_util::{FutureExt, StreamExt};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Framing {
    /// Server-sent events.
    Sse,
}

/// One event to write to a stream.
pub(crate) struct Frame {
    pub name: Option<&'static str>,
    pub data: String,
}

impl Framing {
    pub fn content_type(self) -> &'static str {
        match self {
            Self::Sse => "text/event-stream",
        }
    }

    /// Whether a response of this content type is a stream, and not one JSON body.
    pub fn is_stream(self, content_type: &str) -> bool {
        match self {
            Self::Sse => content_type.contains("event-stream"),
        }
    }

    /// Bytes that a client ignores, and that keep its read from timing out.
    pub fn keep_alive(self) -> &'static [u8] {
        match self {
            // Google's SDK fails on a comment.
            Self::Sse => b"\n",
        }
    }

    pub(crate) fn write(self, frames: Vec<Frame>) -> Vec<u8> {
        let write = |Frame { name, data }| match (self, name) {
            (Self::Sse, Some(name)) => format!("event: {name}\ndata: {data}\n\n"),
            (Self::Sse, None) => format!("data: {data}\n\n"),
        };
        frames.into_iter().map(write).collect::<String>().into_bytes()
    }

    pub(crate) fn parser(self) -> SseParser {
        match self {
            Self::Sse => SseParser::new(),
        }
    }
}

/// Feeds `eventsource-stream` by hand, since the recorder must also pass the same bytes on.
pub(crate) struct SseParser {
    /// The parser's own decoding panics on a byte order mark, and stops at a byte that is not UTF-8.
    utf8: encoding_rs::Decoder,
    lines: mpsc::Sender<String>,
    events: EventStream<BoxStream<'static, Result<String, Infallible>>>,
}

impl SseParser {
    fn new() -> Self {
        let (lines, queue) = mpsc::channel();
        let queued = stream::poll_fn(move |_| {
            queue.try_recv().map_or(Poll::Pending, |line| Poll::Ready(Some(Ok(line))))
        });
        let utf8 = encoding_rs::UTF_8.new_decoder_with_bom_removal();
        Self { utf8, lines, events: queued.boxed().eventsource() }
    }

    /// The data of each event that `bytes` completes.
    pub fn push(&mut self, bytes: &[u8]) -> Vec<String> {
        let capacity = self.utf8.max_utf8_buffer_length(bytes.len());
        let mut text = String::with_capacity(capacity.unwrap_or_default());
        let _ = self.utf8.decode_to_string(bytes, &mut text, false);
        // The parser copies all of its unread input after each line, so it gets one at a time.
        for line in text.split_inclusive('\n') {
            let _ = self.lines.send(line.into());
        }
        std::iter::from_fn(|| Some(self.events.next().now_or_never()??.ok()?.data)).collect()
    }
}
