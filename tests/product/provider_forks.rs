//! Forks of a trace, against the rules of today's providers.

use loopscope_tests::{Asked, Say};
use serde_json::{Value, json};

use crate::bench::Bench;

/// Looks once more after the recorded look.
fn scout(asked: &Asked) -> Say {
    match asked.texts().iter().filter(|it| it.contains("A tree.")).count() {
        0 | 1 => Say::text("Once more.").and_call("look", json!({})).thinking("Where?"),
        _ => Say::text("Done."),
    }
}

/// Every provider is the scripted server. The trace stops in mid-turn after round 1.
fn start(script: fn(&Asked) -> Say, task: &str, fields: Value) -> (Bench, String) {
    let mut bench = Bench::start(script);
    let url = bench.model.url().to_owned();
    for name in
        ["DEEPSEEK_BASE_URL", "OPENROUTER_BASE_URL", "OLLAMA_BASE_URL", "GOOGLE_GEMINI_BASE_URL"]
    {
        bench.set(name, &url);
    }
    let call =
        json!({"id": "a", "type": "function", "function": {"name": "look", "arguments": "{}"}});
    let messages = [
        json!({"role": "developer", "content": "You are the scout."}),
        json!({"role": "user", "content": task}),
        json!({"role": "assistant", "tool_calls": [call]}),
        json!({"role": "tool", "tool_call_id": "a", "content": "A tree."}),
    ];
    let model_call = |input: &[Value], output: &Value| {
        let mut call =
            json!({"type": "model_call", "model": "gpt-5.6", "input": input, "output": output});
        call.as_object_mut().unwrap().extend(fields.as_object().cloned().unwrap());
        call
    };
    let events = [
        model_call(&messages[..2], &messages[2]),
        json!({"type": "tool_call", "tool": "look", "args": {}, "result": "A tree."}),
        model_call(&messages, &json!("Only a tree.")),
    ];
    let run = bench.import(&bench.sandbox.trace("run.jsonl", events));
    (bench, run)
}

/// The fork's last request, once it has gone to its end.
fn last_request(bench: &Bench, run: &str, args: &[&str]) -> Asked {
    assert_eq!(bench.fork(run, 1, args)["model_calls"], 2, "{args:?}");
    bench.model.asked().pop().unwrap()
}

#[test]
fn a_fork_with_tools_works_on_each_provider_and_gives_a_model_its_own_reasoning_back() {
    let (bench, run) = start(scout, "Look around.", json!({}));
    for (model, own) in [
        ("claude-opus-5-6", r#""thinking":"Where?""#),
        ("deepseek-v4-pro", r#""reasoning_content":"Where?""#),
        ("gemini-3-pro-preview", r#""thoughtSignature":"c2lnbmVk""#),
        ("openrouter/google/gemini-3-pro-preview", r#""data":"c2lnbmVk""#),
    ] {
        let body = last_request(&bench, &run, &["--model", model]).body.to_string();
        assert!(body.contains(own), "{model}: {body}");
    }
    assert_eq!(bench.model.refused(), [""; 0]);

    // A gateway is asked for a chat completion first, and once only.
    let asked = last_request(&bench, &run, &[]);
    assert_eq!((&*asked.path, bench.model.refused().len()), ("/v1/responses", 1));
    let (reasoning, message) = (&asked.messages()[4], &asked.messages()[5]);
    assert_eq!(
        [&reasoning["encrypted_content"], &message["phase"]],
        ["sealed for gpt-5.6", "commentary"]
    );
    assert_eq!(last_request(&bench, &run, &["--model", "gpt-5.2-pro"]).path, "/v1/responses");
}

#[test]
fn output_limits_and_penalties_are_fitted_to_the_model() {
    let params = json!({"max_completion_tokens": 100_000, "presence_penalty": 0.5, "frequency_penalty": 0.5});
    let (bench, run) = start(scout, "Look around.", json!({"params": params}));
    for (model, field, limit) in [
        ("gpt-4o", "/max_tokens", 16_384),
        ("gpt-5.2", "/max_completion_tokens", 100_000),
        ("claude-haiku-4-5", "/max_tokens", 64_000),
        ("gemini-3-pro-preview", "/generationConfig/maxOutputTokens", 65_536),
    ] {
        let body = last_request(&bench, &run, &["--model", model]).body;
        assert_eq!(body.pointer(field), Some(&json!(limit)), "{model}");
    }
    let asked =
        last_request(&bench, &run, &["--model", "ollama/small", "--max-output-tokens", "50"]);
    assert_eq!(
        json!([asked.body["max_tokens"], asked.body["max_completion_tokens"]]),
        json!([50, null])
    );
}

#[test]
fn tools_count_towards_the_window_and_a_providers_own_tool_blocks_the_fork() {
    let look = json!({"name": "look", "description": "7 ".repeat(1500), "input_schema": {}});
    let (bench, run) =
        start(scout, "Look around.", json!({"tools": [look, {"type": "web_search"}]}));
    bench
        .sandbox
        .file("home/config.toml", "[prices.small]\ninput = 1\noutput = 1\ncontext_window = 2000");
    let (_, said) = bench.failure(&["fork", &run, "--yes", "--at", "1", "--model", "openai/small"]);
    assert!(said.contains("does not fit") && said.contains("own tools (web_search)"), "{said}");
    assert_eq!(bench.model.asked().len(), 0);
    last_request(&bench, &run, &["--model", "openai/large", "--drop-tools"]);
}

#[test]
fn ollamas_cut_of_a_context_is_foretold_and_noticed() {
    let script =
        |asked: &Asked| Say::text("Done.").counting(if asked.number == 0 { 4096 } else { 6500 });
    let (bench, run) = start(script, &"7 ".repeat(3500), json!({}));
    let fork = ["fork", &run, "--yes", "--at", "1", "--model", "ollama/small"];
    let (_, said) = bench.talk(&fork);
    assert!(
        said.contains("raise OLLAMA_CONTEXT_LENGTH") && said.contains("may have cut the context"),
        "{said}"
    );
    assert!(!bench.talk(&fork).1.contains("may have cut the context"));
}
