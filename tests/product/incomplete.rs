//! A run whose import was cut short never passes for a whole one.

use std::process::Stdio;

use serde_json::json;

use crate::identity::listed;
use crate::import::calls;
use crate::otlp::{call, request};
use crate::sandbox::Sandbox;

/// Kills the import of a file of many stretches once it has stored the first.
fn import_a_part(sandbox: &Sandbox, file: &str) {
    sandbox.text(&["runs"]);
    let mut process = sandbox.command(&["import", file]).stdout(Stdio::null()).spawn().unwrap();
    // The store rewrites this file after each commit.
    while !sandbox.home().join("changed").metadata().is_ok_and(|bell| bell.len() > 0) {
        assert!(process.try_wait().unwrap().is_none());
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    process.kill().unwrap();
    process.wait().unwrap();
}

#[tokio::test]
async fn a_killed_import_is_incomplete_everywhere_until_it_is_finished() {
    let sandbox = Sandbox::new();
    let file = sandbox.file("big.jsonl", calls("r", 1..=600, &"-".repeat(40_000)));
    import_a_part(&sandbox, &file);
    sandbox.json(&["edit", "r", "--outcome", "succeeded"]);
    let marks = ["status", "cost_basis", "tokens_partial"];
    let incomplete = json!([["incomplete", "partial", true]]);
    assert_eq!(listed(&sandbox, &marks), incomplete);
    assert_eq!(sandbox.serve().get("runs/r").await["summary"]["status"], "incomplete");
    assert_eq!(sandbox.json(&["metrics", "r"])["totals"]["cost_basis"], "partial");
    assert_eq!(sandbox.json(&["cohorts", "--all"])[0]["cost_basis"], "partial");
    for lab in ["whatif", "sweep"] {
        let caveats = sandbox.json(&[lab, "--all", "--brake", "max_rounds=9"])["caveats"].take();
        assert!(caveats.to_string().contains("incomplete"), "{lab}: {caveats}");
    }
    let check = ["check", "r", "--brake", "max_cost=7"];
    let (status, said) = sandbox.failure(&check);
    assert!(status == 1 && said.contains("incomplete"), "{said}");
    let other = Sandbox::new();
    other.json(&["import", &other.file("export.jsonl", sandbox.text(&["export", "r"]))]);
    assert_eq!(listed(&other, &marks), incomplete);

    sandbox.json(&["import", &file]);
    assert_eq!(listed(&sandbox, &["status", "cost_basis"]), json!([["succeeded", "recorded"]]));
    sandbox.json(&check);
}

#[test]
fn so_is_a_run_of_spans() {
    let sandbox = Sandbox::new();
    let padding = "-".repeat(40_000);
    let line = |second| request(&[call(1, second, &[("padding", &padding)])]);
    let file = sandbox.trace("spans.jsonl", (0..600).map(line));
    import_a_part(&sandbox, &file);
    assert_eq!(listed(&sandbox, &["status"]), json!([["incomplete"]]));
    sandbox.json(&["import", &file]);
    assert_eq!(listed(&sandbox, &["status", "model_calls"]), json!([["unknown", 600]]));
}
