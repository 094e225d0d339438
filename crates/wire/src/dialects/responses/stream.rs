//! A response as a stream of output items.

use loopscope_trace::json::{Object, text};
use serde_json::{Value, json};

use crate::dialect::{StreamDecoder, StreamEncoder, StreamState};
use crate::framing::Frame;
use crate::stream::unsent;
use crate::{Failure, items, merged};

#[derive(Default)]
pub(super) struct Decoder {
    /// The response in the last event.
    response: Object,
    /// The finished items. `None` until an event of this API has come.
    output: Option<Vec<Value>>,
    state: StreamState,
}

impl StreamDecoder for Decoder {
    fn push(&mut self, event: &Value) -> Result<String, Failure> {
        Failure::check(&event["response"])?;
        let Some(kind) = text(&event["type"]).strip_prefix("response.") else {
            return Ok(String::new());
        };
        let output = self.output.get_or_insert_default();
        match kind {
            "output_text.delta" | "refusal.delta" => return Ok(text(&event["delta"]).into()),
            "output_item.done" if event["item"].is_object() => output.push(event["item"].clone()),
            "completed" | "incomplete" => {
                self.response = event["response"].as_object().cloned().unwrap_or_default();
                self.state = StreamState::Closed;
            }
            _ => {}
        }
        Ok(String::new())
    }

    fn state(&self) -> StreamState {
        self.state
    }

    fn into_body(self: Box<Self>) -> Value {
        let mut body = Value::Object(self.response);
        // Some servers leave the items out of the last event, since they sent each before.
        if items(&body["output"]).is_empty() {
            body["output"] = self.output.into();
        }
        body
    }
}

pub(super) struct Encoder {
    opening: Value,
    /// How many bytes of the first item's text were sent. `None` until the stream has opened.
    sent: Option<usize>,
    next_sequence_number: u64,
    frames: Vec<Frame>,
}

impl StreamEncoder for Encoder {
    fn text(&mut self, more: &str) -> Vec<Frame> {
        let item = self.opening["output"][0].clone();
        if self.sent.is_none() {
            self.open();
            self.start_item(0, &item);
        }
        *self.sent.get_or_insert(0) += more.len();
        self.text_delta(&part_position(0, 0, &item), more);
        std::mem::take(&mut self.frames)
    }

    fn finish(&mut self, body: &Value, _with_usage: bool) -> Vec<Frame> {
        if self.sent.is_none() {
            self.open();
        }
        for (index, item) in items(&body["output"]).iter().enumerate() {
            let sent = self.sent.take();
            if sent.is_none() {
                self.start_item(index, item);
            }
            self.finish_item(index, item, sent.unwrap_or(0));
        }
        let is_cut = body["status"] == "incomplete";
        let name = if is_cut { "response.incomplete" } else { "response.completed" };
        self.event(name, json!({"response": body}));
        std::mem::take(&mut self.frames)
    }

    fn fail(&mut self, message: &str) -> Vec<Frame> {
        // The SDK raises on the field `error`, and the API's own event has `message`.
        self.event("error", json!({"message": message, "error": {"message": message}}));
        std::mem::take(&mut self.frames)
    }
}

impl Encoder {
    pub fn new(opening: Value) -> Self {
        Self { opening, sent: None, next_sequence_number: 0, frames: Vec::new() }
    }

    fn open(&mut self) {
        let unfinished = json!({"output": [], "status": "in_progress", "usage": null});
        let response = merged(&self.opening, unfinished);
        self.event("response.created", json!({"response": response}));
        self.event("response.in_progress", json!({"response": response}));
    }

    /// An item starts without the fields that its deltas fill in.
    fn start_item(&mut self, index: usize, item: &Value) {
        let blank = match text(&item["type"]) {
            "message" => json!({"content": [], "status": "in_progress"}),
            "function_call" => json!({"arguments": "", "status": "in_progress"}),
            _ => json!({}),
        };
        let added = json!({"output_index": index, "item": merged(item, blank)});
        self.event("response.output_item.added", added);
        if let Some(part) = parts(item).first() {
            self.start_part(&part_position(index, 0, item), part);
        }
    }

    fn finish_item(&mut self, index: usize, item: &Value, sent: usize) {
        for (number, part) in parts(item).iter().enumerate() {
            let position = part_position(index, number, item);
            if number > 0 {
                self.start_part(&position, part);
            }
            if part["type"] == "output_text" {
                self.text_delta(&position, unsent(&part["text"], sent));
                let whole = json!({"text": part["text"], "logprobs": []});
                self.event("response.output_text.done", merged(&position, whole));
            }
            self.event("response.content_part.done", merged(&position, json!({"part": part})));
        }
        if item["type"] == "function_call" {
            let position = json!({"item_id": item["id"], "output_index": index});
            let delta = json!({"delta": item["arguments"]});
            self.event("response.function_call_arguments.delta", merged(&position, delta));
            let whole = json!({"name": item["name"], "arguments": item["arguments"]});
            self.event("response.function_call_arguments.done", merged(&position, whole));
        }
        self.event("response.output_item.done", json!({"output_index": index, "item": item}));
    }

    fn start_part(&mut self, position: &Value, part: &Value) {
        let part = json!({"part": merged(part, json!({"text": ""}))});
        self.event("response.content_part.added", merged(position, part));
    }

    fn text_delta(&mut self, position: &Value, more: &str) {
        let delta = json!({"delta": more, "logprobs": []});
        self.event("response.output_text.delta", merged(position, delta));
    }

    fn event(&mut self, name: &'static str, fields: Value) {
        let mut event = merged(&json!({"type": name}), fields);
        event["sequence_number"] = self.next_sequence_number.into();
        self.next_sequence_number += 1;
        self.frames.push(Frame { name: Some(name), data: event.to_string() });
    }
}

fn parts(item: &Value) -> &[Value] {
    if item["type"] == "message" { items(&item["content"]) } else { &[] }
}

/// The fields by which an event names a part of an item.
fn part_position(index: usize, number: usize, item: &Value) -> Value {
    json!({"item_id": item["id"], "output_index": index, "content_index": number})
}
