//! Why something could not be stored. A fault in a trace is an `ImportProblem` instead.

use std::path::PathBuf;

use loopscope_store::StoreError;
use tokio::task::JoinError;

#[derive(Debug, thiserror::Error)]
pub enum IngestError {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("cannot watch {}: {cause}", folder.display())]
    CannotWatch { folder: PathBuf, cause: String },
    #[error("cannot watch {}: it is not a folder", .0.display())]
    NotAFolder(PathBuf),
    #[error("{} is not being watched", .0.display())]
    NotWatched(PathBuf),
    #[error("the run `{0}` now has events from a file")]
    NeedsToken(String),
    #[error("another process changed the runs of {0} while they were being written")]
    Conflict(String),
    #[error("the events are over {} MiB, the limit", .max_bytes >> 20)]
    PostTooLarge { max_bytes: usize },
    #[error("{0}")]
    UnreadablePost(String),
    /// This version would lose something that an older one read.
    #[error("{0}")]
    NotReadAgain(String),
    /// A bug in Loopscope, such as a panic.
    #[error("{0}")]
    Internal(String),
}

impl From<JoinError> for IngestError {
    fn from(error: JoinError) -> Self {
        Self::Internal(format!("background work stopped: {error}"))
    }
}

/// Why a batch of records was not stored. Only `Failed` ends an import.
pub(crate) enum WriteError {
    /// The file or the store has changed since the writer last saw it. Read from the start again.
    Outdated,
    /// A format's reader panicked, which must cost no more than its own file.
    Panicked(String),
    Failed(IngestError),
}

pub(crate) type WriteResult<T> = Result<T, WriteError>;

impl WriteError {
    /// For a caller that will not try the source of this name again.
    pub fn into_error(self, source: &str) -> IngestError {
        match self {
            Self::Outdated => IngestError::Conflict(source.into()),
            Self::Panicked(cause) => IngestError::Internal(cause),
            Self::Failed(error) => error,
        }
    }
}

impl From<IngestError> for WriteError {
    fn from(error: IngestError) -> Self {
        Self::Failed(error)
    }
}

impl From<StoreError> for WriteError {
    fn from(error: StoreError) -> Self {
        Self::Failed(error.into())
    }
}

impl From<JoinError> for WriteError {
    fn from(error: JoinError) -> Self {
        Self::Panicked(format!("a bug in Loopscope stopped it from being read: {error}"))
    }
}
