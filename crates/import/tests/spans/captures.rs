//! What real frameworks exported, against what the model server counted.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use loopscope_import::spans::{self, Span, SpanRun};
use loopscope_import::{Importer, Item, Source};
use loopscope_trace::{Body, Event};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::common::{seeded, test_data};

fn entries(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

fn captures() -> Vec<PathBuf> {
    let data = test_data();
    let all = entries(&data.join("captures")).into_iter().flat_map(|folder| entries(&folder));
    let all: Vec<_> = all.filter(|folder| folder.join("truth.json").exists()).collect();
    assert!(!all.is_empty());
    all
}

pub fn spans_in(path: &Path) -> Vec<Span> {
    let source = Source::open(path).unwrap().unwrap();
    let mut importer = Importer::new(source.format(), path, 0);
    for item in source {
        let Item::Record(record) = item else { panic!("{path:?}: {item:?}") };
        importer.feed(&record);
    }
    assert_eq!(importer.take_problems(), []);
    importer.take_spans()
}

fn sent(capture: &Path, extension: &str) -> Vec<Span> {
    let files = entries(&capture.join("otlp"));
    let files = files.iter().filter(|file| file.extension().unwrap() == extension);
    files.flat_map(|file| spans_in(file)).collect()
}

fn own_events(run: &SpanRun) -> &[Event] {
    &run.events[run.header.parent.as_ref().map_or(0, |parent| parent.inherited_events)..]
}

/// The new spend of `runs` by agent, in the shape of `truth.json`.
fn spend(runs: &[SpanRun]) -> BTreeMap<String, [u64; 4]> {
    let mut agents: BTreeMap<_, [u64; 4]> = BTreeMap::new();
    for event in runs.iter().flat_map(own_events) {
        let spent = match &event.body {
            Body::ModelCall(call) => {
                [1, 0, call.usage.input_tokens.unwrap_or(0), call.usage.output_tokens.unwrap_or(0)]
            }
            Body::ToolCall(_) => [0, 1, 0, 0],
            _ => continue,
        };
        let sums = agents.entry(event.agent.clone().unwrap_or_default()).or_default();
        (0..4).for_each(|at| sums[at] += spent[at]);
    }
    agents
}

fn truth(capture: &Path) -> BTreeMap<String, [u64; 4]> {
    let truth: Value =
        serde_json::from_slice(&std::fs::read(capture.join("truth.json")).unwrap()).unwrap();
    let counts = |of: &Value| {
        ["model_calls", "tool_calls", "input_tokens", "output_tokens"]
            .map(|it| of[it].as_u64().unwrap())
    };
    // This instrumentation records no agents.
    let is_nameless = capture.to_str().unwrap().contains("otel-openai-v2");
    let agents = if is_nameless { &json!({"": truth}) } else { &truth["agents"] };
    agents.as_object().unwrap().iter().map(|(name, of)| (name.clone(), counts(of))).collect()
}

fn shown(runs: &[SpanRun]) -> Vec<impl PartialEq + std::fmt::Debug + use<>> {
    runs.iter().map(|run| (run.id.clone(), run.header.clone(), run.events.clone())).collect()
}

#[test]
#[ignore = "needs LOOPSCOPE_TEST_DATA"]
fn every_capture_gives_its_truth_in_protobuf_and_in_json() {
    for capture in captures() {
        let runs = spans::runs(&sent(&capture, "pb"), "otlp", None);
        assert_eq!(spend(&runs), truth(&capture), "{capture:?}");
        let expected_runs = if capture.to_str().unwrap().ends_with("fork") { 3 } else { 1 };
        assert_eq!(runs.len(), expected_runs, "{capture:?}");
        assert!(
            shown(&spans::runs(&sent(&capture, "json"), "otlp", None)) == shown(&runs),
            "{capture:?}"
        );
    }
}

#[test]
#[ignore = "needs LOOPSCOPE_TEST_DATA"]
fn order_and_repeats_do_not_matter() {
    for capture in captures().into_iter().filter(|it| !it.ends_with("long-spin")) {
        let spans = sent(&capture, "pb");
        let expected = shown(&spans::runs(&spans, "otlp", None));
        let twice: Vec<_> = (0..spans.len()).chain(0..spans.len()).collect();
        let outcome = seeded(2).run(&Just(twice).prop_shuffle().no_shrink(), |order| {
            let shuffled: Vec<_> = order.into_iter().map(|it| spans[it].clone()).collect();
            prop_assert!(shown(&spans::runs(&shuffled, "otlp", None)) == expected, "{capture:?}");
            Ok(())
        });
        outcome.unwrap();
    }
}

#[test]
#[ignore = "needs LOOPSCOPE_TEST_DATA"]
fn checkpoints_join_their_spans_and_count_nothing_twice() {
    for capture in captures().into_iter().filter(|it| it.join("checkpoints.sqlite").exists()) {
        let by_spans = spans::runs(&sent(&capture, "pb"), "otlp", None);
        let files = ["history.json", "checkpoints.sqlite"].map(|it| spans_in(&capture.join(it)));
        let runs = spans::runs(&[files.concat(), sent(&capture, "pb")].concat(), "otlp", None);
        assert_eq!(spend(&runs), truth(&capture), "{capture:?}");
        let calls = |run: &SpanRun| run.events.iter().filter_map(Event::model_call).count();
        assert!(runs.iter().map(calls).eq(by_spans.iter().map(calls)), "{capture:?}");
        for event in runs.iter().flat_map(|run| &run.events) {
            if let Body::Snapshot(_) = event.body {
                let checkpoint = event.marks.checkpoint.as_ref().unwrap();
                let database = checkpoint.database.as_deref().unwrap();
                assert_eq!(Path::new(database), capture.join("checkpoints.sqlite"));
                assert_eq!(checkpoint.checkpoint_id, event.id);
            }
        }
    }
}

#[test]
#[ignore = "needs LOOPSCOPE_TEST_DATA"]
fn checkpoints_alone_give_the_usage_that_their_messages_hold() {
    for capture in captures().into_iter().filter(|it| it.join("checkpoints.sqlite").exists()) {
        let runs = spans::runs(&spans_in(&capture.join("checkpoints.sqlite")), "langgraph", None);
        // Only the maker puts the model's own message in the state.
        let maker = truth(&capture).into_iter().filter(|(name, _)| name == "maker").collect();
        assert_eq!(spend(&runs), maker, "{capture:?}");
    }
}

#[test]
#[ignore = "needs LOOPSCOPE_TEST_DATA"]
fn inputs_are_what_the_model_server_was_sent() {
    let is_comparable = |name: &str| {
        !["no-content", "native-only", "fanout", "handoff", "fork"]
            .iter()
            .any(|it| name.contains(it))
    };
    for capture in captures().into_iter().filter(|it| is_comparable(it.to_str().unwrap())) {
        let run = spans::runs(&sent(&capture, "pb"), "otlp", None).remove(0);
        let served = std::fs::read_to_string(capture.join("model_calls.jsonl")).unwrap();
        for (call, line) in run.events.iter().filter_map(Event::model_call).zip(served.lines()) {
            let line: Value = serde_json::from_str(line).unwrap();
            let request = loopscope_trace::json::unwrapped(&line["request"]);
            let listed = request.get("messages").unwrap_or(&request["input"]);
            let said =
                |it: &loopscope_trace::ChatMessage| (!it.role.is_prompt()).then(|| it.meaning());
            let theirs: Vec<_> =
                loopscope_wire::read_messages(listed).iter().filter_map(said).collect();
            let ours = call.input.messages();
            assert!(ours[0].role.is_prompt(), "{capture:?}");
            assert_eq!(
                ours.into_iter().filter_map(|it| said(it)).collect::<Vec<_>>(),
                theirs,
                "{capture:?}"
            );
        }
    }
}
