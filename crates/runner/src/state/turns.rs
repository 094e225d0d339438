//! Decides the runner's next action from the state.

use super::{AwaitedReply, Dispute, LoopState, PendingCall};
use crate::file::{Agent, Order};

const ROUNDS_BETWEEN_SUPERVISIONS: u32 = 3;

#[derive(Clone, Debug)]
pub(crate) enum Action {
    /// Deliver the task, and take snapshot 0.
    Start,
    CallModel(Agent),
    CallTool(Agent, PendingCall),
    /// A subagent is done, and its summary answers the call of this agent.
    Return {
        to: Agent,
        pending: PendingCall,
        from: String,
    },
    Arbitrate(Dispute),
    TimeOut(AwaitedReply),
    Verify,
    CloseRound,
    /// The last round ended the run.
    Conclude,
}

impl LoopState {
    pub fn next_action(&self) -> Action {
        if self.closed.is_none() {
            return Action::Start;
        }
        if !self.round.has_work && self.is_over() {
            return Action::Conclude;
        }
        if let Some(step) = self.action_in_turn() {
            return step;
        }
        if let Some(agent) = self.next_agent().filter(|_| self.round.claim.is_none()) {
            return Action::CallModel(agent.clone());
        }
        // If the run is about to end, settle disputes now and do not wait for the other party.
        let is_last_chance = self.is_quiet() || self.round.claim.is_some();
        let round = self.open_round();
        let is_ready =
            |it: &&Dispute| is_last_chance || it.respondent.is_some() || it.opened_in < round;
        if let Some(dispute) = self.disputes.iter().find(is_ready) {
            return Action::Arbitrate(dispute.clone());
        }
        if let Some(awaited) = self.awaited.iter().find(|it| it.due <= round || self.is_quiet()) {
            return Action::TimeOut(awaited.clone());
        }
        let is_due = |every_round| every_round || self.round.claim == Some(true) || self.is_quiet();
        match &self.spec.verifier {
            Some(verifier) if self.round.passed.is_none() && is_due(verifier.every_round) => {
                Action::Verify
            }
            _ => Action::CloseRound,
        }
    }

    fn action_in_turn(&self) -> Option<Action> {
        let (name, callers) = self.active_agents.split_last()?;
        let agent = self.spec.agent(name)?.clone();
        if let Some(pending) = self.agents.get(name)?.pending.front() {
            return Some(Action::CallTool(agent, pending.clone()));
        }
        match callers.last().filter(|_| self.has_ended_turn(name)) {
            Some(caller) => Some(Action::Return {
                to: self.spec.agent(caller)?.clone(),
                pending: self.agents.get(caller)?.pending.front()?.clone(),
                from: name.clone(),
            }),
            None => Some(Action::CallModel(agent)),
        }
    }

    fn has_ended_turn(&self, name: &str) -> bool {
        self.agents.get(name).zip(self.spec.agent(name)).is_some_and(|(agent_state, agent)| {
            agent_state.pending.is_empty()
                && (agent_state.is_done || agent_state.steps >= self.spec.steps_of(agent))
        })
    }

    pub(super) fn settle_turn(&mut self) {
        let [name] = self.active_agents.as_slice() else { return };
        if self.has_ended_turn(name) {
            if let Some(agent_state) = self.agents.get_mut(name) {
                // An agent that ran out of steps has not seen its last results, so it needs another turn.
                agent_state.needs_turn |= !agent_state.is_done;
                (agent_state.steps, agent_state.is_done) = (0, false);
            }
            self.round.had_turn.extend(self.active_agents.pop());
        }
    }

    fn next_agent(&self) -> Option<&Agent> {
        let spec = &self.spec;
        let mut waiting = spec.team().filter(|agent| !self.round.had_turn.contains(&agent.name));
        let is_lead = |agent: &&Agent| spec.lead() == Some(&agent.name);
        let has_cause = |agent: &&Agent| {
            let agent_state = self.agents.get(&agent.name);
            agent_state.is_some_and(|it| it.needs_turn || agent.observer && !it.inbox.is_empty())
        };
        match spec.order {
            Order::RoundRobin => waiting.next(),
            Order::Pipeline => {
                spec.team().nth(self.stages.len()).filter(|_| self.round.had_turn.is_empty())
            }
            Order::Coordinator if self.round.had_turn.is_empty() => waiting.find(is_lead),
            Order::Coordinator | Order::Peers => waiting.find(has_cause),
            Order::Supervised => {
                let every = spec.supervise_every.unwrap_or(ROUNDS_BETWEEN_SUPERVISIONS);
                let (lead, peers): (Vec<_>, Vec<_>) = waiting.partition(is_lead);
                let steps_in = self.open_round().is_multiple_of(every);
                let peer = peers.into_iter().find(has_cause).filter(|_| !lead.is_empty());
                peer.or(lead.into_iter().find(|lead| steps_in || self.is_asked(lead)))
            }
        }
    }

    fn is_asked(&self, agent: &Agent) -> bool {
        self.agents.get(&agent.name).is_some_and(|it| it.needs_turn && !it.awaited_by.is_empty())
    }

    /// Whether peers have nothing left to answer.
    pub fn is_quiet(&self) -> bool {
        let is_idle = |agent: &Agent| match self.spec.lead() == Some(&agent.name) {
            true => !self.is_asked(agent),
            false => self.agents.get(&agent.name).is_none_or(|agent_state| !agent_state.needs_turn),
        };
        matches!(self.spec.order, Order::Peers | Order::Supervised)
            && self.spec.team().filter(|agent| !agent.observer).all(is_idle)
    }

    /// The first stage that failed and is not optional.
    pub fn failed_stage(&self) -> Option<&Agent> {
        let mut stages = self.spec.team().zip(&self.stages);
        stages.find(|(agent, succeeded)| !**succeeded && !agent.optional).map(|(agent, _)| agent)
    }

    fn is_over(&self) -> bool {
        if self.spec.order == Order::Pipeline {
            return self.failed_stage().is_some() || self.stages.len() >= self.spec.team().count();
        }
        let ends_run = |done: bool| !done || self.spec.verifier.is_none();
        self.previous.passed == Some(true)
            || self.previous.claim.is_some_and(ends_run)
            || self.is_quiet()
    }
}
