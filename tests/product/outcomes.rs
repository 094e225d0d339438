//! Which column of a file is the outcome, and what counts as a success everywhere.

use loopscope_tests::Say;
use reqwest::Method;
use serde_json::{Value, json};

use crate::bench::Bench;
use crate::commands::rewriting;
use crate::encodings::{utf16, windows_1252};
use crate::sandbox::Sandbox;

fn with_runs(runs: &[(&str, Value)]) -> Sandbox {
    let sandbox = Sandbox::new();
    let lines = runs.iter().flat_map(|(id, end)| rewriting(id, &["a"; 7], end.clone()));
    sandbox.json(&["import", &sandbox.trace("runs.jsonl", lines)]);
    sandbox
}

fn ended(status: &str) -> Value {
    json!({"type": "end", "status": status})
}

fn alpha_and_beta() -> Sandbox {
    with_runs(&[("alpha", ended("unknown")), ("beta", ended("unknown"))])
}

fn statuses(sandbox: &Sandbox) -> Value {
    sandbox.json(&["runs"]).as_array().unwrap().iter().map(|it| it["status"].clone()).collect()
}

#[test]
fn a_file_that_leaves_doubt_labels_nothing_until_its_column_is_named() {
    let sandbox = alpha_and_beta();
    for (text, cause) in [
        ("run,status,passed\nalpha,success,false\nbeta,success,true", "`status` and `passed`"),
        ("run,status,passed\nalpha,success,\nbeta,success,true", "`success` and blank"),
        ("run,status,reward\nalpha,success,0.5\nbeta,success,0.3", "`status` and `reward`"),
        ("run,status,is_correct\nalpha,success,no\nbeta,success,yes", "`is_correct`"),
        (r#"{"run": "alpha", "status": "success", "resolved": false}"#, "`resolved`"),
        (r#"{"alpha": {"status": "success", "passed": false}}"#, "disagree"),
        ("alpha,success,false\nbeta,success,true", "`2` and `3`"),
        ("run,trial,ok\nalpha,1,false\nbeta,0,true", "`trial`, `ok`"),
        ("run,passed\nalpha,1\nbeta,12", "no column clearly"),
        ("alpha,1\nbeta,2", "no column clearly"),
        ("alpha,1,0\nbeta,0,1", "no column clearly"),
    ] {
        let (status, error) = sandbox.failure(&["outcomes", &sandbox.file("labels", text)]);
        assert!(status == 2 && error.contains(cause) && error.contains("--column"), "{error}");
    }
    assert_eq!(statuses(&sandbox), json!(["unknown", "unknown"]));

    let file = sandbox.file("labels", "run,status,passed\nalpha,success,false\nbeta,success,true");
    for column in ["Passed", "3"] {
        assert!(sandbox.text(&["outcomes", &file, "--column", column]).contains("column `passed`"));
        assert_eq!(statuses(&sandbox), json!(["failed", "succeeded"]));
    }
    let (_, error) = sandbox.failure(&["outcomes", &file, "--column", "ok"]);
    assert!(error.contains("`run`, `status`, `passed`"), "{error}");
}

#[test]
fn the_outcome_is_found_among_other_columns_and_its_column_is_named() {
    let sandbox = alpha_and_beta();
    for (text, column) in [
        ("case,trial,passed\nalpha,1,false\nbeta,0,true", "passed"),
        ("run,trial,verdict\nalpha,1,fail\nbeta,1,pass", "verdict"),
        ("alpha,1,failed\nbeta,0,succeeded", "3"),
        ("id,name,status,passed\n1,alpha,completed,no\n2,beta,completed,yes", "passed"),
        ("run,passed,timed_out\nalpha,false,true\nbeta,true,false", "passed"),
        (
            "// Nightly\n{\"alpha\": {\"passed\": False, \"cost\": NaN}, \"beta\": {\"passed\": True},}",
            "passed",
        ),
        ("run,reward\nalpha,0.00\nbeta,1.00", "reward"),
        ("Nightly, March\n\nRun ID;Reward\nalpha;0,00\n;\nbeta;1,00\n", "Reward"),
        (
            r#"[{"task": "alpha", "trial": 1, "reward": 0}, {"task": "beta", "reward": 1}]"#,
            "reward",
        ),
    ] {
        let report = sandbox.json(&["outcomes", &sandbox.file("labels", text)]);
        assert_eq!(json!([report["columns"], report["problems"]]), json!([[column], []]), "{text}");
        assert_eq!(statuses(&sandbox), json!(["failed", "succeeded"]), "{text}");
        sandbox.json(&["outcomes", &sandbox.file("labels", "alpha,unknown\nbeta,unknown")]);
    }
}

#[tokio::test]
async fn outcome_files_are_decoded_by_the_command_and_the_server() {
    let sandbox = with_runs(&[("café crème", ended("unknown"))]);
    let served = sandbox.serve();
    let text = "run,status,passed\r\nrun café crème,success,false\r\n";
    for bytes in [utf16(text), windows_1252(text)] {
        sandbox.json(&["outcomes", &sandbox.file("labels.csv", &bytes), "--column=status"]);
        assert_eq!(statuses(&sandbox), json!(["succeeded"]));
        let post = |path| served.api(Method::POST, path).body(bytes.clone()).send();
        assert_eq!(post("outcomes").await.unwrap().status(), 400);
        assert_eq!(post("outcomes?column=passed").await.unwrap().status(), 200);
        assert_eq!(statuses(&sandbox), json!(["failed"]));
    }
    let report = served.send(Method::POST, "outcomes", json!({"text": text, "column": "2"})).await;
    assert_eq!(report["columns"], json!(["status"]));
}

#[test]
fn cohorts_and_the_lab_count_a_stopped_run_against_success() {
    let passed = json!({"type": "end", "status": "succeeded", "basis": "verified"});
    let sandbox = with_runs(&[
        ("a", passed.clone()),
        ("b", passed),
        ("c", ended("budget_exceeded")),
        ("d", ended("blocked")),
        ("e", ended("failed")),
        ("f", ended("cancelled")),
        ("g", ended("succeeded")),
    ]);
    let cohort = &sandbox.json(&["cohorts", "--all"])[0];
    assert_eq!(json!([cohort["judged"], cohort["success_rate"]]), json!([5, 0.4]));
    let population = &sandbox.json(&["sweep", "--all"])["population"];
    assert_eq!(json!([population["successes"], population["failures"]]), json!([2, 3]));
    // Nobody checked `g`, so "0%" would be as wrong as "100%".
    assert_eq!(sandbox.json(&["cohorts", "c", "g"])[0]["success_rate"], Value::Null);
}

/// A run in which two agents talk for two rounds.
fn talk(bench: &Bench) {
    let call = |agent: &str| {
        json!({"type": "model_call", "agent": agent, "model": "openai/gpt-4o", "output": "no",
            "input": [{"role": "user", "content": "go"}]})
    };
    let lines = [json!({"type": "run", "id": "talk"})].into_iter();
    bench.import(&bench.sandbox.trace("talk.jsonl", lines.chain(["a", "b", "a", "b"].map(call))));
}

#[test]
fn samples_that_a_brake_stopped_count_as_failures() {
    let bench = Bench::replying([Say::text("yes")]);
    talk(&bench);
    let trial = bench.fork("talk", 0, &["--samples", "2", "--brake", "max_rounds=1"]);
    let changed = &trial["changed"];
    assert_eq!(json!([changed["judged"], changed["success_rate"]]), json!([2, 0.0]));
}

#[test]
fn a_label_wins_in_an_experiment_over_a_fork_that_was_cut_short() {
    let bench = Bench::replying([Say::text("yes")]);
    talk(&bench);
    let start = "experiment start talk --arm max_rounds=1 --samples 1 --budget-tokens 1 --yes";
    bench.failure(&start.split(' ').collect::<Vec<_>>());
    let id = bench.json(&["experiment", "list"])[0]["id"].as_str().unwrap().to_owned();
    let trial = bench.json(&["experiment", "show", &id])["trials"][0].clone();
    assert_eq!(trial["state"], "unfinished");
    bench.json(&["edit", trial["run"].as_str().unwrap(), "--outcome", "succeeded"]);
    assert_eq!(bench.json(&["experiment", "show", &id])["arms"][0]["successes"], 1);
}

#[test]
fn a_label_wins_in_every_view_and_export() {
    let failed = json!({"type": "end", "status": "failed", "basis": "verified"});
    let sandbox = with_runs(&[("spin", failed), ("open", json!({"type": "note"}))]);
    let offered_brakes =
        || sandbox.json(&["diagnose", "spin"])["findings"][0]["remedy"]["brakes"].take();
    assert_eq!(offered_brakes(), json!({"no_progress": 2}));
    sandbox.json(&["outcomes", &sandbox.file("labels", "spin,passed\nopen,passed")]);
    let both = json!(["succeeded", "succeeded"]);
    assert_eq!(statuses(&sandbox), both);
    assert_eq!(sandbox.json(&["cohorts", "--all"])[0]["successes"], 2);
    assert_eq!(sandbox.json(&["whatif", "--all", "--brake=max_rounds=2"])["successes_lost"], 2);
    assert_eq!(sandbox.json(&["compare", "spin", "open"])["runs"][0]["status"], "succeeded");
    assert!(sandbox.text(&["report", "spin", "-o", "-"]).contains("labelled"));
    let table = sandbox.text(&["export", "spin", "--format=csv", "--table=runs", "-o", "-"]);
    assert!(table.contains("succeeded,labelled"), "{table}");

    assert_eq!(offered_brakes(), Value::Null, "a brake that ends a success is no remedy");

    for format in ["native", "otlp"] {
        let copy = Sandbox::new();
        let exported = sandbox.text(&["export", "--all", "--format", format]);
        copy.json(&["import", &copy.file("copy.jsonl", exported)]);
        assert_eq!(statuses(&copy), both, "{format}");
    }
}
