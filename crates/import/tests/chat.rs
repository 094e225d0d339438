use loopscope_trace::{Body, ModelCall};
use serde_json::{Value, json};

use crate::common::{Run, check_mutations, counts, read};

fn openai() -> Value {
    let function = json!({"name": "weather", "arguments": "{\"city\": \"Oslo\"}"});
    json!([
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "Weather?"},
        {"role": "assistant", "content": "Looking.", "tool_calls": [{"id": "c", "function": function}]},
        {"role": "tool", "tool_call_id": "c", "content": "4 C"},
        {"role": "assistant", "content": "Cold."},
    ])
}

fn anthropic() -> Value {
    let call = json!({"type": "tool_use", "id": "c", "name": "weather", "input": {"city": "Oslo"}});
    json!({"model": "claude-sonnet-4-5", "max_tokens": 99, "system": "Be brief.", "messages": [
        {"role": "user", "content": "Weather?"},
        {"role": "assistant", "content": [{"type": "text", "text": "Looking."}, call]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c", "content": "4 C"}]},
        {"role": "assistant", "content": "Cold."},
    ]})
}

fn responses() -> Value {
    let text = |text| json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]});
    json!({"instructions": "Be brief.", "input": [
        {"role": "user", "content": "Weather?"},
        {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Ask the tool."}]},
        text("Looking."),
        {"type": "function_call", "call_id": "c", "name": "weather", "arguments": "{\"city\":\"Oslo\"}"},
        {"type": "function_call_output", "call_id": "c", "output": "4 C"},
        text("Cold."),
    ]})
}

fn calls(run: &Run) -> Vec<&ModelCall> {
    run.events().iter().filter_map(|event| event.model_call()).collect()
}

#[test]
fn every_dialect_and_layout_gives_the_same_conversation() {
    let one_a_line: String =
        openai().as_array().unwrap().iter().map(|it| format!("{it}\n")).collect();
    let layouts =
        [openai(), json!({"messages": openai()}), json!([openai()]), anthropic(), responses()];
    for text in layouts.iter().map(Value::to_string).chain([one_a_line]) {
        let imported = read(&text);
        assert_eq!(
            (imported.format, imported.runs.len(), imported.problems.len()),
            (Some("chat"), 1, 0),
            "{text}"
        );
        let run = &imported.runs[0];
        let kinds: Vec<_> = run.events().iter().map(|event| event.body.kind()).collect();
        assert_eq!(kinds, ["message", "model_call", "tool_call", "model_call"], "{text}");
        let context: Vec<_> = calls(run)[1].input.messages().iter().map(|it| it.text()).collect();
        assert_eq!(context, ["Be brief.", "Weather?", "Looking.", "4 C"], "{text}");
        let tool = run.events()[2].tool_call().unwrap();
        assert_eq!((&tool.args, &tool.result), (&json!({"city": "Oslo"}), &Some("4 C".into())));
    }
}

#[test]
fn events_know_their_place_in_the_list() {
    let run = read(openai().to_string()).runs.remove(0);
    let places: Vec<_> = run.events().iter().map(|event| event.source_index.unwrap()).collect();
    assert_eq!(places, [1, 2, 3, 4]);
}

#[test]
fn a_request_gives_its_model_and_settings_and_leaves_usage_unknown() {
    let imported = read(anthropic().to_string());
    let call = calls(&imported.runs[0])[0];
    assert_eq!(call.model.as_deref(), Some("claude-sonnet-4-5"));
    assert_eq!(call.params.as_ref().unwrap()["max_tokens"], 99);
    assert_eq!(counts(&imported.runs)["input_tokens"], Value::Null);
}

#[test]
fn each_conversation_of_a_file_is_a_run() {
    assert_eq!(read(format!("{0}\n{0}\n{0}\n", openai())).runs.len(), 3);
    assert_eq!(read(format!("{0}\n{0}\n", anthropic())).runs.len(), 2);
}

#[test]
fn a_log_of_calls_that_restate_each_other_is_one_run() {
    let exchange = |len: usize, said: &str| {
        let messages = &openai().as_array().unwrap()[..len].to_vec();
        let reply =
            openai().get(len).cloned().unwrap_or(json!({"role": "assistant", "content": said}));
        let response = json!({"choices": [{"message": reply}], "usage": {"prompt_tokens": 10 * len, "completion_tokens": 2}});
        format!(
            "{}\n",
            json!({"request": {"model": "gpt-4o", "messages": messages}, "response": response})
        )
    };
    let imported = read(exchange(2, "") + &exchange(4, "") + &exchange(2, ""));
    assert_eq!(imported.runs.iter().map(Run::len).collect::<Vec<_>>(), [4, 3]);
    let first = counts(&imported.runs[..1]);
    assert_eq!((&first["model_calls"], &first["input_tokens"]), (&json!(2), &json!(60)));
}

#[test]
fn usage_beside_the_list_is_the_runs_total() {
    let usage = json!({"prompt_tokens": "120", "completion_tokens": 8});
    let run = read(json!({"messages": openai(), "usage": usage}).to_string()).runs.remove(0);
    let Body::End(end) = &run.events().last().unwrap().body else { panic!() };
    assert_eq!((end.usage.input_tokens, end.usage.output_tokens), (Some(120), Some(8)));
}

#[test]
fn what_is_in_doubt_is_reported() {
    let mut messages = openai();
    messages[1]["role"] = "asistant".into();
    messages[4]["usage"] = json!({"prompt_tokens": "n/a"});
    let problems = read(messages.to_string()).problems;
    assert!(problems[0].message.contains("the role `asistant` is not known"));
    assert!(problems[1].message.contains("`prompt_tokens` should be a whole number"));
}

#[test]
fn damage_never_panics() {
    [openai(), anthropic(), responses()].iter().for_each(|it| check_mutations(it.to_string()));
}

#[test]
fn bedrocks_converse_calls_keep_their_model_settings_and_replies() {
    let asked = json!({"role": "user", "content": [{"text": "Tea?"}]});
    let tool_use = json!({"toolUse": {"toolUseId": "t1", "name": "search", "input": {"q": "tea"}}});
    let reply = json!({"role": "assistant", "content": [tool_use]});
    let answer = json!({"role": "user", "content": [{"toolResult": {"toolUseId": "t1", "content": [{"text": "Assam"}]}}]});
    let exchange = |messages: Value, reply: &Value, stop: &str| {
        json!({"request": {"modelId": "amazon.nova-pro-v1:0", "messages": messages, "inferenceConfig": {"maxTokens": 9},
                           "toolConfig": {"tools": [{"toolSpec": {"name": "search"}}]}},
               "response": {"output": {"message": reply}, "stopReason": stop, "usage": {"inputTokens": 20, "outputTokens": 9}}})
    };
    let last = json!({"role": "assistant", "content": [{"text": "It is As"}]});
    let log = json!([
        exchange(json!([asked]), &reply, "tool_use"),
        exchange(json!([asked, reply, answer]), &last, "max_tokens")
    ]);
    let runs = read(log.to_string()).runs;
    let [run] = &runs[..] else { panic!("{} runs", runs.len()) };
    let events = json!(run.events());
    assert_eq!((run.len(), &events[2]["result"]), (4, &json!("Assam")));
    let call = &events[3];
    assert_eq!(
        (&call["model"], &call["params"]),
        (&json!("amazon.nova-pro-v1:0"), &json!({"max_tokens": 9}))
    );
    assert_eq!(
        (&call["usage"]["input_tokens"], &call["output"]["content"]),
        (&json!(20), &json!("It is As"))
    );
    assert!(call["error"].is_string() && call["tools"].is_array());
}

#[test]
fn blank_messages_are_events_like_any_other() {
    let said = |role| json!({"role": role, "content": ""});
    let runs =
        read(json!([said("user"), said("assistant"), said("user"), said("assistant")]).to_string())
            .runs;
    let kinds = Vec::from_iter(runs[0].events().iter().map(|event| event.body.kind()));
    assert_eq!(kinds, ["message", "model_call", "message", "model_call"]);
}

#[test]
fn bedrocks_invocation_log_is_one_run_with_its_model_and_usage() {
    let (asked, cached) =
        (json!({"text": "Stock of A?"}), json!({"cachePoint": {"type": "default"}}));
    let call = json!({"role": "assistant", "content": [{"toolUse": {"toolUseId": "t", "name": "stock", "input": {}}}]});
    let answer = json!({"toolResult": {"toolUseId": "t", "content": [{"text": "3"}]}});
    let invocation = |messages: Value, reply: &Value| {
        let usage = json!({"inputTokens": 10, "outputTokens": 2, "cacheReadInputTokens": 90});
        let record = json!({
            "schemaType": "ModelInvocationLog", "timestamp": "2026-05-01T10:00:00Z",
            "modelId": "arn:aws:bedrock:us-east-1:1:inference-profile/us.amazon.nova-pro-v1:0",
            "input": {"inputBodyJson": {"messages": messages}},
            "output": {"outputBodyJson": {"output": {"message": reply}, "usage": usage}},
        });
        format!("{record}\n")
    };
    let first = invocation(json!([{"role": "user", "content": [asked, cached]}]), &call);
    let second = invocation(
        json!([{"role": "user", "content": [asked]}, call, {"role": "user", "content": [answer, cached]}]),
        &json!({"role": "assistant", "content": [{"text": "Three."}]}),
    );
    let imported = read(first + &second + r#"{"schemaType": "ModelInvocationLog", "input": 1}"#);
    let [run] = &imported.runs[..] else { panic!("{} runs", imported.runs.len()) };
    let kinds: Vec<_> = run.events().iter().map(|event| event.body.kind()).collect();
    assert_eq!(kinds, ["message", "model_call", "tool_call", "model_call"]);
    let last = run.events()[3].model_call().unwrap();
    assert_eq!(
        (last.model.as_deref(), last.usage.input_tokens),
        (Some("us.amazon.nova-pro-v1:0"), Some(100))
    );
    assert_eq!(run.header.task.as_deref(), Some("Stock of A?"));
    assert_eq!((imported.problems.len(), run.records.unknown["invocation"]), (1, 1));
}

#[test]
fn a_failure_without_words_is_still_one_when_it_is_written_and_read_back() {
    let call = json!({"type": "tool_use", "id": "t", "name": "sh", "input": {}});
    let answer =
        json!({"type": "tool_result", "tool_use_id": "t", "content": "", "is_error": true});
    let messages =
        json!([{"role": "assistant", "content": [call]}, {"role": "user", "content": [answer]}]);
    let written = json!(read(messages.to_string()).runs[0].events()[1]);
    assert!(read(written.to_string()).runs[0].events()[0].tool_call().unwrap().failed());
}
