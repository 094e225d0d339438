//! Finds what a coding agent's own program needs in order to go on with a run.

use std::collections::HashSet;

use loopscope_analysis::FileHistory;
use loopscope_replay::{AgentSession, CodingAgent, ForkRequest, NativeExecutor, Program};
use loopscope_trace::RecordRef;
use serde_json::Value;

use super::Executions;
use super::folders::PROGRAM;
use crate::Result;
use crate::runs::LoadedRun;

/// The run value of a native fork that was made here. An import cannot set one, so it is trusted.
pub(super) const NATIVE: &str = "agent_session";

/// A run of Claude Code or Codex.
pub(super) struct NativeParent {
    session: AgentSession,
    source: Source,
}

#[derive(PartialEq)]
enum Source {
    Log,
    /// With whether its command would do the same task again.
    Recording {
        can_repeat: bool,
    },
    NativeFork,
}

impl NativeParent {
    pub fn installed_agent(&self) -> Option<String> {
        self.session.is_installed().then(|| self.session.agent.title().into())
    }

    /// Whether its forks are native unless the user says otherwise.
    pub fn is_default(&self) -> bool {
        matches!(self.source, Source::NativeFork | Source::Recording { can_repeat: false })
    }
}

impl Executions {
    pub(super) async fn native_parent(&self, run: &LoadedRun) -> Result<Option<NativeParent>> {
        let (mut store, header) = (self.store.read().await?, run.header());
        if let Some(session) = store.run_value(run.info(), NATIVE).await? {
            return Ok(Some(NativeParent { session, source: Source::NativeFork }));
        }
        if let Some(program) = store.run_value::<Program>(run.info(), PROGRAM).await? {
            let source =
                Source::Recording { can_repeat: program.can_repeat(header.task.as_deref()) };
            return Ok(
                AgentSession::of_program(&program).map(|session| NativeParent { session, source })
            );
        }
        let session =
            CodingAgent::of_format(&run.info().format).map(|it| AgentSession::of_log(it, header));
        Ok(session.map(|session| NativeParent { session, source: Source::Log }))
    }

    /// Also gives the session, which is stored with the fork.
    pub(super) async fn native_executor(
        &self,
        run: &LoadedRun,
        parent: NativeParent,
        request: &ForkRequest,
    ) -> Result<(NativeExecutor, AgentSession)> {
        let NativeParent { session, source } = parent;
        let log = if source == Source::Log { self.log_of(run).await? } else { Vec::new() };
        let ancestors =
            if source == Source::NativeFork { self.ancestors(run).await? } else { Vec::new() };
        let session = session.with_commit_in(log.iter().map(|it| &it.1)).changed_by(request);
        Ok((NativeExecutor::new(session.clone(), log, ancestors, source != Source::Log), session))
    }

    /// The main agent's log as it was imported, whatever has become of its file.
    async fn log_of(&self, run: &LoadedRun) -> Result<Vec<(RecordRef, Value)>> {
        let mut seen = HashSet::new();
        let is_main = |event: &&loopscope_trace::Event| {
            event.parent_agent.is_none() && event.model_call().is_some()
        };
        let sources = run.events().iter().filter(is_main).filter_map(|it| Some(it.record?.source));
        let sources: Vec<i64> = sources.filter(|source| seen.insert(*source)).collect();
        let (mut store, mut records) = (self.store.read().await?, Vec::new());
        for source in sources {
            let mut from = 0;
            while let chunk = store.records_from(source, from).await?
                && let Some(last) = chunk.last()
            {
                from = last.index + 1;
                records.extend(
                    chunk.into_iter().map(|it| (RecordRef { source, index: it.index }, it.bytes)),
                );
            }
        }
        // The import has reported the lines that cannot be read.
        let parse =
            |(at, bytes): (RecordRef, Vec<u8>)| Some((at, serde_json::from_slice(&bytes).ok()?));
        Ok(tokio::task::spawn_blocking(move || records.into_iter().filter_map(parse).collect())
            .await?)
    }

    /// The runs that a native fork descends from and that are still stored, the first one first.
    async fn ancestors(&self, fork: &LoadedRun) -> Result<Vec<(FileHistory, u32)>> {
        let (mut ancestors, mut seen) = (Vec::new(), HashSet::new());
        let mut next = fork.header().parent.clone();
        while let Some(origin) = next.take().filter(|it| seen.insert(it.run.clone()))
            && let Ok(run) = self.reader.load(&origin.run).await
        {
            ancestors.insert(0, (run.analysis.file_history(run.events()), origin.at));
            next = run.header().parent.clone();
        }
        Ok(ancestors)
    }
}
