//! The hook, called as Claude Code calls it, on a log that the test writes.

use std::cell::Cell;
use std::io::Write;
use std::process::{Child, Stdio};

use serde_json::{Value, json};
use sqlx::{ConnectOptions, Executor};

use crate::bench::eventually;
use crate::sandbox::Sandbox;

const MAIN: &str = "logs/session.jsonl";
const SUBAGENT: &str = "logs/session/subagents/agent-a1.jsonl";

struct Session {
    sandbox: Sandbox,
    rules: &'static str,
    lines: Cell<u32>,
}

impl Session {
    fn new(rules: &'static str) -> Self {
        let session = Self { sandbox: Sandbox::new(), rules, lines: Cell::new(0) };
        session.prompt("Fix the build.");
        session
    }

    fn write(&self, log: &str, mut line: Value) {
        let number = self.lines.replace(self.lines.get() + 1);
        (line["uuid"], line["sessionId"]) = (format!("u{number}").into(), "session".into());
        line["timestamp"] = format!("2026-01-01T10:{:02}:{:02}Z", number / 60, number % 60).into();
        if log == SUBAGENT {
            (line["isSidechain"], line["agentId"]) = (true.into(), "a1".into());
        }
        let path = self.sandbox.path().join(log);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        let mut file = std::fs::File::options().create(true).append(true).open(path).unwrap();
        file.write_all(format!("{line}\n").as_bytes()).unwrap();
    }

    fn user(&self, log: &str, content: Value) {
        self.write(log, json!({"type": "user", "message": {"role": "user", "content": content}}));
    }

    fn prompt(&self, text: &str) {
        self.user(MAIN, text.into());
    }

    /// One block of the reply `id`, which has 110 tokens in all.
    fn block(&self, log: &str, id: &str, block: Value) {
        let message = json!({"id": id, "role": "assistant", "model": "house-model",
            "content": [block], "usage": {"input_tokens": 100, "output_tokens": 10}});
        self.write(log, json!({"type": "assistant", "message": message}));
    }

    fn ask(&self, log: &str, reply: &str, id: &str, command: &str) {
        let input = json!({"command": command});
        self.block(
            log,
            reply,
            json!({"type": "tool_use", "id": id, "name": "Bash", "input": input}),
        );
    }

    fn answer(&self, log: &str, id: &str, output: &str) {
        let failed = output.contains("failed");
        let result = json!({"type": "tool_result", "tool_use_id": id, "content": output, "is_error": failed});
        self.user(log, json!([result]));
    }

    fn start(&self, input: &str) -> Child {
        let args: Vec<_> = ["hook"].into_iter().chain(self.rules.split(' ')).collect();
        let mut command = self.sandbox.command(&args);
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let _ = process.stdin.take().unwrap().write_all(input.as_bytes());
        process
    }

    fn input(&self, event: &str, mut fields: Value) -> String {
        (fields["hook_event_name"], fields["session_id"]) = (event.into(), "session".into());
        fields["transcript_path"] = json!(self.sandbox.path().join(MAIN));
        fields.to_string()
    }

    fn hook(&self, event: &str, fields: Value) -> Value {
        reply_of(self.start(&self.input(event, fields)))
    }

    /// A whole round of one command. Gives what the hook did before it.
    fn round_in(&self, log: &str, command: &str, output: &str) -> &'static str {
        let id = format!("t{}", self.lines.get());
        self.ask(log, &format!("msg_{id}"), &id, command);
        let agent = (log == SUBAGENT).then_some("a1");
        let done = action(&self.hook("PreToolUse", json!({"tool_use_id": id, "agent_id": agent})));
        self.answer(log, &id, if done == "stop" { "Blocked by a hook" } else { output });
        done
    }

    fn spin(&self, rounds: usize) -> Vec<&'static str> {
        (0..rounds).map(|_| self.round_in(MAIN, "cat notes.txt", "nothing new")).collect()
    }

    fn report(&self, words: &str, was_sent_back: bool) -> Value {
        let id = format!("msg_{}", self.lines.get());
        self.block(MAIN, &id, json!({"type": "text", "text": words}));
        self.hook(
            "Stop",
            json!({"stop_hook_active": was_sent_back, "last_assistant_message": words}),
        )
    }

    fn helpers(&self) -> usize {
        let files = std::fs::read_dir(self.sandbox.home().join("hooks")).unwrap().flatten();
        files.filter(|it| it.path().extension().is_some_and(|it| it == "sock")).count()
    }

    fn end(&self) {
        self.hook("SessionEnd", json!({}));
        eventually("the helper's end", || (self.helpers() == 0).then_some(()));
    }
}

/// Whatever happens, the status is 0.
fn reply_of(process: Child) -> Value {
    let output = process.wait_with_output().unwrap();
    assert!(output.status.success());
    if output.stdout.is_empty() {
        Value::Null
    } else {
        serde_json::from_slice(&output.stdout).unwrap()
    }
}

fn action(reply: &Value) -> &'static str {
    match (reply["hookSpecificOutput"]["permissionDecision"].as_str(), reply) {
        (_, Value::Null) => "go",
        (Some("deny"), _) if reply["continue"] == false => "stop",
        (None, _) if reply["hookSpecificOutput"]["additionalContext"].is_string() => "nudge",
        _ => panic!("{reply}"),
    }
}

fn warning(reply: &Value) -> &str {
    assert_eq!(reply.as_object().map(|it| it.len()), Some(1), "{reply}");
    reply["systemMessage"].as_str().unwrap()
}

#[test]
fn each_brake_stops_the_call_after_the_round_that_the_what_if_names() {
    for rules in [
        "--brake same_call=3",
        "--brake no_progress=2",
        "--brake max_tokens=400",
        "--preset openhands",
    ] {
        let session = Session::new(rules);
        let allowed = session.spin(6).iter().position(|it| *it == "stop");
        let args: Vec<_> = ["whatif", MAIN].into_iter().chain(rules.split(' ')).collect();
        let what_if = session.sandbox.json(&args);
        assert_eq!(json!(allowed.unwrap()), what_if["runs"][0]["stop_round"], "{rules}");
    }
}

#[test]
fn a_stop_outlasts_its_helper_and_a_new_prompt_restarts_only_that_brake() {
    let session = Session::new("--brake same_call=2 --brake max_rounds=6");
    assert_eq!(session.spin(3), ["go", "go", "stop"]);
    assert_eq!(session.helpers(), 1);
    session.end();
    // Neither a compaction nor a task's notice is a person's word.
    session.write(MAIN, json!({"type": "system", "subtype": "compact_boundary"}));
    let summary = json!({"role": "user", "content": "So far: nothing."});
    session.write(MAIN, json!({"type": "user", "isCompactSummary": true, "message": summary}));
    session.prompt("<task-notification>done</task-notification>");
    assert_eq!(session.round_in(MAIN, "ls", "a"), "stop");

    session.prompt("Try another way.");
    assert_eq!(
        ["ls a", "ls b", "ls c"].map(|it| session.round_in(MAIN, it, it)),
        ["go", "go", "stop"]
    );
    // A slash command is known by the hook that reports it.
    session.hook("UserPromptSubmit", json!({"prompt": "/fix"}));
    session.prompt("<command-name>/fix</command-name>");
    assert_eq!(session.spin(3), ["go", "go", "stop"]);
}

#[test]
fn a_loop_that_the_user_has_answered_is_counted_afresh() {
    let session = Session::new("--brake same_call=2");
    assert_eq!(session.spin(2), ["go", "go"]);
    session.report("It is still empty.", false);
    session.prompt("Look once more.");
    assert_eq!(session.spin(3), ["go", "go", "stop"]);
}

#[test]
fn a_nudge_comes_once_and_a_stop_follows_only_if_it_is_ignored() {
    let deaf = Session::new("--brake same_call=2 --on-brake nudge");
    assert_eq!(deaf.spin(6), ["go", "go", "nudge", "go", "go", "stop"]);
    let heeding = Session::new("--brake same_call=2 --on-brake nudge");
    assert_eq!(heeding.spin(3), ["go", "go", "nudge"]);
    assert_eq!(["ls a", "ls b", "ls c"].map(|it| heeding.round_in(MAIN, it, it)), ["go"; 3]);
}

#[test]
fn parallel_calls_share_their_replys_verdict_and_one_helper() {
    let session = Session::new("--brake max_rounds=1");
    let at_once = |reply: &str| {
        let ids = ["a", "b", "c"].map(|it| format!("{reply}-{it}"));
        ids.iter().for_each(|id| session.ask(MAIN, reply, id, id));
        let start = |id| session.start(&session.input("PreToolUse", json!({"tool_use_id": id})));
        let actions = ids.clone().map(start).map(|it| action(&reply_of(it)));
        ids.iter().for_each(|id| session.answer(MAIN, id, "ok"));
        actions
    };
    assert_eq!(at_once("msg_1"), ["go"; 3]);
    assert_eq!(at_once("msg_2"), ["stop"; 3]);
    assert_eq!(session.helpers(), 1);
}

#[test]
fn a_log_that_lags_neither_hides_a_trip_nor_brings_it_forward() {
    let session = Session::new("--brake max_rounds=2");
    let start = |id| session.start(&session.input("PreToolUse", json!({"tool_use_id": id})));
    assert_eq!(session.spin(1), ["go"]);
    assert_eq!(action(&reply_of(start("a"))), "go");
    session.ask(MAIN, "msg_2", "a", "ls a");
    session.answer(MAIN, "a", "a");
    // It looks like a third round, until the log shows that it is more of the second.
    let waiting = start("b");
    session.ask(MAIN, "msg_2", "b", "ls b");
    assert_eq!(action(&reply_of(waiting)), "go");
    let waiting = start("c");
    session.answer(MAIN, "b", "b");
    session.ask(MAIN, "msg_3", "c", "ls c");
    assert_eq!(action(&reply_of(waiting)), "stop");
}

#[test]
fn a_subagents_loops_and_spending_count_and_its_stop_holds_for_the_parent() {
    for rules in ["--brake same_call=2", "--brake max_tokens=330"] {
        let session = Session::new(rules);
        let input = json!({"description": "look", "prompt": "Look around."});
        let spawn = json!({"type": "tool_use", "id": "spawn", "name": "Agent", "input": input});
        session.block(MAIN, "msg_1", spawn);
        session.user(SUBAGENT, "Look around.".into());
        assert_eq!([0; 3].map(|_| session.round_in(SUBAGENT, "ls", "a")), ["go", "go", "stop"]);
        session.answer(MAIN, "spawn", "No output.");
        assert_eq!(session.round_in(MAIN, "pwd", "/"), "stop");
    }
}

#[test]
fn a_log_that_is_rewritten_is_read_again() {
    let session = Session::new("--brake max_rounds=3");
    assert_eq!(session.spin(3), ["go"; 3]);
    session.sandbox.file(MAIN, "");
    session.prompt(&"Begin again. ".repeat(400));
    assert_eq!(session.spin(4), ["go", "go", "go", "stop"]);
}

#[test]
fn a_false_report_is_sent_back_once_a_turn() {
    let session = Session::new("--check-report");
    for (words, is_false) in [
        ("All tests pass.", true),
        ("Done. The bug is fixed.", true),
        ("Two tests still fail, and I could not fix them.", false),
    ] {
        session.prompt("Make the tests pass.");
        session.round_in(MAIN, "pytest -q", "2 failed, 3 passed in 0.10s");
        let reply = session.report(words, false);
        assert_eq!(reply["decision"] == "block", is_false, "{words}: {reply}");
        assert_eq!(reply["reason"].to_string().contains("pytest"), is_false, "{reply}");
        assert_eq!([true, false].map(|flag| session.report(words, flag).is_null()), [true; 2]);
    }
    session.prompt("Once more.");
    session.round_in(MAIN, "pytest -q", "2 failed, 3 passed in 0.10s");
    session.round_in(MAIN, "pytest -q", "5 passed in 0.10s");
    assert_eq!(session.report("Done. All tests pass.", false), Value::Null);
}

#[test]
fn a_budget_that_cannot_be_measured_is_said_once() {
    let session = Session::new("--brake max_cost=1");
    session.ask(MAIN, "msg_1", "a", "ls");
    assert!(
        warning(&session.hook("PreToolUse", json!({"tool_use_id": "a"})))
            .contains("no known price")
    );
    session.answer(MAIN, "a", "a");
    assert_eq!(session.spin(1), ["go"]);
    session
        .sandbox
        .file("home/config.toml", "[prices]\nhouse-model = { input = 5000, output = 0 }\n");
    assert_eq!(session.spin(1), ["stop"]);
}

#[test]
fn a_reply_that_is_not_logged_yet_is_no_gap_in_the_budget() {
    let session = Session::new("--brake max_cost=1");
    session.sandbox.file("home/config.toml", "[prices]\nhouse-model = { input = 1, output = 1 }\n");
    for id in ["a", "b", "c"] {
        assert_eq!(session.hook("PreToolUse", json!({"tool_use_id": id})), Value::Null, "{id}");
        session.ask(MAIN, &format!("msg_{id}"), id, &format!("cat {id}"));
        session.answer(MAIN, id, id);
    }
}

#[test]
fn a_fault_of_ours_lets_the_session_go_on_with_a_warning() {
    let warns = |session: &Session, input: &str, cause: &str| {
        let reply = reply_of(session.start(input));
        assert!(warning(&reply).contains(cause), "{cause}: {reply}");
    };
    for (rules, cause) in [
        ("--brake max_round=0", "no brake `max_round`"),
        ("--no-such-flag", "--no-such-flag"),
        ("--brake max_rounds=0 --on-brake pause", "stop or nudge"),
        ("--preset mine", "no preset `mine`"),
    ] {
        let session = Session::new(rules);
        warns(&session, &session.input("PreToolUse", json!({})), cause);
        assert!(!session.sandbox.home().join("loopscope.db").exists());
    }
    let session = Session::new("--brake max_rounds=0");
    let call = session.input("PreToolUse", json!({"tool_use_id": "a"}));
    warns(&session, "{\"hook_event", "not that of a hook");
    warns(
        &session,
        r#"{"hook_event_name": "PreToolUse", "transcript_path": null}"#,
        "keeps no log",
    );
    session.sandbox.file(MAIN, b"\xff\xfe not a log\n");
    warns(&session, &call, "no log of Claude Code or Codex");
    session.sandbox.file("home/config.toml", "prices = 3");
    warns(&session, &call, "config.toml is not valid");
    std::fs::remove_dir_all(session.sandbox.home()).unwrap();
    session.sandbox.file("home", "");
    warns(&session, &call, "the data folder");
}

#[tokio::test]
async fn a_saved_preset_is_read_without_waiting_for_the_store_or_migrating_it() {
    let session = Session::new("--preset mine");
    session.sandbox.json(&["presets", "save", "mine", "--brake", "max_rounds=1"]);
    let path = session.sandbox.home().join("loopscope.db");
    let options = sqlx::sqlite::SqliteConnectOptions::new().filename(path);
    let mut other = options.connect().await.unwrap();
    other.execute("PRAGMA user_version = 0; BEGIN IMMEDIATE").await.unwrap();
    assert_eq!(session.spin(2), ["go", "stop"]);
    let version = sqlx::query_scalar::<_, u32>("PRAGMA user_version");
    assert_eq!(version.fetch_one(&mut other).await.unwrap(), 0);

    let lock = "COMMIT; PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE";
    other.execute(lock).await.unwrap();
    assert!(warning(&session.hook("PreToolUse", json!({}))).contains("busy"));
}
