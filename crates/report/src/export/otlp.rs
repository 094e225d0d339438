//! A run as an OpenTelemetry trace, in the GenAI conventions and our `loop.*` attributes.

use std::io::Write;

use loopscope_trace::{
    Body, ChatMessage, ContentHash, Event, ModelCall, OutcomeBasis, Timestamp, ToolCall, json,
};
use serde_json::{Value, json};

use crate::{Result, Run};

/// Collectors refuse very large requests, so a long run is written as several.
const SPANS_PER_REQUEST: usize = 64;
/// A request that has reached this size takes no further span. Each call has its whole input.
const BYTES_PER_REQUEST: usize = 2 << 20;
const INTERNAL: u8 = 1;
const CLIENT: u8 = 3;
const STATUS_ERROR: u8 = 2;

type Attributes = Vec<(String, Value)>;

/// Writes lines of OTLP JSON, each of which is one request to a collector's `/v1/traces`.
pub fn write_otlp(run: Run<'_>, out: &mut impl Write) -> Result<()> {
    let trace = ContentHash::of(&run.facts.id);
    let span_id = |id: &str| trace.then(ContentHash::of(id)).to_string()[..16].to_owned();
    let span = |id: &str,
                name: &str,
                kind: u8,
                (start, end): (Timestamp, Timestamp),
                fields: Attributes| {
        let nanos = |time: Timestamp| format!("{}000", time.micros().max(0));
        json!({
            "traceId": trace.to_string(), "spanId": span_id(id), "name": name, "kind": kind,
            "startTimeUnixNano": nanos(start), "endTimeUnixNano": nanos(end),
            "attributes": attributes(fields),
        })
    };
    let times = times(run);
    let start = times.iter().map(|it| it.0).min().unwrap_or(run.facts.time);
    let end = times.iter().map(|it| it.1).max().unwrap_or(start);
    let root = span("", &run.facts.name, INTERNAL, (start, end), run_fields(run));
    let label = label_fields(run);
    let last_end = run.events.iter().rposition(|event| matches!(event.body, Body::End(_)));
    let added_end = (last_end.is_none() && !label.is_empty()).then(|| {
        let mut span = span("label", "end", INTERNAL, (end, end), label.clone());
        span["parentSpanId"] = span_id("").into();
        span
    });
    let children = run.events.iter().enumerate().map(|(step, event)| {
        let (name, kind, mut fields) = describe(run, step, event);
        if Some(step) == last_end {
            fields.retain(|(key, _)| label.iter().all(|(labelled, _)| labelled != key));
            fields.extend(label.clone());
        }
        let mut span = span(&format!("event {}", event.id), &name, kind, times[step], fields);
        span["parentSpanId"] = span_id("").into();
        if event.failed() && (event.model_call().is_some() || event.tool_call().is_some()) {
            let message = event.gist().answer.unwrap_or_default();
            span["status"] = json!({"code": STATUS_ERROR, "message": message});
        }
        span
    });
    let resource =
        fields([("service.name", "loopscope".into()), ("loop.run", run.facts.id.as_str().into())]);
    let resource = json!({"attributes": attributes(resource)});
    let mut spans = std::iter::once(root).chain(children).chain(added_end).peekable();
    while spans.peek().is_some() {
        let (mut batch, mut bytes) = (Vec::new(), 0);
        while batch.len() < SPANS_PER_REQUEST
            && bytes < BYTES_PER_REQUEST
            && let Some(span) = spans.next()
        {
            let attributes = span["attributes"].as_array().into_iter().flatten();
            bytes +=
                attributes.map(|it| json::text(&it["value"]["stringValue"]).len()).sum::<usize>();
            batch.push(span);
        }
        let scope = json!({"scope": {"name": "loopscope"}, "spans": batch});
        writeln!(
            out,
            "{}",
            json!({"resourceSpans": [{"resource": resource, "scopeSpans": [scope]}]})
        )?;
    }
    Ok(())
}

/// A span must have times, so an event without any is put just after the one before it.
fn times(run: Run<'_>) -> Vec<(Timestamp, Timestamp)> {
    let mut end = run.facts.time;
    let span = |event: &Event| {
        let start = event.time.unwrap_or(end.plus_millis(0.001));
        end = start.plus_millis(event.duration_ms.unwrap_or(0.0));
        (start, end)
    };
    run.events.iter().map(span).collect()
}

fn fields<const N: usize>(pairs: [(&str, Value); N]) -> Attributes {
    pairs.into_iter().map(|(key, value)| (key.to_owned(), value)).collect()
}

fn run_fields(run: Run<'_>) -> Attributes {
    fields([
        ("loop.name", json!(run.facts.name)),
        ("loop.task", json!(run.header.task)),
        ("loop.tags", json!(run.facts.tags)),
        ("loop.ignore_keys", json!(run.analysis.ignored_keys())),
        ("loop.brakes", json!(run.header.brakes)),
    ])
}

/// The fields of the run's `end` that the user's label replaces.
fn label_fields(run: Run<'_>) -> Attributes {
    if run.facts.outcome_basis != OutcomeBasis::Labelled {
        return Attributes::new();
    }
    fields([
        ("loop.end.status", json!(run.facts.status)),
        ("loop.end.basis", json!(run.facts.outcome_basis)),
    ])
}

fn describe(run: Run<'_>, step: usize, event: &Event) -> (String, u8, Attributes) {
    let agent = json!(run.analysis.agent_of(step).or(event.agent.as_deref()));
    let (name, kind, mut all) = match &event.body {
        Body::ModelCall(call) => {
            let name = format!("chat {}", call.model.as_deref().unwrap_or_default());
            (name.trim_end().to_owned(), CLIENT, call_fields(call))
        }
        Body::ToolCall(call) => {
            (format!("execute_tool {}", call.tool), INTERNAL, tool_fields(call))
        }
        body => {
            let kind = body.kind();
            let Ok(Value::Object(mut own)) = serde_json::to_value(body) else {
                return Default::default();
            };
            own.shift_remove("type");
            let own = own.into_iter().map(|(field, value)| (format!("loop.{kind}.{field}"), value));
            (kind.to_owned(), INTERNAL, own.collect())
        }
    };
    if event.model_call().is_some() || event.tool_call().is_some() {
        all.push(("gen_ai.agent.name".into(), agent.clone()));
    }
    all.extend(fields([
        ("loop.agent", agent),
        ("loop.round", run.analysis.round_of(step).into()),
        ("loopscope.event", event.id.as_str().into()),
        ("loopscope.origin", event.origin.to_string().into()),
        ("loopscope.time_derived", json!(event.time.is_none().then_some(true))),
    ]));
    (name, kind, all)
}

fn call_fields(call: &ModelCall) -> Attributes {
    let input: Vec<_> = call.input.messages().into_iter().map(|it| message(it)).collect();
    fields([
        ("gen_ai.operation.name", "chat".into()),
        ("gen_ai.request.model", json!(call.model)),
        ("gen_ai.input.messages", json!(Some(input).filter(|input| !input.is_empty()))),
        ("gen_ai.output.messages", json!(call.output.as_ref().map(|it| [message(it)]))),
        ("gen_ai.tool.definitions", json!(call.tools)),
        ("gen_ai.usage.input_tokens", json!(call.usage.input_tokens)),
        ("gen_ai.usage.output_tokens", json!(call.usage.output_tokens)),
        ("gen_ai.usage.cache_read.input_tokens", json!(call.usage.cache_read_tokens)),
        ("gen_ai.usage.cache_creation.input_tokens", json!(call.usage.cache_write_tokens)),
        // The conventions have no names for the rest of what a price depends on.
        ("loopscope.usage", json!(Some(&call.usage).filter(|usage| !usage.is_unknown()))),
        ("gen_ai.usage.cost", json!(call.cost_usd)),
    ])
}

fn tool_fields(call: &ToolCall) -> Attributes {
    fields([
        ("gen_ai.operation.name", "execute_tool".into()),
        ("gen_ai.tool.name", json!(call.tool)),
        ("gen_ai.tool.call.id", json!(call.call_id)),
        ("gen_ai.tool.call.arguments", call.args.clone()),
        ("gen_ai.tool.call.result", json!(call.answer())),
    ])
}

fn message(message: &ChatMessage) -> Value {
    let text = message.text();
    let said = match &message.tool_call_id {
        Some(id) => Some(json!({"type": "tool_call_response", "id": id, "response": text})),
        None => (!text.is_empty()).then(|| json!({"type": "text", "content": text})),
    };
    let thoughts =
        message.reasoning.iter().map(|it| json!({"type": "reasoning", "content": it.text}));
    let requests = message.tool_calls.iter();
    let requests = requests.map(
        |it| json!({"type": "tool_call", "id": it.id, "name": it.name, "arguments": it.args()}),
    );
    json!({"role": message.role, "parts": thoughts.chain(said).chain(requests).collect::<Vec<_>>()})
}

/// Lists and objects go as JSON text, which every backend stores.
fn attributes(fields: Attributes) -> Vec<Value> {
    let attribute = |(key, value): (String, Value)| {
        let value = match &value {
            Value::Null => return None,
            Value::Bool(flag) => json!({"boolValue": flag}),
            Value::Number(number) if number.is_i64() => json!({"intValue": number.to_string()}),
            Value::Number(number) => json!({"doubleValue": number}),
            other => json!({"stringValue": json::display(other)}),
        };
        Some(json!({"key": key, "value": value}))
    };
    fields.into_iter().filter_map(attribute).collect()
}
