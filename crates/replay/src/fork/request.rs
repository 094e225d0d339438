//! What the user asks of a fork.

use std::collections::BTreeMap;

use loopscope_analysis::{ByAgent, Edit};
use loopscope_trace::BrakeAction;
use loopscope_trace::json::Object;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::Overlay;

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
    /// New system prompts, by agent. `*` stands for every agent.
    #[ts(as = "Option<BTreeMap<String, String>>", optional)]
    pub prompts: BTreeMap<String, String>,
    #[ts(as = "Option<Vec<Edit>>", optional)]
    pub edits: Vec<Edit>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub on_miss: Option<OnMiss>,
    /// The longest reply to ask for.
    pub max_output_tokens: Option<u64>,
    pub name: Option<String>,
    /// A shell command whose exit status decides the outcome.
    pub verify: Option<String>,
    /// How long the check may take. The default is the parent's, or else an hour.
    pub verify_timeout_ms: Option<u64>,
    /// Fork the trace alone, even though its program could run again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trace_only: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub folder: Option<FolderChoice>,
    /// Consent to run a command that came in with an imported trace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allow_command: Option<bool>,
    /// Go on without the tools that only the parent's provider has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub drop_tools: Option<bool>,
    /// Resume a LangGraph run from its checkpoints.
    pub graph: Option<GraphEntry>,
    /// Have Claude Code or Codex itself go on with the session.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub native: Option<NativeFork>,
}

impl ForkRequest {
    pub fn on_miss(&self) -> OnMiss {
        self.on_miss.unwrap_or_default()
    }

    pub fn folder(&self) -> FolderChoice {
        self.folder.unwrap_or_default()
    }

    pub fn is_trace_only(&self) -> bool {
        self.trace_only == Some(true)
    }

    pub fn allows_command(&self) -> bool {
        self.allow_command == Some(true)
    }

    pub(super) fn models(&self) -> ByAgent {
        ByAgent::new(self.model.clone(), self.agent_models.clone())
    }

    /// What it changes in its parent's spec.
    pub fn overlay(&self) -> Overlay {
        Overlay {
            models: self.models(),
            prompts: ByAgent(self.prompts.clone()),
            edits: self.edits.clone(),
            max_output_tokens: self.max_output_tokens,
            brakes: self.brakes.clone(),
            on_brake: self.on_brake,
            guards: self.guards.clone(),
            check_command: self.verify.clone(),
            check_timeout_ms: self.verify_timeout_ms,
            runs_todays_code: self.folder() != FolderChoice::Saved,
        }
    }

    /// This request, and `base` wherever it makes no choice. Maps go key by key.
    pub fn over(self, base: Self) -> Self {
        Self {
            at: self.at.or(base.at),
            at_event: self.at_event.or(base.at_event),
            model: self.model.or(base.model),
            agent_models: base.agent_models.into_iter().chain(self.agent_models).collect(),
            brakes: base.brakes.into_iter().chain(self.brakes).collect(),
            on_brake: self.on_brake.or(base.on_brake),
            guards: base.guards.into_iter().chain(self.guards).collect(),
            prompts: base.prompts.into_iter().chain(self.prompts).collect(),
            edits: if self.edits.is_empty() { base.edits } else { self.edits },
            on_miss: self.on_miss.or(base.on_miss),
            max_output_tokens: self.max_output_tokens.or(base.max_output_tokens),
            name: self.name.or(base.name),
            verify: self.verify.or(base.verify),
            verify_timeout_ms: self.verify_timeout_ms.or(base.verify_timeout_ms),
            trace_only: self.trace_only.or(base.trace_only),
            folder: self.folder.or(base.folder),
            allow_command: self.allow_command.or(base.allow_command),
            drop_tools: self.drop_tools.or(base.drop_tools),
            graph: match (self.graph, base.graph) {
                (Some(graph), Some(base)) => Some(graph.over(base)),
                (graph, base) => graph.or(base),
            },
            native: match (self.native, base.native) {
                (Some(native), Some(base)) => Some(native.over(base)),
                (native, base) => native.or(base),
            },
        }
    }

    /// The fork from the same point that changes nothing, by which to judge this one.
    pub fn unchanged(&self) -> Self {
        Self {
            at: self.at,
            at_event: self.at_event.clone(),
            on_miss: self.on_miss,
            verify: self.verify.clone(),
            verify_timeout_ms: self.verify_timeout_ms,
            trace_only: self.trace_only,
            // Today's code is itself a change, unless a log's edits are undone in it.
            folder: self.folder.filter(|it| *it != FolderChoice::Today || self.native.is_some()),
            native: self.native.clone(),
            allow_command: self.allow_command,
            drop_tools: self.drop_tools,
            graph: self.graph.clone().map(|graph| GraphEntry { state: Object::new(), ..graph }),
            ..Self::default()
        }
    }

    /// The name that was asked for, or else one that says what changes.
    pub(super) fn name_at(&self, parent: &str, at: u32) -> String {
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

/// How a coding agent's own program goes on with its session.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, TS)]
#[serde(default, deny_unknown_fields)]
#[ts(optional_fields)]
pub struct NativeFork {
    /// Arguments for the program, such as its permissions.
    #[ts(as = "Option<Vec<String>>", optional)]
    pub args: Vec<String>,
    /// The commit that the session began on. The default is the one that its log names.
    pub commit: Option<String>,
    /// Where the project is today. The default is where the session ran.
    pub folder: Option<String>,
}

impl NativeFork {
    fn over(self, base: Self) -> Self {
        Self {
            args: if self.args.is_empty() { base.args } else { self.args },
            commit: self.commit.or(base.commit),
            folder: self.folder.or(base.folder),
        }
    }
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

impl GraphEntry {
    fn over(self, base: Self) -> Self {
        Self {
            entry: if self.entry.is_empty() { base.entry } else { self.entry },
            python: self.python.or(base.python),
            folder: self.folder.or(base.folder),
            database: self.database.or(base.database),
            state: if self.state.is_empty() { base.state } else { self.state },
        }
    }
}
