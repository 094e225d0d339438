//! What a tool call has to pass before it is made.

use std::sync::Arc;

use loopscope_trace::{ErrorKind, Handling, json};

use super::ToolUse;
use crate::file::suggest;
use crate::run::{Flow, Runner};
use crate::tools::{self, Tool, ToolError, ToolOutcome};

impl Runner<'_> {
    /// Checks the name, the permission, the schema and the budget.
    pub(super) fn validate(&self, tool_use: &ToolUse<'_>) -> Result<Arc<Tool>, ToolError> {
        let name = &tool_use.call.request.name;
        let is_offered = |name: &str| tools::is_offered(&self.spec, tool_use.agent, name);
        let Some(tool) = self.tools.get(name) else {
            let offered: Vec<&str> =
                self.tools.keys().map(String::as_str).filter(|it| is_offered(it)).collect();
            let hint =
                if offered.is_empty() { "answer in words".into() } else { suggest(name, offered) };
            return Err(ToolError::invalid(format!("there is no tool `{name}`; {hint}")));
        };
        if !is_offered(name) {
            return Err(ToolError::denied(format!("{} may not use {name}", tool_use.agent.name)));
        }
        if !tool_use.args.is_object() {
            return Err(ToolError::invalid("the arguments are not a JSON object"));
        }
        let checked = tool.schema.as_ref().map_or(Ok(()), |schema| schema.check(&tool_use.args));
        checked.map_err(|why| ToolError::invalid(format!("bad arguments: {why}")))?;
        let made = self.state.finished_calls.iter().filter(|it| it.tool == *name && it.was_made);
        match tool.rules.max_calls.filter(|&most| made.count() >= most as usize) {
            Some(most) => {
                Err(ToolError::denied(format!("{name} has used up its budget of {most} calls")))
            }
            None => Ok(tool.clone()),
        }
    }

    /// The answer to give without running the tool, if the call must not run now.
    pub(super) async fn intercept(
        &mut self,
        tool_use: &ToolUse<'_>,
        tool: &Tool,
    ) -> Flow<Option<(Handling, ToolOutcome)>> {
        let (agent, call_id) = (tool_use.agent.name.as_str(), tool_use.call.id());
        let shown = format!("{} {}", tool.name, tool_use.args);
        if tool_use.call.last_error == Some(ErrorKind::UnknownOutcome) && !tool.is_safe_to_repeat()
        {
            let question = format!(
                "It is not known whether this call of {agent}'s took effect: {shown}\nCheck, and \
                 answer done, retry, or with what {agent} should be told."
            );
            let answer = self
                .ask(
                    &format!("unknown:{call_id}:{}", tool_use.call.attempts),
                    agent,
                    question,
                    false,
                )
                .await?;
            return Ok(match word(&answer).as_str() {
                "retry" => None,
                "done" => Some((
                    Handling::Confirmed,
                    ToolOutcome::done("The user confirms that this took effect.", []),
                )),
                _ => Some((
                    Handling::Confirmed,
                    ToolError::new(ErrorKind::Failed, format!("the user says: {answer}")).into(),
                )),
            });
        }
        if tool_use.call.attempts > 0 {
            return Ok(None);
        }
        let args = json::canonical(&tool_use.args);
        let same = self
            .state
            .finished_calls
            .iter()
            .filter(|it| it.tool == tool.name && json::canonical(&it.args) == args);
        if let Some(earlier) = same.clone().find(|it| tool.rules.once && it.error.is_none()) {
            return Ok(Some((Handling::Repeats, ToolOutcome::done(earlier.answer.clone(), []))));
        }
        let denial = same
            .clone()
            .rfind(|it| it.agent == agent)
            .filter(|it| it.error == Some(ErrorKind::Denied));
        let denial = denial
            .map(|earlier| format!(" It was denied before: {}.", json::display(&earlier.answer)));
        if tool.rules.irreversible && !self.state.agents[agent].advised_tools.contains(&tool.name) {
            let why = "not done yet: this cannot be undone, so weigh the advice that follows, and \
                       then call again if you still want to";
            return Ok(Some((Handling::Held, ToolError::denied(why).into())));
        }
        if tool.rules.approval || denial.is_some() {
            let question = format!(
                "{agent} wants to call {shown}.{}\nAnswer yes to let it try, or say why not.",
                denial.unwrap_or_default()
            );
            let answer = self.ask(&format!("approve:{call_id}"), agent, question, false).await?;
            if !["yes", "y", "ok", "approve", "是"].contains(&word(&answer).as_str()) {
                return Ok(Some((
                    Handling::Declined,
                    ToolError::denied(format!("the user declined: {answer}")).into(),
                )));
            }
        }
        Ok(None)
    }
}

/// The answer in lower case, without spaces or closing punctuation.
fn word(answer: &str) -> String {
    answer.trim().trim_end_matches(['.', '!', '。']).to_lowercase()
}
