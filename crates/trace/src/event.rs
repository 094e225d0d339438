//! The fields that every event has.

use serde::{Deserialize, Serialize};
use strum::Display;
use ts_rs::TS;

use crate::json::Object;
use crate::{Body, LazyMarks, Marks, ModelCall, Timestamp, ToolCall};

/// The outside party. It is not one of the loop's agents.
pub const USER: &str = "user";

/// One thing that happened in a run.
#[derive(Clone, Debug, PartialEq, Serialize, TS)]
#[ts(optional_fields)]
pub struct Event {
    #[serde(flatten)]
    pub body: Body,
    /// Unique within the run. It comes from the event's identity in its source, never from its
    /// content or round, so that it survives deriving the run again.
    pub id: String,
    /// The round that the source recorded. Rounds that follow from a rule are not stored here.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub round: Option<u32>,
    /// When it began.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duration_ms: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    /// The agent that started this one, if it is a subagent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent_agent: Option<String>,
    /// Names one of several concurrent lines of work. An agent whose previous event had the
    /// same branch is still in the same turn, whoever acted in between.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    /// The ids of the events that this one is based on.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[ts(as = "Option<Vec<String>>", optional)]
    pub sources: Vec<String>,
    /// The position in the source's message list, from 0, where it has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source_index: Option<u32>,
    pub origin: Origin,
    /// Whether we inferred the event, because the source has no such record.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[ts(as = "Option<bool>", optional)]
    pub derived: bool,
    /// The source record that it was read from. This is not part of the trace format.
    #[serde(skip)]
    pub record: Option<RecordRef>,
    /// Fields that we do not know, kept to be shown.
    #[serde(flatten)]
    #[ts(skip)]
    pub extra: Object,
    /// Written last, so that a mark wins over an unknown field of the same name.
    #[serde(flatten)]
    #[ts(skip)]
    pub marks: LazyMarks,
}

/// How an event came to be.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Display, TS)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Origin {
    /// It happened in the traced run.
    #[default]
    Recorded,
    /// A fork took it from the recording.
    Replayed,
    /// A model or the user made it up in a fork.
    Simulated,
    /// It happened while a fork ran.
    Live,
}

/// Which record of which stored source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RecordRef {
    pub source: i64,
    pub index: u32,
}

impl Event {
    pub fn new(id: impl Into<String>, body: impl Into<Body>) -> Self {
        Self {
            body: body.into(),
            id: id.into(),
            round: None,
            time: None,
            duration_ms: None,
            agent: None,
            parent_agent: None,
            branch: None,
            sources: Vec::new(),
            source_index: None,
            origin: Origin::Recorded,
            derived: false,
            record: None,
            extra: Object::new(),
            marks: LazyMarks::default(),
        }
    }

    pub fn by(mut self, agent: impl Into<String>) -> Self {
        self.agent = Some(agent.into());
        self
    }

    pub fn at(mut self, time: impl Into<Option<Timestamp>>) -> Self {
        self.time = time.into();
        self
    }

    pub fn marked(mut self, set: impl FnOnce(&mut Marks)) -> Self {
        set(&mut self.marks);
        self
    }

    pub fn is_from_user(&self) -> bool {
        self.agent.as_deref() == Some(USER)
    }

    /// When it ended, or when it began where its duration is not known.
    pub fn end_time(&self) -> Option<Timestamp> {
        self.time.map(|time| time.plus_millis(self.duration_ms.unwrap_or(0.0)))
    }

    pub fn model_call(&self) -> Option<&ModelCall> {
        if let Body::ModelCall(call) = &self.body { Some(call) } else { None }
    }

    pub fn tool_call(&self) -> Option<&ToolCall> {
        if let Body::ToolCall(call) = &self.body { Some(call) } else { None }
    }
}
