//! The main loop: takes the next action until the run ends. Each action's events are stored atomically.

mod activity;
mod ending;
mod models;
mod questions;
mod round_zero;
mod speaking;
mod tool_use;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

pub use activity::Activity;
pub use ending::{final_reply, resumed};
use loopscope_replay::{Ending, ExecutionContext, Journal};
pub(crate) use loopscope_replay::{Flow, Halt};
use loopscope_trace::{Body, Content, Event, Notice, ReminderKind};
pub(crate) use models::PlannedCall;
pub use questions::PAUSE;
pub(crate) use questions::reusable_answers;
use serde_json::Value;

use crate::events;
use crate::file::{Agent, Loop, LoopSpec, StoredLoop};
use crate::state::{Action, LoopState};
use crate::tools::{self, Tool, command, mcp};
use crate::workspace::{File, Workspace};

pub(crate) struct Runner<'a> {
    pub spec: Arc<LoopSpec>,
    pub stored: &'a StoredLoop,
    pub env: &'a ExecutionContext,
    /// Where the loop file was, if it was run on this machine.
    pub loop_folder: Option<&'a Path>,
    pub journal: &'a mut Journal,
    pub state: LoopState,
    pub workspace: Workspace,
    tools: BTreeMap<String, Arc<Tool>>,
    servers: BTreeMap<String, mcp::Server>,
    models: BTreeMap<String, loopscope_models::Model>,
    /// How many of the journal's events have been applied to the state.
    folded: usize,
}

impl Loop {
    /// Continues the loop that the header of `journal` holds, from the events in it, and records its
    /// end if it reaches one. `loop_folder` is where the file was, if it was run on this machine.
    pub async fn run(
        journal: &mut Journal,
        env: &ExecutionContext,
        loop_folder: Option<&Path>,
    ) -> Flow<Ending> {
        Self::of(journal.header()).map_err(Halt::broke)?.execute(journal, env, loop_folder).await
    }

    async fn execute(
        &self,
        journal: &mut Journal,
        env: &ExecutionContext,
        loop_folder: Option<&Path>,
    ) -> Flow<Ending> {
        let state = self.fold(journal.events());
        let saved = self.stored.saved_folder.map(|hash| (env.workspaces.clone(), hash));
        let (uses, began) = (self.uses(loop_folder), Instant::now());
        tracing::debug!(is_saved = saved.is_some(), "restoring the folder");
        let opened =
            Workspace::open(&env.scratch, saved, &uses, env.redactor.clone(), &state.files)
                .and_then(|it| {
                    state
                        .spilled
                        .iter()
                        .try_for_each(|(path, text)| it.put(path, Some(&File::of(text))))?;
                    Ok(it)
                });
        tracing::debug!(elapsed = ?began.elapsed(), "restored the folder");
        let workspace = match opened {
            Ok(workspace) => workspace,
            Err(error) => {
                let ending = Ending::Broke(format!("the workspace cannot be built: {error}"));
                journal.close(&ending).await?;
                return Ok(ending);
            }
        };
        let mut runner = Runner {
            spec: state.spec.clone(),
            stored: &self.stored,
            tools: tools::of(&self.spec)
                .into_iter()
                .map(|(name, it)| (name, Arc::new(it)))
                .collect(),
            servers: BTreeMap::new(),
            models: BTreeMap::new(),
            folded: journal.events().len(),
            env,
            loop_folder,
            journal,
            state,
            workspace,
        };
        let halt = loop {
            if let Err(halt) = runner.step(self).await {
                break halt;
            }
        };
        for server in std::mem::take(&mut runner.servers).into_values() {
            server.stop().await;
        }
        if let Some(text) = runner.workspace.workdir().changes_to_original() {
            runner.record([events::draft(Notice::new("folder", text))]);
        }
        match halt {
            Halt::Ending(ending) => Ok(runner.close(ending).await?),
            halt => Err(halt),
        }
    }

    pub(crate) fn fold(&self, events: &[Event]) -> LoopState {
        let mut state = LoopState::new(Arc::new(self.spec.clone()));
        let edits = self.run_spec().edits.iter().map(|edit| (&edit.event, &edit.text));
        let edits: BTreeMap<_, _> = edits.collect();
        for event in events {
            // Editing a reply also edits the message that passed it on to other agents.
            let reply = event.sources.first().filter(|_| event.marks.is_reply);
            match edits.get(&event.id).or_else(|| edits.get(reply?)) {
                Some(text) => state.apply(&edited(event.clone(), text)),
                None => state.apply(event),
            }
        }
        state
    }
}

fn edited(mut event: Event, text: &str) -> Event {
    event.marks.shown = None;
    match &mut event.body {
        Body::Message(message) => message.payload = text.into(),
        Body::ToolCall(call) => {
            (call.result, call.error, call.error_kind) = (Some(text.into()), None, None)
        }
        Body::ModelCall(call) => {
            let mut reply = call.output.as_deref().cloned().unwrap_or_default();
            reply.content = Some(Content::Text(text.into()));
            call.output = Some(reply.into());
        }
        _ => {}
    }
    event
}

impl Runner<'_> {
    async fn step(&mut self, source: &Loop) -> Flow {
        self.save().await?;
        if self.journal.host().cancellation().is_cancelled() {
            return Err(Halt::Ending(Ending::Cancelled));
        }
        let step = self.state.next_action();
        if let Action::CallModel(agent) | Action::CallTool(agent, _) = &step {
            self.wait_if_paused(&agent.name).await?;
            self.start_servers().await?;
        }
        match step {
            Action::Start => self.open(source)?,
            Action::CallModel(agent) => self.speak(&agent).await?,
            Action::CallTool(agent, call) => self.use_tool(&agent, &call).await?,
            Action::Return { to, pending, from } => self.return_summary(&to, &pending, &from)?,
            Action::Arbitrate(dispute) => self.arbitrate(&dispute).await?,
            Action::TimeOut(awaited) => {
                let text =
                    format!("[timeout] {} has not answered in time. Go on without.", awaited.to);
                let reminder = events::reminder(ReminderKind::Timeout, &awaited.from, text);
                self.record_from(&awaited.id, [reminder]);
            }
            Action::Verify => self.verify().await?,
            Action::CloseRound => self.record([self.snapshot()]),
            Action::Conclude => return Err(Halt::Ending(Ending::Done(self.conclusion()))),
        }
        Ok(())
    }

    async fn start_servers(&mut self) -> Flow {
        let spec = self.spec.clone();
        for (name, server) in &spec.mcp {
            if !self.servers.contains_key(name) {
                let starting = mcp::Server::start(
                    name,
                    self.command(&server.command)?,
                    &spec,
                    &self.env.redactor,
                );
                tracing::debug!(server = name, "starting an MCP server");
                let started = self.journal.unless_cancelled(starting).await?;
                let (server, tools) = started.map_err(|why| {
                    Halt::Ending(Ending::Broke(self.env.redactor.hide_known(&why)))
                })?;
                self.tools
                    .extend(tools.into_iter().map(|tool| (tool.name.clone(), Arc::new(tool))));
                self.servers.insert(name.clone(), server);
                // A misspelt name would otherwise leave a tool without its rules.
                let named =
                    spec.tools.keys().chain(spec.agents.iter().flat_map(|agent| &agent.tools));
                let mut served = named.filter(|tool| tools::is_from(name, tool));
                if let Some(unknown) = served.find(|tool| !self.tools.contains_key(*tool)) {
                    let known = self.tools.keys().filter(|tool| tools::is_from(name, tool));
                    let hint = crate::file::suggest(unknown, known.map(String::as_str));
                    let why = format!("the MCP server `{name}` has no tool `{unknown}`; {hint}");
                    return Err(Halt::Ending(Ending::Broke(why)));
                }
            }
        }
        Ok(())
    }

    /// The schemas of the tools that `agent` may call.
    pub(crate) fn offered(&self, agent: &Agent) -> Vec<Value> {
        let offered =
            self.tools.values().filter(|it| tools::is_offered(&self.spec, agent, &it.name));
        offered.map(|tool| tool.to_json()).collect()
    }

    pub(crate) fn command(&self, line: &str) -> std::io::Result<tokio::process::Command> {
        self.workspace.workdir().shell(line, &command::variables(self.loop_folder))
    }

    /// A command's output with known keys hidden, and the copy's paths changed to the original's.
    pub(crate) fn sanitize(&self, text: &str) -> String {
        let text = self.env.redactor.hide_known(text);
        self.workspace.workdir().redirect().to_original(&text).unwrap_or(text)
    }

    pub(crate) async fn save(&mut self) -> Flow {
        Ok(self.journal.save().await?)
    }

    /// Gives an event its id, round, time and origin.
    fn stamped(&mut self, event: Event) -> Event {
        let (id, now) = (self.journal.take_counted_id(), self.journal.event(event.body.clone()));
        let depth =
            self.state.active_agents.iter().position(|name| Some(name) == event.agent.as_ref());
        let caller = depth.and_then(|depth| self.state.active_agents.get(depth.checked_sub(1)?));
        Event {
            id,
            round: Some(self.state.open_round()),
            time: event.time.or(now.time),
            origin: if event.origin == Default::default() { now.origin } else { event.origin },
            parent_agent: event.parent_agent.clone().or(caller.cloned()),
            ..event
        }
    }

    /// Adds events to the journal. The next save stores all that were added, or none.
    pub(crate) fn record(&mut self, events: impl IntoIterator<Item = Event>) {
        for event in events {
            let event = self.stamped(event);
            self.journal.push(event);
            self.catch_up();
        }
    }

    /// As [`Self::record`], with `source` added to each event's sources.
    pub(crate) fn record_from(&mut self, source: &str, events: impl IntoIterator<Item = Event>) {
        self.record(events.into_iter().map(|mut event| {
            event.sources.insert(0, source.into());
            event
        }));
    }

    fn catch_up(&mut self) {
        self.journal.events()[self.folded..].iter().for_each(|event| self.state.apply(event));
        self.folded = self.journal.events().len();
    }
}
