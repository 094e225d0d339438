//! Everything that a loop knows, as a fold over its events.
//!
//! Nothing else carries state from one step to the next. A fork and a resume therefore need only
//! the events, and cannot differ from the run that wrote them.

mod calls;
mod mail;
mod mind;
mod state;
mod turns;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub(crate) use calls::Finished;
use loopscope_trace::{
    Arbitration, Body, Event, ModelCall, Purpose, Reminder, ReminderKind, Verification, json,
};
pub(crate) use mail::{Awaited, Dispute, Side};
pub(crate) use mind::{Mind, Pending};
pub(crate) use state::{Entry, SharedState};
pub(crate) use turns::Step;

use crate::file::{Order, Spec};
use crate::workspace::{self, Files};

pub(crate) struct World {
    pub spec: Arc<Spec>,
    /// The last round that has its snapshot.
    pub closed: Option<u32>,
    pub round: Round,
    pub state: SharedState,
    /// The files that the loop file or the run wrote or removed.
    pub files: Files,
    /// Tool results that were too large for a prompt, by path.
    pub spilled: BTreeMap<String, String>,
    pub minds: BTreeMap<String, Mind>,
    /// The agent whose turn it is, and after it the subagents that it waits for.
    pub acting: Vec<String>,
    /// The task and the inputs, by name: the event that holds each, and its text.
    pub given: BTreeMap<String, (String, String)>,
    pub finished_calls: Vec<Finished>,
    /// How many calls were finished when a file or a key last changed.
    pub calls_at_last_change: usize,
    pub awaited: Vec<Awaited>,
    pub disputes: Vec<Dispute>,
    pub asked: BTreeSet<String>,
    pub answers: BTreeMap<String, String>,
    /// Whether each finished stage of a pipeline succeeded.
    pub stages: Vec<bool>,
    /// The last thing that an agent offered as the result, or else said.
    pub result: Option<String>,
    pub best: Option<Best>,
    /// What the last check said is wrong.
    pub open_points: Vec<String>,
    /// The files that the last check relied on, and that had been changed.
    pub tampered: Vec<String>,
    pub consulted_in: u32,
    /// What the last closed round came to.
    pub previous: Round,
}

/// What has happened in one round.
#[derive(Clone, Debug, Default)]
pub(crate) struct Round {
    pub has_work: bool,
    pub had_turn: BTreeSet<String>,
    /// An agent says that the task is done, or with `false` that it cannot be.
    pub claim: Option<bool>,
    pub stage_succeeded: bool,
    pub passed: Option<bool>,
}

/// The round with the highest score.
#[derive(Clone, Debug)]
pub(crate) struct Best {
    pub round: u32,
    pub score: f64,
    pub result: Option<String>,
    pub files: Files,
}

impl World {
    pub fn new(spec: Arc<Spec>) -> Self {
        let minds = spec.agents.iter().map(|it| (it.name.clone(), Mind::new(&spec, it))).collect();
        Self {
            spec,
            minds,
            closed: None,
            round: Round::default(),
            state: SharedState::default(),
            files: Files::new(),
            spilled: BTreeMap::new(),
            acting: Vec::new(),
            given: BTreeMap::new(),
            finished_calls: Vec::new(),
            calls_at_last_change: 0,
            awaited: Vec::new(),
            disputes: Vec::new(),
            asked: BTreeSet::new(),
            answers: BTreeMap::new(),
            stages: Vec::new(),
            result: None,
            best: None,
            open_points: Vec::new(),
            tampered: Vec::new(),
            consulted_in: 0,
            previous: Round::default(),
        }
    }

    /// The round that is under way, or about to be.
    pub fn open_round(&self) -> u32 {
        self.closed.map_or(0, |closed| closed + 1)
    }

    pub fn apply(&mut self, event: &Event) {
        let agent = event.agent.as_deref().unwrap_or_default();
        self.round.has_work |= event.round == Some(self.open_round());
        match &event.body {
            Body::Message(message) => self.deliver(event, message),
            Body::ModelCall(call) if !event.marks.unfinished => self.take_reply(agent, event, call),
            Body::ToolCall(call) => self.take_result(agent, event, call),
            Body::StateRead(read) => self.state.note_read(agent, &read.key),
            Body::StateWrite(write) if write.rejected.is_none() => {
                self.state.put(event, write);
                if let Some(path) = write.key.strip_prefix(workspace::KEY_PREFIX) {
                    self.files.insert(path.into(), workspace::File::read(event, &write.value));
                }
                if !write.key.starts_with(crate::tools::board::KEY_PREFIX) {
                    self.calls_at_last_change = self.finished_calls.len();
                }
            }
            Body::Snapshot(_) if !event.marks.partial => self.close_round(),
            Body::Arbitration(arbitration) => self.take_ruling(event, arbitration),
            Body::Verification(check) => self.take_check(event, check),
            Body::Compaction(compaction) => {
                if let Some(mind) = self.minds.get_mut(agent) {
                    let summary = compaction.summary.as_deref().unwrap_or_default();
                    mind.compact(summary, event.marks.open_items.as_deref().unwrap_or_default());
                }
            }
            Body::Reminder(reminder) => self.remind(event, reminder),
            Body::Question(question) => _ = self.asked.insert(question.key.clone()),
            Body::ToolStarted(_) => self.note_start(agent),
            _ => {}
        }
    }

    fn take_reply(&mut self, agent: &str, event: &Event, call: &ModelCall) {
        let (Some(mind), Some(output)) = (self.minds.get_mut(agent), &call.output) else { return };
        match event.marks.purpose {
            None => {
                mind.take_step(event, call.model.as_deref(), output);
                if self.acting.is_empty() {
                    self.acting.push(agent.into());
                }
                self.settle_turn();
            }
            Some(Purpose::WeighAdvice | Purpose::WrapUp) => {
                mind.take_aside(call.model.as_deref(), output);
            }
            Some(_) => {}
        }
    }

    fn remind(&mut self, event: &Event, reminder: &Reminder) {
        let round = self.open_round();
        for name in reminder.recipients() {
            let Some(mind) = self.minds.get_mut(name) else { continue };
            mind.inbox.push(reminder.text.clone());
            match reminder.kind {
                ReminderKind::NorthStar => mind.oriented_in = Some(round),
                ReminderKind::Brake => {
                    mind.owed = reminder.then.map(|then| (then, reminder.text.clone()))
                }
                ReminderKind::Escalate => mind.owed = None,
                ReminderKind::Consult | ReminderKind::Reframe => {
                    mind.owed = None;
                    mind.must_weigh_advice = true;
                    mind.cleared_tools.extend(mind.held.take().map(|held| held.name));
                    self.consulted_in = round;
                }
                ReminderKind::Timeout | ReminderKind::Pause | ReminderKind::Arbitration => {
                    mind.is_called = true
                }
            }
        }
        self.awaited.retain(|awaited| !event.sources.contains(&awaited.id));
    }

    fn take_ruling(&mut self, event: &Event, arbitration: &Arbitration) {
        let is_meant = |dispute: &Dispute| event.sources.contains(&dispute.id);
        if arbitration.verdict.is_some() {
            self.disputes.retain(|dispute| !is_meant(dispute));
        }
        self.disputes.iter_mut().filter(|it| is_meant(it)).for_each(|it| it.was_heard = true);
    }

    fn take_check(&mut self, event: &Event, check: &Verification) {
        let blocking = check.problems.iter().filter(|problem| problem.blocking != Some(false));
        self.open_points = blocking.map(|problem| problem.text.clone()).collect();
        self.tampered = event.marks.tampered.clone().unwrap_or_default();
        let passed = check.passed == Some(true);
        self.round.passed = Some(passed);
        let is_better = |score: &f64| self.best.as_ref().is_none_or(|best| *score > best.score);
        if let Some(score) = check.score.filter(is_better) {
            let (result, files) = (self.result.clone(), self.files.clone());
            self.best = Some(Best { round: self.open_round(), score, result, files });
        }
        if passed {
            return;
        }
        let mut feedback = String::from("[verifier] The check failed.");
        feedback.extend(check.score.map(|score| format!(" Score: {score}.")));
        feedback.extend(check.detail.as_ref().map(|it| format!("\n{}", json::display(it))));
        feedback.extend(self.open_points.iter().map(|point| format!("\n- {point}")));
        let coordinator = self.spec.lead().filter(|_| self.spec.order == Order::Coordinator);
        for agent in self.spec.team().filter(|it| coordinator.is_none_or(|lead| lead == it.name)) {
            if let Some(mind) = self.minds.get_mut(&agent.name) {
                mind.inbox.push(feedback.clone());
                mind.is_called = true;
            }
        }
    }

    fn close_round(&mut self) {
        if self.spec.order == Order::Pipeline && self.closed.is_some() {
            self.stages.push(self.round.stage_succeeded);
        }
        self.closed = Some(self.open_round());
        self.previous = std::mem::take(&mut self.round);
    }
}
