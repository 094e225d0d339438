//! Spans as plain objects, as the SDKs' console exporters and many evaluation tools dump them.

use loopscope_trace::json;
use serde_json::Value;

use super::Format;
use super::span_reader::{SpanReader, keep};
use crate::draft::Drafts;
use crate::fields::{SPAN_ID_BYTES, TRACE_ID_BYTES, field, list, read_id, read_nanos};
use crate::spans::span::{Span, SpanEvent, Status};
use crate::spans::{otlp, secrets};

pub(super) const FORMAT: Format = Format {
    name: "span-list",
    recognises: |records| records.iter().flat_map(spans).any(is_span),
    reader: |_| Box::new(SpanReader(read)),
};

const START: &[&str] =
    &["start_time_unix_nano", "startTimeUnixNano", "start_time", "startTime", "timestamp"];
const END: &[&str] = &["end_time_unix_nano", "endTimeUnixNano", "end_time", "endTime"];

/// A record is a span, or holds spans, as a whole or trace by trace.
fn spans(record: &Value) -> Vec<&Value> {
    match field(record, &["spans", "traces"]) {
        Value::Array(held) => held.iter().flat_map(spans).collect(),
        _ => vec![record],
    }
}

/// An event of the trace format may carry a span's ids too, but has no name with attributes.
fn is_span(value: &Value) -> bool {
    ids(value).is_some() && value["name"].is_string() && !value["attributes"].is_null()
}

fn read(record: Value, drafts: &mut Drafts) -> Result<(), String> {
    keep(spans(&record).into_iter().map(span), "a span needs a trace id and a span id", drafts)
}

fn ids(sent: &Value) -> Option<(String, String)> {
    let context = field(sent, &["context", "spanContext", "_spanContext"]);
    let read = |keys, len| [context, sent].iter().find_map(|it| read_id(field(it, keys), len));
    let trace = read(&["trace_id", "traceId", "context.trace_id"], TRACE_ID_BYTES)?;
    let is_javascript = sent["traceId"].is_string();
    let keys = ["span_id", "spanId", "context.span_id", "id"];
    Some((trace, read(&keys[..3 + usize::from(is_javascript)], SPAN_ID_BYTES)?))
}

pub(super) fn span(sent: &Value) -> Option<Span> {
    let (trace, id) = ids(sent)?;
    let parent = match field(sent, &["parent", "parentSpanContext"]) {
        Value::Null => field(sent, &["parent_span_id", "parentSpanId", "parent_id", "parentId"]),
        context => field(context, &["span_id", "spanId"]),
    };
    let mut attributes = otlp::json_attributes(&sent["attributes"]);
    // Phoenix moves the kind out of the attributes.
    if let Some(kind) = sent.get("span_kind") {
        attributes.entry("openinference.span.kind").or_insert_with(|| kind.clone());
    }
    let resource = match field(&sent["resource"], &["attributes"]) {
        Value::Null => otlp::json_attributes(&sent["resource"]),
        held => otlp::json_attributes(held),
    };
    let start = read_nanos(field(sent, START));
    let micros = json::number(&sent["duration"]).unwrap_or(0.0);
    let end = Some(read_nanos(field(sent, END))).filter(|&end| end > 0);
    let status = Some(&sent["status"]).filter(|status| status.is_object()).unwrap_or(sent);
    let dropped = json::count(field(sent, &["dropped_attributes", "droppedAttributesCount"]));
    let scope = field(sent, &["scope", "instrumentation_scope", "instrumentationScope"]);
    Some(Span {
        trace,
        id,
        parent: read_id(parent, SPAN_ID_BYTES),
        name: json::name(&sent["name"]).unwrap_or_default(),
        start,
        end: end.unwrap_or(start.saturating_add((micros * 1000.0) as u64)),
        status: Status::read(
            field(status, &["code", "status_code", "status"]),
            field(status, &["message", "description", "status_message"]),
        ),
        attributes,
        dropped_attributes: dropped.map_or(0, |count| count.try_into().unwrap_or(u32::MAX)),
        events: list(field(sent, &["events", "span_events"])).iter().map(event).collect(),
        scope: json::name(&scope["name"]).unwrap_or_default(),
        resource: secrets::cleared(resource),
        ..Span::default()
    })
}

fn event(sent: &Value) -> SpanEvent {
    SpanEvent {
        name: json::name(field(sent, &["name", "event_name"])).unwrap_or_default(),
        time: read_nanos(field(sent, &["time_unix_nano", "timeUnixNano", "timestamp", "time"])),
        attributes: otlp::json_attributes(&sent["attributes"]),
    }
}
