//! What is logged of a model call, and how its tokens are counted when no server does it.

use loopscope_tests::{Say, ScriptedModel};
use serde_json::{Value, json};

use crate::bench::{Bench, id, of_type};

/// Digits and spaces are a token each, and so four times what their length suggests.
fn digits(tokens: usize) -> String {
    "7 ".repeat(tokens / 2)
}

/// A run of one call, whose usage was not recorded.
fn import_call(bench: &Bench, prompt: &str) -> String {
    let input = json!([{"role": "user", "content": prompt}]);
    let call = json!({"type": "model_call", "model": "small", "input": input, "output": "Done."});
    bench.import(&bench.sandbox.trace("run.jsonl", [call]))
}

const ASK_TWICE: &str = r#"
import json, os, sys, urllib.request
for _ in range(2):
    body = {"model": "small", "messages": [{"role": "user", "content": sys.argv[1]}]}
    headers = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers)).read()
"#;

#[test]
fn verbose_logs_each_request_and_retry_without_text_or_keys() {
    let echo = format!("Too fast for a plum with {}", ScriptedModel::KEY);
    let bench =
        Bench::replying([Say::error(429, &echo).header("retry-after-ms", "1"), Say::text("Pear.")]);
    let run = import_call(&bench, "Name a plum.");
    let (_, forked) = bench.talk(&["--verbose", "fork", &run, "--at", "0", "--yes"]);
    bench.sandbox.file("ask.py", ASK_TWICE);
    let (_, recorded) = bench.talk(&["--verbose", "record", "--", "python3", "ask.py", "A plum?"]);
    // The command also prints its progress, which shows the run.
    let logged = |said: &str| -> String {
        let is_logged = |line: &&str| line.contains(" DEBUG ") || line.contains(" WARN ");
        said.lines().filter(is_logged).collect::<Vec<_>>().join("\n")
    };
    let (forked, recorded) = (logged(&forked), logged(&recorded));
    for expected in [
        "model_call{model=\"openai/small\"",
        "status=429",
        "trying again in 0.0 s, as the server asks (retry 1 of 3)",
        "the model replied input_tokens=100 output_tokens=10",
    ] {
        assert!(forked.contains(expected), "{expected} in {forked}");
    }
    assert!(recorded.contains("program_call{provider=\"openai\""), "{recorded}");
    for log in [forked, recorded] {
        for step in ["sending the request", "the server answered", "the request ended"] {
            assert_eq!(log.matches(step).count(), 2, "{step} in {log}");
        }
        assert!(!["plum", "Pear", ScriptedModel::KEY].iter().any(|it| log.contains(it)), "{log}");
    }
}

#[test]
fn verbose_says_that_a_silent_server_is_being_waited_for() {
    let mut bench = Bench::replying([Say::text("one two three four five six").hanging()]);
    bench.set("LOOPSCOPE_MODEL_TIMEOUT", "6");
    let run = import_call(&bench, "Count.");
    let output = bench.command(&["--verbose", "fork", &run, "--at", "0", "--yes"]).output();
    let log = String::from_utf8(output.unwrap().stderr).unwrap();
    assert!(log.contains("waiting for the rest of the reply waited_s="), "{log}");
}

#[test]
fn a_token_brake_goes_by_the_tokenizer_where_the_server_counts_nothing() {
    let bench = Bench::replying([Say::text("Done.").field("usage", Value::Null)]);
    bench.sandbox.file("ask.py", ASK_TWICE);
    let record = ["record", "--brake", "max_tokens=2000", "--", "python3", "ask.py", &digits(3000)];
    bench.command(&record).output().unwrap();
    assert_eq!(bench.model.asked().len(), 1);
    let run = &bench.json(&["runs"])[0];
    assert_eq!(
        (&run["input_tokens"], &run["estimated_input_tokens"]),
        (&Value::Null, &json!(3004))
    );
    assert_eq!(of_type(&bench.events(&id(run)), "brake")[0]["brake"], "max_tokens");
}

#[test]
fn a_forks_estimate_and_its_fit_go_by_the_tokenizer() {
    let bench = Bench::replying([Say::text("Done.")]);
    let run = import_call(&bench, &digits(3000));
    let preview = |window: u32| {
        let prices = format!("[prices.small]\ninput = 1\noutput = 1\ncontext_window = {window}\n");
        std::fs::write(bench.sandbox.home().join("config.toml"), prices).unwrap();
        let fork = ["--json", "fork", &run, "--at", "0", "--model", "openai/small", "--dry-run"];
        serde_json::from_slice::<Value>(&bench.command(&fork).output().unwrap().stdout).unwrap()
    };
    let fits = preview(4000);
    assert_eq!(json!([fits["estimate"]["input_tokens"], fits["blockers"]]), json!([3004, []]));
    // By its characters, the context would be 1,500 tokens.
    assert!(preview(2000)["blockers"].to_string().contains("does not fit"));
}
