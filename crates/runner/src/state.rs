//! Everything that a loop knows, as a fold over its events.
//!
//! Nothing else carries state from one step to the next. A fork and a resume therefore need only
//! the events, and cannot differ from the run that wrote them.

mod agent;
mod calls;
mod messages;
mod shared;
mod turns;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub(crate) use agent::{AgentState, PendingCall};
pub(crate) use calls::FinishedCall;
use loopscope_trace::{
    Arbitration, Body, Event, ModelCall, Purpose, Reminder, ReminderKind, Verification, json,
};
pub(crate) use messages::{AwaitedReply, Dispute, Party};
pub(crate) use shared::{SharedEntry, SharedState};
pub(crate) use turns::Action;

use crate::file::{LoopSpec, Order};
use crate::workspace::{self, Files};

pub(crate) struct LoopState {
    pub spec: Arc<LoopSpec>,
    /// The last round that has its snapshot.
    pub closed: Option<u32>,
    pub round: RoundState,
    pub shared: SharedState,
    /// The files that the loop file or the run wrote or removed.
    pub files: Files,
    /// Tool results that were too large for a prompt, by path.
    pub spilled: BTreeMap<String, String>,
    pub agents: BTreeMap<String, AgentState>,
    /// The agent whose turn it is, followed by the subagents that it is waiting for.
    pub active_agents: Vec<String>,
    /// The task and the inputs, by name: the event that holds each, and its text.
    pub inputs: BTreeMap<String, (String, String)>,
    pub finished_calls: Vec<FinishedCall>,
    /// How many calls were finished when a file or a key last changed.
    pub calls_at_last_change: usize,
    pub awaited: Vec<AwaitedReply>,
    pub disputes: Vec<Dispute>,
    /// The keys of the questions to a person.
    pub asked: BTreeSet<String>,
    pub answers: BTreeMap<String, String>,
    /// Whether each finished stage of a pipeline succeeded.
    pub stages: Vec<bool>,
    /// The last thing that an agent offered as the result, or else said.
    pub result: Option<String>,
    pub best: Option<BestRound>,
    /// The blocking problems of the last check.
    pub open_problems: Vec<String>,
    /// The files that the last check relied on, and that had been changed.
    pub tampered: Vec<String>,
    /// The last round in which an agent was given advice.
    pub consulted_in: u32,
    /// The last closed round.
    pub previous: RoundState,
}

/// What has happened in one round.
#[derive(Clone, Debug, Default)]
pub(crate) struct RoundState {
    pub has_work: bool,
    pub had_turn: BTreeSet<String>,
    /// `true` if an agent says that the task is done, and `false` if one gave up.
    pub claim: Option<bool>,
    pub stage_succeeded: bool,
    pub passed: Option<bool>,
}

/// The round with the highest score.
#[derive(Clone, Debug)]
pub(crate) struct BestRound {
    pub round: u32,
    pub score: f64,
    pub result: Option<String>,
    pub files: Files,
}

impl LoopState {
    pub fn new(spec: Arc<LoopSpec>) -> Self {
        let agents =
            spec.agents.iter().map(|it| (it.name.clone(), AgentState::new(&spec, it))).collect();
        Self {
            spec,
            agents,
            closed: None,
            round: RoundState::default(),
            shared: SharedState::default(),
            files: Files::new(),
            spilled: BTreeMap::new(),
            active_agents: Vec::new(),
            inputs: BTreeMap::new(),
            finished_calls: Vec::new(),
            calls_at_last_change: 0,
            awaited: Vec::new(),
            disputes: Vec::new(),
            asked: BTreeSet::new(),
            answers: BTreeMap::new(),
            stages: Vec::new(),
            result: None,
            best: None,
            open_problems: Vec::new(),
            tampered: Vec::new(),
            consulted_in: 0,
            previous: RoundState::default(),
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
            Body::ModelCall(call) if !event.marks.unfinished => {
                self.apply_reply(agent, event, call)
            }
            Body::ToolCall(call) => self.apply_result(agent, event, call),
            Body::StateRead(read) => self.shared.note_read(agent, &read.key),
            Body::StateWrite(write) if write.rejected.is_none() => {
                self.shared.put(event, write);
                if let Some(path) = write.key.strip_prefix(workspace::KEY_PREFIX) {
                    self.files.insert(path.into(), workspace::File::read(event, &write.value));
                }
                if !write.key.starts_with(crate::tools::board::KEY_PREFIX) {
                    self.calls_at_last_change = self.finished_calls.len();
                }
            }
            Body::Snapshot(_) if !event.marks.partial => self.close_round(),
            Body::Arbitration(arbitration) => self.apply_ruling(event, arbitration),
            Body::Verification(check) => self.apply_check(event, check),
            Body::Compaction(compaction) => {
                if let Some(agent_state) = self.agents.get_mut(agent) {
                    let summary = compaction.summary.as_deref().unwrap_or_default();
                    agent_state
                        .compact(summary, event.marks.open_items.as_deref().unwrap_or_default());
                }
            }
            Body::Reminder(reminder) => self.remind(event, reminder),
            Body::Question(question) => _ = self.asked.insert(question.key.clone()),
            Body::ToolStarted(_) => self.note_start(agent),
            _ => {}
        }
    }

    fn apply_reply(&mut self, agent: &str, event: &Event, call: &ModelCall) {
        let (Some(agent_state), Some(output)) = (self.agents.get_mut(agent), &call.output) else {
            return;
        };
        match event.marks.purpose {
            None => {
                agent_state.add_step(event, call.model.as_deref(), output);
                if self.active_agents.is_empty() {
                    self.active_agents.push(agent.into());
                }
                self.settle_turn();
            }
            Some(Purpose::WeighAdvice | Purpose::WrapUp) => {
                agent_state.add_reply(call.model.as_deref(), output);
            }
            Some(_) => {}
        }
    }

    fn remind(&mut self, event: &Event, reminder: &Reminder) {
        let round = self.open_round();
        for name in reminder.recipients() {
            let Some(agent_state) = self.agents.get_mut(name) else { continue };
            agent_state.inbox.push(reminder.text.clone());
            match reminder.kind {
                ReminderKind::NorthStar => agent_state.north_star_round = Some(round),
                ReminderKind::Brake => {
                    agent_state.follow_up = reminder.then.map(|then| (then, reminder.text.clone()))
                }
                ReminderKind::Escalate => agent_state.follow_up = None,
                ReminderKind::Consult | ReminderKind::Reframe => {
                    agent_state.follow_up = None;
                    agent_state.must_weigh_advice = true;
                    agent_state.advised_tools.extend(agent_state.held.take().map(|held| held.name));
                    self.consulted_in = round;
                }
                ReminderKind::Timeout | ReminderKind::Pause | ReminderKind::Arbitration => {
                    agent_state.needs_turn = true
                }
            }
        }
        self.awaited.retain(|awaited| !event.sources.contains(&awaited.id));
    }

    fn apply_ruling(&mut self, event: &Event, arbitration: &Arbitration) {
        let is_meant = |dispute: &Dispute| event.sources.contains(&dispute.id);
        if arbitration.verdict.is_some() {
            self.disputes.retain(|dispute| !is_meant(dispute));
        }
        self.disputes.iter_mut().filter(|it| is_meant(it)).for_each(|it| it.had_hearing = true);
    }

    fn apply_check(&mut self, event: &Event, check: &Verification) {
        let blocking = check.problems.iter().filter(|problem| problem.blocking != Some(false));
        self.open_problems = blocking.map(|problem| problem.text.clone()).collect();
        self.tampered = event.marks.tampered.clone().unwrap_or_default();
        let passed = check.passed == Some(true);
        self.round.passed = Some(passed);
        let is_better = |score: &f64| self.best.as_ref().is_none_or(|best| *score > best.score);
        if let Some(score) = check.score.filter(is_better) {
            let (result, files) = (self.result.clone(), self.files.clone());
            self.best = Some(BestRound { round: self.open_round(), score, result, files });
        }
        if passed {
            return;
        }
        let mut feedback = String::from("[verifier] The check failed.");
        feedback.extend(check.score.map(|score| format!(" Score: {score}.")));
        feedback.extend(check.detail.as_ref().map(|it| format!("\n{}", json::display(it))));
        feedback.extend(self.open_problems.iter().map(|point| format!("\n- {point}")));
        let coordinator = self.spec.lead().filter(|_| self.spec.order == Order::Coordinator);
        for agent in self.spec.team().filter(|it| coordinator.is_none_or(|lead| lead == it.name)) {
            if let Some(agent_state) = self.agents.get_mut(&agent.name) {
                agent_state.inbox.push(feedback.clone());
                agent_state.needs_turn = true;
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
