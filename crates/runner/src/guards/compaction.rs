//! A context that fills its window is summarised. The task and the open items are kept whole.

use loopscope_trace::{Compaction, Purpose, estimate_tokens};
use serde_json::Value;

use crate::events;
use crate::file::Agent;
use crate::run::{Call, Flow, Run};
use crate::tools::board::{self, Status};
use crate::world::World;

const REQUEST: &str = "Your context is nearly full. Summarise your work so far for yourself: what \
    is settled, what failed and why, and what is still to do. Keep names, numbers and paths exact.";

impl Run<'_> {
    pub(crate) fn needs_compaction(&self, agent: &Agent) -> bool {
        let Some(share) = self.spec.guards.compact else { return false };
        let mind = &self.world.minds[&agent.name];
        let schemas = estimate_tokens(&Value::from(self.offered(agent)).to_string());
        let tokens = (mind.prompt().estimated_tokens() + schemas) as f64;
        let window = agent.window_in(self.site.prices);
        mind.has_history() && window.is_some_and(|window| tokens >= share * window as f64)
    }

    pub(crate) async fn compact(&mut self, agent: &Agent) -> Flow {
        let mut mind = self.world.minds[&agent.name].clone();
        let tokens_before = Some(mind.prompt().estimated_tokens());
        let call = Call::by(agent, mind.history_and(REQUEST)).purpose(Purpose::Compact);
        let (id, reply) = self.call_model(call).await?;
        let (summary, open_items) = (reply.text().trim().to_owned(), open_items(&self.world));
        mind.compact(&summary, &open_items);
        let tokens_after = Some(mind.prompt().estimated_tokens());
        let compaction = Compaction { tokens_before, tokens_after, summary: Some(summary) };
        let event = events::draft(compaction)
            .by(&agent.name)
            .marked(|marks| marks.open_items = Some(open_items));
        self.record_from(&id, [event]);
        Ok(())
    }
}

fn open_items(world: &World) -> String {
    let cards = board::cards(world);
    let tasks = cards.iter().filter(|(_, card)| card.status != Status::Done).map(|(id, card)| {
        let owner = card.task.owner.as_deref().unwrap_or("nobody");
        format!(
            "- Task `{id}`, owned by {owner}: {} (done when: {})",
            card.task.title, card.task.acceptance
        )
    });
    let disputes = world.disputes.iter().map(|it| format!("- `{}` is in dispute.", it.subject));
    let replies = world.awaited.iter().map(|it| format!("- {} owes {} a reply.", it.to, it.from));
    let points = world.open_points.iter().map(|point| format!("- The verifier says: {point}"));
    tasks.chain(disputes).chain(replies).chain(points).collect::<Vec<_>>().join("\n")
}
