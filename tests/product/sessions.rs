//! Coding agents' sessions that span files: subagents, side questions and resumed sessions.

use std::ops::RangeInclusive;

use serde_json::{Value, json};

use crate::identity::{listed, until_calls};
use crate::sandbox::Sandbox;

/// A prompt and a reply of 1,000 input tokens for each number, in Claude Code's format.
pub fn turns(session: &str, numbers: RangeInclusive<u32>) -> String {
    turns_of(session, None, numbers)
}

fn turns_of(session: &str, agent: Option<&str>, numbers: RangeInclusive<u32>) -> String {
    let line = |number: u32, role: &str, mut message: Value| {
        message["role"] = role.into();
        let time = format!("2026-03-01T10:{number:02}:00Z");
        let line = json!({
            "type": role, "uuid": format!("{role}-{number}"), "sessionId": session, "timestamp": time,
            "isSidechain": agent.is_some(), "agentId": agent, "message": message,
        });
        format!("{line}\n")
    };
    let turn = |number| {
        let usage = json!({"input_tokens": 1000, "output_tokens": 10});
        let reply = json!({"id": format!("msg_{number}"), "content": format!("Answer {number}."), "usage": usage});
        let prompt =
            format!("Ask ops@shop.example.org about order {number}. PASSWORD=k8Zq2vLx91Tw");
        line(number, "user", json!({"content": prompt})) + &line(number, "assistant", reply)
    };
    numbers.map(turn).collect()
}

fn with_subagent(sandbox: &Sandbox) -> String {
    sandbox.file("logs/s/subagents/agent-a.jsonl", turns_of("s", Some("a"), 2..=3));
    sandbox.file("logs/s.jsonl", turns("s", 1..=1) + &turns("s", 4..=4))
}

#[test]
fn a_session_opened_as_one_file_has_its_subagents() {
    let sandbox = Sandbox::new();
    let session = with_subagent(&sandbox);
    sandbox.file("logs/s/tool-results/page.json", "{\"title\": 1}");
    assert_eq!(sandbox.json(&["metrics", &session])["totals"]["input_tokens"], 4000);
    assert_eq!(sandbox.json(&["import", &session])["problems"], json!([]));
    assert_eq!(listed(&sandbox, &["id"]), json!([["s"]]));
}

#[tokio::test]
async fn a_deleted_session_that_grows_gets_its_subagents_back() {
    let sandbox = Sandbox::new();
    let session = with_subagent(&sandbox);
    sandbox.file("logs/agent-b.jsonl", turns_of("s", Some("b"), 5..=5));
    let served = sandbox.serve();
    let folder = json!({"path": sandbox.path().join("logs")});
    served.send(reqwest::Method::POST, "sources/folders", folder).await;
    until_calls(&served, &[5]).await;
    sandbox.json(&["delete", "s"]);
    let grown = std::fs::read_to_string(&session).unwrap() + &turns("s", 6..=6);
    std::fs::write(&session, grown).unwrap();
    until_calls(&served, &[6]).await;
}

#[test]
fn a_stores_own_export_doubles_nothing() {
    let sandbox = Sandbox::new();
    let session = with_subagent(&sandbox);
    sandbox.json(&["import", "logs"]);
    sandbox.json(&["export", "--all", "-o", "whole.jsonl", "--no-redact"]);
    sandbox.json(&["export", "--all", "-o", "usual.jsonl"]);
    sandbox.json(&["export", "--all", "-o", "shared.jsonl", "--redact"]);
    let grown = std::fs::read_to_string(&session).unwrap() + &turns("s", 5..=5);
    sandbox.json(&["import", "whole.jsonl", "usual.jsonl"]);
    assert_eq!(listed(&sandbox, &["id", "model_calls"]), json!([["s", 4]]));

    let restored = Sandbox::new();
    let whole = sandbox.path().join("whole.jsonl").display().to_string();
    restored.json(&["import", &whole, &session]);
    assert_eq!(listed(&restored, &["id", "model_calls"]), json!([["s", 4]]));

    std::fs::write(&session, grown).unwrap();
    assert_eq!(sandbox.json(&["import", "logs", "shared.jsonl"])["problems"], json!([]));
    assert_eq!(listed(&sandbox, &["id", "model_calls"]), json!([["s", 5]]));
    restored.json(&["import", &session]);
    assert_eq!(listed(&restored, &["model_calls"]), json!([[4], [1]]));
}

#[test]
fn a_side_question_is_paid_only_for_its_own_reply() {
    let sandbox = Sandbox::new();
    sandbox.file("s.jsonl", turns("s", 1..=2) + &turns("s", 4..=4));
    let aside = |numbers| turns_of("s", Some("aside_question-1"), numbers);
    for last in [2, 3] {
        sandbox.file("s/subagents/agent-aside_question-1.jsonl", aside(1..=last));
        sandbox.json(&["import", "s.jsonl"]);
        assert_eq!(listed(&sandbox, &["input_tokens"]), json!([[1000 * (last + 1)]]));
    }
}

#[test]
fn a_resumed_session_inherits_what_it_copies_in_any_order() {
    let compaction = |session| {
        let line = json!({"type": "system", "subtype": "compact_boundary", "uuid": "c",
                          "sessionId": session, "timestamp": "2026-03-01T10:05:30Z"});
        format!("{line}\n")
    };
    let second = turns("b", 1..=3) + &turns("b", 5..=5) + &compaction("b") + &turns("b", 6..=7);
    // This one was resumed after the compaction, and copies nothing from before it.
    let files = [turns("a", 1..=3), second, turns("c", 6..=8), turns("d", 20..=20)];
    for order in [[0, 1, 2, 3], [3, 2, 1, 0], [2, 0, 3, 1]] {
        let sandbox = Sandbox::new();
        for number in order {
            sandbox.json(&["import", &sandbox.file(&format!("{number}.jsonl"), &files[number])]);
        }
        sandbox.json(&["import", &sandbox.file("2.jsonl", turns("c", 6..=9))]);
        let mut runs = listed(&sandbox, &["id", "input_tokens", "parent"]);
        runs.as_array_mut().unwrap().sort_by_key(Value::to_string);
        let expected = json!([
            ["a", 3000, null],
            ["b", 3000, {"run": "a", "at": 3}],
            ["c", 2000, {"run": "b", "at": 2}],
            ["d", 1000, null],
        ]);
        assert_eq!(runs, expected, "{order:?}");
    }
}
