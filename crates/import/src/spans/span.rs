//! The one model that every span format decodes to, and its stored form.

use std::sync::Arc;

use loopscope_trace::ContentHash;
use loopscope_trace::json::{self, Object};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A span as it was sent, or a record that adds to one.
///
/// Spans are stored under these field names, so a field may be added but never renamed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Span {
    #[serde(rename = "trace_id")]
    pub(crate) trace: String,
    #[serde(rename = "span_id")]
    pub(crate) id: String,
    #[serde(rename = "parent_span_id", skip_serializing_if = "Option::is_none")]
    pub(crate) parent: Option<String>,
    pub(crate) name: String,
    #[serde(rename = "start_time_unix_nano")]
    pub(crate) start: u64,
    #[serde(rename = "end_time_unix_nano")]
    pub(crate) end: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) form: Form,
    /// Tells apart records that have the same id and end.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) variant: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) status: Status,
    pub(crate) attributes: Object,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) dropped_attributes: u32,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) events: Vec<SpanEvent>,
    /// The trace id and span id of each linked span.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) links: Vec<(String, String)>,
    /// The instrumentation library.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(crate) scope: String,
    pub(crate) resource: Arc<Object>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Form {
    #[default]
    Whole,
    /// Some fields of a span whose other fields come in other records.
    Partial,
    /// A log record, held as the one event of the span that it was written in.
    Log,
    /// A LangGraph checkpoint, whose fields are the attributes.
    Checkpoint,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Status {
    #[default]
    Unset,
    Ok,
    Error(String),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct SpanEvent {
    pub name: String,
    #[serde(rename = "time_unix_nano")]
    pub time: u64,
    pub attributes: Object,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Span {
    /// The scope of the spans that the OpenAI Agents SDK exports itself.
    pub(crate) const OPENAI_AGENTS: &str = "openai-agents export";

    pub fn trace(&self) -> &str {
        &self.trace
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    /// Whether it is a trace's outermost span, which is the last to be sent.
    pub fn is_root(&self) -> bool {
        self.parent.is_none() && self.form == Form::Whole
    }

    /// Equal for a record that is sent again.
    pub(crate) fn identity(&self) -> (String, u64, u64) {
        (self.id.clone(), self.end, self.variant)
    }

    /// Takes from `other` the fields that this record lacks.
    pub(crate) fn complete_with(&mut self, other: &Span) {
        for (key, value) in &other.attributes {
            self.attributes.entry(key).or_insert_with(|| value.clone());
        }
        self.parent = self.parent.take().or_else(|| other.parent.clone());
        if self.name.is_empty() {
            self.name.clone_from(&other.name);
        }
        if self.start == 0 {
            self.start = other.start;
        }
    }
}

impl Status {
    /// Reads a status code as a number, as `ERROR` or as `STATUS_CODE_ERROR`.
    pub fn read(code: &Value, message: &Value) -> Self {
        let code = json::display(code).to_ascii_uppercase();
        if code == "2" || code.ends_with("ERROR") {
            Self::Error(message.as_str().unwrap_or_default().to_owned())
        } else if code == "1" || code.ends_with("OK") {
            Self::Ok
        } else {
            Self::Unset
        }
    }
}

/// The stored form of spans: one MessagePack map after another.
pub fn pack<'a>(spans: impl IntoIterator<Item = &'a Span>, bytes: &mut Vec<u8>) {
    for span in spans {
        // Writing to memory cannot fail, and every key is a string.
        let _ = rmp_serde::encode::write_named(bytes, span);
    }
}

pub fn unpack(mut bytes: &[u8]) -> Result<Vec<Span>, String> {
    let mut spans = Vec::new();
    while !bytes.is_empty() {
        spans.push(rmp_serde::from_read(&mut bytes).map_err(|error| error.to_string())?);
    }
    Ok(spans)
}

/// A number that stands for `text`, for [`Span::variant`].
pub(crate) fn variant_of(text: &str) -> u64 {
    let [a, b, c, d, e, f, ..] = ContentHash::of(text).0;
    u64::from_le_bytes([a, b, c, d, e, f, 0, 0])
}
