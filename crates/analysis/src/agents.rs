//! Who acts in a run.

use foldhash::HashMap;
use loopscope_trace::{Body, ContentHash, Context, Event, ModelCall};
use serde::Serialize;
use ts_rs::TS;

pub(crate) type AgentId = u32;

/// One who makes model calls or writes messages.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, TS)]
pub struct Agent {
    pub name: String,
    /// The agent that started it, if it is a subagent.
    pub parent: Option<String>,
}

/// What an event does, as far as rounds and brakes care.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Deed {
    Call,
    /// A model call that gave nothing and used nothing. Brakes were asked, but it is not counted.
    FailedCall,
    Message,
    PersonSpeaks,
    Other,
}

impl Deed {
    pub fn of(event: &Event) -> Self {
        match (&event.body, event.is_from_user()) {
            (Body::ModelCall(call), false) if came_to_nothing(call) => Self::FailedCall,
            (Body::ModelCall(_), false) => Self::Call,
            (Body::Message(_), false) => Self::Message,
            (Body::Message(_), true) if !is_observation(event) => Self::PersonSpeaks,
            _ => Self::Other,
        }
    }

    pub fn is_work(self) -> bool {
        matches!(self, Self::Call | Self::Message)
    }
}

pub(crate) fn came_to_nothing(call: &ModelCall) -> bool {
    call.error.is_some()
        && call.output.is_none()
        && call.usage.is_unknown()
        && call.cost_usd.is_none()
}

/// Whether the event is the environment's output, delivered in the user's name.
pub(crate) fn is_observation(event: &Event) -> bool {
    let Body::Message(message) = &event.body else { return false };
    event.is_from_user()
        && (matches!(message.intent.as_deref(), Some("observation" | "execution_result"))
            || message.payload.as_str().is_some_and(crate::effects::is_framed))
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Act {
    pub deed: Deed,
    pub agent: Option<AgentId>,
    pub by_subagent: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Roster {
    pub agents: Vec<Agent>,
    by_name: HashMap<String, AgentId>,
    /// Agents without a name, by the hash of their system prompt.
    by_prompt: HashMap<ContentHash, AgentId>,
    /// Contexts already seen, so that finding a prompt does not walk the whole conversation.
    by_context: HashMap<ContentHash, AgentId>,
    last_worker: Option<AgentId>,
}

impl Roster {
    /// What `event` is. An agent that is new gets the id that admitting it would give.
    pub fn identify(&self, event: &Event) -> Act {
        let deed = Deed::of(event);
        let can_be_new = deed.is_work() || deed == Deed::FailedCall;
        let known = match (&event.agent, &event.body) {
            (Some(name), _) => self.by_name.get(name).copied(),
            (None, Body::ModelCall(call)) => self.unnamed(&call.input),
            (None, Body::Message(_)) => self.unnamed(&Context::default()),
            (None, Body::ToolCall(_)) => self.last_worker,
            (None, _) => None,
        };
        // What a subagent tells its own subagent does not always say whose it is.
        let is_known_subagent = known.is_some_and(|id| self.agents[id as usize].parent.is_some());
        Act {
            deed,
            agent: known.or(can_be_new.then_some(self.agents.len() as AgentId)),
            by_subagent: event.parent_agent.is_some() || deed == Deed::Message && is_known_subagent,
        }
    }

    pub fn admit(&mut self, event: &Event) -> Act {
        let act = self.identify(event);
        let Some(id) = act.agent else { return act };
        let input = event.model_call().map(|call| &call.input);
        if id as usize == self.agents.len() {
            let name = event.agent.clone().unwrap_or_else(|| {
                self.by_prompt.insert(input.map(prompt_hash).unwrap_or_default(), id);
                self.spare_name()
            });
            self.by_name.insert(name.clone(), id);
            self.agents.push(Agent { name, parent: event.parent_agent.clone() });
        }
        if let Some(input) = input.filter(|_| event.agent.is_none()) {
            self.by_context.insert(input.hash(), id);
        }
        if act.deed.is_work() {
            self.last_worker = Some(id);
        }
        act
    }

    pub fn name(&self, id: AgentId) -> &str {
        &self.agents[id as usize].name
    }

    fn unnamed(&self, input: &Context) -> Option<AgentId> {
        let seen = input.prefixes().find_map(|prefix| self.by_context.get(&prefix.hash()));
        seen.or_else(|| self.by_prompt.get(&prompt_hash(input))).copied()
    }

    fn spare_name(&self) -> String {
        (self.by_prompt.len()..)
            .map(|number| if number == 1 { "agent".to_owned() } else { format!("agent {number}") })
            .find(|name| !self.by_name.contains_key(name))
            .unwrap_or_default()
    }
}

fn prompt_hash(input: &Context) -> ContentHash {
    let first = input.truncated(1);
    first.last().filter(|it| it.role.is_prompt()).map(|it| it.meaning()).unwrap_or_default()
}
