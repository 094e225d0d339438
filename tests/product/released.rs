//! What a release stored opens whole in every later one. These fixtures are never regenerated.

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, repository};

fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(repository("tests/fixtures/v1").join(name)).unwrap()
}

/// Whether `now` has all that `then` had. Later releases may add fields.
pub fn keeps(now: &Value, then: &Value) -> bool {
    match (now, then) {
        (_, Value::Object(fields)) => {
            fields.iter().all(|(name, then)| name == "version" || keeps(&now[name], then))
        }
        (Value::Array(now), Value::Array(then)) => {
            now.len() == then.len() && now.iter().zip(then).all(|(now, then)| keeps(now, then))
        }
        _ => now == then,
    }
}

fn assert_holds_version_1(sandbox: &Sandbox) {
    let lines = |text: &[u8]| -> Vec<Value> {
        serde_json::Deserializer::from_slice(text).into_iter().map(Result::unwrap).collect()
    };
    let now = lines(sandbox.text(&["export", "--all", "--full-inputs"]).as_bytes());
    let then = lines(&fixture("trace.jsonl"));
    assert_eq!(now.len(), then.len());
    for (now, then) in now.iter().zip(&then) {
        assert!(keeps(now, then), "{then}\nis now\n{now}");
    }
    let noted = &sandbox.json(&["runs", "--tag", "kept"])[0];
    assert_eq!(json!([noted["name"], noted["outcome_basis"]]), json!(["广告语", "labelled"]));
    assert_eq!(sandbox.json(&["search", "保温杯"])["hits"][0]["run"], noted["id"]);
}

#[test]
fn a_store_of_version_1_opens_whole() {
    let sandbox = Sandbox::new();
    sandbox.file("home/loopscope.db", fixture("loopscope.db"));
    assert_eq!(sandbox.json(&["doctor"])["problems"], json!([]));
    assert_holds_version_1(&sandbox);
    assert!(sandbox.text(&["presets"]).contains("max_rounds=9"));
}

#[test]
fn a_store_of_version_1_knows_its_export_and_what_was_added_to_it() {
    let sandbox = Sandbox::new();
    sandbox.file("home/loopscope.db", fixture("loopscope.db"));
    sandbox.json(&["import", &sandbox.file("trace.jsonl", fixture("trace.jsonl"))]);
    assert_holds_version_1(&sandbox);
    let noted = &sandbox.json(&["runs", "--tag", "kept"])[0]["id"];
    let deleted = sandbox.json(&["delete", "--older-than", "0"]);
    assert!(deleted["kept"].as_array().unwrap().contains(noted), "{deleted}");
    assert_eq!(sandbox.json(&["doctor"])["problems"], json!([]));
}

#[test]
fn a_trace_of_version_1_imports_whole() {
    let sandbox = Sandbox::new();
    let imported = sandbox.json(&["import", &sandbox.file("trace.jsonl", fixture("trace.jsonl"))]);
    assert_eq!(imported["problems"], json!([]));
    assert_holds_version_1(&sandbox);
}

#[test]
fn a_loop_file_of_version_1_runs() {
    let sandbox = Sandbox::new();
    let run = sandbox.json(&["run", &sandbox.file("loop.toml", fixture("loop.toml"))]);
    assert!(run["model_calls"].as_u64().unwrap() > 0, "{run}");
}

/// The store holds three runs of `loops/loop.toml`: one waits for approval, and two were killed
/// and cancelled while their refund was running. The traces are what that release exported before
/// and after it resumed them.
#[cfg(unix)]
#[test]
fn stopped_loops_of_version_1_resume_to_the_same_events() {
    let sandbox = Sandbox::new();
    sandbox.file("home/loopscope.db", fixture("loops/loopscope.db"));
    let work = repository("tests/fixtures/v1/loops/work");
    let copied = std::process::Command::new("cp").arg("-R").arg(work).arg(sandbox.home()).status();
    assert!(copied.unwrap().success());
    let assert_exports = |name: &str, varying: &[&str]| {
        let events = |text: &[u8]| -> Vec<Value> {
            let lines = serde_json::Deserializer::from_slice(text).into_iter().map(Result::unwrap);
            let mut events: Vec<Value> = lines.filter(|it: &Value| it["type"] != "run").collect();
            for event in &mut events {
                event.as_object_mut().unwrap().retain(|key, _| !varying.contains(&key.as_str()));
            }
            events
        };
        let now = events(sandbox.text(&["export", "--all", "--full-inputs"]).as_bytes());
        let then = events(&fixture(name));
        now.iter().zip(&then).for_each(|(now, then)| assert_eq!(now, then));
        assert_eq!(now.len(), then.len());
    };
    assert_exports("loops/stopped.jsonl", &[]);

    let ledger = sandbox.file("ledger", "");
    let run = |args: &[&str]| {
        let output = sandbox.command(args).arg("--json").env("LEDGER", &ledger).output().unwrap();
        let summary = serde_json::from_slice::<Value>(&output.stdout);
        summary.unwrap_or_else(|_| panic!("{output:?}"))["status"].take()
    };
    for in_refund in ["0c120e8e9a87", "9f39882192e6"] {
        assert_eq!(run(&["resume", in_refund]), "waiting");
        assert_eq!(run(&["answer", in_refund, "done"]), "succeeded");
    }
    assert_eq!(std::fs::read_to_string(&ledger).unwrap(), "", "a refund was repeated");
    assert_eq!(run(&["answer", "0face0ffd81a", "No."]), "succeeded");
    assert_eq!(std::fs::read_to_string(&ledger).unwrap(), "refund\n");
    assert_exports("loops/resumed.jsonl", &["time", "duration_ms"]);
}
