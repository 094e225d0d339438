//! `--verbose` explains a slow or stuck command, and gives nothing away.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::json;
use sqlx::{Connection, SqliteConnection};

use crate::otlp::{call, request};
use crate::sandbox::Sandbox;

const TEXT: &str = "the customer lives at Elm Street";
const KEY: &str = "sk-test-0123456789abcdefghij";

/// The name of the innermost step on each line that says `what`.
fn steps<'a>(log: &'a str, what: &str) -> Vec<&'a str> {
    let fields = regex::Regex::new(r"(\w+)(\{[^}]*\})?: (new|close time\.busy=)").unwrap();
    let lines = fields.captures_iter(log).filter(|line| line[3].starts_with(what));
    lines.map(|line| line.get(1).unwrap().as_str()).collect()
}

#[test]
fn a_verbose_import_times_each_step_and_logs_no_text_or_key() {
    let sandbox = Sandbox::new();
    let said = format!("{TEXT} {KEY}");
    let header = json!({"type": "run", "name": said});
    sandbox.trace("logs/talk.jsonl", [header, json!({"type": "message", "payload": said})]);
    let span = call(1, 0, &[("gen_ai.prompt.0.content", &said), ("loop.run", &said)]);
    sandbox.file("logs/spans.json", request(&[span]).to_string());
    let mut command = sandbox.command(&["import", "--verbose", "logs"]);
    let output = command.env("OPENAI_API_KEY", KEY).output().unwrap();
    let log = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "{log}");

    let (mut begun, mut ended) = (steps(&log, "new"), steps(&log, "close"));
    let expected = [
        "open_store",
        "import",
        "list_files",
        "import_group",
        "read_file",
        "ingest_spans",
        "derive_runs",
        "join_subagents",
        "link_resumed_sessions",
        "close_store",
    ];
    assert_eq!(Vec::from_iter(begun.iter().copied().filter(|it| expected.contains(it))), expected);
    begun.sort_unstable();
    ended.sort_unstable();
    assert_eq!(begun, ended);
    assert!(log.contains("stored a group files=1"), "{log}");
    assert!(!log.contains("Elm Street") && !log.contains(KEY), "{log}");
    assert_eq!(sandbox.run(&["import", "logs"]).stderr, b"");
}

#[tokio::test]
async fn a_command_that_is_stuck_says_that_it_waits_for_the_store() {
    let sandbox = Sandbox::new();
    sandbox.text(&["runs"]);
    let trace = sandbox.trace("talk.jsonl", [json!({"type": "message", "payload": TEXT})]);
    let database = sandbox.home().join("loopscope.db").display().to_string();
    let mut other_writer = SqliteConnection::connect(&database).await.unwrap();
    sqlx::raw_sql("BEGIN IMMEDIATE").execute(&mut other_writer).await.unwrap();

    let mut command = sandbox.command(&["import", "--verbose", &trace]);
    let mut import = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(import.stderr.take().unwrap()).lines().map(Result::unwrap);
    let waiting = lines.find(|line| line.ends_with(r#"wait_for_lock{lock="store"}: new"#)).unwrap();
    assert!(waiting.contains("talk.jsonl"), "{waiting}");
    other_writer.close().await.unwrap();
    let rest = lines.collect::<Vec<_>>().join("\n");
    assert_eq!(steps(&rest, "close")[0], "wait_for_lock");
    assert!(import.wait().unwrap().success());
}

#[test]
fn a_verbose_diagnosis_times_loading_analysis_rules_and_claims() {
    let sandbox = Sandbox::new();
    let message = json!({"type": "message", "agent": "a", "payload": format!("{TEXT} {KEY}")});
    let trace = sandbox.trace("talk.jsonl", [message]);
    let log = String::from_utf8(sandbox.run(&["diagnose", "--verbose", &trace]).stderr).unwrap();
    let ended = steps(&log, "close");
    for step in ["load_run", "analyse", "run_rules", "index_text", "find_claims"] {
        assert!(ended.contains(&step), "{step}: {log}");
    }
    assert!(log.contains("load_run{events=1}"), "{log}");
    assert!(!log.contains("Elm Street") && !log.contains(KEY), "{log}");
}
