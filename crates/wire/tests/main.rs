//! Every registered API passes the same round trips, and translates to and from each other one.

use loopscope_trace::{ChatMessage, Reasoning, Role, ToolRequest, Usage};
use loopscope_wire::dialects::{self, ALL, anthropic, openai, responses};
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
    let path = request.route.split('?').next().unwrap_or_default();
    let route = dialects::route(path).expect("a known path");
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
            assert_eq!(body[field], expected[field], "{field}, {first:?} to {second:?}");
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
    assert!(dialects::route("v1/messages/count_tokens").is_none());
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
        sent.limit_output(7);
        let edited = read_back(&Incoming::parse(sent.route(), &sent.to_bytes()).unwrap());
        let texts: Vec<_> = edited.messages.messages().iter().map(|it| it.text()).collect();
        assert_eq!(
            texts,
            ["Be thorough.", "Find tea.", "Looking.", "black", "Wrap up."],
            "{api:?}"
        );
        let body = edited.encode(&openai::DIALECT, "m").body;
        assert_eq!([&body["tool_choice"], &body["max_tokens"]], [&json!("none"), &json!(7)]);
    }
}

#[test]
fn every_api_drops_a_refused_setting_once() {
    for &api in ALL {
        let mut encoded = request(vec![], json!({"temperature": 0.5})).encode(api, "m");
        assert!(!encoded.drop_refused("The `model` is unknown."), "{api:?}");
        assert!(encoded.drop_refused("Unsupported parameter: 'temperature'"), "{api:?}");
        assert!(!encoded.drop_refused("Unsupported parameter: 'temperature'"), "{api:?}");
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
