//! Most fixtures are what the agent itself wrote against a scripted model, with its prompts and
//! bulky fields taken out. Call number N used 1000 + 100 N tokens of input, 400 of them cached,
//! and 10 + N of output. Those of Cursor and Roo Code are written by hand.

use std::path::Path;

use loopscope_import::{Item, Source};
use loopscope_trace::{Body, Event, ModelCall};
use serde_json::{Value, json};
use sqlx::{ConnectOptions, Connection};

use super::{check, last_input, run, sample};
use crate::common::{Run, counts, fixture, read_bytes, read_file};

fn imported(format: &str, path: &Path) -> Vec<Run> {
    let imported = read_file(path).unwrap();
    assert_eq!((imported.format, &imported.problems[..]), (Some(format), &[][..]), "{path:?}");
    imported.runs
}

fn session(format: &str, name: &str) -> Run {
    let [run] = imported(format, &fixture("agents").join(name)).try_into().unwrap();
    run
}

fn lines(records: impl IntoIterator<Item = Value>) -> String {
    records.into_iter().map(|record| format!("{record}\n")).collect()
}

fn calls(run: &Run) -> Vec<&ModelCall> {
    run.events().iter().filter_map(Event::model_call).collect()
}

/// Each tool that was called, with `!` if it failed, and under its subagent's name.
fn tools(run: &Run) -> String {
    let shown = |event: &Event| {
        let call = event.tool_call()?;
        let by = event.parent_agent.as_ref().and(event.agent.as_ref()).map(|it| format!("{it}/"));
        let mark = if call.failed() {
            "!"
        } else if call.answer().is_none() {
            "?"
        } else {
            ""
        };
        Some(format!("{}{}{mark}", by.unwrap_or_default(), call.tool))
    };
    run.events().iter().filter_map(shown).collect::<Vec<_>>().join(" ")
}

#[test]
fn each_log_has_the_calls_and_tokens_that_the_model_counted() {
    let all = |last: u64| Vec::from_iter(1..=last);
    for (format, name, numbers, expected) in [
        ("pi", "pi.jsonl", all(6), "bash! read edit! edit write bash"),
        ("pi", "pi-output.jsonl", all(6), "bash! read edit! edit write bash"),
        (
            "qwen-code",
            "qwen-code.jsonl",
            vec![1, 2, 3, 4, 5, 8, 9],
            "run_shell_command! read_file edit! edit write_file agent run_shell_command",
        ),
        ("qwen-code", "qwen-code-subagent.jsonl", vec![6, 7], "run_shell_command"),
        // The first call asked for a title, and opencode keeps no record of it.
        (
            "opencode",
            "opencode.db",
            Vec::from_iter(2..=10),
            "bash! read edit! edit write task Count lines/bash bash",
        ),
        (
            "opencode",
            "opencode.json",
            vec![2, 3, 4, 5, 6, 9, 10],
            "bash! read edit! edit write task bash",
        ),
        (
            "opencode",
            "opencode-output.jsonl",
            vec![2, 3, 4, 5, 6, 9, 10],
            "read bash! edit! edit write task bash",
        ),
        (
            "copilot-cli",
            "copilot-cli.jsonl",
            all(9),
            "bash! view edit! edit create task Count lines/bash bash",
        ),
        (
            "claude-code",
            "claude-code.jsonl",
            vec![1, 2, 3, 4, 5, 8, 9],
            "Bash! Read Edit! Edit Write Agent Bash",
        ),
    ] {
        let run = session(format, name);
        let counted = |call: &&ModelCall| {
            let usage = call.usage.with_side_calls();
            [usage.input_tokens, usage.output_tokens, usage.cache_read_tokens]
        };
        let served = numbers.iter().map(|number| [1000 + 100 * number, 10 + number, 400].map(Some));
        assert_eq!(
            Vec::from_iter(calls(&run).iter().map(counted)),
            Vec::from_iter(served),
            "{name}"
        );
        assert_eq!(tools(&run), expected, "{name}");
        assert!(run.declared_id.is_some(), "{name}");
        if name != "opencode-output.jsonl" {
            assert!(calls(&run).iter().all(|call| call.model.is_some()), "{name}");
            assert_eq!(run.header.environment.unwrap()["cwd"], "/home/dev/shop", "{name}");
            assert!(run.header.task.is_some() && run.header.name.is_some(), "{name}");
        }
    }
}

fn pi_entries(entries: impl IntoIterator<Item = (&'static str, &'static str, Value)>) -> String {
    let header = json!({"type": "session", "version": 3, "id": "s", "cwd": "/shop"});
    let entry = |(id, parent, fields): (&str, &str, Value)| {
        let mut entry = match fields.get("role") {
            Some(_) => json!({"type": "message", "message": fields}),
            None => fields,
        };
        (entry["id"], entry["parentId"]) = (id.into(), parent.into());
        entry
    };
    lines([header].into_iter().chain(entries.into_iter().map(entry)))
}

fn said(role: &str, text: &str) -> Value {
    json!({"role": role, "content": [{"type": "text", "text": text}]})
}

#[test]
fn pi_keeps_its_prompt_tools_and_cost() {
    let run = session("pi", "pi.jsonl");
    let first = calls(&run)[0];
    assert!(!first.input_partial && first.tools.is_some());
    assert!(last_input(&run)[0].starts_with("You fix code."));
    assert_eq!(first.cost_usd, Some(0.00236));
}

#[test]
fn pi_branches_and_compactions_change_the_context_and_keep_the_spend() {
    let usage = json!({"input": 10, "output": 2, "cacheRead": 90, "cost": {"total": 0.25}});
    let paid = json!({"role": "assistant", "content": "three", "usage": usage});
    let run = run(
        "pi",
        &pi_entries([
            ("u1", "", said("user", "first")),
            ("a1", "u1", said("assistant", "one")),
            ("u2", "a1", said("user", "a mistake")),
            ("a2", "u2", said("assistant", "two")),
            ("u3", "a1", said("user", "second")),
            ("a3", "u3", paid),
            (
                "c",
                "a3",
                json!({"type": "compaction", "summary": "So far.", "firstKeptEntryId": "u3", "usage": usage}),
            ),
            ("a4", "c", said("assistant", "four")),
        ]),
    );
    assert_eq!(calls(&run)[2].input.len(), 3);
    assert_eq!(last_input(&run), ["So far.", "second", "three"]);
    let totals = counts(&[run]);
    assert_eq!((&totals["input_tokens"], &totals["recorded_cost_usd"]), (&json!(200), &json!(0.5)));
}

#[test]
fn openclaws_deliveries_are_no_calls_and_its_exit_codes_are_failures() {
    let exec =
        json!([{"type": "toolCall", "id": "t", "name": "exec", "arguments": {"command": "false"}}]);
    let zeros = json!({"input": 0, "output": 0, "cost": {"total": 0}});
    let run = run(
        "pi",
        &pi_entries([
            ("a1", "", json!({"role": "assistant", "content": exec})),
            (
                "r",
                "a1",
                json!({"role": "toolResult", "toolCallId": "t", "content": "No.", "isError": false, "details": {"exitCode": 1}}),
            ),
            (
                "d",
                "r",
                json!({"role": "assistant", "provider": "openclaw", "model": "delivery-mirror", "content": "Sent."}),
            ),
            (
                "a2",
                "d",
                json!({"role": "assistant", "content": "Le", "stopReason": "aborted", "usage": zeros}),
            ),
        ]),
    );
    check(
        &run,
        r#"pi sees 0+, replies ""
        pi runs exec {"command":"false"} -> Error "No."
        pi notice program
        pi sees 2+, replies "Le"
        user says interrupt "The reply was stopped.""#,
    );
}

/// Runs SQL on a database, which it makes if it is not there.
fn execute(path: &Path, sql: String) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    runtime.block_on(async {
        let options =
            sqlx::sqlite::SqliteConnectOptions::new().filename(path).create_if_missing(true);
        let mut connection = options.foreign_keys(false).connect().await.unwrap();
        sqlx::raw_sql(sqlx::AssertSqlSafe(sql)).execute(&mut connection).await.unwrap();
        connection.close().await.unwrap();
    });
}

#[test]
fn openclaws_database_reads_like_its_files() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("agent.sqlite");
    let mut sql =
        "CREATE TABLE transcript_events (session_id, seq, event_json, created_at, event_zstd);"
            .to_owned();
    for (seq, line) in sample("../agents/pi.jsonl").lines().enumerate() {
        let (plain, packed) = match seq % 2 {
            0 => (format!("'{}'", line.replace('\'', "''")), "NULL".into()),
            _ => (
                "NULL".into(),
                format!("x'{}'", hex::encode(zstd::encode_all(line.as_bytes(), 1).unwrap())),
            ),
        };
        sql += &format!(
            "INSERT INTO transcript_events VALUES ('s', {seq}, {plain}, {seq}, {packed});"
        );
    }
    execute(&path, sql);
    assert_eq!(imported("pi", &path)[0].events(), session("pi", "pi.jsonl").events());
}

#[test]
fn a_qwen_subagent_gets_its_call_and_model_from_the_file_beside_it() {
    let run = session("qwen-code", "qwen-code-subagent.jsonl");
    assert_eq!(calls(&run)[0].model.as_deref(), Some("gpt-4o"));
    let link = run.subagent_of.unwrap();
    assert_eq!(Some(link.parent), session("qwen-code", "qwen-code.jsonl").declared_id);
    assert_eq!(link.spawn_hints[0], "call_5_0");
}

#[test]
fn qwens_output_has_one_call_for_each_reply_and_the_totals_of_its_result() {
    let run = session("qwen-code", "qwen-code-output.jsonl");
    let first = calls(&run)[0];
    assert_eq!(first.usage.input_tokens, Some(1100));
    assert_eq!(first.output.as_ref().unwrap().text(), "I will run the tests.");
    assert!(
        tools(&run)
            .starts_with("run_shell_command! read_file edit! edit write_file agent Count lines/")
    );
    let Body::End(end) = &run.events().last().unwrap().body else { panic!("no end") };
    assert_eq!((end.usage.input_tokens, run.header.task.as_ref()), (Some(13_500), None));
}

#[test]
fn a_qwen_subagent_without_a_log_is_paid_for_with_the_call_that_started_it() {
    let older = sample("../agents/qwen-code.jsonl")
        .replace("executionMode", "a")
        .replace("subagentSessionReady", "b");
    assert_eq!(counts(&[run("qwen-code", &older)])["input_tokens"], 13_500);
}

#[test]
fn opencodes_database_only_gains_records_as_a_session_goes_on() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("opencode.db");
    std::fs::copy(fixture("agents/opencode.db"), &path).unwrap();
    let records = || Vec::<Item>::from_iter(Source::open(&path).unwrap().unwrap());
    let before = records();
    let session = "(SELECT id FROM session WHERE parent_id IS NULL)";
    execute(
        &path,
        format!(
            r#"UPDATE part SET data = json_set(data, '$.state.time.compacted', 1) WHERE data ->> 'type' = 'tool';
        UPDATE message SET data = json_set(data, '$.summary.title', 'Later') WHERE data ->> 'role' = 'user';
        INSERT INTO message VALUES ('msg_z', {session}, 4102444800000, 0, '{{"role":"assistant","time":{{}}}}')"#
        ),
    );
    assert_eq!(records(), before, "a reply that is still running waits");
    execute(&path, "UPDATE message SET data = json_set(data, '$.time.completed', 4102444801000) WHERE id = 'msg_z'".into());
    assert_eq!(records().split_last().unwrap().1, before);
}

#[test]
fn opencodes_newer_tables_win_over_the_older() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("opencode.db");
    std::fs::copy(fixture("agents/opencode.db"), &path).unwrap();
    let state = json!({"status": "completed", "input": {}, "content": [{"type": "text", "text": "No."}], "structured": {"exit": 2}});
    let reply = json!({
        "model": {"id": "m"}, "time": {"created": 2, "completed": 3}, "cost": 0.5,
        "tokens": {"input": 10, "output": 2, "reasoning": 0, "cache": {"read": 90, "write": 0}},
        "content": [{"type": "text", "text": "Trying."}, {"type": "tool", "id": "t", "name": "shell", "state": state}],
    });
    execute(
        &path,
        format!(
            r#"DELETE FROM session WHERE parent_id IS NOT NULL;
        CREATE TABLE session_v2 AS SELECT * FROM session;
        CREATE TABLE session_message (id, session_id, type, seq, time_created, data);
        INSERT INTO session_message SELECT 'u', id, 'user', 1, 1, '{{"text":"Try."}}' FROM session;
        INSERT INTO session_message SELECT 'a', id, 'assistant', 2, 2, '{reply}' FROM session"#
        ),
    );
    check(
        &imported("opencode", &path)[0],
        r#"user says "Try."
        opencode sees 1+, replies "Trying." 100/2/90 $0.5
        opencode runs shell {} -> Error "No.""#,
    );
}

#[test]
fn what_an_opencode_fork_copied_is_context_and_not_spend() {
    let mut export: Value = serde_json::from_str(&sample("../agents/opencode.json")).unwrap();
    export["info"]["title"] = "Fix the total (fork #1)".into();
    export["info"]["time"]["created"] = export["messages"][7]["info"]["time"]["created"].clone();
    let fork = run("opencode", &export.to_string());
    assert_eq!(calls(&fork).len(), 1);
    assert_eq!(last_input(&fork), last_input(&session("opencode", "opencode.json")));
}

#[test]
fn roo_code_has_its_calls_as_xml_and_its_usage_in_the_display_log() {
    let run = session("cline", "1772442000000/api_conversation_history.json");
    assert_eq!(tools(&run), "execute_command! write_to_file! apply_diff");
    let spend = Vec::from_iter(
        calls(&run).iter().map(|it| (it.usage.input_tokens.unwrap(), it.cost_usd.unwrap())),
    );
    assert_eq!(spend, [(1000, 0.25), (1100, 0.5), (1200, 0.125), (1300, 0.125)]);
    assert_eq!(calls(&run)[0].model.as_deref(), Some("claude-sonnet-4-5"));
    let write = run.events().iter().filter_map(Event::tool_call).nth(1).unwrap();
    assert_eq!(write.args, json!({"path": "a.html", "content": "<content>Hi</content>\n"}));
    assert_eq!(write.error_kind, Some(loopscope_trace::ErrorKind::Denied));
    assert_eq!(typed(&run), ["Fix the total.", "Only cart.py."]);
    assert_eq!(run.declared_id.as_deref(), Some("1772442000000"));

    let shown = fixture("agents/1772442000000/ui_messages.json");
    assert!(Source::open(&shown).unwrap().is_none());
    let alone = read_bytes(std::fs::read(shown).unwrap(), Path::new("-")).unwrap_err();
    assert!(alone.to_string().contains("api_conversation_history.json"), "{alone}");
}

/// What the person said.
fn typed(run: &Run) -> Vec<&str> {
    let from_user = run.events().iter().filter(|event| event.is_from_user());
    from_user
        .filter_map(|event| match &event.body {
            Body::Message(said) if said.intent.is_none() => said.payload.as_str(),
            _ => None,
        })
        .collect()
}

#[test]
fn clines_replies_have_their_model_and_tokens() {
    let run = session("cline", "cline.json");
    assert_eq!(
        tools(&run),
        "run_commands! read_files editor! editor editor run_commands submit_and_exit"
    );
    assert_eq!(typed(&run), ["Fix the total."]);
    assert_eq!(counts(&[run])["input_tokens"], 8100);

    for (provider, input) in [("anthropic", 140), ("openai", 100)] {
        let metrics =
            json!({"tokens": {"prompt": 100, "completion": 5, "cached": 40}, "cost": 0.5});
        let info = json!({"modelId": "m", "providerId": provider});
        let reply =
            json!([{"role": "assistant", "content": "Hi.", "modelInfo": info, "metrics": metrics}]);
        let task = super::run("cline", &reply.to_string());
        check(&task, &format!(r#"@0 cline sees 0+, replies "Hi." {input}/5/40 $0.5"#));
        assert_eq!(calls(&task)[0].model.as_deref(), Some("m"));
    }
}

#[test]
fn older_copilot_sessions_add_up_the_totals_of_their_processes() {
    let usage =
        json!({"m": {"usage": {"inputTokens": 100, "outputTokens": 5, "cacheReadTokens": 60}}});
    let request = json!([{"toolCallId": "t", "name": "bash", "arguments": {}}]);
    let events = [
        ("session.start", json!({"sessionId": "s"})),
        (
            "assistant.message",
            json!({"content": "One.", "outputTokens": 5, "toolRequests": request}),
        ),
        (
            "tool.execution_complete",
            json!({"toolCallId": "t", "model": "m", "success": false, "error": {"message": "No.", "code": "rejected"}}),
        ),
        ("session.shutdown", json!({"modelMetrics": usage})),
        ("session.compaction_complete", json!({"success": true, "summaryContent": "So far."})),
        ("assistant.message", json!({"content": "Two."})),
        ("abort", json!({"reason": "user_initiated"})),
        ("session.shutdown", json!({"modelMetrics": usage})),
    ];
    let events = events
        .iter()
        .zip(0..)
        .map(|((kind, data), id)| json!({"type": kind, "data": data, "id": id}));
    let run = run("copilot-cli", &lines(events));
    check(
        &run,
        r#"copilot sees 0+, replies "One." 5
        copilot runs bash {} -> Denied "No."
        Unknown 100/5/60
        copilot compacts So far.
        copilot sees 1+, replies "Two."
        user says interrupt "user_initiated"
        Unknown 200/10/120"#,
    );
    assert!(calls(&run).iter().all(|call| call.model.as_deref() == Some("m")));
}

#[test]
fn cursor_has_calls_without_answers_and_its_path_names_its_parent() {
    let run = session("cursor", "cursor.jsonl");
    assert_eq!(tools(&run), "StrReplace? Shell?");
    assert_eq!(typed(&run), ["Fix the total.", "Enough."]);
    assert!(
        matches!(&run.events()[5].body, Body::Message(it) if it.intent.as_deref() == Some("interrupt"))
    );

    let id = "0b1c2d3e-0000-4000-8000-000000000001";
    let path = format!("agent-transcripts/chat/subagents/{id}.jsonl");
    let child =
        read_bytes(sample("../agents/cursor.jsonl"), Path::new(&path)).unwrap().runs.remove(0);
    let link = child.subagent_of.unwrap();
    assert_eq!((child.declared_id.as_deref(), &*link.parent), (Some(id), "chat"));
    assert_eq!(link.spawn_hints, ["Fix the total."]);
}

#[test]
fn what_is_typed_during_a_claude_code_turn_is_said_and_given_to_the_model() {
    let run = session("claude-code", "claude-code.jsonl");
    assert_eq!(typed(&run), ["Fix the total.", "Keep a note too."]);
    assert_eq!(calls(&run)[1].input.last().unwrap().text(), "Keep a note too.");
}

#[test]
fn claude_codes_output_is_not_named_after_its_subagents_task() {
    let run = session("claude-code", "claude-code-output.jsonl");
    assert_eq!(tools(&run), "Bash! Read Edit! Edit Write Agent Count lines/Bash Bash");
    assert_eq!((run.header.task, run.header.name), (None, None));
}

#[test]
fn a_pi_request_that_got_no_reply_costs_nothing_and_a_misspelt_entry_is_reported() {
    let failed =
        json!({"role": "assistant", "content": [], "stopReason": "error", "usage": {"input": 0}});
    check(&run("pi", &pi_entries([("a", "", failed)])), r#"pi sees 0+, replies "" 0/0 $0"#);
    let misspelt = json!({"type": "mesage", "message": said("user", "Hello.")});
    let imported = read_bytes(pi_entries([("u", "", misspelt)]), Path::new("-")).unwrap();
    assert!(imported.problems[0].message.contains("mesage"));
}

#[test]
fn a_cursor_chat_is_dated_by_its_first_request_and_an_empty_one_gives_no_run() {
    for (told, time) in [
        ("Tuesday, Jun 16, 2026, 8:41 PM (UTC-4)", "2026-06-17T00:41:00Z"),
        ("Friday, Oct 2, 2026, 12:05 AM (UTC+5:30)", "2026-10-01T18:35:00Z"),
        ("Friday, Oct 2, 2026, 12:05 PM (UTC)", "2026-10-02T12:05:00Z"),
    ] {
        let text = format!("<timestamp>{told}</timestamp>\n<user_query>Go.</user_query>");
        let line =
            json!({"role": "user", "message": {"content": [{"type": "text", "text": text}]}});
        assert_eq!(run("cursor", &line.to_string()).header.time.unwrap().to_string(), time);
    }
    let empty = crate::common::read(r#"{"type": "turn_ended", "status": "success"}"#);
    assert!(empty.runs.is_empty() && empty.problems.is_empty());
}

#[test]
fn a_database_is_read_as_its_records_are_asked_for() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("opencode.db");
    std::fs::copy(fixture("agents/opencode.db"), &path).unwrap();
    // The last message's text cannot be decoded, which shows only when it is reached.
    let sql = r#"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 100)
        INSERT INTO message SELECT 'z' || i, id, 2000000000000 + i, 0,
            '{"role":"user","text":"' || iif(i = 100, CAST(x'ff' AS TEXT), 'Go.') || '"}'
        FROM n, session WHERE parent_id IS NULL"#;
    execute(&path, sql.into());
    let items = Vec::<Item>::from_iter(Source::open(&path).unwrap().unwrap());
    let [records @ .., Item::Problem(problem)] = &items[..] else { panic!("no problem") };
    assert!(records.len() > 100 && problem.message.starts_with("the database cannot be read"));
}
