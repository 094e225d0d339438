//! OTLP export requests in a file: JSON as collectors and Tempo write it, or one protobuf body.

use std::path::Path;

use serde_json::{Value, json};

use super::span_reader::SpanReader;
use super::{Container, Format};
use crate::Record;
use crate::draft::Drafts;
use crate::spans::otlp::{self, Export, Ids, Signal};

pub(super) const FORMAT: Format = Format {
    name: "otlp",
    recognises: |records| records.iter().any(|record| request(record).is_some()),
    reader: |_| Box::new(SpanReader(read)),
};

pub(super) const PROTOBUF: Container =
    Container { recognises: is_protobuf, records: |path| Container::whole(records(path)) };

/// The key of a record that the protobuf container has decoded already.
const DECODED: &str = "otlpProtobufSpan";

/// The request in `record`, which Tempo and Jaeger's newer API wrap.
fn request(record: &Value) -> Option<&Value> {
    let keys = ["resourceSpans", "resource_spans", "resourceLogs", "resource_logs"];
    [record, &record["trace"], &record["result"]].into_iter().find(|request| {
        keys.iter().any(|key| request[key].is_array())
            || request["batches"][0]["resource"].is_object()
            || request[DECODED].is_object()
    })
}

fn read(mut record: Value, drafts: &mut Drafts) -> Result<(), String> {
    Container::check(&record)?;
    if let Some(span) = record.get_mut(DECODED) {
        drafts.spans.push(serde_json::from_value(span.take()).map_err(|error| error.to_string())?);
        return Ok(());
    }
    // A collector may write metrics to the same file.
    if !record["resourceMetrics"].is_null() {
        return Ok(());
    }
    let request = request(&record).ok_or("an OTLP request needs `resourceSpans`")?;
    let mut export = otlp::read_json(request, Ids::Any)?;
    drafts.spans.append(&mut export.spans);
    skipped(&export).map_or(Ok(()), Err)
}

fn skipped(export: &Export) -> Option<String> {
    export.reason.map(|reason| format!("{} skipped: {reason}", export.rejected))
}

/// A request begins with field 1, which begins with its field 1 or 2. Text that happens to begin
/// so has no tag of a field 2, which is a control character.
fn is_protobuf(head: &[u8]) -> bool {
    const FIELD_1: u8 = 0x0A;
    const FIELD_2: u8 = 0x12;
    let Some(mut rest) = head.strip_prefix(&[FIELD_1]) else { return false };
    prost::decode_length_delimiter(&mut rest).is_ok_and(|len| len > 0)
        && matches!(rest.first(), Some(&(FIELD_1 | FIELD_2)))
        && rest.contains(&FIELD_2)
}

fn records(path: &Path) -> Result<Vec<Record>, String> {
    if path.metadata().is_ok_and(|file| file.len() > crate::MAX_RECORD_BYTES as u64) {
        return Err(format!("an OTLP request is limited to {} MiB", crate::MAX_RECORD_BYTES >> 20));
    }
    let body = std::fs::read(path).map_err(|error| error.to_string())?;
    let export = match otlp::from_protobuf(Signal::Traces, &body) {
        Ok(export) if !export.spans.is_empty() => export,
        other => otlp::from_protobuf(Signal::Logs, &body).or(other)?,
    };
    let spans = export.spans.iter().map(|span| json!({ DECODED: span }));
    let skipped = skipped(&export).map(|it| json!({ DECODED: {}, (Container::UNREADABLE): it }));
    Ok(spans.chain(skipped).map(|record| Record { line: 1, text: record.to_string() }).collect())
}
