//! One agent's context, and where it stands in its turn.

use std::collections::{BTreeMap, BTreeSet, HashSet, VecDeque};

use loopscope_trace::{
    ChatMessage, ContentHash, Context, ErrorKind, Event, FollowUp, Message, Role, ToolRequest,
};

use crate::file::{Agent, LoopSpec, Order};

#[derive(Clone, Debug, Default)]
pub(crate) struct AgentState {
    system: Context,
    context: Context,
    /// What it was asked to do. Compaction keeps this.
    pub instructions: Vec<String>,
    /// Messages that it has not been shown yet.
    pub inbox: Vec<String>,
    pub pending: VecDeque<PendingCall>,
    /// Its replies, by the model that wrote them. Only that model accepts their signed reasoning.
    pub written_by: BTreeMap<String, HashSet<ContentHash>>,
    /// The model calls of this turn.
    pub steps: u32,
    /// It has answered in words, or called `finish`.
    pub is_done: bool,
    /// Something has arrived that it should act on.
    pub needs_turn: bool,
    /// Who waits for its reply.
    pub awaited_by: BTreeSet<String>,
    pub last_said: String,
    /// The round in which it was last shown the north star.
    pub north_star_round: Option<u32>,
    pub is_fresh_from_compaction: bool,
    /// An irreversible call that waits for advice.
    pub held: Option<ToolRequest>,
    /// The irreversible tools that it has been advised on.
    pub advised_tools: BTreeSet<String>,
    pub must_weigh_advice: bool,
    /// What a tripped brake requires before it continues, and the brake's message.
    pub follow_up: Option<(FollowUp, String)>,
}

/// A tool call that has no final result yet.
#[derive(Clone, Debug)]
pub(crate) struct PendingCall {
    pub request: ToolRequest,
    /// The id of the model call that asked for it.
    pub model_call_id: String,
    pub position: usize,
    pub attempts: u32,
    /// The tool was started, and no result has been recorded.
    pub is_in_flight: bool,
    pub last_error: Option<ErrorKind>,
}

impl PendingCall {
    /// Unique within the run, unlike the id that the model gave the request.
    pub fn id(&self) -> String {
        format!("{}.{}", self.model_call_id, self.position)
    }
}

impl AgentState {
    pub fn new(spec: &LoopSpec, agent: &Agent) -> Self {
        let text = format!("{}\n\n{}", agent.prompt.trim(), briefing(spec, agent));
        let prompt = Some(text.trim()).filter(|text| !text.is_empty());
        let system: Context =
            prompt.map(|it| ChatMessage::new(Role::System, it)).into_iter().collect();
        Self { context: system.clone(), system, ..Self::default() }
    }

    /// The same agent with only its system prompt.
    pub fn clean(&self) -> Self {
        Self { context: self.system.clone(), system: self.system.clone(), ..Self::default() }
    }

    /// The input of its next model call.
    pub fn prompt(&self) -> Context {
        let mut context = self.context.clone();
        if !self.inbox.is_empty() {
            context.push(ChatMessage::new(Role::User, self.inbox.join("\n\n")));
        } else if context.last().is_none_or(|last| !matches!(last.role, Role::Tool | Role::User)) {
            context.push(ChatMessage::new(Role::User, "Carry on."));
        }
        context
    }

    /// Its conversation so far, followed by `request`.
    pub fn history_with(&self, request: &str) -> Context {
        let mut context = self.context.clone();
        context.push(ChatMessage::new(Role::User, request));
        context
    }

    pub fn has_history(&self) -> bool {
        self.context.last().is_some_and(|last| matches!(last.role, Role::Assistant | Role::Tool))
    }

    pub fn add_step(&mut self, event: &Event, model: Option<&str>, reply: &Message) {
        self.add_reply(model, reply);
        let pending = |(position, request): (usize, &ToolRequest)| PendingCall {
            request: request.clone(),
            model_call_id: event.id.clone(),
            position,
            attempts: 0,
            is_in_flight: false,
            last_error: None,
        };
        self.pending = reply.tool_calls.iter().enumerate().map(pending).collect();
        self.steps += 1;
        self.is_done = self.pending.is_empty();
        self.needs_turn = false;
    }

    /// Adds a reply to the context, without counting it as a step of the turn.
    pub fn add_reply(&mut self, model: Option<&str>, reply: &Message) {
        self.context = self.prompt();
        self.context.push(reply.clone());
        self.inbox.clear();
        self.written_by.entry(model.unwrap_or_default().into()).or_default().insert(reply.hash());
        if !reply.text().trim().is_empty() {
            self.last_said = reply.text().into_owned();
        }
        (self.must_weigh_advice, self.is_fresh_from_compaction) = (false, false);
    }

    /// Answers the first pending call.
    pub fn apply_result(&mut self, text: &str, failed: bool) -> Option<PendingCall> {
        let pending = self.pending.pop_front()?;
        let result = ChatMessage::tool_result(&pending.request.id, text);
        self.context.push(ChatMessage { is_error: failed.then_some(true), ..result });
        Some(pending)
    }

    pub fn compact(&mut self, summary: &str, open_items: &str) {
        let mut parts = self.instructions.clone();
        parts.push(format!("[summary of your work so far] {summary}"));
        if !open_items.is_empty() {
            parts.push(format!("[open items]\n{open_items}"));
        }
        parts.append(&mut self.inbox);
        (self.context, self.inbox) = (self.system.clone(), parts);
        (self.north_star_round, self.is_fresh_from_compaction) = (None, true);
    }
}

/// What an agent has to know about its role in the team.
fn briefing(spec: &LoopSpec, agent: &Agent) -> String {
    if spec.is_solo() || agent.on_call {
        return String::new();
    }
    let is_lead = spec.lead() == Some(&agent.name);
    let manner = match spec.order {
        _ if agent.observer => {
            "You observe: you hear every message, and nobody hears your replies."
        }
        Order::RoundRobin => "You take turns, and everyone hears your replies.",
        Order::Coordinator if is_lead => {
            "You coordinate: the others act only when you send them a request."
        }
        Order::Coordinator => "Your reply goes to the coordinator.",
        Order::Supervised if is_lead => {
            "You supervise: you hear every message, and your reply directs the others."
        }
        Order::Peers | Order::Supervised => {
            "You are peers. Your reply goes to those who asked you; say nothing if none is needed."
        }
        Order::Pipeline => "You are one stage of a pipeline, and your reply goes to the next.",
    };
    let team: Vec<&str> = spec.team().map(|agent| agent.name.as_str()).collect();
    format!("You are {} in a team of {}. {manner}", agent.name, team.join(", "))
}
