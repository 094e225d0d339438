//! `check` for continuous integration, and `mcp` for coding agents.

use serde_json::{Value, json};

use crate::mcp_client::McpClient;
use crate::sandbox::{Sandbox, sample};

#[test]
fn check_fails_on_a_brake_or_a_finding_and_on_nothing_to_check() {
    let sandbox = Sandbox::new();
    let (spin, healthy) = (sample("checkout-spin.jsonl"), sample("checkout-converges.jsonl"));
    for condition in [["--brake", "no_progress=2"], ["--finding", "stall"], ["--severity", "high"]]
    {
        assert_eq!(
            sandbox.json(&[&["check", &healthy], &condition[..]].concat())["failures"],
            json!([])
        );
        let ran = sandbox.run(&[&["--json", "check", &healthy, &spin], &condition[..]].concat());
        let report: Value = serde_json::from_slice(&ran.stdout).unwrap();
        assert_eq!(
            (ran.status.code(), &report["failures"][0]["run"]),
            (Some(1), &json!("sample-checkout-spin"))
        );
    }
    assert_eq!(sandbox.failure(&["check", &spin]).0, 2);
    assert_eq!(sandbox.failure(&["check", &spin, "--finding", "stal"]).0, 2);
    assert_eq!(sandbox.failure(&["check", "--tag", "none", "--severity", "high"]).0, 1);
}

#[test]
fn an_agent_finds_the_stall_and_its_claim_and_changes_nothing() {
    let sandbox = Sandbox::new();
    sandbox.json(&["import", &sample("checkout-spin.jsonl"), &sample("slogan-zh.jsonl")]);
    let mut client = McpClient::start(sandbox.command(&["mcp"]));
    assert_eq!(client.hello["serverInfo"]["name"], "loopscope");
    let tools = client.ask("tools/list", json!({}))["tools"].as_array().unwrap().clone();
    assert!(
        tools.len() == 13 && tools.iter().all(|tool| tool["annotations"]["readOnlyHint"] == true)
    );

    let mut call = |name: &str, arguments: Value| client.call(name, arguments);
    let run = "sample-check";
    let page = call("list_runs", json!({"limit": 1}));
    assert_eq!(
        json!([page["items"][0]["id"], page["next_offset"]]),
        json!(["sample-slogan-zh", 1])
    );
    assert_eq!(
        call("metrics", json!({"run": run, "offset": 13}))["rounds"]["items"][0]["round"],
        14
    );
    assert!(call("findings", json!({"run": run}))["findings"].to_string().contains("\"stall\""));
    let hit = call("search", json!({"text": "FIPS-140"}))["items"][0].clone();
    assert_eq!(
        call("provenance", json!({"run": run, "claim": "FIPS-140"}))["origin"]["event"],
        hit["event"]
    );
    assert_eq!(
        call("steps", json!({"run": run, "offset": hit["step"]}))["steps"][0]["id"],
        hit["event"]
    );
    assert!(
        call("read_step", json!({"run": run, "step": hit["step"]}))["text"]
            .as_str()
            .unwrap()
            .contains("FIPS")
    );
    assert_eq!(call("changes", json!({"run": run, "at": 2}))["at"], 2);
    assert_eq!(call("what_if", json!({"brakes": ["max_rounds=10"]}))["stopped"], 1);
    let file = sample("checkout-converges.jsonl");
    assert!(call("findings", json!({"run": file}))["error"].as_str().unwrap().contains("no run"));
    client.close();
    assert_eq!(sandbox.json(&["runs"]).as_array().unwrap().len(), 2);
}
