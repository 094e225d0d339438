//! What a fork would do and cost, told before it starts.

use loopscope_analysis::RunSpec;
use loopscope_trace::json::Object;
use loopscope_trace::{BrakeAction, ContentHash};
use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;
use ts_rs::TS;

use crate::{ForkRequest, GuardSwitch, Workspaces};

#[derive(Clone, Debug, PartialEq, Serialize, TS)]
pub struct ForkPreview {
    pub kind: ForkKind,
    /// What this kind of fork does, in a sentence.
    pub summary: String,
    /// The last round that is kept whole.
    pub at: u32,
    pub at_event: Option<String>,
    pub name: String,
    pub agents: Vec<AgentPreview>,
    pub estimate: Estimate,
    /// The brakes that apply: those asked for, and the parent's others.
    pub brakes: Object,
    pub on_brake: BrakeAction,
    pub limits: Limits,
    /// What the fork cannot reproduce, or has to change.
    pub caveats: Vec<Caveat>,
    /// Why the fork cannot start as it is. Empty if it can.
    pub blockers: Vec<Caveat>,
    /// The command that the fork runs or, for an imported trace, would run with consent.
    pub command: Option<String>,
    /// The command whose exit status decides the outcome, asked for or inherited.
    pub check: Option<String>,
    /// The guards that this run can have, as the request sets them.
    pub guards: Vec<GuardSwitch>,
    /// Models that only this run has: the scripted ones of its loop file.
    pub models: Vec<String>,
    /// The forks that its loop file, or its executor, proposes.
    pub suggestions: Vec<Suggestion>,
    /// The coding agent that could go on with this run itself, if it is installed.
    pub native_agent: Option<String>,
}

impl ForkPreview {
    /// Whether the fork runs real commands, which can act outside its copy of a folder.
    pub fn has_outside_effects(&self) -> bool {
        self.caveats
            .iter()
            .any(|it| matches!(it.kind, CaveatKind::SideEffects | CaveatKind::Verify))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, TS)]
#[ts(rename = "ForkSuggestion")]
pub struct Suggestion {
    pub title: String,
    pub request: ForkRequest,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum ForkKind {
    /// Models are live and the rest follows the recording.
    Trace,
    /// The recorded program runs again.
    Program,
    /// The user's graph resumes from a checkpoint.
    Checkpoint,
    /// A coding agent's own program goes on with its log.
    Native,
    /// The loop runner carries on from the snapshot.
    Loop,
}

impl ForkKind {
    /// The fields of a header that belong to one executor. A fork has only those that its own writes.
    pub(super) const HEADER_FIELDS: [&str; 2] = ["program", "loop"];

    pub(super) fn summary(self) -> &'static str {
        match self {
            Self::Trace => {
                "Models are live. Tools are answered from the recording where the call matches, \
                 and the user's turns and the order of agents follow it."
            }
            Self::Program => {
                "The program runs again. It gets the recorded replies up to the fork point, and \
                 live models after it."
            }
            Self::Checkpoint => {
                "Your graph resumes from a copy of the checkpoint, with live models."
            }
            Self::Native => {
                "The agent's own program goes on with a cut copy of its log, in a copy of the \
                 project as it was then."
            }
            Self::Loop => {
                "The state, the workspace and every agent's context are restored from the \
                 snapshot, and the loop carries on from there."
            }
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, TS)]
#[ts(rename = "ForkAgent")]
pub struct AgentPreview {
    pub agent: String,
    pub recorded_model: Option<String>,
    /// The model that the fork asks, if it can tell.
    pub model: Option<String>,
    /// The recorded system prompt, to be edited.
    pub prompt: Option<String>,
    /// The estimated size of its first request.
    pub context_tokens: u64,
    pub context_window: Option<u64>,
}

/// What the fork would spend if it went as the parent did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, TS)]
#[ts(rename = "ForkEstimate")]
pub struct Estimate {
    pub model_calls: u64,
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// Without a prompt cache. `None` if a model has no known price, or if all that may be paid
    /// for is unseen.
    pub cost_usd: Option<f64>,
    /// What a prompt cache takes off that, if it serves the fork as it served the parent.
    pub cache_saving_usd: f64,
    /// Whether the program may also pay for calls that the recorder does not see or replay.
    pub is_partial: bool,
}

/// Where a fork stops whatever happens. A brake of the same kind takes a limit's place.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, TS)]
#[ts(rename = "ForkLimits")]
pub struct Limits {
    /// The last round that may run.
    pub max_rounds: u32,
    /// On top of what the kept rounds spent.
    pub new_tokens: u64,
    /// On top of what the kept rounds spent. `None` if no model has a known price.
    pub new_cost_usd: Option<f64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, TS)]
#[ts(rename = "ForkCaveat")]
pub struct Caveat {
    pub kind: CaveatKind,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, IntoStaticStr, TS)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[ts(rename = "ForkCaveatKind")]
pub enum CaveatKind {
    Adapted,
    CarriedOn,
    ChangedFiles,
    CommandNotRun,
    Consent,
    DoesNotFit,
    DroppedTools,
    Edited,
    Folder,
    InferredTools,
    Model,
    NothingFollows,
    Outcome,
    PartialContext,
    Price,
    Rebuilt,
    RecordedTurns,
    Scripted,
    SecretsHidden,
    SideEffects,
    State,
    Subagents,
    Tools,
    UnkeptFiles,
    UnseenCalls,
    Unused,
    UserTurns,
    Verify,
    Workspace,
}

impl Caveat {
    pub fn new(kind: CaveatKind, text: impl Into<String>) -> Self {
        Self { kind, text: text.into() }
    }

    /// The check that follows a program, if `spec` has one.
    pub(super) fn of_check(spec: &RunSpec) -> Option<Self> {
        let text = format!(
            "Afterwards this command decides the outcome: {}",
            spec.check.as_ref()?.command
        );
        Some(Self::new(CaveatKind::Verify, text))
    }

    /// What a fork that starts from the folder `saved` cannot get as it was.
    pub fn of_changed_files(workspaces: &Workspaces, saved: Option<ContentHash>) -> Option<Self> {
        Some(Self::new(CaveatKind::ChangedFiles, workspaces.changed_since(saved?)?))
    }
}

impl CaveatKind {
    /// Whether a reader of the finished fork needs it too, so that it is stored as a notice.
    pub(super) fn is_stored(self) -> bool {
        use CaveatKind::{
            CarriedOn, DroppedTools, Edited, InferredTools, PartialContext, Rebuilt, SecretsHidden,
            Subagents,
        };
        matches!(
            self,
            CarriedOn
                | DroppedTools
                | Edited
                | InferredTools
                | PartialContext
                | Rebuilt
                | SecretsHidden
                | Subagents
        )
    }
}
