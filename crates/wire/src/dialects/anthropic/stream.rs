//! A message as a stream of content blocks.

use loopscope_trace::json::{Object, text};
use serde_json::{Value, json};

use crate::dialect::{StreamDecoder, StreamEncoder, StreamState};
use crate::framing::Frame;
use crate::stream::{unsent, update_usage};
use crate::{Failure, items, merged};

#[derive(Default)]
pub(super) struct Decoder {
    /// The body's fields other than its content.
    envelope: Object,
    /// The content blocks, each with its index.
    blocks: Vec<(Option<u64>, Value)>,
    /// The JSON so far of the open tool block's input.
    open_input: String,
    usage: Object,
    state: StreamState,
}

impl StreamDecoder for Decoder {
    fn push(&mut self, event: &Value) -> Result<String, Failure> {
        let (index, delta) = (event["index"].as_u64(), &event["delta"]);
        let mut added = "";
        match text(&event["type"]) {
            "message_start" => {
                self.envelope.extend(event["message"].as_object().cloned().unwrap_or_default());
                update_usage(&mut self.usage, &event["message"]["usage"]);
            }
            "content_block_start" if event["content_block"].is_object() => {
                added = text(&event["content_block"]["text"]);
                self.blocks.push((index, event["content_block"].clone()));
            }
            "content_block_delta" => {
                added = text(&delta["text"]);
                self.extend_block(index, delta);
            }
            "content_block_stop" => self.close_input(),
            "message_delta" => {
                self.close_input();
                self.envelope.extend(delta.as_object().cloned().unwrap_or_default());
                if !text(&delta["stop_reason"]).is_empty() {
                    self.state = StreamState::Complete;
                }
            }
            "message_stop" => self.state = StreamState::Closed,
            _ => {}
        }
        update_usage(&mut self.usage, &event["usage"]);
        Ok(added.into())
    }

    fn state(&self) -> StreamState {
        self.state
    }

    fn into_body(self: Box<Self>) -> Value {
        if self.envelope.is_empty() && self.blocks.is_empty() {
            return Value::Null;
        }
        let mut body = Value::Object(self.envelope);
        body["role"] = "assistant".into();
        body["content"] = self.blocks.into_iter().map(|(_, block)| block).collect();
        if !self.usage.is_empty() {
            body["usage"] = self.usage.into();
        }
        body
    }
}

impl Decoder {
    fn extend_block(&mut self, index: Option<u64>, delta: &Value) {
        self.open_input.push_str(text(&delta["partial_json"]));
        let Some((_, block)) = self.blocks.iter_mut().rfind(|(known, _)| *known == index) else {
            return;
        };
        for field in ["text", "thinking", "signature"] {
            match (delta[field].as_str(), block.get_mut(field)) {
                (Some(more), Some(Value::String(so_far))) => so_far.push_str(more),
                (Some(start), _) => block[field] = start.into(),
                (None, _) => {}
            }
        }
        if delta["type"] == "compaction_delta" {
            *block = merged(block, merged(delta, json!({"type": "compaction"})));
        }
        if let Some(citation) = delta.get("citation") {
            block["citations"] =
                items(&block["citations"]).iter().chain([citation]).cloned().collect();
        }
    }

    /// Input that was cut off is not JSON, and is kept as text.
    fn close_input(&mut self) {
        let input = std::mem::take(&mut self.open_input);
        if let Some((_, block)) = self.blocks.last_mut().filter(|_| !input.is_empty()) {
            block["input"] = serde_json::from_str(&input).unwrap_or_else(|_| input.into());
        }
    }
}

pub(super) struct Encoder {
    opening: Value,
    /// How many bytes of the first block's text were sent. `None` until the stream has opened.
    sent: Option<usize>,
}

impl StreamEncoder for Encoder {
    fn text(&mut self, more: &str) -> Vec<Frame> {
        let mut frames = Vec::new();
        if self.sent.is_none() {
            frames.extend([self.message_start(), block_start(0, &self.opening["content"][0])]);
        }
        *self.sent.get_or_insert(0) += more.len();
        frames.push(block_delta(0, json!({"type": "text_delta", "text": more})));
        frames
    }

    fn finish(&mut self, body: &Value, _with_usage: bool) -> Vec<Frame> {
        let mut frames = Vec::from_iter(self.sent.is_none().then(|| self.message_start()));
        for (index, block) in items(&body["content"]).iter().enumerate() {
            let sent = self.sent.take();
            frames.extend(sent.is_none().then(|| block_start(index, block)));
            let deltas = deltas(block, sent.unwrap_or(0));
            frames.extend(deltas.into_iter().map(|delta| block_delta(index, delta)));
            frames.push(event("content_block_stop", json!({"index": index})));
        }
        let delta =
            json!({"stop_reason": body["stop_reason"], "stop_sequence": body["stop_sequence"]});
        frames.push(event("message_delta", json!({"delta": delta, "usage": body["usage"]})));
        frames.push(event("message_stop", json!({})));
        frames
    }

    fn fail(&mut self, message: &str) -> Vec<Frame> {
        vec![event("error", json!({"error": {"type": "api_error", "message": message}}))]
    }
}

impl Encoder {
    pub fn new(opening: Value) -> Self {
        Self { opening, sent: None }
    }

    fn message_start(&self) -> Frame {
        let message = merged(&self.opening, json!({"content": [], "stop_reason": null}));
        event("message_start", json!({"message": message}))
    }
}

/// A block starts without the fields that its deltas fill in.
fn block_start(index: usize, block: &Value) -> Frame {
    let blank = match text(&block["type"]) {
        "text" => json!({"text": ""}),
        "thinking" => json!({"thinking": "", "signature": ""}),
        "tool_use" => json!({"input": {}}),
        "compaction" => json!({"content": null}),
        _ => json!({}),
    };
    event("content_block_start", json!({"index": index, "content_block": merged(block, blank)}))
}

fn deltas(block: &Value, sent: usize) -> Vec<Value> {
    match text(&block["type"]) {
        "text" => vec![json!({"type": "text_delta", "text": unsent(&block["text"], sent)})],
        "thinking" => vec![
            json!({"type": "thinking_delta", "thinking": block["thinking"]}),
            json!({"type": "signature_delta", "signature": block["signature"]}),
        ],
        "tool_use" => {
            vec![json!({"type": "input_json_delta", "partial_json": block["input"].to_string()})]
        }
        "compaction" => vec![merged(block, json!({"type": "compaction_delta"}))],
        _ => Vec::new(),
    }
}

fn block_delta(index: usize, delta: Value) -> Frame {
    event("content_block_delta", json!({"index": index, "delta": delta}))
}

fn event(name: &'static str, fields: Value) -> Frame {
    Frame { name: Some(name), data: merged(&json!({"type": name}), fields).to_string() }
}
