//! What holds for every one of these formats.

use std::path::Path;

use loopscope_import::{Importer, Item, Source};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::common::{check_mutations, read, read_bytes, seeded};

const SAMPLES: [&str; 23] = [
    "../agents/cline.json",
    "../agents/copilot-cli.jsonl",
    "../agents/opencode-output.jsonl",
    "../agents/opencode.json",
    "../agents/pi.jsonl",
    "../agents/qwen-code-output.jsonl",
    "../agents/qwen-code.jsonl",
    "atif.json",
    "autogen.json",
    "codex-code-mode.jsonl",
    "codex.jsonl",
    "gemini-cli.jsonl",
    "google-adk.json",
    "group-chat.json",
    "inspect.json",
    "mini-swe-agent.json",
    "openhands-resolver.jsonl",
    "openhands-sdk.jsonl",
    "openhands.jsonl",
    "pydantic-ai.jsonl",
    "smolagents-code.json",
    "swe-agent.traj",
    "tau2-bench.json",
];

/// Of the long logs that agents wrote, only the beginning, so that many cases are quick to read.
fn sample(name: &str) -> String {
    let whole = super::sample(name);
    let lines = if name.starts_with("../agents") { 8 } else { usize::MAX };
    whole.split_inclusive('\n').take(lines).collect()
}

fn records(name: &str) -> Vec<Value> {
    serde_json::Deserializer::from_str(&sample(name)).into_iter().map(Result::unwrap).collect()
}

fn events(text: &str) -> Value {
    read(text).runs.iter().map(|run| json!(run.events())).collect()
}

#[test]
fn damage_never_panics() {
    SAMPLES.into_iter().for_each(|name| check_mutations(sample(name)));
}

#[test]
fn records_that_come_again_change_nothing() {
    for name in SAMPLES {
        let (records, expected) = (records(name), events(&sample(name)));
        let repeats = prop::collection::vec((0..records.len(), any::<usize>()), 1..5);
        let outcome = seeded(20).run(&repeats, |repeats| {
            let mut text = String::new();
            for (position, record) in records.iter().enumerate() {
                text += &format!("{record}\n");
                for (_, earlier) in repeats.iter().filter(|(after, _)| *after == position) {
                    text += &format!("{}\n", records[earlier % (position + 1)]);
                }
            }
            prop_assert_eq!(&events(&text), &expected, "{}", name);
            Ok(())
        });
        outcome.unwrap();
    }
}

#[test]
fn a_list_reads_like_lines() {
    for name in SAMPLES {
        assert_eq!(events(&format!("{:#}", json!(records(name)))), events(&sample(name)), "{name}");
    }
}

#[test]
fn a_log_read_as_it_grows_reads_like_the_whole() {
    for name in SAMPLES {
        let source = Source::from_reader(std::io::Cursor::new(sample(name))).unwrap().unwrap();
        let mut importer = Importer::new(source.format(), Path::new("trace.jsonl"), 0);
        let mut stored = Vec::new();
        for item in source {
            let Item::Record(record) = item else { panic!("{item:?}") };
            importer.feed(&record);
            let draft = &mut importer.drafts()[0];
            if let Some(changed) = draft.first_change() {
                stored.truncate(changed);
                stored.extend_from_slice(&draft.events()[changed..]);
            }
            draft.release();
        }
        assert_eq!(json!([stored]), events(&sample(name)), "{name}");
    }
}

/// The value at the end of a walk down from `value`, which stops early by chance.
fn somewhere(value: &mut Value, walk: u64) -> &mut Value {
    let len = value.as_array().map(Vec::len).or(value.as_object().map(|it| it.len())).unwrap_or(0);
    let (step, rest) = (walk as usize % len.max(1), walk / 61);
    match value {
        _ if len == 0 || rest % 7 == 0 => value,
        Value::Array(items) => somewhere(&mut items[step], rest),
        Value::Object(fields) => somewhere(fields.values_mut().nth(step).unwrap(), rest),
        _ => value,
    }
}

/// Puts parts of a log in other parts' places, which keeps it plausible enough to be read deeply.
/// `LOOPSCOPE_FUZZ_CASES` makes this a long fuzzing run.
#[test]
fn grafts_never_panic_and_keep_ids_distinct() {
    let cases = std::env::var("LOOPSCOPE_FUZZ_CASES").map_or(200, |cases| cases.parse().unwrap());
    for name in SAMPLES {
        let log = json!(records(name));
        let grafts = prop::collection::vec((any::<u64>(), any::<u64>(), 0..6u8), 1..12);
        let outcome = seeded(cases).run(&grafts, |grafts| {
            let mut log = log.clone();
            for (from, to, how) in grafts {
                let part = somewhere(&mut log, from).clone();
                let odd = json!([null, -1, 1e300, u64::MAX, "", "<é>é", [], {}, [[]], [{}], true]);
                match (somewhere(&mut log, to), part, how) {
                    (Value::Array(items), part, 0 | 1) => {
                        items.insert(from as usize % (items.len() + 1), part)
                    }
                    (Value::Array(items), _, 2) if !items.is_empty() => {
                        drop(items.remove(from as usize % items.len()))
                    }
                    (Value::Object(fields), Value::Object(more), 0..3) => fields.extend(more),
                    (place, _, 3) => *place = odd[from as usize % 11].clone(),
                    (place, part, _) => *place = part,
                }
            }
            let imported = read_bytes(log.to_string(), Path::new("log.json"));
            for run in imported.unwrap_or_default().runs {
                let ids: std::collections::HashSet<_> =
                    run.events().iter().map(|it| &it.id).collect();
                prop_assert_eq!(ids.len(), run.len());
            }
            Ok(())
        });
        outcome.unwrap();
    }
}

/// These have no ids or times, so a line that comes again is not known to be a repeat.
#[test]
fn damage_to_logs_without_ids_never_panics() {
    check_mutations(super::sample("../agents/cursor.jsonl"));
    check_mutations(super::sample("../agents/1772442000000/api_conversation_history.json"));
}
