//! Requests, replies and streams survive translation among the three APIs.

use loopscope_trace::{ChatMessage, Reasoning, Role, ToolRequest, Usage};
use loopscope_wire::{
    Adaptation, Api, Incoming, Reply, ReplyStream, Request, StreamWriter, infer_tools, read_tools,
};
use serde_json::{Value, json};

const APIS: [Api; 3] = [Api::OpenAi, Api::Anthropic, Api::Responses];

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

fn read_back(api: Api, body: &Value) -> Request {
    let sent = Incoming::parse(api, body.to_string().as_bytes()).expect("an object");
    Request {
        messages: sent.prompt().into_iter().chain(sent.messages()).collect(),
        tools: read_tools(&sent.tools().unwrap_or_default()),
        params: sent.params(),
        ..Request::default()
    }
}

fn collect(events: &str) -> Value {
    let mut stream = ReplyStream::default();
    for data in events.lines().filter_map(|line| line.strip_prefix("data: ")) {
        stream.push(data).expect("a good event");
    }
    assert!(stream.is_over());
    stream.into_body()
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
    let expected = original.encode(Api::OpenAi, "m").body;
    for (first, second) in APIS.into_iter().flat_map(|first| APIS.map(|second| (first, second))) {
        let once = read_back(first, &original.encode(first, "m").body);
        let twice = read_back(second, &once.encode(second, "m").body);
        let meanings =
            |it: &Request| it.messages.messages().iter().map(|m| m.meaning()).collect::<Vec<_>>();
        assert_eq!(meanings(&twice), meanings(&original), "{first:?} to {second:?}");
        let body = twice.encode(Api::OpenAi, "m").body;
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
    for api in APIS {
        let body = reply.to_body(api, "m", "1");
        let mut writer = StreamWriter::new(api, "m", "1");
        let in_pieces = writer.text("Let ") + &writer.text("me ") + &writer.finish(&body, true);
        for body in [collect(&in_pieces), collect(&StreamWriter::whole(api, &body, true)), body] {
            let read = Reply::read(&body).unwrap();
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
    assert_eq!(collect(&StreamWriter::whole(Api::Anthropic, &body, true)), body);
}

#[test]
fn an_error_inside_a_stream_is_a_failure() {
    for api in APIS {
        let event = StreamWriter::new(api, "m", "1").fail("Gone.");
        let data = event.lines().find_map(|line| line.strip_prefix("data: ")).unwrap();
        assert_eq!(ReplyStream::default().push(data).unwrap_err().message, "Gone.");
    }
}

#[test]
fn an_item_that_is_no_object_is_passed_over() {
    let item = json!({"type": "response.output_item.done", "item": "odd"});
    let delta = json!({"type": "content_block_delta", "delta": {"text": "a"}});
    let body = collect(&format!("data: {item}\ndata: {delta}\ndata: [DONE]"));
    assert_eq!(body["output"], json!([]));
}

#[test]
fn calls_that_all_have_index_zero_stay_apart() {
    let piece = |id: &str| {
        let call = json!({"index": 0, "id": id, "function": {"name": "find", "arguments": "{}"}});
        format!("data: {}\n", json!({"choices": [{"delta": {"tool_calls": [call]}}]}))
    };
    let body = collect(&(piece("") + &piece("") + "data: [DONE]"));
    assert_eq!(Reply::read(&body).unwrap().message.tool_calls.len(), 2);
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
        request(messages, json!({"seed": 1, "base_url": "x"})).encode(Api::Anthropic, "m");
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
