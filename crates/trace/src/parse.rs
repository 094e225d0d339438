//! Reads one line of the trace format.
//!
//! Only `type` is required. A field that cannot be read is reported and kept under `unreadable`,
//! and the rest of the event is still read.

mod bodies;
pub(crate) mod chat;
mod fields;
mod own;

use serde::{Deserialize, Deserializer};
use serde_json::Value;

use self::fields::Fields;
use crate::json::{self, Object};
use crate::{Body, Event, FORMAT_VERSION, RunHeader, Timestamp};

/// One line of a trace.
#[derive(Clone, Debug, PartialEq)]
pub struct Line {
    /// The run that the line says it belongs to.
    pub run: Option<String>,
    /// The fields of a `run` line.
    pub header: Option<RunHeader>,
    /// Any other line. Its id is empty where the line gave none.
    pub event: Option<Event>,
    /// One sentence for each field that could not be read.
    pub warnings: Vec<String>,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum ParseError {
    #[error("an event must be a JSON object")]
    NotAnObject,
    #[error("the event has no `type`")]
    NoType,
    #[error("a `{kind}` event needs `{field}`")]
    Missing { kind: &'static str, field: &'static str },
    #[error(
        "the trace is in format version {0} and this Loopscope reads version {FORMAT_VERSION}; \
         upgrade Loopscope"
    )]
    NewerVersion(u64),
}

impl Line {
    pub fn parse(value: Value) -> Result<Self, ParseError> {
        let Value::Object(object) = value else { return Err(ParseError::NotAnObject) };
        Self::read(Fields::new(object))
    }

    fn read(mut fields: Fields) -> Result<Self, ParseError> {
        let kind = match fields.name("type") {
            Some(kind) => kind,
            None if fields.has("sender_id") => {
                adopt_protocol_names(&mut fields);
                "message".to_owned()
            }
            None => return Err(ParseError::NoType),
        };
        let mut run = fields.name("run");
        if kind == "run" {
            run = run.or_else(|| fields.name("id"));
            let mut header = header(&mut fields)?;
            let warnings = fields.finish(&mut header.extra, |_, _| false);
            return Ok(Self { run, header: Some(header), event: None, warnings });
        }
        let body = bodies::read(kind, &mut fields)?;
        let mut event = event(body, &mut fields);
        let Event { body, marks, extra, .. } = &mut event;
        let warnings =
            fields.finish(extra, |key, value| own::mark(marks, body, key, value).is_some());
        Ok(Self { run, header: None, event: Some(event), warnings })
    }
}

/// The same as [`Line::parse`], without building the line as a JSON value first.
impl<'de> Deserialize<'de> for Line {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::read(Fields::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}

/// The common agent protocol has the fields of a `message` under other names.
fn adopt_protocol_names(fields: &mut Fields) {
    for (theirs, ours) in [
        ("message_id", "id"),
        ("trace_id", "run"),
        ("sender_id", "agent"),
        ("receiver_id", "to"),
        ("timestamp", "time"),
    ] {
        fields.rename(theirs, ours);
    }
}

fn header(fields: &mut Fields) -> Result<RunHeader, ParseError> {
    if let Some(version) = fields.count("version").filter(|&it| it > FORMAT_VERSION.into()) {
        return Err(ParseError::NewerVersion(version));
    }
    Ok(RunHeader {
        name: fields.name("name"),
        task: fields.text("task"),
        time: fields.read("time", "a time", Timestamp::from_json),
        brakes: fields.object("brakes"),
        tags: fields.read("tags", "a list of names", tags).unwrap_or_default(),
        ignore_keys: fields.names("ignore_keys"),
        environment: fields.value("environment"),
        rounds: fields.choice("rounds", "`call` or `turn`"),
        escalations: fields
            .choice("escalations", "`recorded`, `derived` or `unknown`")
            .unwrap_or_default(),
        parent: fields.read("parent", "an object with `run` and `at`", |parent| {
            serde_json::from_value(parent.clone()).ok()
        }),
        expected_actions: fields.read(
            "expected_actions",
            "a list of objects with `tool` and `args`",
            |actions| serde_json::from_value(actions.clone()).ok(),
        ),
        extra: Object::new(),
    })
}

/// Tags are a list of names, or an object whose entries become `key=value`.
fn tags(value: &Value) -> Option<Vec<String>> {
    match value {
        Value::Object(tags) => Some(
            tags.iter().map(|(key, value)| format!("{key}={}", json::display(value))).collect(),
        ),
        other => fields::names(other),
    }
}

fn event(body: Body, fields: &mut Fields) -> Event {
    let small_count = |value: &Value| u32::try_from(json::count(value)?).ok();
    Event {
        round: fields.read("round", "a whole number from 0", small_count),
        time: fields.read("time", "an RFC 3339 time or an epoch number", Timestamp::from_json),
        duration_ms: fields.amount("duration_ms"),
        agent: fields.name("agent"),
        parent_agent: fields.name("parent_agent"),
        branch: fields.name("branch"),
        sources: fields.names("sources"),
        source_index: fields.read("source_index", "a whole number from 0", small_count),
        origin: fields
            .choice("origin", "`recorded`, `replayed`, `simulated` or `live`")
            .unwrap_or_default(),
        derived: fields.flag("derived").unwrap_or(false),
        ..Event::new(fields.name("id").unwrap_or_default(), body)
    }
}
