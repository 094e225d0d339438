//! A reply as a stream of smaller replies. No event marks its end.

use loopscope_trace::json::{Object, text};
use serde_json::{Value, json};

use super::contents::add_part;
use crate::dialect::{StreamDecoder, StreamEncoder, StreamState};
use crate::framing::Frame;
use crate::stream::unsent;
use crate::{Failure, items, merged};

#[derive(Default)]
pub(super) struct Decoder {
    /// The latest value of each of the body's fields.
    envelope: Object,
    /// The same for the first candidate.
    candidate: Object,
    parts: Vec<Value>,
}

impl StreamDecoder for Decoder {
    fn push(&mut self, chunk: &Value) -> Result<String, Failure> {
        self.envelope.extend(chunk.as_object().cloned().unwrap_or_default());
        let is_first = |candidate: &&Value| candidate["index"].as_u64().unwrap_or(0) == 0;
        let Some(candidate) = items(&chunk["candidates"]).iter().find(is_first) else {
            return Ok(String::new());
        };
        self.candidate.extend(candidate.as_object().cloned().unwrap_or_default());
        let parts = items(&candidate["content"]["parts"]);
        parts.iter().for_each(|part| add_part(&mut self.parts, part));
        Ok(parts.iter().filter(|it| it["thought"] != true).map(|it| text(&it["text"])).collect())
    }

    fn state(&self) -> StreamState {
        let feedback = self.envelope.get("promptFeedback");
        let is_blocked = feedback.is_some_and(|it| it["blockReason"].is_string());
        if is_blocked || self.candidate.get("finishReason").is_some_and(Value::is_string) {
            StreamState::Complete
        } else {
            StreamState::Open
        }
    }

    fn into_body(self: Box<Self>) -> Value {
        let Self { envelope, mut candidate, parts } = *self;
        let mut body = Value::Object(envelope);
        if !candidate.is_empty() {
            candidate.insert("content".into(), json!({"role": "model", "parts": parts}));
            body["candidates"] = json!([candidate]);
        }
        body
    }
}

pub(super) struct Encoder {
    opening: Value,
    /// How many bytes of the first part's text were sent.
    sent: usize,
}

impl Encoder {
    pub fn new(opening: Value) -> Self {
        Self { opening, sent: 0 }
    }
}

impl StreamEncoder for Encoder {
    fn text(&mut self, more: &str) -> Vec<Frame> {
        self.sent += more.len();
        let content = json!({"role": "model", "parts": [{"text": more}]});
        frames(&json!({"candidates": [{"content": content, "index": 0}],
            "modelVersion": self.opening["modelVersion"], "responseId": self.opening["responseId"]}))
    }

    fn finish(&mut self, body: &Value, _with_usage: bool) -> Vec<Frame> {
        let mut rest = body.clone();
        if let Some(part) =
            rest.pointer_mut("/candidates/0/content/parts/0").filter(|_| self.sent > 0)
        {
            *part = merged(part, json!({"text": unsent(&part["text"], self.sent)}));
        }
        frames(&rest)
    }

    fn fail(&mut self, message: &str) -> Vec<Frame> {
        frames(&super::DIALECT.error_body(500, message))
    }
}

fn frames(chunk: &Value) -> Vec<Frame> {
    vec![Frame { name: None, data: chunk.to_string() }]
}
