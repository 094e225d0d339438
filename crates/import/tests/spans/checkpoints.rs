//! LangGraph's checkpoints, from a database and from a dump of a thread's history.

use std::path::Path;

use rmpv::Value as Packed;
use serde_json::{Value, json};
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode};
use sqlx::{ConnectOptions, Connection};

use super::formats::as_lines;
use super::{column, lines};
use crate::common::{counts, read, read_file, test_data};

fn reply(id: &str, text: &str) -> Value {
    json!({"type": "ai", "id": id, "content": text, "usage_metadata": {"input_tokens": 10, "output_tokens": 2}})
}

/// A thread whose second step was done again from checkpoint 1, newest first as LangGraph lists it.
pub fn history() -> Vec<Value> {
    let task = json!({"type": "human", "id": "m0", "content": "Name the tea."});
    let (first, second, other) =
        (reply("m1", "Assam"), reply("m2", "Assam!"), reply("m3", "Sencha"));
    let config = |id: u8| json!({"configurable": {"thread_id": "7", "checkpoint_ns": "", "checkpoint_id": format!("c{id}")}});
    let snapshot = |id: u8, parent: Option<u8>, messages: Value, next: Value| {
        let draft = messages.as_array().unwrap()[1..].last().map(|it| it["content"].clone());
        json!({"values": {"messages": messages, "draft": draft}, "next": next, "config": config(id),
               "metadata": {"source": "loop", "step": id}, "parent_config": parent.map(config),
               "created_at": format!("2025-06-15T15:06:4{id}Z")})
    };
    vec![
        snapshot(3, Some(1), json!([task, first, other]), json!([])),
        snapshot(2, Some(1), json!([task, first, second]), json!([])),
        snapshot(1, Some(0), json!([task, first]), json!(["writer"])),
        snapshot(0, None, json!([task]), json!(["writer"])),
    ]
}

/// JSON as LangGraph packs it, with each message as a Python object.
pub fn packed(value: &Value) -> Vec<u8> {
    fn convert(value: &Value) -> Packed {
        match value {
            Value::Array(items) => Packed::Array(items.iter().map(convert).collect()),
            Value::Object(fields) => {
                let map = Packed::Map(
                    fields.iter().map(|(key, it)| (key.as_str().into(), convert(it))).collect(),
                );
                let object =
                    || Packed::Array(vec!["messages".into(), "Message".into(), map.clone()]);
                if fields.contains_key("content") { Packed::Ext(5, bytes(&object())) } else { map }
            }
            Value::String(text) => text.as_str().into(),
            other => other.as_u64().map_or(Packed::Nil, Packed::from),
        }
    }
    fn bytes(value: &Packed) -> Vec<u8> {
        let mut bytes = Vec::new();
        rmpv::encode::write_value(&mut bytes, value).unwrap();
        bytes
    }
    bytes(&convert(value))
}

/// Writes [`history`] as a checkpointer would. `stored` gives each checkpoint's type and bytes.
pub fn write_database(path: &Path, stored: impl Fn(Vec<u8>) -> (&'static str, Vec<u8>)) {
    let write = async {
        let options = SqliteConnectOptions::new().filename(path).create_if_missing(true);
        let options = options.journal_mode(SqliteJournalMode::Wal).pragma("synchronous", "OFF");
        let mut database = options.connect().await.unwrap();
        let tables = "CREATE TABLE checkpoints (thread_id, checkpoint_ns, checkpoint_id,
                          parent_checkpoint_id, type, checkpoint, metadata);
                      CREATE TABLE writes (thread_id, checkpoint_ns, checkpoint_id, task_id, idx,
                          channel, type, value)";
        sqlx::raw_sql(tables).execute(&mut database).await.unwrap();
        for mut snapshot in history() {
            if snapshot["next"][0] == "writer" {
                snapshot["values"]["branch:to:writer"] = Value::Null;
            }
            let (kind, bytes) = stored(packed(
                &json!({"ts": snapshot["created_at"], "channel_values": snapshot["values"]}),
            ));
            sqlx::query("INSERT INTO checkpoints VALUES ('7', '', ?, ?, ?, ?, ?)")
                .bind(snapshot["config"]["configurable"]["checkpoint_id"].as_str())
                .bind(snapshot["parent_config"]["configurable"]["checkpoint_id"].as_str())
                .bind(kind)
                .bind(bytes)
                .bind(snapshot["metadata"].to_string())
                .execute(&mut database)
                .await
                .unwrap();
        }
        database.close().await.unwrap();
    };
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(write);
}

#[test]
fn a_dump_gives_the_run_and_its_branch() {
    let runs = read(Value::from(history()).to_string()).runs;
    let drafts = |run: usize| column(&lines(runs[run].events(), "snapshot"), "/state/draft");
    assert_eq!(
        (drafts(0), drafts(1)),
        (json!([null, "Assam", "Assam!"]), json!([null, "Assam", "Sencha"]))
    );
    assert_eq!(runs[1].header.parent.as_ref().map(|it| &it.run), runs[0].declared_id.as_ref());
    assert_eq!(
        column(&lines(runs[1].events(), "model_call"), "/agent"),
        json!(["writer", "writer"])
    );
    assert_eq!(counts(&runs)["input_tokens"], 30);
    assert_eq!(runs[0].header.task.as_deref(), Some("Name the tea."));
    assert_eq!(runs[0].header.ignore_keys, ["messages"]);
}

#[test]
fn snapshots_dumped_as_tuples_read_the_same() {
    let tuple = |it: &Value| {
        json!(
            ["values", "next", "config", "metadata", "created_at", "parent_config"]
                .map(|key| &it[key])
        )
    };
    let tuples = read(history().iter().map(tuple).collect::<Value>().to_string());
    assert_eq!(tuples.runs[1].events(), read(as_lines(&history())).runs[1].events());
}

#[test]
fn a_database_is_left_as_it_was_and_its_snapshots_name_it() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("graph.db");
    write_database(&path, |bytes| ("msgpack", bytes));
    let before = std::fs::read(&path).unwrap();
    let runs = read_file(&path).unwrap().runs;
    assert_eq!(
        (std::fs::read_dir(&folder).unwrap().count(), std::fs::read(&path).unwrap()),
        (1, before)
    );
    assert_eq!(counts(&runs), counts(&read(as_lines(&history())).runs));
    let resume =
        json!({"database": path, "thread_id": "7", "checkpoint_id": "c1", "next": ["writer"]});
    assert_eq!(lines(runs[0].events(), "snapshot")[1]["checkpoint"], resume);
}

#[test]
fn a_pickle_is_refused_with_its_cause() {
    let folder = tempfile::tempdir().unwrap();
    write_database(&folder.path().join("graph.db"), |bytes| ("pickle", bytes));
    let imported = read_file(&folder.path().join("graph.db")).unwrap();
    assert!(imported.runs.is_empty());
    assert!(imported.problems[0].message.contains("c0 was skipped: it is a Python pickle"));
}

#[test]
#[ignore = "needs LOOPSCOPE_TEST_DATA"]
fn unusual_values_subgraphs_sends_and_interrupts_are_read() {
    let data = test_data();
    let runs =
        read_file(&data.join("captures/langgraph/value-types/checkpoints.sqlite")).unwrap().runs;
    let events = runs[0].events();
    let bag = json!({"when": "2024-01-02T00:00:00+00:00", "day": "2024-01-02", "id": format!("{:032}", 1),
        "set": [1], "cost": "1.5", "score": {"value": 7}, "bytes": "base64:AP8=", "int_keys": {"1": "a"}, "inner": true});
    let last =
        json!({"bag": bag, "notes": [1, 2, "yes"], "log": ["fill", "worker 1", "worker 2", "ask"]});
    assert_eq!((runs.len(), &lines(events, "snapshot").pop().unwrap()["state"]), (1, &last));
    assert_eq!(
        column(&lines(events, "message"), "/agent"),
        json!(["fill", "worker", "worker", "sub", "ask"])
    );
    let asked = &lines(events, "arbitration")[0];
    assert_eq!((&asked["dispute"], &asked["verdict"]), (&json!("Approve?"), &json!("yes")));
}

#[test]
fn a_bad_snapshot_does_not_take_the_rest_of_its_dump_with_it() {
    let damaged = [vec![json!({"values": {}})], history()].concat();
    let imported = read(json!({ "history": damaged }).to_string());
    assert_eq!(counts(&imported.runs), counts(&read(as_lines(&history())).runs));
    assert!(imported.problems[0].message.starts_with("1 skipped: a state snapshot needs"));
}

/// LangGraph 1.3 wrote this: an entrypoint that calls a model and a tool as tasks, invoked twice.
#[test]
fn the_functional_api_gives_the_calls_that_its_tasks_returned() {
    let runs = read_file(&crate::common::fixture("langgraph-functional.db")).unwrap().runs;
    let kinds = Vec::from_iter(runs[0].events().iter().map(|event| event.body.kind()));
    let turn = ["message", "model_call", "tool_call", "model_call", "snapshot"];
    assert_eq!(kinds, [&turn[..], &turn, &["end"]].concat());
    assert_eq!(column(&lines(runs[0].events(), "tool_call"), "/result"), json!(["12", "12"]));
    assert_eq!(
        column(&lines(runs[0].events(), "message"), "/payload"),
        json!(["How many pens?", "And ink?"])
    );
    assert_eq!(
        (&counts(&runs)["input_tokens"], &counts(&runs)["agents"]),
        (&json!(400), &json!(1))
    );
}

#[test]
fn a_blank_message_of_a_node_is_kept() {
    let mut snapshots = history();
    snapshots[1]["values"]["messages"][2] = json!({"type": "human", "id": "m2", "content": ""});
    let runs = read(Value::from(snapshots).to_string()).runs;
    assert_eq!(
        column(&lines(runs[0].events(), "message"), "/payload"),
        json!(["Name the tea.", ""])
    );
}
