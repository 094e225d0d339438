//! What the command and the API say of a run's records.

use serde_json::{Value, json};

use crate::sandbox::Sandbox;

fn asked(session: &str, agent: Option<&str>, words: &str) -> Value {
    json!({"type": "user", "uuid": words, "sessionId": session, "agentId": agent,
           "isSidechain": agent.is_some(), "message": {"role": "user", "content": words}})
}

#[tokio::test]
async fn import_and_the_run_say_what_became_of_each_kind_of_record() {
    let sandbox = Sandbox::new();
    let aside = |kind| json!({"type": kind, "sessionId": "s"});
    let lines = [asked("s", None, "Tidy up."), aside("api-request-route"), aside("handover")];
    let log = sandbox.trace("log.jsonl", lines);
    let said = sandbox.text(&["import", &log]);
    let expected = "Records: 1 read, 1 known and skipped, 1 unknown.\n\
                    Not understood, in 1 run: 1 `handover`.\n1 run, 0 problems.\n";
    assert!(said.ends_with(expected), "{said}");
    let counts = json!({"read": {"user": 1}, "skipped": {"api-request-route": 1}, "unknown": {"handover": 1}});
    assert_eq!(sandbox.json(&["import", &log])["records"], json!({"s": counts}));
    assert_eq!(sandbox.serve().get("runs/s/records").await, counts);
}

#[test]
fn the_list_of_runs_folds_warm_ups_away() {
    let sandbox = Sandbox::new();
    sandbox
        .json(&["import", &sandbox.trace("agent-a.jsonl", [asked("gone", Some("a"), "Warmup")])]);
    assert!(sandbox.text(&["runs"]).contains("Warm-up"));
    sandbox.json(&["import", &sandbox.trace("log.jsonl", [asked("s", None, "Tidy up.")])]);
    let listed = sandbox.text(&["runs"]);
    assert!(!listed.contains("Warm-up") && listed.contains("Left out: 1 warm-up"), "{listed}");
    assert!(sandbox.text(&["runs", "--tag", "warm-up"]).contains("Warm-up"));
    assert_eq!(sandbox.json(&["runs"]).as_array().unwrap().len(), 2);
}
