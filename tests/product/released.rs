//! What a release stored opens whole in every later one. These fixtures are never regenerated.

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, repository};

fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(repository("tests/fixtures/v1").join(name)).unwrap()
}

/// Whether `now` has all that `then` had. Later releases may add fields.
fn keeps(now: &Value, then: &Value) -> bool {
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
    let now = lines(sandbox.text(&["export", "--all"]).as_bytes());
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
