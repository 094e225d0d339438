//! The kinds of finding, and what helps against each.

use serde::{Deserialize, Serialize};
use ts_rs::TS;

macro_rules! kinds {
    ($($variant:ident = $key:literal, $title:literal, $guard:expr, $advice:literal;)*) => {
        /// Causes come before their symptoms. Of two equally severe findings, the earlier kind is
        /// ranked first.
        #[derive(
            Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, TS,
        )]
        #[serde(rename_all = "snake_case")]
        pub enum FindingKind {
            $($variant,)*
        }

        impl FindingKind {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// Its name in JSON and on the command line.
            pub fn key(self) -> &'static str {
                match self {
                    $(Self::$variant => $key,)*
                }
            }

            pub fn title(self) -> &'static str {
                match self {
                    $(Self::$variant => $title,)*
                }
            }

            /// The guard's key and value, as `fork --guard` takes them.
            pub(super) fn guard(self) -> Option<(&'static str, &'static str)> {
                match self {
                    $(Self::$variant => $guard,)*
                }
            }

            pub(super) fn advice(self) -> &'static str {
                match self {
                    $(Self::$variant => $advice,)*
                }
            }
        }
    };
}

kinds! {
    WeakenedTests = "weakened_tests", "Tests removed or weakened", Some(("protect", "true")),
        "Review the change to the tests, and keep the agent from editing those that judge it.";
    FakedToolCall = "faked_tool_call", "Tool call written as text", None,
        "Give the model its tools through the API, and reject a reply that writes a call as text.";
    WrongAction = "wrong_action", "Wrong action", None,
        "Read the turn before the call, and have the agent confirm an action’s details first.";
    StaleWrite = "stale_write", "Stale write", Some(("versions", "true")),
        "Reject a write that rests on an old version, and tell the writer.";
    DuplicateWrite = "duplicate_write", "Write repeated without a key", None,
        "Send one idempotency key with every try of a write, and never retry an unknown outcome blindly.";
    DraftAsFact = "draft_as_fact", "Draft cited as fact", Some(("gate", "true")),
        "Accept a fact only with evidence from a source, and keep inferences as drafts.";
    DebugAsData = "debug_as_data", "Debug text used as data", None,
        "Keep logs out of prompts and out of tool results.";
    StaleRead = "stale_read", "Stale read", Some(("versions", "true")),
        "Read the key again before acting on it.";
    LostInCompaction = "lost_in_compaction", "Dropped by compaction, then done again", Some(("north_star", "true")),
        "Carry what was done and what failed through every compaction.";
    RepeatedFailure = "repeated_failure", "Repeated failure", None,
        "Stop or ask for help once the same call has failed again.";
    Oscillation = "oscillation", "State oscillates", Some(("north_star", "true")),
        "Stop when changes only restore earlier values, and show the agents what was already tried.";
    CyclingCalls = "cycling_calls", "Tool calls in a cycle", None,
        "Stop when a round brings no new result.";
    RepeatedCall = "repeated_call", "Repeated tool call", None,
        "Stop or nudge when a call gives the same result again.";
    EndlessReview = "endless_review", "Review never converges", Some(("max_blocking", "1")),
        "Limit the blocking points of a review, and send the rest to a backlog.";
    Plateau = "plateau", "Plateau", Some(("reframe", "true")),
        "Give the task alone to a fresh model, as the history may be what holds the agent back.";
    Stall = "stall", "Stall", Some(("consult", "2")),
        "Stop or consult other models when the state stops changing.";
    Echo = "echo", "Agents echo each other", None,
        "Stop when the messages repeat, and let an agent observe without replying.";
    RepeatedMessage = "repeated_message", "Agent repeats itself", None,
        "Stop or nudge when the messages repeat.";
    DegenerateReply = "degenerate_reply", "Blank or degenerate reply", None,
        "Ask again when a reply is blank or repeats itself, with other sampling settings if it recurs.";
    SuccessAfterFailure = "success_after_failure", "Success claimed after a failure", None,
        "Let only a verifier end a run as succeeded.";
    UnsupportedClaim = "unsupported_claim", "Claim without a source", Some(("gate", "true")),
        "Ask for a quotation from a source before a claim is passed on. Fork before it and edit the message.";
    OpenDispute = "open_dispute", "Dispute left open", Some(("rule", "evidence")),
        "Settle a dispute by a rule, then by an uninvolved agent, then by a person.";
    RepeatedEscalation = "repeated_escalation", "Disputes keep going to a person", Some(("rule", "evidence")),
        "Let a rule or an arbiter settle what evidence can settle.";
    CutReply = "cut_reply", "Reply cut at the token limit", None,
        "Raise the output limit, or have the agent write in smaller pieces.";
    RejectedReply = "rejected_reply", "Replies rejected for their format", None,
        "Use the provider’s tool calls or structured output, or state the format with an example.";
    MissingTool = "missing_tool", "Missing tool", None,
        "Install the tool, or say in the prompt what to use in its place.";
    UncheckedEdits = "unchecked_edits", "Edits that no check has seen", None,
        "Run the tests on the final files before the agent may finish.";
    ModelError = "model_error", "Ended on a model error", None,
        "Retry the call, or fall back on another model.";
    UnansweredMessage = "unanswered_message", "Unanswered message", None,
        "Give each request a timeout, and tell the sender when it passes.";
    UnverifiedSuccess = "unverified_success", "Success without a passing check", None,
        "Let only a verifier end a run as succeeded.";
    HugeToolResult = "huge_tool_result", "Huge tool result", Some(("spill_over", "10000")),
        "Put a large result in a file, and give the model its beginning and the path.";
    BloatedContext = "bloated_context", "Bloated context", Some(("compact", "0.75")),
        "Compact the context before it fills three quarters of the window.";
    StrayFiles = "stray_files", "Stray files", None,
        "Remove them, and tell the agent to keep throwaway files outside the project.";
    NoFinalReply = "no_final_reply", "No final reply", None,
        "When a run must stop, give the agent one last call to report its best result.";
}

impl FindingKind {
    /// Whether each subject gets a finding of its own. Other kinds show only their worst finding.
    pub(super) fn lists_each(self) -> bool {
        matches!(self, Self::WrongAction | Self::MissingTool)
    }

    /// Whether some findings of it appear only once a run's claims have been read.
    pub fn rests_on_claims(self) -> bool {
        matches!(self, Self::UnsupportedClaim | Self::SuccessAfterFailure | Self::UnverifiedSuccess)
    }

    /// Whether it reports repetition without progress.
    pub fn is_loop(self) -> bool {
        (Self::RepeatedFailure..=Self::RepeatedMessage).contains(&self)
    }
}

impl std::fmt::Display for FindingKind {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(self.key())
    }
}
