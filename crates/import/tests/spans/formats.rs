//! One small trace, written in every span format: a call that asks for a tool, and the tool.

use serde_json::{Value, json};

use super::{column, lines, request, span};
use crate::common::{counts, read};

const START: &str = "2025-06-15T15:06:40Z";
const LATER: &str = "2025-06-15T15:06:41Z";
const NANOS: u64 = super::EPOCH;

fn question() -> Value {
    json!([{"role": "user", "content": "Find tea."}])
}

fn reply() -> Value {
    let function = json!({"name": "search", "arguments": "{\"q\": \"tea\"}"});
    json!({"role": "assistant", "tool_calls": [{"id": "c1", "function": function}]})
}

fn open_inference() -> [Value; 2] {
    let call = "llm.output_messages.0.message.tool_calls.0.tool_call";
    [
        json!({"openinference.span.kind": "LLM", "llm.model_name": "small",
            "llm.input_messages.0.message.role": "user", "llm.input_messages.0.message.content": "Find tea.",
            format!("{call}.id"): "c1", format!("{call}.function.name"): "search",
            format!("{call}.function.arguments"): "{\"q\": \"tea\"}",
            "llm.token_count.prompt": 10, "llm.token_count.completion": 2}),
        json!({"openinference.span.kind": "TOOL", "tool.name": "search", "input.value": "tea", "output.value": "Assam"}),
    ]
}

fn otlp() -> Vec<Value> {
    let [call, tool] = open_inference();
    vec![
        request("p", "", &[span(1, (2, 0), (1, 2), tool)]),
        request("p", "", &[span(1, (1, 0), (0, 1), call)]),
    ]
}

fn otlp_with_logs() -> Vec<Value> {
    let call = json!({"gen_ai.operation.name": "chat", "gen_ai.request.model": "small",
                      "gen_ai.usage.prompt_tokens": 10, "gen_ai.usage.completion_tokens": 2});
    let log = |name: &str, body: Value| {
        json!({"traceId": format!("{:032x}", 1), "spanId": format!("{:016x}", 1), "eventName": name,
               "timeUnixNano": NANOS, "body": {"stringValue": body.to_string()}})
    };
    let logs = [
        log("gen_ai.user.message", json!({"content": "Find tea."})),
        log("gen_ai.choice", json!({"message": reply()})),
    ];
    let [_, tool] = open_inference();
    vec![
        json!({"resourceLogs": [{"scopeLogs": [{"logRecords": logs}]}]}),
        request("p", "", &[span(1, (1, 0), (0, 1), call), span(1, (2, 0), (1, 2), tool)]),
    ]
}

fn jaeger() -> Vec<Value> {
    let spans = (1..).zip(open_inference()).map(|(id, tags): (u64, _)| {
        let tags = tags.as_object().unwrap().iter().map(|(key, value)| json!({"key": key, "value": value}));
        json!({"traceID": "a1", "spanID": id.to_string(), "operationName": "step", "references": [],
               "startTime": NANOS / 1000 + id, "duration": 1, "processID": "p1", "tags": tags.collect::<Value>()})
    });
    vec![
        json!({"data": [{"spans": spans.collect::<Value>(), "processes": {"p1": {"serviceName": "shop"}}}]}),
    ]
}

fn console() -> Vec<Value> {
    let spans = [("0x01", START), ("0x02", LATER)].into_iter().zip(open_inference());
    let span = |((id, time), attributes)| {
        json!({"name": "step", "context": {"trace_id": "0xa1", "span_id": id}, "parent_id": null,
               "start_time": time, "end_time": time, "status": {"status_code": "UNSET"}, "attributes": attributes})
    };
    spans.map(span).collect()
}

fn mlflow() -> Vec<Value> {
    let span = |id: u64, name: &str, attributes: Value| {
        let quoted = attributes
            .as_object()
            .unwrap()
            .iter()
            .map(|(key, it)| (key.clone(), Value::from(it.to_string())));
        json!({"trace_id": "AAAAAAAAAAAAAAAAAAAAoQ==", "span_id": id, "name": name,
               "start_time_unix_nano": NANOS + id * 1000, "attributes": quoted.collect::<Value>()})
    };
    let call = json!({"mlflow.spanType": "CHAT_MODEL", "mlflow.llm.model": "small",
        "mlflow.spanInputs": {"messages": question()}, "mlflow.spanOutputs": {"choices": [{"message": reply()}]},
        "mlflow.chat.tokenUsage": {"input_tokens": 10, "output_tokens": 2}});
    let tool = json!({"mlflow.spanType": "TOOL", "mlflow.spanInputs": {"q": "tea"}, "mlflow.spanOutputs": "Assam"});
    vec![json!({"info": {}, "data": {"spans": [span(1, "chat", call), span(2, "search", tool)]}})]
}

fn langfuse() -> Vec<Value> {
    vec![json!({"trace": {"id": "t"}, "observations": [
        {"id": "b", "traceId": "t", "type": "TOOL", "name": "search", "startTime": LATER, "output": "\"Assam\""},
        {"id": "a", "traceId": "t", "type": "GENERATION", "startTime": START, "model": "small",
         "input": question().to_string(), "output": reply(), "costDetails": {"total": 0},
         "usageDetails": {"input": 6, "input_cache_read": 4, "output": 2, "total": 12}},
    ]})]
}

fn langsmith() -> Vec<Value> {
    let outputs = json!({"generations": [[{"message": reply()}]],
        "llm_output": {"token_usage": {"prompt_tokens": 10, "completion_tokens": 2}}});
    vec![
        json!({"operation": "patch", "id": "a", "trace_id": "t", "dotted_order": "", "end_time": LATER, "outputs": outputs}),
        json!({"operation": "post", "id": "a", "trace_id": "t", "run_type": "llm", "start_time": START,
               "inputs": {"messages": [question()]}, "extra": {"metadata": {"ls_model_name": "small"}}}),
        json!({"id": "b", "trace_id": "t", "run_type": "tool", "name": "search", "start_time": LATER, "end_time": LATER,
               "outputs": {"output": {"type": "tool", "tool_call_id": "c1", "content": "Assam"}}}),
    ]
}

/// Each format's name, with the records of the trace.
pub fn samples() -> [(&'static str, Vec<Value>); 7] {
    [
        ("otlp", otlp()),
        ("otlp", otlp_with_logs()),
        ("jaeger", jaeger()),
        ("span-list", console()),
        ("mlflow", mlflow()),
        ("langfuse", langfuse()),
        ("langsmith", langsmith()),
    ]
}

pub fn as_lines(records: &[Value]) -> String {
    records.iter().map(|record| format!("{record}\n")).collect()
}

#[test]
fn every_format_gives_the_same_calls() {
    for (format, records) in samples() {
        let imported = read(as_lines(&records));
        assert_eq!(
            (imported.format, imported.runs.len(), &*imported.problems),
            (Some(format), 1, &[][..])
        );
        let found = counts(&imported.runs);
        let found = ["input_tokens", "output_tokens", "recorded_cost_usd"].map(|fact| &found[fact]);
        assert_eq!(json!(found), json!([10, 2, null]), "{format}");
        let calls = lines(imported.runs[0].events(), "model_call");
        assert_eq!(column(&calls, "/model"), json!(["small"]), "{format}");
        assert_eq!(calls[0]["input"], question(), "{format}");
        let tools = lines(imported.runs[0].events(), "tool_call");
        let tool = ["/tool", "/args", "/result", "/call_id"].map(|field| column(&tools, field));
        assert_eq!(json!(tool), json!([["search"], [{"q": "tea"}], ["Assam"], ["c1"]]), "{format}");
    }
}

#[test]
fn the_order_of_records_and_their_repeats_change_nothing() {
    for (format, records) in samples() {
        let again: Vec<_> = records.iter().rev().chain(&records).cloned().collect();
        assert_eq!(
            read(as_lines(&again)).runs[0].events(),
            read(as_lines(&records)).runs[0].events(),
            "{format}"
        );
    }
}

#[test]
fn a_span_without_ids_is_reported_and_the_rest_is_read() {
    let mut records = otlp();
    records[0]["resourceSpans"][0]["scopeSpans"][0]["spans"][0]["traceId"] = "".into();
    let imported = read(as_lines(&records));
    assert_eq!(counts(&imported.runs)["model_calls"], 1);
    assert!(imported.problems[0].message.starts_with("1 skipped: a span needs a trace id"));
}

#[test]
fn langfuse_schemas_are_not_messages_and_tools_without_records_are_noted() {
    let mut records = langfuse();
    let schema = json!({"type": "function", "function": {"name": "search"}});
    let input = json!([question()[0], reply(), {"role": "search", "content": "Assam"}, {"role": "tool", "content": schema}]);
    records[0]["observations"][0] = json!({"id": "b", "traceId": "t", "type": "GENERATION", "startTime": LATER, "input": input});
    let imported = read(as_lines(&records));
    let events = imported.runs[0].events();
    let call = &lines(events, "model_call")[1];
    assert_eq!(
        column(call["input"].as_array().unwrap(), "/role"),
        json!(["user", "assistant", "tool"])
    );
    assert_eq!(call["tools"], json!([schema]));
    assert_eq!(column(&lines(events, "notice"), "/kind"), json!(["uncounted_tools"]));
}

#[test]
fn an_mlflow_trace_without_spans_does_not_take_its_page_with_it() {
    let imported = read(json!({"traces": [{"info": {}}, mlflow()[0]]}).to_string());
    assert_eq!(counts(&imported.runs)["model_calls"], 1);
    assert!(imported.problems[0].message.starts_with("1 skipped: an MLflow trace needs"));
}

#[test]
fn credentials_in_a_spans_events_are_removed() {
    let mut sent = span(1, (1, 0), (0, 1), json!({}));
    let header =
        json!({"key": "http.request.header.authorization", "value": {"stringValue": "Bearer k1"}});
    sent["events"] = json!([{"name": "request", "attributes": [header]}]);
    let spans = json!(super::decoded(&[request("p", "", &[sent])]));
    assert_eq!(
        spans[0]["events"][0]["attributes"]["http.request.header.authorization"],
        "[removed]"
    );
}
