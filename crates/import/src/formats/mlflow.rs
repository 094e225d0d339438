//! MLflow traces, as `Trace.to_json` writes them in schema versions 2 and 3.

use serde_json::Value;

use super::span_reader::{SpanReader, keep};
use super::{Format, span_list};
use crate::draft::Drafts;
use crate::fields::{field, list};
use crate::spans::span::Span;

pub(super) const FORMAT: Format = Format {
    name: "mlflow",
    recognises: |records| records.iter().flat_map(traces).any(is_trace),
    reader: |_| Box::new(SpanReader(read)),
};

fn traces(record: &Value) -> &[Value] {
    record["traces"].as_array().map_or(std::slice::from_ref(record), Vec::as_slice)
}

fn spans(trace: &Value) -> &Value {
    &trace.get("data").unwrap_or(trace)["spans"]
}

fn is_trace(trace: &Value) -> bool {
    (trace["info"].is_object() && trace["data"]["spans"].is_array())
        || spans(trace)[0]["attributes"]["mlflow.traceRequestId"].is_string()
}

fn read(record: Value, drafts: &mut Drafts) -> Result<(), String> {
    let (whole, others): (Vec<_>, Vec<_>) = traces(&record).iter().partition(|it| is_trace(it));
    let spans = whole
        .into_iter()
        .flat_map(|trace| list(spans(trace)).iter().map(|one| span(one, &trace["info"])));
    if !others.is_empty() {
        let needs = "an MLflow trace needs `info` and `data.spans`";
        drafts.report(format!("{} skipped: {needs}", others.len()));
    }
    keep(spans, "a span needs a trace id and a span id", drafts)
}

fn span(sent: &Value, info: &Value) -> Option<Span> {
    let mut span = span_list::span(sent)?;
    // Every value is JSON in a string. Objects and lists are read later, and only where needed.
    for value in span.attributes.values_mut() {
        let text = value.as_str().filter(|text| !text.starts_with(['{', '[']));
        if let Some(held) = text.and_then(|text| serde_json::from_str(text).ok()) {
            *value = held;
        }
    }
    let session = &field(info, &["trace_metadata", "request_metadata"])["mlflow.trace.session"];
    if session.is_string() {
        span.attributes.entry("session.id").or_insert_with(|| session.clone());
    }
    Some(span)
}
