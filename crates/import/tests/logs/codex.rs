use serde_json::{Value, json};

use super::{check, last_input, run, sample};
use crate::common::{check_mutations, counts};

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

/// Codex 0.177 wrote this against a scripted model, which counted five calls of 1,500 and 65 tokens.
#[test]
fn code_mode_shows_failed_commands_and_scripts() {
    let run = run("codex", &sample("codex-code-mode.jsonl"));
    assert_eq!(last_input(&run)[..2], ["Be brief.", "Fix it."]);
    let failed = run.events().iter().filter_map(|event| Some(event.tool_call()?.failed()));
    assert_eq!(Vec::from_iter(failed), [true, false, false, true]);
    let counts = counts(&[run]);
    assert_eq!(
        ["model_calls", "input_tokens", "output_tokens"].map(|it| &counts[it]),
        [5, 1500, 65]
    );
}

#[test]
fn a_file_that_goes_on_from_another_has_partial_inputs() {
    let meta = json!({"id": "t", "base_instructions": {"text": "Be brief."}, "history_base": {"thread_id": "t"}});
    let turn = ("turn_context", json!({"model": "m"}));
    let lines = [("session_meta", meta), turn, said("user", "And?"), said("assistant", "Done.")];
    check(
        &run("codex", &rollout(&lines)),
        "@0 user says \"And?\"\n@1 codex sees 2+, replies \"Done.\"",
    );
}

#[test]
fn exec_json_gives_inferred_calls_and_the_threads_total() {
    let run = run("codex-exec", &sample("codex-exec.jsonl"));
    check(
        &run,
        r#"codex sees 0+, replies "Testing."
        codex runs shell {"command":"/bin/bash -lc 'echo 1 failed; exit 1'"} -> Error "Exit code: 1\nOutput:\n1 failed\n"
        codex sees 2+, replies ""
        codex runs apply_patch {"changes":[{"path":"/shop/a.txt","kind":"add"}],"item":"item_3"} -> "completed"
        codex sees 4+, replies ""
        codex runs shell {"command":"/bin/bash -lc false"} -> Error "Exit code: 1\nOutput:\n"
        codex sees 6+, replies ""
        codex runs shell {"command":"/bin/bash -lc 'cat a.txt'"} -> "Exit code: 0\nOutput:\none\n"
        codex sees 8+, replies "Fixed."
        Unknown 1500/65/100"#,
    );
    assert!(run.events().iter().all(|event| event.derived == event.model_call().is_some()));
    assert_eq!(json!(run.events()[3])["effects"][0]["path"], "/shop/a.txt");
    check_mutations(sample("codex-exec.jsonl"));
}

#[test]
fn exec_json_goes_on_when_its_thread_is_resumed() {
    let first = sample("codex-exec.jsonl");
    let item = |state: &str, item: Value| json!({"type": format!("item.{state}"), "item": item});
    let tool = |id: &str, status: &str| json!({"id": id, "type": "mcp_tool_call", "server": "s", "tool": "t", "arguments": {}, "status": status});
    let more = [
        json!({"type": "turn.started"}),
        item("started", tool("item_0", "in_progress")),
        item("started", tool("item_1", "in_progress")),
        item("completed", tool("item_1", "declined")),
        item("completed", tool("item_0", "completed")),
        json!({"type": "turn.failed", "error": {"message": "Out of quota."}}),
    ];
    let more = more.map(|line| format!("{line}\n")).concat();
    let run = run("codex-exec", &format!("{first}{}\n{more}", first.lines().next().unwrap()));
    assert_eq!(
        Vec::from_iter(run.events()[9..].iter().map(super::line)),
        [
            r#"codex sees 9+, replies """#,
            r#"codex runs mcp__s__t {} -> "completed""#,
            r#"codex runs mcp__s__t {} -> Denied "declined""#,
            "Failed 1500/65/100",
        ]
    );
}
