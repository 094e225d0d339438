//! Watched folders and posted events.

use std::time::Duration;

use serde_json::json;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::subagents::{child, parent};
use super::{Desk, header, rounds};
use crate::Studio;
use crate::ingest::{Input, Sender};

async fn watch(desk: &Desk) -> DropGuard {
    desk.studio.add_watched_folder(&desk.root).await.unwrap();
    let stop = CancellationToken::new();
    desk.studio.watch_until(stop.clone());
    stop.drop_guard()
}

/// The limit only keeps a failure from hanging.
async fn until(what: &str, holds: impl AsyncFn() -> bool) {
    for _ in 0..1000 {
        if holds().await {
            return;
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    panic!("never came true: {what}");
}

async fn says(desk: &Desk, run: &str, texts: &[&str]) {
    until(&format!("{run} says {texts:?}"), async || desk.texts(run).await == texts).await;
}

#[tokio::test]
async fn a_watched_run_follows_half_lines_rotation_and_truncation() {
    let desk = Desk::new().await;
    desk.write("log.jsonl", header(json!({"id": "r"})) + &rounds("x", [1]));
    let _watching = watch(&desk).await;
    says(&desk, "r", &["x1"]).await;

    let third = rounds("x", [3]);
    desk.append("log.jsonl", rounds("x", [2]) + &third[..20]);
    says(&desk, "r", &["x1", "x2"]).await;
    desk.append("log.jsonl", &third[20..]);
    says(&desk, "r", &["x1", "x2", "x3"]).await;
    assert_eq!(desk.studio.sources().await.unwrap().folders[0].counts.problems, 0);

    desk.append("log.jsonl", rounds("x", [4]));
    std::fs::rename(desk.root.join("log.jsonl"), desk.root.join("log.jsonl.1")).unwrap();
    desk.write("log.jsonl", rounds("x", [5]));
    says(&desk, "r", &["x1", "x2", "x3", "x4", "x5"]).await;

    desk.write("log.jsonl", header(json!({"id": "next"})) + &rounds("y", [1]));
    says(&desk, "next", &["y1"]).await;
    assert_eq!(desk.texts("r").await.len(), 5);
}

#[tokio::test]
async fn new_folders_subagents_and_snapshots_are_noticed() {
    let desk = Desk::new().await;
    let _watching = watch(&desk).await;
    desk.write("project/s.jsonl", parent());
    says(&desk, "s", &["Look around."]).await;
    desk.write("project/s/subagents/agent-a.jsonl", child("a", "Look left.", "A wall."));
    says(&desk, "s", &["Look around.", "Look left.", "A wall."]).await;

    desk.write("own/trace.jsonl", header(json!({"id": "r"})) + &rounds("x", [1]));
    says(&desk, "r", &["x1"]).await;
    desk.write("own/snapshots/round-001.json", "{\"n\": 1}");
    until("a snapshot", async || desk.events("r").await.len() == 2).await;
    assert_eq!(desk.runs().await, ["s", "r"]);
}

#[tokio::test]
async fn another_watcher_takes_over_and_leaves_deleted_runs_alone() {
    let desk = Desk::new().await;
    desk.write("a.jsonl", header(json!({"id": "a"})) + &rounds("x", [1]));
    desk.write("b.jsonl", header(json!({"id": "b"})) + &rounds("x", [1]));
    let first = watch(&desk).await;
    until("both runs", async || desk.runs().await.len() == 2).await;
    let other = Studio::open(desk.studio.home()).await.unwrap();
    let second = CancellationToken::new();
    other.watch_until(second.clone());
    let mut store = desk.studio.store.write().await.unwrap();
    store.delete_run("b").await.unwrap();
    store.commit().await.unwrap();
    drop(first);
    desk.append("a.jsonl", rounds("x", [2]));
    says(&desk, "a", &["x1", "x2"]).await;
    assert_eq!(desk.runs().await, ["a"]);
    second.cancel();
}

#[tokio::test]
async fn a_folder_that_is_made_again_is_still_watched() {
    let desk = Desk::new().await;
    desk.write("a.jsonl", header(json!({"id": "a"})) + &rounds("x", [1]));
    let _watching = watch(&desk).await;
    says(&desk, "a", &["x1"]).await;
    std::fs::remove_dir_all(&desk.root).unwrap();
    tokio::time::sleep(Duration::from_millis(200)).await;
    desk.write("b.jsonl", header(json!({"id": "b"})) + &rounds("y", [1]));
    says(&desk, "b", &["y1"]).await;
}

#[tokio::test]
async fn only_what_is_new_in_a_live_file_is_read() {
    let desk = Desk::new().await;
    let text = header(json!({"id": "r"})) + &rounds("x", 1..=600);
    desk.write("log.jsonl", &text);
    let input = Input::of_file(desk.root.join("log.jsonl"));
    let (_, tail) = desk.studio.follow(&input, None).await.unwrap();
    // A change in the middle would show if the file were read again.
    desk.write("log.jsonl", text.replace("x300", "y300") + "oops\n" + &rounds("x", [601]));
    let (outcome, tail) = desk.studio.follow(&input, tail).await.unwrap();
    let texts = desk.texts("r").await;
    assert_eq!((texts[299].as_str(), texts[600].as_str()), ("x300", "x601"));
    assert_eq!(outcome.problems[0].line, Some(602));

    // The command may get to the file before the watcher does.
    desk.write("log.jsonl", text + "oops\n" + &rounds("x", 601..=602));
    desk.import("log.jsonl").await;
    desk.studio.follow(&input, tail).await.unwrap();
    assert_eq!(desk.texts("r").await.len(), 602);
}

#[tokio::test]
async fn posted_events_reach_their_runs_from_any_process() {
    let desk = Desk::new().await;
    let other = Studio::open(desk.studio.home()).await.unwrap();
    let said =
        |id: &str| json!({"type": "message", "run": "r", "id": id, "payload": id}).to_string();
    let post = async |studio: &Studio, run, body: String| {
        studio.post_events(run, body.into(), Sender::Anonymous).await.unwrap()
    };
    post(&desk.studio, None, header(json!({"id": "r"})) + &rounds("x", [1])).await;
    post(&other, Some("r"), rounds("x", [2])).await;
    post(&desk.studio, None, format!("[{}, {}]", said("a"), said("b"))).await;
    let report = post(&other, None, said("b") + "\noops\n" + &said("c")).await;
    assert_eq!((report.runs, report.problems[0].line), (vec!["r".to_owned()], Some(2)));
    assert_eq!(desk.texts("r").await, ["x1", "x2", "a", "b", "c"]);

    let unnamed = post(&desk.studio, None, rounds("y", [1])).await.runs;
    assert_eq!(desk.texts(&unnamed[0]).await, ["y1"]);
    let streams = desk.studio.sources().await.unwrap().streams;
    assert_eq!((streams.len(), streams[0].name.as_str(), streams[0].runs), (1, "/v1/events", 2));
}
