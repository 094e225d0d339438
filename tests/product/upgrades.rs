//! After an upgrade, runs are read again without being asked.
//!
//! The first release wrote the fixture, which is never regenerated. It priced the batch call of the
//! run `batch` in full, and took a pi session for a trace without calls. One of a file's two runs
//! was deleted, and the spans of `received` came in six requests.

use std::process::Stdio;

use loopscope_store::{RecordChunks, Store};
use serde_json::{Value, json};
use sqlx::{Connection, SqliteConnection};

use crate::identity::listed;
use crate::sandbox::{Sandbox, repository};

const PI: &str = "a89e69b10ffd";

fn released() -> Sandbox {
    let sandbox = Sandbox::new();
    let store = std::fs::read(repository("tests/fixtures/v1-misread/loopscope.db")).unwrap();
    sandbox.file("home/loopscope.db", store);
    sandbox
}

async fn database(sandbox: &Sandbox) -> SqliteConnection {
    let path = sandbox.home().join("loopscope.db");
    SqliteConnection::connect(&format!("sqlite:{}", path.display())).await.unwrap()
}

async fn number(sandbox: &Sandbox, query: &'static str) -> i64 {
    sqlx::query_scalar(query).fetch_one(&mut database(sandbox).await).await.unwrap()
}

/// As if every reader had improved since the runs were stored.
pub async fn make_outdated(sandbox: &Sandbox) {
    let lower = "UPDATE sources SET reader_version = 0; UPDATE usage_reader SET version = 0";
    sqlx::raw_sql(lower).execute(&mut database(sandbox).await).await.unwrap();
}

fn assert_is_right(runs: &Value) {
    let runs = runs.as_array().unwrap();
    let fields = |id: &str, names: &[&str]| -> Value {
        let run = runs.iter().find(|run| run["id"] == id).unwrap();
        names.iter().map(|&name| run[name].clone()).collect()
    };
    assert_eq!(
        fields("batch", &["cost_usd", "name", "note", "tags", "status"]),
        json!([3.0, "Kettle", "Checked.", ["tea"], "failed"])
    );
    assert_eq!(fields(PI, &["format", "model_calls", "note"]), json!(["pi", 6, "From pi."]));
    assert_eq!(fields("9848f5c3e27b", &["name", "model_calls"]), json!(["received", 6]));
    assert_eq!(runs.len(), 4, "the deleted run came back");
}

#[tokio::test]
async fn the_first_command_after_an_upgrade_prints_the_right_figures() {
    let sandbox = released();
    let last_change = "SELECT max(updated_at) FROM runs";
    let before = number(&sandbox, last_change).await;
    let commands = [(); 3].map(|()| {
        let mut command = sandbox.command(&["--json", "runs"]);
        command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    });
    for command in commands {
        let output = command.wait_with_output().unwrap();
        assert!(!String::from_utf8_lossy(&output.stderr).contains("kept as"), "{output:?}");
        assert_is_right(&serde_json::from_slice(&output.stdout).unwrap());
    }
    assert_eq!(number(&sandbox, last_change).await, before, "retention counts from this time");
    assert_eq!(number(&sandbox, "SELECT count(*) FROM sources WHERE reader_version = 0").await, 0);
    assert_eq!(sandbox.json(&["doctor"])["problems"], json!([]));
}

#[tokio::test]
async fn the_server_reads_them_again_in_the_background_and_has_their_spans() {
    let sandbox = released();
    let served = sandbox.serve();
    for _ in 0..1200 {
        if number(&sandbox, "SELECT count(*) FROM sources WHERE reader_version = 0").await == 0 {
            break;
        }
        tokio::time::sleep(std::time::Duration::from_millis(50)).await;
    }
    assert_is_right(&served.get("runs").await["rows"]);
    let events = sandbox.json(&["events", "received"]);
    let step = events.as_array().unwrap().iter().position(|it| it["id"] == "0000000000000004");
    let record = served.get(&format!("runs/received/steps/{}/record", step.unwrap())).await;
    assert!(record["text"].as_str().unwrap().contains("Question 0 about"), "{record}");
    assert_eq!(number(&sandbox, "SELECT count(*) FROM span_chunks").await, 0);

    sandbox.json(&["delete", "received"]);
    assert_eq!(number(&sandbox, "SELECT count(*) FROM sources WHERE format = 'otlp'").await, 0);
}

#[test]
fn an_upgrade_that_is_killed_goes_on() {
    let sandbox = released();
    for milliseconds in (10..400).step_by(30) {
        let mut command = sandbox.command(&["runs"]);
        let mut command = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        std::thread::sleep(std::time::Duration::from_millis(milliseconds));
        command.kill().unwrap();
        command.wait().unwrap();
    }
    assert_is_right(&sandbox.json(&["runs"]));
}

#[tokio::test]
async fn a_run_is_kept_where_the_new_reader_refuses_its_records() {
    let sandbox = Sandbox::new();
    let said = |run: &str| json!({"type": "message", "run": run, "agent": "a", "payload": "Tea."});
    let file = sandbox.trace("r.jsonl", [said("r"), said("r")]);
    sandbox.json(&["import", &file]);
    let before = sandbox.json(&["events", "r"]);

    // The same records, of which the second is now one that the reader has no use for.
    let forget = "DELETE FROM record_chunks; UPDATE sources SET record_count = 0";
    sqlx::raw_sql(forget).execute(&mut database(&sandbox).await).await.unwrap();
    let store = Store::open(&sandbox.home()).await.unwrap();
    let (first, mut write) = (said("r").to_string(), store.write().await.unwrap());
    let records = RecordChunks::of([(1, first.as_bytes()), (2, &b"{\"type\": "[..])]).unwrap();
    write.append_records(1, records).await.unwrap();
    write.commit().await.unwrap();
    make_outdated(&sandbox).await;

    let said = |args| String::from_utf8(sandbox.run(args).stderr).unwrap();
    assert!(said(&["runs"]).contains("kept as an earlier version read it"));
    assert_eq!(said(&["runs"]), "", "it is tried once");
    assert_eq!(sandbox.json(&["events", "r"]), before);
    assert_eq!(listed(&sandbox, &["id"]), json!([["r"]]));
}
