//! Recorded programs, nudged and forked, against the rules of today's providers.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use loopscope_tests::{Asked, Say, ScriptedModel};
use serde_json::{Value, json};

use crate::bench::{Bench, id, of_type};

/// Looks three times, and thinks before each.
fn scout(asked: &Asked) -> Say {
    let looks =
        asked.texts().iter().filter(|it| it.contains("A tree.") || it.contains("Saw ")).count();
    let tool = &asked.body["tools"][0];
    let args = match (tool["type"] == "custom", tool["input_schema"]["properties"].get("input")) {
        (true, _) => json!("north"),
        (_, Some(_)) => json!({"input": "south"}),
        _ => json!({}),
    };
    if looks < 3 {
        Say::text("I will look.").and_call("look", args).thinking("Where?")
    } else {
        Say::text("Done.")
    }
}

fn start() -> Bench {
    let bench = Bench::start(scout);
    bench.sandbox.file("agent.py", include_str!("../programs/requests_agent.py"));
    bench
}

fn record(bench: &Bench, args: &[&str]) -> String {
    id(&bench.json(&[&["record", "--", "python3", "agent.py"], args].concat()))
}

fn last(bench: &Bench) -> Asked {
    bench.model.asked().pop().unwrap()
}

fn blockers(bench: &Bench, run: &str, args: &[&str]) -> String {
    let output = bench
        .command(&[&["--json", "fork", run, "--at", "1", "--dry-run"], args].concat())
        .output();
    serde_json::from_slice::<Value>(&output.unwrap().stdout).unwrap()["blockers"].to_string()
}

#[test]
fn nudges_and_new_prompts_survive_thinking_that_is_bound_to_its_conversation() {
    let bench = start();
    let run = record(&bench, &["claude", "claude-opus-5-6"]);
    assert_eq!(bench.fork(&run, 1, &[])["status"], "succeeded");
    assert_eq!(bench.model.refused(), [""; 0]);

    let (fork, said) =
        bench.talk(&["fork", &run, "--yes", "--at", "1", "--prompt", "scout=Be quick."]);
    assert!(fork["status"] == "succeeded" && said.contains("refused earlier reasoning"), "{said}");
    assert_eq!((bench.model.refused().len(), &fork["model_calls"]), (1, &json!(3)));
    assert!(last(&bench).header("anthropic-beta").starts_with("own-beta,thinking-binding"));

    let nudge =
        ["record", "--brake", "same_call=2", "--on-brake", "nudge", "--", "python3", "agent.py"];
    let manual = r#"{"thinking": {"type": "enabled", "budget_tokens": 2000}}"#;
    for (fields, refused) in [("{}", 2), (manual, 3)] {
        let run = bench.json(&[&nudge[..], &["claude", "claude-opus-5-6", fields]].concat());
        assert_eq!((&run["status"], bench.model.refused().len()), (&json!("succeeded"), refused));
    }
}

#[test]
fn another_model_of_the_same_provider_keeps_the_programs_tools_headers_and_token() {
    let mut bench = start();
    bench.env.remove("ANTHROPIC_API_KEY");
    let tools = json!([{"type": "bash_20250124", "name": "bash"}, {"type": "web_search_20250305", "name": "web_search"}]);
    let run = record(
        &bench,
        &["claude", "claude-opus-4-6", &json!({"tools": tools, "max_tokens": 100_000}).to_string()],
    );
    let fork = bench.fork(&run, 1, &["--model", "claude-haiku-4-5"]);
    assert_eq!(json!([fork["status"], fork["models"]]), json!(["succeeded", ["claude-haiku-4-5"]]));
    let asked = last(&bench);
    assert_eq!(json!([asked.body["tools"], asked.body["max_tokens"]]), json!([tools, 64_000]));
    let headers = ["authorization", "x-api-key", "anthropic-beta"].map(|it| asked.header(it));
    assert_eq!(headers, ["Bearer program-token-0123456789", "", "own-beta"]);

    let other = ["--model", "openai/new"];
    assert!(blockers(&bench, &run, &other).contains("own tools (web_search)"));
    let (_, said) =
        bench.talk(&[&["fork", &run, "--yes", "--at", "1", "--drop-tools"][..], &other].concat());
    assert!(
        said.contains("is not offered these tools, which the parent had: web_search"),
        "{said}"
    );
    let tools = &last(&bench).body["tools"];
    assert_eq!(json!([tools[0]["function"]["name"], tools[1]]), json!(["bash", null]));
}

#[test]
fn a_chat_program_moves_to_deepseek_and_openrouter_with_their_reasoning() {
    let mut bench = start();
    let url = bench.model.url().to_owned();
    bench.set("DEEPSEEK_BASE_URL", &url);
    bench.set("OPENROUTER_BASE_URL", &url);
    let run = record(&bench, &["claude", "claude-opus-4-6"]);
    bench.fork(&run, 1, &["--model", "deepseek-v4-pro"]);
    let thoughts: Vec<_> = last(&bench)
        .messages()
        .iter()
        .filter_map(|it| it.get("reasoning_content").cloned())
        .collect();
    assert_eq!(thoughts, ["", "Where?", "Where?"]);
    bench.fork(&run, 1, &["--model", "openrouter/google/gemini-3-pro"]);
    let signed: Vec<_> = last(&bench)
        .messages()
        .iter()
        .filter_map(|it| it.pointer("/reasoning_details/0/data").cloned())
        .collect();
    assert_eq!(signed, ["skip_thought_signature_validator", "c2lnbmVk", "c2lnbmVk"]);
    assert_eq!(bench.model.refused(), [""; 0]);
}

/// LiteLLM stays on chat completions once it sees any address but OpenAI's.
#[test]
fn tools_for_a_model_that_needs_responses_are_sent_there_if_our_address_is_the_cause() {
    let mut bench = start();
    let (_, said) = bench.failure(&["record", "--", "python3", "agent.py", "chat", "gpt-5.6"]);
    assert!(
        said.contains("HTTP Error 400"),
        "with its own address, it fails as it would alone: {said}"
    );

    let address = bench.env.remove("OPENAI_BASE_URL").unwrap();
    bench.sandbox.file("home/config.toml", format!("[providers.openai]\nbase_url = '{address}'"));
    let run = record(&bench, &["chat", "gpt-5.6"]);
    let asked = last(&bench);
    assert_eq!([&*asked.path, asked.header("openai-project")], ["/v1/responses", "tea"]);
    assert_eq!(asked.body.to_string().matches("sealed for gpt-5.6").count(), 3);
    assert_eq!(bench.fork(&run, 4, &[])["model_calls"], 0);
    assert_eq!(bench.fork(&run, 2, &["--model", "gpt-6-sol"])["status"], "succeeded");
}

#[test]
fn items_that_are_named_by_id_and_custom_tools_reach_every_model() {
    let bench = start();
    let run = record(&bench, &["references", "gpt-5.6"]);
    assert!(!Value::from(bench.events(&run)).to_string().contains("item_reference"));
    assert_eq!(bench.fork(&run, 1, &["--model", "anthropic/new"])["model_calls"], 3);
    let expected =
        "Look around.|I will look.|Saw north|I will look.|Saw south|I will look.|Saw south";
    assert_eq!(last(&bench).texts().join("|"), expected);
    // The recorded reasoning is for another model.
    assert_eq!(bench.fork(&run, 1, &["--model", "gpt-6-sol"])["status"], "succeeded");
}

#[test]
fn context_that_a_fork_cannot_carry_blocks_it() {
    let bench = Bench::replying([Say::text("Done.")]);
    bench.sandbox.file("agent.py", include_str!("../programs/requests_agent.py"));
    let blocked = |fields: &str, args: &[&str]| {
        let run = record(&bench, &["references", "gpt-4o", fields]);
        let fork = [&["--json", "fork", &run, "--at", "0", "--dry-run"], args].concat();
        serde_json::from_slice::<Value>(&bench.command(&fork).output().unwrap().stdout).unwrap()["blockers"].to_string()
    };
    assert!(blocked(r#"{"conversation": "conv_mine"}"#, &[]).contains("a fork would change that"));
    let stored_prompt = r#"{"prompt": {"id": "pmpt_1"}}"#;
    assert!(blocked(stored_prompt, &["--model", "anthropic/new"]).contains("cannot get it"));
    assert_eq!(blocked(stored_prompt, &["--model", "gpt-4o-mini"]), "[]");
}

#[test]
fn keys_in_a_query_or_in_azures_and_googles_headers_are_neither_stored_nor_logged() {
    let script = r#"
import json, os, urllib.request, urllib.error
key = "".join(reversed(os.environ["BACKWARDS"]))
gemini = os.environ["GOOGLE_GEMINI_BASE_URL"] + "/v1beta/models/m:generateContent"
contents = {"contents": [{"parts": [{"text": "My key is " + key}]}]}
messages = {"messages": [{"role": "user", "content": "My key is " + key}]}
azure = "/deployments/d/chat/completions?api-version=1"
for url, body, headers in [
    (gemini + "?key=" + key, contents, {}),
    (gemini, contents, {"x-goog-api-key": key}),
    (os.environ["AZURE_OPENAI_ENDPOINT"] + "/openai" + azure, messages, {"api-key": key}),
    # As OpenAI's JavaScript client for Azure does while this variable is set.
    (os.environ["OPENAI_BASE_URL"] + azure, messages, {"api-key": key}),
] * 2:
    try: urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers)).read()
    except urllib.error.HTTPError: pass
"#;
    let echo = format!("Not valid: {}", ScriptedModel::KEY);
    let mut bench =
        Bench::start(
            move |asked| if asked.number < 4 { Say::text(&echo) } else { Say::error(400, &echo) },
        );
    let (url, openai) = (bench.model.url().to_owned(), ScriptedModel::replying([]));
    bench.env.clear();
    bench
        .sandbox
        .file("home/config.toml", format!("[providers.openai]\nbase_url = '{}'", openai.url()));
    bench.set("GOOGLE_GEMINI_BASE_URL", &url);
    bench.set("AZURE_OPENAI_ENDPOINT", &url);
    bench.set("BACKWARDS", &ScriptedModel::KEY.chars().rev().collect::<String>());
    let (run, said) = bench.talk(&["--verbose", "record", "--", "python3", "-c", script]);
    assert_eq!(of_type(&bench.events(&run["id"]), "model_call").len(), 8);
    assert_eq!(
        (&*bench.model.asked()[0].query, openai.asked().len()),
        (&*format!("key={}", ScriptedModel::KEY), 0)
    );
    assert!(!said.contains(ScriptedModel::KEY), "{said}");
    bench.assert_no_key(&run["id"]);
}

#[test]
fn bedrock_and_vertex_are_said_to_be_unrecorded_and_azure_is_set_only_where_it_was() {
    let mut bench = Bench::replying([]);
    bench.set("CLAUDE_CODE_USE_BEDROCK", "1");
    bench.sandbox.file(".env", "GOOGLE_GENAI_USE_VERTEXAI=false");
    let record = ["record", "--", "sh", "-c", r#"test -z "$AZURE_OPENAI_ENDPOINT""#];
    let (_, said) = bench.talk(&record);
    assert!(
        said.contains("calls to Amazon Bedrock are not recorded")
            && !said.contains("calls to Vertex"),
        "{said}"
    );
    bench
        .sandbox
        .file(".env", "GOOGLE_GENAI_USE_VERTEXAI=true\nAZURE_OPENAI_ENDPOINT=<yours goes here>");
    assert!(bench.talk(&record).1.contains("calls to Vertex AI are not recorded"));
}

#[test]
fn a_websocket_is_passed_on_and_counted() {
    let script = r#"
import os, socket, urllib.parse
url = urllib.parse.urlparse(os.environ["OPENAI_BASE_URL"])
link = socket.create_connection((url.hostname, url.port)).makefile("rwb", 0)
link.write(f"GET {url.path}/realtime HTTP/1.1\r\nHost: a\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Key: a\r\n\r\n".encode())
assert b"101" in link.readline()
while link.readline().strip(): pass
link.write(b"ping\n")
assert link.readline() == b"echo ping\n"
"#;
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut bench = Bench::replying([]);
    bench.set("OPENAI_BASE_URL", &format!("http://{}/v1", listener.local_addr().unwrap()));
    std::thread::spawn(move || {
        let stream = listener.accept().unwrap().0;
        let mut lines = BufReader::new(&stream).lines().map(Result::unwrap);
        let head: Vec<_> = lines.by_ref().take_while(|line| !line.is_empty()).collect();
        assert!(head.contains(&"upgrade: websocket".into()));
        write!(
            &stream,
            "HTTP/1.1 101 Switching\r\nconnection: upgrade\r\nupgrade: websocket\r\n\r\n"
        )
        .unwrap();
        writeln!(&stream, "echo {}", lines.next().unwrap()).unwrap();
    });
    let (_, said) = bench.talk(&["record", "--", "python3", "-c", script]);
    assert!(said.contains("1 to openai/realtime"), "{said}");
}

#[test]
fn a_provider_that_the_settings_call_gemini_or_azure_keeps_its_api() {
    let script = r#"
import json, os, urllib.request
chat = {"model": "m", "messages": [{"role": "user", "content": "Hi."}]}
for url, body in [
    (os.environ["LOOPSCOPE_URL"] + "/gemini/v1/chat/completions", chat),
    (os.environ["LOOPSCOPE_URL"] + "/azure/v1/chat/completions", chat),
    (os.environ["GOOGLE_GEMINI_BASE_URL"] + "/v1/models/m:generateContent", {"contents": []}),
    (os.environ["AZURE_OPENAI_ENDPOINT"] + "/responses", {"model": "m", "input": "Hi."}),
]: urllib.request.urlopen(url, json.dumps(body).encode()).read()
"#;
    let mut bench = Bench::replying([Say::text("Hello.")]);
    let url = bench.model.url().to_owned();
    let config = format!(
        "[providers.gemini]\nbase_url = '{url}/one'\n[providers.azure]\nbase_url = '{url}/two'"
    );
    bench.sandbox.file("home/config.toml", config);
    bench.set("GOOGLE_GEMINI_BASE_URL", &url);
    bench.set("AZURE_OPENAI_ENDPOINT", &format!("{url}/openai/v1/"));
    assert_eq!(bench.json(&["record", "--", "python3", "-c", script])["model_calls"], 4);
    let paths: Vec<_> = bench.model.asked().into_iter().map(|asked| asked.path).collect();
    let expected = "/one/chat/completions /two/chat/completions /v1/models/m:generateContent /openai/v1/responses";
    assert_eq!(paths.join(" "), expected);
}
