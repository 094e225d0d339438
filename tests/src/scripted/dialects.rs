//! A scripted reply in each API's shape. Every reply counts 100 tokens in and 10 out.

use serde_json::{Value, json};

use super::{Asked, Say};

/// The whole body, and the same as server-sent events.
pub(super) fn reply(asked: &Asked, say: &Say) -> (Value, Vec<String>) {
    let named = |(whole, events): (Value, Vec<Value>)| {
        let write = |event: &Value| {
            format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap_or_default())
        };
        (whole, events.iter().map(write).collect())
    };
    match asked.path.rsplit('/').next() {
        Some("messages") => named(anthropic(asked, say)),
        Some("responses") => named(responses(asked, say)),
        _ => chat(asked, say),
    }
}

fn halves(args: &Value) -> [String; 2] {
    let text: Vec<char> = args.to_string().chars().collect();
    let (first, second) = text.split_at(text.len() / 2);
    [first.iter().collect(), second.iter().collect()]
}

fn chat(asked: &Asked, say: &Say) -> (Value, Vec<String>) {
    let mut message =
        json!({"role": "assistant", "content": Some(&say.text).filter(|it| !it.is_empty())});
    let mut deltas = vec![json!({"role": "assistant"})];
    deltas.extend(say.text.split_inclusive(' ').map(|word| json!({"content": word})));
    let mut calls = Vec::new();
    for (index, (name, args)) in say.calls.iter().enumerate() {
        let id = format!("call_{}_{index}", asked.number);
        let [first, second] = halves(args);
        let function = json!({"name": name, "arguments": first});
        let start = json!({"index": index, "id": id, "type": "function", "function": function});
        deltas.push(json!({"tool_calls": [start]}));
        deltas.push(json!({"tool_calls": [{"index": index, "function": {"arguments": second}}]}));
        let function = json!({"name": name, "arguments": args.to_string()});
        calls.push(json!({"id": id, "type": "function", "function": function}));
    }
    let stop = if calls.is_empty() { "stop" } else { "tool_calls" };
    if !calls.is_empty() {
        message["tool_calls"] = calls.into();
    }
    let usage = json!({"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110});
    let envelope = |object: &str, choices: Value, usage: &Value| {
        json!({"id": format!("chatcmpl-{}", asked.number), "object": object, "created": 1,
               "model": asked.model(), "choices": choices, "usage": usage})
    };
    let chunk =
        |choices, usage| format!("data: {}\n\n", envelope("chat.completion.chunk", choices, usage));
    let mut events: Vec<_> =
        deltas.iter().map(|it| chunk(json!([{"index": 0, "delta": it}]), &Value::Null)).collect();
    events.push(chunk(json!([{"index": 0, "delta": {}, "finish_reason": stop}]), &Value::Null));
    if asked.body["stream_options"]["include_usage"] == true {
        events.push(chunk(json!([]), &usage));
    }
    events.push("data: [DONE]\n\n".into());
    let choices = json!([{"index": 0, "message": message, "finish_reason": stop}]);
    (envelope("chat.completion", choices, &usage), events)
}

fn anthropic(asked: &Asked, say: &Say) -> (Value, Vec<Value>) {
    let mut message = json!({"id": format!("msg_{}", asked.number), "type": "message",
        "role": "assistant", "model": asked.model(), "content": [], "stop_reason": null,
        "usage": {"input_tokens": 100, "output_tokens": 1}});
    let mut events = vec![json!({"type": "message_start", "message": message})];
    let mut content = Vec::new();
    let mut add = |start: Value, deltas: Vec<Value>, whole: Value| {
        let index = content.len();
        events.push(json!({"type": "content_block_start", "index": index, "content_block": start}));
        for delta in deltas {
            events.push(json!({"type": "content_block_delta", "index": index, "delta": delta}));
        }
        events.push(json!({"type": "content_block_stop", "index": index}));
        content.push(whole);
    };
    if !say.text.is_empty() {
        let words =
            say.text.split_inclusive(' ').map(|it| json!({"type": "text_delta", "text": it}));
        let block = |text: &str| json!({"type": "text", "text": text});
        add(block(""), words.collect(), block(&say.text));
    }
    for (index, (name, args)) in say.calls.iter().enumerate() {
        let id = format!("toolu_{}_{index}", asked.number);
        let block =
            |input: &Value| json!({"type": "tool_use", "id": id, "name": name, "input": input});
        let pieces = halves(args).map(|it| json!({"type": "input_json_delta", "partial_json": it}));
        add(block(&json!({})), pieces.into(), block(args));
    }
    let stop = if say.calls.is_empty() { "end_turn" } else { "tool_use" };
    let usage = json!({"output_tokens": 10});
    events.push(json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage}));
    events.push(json!({"type": "message_stop"}));
    message["content"] = content.into();
    message["stop_reason"] = stop.into();
    message["usage"]["output_tokens"] = 10.into();
    (message, events)
}

fn responses(asked: &Asked, say: &Say) -> (Value, Vec<Value>) {
    let number = asked.number;
    let mut response = json!({"id": format!("resp_{number}"), "object": "response",
        "created_at": 1, "model": asked.model(), "status": "in_progress", "output": [],
        "tools": [], "tool_choice": "auto", "parallel_tool_calls": true});
    let mut events = vec![json!({"type": "response.created", "response": response})];
    let mut output = Vec::new();
    if !say.text.is_empty() {
        let part = json!({"type": "output_text", "text": say.text, "annotations": []});
        output.push(json!({"type": "message", "id": format!("msg_{number}"), "role": "assistant",
            "status": "completed", "content": [part]}));
        let item = json!({"type": "message", "id": format!("msg_{number}"), "content": []});
        events.push(json!({"type": "response.output_item.added", "output_index": 0, "item": item}));
        let at_part = |kind: &str, field: &str, value: Value| {
            json!({"type": kind, "item_id": item["id"], "output_index": 0, "content_index": 0,
                "logprobs": [], "sequence_number": 0, field: value})
        };
        let blank = json!({"type": "output_text", "text": ""});
        events.push(at_part("response.content_part.added", "part", blank));
        let words = say.text.split_inclusive(' ');
        events.extend(words.map(|it| at_part("response.output_text.delta", "delta", it.into())));
    }
    output.extend(say.calls.iter().enumerate().map(|(index, (name, args))| {
        json!({"type": "function_call", "id": format!("fc_{number}_{index}"), "name": name,
            "call_id": format!("call_{number}_{index}"), "arguments": args.to_string(),
            "status": "completed"})
    }));
    events.extend(output.iter().enumerate().map(|(index, item)| {
        json!({"type": "response.output_item.done", "output_index": index, "item": item})
    }));
    response["output"] = output.into();
    response["status"] = "completed".into();
    response["usage"] = json!({"input_tokens": 100, "output_tokens": 10, "total_tokens": 110,
        "input_tokens_details": {"cached_tokens": 0},
        "output_tokens_details": {"reasoning_tokens": 0}});
    events.push(json!({"type": "response.completed", "response": response}));
    (response, events)
}
