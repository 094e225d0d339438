//! Langfuse traces, as its UI downloads them and its API and SDKs return them.

use loopscope_trace::json::{self, Object};
use serde_json::Value;

use super::Format;
use super::span_reader::{SpanReader, attributes, keep};
use crate::draft::Drafts;
use crate::fields::{field, list, read_nanos};
use crate::spans::secrets;
use crate::spans::span::{Span, Status};

pub(super) const FORMAT: Format = Format {
    name: "langfuse",
    recognises: |records| {
        records.iter().flat_map(holders).flat_map(observations).any(is_observation)
    },
    reader: |_| Box::new(SpanReader(read)),
};

const START: &[&str] = &["startTime", "start_time"];
const TRACE_ID: &[&str] = &["traceId", "trace_id"];

/// The API returns traces and observations in pages.
fn holders(record: &Value) -> &[Value] {
    record["data"].as_array().map_or(std::slice::from_ref(record), Vec::as_slice)
}

/// A download lists observations twice, and only the outer list has their content.
fn observations(holder: &Value) -> &[Value] {
    let lists = [&holder["observations"], &holder["trace"]["observations"]];
    lists.into_iter().find(|it| it.is_array()).map_or(std::slice::from_ref(holder), list)
}

fn is_observation(value: &Value) -> bool {
    let is_upper_case = |kind: &str| kind.bytes().all(|byte| byte.is_ascii_uppercase());
    value["type"].as_str().is_some_and(is_upper_case)
        && value["id"].is_string()
        && field(value, TRACE_ID).is_string()
        && !field(value, START).is_null()
}

fn read(record: Value, drafts: &mut Drafts) -> Result<(), String> {
    let spans = holders(&record).iter().flat_map(|holder| {
        let trace = holder.get("trace").unwrap_or(holder);
        observations(holder).iter().map(move |observation| span(observation, trace))
    });
    keep(spans, "an observation needs `id` and `traceId`", drafts)
}

fn span(sent: &Value, trace: &Value) -> Option<Span> {
    let mut metadata = json::unwrapped(&sent["metadata"]).as_object().cloned().unwrap_or_default();
    let mut take = |key| -> Object {
        let held = metadata.shift_remove(key).unwrap_or_default();
        json::unwrapped(&held).as_object().cloned().unwrap_or_default()
    };
    // An observation that came through OpenTelemetry keeps its span's attributes.
    let (mut all, resource) = (take("attributes"), take("resourceAttributes"));
    let (mut input, output) = (content(&sent["input"]), content(&sent["output"]));
    let tools = if sent["type"] == "GENERATION" { untangle(&mut input) } else { Value::Null };
    let cost = field(sent, &["costDetails", "cost_details"]).get("total");
    let old_cost = field(sent, &["calculatedTotalCost", "calculated_total_cost", "totalCost"]);
    let usage = [&sent["usageDetails"], &sent["usage_details"], &sent["usage"]];
    let usage = usage.into_iter().find(|it| it.as_object().is_some_and(|it| !it.is_empty()));
    all.extend(attributes([
        ("langfuse.observation.type", &sent["type"]),
        ("langfuse.observation.input", &input),
        ("langfuse.observation.output", &output),
        ("gen_ai.tool.definitions", &tools),
        ("langfuse.observation.model.name", field(sent, &["model", "providedModelName"])),
        (
            "langfuse.observation.model.parameters",
            field(sent, &["modelParameters", "model_parameters"]),
        ),
        ("langfuse.observation.usage_details", usage.unwrap_or(&Value::Null)),
        ("gen_ai.usage.cost", cost.unwrap_or(old_cost)),
        ("session.id", field(trace, &["sessionId", "session_id"])),
        ("metadata", &metadata.into()),
    ]));
    let status_message = field(sent, &["statusMessage", "status_message"]);
    Some(Span {
        trace: json::name(field(sent, TRACE_ID)).or_else(|| json::name(&trace["id"]))?,
        id: json::name(&sent["id"])?,
        parent: json::name(field(sent, &["parentObservationId", "parent_observation_id"])),
        name: json::name(&sent["name"]).unwrap_or_default(),
        start: read_nanos(field(sent, START)),
        end: read_nanos(field(sent, &["endTime", "end_time"])),
        status: Status::read(&sent["level"], status_message),
        attributes: all,
        resource: secrets::cleared(resource),
        ..Span::default()
    })
}

/// A download quotes text once more, as JSON.
fn content(value: &Value) -> Value {
    let quoted = value.as_str().filter(|text| text.starts_with('"'));
    quoted.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_else(|| value.clone())
}

/// Langfuse's LangChain handler lists the tools' schemas among the messages, and may give a tool's
/// name as the role of its result. This makes `input` plain messages and returns the schemas.
fn untangle(input: &mut Value) -> Value {
    let Value::Array(mut messages) = json::unwrapped(input).into_owned() else {
        return Value::Null;
    };
    let is_schema = |it: &mut Value| {
        let content = &it["content"];
        it["role"] == "tool"
            && it["tool_call_id"].is_null()
            && field(content, &["function", "input_schema"]).is_object()
    };
    let schemas: Vec<_> =
        messages.extract_if(.., is_schema).map(|mut it| it["content"].take()).collect();
    let mut asked: Vec<(Value, Value)> = Vec::new();
    for message in &mut messages {
        if let Some(position) = asked.iter().position(|(name, _)| *name == message["role"]) {
            message["tool_call_id"] = asked.remove(position).1;
            message["role"] = "tool".into();
        }
        let calls =
            message.get("tool_calls").unwrap_or(&message["additional_kwargs"]["tool_calls"]);
        let named = list(calls)
            .iter()
            .map(|it| (it.get("function").unwrap_or(it)["name"].clone(), it["id"].clone()));
        asked.extend(named.filter(|(name, _)| name.is_string()));
    }
    *input = messages.into();
    if schemas.is_empty() { Value::Null } else { schemas.into() }
}
