//! Messages: who receives one, who has to answer it, and the disputes that some of them open.

use loopscope_trace::{AgentMessage, Event, USER, json};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::LoopState;
use crate::events::{self, intent};
use crate::file::Order;

/// A message whose sender wants an answer by the end of a round.
#[derive(Clone, Debug)]
pub(crate) struct AwaitedReply {
    pub id: String,
    pub from: String,
    pub to: String,
    pub due: u32,
}

#[derive(Clone, Debug)]
pub(crate) struct Dispute {
    /// The id of the message that opened it.
    pub id: String,
    /// A key or a task, which is frozen until there is a ruling.
    pub subject: String,
    pub opened_in: u32,
    pub claimant: Party,
    pub against: String,
    pub respondent: Option<Party>,
    /// An arbiter has considered it and could not decide.
    pub had_hearing: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Party {
    pub agent: String,
    pub position: String,
    /// What the key should hold.
    pub value: Option<Value>,
    pub source: Option<String>,
    pub evidence: Option<String>,
}

impl LoopState {
    pub(super) fn deliver(&mut self, event: &Event, message: &AgentMessage) {
        let from = event.agent.as_deref().unwrap_or(USER);
        let to = events::names(message.to.as_ref());
        let kind = message.intent.as_deref().unwrap_or(intent::INFORM);
        let text = json::display(&message.payload).into_owned();
        match kind {
            intent::TASK | intent::INPUT => return self.deliver_input(event, text),
            intent::ANSWER => {
                return self.answers.extend(event.marks.question.clone().map(|key| (key, text)));
            }
            intent::DELEGATE => return self.start_subagent(&to, text),
            intent::DENIAL => return,
            intent::DISPUTE => self.add_position(event, from, &to, &message.payload),
            intent::RESULT | intent::FAILURE => {
                self.round.stage_succeeded = kind == intent::RESULT;
                self.round.claim = to.contains(&USER).then_some(kind == intent::RESULT);
            }
            _ => {}
        }
        if message.payload.is_string() && event.parent_agent.is_none() {
            let is_offered = [intent::RESULT, intent::FAILURE].contains(&kind);
            if is_offered || self.round.claim.is_none() {
                self.result = Some(text.clone());
            }
        }
        self.note_timeouts(event, from, &to, message);
        self.post(from, &to, kind, &text);
    }

    fn post(&mut self, from: &str, to: &[&str], kind: &str, text: &str) {
        let supervisor = self.spec.lead().filter(|_| self.spec.order == Order::Supervised);
        for agent in self.spec.team() {
            let Some(agent_state) = self.agents.get_mut(&agent.name) else { continue };
            if agent.name == from {
                agent_state.awaited_by.retain(|asker| !to.contains(&asker.as_str()));
            } else if to.contains(&agent.name.as_str()) {
                agent_state.inbox.push(format!("[{from}, {kind}] {text}"));
                agent_state.needs_turn |= kind != intent::INFORM;
                if ![intent::INFORM, intent::REPLY].contains(&kind) {
                    agent_state.awaited_by.insert(from.into());
                }
            } else if agent.observer || supervisor == Some(&agent.name) {
                agent_state.inbox.push(format!("[{from} to {}, {kind}] {text}", to.join(", ")));
            }
        }
    }

    fn deliver_input(&mut self, event: &Event, text: String) {
        let name = event.marks.name.as_deref().unwrap_or(intent::TASK);
        let shown = match &event.marks.source {
            Some(source) => format!("[input `{name}`, from {source}]\n{text}"),
            None => text.clone(),
        };
        for agent in self.spec.team() {
            let Some(agent_state) = self.agents.get_mut(&agent.name) else { continue };
            agent_state.instructions.push(shown.clone());
            agent_state.inbox.push(shown.clone());
            agent_state.needs_turn = self.spec.order != Order::Coordinator;
        }
        self.inputs.insert(name.into(), (event.id.clone(), text));
    }

    fn start_subagent(&mut self, to: &[&str], task: String) {
        let Some(&name) = to.first() else { return };
        if let Some(agent_state) = self.agents.get_mut(name) {
            *agent_state = agent_state.clean();
            (agent_state.instructions, agent_state.inbox) = (vec![task.clone()], vec![task]);
            self.active_agents.push(name.into());
        }
    }

    fn note_timeouts(&mut self, event: &Event, from: &str, to: &[&str], message: &AgentMessage) {
        self.awaited.retain(|it| !(it.to == from && to.contains(&it.from.as_str())));
        let rounds = message.timeout.as_ref().and_then(|timeout| json::count(&timeout["rounds"]));
        let Some(rounds) = rounds.and_then(|rounds| u32::try_from(rounds).ok()) else { return };
        let due = self.open_round().saturating_add(rounds);
        let awaited = |to: &&str| AwaitedReply {
            id: event.id.clone(),
            from: from.into(),
            to: (*to).into(),
            due,
        };
        self.awaited.extend(to.iter().map(awaited));
    }

    fn add_position(&mut self, event: &Event, from: &str, to: &[&str], payload: &Value) {
        let party = Party { agent: from.into(), ..Party::deserialize(payload).unwrap_or_default() };
        let subject = payload["subject"].as_str().unwrap_or_default();
        let opened_in = self.open_round();
        match self.disputes.iter_mut().find(|dispute| dispute.subject == subject) {
            Some(dispute) if dispute.against == from => dispute.respondent = Some(party),
            Some(dispute) => dispute.claimant = party,
            None => self.disputes.push(Dispute {
                id: event.id.clone(),
                subject: subject.into(),
                opened_in,
                claimant: party,
                against: to.first().copied().unwrap_or_default().into(),
                respondent: None,
                had_hearing: false,
            }),
        }
    }

    /// The dispute that freezes a key or a task, if one does.
    pub fn dispute_over(&self, subject: &str) -> Option<&Dispute> {
        self.disputes.iter().find(|dispute| dispute.subject == subject)
    }
}
