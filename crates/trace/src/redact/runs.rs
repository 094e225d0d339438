//! Redaction of headers, events and conversations. A message that many calls restate is read once.

use std::collections::{HashMap, HashSet};

use serde::Serialize;
use serde_json::{Value, json};

use super::Redaction;
use crate::json::Object;
use crate::{
    Body, ChatMessage, Content, ContentHash, Context, Event, Line, Message, Notice, RunHeader,
    SharedJson,
};

/// The fields of a line that hold one of the format's own words.
const KEYWORDS: [&str; 8] =
    ["type", "origin", "status", "basis", "level", "error_kind", "rounds", "escalations"];

impl Redaction {
    pub fn learn_run(&mut self, header: &RunHeader, events: &[Event]) {
        self.learn_json(&header.to_line().into());
        let mut seen = HashSet::new();
        for event in events {
            self.learn_json(&own_fields(event).into());
            let Some(call) = event.model_call() else { continue };
            let new: Vec<_> =
                call.input.prefixes().take_while(|it| seen.insert(it.hash())).collect();
            for message in new.into_iter().filter_map(Context::last).chain(&call.output) {
                if seen.insert(message.hash()) {
                    self.learn_message(message);
                }
            }
            if let Some(tools) = call.tools.as_ref().filter(|tools| seen.insert(tools.hash())) {
                self.learn_json(tools);
            }
        }
    }

    pub fn learn_message(&mut self, message: &ChatMessage) {
        self.learn_json(&json!([message.content, message.name, message.extra]));
        message.tool_calls.iter().for_each(|request| self.learn_json(&request.args()));
        message.reasoning.iter().for_each(|reasoning| self.learn_text(&reasoning.text));
    }

    pub fn header(&self, header: &mut RunHeader) {
        if let Some(hidden) = self.line(header.to_line()).and_then(|line| line.header) {
            *header = hidden;
        }
    }

    pub fn events(&self, events: &mut [Event]) {
        let mut shared = RedactedCache::default();
        for event in events {
            let mut hidden = match self.line(own_fields(event)).and_then(|line| line.event) {
                Some(hidden) => Event { record: event.record, ..hidden },
                None => event.clone(),
            };
            if let (Body::ModelCall(hidden), Some(call)) = (&mut hidden.body, event.model_call()) {
                hidden.input = shared.context(self, &call.input);
                hidden.output = call.output.as_ref().map(|it| shared.message(self, it));
                hidden.tools = call.tools.as_ref().map(|it| shared.tools(self, it));
            }
            *event = hidden;
        }
    }

    pub fn message(&self, message: &ChatMessage) -> ChatMessage {
        let mut message = message.clone();
        match &mut message.content {
            Some(Content::Text(text)) => self.string(text),
            Some(Content::Parts(parts)) => parts.iter_mut().for_each(|part| self.json(&mut part.0)),
            None => {}
        }
        for request in &mut message.tool_calls {
            // The text keeps the model's spacing, but only the value shows a secret in a list.
            let mut args = request.args();
            self.json(&mut args);
            self.string(&mut request.arguments);
            if !args.is_string() && request.args() != args {
                request.arguments = args.to_string();
            }
        }
        message.name.iter_mut().for_each(|name| self.string(name));
        message.reasoning.iter_mut().for_each(|reasoning| self.string(&mut reasoning.text));
        self.object(&mut message.extra);
        message
    }

    /// Puts the secrets back into a model's reply. Its reasoning is signed, and stays as it is.
    pub fn restore(&self, reply: &mut ChatMessage) {
        match &mut reply.content {
            Some(Content::Text(text)) => *text = self.restored(text, false),
            Some(Content::Parts(parts)) => parts.iter_mut().for_each(|part| {
                super::change_strings(&mut part.0, &|text| self.restored(text, false));
            }),
            None => {}
        }
        for request in &mut reply.tool_calls {
            request.arguments = self.restored(&request.arguments, true);
        }
    }

    /// The line without its secrets, if it has any. Working on the JSON reaches every field.
    fn line(&self, line: Object) -> Option<Line> {
        let mut hidden = line.clone();
        self.object(&mut hidden);
        for keyword in KEYWORDS {
            let is_word = |it: &&Value| {
                it.as_str().is_some_and(|it| it.len() < 16 && !it.contains(['=', ':', '@']))
            };
            if let Some(word) = line.get(keyword).filter(is_word) {
                hidden.insert(keyword.into(), word.clone());
            }
        }
        if hidden == line {
            return None;
        }
        // What cannot be read back is left out, since the original would show the secret.
        let notice = Notice::new("redacted", "An event that holds a secret is left out.");
        let left_out = Event::new(hidden.get("id").and_then(Value::as_str).unwrap_or(""), notice);
        Some(Line::parse(hidden.into()).unwrap_or_else(|_| Line {
            run: None,
            header: Some(RunHeader::default()),
            event: Some(left_out),
            warnings: Vec::new(),
        }))
    }
}

/// An event's line, without the parts that it shares with other events.
fn own_fields(event: &Event) -> Object {
    let mut event = event.clone();
    if let Body::ModelCall(call) = &mut event.body {
        (call.input, call.output, call.tools) = Default::default();
    }
    to_object(&event)
}

fn to_object(value: &impl Serialize) -> Object {
    match json!(value) {
        Value::Object(fields) => fields,
        _ => Object::new(),
    }
}

/// The redacted forms of what events share, by the hash of the original.
#[derive(Default)]
struct RedactedCache {
    contexts: HashMap<ContentHash, Context>,
    messages: HashMap<ContentHash, Message>,
    tools: HashMap<ContentHash, SharedJson>,
}

impl RedactedCache {
    fn context(&mut self, redaction: &Redaction, context: &Context) -> Context {
        let is_new = |prefix: &&Context| !self.contexts.contains_key(&prefix.hash());
        let new: Vec<_> = context.prefixes().take_while(is_new).collect();
        let known = context.prefixes().nth(new.len());
        let mut hidden = known.map(|it| self.contexts[&it.hash()].clone()).unwrap_or_default();
        for prefix in new.into_iter().rev() {
            if let Some(message) = prefix.last() {
                hidden.push(self.message(redaction, message));
            }
            self.contexts.insert(prefix.hash(), hidden.clone());
        }
        hidden
    }

    fn message(&mut self, redaction: &Redaction, message: &Message) -> Message {
        let hide = || redaction.message(message).into();
        self.messages.entry(message.hash()).or_insert_with(hide).clone()
    }

    fn tools(&mut self, redaction: &Redaction, tools: &SharedJson) -> SharedJson {
        let hide = || {
            let mut tools = Value::clone(tools);
            redaction.json(&mut tools);
            SharedJson::new(tools)
        };
        self.tools.entry(tools.hash()).or_insert_with(hide).clone()
    }
}
