//! Which run a file is, when it comes again, grows, changes or moves.

use loopscope_store::RunWrite;
use serde_json::json;

use super::{Fixture, header, rounds};

#[tokio::test]
async fn the_same_content_again_changes_nothing() {
    let fixture = Fixture::new().await;
    let run = fixture.put("a.jsonl", rounds("x", 1..=3)).await;
    let revision = fixture.revision().await;
    assert_eq!(fixture.import("a.jsonl").await.runs, [run.as_str()]);
    assert_eq!(fixture.revision().await, revision);
    assert_eq!(fixture.put("copy.jsonl", rounds("x", 1..=3).replace('\n', "\r\n")).await, run);
    let uploaded =
        fixture.importer.import_bytes("upload", rounds("x", 1..=3).into()).await.unwrap();
    assert_eq!(uploaded.runs, [run.as_str()]);
    assert_eq!(fixture.runs().await, [run]);
}

#[tokio::test]
async fn a_grown_file_extends_its_run_and_keeps_its_records() {
    let fixture = Fixture::new().await;
    let run = fixture.put("a.jsonl", rounds("x", 1..=2)).await;
    let before = fixture.events(&run).await;
    assert_eq!(fixture.put("a.jsonl", rounds("x", 1..=4)).await, run);
    assert_eq!(fixture.texts(&run).await, ["x1", "x2", "x3", "x4"]);
    assert_eq!(fixture.events(&run).await[..2], before);
    let record = fixture.record(&run, 3).await;
    assert_eq!((record.line, record.text.as_str()), (Some(4), rounds("x", [4]).trim_end()));
}

#[tokio::test]
async fn files_that_only_begin_alike_are_different_runs() {
    let fixture = Fixture::new().await;
    let short = fixture.put("short.jsonl", rounds("x", 1..=2)).await;
    let long = fixture.put("long.jsonl", rounds("x", 1..=4)).await;
    fixture.put("copy.jsonl", rounds("x", 1..=2)).await;
    let parted = fixture.put("copy.jsonl", rounds("x", 1..=2) + &rounds("y", [3])).await;
    assert_eq!(fixture.texts(&short).await, ["x1", "x2"]);
    assert_eq!(fixture.texts(&long).await.len(), 4);
    assert_eq!(fixture.texts(&parted).await, ["x1", "x2", "y3"]);
}

#[tokio::test]
async fn a_file_that_is_changed_in_its_middle_is_a_new_run() {
    let fixture = Fixture::new().await;
    let run = fixture.put("a.jsonl", rounds("x", [1]) + "{oops\n" + &rounds("x", 3..=4)).await;
    let mended = fixture.put("a.jsonl", rounds("x", 1..=4)).await;
    assert_eq!(fixture.texts(&mended).await, ["x1", "x2", "x3", "x4"]);
    assert_eq!(fixture.texts(&run).await, ["x1", "x3", "x4"]);
}

#[tokio::test]
async fn a_file_that_is_written_over_or_cut_loses_nothing() {
    let fixture = Fixture::new().await;
    let first = fixture.put("a.jsonl", rounds("x", 1..=3)).await;
    assert_eq!(fixture.put("a.jsonl", rounds("x", [1])).await, first);
    let second = fixture.put("a.jsonl", rounds("y", 1..=2)).await;
    assert_eq!(fixture.put("a.jsonl", rounds("y", 1..=3)).await, second);
    assert_eq!(fixture.texts(&first).await, ["x1", "x2", "x3"]);
    assert_eq!(fixture.texts(&second).await, ["y1", "y2", "y3"]);
}

#[tokio::test]
async fn a_document_that_is_saved_again_is_the_same_run() {
    let fixture = Fixture::new().await;
    let said = ["one", "two", "three", "four"];
    let document = |len: usize| {
        let roles = ["user", "assistant"].into_iter().cycle();
        let messages =
            roles.zip(&said[..len]).map(|(role, it)| json!({"role": role, "content": it}));
        json!({"messages": messages.collect::<Vec<_>>()}).to_string()
    };
    let run = fixture.put("chat.json", document(2)).await;
    let old = fixture.events(&run).await[0].record.unwrap();
    assert_eq!(fixture.put("chat.json", document(4)).await, run);
    assert_eq!(fixture.texts(&run).await, said);
    assert_eq!(fixture.store.read().await.unwrap().record(old).await.unwrap(), None);
}

#[tokio::test]
async fn a_declared_id_names_one_run_wherever_its_file_is() {
    let fixture = Fixture::new().await;
    let trace = |word, last| header(json!({"id": "r"})) + &rounds(word, 1..=last);
    assert_eq!(fixture.put("a.jsonl", trace("x", 2)).await, "r");
    assert_eq!(fixture.put("longer.jsonl", trace("x", 3)).await, "r");
    assert_eq!(fixture.put("shorter.jsonl", trace("x", 1)).await, "r");
    assert_eq!(fixture.import("a.jsonl").await.runs, ["r"]);
    assert_eq!(fixture.texts("r").await, ["x1", "x2", "x3"]);

    fixture.write("other.jsonl", trace("y", 3));
    let report = fixture.import("other.jsonl").await;
    assert!(report.problems[0].message.contains("a different run has the id `r`"));
    assert_eq!(fixture.texts(&report.runs[0]).await, ["y1", "y2", "y3"]);
    assert_eq!(fixture.texts("r").await, ["x1", "x2", "x3"]);
}

#[tokio::test]
async fn a_rotated_log_is_one_run_in_either_order() {
    for id in [json!({"id": "r"}), json!({"name": "r"})] {
        let fixture = Fixture::new().await;
        let run = fixture.put("log.jsonl", header(id.clone()) + &rounds("x", 1..=2)).await;
        fixture.write("log.jsonl.1", header(id) + &rounds("x", 1..=3));
        fixture.write("log.jsonl", rounds("x", 4..=5));
        assert_eq!(fixture.import("").await.runs, [run.as_str()]);
        fixture.append("log.jsonl", rounds("x", [6]));
        fixture.import("").await;
        assert_eq!(fixture.texts(&run).await, ["x1", "x2", "x3", "x4", "x5", "x6"]);
    }
    let fixture = Fixture::new().await;
    let named = |text: String| text.replace(r#""agent""#, r#""run":"r","agent""#);
    fixture.write("log.jsonl", named(rounds("x", 3..=4)));
    fixture.write("log.jsonl.1", named(rounds("x", 1..=2)));
    fixture.import("").await;
    let events = fixture.events("r").await;
    assert_eq!(fixture.texts("r").await, ["x1", "x2", "x3", "x4"]);
    assert_eq!(events.iter().map(|it| &it.id).collect::<std::collections::HashSet<_>>().len(), 4);
}

#[tokio::test]
async fn a_deleted_run_comes_back_when_it_is_imported() {
    let fixture = Fixture::new().await;
    let run = fixture.put("a.jsonl", rounds("x", 1..=2)).await;
    let place = fixture.events(&run).await[0].record.unwrap();
    let mut store = fixture.store.write().await.unwrap();
    store.delete_run(&run).await.unwrap();
    store.collect_garbage().await.unwrap();
    assert_eq!(store.record(place).await.unwrap(), None);
    store.commit().await.unwrap();
    assert_eq!(fixture.import("a.jsonl").await.runs, [run.as_str()]);
    assert_eq!(fixture.texts(&run).await, ["x1", "x2"]);
}

#[tokio::test]
async fn a_run_is_derived_again_without_its_file() {
    let fixture = Fixture::new().await;
    let run = fixture.put("a.jsonl", rounds("x", 1..=2)).await;
    let events = fixture.events(&run).await;
    std::fs::remove_file(fixture.root.join("a.jsonl")).unwrap();
    let mut store = fixture.store.write().await.unwrap();
    let info = store.run(&run).await.unwrap().unwrap();
    let (format, source, header) = (&info.format, info.source.as_deref(), &info.header);
    let doubled =
        RunWrite { id: &run, format, source, header, keep: events.len(), events: &events };
    store.put_run(doubled).await.unwrap();
    store.commit().await.unwrap();
    fixture.importer.import_again(std::slice::from_ref(&run)).await.unwrap();
    assert_eq!(fixture.events(&run).await, events);
}

#[tokio::test]
async fn a_file_of_many_batches_reads_like_a_small_one() {
    let fixture = Fixture::new().await;
    let word = "x".repeat(40_000);
    let run = fixture.put("big.jsonl", rounds(&word, 1..=350)).await;
    let revision = fixture.revision().await;
    fixture.import("big.jsonl").await;
    assert_eq!(fixture.revision().await, revision);
    fixture.append("big.jsonl", rounds(&word, 351..=360));
    fixture.import("big.jsonl").await;
    let found: Vec<_> = fixture.events(&run).await.iter().map(|it| it.round.unwrap()).collect();
    assert_eq!(found, Vec::from_iter(1..=360));
}
