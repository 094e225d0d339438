//! Reads what one span says, in the GenAI conventions old and new, OpenInference, OpenLLMetry, and
//! the attributes of MLflow, Langfuse, LangSmith, Google ADK and the Vercel AI SDK.

mod attributes;
mod call;
mod checkpoint;
mod flattened;
mod graph;
mod logged;
mod messages;
mod native;
mod reported;
mod state;
mod tool;
mod usage;

use std::sync::Arc;

use loopscope_trace::json::{self, Object};
use loopscope_trace::{Event, Role, ToolCall, Usage};
use serde_json::Value;

use self::attributes::Attributes;
pub(super) use self::call::Call;
pub(super) use self::checkpoint::{Checkpoint, Task};
pub(super) use self::graph::{Graph, agent_in_namespace};
pub(super) use self::logged::Logged;
pub use self::messages::Mapper;
pub(super) use self::reported::Reported;
pub(super) use self::state::State;
use super::span::{Span, Status};
use crate::counts::Use;
use crate::fields::field;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Kind {
    Model,
    Tool,
    Agent,
    #[default]
    Other,
}

/// What a span says, without what only its place in the tree can tell.
#[derive(Default)]
pub(super) struct Facts {
    pub id: String,
    pub parent: Option<String>,
    pub name: String,
    pub start: u64,
    pub end: u64,
    pub kind: Kind,
    pub status: Status,
    pub scope: String,
    pub resource: Arc<Object>,
    pub run: Option<String>,
    pub session: Option<String>,
    pub conversation: Option<String>,
    pub round: Option<u32>,
    pub agent: Option<AgentName>,
    pub call: Option<Box<Call>>,
    pub tool: Option<Box<ToolCall>>,
    pub invocation: Option<Box<Invocation>>,
    pub graph: Option<Box<Graph>>,
    /// Chat messages that the span carries without being their model call.
    pub reported: Vec<Reported>,
    /// Events of the trace format, each with its time.
    pub native: Vec<(u64, Event)>,
    /// Fields of the run's header, by their names in the trace format.
    pub header: Object,
}

pub(super) enum AgentName {
    Given(String),
    /// A name such as `model`, which counts only where no enclosing span gives another.
    Generic(String),
}

/// What an agent's span says of the agent's work as a whole.
#[derive(Default)]
pub(super) struct Invocation {
    pub request: Option<String>,
    pub answer: Option<String>,
    pub usage: Usage,
    pub cost_usd: Option<f64>,
}

impl Facts {
    /// Whether it holds a model call, a tool call or a message.
    pub fn is_work(&self) -> bool {
        matches!(self.kind, Kind::Model | Kind::Tool)
            || !self.reported.is_empty()
            || !self.native.is_empty()
            || self.invocation.as_ref().is_some_and(|it| it.answer.is_some())
            || self.graph.as_ref().is_some_and(|graph| graph.is_node)
    }

    pub fn agent_name(&self) -> Option<&str> {
        self.agent.as_ref().map(|(AgentName::Given(name) | AgentName::Generic(name))| &**name)
    }

    pub fn error(&self) -> Option<&str> {
        if let Status::Error(error) = &self.status { Some(error) } else { None }
    }
}

impl Mapper {
    /// A span that holds no work, such as a request to a database, is counted under its name.
    pub(super) fn use_of<'a>(&mut self, span: &'a Span) -> (Use, &'a str) {
        const REPLIES: [&str; 3] = [
            "gen_ai.output.messages",
            "gen_ai.completion.0.content",
            "llm.output_messages.0.message.role",
        ];
        match kind(&Attributes::new(&span.attributes), &span.name) {
            Kind::Model => (Use::Read, "model span"),
            Kind::Tool => (Use::Read, "tool span"),
            Kind::Agent => (Use::Read, "agent span"),
            Kind::Other => match self.facts(span) {
                facts if facts.is_work() || facts.graph.is_some() || !facts.header.is_empty() => {
                    (Use::Read, "other span")
                }
                _ if REPLIES.iter().any(|it| span.attributes.contains_key(*it)) => {
                    (Use::Unknown, span.name.as_str())
                }
                _ => (Use::Skipped, span.name.as_str()),
            },
        }
    }

    pub(super) fn facts(&mut self, span: &Span) -> Facts {
        let attributes = Attributes::new(&span.attributes);
        let metadata = attributes.metadata();
        let kind = kind(&attributes, &span.name);
        let status = status(span, &attributes);
        let graph = Graph::read(span, &attributes, &metadata, kind, self);
        let session = attributes.name(&[
            "session.id",
            "langfuse.session.id",
            "langsmith.trace.session_id",
            "traceloop.association.properties.session_id",
        ]);
        let thread = field(&metadata, &["thread_id", "session_id", "conversation_id"]);
        let run = attributes.name(&["loop.run"]);
        Facts {
            id: span.id.clone(),
            parent: span.parent.clone(),
            name: span.name.clone(),
            start: if span.start == 0 { span.end } else { span.start },
            end: span.end.max(span.start),
            kind,
            scope: span.scope.clone(),
            resource: self.resource(&span.resource),
            run: run.or_else(|| span.resource.get("loop.run").and_then(json::name)),
            session: session.or_else(|| json::name(thread)),
            conversation: attributes.name(&["gen_ai.conversation.id"]),
            round: attributes.count(&["loop.round"]).and_then(|round| round.try_into().ok()),
            agent: agent(span, &attributes, &metadata, kind),
            call: (kind == Kind::Model)
                .then(|| Call::read(span, &attributes, &metadata, self).into()),
            tool: (kind == Kind::Tool)
                .then(|| tool::read(span, &attributes, &metadata, &status).into()),
            invocation: (kind == Kind::Agent).then(|| self.invocation(&attributes).into()),
            graph: graph.map(Box::new),
            reported: Reported::from_autogen(&attributes, self),
            native: native::events(span),
            header: native::header(span),
            status,
        }
    }

    fn invocation(&mut self, attributes: &Attributes) -> Invocation {
        let mut text = |listed: &str, plain: &[&str], role: Role| {
            let messages = self.messages(attributes.get(&[listed]));
            let said = messages.iter().rfind(|message| message.role == role);
            let plain = attributes.get(plain).as_str().filter(|text| !text.starts_with(['{', '[']));
            let text = said.map(|message| message.text().into_owned());
            text.or(plain.map(str::to_owned)).filter(|text| !text.is_empty() && text != "null")
        };
        Invocation {
            request: text("gen_ai.input.messages", attributes::INPUT, Role::User),
            answer: text("gen_ai.output.messages", attributes::OUTPUT, Role::Assistant),
            usage: usage::tokens(attributes),
            cost_usd: usage::cost(attributes),
        }
    }
}

/// A platform's own type wins, then the conventions from the most particular to the least.
fn kind(attributes: &Attributes, name: &str) -> Kind {
    let labels = [
        "langfuse.observation.type",
        "mlflow.spanType",
        "langsmith.span.kind",
        "openinference.span.kind",
        "gen_ai.operation.name",
        "llm.request.type",
        "traceloop.span.kind",
        "ai.operationId",
    ];
    let named = |label: &str| match label.trim_matches('"').to_ascii_lowercase().as_str() {
        "generation" | "llm" | "chat_model" | "chat" | "text_completion" | "completion"
        | "generate_content" | "call_llm" => Some(Kind::Model),
        "tool" | "execute_tool" | "ai.toolcall" => Some(Kind::Tool),
        "agent" | "invoke_agent" => Some(Kind::Agent),
        "span" | "event" | "chain" | "embedding" | "embeddings" | "rerank" | "reranker"
        | "retriever" | "create_agent" | "guardrail" | "evaluator" => Some(Kind::Other),
        other if other.ends_with(".dogenerate") || other.ends_with(".dostream") => {
            Some(Kind::Model)
        }
        _ => None,
    };
    let labelled = labels.iter().find_map(|key| named(attributes.get(&[key]).as_str()?));
    let has = |keys: &[&str]| !attributes.get(keys).is_null();
    match labelled {
        // Google ADK adds one span that sums up the tools that ran together.
        Some(Kind::Tool) if name.contains("(merged") => Kind::Other,
        Some(kind) => kind,
        None if name == "call_llm" || has(&["llm.request.type"]) => Kind::Model,
        None if has(&["gen_ai.operation.name", "ai.operationId"]) => Kind::Other,
        None if has(&["gen_ai.tool.name"]) && has(&["gen_ai.tool.call.id"]) => Kind::Tool,
        None if has(&["gen_ai.prompt.0.content"]) && has(&["gen_ai.request.model"]) => Kind::Model,
        None => Kind::Other,
    }
}

fn status(span: &Span, attributes: &Attributes) -> Status {
    let exception = || {
        let event = span.events.iter().rfind(|event| event.name == "exception")?;
        Attributes::new(&event.attributes).name(&["exception.message", "exception.type"])
    };
    match (&span.status, attributes.name(&["error.type"])) {
        (Status::Error(message), _) if !message.is_empty() => span.status.clone(),
        (Status::Error(_), kind) | (Status::Unset, kind @ Some(_)) => {
            Status::Error(exception().or(kind).unwrap_or_else(|| "failed".into()))
        }
        (status, _) => status.clone(),
    }
}

fn agent(span: &Span, attributes: &Attributes, metadata: &Value, kind: Kind) -> Option<AgentName> {
    if let Some(name) = attributes.name(&["loop.agent"]) {
        return Some(AgentName::Given(name));
    }
    let node = graph::agent(metadata);
    if matches!(node, Some(AgentName::Given(_))) {
        return node;
    }
    let named = attributes.name(&["gen_ai.agent.name", "agent.name", "agent_name"]);
    let of_agent_span = || {
        let named = attributes.name(&["graph.node.id", "traceloop.entity.name"]);
        named.or_else(|| agent_in_span_name(&span.name))
    };
    let name =
        if kind == Kind::Agent && node.is_none() { named.or_else(of_agent_span) } else { named };
    name.map(AgentName::Given).or(node)
}

/// The name in `invoke_agent writer`, `agent_run [writer]` or `writer.run`.
fn agent_in_span_name(name: &str) -> Option<String> {
    let name =
        ["invoke_agent", "agent_run"].iter().fold(name, |name, it| name.trim_start_matches(it));
    let name = [".agent", ".run", ".arun", "._execute_core"]
        .iter()
        .fold(name.trim_matches([' ', '[', ']']), |name, it| name.trim_end_matches(it));
    (!name.is_empty()).then(|| name.to_owned())
}
