//! Checks that every format goes through.

mod whole;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use loopscope_trace::{Body, USER, Usage};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::{Value, json};

pub use self::whole::{Imported, Run, read_bytes, read_file};

/// The folder that holds `corpus/`, `captures/` and `examples/`.
pub fn test_data() -> PathBuf {
    let folder = std::env::var_os("LOOPSCOPE_TEST_DATA").filter(|it| !it.is_empty());
    folder.expect("this test needs LOOPSCOPE_TEST_DATA, which is not set").into()
}

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

/// Reads text that must be in a known format.
pub fn read(text: impl AsRef<[u8]>) -> Imported {
    read_bytes(text.as_ref(), Path::new("trace.jsonl")).unwrap()
}

/// The facts that `expected.json` states, for these runs together.
pub fn counts(runs: &[Run]) -> Value {
    let (mut model_calls, mut tool_calls, mut usage, mut cost) = (0, 0, Usage::default(), None);
    let mut agents = BTreeSet::new();
    for run in runs {
        let own = &run.events()[run.header.parent.as_ref().map_or(0, |it| it.inherited_events)..];
        let (mut run_usage, mut run_cost, mut end) = (Usage::default(), None, None);
        for event in own {
            match &event.body {
                Body::ModelCall(call) => {
                    model_calls += 1;
                    run_usage += call.usage.with_side_calls();
                    run_cost = sum(run_cost, call.cost_usd);
                }
                Body::ToolCall(_) => tool_calls += 1,
                Body::End(totals) => end = Some(totals),
                _ => {}
            }
            if matches!(event.body, Body::ModelCall(_) | Body::Message(_)) {
                agents.extend(event.agent.clone().filter(|agent| agent != USER));
            }
        }
        usage += end.filter(|_| run_usage.is_unknown()).map_or(run_usage, |end| end.usage.clone());
        cost = sum(cost, run_cost.or(end.and_then(|end| end.cost_usd)));
    }
    json!({
        "model_calls": model_calls, "tool_calls": tool_calls, "agents": agents.len(),
        "input_tokens": usage.input_tokens, "output_tokens": usage.output_tokens,
        "cache_read_tokens": usage.cache_read_tokens, "cache_write_tokens": usage.cache_write_tokens,
        "recorded_cost_usd": cost,
    })
}

fn sum(left: Option<f64>, right: Option<f64>) -> Option<f64> {
    left.into_iter().chain(right).reduce(|left, right| left + right)
}

/// Checks each corpus file whose name starts with `prefix` against `expected.json`.
/// `excused(file, fact)` names the facts that we read differently on purpose.
pub fn check_corpus(prefix: &str, excused: impl Fn(&str, &str) -> bool) {
    let corpus = test_data().join("corpus");
    check_corpus_in(&corpus, prefix, excused);
}

/// The same for files that were unpacked into `folder`.
pub fn check_corpus_in(folder: &Path, prefix: &str, excused: impl Fn(&str, &str) -> bool) {
    let data = test_data();
    let expected = std::fs::read(data.join("corpus/expected.json")).unwrap();
    let expected: serde_json::Map<String, Value> = serde_json::from_slice(&expected).unwrap();
    let files: Vec<_> = expected
        .iter()
        .filter(|(file, facts)| file.starts_with(prefix) && facts.get("model_calls").is_some())
        .collect();
    assert!(!files.is_empty(), "no corpus file starts with {prefix}");
    let mut faults = Vec::new();
    for (file, facts) in files {
        let found = match read_file(&folder.join(file)) {
            Ok(imported) => differences(&imported, facts),
            Err(error) => vec![("open".into(), error.to_string())],
        };
        let found = found.into_iter().filter(|(fact, _)| !excused(file, fact));
        faults.extend(found.map(|(fact, detail)| format!("{file}: {fact}: {detail}")));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

fn differences(imported: &Imported, facts: &Value) -> Vec<(String, String)> {
    let mut found = Vec::new();
    for (fact, ours) in counts(&imported.runs).as_object().unwrap() {
        let Some(theirs) = facts.get(fact) else { continue };
        let agrees = match (ours.as_f64(), theirs.as_f64()) {
            (Some(ours), Some(theirs)) => (ours - theirs).abs() < 1e-6,
            // Where the format has no reliable identity or no calls, there is nothing to compare.
            (Some(_), None) => matches!(fact.as_str(), "agents" | "model_calls" | "tool_calls"),
            (None, theirs) => theirs.is_none(),
        };
        if !agrees {
            found.push((fact.clone(), format!("{ours}, expected {theirs}")));
        }
    }
    if facts["run_count"].as_u64().is_some_and(|count| count != imported.runs.len() as u64) {
        let detail = format!("{}, expected {}", imported.runs.len(), facts["run_count"]);
        found.push(("run_count".into(), detail));
    }
    if let Some(run) = imported.runs.iter().find(|run| !run.records.unknown.is_empty()) {
        found.push(("unknown records".into(), run.records.unknown_kinds()));
    }
    if let Some(problem) = imported.problems.first() {
        found.push(("problems".into(), format!("{problem:?}")));
    }
    found
}

/// A runner that tries the same cases on every machine.
pub fn seeded(cases: u32) -> TestRunner {
    let rng_seed = RngSeed::Fixed(0x100b);
    TestRunner::new(Config { cases, rng_seed, failure_persistence: None, ..Config::default() })
}

/// Damages a sample in many ways, as bytes and as JSON. Reading it must never panic, and the ids
/// of a run's events must stay distinct.
pub fn check_mutations(sample: impl AsRef<[u8]>) {
    let sample = sample.as_ref();
    assert!(!read(sample).runs.is_empty(), "the sample itself gives no run");
    let values: Vec<Value> =
        serde_json::Deserializer::from_slice(sample).into_iter().map_while(Result::ok).collect();
    let edits = prop::collection::vec((any::<usize>(), any::<u8>()), 1..6);
    // A fuzzing run asks for many more.
    let cases = std::env::var("LOOPSCOPE_FUZZ_CASES").ok().and_then(|cases| cases.parse().ok());
    let outcome = seeded(cases.unwrap_or(150)).run(&edits, |edits| {
        for bytes in [with_bytes_changed(sample, &edits), with_values_changed(&values, &edits)] {
            let imported = read_bytes(bytes, Path::new("trace.json")).unwrap_or_default();
            for run in imported.runs {
                let ids: BTreeSet<_> = run.events().iter().map(|event| &event.id).collect();
                prop_assert_eq!(ids.len(), run.events().len());
            }
        }
        Ok(())
    });
    outcome.unwrap();
}

fn with_bytes_changed(sample: &[u8], edits: &[(usize, u8)]) -> Vec<u8> {
    let mut bytes = sample.to_vec();
    for &(place, choice) in edits {
        let place = place % (bytes.len() + 1);
        let end = (place + usize::from(choice)).min(bytes.len());
        match choice % 4 {
            0 => bytes.insert(place, choice),
            1 => drop(bytes.drain(place..end)),
            2 => bytes.insert(place, b"{}[]\",:\\\n"[usize::from(choice) % 9]),
            _ => bytes.extend_from_within(place..),
        }
    }
    bytes
}

fn with_values_changed(values: &[Value], edits: &[(usize, u8)]) -> Vec<u8> {
    let odd = json!([null, true, -1, 0, 1e300, u64::MAX, "", "循环", [], {}, [null], [[]], [{}]]);
    let odd = odd.as_array().unwrap();
    let mut all = Value::from(values);
    for &(place, choice) in edits {
        let mut pointers = Vec::new();
        list_pointers(&all, "", &mut pointers);
        let Some(pointer) = pointers.get(place % pointers.len().max(1)) else { break };
        match (all.pointer_mut(pointer).unwrap(), choice % 3) {
            (Value::Array(items), 0) => items.reverse(),
            (Value::Array(items), 1) => items.extend(items.clone()),
            (value, _) => *value = odd[usize::from(choice) % odd.len()].clone(),
        }
    }
    all.as_array().unwrap().iter().flat_map(|value| format!("{value}\n").into_bytes()).collect()
}

fn list_pointers(value: &Value, prefix: &str, pointers: &mut Vec<String>) {
    let children: Vec<(String, &Value)> = match value {
        Value::Array(items) => (0..).map(|index: u32| index.to_string()).zip(items).collect(),
        Value::Object(object) => {
            object.iter().map(|(key, it)| (key.replace('~', "~0").replace('/', "~1"), it)).collect()
        }
        _ => Vec::new(),
    };
    for (key, child) in children {
        let pointer = format!("{prefix}/{key}");
        list_pointers(child, &pointer, pointers);
        pointers.push(pointer);
    }
}
