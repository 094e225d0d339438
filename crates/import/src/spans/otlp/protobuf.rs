//! OTLP's binary encoding.

use std::sync::Arc;

use base64::Engine;
use loopscope_trace::json::Object;
use opentelemetry_proto::tonic::collector::logs::v1::ExportLogsServiceRequest;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::{AnyValue, KeyValue, any_value};
use opentelemetry_proto::tonic::resource::v1::Resource;
use opentelemetry_proto::tonic::trace::v1 as proto;
use prost::{DecodeError, Message};
use serde_json::Value;

use super::{BAD_IDS, Export, Log};
use crate::fields::{SPAN_ID_BYTES, TRACE_ID_BYTES};
use crate::spans::secrets;
use crate::spans::span::{Span, SpanEvent, Status};

pub(super) fn traces(body: &[u8]) -> Result<Export, DecodeError> {
    let mut export = Export::default();
    for of_resource in ExportTraceServiceRequest::decode(body)?.resource_spans {
        let resource = resource(of_resource.resource);
        for of_scope in of_resource.scope_spans {
            let scope = of_scope.scope.unwrap_or_default().name;
            for sent in of_scope.spans {
                match span(sent, &scope, &resource) {
                    Some(span) => export.spans.push(span),
                    None => export.reject(BAD_IDS),
                }
            }
        }
    }
    export.remove_secrets();
    Ok(export)
}

pub(super) fn logs(body: &[u8]) -> Result<Export, DecodeError> {
    let mut export = Export::default();
    for of_resource in ExportLogsServiceRequest::decode(body)?.resource_logs {
        let resource = resource(of_resource.resource);
        for record in of_resource.scope_logs.into_iter().flat_map(|scope| scope.log_records) {
            let time = Some(record.time_unix_nano).filter(|&time| time > 0);
            let log = Log {
                trace: id(&record.trace_id, TRACE_ID_BYTES),
                span: id(&record.span_id, SPAN_ID_BYTES),
                event: SpanEvent {
                    name: record.event_name,
                    time: time.unwrap_or(record.observed_time_unix_nano),
                    attributes: attributes(record.attributes),
                },
                body: value(record.body),
            };
            export.add_log(log, &resource);
        }
    }
    Ok(export)
}

fn span(sent: proto::Span, scope: &str, resource: &Arc<Object>) -> Option<Span> {
    let event = |event: proto::span::Event| SpanEvent {
        name: event.name,
        time: event.time_unix_nano,
        attributes: attributes(event.attributes),
    };
    let link = |link: &proto::span::Link| (hex::encode(&link.trace_id), hex::encode(&link.span_id));
    Some(Span {
        trace: id(&sent.trace_id, TRACE_ID_BYTES)?,
        id: id(&sent.span_id, SPAN_ID_BYTES)?,
        parent: id(&sent.parent_span_id, SPAN_ID_BYTES),
        name: sent.name,
        start: sent.start_time_unix_nano,
        end: sent.end_time_unix_nano,
        status: sent.status.map_or(Status::Unset, |status| {
            Status::read(&status.code.into(), &status.message.into())
        }),
        attributes: attributes(sent.attributes),
        dropped_attributes: sent.dropped_attributes_count,
        events: sent.events.into_iter().map(event).collect(),
        links: sent.links.iter().map(link).collect(),
        scope: scope.to_owned(),
        resource: resource.clone(),
        ..Span::default()
    })
}

fn id(bytes: &[u8], len: usize) -> Option<String> {
    (bytes.len() == len && bytes.iter().any(|&byte| byte != 0)).then(|| hex::encode(bytes))
}

fn resource(resource: Option<Resource>) -> Arc<Object> {
    secrets::cleared(attributes(resource.unwrap_or_default().attributes))
}

fn attributes(pairs: Vec<KeyValue>) -> Object {
    pairs.into_iter().map(|pair| (pair.key, value(pair.value))).collect()
}

fn value(any: Option<AnyValue>) -> Value {
    use any_value::Value::*;
    match any.and_then(|any| any.value) {
        Some(StringValue(text)) => text.into(),
        Some(BoolValue(flag)) => flag.into(),
        Some(IntValue(whole)) => whole.into(),
        Some(DoubleValue(number)) => number.into(),
        Some(ArrayValue(array)) => array.values.into_iter().map(Some).map(value).collect(),
        Some(KvlistValue(object)) => attributes(object.values).into(),
        Some(BytesValue(bytes)) => base64::engine::general_purpose::STANDARD.encode(bytes).into(),
        _ => Value::Null,
    }
}
