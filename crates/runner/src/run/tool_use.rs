//! One tool call, and what each kind of error leads to.

mod checks;

use std::time::{Duration, Instant};

use loopscope_replay::run_shell;
use loopscope_trace::{
    Body, ContentHash, ErrorKind, Event, Handling, ToolCall, ToolStarted, USER, json,
};
use serde_json::{Value, json};

use super::{Flow, Runner};
use crate::events::{self, intent};
use crate::file::Agent;
use crate::guards::{protect, spill};
use crate::state::PendingCall;
use crate::tools::{
    Backend, Tool, ToolError, ToolOutcome, board, command, files, messaging, shared_state,
};
use crate::workspace::File;

const DEFAULT_RETRIES: u32 = 2;
const FIRST_BACKOFF: Duration = Duration::from_millis(500);
const MOST_DOUBLINGS: u32 = 6;

/// A tool call that is being handled, with its arguments parsed.
struct ToolUse<'a> {
    agent: &'a Agent,
    call: &'a PendingCall,
    args: Value,
    /// Its `tool_call` event, still without an answer.
    event: Event,
}

impl Runner<'_> {
    pub(super) async fn use_tool(&mut self, agent: &Agent, call: &PendingCall) -> Flow {
        let mut tool_use = self.read_call(agent, call);
        let tool = match self.validate(&tool_use) {
            Ok(tool) => tool,
            Err(error) => return self.answer(tool_use.handled(Handling::Refused), error.into()),
        };
        if call.is_in_flight {
            let error = ToolError::new(
                ErrorKind::UnknownOutcome,
                "the run was interrupted during this call",
            );
            let changes = self.workspace_changes()?.0;
            return self
                .answer(tool_use.handled(Handling::Pending), ToolOutcome::failed(error, changes));
        }
        if let Some((handling, outcome)) = self.intercept(&tool_use, &tool).await? {
            return self.answer(tool_use.handled(handling), outcome);
        }
        if tool.backend == Backend::Runner {
            return match self.built_in(&tool_use).await? {
                Some(outcome) => self.answer(tool_use, outcome),
                None => Ok(()),
            };
        }
        if let Some(doublings) = call.attempts.checked_sub(1) {
            let backoff = FIRST_BACKOFF * 2u32.pow(doublings.min(MOST_DOUBLINGS));
            self.journal.unless_cancelled(tokio::time::sleep(backoff)).await?;
        }
        let key = self.idempotency_key(&tool_use);
        let started = ToolStarted { tool: tool.name.clone(), idempotency_key: key.clone() };
        self.record_from(&call.model_call_id, [events::draft(started).by(&agent.name)]);
        self.save().await?;
        tool_use.event.time = self.journal.event(ToolCall::default()).time;
        let began = Instant::now();
        let mut outcome = self.call_external(&tool, &tool_use.args, &key).await?;
        tool_use.event.duration_ms = Some(began.elapsed().as_secs_f64() * 1e3);
        let (changes, undone) = self.workspace_changes()?;
        outcome.events = changes;
        if !undone.is_empty() {
            let said =
                outcome.answer.map_or_else(|error| error.text, |it| json::display(&it).into());
            let why = format!("protected files were put back: {}\n{said}", undone.join(", "));
            outcome.answer = Err(ToolError::denied(why));
        }
        let mut is_final = true;
        if let Err(error) = &mut outcome.answer {
            if error.kind == ErrorKind::UnknownOutcome && tool.is_safe_to_repeat() {
                error.kind = ErrorKind::Timeout;
            }
            let may_retry = tool.backend != Backend::Shell
                && call.attempts < tool.rules.retries.unwrap_or(DEFAULT_RETRIES);
            is_final = error.kind != ErrorKind::UnknownOutcome
                && !(error.kind == ErrorKind::Timeout && may_retry);
        }
        self.answer(if is_final { tool_use } else { tool_use.handled(Handling::Pending) }, outcome)
    }

    pub(super) fn return_summary(&mut self, to: &Agent, call: &PendingCall, from: &str) -> Flow {
        let outcome = match &self.state.agents[from] {
            agent_state if agent_state.is_done => {
                ToolOutcome::done(agent_state.last_said.as_str(), [])
            }
            agent_state => {
                let why =
                    format!("{from} ran out of steps. It last said: {}", agent_state.last_said);
                ToolError::new(ErrorKind::Failed, why).into()
            }
        };
        self.answer(self.read_call(to, call), outcome)
    }

    fn read_call<'a>(&self, agent: &'a Agent, call: &'a PendingCall) -> ToolUse<'a> {
        let request = &call.request;
        let args = if request.arguments.trim().is_empty() { json!({}) } else { request.args() };
        let (tool, call_id) = (request.name.clone(), Some(request.id.clone()));
        let event =
            events::draft(ToolCall { tool, args: args.clone(), call_id, ..ToolCall::default() });
        ToolUse { agent, call, args, event }
    }

    /// Returns `None` if the answer comes later, from a subagent.
    async fn built_in(&mut self, tool_use: &ToolUse<'_>) -> Flow<Option<ToolOutcome>> {
        let (name, agent, args) =
            (tool_use.call.request.name.as_str(), tool_use.agent.name.as_str(), &tool_use.args);
        if name == "split_task"
            && let Some(outcome) = self.clarify(agent, tool_use.call, args).await?
        {
            return Ok(Some(outcome));
        }
        let (state, workspace) = (&self.state, &self.workspace);
        let outcome = match name {
            "list_files" => Ok(files::list(workspace)),
            "read_file" => files::read(state, workspace, args),
            "write_file" | "edit_file" | "delete_file" => {
                files::change(state, workspace, agent, name, args)
            }
            "read_state" => Ok(shared_state::read(state, args)),
            "write_state" => shared_state::write(state, workspace, agent, args),
            "list_tasks" => Ok(board::list(state)),
            "add_task" => board::add(state, args),
            "claim_task" => board::claim(state, agent, args),
            "complete_task" => board::complete(state, agent, args),
            "split_task" => board::split(state, agent, args),
            "send_message" => messaging::send(state, agent, args),
            "dispute" => messaging::dispute(state, agent, args),
            "finish" => messaging::finish(state, tool_use.agent, args),
            _ => match messaging::delegate(state, agent, args) {
                Ok(message) => {
                    self.record_from(&tool_use.call.model_call_id, [message]);
                    return Ok(None);
                }
                Err(error) => Err(error),
            },
        };
        Ok(Some(outcome.unwrap_or_else(ToolOutcome::from)))
    }

    async fn call_external(&mut self, tool: &Tool, args: &Value, key: &str) -> Flow<ToolOutcome> {
        let timeout = tool.rules.timeout.unwrap_or(command::DEFAULT_TIMEOUT);
        tracing::debug!(tool = tool.name, ?timeout, "tool call started");
        let args = &mut args.clone();
        self.workspace.workdir().redirect().json_to_copy(args);
        let (line, is_declared) = match &tool.backend {
            Backend::Server { server, tool } => {
                return self
                    .journal
                    .unless_cancelled(self.servers[server].call(tool, args, key, timeout))
                    .await;
            }
            Backend::Command(line) => (line.as_str(), true),
            _ => (args["command"].as_str().unwrap_or_default(), false),
        };
        let mut shell = self.command(line)?;
        shell.env("LOOPSCOPE_IDEMPOTENCY_KEY", key);
        let mut input = String::new();
        if is_declared {
            command::pass_arguments(&mut shell, args);
            input = args.to_string();
        }
        Ok(
            match self
                .journal
                .unless_cancelled(run_shell(shell, &input, is_declared, timeout))
                .await?
            {
                Ok(output) => command::outcome_of(output, is_declared),
                Err(error) => {
                    ToolError::new(ErrorKind::Failed, format!("it could not be started: {error}"))
                        .into()
                }
            },
        )
    }

    /// The writes that a command made, and the protected files that had to be put back.
    pub(crate) fn workspace_changes(&mut self) -> Flow<(Vec<Event>, Vec<String>)> {
        let mut changes = self.workspace.changes(&self.state.files);
        let undone: Vec<String> =
            protect::restore(&self.spec, &self.workspace, &changes)?.into_keys().collect();
        let mut writes = Vec::new();
        for path in &undone {
            let write = self.workspace.write_event(path, changes[path].as_ref());
            writes.extend(
                protect::check(&self.spec, path)
                    .err()
                    .into_iter()
                    .flat_map(|it| shared_state::rejected(write.clone(), it).events),
            );
        }
        if !undone.is_empty() {
            changes = self.workspace.changes(&self.state.files);
        }
        writes.extend(
            changes.iter().map(|(path, file)| self.workspace.write_event(path, file.as_ref())),
        );
        Ok((writes, undone))
    }

    /// The same for a retry, a resume and a fork that makes the same call at the same point in the run.
    fn idempotency_key(&self, tool_use: &ToolUse<'_>) -> String {
        let name = &tool_use.call.request.name;
        let is_once = self.tools.get(name).is_some_and(|tool| tool.rules.once);
        let call_id = if is_once { String::new() } else { tool_use.call.id() };
        ContentHash::of(json::canonical(&json!([self.stored.seed, call_id, name, tool_use.args])))
            .to_string()
    }

    /// Records the call with its answer, and what it caused.
    fn answer(&mut self, tool_use: ToolUse<'_>, outcome: ToolOutcome) -> Flow {
        tracing::debug!(has_failed = outcome.answer.is_err(), "tool call ended");
        let ToolOutcome { answer, events: mut caused, log } = outcome;
        let (agent, name) = (tool_use.agent.name.as_str(), &tool_use.call.request.name);
        let is_external = self
            .tools
            .get(name)
            .is_some_and(|it| it.backend != Backend::Runner && !it.rules.read_only);
        let writes =
            is_external || caused.iter().any(|event| matches!(event.body, Body::StateWrite(_)));
        let key = writes.then(|| self.idempotency_key(&tool_use));
        let mut event =
            tool_use.event.marked(|marks| marks.log = log.map(|log| self.sanitize(&log)));
        let is_reported =
            !matches!(event.marks.handling, Some(Handling::Held | Handling::Declined));
        if let Body::ToolCall(call) = &mut event.body {
            call.idempotency_key = key;
            match answer {
                Ok(Value::String(text)) => call.result = Some(self.sanitize(&text).into()),
                Ok(result) => call.result = Some(result),
                Err(ToolError { kind, text }) => {
                    let text = self.sanitize(&text);
                    if kind == ErrorKind::Denied && is_reported {
                        caused.push(events::message(
                            agent,
                            USER,
                            intent::DENIAL,
                            format!("{name}: {text}"),
                        ));
                    }
                    (call.error, call.error_kind) = (Some(text.into()), Some(kind));
                }
            }
        }
        let event = spill::shorten(&self.spec, event, &tool_use.call.id());
        if let Some((path, answer)) =
            event.marks.spilled_to.as_ref().zip(event.tool_call().and_then(ToolCall::answer))
        {
            self.workspace.put(path, Some(&File::of(&*json::display(answer))))?;
        }
        let all = [event].into_iter().chain(caused).map(|event| event.by(agent));
        self.record_from(&tool_use.call.model_call_id, all);
        Ok(())
    }
}

impl ToolUse<'_> {
    fn handled(self, handling: Handling) -> Self {
        Self { event: self.event.marked(|marks| marks.handling = Some(handling)), ..self }
    }
}
