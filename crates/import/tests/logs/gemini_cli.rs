use std::path::Path;

use serde_json::json;

use super::{check, last_input, run, sample};
use crate::common::read_bytes;

#[test]
fn revised_messages_count_once_and_rewinds_shorten_the_context() {
    let run = run("gemini-cli", &sample("gemini-cli.jsonl"));
    check(
        &run,
        r#"@0 user says "Tidy up."
        @1 gemini sees 1+, replies "Listing." 100/12/30
        @1 gemini runs ls {} -> "old.txt"
        @1 gemini runs rm {"path":"old.txt"} -> Denied "User denied execution."
        @2 gemini notice warning
        @4 user says interrupt "Request cancelled."
        @5 user says "Oops."
        gemini notice rewind
        @6 gemini sees 4+, replies "Kept it."
        gemini compacts
        @7 gemini sees 1+, replies "Done.""#,
    );
    assert_eq!(last_input(&run), ["Nothing was removed."]);
    assert_eq!(run.header.name.as_deref(), Some("Tidying"));
    assert_eq!(run.events()[1].duration_ms, Some(2000.0));
}

#[test]
fn a_subagents_folder_names_its_parent() {
    let messages = json!([{"id": "m", "type": "gemini", "content": "Found."}]);
    let chat = json!({"sessionId": "kid", "projectHash": "p", "kind": "subagent", "summary": "Found.", "messages": messages});
    let imported = read_bytes(chat.to_string(), Path::new("chats/g1/kid.json"));
    let link = imported.unwrap().runs.remove(0).subagent_of.unwrap();
    assert_eq!(
        (link.parent.as_str(), link.spawn_hints),
        ("g1", vec!["kid".into(), "Found.".into()])
    );
}

#[test]
fn a_compression_by_patch_is_no_request_and_no_call() {
    let lines = [
        json!({"id": "s2", "type": "user", "content": [{"text": "<state_snapshot>Tidy.</state_snapshot>"}]}),
        json!({"id": "ack", "type": "gemini", "content": [{"text": "Noted."}]}),
        json!({"$patch": {"removeIds": ["s1"], "orderIds": ["s2", "ack", "m3"]}}),
        json!({"id": "m4", "type": "gemini", "content": "Still done."}),
    ];
    let run = run(
        "gemini-cli",
        &format!(
            "{}{}",
            sample("gemini-cli.jsonl"),
            lines.map(|line| format!("{line}\n")).concat()
        ),
    );
    let kinds: Vec<_> = run.events()[11..].iter().map(|event| event.body.kind()).collect();
    assert_eq!(kinds, ["compaction", "model_call"]);
    assert_eq!(last_input(&run), ["<state_snapshot>Tidy.</state_snapshot>", "Noted.", "Done."]);
}

#[test]
fn a_missing_count_is_unknown_beside_a_part_that_is_zero() {
    let tokens = json!({"input": null, "tool": 0, "output": 5});
    let reply = json!({"id": "m", "type": "gemini", "content": "Done.", "tokens": tokens});
    let usage =
        run("gemini-cli", &reply.to_string()).events()[0].model_call().unwrap().usage.clone();
    assert_eq!((usage.input_tokens, usage.output_tokens), (None, Some(5)));
}
