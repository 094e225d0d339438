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

#[tokio::test]
async fn few_successful_tau_bench_runs_get_a_loop_finding() {
    let Some(folder) = test_data("corpus/tau-bench") else { return };
    let sandbox = Sandbox::new();
    let runs = sandbox.json(&["import", &folder]);
    let served = sandbox.serve();
    for (status, count) in [("succeeded", 84), ("failed", 116)] {
        let runs: Vec<_> = list(&runs["runs"]).iter().filter(|it| it["status"] == status).collect();
        let (mut looping, mut serious) = (0, 0);
        for run in &runs {
            let findings = diagnosis(&served, run).await["findings"].take();
            looping += usize::from(list(&findings).iter().any(|it| it["is_loop"] == true));
            serious += usize::from(list(&findings).iter().any(|it| it["severity"] != "low"));
        }
        println!("{count} {status}: {looping} with a loop finding, {serious} with any above low");
        assert_eq!(runs.len(), count);
        assert!(if status == "succeeded" { looping * 20 <= count } else { looping > 0 });
    }
}

/// Prints the accuracy that the docs give. There is no threshold, so that no rule is bent to it.
#[tokio::test]
#[ignore = "a measurement, which takes a minute in a debug build"]
async fn who_and_when_is_diagnosed_without_its_labels() {
    let Some(archive) = test_data("corpus/labelled-failures.tar.gz") else { return };
    let sandbox = Sandbox::new();
    let unpacked = Command::new("tar").args(["-xzf", &archive, "-C"]).arg(sandbox.path()).status();
    assert!(unpacked.unwrap().success());
    let served = sandbox.serve();
    for (set, count) in [("Algorithm-Generated", 89), ("Hand-Crafted", 40)] {
        let folder = sandbox.path().join("who-and-when/Agents_Failure_Attribution").join(set);
        let mut labels = std::collections::HashMap::new();
        for (number, file) in std::fs::read_dir(folder).unwrap().enumerate() {
            let mut log: Value =
                serde_json::from_slice(&std::fs::read(file.unwrap().path()).unwrap()).unwrap();
            let [step, agent, ..] =
                ["mistake_step", "mistake_agent", "mistake_reason", "ground_truth"]
                    .map(|label| log.as_object_mut().unwrap().remove(label).unwrap());
            let step: u64 = step.as_str().unwrap().parse().unwrap();
            sandbox.file(&format!("{set}/run{number}.json"), log.to_string());
            labels.insert(format!("run{number}"), (step, agent.as_str().unwrap().to_lowercase()));
        }
        let runs = sandbox.json(&["import", set]);
        assert_eq!(list(&runs["runs"]).len(), count);
        let (mut steps, mut in_three, mut agents) = (0, 0, 0);
        for run in list(&runs["runs"]) {
            let (step, agent) = &labels[run["name"].as_str().unwrap()];
            let suspects = diagnosis(&served, run).await["suspects"].take();
            assert!(suspects[0]["source_index"].is_u64(), "{} has no suspect", run["name"]);
            steps += usize::from(suspects[0]["source_index"] == *step);
            in_three +=
                usize::from(list(&suspects).iter().take(3).any(|it| it["source_index"] == *step));
            agents += usize::from(suspects[0]["agent"].as_str().unwrap().to_lowercase() == *agent);
        }
        let with_step = |step| labels.values().filter(|label| label.0 == step).count();
        let (constant, step) = (0..200).map(|step| (with_step(step), step)).max().unwrap();
        println!(
            "{set}: step {}, in the first three {}",
            share(steps, count),
            share(in_three, count)
        );
        println!("  agent {}; always step {step} {}", share(agents, count), share(constant, count));
    }
}

/// A share with its 95% Wilson interval.
fn share(hits: usize, count: usize) -> String {
    let (z, n) = (1.96_f64, count as f64);
    let p = hits as f64 / n;
    let margin = z * (p * (1.0 - p) / n + z * z / (4.0 * n * n)).sqrt();
    let [low, high] = [-margin, margin].map(|it| (p + z * z / (2.0 * n) + it) / (1.0 + z * z / n));
    format!("{hits}/{count} = {:.1}% ({:.0}–{:.0}%)", p * 100.0, low * 100.0, high * 100.0)
}
