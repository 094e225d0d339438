//! Forks in which a coding agent's own program goes on with a cut copy of its log.

mod git;
mod project;
mod session;

use std::sync::OnceLock;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use loopscope_analysis::{ByAgent, FileHistory, RunSpec};
use loopscope_trace::{Event, Origin, RecordRef, RunHeader};
use serde_json::Value;

use self::project::Project;
pub use self::session::AgentSession;
use super::folder::ForkFolder;
use super::{
    Caveat, CaveatKind, Description, Executor, ExpectedCall, FolderChoice, Fork, ForkError,
    ForkKind, ForkRequest, NativeFork, Parent, Recording, Replay, Suggestion, replay,
};
use crate::coding_agent::{GO_ON, Resumption, Routing};
use crate::recorder::{Launch, run_program};
use crate::{Ending, ExecutionContext, Flow, Journal, Overlay, Program};

/// What stands for the log in the command that the user is shown.
const SHOWN_LOG: &str = "CUT_LOG";

pub struct NativeExecutor {
    session: AgentSession,
    /// The lines of the imported log. A run that the recorder saw has none.
    log: Vec<(RecordRef, Value)>,
    /// For a fork of such a fork: the runs before its parent, each with the round at which it was
    /// forked, the first one first.
    ancestors: Vec<(FileHistory, u32)>,
    /// Whether the parent's check was given here, and did not come in with a trace.
    inherits_check: bool,
    prepared: OnceLock<Prepared>,
}

/// What the preview showed, and the fork then starts from.
struct Prepared {
    project: Project,
    log: Vec<Value>,
    model: Option<String>,
}

impl NativeExecutor {
    pub fn new(
        session: AgentSession,
        log: Vec<(RecordRef, Value)>,
        ancestors: Vec<(FileHistory, u32)>,
        inherits_check: bool,
    ) -> Self {
        Self { session, log, ancestors, inherits_check, prepared: OnceLock::new() }
    }

    /// The log as it stood before the main agent's next call.
    fn cut_log(&self, recording: &Recording) -> Vec<Value> {
        let (agent, events) = (self.session.agent, &recording.events);
        let next = next_call(recording).map(|index| &events[index]);
        let end = next.map_or(Some(self.log.len()), |call| {
            self.log.iter().position(|(record, _)| Some(*record) == call.record)
        });
        if let Some(end) = end.filter(|_| !self.log.is_empty()) {
            return agent.conversation_in(self.log[..end].iter().map(|it| it.1.clone()).collect());
        }
        if let Some(call) = next.and_then(Event::model_call) {
            return agent.log_of(&call.input);
        }
        let Some(last) = recording.kept.iter().rfind(|&&index| is_main_call(recording, index))
        else {
            return Vec::new();
        };
        agent.log_of(&session::context_after(events, *last))
    }

    fn program(&self, log: &str, model: Option<&str>, arguments: &[String]) -> Program {
        let mut program = self.session.program.clone();
        program.command.extend(self.session.agent.resuming(log, model, arguments));
        program
    }

    fn describe_agent(&self, fork: &Fork, description: &mut Description) {
        let AgentSession { agent, arguments, program, .. } = &self.session;
        let (title, usual) = (agent.title(), agent.usual_permissions());
        let mut permissions = format!(
            "{title} has only the permissions of your settings and of the arguments that you give it, not those of its log. Nobody is asked, so it is denied all else."
        );
        if arguments.is_empty() {
            permissions += &format!(
                " To edit files and run commands, it needs arguments that allow them (-- {}).",
                usual.join(" ")
            );
            let asked = fork.request.native.clone().unwrap_or_default();
            let native = Some(NativeFork { args: usual.map(String::from).into(), ..asked });
            description.suggestions.push(Suggestion {
                title: format!("Let {title} edit files and run commands"),
                request: ForkRequest { native, ..fork.request.clone() },
            });
        }
        description.caveats.push(Caveat::new(CaveatKind::Consent, permissions));

        let mut turns = format!("The agent is told \"{GO_ON}\", and the fork ends when it stops.");
        let later = later_prompts(&fork.recording).count();
        if later > 0 {
            turns += &format!(" What you asked it later is not sent (prompts left out: {later}).");
        }
        description.caveats.push(Caveat::new(CaveatKind::CarriedOn, turns));
        if self.log.first().is_some_and(|(_, line)| agent.begins_elsewhere(line)) {
            let text = "The session began in another file, and the agent does not get that part.";
            description.caveats.push(Caveat::new(CaveatKind::PartialContext, text));
        }

        let command = self.program(SHOWN_LOG, None, arguments).command;
        let obstacle = Routing::of(&command, &program.folder).and_then(|it| it.obstacle());
        let unseen = obstacle.map(|why| format!("{why}; no price, limit or brake would hold"));
        let missing = (!program.is_installed()).then(|| {
            let name = program.command.first().map_or("", String::as_str);
            format!("`{name}` is not on the PATH; install {title}, or fork the trace alone (--trace-only)")
        });
        description.blockers.extend(unseen.map(|it| Caveat::new(CaveatKind::UnseenCalls, it)));
        description.blockers.extend(missing.map(|it| Caveat::new(CaveatKind::Tools, it)));
    }
}

impl Executor for NativeExecutor {
    fn kind(&self) -> ForkKind {
        ForkKind::Native
    }

    fn cut(&self, parent: &Parent<'_>, request: &ForkRequest) -> Result<Recording, ForkError> {
        let recording = Recording::cut(parent, request.at, request.at_event.as_deref())?;
        let refused = |message: &str, hint: &str| {
            Err(ForkError::Refused { message: message.into(), hint: hint.into() })
        };
        let rest = || recording.rest.iter().map(|&index| &recording.events[index]);
        let is_point = |event: &&Event| Some(&event.id) == request.at_event.as_ref();
        if rest().find(is_point).is_some_and(|event| event.parent_agent.is_some()) {
            return refused(
                "the agent's program cannot go on from inside a subagent",
                "Fork at a round, or fork the trace alone (--trace-only).",
            );
        }
        let later = &recording.events[next_call(&recording).unwrap_or(recording.events.len())..];
        if later.iter().any(|event| request.edits.iter().any(|edit| edit.event == event.id)) {
            return refused(
                "the edited event comes after the fork point, and the agent will not meet it again",
                "Fork after that event.",
            );
        }
        if request.folder() == FolderChoice::InPlace {
            return refused(
                "the project is taken back to an earlier round, so this fork runs only in a copy",
                "Do not ask for the folder itself (--in-place).",
            );
        }
        Ok(recording)
    }

    fn spec(
        &self,
        parent: &Parent<'_>,
        _: &Recording,
        overlay: &Overlay,
    ) -> Result<RunSpec, ForkError> {
        let check = parent.spec.check.clone().filter(|_| self.inherits_check);
        // The log of a fork holds its edited texts already.
        replay::spec(parent, RunSpec { check, edits: Vec::new(), ..parent.spec.clone() }, overlay)
    }

    fn describe(
        &self,
        parent: &Parent<'_>,
        fork: &Fork,
        _: &mut RunHeader,
    ) -> Result<Description, ForkError> {
        let (replay, recording) = (Replay::new(self.kind(), fork, &fork.spec)?, &fork.recording);
        let AgentSession { agent, arguments, program, .. } = &self.session;
        let log = self.cut_log(recording);
        if log.is_empty() {
            return Err(ForkError::Refused {
                message: format!(
                    "this run holds no conversation that {} can resume",
                    agent.title()
                ),
                hint: "Import the session's own log, and not its printed output or a subagent's \
                       log. Or fork the trace alone (--trace-only)."
                    .into(),
            });
        }
        let last_call = || recording.kept.iter().copied().rfind(|&it| is_main_call(recording, it));
        let call = next_call(recording).or_else(last_call);
        let chosen =
            replay.changes.model_for(call.map_or(ByAgent::EVERY_AGENT, |it| recording.agent(it)));
        let chosen = chosen.and_then(|model| Some(model.as_ref().ok()?.name()));
        let model = chosen.or_else(|| fork.recorded_model(call?)).map(str::to_owned);

        let mut description = replay.describe(parent);
        let end = later_prompts(recording).next().unwrap_or(usize::MAX);
        let is_repeated = |&index: &usize| {
            index < end && recording.is_call(index) && recording.rounds[index] <= fork.max_rounds
        };
        let mut calls: Vec<usize> = recording.rest.iter().copied().filter(is_repeated).collect();
        calls.extend(call.filter(|_| calls.is_empty()));
        description.calls = calls
            .into_iter()
            .map(|index| ExpectedCall { index, model: replay.label_at(index) })
            .collect();
        description.command = Some(self.program(SHOWN_LOG, model.as_deref(), arguments).shown());

        let project = Project::rebuild(&self.session, parent, fork, &self.ancestors);
        let effects = format!(
            "{} runs in a copy of {}. Its tools really run, and what they do outside that folder is real.",
            agent.title(),
            program.folder.display()
        );
        let own = [Caveat::new(CaveatKind::SideEffects, effects)]
            .into_iter()
            .chain(project.caveats.clone());
        description.caveats.splice(..0, own.chain(Caveat::of_check(&fork.spec)));
        description.blockers.splice(..0, project.blocker.clone());
        self.describe_agent(fork, &mut description);
        if project.blocker.is_none() {
            ForkFolder::of_rebuilt(fork, &self.session.program, project.saved)
                .describe(&mut description);
        }
        let _ = self.prepared.set(Prepared { project, log, model });
        Ok(description)
    }

    fn run<'a>(
        &'a self,
        fork: &'a Fork,
        journal: &'a mut Journal,
        execution_context: &'a ExecutionContext,
    ) -> BoxFuture<'a, Flow<Ending>> {
        let run = async move {
            let Some(Prepared { project, log, model }) = self.prepared.get() else {
                return Ok(Ending::Broke("the fork was not planned".into()));
            };
            let (replay, recording) =
                (Replay::new(self.kind(), fork, &fork.spec)?, &fork.recording);
            // A prompt that opens the next round is in the cut log.
            let next = next_call(recording).unwrap_or_default();
            for event in
                recording.rest.iter().take_while(|&&it| it < next).map(|&it| &recording.events[it])
            {
                if event.is_from_user() {
                    journal.push(Event { origin: Origin::Replayed, record: None, ..event.clone() });
                }
            }
            let folder = ForkFolder::of_rebuilt(fork, &self.session.program, project.saved);
            let mut workdir = folder.open(execution_context).await?;
            workdir.description().into_iter().for_each(|text| journal.notice("folder", text));
            project.write_to(&workdir).await?;
            workdir.also_known_as(&self.session.logged_folder)?;

            let place =
                tempfile::Builder::new().prefix("agent").tempdir_in(&execution_context.scratch)?;
            let resumption = Resumption { log, place: place.path(), workdir: &workdir };
            let (mut arguments, mut env) = (self.session.arguments.clone(), Default::default());
            let name = self.session.agent.lay_out(&resumption, &mut arguments, &mut env)?;
            let mut program = self.program(&name, model.as_deref(), &arguments);
            program.env.append(&mut env);
            let launch = Launch::new(&program, &workdir, &execution_context.redactor);
            let ending = run_program(journal, launch, Some(&replay), execution_context).await;
            ForkFolder::close(workdir, journal).await;
            ending
        };
        run.boxed()
    }
}

fn is_main_call(recording: &Recording, index: usize) -> bool {
    let event = &recording.events[index];
    event.model_call().is_some() && event.parent_agent.is_none()
}

/// The main agent's first call after the fork point.
fn next_call(recording: &Recording) -> Option<usize> {
    recording.rest.iter().copied().find(|&index| is_main_call(recording, index))
}

/// The calls that answer what the user asked once the agent had gone on from the fork point.
fn later_prompts(recording: &Recording) -> impl Iterator<Item = usize> {
    let calls = recording.rest.iter().copied().filter(|&index| is_main_call(recording, index));
    let calls: Vec<usize> = calls.collect();
    let input = |index: usize| recording.events[index].model_call().map(|call| &call.input);
    let is_prompted = move |&(earlier, call): &(usize, usize)| {
        let added =
            input(call).zip(input(earlier)).map(|(now, before)| now.messages_from(before.len()));
        added
            .into_iter()
            .flatten()
            .any(|message| crate::coding_agent::typed_text(message).is_some())
    };
    calls.clone().into_iter().zip(calls.into_iter().skip(1)).filter(is_prompted).map(|it| it.1)
}
