//! The fields of a loop file.

use std::collections::BTreeMap;
use std::time::Duration;

use loopscope_analysis::PriceBook;
use loopscope_models::TokenCounter;
use loopscope_trace::BrakeAction;
use loopscope_trace::json::Object;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Guards, LoopError, duration};
use crate::script::{self, Script};

/// The name under which checks are recorded.
pub(crate) const VERIFIER: &str = "verifier";
const STEPS_PER_TURN: u32 = 8;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct LoopSpec {
    pub name: Option<String>,
    pub task: String,
    #[serde(default)]
    pub tags: Vec<String>,
    #[serde(default)]
    pub order: Order,
    /// The coordinator or the supervisor.
    pub lead: Option<String>,
    pub supervise_every: Option<u32>,
    pub agents: Vec<Agent>,
    /// A folder that the workspace starts as a copy of.
    pub workspace: Option<String>,
    #[serde(default)]
    pub files: BTreeMap<String, String>,
    #[serde(default)]
    pub state: Object,
    #[serde(default)]
    pub inputs: BTreeMap<String, Input>,
    #[serde(default)]
    pub board: BTreeMap<String, Task>,
    #[serde(default)]
    pub intents: BTreeMap<String, Intent>,
    #[serde(default)]
    pub tools: BTreeMap<String, ToolRules>,
    #[serde(default)]
    pub mcp: BTreeMap<String, McpServer>,
    pub verifier: Option<Verifier>,
    #[serde(default)]
    pub brakes: Object,
    #[serde(default)]
    pub on_brake: BrakeAction,
    #[serde(default)]
    pub guards: Guards,
    #[serde(default)]
    pub scripts: BTreeMap<String, Script>,
    /// Forks worth trying: each a `title` and the fields of a fork request.
    #[serde(default)]
    pub forks: Vec<Object>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Order {
    #[default]
    RoundRobin,
    Coordinator,
    Peers,
    Supervised,
    Pipeline,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Agent {
    pub name: String,
    pub model: String,
    #[serde(default)]
    pub prompt: String,
    #[serde(default)]
    pub tools: Vec<String>,
    #[serde(default)]
    pub params: Object,
    /// The most model calls in one turn.
    pub steps: Option<u32>,
    /// The model's context window, in tokens.
    pub window: Option<u64>,
    /// It hears every message, and what it says goes to nobody.
    #[serde(default)]
    pub observer: bool,
    /// It takes no turns, and works only as a subagent or an arbiter.
    #[serde(default)]
    pub on_call: bool,
    /// The pipeline goes on if this stage fails.
    #[serde(default)]
    pub optional: bool,
    /// Patterns of the keys that it may decide alone.
    #[serde(default)]
    pub decides: Vec<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Input {
    pub file: Option<String>,
    pub text: Option<String>,
    pub source: Option<String>,
}

/// A task as the file or an agent describes it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Task {
    pub title: String,
    pub acceptance: String,
    #[serde(default)]
    pub depends_on: Vec<String>,
    /// A tool that has to succeed before the task is done.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub test: Option<String>,
    pub owner: Option<String>,
}

/// A type of message.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Intent {
    pub schema: Option<Value>,
    /// In rounds.
    pub timeout: Option<u32>,
}

/// A command that is a tool, or the rules for a tool that is built in or comes from a server.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ToolRules {
    pub command: Option<String>,
    pub description: Option<String>,
    pub schema: Option<Value>,
    pub read_only: bool,
    /// The other side honours the idempotency key, so the call may be sent again.
    pub idempotent: bool,
    /// A call with the same arguments as a finished one gets that one's result.
    pub once: bool,
    pub approval: bool,
    pub irreversible: bool,
    pub max_calls: Option<u32>,
    #[serde(deserialize_with = "duration")]
    pub timeout: Option<Duration>,
    pub retries: Option<u32>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct McpServer {
    pub command: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Verifier {
    pub command: Option<String>,
    pub model: Option<String>,
    pub rubric: Option<String>,
    /// Patterns of the files that it relies on.
    pub files: Vec<String>,
    pub every_round: bool,
    #[serde(deserialize_with = "duration")]
    pub timeout: Option<Duration>,
}

impl Agent {
    pub fn window_in(&self, prices: &PriceBook) -> Option<u64> {
        self.window.or_else(|| prices.context_window(&self.model))
    }

    pub fn token_counter(&self) -> TokenCounter {
        match script::name_in(&self.model) {
            Some(_) => TokenCounter::for_script(),
            None => TokenCounter::default(),
        }
    }
}

impl LoopSpec {
    pub fn agent(&self, name: &str) -> Option<&Agent> {
        self.agents.iter().find(|agent| agent.name == name)
    }

    pub fn agent_mut(&mut self, name: &str) -> Result<&mut Agent, LoopError> {
        let unknown = LoopError::unknown("agent", name, self.agent_names());
        self.agents.iter_mut().find(|agent| agent.name == name).ok_or(unknown)
    }

    pub fn agent_names(&self) -> impl Iterator<Item = &str> {
        self.agents.iter().map(|agent| agent.name.as_str())
    }

    /// The agents that take turns.
    pub fn team(&self) -> impl Iterator<Item = &Agent> {
        self.agents.iter().filter(|agent| !agent.on_call)
    }

    /// Whether one agent works alone, so that each of its model calls is a round.
    pub fn is_solo(&self) -> bool {
        self.team().count() == 1 && self.order != Order::Pipeline
    }

    pub fn lead(&self) -> Option<&str> {
        let has_lead = matches!(self.order, Order::Coordinator | Order::Supervised);
        let first = self.team().next().map(|agent| agent.name.as_str());
        self.lead.as_deref().or(first).filter(|_| has_lead)
    }

    pub fn steps_of(&self, agent: &Agent) -> u32 {
        let is_alone = self.is_solo() && !agent.on_call;
        agent.steps.unwrap_or(if is_alone { 1 } else { STEPS_PER_TURN })
    }

    pub fn has_scripted_model(&self) -> bool {
        self.models().any(|model| script::name_in(model).is_some())
    }

    /// Every model that the loop may ask.
    pub fn models(&self) -> impl Iterator<Item = &str> {
        let agents = self.agents.iter().map(|agent| &agent.model);
        let verifier = self.verifier.iter().filter_map(|verifier| verifier.model.as_ref());
        agents.chain(verifier).chain(&self.guards.advisers).map(String::as_str)
    }
}
