//! What is written can be read back, and is stored once.

#![allow(clippy::unwrap_used)]

#[path = "store/migration.rs"]
mod migration;
#[path = "store/space.rs"]
mod space;

use loopscope_store::{Conversations, RecordChunks, RunWrite, Store, StoreError};
use loopscope_trace::{
    Body, ChatMessage, ContentHash, Context, Event, Line, ModelCall, RecordRef, Role, RunHeader,
    SharedJson, ToolCall,
};
use serde_json::json;
use tempfile::TempDir;

async fn open() -> (TempDir, Store) {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(folder.path()).await.unwrap();
    (folder, store)
}

/// Text that does not compress, so that sizes show what is stored.
fn noise(seed: usize) -> String {
    (0..8).map(|part| ContentHash::of(format!("{seed}.{part}")).to_string()).collect()
}

/// Two agents, each of whose calls restates its whole conversation.
fn conversation(calls: usize) -> Vec<Event> {
    let mut contexts = [Context::default(), Context::default()];
    let tools = SharedJson::new(json!([{"name": "look"}]));
    let mut events = Vec::new();
    for number in 0..calls {
        let context = &mut contexts[number % 2];
        context.push(ChatMessage::new(Role::User, noise(number)));
        let reply = ChatMessage::new(Role::Assistant, format!("reply {number}"));
        let call = ModelCall {
            input: context.clone(),
            output: Some(reply.clone().into()),
            tools: Some(tools.clone()),
            ..Default::default()
        };
        context.push(reply);
        let record = Some(RecordRef { source: 1, index: number as u32 });
        events.push(Event { record, ..Event::new(format!("c{number}"), call).by("maker") });
        let look =
            ToolCall { tool: "look".into(), result: Some(json!(null)), ..Default::default() };
        events.push(Event::new(format!("t{number}"), look));
    }
    events
}

async fn put(store: &Store, id: &str, keep: usize, events: &[Event]) -> Result<bool, StoreError> {
    let mut write = store.write().await?;
    let header = &RunHeader::default();
    let run = RunWrite { id, format: "test", source: None, header, keep, events };
    let changed = write.put_run(run).await?;
    write.commit().await?;
    Ok(changed)
}

async fn events(store: &Store, id: &str) -> Vec<Event> {
    store.read().await.unwrap().load_run(id).await.unwrap().unwrap().events
}

async fn size(folder: &TempDir, store: &Store) -> u64 {
    store.shrink().await.unwrap();
    folder.path().join("loopscope.db").metadata().unwrap().len()
}

#[tokio::test]
async fn batching_changes_nothing_that_is_stored() {
    let (_folder, store) = open().await;
    let all = conversation(400);
    for start in (0..all.len()).step_by(37) {
        put(&store, "run", start, &all[start..all.len().min(start + 37)]).await.unwrap();
    }
    assert!(events(&store, "run").await == all);
    assert!(!put(&store, "run", 0, &all).await.unwrap());
    assert!(store.check().await.unwrap().is_empty());
}

#[tokio::test]
async fn messages_of_any_length_come_back() {
    let (_folder, store) = open().await;
    let call = |(number, parts): (usize, usize)| {
        let text: String = (0..parts).map(|part| noise(number * 10_000 + part) + "\0").collect();
        let output = Some(ChatMessage::new(Role::Assistant, text).into());
        Event::new(format!("c{number}"), ModelCall { output, ..Default::default() })
    };
    let written: Vec<_> = [0, 1, 3, 600, 2, 900].into_iter().enumerate().map(call).collect();
    put(&store, "run", 0, &written).await.unwrap();
    let read = events(&store, "run").await;
    assert_eq!(read, written);
}

#[cfg(unix)]
#[tokio::test]
async fn the_store_is_private_in_any_folder() {
    use std::os::unix::fs::PermissionsExt;
    let (folder, store) = open().await;
    put(&store, "run", 0, &conversation(1)).await.unwrap();
    for name in ["loopscope.db", "loopscope.db-wal"] {
        let mode = folder.path().join(name).metadata().unwrap().permissions().mode();
        assert_eq!(mode & 0o777, 0o600, "{name}");
    }
}

#[tokio::test]
async fn a_write_replaces_the_events_from_any_position_on() {
    let (_folder, store) = open().await;
    let all = conversation(300);
    put(&store, "run", 0, &all[..300]).await.unwrap();
    let revised = [&all[..10], &all[11..]].concat();
    for (wanted, keep) in [(&all[..], 300), (&all[..256], 256), (&revised, 10), (&all[..0], 0)] {
        put(&store, "run", keep, &wanted[keep..]).await.unwrap();
        assert!(events(&store, "run").await == wanted);
    }
    assert!(matches!(put(&store, "run", 1, &[]).await, Err(StoreError::Gap { from: 1, len: 0 })));
}

#[tokio::test]
async fn segments_are_read_in_any_order_with_or_without_inputs() {
    let (_folder, store) = open().await;
    let all = conversation(600);
    put(&store, "run", 0, &all).await.unwrap();
    let mut read = store.read().await.unwrap();
    let run = read.run("run").await.unwrap().unwrap();
    let segments = read.segments(&run, 0).await.unwrap();
    assert_eq!(segments.len(), 5);
    assert_eq!(read.segments(&run, 300).await.unwrap(), segments[1..]);
    assert_eq!(read.segments(&run, all.len()).await.unwrap(), []);

    let mut inputs = Conversations::default();
    for segment in [3, 4, 1, 0, 2, 2].map(|index| segments[index]) {
        let mut wanted =
            all[segment.first_event..all.len().min(segment.first_event + 256)].to_vec();
        assert!(read.read_segment(&run, segment, Some(&mut inputs)).await.unwrap() == wanted);
        for event in &mut wanted {
            if let Body::ModelCall(call) = &mut event.body {
                call.input = Context::default();
            }
        }
        assert!(read.read_segment(&run, segment, None).await.unwrap() == wanted);
    }
}

#[tokio::test]
async fn the_first_event_that_changed_since_any_revision_is_known() {
    let (_folder, store) = open().await;
    let mut all = conversation(400);
    let mut revisions = vec![0];
    // The run's new length, the event that is revised, and where the write begins.
    let writes = [
        (300, None, 0),
        (600, None, 290),
        (600, Some(270), 0),
        (700, Some(513), 400),
        (800, None, 700),
        (520, None, 520),
    ];
    for (len, revised, keep) in writes {
        if let Some(position) = revised {
            let event: &mut Event = &mut all[position];
            event.round = Some(7);
        }
        put(&store, "run", keep, &all[keep..len]).await.unwrap();
        revisions.push(store.read().await.unwrap().revision().await.unwrap());
    }
    let mut read = store.read().await.unwrap();
    let run = read.run("run").await.unwrap().unwrap();
    for (revision, unchanged) in revisions.into_iter().zip([0, 270, 270, 513, 520, 520, 520]) {
        assert_eq!(read.unchanged_since(&run, revision).await.unwrap(), unchanged, "{revision}");
    }
}

#[tokio::test]
async fn size_is_linear_in_a_runs_length_and_a_copy_is_nearly_free() {
    let mut sizes = Vec::new();
    for calls in [400, 4000] {
        let (folder, store) = open().await;
        let empty = size(&folder, &store).await;
        put(&store, "run", 0, &conversation(calls)).await.unwrap();
        let one = size(&folder, &store).await - empty;
        put(&store, "copy", 0, &conversation(calls)).await.unwrap();
        assert!(size(&folder, &store).await - empty < one + one / 20);
        sizes.push(one);
    }
    assert!(sizes[1] < sizes[0] * 11, "{sizes:?}");
}

#[tokio::test]
async fn deleting_a_parent_spares_its_fork_and_frees_the_rest() {
    let (folder, store) = open().await;
    let all = conversation(2000);
    put(&store, "parent", 0, &all).await.unwrap();
    put(&store, "fork", 0, &all[..300]).await.unwrap();
    let before = size(&folder, &store).await;

    let mut write = store.write().await.unwrap();
    assert!(write.delete_run("parent").await.unwrap());
    write.collect_garbage().await.unwrap();
    write.commit().await.unwrap();

    assert!(events(&store, "fork").await == all[..300]);
    assert!(size(&folder, &store).await < before / 2);
    assert!(store.check().await.unwrap().is_empty());
}

#[tokio::test]
async fn a_merged_run_keeps_its_id_and_the_users_values() {
    let (_folder, store) = open().await;
    for id in ["first", "second", "third"] {
        put(&store, id, 0, &conversation(1)).await.unwrap();
    }
    let mut write = store.write().await.unwrap();
    let first = write.run("first").await.unwrap().unwrap();
    write.set_run_value(&first, "note", Some(&"look here")).await.unwrap();
    write.merge_run("first", "second").await.unwrap();
    write.merge_run("second", "third").await.unwrap();

    let merged = write.run("first").await.unwrap().unwrap();
    assert_eq!(merged.id, "third");
    assert_eq!(write.run_value::<String>(&merged, "note").await.unwrap().unwrap(), "look here");
    assert_eq!(write.runs_beginning("fi", 5).await.unwrap(), ["third"]);
    assert!(write.runs_beginning("%", 5).await.unwrap().is_empty());
}

#[tokio::test]
async fn records_come_back_as_they_arrived() {
    let (_folder, store) = open().await;
    let mut write = store.write().await.unwrap();
    let source = write.add_content("test", "a file", ContentHash::default()).await.unwrap().source;
    let long = vec![7; 3 << 20];
    let first = RecordChunks::of([(1, &long[..]), (2, b"")]).unwrap();
    assert_eq!(write.append_records(source, first).await.unwrap(), 0);
    let second = RecordChunks::of([(5, &b"\xff\n"[..])]).unwrap();
    assert_eq!(write.append_records(source, second).await.unwrap(), 2);

    for (index, line, bytes) in [(0, 1, &long[..]), (1, 2, b""), (2, 5, b"\xff\n")] {
        let record = write.record(RecordRef { source, index }).await.unwrap().unwrap();
        assert!((record.line, &record.bytes[..]) == (line, bytes));
    }
    assert!(write.records_from(source, 3).await.unwrap().is_empty());
}

#[tokio::test]
async fn unknown_fields_and_types_survive() {
    let (_folder, store) = open().await;
    let lines = [
        json!({"type": "weather", "id": "w", "sky": {"b": 1, "a": [0.1, null]}}),
        json!({"type": "model_call", "id": "m", "cost_usd": "a lot", "region": "north",
               "output": {"role": "assistant", "content": null, "refusal": "no"}}),
    ];
    let all = lines.map(|line| Line::parse(line).unwrap().event.unwrap());
    put(&store, "run", 0, &all).await.unwrap();
    assert_eq!(events(&store, "run").await, all);
}

#[tokio::test]
async fn a_file_that_is_no_database_is_refused_and_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("loopscope.db");
    std::fs::write(&path, noise(1).repeat(40)).unwrap();
    assert!(matches!(Store::open(folder.path()).await, Err(StoreError::Damaged(_))));
    assert_eq!(std::fs::read_to_string(&path).unwrap(), noise(1).repeat(40));
}

#[tokio::test(flavor = "multi_thread")]
async fn several_first_starts_share_one_store() {
    let folder = tempfile::tempdir().unwrap();
    let starts: Vec<_> = (0..6)
        .map(|number| {
            let path = folder.path().to_owned();
            tokio::spawn(async move {
                let store = Store::open(&path).await.unwrap();
                put(&store, &format!("run {number}"), 0, &conversation(3)).await.unwrap();
            })
        })
        .collect();
    for start in starts {
        start.await.unwrap();
    }
    let store = Store::open(folder.path()).await.unwrap();
    assert_eq!(store.read().await.unwrap().run_count().await.unwrap(), 6);
}

async fn search(store: &Store, query: &str) -> Vec<(String, String)> {
    let phrase = loopscope_store::Phrase::new(query).unwrap();
    let matches = store.read().await.unwrap().search(&phrase, None, 10).await.unwrap();
    matches.into_iter().map(|found| (found.run.id, found.event.id)).collect()
}

#[tokio::test]
async fn search_finds_the_writer_and_not_the_prompts_that_repeat_it() {
    let (_folder, store) = open().await;
    let events = conversation(400);
    put(&store, "whole", 0, &events).await.unwrap();
    put(&store, "grown", 0, &events[..275]).await.unwrap();
    for at in 275..300 {
        put(&store, "grown", at, &events[at..=at]).await.unwrap();
    }
    let both = |id: &str| vec![("grown".to_owned(), id.to_owned()), ("whole".into(), id.into())];
    assert_eq!(search(&store, "Reply 131").await, both("c131"));
    assert_eq!(search(&store, "reply 149").await, both("c149"));
    assert_eq!(search(&store, "reply 399").await, both("c399")[1..]);
    assert_eq!(search(&store, "reply 400").await, []);
    assert_eq!(search(&store, "reply").await.len(), 10);
}

#[tokio::test]
async fn search_finds_a_prompt_or_a_state_once() {
    let (_folder, store) = open().await;
    let line = |(number, line): (usize, serde_json::Value)| Event {
        id: number.to_string(),
        ..Line::parse(line).unwrap().event.unwrap()
    };
    let call = |question: &str| {
        let input = json!([{"role": "user", "content": question}, {"role": "system", "content": "Be terse"}]);
        json!({"type": "model_call", "input": input, "output": "ok"})
    };
    let snapshot = json!({"type": "snapshot", "state": {"plan": "支持微信登录"}});
    let lines = [call("one"), snapshot.clone(), call("two"), snapshot];
    put(&store, "run", 0, &lines.into_iter().enumerate().map(line).collect::<Vec<_>>())
        .await
        .unwrap();
    assert_eq!(search(&store, "terse").await, [("run".into(), "0".into())]);
    assert_eq!(search(&store, "微信").await, [("run".into(), "1".into())]);
}
