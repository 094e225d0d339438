//! Runs a loop from a file: the model decides, tools run, results return.
//!
//! The events are the only state. `state` folds them and decides the next action, and `run` takes
//! that action and stores the new events. Each of the `guards` adds one optional check or step.

mod events;
mod file;
mod fork;
mod guards;
mod run;
mod script;
mod start;
mod state;
mod tools;
mod workspace;

pub use file::{Loop, LoopError};
pub use fork::LoopExecutor;
pub use run::{Activity, PAUSE, final_reply, resumed};
