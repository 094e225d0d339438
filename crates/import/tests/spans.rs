//! Spans and checkpoints, from their files to runs.

mod captures;
mod checkpoints;
mod corpus;
mod damage;
mod formats;
mod mapping;
mod sessions;

use loopscope_import::spans::{self, Span, SpanRun, otlp};
use serde_json::{Value, json};

const SECOND: u64 = 1_000_000_000;
const EPOCH: u64 = 1_750_000_000 * SECOND;

/// A span in OTLP's JSON. Ids are small numbers, a parent of 0 is none, and times are seconds.
fn span(trace: u8, (id, parent): (u8, u8), seconds: (u64, u64), attributes: Value) -> Value {
    let pairs = attributes.as_object().unwrap().iter().map(|(key, value)| {
        let value = match value {
            Value::Number(number) => json!({"intValue": number.to_string()}),
            Value::Bool(flag) => json!({"boolValue": flag}),
            other => json!({"stringValue": loopscope_trace::json::display(other)}),
        };
        json!({"key": key, "value": value})
    });
    json!({
        "traceId": format!("{trace:032x}"), "spanId": format!("{id:016x}"),
        "parentSpanId": format!("{parent:016x}"), "name": attributes["name"],
        "startTimeUnixNano": (EPOCH + seconds.0 * SECOND).to_string(),
        "endTimeUnixNano": (EPOCH + seconds.1 * SECOND).to_string(),
        "attributes": pairs.collect::<Value>(),
    })
}

/// The attributes of a model call that is asked `question` and answers `answer`, and `more`.
fn chat(question: &str, answer: &str, more: Value) -> Value {
    let said = |role, text| json!([{"role": role, "parts": [{"type": "text", "content": text}]}]);
    let mut attributes = json!({
        "gen_ai.operation.name": "chat", "gen_ai.request.model": "small",
        "gen_ai.input.messages": said("user", question),
        "gen_ai.output.messages": said("assistant", answer),
        "gen_ai.usage.input_tokens": 10, "gen_ai.usage.output_tokens": 2,
    });
    attributes.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    attributes
}

fn request(process: &str, scope: &str, spans: &[Value]) -> Value {
    let resource =
        json!({"attributes": [{"key": "service.instance.id", "value": {"stringValue": process}}]});
    json!({"resourceSpans": [{"resource": resource, "scopeSpans": [{"scope": {"name": scope}, "spans": spans}]}]})
}

fn decoded(requests: &[Value]) -> Vec<Span> {
    requests
        .iter()
        .flat_map(|it| otlp::from_json(it.to_string().as_bytes()).unwrap().spans)
        .collect()
}

/// The runs that one process's spans make.
fn runs(spans: &[Value]) -> Vec<SpanRun> {
    spans::runs(&decoded(&[request("one", "library", spans)]), "otlp", None)
}

/// The events of this type, as lines of the trace format.
fn lines(events: &[loopscope_trace::Event], kind: &str) -> Vec<Value> {
    events.iter().filter(|event| event.body.kind() == kind).map(|event| json!(event)).collect()
}

/// One field of each of `lines`.
fn column(lines: &[Value], pointer: &str) -> Value {
    lines.iter().map(|line| line.pointer(pointer).cloned().unwrap_or_default()).collect()
}
