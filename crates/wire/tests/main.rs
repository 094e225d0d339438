//! Every registered API passes the same round trips, and translates to and from each other one.

use loopscope_trace::{ChatMessage, Reasoning, Role, ToolRequest, Usage};
use loopscope_wire::dialects::{self, ALL, anthropic, gemini, openai, responses};
use loopscope_wire::{
    Adaptation, CutShort, Delivery, Dialect, Encoded, Failure, FailureKind, Incoming, Reply,
    Request, StreamReader, StreamWriter, infer_tools, read_tools,
};
use serde_json::{Value, json};

fn calling(text: &str, ids: &[&str]) -> ChatMessage {
    let call = |id: &&str| ToolRequest {
        id: (*id).into(),
        name: "find".into(),
        arguments: r#"{"q":"茶"}"#.into(),
    };
    ChatMessage {
        tool_calls: ids.iter().map(call).collect(),
        ..ChatMessage::new(Role::Assistant, text)
    }
}

fn request(messages: Vec<ChatMessage>, params: Value) -> Request {
    Request {
        messages: messages.into_iter().collect(),
        tools: infer_tools([("find", &json!({"q": "tea"}))]),
        params: params.as_object().cloned().unwrap_or_default(),
        ..Request::default()
    }
}

/// What the recorder makes of a request, found by its path.
fn received(request: &Encoded) -> Incoming {
    let (path, query) = request.route.split_once('?').unwrap_or((&request.route, ""));
    let route = dialects::route(path, query).expect("a known path");
    Incoming::parse(&route, request.body.to_string().as_bytes()).expect("an object")
}

fn read_back(sent: &Incoming) -> Request {
    Request {
        messages: sent.prompt().into_iter().chain(sent.messages()).collect(),
        tools: read_tools(&sent.tools().unwrap_or_default()),
        params: sent.params(),
        ..Request::default()
    }
}

/// Reads a stream a byte at a time, which cuts every line and every character.
fn collect(api: &Dialect, events: impl AsRef<[u8]>) -> Value {
    let mut stream = StreamReader::new(api);
    for byte in events.as_ref() {
        stream.push(&[*byte], |_| {}).expect("a good event");
    }
    assert!(stream.is_complete());
    stream.into_body()
}

fn pairs() -> impl Iterator<Item = (&'static Dialect, &'static Dialect)> {
    ALL.iter().flat_map(|first| ALL.iter().map(move |second| (*first, *second)))
}

#[test]
fn a_request_means_the_same_in_every_pair_of_apis() {
    let messages = vec![
        ChatMessage::new(Role::System, "Be brief."),
        ChatMessage::new(Role::User, "Find tea."),
        calling("Looking.", &["a", "b"]),
        ChatMessage::tool_result("a", "green"),
        ChatMessage::tool_result("b", "black"),
    ];
    let schema = json!({"type": "object"});
    let format =
        json!({"type": "json_schema", "json_schema": {"name": "output", "schema": schema}});
    let params = json!({"max_tokens": 40, "tool_choice": "required", "parallel_tool_calls": false,
        "response_format": format});
    let original = request(messages, params);
    let expected = original.encode(&openai::DIALECT, "m").body;
    for (first, second) in pairs() {
        let once = read_back(&received(&original.encode(first, "m")));
        let twice = read_back(&received(&once.encode(second, "m")));
        let meanings =
            |it: &Request| it.messages.messages().iter().map(|m| m.meaning()).collect::<Vec<_>>();
        assert_eq!(meanings(&twice), meanings(&original), "{first:?} to {second:?}");
        let body = twice.encode(&openai::DIALECT, "m").body;
        for field in ["max_tokens", "tool_choice", "parallel_tool_calls", "response_format"] {
            // Gemini has no such setting.
            let is_lost =
                field == "parallel_tool_calls" && [first, second].contains(&&gemini::DIALECT);
            let expected = if is_lost { &Value::Null } else { &expected[field] };
            assert_eq!(body[field], *expected, "{field}, {first:?} to {second:?}");
        }
        let parameters = "/tools/0/function/parameters";
        assert_eq!(body.pointer(parameters), expected.pointer(parameters));
    }
}

#[test]
fn a_reply_survives_each_body_and_stream() {
    let mut reply = Reply::from(calling("Let me look.", &["a", "b"]));
    reply.usage = Usage {
        input_tokens: Some(90),
        output_tokens: Some(7),
        cache_read_tokens: Some(30),
        ..Usage::default()
    };
    for &api in ALL {
        let body = reply.to_body(api, "m", "1");
        let mut writer = StreamWriter::new(api, "m", "1");
        let in_pieces = [writer.text("Let "), writer.text("me "), writer.finish(&body, true)];
        for body in [
            collect(api, in_pieces.concat()),
            collect(api, StreamWriter::whole(api, &body, true)),
            body,
        ] {
            let read = Reply::read(api, &body).unwrap();
            assert_eq!(read.message, reply.message, "{api:?}");
            assert_eq!(Usage { cache_write_tokens: None, ..read.usage }, reply.usage, "{api:?}");
        }
    }
}

#[test]
fn a_replayed_stream_keeps_what_only_its_provider_understands() {
    let body = json!({"id": "msg_1", "role": "assistant", "stop_reason": "end_turn", "stop_sequence": null,
        "usage": {"input_tokens": 1, "output_tokens": 2}, "content": [
            {"type": "thinking", "thinking": "Hm.", "signature": "sealed"},
            {"type": "compaction", "content": "So far: tea.", "encrypted_content": "opaque"},
            {"type": "web_search_tool_result", "tool_use_id": "s", "content": []},
            {"type": "text", "text": "Done."}]});
    let api = &anthropic::DIALECT;
    assert_eq!(collect(api, StreamWriter::whole(api, &body, true)), body);
}

#[test]
fn an_error_inside_a_stream_is_a_failure() {
    for &api in ALL {
        let event = StreamWriter::new(api, "m", "1").fail("Gone.");
        assert_eq!(StreamReader::new(api).push(&event, |_| {}).unwrap_err().message, "Gone.");
    }
}

#[test]
fn an_item_that_is_no_object_is_passed_over() {
    let item = json!({"type": "response.output_item.done", "item": "odd"});
    let delta = json!({"type": "content_block_delta", "delta": {"text": "a"}});
    let body =
        collect(&responses::DIALECT, format!("data: {item}\n\ndata: {delta}\n\ndata: [DONE]\n\n"));
    assert_eq!(body["output"], json!([]));
}

#[test]
fn calls_that_all_have_index_zero_stay_apart() {
    let piece = |id: &str| {
        let call = json!({"index": 0, "id": id, "function": {"name": "find", "arguments": "{}"}});
        format!("data: {}\n\n", json!({"choices": [{"delta": {"tool_calls": [call]}}]}))
    };
    let body = collect(&openai::DIALECT, piece("") + &piece("") + "data: [DONE]\n\n");
    assert_eq!(Reply::read(&openai::DIALECT, &body).unwrap().message.tool_calls.len(), 2);
}

#[test]
fn a_loose_recording_is_made_acceptable_and_each_change_is_listed() {
    let thought =
        Reasoning { text: "Hm.".into(), signature: Some("sealed".into()), encrypted: None };
    let messages = vec![
        ChatMessage { reasoning: vec![thought], ..calling("", &["same"]) },
        calling("", &["same"]),
        ChatMessage::tool_result("same", "green"),
    ];
    let encoded =
        request(messages, json!({"seed": 1, "base_url": "x"})).encode(&anthropic::DIALECT, "m");
    assert_eq!(
        Vec::from_iter(encoded.adaptations),
        [
            Adaptation::ReasoningDropped,
            Adaptation::ParamDropped("seed".into()),
            Adaptation::ResultMissing,
            Adaptation::UserTurnAdded
        ]
    );
    let turns = &encoded.body["messages"];
    assert_ne!(turns[1]["content"][0]["id"], turns[3]["content"][0]["id"]);
    assert_eq!(turns[4]["content"][0]["content"], "green");
    assert!(!encoded.body.to_string().contains("sealed") && encoded.body.get("base_url").is_none());
}

#[test]
fn each_api_has_its_own_name_and_route() {
    for &api in ALL {
        assert_eq!(serde_json::from_value::<&Dialect>(json!(api)).unwrap(), api);
        let sent = received(&request(vec![], json!({})).encode(api, "m"));
        let streamed = Delivery::Stream { with_usage: true };
        assert_eq!((sent.api(), sent.model(), sent.delivery()), (api, "m", streamed));
        let (name, value) = api.auth.header("k");
        assert_eq!(api.auth.key(|it| (it == name).then(|| value.clone())).unwrap(), "k");
    }
    // Settings and stored runs hold these names.
    let stored = [&openai::DIALECT, &anthropic::DIALECT, &responses::DIALECT];
    assert_eq!(json!(stored), json!(["openai", "anthropic", "responses"]));
    let unknown = serde_json::from_value::<&Dialect>(json!("antropic")).unwrap_err().to_string();
    assert!(unknown.starts_with("unknown API `antropic`, expected one of `openai`, `anthropic`"));
    assert!(dialects::route("v1/messages/count_tokens", "").is_none());
}

#[test]
fn every_edit_works_in_every_api() {
    let messages = vec![
        ChatMessage::new(Role::System, "Be brief."),
        ChatMessage::new(Role::User, "Find tea."),
        calling("Looking.", &["a"]),
        ChatMessage::tool_result("a", "green"),
    ];
    for &api in ALL {
        let mut sent = received(&request(messages.clone(), json!({})).encode(api, "m"));
        sent.set_prompt("Be thorough.");
        sent.rewrite(&|text: &str| (text == "green").then(|| "black".into()));
        sent.remind("Wrap up.");
        sent.forbid_tools();
        sent.limit_output(70);
        let edited = read_back(&sent);
        let texts: Vec<_> = edited.messages.messages().iter().map(|it| it.text()).collect();
        assert_eq!(
            texts,
            ["Be thorough.", "Find tea.", "Looking.", "black", "Wrap up."],
            "{api:?}"
        );
        let body = edited.encode(&openai::DIALECT, "m").body;
        assert_eq!([&body["tool_choice"], &body["max_tokens"]], [&json!("none"), &json!(70)]);
    }
}

#[test]
fn every_api_drops_a_refused_setting_once() {
    for &api in ALL {
        let mut encoded = request(vec![], json!({"temperature": 0.5})).encode(api, "m");
        assert!(!encoded.repair("The `model` is unknown."), "{api:?}");
        assert!(encoded.repair("Unsupported parameter: 'temperature'"), "{api:?}");
        assert!(!encoded.repair("Unsupported parameter: 'temperature'"), "{api:?}");
        assert!(encoded.adaptations.contains(&Adaptation::ParamDropped("temperature".into())));
        assert!(!encoded.body.to_string().contains("temperature"));
    }
}

#[test]
fn errors_and_cut_replies_survive_every_api() {
    for &api in ALL {
        for (status, kind) in [(400, FailureKind::Permanent), (502, FailureKind::Retryable)] {
            let read = Failure::from_status(status, &api.error_body(status, "No.").to_string());
            assert_eq!(read, Failure { kind, message: "No.".into() }, "{api:?}");
        }
        for why in [CutShort::TokenLimit, CutShort::Filter] {
            let reply = Reply { cut_short: Some(why), ..calling("Half", &[]).into() };
            let body = collect(api, StreamWriter::whole(api, &reply.to_body(api, "m", "1"), true));
            assert_eq!(Reply::read(api, &body).unwrap().cut_short, Some(why), "{api:?}");
        }
    }
}

#[test]
fn a_reply_in_another_api_is_an_error_and_not_an_empty_reply() {
    let reply = Reply::from(calling("Hello.", &[]));
    let bodies = pairs().map(|(theirs, ours)| (theirs, reply.to_body(theirs, "m", "1"), ours));
    // Two APIs may share the shape of their replies.
    for (theirs, body, ours) in bodies.filter(|it| it.1 != reply.to_body(it.2, "m", "1")) {
        let mut stream = StreamReader::new(ours);
        stream.push(&StreamWriter::whole(theirs, &body, true), |text| panic!("{text}")).unwrap();
        for body in [stream.into_body(), body] {
            let error = Reply::read(ours, &body).unwrap_err().message;
            assert!(error.contains(ours.name), "{theirs:?} as {ours:?}: {error}");
        }
    }
}

#[test]
fn a_stream_reads_the_same_with_a_byte_order_mark_comments_crlf_or_a_bad_byte() {
    let chunk = |text: &str| json!({"choices": [{"delta": {"content": text}}]});
    let stream = format!(
        "\u{feff}data:{}\r\n\r\n: keep-alive\r\n\r\ndata: {}\n\ndata: [DONE]\n\n",
        chunk("茶"),
        chunk("~")
    );
    let bytes: Vec<u8> = stream.bytes().map(|it| if it == b'~' { 0xff } else { it }).collect();
    let api = &openai::DIALECT;
    assert_eq!(Reply::read(api, &collect(api, bytes)).unwrap().message.text(), "茶\u{fffd}");
}

#[test]
fn an_output_limit_is_lowered_to_what_each_kind_of_error_allows() {
    for (error, allowed) in [
        (
            "max_tokens is too large: 90000. This model supports at most 16384 completion tokens",
            Some(16_384),
        ),
        (
            "max_tokens: 90000 > 8192, which is the maximum for claude-3-5-haiku-20241022",
            Some(8192),
        ),
        ("Invalid max_tokens value, the valid range of max_tokens is [1, 8192]", Some(8192)),
        (
            "a maxOutputTokens value of 90000 but the range is from 1 (inclusive) to 65537 (exclusive).",
            Some(65_536),
        ),
        (
            "input length and `max_tokens` exceed context limit: 190000 + 90000 > 200000, decrease it",
            Some(10_000),
        ),
        (
            "'max_tokens' is too large. The maximum context length is 8192 (90000 > 8192 - 192).",
            Some(8000),
        ),
        ("prompt is too long: 80000 tokens > 64000 maximum", None),
        ("max_tokens must be a positive integer", None),
    ] {
        for &api in ALL {
            let mut encoded = request(vec![], json!({"max_tokens": 90_000})).encode(api, "m");
            assert_eq!(encoded.repair(error), allowed.is_some(), "{api:?}: {error}");
            let body = read_back(&received(&encoded)).encode(&openai::DIALECT, "m").body;
            assert_eq!(body["max_tokens"], allowed.unwrap_or(90_000), "{api:?}: {error}");
        }
    }
}

#[test]
fn claude_gets_the_output_limit_of_its_model_and_the_cache() {
    for (model, limit) in [
        ("claude-3-haiku-20240307", 4096),
        ("claude-3-5-haiku-latest", 8192),
        ("claude-opus-4-1", 32_000),
        ("claude-sonnet-4-20250514", 32_000),
        ("claude-haiku-4-5", 64_000),
        ("claude-opus-5-6", 128_000),
    ] {
        let body = request(vec![], json!({})).encode(&anthropic::DIALECT, model).body;
        assert_eq!(
            json!([body["max_tokens"], body["cache_control"]["type"]]),
            json!([limit, "ephemeral"])
        );
    }
    let one_off = Request { is_one_off: true, ..Request::default() };
    assert!(one_off.encode(&anthropic::DIALECT, "m").body.get("cache_control").is_none());
}

#[test]
fn bound_thinking_is_dropped_by_the_server_or_else_by_us() {
    let bound =
        "Invalid `signature` in `thinking` block. The block is bound to a different conversation.";
    let sent = |thinking: Value| {
        let blocks = json!([{"type": "thinking", "thinking": "Hm.", "signature": "s"}, {"type": "text", "text": "Hi."}]);
        let body =
            json!({"thinking": thinking, "messages": [{"role": "assistant", "content": blocks}]});
        let route = dialects::route("v1/messages", "").unwrap();
        Incoming::parse(&route, body.to_string().as_bytes()).unwrap().into_outgoing()
    };
    let has_thought = |request: &Encoded| request.body.to_string().contains("Hm.");
    let mut adaptive = sent(Value::Null);
    assert!(
        adaptive.repair_reasoning(bound)
            && has_thought(&adaptive)
            && adaptive.beta_header().is_some()
    );
    assert!(adaptive.repair_reasoning("thinking.block_binding: Extra inputs are not permitted"));
    assert!(!has_thought(&adaptive) && adaptive.beta_header().is_none());
    let mut manual = sent(json!({"type": "enabled", "budget_tokens": 2000}));
    assert!(
        manual.repair_reasoning(bound) && !has_thought(&manual) && !manual.repair_reasoning(bound)
    );
}

#[test]
fn tools_that_the_program_runs_become_functions_and_the_others_are_named() {
    let function = json!({"type": "function", "name": "find", "parameters": {"type": "object"}});
    let offered = json!([
        {"type": "bash_20250124", "name": "bash"},
        {"type": "custom", "name": "exec", "description": "Runs a script."},
        {"type": "namespace", "name": "shop", "tools": [function]},
        {"type": "namespace", "name": "mail", "tools": [function]},
        {"type": "web_search"},
        {"googleSearch": {}, "functionDeclarations": [{"name": "a.b", "parameters": {"type": "OBJECT"}}]},
    ]);
    let tools = read_tools(&offered);
    assert_eq!(Vec::from_iter(tools.iter().map(|it| &*it.name)), ["bash", "exec", "find", "a.b"]);
    assert_eq!(tools[3].to_openai()["function"]["parameters"]["type"], "object");
    assert_eq!(
        loopscope_wire::unportable_tools(&offered),
        ["mail.find", "web_search", "googleSearch"]
    );

    let mut reply = Reply::from(calling("", &["a", "b", "c"]));
    let calls = &mut reply.message.tool_calls;
    (calls[0].name, calls[0].arguments) = ("exec".into(), r#"{"input":"run()"}"#.into());
    calls[2].name = "a_b".into();
    let output = &reply.to_body_for(&responses::DIALECT, "m", "1", &offered)["output"];
    assert_eq!(
        json!([output[0]["type"], output[0]["input"], output[1]["namespace"], output[2]["name"]]),
        json!(["custom_tool_call", "run()", "shop", "a.b"])
    );
}

#[test]
fn context_that_only_the_server_has_is_flagged() {
    for (path, body) in [
        ("v1/messages", json!({"thread": {"type": "continue", "previous_message_id": "m"}})),
        ("v1/responses", json!({"input": [{"type": "item_reference", "id": "msg_1"}]})),
        ("v1beta/models/m:generateContent", json!({"cachedContent": "cachedContents/1"})),
    ] {
        let route = dialects::route(path, "").unwrap();
        assert!(
            Incoming::parse(&route, body.to_string().as_bytes()).unwrap().uses_stored_context()
        );
    }
}

#[test]
fn a_models_name_cannot_lead_to_another_path() {
    let route = request(vec![], json!({})).encode(&gemini::DIALECT, "../../files?x=#").route;
    assert_eq!(route, "models/..%2F..%2Ffiles%3Fx%3D%23:streamGenerateContent?alt=sse");
}

#[test]
fn the_cause_behind_openrouter_and_googles_wait_are_read() {
    let inner = json!({"error": {"message": "No signature."}}).to_string();
    let body = json!({"error": {"message": "Provider returned error", "metadata": {"raw": inner}}});
    let message = Failure::from_status(400, &body.to_string()).message;
    assert_eq!(message, "Provider returned error: No signature.");
    let body = json!({"error": {"details": [{"violations": []}, {"retryDelay": "37s"}]}});
    assert_eq!(Failure::retry_delay(&body.to_string()).unwrap().as_secs(), 37);
}

#[test]
fn tools_in_an_item_of_the_input_are_tools_and_outlast_a_new_prompt() {
    let tools = json!([{"type": "custom", "name": "exec"}]);
    let body = json!({"input": [{"type": "additional_tools", "role": "developer", "tools": tools},
        {"role": "developer", "content": "Be brief."}, {"role": "user", "content": "Hi."}]});
    let route = dialects::route("v1/responses", "").unwrap();
    let mut sent = Incoming::parse(&route, body.to_string().as_bytes()).unwrap();
    sent.set_prompt("Be thorough.");
    assert_eq!((sent.tools(), sent.messages().len()), (Some(tools), 1));
}
