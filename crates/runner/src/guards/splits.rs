//! A task that is split too often goes back to a person to be clarified.

use serde_json::Value;

use crate::run::{Flow, Runner};
use crate::state::PendingCall;
use crate::tools::{ToolOutcome, board};

impl Runner<'_> {
    /// Asks a person in place of a split that would exceed the limit.
    pub(crate) async fn clarify(
        &mut self,
        agent: &str,
        call: &PendingCall,
        args: &Value,
    ) -> Flow<Option<ToolOutcome>> {
        let id = args["id"].as_str().unwrap_or_default();
        let limit = self.spec.guards.max_splits;
        let is_vague = |card: &board::BoardTask| limit.is_some_and(|limit| card.splits >= limit);
        let Some(mut card) = board::card(&self.state, id).ok().filter(is_vague) else {
            return Ok(None);
        };
        let question = format!(
            "{agent} wants to split the task `{id}` again: {} (done when: {}). What exactly is wanted?",
            card.task.title, card.task.acceptance,
        );
        let answer = self.ask(&format!("clarify:{}", call.id()), agent, question, true).await?;
        let told = format!("`{id}` was not split. It went back to the user, who says: {answer}");
        (card.clarification, card.splits) = (Some(answer), 0);
        Ok(Some(ToolOutcome::done(told, [card.write(id)])))
    }
}
