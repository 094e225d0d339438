//! What an executing run needs from the process that owns it.

use futures_util::future::BoxFuture;
use loopscope_models::Wait;
use loopscope_trace::{End, EndStatus, Event, RunHeader};
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;
use ts_rs::TS;

use crate::{Answer, Question};

pub trait Host: Send + Sync {
    /// Stores the header, and `events` in place of those from position `from` on.
    fn save<'a>(
        &'a self,
        header: &'a RunHeader,
        from: usize,
        events: &'a [Event],
    ) -> BoxFuture<'a, Result<(), HostError>>;

    /// Shows a reply that is still arriving, or that none is.
    fn show(&self, partial: Option<Partial>);

    /// The user's answer, which is `Stop` once the run is cancelled. Gives `None` if nobody is
    /// there to answer, unless the run `must_wait` because it could not be picked up again.
    fn ask(
        &self,
        question: Question,
        must_wait: bool,
    ) -> BoxFuture<'_, Result<Option<Answer>, HostError>>;

    fn cancellation(&self) -> &CancellationToken;

    /// Whether the user has asked for a pause since this was last called.
    fn take_pause(&self) -> bool {
        false
    }
}

/// The host cannot keep the run, so the run must not spend any more.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct HostError(pub String);

/// How an execution stopped.
#[derive(Clone, Debug, PartialEq)]
pub enum Ending {
    /// It ran its course, or a brake stopped it.
    Done(End),
    /// It could not go on, for this reason.
    Broke(String),
    Cancelled,
    /// It needs an answer, and nobody is there to give one.
    Waiting,
}

impl Ending {
    /// The `end` that records it. A run that waits has none.
    pub fn to_end(&self) -> Option<End> {
        let end = |status, reason: &str| End {
            status,
            reason: Some(reason.into()),
            basis: Some(Default::default()),
            ..End::default()
        };
        match self {
            Self::Done(end) => Some(end.clone()),
            Self::Broke(reason) => Some(end(EndStatus::Failed, reason)),
            Self::Cancelled => Some(end(EndStatus::Cancelled, "Cancelled by the user.")),
            Self::Waiting => None,
        }
    }
}

/// Why an executor takes no further step.
#[derive(Debug)]
pub enum Halt {
    Ending(Ending),
    Host(HostError),
}

/// The result of a step that may end the run.
pub type Flow<T = ()> = Result<T, Halt>;

impl Halt {
    pub fn broke(reason: impl ToString) -> Self {
        Self::Ending(Ending::Broke(reason.to_string()))
    }
}

impl From<Ending> for Halt {
    fn from(ending: Ending) -> Self {
        Self::Ending(ending)
    }
}

impl From<HostError> for Halt {
    fn from(error: HostError) -> Self {
        Self::Host(error)
    }
}

impl From<std::io::Error> for Halt {
    fn from(error: std::io::Error) -> Self {
        Self::broke(format!("the workspace cannot be used: {error}"))
    }
}

/// A reply that is still arriving.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, TS)]
#[ts(rename = "PartialReply")]
pub struct Partial {
    pub agent: String,
    pub model: String,
    pub text: String,
    /// Why it is held up, if it is.
    pub wait: Option<Wait>,
}
