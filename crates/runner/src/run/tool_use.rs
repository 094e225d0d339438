//! One tool call, and what each kind of error leads to.

mod checks;

use std::time::{Duration, Instant};

use loopscope_replay::run_shell;
use loopscope_trace::{
    Body, ContentHash, ErrorKind, Event, Handling, ToolCall, ToolStarted, USER, json,
};
use serde_json::{Value, json};

use super::{Flow, Run};
use crate::events::{self, intent};
use crate::file::Agent;
use crate::guards::{protect, spill};
use crate::tools::{Effect, Fault, Home, Tool, board, command, files, state, talk};
use crate::workspace::File;
use crate::world::Pending;

const USUAL_RETRIES: u32 = 2;
const FIRST_BACKOFF: Duration = Duration::from_millis(500);
const MOST_DOUBLINGS: u32 = 6;

/// A call with its arguments read.
struct Use<'a> {
    agent: &'a Agent,
    call: &'a Pending,
    args: Value,
    /// Its `tool_call` event, still without an answer.
    event: Event,
}

impl Run<'_> {
    pub(super) async fn use_tool(&mut self, agent: &Agent, call: &Pending) -> Flow {
        let mut the = self.read_call(agent, call);
        let tool = match self.admit(&the) {
            Ok(tool) => tool,
            Err(fault) => return self.answer(the.handled(Handling::Refused), fault.into()),
        };
        if call.is_under_way {
            let fault =
                Fault::new(ErrorKind::UnknownOutcome, "the run was interrupted during this call");
            let changes = self.workspace_changes()?.0;
            return self.answer(the.handled(Handling::Pending), Effect::failed(fault, changes));
        }
        if let Some((handling, effect)) = self.hold(&the, &tool).await? {
            return self.answer(the.handled(handling), effect);
        }
        if tool.home == Home::Runner {
            return match self.built_in(&the).await? {
                Some(effect) => self.answer(the, effect),
                None => Ok(()),
            };
        }
        if let Some(doublings) = call.attempts.checked_sub(1) {
            let backoff = FIRST_BACKOFF * 2u32.pow(doublings.min(MOST_DOUBLINGS));
            self.unless_cancelled(tokio::time::sleep(backoff)).await?;
        }
        let key = self.idempotency_key(&the);
        let started = ToolStarted { tool: tool.name.clone(), idempotency_key: key.clone() };
        self.record_from(&call.asked_in, [events::draft(started).by(&agent.name)]);
        self.save().await?;
        the.event.time = self.journal.event(ToolCall::default()).time;
        let began = Instant::now();
        let mut effect = self.send_out(&tool, &the.args, &key).await?;
        the.event.duration_ms = Some(began.elapsed().as_secs_f64() * 1e3);
        let (changes, undone) = self.workspace_changes()?;
        effect.events = changes;
        if !undone.is_empty() {
            let said =
                effect.answer.map_or_else(|fault| fault.text, |it| json::display(&it).into());
            let why = format!("protected files were put back: {}\n{said}", undone.join(", "));
            effect.answer = Err(Fault::denied(why));
        }
        let mut is_final = true;
        if let Err(fault) = &mut effect.answer {
            if fault.kind == ErrorKind::UnknownOutcome && tool.is_safe_to_repeat() {
                fault.kind = ErrorKind::Timeout;
            }
            let may_retry = tool.home != Home::Shell
                && call.attempts < tool.rules.retries.unwrap_or(USUAL_RETRIES);
            is_final = fault.kind != ErrorKind::UnknownOutcome
                && !(fault.kind == ErrorKind::Timeout && may_retry);
        }
        self.answer(if is_final { the } else { the.handled(Handling::Pending) }, effect)
    }

    pub(super) fn return_summary(&mut self, to: &Agent, call: &Pending, from: &str) -> Flow {
        let effect = match &self.world.minds[from] {
            mind if mind.is_done => Effect::done(mind.last_said.as_str(), []),
            mind => {
                let why = format!("{from} ran out of steps. It last said: {}", mind.last_said);
                Fault::new(ErrorKind::Failed, why).into()
            }
        };
        self.answer(self.read_call(to, call), effect)
    }

    fn read_call<'a>(&self, agent: &'a Agent, call: &'a Pending) -> Use<'a> {
        let request = &call.request;
        let args = if request.arguments.trim().is_empty() { json!({}) } else { request.args() };
        let (tool, call_id) = (request.name.clone(), Some(request.id.clone()));
        let event =
            events::draft(ToolCall { tool, args: args.clone(), call_id, ..ToolCall::default() });
        Use { agent, call, args, event }
    }

    /// Gives `None` where the answer comes later, from a subagent.
    async fn built_in(&mut self, the: &Use<'_>) -> Flow<Option<Effect>> {
        let (name, agent, args) =
            (the.call.request.name.as_str(), the.agent.name.as_str(), &the.args);
        if name == "split_task"
            && let Some(effect) = self.clarify(agent, the.call, args).await?
        {
            return Ok(Some(effect));
        }
        let (world, workspace) = (&self.world, &self.workspace);
        let effect = match name {
            "list_files" => Ok(files::list(workspace)),
            "read_file" => files::read(world, workspace, args),
            "write_file" | "edit_file" | "delete_file" => {
                files::change(world, workspace, agent, name, args)
            }
            "read_state" => Ok(state::read(world, args)),
            "write_state" => state::write(world, workspace, agent, args),
            "list_tasks" => Ok(board::list(world)),
            "add_task" => board::add(world, args),
            "claim_task" => board::claim(world, agent, args),
            "complete_task" => board::complete(world, agent, args),
            "split_task" => board::split(world, agent, args),
            "send_message" => talk::send(world, agent, args),
            "dispute" => talk::dispute(world, agent, args),
            "finish" => talk::finish(world, the.agent, args),
            _ => match talk::delegate(world, agent, args) {
                Ok(message) => {
                    self.record_from(&the.call.asked_in, [message]);
                    return Ok(None);
                }
                Err(fault) => Err(fault),
            },
        };
        Ok(Some(effect.unwrap_or_else(Effect::from)))
    }

    async fn send_out(&mut self, tool: &Tool, args: &Value, key: &str) -> Flow<Effect> {
        let timeout = tool.rules.timeout.unwrap_or(command::USUAL_TIMEOUT);
        let args = &mut args.clone();
        self.workspace.workdir().redirect().json_to_copy(args);
        let (line, is_declared) = match &tool.home {
            Home::Server { server, tool } => {
                return self
                    .unless_cancelled(self.servers[server].call(tool, args, key, timeout))
                    .await;
            }
            Home::Command(line) => (line.as_str(), true),
            _ => (args["command"].as_str().unwrap_or_default(), false),
        };
        let mut shell = self.command(line)?;
        shell.env("LOOPSCOPE_IDEMPOTENCY_KEY", key);
        let mut input = String::new();
        if is_declared {
            command::pass_arguments(&mut shell, args);
            input = args.to_string();
        }
        Ok(match self.unless_cancelled(run_shell(shell, &input, is_declared, timeout)).await? {
            Ok(output) => command::effect_of(output, is_declared),
            Err(error) => {
                Fault::new(ErrorKind::Failed, format!("it could not be started: {error}")).into()
            }
        })
    }

    /// The writes that a command made, and the protected files that had to be put back.
    pub(crate) fn workspace_changes(&mut self) -> Flow<(Vec<Event>, Vec<String>)> {
        let mut changes = self.workspace.changes(&self.world.files);
        let undone: Vec<String> =
            protect::put_back(&self.spec, &self.workspace, &changes)?.into_keys().collect();
        let mut writes = Vec::new();
        for path in &undone {
            let write = self.workspace.recorded(path, changes[path].as_ref());
            writes.extend(
                protect::check(&self.spec, path)
                    .err()
                    .into_iter()
                    .flat_map(|it| state::rejected(write.clone(), it).events),
            );
        }
        if !undone.is_empty() {
            changes = self.workspace.changes(&self.world.files);
        }
        writes.extend(
            changes.iter().map(|(path, file)| self.workspace.recorded(path, file.as_ref())),
        );
        Ok((writes, undone))
    }

    /// The same for a retry, a resume and a fork that makes the same call at the same place.
    fn idempotency_key(&self, the: &Use<'_>) -> String {
        let name = &the.call.request.name;
        let is_once = self.tools.get(name).is_some_and(|tool| tool.rules.once);
        let place = if is_once { String::new() } else { the.call.place() };
        ContentHash::of(json::canonical(&json!([self.stored.seed, place, name, the.args])))
            .to_string()
    }

    /// Records the call with its answer, and what it caused.
    fn answer(&mut self, the: Use<'_>, effect: Effect) -> Flow {
        let Effect { answer, events: mut caused, log } = effect;
        let (agent, name) = (the.agent.name.as_str(), &the.call.request.name);
        let leaves =
            self.tools.get(name).is_some_and(|it| it.home != Home::Runner && !it.rules.read_only);
        let writes = leaves || caused.iter().any(|event| matches!(event.body, Body::StateWrite(_)));
        let key = writes.then(|| self.idempotency_key(&the));
        let mut event = the.event.marked(|marks| marks.log = log.map(|log| self.shown(&log)));
        let is_news = !matches!(event.marks.handling, Some(Handling::Held | Handling::Declined));
        if let Body::ToolCall(call) = &mut event.body {
            call.idempotency_key = key;
            match answer {
                Ok(Value::String(text)) => call.result = Some(self.shown(&text).into()),
                Ok(result) => call.result = Some(result),
                Err(Fault { kind, text }) => {
                    let text = self.shown(&text);
                    if kind == ErrorKind::Denied && is_news {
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
        let event = spill::shorten(&self.spec, event, &the.call.place());
        if let Some((path, answer)) =
            event.marks.spilled_to.as_ref().zip(event.tool_call().and_then(ToolCall::answer))
        {
            self.workspace.put(path, Some(&File::of(&*json::display(answer))))?;
        }
        let all = [event].into_iter().chain(caused).map(|event| event.by(agent));
        self.record_from(&the.call.asked_in, all);
        Ok(())
    }
}

impl Use<'_> {
    fn handled(self, handling: Handling) -> Self {
        Self { event: self.event.marked(|marks| marks.handling = Some(handling)), ..self }
    }
}
