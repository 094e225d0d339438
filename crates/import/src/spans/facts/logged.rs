//! Messages that come as log records or span events, as in the older GenAI conventions.

use loopscope_trace::{Event, Message, json};
use serde_json::{Value, json};

use super::attributes::Attributes;
use super::{Call, Mapper, native};
use crate::fields::{field, list};
use crate::spans::span::{Span, SpanEvent};

/// What log records and events say about one span.
#[derive(Default)]
pub(in crate::spans) struct Logged {
    pub call: Call,
    pub native: Vec<(u64, Event)>,
    /// The input so far, each message with the time that it was logged.
    input: Vec<(u64, Message)>,
}

impl Logged {
    /// Adds a log record.
    pub fn add(&mut self, record: &Span, mapper: &mut Mapper) {
        self.add_messages(record, mapper);
        self.native.extend(native::events(record));
        self.native.sort_by(|a, b| (a.0, &a.1.id).cmp(&(b.0, &b.1.id)));
    }

    pub(super) fn add_messages(&mut self, span: &Span, mapper: &mut Mapper) {
        span.events.iter().for_each(|event| self.add_event(event, mapper));
    }

    pub(super) fn add_listed(&mut self, events: &Value, mapper: &mut Mapper) {
        for event in list(events) {
            let name = json::name(&event["event.name"]).unwrap_or_default();
            let attributes = event.as_object().cloned().unwrap_or_default();
            self.add_event(&SpanEvent { name, time: 0, attributes }, mapper);
        }
    }

    fn add_event(&mut self, event: &SpanEvent, mapper: &mut Mapper) {
        let Some(name) = event.name.strip_prefix("gen_ai.") else { return };
        let attributes = Attributes::new(&event.attributes);
        let body = match attributes.json(&["body", "gen_ai.event.content"]).into_owned() {
            Value::Null => event.attributes.clone().into(),
            Value::String(text) => json!({ "content": text }),
            body => body,
        };
        if name == "choice" {
            if json::count(&body["index"]).unwrap_or(0) == 0 {
                let said = json::unwrapped(body.get("message").unwrap_or(&body));
                let said = if said.is_object() { &*said } else { &json!({ "content": said }) };
                self.call.call.output = message("assistant", said, mapper).pop();
            }
        } else if let Some(role) = name.strip_suffix(".message") {
            let position = self.input.partition_point(|(time, _)| *time <= event.time);
            let is_last = position == self.input.len();
            let messages = message(role, &body, mapper).into_iter().map(|it| (event.time, it));
            self.input.splice(position..position, messages);
            self.restate_input(if is_last { position } else { 0 }, mapper);
        } else {
            self.call.complete_with(&Call::from_attributes(&attributes, false, mapper));
        }
    }

    /// Brings the call's input up to date from the message at `first` on.
    fn restate_input(&mut self, first: usize, mapper: &mut Mapper) {
        let call = &mut self.call.call;
        let kept = call.input.truncated(first);
        let added = self.input[first..].iter().map(|(_, message)| message);
        // With content switched off, the records hold only roles and ids.
        let has_text = added.clone().any(|message| message.content.is_some());
        call.input_partial = !has_text && (first == 0 || call.input_partial);
        call.input = added.fold(kept, |before, message| mapper.extended(&before, message));
    }
}

fn message(role: &str, body: &Value, mapper: &mut Mapper) -> Vec<Message> {
    let content = json::unwrapped(&body["content"]);
    // Strands and Google ADK log a provider's blocks, or its whole message.
    let keys = ["text", "toolUse", "toolResult", "type"];
    let content = if content["parts"].is_array() {
        &content["parts"]
    } else if !field(&content[0], &keys).is_null() {
        &*content
    } else {
        &body["content"]
    };
    let answered = field(body, &["tool_call_id", "id"]).as_str().filter(|_| role == "tool");
    let mut calls = json::unwrapped(&body["tool_calls"]).into_owned();
    // Arguments that were not logged are unknown, which is not the same as none.
    let functions =
        calls.as_array_mut().into_iter().flatten().filter_map(|it| it.get_mut("function"));
    for function in functions.filter_map(Value::as_object_mut) {
        function.entry("arguments").or_insert_with(|| "".into());
    }
    let message =
        json!({"role": role, "content": content, "tool_call_id": answered, "tool_calls": calls});
    mapper.messages(&Value::Array(vec![message]))
}
