//! Text is stored once, however it arrives, and is gone once it is deleted.

use loopscope_store::{
    PreparedEvents, RecordChunks, RunPart, RunWrite, SegmentStart, Store, Transaction,
};
use loopscope_trace::{
    ChatMessage, ContentHash, Context, Event, ModelCall, RecordRef, Role, RunHeader, ToolCall,
};
use serde_json::json;

use super::{conversation, events, noise, open, put, search, size};

fn answer(number: usize) -> String {
    (0..8).map(|part| noise(8 * number + part)).collect::<Vec<_>>().join(" ")
}

/// A log of tool answers, each of which the next call is given too.
fn log(source: i64, len: usize) -> (Vec<String>, Vec<Event>) {
    let (mut records, mut events, mut input) = (Vec::new(), Vec::new(), Context::default());
    for number in 0..len {
        records.push(json!({"number": number, "stdout": answer(number)}).to_string());
        input.push(ChatMessage::tool_result(number.to_string(), answer(number)));
        let look = ToolCall { result: Some(answer(number).into()), ..Default::default() };
        let call = ModelCall { input: input.clone(), ..Default::default() };
        let record = Some(RecordRef { source, index: number as u32 });
        events.push(Event { record, ..Event::new(format!("t{number}"), look) });
        events.push(Event { record, ..Event::new(format!("c{number}"), call) });
    }
    (records, events)
}

fn chunks(records: &[String]) -> RecordChunks {
    RecordChunks::of(records.iter().map(|record| (1, record.as_bytes()))).unwrap()
}

fn write<'a>(header: &'a RunHeader, keep: usize, events: &'a [Event]) -> RunWrite<'a> {
    RunWrite { id: "log", format: "test", source: None, header, keep, events }
}

/// An empty run that is derived from a new source.
async fn begin(store: &mut Transaction) -> i64 {
    let source = store.add_content("test", "log", ContentHash::default()).await.unwrap().source;
    store.put_run(write(&RunHeader::default(), 0, &[])).await.unwrap();
    let part = RunPart { source, position: 0, run: "log".into(), pending_parent: None, detail: 0 };
    store.put_part(&part).await.unwrap();
    source
}

/// Stores a log of `len` records, `step` at a time.
async fn store_log(database: &Store, len: usize, step: usize) -> (i64, Vec<Event>) {
    let mut store = database.write().await.unwrap();
    let source = begin(&mut store).await;
    let (records, all) = log(source, len);
    for start in (0..len).step_by(step) {
        let end = len.min(start + step);
        store.append_records(source, chunks(&records[start..end])).await.unwrap();
        store
            .put_run(write(&RunHeader::default(), 2 * start, &all[2 * start..2 * end]))
            .await
            .unwrap();
    }
    store.commit().await.unwrap();
    (source, all)
}

#[tokio::test]
async fn a_log_and_its_events_take_little_more_than_the_log_compressed() {
    for step in [400, 1] {
        let (folder, store) = open().await;
        let empty = size(&folder, &store).await;
        let (source, all) = store_log(&store, 400, step).await;
        let records = log(source, 400).0;
        let compressed = zstd::bulk::compress(records.concat().as_bytes(), 1).unwrap().len() as u64;
        let stored = size(&folder, &store).await - empty;
        assert!(stored < compressed * 13 / 10, "{step}: {stored} for {compressed}");
        assert!(events(&store, "log").await == all);
        for index in [0, 77, 399] {
            let record = store.read().await.unwrap().record(RecordRef { source, index }).await;
            assert_eq!(record.unwrap().unwrap().bytes, records[index as usize].as_bytes());
        }
        assert_eq!(search(&store, &noise(8 * 77)).await, [("log".into(), "t77".into())]);
    }
}

#[tokio::test]
async fn records_that_restate_each_other_are_merged_as_they_come() {
    let (folder, database) = open().await;
    let empty = size(&folder, &database).await;
    let mut store = database.write().await.unwrap();
    let (source, mut prompt) = (begin(&mut store).await, String::new());
    for number in 0..200 {
        prompt += &noise(number);
        store.append_records(source, chunks(std::slice::from_ref(&prompt))).await.unwrap();
    }
    store.commit().await.unwrap();
    // Apart, they would take 50 times the last one.
    assert!(size(&folder, &database).await - empty < 5 * prompt.len() as u64);
}

#[tokio::test]
async fn a_window_that_slides_over_a_long_conversation_is_not_stored_for_each_call() {
    let (folder, store) = open().await;
    let empty = size(&folder, &store).await;
    let messages: Vec<loopscope_trace::Message> =
        (0..400).map(|number| ChatMessage::new(Role::User, answer(number)).into()).collect();
    let call = |start: usize| {
        let input = messages[start..start + 200].iter().cloned().collect();
        Event::new(format!("c{start}"), ModelCall { input, ..Default::default() })
    };
    let all = Vec::from_iter((0..200).map(call));
    put(&store, "run", 0, &all).await.unwrap();
    assert!(size(&folder, &store).await - empty < 400 * answer(0).len() as u64);
    assert!(events(&store, "run").await == all);
}

/// All that the database's file holds, with each frame in it decompressed as far as it can be.
fn holds(folder: &tempfile::TempDir, text: &str) -> bool {
    let file = std::fs::read(folder.path().join("loopscope.db")).unwrap();
    let frames = memchr::memmem::find_iter(&file, &[0x28, 0xB5, 0x2F, 0xFD]).filter_map(|at| {
        let len = zstd::zstd_safe::find_frame_compressed_size(&file[at..]).ok()?;
        zstd::bulk::decompress(&file[at..at + len], 1 << 20).ok()
    });
    let mut texts = frames.chain([file.clone()]);
    texts.any(|bytes| memchr::memmem::find(&bytes, text.as_bytes()).is_some())
}

#[tokio::test]
async fn the_text_of_a_deleted_run_is_not_left_in_pages_that_stay() {
    for is_deleted in [false, true] {
        let (folder, store) = open().await;
        let said = |text: &str| [Event::new("e", loopscope_trace::AgentMessage::new(text))];
        for id in ["before", "secret", "after"] {
            put(&store, id, 0, &said(&format!("the {id} words"))).await.unwrap();
        }
        if is_deleted {
            let mut write = store.write().await.unwrap();
            write.delete_run("secret").await.unwrap();
            write.commit().await.unwrap();
        }
        store.shrink().await.unwrap();
        store.close().await;
        assert_eq!(holds(&folder, "the secret words"), !is_deleted);
    }
}

#[tokio::test]
async fn a_fork_outlives_the_records_of_its_parent() {
    let (folder, store) = open().await;
    let empty = size(&folder, &store).await;
    let (source, all) = store_log(&store, 1000, 1000).await;
    put(&store, "fork", 0, &all[..300]).await.unwrap();
    let before = size(&folder, &store).await - empty;

    let mut write = store.write().await.unwrap();
    write.delete_run("log").await.unwrap();
    write.collect_garbage().await.unwrap();
    assert_eq!(write.record(RecordRef { source, index: 0 }).await.unwrap(), None);
    write.commit().await.unwrap();
    assert!(size(&folder, &store).await - empty < before / 4);
    assert!(store.check().await.unwrap().is_empty());
    store.close().await;
    assert!(events(&Store::open(folder.path()).await.unwrap(), "fork").await == all[..300]);
}

#[tokio::test]
async fn a_run_outlives_a_source_that_leaves_it() {
    let (_folder, store) = open().await;
    let (source, all) = store_log(&store, 200, 200).await;
    let mut write = store.write().await.unwrap();
    let part = RunPart { source, position: 0, run: "log".into(), pending_parent: None, detail: 0 };
    write.delete_part(&part).await.unwrap();
    write.drop_unused_contents(Some(source)).await.unwrap();
    assert_eq!(write.record(RecordRef { source, index: 0 }).await.unwrap(), None);
    assert!(write.load_run("log").await.unwrap().unwrap().events == all);
}

#[tokio::test]
async fn prepared_events_are_not_used_once_the_run_has_changed() {
    let (_folder, store) = open().await;
    let (header, mut all) = (RunHeader::default(), conversation(200));
    for is_changed in [false, true] {
        put(&store, "log", 0, &all[..300]).await.unwrap();
        let mut read = store.read().await.unwrap();
        let run = read.run("log").await.unwrap().unwrap();
        let start: SegmentStart = read.segment_start(&run, 300).await.unwrap();
        let prepared = PreparedEvents::new(start, &all[300..], &Default::default()).unwrap();
        if is_changed {
            all[290].round = Some(7);
            put(&store, "log", 0, &all[..300]).await.unwrap();
        }
        let mut change = store.write().await.unwrap();
        change.put_prepared_run(write(&header, 300, &all[300..]), Some(prepared)).await.unwrap();
        change.commit().await.unwrap();
        assert!(events(&store, "log").await == all);
    }
}
