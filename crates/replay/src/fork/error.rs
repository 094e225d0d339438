//! What can be wrong with a fork's request. What is wrong with the machine is a blocker instead.

use crate::{Halt, OverlayError};

#[derive(Clone, Debug, thiserror::Error)]
pub enum ForkError {
    #[error("a fork needs one point to start from: a round or an event")]
    NoPoint,
    #[error("there is no snapshot {at}; this run's are 0 to {last}")]
    NoSuchRound { at: u32, last: u32 },
    #[error("this run has no event `{0}`")]
    NoSuchEvent(String),
    #[error("the event `{id}` is a {kind}, and a fork starts before a model call")]
    NotACall { id: String, kind: String },
    #[error(
        "the event `{id}` is a {kind}; only messages, replies and tools' results can be edited"
    )]
    NotEditable { id: String, kind: String },
    #[error("this run has no agent `{name}`; its agents are {known}")]
    NoSuchAgent { name: String, known: String },
    #[error("{0}")]
    NoCheckpoint(String),
    #[error(transparent)]
    Overlay(#[from] OverlayError),
    /// An executor's own objection, and what the user can do about it.
    #[error("{message}")]
    Refused { message: String, hint: String },
}

impl From<ForkError> for Halt {
    fn from(error: ForkError) -> Self {
        Self::broke(error)
    }
}
