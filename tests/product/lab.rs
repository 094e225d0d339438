//! Sweeps, presets and outcome files.

use reqwest::Method;
use serde_json::{Value, json};

use crate::commands::rewriting;
use crate::sandbox::{Sandbox, repository, test_data};

/// `good` works for three rounds and is labelled by nobody; `spin` stalls after its first.
fn two_runs() -> Sandbox {
    let sandbox = Sandbox::new();
    let end = |status| json!({"type": "end", "status": status});
    let good = sandbox.trace("good.jsonl", rewriting("good", &["a", "b", "c"], end("succeeded")));
    let spin = sandbox.trace("spin.jsonl", rewriting("spin", &["a"; 7], end("failed")));
    sandbox.json(&["import", &good, &spin]);
    sandbox
}

fn outcomes(sandbox: &Sandbox) -> Value {
    let runs = sandbox.json(&["runs"]);
    runs.as_array().unwrap().iter().map(|it| json!([it["status"], it["outcome_basis"]])).collect()
}

#[test]
fn a_sweep_gives_what_each_what_if_does() {
    let sandbox = two_runs();
    sandbox.json(&["edit", "good", "--outcome", "succeeded"]);
    let grid = ["--brake", "max_rounds=2,5", "--brake", "no_progress=2,off"];
    let sweep = sandbox.json(&[&["sweep", "--all"], &grid[..]].concat());
    let configs = sweep["configs"].as_array().unwrap();
    let figures = |it: &Value| json!([it["stopped"], it["successes_lost"], it["saved_share"]]);
    let all: Value = configs.iter().map(figures).collect();
    assert_eq!(all, json!([[2, 1, 0.6], [2, 1, 0.6], [1, 0, 0.4], [1, 0, 0.2]]));
    for config in configs {
        let brakes = config["brakes"].as_object().unwrap().iter();
        let brakes: Vec<_> = brakes.map(|(key, value)| format!("--brake={key}={value}")).collect();
        let args = ["whatif", "--all"].into_iter().chain(brakes.iter().map(String::as_str));
        assert_eq!(figures(&sandbox.json(&args.collect::<Vec<_>>())), figures(config));
    }
    assert_eq!(sweep["recommended"]["verdict"], "too_few_runs");
}

#[test]
fn a_wrong_sweep_names_its_fault() {
    let sandbox = two_runs();
    for (option, cause) in [
        ("--brake=max_rounds=2,many", "not `many`"),
        ("--max-loss=5", "from 0 to 1"),
        ("--preset=nothing", "openhands"),
        ("--tag=absent", "no runs"),
        ("--save=a b", "cannot name a preset"),
    ] {
        let (status, error) = sandbox.failure(&["sweep", "--all", option]);
        assert!(status == 2 && error.contains(cause), "{option}: {error}");
    }
}

#[test]
fn a_preset_is_saved_used_overridden_and_deleted() {
    let sandbox = two_runs();
    sandbox.json(&["presets", "save", "mine", "--preset", "rounds-3", "--brake", "no_progress=1"]);
    let stop = |more: &[&str]| {
        let args = [&["whatif", "spin", "--preset", "mine"], more].concat();
        sandbox.json(&args)["runs"][0]["stop_round"].clone()
    };
    assert_eq!((stop(&[]), stop(&["--brake", "no_progress=off"])), (json!(2), json!(3)));
    let fork = sandbox.json(&["fork", "spin", "--at", "1", "--preset", "mine", "--dry-run"]);
    assert_eq!(fork["brakes"], json!({"max_rounds": 3, "no_progress": 1}));

    let recommended = sandbox.json(&["sweep", "--all", "--save", "mine"])["recommended"].clone();
    assert_eq!(sandbox.json(&["presets"])[0]["brakes"], recommended["brakes"]);
    sandbox.json(&["presets", "delete", "mine"]);
    assert_eq!(sandbox.failure(&["whatif", "spin", "--preset", "mine"]).0, 2);
    let (_, error) = sandbox.failure(&["presets", "save", "opencode", "--brake", "same_call=9"]);
    assert!(error.contains("built in"), "{error}");
}

#[test]
fn outcomes_are_read_from_any_of_the_shapes() {
    let sandbox = two_runs();
    for text in [
        "good,succeeded\nrun spin,failed\n",
        "\u{feff}note;Passed;ID\r\n\"a;b\";TRUE;good\r\n;0;spin\r\n",
        r#"{"good": true, "spin": {"resolved": false}}"#,
        "{\"run\": \"good\", \"reward\": 1.0}\n{\"id\": \"spin\", \"status\": \"fail\"}",
        r#"{"total_instances": 2, "resolved_ids": ["good"], "unresolved_ids": ["spin"]}"#,
    ] {
        let report = sandbox.json(&["outcomes", &sandbox.file("labels", text)]);
        let read = json!([report["runs"], report["problems"]]);
        assert_eq!(read, json!([["good", "spin"], []]), "{text}");
        assert_eq!(outcomes(&sandbox), json!([["succeeded", "labelled"], ["failed", "labelled"]]));
        sandbox.json(&["outcomes", &sandbox.file("labels", "good,unknown\nspin,unknown")]);
        assert_eq!(outcomes(&sandbox), json!([["succeeded", "claimed"], ["failed", "claimed"]]));
    }
}

#[test]
fn entries_that_cannot_be_used_are_named_and_the_rest_applied() {
    let sandbox = two_runs();
    let file = sandbox.file("labels.csv", "ghost,failed\nspin,maybe\ngood,failed\ngood,succeeded");
    let text = sandbox.text(&["outcomes", &file]);
    for expected in ["ghost: no run", "`maybe` is not", "good: an earlier entry", "Labelled 1 run"]
    {
        assert!(text.contains(expected), "{text}");
    }
    assert_eq!(outcomes(&sandbox), json!([["failed", "labelled"], ["failed", "claimed"]]));
    assert_eq!(sandbox.failure(&["outcomes", &sandbox.file("cut.json", "{\"good\": tr")]).0, 2);
}

#[tokio::test]
async fn the_server_notices_a_label_from_another_process() {
    let sandbox = two_runs();
    let served = sandbox.serve();
    let request = json!({"configs": [{"max_rounds": 2}, {}], "order": "lost"});
    let lost = async || {
        let answer = served.send(Method::POST, "lab/compare", request.clone()).await;
        assert_eq!(answer["strips"][0]["id"], "good");
        assert_eq!(answer["strips"][0]["cuts"][0]["stop_round"], 2);
        assert_eq!(answer["scores"][1]["stopped"], 0);
        json!([
            answer["scores"][0]["successes_lost"],
            answer["scores"][0]["claimed_successes_lost"]
        ])
    };
    assert_eq!(lost().await, json!([0, 1]));
    sandbox.json(&["edit", "good", "--outcome", "succeeded"]);
    assert_eq!(lost().await, json!([1, 0]));
}

#[test]
#[ignore = "needs LOOPSCOPE_TEST_DATA"]
fn the_documented_tau_bench_recommendation_is_the_commands() {
    let folder = test_data("corpus/tau-bench");
    let printed = Sandbox::new().text(&["sweep", &folder, "--assume-model", "gpt-4o"]);
    let after = |label: &str| {
        printed.lines().find_map(|line| line.trim().strip_prefix(label)).expect(&printed).trim()
    };
    let brakes = after("Recommended:");
    let held_out = after("Held out:").strip_prefix("saves ").unwrap();
    let (saved, lost) = held_out.split_once(", loses ").unwrap();
    let (lost, _) = lost.split_once(" of 84").unwrap();

    let figures = std::fs::read_to_string(repository("docs/figures.md")).unwrap();
    for figure in [format!("`{brakes}`"), format!("held out | {saved} | {lost} |")] {
        assert!(figures.contains(&figure), "docs/figures.md lacks {figure}\n\n{printed}");
    }
}
