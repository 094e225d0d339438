//! The tools of a loop: which there are, and who is offered which.

pub(crate) mod board;
mod built_in;
pub(crate) mod command;
pub(crate) mod files;
pub(crate) mod mcp;
pub(crate) mod messaging;
pub(crate) mod schema;
pub(crate) mod shared_state;

use std::collections::BTreeMap;

use built_in::{BUILT_IN, GROUPS};
use loopscope_trace::{ErrorKind, Event};
use schema::Schema;
use serde_json::{Value, json};

use crate::file::{Agent, LoopSpec, Order, ToolRules};
use crate::workspace;

/// Between a server's name and its tool's.
const SERVER_SEPARATOR: &str = "__";

pub(crate) struct Tool {
    pub name: String,
    description: String,
    parameters: Value,
    /// `None` if a server gave a schema that cannot be used, so that the server alone validates the arguments.
    pub schema: Option<Schema>,
    pub rules: ToolRules,
    pub backend: Backend,
}

/// What executes a tool.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Backend {
    Runner,
    /// The built-in `run`.
    Shell,
    Command(String),
    Server {
        server: String,
        tool: String,
    },
}

/// The result of a tool call.
pub(crate) struct ToolOutcome {
    pub answer: Result<Value, ToolError>,
    /// The reads, writes and messages that it caused.
    pub events: Vec<Event>,
    /// What the tool logged. It is stored, and never shown to a model.
    pub log: Option<String>,
}

#[derive(Clone, Debug)]
pub(crate) struct ToolError {
    pub kind: ErrorKind,
    pub text: String,
}

impl ToolError {
    pub fn new(kind: ErrorKind, text: impl Into<String>) -> Self {
        Self { kind, text: text.into() }
    }

    pub fn invalid(text: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, text)
    }

    pub fn denied(text: impl Into<String>) -> Self {
        Self::new(ErrorKind::Denied, text)
    }
}

impl ToolOutcome {
    pub fn done(result: impl Into<Value>, events: impl IntoIterator<Item = Event>) -> Self {
        Self { answer: Ok(result.into()), events: events.into_iter().collect(), log: None }
    }

    pub fn failed(error: ToolError, events: impl IntoIterator<Item = Event>) -> Self {
        Self { answer: Err(error), events: events.into_iter().collect(), log: None }
    }
}

impl From<ToolError> for ToolOutcome {
    fn from(error: ToolError) -> Self {
        Self::failed(error, [])
    }
}

impl Tool {
    pub fn new(
        name: &str,
        description: &str,
        parameters: Value,
        backend: Backend,
        spec: &LoopSpec,
    ) -> Self {
        let rules = spec.tools.get(name).cloned().unwrap_or_default();
        let parameters = rules.schema.clone().unwrap_or(parameters);
        Self {
            name: name.into(),
            description: rules.description.clone().unwrap_or_else(|| description.into()),
            schema: Schema::new(&parameters).ok(),
            parameters,
            rules,
            backend,
        }
    }

    /// Whether sending the call a second time can do no harm.
    pub fn is_safe_to_repeat(&self) -> bool {
        self.rules.read_only || self.rules.idempotent
    }

    pub fn to_json(&self) -> Value {
        let Self { name, description, parameters, .. } = self;
        let function = json!({"name": name, "description": description, "parameters": parameters});
        json!({"type": "function", "function": function})
    }
}

/// The built-in and the declared tools. MCP servers' tools are added when the servers start.
pub(crate) fn of(spec: &LoopSpec) -> BTreeMap<String, Tool> {
    let built_in = BUILT_IN.iter().map(|it| {
        let backend = if it.name == "run" { Backend::Shell } else { Backend::Runner };
        Tool::new(it.name, &it.description_in(spec), it.parameters(), backend, spec)
    });
    let declared = spec.tools.iter().filter_map(|(name, rules)| {
        let backend = Backend::Command(rules.command.clone()?);
        Some(Tool::new(name, "", json!({"type": "object", "properties": {}}), backend, spec))
    });
    built_in.chain(declared).map(|tool| (tool.name.clone(), tool)).collect()
}

pub(crate) fn is_offered(spec: &LoopSpec, agent: &Agent, tool: &str) -> bool {
    let is_listed = |agent: &Agent| {
        agent.tools.iter().any(|listed| {
            let is_in_group =
                |(group, members): &(&str, &[&str])| group == listed && members.contains(&tool);
            let is_server = spec.mcp.contains_key(listed) && is_from(listed, tool);
            listed == tool || is_server || GROUPS.iter().any(is_in_group)
        })
    };
    let is_in_team = !spec.is_solo() && !agent.on_call && !agent.observer;
    let is_worker = spec.order == Order::Coordinator && spec.lead() != Some(&agent.name);
    is_listed(agent)
        || match tool {
            "finish" => is_in_team && !is_worker && !spec.team().any(is_listed),
            "send_message" => {
                is_in_team
                    && !is_worker
                    && !matches!(spec.order, Order::RoundRobin | Order::Pipeline)
            }
            "read_file" => spec.guards.spill_over.is_some() && !agent.tools.is_empty(),
            _ => false,
        }
}

pub(crate) fn built_in_names() -> impl Iterator<Item = &'static str> {
    BUILT_IN.iter().map(|tool| tool.name)
}

/// What an agent's `tools` may name without declaring it.
pub(crate) fn listable_names() -> impl Iterator<Item = &'static str> {
    built_in_names().chain(GROUPS.iter().map(|(group, _)| *group))
}

pub(crate) fn is_from(server: &str, tool: &str) -> bool {
    tool.strip_prefix(server).is_some_and(|rest| rest.starts_with(SERVER_SEPARATOR))
}

/// Whether the key has a prefix that only the runner may write.
pub(crate) fn is_reserved(key: &str) -> bool {
    let prefixes = [workspace::KEY_PREFIX, board::KEY_PREFIX, "input:", "draft:", "proposed:"];
    prefixes.iter().any(|prefix| key.starts_with(prefix))
}

/// A text argument. The schema has checked those that are required.
fn text<'a>(args: &'a Value, name: &str) -> &'a str {
    args[name].as_str().unwrap_or_default()
}
