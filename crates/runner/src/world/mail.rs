//! Messages: who hears one, who has to answer it, and the disputes that some of them open.

use loopscope_trace::{AgentMessage, Event, USER, json};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::World;
use crate::events::{self, intent};
use crate::file::Order;

/// A message whose sender wants an answer by the end of a round.
#[derive(Clone, Debug)]
pub(crate) struct Awaited {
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
    pub claimant: Side,
    pub against: String,
    pub respondent: Option<Side>,
    /// An arbiter has heard it and could not decide.
    pub was_heard: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Side {
    pub agent: String,
    pub position: String,
    /// What the key should hold.
    pub value: Option<Value>,
    pub source: Option<String>,
    pub evidence: Option<String>,
}

impl World {
    pub(super) fn deliver(&mut self, event: &Event, message: &AgentMessage) {
        let from = event.agent.as_deref().unwrap_or(USER);
        let to = events::names(message.to.as_ref());
        let kind = message.intent.as_deref().unwrap_or(intent::INFORM);
        let text = json::display(&message.payload).into_owned();
        match kind {
            intent::TASK | intent::INPUT => return self.hand_out(event, text),
            intent::ANSWER => {
                return self.answers.extend(event.marks.question.clone().map(|key| (key, text)));
            }
            intent::DELEGATE => return self.start_subagent(&to, text),
            intent::DENIAL => return,
            intent::DISPUTE => self.take_side(event, from, &to, &message.payload),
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
            let Some(mind) = self.minds.get_mut(&agent.name) else { continue };
            if agent.name == from {
                mind.askers.retain(|asker| !to.contains(&asker.as_str()));
            } else if to.contains(&agent.name.as_str()) {
                mind.inbox.push(format!("[{from}, {kind}] {text}"));
                mind.is_called |= kind != intent::INFORM;
                if ![intent::INFORM, intent::REPLY].contains(&kind) {
                    mind.askers.insert(from.into());
                }
            } else if agent.observer || supervisor == Some(&agent.name) {
                mind.inbox.push(format!("[{from} to {}, {kind}] {text}", to.join(", ")));
            }
        }
    }

    fn hand_out(&mut self, event: &Event, text: String) {
        let name = event.marks.name.as_deref().unwrap_or(intent::TASK);
        let shown = match &event.marks.source {
            Some(source) => format!("[input `{name}`, from {source}]\n{text}"),
            None => text.clone(),
        };
        for agent in self.spec.team() {
            let Some(mind) = self.minds.get_mut(&agent.name) else { continue };
            mind.opening.push(shown.clone());
            mind.inbox.push(shown.clone());
            mind.is_called = self.spec.order != Order::Coordinator;
        }
        self.given.insert(name.into(), (event.id.clone(), text));
    }

    fn start_subagent(&mut self, to: &[&str], task: String) {
        let Some(&name) = to.first() else { return };
        if let Some(mind) = self.minds.get_mut(name) {
            *mind = mind.clean();
            (mind.opening, mind.inbox) = (vec![task.clone()], vec![task]);
            self.acting.push(name.into());
        }
    }

    fn note_timeouts(&mut self, event: &Event, from: &str, to: &[&str], message: &AgentMessage) {
        self.awaited.retain(|it| !(it.to == from && to.contains(&it.from.as_str())));
        let rounds = message.timeout.as_ref().and_then(|timeout| json::count(&timeout["rounds"]));
        let Some(rounds) = rounds.and_then(|rounds| u32::try_from(rounds).ok()) else { return };
        let due = self.open_round().saturating_add(rounds);
        let awaited =
            |to: &&str| Awaited { id: event.id.clone(), from: from.into(), to: (*to).into(), due };
        self.awaited.extend(to.iter().map(awaited));
    }

    fn take_side(&mut self, event: &Event, from: &str, to: &[&str], payload: &Value) {
        let side = Side { agent: from.into(), ..Side::deserialize(payload).unwrap_or_default() };
        let subject = payload["subject"].as_str().unwrap_or_default();
        let opened_in = self.open_round();
        match self.disputes.iter_mut().find(|dispute| dispute.subject == subject) {
            Some(dispute) if dispute.against == from => dispute.respondent = Some(side),
            Some(dispute) => dispute.claimant = side,
            None => self.disputes.push(Dispute {
                id: event.id.clone(),
                subject: subject.into(),
                opened_in,
                claimant: side,
                against: to.first().copied().unwrap_or_default().into(),
                respondent: None,
                was_heard: false,
            }),
        }
    }

    /// The dispute that freezes a key or a task, if one does.
    pub fn dispute_over(&self, subject: &str) -> Option<&Dispute> {
        self.disputes.iter().find(|dispute| dispute.subject == subject)
    }
}
