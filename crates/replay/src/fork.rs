//! Forks: a run carried on from one of its snapshots, with something changed.
//!
//! [`plan`] works out every kind of fork. The kinds differ in their [`Executor`]: one follows the
//! recording, one runs the user's program again, one has a coding agent go on with its log, and the
//! loop runner has a fourth.

mod answers;
mod budget;
mod carried;
mod caveats;
mod changes;
mod context;
mod error;
mod executor;
mod folder;
mod follow;
mod native;
mod plan;
mod preview;
mod program;
mod recording;
mod replay;
mod request;
mod script;
mod trace;
mod unseen;

pub use error::ForkError;
pub use executor::{Description, Executor, ExpectedCall, Fork, Resources};
pub use native::{AgentSession, NativeExecutor};
pub use plan::{ForkJob, ForkPlan, plan};
pub use preview::{
    AgentPreview, Caveat, CaveatKind, Estimate, ForkKind, ForkPreview, Limits, Suggestion,
};
pub use program::ProgramExecutor;
pub use recording::{Parent, Recording};
pub(crate) use replay::Replay;
pub use request::{FolderChoice, ForkRequest, GraphEntry, NativeFork, OnMiss};
pub use trace::TraceExecutor;
