//! Runs that we execute: forks, recordings and loops.
//!
//! One process owns such a run, and holds its lock. Any process may watch it, answer its questions
//! or cancel it, all through the store.

mod folders;
mod forks;
mod loops;
mod owner;
mod recording;
mod samples;
mod signals;

use std::sync::Arc;

use loopscope_replay::{Ending, Host, HostError, Journal, ProgramIo, Rules, Surroundings};
use loopscope_trace::{Event, Redactor};
use serde::Serialize;
use serde_json::json;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

pub(crate) use folders::RunFolders;
pub use loops::LoopCheck;
use loopscope_analysis::Settings;
use loopscope_store::Store;
use owner::Owner;
pub use recording::RecordRequest;
pub use samples::{Tally, Trial};
pub use signals::Live;

use crate::config::ConfigFile;
use crate::home::Home;
use crate::keys::Keys;
use crate::runs::RunReader;
use crate::runs::Summaries;
use crate::{Error, Result, Summary};

/// How the caller takes part in a run.
#[derive(Clone, Copy, Debug, Default)]
pub struct Attendance {
    /// Nobody will answer questions, so a run that has one is left waiting.
    pub is_unattended: bool,
    pub program_io: ProgramIo,
}

/// A run that this process is executing. It goes on if this is dropped.
pub struct Running {
    id: String,
    cancellation: CancellationToken,
    task: JoinHandle<Result<Finished>>,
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

    /// Waits until the run ends or is left waiting. It may be called again until it has returned.
    pub async fn finished(&mut self) -> Result<Finished> {
        (&mut self.task).await?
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

    /// Stores a run that begins with `events`, then does `work` on it in the background. `work`
    /// gives the journal back, and its ending becomes the run's `end`.
    async fn launch<Work>(
        &self,
        owner: Owner,
        rules: Rules,
        events: Vec<Event>,
        work: impl FnOnce(Journal) -> Work,
    ) -> Result<Running>
    where
        Work: Future<Output = (Journal, std::result::Result<Ending, HostError>)> + Send + 'static,
    {
        let (executions, owner) = (self.clone(), Arc::new(owner));
        let mut journal = Journal::new(owner.id(), owner.clone(), rules, events);
        journal.save().await?;
        let (id, cancellation) = (owner.id().to_owned(), owner.cancellation().clone());
        let work = work(journal);
        let task = tokio::spawn(async move {
            let (mut journal, ending) = owner.attend(work).await;
            let ending = ending.unwrap_or_else(|error| {
                Ending::Broke(format!("the run could not be stored: {error}"))
            });
            executions.folders.close_copies(owner.id()).await;
            journal.close(&ending).await?;
            owner.leave(&ending).await?;
            let id = owner.id().to_owned();
            // The lock goes with the last of these.
            drop((journal, owner));
            let was_cut_short = matches!(ending, Ending::Broke(_) | Ending::Cancelled);
            Ok(Finished { summary: executions.summaries.get(&id).await?, was_cut_short })
        });
        Ok(Running { id, cancellation, task })
    }

    async fn surroundings(&self, id: &str, attendance: Attendance) -> Result<Surroundings> {
        let (providers, io) = (self.keys.providers().await?, attendance.program_io);
        Ok(Surroundings {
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
