use serde_json::json;

use super::{check, last_input, run, sample};
use crate::common::read_bytes;

#[test]
fn subagents_stand_where_they_were_called_and_copied_steps_are_context() {
    let run = run("atif", &sample("atif.json"));
    check(
        &run,
        r#"@2 user says "Fix the cart."
        @3 lead sees 3, replies "Asking." 100/10/40 $0.25
        @3 lead runs delegate {"to":"scout"} -> "cart.py"
        lead says "Find it."
        lead/scout sees 1+, replies "cart.py"
        @3 lead notice subagent_elsewhere
        @4 lead runs save {} -> "saved"
        @5 lead compacts It is cart.py.
        @6 lead sees 0, replies
        @6 lead sees 2, replies "make"
        @6 user says observation "built"
        Unknown"#,
    );
    assert_eq!(last_input(&run), ["Be brief.", "It is cart.py."]);
}

#[test]
fn totals_stand_in_where_no_step_has_usage() {
    let trajectory = json!({
        "schema_version": "ATIF-v1.2", "agent": {"name": "lead"},
        "steps": [{"step_id": 1, "source": "agent", "message": "Done."}],
        "final_metrics": {"total_prompt_tokens": 90, "total_completion_tokens": 9, "total_cost_usd": 0.5},
    });
    check(
        &run("atif", &trajectory.to_string()),
        "@0 lead sees 0+, replies \"Done.\"\nUnknown 90/9 $0.5",
    );
}

#[test]
fn a_harbor_run_is_named_after_its_trial() {
    let path = std::path::Path::new("jobs/shop__a1/agent/trajectory.cont-1.json");
    let imported = read_bytes(sample("atif.json"), path).unwrap();
    assert_eq!(imported.runs[0].header.name.as_deref(), Some("shop__a1.cont-1"));
}

#[test]
fn inline_subagents_keep_a_context_of_their_own() {
    let side = json!({"is_sidechain": true, "agent_id": "a1"});
    let steps = json!([
        {"step_id": 1, "source": "user", "message": "Fix it."},
        {"step_id": 2, "source": "user", "message": "Find it.", "extra": side},
        {"step_id": 3, "source": "agent", "message": "Found.", "extra": side},
        {"step_id": 4, "source": "agent", "message": "Fixed."},
    ]);
    check(
        &run("atif", &json!({"agent": {"name": "lead"}, "steps": steps}).to_string()),
        r#"@0 user says "Fix it."
        @1 lead says "Find it."
        @2 lead/subagent a1 sees 1+, replies "Found."
        @3 lead sees 1+, replies "Fixed."
        Unknown"#,
    );
}
