//! An agent's model call, and the brakes and guards that come before it.

use loopscope_replay::{Abilities, Ending, Permit};
use loopscope_trace::{
    End, Event, FollowUp, ModelCall, Purpose, Recipients, Reminder, ReminderKind, USER,
};

use super::{Flow, Halt, PlannedCall, Runner};
use crate::events::{self, intent};
use crate::file::Agent;
use crate::tools::messaging;

impl Runner<'_> {
    /// Makes the one call that is due: a guard's, or else the agent's next step.
    pub(super) async fn speak(&mut self, agent: &Agent) -> Flow {
        self.pass_brakes(&agent.name).await?;
        let agent_state = &self.state.agents[&agent.name];
        if let Some((_, cause)) =
            agent_state.follow_up.clone().filter(|(action, _)| *action == FollowUp::Escalate)
        {
            return self.escalate(agent, &cause).await;
        }
        if self.needs_compaction(agent) {
            return self.compact(agent).await;
        }
        if agent_state.must_weigh_advice {
            return self.weigh_advice(agent).await;
        }
        if let Some((counsel, cause)) = self.reason_to_consult(agent) {
            return self.consult(agent, counsel, &cause).await;
        }
        self.show_north_star(agent);
        let input = self.state.agents[&agent.name].prompt();
        let (id, reply) =
            self.call_model(PlannedCall::by(agent, input).offering(self.offered(agent))).await?;
        if reply.tool_calls.is_empty() {
            let message = messaging::reply(&self.state, agent, reply.text().trim());
            self.record_from(&id, message.map(|it| it.marked(|marks| marks.is_reply = true)));
        }
        Ok(())
    }

    /// Asks the brakes whether `caller` may call a model, and does what a tripped one calls for.
    pub(crate) async fn pass_brakes(&mut self, caller: &str) -> Flow {
        let call = self.journal.event(ModelCall::default()).by(caller);
        let call = Event { round: Some(self.state.open_round()), ..call };
        let permit =
            self.journal.before_call(&call, Abilities { can_resume: true, has_guards: true }).await;
        self.catch_up();
        let Permit { reminder: Some(text), follow_up, end } = permit? else { return Ok(()) };
        if let Some(end) = end {
            return self.wrap_up(caller, text, end).await;
        }
        let to = self.responsible_agent(caller).map(|agent| Recipients::One(agent.name));
        self.record([events::draft(Reminder {
            kind: ReminderKind::Brake,
            to,
            text,
            then: follow_up,
        })]);
        Ok(())
    }

    /// The agent that answers for `caller`, which may be a verifier, an arbiter or a subagent.
    fn responsible_agent(&self, caller: &str) -> Option<Agent> {
        let workers = || self.spec.team().filter(|agent| !agent.observer);
        let mut choices =
            [caller].into_iter().chain(self.state.active_agents.first().map(String::as_str));
        let named = choices.find_map(|name| workers().find(|agent| agent.name == name));
        named.or_else(|| workers().next()).cloned()
    }

    async fn wrap_up(&mut self, caller: &str, text: String, end: End) -> Flow {
        if let Some(agent) = self.responsible_agent(caller) {
            let mut agent_state = self.state.agents[&agent.name].clone();
            while agent_state.apply_result("Error: the run was stopped.", true).is_some() {}
            agent_state.inbox.push(text);
            let (id, reply) = self
                .call_model(PlannedCall::by(&agent, agent_state.prompt()).purpose(Purpose::WrapUp))
                .await?;
            let said = Some(reply.text().trim().to_owned()).filter(|said| !said.is_empty());
            let message = said.map(|said| events::message(&agent.name, USER, intent::RESULT, said));
            let message =
                message.map(|it| it.marked(|marks| marks.purpose = Some(Purpose::WrapUp)));
            self.record_from(&id, message);
        }
        Err(Halt::Ending(Ending::Done(end)))
    }
}
