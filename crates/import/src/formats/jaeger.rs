//! Jaeger's JSON, as its UI downloads it and its query API returns it.

use loopscope_trace::json::{self, Object};
use serde_json::Value;

use super::Format;
use super::span_reader::{SpanReader, keep};
use crate::draft::Drafts;
use crate::fields::{SPAN_ID_BYTES, TRACE_ID_BYTES, list, read_id, read_nanos};
use crate::spans::span::{Span, SpanEvent, Status};
use crate::spans::{otlp, secrets};

pub(super) const FORMAT: Format = Format {
    name: "jaeger",
    recognises: |records| {
        records.iter().flat_map(traces).any(|trace| trace["spans"][0]["spanID"].is_string())
    },
    reader: |_| Box::new(SpanReader(read)),
};

fn traces(record: &Value) -> &[Value] {
    record["data"].as_array().map_or(std::slice::from_ref(record), Vec::as_slice)
}

fn read(record: Value, drafts: &mut Drafts) -> Result<(), String> {
    let spans = traces(&record)
        .iter()
        .flat_map(|trace| list(&trace["spans"]).iter().map(|one| span(one, &trace["processes"])));
    keep(spans, "a Jaeger span needs `traceID` and `spanID`", drafts)
}

fn span(sent: &Value, processes: &Value) -> Option<Span> {
    let tags = otlp::json_attributes(&sent["tags"]);
    let tag = |key| tags.get(key).unwrap_or(&Value::Null);
    let failed = json::flag(tag("error")) == Some(true);
    let code = if failed { &Value::from("ERROR") } else { tag("otel.status_code") };
    let references = list(&sent["references"]).iter();
    let parent = references
        .filter(|reference| reference["traceID"] == sent["traceID"])
        .min_by_key(|reference| reference["refType"] != "CHILD_OF")
        .map_or(&sent["parentSpanID"], |reference| &reference["spanID"]);
    let start = read_nanos(&sent["startTime"]);
    let process = sent["processID"].as_str().map_or(&sent["process"], |id| &processes[id]);
    let dropped = json::count(tag("otel.dropped_attributes_count")).unwrap_or(0);
    Some(Span {
        trace: read_id(&sent["traceID"], TRACE_ID_BYTES)?,
        id: read_id(&sent["spanID"], SPAN_ID_BYTES)?,
        parent: read_id(parent, SPAN_ID_BYTES),
        name: json::name(&sent["operationName"]).unwrap_or_default(),
        start,
        end: start.saturating_add(json::count(&sent["duration"]).unwrap_or(0) * 1000),
        status: Status::read(code, tag("otel.status_description")),
        dropped_attributes: dropped.try_into().unwrap_or(u32::MAX),
        events: list(&sent["logs"]).iter().map(event).collect(),
        scope: json::name(tag("otel.scope.name")).unwrap_or_default(),
        resource: secrets::cleared(resource(process)),
        attributes: tags,
        ..Span::default()
    })
}

fn event(log: &Value) -> SpanEvent {
    let mut attributes = otlp::json_attributes(&log["fields"]);
    let name = attributes.shift_remove("event").as_ref().and_then(json::name);
    SpanEvent { name: name.unwrap_or_default(), time: read_nanos(&log["timestamp"]), attributes }
}

fn resource(process: &Value) -> Object {
    let mut resource = otlp::json_attributes(&process["tags"]);
    resource.insert("service.name".into(), process["serviceName"].clone());
    resource
}
