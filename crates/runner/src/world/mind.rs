//! One agent's context, and where it stands in its turn.

use std::collections::{BTreeMap, BTreeSet, HashSet, VecDeque};

use loopscope_trace::{
    ChatMessage, ContentHash, Context, ErrorKind, Event, FollowUp, Message, Role, ToolRequest,
};

use crate::file::{Agent, Order, Spec};

#[derive(Clone, Debug, Default)]
pub(crate) struct Mind {
    system: Context,
    context: Context,
    /// What it was asked to do. Compaction keeps this.
    pub opening: Vec<String>,
    /// What it has not been shown yet.
    pub inbox: Vec<String>,
    pub pending: VecDeque<Pending>,
    /// Its replies, by the model that wrote them.
    pub written_by: BTreeMap<String, HashSet<ContentHash>>,
    /// The model calls of this turn.
    pub steps: u32,
    /// It has answered in words, or called `finish`.
    pub is_done: bool,
    /// Something has arrived that it should act on.
    pub is_called: bool,
    /// Who waits for its reply.
    pub askers: BTreeSet<String>,
    pub last_said: String,
    /// The round in which it was last shown the north star.
    pub oriented_in: Option<u32>,
    pub is_fresh_from_compaction: bool,
    /// An irreversible call that waits for advice.
    pub held: Option<ToolRequest>,
    /// The irreversible tools that it has been advised on.
    pub cleared_tools: BTreeSet<String>,
    pub must_weigh_advice: bool,
    /// What a brake calls for before it goes on, and why.
    pub owed: Option<(FollowUp, String)>,
}

/// A tool call that has no final result yet.
#[derive(Clone, Debug)]
pub(crate) struct Pending {
    pub request: ToolRequest,
    /// The id of the model call that asked for it.
    pub asked_in: String,
    pub position: usize,
    pub attempts: u32,
    /// It has left the runner and nothing has come back.
    pub is_under_way: bool,
    pub last_error: Option<ErrorKind>,
}

impl Pending {
    /// Names the call within its run.
    pub fn place(&self) -> String {
        format!("{}.{}", self.asked_in, self.position)
    }
}

impl Mind {
    pub fn new(spec: &Spec, agent: &Agent) -> Self {
        let text = format!("{}\n\n{}", agent.prompt.trim(), briefing(spec, agent));
        let prompt = Some(text.trim()).filter(|text| !text.is_empty());
        let system: Context =
            prompt.map(|it| ChatMessage::new(Role::System, it)).into_iter().collect();
        Self { context: system.clone(), system, ..Self::default() }
    }

    /// The same agent with nothing but its prompt.
    pub fn clean(&self) -> Self {
        Self { context: self.system.clone(), system: self.system.clone(), ..Self::default() }
    }

    /// What its next model call is sent.
    pub fn prompt(&self) -> Context {
        let mut context = self.context.clone();
        if !self.inbox.is_empty() {
            context.push(ChatMessage::new(Role::User, self.inbox.join("\n\n")));
        } else if context.last().is_none_or(|last| !matches!(last.role, Role::Tool | Role::User)) {
            context.push(ChatMessage::new(Role::User, "Carry on."));
        }
        context
    }

    /// What it has been shown and has said, and then `request`.
    pub fn history_and(&self, request: &str) -> Context {
        let mut context = self.context.clone();
        context.push(ChatMessage::new(Role::User, request));
        context
    }

    pub fn has_history(&self) -> bool {
        self.context.last().is_some_and(|last| matches!(last.role, Role::Assistant | Role::Tool))
    }

    pub fn take_step(&mut self, event: &Event, model: Option<&str>, reply: &Message) {
        self.take_aside(model, reply);
        let pending = |(position, request): (usize, &ToolRequest)| Pending {
            request: request.clone(),
            asked_in: event.id.clone(),
            position,
            attempts: 0,
            is_under_way: false,
            last_error: None,
        };
        self.pending = reply.tool_calls.iter().enumerate().map(pending).collect();
        self.steps += 1;
        self.is_done = self.pending.is_empty();
        self.is_called = false;
    }

    /// Takes in a reply that is no step of its turn.
    pub fn take_aside(&mut self, model: Option<&str>, reply: &Message) {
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
    pub fn take_result(&mut self, text: &str, failed: bool) -> Option<Pending> {
        let pending = self.pending.pop_front()?;
        let result = ChatMessage::tool_result(&pending.request.id, text);
        self.context.push(ChatMessage { is_error: failed.then_some(true), ..result });
        Some(pending)
    }

    pub fn compact(&mut self, summary: &str, open_items: &str) {
        let mut parts = self.opening.clone();
        parts.push(format!("[summary of your work so far] {summary}"));
        if !open_items.is_empty() {
            parts.push(format!("[open items]\n{open_items}"));
        }
        parts.append(&mut self.inbox);
        (self.context, self.inbox) = (self.system.clone(), parts);
        (self.oriented_in, self.is_fresh_from_compaction) = (None, true);
    }
}

/// What an agent has to know about its place in the team.
fn briefing(spec: &Spec, agent: &Agent) -> String {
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
