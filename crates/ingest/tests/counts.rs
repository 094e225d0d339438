//! Accounting for a run's records, and refusing a file that is mostly not understood.

use loopscope_ingest::record_counts;
use serde_json::{Value, json};

use super::subagents::{child, parent};
use super::{Fixture, header};

fn asides(kind: &str, count: usize) -> String {
    (0..count).map(|n| format!("{}\n", json!({"type": kind, "sessionId": "s", "n": n}))).collect()
}

async fn counts(fixture: &Fixture, run: &str) -> Value {
    json!(
        record_counts(&mut fixture.store.read().await.unwrap(), &[run.to_string()])
            .await
            .unwrap()
            .into_values()
            .next()
    )
}

#[tokio::test]
async fn counts_follow_a_growing_log_its_subagents_and_reading_again() {
    let fixture = Fixture::new().await;
    fixture.write("s.jsonl", asides("queue-operation", 1) + &parent());
    fixture.write("agent-a.jsonl", child("a", "Look left.", "Nothing."));
    assert_eq!(fixture.import("").await.problems, []);
    let (read, mut skipped) = (json!({"user": 2, "assistant": 2}), json!({"queue-operation": 1}));
    assert_eq!(
        counts(&fixture, "s").await,
        json!({"read": read, "skipped": skipped, "unknown": {}})
    );

    let revision =
        async || fixture.store.read().await.unwrap().run("s").await.unwrap().unwrap().revision;
    let before = revision().await;
    fixture.append("s.jsonl", asides("progress", 2) + &asides("handover", 1));
    assert_eq!(fixture.import("").await.problems, []);
    skipped["progress"] = 2.into();
    let expected = json!({"read": read, "skipped": skipped, "unknown": {"handover": 1}});
    assert_eq!(counts(&fixture, "s").await, expected);
    assert_eq!(revision().await, before, "records that give no event must not rewrite the run");

    fixture.write("copy/s.jsonl", std::fs::read(fixture.root.join("s.jsonl")).unwrap());
    fixture.import("").await;
    fixture.importer.import_again(&["s".into()]).await.unwrap();
    assert_eq!(counts(&fixture, "s").await, expected);
}

#[tokio::test]
async fn a_file_that_is_mostly_not_understood_is_refused() {
    let fixture = Fixture::new().await;
    fixture.write("s.jsonl", parent() + &asides("turn", 5) + &asides("step", 1));
    let report = fixture.import("s.jsonl").await;
    assert_eq!((report.failed_paths, fixture.runs().await.len()), (1, 0));
    let said = "not imported: it looks like the format `claude-code`, but 6 of its 8 records are \
                not understood: 5 `turn`, 1 `step`";
    assert_eq!(Vec::from_iter(report.problems.iter().map(|it| &it.message)), [said]);

    // What is stored stays, however the file goes on.
    fixture.put("s.jsonl", parent()).await;
    fixture.append("s.jsonl", asides("turn", 5));
    let report = fixture.import("s.jsonl").await;
    assert_eq!(report.runs, ["s"]);
    assert!(report.problems[0].message.contains("5 of its 7 records are not understood"));
}

#[tokio::test]
async fn a_trace_may_have_any_number_of_its_own_types() {
    let fixture = Fixture::new().await;
    let run = fixture.put("own.jsonl", header(json!({"id": "r"})) + &asides("tick", 9)).await;
    assert_eq!(fixture.events(&run).await.len(), 9);
    assert_eq!(counts(&fixture, &run).await["unknown"], json!({"tick": 9}));

    fixture.write("other.jsonl", asides("tick", 9) + "{\"type\": \"end\"}\n");
    assert_eq!(fixture.import("other.jsonl").await.failed_paths, 1);
}
