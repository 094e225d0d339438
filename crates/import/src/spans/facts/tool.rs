//! The tool call that a span records.

use loopscope_trace::{ErrorKind, ToolCall, json};
use serde_json::Value;

use super::attributes::{self, Attributes};
use super::reported::fields_of;
use crate::fields::field;
use crate::spans::span::{Span, Status};

const ARGS: &[&str] = &[
    "gen_ai.tool.call.arguments",
    "gcp.vertex.agent.tool_call_args",
    "gen_ai.tool.args",
    "gen_ai.tool.input",
    "tool_arguments",
    "ai.toolCall.args",
];
const RESULT: &[&str] = &[
    "gen_ai.tool.call.result",
    "gcp.vertex.agent.tool_response",
    "gen_ai.tool.output",
    "tool_response",
    "ai.toolCall.result",
];

pub(super) fn read(
    span: &Span,
    attributes: &Attributes,
    metadata: &Value,
    status: &Status,
) -> ToolCall {
    let either = |own, general| {
        Some(attributes.get(own))
            .filter(|it| !it.is_null())
            .unwrap_or_else(|| attributes.get(general))
    };
    let in_event = |name: &str, key: &str| {
        let event = span.events.iter().find(|event| event.name == name);
        event.and_then(|event| event.attributes.get(key))
    };
    let args =
        in_event("gen_ai.tool.message", "content").unwrap_or(either(ARGS, attributes::INPUT));
    let returned =
        in_event("gen_ai.choice", "message").unwrap_or(either(RESULT, attributes::OUTPUT));
    // OpenLLMetry writes any value as JSON, text too.
    let is_quoted = std::ptr::eq(returned, attributes.get(&["traceloop.entity.output"]));
    let unquoted =
        returned.as_str().filter(|_| is_quoted).and_then(|it| serde_json::from_str(it).ok());
    let returned = unquoted.as_ref().unwrap_or(returned);
    let parsed = json::unwrapped(returned);
    let message = fields_of(parsed.get("output").unwrap_or(&parsed));
    let is_message = message["tool_call_id"].is_string();
    let answer = if is_message { &message["content"] } else { returned };

    let call_id = attributes.name(&[
        "gen_ai.tool.call.id",
        "tool.id",
        "tool_call.id",
        "tool_call_id",
        "ai.toolCall.id",
    ]);
    let mut call = ToolCall {
        tool: name(span, attributes),
        args: arguments(&json::unwrapped(args)).clone(),
        call_id: call_id
            .or_else(|| json::name(&metadata["lc_tool_call_id"]))
            .or_else(|| json::name(&message["tool_call_id"])),
        ..ToolCall::default()
    };
    match status {
        Status::Error(error) => {
            call.set_answer(
                if answer.is_null() { error.as_str().into() } else { answer.clone() },
                Some(true),
            );
            let error = error.to_ascii_lowercase();
            let timed_out = error.contains("timeout") || error.contains("timed out");
            call.error_kind = timed_out.then_some(ErrorKind::Timeout);
        }
        _ if answer.is_null() => {}
        _ if is_message && message["status"] == "error" => {
            call.set_answer(answer.clone(), Some(true))
        }
        // Frameworks that hand a tool's exception to the model often leave the span's status alone.
        _ => call.set_answer(answer.clone(), None),
    }
    call
}

fn name(span: &Span, attributes: &Attributes) -> String {
    let keys = ["gen_ai.tool.name", "tool.name", "ai.toolCall.name", "traceloop.entity.name"];
    attributes.name(&keys).unwrap_or_else(|| {
        let name =
            span.name.trim_start_matches("execute_tool ").trim_start_matches("running tool: ");
        name.trim_end_matches(".tool").to_owned()
    })
}

/// The arguments, out of the Python call that a decorator recorded.
fn arguments(recorded: &Value) -> &Value {
    let is_call = recorded["args"].is_array() && recorded["kwargs"].is_object();
    if !is_call {
        return recorded;
    }
    field(recorded, &[if recorded["args"][0].is_null() { "kwargs" } else { "args" }])
}
