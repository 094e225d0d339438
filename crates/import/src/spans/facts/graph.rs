//! What LangGraph's spans say of nodes and agents.

use loopscope_trace::json;
use serde_json::Value;

use super::attributes::{self, Attributes};
use super::{AgentName, Kind, Mapper, State};
use crate::spans::span::Span;

/// A span's place in a graph.
#[derive(Default)]
pub(in crate::spans) struct Graph {
    /// `node:task id` for each graph that the span is inside, with `|` between.
    pub namespace: String,
    pub step: Option<u64>,
    /// Whether the span is the node itself, as opposed to something that the node called.
    pub is_node: bool,
    /// Whether the graph was started from a checkpoint that the caller chose.
    pub is_resumed: bool,
    /// Whether a `Send` started the node, whose input is then not the state.
    pub is_sent: bool,
    pub input: Option<State>,
    /// A node's update, or the whole graph's last state.
    pub output: Option<State>,
}

impl Graph {
    pub(super) fn read(
        span: &Span,
        attributes: &Attributes,
        metadata: &Value,
        kind: Kind,
        mapper: &mut Mapper,
    ) -> Option<Self> {
        let node = metadata["langgraph_node"].as_str();
        let is_graph = node.is_none()
            && (metadata["ls_integration"] == "langgraph" || span.name == "LangGraph");
        let is_named = |node: &str| {
            let name = span.name.trim_start_matches("execute_task ").trim_end_matches(".task");
            name == node && node != "__start__" && !matches!(kind, Kind::Model | Kind::Tool)
        };
        let is_node = node.is_some_and(is_named);
        if node.is_none() && !is_graph {
            return None;
        }
        let step = json::count(&metadata["langgraph_step"]);
        let unnamed = || Some(format!("{}:{}-{}", node?, span.trace, step?));
        let mut state = |keys, wants_recent| {
            (is_node || is_graph)
                .then(|| State::read(attributes.get(keys), wants_recent, mapper))?
        };
        Some(Self {
            namespace: json::name(&metadata["langgraph_checkpoint_ns"])
                .or_else(unnamed)
                .unwrap_or_default(),
            step,
            is_node,
            is_resumed: metadata["checkpoint_id"].is_string(),
            is_sent: json::display(&metadata["langgraph_path"]).contains("__pregel_push"),
            input: if is_node { state(attributes::INPUT, false) } else { None },
            output: state(attributes::OUTPUT, is_node),
        })
    }

    /// The id of the outermost graph's task that the span belongs to.
    pub fn task(&self) -> Option<&str> {
        let (node, task) = self.namespace.split('|').next()?.split_once(':')?;
        (node != "__start__").then_some(task)
    }
}

/// The agent that a LangChain run belongs to.
pub(super) fn agent(metadata: &Value) -> Option<AgentName> {
    let node = metadata["langgraph_node"].as_str()?;
    let namespace = metadata["langgraph_checkpoint_ns"].as_str().unwrap_or(node);
    let own = json::name(&metadata["lc_agent_name"]).filter(|_| is_generic(node));
    let named = own.or_else(|| agent_in_namespace(namespace).map(str::to_owned));
    Some(named.map_or_else(|| AgentName::Generic(node.to_owned()), AgentName::Given))
}

/// The innermost node that is not just a part of a prebuilt agent.
pub(in crate::spans) fn agent_in_namespace(namespace: &str) -> Option<&str> {
    let nodes = namespace.rsplit('|').filter_map(|step| step.split(':').next());
    nodes.into_iter().find(|node| !is_generic(node) && node.parse::<u32>().is_err())
}

fn is_generic(node: &str) -> bool {
    matches!(node, "" | "agent" | "model" | "model_request" | "call_model" | "tools" | "__start__")
}
