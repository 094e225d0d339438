//! A context that fills its window is summarised. The task and the open items are kept whole.

use loopscope_trace::{Compaction, Purpose};
use serde_json::Value;

use crate::events;
use crate::file::Agent;
use crate::run::{Flow, PlannedCall, Runner};
use crate::state::LoopState;
use crate::tools::board::{self, Status};

const REQUEST: &str = "Your context is nearly full. Summarise your work so far for yourself: what \
    is settled, what failed and why, and what is still to do. Keep names, numbers and paths exact.";

impl Runner<'_> {
    pub(crate) fn needs_compaction(&self, agent: &Agent) -> bool {
        let Some(share) = self.spec.guards.compact else { return false };
        let agent_state = &self.state.agents[&agent.name];
        let mut counter = agent.token_counter();
        let schemas = counter.text(&Value::from(self.offered(agent)).to_string());
        let tokens = (counter.context(&agent_state.prompt()) + schemas) as f64;
        let window = agent.window_in(self.journal.prices());
        agent_state.has_history() && window.is_some_and(|window| tokens >= share * window as f64)
    }

    pub(crate) async fn compact(&mut self, agent: &Agent) -> Flow {
        let mut agent_state = self.state.agents[&agent.name].clone();
        let mut counter = agent.token_counter();
        let tokens_before = Some(counter.context(&agent_state.prompt()));
        let call =
            PlannedCall::by(agent, agent_state.history_with(REQUEST)).purpose(Purpose::Compact);
        let (id, reply) = self.call_model(call).await?;
        let (summary, open_items) = (reply.text().trim().to_owned(), open_items(&self.state));
        agent_state.compact(&summary, &open_items);
        let tokens_after = Some(counter.context(&agent_state.prompt()));
        let compaction = Compaction { tokens_before, tokens_after, summary: Some(summary) };
        let event = events::draft(compaction)
            .by(&agent.name)
            .marked(|marks| marks.open_items = Some(open_items));
        self.record_from(&id, [event]);
        Ok(())
    }
}

fn open_items(state: &LoopState) -> String {
    let cards = board::cards(state);
    let tasks = cards.iter().filter(|(_, card)| card.status != Status::Done).map(|(id, card)| {
        let owner = card.task.owner.as_deref().unwrap_or("nobody");
        format!(
            "- Task `{id}`, owned by {owner}: {} (done when: {})",
            card.task.title, card.task.acceptance
        )
    });
    let disputes = state.disputes.iter().map(|it| format!("- `{}` is in dispute.", it.subject));
    let replies = state.awaited.iter().map(|it| format!("- {} owes {} a reply.", it.to, it.from));
    let points = state.open_problems.iter().map(|point| format!("- The verifier says: {point}"));
    tasks.chain(disputes).chain(replies).chain(points).collect::<Vec<_>>().join("\n")
}
