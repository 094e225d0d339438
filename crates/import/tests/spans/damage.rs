//! Damaged input never panics. `LOOPSCOPE_FUZZ_CASES` turns these tests into a fuzzing run.

use loopscope_import::spans;
use loopscope_import::spans::otlp::{self, Signal};
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::{AnyValue, KeyValue, any_value};
use opentelemetry_proto::tonic::trace::v1::{ResourceSpans, ScopeSpans, Span};
use proptest::prelude::*;
use prost::Message;
use serde_json::{Value, json};

use super::{checkpoints, formats};
use crate::common::{check_mutations, read_bytes, read_file, seeded, test_data};

fn cases(usual: u32) -> u32 {
    std::env::var("LOOPSCOPE_FUZZ_CASES").map_or(usual, |cases| cases.parse().unwrap())
}

fn with_edits(cases: u32, check: impl Fn(&[(usize, u8)])) {
    let edits = prop::collection::vec((any::<usize>(), any::<u8>()), 1..6);
    let outcome = seeded(cases).run(&edits, |edits| {
        check(&edits);
        Ok(())
    });
    outcome.unwrap();
}

fn edited(bytes: &[u8], edits: &[(usize, u8)]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    let len = bytes.len();
    edits.iter().for_each(|&(place, byte)| bytes[place % len] = byte);
    bytes
}

/// Replaces one value somewhere in `value`, also inside JSON that a string holds.
fn spoil(value: &mut Value, path: usize, choice: u8) {
    let odd = json!([
        null,
        true,
        -1,
        0,
        1e300,
        u64::MAX,
        i64::MIN,
        "",
        "循环",
        "[",
        [],
        {},
        [null],
        [[]],
        [{}]
    ]);
    if let Some(mut held @ (Value::Array(_) | Value::Object(_))) =
        value.as_str().and_then(|it| it.parse().ok())
    {
        spoil(&mut held, path, choice);
        return *value = held.to_string().into();
    }
    let mut children: Vec<_> = match value {
        Value::Array(items) => items.iter_mut().collect(),
        Value::Object(fields) => fields.values_mut().collect(),
        _ => Vec::new(),
    };
    match children.len() {
        count if count > 0 && !path.is_multiple_of(13) => {
            spoil(children[path / 13 % count], path.rotate_right(7), choice)
        }
        _ => *value = odd[usize::from(choice) % 15].clone(),
    }
}

fn protobuf(spans: Vec<Span>) -> Vec<u8> {
    let scope_spans = vec![ScopeSpans { spans, ..ScopeSpans::default() }];
    let resource_spans = vec![ResourceSpans { scope_spans, ..ResourceSpans::default() }];
    ExportTraceServiceRequest { resource_spans }.encode_to_vec()
}

fn text_samples() -> impl Iterator<Item = Vec<Value>> {
    formats::samples().into_iter().map(|(_, records)| records).chain([checkpoints::history()])
}

#[test]
fn every_text_format_survives_damaged_bytes() {
    text_samples().for_each(|records| check_mutations(formats::as_lines(&records)));
}

#[test]
fn every_text_format_survives_odd_values() {
    for records in text_samples() {
        with_edits(cases(100), |edits| {
            let mut spoiled = records.clone();
            edits.iter().for_each(|&(path, choice)| {
                spoil(&mut spoiled[path % records.len()], path, choice)
            });
            let _ = read_bytes(formats::as_lines(&spoiled), "trace.json".as_ref());
        });
    }
}

#[test]
#[ignore = "needs LOOPSCOPE_TEST_DATA"]
fn the_mapper_survives_odd_values_in_real_spans() {
    let data = test_data();
    let first_request = |capture: &str| {
        let files = std::fs::read_dir(data.join("captures").join(capture).join("otlp")).unwrap();
        files.map(|file| file.unwrap().path()).min().unwrap()
    };
    for file in [
        first_request("langgraph/converge"),
        first_request("openllmetry-0.45/converge"),
        data.join("captures/langgraph/value-types/checkpoints.sqlite"),
        data.join("corpus/otel/evals/adk_live_spans.json"),
    ] {
        let real = super::captures::spans_in(&file);
        let real = &real[..real.len().min(10)];
        with_edits(cases(40), |edits| {
            let mut spoiled = real.to_vec();
            for &(path, choice) in edits {
                let span = &mut spoiled[path % real.len()];
                let mut fields = json!(span);
                spoil(&mut fields["attributes"], path, choice);
                *span = serde_json::from_value(fields).unwrap_or_else(|_| span.clone());
            }
            spans::runs(&spoiled, "otlp", None);
        });
    }
}

#[test]
fn protobuf_survives_damaged_bytes() {
    let pair = |(key, value): (&String, &Value)| KeyValue {
        key: key.clone(),
        value: Some(AnyValue {
            value: Some(any_value::Value::StringValue(
                loopscope_trace::json::display(value).into(),
            )),
        }),
        ..KeyValue::default()
    };
    let attributes =
        super::chat("Go.", "Done.", json!({})).as_object().unwrap().iter().map(pair).collect();
    let body = protobuf(vec![Span {
        trace_id: vec![1; 16],
        span_id: vec![2; 8],
        attributes,
        ..Span::default()
    }]);
    assert_eq!(read_bytes(&*body, "body".as_ref()).unwrap().runs.len(), 1);
    with_edits(cases(500), |edits| {
        for signal in [Signal::Traces, Signal::Logs] {
            let export = otlp::from_protobuf(signal, &edited(&body, edits)).unwrap_or_default();
            spans::runs(&export.spans, "otlp", None);
        }
    });
}

#[test]
fn checkpoints_survive_damaged_bytes() {
    with_edits(cases(200) / 10, |edits| {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("graph.db");
        checkpoints::write_database(&path, |bytes| ("msgpack", edited(&bytes, edits)));
        read_file(&path).unwrap();
    });
}

#[test]
fn a_small_body_of_countless_empty_spans_is_refused() {
    let refusal = otlp::from_protobuf(Signal::Traces, &protobuf(vec![Span::default(); 300_000]));
    assert!(refusal.unwrap_err().contains("limited to 2000000 attributes"));
}

#[test]
fn a_span_without_ids_in_a_protobuf_file_is_reported() {
    let body = protobuf(vec![Span { span_id: vec![2; 8], name: "call".into(), ..Span::default() }]);
    let problems = read_bytes(body, "body".as_ref()).unwrap().problems;
    assert!(problems[0].message.starts_with("1 skipped: a span needs a trace id"), "{problems:?}");
}
