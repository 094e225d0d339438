//! Forks: a run carried on from one of its snapshots, with something changed.
//!
//! One plan serves every kind of fork. The kinds differ only in what drives the models afterwards:
//! a script made from the recording, the user's program, or the loop runner.

mod answers;
mod blockers;
mod budget;
mod caveats;
mod changes;
mod context;
mod folder;
mod follow;
mod inherited;
mod plan;
mod preview;
mod recording;
mod request;
mod script;
mod unseen;

pub(crate) use changes::Changes;
pub use inherited::Conduct;
pub use plan::{ForkError, ForkPlan, Parent, plan, plan_loop};
pub use preview::{AgentPreview, Caveat, Estimate, ForkKind, ForkPreview, Limits, Suggestion};
pub(crate) use recording::Recording;
pub use request::{Edit, FolderChoice, ForkRequest, GraphEntry, OnMiss};

use tokio::task::spawn_blocking;

use crate::recorder::{Launch, Surroundings, run_program};
use crate::verify::verify;
use crate::{Ending, HostError, Journal, Workdir};

impl ForkPlan {
    /// Carries the fork on from what `journal` holds: its prefix or, for a fork of a trace that
    /// is resumed, all that it has done. The caller closes the journal.
    pub async fn execute(
        &self,
        journal: &mut Journal,
        surroundings: &Surroundings,
    ) -> Result<Ending, HostError> {
        for caveat in self.preview.caveats.iter().filter(|it| caveats::is_worth_keeping(it)) {
            journal.notice(&caveat.kind, &caveat.text);
        }
        journal.save().await?;
        let workdir = match self.open_folder(surroundings).await {
            Ok(workdir) => workdir,
            Err(error) => {
                let cure = "to work in the folder itself, add --in-place";
                return Ok(Ending::Broke(format!("no copy could be made: {error}; {cure}")));
            }
        };
        if let Some(text) = workdir.description().filter(|_| self.program.is_some()) {
            journal.notice("folder", text);
        }
        let ending = self.run_in(&workdir, journal, surroundings).await?;
        if let Ok(Some(text)) = spawn_blocking(move || workdir.changes_to_original()).await {
            journal.notice("folder", text);
        }
        Ok(ending)
    }

    async fn run_in(
        &self,
        workdir: &Workdir,
        journal: &mut Journal,
        surroundings: &Surroundings,
    ) -> Result<Ending, HostError> {
        let redactor = &surroundings.redactor;
        if let Some(program) = &self.program {
            let launch = Launch::new(program, workdir, redactor);
            return run_program(journal, &launch, Some(self), surroundings).await;
        }
        let ending = follow::follow(self, journal, redactor).await?;
        Ok(match &self.request.verify {
            Some(command) => verify(journal, command, workdir, ending, redactor).await,
            None => ending,
        })
    }
}
