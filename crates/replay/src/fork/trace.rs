//! Forks of a trace: models are live, and everything else follows the recording.

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use loopscope_analysis::{ByAgent, RunSpec};
use loopscope_trace::RunHeader;

use super::folder::ForkFolder;
use super::{
    Caveat, CaveatKind, Description, Executor, Fork, ForkError, ForkKind, Parent, Recording,
    Replay, caveats, follow, replay,
};
use crate::check::check_ending;
use crate::{Ending, ExecutionContext, Flow, Journal, Overlay, Program};

pub struct TraceExecutor {
    /// Whether the parent is a fork of a trace that was made here. Any other run's check came from
    /// elsewhere, or judges files that this fork never writes.
    pub inherits_check: bool,
    /// A program that came in with the trace, and that the user has not allowed to run.
    pub unallowed_program: Option<Program>,
}

impl Executor for TraceExecutor {
    fn kind(&self) -> ForkKind {
        ForkKind::Trace
    }

    fn spec(
        &self,
        parent: &Parent<'_>,
        _: &Recording,
        overlay: &Overlay,
    ) -> Result<RunSpec, ForkError> {
        let check = parent.spec.check.clone().filter(|_| self.inherits_check);
        let mut spec = replay::spec(parent, RunSpec { check, ..parent.spec.clone() }, overlay)?;
        if let Some(check) = spec.check.as_mut().filter(|check| check.folder.is_none()) {
            // The spec is stored as JSON, which holds only Unicode.
            check.folder = std::env::current_dir().ok().filter(|it| it.to_str().is_some());
        }
        Ok(RunSpec { runs_todays_code: false, ..spec })
    }

    fn describe(
        &self,
        parent: &Parent<'_>,
        fork: &Fork,
        _: &mut RunHeader,
    ) -> Result<Description, ForkError> {
        let (replay, folder) = (replay(fork)?, ForkFolder::of_check(fork));
        let mut description = replay.describe(parent);
        let own = caveats::of_trace(&replay, &description.agents, folder.as_ref());
        description.caveats.splice(..0, own);
        folder.iter().for_each(|folder| folder.describe(&mut description));
        if let Some(command) = self.unallowed_program.as_ref().map(Program::shown) {
            let text = format!(
                "This trace came with a command, which is not run without your consent (--allow-command): {command}"
            );
            description.caveats.push(Caveat::new(CaveatKind::CommandNotRun, text));
            description.command = Some(command);
        }
        Ok(description)
    }

    fn run<'a>(
        &'a self,
        fork: &'a Fork,
        journal: &'a mut Journal,
        execution_context: &'a ExecutionContext,
    ) -> BoxFuture<'a, Flow<Ending>> {
        let run = async move {
            let (replay, redactor) = (replay(fork)?, &execution_context.redactor);
            let Some(folder) = ForkFolder::of_check(fork) else {
                return follow::follow(&replay, journal, redactor).await;
            };
            // The copy is made first, so that nothing is paid for if it cannot be.
            let workdir = folder.open(execution_context).await?;
            let ending = follow::follow(&replay, journal, redactor).await?;
            let ending = check_ending(journal, ending, &workdir, redactor).await;
            ForkFolder::close(workdir, journal).await;
            ending
        };
        run.boxed()
    }
}

/// The recorded requests already hold the inherited edits and prompts, which are not applied twice.
fn replay(fork: &Fork) -> Result<Replay<'_>, ForkError> {
    let Fork { request, recording, .. } = fork;
    let is_recorded = |agent: &str, prompt: &str| {
        let is_its =
            |index: &usize| agent == ByAgent::EVERY_AGENT || recording.agent(*index) == agent;
        let mut calls = (0..recording.events.len()).filter(is_its);
        let last = calls.rfind(|&index| recording.is_call(index));
        let sent =
            last.and_then(|index| recording.events[index].model_call()?.input.system_prompt());
        sent.is_some_and(|sent| sent.contains(prompt.trim()))
    };
    let mut applied = RunSpec { edits: request.edits.clone(), ..fork.spec.clone() };
    let prompts = &mut applied.prompts.0;
    prompts
        .retain(|agent, prompt| request.prompts.contains_key(agent) || !is_recorded(agent, prompt));
    Replay::new(ForkKind::Trace, fork, &applied)
}
