//! A run's agents, and which of them each event belongs to.

use std::sync::Arc;

use foldhash::HashMap;
use loopscope_trace::{Body, ContentHash, Context, Event, ModelCall};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

pub(crate) type AgentId = u32;

/// A participant that makes model calls or writes messages.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, TS)]
pub struct Agent {
    pub name: String,
    /// The agent that started it, if it is a subagent.
    pub parent: Option<String>,
}

/// What an event does, as far as rounds and brakes care.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Activity {
    Call,
    /// A model call that failed with no output and no usage. Brakes are checked before it, but it
    /// is not counted.
    FailedCall,
    Message,
    UserMessage,
    Other,
}

impl Activity {
    pub fn of(event: &Event) -> Self {
        match (&event.body, event.is_from_user()) {
            (Body::ModelCall(call), false) if failed_without_output(call) => Self::FailedCall,
            (Body::ModelCall(_), false) => Self::Call,
            (Body::Message(_), false) => Self::Message,
            (Body::Message(_), true) if !is_observation(event) => Self::UserMessage,
            _ => Self::Other,
        }
    }

    pub fn is_work(self) -> bool {
        matches!(self, Self::Call | Self::Message)
    }
}

pub(crate) fn failed_without_output(call: &ModelCall) -> bool {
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

/// Who an event is from, and what they did.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Actor {
    pub activity: Activity,
    pub agent: Option<AgentId>,
    pub by_subagent: bool,
}

/// The agents seen so far. Those without a name are told apart by their system prompts.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct AgentRegistry {
    pub agents: Arc<Vec<Agent>>,
    by_name: HashMap<String, AgentId>,
    /// Agents without a name, by the hash of their system prompt.
    by_prompt: HashMap<ContentHash, AgentId>,
    /// Contexts already seen, so that finding a prompt does not walk the whole conversation.
    by_context: HashMap<ContentHash, AgentId>,
    last_worker: Option<AgentId>,
}

impl AgentRegistry {
    /// Classifies `event` without recording it. A new agent gets the id that [`Self::register`]
    /// would give it.
    pub fn identify(&self, event: &Event) -> Actor {
        let activity = Activity::of(event);
        let can_be_new = activity.is_work() || activity == Activity::FailedCall;
        let known = match (&event.agent, &event.body) {
            (Some(name), _) => self.by_name.get(name).copied(),
            (None, Body::ModelCall(call)) => self.unnamed(&call.input),
            (None, Body::Message(_)) => self.unnamed(&Context::default()),
            (None, Body::ToolCall(_)) => self.last_worker,
            (None, _) => None,
        };
        // A subagent's message to a subagent of its own does not always have a `parent_agent`.
        let is_known_subagent = known.is_some_and(|id| self.agents[id as usize].parent.is_some());
        Actor {
            activity,
            agent: known.or(can_be_new.then_some(self.agents.len() as AgentId)),
            by_subagent: event.parent_agent.is_some()
                || activity == Activity::Message && is_known_subagent,
        }
    }

    pub fn register(&mut self, event: &Event) -> Actor {
        let actor = self.identify(event);
        let Some(id) = actor.agent else { return actor };
        let input = event.model_call().map(|call| &call.input);
        if id as usize == self.agents.len() {
            let name = event.agent.clone().unwrap_or_else(|| {
                self.by_prompt.insert(input.map(prompt_hash).unwrap_or_default(), id);
                self.unused_name()
            });
            self.by_name.insert(name.clone(), id);
            Arc::make_mut(&mut self.agents)
                .push(Agent { name, parent: event.parent_agent.clone() });
        }
        if let Some(input) = input.filter(|_| event.agent.is_none()) {
            self.by_context.insert(input.hash(), id);
        }
        if actor.activity.is_work() {
            self.last_worker = Some(id);
        }
        actor
    }

    pub fn name(&self, id: AgentId) -> &str {
        &self.agents[id as usize].name
    }

    fn unnamed(&self, input: &Context) -> Option<AgentId> {
        let seen = input.prefixes().find_map(|prefix| self.by_context.get(&prefix.hash()));
        seen.or_else(|| self.by_prompt.get(&prompt_hash(input))).copied()
    }

    fn unused_name(&self) -> String {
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
