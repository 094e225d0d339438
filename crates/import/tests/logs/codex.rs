use serde_json::{Value, json};

use super::{check, last_input, run, sample};
use crate::common::counts;

fn rollout(lines: &[(&str, Value)]) -> String {
    lines
        .iter()
        .map(|(kind, payload)| format!("{}\n", json!({"type": kind, "payload": payload})))
        .collect()
}

fn count(total: u64, last: u64) -> (&'static str, Value) {
    let info = json!({"total_token_usage": {"input_tokens": total}, "last_token_usage": {"input_tokens": last}});
    ("event_msg", json!({"type": "token_count", "info": info}))
}

fn call(id: &str) -> (&'static str, Value) {
    (
        "response_item",
        json!({"type": "function_call", "name": id, "arguments": "{}", "call_id": id}),
    )
}

fn output(id: &str) -> (&'static str, Value) {
    ("response_item", json!({"type": "function_call_output", "call_id": id, "output": "ok"}))
}

fn said(role: &str, words: &str) -> (&'static str, Value) {
    ("response_item", json!({"type": "message", "role": role, "content": words}))
}

#[test]
fn a_session_gives_its_calls_denials_and_compactions() {
    let run = run("codex", &sample("codex.jsonl"));
    check(
        &run,
        r#"@1 user says "Fix the cart."
        @2 codex sees 3, replies "Testing." 100/10/40
        @6 codex runs shell {"cmd":"make"} -> Error "Exit code: 2"
        @7 codex runs apply_patch "+total" -> Denied "patch rejected by user"
        user says interrupt "Interrupted by the user."
        codex compacts The build fails.
        @8 user says "Look it up."
        @9 codex sees 3, replies "Found it." 50/5/0
        @9 codex runs web_search {"query":"cart"} ->"#,
    );
    assert_eq!(last_input(&run), ["Be brief.", "The build fails.", "Look it up."]);
    assert_eq!(run.declared_id.as_deref(), Some("s1"));
    assert_eq!(run.header.task.as_deref(), Some("Fix the cart."));
    let [_, first, shell, ..] = run.events() else { panic!() };
    assert_eq!((first.duration_ms, shell.duration_ms), (Some(3000.0), Some(2000.0)));
    assert_eq!(first.record.unwrap().index, 6);
    let models = run.events().iter().filter_map(|event| event.model_call()?.model.as_deref());
    assert_eq!(models.collect::<Vec<_>>(), ["gpt-5", "gpt-5-mini"]);
}

#[test]
fn a_count_finds_its_reply_wherever_the_version_writes_it() {
    let (turn, done) = (("turn_context", json!({"model": "m"})), said("assistant", "Done."));
    let (one, two) = (count(10, 10), count(30, 20));
    let [a, b, a_out, b_out] = [call("a"), call("b"), output("a"), output("b")];
    for order in [
        [&turn, &one, &a, &a_out, &b, &b_out, &two, &done],
        [&turn, &a, &b, &one, &a_out, &b_out, &done, &two],
        [&turn, &a, &b, &a_out, &b_out, &one, &done, &two],
        [&turn, &a, &a_out, &b, &b_out, &one, &done, &two],
    ] {
        let run = run("codex", &rollout(&order.map(Clone::clone)));
        let calls = run.events().iter().filter_map(|event| event.model_call());
        let calls =
            calls.map(|it| (it.usage.input_tokens, it.output.as_ref().unwrap().tool_calls.len()));
        assert_eq!(calls.collect::<Vec<_>>(), [(Some(10), 2), (Some(20), 0)]);
        assert_eq!(last_input(&run), ["", "ok", "ok"]);
    }
}

#[test]
fn what_a_fork_inherited_is_context_and_not_spend() {
    let id = |time: u8| format!("019e0000-000{time}-7000-8000-000000000000");
    let spawn = json!({"parent_thread_id": id(1), "agent_nickname": "scout"});
    let meta = json!({"id": id(3), "forked_from_id": id(1), "source": {"subagent": {"thread_spawn": spawn}}});
    let run = run(
        "codex",
        &rollout(&[
            ("session_meta", meta),
            ("session_meta", json!({"id": id(1)})),
            ("turn_context", json!({"model": "m", "turn_id": id(2)})),
            said("assistant", "The parent's."),
            count(500, 500),
            ("turn_context", json!({"model": "m", "turn_id": id(4)})),
            said("user", "Find it."),
            count(500, 500),
            said("assistant", "Found."),
            count(520, 20),
        ]),
    );
    check(&run, "@1 user says \"Find it.\"\n@2 scout sees 2+, replies \"Found.\" 20");
    assert_eq!((run.declared_id, run.subagent_of.unwrap().parent), (Some(id(3)), id(1)));
}

#[test]
fn the_first_versions_have_no_envelope() {
    let header = json!({"id": "old", "timestamp": "2025-06-01T10:00:00Z", "instructions": null});
    let items = [said("user", "Go."), call("a"), output("a"), call("b")].map(|(_, item)| item);
    let lines = [header, json!({"record_type": "state"})].into_iter().chain(items);
    check(
        &run("codex", &lines.map(|line| format!("{line}\n")).collect::<String>()),
        r#"@0 user says "Go."
        @1 codex sees 1+, replies ""
        @2 codex runs a {} -> "ok"
        @3 codex sees 3+, replies ""
        @3 codex runs b {} ->"#,
    );
}

#[test]
fn a_total_that_cannot_be_read_makes_no_call() {
    let whole = sample("codex.jsonl");
    let damaged = whole.replacen(r#"{"input_tokens":100"#, r#"{"input_tokens":null"#, 1);
    assert_eq!(counts(&[run("codex", &damaged)]), counts(&[run("codex", &whole)]));
}
