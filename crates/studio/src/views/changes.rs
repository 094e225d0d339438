//! What a coding run had changed by a round.

use loopscope_analysis::Changes;

use super::state::snapshot;
use crate::Result;
use crate::views::Views;

impl Views {
    /// The files, diffs and checks after round `at`, by default the last.
    pub async fn changes(&self, id: &str, at: Option<u32>) -> Result<Changes> {
        self.reader
            .view(id, move |run| {
                let at = snapshot(run, at.unwrap_or(run.analysis.last_round()))?;
                Ok(run.analysis.changes(run.header(), run.events(), at))
            })
            .await
    }
}
