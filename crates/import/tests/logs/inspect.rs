use std::io::{Cursor, Write};
use std::path::Path;

use proptest::prelude::*;
use serde_json::{Value, json};
use zip::CompressionMethod::{self, Deflated, Stored, Zstd};

use super::{check, run, sample};
use crate::common::{read, read_bytes, seeded};

fn header_and_sample() -> (Value, Value) {
    let mut header: Value = serde_json::from_str(&sample("inspect.json")).unwrap();
    let sample = header["samples"].take()[0].take();
    (header, sample)
}

fn archive(method: CompressionMethod, members: &[(&str, String)]) -> Vec<u8> {
    let mut writer = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, text) in members {
        writer
            .start_file(*name, zip::write::SimpleFileOptions::default().compression_method(method))
            .unwrap();
        writer.write_all(text.as_bytes()).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

fn small_archive(method: CompressionMethod) -> Vec<u8> {
    let (header, sample) = header_and_sample();
    let other = json!({"id": 10, "epoch": 1, "input": "INTACT", "messages": []});
    let members = [
        ("_journal/start.json", header),
        ("samples/10_epoch_1.json", other),
        ("samples/7_epoch_1.json", sample),
    ];
    archive(method, &members.map(|(name, value)| (name, value.to_string())))
}

#[test]
fn spans_give_agents_and_references_are_resolved() {
    let run = run("inspect", &sample("inspect.json"));
    check(
        &run,
        r#"@0 user says "Fix the cart."
        @1 lead sees 2, replies "Asking." 100/10/40 $0.25
        lead runs ask {"q":"Fix the cart."} -> Timeout "Too slow."
        lead says "Find it."
        lead/scout sees 1, replies "cart.py"
        lead compacts
        lead/judge sees 1, replies "No."
        passed Some(false)
        BudgetExceeded Verified"#,
    );
    assert_eq!(run.header.name.as_deref(), Some("shop #7"));
    let call = run.events()[1].model_call().unwrap();
    assert_eq!(call.tools.as_ref().unwrap()[0]["function"]["description"], "Fix the cart.");
    assert_eq!(run.events()[2].sources, ["c1"]);
}

#[test]
fn older_logs_mark_steps_and_nest_events() {
    let model = |words| json!({"event": "model", "input": [], "output": {"choices": [{"message": {"role": "assistant", "content": words}}]}});
    let (mut log, mut sample) = header_and_sample();
    sample["events"] = json!([
        model("Asking."),
        {"event": "tool", "function": "ask", "arguments": {}, "result": "ok", "agent": "scout", "events": [model("Found.")]},
        {"event": "step", "action": "begin", "type": "scorer", "name": "judge"},
        model("No."),
    ]);
    log["samples"] = json!([sample]);
    let run = run("inspect", &log.to_string());
    let agents = run.events().iter().filter_map(|event| event.agent.as_deref());
    assert_eq!(agents.collect::<Vec<_>>(), ["agent", "agent", "scout", "judge"]);
}

#[test]
fn an_archive_reads_like_the_json() {
    let plain = run("inspect", &sample("inspect.json"));
    for method in [Deflated, Zstd] {
        let runs = read(small_archive(method)).runs;
        let names: Vec<_> = runs.iter().map(|run| run.header.name.as_deref().unwrap()).collect();
        assert_eq!(names, ["shop #7", "shop #10"]);
        assert_eq!(json!(runs[0].events()), json!(plain.events()));
    }
}

#[test]
fn a_damaged_member_costs_only_its_sample() {
    let mut bytes = small_archive(Stored);
    let place = bytes.windows(6).position(|window| window == b"INTACT").unwrap();
    bytes[place] = b'X';
    let imported = read(bytes);
    assert_eq!(imported.runs.len(), 1);
    assert!(imported.problems[0].message.starts_with("samples/10_epoch_1.json cannot be read"));
}

#[test]
fn an_archive_that_expands_without_measure_is_refused() {
    let members = ["header.json", "samples/1.json", "samples/2.json"]
        .map(|name| (name, " ".repeat(24 << 20)));
    let error = read_bytes(archive(Zstd, &members), Path::new("log.eval")).unwrap_err();
    assert!(error.to_string().contains("expands to over 500 times its size"), "{error}");
}

#[test]
fn references_cannot_multiply_without_measure() {
    let (mut log, mut sample) = header_and_sample();
    sample["attachments"]["h"] = "x".repeat(1 << 20).into();
    sample["events"] =
        json!([{"event": "tool", "function": "f", "arguments": vec!["attachment://h"; 100_000]}]);
    log["samples"] = json!([sample]);
    let imported = read(log.to_string());
    assert!(imported.problems[0].message.contains("out of all proportion"));
    assert_eq!(imported.runs[0].events()[0].tool_call().unwrap().args[300], "attachment://h");
}

#[test]
fn a_damaged_archive_never_panics() {
    let archives = [small_archive(Deflated), small_archive(Zstd)];
    let edits = prop::collection::vec((any::<usize>(), any::<u8>()), 1..4);
    let outcome = seeded(200).run(&(0..2usize, edits), |(which, edits)| {
        let mut bytes = archives[which].clone();
        for (place, byte) in edits {
            bytes[place % archives[which].len()] = byte;
        }
        let imported = read_bytes(bytes, Path::new("log.eval")).unwrap_or_default();
        prop_assert!(imported.runs.len() <= 2);
        Ok(())
    });
    outcome.unwrap();
}
