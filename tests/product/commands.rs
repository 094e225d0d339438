//! The commands that read and organise runs.

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, test_data};

/// A run whose agent rewrites one key with these values, a round each, at ten cents a round.
pub fn rewriting(id: &str, values: &[&str], end: Value) -> Vec<Value> {
    let rounds = values.iter().flat_map(|value| {
        let said = format!("the draft is now {value}");
        [
            json!({"type": "model_call", "agent": "maker", "output": said, "cost_usd": 0.1}),
            json!({"type": "state_write", "agent": "maker", "key": "draft", "value": value}),
        ]
    });
    let header = json!({"type": "run", "id": id, "name": format!("run {id}")});
    [header].into_iter().chain(rounds).chain([end]).collect()
}

fn ended(status: &str) -> Value {
    json!({"type": "end", "status": status})
}

fn column(rows: &Value, name: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row[name].clone()).collect()
}

#[test]
#[ignore = "needs LOOPSCOPE_TEST_DATA"]
fn the_worked_example_gives_its_tables() {
    let example = test_data("examples/maker-reviewer.jsonl");
    let sandbox = Sandbox::new();
    let rounds = &sandbox.json(&["metrics", &example])["rounds"];
    assert_eq!(column(rounds, "state_change_rate"), json!([1.0, 0.5, 0.0, 0.0, 0.0]));
    assert_eq!(column(rounds, "message_overlap"), json!([0.0, 4.0 / 6.0, 1.0, 0.5, 0.0]));
    assert_eq!(column(rounds, "escalations"), json!([0, 0, 1, 1, 0]));
    assert_eq!(column(rounds, "cost_usd"), json!([0.01, 0.02, 0.03, 0.04, 0.05]));
    for (brake, stop, saved) in [
        ("max_rounds=3", json!(3), 0.09),
        ("max_rounds=5", json!(null), 0.0),
        ("no_progress=2", json!(4), 0.05),
        ("max_overlap=0.6", json!(3), 0.09),
        ("max_cost=0.025", json!(2), 0.12),
        ("max_escalations=1", json!(3), 0.09),
    ] {
        let run = &sandbox.json(&["whatif", &example, "--brake", brake])["runs"][0];
        assert_eq!((&run["stop_round"], &run["saved_usd"]), (&stop, &json!(saved)), "{brake}");
    }
}

#[test]
#[ignore = "needs LOOPSCOPE_TEST_DATA"]
fn twenty_rounds_stop_eighteen_tau_bench_runs_and_lose_one() {
    let folder = test_data("corpus/tau-bench");
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.json(&["import", &folder])["runs"].as_array().unwrap().len(), 200);
    let report = sandbox.json(&["whatif", "--all", "--brake", "max_rounds=20"]);
    assert_eq!((&report["stopped"], &report["successes_lost"]), (&json!(18), &json!(1)));
}

#[test]
fn a_run_is_named_by_its_id_its_beginning_or_its_file() {
    let sandbox = Sandbox::new();
    let file = sandbox.trace("a.jsonl", rewriting("alpha-1", &["x"], ended("failed")));
    sandbox.trace("b.jsonl", rewriting("alpha-22", &["y"], ended("failed")));
    assert_eq!(sandbox.json(&["metrics", &file])["run"], "alpha-1");
    assert_eq!(sandbox.json(&["metrics", "b.jsonl"])["run"], "alpha-22");
    assert_eq!(sandbox.json(&["metrics", "alpha-2"])["run"], "alpha-22");
    let (status, error) = sandbox.failure(&["metrics", "alpha"]);
    assert!(status == 2 && error.contains("alpha-1, alpha-22"), "{error}");
    let (status, error) = sandbox.failure(&["metrics", "beta"]);
    assert!(status == 1 && error.contains("no run or file `beta`"), "{error}");
    let (status, error) = sandbox.failure(&["whatif", "alpha-1", "--brake", "max_round=3"]);
    assert!(status == 2 && error.contains("max_rounds"), "{error}");
    let (status, error) = sandbox.failure(&["state", "alpha-1", "--at", "2"]);
    assert!(status == 2 && error.contains("the run has 0 to 1"), "{error}");
}

#[test]
fn a_claimed_success_is_counted_apart_until_it_is_labelled() {
    let sandbox = Sandbox::new();
    sandbox.json(&[
        "import",
        &sandbox.trace("a.jsonl", rewriting("a", &["x"; 4], ended("succeeded"))),
    ]);
    let lost = || {
        let report = sandbox.json(&["whatif", "--all", "--brake", "no_progress=2"]);
        assert_eq!((&report["saved_usd"], &report["saved_share"]), (&json!(0.1), &json!(0.25)));
        json!([report["successes_lost"], report["claimed_successes_lost"]])
    };
    assert_eq!(lost(), json!([0, 1]));
    assert_eq!(
        sandbox.json(&["edit", "a", "--outcome", "succeeded"])[0]["outcome_basis"],
        "labelled"
    );
    assert_eq!(lost(), json!([1, 0]));
}

#[test]
fn what_the_user_set_survives_a_file_that_grows() {
    let sandbox = Sandbox::new();
    let mut lines = rewriting("a", &["x", "y", "z"], ended("failed"));
    let file = sandbox.trace("a.jsonl", lines[..3].to_vec());
    sandbox.json(&["edit", &file, "--name", "mine", "--tags", "p,q", "--ignore-keys", "draft"]);
    lines.push(json!({"type": "heartbeat"}));
    let run = &sandbox.json(&["import", &sandbox.trace("a.jsonl", lines)])["runs"][0];
    assert_eq!(json!([run["name"], run["tags"], run["rounds"]]), json!(["mine", ["p", "q"], 3]));
    assert_eq!(sandbox.json(&["metrics", "a"])["ignored_keys"], json!(["draft"]));
    assert_eq!(sandbox.json(&["metrics", "a", "--ignore-keys", ""])["ignored_keys"], json!([]));
    assert_eq!(column(&sandbox.json(&["runs", "--tag", "q"]), "id"), json!(["a"]));
    assert_eq!(sandbox.json(&["runs", "--tag", "r"]), json!([]));
}

#[test]
fn a_price_in_the_configuration_applies_at_once() {
    let sandbox = Sandbox::new();
    let usage = json!({"input_tokens": 1_000_000, "output_tokens": 0});
    let call = json!({"type": "model_call", "model": "house-model", "usage": usage});
    let imported = sandbox.json(&["import", &sandbox.trace("a.jsonl", [call])]);
    assert_eq!(imported["runs"][0]["cost_usd"], json!(null));
    sandbox.file("home/config.toml", "[prices.house-model]\ninput = 2.5\noutput = 9\n");
    let run = &sandbox.json(&["runs"])[0];
    assert_eq!(json!([run["cost_usd"], run["cost_basis"]]), json!([2.5, "priced"]));
    sandbox.file("home/config.toml", "[prices.house-model]\ninput = -1\noutput = 9\n");
    let (_, error) = sandbox.failure(&["runs"]);
    assert!(error.contains("config.toml is not valid") && error.contains("-1"), "{error}");
}

#[test]
fn events_import_back_as_the_same_run() {
    let (first, second) = (Sandbox::new(), Sandbox::new());
    let file = first.trace("a.jsonl", rewriting("a", &["x", "x", "y"], ended("failed")));
    let events = first.json(&["events", &file]);
    assert_eq!(column(&events, "round"), json!([null, 1, 1, 2, 2, 3, 3, 3]));
    let copy = second.file("copy.json", events.to_string());
    assert_eq!(second.json(&["metrics", &copy])["rounds"], first.json(&["metrics", "a"])["rounds"]);
}

#[test]
fn state_and_compare_show_where_things_changed() {
    let sandbox = Sandbox::new();
    let one = sandbox.trace("a.jsonl", rewriting("a", &["x", "y", "y"], ended("failed")));
    let other = sandbox.trace("b.jsonl", rewriting("b", &["x", "z"], ended("failed")));
    let view = sandbox.json(&["state", &one, "--at", "2"]);
    assert_eq!(view["state"], json!({"draft": "y"}));
    assert_eq!(json!([view["diff"][0]["before"], view["diff"][0]["after"]]), json!(["x", "y"]));
    let compared = sandbox.json(&["compare", &one, &other]);
    assert_eq!(compared["diverges_at"], 2);
    assert_eq!(column(&compared["rounds"], "same"), json!([true, false, false]));
    assert!(sandbox.text(&["compare", "a", "b"]).contains("the draft is now [-y-]{+z+}"));
}

#[test]
fn no_command_passes_an_escape_sequence_on() {
    let sandbox = Sandbox::new();
    let evil = "\u{1b}]0;owned\u{7}red\u{1b}[31m\u{9b}2J";
    let mut lines = rewriting("a", &[evil, "y"], ended("failed"));
    lines[0]["name"] = evil.into();
    lines.push(json!({"type": "message", "agent": evil, "id": evil, "round": evil}));
    let file = sandbox.trace("a.jsonl", lines);
    let other = sandbox.trace("b.jsonl", rewriting("b", &["x"], ended("failed")));
    for args in [
        &["import", &file][..],
        &["runs"],
        &["events", "a"],
        &["state", "a", "--at", "1"],
        &["search", "owned"],
        &["compare", "a", &other],
        &["whatif", "a", "--brake", "max_rounds=1"],
    ] {
        let output = sandbox.run(args);
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(text.contains("red"), "{args:?}: {text}");
        assert!(!text.contains(['\u{1b}', '\u{7}', '\u{9b}']), "{args:?}: {text:?}");
    }
}

#[test]
fn completions_and_the_version_need_no_data_folder() {
    let sandbox = Sandbox::new();
    for shell in ["bash", "zsh", "fish", "powershell"] {
        assert!(sandbox.text(&["completions", shell]).contains("assume-model"), "{shell}");
    }
    assert_eq!(sandbox.text(&["--version"]), format!("loopscope {}\n", env!("CARGO_PKG_VERSION")));
    assert!(!sandbox.home().exists());
}
