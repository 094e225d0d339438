//! OTLP's JSON encoding, with the liberties that real writers take: base64 ids, enum names,
//! snake_case keys, nulls and the names of earlier versions.

use std::sync::Arc;

use loopscope_trace::json::{self, Object};
use serde_json::Value;

use super::{BAD_IDS, Export, Log};
use crate::fields::{SPAN_ID_BYTES, TRACE_ID_BYTES, field, list, read_id, read_nanos};
use crate::spans::secrets;
use crate::spans::span::{Span, SpanEvent, Status};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Ids {
    /// Of the lengths that the specification demands of a request.
    Exact,
    /// Any text, as in files that were redacted or written by hand.
    Any,
}

impl Ids {
    fn read(self, value: &Value, len: usize) -> Option<String> {
        let id = read_id(value, len)?;
        let is_whole =
            value.as_str().is_some_and(|text| text.len() >= id.len() || text.ends_with('='));
        let is_exact = is_whole && id.len() == 2 * len && hex::decode(&id).is_ok();
        (self == Self::Any || is_exact).then_some(id)
    }
}

const TRACE_ID: &[&str] = &["traceId", "trace_id"];
const SPAN_ID: &[&str] = &["spanId", "span_id"];
const TIME: &[&str] = &["timeUnixNano", "time_unix_nano"];

pub(crate) fn read(request: &Value, ids: Ids) -> Result<Export, String> {
    if !request.is_object() {
        return Err("an OTLP request must be a JSON object".into());
    }
    let mut export = Export::default();
    for of_resource in parts(request, &["resourceSpans", "resource_spans", "batches"])? {
        let resource = resource(of_resource);
        let scopes = ["scopeSpans", "scope_spans", "instrumentationLibrarySpans"];
        for of_scope in parts(of_resource, &scopes)? {
            let scope = &field(of_scope, &["scope", "instrumentationLibrary"])["name"];
            for sent in parts(of_scope, &["spans"])? {
                match span(sent, ids, scope, &resource) {
                    Some(span) => export.spans.push(span),
                    None => export.reject(BAD_IDS),
                }
            }
        }
    }
    for of_resource in parts(request, &["resourceLogs", "resource_logs"])? {
        let resource = resource(of_resource);
        for of_scope in parts(of_resource, &["scopeLogs", "scope_logs"])? {
            for record in parts(of_scope, &["logRecords", "log_records"])? {
                export.add_log(log(record, ids), &resource);
            }
        }
    }
    Ok(export)
}

fn parts<'a>(holder: &'a Value, keys: &[&str]) -> Result<&'a [Value], String> {
    match field(holder, keys) {
        Value::Null => Ok(&[]),
        Value::Array(parts) => Ok(parts),
        _ => Err(format!("`{}` must be a list", keys[0])),
    }
}

fn resource(holder: &Value) -> Arc<Object> {
    secrets::cleared(attributes(&holder["resource"]["attributes"]))
}

fn span(sent: &Value, ids: Ids, scope: &Value, resource: &Arc<Object>) -> Option<Span> {
    let ids_of = |holder: &Value| {
        let trace = ids.read(field(holder, TRACE_ID), TRACE_ID_BYTES)?;
        Some((trace, ids.read(field(holder, SPAN_ID), SPAN_ID_BYTES)?))
    };
    let event = |event: &Value| SpanEvent {
        name: json::name(&event["name"]).unwrap_or_default(),
        time: read_nanos(field(event, TIME)),
        attributes: attributes(&event["attributes"]),
    };
    let (trace, id) = ids_of(sent)?;
    let dropped = json::count(field(sent, &["droppedAttributesCount", "dropped_attributes_count"]));
    Some(Span {
        trace,
        id,
        parent: ids.read(field(sent, &["parentSpanId", "parent_span_id"]), SPAN_ID_BYTES),
        name: json::name(&sent["name"]).unwrap_or_default(),
        start: read_nanos(field(sent, &["startTimeUnixNano", "start_time_unix_nano"])),
        end: read_nanos(field(sent, &["endTimeUnixNano", "end_time_unix_nano"])),
        status: Status::read(&sent["status"]["code"], &sent["status"]["message"]),
        attributes: attributes(&sent["attributes"]),
        dropped_attributes: dropped.map_or(0, |count| count.try_into().unwrap_or(u32::MAX)),
        events: list(&sent["events"]).iter().map(event).collect(),
        links: list(&sent["links"]).iter().filter_map(ids_of).collect(),
        scope: json::name(scope).unwrap_or_default(),
        resource: resource.clone(),
        ..Span::default()
    })
}

fn log(record: &Value, ids: Ids) -> Log {
    let time = Some(read_nanos(field(record, TIME))).filter(|&time| time > 0);
    let observed = field(record, &["observedTimeUnixNano", "observed_time_unix_nano"]);
    Log {
        trace: ids.read(field(record, TRACE_ID), TRACE_ID_BYTES),
        span: ids.read(field(record, SPAN_ID), SPAN_ID_BYTES),
        event: SpanEvent {
            name: json::name(field(record, &["eventName", "event_name"])).unwrap_or_default(),
            time: time.unwrap_or_else(|| read_nanos(observed)),
            attributes: attributes(&record["attributes"]),
        },
        body: value(&record["body"]),
    }
}

/// A list of `{key, value}`, or a plain object.
pub(crate) fn attributes(pairs: &Value) -> Object {
    let pair = |pair: &Value| Some((json::name(&pair["key"])?, value(&pair["value"])));
    match pairs {
        Value::Object(plain) => plain.clone(),
        pairs => list(pairs).iter().filter_map(pair).collect(),
    }
}

fn value(any: &Value) -> Value {
    let Some(tagged) = any.as_object() else { return any.clone() };
    let Some((tag, held)) = tagged.iter().find(|(_, held)| !held.is_null()) else {
        return Value::Null;
    };
    match tag.as_str() {
        "intValue" | "int_value" => {
            let whole = held.as_str().and_then(|text| text.parse::<i64>().ok());
            whole.map_or_else(|| held.clone(), Value::from)
        }
        "doubleValue" | "double_value" => json::number(held).into(),
        "arrayValue" | "array_value" => list(&held["values"]).iter().map(value).collect(),
        "kvlistValue" | "kvlist_value" => attributes(&held["values"]).into(),
        _ => held.clone(),
    }
}
