//! Traces of the OpenAI Agents SDK, as its traces and spans export themselves.

use loopscope_trace::{json, read_usage};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Format;
use super::span_reader::{SpanReader, attributes};
use crate::draft::Drafts;
use crate::fields::{field, read_nanos, text};
use crate::spans::span::{Span, Status};
use crate::typed::{Text, parse};

pub(super) const FORMAT: Format = Format {
    name: "openai-agents",
    recognises: |records| records.iter().flat_map(items).any(|it| is_span(it) || is_trace(it)),
    reader: |_| Box::new(SpanReader(read)),
};

/// The first five give events, and the others only hold spans or do no work of an agent.
const KINDS: [&str; 13] = [
    "generation",
    "response",
    "function",
    "handoff",
    "agent",
    "task",
    "turn",
    "custom",
    "guardrail",
    "mcp_tools",
    "transcription",
    "speech",
    "speech_group",
];

#[derive(Default, Deserialize)]
#[serde(default)]
struct Exported {
    id: Text,
    trace_id: Text,
    parent_id: Text,
    started_at: Value,
    ended_at: Value,
    span_data: Value,
    error: Value,
    /// The fields of a trace.
    workflow_name: Value,
    group_id: Text,
}

fn is_span(item: &Value) -> bool {
    item["object"] == "trace.span" && item["span_data"].is_object()
}

fn is_trace(item: &Value) -> bool {
    let has_id = item["id"].as_str().is_some_and(|id| id.starts_with("trace_"));
    item["object"] == "trace" && (has_id || item["workflow_name"].is_string())
}

/// The SDK uploads a batch under `data`. Processors often put a trace's spans inside it, or wrap
/// each export with the name of their callback.
fn items(record: &Value) -> Vec<&Value> {
    let held = ["data", "traces", "spans"].iter().filter_map(|key| record[key].as_array());
    let mut all: Vec<_> = held.flatten().flat_map(items).collect();
    let wrapped = ["trace", "span", "item", "data"].map(|key| &record[key]);
    all.extend(wrapped.into_iter().filter(|item| is_trace(item) || is_span(item)));
    if all.is_empty() || is_trace(record) {
        all.push(record);
    }
    all
}

fn read(record: Value, drafts: &mut Drafts) -> Result<(), String> {
    for item in items(&record) {
        let kind = text(&item["span_data"]["type"]);
        if is_span(item) && !KINDS.contains(&kind) {
            drafts.report(format!("a span of the type `{kind:.40}` is not read"));
        }
        // It is kept all the same, since the spans inside it hang from it.
        match span(item) {
            Ok(span) => drafts.spans.push(span),
            Err(problem) => drafts.report(problem),
        }
    }
    Ok(())
}

fn span(item: &Value) -> Result<Span, String> {
    const WHAT: &str = "a trace or a span of the OpenAI Agents SDK";
    let sent: Exported = parse(item, WHAT)?;
    if is_trace(item) && !sent.id.is_empty() {
        return Ok(trace_label(sent));
    }
    if !is_span(item) || sent.id.is_empty() || sent.trace_id.is_empty() {
        return Err(format!("not {WHAT}: a span needs `id`, `trace_id` and `span_data`"));
    }
    let data = &sent.span_data;
    let kind = text(&data["type"]);
    let attributes = match kind {
        "generation" | "response" => model_call(data),
        "function" => attributes([
            ("gen_ai.operation.name", &"execute_tool".into()),
            ("gen_ai.tool.name", &data["name"]),
            ("gen_ai.tool.call.arguments", &data["input"]),
            ("gen_ai.tool.call.result", &data["output"]),
        ]),
        "handoff" => attributes([
            ("gen_ai.operation.name", &"execute_tool".into()),
            ("gen_ai.tool.name", &"handoff".into()),
            ("gen_ai.tool.call.arguments", &json!({"to_agent": data["to_agent"]})),
            ("gen_ai.tool.call.result", &json!({"assistant": data["to_agent"]})),
        ]),
        "agent" => attributes([
            ("gen_ai.operation.name", &"invoke_agent".into()),
            ("gen_ai.agent.name", &data["name"]),
        ]),
        // Tasks and turns add up the usage of the calls within them, which must not count twice.
        _ => attributes([("openai_agents.span_data", data)]),
    };
    let cause = [&sent.error["message"], &sent.error["data"]["error"]].map(json::name);
    let cause = cause.into_iter().flatten().collect::<Vec<_>>().join(": ");
    Ok(Span {
        trace: sent.trace_id.0,
        id: sent.id.0,
        parent: sent.parent_id.given(),
        name: json::name(&data["name"]).unwrap_or_else(|| kind.into()),
        start: read_nanos(&sent.started_at),
        end: read_nanos(&sent.ended_at),
        status: if sent.error.is_null() { Status::Unset } else { Status::Error(cause) },
        attributes,
        scope: Span::OPENAI_AGENTS.into(),
        ..Span::default()
    })
}

/// A trace's own record has no times and may be written first, so it must not pass for the root
/// span, which ends a run. It only names the trace and its group.
fn trace_label(trace: Exported) -> Span {
    let session = trace.group_id.given().unwrap_or_else(|| trace.id.0.clone());
    Span {
        id: "trace".into(),
        parent: Some(trace.id.0.clone()),
        trace: trace.id.0,
        attributes: attributes([
            ("loop.name", &trace.workflow_name),
            ("session.id", &session.into()),
        ]),
        ..Span::default()
    }
}

/// The SDK leaves a Responses call's content out of its export, and processors often put it back.
fn model_call(data: &Value) -> json::Object {
    // A streamed call, and any call in JavaScript, has the provider's whole reply as its output.
    let output = match field(data, &["response", "_response"]) {
        Value::Null if data["output"][0].is_object() && data["output"][1].is_null() => {
            &data["output"][0]
        }
        Value::Null => &data["output"],
        response => response,
    };
    let mut usage = read_usage(&data["usage"]);
    usage.complete_with(&read_usage(output));
    // A provider that reports no usage is recorded with zeros.
    let usage = Some(usage).filter(|it| it.input_tokens.max(it.output_tokens) > Some(0));
    let is_parts = output["output"].is_array() || output.is_array();
    let pieces = output.get("output").unwrap_or(output);
    attributes([
        ("gen_ai.operation.name", &"chat".into()),
        ("gen_ai.request.model", &data["model"]),
        ("gen_ai.response.id", &data["response_id"]),
        ("gen_ai.system_instructions", &output["instructions"]),
        ("gen_ai.tool.definitions", data.get("tools").unwrap_or(&output["tools"])),
        ("llm.invocation_parameters", &data["model_config"]),
        ("input.value", field(data, &["input", "_input"])),
        ("output.value", output),
        ("gen_ai.output.messages", if is_parts { pieces } else { &Value::Null }),
        ("loopscope.usage", &json!(usage)),
    ])
}
