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
mod follow;
mod plan;
mod preview;
mod recording;
mod request;
mod script;

pub(crate) use changes::Changes;
pub use plan::{ForkError, ForkPlan, Parent, plan, plan_loop};
pub use preview::{AgentPreview, Caveat, Estimate, ForkKind, ForkPreview, Limits, Suggestion};
pub(crate) use recording::Recording;
pub use request::{Edit, FolderChoice, ForkRequest, GraphEntry, OnMiss};

use crate::recorder::{Launch, Surroundings, run_program};
use crate::verify::verify;
use crate::{Ending, HostError, Journal};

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
        let Some(program) = &self.program else {
            let ending = follow::follow(self, journal, &surroundings.redactor).await?;
            return Ok(match &self.request.verify {
                Some(command) => {
                    verify(journal, command, ".".as_ref(), ending, &surroundings.redactor).await
                }
                None => ending,
            });
        };
        match Launch::for_fork(program, self.request.folder, surroundings, journal).await {
            Ok(launch) => run_program(journal, &launch, Some(self), surroundings).await,
            Err(error) => {
                Ok(Ending::Broke(format!("the program's folder could not be copied: {error}")))
            }
        }
    }
}
