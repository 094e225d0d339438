//! Which run a file is, when it comes again, grows, changes or moves.

use serde_json::json;

use super::{Desk, header, rounds};

#[tokio::test]
async fn the_same_content_again_changes_nothing() {
    let desk = Desk::new().await;
    let run = desk.put("a.jsonl", rounds("x", 1..=3)).await;
    let revision = desk.revision().await;
    assert_eq!(desk.import("a.jsonl").await.runs, [run.as_str()]);
    assert_eq!(desk.revision().await, revision);
    assert_eq!(desk.put("copy.jsonl", rounds("x", 1..=3).replace('\n', "\r\n")).await, run);
    let uploaded = desk.studio.import_bytes("upload", rounds("x", 1..=3).into()).await.unwrap();
    assert_eq!(uploaded.runs, [run.as_str()]);
    assert_eq!(desk.runs().await, [run]);
}

#[tokio::test]
async fn a_grown_file_extends_its_run_and_keeps_its_records() {
    let desk = Desk::new().await;
    let run = desk.put("a.jsonl", rounds("x", 1..=2)).await;
    let before = desk.events(&run).await;
    assert_eq!(desk.put("a.jsonl", rounds("x", 1..=4)).await, run);
    assert_eq!(desk.texts(&run).await, ["x1", "x2", "x3", "x4"]);
    assert_eq!(desk.events(&run).await[..2], before);
    let record = desk.studio.step_record(&run, 3).await.unwrap().unwrap();
    assert_eq!((record.line, record.text.as_str()), (Some(4), rounds("x", [4]).trim_end()));
}

#[tokio::test]
async fn files_that_only_begin_alike_are_different_runs() {
    let desk = Desk::new().await;
    let short = desk.put("short.jsonl", rounds("x", 1..=2)).await;
    let long = desk.put("long.jsonl", rounds("x", 1..=4)).await;
    desk.put("copy.jsonl", rounds("x", 1..=2)).await;
    let parted = desk.put("copy.jsonl", rounds("x", 1..=2) + &rounds("y", [3])).await;
    assert_eq!(desk.texts(&short).await, ["x1", "x2"]);
    assert_eq!(desk.texts(&long).await.len(), 4);
    assert_eq!(desk.texts(&parted).await, ["x1", "x2", "y3"]);
}

#[tokio::test]
async fn a_file_that_is_changed_in_its_middle_is_a_new_run() {
    let desk = Desk::new().await;
    let run = desk.put("a.jsonl", rounds("x", [1]) + "{oops\n" + &rounds("x", 3..=4)).await;
    let mended = desk.put("a.jsonl", rounds("x", 1..=4)).await;
    assert_eq!(desk.texts(&mended).await, ["x1", "x2", "x3", "x4"]);
    assert_eq!(desk.texts(&run).await, ["x1", "x3", "x4"]);
}

#[tokio::test]
async fn a_file_that_is_written_over_or_cut_loses_nothing() {
    let desk = Desk::new().await;
    let first = desk.put("a.jsonl", rounds("x", 1..=3)).await;
    assert_eq!(desk.put("a.jsonl", rounds("x", [1])).await, first);
    let second = desk.put("a.jsonl", rounds("y", 1..=2)).await;
    assert_eq!(desk.put("a.jsonl", rounds("y", 1..=3)).await, second);
    assert_eq!(desk.texts(&first).await, ["x1", "x2", "x3"]);
    assert_eq!(desk.texts(&second).await, ["y1", "y2", "y3"]);
}

#[tokio::test]
async fn a_document_that_is_saved_again_is_the_same_run() {
    let desk = Desk::new().await;
    let said = ["one", "two", "three", "four"];
    let document = |len: usize| {
        let roles = ["user", "assistant"].into_iter().cycle();
        let messages =
            roles.zip(&said[..len]).map(|(role, it)| json!({"role": role, "content": it}));
        json!({"messages": messages.collect::<Vec<_>>()}).to_string()
    };
    let run = desk.put("chat.json", document(2)).await;
    let old = desk.events(&run).await[0].record.unwrap();
    assert_eq!(desk.put("chat.json", document(4)).await, run);
    assert_eq!(desk.texts(&run).await, said);
    assert_eq!(desk.studio.store.read().await.unwrap().record(old).await.unwrap(), None);
}

#[tokio::test]
async fn a_declared_id_names_one_run_wherever_its_file_is() {
    let desk = Desk::new().await;
    let trace = |word, last| header(json!({"id": "r"})) + &rounds(word, 1..=last);
    assert_eq!(desk.put("a.jsonl", trace("x", 2)).await, "r");
    assert_eq!(desk.put("longer.jsonl", trace("x", 3)).await, "r");
    assert_eq!(desk.put("shorter.jsonl", trace("x", 1)).await, "r");
    assert_eq!(desk.import("a.jsonl").await.runs, ["r"]);
    assert_eq!(desk.texts("r").await, ["x1", "x2", "x3"]);

    desk.write("other.jsonl", trace("y", 3));
    let report = desk.import("other.jsonl").await;
    assert!(report.problems[0].message.contains("a different run has the id `r`"));
    assert_eq!(desk.texts(&report.runs[0]).await, ["y1", "y2", "y3"]);
    assert_eq!(desk.texts("r").await, ["x1", "x2", "x3"]);
}

#[tokio::test]
async fn a_rotated_log_is_one_run_in_either_order() {
    for id in [json!({"id": "r"}), json!({"name": "r"})] {
        let desk = Desk::new().await;
        let run = desk.put("log.jsonl", header(id.clone()) + &rounds("x", 1..=2)).await;
        desk.write("log.jsonl.1", header(id) + &rounds("x", 1..=3));
        desk.write("log.jsonl", rounds("x", 4..=5));
        assert_eq!(desk.import("").await.runs, [run.as_str()]);
        desk.append("log.jsonl", rounds("x", [6]));
        desk.import("").await;
        assert_eq!(desk.texts(&run).await, ["x1", "x2", "x3", "x4", "x5", "x6"]);
    }
    let desk = Desk::new().await;
    let named = |text: String| text.replace(r#""agent""#, r#""run":"r","agent""#);
    desk.write("log.jsonl", named(rounds("x", 3..=4)));
    desk.write("log.jsonl.1", named(rounds("x", 1..=2)));
    desk.import("").await;
    let events = desk.events("r").await;
    assert_eq!(desk.texts("r").await, ["x1", "x2", "x3", "x4"]);
    assert_eq!(events.iter().map(|it| &it.id).collect::<std::collections::HashSet<_>>().len(), 4);
}

#[tokio::test]
async fn a_deleted_run_comes_back_when_it_is_imported() {
    let desk = Desk::new().await;
    let run = desk.put("a.jsonl", rounds("x", 1..=2)).await;
    let place = desk.events(&run).await[0].record.unwrap();
    let mut store = desk.studio.store.write().await.unwrap();
    store.delete_run(&run).await.unwrap();
    store.collect_garbage().await.unwrap();
    assert_eq!(store.record(place).await.unwrap(), None);
    store.commit().await.unwrap();
    assert_eq!(desk.import("a.jsonl").await.runs, [run.as_str()]);
    assert_eq!(desk.texts(&run).await, ["x1", "x2"]);
}

#[tokio::test]
async fn a_run_is_derived_again_without_its_file() {
    let desk = Desk::new().await;
    let run = desk.put("a.jsonl", rounds("x", 1..=2)).await;
    let events = desk.events(&run).await;
    std::fs::remove_file(desk.root.join("a.jsonl")).unwrap();
    let mut store = desk.studio.store.write().await.unwrap();
    store.append_events(&run, &events).await.unwrap();
    store.commit().await.unwrap();
    desk.studio.import_again(std::slice::from_ref(&run)).await.unwrap();
    assert_eq!(desk.events(&run).await, events);
}

#[tokio::test]
async fn a_file_of_many_batches_reads_like_a_small_one() {
    let desk = Desk::new().await;
    let word = "x".repeat(40_000);
    let run = desk.put("big.jsonl", rounds(&word, 1..=350)).await;
    let revision = desk.revision().await;
    desk.import("big.jsonl").await;
    assert_eq!(desk.revision().await, revision);
    desk.append("big.jsonl", rounds(&word, 351..=360));
    desk.import("big.jsonl").await;
    let found: Vec<_> = desk.events(&run).await.iter().map(|it| it.round.unwrap()).collect();
    assert_eq!(found, Vec::from_iter(1..=360));
}
