//! Files that are imported together give what they would give one by one.

use loopscope_trace::{Event, RecordRef};
use serde_json::json;

use super::subagents::{child, line, parent};
use super::{Fixture, header, rounds};

fn files() -> Vec<(String, String)> {
    let named = |id: &str, lines: String| header(json!({"id": id})) + &lines;
    let files = [
        ("a.jsonl", rounds("a", 1..=3)),
        ("agent-b.jsonl", child("b", "Look left.", "A wall.")),
        ("b-copy.jsonl", rounds("a", 1..=3)),
        ("c-empty.jsonl", String::new()),
        ("d-longer.jsonl", rounds("a", 1..=4)),
        ("e-faulty.jsonl", rounds("e", 1..=2) + "{broken\n" + &rounds("e", 3..=3)),
        ("f-two.jsonl", named("one", rounds("f", 1..=2)) + &named("two", rounds("g", 1..=300))),
        ("g-same-id.jsonl", named("two", rounds("other", 1..=2))),
        ("h-later.jsonl", named("one", rounds("f", 1..=5))),
        ("i-unreadable.json", "{\"colour\": 1}".into()),
        ("s/subagents/agent-a.jsonl", child("a", "Look right.", "A door.")),
        ("s.jsonl", parent() + &line(None, 9, "assistant", json!("Done."))),
    ];
    files.map(|(name, text)| (name.into(), text)).into()
}

/// Each run's events, with the file and the text of their records in place of a source's number.
async fn stored(fixture: &Fixture, runs: &[String]) -> Vec<(Event, String, String)> {
    let mut all = Vec::new();
    for run in runs {
        for (step, event) in fixture.events(run).await.into_iter().enumerate().take(20) {
            let record = fixture.record(run, step).await;
            let path = record.path.rsplit("traces").next().unwrap().to_owned();
            let place = event.record.map(|it| RecordRef { source: 0, ..it });
            all.push((Event { record: place, ..event }, path, record.text));
        }
    }
    all
}

#[tokio::test]
async fn a_folder_gives_what_its_files_give_one_by_one() {
    let (together, apart) = (Fixture::new().await, Fixture::new().await);
    let mut problems = 0;
    for (name, text) in files() {
        together.write(&name, &text);
        apart.write(&name, &text);
        problems += apart.import(&name).await.problems.len();
    }
    let (first, expected) = (together.import("").await, apart.import("").await);
    assert_eq!((first.problems.len(), problems), (3, 3), "{:?}", first.problems);
    assert_eq!((first.runs.len(), expected.runs.len()), (7, 7), "{:?}", first.runs);
    assert_eq!(stored(&together, &first.runs).await, stored(&apart, &expected.runs).await);
    assert!(together.store.check().await.unwrap().is_empty());
    assert_eq!(together.import("").await.runs, first.runs);
}

#[tokio::test]
async fn subagents_that_come_with_their_parent_are_joined_as_later_ones_are() {
    let (together, apart) = (Fixture::new().await, Fixture::new().await);
    for (name, text) in files().into_iter().filter(|(_, text)| text.contains("sessionId")) {
        together.write(&name, &text);
        apart.write(&name, &text);
        apart.import(&name).await;
    }
    let runs = together.import("").await.runs;
    assert_eq!(runs, apart.import("").await.runs);
    assert_eq!(stored(&together, &runs).await, stored(&apart, &runs).await);
    assert_eq!(together.events("agent-a-s").await.len(), 9);
}

#[tokio::test]
async fn an_unchanged_folder_changes_nothing_and_any_change_in_it_is_seen() {
    let fixture = Fixture::new().await;
    for id in ["kept", "rewritten", "deleted"] {
        fixture.write(&format!("{id}.jsonl"), header(json!({"id": id})) + &rounds("x", 1..=2));
    }
    let runs = fixture.import("").await.runs;
    let revision = fixture.revision().await;
    assert_eq!(fixture.import("").await.runs, runs);
    assert_eq!(fixture.revision().await, revision);

    // The same size and the same time, as after unpacking a reproducible archive.
    let path = fixture.root.join("rewritten.jsonl");
    let time = path.metadata().unwrap().modified().unwrap();
    fixture.write("rewritten.jsonl", header(json!({"id": "rewritten"})) + &rounds("y", 1..=2));
    std::fs::File::options().write(true).open(path).unwrap().set_modified(time).unwrap();
    let mut store = fixture.store.write().await.unwrap();
    store.delete_run("deleted").await.unwrap();
    store.commit().await.unwrap();

    let again = fixture.import("").await.runs;
    assert_eq!(fixture.texts("deleted").await, ["x1", "x2"]);
    assert_eq!(fixture.texts(&again[2]).await, ["y1", "y2"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn two_processes_that_import_one_folder_store_it_once() {
    let fixture = Fixture::new().await;
    for number in 0..600 {
        fixture.write(&format!("{number:03}.jsonl"), rounds(&format!("w{number}-"), 1..=2));
    }
    let (other, paths) = (super::open(&fixture.home).await.1, [fixture.root.clone()]);
    let (ours, theirs) = tokio::join!(fixture.import(""), other.import(&paths, |_| {}));
    assert_eq!(ours.runs, theirs.unwrap().runs);
    assert_eq!(fixture.runs().await.len(), 600);
    assert_eq!(fixture.texts(&ours.runs[599]).await, ["w599-1", "w599-2"]);
}
