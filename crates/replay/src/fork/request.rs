//! What the user asks of a fork.

use std::collections::BTreeMap;

use loopscope_trace::json::Object;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::BrakeAction;

/// Where to fork a run and what to change. Every field but the fork point may be left out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, TS)]
#[serde(default, deny_unknown_fields)]
#[ts(optional_fields)]
pub struct ForkRequest {
    /// Keep rounds 1 to this one.
    pub at: Option<u32>,
    /// Keep everything before this model call instead.
    pub at_event: Option<String>,
    /// `PROVIDER/NAME`, for every agent that `agent_models` leaves out.
    pub model: Option<String>,
    #[ts(as = "Option<BTreeMap<String, String>>", optional)]
    pub agent_models: BTreeMap<String, String>,
    /// By setting, over the parent's; `null` takes one away. Kept rounds and their spend count.
    #[ts(as = "Option<Object>", optional)]
    pub brakes: Object,
    /// The parent's, unless it is set.
    pub on_brake: Option<BrakeAction>,
    /// Guards to turn on, set or turn off, over the parent's. The preview lists those that the run has.
    #[ts(as = "Option<Object>", optional)]
    pub guards: Object,
    /// New system prompts, by agent.
    #[ts(as = "Option<BTreeMap<String, String>>", optional)]
    pub prompts: BTreeMap<String, String>,
    #[ts(as = "Option<Vec<Edit>>", optional)]
    pub edits: Vec<Edit>,
    #[ts(as = "Option<OnMiss>", optional)]
    pub on_miss: OnMiss,
    /// The longest reply to ask for.
    pub max_output_tokens: Option<u64>,
    pub name: Option<String>,
    /// A shell command whose exit status decides the outcome.
    pub verify: Option<String>,
    /// Fork the trace alone, even though its program could run again.
    #[ts(as = "Option<bool>", optional)]
    pub trace_only: bool,
    #[ts(as = "Option<FolderChoice>", optional)]
    pub folder: FolderChoice,
    /// Consent to run a command that came in with an imported trace.
    #[ts(as = "Option<bool>", optional)]
    pub allow_command: bool,
    /// Resume a LangGraph run from its checkpoints.
    pub graph: Option<GraphEntry>,
}

impl ForkRequest {
    /// In `prompts`, this stands for every agent.
    pub const EVERY_AGENT: &str = "*";

    /// The fork from the same point that changes nothing, by which to judge this one.
    pub fn unchanged(&self) -> Self {
        Self {
            at: self.at,
            at_event: self.at_event.clone(),
            on_miss: self.on_miss,
            verify: self.verify.clone(),
            trace_only: self.trace_only,
            // Today's code is itself a change.
            folder: if self.folder == FolderChoice::Today {
                FolderChoice::Saved
            } else {
                self.folder
            },
            allow_command: self.allow_command,
            graph: self.graph.clone().map(|graph| GraphEntry { state: Object::new(), ..graph }),
            ..Self::default()
        }
    }

    /// The name that was asked for, or else one that says what changes.
    pub fn name_at(&self, parent: &str, at: u32) -> String {
        let models = self.model.iter().chain(self.agent_models.values());
        let models = models.map(|model| model.rsplit('/').next().unwrap_or(model).to_owned());
        let settings = self.brakes.iter().chain(&self.guards).map(|(key, value)| match value {
            serde_json::Value::Bool(true) => key.clone(),
            value => format!("{key}={}", loopscope_trace::json::display(value)),
        });
        let is_edited = !self.prompts.is_empty() || !self.edits.is_empty();
        let changes: Vec<String> =
            models.chain(settings).chain(is_edited.then(|| "edited".into())).collect();
        let described = || format!("{parent} @{at} {}", changes.join(", ")).trim_end().into();
        self.name.clone().unwrap_or_else(described)
    }
}

/// New text for a message, a tool's result or a model's reply.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
#[ts(rename = "ForkEdit")]
pub struct Edit {
    pub event: String,
    pub text: String,
}

/// What happens when the recording has no answer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum OnMiss {
    #[default]
    Ask,
    /// A model makes up the tool's result. For forks of a trace.
    Simulate,
    /// The program goes on with live models. For forks of a program.
    Live,
}

/// Where a forked program, or the check of a trace, runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum FolderChoice {
    /// In a copy of its folder as it was when the recording began.
    #[default]
    Saved,
    /// In a copy of its folder as it is now.
    Today,
    /// In the folder itself.
    InPlace,
}

/// The user's own LangGraph graph.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, TS)]
#[serde(default, deny_unknown_fields)]
#[ts(optional_fields)]
pub struct GraphEntry {
    /// `module:name`, where `name` is a graph or a function that returns one.
    pub entry: String,
    /// The interpreter that has the graph's packages. The default is `python3`.
    pub python: Option<String>,
    /// The folder from which the module is imported. The default is the current one.
    pub folder: Option<String>,
    /// The checkpoint database, if it has moved since it was imported.
    pub database: Option<String>,
    /// Changes to the state, which go through the graph's reducers.
    #[ts(as = "Option<Object>", optional)]
    pub state: Object,
}
