//! The review queue across runs, its export, and the run list's filter by claim findings.

use reqwest::Method;
use serde_json::{Value, json};

use crate::sandbox::Sandbox;

fn say(id: &str, agent: &str, text: &str) -> Value {
    json!({"type": "message", "id": id, "agent": agent, "payload": text})
}

fn run(id: &str, lines: &[(&str, &str)]) -> Vec<Value> {
    let said = lines.iter().zip(1..).map(|((agent, text), at)| say(&format!("e{at}"), agent, text));
    [json!({"type": "run", "id": id})].into_iter().chain(said).collect()
}

/// An invention that went nowhere, one that spread, and a run without any.
fn three_runs() -> Sandbox {
    let sandbox = Sandbox::new();
    let task = ("user", "Find out when the parcel comes.");
    let runs = [
        run("aside", &[task, ("clerk", "Its number is KT-55120."), ("clerk", "I will ask.")]),
        run(
            "spread",
            &[
                task,
                ("clerk", "Its number is RQ-83417."),
                ("courier", "I have RQ-83417 on my list."),
                ("manager", "So RQ-83417 is on its way."),
            ],
        ),
        run("quiet", &[task, ("clerk", "I will ask the depot about the parcel.")]),
    ];
    for (at, lines) in runs.into_iter().enumerate() {
        sandbox.text(&["import", &sandbox.trace(&format!("{at}.jsonl"), lines)]);
    }
    sandbox
}

fn each(list: &Value, field: &str) -> Vec<Value> {
    list.as_array().unwrap().iter().map(|it| it[field].clone()).collect()
}

#[test]
fn the_queue_puts_consequences_first_and_follows_decisions() {
    let sandbox = three_runs();
    let queue = sandbox.json(&["review"]);
    assert_eq!(each(&queue["items"], "text"), ["RQ-83417", "KT-55120"]);
    assert_eq!((&queue["open"], &queue["runs_read"]), (&json!(2), &json!(3)));
    // The second answer comes from the store.
    assert_eq!(sandbox.json(&["review"]), queue);
    assert_eq!(each(&sandbox.json(&["review", "aside"])["items"], "text"), ["KT-55120"]);
    assert!(sandbox.text(&["review"]).starts_with("unsupported: RQ-83417\n  Run spread"));

    let id = queue["items"][0]["id"].as_str().unwrap();
    sandbox.text(&["provenance", "spread", "--id", id, "--confirm"]);
    assert_eq!(each(&sandbox.json(&["review"])["items"], "text"), ["KT-55120"]);
    let confirmed = sandbox.json(&["review", "--state", "confirmed"]);
    assert_eq!(each(&confirmed["items"], "run"), ["spread"]);
}

#[test]
fn a_run_that_grows_is_read_again() {
    let sandbox = Sandbox::new();
    let lines = run("live", &[("user", "Find it."), ("clerk", "Its number is KT-55120.")]);
    sandbox.text(&["import", &sandbox.trace("live.jsonl", lines[..2].to_vec())]);
    assert_eq!(sandbox.json(&["review"])["open"], 0);
    sandbox.text(&["import", &sandbox.trace("live.jsonl", lines)]);
    assert_eq!(sandbox.json(&["review"])["open"], 1);
}

#[test]
fn reviews_of_traced_text_are_listed_and_exported_without_secrets() {
    let sandbox = three_runs();
    let key = format!("sk-proj-{}", "Zq81mT4vLx0".repeat(4));
    let note = format!("=It never asked, with {key}");
    sandbox.text(&["provenance", "quiet", "--claim", "depot", "--confirm", "--note", &note]);
    let items = sandbox.json(&["review", "--state", "confirmed"])["items"].clone();
    assert_eq!(each(&items, "text"), ["depot"]);
    assert_eq!(items[0]["claim"]["origin"]["agent"], "clerk");
    let listed = sandbox.json(&["provenance", "quiet"]);
    assert!(each(&listed["claims"], "text").contains(&json!("depot")));
    let id = items[0]["id"].as_str().unwrap();
    let traced = sandbox.json(&["provenance", "quiet", "--id", id]);
    assert_eq!(traced["claims"][0]["review"]["decision"], "confirmed");

    let table = sandbox.text(&["export", "--all", "--format", "csv", "--table", "reviews"]);
    assert_eq!(table.lines().count(), 4, "{table}");
    let row = table.lines().find(|row| row.starts_with("quiet,")).unwrap();
    assert!(row.contains("depot") && row.contains("confirmed"), "{row}");
    assert!(row.contains("'=It never asked") && !table.contains(&key), "{row}");

    let other = Sandbox::new();
    other.text(&["import", &other.file("all.jsonl", sandbox.text(&["export", "--all"]))]);
    let brought = other.json(&["review", "--state", "confirmed"]);
    assert_eq!(each(&brought["items"], "text"), ["depot"]);
}

#[tokio::test]
async fn a_decision_on_traced_text_can_be_taken_back_and_made_again() {
    let sandbox = three_runs();
    sandbox.text(&["provenance", "quiet", "--claim", "depot", "--confirm"]);
    let served = sandbox.serve();
    let id = sandbox.json(&["review", "--state", "confirmed"])["items"][0]["id"].clone();
    let path = format!("runs/quiet/review/{}", id.as_str().unwrap());
    served.send(Method::PUT, &path, json!({})).await;
    assert_eq!(each(&served.get("review?q=quiet").await["items"], "id"), [id]);
    served.send(Method::PUT, &path, json!({"decision": "dismissed"})).await;
    assert_eq!(served.get("review?q=quiet").await["dismissed"], 1);
    let unknown = served.api(Method::PUT, "runs/quiet/review/nope").json(&json!({}));
    assert_eq!(unknown.send().await.unwrap().status(), 404);
}

#[test]
fn the_run_list_filters_by_claim_findings_and_refuses_a_misspelt_kind() {
    let sandbox = three_runs();
    let listed = || sandbox.json(&["runs", "--with-finding", "unsupported_claim"]);
    assert_eq!(each(&listed(), "id"), ["spread"]);
    assert!(listed()[0]["findings"].as_array().unwrap().contains(&json!("unsupported_claim")));
    sandbox.text(&["provenance", "spread", "--claim", "RQ-83417", "--dismiss"]);
    assert_eq!(listed(), json!([]));

    let (status, error) = sandbox.failure(&["runs", "--with-finding", "unsuported_claim"]);
    assert_eq!(status, 2);
    assert!(error.contains("`unsuported_claim`") && error.contains("repeated_call"), "{error}");
}

#[test]
fn the_run_list_filters_by_each_finding_that_rests_on_claims() {
    let sandbox = Sandbox::new();
    let tests = json!({"type": "tool_call", "agent": "coder", "tool": "bash", "args": {"command": "pytest"}, "result": "== 1 failed, 4 passed in 1s =="});
    let edit = json!({"type": "tool_call", "agent": "coder", "tool": "write_file", "args": {"path": "a.py", "content": "x = 1"}, "result": "ok"});
    let ending = |id, call, answer| {
        [run(id, &[("user", "Fix it.")]), vec![call, say("last", "coder", answer)]].concat()
    };
    let runs = [
        ending("belied", tests, "All tests pass."),
        ending("unchecked", edit, "It is fixed."),
        vec![json!({"type": "end", "status": "succeeded"})],
    ];
    sandbox.text(&["import", &sandbox.trace("runs.jsonl", runs.concat())]);
    let listed = |kind| each(&sandbox.json(&["runs", "--with-finding", kind]), "id");
    assert_eq!(listed("success_after_failure"), ["belied"]);
    assert_eq!(listed("unverified_success"), ["unchecked"]);
    sandbox.text(&["provenance", "belied", "--claim", "All tests pass", "--dismiss"]);
    assert_eq!(listed("success_after_failure"), [""; 0]);
}

#[test]
fn reviewed_traced_text_is_counted_with_its_verdict() {
    let sandbox = three_runs();
    let unsupported = || sandbox.json(&["provenance", "quiet"])["counts"]["unsupported"].take();
    assert_eq!(unsupported(), 0);
    sandbox.text(&["provenance", "quiet", "--claim", "depot", "--confirm"]);
    assert_eq!(unsupported(), 1);
}
