//! Forks and the recorder. They write to a host that the caller supplies.

mod fork;
pub mod guidance;
mod host;
mod journal;
mod process;
mod question;
mod recorder;
mod shell;
mod verify;
mod workdir;
mod workspace;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use fork::{
    AgentPreview, Caveat, Conduct, Edit, Estimate, FolderChoice, ForkError, ForkKind, ForkPlan,
    ForkPreview, ForkRequest, GraphEntry, Limits, OnMiss, Parent, Suggestion, plan, plan_loop,
};
pub use guidance::GuardSwitch;
pub use host::{Ending, Host, HostError, Partial};
pub use journal::{
    Attempt, BrakeAction, Journal, Rules, Verdict, given_reply, lack_of_price, unmeasurable_cost,
};
pub use process::ProcessTree;
pub use question::{Answer, Question, Topic};
pub use recorder::{Export, Program, ProgramError, ProgramIo, Surroundings, record};
pub use shell::{ShellOutput, read_output, run_shell};
pub use workdir::{CopyOf, Redirect, Uses, Workdir, remove_folder};
pub use workspace::{WorkspaceError, Workspaces};

/// Nothing that these locks guard is left half changed by a panic.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
