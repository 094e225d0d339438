//! The types of event that only the loop runner writes.

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use strum::{Display, EnumString};
use ts_rs::TS;

/// Text that the runner adds to the context of some agents.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, TS)]
#[ts(optional_fields)]
pub struct Reminder {
    #[serde(rename = "guard")]
    pub kind: ReminderKind,
    pub to: Option<Recipients>,
    pub text: String,
    /// What a tripped brake requires before the agent continues.
    pub then: Option<FollowUp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Display, EnumString, TS)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ReminderKind {
    /// The goal, the scoreboard and the approaches that failed.
    NorthStar,
    /// A brake has tripped.
    Brake,
    /// The direction that an arbiter or a person gave after a brake.
    Escalate,
    /// Advice from models that have read the agent's recent messages.
    Consult,
    /// Advice from models that have read only the task.
    Reframe,
    /// An awaited reply did not come in time.
    Timeout,
    /// What the user said when resuming a paused run.
    Pause,
    /// The ruling on a dispute.
    Arbitration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, EnumString, TS)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum FollowUp {
    Consult,
    Escalate,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(untagged)]
pub enum Recipients {
    One(String),
    Many(Vec<String>),
}

impl Reminder {
    pub fn recipients(&self) -> &[String] {
        match &self.to {
            None => &[],
            Some(Recipients::One(name)) => std::slice::from_ref(name),
            Some(Recipients::Many(names)) => names,
        }
    }
}

/// The run waits for a person's answer.
#[derive(Clone, Debug, PartialEq, Serialize, TS)]
#[ts(rename = "QuestionEvent")]
pub struct Question {
    /// The answering message repeats this in its `question` mark.
    #[serde(rename = "question")]
    pub key: String,
    pub text: String,
    /// Whether a fork that asks the same question may reuse the answer.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[ts(as = "Option<bool>", optional)]
    pub reusable: bool,
}

/// A tool is about to run. It is stored first, so that a resumed run knows that the call may
/// have taken effect.
#[derive(Clone, Debug, PartialEq, Serialize, TS)]
pub struct ToolStarted {
    pub tool: String,
    pub idempotency_key: String,
}
