use loopscope_trace::Body;
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::common::{Imported, check_mutations, read, seeded};

fn lines(values: impl IntoIterator<Item = Value>) -> String {
    values.into_iter().map(|value| format!("{value}\n")).collect()
}

fn said(text: &str) -> Value {
    json!({"type": "message", "agent": "a", "payload": text})
}

/// Each run's id and number of events.
fn shape(imported: &Imported) -> Vec<(Option<&str>, usize)> {
    imported.runs.iter().map(|run| (run.declared_id.as_deref(), run.len())).collect()
}

pub fn sample() -> String {
    let samples = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../../sample-traces");
    std::fs::read_to_string(samples.join("report-tool-loop.jsonl")).unwrap()
}

#[test]
fn events_belong_to_the_run_that_they_name_or_follow() {
    let imported = read(lines([
        json!({"type": "run", "name": "first"}),
        said("one"),
        json!({"type": "run", "id": "b"}),
        json!({"type": "message", "run": "c"}),
        said("two"),
        json!({"type": "run", "name": "fourth"}),
        json!({"type": "message", "run": "d"}),
        said("three"),
    ]));
    assert_eq!(shape(&imported), [(None, 1), (Some("b"), 1), (Some("c"), 1), (Some("d"), 2)]);
    assert_eq!(imported.runs[3].header.name.as_deref(), Some("fourth"));
}

#[test]
fn bare_protocol_messages_are_messages() {
    let message = |trace, id| {
        json!({"message_id": id, "trace_id": trace, "sender_id": "maker", "receiver_id": "reviewer",
               "intent": "propose", "payload": {"draft": id}})
    };
    let imported = read(lines([message("t1", "m1"), message("t2", "m1"), message("t1", "m2")]));
    assert_eq!(shape(&imported), [(Some("t1"), 2), (Some("t2"), 1)]);
    let event = &imported.runs[0].events()[1];
    let Body::Message(said) = &event.body else { panic!("{event:?}") };
    assert_eq!((event.id.as_str(), event.agent.as_deref()), ("m2", Some("maker")));
    assert_eq!(said.to, Some("reviewer".into()));
}

#[test]
fn a_bad_line_is_named_and_the_rest_is_read() {
    let text =
        lines([said("one")]) + "{\"type\": \"message\", \"pay\n" + &lines([json!({}), said("two")]);
    let imported = read(text);
    assert_eq!(shape(&imported), [(None, 2)]);
    assert_eq!(imported.problems.iter().map(|it| it.line).collect::<Vec<_>>(), [Some(2), Some(3)]);
}

#[test]
fn a_newer_version_is_refused_and_not_misread() {
    let newer = json!({"type": "run", "version": 3});
    let imported = read(lines([newer, said("new"), json!({"type": "run"}), said("old")]));
    assert_eq!(shape(&imported), [(None, 1)]);
    assert!(imported.problems[0].message.contains("upgrade Loopscope"));
}

#[test]
fn an_event_sent_again_counts_once_and_a_reused_id_loses_nothing() {
    let with_id = |id, text| json!({"type": "message", "id": id, "payload": text});
    let events = [
        said("x"),
        said("x"),
        with_id("a", "x"),
        with_id("a", "x"),
        with_id("a", "y"),
        with_id("e0", "z"),
    ];
    let run = read(lines(events)).runs.remove(0);
    let ids: Vec<_> = run.events().iter().map(|event| event.id.as_str()).collect();
    assert_eq!(ids, ["e0", "e1", "a", "a#3", "e0#4"]);
}

#[test]
fn a_type_is_known_in_any_case() {
    let run = read(lines([said("x"), json!({"type": " Model-Call"}), json!({"type": "Mine"})]))
        .runs
        .remove(0);
    let kinds: Vec<_> = run.events().iter().map(|event| event.body.kind()).collect();
    assert_eq!(kinds, ["message", "model_call", "Mine"]);
}

#[test]
fn how_runs_interleave_and_repeat_does_not_matter() {
    let order = prop::collection::vec((0..3usize, any::<bool>()), 1..40);
    let outcome = seeded(100).run(&order, |order| {
        let (mut text, mut expected) = (String::new(), vec![Vec::new(); 3]);
        for (number, (run, is_repeated)) in order.into_iter().enumerate() {
            let line = json!({"type": "message", "run": run, "id": format!("m{number}")});
            text += &lines([line]).repeat(1 + usize::from(is_repeated));
            expected[run].push(format!("m{number}"));
        }
        for run in read(text.repeat(2)).runs {
            let ids: Vec<_> = run.events().iter().map(|event| event.id.clone()).collect();
            prop_assert_eq!(&ids, &expected[run.declared_id.unwrap().parse::<usize>().unwrap()]);
        }
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn damage_never_panics() {
    check_mutations(sample());
}
