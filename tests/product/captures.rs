//! What real frameworks exported, sent to the receiver and seen through the command.

use std::path::{Path, PathBuf};

use reqwest::Method;
use serde_json::{Value, json};

use crate::sandbox::{Sandbox, Served, test_data};

fn entries(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

fn captures() -> Vec<PathBuf> {
    let folder = test_data("captures");
    let all = entries(folder.as_ref()).into_iter().flat_map(|framework| entries(&framework));
    let all: Vec<_> = all.filter(|capture| capture.join("truth.json").exists()).collect();
    assert!(!all.is_empty());
    all
}

fn requests(capture: &Path, extension: &str) -> Vec<PathBuf> {
    let mut files = entries(&capture.join("otlp"));
    files.retain(|file| file.extension().unwrap() == extension);
    files
}

async fn send(served: &Served, files: impl IntoIterator<Item = PathBuf>) {
    for file in files {
        let is_logs = file.file_stem().unwrap().to_str().unwrap().ends_with("logs");
        let is_json = file.extension().unwrap() == "json";
        let request = served.request(Method::POST, if is_logs { "/v1/logs" } else { "/v1/traces" });
        let request = request.bearer_auth(&served.token).header(
            "content-type",
            if is_json { "application/json" } else { "application/x-protobuf" },
        );
        let response = request.body(std::fs::read(&file).unwrap()).send().await.unwrap();
        assert_eq!(response.status(), 200, "{file:?}");
    }
}

fn check_truth(runs: &Value, capture: &Path) {
    let truth: Value =
        serde_json::from_slice(&std::fs::read(capture.join("truth.json")).unwrap()).unwrap();
    for fact in ["model_calls", "tool_calls", "input_tokens", "output_tokens"] {
        let sum: u64 = runs.as_array().unwrap().iter().map(|run| run[fact].as_u64().unwrap()).sum();
        assert_eq!(truth[fact], sum, "{capture:?}: {fact}");
    }
}

/// Five rounds of two agents, the last three of which repeat the second.
fn check_spin(sandbox: &Sandbox, run: &Value) -> Vec<Value> {
    let agents = &run["agents"];
    assert!(
        *agents == json!(["maker", "reviewer"]) || *agents == json!(["agent", "agent 2"]),
        "{run}"
    );
    let metrics = sandbox.json(&["metrics", run["id"].as_str().unwrap()]);
    let rounds = metrics["rounds"].as_array().unwrap();
    let changed: Vec<_> = rounds.iter().map(|round| round["state_changes"] != 0).collect();
    assert_eq!(changed, [true, true, false, false, false], "{run}");
    rounds.clone()
}

fn check_repeats(rounds: &[Value]) {
    let repeats: Vec<_> =
        rounds.iter().map(|it| it["message_overlap"].as_f64().unwrap() > 0.9).collect();
    assert_eq!(repeats, [false, false, true, true, true]);
}

#[tokio::test]
#[ignore = "needs LOOPSCOPE_TEST_DATA"]
async fn every_capture_gives_its_truth_in_any_order_sent_once_or_twice() {
    for capture in captures() {
        let (forwards, backwards) = (Sandbox::new(), Sandbox::new());
        let (first, second) = (forwards.serve(), backwards.serve());
        send(&first, requests(&capture, "pb")).await;
        send(&second, requests(&capture, "json").into_iter().rev().chain(requests(&capture, "pb")))
            .await;
        let runs = forwards.json(&["runs"]);
        check_truth(&runs, &capture);
        check_truth(&backwards.json(&["runs"]), &capture);
        for run in runs.as_array().unwrap() {
            let events = ["events", run["id"].as_str().unwrap()];
            assert!(forwards.json(&events) == backwards.json(&events), "{capture:?}");
        }
        if capture.ends_with("spin") {
            check_repeats(&check_spin(&forwards, &runs[0]));
        }
    }
}

#[test]
#[ignore = "needs LOOPSCOPE_TEST_DATA"]
fn a_spin_shows_in_checkpoints_alone() {
    let capture = test_data("captures/langgraph/spin");
    for file in ["checkpoints.sqlite", "history.json"] {
        let sandbox = Sandbox::new();
        let rounds = check_spin(
            &sandbox,
            &sandbox.json(&["import", &format!("{capture}/{file}")])["runs"][0],
        );
        if file.ends_with("sqlite") {
            check_repeats(&rounds);
        }
    }
}

#[tokio::test]
#[ignore = "needs LOOPSCOPE_TEST_DATA"]
async fn checkpoints_join_their_spans_whichever_comes_first() {
    let capture = PathBuf::from(test_data("captures/langgraph/fork"));
    let database = capture.join("checkpoints.sqlite").display().to_string();
    for checkpoints_first in [true, false] {
        let sandbox = Sandbox::new();
        let served = sandbox.serve();
        if checkpoints_first {
            sandbox.json(&["import", &database]);
        } else {
            send(&served, requests(&capture, "pb")).await;
        }
        let before = sandbox.json(&["runs"]);
        sandbox.json(&["import", &database]);
        send(&served, requests(&capture, "pb")).await;
        let runs = sandbox.json(&["runs"]);
        check_truth(&runs, &capture);
        let runs = runs.as_array().unwrap();
        let (forks, main): (Vec<_>, Vec<_>) =
            runs.iter().partition(|run| run["parent"].is_object());
        let parent = json!({"run": main[0]["id"], "at": 1});
        assert_eq!(
            (main.len(), Vec::from_iter(forks.iter().map(|it| &it["parent"]))),
            (1, vec![&parent; 2])
        );
        for run in before.as_array().unwrap() {
            let state = sandbox.json(&["state", run["id"].as_str().unwrap(), "--at", "1"]);
            assert_eq!(state["state"]["round"], 1);
        }
    }
}
