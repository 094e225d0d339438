//! Finds escalations: events that pass a decision to an arbiter or a person.

use loopscope_trace::{ArbitrationLevel, Body, ErrorKind, EscalationSource, Event};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::agents::{Activity, Actor, AgentId};

/// A recorded arbitration, or an event from which one is inferred.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, TS)]
pub struct Escalation {
    pub level: ArbitrationLevel,
    /// Whether we inferred it, because the source has no arbitration events.
    pub derived: bool,
}

/// Arbitrations by level. Those that a rule settled are not escalations.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, TS)]
pub struct EscalationLevels {
    pub rule: u32,
    pub arbiter: u32,
    pub human: u32,
    /// How many of the escalations were inferred.
    pub derived: u32,
}

impl EscalationLevels {
    pub fn escalations(&self) -> u32 {
        self.arbiter + self.human
    }

    pub(crate) fn count(&mut self, escalation: Escalation) {
        match escalation.level {
            ArbitrationLevel::Rule => return self.rule += 1,
            ArbitrationLevel::Arbiter => self.arbiter += 1,
            ArbitrationLevel::Human => self.human += 1,
        }
        self.derived += u32::from(escalation.derived);
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct EscalationReader {
    /// Whether the source can show escalations, so that seeing none means there were none.
    pub observable: bool,
    derives: bool,
    arbiters: Vec<String>,
    last_worker: Option<AgentId>,
}

impl EscalationReader {
    pub fn new(source: EscalationSource, arbiters: &[String]) -> Self {
        Self {
            observable: source != EscalationSource::Unknown || !arbiters.is_empty(),
            derives: source != EscalationSource::Recorded,
            arbiters: arbiters.to_vec(),
            last_worker: None,
        }
    }

    pub fn read(&mut self, event: &Event, actor: Actor) -> Option<Escalation> {
        let begins_turn = actor.activity.is_work() && self.last_worker != actor.agent;
        if actor.activity.is_work() || actor.activity == Activity::UserMessage {
            self.last_worker = actor.agent;
        }
        let derived = |level| Escalation { level, derived: true };
        let is_arbiter = |name: &String| self.arbiters.contains(name);
        let escalation = match &event.body {
            Body::Arbitration(it) => Escalation { level: it.level, derived: event.derived },
            _ if self.derives && involves_person(event) => derived(ArbitrationLevel::Human),
            Body::ToolCall(call) if is_arbiter(&call.tool) => derived(ArbitrationLevel::Arbiter),
            _ if begins_turn && event.agent.as_ref().is_some_and(is_arbiter) => {
                derived(ArbitrationLevel::Arbiter)
            }
            _ => return None,
        };
        self.observable = true;
        Some(escalation)
    }
}

fn involves_person(event: &Event) -> bool {
    match &event.body {
        Body::ToolCall(call) => {
            call.error_kind == Some(ErrorKind::Denied) || hands_over(&call.tool)
        }
        Body::Message(message) => message.intent.as_deref() == Some("interrupt"),
        _ => false,
    }
}

/// Whether a tool's name says that it hands the task to a person.
pub(crate) fn hands_over(tool: &str) -> bool {
    let letters = tool.chars().filter(char::is_ascii_alphabetic);
    let name: String = letters.map(|letter| letter.to_ascii_lowercase()).collect();
    let has = |words: &[&str]| words.iter().any(|word| name.contains(word));
    let passes_on = has(&["transfer", "handoff", "handover", "escalat", "ask", "request"]);
    let person = has(&["human", "liveagent"]) && !has(&["humanresource", "humanread", "humanize"]);
    person && passes_on
        || name.starts_with("escalate")
        || matches!(name.as_str(), "human" | "humaninput" | "humanassistance" | "humanapproval")
}
