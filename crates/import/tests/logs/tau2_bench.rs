use serde_json::{Value, json};

use super::{check, last_input, run, sample};
use crate::common::read;

fn results() -> Value {
    serde_json::from_str(&sample("tau2-bench.json")).unwrap()
}

#[test]
fn only_the_agents_calls_and_spend_count() {
    let run = run("tau2-bench", &sample("tau2-bench.json"));
    check(
        &run,
        r####"
        @1 user says "Add 2 GB to L1."
        @2 assistant sees 3+, replies "" 100/20 $0.004
        @3 assistant runs get_line {"line":"L2"} -> Error "No such line"
        @4 assistant runs add_data {"line":"L1","gb":5} -> "Added."
        @5 assistant sees 6+, replies "Done. Please restart." 150/8/100 $0.005
        @7 user notice user_action
        @8 user says "###STOP###"
        passed Some(false)
        Failed Verified
        "####,
    );
    assert_eq!(last_input(&run)[0], "Add data only if asked.");
    assert_eq!(run.header.tags, ["task=7", "trial=0", "domain=telecom"]);
    let call = &run.events()[1];
    assert_eq!(call.duration_ms, Some(2000.0));
    assert_eq!(json!(call)["model"], "gpt-4.1");
    assert_eq!(json!(call)["params"], json!({"temperature": 0.0}));
    assert_eq!(
        json!(run.header.expected_actions),
        json!([{"tool": "add_data", "args": {"line": "L1", "gb": 2}},
               {"tool": "transfer_to_human_agents", "args": {}}])
    );
}

#[test]
fn a_simulation_in_its_own_file_expects_the_actions_that_were_checked() {
    let mut simulation = results()["simulations"][0].take();
    let action = json!({"name": "add_data", "arguments": {"gb": 2}, "requestor": "assistant"});
    simulation["reward_info"]["action_checks"] = json!([{"action": action}]);
    simulation["termination_reason"] = "max_steps".into();
    let run = run("tau2-bench", &simulation.to_string());
    assert_eq!(
        json!(run.header.expected_actions),
        json!([{"tool": "add_data", "args": {"gb": 2}}])
    );
    assert_eq!(json!(run.events().last())["status"], "budget_exceeded");
}

#[test]
fn a_simulation_without_a_reward_has_no_outcome_and_one_without_messages_is_reported() {
    let mut results = results();
    let mut voice = results["simulations"][0].clone();
    voice["messages"] = Value::Null;
    results["simulations"][0]["reward_info"] = Value::Null;
    results["simulations"].as_array_mut().unwrap().push(voice);
    let imported = read(results.to_string());
    assert_eq!((imported.runs.len(), imported.problems.len()), (1, 1));
    assert_eq!(json!(imported.runs[0].events().last())["status"], "unknown");
    assert!(imported.problems[0].message.starts_with("simulation 1: it has no `messages`"));
}

#[test]
fn an_unknown_role_is_reported() {
    let imported =
        read(sample("tau2-bench.json").replace(r#""role": "assistant""#, r#""role": "bot""#));
    assert!(imported.problems[0].message.contains("the role `bot` is not known"));
}
