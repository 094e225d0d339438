//! The kinds of event, each with its own fields.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_with::skip_serializing_none;
use strum::{Display, EnumString};
use ts_rs::TS;

use crate::effect::Effect;
use crate::json::{self, Object};
use crate::{ChatMessage, Context, Message, Question, Reminder, SharedJson, ToolStarted, Usage};

#[derive(Clone, Debug, PartialEq, Serialize, TS)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Body {
    Message(AgentMessage),
    ModelCall(ModelCall),
    ToolCall(ToolCall),
    StateRead(StateRead),
    StateWrite(StateWrite),
    Snapshot(Snapshot),
    Arbitration(Arbitration),
    Verification(Verification),
    Compaction(Compaction),
    Brake(BrakeTrip),
    Notice(Notice),
    Reminder(Reminder),
    Question(Question),
    ToolStarted(ToolStarted),
    End(End),
    /// A type that we do not know. Its fields are in the event's `extra`.
    #[serde(untagged)]
    #[ts(skip)]
    Unknown {
        r#type: String,
    },
}

macro_rules! kinds {
    ($($variant:ident($fields:ty) = $name:literal,)*) => {
        $(impl From<$fields> for Body {
            fn from(fields: $fields) -> Self {
                Self::$variant(fields)
            }
        })*

        impl Body {
            /// The event's `type` in the trace format.
            pub fn kind(&self) -> &str {
                match self {
                    $(Self::$variant(_) => $name,)*
                    Self::Unknown { r#type } => r#type,
                }
            }
        }
    };
}

kinds! {
    Message(AgentMessage) = "message",
    ModelCall(ModelCall) = "model_call",
    ToolCall(ToolCall) = "tool_call",
    StateRead(StateRead) = "state_read",
    StateWrite(StateWrite) = "state_write",
    Snapshot(Snapshot) = "snapshot",
    Arbitration(Arbitration) = "arbitration",
    Verification(Verification) = "verification",
    Compaction(Compaction) = "compaction",
    Brake(BrakeTrip) = "brake",
    Notice(Notice) = "notice",
    Reminder(Reminder) = "reminder",
    Question(Question) = "question",
    ToolStarted(ToolStarted) = "tool_started",
    End(End) = "end",
}

/// Something that an agent, or the user, said to another.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, TS)]
#[ts(optional_fields)]
pub struct AgentMessage {
    /// A name, or a list of names.
    pub to: Option<Value>,
    pub intent: Option<String>,
    pub payload: Value,
    pub reference_version: Option<Value>,
    pub timeout: Option<Value>,
}

impl AgentMessage {
    pub fn new(payload: impl Into<Value>) -> Self {
        Self { payload: payload.into(), ..Self::default() }
    }

    /// The names in `to`.
    pub fn receivers(&self) -> Vec<String> {
        match &self.to {
            Some(Value::Array(names)) => names.iter().filter_map(json::name).collect(),
            one => one.iter().filter_map(json::name).collect(),
        }
    }

    /// Whether it names no receiver, or everyone.
    pub fn is_broadcast(&self) -> bool {
        let is_everyone = |name: &String| matches!(&**name, "all" | "*" | "broadcast" | "everyone");
        let receivers = self.receivers();
        receivers.is_empty() || receivers.iter().any(is_everyone)
    }
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, TS)]
#[ts(optional_fields)]
pub struct ModelCall {
    pub model: Option<String>,
    #[serde(skip_serializing_if = "Context::is_empty")]
    #[ts(as = "Option<Vec<ChatMessage>>", optional)]
    pub input: Context,
    /// Whether the model was given more than `input` holds, such as a system prompt that the
    /// source does not record.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[ts(as = "Option<bool>", optional)]
    pub input_partial: bool,
    #[ts(as = "Option<ChatMessage>", optional)]
    pub output: Option<Message>,
    /// Sampling settings, such as `temperature`.
    pub params: Option<Object>,
    /// The schemas of the tools on offer, in any provider's shape.
    #[ts(as = "Option<Value>", optional)]
    pub tools: Option<SharedJson>,
    #[serde(skip_serializing_if = "Usage::is_unknown")]
    #[ts(as = "Option<Usage>", optional)]
    pub usage: Usage,
    pub cost_usd: Option<f64>,
    /// Why the call failed or was cut short.
    pub error: Option<String>,
}

/// A tool call and what came of it. With neither `result` nor `error`, no answer was recorded.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, TS)]
#[ts(optional_fields)]
pub struct ToolCall {
    pub tool: String,
    pub args: Value,
    /// The id that the model gave its request. Ids can repeat within a run.
    pub call_id: Option<String>,
    pub result: Option<Value>,
    pub error: Option<Value>,
    pub error_kind: Option<ErrorKind>,
    /// Whether we took the answer for a failure from its wording, as the source has no flag.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[ts(as = "Option<bool>", optional)]
    pub error_derived: bool,
    pub idempotency_key: Option<String>,
    /// What the call did, where the trace declares it. This wins over our own reading.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[ts(as = "Option<Vec<Effect>>", optional)]
    pub effects: Vec<Effect>,
    /// All that the edited file held before the call, where the source records it.
    pub file_before: Option<String>,
}

impl ToolCall {
    pub fn failed(&self) -> bool {
        self.error.is_some() || self.error_kind.is_some()
    }

    /// The error if there is one, or else the result.
    pub fn answer(&self) -> Option<&Value> {
        self.error.as_ref().or(self.result.as_ref())
    }

    /// Sets the result or the error. `failed` is `None` where the format has no error flag; an
    /// answer that starts with `Error` is then a failure.
    pub fn set_answer(&mut self, answer: Value, failed: Option<bool>) {
        let reads_as_error = answer.as_str().is_some_and(|text| text.starts_with("Error"));
        self.error_derived = failed.is_none() && reads_as_error;
        (self.result, self.error) = if failed.unwrap_or(reads_as_error) {
            (None, Some(answer))
        } else {
            (Some(answer), None)
        };
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, TS)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ErrorKind {
    Timeout,
    Invalid,
    Denied,
    Conflict,
    Failed,
    UnknownOutcome,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, TS)]
#[ts(optional_fields)]
pub struct StateRead {
    pub key: String,
    pub version: Option<u64>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, TS)]
#[ts(optional_fields)]
pub struct StateWrite {
    pub key: String,
    pub value: Value,
    /// The version of the key that the writer had seen.
    pub based_on: Option<u64>,
    #[ts(as = "Option<String>", optional)]
    pub kind: Option<WriteKind>,
    pub confidence: Option<f64>,
    /// Why the write was refused.
    pub rejected: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Display, EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum WriteKind {
    Fact,
    Inference,
    Decision,
    /// A trace may use a word of its own.
    #[serde(untagged)]
    #[strum(default)]
    Other(String),
}

/// The whole state at this point.
#[derive(Clone, Debug, Default, PartialEq, Serialize, TS)]
pub struct Snapshot {
    pub state: Object,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, TS)]
#[ts(optional_fields)]
pub struct Arbitration {
    pub dispute: Option<Value>,
    pub level: ArbitrationLevel,
    pub parties: Vec<String>,
    pub verdict: Option<Value>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Display, TS)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ArbitrationLevel {
    Rule,
    #[default]
    Arbiter,
    Human,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, TS)]
#[ts(optional_fields)]
pub struct Verification {
    pub passed: Option<bool>,
    /// Higher is better.
    pub score: Option<f64>,
    pub detail: Option<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[ts(as = "Option<Vec<VerificationProblem>>", optional)]
    pub problems: Vec<VerificationProblem>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, TS)]
#[ts(optional_fields)]
pub struct VerificationProblem {
    pub text: String,
    pub blocking: Option<bool>,
    #[serde(flatten)]
    #[ts(skip)]
    pub extra: Object,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, TS)]
#[ts(optional_fields)]
pub struct Compaction {
    pub tokens_before: Option<u64>,
    pub tokens_after: Option<u64>,
    pub summary: Option<String>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, TS)]
#[ts(optional_fields)]
pub struct BrakeTrip {
    pub brake: String,
    #[ts(as = "Option<String>", optional)]
    pub action: Option<crate::TripAction>,
    pub detail: Option<Value>,
}

/// Something that the reader of a run should know about the record itself, such as lost data.
#[derive(Clone, Debug, Default, PartialEq, Serialize, TS)]
pub struct Notice {
    pub kind: String,
    pub text: String,
}

impl Notice {
    /// From here on nothing records the state, as in a fork whose program is not running.
    pub const STATE_UNOBSERVED: &str = "state_unobserved";

    pub fn new(kind: impl Into<String>, text: impl Into<String>) -> Self {
        Self { kind: kind.into(), text: text.into() }
    }
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, TS)]
#[ts(optional_fields)]
pub struct End {
    pub status: EndStatus,
    pub reason: Option<String>,
    /// What the status rests on, where the source says.
    pub basis: Option<OutcomeBasis>,
    /// The run's totals, where its calls carry none of their own.
    #[serde(skip_serializing_if = "Usage::is_unknown")]
    #[ts(as = "Option<Usage>", optional)]
    pub usage: Usage,
    pub cost_usd: Option<f64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Display, TS)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum EndStatus {
    Succeeded,
    Failed,
    Cancelled,
    BudgetExceeded,
    Blocked,
    /// The run is over and nothing says how it went.
    #[default]
    Unknown,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Display, TS)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum OutcomeBasis {
    /// A check, or a benchmark's reward.
    Verified,
    /// A person's label.
    Labelled,
    /// The agent's own word.
    Claimed,
    #[default]
    Unknown,
}
