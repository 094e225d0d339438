//! A chat completion as a stream of chunks.

use loopscope_trace::ToolRequest;
use loopscope_trace::json::{self, Object, text};
use serde_json::{Value, json};

use super::reasoning::{DETAILS, add_detail};
use crate::dialect::{StreamDecoder, StreamEncoder, StreamState};
use crate::framing::Frame;
use crate::stream::{DONE, unsent, update_usage};
use crate::{Failure, items, merged};

#[derive(Default)]
pub(super) struct Decoder {
    /// The body's fields other than its choices and usage. `None` until a chunk has come.
    envelope: Option<Object>,
    text: String,
    reasoning: String,
    /// The field that it came in.
    reasoning_field: &'static str,
    reasoning_details: Vec<Value>,
    calls: Vec<PartialCall>,
    usage: Object,
    finish_reason: Option<String>,
}

struct PartialCall {
    index: Option<u64>,
    request: ToolRequest,
    /// Gemini's signature, which the next request must send back.
    extra_content: Option<Value>,
}

impl StreamDecoder for Decoder {
    fn push(&mut self, chunk: &Value) -> Result<String, Failure> {
        update_usage(&mut self.usage, &chunk["usage"]);
        let Some(choices) = chunk["choices"].as_array() else { return Ok(String::new()) };
        let envelope = self.envelope.get_or_insert_default();
        for name in ["id", "created", "model", "service_tier"] {
            if !chunk[name].is_null() {
                envelope.insert(name.into(), chunk[name].clone());
            }
        }
        let is_first = |choice: &&Value| choice["index"].as_u64().unwrap_or(0) == 0;
        let Some(choice) = choices.iter().find(is_first) else { return Ok(String::new()) };
        let delta = &choice["delta"];
        let added = [text(&delta["content"]), text(&delta["refusal"])].concat();
        self.text.push_str(&added);
        let fields = ["reasoning_content", "reasoning"];
        if let Some(name) = fields.into_iter().find(|name| !text(&delta[name]).is_empty()) {
            self.reasoning.push_str(text(&delta[name]));
            self.reasoning_field = name;
        }
        items(&delta[DETAILS]).iter().for_each(|it| add_detail(&mut self.reasoning_details, it));
        items(&delta["tool_calls"]).iter().for_each(|piece| self.add_call_piece(piece));
        self.finish_reason = json::name(&choice["finish_reason"]).or(self.finish_reason.take());
        Ok(added)
    }

    fn state(&self) -> StreamState {
        if self.finish_reason.is_some() { StreamState::Complete } else { StreamState::Open }
    }

    fn into_body(self: Box<Self>) -> Value {
        let Self {
            envelope,
            text,
            reasoning,
            reasoning_field,
            reasoning_details,
            calls,
            usage,
            finish_reason,
        } = *self;
        let Some(mut body) = envelope.map(Value::Object) else { return Value::Null };
        let content = Some(text).filter(|text| !text.is_empty() || calls.is_empty());
        let mut message = json!({"role": "assistant", "content": content});
        if !reasoning.is_empty() {
            message[reasoning_field] = reasoning.into();
        }
        if !reasoning_details.is_empty() {
            message[DETAILS] = reasoning_details.into();
        }
        if !calls.is_empty() {
            message["tool_calls"] = calls.into_iter().map(PartialCall::into_json).collect();
        }
        body["object"] = "chat.completion".into();
        body["choices"] = json!([{"index": 0, "message": message, "finish_reason": finish_reason}]);
        if !usage.is_empty() {
            body["usage"] = usage.into();
        }
        body
    }
}

impl Decoder {
    /// Some servers give every call the index 0, or none, so a new name also starts a new call.
    fn add_call_piece(&mut self, piece: &Value) {
        let (index, id) = (piece["index"].as_u64(), text(&piece["id"]));
        let name = text(&piece["function"]["name"]);
        let latest = self.calls.iter().rposition(|call| index.is_none() || call.index == index);
        let continued = latest.filter(|&position| {
            let known = &self.calls[position].request;
            let is_same = (id.is_empty() || known.id == id) && !known.args().is_object();
            name.is_empty() || known.name.is_empty() || is_same
        });
        let position = continued.unwrap_or_else(|| {
            let request = ToolRequest { id: id.into(), ..ToolRequest::default() };
            self.calls.push(PartialCall { index, request, extra_content: None });
            self.calls.len() - 1
        });
        let call = &mut self.calls[position];
        if call.request.name.is_empty() {
            call.request.name = name.into();
        }
        call.extra_content = piece.get("extra_content").cloned().or(call.extra_content.take());
        match &piece["function"]["arguments"] {
            Value::Null => {}
            arguments => call.request.arguments.push_str(&json::display(arguments)),
        }
    }
}

impl PartialCall {
    fn into_json(self) -> Value {
        let mut call = json!(self.request);
        if let Some(extra) = self.extra_content {
            call["extra_content"] = extra;
        }
        call
    }
}

pub(super) struct Encoder {
    opening: Value,
    /// How many bytes of text were sent. `None` until the stream has opened.
    sent: Option<usize>,
}

impl StreamEncoder for Encoder {
    fn text(&mut self, more: &str) -> Vec<Frame> {
        let frames = self.open().into_iter().chain([self.delta(json!({"content": more}))]);
        *self.sent.get_or_insert(0) += more.len();
        frames.collect()
    }

    fn finish(&mut self, body: &Value, with_usage: bool) -> Vec<Frame> {
        let choice = &body["choices"][0];
        let content = unsent(&choice["message"]["content"], self.sent.unwrap_or(0));
        let mut delta = merged(&choice["message"], json!({"role": null, "content": content}));
        let calls = delta.get_mut("tool_calls").and_then(Value::as_array_mut);
        for (index, call) in calls.into_iter().flatten().enumerate() {
            *call = merged(call, json!({"index": index}));
        }
        let last = json!([{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]);
        let mut frames = Vec::from_iter(self.open());
        // Usage that was not asked for goes where `UsageMerger` puts it.
        let unasked = if with_usage { &Value::Null } else { &body["usage"] };
        frames.extend([self.delta(delta), self.chunk(last, unasked)]);
        frames.extend(with_usage.then(|| self.chunk(json!([]), &body["usage"])));
        frames.push(Frame { name: None, data: DONE.into() });
        frames
    }

    fn fail(&mut self, message: &str) -> Vec<Frame> {
        let kind = "server_error";
        let error = json!({"message": message, "type": kind, "param": null, "code": kind});
        vec![Frame { name: None, data: json!({"error": error}).to_string() }]
    }
}

impl Encoder {
    pub fn new(opening: Value) -> Self {
        Self { opening, sent: None }
    }

    fn open(&self) -> Option<Frame> {
        self.sent.is_none().then(|| self.delta(json!({"role": "assistant"})))
    }

    fn delta(&self, delta: Value) -> Frame {
        self.chunk(json!([{"index": 0, "delta": delta, "finish_reason": null}]), &Value::Null)
    }

    fn chunk(&self, choices: Value, usage: &Value) -> Frame {
        let fields = json!({"object": "chat.completion.chunk", "choices": choices, "usage": usage});
        Frame { name: None, data: merged(&self.opening, fields).to_string() }
    }
}
