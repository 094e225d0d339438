//! A fork changes only what it is asked to, and says beforehand what it will pay for.

use loopscope_tests::{Asked, Say, ScriptedModel};
use serde_json::{Value, json};

use crate::bench::{Bench, id, of_type};

const PROGRAM: [&str; 3] = ["--", "python3", "slogan.py"];

fn spinning() -> Bench {
    let bench = Bench::start(|asked: &Asked| match asked.system_prompt().contains("reviewer") {
        true => Say::text("REVISE, it is far too long."),
        false if asked.follows_tool() => Say::text(format!("Tea. {}", asked.last_text())),
        false => Say::call("rules", json!({})),
    });
    bench.sandbox.file("slogan.py", include_str!("../programs/slogan.py"));
    bench.sandbox.file("rules.txt", "At most six words.");
    bench
}

fn record(bench: &Bench, args: &[&str]) -> String {
    id(&bench.json(&[&["record"], args, &PROGRAM].concat()))
}

fn preview(bench: &Bench, run: &str, at: &str, args: &[&str]) -> Value {
    bench.json(&[&["fork", run, "--dry-run", "--at", at], args].concat())
}

fn guards_on(preview: &Value) -> Vec<&str> {
    let on = preview["guards"].as_array().unwrap().iter().filter(|it| it["value"] == true);
    on.map(|guard| guard["key"].as_str().unwrap()).collect()
}

#[test]
fn a_fork_does_at_a_brake_what_its_parent_did() {
    let mut bench = spinning();
    bench.set("ROUNDS", "20");
    let run =
        record(&bench, &["--rounds", "turn", "--brake", "no_progress=1", "--on-brake", "nudge"]);
    let actions = |run: &str| -> Vec<Value> {
        of_type(&bench.events(run), "brake").iter().map(|it| it["action"].clone()).collect()
    };
    assert_eq!(actions(&run), ["nudge", "stop"]);
    let control = id(&bench.fork(&run, 0, &[]));
    assert_eq!(actions(&control), ["nudge", "stop"]);
    assert_eq!(preview(&bench, &control, "0", &["--trace-only"])["on_brake"], "nudge");

    let stopped = id(&bench.fork(&run, 0, &["--on-brake", "stop"]));
    assert_eq!(actions(&stopped), ["stop"]);
    assert_eq!(preview(&bench, &stopped, "0", &[])["on_brake"], "stop");
}

#[test]
fn a_run_whose_header_names_no_action_shows_it_by_its_first_brake() {
    let bench = Bench::replying([]);
    let call = json!({"type": "model_call", "model": "m", "output": "Hi."});
    let brake = json!({"type": "brake", "brake": "no_progress", "action": "consult"});
    let run = bench.import(&bench.sandbox.trace("run.jsonl", [call.clone(), brake, call]));
    assert_eq!(preview(&bench, &run, "0", &[])["on_brake"], "consult");
}

#[test]
fn a_fork_of_a_fork_keeps_its_guards_edits_and_output_limit() {
    let mut bench = spinning();
    bench.set("ROUNDS", "3");
    let run = record(&bench, &[]);
    let edit = format!("{}=At most two words.", id(of_type(&bench.events(&run), "tool_call")[0]));
    let changes = ["--guard", "north_star", "--edit", &edit, "--max-output-tokens", "77"];
    let fork = id(&bench.fork(&run, 1, &changes));
    let before = bench.model.asked().len();
    bench.fork(&fork, 1, &[]);
    let asked = bench.model.asked();
    assert_eq!(asked[before].body, asked[9].body);
    assert!(asked[before].texts().contains(&"At most two words.".into()));
    assert_eq!(guards_on(&preview(&bench, &fork, "1", &[])), ["north_star"]);
    assert_eq!(guards_on(&preview(&bench, &fork, "1", &["--guard", "north-star=off"])), [""; 0]);
}

#[test]
fn a_loops_fork_keeps_its_action_beside_new_brakes_and_when_its_trace_is_forked_alone() {
    let bench = Bench::replying([]);
    let text = "task = 'Talk.'\non_brake = 'nudge'\n[guards]\nnorth_star = true\nversions = true\n\
        [[agents]]\nname = 'a'\nmodel = 'scripted/a'\n[[scripts.a.replies]]\nsay = 'Done.'\n";
    let run = id(&bench.json(&["run", &bench.sandbox.file("loop.toml", text)]));
    assert_eq!(preview(&bench, &run, "0", &["--brake", "max_rounds=5"])["on_brake"], "nudge");
    assert_eq!(preview(&bench, &run, "0", &["--on-brake", "stop"])["on_brake"], "stop");
    let alone = preview(&bench, &run, "0", &["--trace-only"]);
    assert_eq!((&alone["on_brake"], guards_on(&alone)), (&json!("nudge"), vec!["north_star"]));
}

#[test]
fn a_changed_request_keeps_the_keys_that_the_control_sends_except_for_another_provider() {
    let mut bench = spinning();
    bench.set("ROUNDS", "1");
    bench.sandbox.file("rules.txt", format!("Sign with {}.", ScriptedModel::KEY));
    let run = record(&bench, &[]);
    for (changes, has_key) in [
        (["--prompt", "maker=Be brief."], true),
        (["--model", "openai/other"], true),
        (["--model", "anthropic/other"], false),
    ] {
        let before = bench.model.asked().len();
        let fork = bench.fork(&run, 0, &changes);
        let sent = bench.model.asked()[before + 1].last_text();
        assert_eq!(sent.contains(ScriptedModel::KEY), has_key, "{changes:?}: {sent}");
        assert!(!Value::from(bench.events(&fork["id"])).to_string().contains(ScriptedModel::KEY));
    }
}

#[test]
fn requests_that_are_passed_on_are_counted_and_a_fork_is_not_called_free() {
    let script = r#"
import json, os, urllib.request
body = json.dumps({"model": "gpt-4o", "messages": [{"role": "user", "content": "Hi."}]}).encode()
for path in ["embeddings", "embeddings", "chat/completions", "embeddings", "responses/input_tokens"]:
    urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/" + path, body).read()
"#;
    let bench = Bench::replying([Say::text("Hello.")]);
    let (run, said) = bench.talk(&["record", "--", "python3", "-c", script]);
    assert!(said.contains("not in this run's cost: 3 to openai/embeddings."), "{said}");
    assert_eq!(preview(&bench, &id(&run), "1", &[])["estimate"]["cost_usd"], Value::Null);
    let (_, said) = bench.talk(&["fork", &id(&run), "--yes", "--at", "1"]);
    assert!(said.contains("cannot be replayed (3 to openai/embeddings)"), "{said}");
    let (_, said) = bench.talk(&["fork", &id(&run), "--yes", "--at", "0"]);
    assert!(said.contains("Estimate:  at least "), "{said}");
}

#[test]
fn a_program_that_may_call_past_the_recorder_has_no_estimate_of_nothing() {
    let mut bench = spinning();
    bench.set("ROUNDS", "1");
    let run = record(&bench, &[]);
    assert_eq!(preview(&bench, &run, "3", &["--rounds", "call"])["estimate"]["cost_usd"], 0.0);
    bench.sandbox.file(".env", "export AZURE_OPENAI_ENDPOINT=https://azure.example\n");
    let shown = preview(&bench, &run, "3", &["--rounds", "call"]);
    assert_eq!(shown["estimate"]["cost_usd"], Value::Null);
    assert!(shown["caveats"].to_string().contains("is given AZURE_OPENAI_ENDPOINT"), "{shown}");

    bench.sandbox.file(".env", "");
    let silent = id(&bench.json(&["record", "--", "true"]));
    let shown = preview(&bench, &silent, "0", &[]);
    assert_eq!(shown["estimate"]["cost_usd"], Value::Null);
    let (_, said) =
        bench.failure(&["fork", &silent, "--yes", "--at", "0", "--model", "anthropic/m"]);
    assert!(said.contains("cannot change its model"), "{said}");
}
