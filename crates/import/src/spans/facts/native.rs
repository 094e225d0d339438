//! Our own `loop.*` attributes, which carry events of the trace format through OpenTelemetry.

use std::collections::BTreeMap;

use loopscope_trace::json::{self, Object};
use loopscope_trace::{Event, Line, Notice};
use serde_json::Value;

use crate::spans::span::{Form, Span};

const HEADER_FIELDS: [&str; 7] =
    ["name", "task", "task_id", "batch", "tags", "ignore_keys", "brakes"];

/// The header's fields that the span or its resource sets, as `loop.name`.
pub(super) fn header(span: &Span) -> Object {
    let ours = span.resource.iter().chain(&span.attributes);
    let ours = ours.filter_map(|(key, value)| Some((key.strip_prefix("loop.")?, value)));
    let fields = ours.filter(|(key, _)| HEADER_FIELDS.contains(key));
    fields.map(|(key, value)| (key.to_owned(), json::unwrapped(value).into_owned())).collect()
}

/// The events in a span's attributes, which happen as it ends, and those in its own events.
pub(super) fn events(span: &Span) -> Vec<(u64, Event)> {
    // Log records share the id of their span.
    let id = match span.form {
        Form::Log => format!("{}.{:x}", span.id, span.variant),
        _ => span.id.clone(),
    };
    let mut events = Vec::new();
    read(&span.name, &span.attributes, &id, span.end, &mut events);
    for (number, event) in span.events.iter().enumerate() {
        read(&event.name, &event.attributes, &format!("{id}.{number}"), event.time, &mut events);
    }
    events
}

fn read(name: &str, attributes: &Object, id: &str, time: u64, events: &mut Vec<(u64, Event)>) {
    let mut lines: BTreeMap<String, Object> = BTreeMap::new();
    let named = name.strip_prefix("loop.").filter(|kind| is_event_type(kind));
    for (key, value) in attributes {
        let value = || json::unwrapped(value).into_owned();
        match (key.strip_prefix("loop.").map(|ours| ours.split_once('.').ok_or(ours)), named) {
            (Some(Ok(("state", key))), _) => {
                let line = [("key".into(), key.into()), ("value".into(), value())];
                lines.insert(format!("state_write.{key}"), line.into_iter().collect());
            }
            (Some(Ok((kind, field))), _) if is_event_type(kind) => {
                lines.entry(kind.into()).or_default().insert(field.into(), value());
            }
            (None, Some(kind)) if key == "body" && value().is_object() => {
                let fields = value().as_object().cloned().unwrap_or_default();
                lines.entry(kind.into()).or_default().extend(fields);
            }
            (None, Some(kind)) if !key.contains('.') => {
                lines.entry(kind.into()).or_default().insert(key.clone(), value());
            }
            _ => {}
        }
    }
    for (label, mut line) in lines {
        let kind = label.split('.').next().unwrap_or_default();
        line.insert("type".into(), kind.into());
        for (field, key) in [("round", "loop.round"), ("agent", "loop.agent")] {
            if let Some(value) = attributes.get(key) {
                line.entry(field).or_insert_with(|| value.clone());
            }
        }
        line.entry("id").or_insert_with(|| format!("{id}.{label}").into());
        let event = match Line::parse(Value::Object(line)) {
            Ok(line) => line.event,
            Err(error) => {
                let text =
                    format!("The `loop.{kind}` attributes of span {id} were skipped: {error}.");
                Some(Event::new(format!("{id}.{label}"), Notice::new("unreadable", text)))
            }
        };
        events.extend(event.map(|event| (time, event)));
    }
}

fn is_event_type(kind: &str) -> bool {
    matches!(
        kind,
        "message"
            | "state_read"
            | "state_write"
            | "snapshot"
            | "arbitration"
            | "verification"
            | "compaction"
            | "brake"
            | "end"
    )
}
