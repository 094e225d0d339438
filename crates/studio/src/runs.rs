//! Stored runs: finding, loading, listing, annotating and deleting them.

mod batches;
mod choice;
mod delete;
mod evaluation;
mod filter;
mod list;
mod loaded;
mod profiles;
mod reader;
mod redacted;
mod resolve;
mod retention;
mod status;
mod summaries;
mod summary;
mod user_data;

pub(crate) use batches::{Batches, assign_batches, checked_batch};
pub use choice::RunChoice;
pub use delete::RunDeleter;
pub use evaluation::{Evaluation, EvaluationKind};
pub use filter::{CountedAs, RunFilter, RunOrder, Wanted};
pub use list::RunList;
pub(crate) use list::{Paging, RunPage};
pub(crate) use loaded::LoadedRun;
pub(crate) use reader::{Need, RunReader};
pub use resolve::RunResolver;
pub(crate) use retention::expired_runs;
pub use retention::{ExpiredRun, Expiry};
pub use status::Status;
pub(crate) use status::{Execution, INCOMPLETE, as_lower_bounds, is_incomplete};
pub use summaries::Summaries;
pub(crate) use summary::{Digest, name_of};
pub use summary::{Parent, Summary};
pub(crate) use user_data::{Annotations, RUN_SETTINGS};
pub use user_data::{RunEdit, RunEditor, Scope};

use loopscope_store::{RunInfo, Transaction};

use crate::{Error, Result};

pub(crate) async fn find(store: &mut Transaction, id: &str) -> Result<RunInfo> {
    store.run(id).await?.ok_or_else(|| no_such_run(id))
}

pub(crate) fn no_such_run(id: &str) -> Error {
    Error::not_found(format!("there is no run `{id}`")).hint("`loopscope runs` lists the runs.")
}
