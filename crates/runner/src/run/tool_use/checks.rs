//! What a tool call has to pass before it is made.

use std::sync::Arc;

use loopscope_trace::{ErrorKind, Handling, json};

use super::Use;
use crate::file::choose;
use crate::run::{Flow, Run};
use crate::tools::{self, Effect, Fault, Tool};

impl Run<'_> {
    /// Checks the name, the permission, the schema and the budget.
    pub(super) fn admit(&self, the: &Use<'_>) -> Result<Arc<Tool>, Fault> {
        let name = &the.call.request.name;
        let is_offered = |name: &str| tools::is_offered(&self.spec, the.agent, name);
        let Some(tool) = self.tools.get(name) else {
            let offered: Vec<&str> =
                self.tools.keys().map(String::as_str).filter(|it| is_offered(it)).collect();
            let cure =
                if offered.is_empty() { "answer in words".into() } else { choose(name, offered) };
            return Err(Fault::invalid(format!("there is no tool `{name}`; {cure}")));
        };
        if !is_offered(name) {
            return Err(Fault::denied(format!("{} may not use {name}", the.agent.name)));
        }
        if !the.args.is_object() {
            return Err(Fault::invalid("the arguments are not a JSON object"));
        }
        let checked = tool.schema.as_ref().map_or(Ok(()), |schema| schema.check(&the.args));
        checked.map_err(|why| Fault::invalid(format!("bad arguments: {why}")))?;
        let made = self.world.finished_calls.iter().filter(|it| it.tool == *name && it.was_made);
        match tool.rules.max_calls.filter(|&most| made.count() >= most as usize) {
            Some(most) => {
                Err(Fault::denied(format!("{name} has used up its budget of {most} calls")))
            }
            None => Ok(tool.clone()),
        }
    }

    /// What answers the call in the tool's place, if anything does, and how its event is marked.
    pub(super) async fn hold(
        &mut self,
        the: &Use<'_>,
        tool: &Tool,
    ) -> Flow<Option<(Handling, Effect)>> {
        let (agent, place) = (the.agent.name.as_str(), the.call.place());
        let shown = format!("{} {}", tool.name, the.args);
        if the.call.last_error == Some(ErrorKind::UnknownOutcome) && !tool.is_safe_to_repeat() {
            let question = format!(
                "It is not known whether this call of {agent}'s took effect: {shown}\nCheck, and \
                 answer done, retry, or with what {agent} should be told."
            );
            let answer = self
                .ask(&format!("unknown:{place}:{}", the.call.attempts), agent, question, false)
                .await?;
            return Ok(match word(&answer).as_str() {
                "retry" => None,
                "done" => Some((
                    Handling::Confirmed,
                    Effect::done("The user confirms that this took effect.", []),
                )),
                _ => Some((
                    Handling::Confirmed,
                    Fault::new(ErrorKind::Failed, format!("the user says: {answer}")).into(),
                )),
            });
        }
        if the.call.attempts > 0 {
            return Ok(None);
        }
        let args = json::canonical(&the.args);
        let same = self
            .world
            .finished_calls
            .iter()
            .filter(|it| it.tool == tool.name && json::canonical(&it.args) == args);
        if let Some(earlier) = same.clone().find(|it| tool.rules.once && it.error.is_none()) {
            return Ok(Some((Handling::Repeats, Effect::done(earlier.answer.clone(), []))));
        }
        let denial = same
            .clone()
            .rfind(|it| it.agent == agent)
            .filter(|it| it.error == Some(ErrorKind::Denied));
        let denial = denial
            .map(|earlier| format!(" It was denied before: {}.", json::display(&earlier.answer)));
        if tool.rules.irreversible && !self.world.minds[agent].cleared_tools.contains(&tool.name) {
            let why = "not done yet: this cannot be undone, so weigh the advice that follows, and \
                       then call again if you still want to";
            return Ok(Some((Handling::Held, Fault::denied(why).into())));
        }
        if tool.rules.approval || denial.is_some() {
            let question = format!(
                "{agent} wants to call {shown}.{}\nAnswer yes to let it try, or say why not.",
                denial.unwrap_or_default()
            );
            let answer = self.ask(&format!("approve:{place}"), agent, question, false).await?;
            if !["yes", "y", "ok", "approve", "是"].contains(&word(&answer).as_str()) {
                return Ok(Some((
                    Handling::Declined,
                    Fault::denied(format!("the user declined: {answer}")).into(),
                )));
            }
        }
        Ok(None)
    }
}

/// An answer of one word, however it was typed.
fn word(answer: &str) -> String {
    answer.trim().trim_end_matches(['.', '!', '。']).to_lowercase()
}
