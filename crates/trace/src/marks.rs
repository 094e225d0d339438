//! Marks: the fields that Loopscope's own runner, forks, recorder and importers add to an event.

use std::collections::BTreeMap;
use std::ops::{Deref, DerefMut};
use std::sync::LazyLock;

use serde::{Deserialize, Serialize, Serializer};
use strum::{Display, EnumString};
use ts_rs::TS;

use crate::json::Object;

/// In the trace format, marks stand beside the event's other fields.
#[serde_with::apply(
    Option => #[serde(skip_serializing_if = "Option::is_none")],
    bool => #[serde(skip_serializing_if = "std::ops::Not::not")] #[ts(as = "Option<bool>", optional)],
)]
#[derive(Clone, Debug, Default, PartialEq, Serialize, TS)]
#[ts(optional_fields)]
pub struct Marks {
    /// Message: the name of the loop's input that it carries.
    pub name: Option<String>,
    /// Message or write: where the input, or the written value, comes from.
    pub source: Option<String>,
    /// Message: the hash of the input's text.
    pub hash: Option<String>,
    /// Message: the key of the question that it answers.
    pub question: Option<String>,
    /// Message: it passes on the reply of the model call that is its first source.
    pub is_reply: bool,

    /// Model call or message: why it was made, if not as a step of the agent's turn.
    pub purpose: Option<Purpose>,
    /// Model call: the user wrote the reply when forking.
    pub edited: bool,
    /// Model call: a script in the loop file wrote the reply.
    pub scripted: bool,
    /// Model call: the model whose prices apply, if a script or a fallback model answered.
    pub priced_as: Option<String>,
    /// Model call: a tokenizer's count of the input, if the server reported none.
    pub estimated_input_tokens: Option<u64>,
    /// Model call: a tokenizer's count of the reply, if the server reported none.
    pub estimated_output_tokens: Option<u64>,
    /// Model call: the reply failed part way, so the agent never received it.
    pub unfinished: bool,
    /// Model call: the provider's id for the reply.
    pub response_id: Option<String>,
    /// Model call: the provider's raw reply, which the recorder serves again in a fork.
    #[ts(skip)]
    pub exchange: Option<Object>,

    /// Tool call: why its answer is not simply the tool's final result.
    #[serde_with(skip_apply)]
    #[serde(flatten, serialize_with = "as_flag")]
    #[ts(skip)]
    pub handling: Option<Handling>,
    /// Tool call: what the tool logged. No model is shown this.
    pub log: Option<String>,
    /// Tool call: what the model was shown in place of an answer that was too large.
    pub shown: Option<String>,
    /// Tool call: the workspace file that holds that whole answer.
    pub spilled_to: Option<String>,
    /// Tool call: who made up the answer in a fork.
    pub answered_by: Option<AnsweredBy>,

    /// Write: the quotation from `source` that supports the value.
    pub evidence: Option<String>,
    /// Write: the gate or a ruling accepted it as a fact or a decision.
    pub checked: bool,
    /// Write: the content of a file that is binary or large. The value holds only its hash.
    pub base64: Option<String>,
    /// Write: the file is executable.
    pub executable: bool,

    /// Snapshot: the run stopped before the round was over.
    pub partial: bool,
    /// Snapshot: where LangGraph can resume from this state.
    pub checkpoint: Option<GraphCheckpoint>,
    /// Arbitration: why the arbiter gave no verdict.
    pub undecided: Option<String>,
    /// Verification: the patterns of the files that the check relies on.
    pub relies_on: Option<Vec<String>>,
    /// Verification: those of these files that had been changed.
    pub tampered: Option<Vec<String>>,
    /// Compaction: the open tasks, disputes and problems, which are kept beside the summary.
    pub open_items: Option<String>,
    /// Notice: how many requests the recorder forwarded without recording them, by endpoint.
    pub requests: Option<BTreeMap<String, u64>>,

    /// End: the loop's final reply to its user.
    pub reply: Option<String>,
    /// End: the round with the highest score.
    pub best_round: Option<u32>,
    /// End: how many of a pipeline's stages succeeded.
    pub outcome: Option<PipelineOutcome>,

    /// The id of the parent's event that a fork replayed as this one.
    pub replayed_from: Option<String>,
    /// It was replayed after the fork had diverged from its parent, so it may no longer fit.
    pub reused_after_parting: bool,
    /// A recorded program posted it to the recorder.
    pub posted: bool,
}

/// Why a loop called a model, if not for a step of an agent's turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Display, EnumString, TS)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[ts(rename = "CallPurpose")]
pub enum Purpose {
    Compact,
    Advise,
    WeighAdvice,
    Verify,
    Arbitrate,
    WrapUp,
}

/// What the runner did with a tool call, other than run it to a final result.
/// In the trace format it is a flag, such as `"pending": true`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Display, EnumString, TS)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[ts(rename = "CallHandling")]
pub enum Handling {
    /// Not run: the tool is unknown, forbidden or over budget, or the arguments are invalid.
    Refused,
    /// Not run yet: it is irreversible, so the agent must take advice first.
    Held,
    /// Not run: a person declined it.
    Declined,
    /// Not run again: the tool runs once, and this is the earlier call's result.
    Repeats,
    /// This attempt has no final result. The call is retried, or a person is asked.
    Pending,
    /// A person said what came of an attempt whose outcome was unknown.
    Confirmed,
}

fn as_flag<S: Serializer>(handling: &Option<Handling>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(handling.map(|handling| (handling, true)))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, EnumString, TS)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum AnsweredBy {
    User,
    Model,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, EnumString, TS)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum PipelineOutcome {
    Success,
    Partial,
    Failure,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, TS)]
pub struct GraphCheckpoint {
    pub database: Option<String>,
    pub thread_id: Option<String>,
    pub checkpoint_id: String,
    /// The nodes that run next.
    pub next: Vec<String>,
}

/// [`Marks`] that are allocated on the first write, since most events have none.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(transparent)]
pub struct LazyMarks(Option<Box<Marks>>);

impl Deref for LazyMarks {
    type Target = Marks;

    fn deref(&self) -> &Marks {
        static NONE: LazyLock<Marks> = LazyLock::new(Marks::default);
        self.0.as_deref().unwrap_or_else(|| &NONE)
    }
}

impl DerefMut for LazyMarks {
    fn deref_mut(&mut self) -> &mut Marks {
        self.0.get_or_insert_default()
    }
}

impl PartialEq for LazyMarks {
    fn eq(&self, other: &Self) -> bool {
        self.0.is_none() && other.0.is_none() || **self == **other
    }
}
