//! Findings and suspects, on the samples and on labelled public runs.

use std::process::Command;

use reqwest::Method;
use serde_json::{Value, json};

use crate::sandbox::{Sandbox, Served, sample, test_data};

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

async fn diagnosis(served: &Served, run: &Value) -> Value {
    served.get(&format!("runs/{}/diagnosis", run["id"].as_str().unwrap())).await
}

#[test]
fn the_printed_what_if_can_be_run() {
    let sandbox = Sandbox::new();
    let text = sandbox.text(&["diagnose", &sample("checkout-spin.jsonl")]);
    assert!(text.contains("No progress since round 6"), "{text}");
    let line = text.lines().find_map(|line| line.trim().strip_prefix("loopscope ")).unwrap();
    let (command, promise) = line.split_once("  # ").unwrap();
    let what_if = sandbox.json(&command.split(' ').collect::<Vec<_>>());
    assert!(
        promise.starts_with(&format!("stops after round {},", what_if["runs"][0]["stop_round"]))
    );
    assert_eq!(sandbox.json(&["runs"])[0]["findings"][0], "stall");
}

#[tokio::test]
async fn what_the_reviewer_says_changes_the_diagnosis_and_its_report() {
    let sandbox = Sandbox::new();
    let said =
        |agent: &str, text: &str| json!({"type": "message", "agent": agent, "payload": text});
    let trace = [
        json!({"type": "run", "id": "refund", "task": "Refund the order."}),
        said("clerk", "The refund is $431.20."),
        said("mailer", "Your refund of $431.20 is on its way."),
        json!({"type": "state_write", "agent": "mailer", "key": "refund", "value": "$431.20"}),
        json!({"type": "verification", "passed": true}),
        json!({"type": "end", "status": "succeeded"}),
    ];
    sandbox.text(&["import", &sandbox.trace("refund.jsonl", trace)]);
    let (served, run) = (sandbox.serve(), json!({"id": "refund"}));
    assert_eq!(diagnosis(&served, &run).await["findings"][0]["severity"], "medium");
    served.send(Method::PATCH, "runs/refund", json!({"outcome": "failed"})).await;
    let finding = diagnosis(&served, &run).await["findings"][0].take();
    assert_eq!([&finding["kind"], &finding["severity"]], ["unsupported_claim", "high"]);

    let is_reported = async || {
        let request = served.api(Method::POST, "report").json(&json!({"runs": ["refund"]}));
        let report = request.send().await.unwrap().text().await.unwrap();
        report.contains(finding["title"].as_str().unwrap())
    };
    assert!(is_reported().await);
    sandbox.text(&["provenance", "refund", "--claim", "$431.20", "--dismiss"]);
    assert!(!is_reported().await);
}

/// A run's high and medium findings, and its rounds' state-change rates.
async fn measured(served: &Served, run: &Value) -> (Vec<Value>, Vec<f64>) {
    let findings = diagnosis(served, run).await["findings"].take();
    let serious = list(&findings).iter().filter(|it| it["severity"] != "low").cloned().collect();
    let rounds =
        served.get(&format!("runs/{}/rounds?limit=1000", run["id"].as_str().unwrap())).await;
    (
        serious,
        list(&rounds["rounds"]).iter().filter_map(|it| it["state_change_rate"].as_f64()).collect(),
    )
}

pub fn unpacked(sandbox: &Sandbox, archive: &str, parts: &[&str]) {
    let mut tar = Command::new("tar");
    tar.args(["-xf", archive, "--wildcards"]).args(parts).current_dir(sandbox.path());
    assert!(tar.status().unwrap().success());
}

#[tokio::test]
#[ignore = "needs LOOPSCOPE_TEST_DATA"]
async fn wrong_actions_explain_tau_benchs_failures() {
    let folder = test_data("corpus/tau-bench");
    let sandbox = Sandbox::new();
    let runs = sandbox.json(&["import", &folder]);
    let served = sandbox.serve();
    let cases = [("succeeded", 84, 0..=4, 0..=4), ("failed", 116, 105..=116, 3..=6)];
    for (status, count, expected, loops) in cases {
        let runs: Vec<_> = list(&runs["runs"]).iter().filter(|it| it["status"] == status).collect();
        let (mut looping, mut wrong) = (0, 0);
        for run in &runs {
            let findings = diagnosis(&served, run).await["findings"].take();
            looping += usize::from(list(&findings).iter().any(|it| it["is_loop"] == true));
            wrong += usize::from(list(&findings).iter().any(|it| it["kind"] == "wrong_action"));
        }
        println!("{count} {status}: {wrong} with a wrong action, {looping} with a loop");
        assert_eq!(runs.len(), count);
        assert!(expected.contains(&wrong) && loops.contains(&looping));
    }
}

#[tokio::test]
#[ignore = "needs LOOPSCOPE_TEST_DATA"]
async fn looping_runs_get_a_loop_finding_first_and_their_state_change_falls() {
    let archive = test_data("labelled/labelled.tar.xz");
    let sandbox = Sandbox::new();
    unpacked(&sandbox, &archive, &["*loops/*"]);
    let runs = sandbox.json(&["import", "loops"])["runs"].take();
    let served = sandbox.serve();
    let (mut first, mut falls) = (0, 0);
    for run in list(&runs) {
        let (findings, rates) = measured(&served, run).await;
        first += usize::from(findings.first().is_some_and(|it| it["is_loop"] == true));
        falls += usize::from(rates.iter().rev().take(4).sum::<f64>() <= 1.0);
    }
    let count = list(&runs).len();
    println!("{count} looping runs: {first} with a loop finding first, {falls} whose rate falls");
    assert!(count == 47 && first * 100 >= count * 95 && falls * 100 >= count * 93);
}

#[tokio::test]
#[ignore = "needs LOOPSCOPE_TEST_DATA"]
async fn resolved_swe_bench_runs_are_quiet_and_their_state_moves() {
    let archive = test_data("labelled/labelled.tar.xz");
    let sandbox = Sandbox::new();
    unpacked(&sandbox, &archive, &["*swe-bench*"]);
    sandbox.text(&["import", "swe-bench"]);
    sandbox.text(&["outcomes", "swe-bench.csv"]);
    let runs = sandbox.json(&["runs"]);
    let served = sandbox.serve();
    let (mut count, mut alarmed, mut rounds, mut flat) = (0, 0, 0, 0);
    let mut flags = 0;
    for run in list(&runs).iter().filter(|run| run["status"] == "succeeded") {
        let claims =
            served.get(&format!("runs/{}/claims?limit=1", run["id"].as_str().unwrap())).await;
        let counts = ["contradicted", "unsupported", "altered"].map(|it| &claims["counts"][it]);
        flags += counts.iter().map(|it| it.as_u64().unwrap()).sum::<u64>();
        let (findings, rates) = measured(&served, run).await;
        (count, alarmed) = (count + 1, alarmed + usize::from(!findings.is_empty()));
        rounds += rates.len();
        flat += rates.iter().filter(|&&rate| rate == 1.0).count();
    }
    println!("{count} resolved runs: {alarmed} with a finding, {flat} of {rounds} rounds at 100%");
    println!("{flags} flagged claims");
    assert!(flags * 10 <= 197 * 3);
    assert!(count == 197 && alarmed * 10 <= count && flat * 10 <= rounds * 7);
}
