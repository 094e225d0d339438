//! OTLP export requests, in protobuf and in JSON, for traces and for logs.

mod json;
mod protobuf;
mod size;
mod transport;

use std::sync::Arc;

use foldhash::HashMap;
use loopscope_trace::json::Object;
use serde_json::Value;

pub(crate) use self::json::{Ids, attributes as json_attributes, read as read_json};
pub use self::transport::{MAX_BODY_BYTES, gunzip};
use super::secrets;
use super::span::{self, Form, Span, SpanEvent};

/// What a request holds.
#[derive(Debug, Default)]
pub struct Export {
    pub spans: Vec<Span>,
    /// How many spans or log records could not be used.
    pub rejected: u64,
    /// Why the first of them could not.
    pub reason: Option<&'static str>,
    /// How often each log record has occurred, since a clock may give two the same time.
    log_counts: HashMap<u64, u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    Traces,
    Logs,
}

pub fn from_protobuf(signal: Signal, body: &[u8]) -> Result<Export, String> {
    size::check_protobuf(body, signal)?;
    match signal {
        Signal::Traces => protobuf::traces(body),
        Signal::Logs => protobuf::logs(body),
    }
    .map_err(|error| format!("the body is not an OTLP request in protobuf: {error}"))
}

pub fn from_json(body: &[u8]) -> Result<Export, String> {
    if body.trim_ascii().is_empty() {
        return Ok(Export::default());
    }
    size::check_json(body)?;
    let request: Value = serde_json::from_slice(body)
        .map_err(|error| format!("the body is not valid JSON: {error}"))?;
    let mut export = json::read(&request, json::Ids::Exact)?;
    export.remove_secrets();
    Ok(export)
}

const BAD_IDS: &str = "a span needs a trace id of 16 bytes and a span id of 8, not all zeros";
const STRAY_LOG: &str =
    "a log record is kept only if it names its span or is a GenAI or loop event";

/// A log record, before it is known which span it belongs to.
struct Log {
    trace: Option<String>,
    span: Option<String>,
    event: SpanEvent,
    body: Value,
}

impl Export {
    fn reject(&mut self, reason: &'static str) {
        self.rejected += 1;
        self.reason.get_or_insert(reason);
    }

    fn remove_secrets(&mut self) {
        self.spans.iter_mut().for_each(secrets::remove_from_span);
    }

    fn add_log(&mut self, Log { trace, span, mut event, body }: Log, resource: &Arc<Object>) {
        if let Some(name) = event.attributes.get("event.name").and_then(Value::as_str)
            && event.name.is_empty()
        {
            event.name = name.to_owned();
        }
        secrets::remove(&mut event.attributes);
        if !body.is_null() {
            event.attributes.insert("body".into(), body);
        }
        let content =
            span::variant_of(&serde_json::to_string(&(&span, &event)).unwrap_or_default());
        let count = self.log_counts.entry(content).and_modify(|count| *count += 1).or_default();
        let (time, variant) = (event.time, content + *count);
        let record = Span { start: time, end: time, resource: resource.clone(), ..Span::default() };
        if let (Some(trace), Some(id)) = (trace, span) {
            let events = vec![event];
            self.spans.push(Span { trace, id, form: Form::Log, variant, events, ..record });
        } else if event.name.starts_with("loop.") || event.name.ends_with("operation.details") {
            // These say enough to stand as a span of their own.
            let (trace, id) = (format!("{variant:032x}"), format!("{variant:016x}"));
            let SpanEvent { name, attributes, .. } = event;
            self.spans.push(Span { trace, id, name, attributes, ..record });
        } else {
            self.reject(STRAY_LOG);
        }
    }
}
