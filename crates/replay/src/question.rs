//! What an executing run asks of the user, and the answers that it takes.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use ts_rs::TS;

/// Something that a run cannot go on without.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
pub struct Question {
    /// An answer names this, so that it cannot reach a later question.
    pub id: String,
    pub agent: String,
    /// The question in words.
    pub text: String,
    pub topic: Topic,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[ts(rename = "QuestionTopic")]
pub enum Topic {
    /// The recording has no result for this call. Takes `text`, `error`, `simulate` or `stop`.
    ToolResult { tool: String, args: Value },
    /// A brake paused the run. Takes `continue`, `text` (advice for the agent) or `stop`.
    Brake { brake: String },
    /// A program's request is not in the recording. Takes `continue` (go live) or `stop`.
    ReplayMiss { field: String, recorded: String, sent: String },
    /// A loop asks a person. Takes `text` or `stop`.
    Person,
}

impl Topic {
    /// Whether `answer` is of a kind that this question takes.
    pub fn takes(&self, answer: &Answer) -> bool {
        match answer {
            Answer::Stop => true,
            Answer::Text { .. } => !matches!(self, Self::ReplayMiss { .. }),
            Answer::Error { .. } | Answer::Simulate => matches!(self, Self::ToolResult { .. }),
            Answer::Continue => matches!(self, Self::Brake { .. } | Self::ReplayMiss { .. }),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Answer {
    Text {
        text: String,
    },
    /// The tool failed, with this message.
    Error {
        text: String,
    },
    Simulate,
    Continue,
    Stop,
}
