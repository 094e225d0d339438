use serde_json::{Value, json};

use super::{check, last_input, run, sample};
use crate::common::{Run, read_file};

#[test]
fn actions_of_one_reply_are_one_call() {
    let run = run("openhands", &sample("openhands.jsonl"));
    check(
        &run,
        r#"@1 user says "Fix the cart."
        @2 openhands sees 2, replies "Two things." 100/10 $0.25
        @3 openhands runs sh {"c":"make"} -> Error "failed"
        @5 openhands runs sh {"c":"rm x"} -> Denied "No."
        @6 openhands compacts The build fails.
        @7 openhands sees 3, replies "Done." $0.5
        @7 openhands runs finish {} ->
        Succeeded Claimed"#,
    );
    assert_eq!(last_input(&run), ["Be brief.", "Fix the cart.", "The build fails."]);
}

#[test]
fn a_conversation_that_goes_on_has_not_ended() {
    let more =
        json!({"id": 8, "source": "user", "action": "message", "args": {"content": "More."}});
    let run = run("openhands", &format!("{}{more}", sample("openhands.jsonl")));
    assert!(run.events().iter().all(|event| event.body.kind() != "end"));
}

#[test]
fn an_evaluation_gives_usage_and_a_verdict() {
    let history: Vec<Value> = sample("openhands-sdk.jsonl")
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    let counted = json!([{"response_id": "r2", "prompt_tokens": 70, "completion_tokens": 7}]);
    let result = json!({
        "instance_id": "shop-7", "history": history, "report": {"resolved": false},
        "metrics": {"accumulated_cost": 0.0, "token_usages": counted},
    });
    check(
        &run("openhands", &result.to_string()),
        r#"@1 user says "Fix the cart."
        @2 openhands sees 2, replies "Two things."
        @4 openhands runs terminal {"c":"make"} -> "built"
        @5 openhands runs terminal {"c":"rm x"} -> Denied "No."
        @6 openhands sees 5, replies "Stuck." 70/7
        passed Some(false)
        BudgetExceeded Verified 70/7"#,
    );
}

#[test]
fn the_resolvers_bare_events_are_paired_and_its_verdict_is_no_check() {
    let run = run("openhands", &sample("openhands-resolver.jsonl"));
    check(
        &run,
        r#"@0 user says "Fix the cart."
        @1 openhands sees 1+, replies "Build first."
        @2 openhands runs run {"command":"make"} -> Error "no rule"
        @3 openhands sees 3+, replies "Shall I go on?"
        @4 user says "Please continue."
        @5 openhands sees 5+, replies ""
        @5 openhands runs finish {"outputs":{}} ->
        Failed 90/9 $0.5"#,
    );
    assert_eq!(run.header.name.as_deref(), Some("shop/cart#7"));
    assert_eq!(json!(run.events()[1])["model"], "gpt-4o");
}

#[test]
fn a_folder_of_events_reads_like_their_list() {
    for (name, is_sdk) in [("openhands.jsonl", false), ("openhands-sdk.jsonl", true)] {
        let conversation = tempfile::tempdir().unwrap();
        let folder = conversation.path().join("events");
        std::fs::create_dir(&folder).unwrap();
        // Numbers with one digit and with two are in another order as text.
        for (number, event) in (5..).zip(sample(name).lines()) {
            let file = if is_sdk {
                format!("event-{number:05}-ab.json")
            } else {
                format!("{number}.json")
            };
            std::fs::write(folder.join(file), event).unwrap();
        }
        std::fs::write(folder.join("99.json"), "{\"id\":").unwrap();
        let imported = read_file(&folder).unwrap();
        let lines = |run: &Run| Vec::from_iter(run.events().iter().map(super::line));
        assert_eq!(lines(&imported.runs[0]), lines(&run("openhands", &sample(name))));
        assert!(imported.problems[0].message.starts_with("99.json: "));

        let metrics =
            json!({"accumulated_cost": 0.25, "accumulated_token_usage": {"prompt_tokens": 40}});
        let state =
            json!({"stats": {"usage_to_metrics": {"agent": metrics, "condenser": metrics}}});
        std::fs::write(conversation.path().join("base_state.json"), state.to_string()).unwrap();
        let with_totals = lines(&read_file(&folder).unwrap().runs[0]);
        assert!(with_totals.last().unwrap().ends_with(" 80 $0.5"), "{with_totals:?}");
    }
}
