//! Runs that we execute: forks, recordings and loops.
//!
//! One process owns such a run, and holds its lock. Any process may watch it, answer its questions
//! or cancel it, all through the store.

mod folders;
mod forks;
mod loops;
mod native;
mod owner;
mod recording;
mod signals;
mod specs;

use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use loopscope_replay::{
    Ending, ExecutionContext, Flow, Halt, Host, HostError, Journal, ProgramIo, RunStart,
};
use loopscope_trace::Redactor;
use serde::Serialize;
use serde_json::json;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

pub(crate) use folders::RunFolders;
pub(crate) use forks::refuse_if_blocked;
pub use loops::{LoopCheck, RunLoopRequest};
use loopscope_analysis::Settings;
use loopscope_store::{Home, Store};
use owner::Owner;
pub use recording::RecordRequest;
pub use signals::Live;

use crate::config::ConfigFile;
use crate::keys::Keys;
use crate::runs::{RunReader, Summaries};
use crate::{Error, Result, Summary};

/// How the caller takes part in a run.
#[derive(Clone, Copy, Debug, Default)]
pub struct Interaction {
    /// Nobody will answer questions, so a run that has one is left waiting.
    pub is_unattended: bool,
    pub program_io: ProgramIo,
}

/// A run that this process is executing. It goes on if this is dropped.
#[derive(Clone)]
pub struct Running {
    id: String,
    cancellation: CancellationToken,
    task: Shared<BoxFuture<'static, Result<Finished>>>,
}

#[derive(Clone, Debug)]
pub struct Finished {
    pub summary: Summary,
    /// Whether an error or a cancellation cut it short. A brake or a failed check does not.
    pub was_cut_short: bool,
}

impl Running {
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Stops the run, which keeps what it has done.
    pub fn cancel(&self) {
        self.cancellation.cancel();
    }

    /// Waits until the run ends or is left waiting.
    pub async fn finished(&self) -> Result<Finished> {
        self.task.clone().await
    }
}

impl From<HostError> for Error {
    fn from(error: HostError) -> Self {
        Self::failed(error)
    }
}

/// Starts, follows and stops forks, recordings and loops.
#[derive(Clone)]
pub struct Executions {
    pub(crate) home: Home,
    pub(crate) store: Store,
    pub(crate) config: ConfigFile,
    pub(crate) keys: Keys,
    pub(crate) reader: RunReader,
    pub(crate) summaries: Summaries,
    pub(crate) folders: RunFolders,
}

impl Executions {
    /// Executions whose parents are read with `settings` in place of the stored ones.
    pub(crate) fn reading_with(&self, settings: Settings) -> Self {
        let summaries = self.summaries.reading_with(settings);
        Self { reader: summaries.reader.clone(), summaries, ..self.clone() }
    }

    /// Stores the `start` of a run, then does `work` on it in the background. `work`
    /// gives the journal back, and its ending becomes the run's `end`.
    async fn launch<Work>(
        &self,
        owner: Owner,
        start: RunStart,
        work: impl FnOnce(Journal) -> Work,
    ) -> Result<Running>
    where
        Work: Future<Output = (Journal, Flow<Ending>)> + Send + 'static,
    {
        let (executions, owner) = (self.clone(), Arc::new(owner));
        let mut journal = Journal::new(owner.id(), owner.clone(), start);
        journal.save().await?;
        let (id, cancellation) = (owner.id().to_owned(), owner.cancellation().clone());
        let span = tracing::debug_span!("execute", run = id);
        tracing::debug!(parent: &span, events = journal.events().len(), "run started");
        let work = work(journal);
        let task = async move {
            let (mut journal, ending) = owner.attend(work).await;
            let ending = match ending {
                Ok(ending) | Err(Halt::Ending(ending)) => ending,
                Err(Halt::Host(error)) => {
                    Ending::Broke(format!("the run could not be stored: {error}"))
                }
            };
            executions.folders.close_copies(owner.id()).await;
            journal.close(&ending).await?;
            owner.leave(&ending).await?;
            let id = owner.id().to_owned();
            // The lock goes with the last of these.
            drop((journal, owner));
            let was_cut_short = matches!(ending, Ending::Broke(_) | Ending::Cancelled);
            let summary = executions.summaries.get(&id).await?;
            tracing::debug!(status = ?summary.status, was_cut_short, "run stopped");
            Ok(Finished { summary, was_cut_short })
        };
        let task = tokio::spawn(task.instrument(span)).map(|joined| joined?).boxed().shared();
        Ok(Running { id, cancellation, task })
    }

    async fn execution_context(
        &self,
        id: &str,
        interaction: Interaction,
    ) -> Result<ExecutionContext> {
        let (providers, io) = (self.keys.providers().await?, interaction.program_io);
        Ok(ExecutionContext {
            providers,
            redactor: self.keys.redactor().await?,
            workspaces: self.folders.workspaces(),
            scratch: self.folders.scratch(id),
            io,
            read_spans: recording::read_spans,
        })
    }
}

/// What the user gives a run is stored with it, and keys never are.
fn refuse_keys(given: &impl Serialize, what: &str, redactor: &Redactor) -> Result<()> {
    if redactor.holds_known(json!(given).to_string().as_bytes()) {
        return Err(Error::usage(format!("{what} holds a key, and would be stored with the run"))
            .hint("Take it out. A command can read it from its variable, as in '$NAME'."));
    }
    Ok(())
}

pub(crate) fn new_run_id() -> Result<String> {
    let mut random = [0; 6];
    getrandom::fill(&mut random)
        .map_err(|error| Error::failed(format!("no random id can be made: {error}")))?;
    Ok(hex::encode(random))
}
