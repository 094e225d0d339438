//! Other models and a fresh instance of the agent's own model advise it. It then weighs the advice.

use loopscope_replay::guidance::{self, Counsel};
use loopscope_trace::{ChatMessage, Context, FollowUp, Purpose, ReminderKind, Role, truncate};

use crate::events;
use crate::file::Agent;
use crate::run::{Flow, PlannedCall, Runner};

const ADVISER: &str = "You advise an agent. Say briefly and concretely what you would do, and why.";
/// How much of the agent's conversation advisers read, from its end.
const RECENT_MESSAGES: usize = 12;
const LONGEST_MESSAGE_CHARS: usize = 1500;

impl Runner<'_> {
    /// Why the agent should take advice now, and of which kind, if it should.
    pub(crate) fn reason_to_consult(&mut self, agent: &Agent) -> Option<(Counsel, String)> {
        let (agent_state, guards) = (&self.state.agents[&agent.name], &self.spec.guards);
        if let Some(held) = &agent_state.held {
            let cause = format!("The next call cannot be undone: {} {}", held.name, held.arguments);
            return Some((Counsel::Consult, cause));
        }
        let stall = guidance::Stall::of(self.journal.analysis(), self.state.closed?);
        if let Some((_, cause)) =
            agent_state.follow_up.as_ref().filter(|(action, _)| *action == FollowUp::Consult)
        {
            return Some((stall.counsel(guards.reframe), cause.clone()));
        }
        let stall_rounds = guidance::stall_rounds(guards.consult, guards.reframe)?;
        let is_due = stall.rounds >= stall_rounds
            && self.state.open_round() >= self.state.consulted_in + stall_rounds
            && !agent.on_call
            && !agent.observer;
        is_due.then(|| (stall.counsel(guards.reframe), stall.to_string()))
    }

    pub(crate) async fn consult(&mut self, agent: &Agent, counsel: Counsel, cause: &str) -> Flow {
        let agent_state = &self.state.agents[&agent.name];
        let mut brief = agent_state.instructions.join("\n\n");
        if counsel == Counsel::Consult {
            let prompt = agent_state.prompt();
            let recent = prompt.messages_from(prompt.len().saturating_sub(RECENT_MESSAGES));
            let lines = recent.into_iter().filter(|it| !it.role.is_prompt()).map(|it| line(it));
            let history = lines.collect::<Vec<_>>().join("\n");
            brief.push_str(&format!("\n\nWhat the agent did last:\n{history}\n\n{cause}"));
        }
        let input: Context = [(Role::System, ADVISER), (Role::User, brief.as_str())]
            .into_iter()
            .map(|(role, text)| ChatMessage::new(role, text))
            .collect();
        let others = self.spec.guards.advisers.iter().enumerate();
        let others = others.map(|(index, model)| (format!("adviser {}", index + 1), model));
        let advisers: Vec<_> =
            others.chain([(format!("{} (clean)", agent.name), &agent.model)]).collect();
        let call = |(name, model): &(String, &String)| {
            PlannedCall::new(name, model, input.clone()).purpose(Purpose::Advise).under(&agent.name)
        };
        let names: Vec<String> = advisers.iter().map(|(name, _)| name.clone()).collect();
        let replies = self.call_models(advisers.iter().map(call).collect()).await?;
        let mut text = format!("[{}] {cause}", counsel.name());
        let mut sources = Vec::new();
        for (name, reply) in names.iter().zip(replies) {
            match reply {
                Ok((id, advice)) => {
                    text.push_str(&format!("\n\n{name} says:\n{}", advice.text().trim()));
                    sources.push(id);
                }
                Err(_) => text.push_str(&format!("\n\n{name} could not be reached.")),
            }
        }
        text.push_str(&format!("\n\n{}", guidance::WEIGH_ADVICE));
        let kind = match counsel {
            Counsel::Consult => ReminderKind::Consult,
            Counsel::Reframe => ReminderKind::Reframe,
        };
        let reminder = events::reminder(kind, &agent.name, text);
        self.record([loopscope_trace::Event { sources, ..reminder }]);
        Ok(())
    }

    /// A call without tools, so that the agent must respond to the advice before it acts.
    pub(crate) async fn weigh_advice(&mut self, agent: &Agent) -> Flow {
        let input = self.state.agents[&agent.name].prompt();
        self.call_model(PlannedCall::by(agent, input).purpose(Purpose::WeighAdvice)).await.map(drop)
    }
}

fn line(message: &ChatMessage) -> String {
    let speaker = match message.role {
        Role::Assistant => "agent",
        Role::Tool => "result",
        _ => "told",
    };
    let calls = message.tool_calls.iter().map(|call| format!(" {} {}", call.name, call.arguments));
    let text: String = std::iter::once(message.text().into_owned()).chain(calls).collect();
    format!("{speaker}: {}", truncate(&text, LONGEST_MESSAGE_CHARS))
}
