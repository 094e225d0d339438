//! A reply's whole body, put together from the events of a stream.

use loopscope_trace::ToolRequest;
use loopscope_trace::json::{self, Object};
use serde_json::{Value, json};

use crate::{Api, Failure, FailureKind, first, items, text};

/// Collects a stream of any of the APIs. The events themselves say which it is.
#[derive(Debug, Default)]
pub struct ReplyStream {
    api: Api,
    /// The body's fields other than what the model said.
    envelope: Object,
    text: String,
    thought: String,
    calls: Vec<ChatCall>,
    /// Anthropic's content blocks or the Responses API's items, each with its index.
    blocks: Vec<(Option<u64>, Value)>,
    /// The pieces so far of the input of Anthropic's open tool block.
    open_input: String,
    usage: Object,
    stop: Option<String>,
    is_over: bool,
}

#[derive(Debug, Default)]
struct ChatCall {
    index: Option<u64>,
    request: ToolRequest,
    /// Gemini's signature, which it wants back.
    extra_content: Option<Value>,
}

impl ReplyStream {
    /// Takes the data of one server-sent event, and returns the text that it adds.
    pub fn push(&mut self, data: &str) -> Result<&str, Failure> {
        let known = self.text.len();
        match data.trim() {
            "" => {}
            "[DONE]" => self.is_over = true,
            data => {
                let event: Value = serde_json::from_str(data).map_err(|error| {
                    let message = format!("the stream holds an event that is not JSON ({error})");
                    Failure::new(FailureKind::Refused, message)
                })?;
                if let Some(failure) =
                    Failure::within(&event).or(Failure::within(&event["response"]))
                {
                    return Err(failure);
                }
                match text(&event["type"]) {
                    _ if event["choices"].is_array() => self.add_chunk(&event),
                    kind if kind.starts_with("response.") => self.add_responses_event(kind, &event),
                    kind => self.add_anthropic_event(kind, &event),
                }
                self.add_usage(&event["usage"]);
            }
        }
        Ok(&self.text[known..])
    }

    /// Whether the stream's last event has arrived.
    pub fn is_over(&self) -> bool {
        self.is_over
    }

    /// Whether the model has finished, so that only the usage can still be missing.
    pub fn is_whole(&self) -> bool {
        self.is_over || self.stop.is_some()
    }

    /// The body that the server would have sent had it not streamed.
    pub fn into_body(self) -> Value {
        let mut body = Value::Object(self.envelope);
        let blocks: Vec<Value> = self.blocks.into_iter().map(|(_, block)| block).collect();
        match self.api {
            // Some servers leave the items out of the last event, having sent each before.
            Api::Responses if items(&body["output"]).is_empty() => body["output"] = blocks.into(),
            Api::Responses => {}
            Api::Anthropic => {
                body["role"] = "assistant".into();
                body["content"] = blocks.into();
            }
            Api::OpenAi => {
                let content = Some(self.text).filter(|it| !it.is_empty() || self.calls.is_empty());
                let mut message = json!({"role": "assistant", "content": content});
                if !self.thought.is_empty() {
                    message["reasoning_content"] = self.thought.into();
                }
                if !self.calls.is_empty() {
                    message["tool_calls"] =
                        self.calls.into_iter().map(ChatCall::into_json).collect();
                }
                body["object"] = "chat.completion".into();
                body["choices"] =
                    json!([{"index": 0, "message": message, "finish_reason": self.stop}]);
            }
        }
        if !self.usage.is_empty() {
            body["usage"] = self.usage.into();
        }
        body
    }

    fn add_chunk(&mut self, chunk: &Value) {
        for field in ["id", "created", "model", "service_tier"] {
            if !chunk[field].is_null() {
                self.envelope.insert(field.into(), chunk[field].clone());
            }
        }
        let is_first = |choice: &&Value| choice["index"].as_u64().unwrap_or(0) == 0;
        let Some(choice) = items(&chunk["choices"]).iter().find(is_first) else { return };
        let delta = &choice["delta"];
        self.text.push_str(text(&delta["content"]));
        self.text.push_str(text(&delta["refusal"]));
        self.thought.push_str(text(first(delta, &["reasoning_content", "reasoning"])));
        items(&delta["tool_calls"]).iter().for_each(|piece| self.add_call_piece(piece));
        self.stop = json::name(&choice["finish_reason"]).or(self.stop.take());
    }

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
            self.calls.push(ChatCall { index, request, extra_content: None });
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

    fn add_responses_event(&mut self, kind: &str, event: &Value) {
        self.api = Api::Responses;
        match kind {
            "response.output_text.delta" | "response.refusal.delta" => {
                self.text.push_str(text(&event["delta"]));
            }
            "response.output_item.done" if event["item"].is_object() => {
                self.blocks.push((None, event["item"].clone()))
            }
            "response.completed" | "response.incomplete" => {
                self.add_fields(&event["response"]);
                self.is_over = true;
            }
            _ => {}
        }
    }

    fn add_anthropic_event(&mut self, kind: &str, event: &Value) {
        let index = event["index"].as_u64();
        match kind {
            "message_start" => {
                self.api = Api::Anthropic;
                self.add_fields(&event["message"]);
                self.add_usage(&event["message"]["usage"]);
            }
            "content_block_start" if event["content_block"].is_object() => {
                self.text.push_str(text(&event["content_block"]["text"]));
                self.blocks.push((index, event["content_block"].clone()));
            }
            "content_block_delta" => self.extend_block(index, &event["delta"]),
            "content_block_stop" => self.close_input(),
            "message_delta" => {
                self.close_input();
                self.add_fields(&event["delta"]);
                self.stop = json::name(&event["delta"]["stop_reason"]);
            }
            "message_stop" => self.is_over = true,
            _ => {}
        }
    }

    fn extend_block(&mut self, index: Option<u64>, delta: &Value) {
        self.text.push_str(text(&delta["text"]));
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
        if let Some(citation) = delta.get("citation") {
            block["citations"] =
                items(&block["citations"]).iter().chain([citation]).cloned().collect();
        }
    }

    /// Input that was cut off stays text.
    fn close_input(&mut self) {
        let input = std::mem::take(&mut self.open_input);
        if let Some((_, block)) = self.blocks.last_mut().filter(|_| !input.is_empty()) {
            block["input"] = serde_json::from_str(&input).unwrap_or_else(|_| input.into());
        }
    }

    fn add_fields(&mut self, fields: &Value) {
        self.envelope.extend(fields.as_object().cloned().unwrap_or_default());
    }

    /// Later counts are running totals, so they replace earlier ones.
    fn add_usage(&mut self, usage: &Value) {
        let counts = usage.as_object().into_iter().flatten().filter(|(_, count)| !count.is_null());
        self.usage.extend(counts.map(|(name, count)| (name.clone(), count.clone())));
    }
}

impl ChatCall {
    fn into_json(self) -> Value {
        let mut call = json!(self.request);
        if let Some(extra) = self.extra_content {
            call["extra_content"] = extra;
        }
        call
    }
}
