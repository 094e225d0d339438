//! A preset's brakes mean the same wherever it is used.

use loopscope_tests::Say;
use reqwest::Method;
use serde_json::{Value, json};

use crate::bench::{Bench, id};
use crate::mcp_client::McpClient;
use crate::sandbox::{Sandbox, sample};

/// A run of six calls, by these agents in turn.
fn import(sandbox: &Sandbox, id: &str, agents: &[&str]) {
    let call = |agent| json!({"type": "model_call", "agent": agent, "model": "openai/gpt-4o", "output": "no"});
    let calls = agents.iter().cycle().take(6).map(call);
    let lines = [json!({"type": "run", "id": id})].into_iter().chain(calls);
    sandbox.json(&["import", &sandbox.trace(&format!("{id}.jsonl"), lines)]);
}

fn preset(sandbox: &Sandbox, name: &str) -> Value {
    let presets = sandbox.json(&["presets"]);
    presets.as_array().unwrap().iter().find(|it| it["name"] == name).unwrap().clone()
}

#[test]
fn a_preset_from_a_sweep_records_by_the_rule_of_its_runs() {
    let bench = Bench::replying([Say::text("yes")]);
    import(&bench.sandbox, "team", &["a", "b"]);
    import(&bench.sandbox, "solo", &["a"]);
    let recorded_rule = |options: &[&str]| {
        let run = bench.json(&[&["record"], options, &["--", "true"]].concat());
        let exported = bench.sandbox.text(&["export", &id(&run)]);
        exported.lines().next().unwrap().parse::<Value>().unwrap()["rounds"].clone()
    };
    bench.json(&["sweep", "team", "--save", "turns"]);
    assert_eq!(recorded_rule(&["--preset", "turns"]), "turn");
    bench.json(&["presets", "save", "derived", "--preset", "turns", "--brake", "max_cost=9"]);
    assert_eq!(preset(&bench.sandbox, "derived")["rounds"], "turn");

    bench.json(&["sweep", "team", "solo", "--save", "both"]);
    let (status, error) = bench.failure(&["record", "--preset", "both", "--", "true"]);
    assert!(status == 2 && error.contains("--rounds"), "{error}");
    assert_eq!(recorded_rule(&["--preset", "both", "--rounds", "call"]), "call");
}

#[test]
fn recorded_runs_are_read_by_the_presets_rule_and_forks_refuse_another() {
    let sandbox = Sandbox::new();
    import(&sandbox, "team", &["a", "b"]);
    sandbox.json(&["sweep", "team", "--rounds=call", "--save=calls"]);
    let options = ["--preset=calls", "--brake=max_rounds=4"];
    // Six calls are three turns.
    let what_if = sandbox.json(&[&["whatif", "team"], &options[..]].concat());
    assert_eq!(what_if["runs"][0]["stop_round"], 4);

    let team_loop = sample("healthy/loop.toml");
    for command in [
        &["fork", "team", "--at=1", "--preset=calls", "--dry-run"][..],
        &["experiment", "start", "team", "--arm=preset=calls", "--dry-run"],
        &["sweep", "team", "--preset=calls"],
        &["run", &team_loop, "--preset=calls", "--check"],
    ] {
        let (status, error) = sandbox.failure(command);
        assert!(status == 2 && error.contains("counts rounds by call"), "{command:?}: {error}");
    }
    let fork = ["fork", "team", "--at=5", "--preset=calls", "--rounds=call", "--dry-run"];
    assert_eq!(sandbox.json(&fork)["at"], 5);

    sandbox.json(&["presets", "save", "four", "--brake=max_rounds=4", "--rounds=call"]);
    assert_eq!(sandbox.failure(&["check", "team", "--preset=four"]).0, 1);
}

#[tokio::test]
async fn a_name_that_is_taken_can_be_refused() {
    let sandbox = Sandbox::new();
    sandbox.json(&["presets", "save", "mine", "--brake=max_rounds=4"]);
    let served = sandbox.serve();
    let body = json!({"brakes": {"max_rounds": 9}, "replace": false});
    let answer = served.api(Method::PUT, "presets/mine").json(&body).send().await.unwrap();
    assert_eq!(answer.status(), 400);
    assert_eq!(preset(&sandbox, "mine")["brakes"], json!({"max_rounds": 4}));
}

#[tokio::test]
async fn the_command_the_route_and_mcp_give_the_same_what_if() {
    let sandbox = Sandbox::new();
    import(&sandbox, "team", &["a", "b"]);
    let parent = json!({"type": "run", "id": "fork", "parent": {"run": "team", "at": 0}});
    let call = json!({"type": "model_call", "agent": "a", "output": "no"});
    let fork = [parent].into_iter().chain(vec![call; 6]);
    sandbox.json(&["import", &sandbox.trace("fork.jsonl", fork)]);
    let limits = ["--brake=max_rounds=4", "--brake=max_tokens=1", "--rounds=call"];
    sandbox.json(&[&["presets", "save", "calls"], &limits[..]].concat());

    let request = json!({"presets": ["calls"], "brakes": ["max_tokens=off"]});
    let by_command = sandbox.json(&["whatif", "--all", "--preset=calls", "--brake=max_tokens=off"]);
    let stops: Vec<_> = by_command["runs"].as_array().unwrap().iter().collect();
    let stops: Vec<_> = stops.iter().map(|run| json!([run["id"], run["stop_round"]])).collect();
    assert_eq!(json!(stops), json!([["team", 4], ["fork", 4]]));
    assert_eq!(sandbox.serve().send(Method::POST, "whatif", request.clone()).await, by_command);
    let mut client = McpClient::start(sandbox.command(&["mcp"]));
    assert_eq!(client.call("what_if", request)["runs"]["items"], by_command["runs"]);
    client.close();
}
