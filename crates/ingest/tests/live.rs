//! Watched folders and posted events.

use std::time::Duration;

use loopscope_ingest::{EventReceiver, FileImporter, FileOutcome, FolderWatcher, Sender};
use serde_json::json;
use tokio::task::JoinSet;

use super::subagents::{child, parent};
use super::{Fixture, header, open, rounds};

/// Watches until the result is dropped.
async fn watch_with(importer: &FileImporter, fixture: &Fixture) -> JoinSet<()> {
    let watcher = FolderWatcher::new(importer.clone());
    watcher.add(&fixture.root).await.unwrap();
    JoinSet::from_iter([async move { watcher.watch(|_| {}).await.unwrap() }])
}

async fn watch(fixture: &Fixture) -> JoinSet<()> {
    watch_with(&fixture.importer, fixture).await
}

async fn log_outcome(fixture: &Fixture) -> FileOutcome {
    let mut files = fixture.store.read().await.unwrap().files("").await.unwrap();
    files.retain(|(path, _)| path.ends_with("log.jsonl"));
    files.remove(0).1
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

async fn says(fixture: &Fixture, run: &str, texts: &[&str]) {
    until(&format!("{run} says {texts:?}"), async || fixture.texts(run).await == texts).await;
}

#[tokio::test]
async fn a_watched_run_follows_half_lines_rotation_and_truncation() {
    let fixture = Fixture::new().await;
    fixture.write("log.jsonl", header(json!({"id": "r"})) + &rounds("x", [1]));
    let _watching = watch(&fixture).await;
    says(&fixture, "r", &["x1"]).await;

    let third = rounds("x", [3]);
    fixture.append("log.jsonl", rounds("x", [2]) + &third[..20]);
    says(&fixture, "r", &["x1", "x2"]).await;
    fixture.append("log.jsonl", &third[20..]);
    says(&fixture, "r", &["x1", "x2", "x3"]).await;
    assert_eq!(log_outcome(&fixture).await.problem_count(), 0);

    fixture.append("log.jsonl", rounds("x", [4]));
    std::fs::rename(fixture.root.join("log.jsonl"), fixture.root.join("log.jsonl.1")).unwrap();
    fixture.write("log.jsonl", rounds("x", [5]));
    says(&fixture, "r", &["x1", "x2", "x3", "x4", "x5"]).await;

    fixture.write("log.jsonl", header(json!({"id": "next"})) + &rounds("y", [1]));
    says(&fixture, "next", &["y1"]).await;
    assert_eq!(fixture.texts("r").await.len(), 5);
}

#[tokio::test]
async fn new_folders_subagents_and_snapshots_are_noticed() {
    let fixture = Fixture::new().await;
    let _watching = watch(&fixture).await;
    fixture.write("project/s.jsonl", parent());
    says(&fixture, "s", &["Look around."]).await;
    fixture.write("project/s/subagents/agent-a.jsonl", child("a", "Look left.", "A wall."));
    says(&fixture, "s", &["Look around.", "Look left.", "A wall."]).await;

    fixture.write("own/trace.jsonl", header(json!({"id": "r"})) + &rounds("x", [1]));
    says(&fixture, "r", &["x1"]).await;
    fixture.write("own/snapshots/round-001.json", "{\"n\": 1}");
    until("a snapshot", async || fixture.events("r").await.len() == 2).await;
    assert_eq!(fixture.runs().await, ["s", "r"]);
}

#[tokio::test]
async fn another_watcher_takes_over_and_leaves_deleted_runs_alone() {
    let fixture = Fixture::new().await;
    fixture.write("a.jsonl", header(json!({"id": "a"})) + &rounds("x", [1]));
    fixture.write("b.jsonl", header(json!({"id": "b"})) + &rounds("x", [1]));
    let first = watch(&fixture).await;
    until("both runs", async || fixture.runs().await.len() == 2).await;
    let _second = watch_with(&open(&fixture.home).await.1, &fixture).await;
    let mut store = fixture.store.write().await.unwrap();
    store.delete_run("b").await.unwrap();
    store.commit().await.unwrap();
    drop(first);
    fixture.append("a.jsonl", rounds("x", [2]));
    says(&fixture, "a", &["x1", "x2"]).await;
    assert_eq!(fixture.runs().await, ["a"]);
}

#[tokio::test]
async fn a_folder_that_is_made_again_is_still_watched() {
    let fixture = Fixture::new().await;
    fixture.write("a.jsonl", header(json!({"id": "a"})) + &rounds("x", [1]));
    let _watching = watch(&fixture).await;
    says(&fixture, "a", &["x1"]).await;
    std::fs::remove_dir_all(&fixture.root).unwrap();
    tokio::time::sleep(Duration::from_millis(200)).await;
    fixture.write("b.jsonl", header(json!({"id": "b"})) + &rounds("y", [1]));
    says(&fixture, "b", &["y1"]).await;
}

#[tokio::test]
async fn only_what_is_new_in_a_live_file_is_read() {
    let fixture = Fixture::new().await;
    let text = header(json!({"id": "r"})) + &rounds("x", 1..=600);
    fixture.write("log.jsonl", &text);
    let _watching = watch(&fixture).await;
    until("the first read", async || fixture.texts("r").await.len() == 600).await;
    // The file must not be seen while it is empty, so each version is moved into place.
    let replace = |content: String| {
        fixture.write("../next", content);
        std::fs::rename(fixture.root.join("../next"), fixture.root.join("log.jsonl")).unwrap();
    };
    // The watcher reads one file at a time, so it has noted its place once it has read another.
    fixture.write("other.jsonl", header(json!({"id": "other"})) + &rounds("y", [1]));
    says(&fixture, "other", &["y1"]).await;

    // A change in the middle would show if the file were read again.
    replace(text.replace("x300", "y300") + "oops\n" + &rounds("x", [601]));
    until("the new line", async || fixture.texts("r").await.len() == 601).await;
    let texts = fixture.texts("r").await;
    assert_eq!((texts[299].as_str(), texts[600].as_str()), ("x300", "x601"));
    assert_eq!(log_outcome(&fixture).await.problems[0].line, Some(602));

    // The command may get to the file before the watcher does.
    replace(text.clone() + "oops\n" + &rounds("x", 601..=602));
    fixture.import("log.jsonl").await;
    fixture.append("log.jsonl", rounds("x", [603]));
    until("each line once", async || fixture.texts("r").await.len() == 603).await;
    assert_eq!(fixture.runs().await, ["r", "other"]);
}

#[tokio::test]
async fn posted_events_reach_their_runs_from_any_process() {
    let fixture = Fixture::new().await;
    let own = EventReceiver::new(fixture.importer.clone());
    let other = EventReceiver::new(open(&fixture.home).await.1);
    let said =
        |id: &str| json!({"type": "message", "run": "r", "id": id, "payload": id}).to_string();
    let post = async |receiver: &EventReceiver, run, body: String| {
        receiver.receive(run, body.into(), Sender::Anonymous).await.unwrap()
    };
    post(&own, None, header(json!({"id": "r"})) + &rounds("x", [1])).await;
    post(&other, Some("r"), rounds("x", [2])).await;
    post(&own, None, format!("[{}, {}]", said("a"), said("b"))).await;
    let report = post(&other, None, said("b") + "\noops\n" + &said("c")).await;
    assert_eq!((report.runs, report.problems[0].line), (vec!["r".to_owned()], Some(2)));
    assert_eq!(fixture.texts("r").await, ["x1", "x2", "a", "b", "c"]);

    let unnamed = post(&own, None, rounds("y", [1])).await.runs;
    assert_eq!(fixture.texts(&unnamed[0]).await, ["y1"]);
    let streams = fixture.store.read().await.unwrap().sources_without_files().await.unwrap();
    assert_eq!((streams.len(), streams[0].0.as_str(), streams[0].2), (1, "/v1/events", 2));
}

#[tokio::test]
async fn a_watched_folder_of_events_grows_with_each_file() {
    let fixture = Fixture::new().await;
    fixture.write("chat/events/0.json", super::folders::openhands_message(0, "one"));
    let _watching = watch(&fixture).await;
    until("it is a run", async || fixture.runs().await.len() == 1).await;
    let run = fixture.runs().await.remove(0);
    fixture.write("chat/events/1.json", super::folders::openhands_message(1, "two"));
    says(&fixture, &run, &["one", "two"]).await;
    assert_eq!(fixture.runs().await, [run]);
}

/// The system tells a folder's watcher nothing of writes through a link in another folder.
#[tokio::test]
async fn a_recent_file_is_followed_without_notifications_and_an_old_one_is_left_alone() {
    let fixture = Fixture::new().await;
    for run in ["old", "new"] {
        let outside = format!("../{run}.jsonl");
        fixture.write(&outside, header(json!({"id": run})) + &rounds("x", [1]));
        let (outside, inside) =
            (fixture.root.join(outside), fixture.root.join(format!("{run}.jsonl")));
        std::fs::hard_link(outside, inside).unwrap();
    }
    let old =
        std::fs::File::options().append(true).open(fixture.root.join("../old.jsonl")).unwrap();
    old.set_modified(std::time::SystemTime::now() - Duration::from_secs(24 * 60 * 60)).unwrap();
    let watching = watch(&fixture).await;
    says(&fixture, "old", &["x1"]).await;
    says(&fixture, "new", &["x1"]).await;

    fixture.append("../old.jsonl", rounds("x", [2]));
    fixture.append("../new.jsonl", rounds("x", [2]));
    says(&fixture, "new", &["x1", "x2"]).await;
    fixture.append("../new.jsonl", rounds("x", [3]));
    says(&fixture, "new", &["x1", "x2", "x3"]).await;
    assert_eq!(fixture.texts("old").await, ["x1"]);

    // A new process finds the recent file unchanged, and still polls it.
    drop(watching);
    let _watching = watch(&fixture).await;
    says(&fixture, "old", &["x1", "x2"]).await;
    fixture.append("../new.jsonl", rounds("x", [4]));
    says(&fixture, "new", &["x1", "x2", "x3", "x4"]).await;
}
