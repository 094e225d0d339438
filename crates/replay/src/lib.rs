//! Forks and the recorder. They write to a host that the caller supplies.

mod check;
mod coding_agent;
mod fork;
pub mod grpc;
pub mod guidance;
mod host;
mod journal;
mod overlay;
mod process;
mod question;
mod recorder;
mod shell;
mod windows;
mod workdir;
mod workspace;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use check::{CheckInput, CheckOutput, read_verification, run_check};
pub use coding_agent::CodingAgent;
pub use fork::{
    AgentPreview, AgentSession, Caveat, CaveatKind, Description, Estimate, Executor, ExpectedCall,
    FolderChoice, Fork, ForkError, ForkJob, ForkKind, ForkPlan, ForkPreview, ForkRequest,
    GraphEntry, Limits, NativeExecutor, NativeFork, OnMiss, Parent, ProgramExecutor, Recording,
    Resources, Suggestion, TraceExecutor, plan,
};
pub use guidance::{GuardKind, GuardSwitch};
pub use host::{Ending, Flow, Halt, Host, HostError, Partial};
pub use journal::{
    Abilities, Attempt, Journal, Permit, RunStart, given_reply, lack_of_price, unmeasurable_cost,
};
pub use overlay::{Overlay, OverlayError};
pub use process::ProcessTree;
pub use question::{Answer, Question, Topic};
pub use recorder::{ExecutionContext, Export, Program, ProgramError, ProgramIo, record};
pub use shell::{ShellOutput, read_output, run_shell};
pub use workdir::{CommandInputs, CopyOf, Redirect, Workdir, remove_folder};
pub use workspace::{WorkspaceError, Workspaces};

/// Nothing that these locks guard is left half changed by a panic.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
