//! Claims, their verdicts, and the places in a run that they point to.

use loopscope_analysis::{ClaimFault, FlaggedClaim};
use serde::{Deserialize, Serialize};
use strum::Display;
use ts_rs::TS;

/// Something checkable that an agent stated.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
pub struct Claim {
    /// Comes from what is claimed and not from where, so it survives deriving the run again.
    pub id: String,
    pub text: String,
    pub kind: ClaimKind,
    pub verdict: Verdict,
    /// Why it has this verdict, in a sentence. For `computed` it shows the sum.
    pub reason: String,
    /// Where it first appeared: a source if it is grounded word for word, else its first writer.
    pub origin: Place,
    /// What it was checked against, where that is not the origin: the near miss of an `altered`
    /// claim, or the tool call behind an action.
    pub evidence: Option<Place>,
    /// The words of a `doubtful` statement that are in none of its sources.
    pub uncovered: Vec<String>,
    /// The later events in which an agent wrote it, oldest first. Long lists are cut short.
    pub uses: Vec<Place>,
    pub reach: Reach,
}

impl Claim {
    /// What the findings need to know of it, if it is flagged.
    pub fn flagged(&self) -> Option<FlaggedClaim> {
        let fault = match (self.verdict, &self.evidence) {
            (verdict, _) if !verdict.is_flagged() => return None,
            (verdict, _) if self.kind == ClaimKind::Action => ClaimFault::Report {
                reason: self.reason.clone(),
                is_contradicted: verdict == Verdict::Contradicted,
            },
            (Verdict::Altered | Verdict::Contradicted, Some(source)) => {
                ClaimFault::Differs(source.quote.text.clone())
            }
            _ => ClaimFault::NoSource,
        };
        Some(FlaggedClaim {
            text: self.text.clone(),
            fault,
            is_path: self.kind == ClaimKind::Path,
            origin: self.origin.index,
            evidence: self.evidence.as_ref().map(|it| it.index),
            uses: self.uses.iter().map(|it| it.index).collect(),
            use_count: self.reach.uses,
            other_agents: self.reach.other_agents,
            tool_calls: self.reach.tool_calls,
            state_writes: self.reach.state_writes,
            in_final_answer: self.reach.final_answer,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, Display, TS)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ClaimKind {
    Id,
    Amount,
    Date,
    Path,
    Url,
    Name,
    Quotation,
    Requirement,
    Action,
    /// A sentence that reports on a source.
    Statement,
    /// Text that the reviewer asked about.
    Text,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, TS)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[ts(rename = "ClaimVerdict")]
pub enum Verdict {
    /// It is in the task, a prompt, the user's words or an earlier tool result.
    Grounded,
    /// It follows from grounded values nearby.
    Computed,
    /// It is a near miss of a source.
    Altered,
    /// Nothing that the agent was given has it. It may still be true.
    Unsupported,
    /// The run shows otherwise. The claim's evidence is where.
    Contradicted,
    /// Its support is weak. It is worth a look, and no finding by itself.
    Doubtful,
    /// The record of what the agent was given is incomplete.
    Unknown,
}

impl Verdict {
    /// Whether the claim is counted as a fault.
    pub fn is_flagged(self) -> bool {
        matches!(self, Self::Contradicted | Self::Altered | Self::Unsupported)
    }

    /// Lower for a verdict that a reviewer would rather hear of.
    pub fn concern(self) -> u8 {
        match self {
            Self::Contradicted => 0,
            Self::Unsupported | Self::Altered => 1,
            Self::Doubtful => 2,
            Self::Unknown => 3,
            Self::Computed => 4,
            Self::Grounded => 5,
        }
    }

    pub(crate) fn lacks_support(self) -> bool {
        !matches!(self, Self::Grounded | Self::Computed)
    }
}

/// What rests on a claim.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, TS)]
#[ts(rename = "ClaimReach")]
pub struct Reach {
    /// How many later events use it.
    pub uses: usize,
    /// How many agents other than its first writer use it.
    pub other_agents: usize,
    pub tool_calls: usize,
    pub state_writes: usize,
    /// Whether it is in the last thing that an agent said.
    pub final_answer: bool,
}

impl Reach {
    /// Higher for a claim with more consequences.
    pub fn weight(self) -> usize {
        4 * usize::from(self.final_answer)
            + 3 * self.tool_calls.min(3)
            + 3 * self.state_writes.min(3)
            + 4 * self.other_agents.min(3)
            + self.uses.min(8)
    }
}

/// A passage of a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
#[ts(rename = "RunPlace")]
pub struct Place {
    pub event: String,
    /// The event's position in the run.
    pub index: usize,
    pub agent: Option<String>,
    pub round: u32,
    pub source_index: Option<u32>,
    pub part: EventPart,
    /// The tool or the state key.
    pub label: Option<String>,
    pub quote: Quote,
}

/// The words in question, with the rest of their sentence.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, TS)]
#[ts(rename = "RunQuote")]
pub struct Quote {
    pub before: String,
    pub text: String,
    pub after: String,
}

impl Quote {
    /// Whether the sentence has these words, whatever their case and spacing.
    pub fn holds(&self, words: &str) -> bool {
        crate::phrases::find_loosely(&self.sentence(), words).is_some()
    }

    pub fn sentence(&self) -> String {
        format!("{}{}{}", self.before, self.text, self.after)
    }
}

/// Which text of an event is meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, TS)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum EventPart {
    Task,
    /// A system prompt, or the descriptions of the tools.
    Prompt,
    UserWords,
    /// A user-role message in a model's input that is no event of its own, such as a template.
    Input,
    ToolResult,
    /// What a verifier that is no agent reported.
    Check,
    /// State from before any agent acted, or written by something that is no agent.
    GivenState,
    Reply,
    Reasoning,
    Message,
    /// The arguments that a model asked a tool to be called with.
    ToolRequest,
    /// The arguments of a tool call.
    ToolCall,
    StateWrite,
    /// An arbitration, or an agent's review.
    Ruling,
    /// The summary that a compaction left.
    Summary,
    /// A model's earlier reply that is known only from a later input.
    History,
    /// State whose writer is not recorded.
    Snapshot,
}

impl EventPart {
    /// Whether text that first appears here is grounded.
    pub fn is_source(self) -> bool {
        use EventPart::*;
        matches!(self, Task | Prompt | UserWords | Input | ToolResult | Check | GivenState)
    }

    /// Whether an agent wrote it in this event.
    pub fn is_written(self) -> bool {
        !self.is_source() && !matches!(self, Self::History | Self::Snapshot)
    }

    /// What to call it in a sentence.
    pub fn describe(self) -> &'static str {
        match self {
            Self::Task => "the task",
            Self::Prompt => "the system prompt",
            Self::UserWords => "the user's words",
            Self::Input => "the prompt",
            Self::ToolResult => "a tool result",
            Self::Check => "a check's report",
            Self::GivenState => "the given state",
            Self::Reply => "a reply",
            Self::Reasoning => "reasoning",
            Self::Message => "a message",
            Self::ToolRequest => "a tool request",
            Self::ToolCall => "a tool call",
            Self::StateWrite => "a state write",
            Self::Ruling => "a ruling",
            Self::Summary => "a compaction's summary",
            Self::History => "an earlier reply",
            Self::Snapshot => "a snapshot",
        }
    }
}
