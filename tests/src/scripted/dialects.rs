//! A scripted reply in each API's shape. Every reply counts 100 tokens in and 10 out.

use serde_json::{Value, json};

use super::{Api, Asked, Say, Stop, rules};

/// The whole body, and the same as server-sent events.
pub(super) fn reply(asked: &Asked, say: &Say) -> (Value, Vec<String>) {
    let named = |(whole, events): (Value, Vec<Value>)| {
        let write = |event: &Value| {
            format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap_or_default())
        };
        (whole, events.iter().map(write).collect())
    };
    match asked.api() {
        Api::Anthropic => named(anthropic(asked, say)),
        Api::Responses => named(responses(asked, say)),
        Api::Gemini => gemini(asked, say),
        Api::Chat => chat(asked, say),
    }
}

/// Picks an API's word for a reply that is cut, is filtered, calls tools, or is simply over.
fn stop_reason(say: &Say, [cut, filtered, calls, over]: [&'static str; 4]) -> &'static str {
    match say.stop {
        Some(Stop::TokenLimit) => cut,
        Some(Stop::Filter) => filtered,
        None if say.calls.is_empty() => over,
        None => calls,
    }
}

fn gemini(asked: &Asked, say: &Say) -> (Value, Vec<String>) {
    let thought = say.thought.iter().map(|thought| json!({"text": thought, "thought": true}));
    let calls = say.calls.iter().enumerate().map(|(index, (name, args))| {
        let mut part = json!({"functionCall": {"name": name, "args": args}});
        if index == 0 {
            part["thoughtSignature"] = rules::GEMINI_SIGNATURE.into();
        }
        part
    });
    let body = |parts: Vec<Value>, is_last: bool| {
        let mut body = json!({"candidates": [{"content": {"role": "model", "parts": parts}, "index": 0}],
            "usageMetadata": {"promptTokenCount": 100}, "modelVersion": asked.model()});
        if is_last {
            let stop = stop_reason(say, ["MAX_TOKENS", "SAFETY", "STOP", "STOP"]);
            body["candidates"][0]["finishReason"] = stop.into();
            body["usageMetadata"] = json!({"promptTokenCount": 100, "candidatesTokenCount": 6,
                "thoughtsTokenCount": 4, "totalTokenCount": 110});
        }
        body
    };
    let words = say.text.split_inclusive(' ').map(|word| json!({"text": word}));
    let mut chunks: Vec<_> = thought.clone().chain(words).map(|it| body(vec![it], false)).collect();
    chunks.extend((!say.calls.is_empty()).then(|| body(calls.clone().collect(), false)));
    chunks.push(body(vec![json!({"text": ""})], true));
    let text = (!say.text.is_empty()).then(|| json!({"text": say.text}));
    let events = chunks.iter().map(|chunk| format!("data: {chunk}\r\n\r\n")).collect();
    (body(thought.chain(text).chain(calls).collect(), true), events)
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
    if let Some(thought) = &say.thought {
        // OpenRouter's models have their maker in their names.
        let (field, value) = if asked.model().contains('/') {
            let id = format!("call_{}_0", asked.number);
            let signed =
                json!({"type": "reasoning.encrypted", "data": rules::GEMINI_SIGNATURE, "id": id});
            ("reasoning_details", json!([signed]))
        } else {
            ("reasoning_content", json!(thought))
        };
        deltas.push(json!({field: value}));
        message[field] = value;
    }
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
    let stop = stop_reason(say, ["length", "content_filter", "tool_calls", "stop"]);
    if !calls.is_empty() {
        message["tool_calls"] = calls.into();
    }
    let input = say.input_tokens.unwrap_or(100);
    let usage =
        json!({"prompt_tokens": input, "completion_tokens": 10, "total_tokens": input + 10});
    // Azure answers with the model behind a deployment.
    let model =
        if asked.path.starts_with("/openai/") { "gpt-4o-2024-11-20" } else { asked.model() };
    let envelope = |object: &str, choices: Value, usage: &Value| {
        json!({"id": format!("chatcmpl-{}", asked.number), "object": object, "created": 1,
               "model": model, "choices": choices, "usage": usage})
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
    if let Some(thought) = &say.thought {
        let signature = rules::claude_signature(asked, asked.messages().len());
        let deltas = vec![
            json!({"type": "thinking_delta", "thinking": thought}),
            json!({"type": "signature_delta", "signature": signature}),
        ];
        let start = json!({"type": "thinking", "thinking": "", "signature": ""});
        add(
            start,
            deltas,
            json!({"type": "thinking", "thinking": thought, "signature": signature}),
        );
    }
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
    let stop = stop_reason(say, ["max_tokens", "refusal", "tool_use", "end_turn"]);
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
    let reasoning = say.thought.iter().map(|thought| {
        json!({"type": "reasoning", "id": format!("rs_{number}"), "encrypted_content": format!("sealed for {}", asked.model()),
            "summary": [{"type": "summary_text", "text": thought}]})
    });
    let message = (!say.text.is_empty()).then(|| {
        let part = json!({"type": "output_text", "text": say.text, "annotations": []});
        let mut message = json!({"type": "message", "id": format!("msg_{number}"), "role": "assistant",
            "status": "completed", "content": [part]});
        if say.thought.is_some() {
            message["phase"] = if say.calls.is_empty() { "final_answer" } else { "commentary" }.into();
        }
        message
    });
    let calls = say.calls.iter().enumerate().map(|(index, (name, args))| {
        let mut call = json!({"type": "function_call", "id": format!("fc_{number}_{index}"), "name": name,
            "call_id": format!("call_{number}_{index}"), "status": "completed"});
        match args.as_str() {
            // A custom tool takes bare text.
            Some(text) => (call["type"], call["input"]) = ("custom_tool_call".into(), text.into()),
            None => call["arguments"] = args.to_string().into(),
        }
        call
    });
    let output: Vec<Value> = reasoning.chain(message).chain(calls).collect();
    for (index, item) in output.iter().enumerate() {
        let at_item =
            |kind: &str, item: &Value| json!({"type": kind, "output_index": index, "item": item});
        if item["type"] == "message" {
            let blank =
                json!({"type": "message", "id": item["id"], "role": "assistant", "content": []});
            events.push(at_item("response.output_item.added", &blank));
            let at_part = |kind: &str, field: &str, value: Value| {
                json!({"type": kind, "item_id": item["id"], "output_index": index, "content_index": 0,
                    "logprobs": [], "sequence_number": 0, field: value})
            };
            let blank = json!({"type": "output_text", "text": ""});
            events.push(at_part("response.content_part.added", "part", blank));
            let words = say.text.split_inclusive(' ');
            events
                .extend(words.map(|it| at_part("response.output_text.delta", "delta", it.into())));
        } else {
            events.push(at_item("response.output_item.added", item));
        }
        events.push(at_item("response.output_item.done", item));
    }
    response["output"] = output.into();
    let status = stop_reason(say, ["incomplete", "incomplete", "completed", "completed"]);
    response["status"] = status.into();
    if say.stop.is_some() {
        let reason = stop_reason(say, ["max_output_tokens", "content_filter", "", ""]);
        response["incomplete_details"] = json!({"reason": reason});
    }
    response["usage"] = json!({"input_tokens": 100, "output_tokens": 10, "total_tokens": 110,
        "input_tokens_details": {"cached_tokens": 0},
        "output_tokens_details": {"reasoning_tokens": 0}});
    events.push(json!({"type": format!("response.{status}"), "response": response}));
    (response, events)
}
