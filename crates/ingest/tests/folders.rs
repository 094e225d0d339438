//! Folders, compressed files, snapshots and files that cannot be read.

use std::io::Write;

use loopscope_trace::Body;
use serde_json::json;

use super::{Fixture, header, rounds};

#[tokio::test]
async fn one_bad_file_never_stops_a_folder() {
    let fixture = Fixture::new().await;
    fixture.write("1.json", r#"{"name": "a package", "type": "module"}"#);
    fixture.write("2.jsonl", rounds("x", [1]) + "{oops\n" + &rounds("x", [2]));
    fixture.write("3.jsonl", "");
    fixture.write("4.png", [0x89, 1, 2, 3, 4, 5, 6, 7, 8, 0, 1]);
    fixture.write("5.jsonl.gz", [0x1f, 0x8b, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9]);
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packed.write_all(rounds("y", [1]).as_bytes()).unwrap();
    fixture.write("deep/6.jsonl.gz", packed.finish().unwrap());
    fixture.write("node_modules/7.jsonl", rounds("z", [1]));

    let report = fixture.import("").await;
    assert_eq!(report.runs.len(), 2);
    assert_eq!(fixture.texts(&report.runs[1]).await, ["y1"]);
    let name = |path: &str| path.rsplit(std::path::MAIN_SEPARATOR).next().unwrap().to_owned();
    let problems: Vec<_> = report.problems.iter().map(|it| (name(&it.path), it.line)).collect();
    let expected = [("1.json", None), ("2.jsonl", Some(2)), ("5.jsonl.gz", None)];
    assert_eq!(problems, expected.map(|(file, line)| (file.to_owned(), line)));
    assert!(report.problems[0].message.contains("claude-code"), "it names the formats");
    assert_eq!(report.skipped.iter().map(|it| name(it)).collect::<Vec<_>>(), ["4.png"]);
    assert_eq!(report.failed_paths, 0);
    assert_eq!(fixture.import("4.png").await.failed_paths, 1);
    assert_eq!(fixture.import("absent").await.failed_paths, 1);
    assert_eq!(fixture.import("3.jsonl").await.failed_paths, 0);
}

#[tokio::test]
async fn a_flood_of_problems_is_counted() {
    let fixture = Fixture::new().await;
    fixture.write("a.jsonl", header(json!({})) + &rounds("x", [1]) + &"{}\n".repeat(250));
    let problems = fixture.import("a.jsonl").await.problems;
    assert_eq!((problems.len(), problems[100].message.as_str()), (101, "and 150 more problems"));
}

#[tokio::test]
async fn snapshots_beside_a_trace_fall_into_its_rounds() {
    let fixture = Fixture::new().await;
    fixture.write("snapshots/round-000.json", r#"{"draft": ""}"#);
    fixture.write("snapshots/round-001.json", "\u{feff}{\n \"draft\": \"v1\"\n}");
    fixture.write("snapshots/round-002.json", r#"{"type": "snapshot", "state": {"draft": "v2"}}"#);
    fixture.write("snapshots/round-009.json", "[1, 2]");
    let run = fixture.put("trace.jsonl", rounds("x", 1..=2)).await;
    let ids = async || fixture.events(&run).await.into_iter().map(|it| it.id).collect::<Vec<_>>();
    assert_eq!(ids().await, ["snapshot-0", "e0", "snapshot-1", "e1", "snapshot-2"]);
    let Body::Snapshot(last) = fixture.events(&run).await.pop().unwrap().body else { panic!() };
    assert_eq!(serde_json::Value::from(last.state), json!({"draft": "v2"}));

    let revision = fixture.revision().await;
    let report = fixture.import("").await;
    assert_eq!((report.runs, fixture.revision().await), (vec![run.clone()], revision));
    assert!(report.problems[0].path.ends_with("round-009.json"));

    fixture.append("trace.jsonl", rounds("x", [3]));
    fixture.write("snapshots/round-003.json", r#"{"draft": "v3"}"#);
    fixture.import("trace.jsonl").await;
    assert_eq!(ids().await[4..], ["snapshot-2", "e2", "snapshot-3"]);
}

#[tokio::test]
async fn snapshots_alone_are_a_run() {
    let fixture = Fixture::new().await;
    fixture.write("snapshots/10.json", r#"{"n": 10}"#);
    fixture.write("snapshots/9.json", r#"{"n": 9}"#);
    let runs = fixture.import("").await.runs;
    fixture.write("snapshots/11.json", r#"{"n": 11}"#);
    assert_eq!(fixture.import("snapshots").await.runs, runs);
    let found: Vec<_> = fixture.events(&runs[0]).await.iter().map(|it| it.round.unwrap()).collect();
    assert_eq!(found, [9, 10, 11]);

    let run = fixture.put("trace.jsonl", rounds("x", [9])).await;
    assert_eq!((fixture.runs().await, fixture.events(&runs[0]).await.len()), (vec![run], 4));
}

#[cfg(unix)]
#[tokio::test]
async fn no_link_leads_out_of_a_folder() {
    use std::os::unix::fs::symlink;
    let fixture = Fixture::new().await;
    fixture.write("private/secret.jsonl", rounds("secret", [1]));
    fixture.write("private/snapshots/1.json", r#"{"secret": 1}"#);
    fixture.write("given/a/trace.jsonl", rounds("x", [1]));
    fixture.write("given/b/trace.jsonl", rounds("y", [1]));
    fixture.write("given/b/snapshots/notes.md", "");
    for (target, link) in [
        ("private/secret.jsonl", "given/file.jsonl"),
        ("private", "given/folder"),
        ("private/snapshots", "given/a/snapshots"),
        ("private/snapshots/1.json", "given/b/snapshots/1.json"),
        ("given", "given/cycle"),
    ] {
        symlink(fixture.root.join(target), fixture.root.join(link)).unwrap();
    }
    let report = fixture.import("given").await;
    assert_eq!((report.runs.len(), report.problems.len()), (2, 4));
    for run in &report.runs {
        assert_eq!(fixture.events(run).await.len(), 1);
    }
}

/// A Codex rollout file of the thread `t` in which the user says `word`, and a tool is called.
fn rollout(minute: u32, word: &str, is_first: bool) -> String {
    let base = (!is_first).then(|| json!({"thread_id": "t"}));
    let lines = [
        ("session_meta", json!({"id": "t", "history_base": base})),
        ("turn_context", json!({"model": "m"})),
        ("response_item", json!({"type": "message", "role": "user", "content": word})),
        ("response_item", json!({"type": "function_call", "name": "ls", "call_id": word})),
    ];
    let time = format!("2026-01-01T10:{minute:02}:00Z");
    let line = |(kind, payload)| json!({"timestamp": time, "type": kind, "payload": payload});
    lines.map(|it| format!("{}\n", line(it))).concat()
}

#[tokio::test]
async fn a_codex_thread_in_several_files_is_one_run_in_any_order() {
    let files = [rollout(1, "one", true), rollout(2, "two", false), rollout(3, "three", false)];
    for order in [[0, 1, 2], [2, 1, 0], [1, 0, 2]] {
        let fixture = Fixture::new().await;
        for number in order {
            assert_eq!(fixture.put(&format!("{number}.jsonl"), &files[number]).await, "t");
        }
        let more = json!({"type": "message", "role": "user", "content": "four"});
        let more =
            json!({"timestamp": "2026-01-01T10:04:00Z", "type": "response_item", "payload": more});
        fixture.append("2.jsonl", format!("{more}\n"));
        let report = fixture.import("").await;
        assert_eq!((fixture.runs().await, report.problems.len()), (vec!["t".to_owned()], 0));
        assert_eq!(fixture.texts("t").await, ["one", "two", "three", "four"], "{order:?}");
        let events = fixture.events("t").await;
        for turn in events.chunks_exact(3) {
            assert_eq!(turn[2].sources, [turn[1].id.clone()], "a tool rests on its own call");
        }
        let run = fixture.store.read().await.unwrap().run("t").await.unwrap().unwrap();
        assert_eq!(run.header.task.as_deref(), Some("one"));
    }
}

pub(super) fn openhands_message(id: u32, word: &str) -> String {
    let time = format!("2026-01-01T10:00:{id:02}");
    json!({"id": id, "timestamp": time, "source": "user", "action": "message", "args": {"content": word}})
        .to_string()
}

#[tokio::test]
async fn a_folder_with_a_file_for_each_event_is_one_run_that_grows() {
    let fixture = Fixture::new().await;
    fixture.write("chat/events/9.json", openhands_message(9, "one"));
    fixture.write("chat/events/10.json", openhands_message(10, "two"));
    fixture.write("chat/event_cache/0-25.json", format!("[{}]", openhands_message(9, "one")));
    fixture.write("chat/metadata.json", r#"{"title": "A chat"}"#);
    fixture.write("other/events/1.json", rounds("x", [1]));
    let report = fixture.import("").await;
    assert_eq!((report.runs.len(), report.problems.len()), (2, 0), "{report:?}");

    fixture.write("chat/events/11.json", openhands_message(11, "three"));
    assert_eq!(fixture.import("chat/events").await.runs, report.runs[..1]);
    assert_eq!(fixture.texts(&report.runs[0]).await, ["one", "two", "three"]);
}
