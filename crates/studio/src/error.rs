//! Errors as users see them: a kind, a cause and what to do next.

use loopscope_ingest::IngestError;
use loopscope_store::StoreError;
use serde::Serialize;
use ts_rs::TS;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug, Serialize, TS, thiserror::Error)]
#[error("{message}")]
#[ts(rename = "ApiError")]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
    pub hint: Option<String>,
    /// The request's field that is wrong, such as `base_url` or `configs[1]`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub field: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, TS)]
#[serde(rename_all = "snake_case")]
#[ts(rename = "ApiErrorKind")]
pub enum ErrorKind {
    /// The request itself is wrong.
    Usage,
    NotFound,
    /// The name is taken, and the request did not ask to replace what has it.
    Exists,
    /// The caller may not use the server.
    Forbidden,
    /// The same request may succeed later.
    Busy,
    Failed,
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl ToString) -> Self {
        Self { kind, message: message.to_string(), hint: None, field: None }
    }

    pub fn usage(message: impl ToString) -> Self {
        Self::new(ErrorKind::Usage, message)
    }

    pub fn not_found(message: impl ToString) -> Self {
        Self::new(ErrorKind::NotFound, message)
    }

    pub fn failed(message: impl ToString) -> Self {
        Self::new(ErrorKind::Failed, message)
    }

    pub fn hint(self, hint: impl ToString) -> Self {
        Self { hint: Some(hint.to_string()), ..self }
    }

    pub(crate) fn field(self, field: impl ToString) -> Self {
        Self { field: Some(field.to_string()), ..self }
    }
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        let kind = if error.is_retryable() { ErrorKind::Busy } else { ErrorKind::Failed };
        let elsewhere = "Set LOOPSCOPE_HOME to use another data folder.";
        let hint = match error {
            StoreError::Busy => "Nothing was changed. Try again in a moment.",
            StoreError::Full => "What was stored before is safe. Free some space and try again.",
            StoreError::NoRoomToMigrate { .. } => {
                "The store was not changed. Free some space, or delete runs with that release."
            }
            StoreError::Newer { .. } => "Upgrade Loopscope. The store was not changed.",
            StoreError::Damaged(_) => {
                "Restore the data folder from a backup, or set LOOPSCOPE_HOME to a new one."
            }
            StoreError::Home { .. } => "Set LOOPSCOPE_HOME to a folder that you can write to.",
            StoreError::Foreign | StoreError::NoWriteAheadLog | StoreError::Io(_) => elsewhere,
            _ => return Self::new(kind, error),
        };
        Self::new(kind, error).hint(hint)
    }
}

impl From<IngestError> for Error {
    fn from(error: IngestError) -> Self {
        match error {
            IngestError::Store(error) => error.into(),
            IngestError::CannotWatch { .. } | IngestError::UnreadablePost(_) => Self::usage(error),
            IngestError::NotAFolder(_) => {
                Self::usage(error).hint("Watch the folder that holds it.")
            }
            IngestError::NotWatched(_) => Self::not_found(error),
            IngestError::NeedsToken(_) => Self::new(ErrorKind::Forbidden, error)
                .hint("Send the token to add to it, or name another run."),
            IngestError::Conflict(_) => {
                Self::new(ErrorKind::Busy, error).hint("Try again in a moment.")
            }
            IngestError::PostTooLarge { .. } => {
                Self::usage(error).hint("Send them in several requests.")
            }
            IngestError::NotReadAgain(_) | IngestError::Internal(_) => Self::failed(error),
        }
    }
}

impl From<tokio::task::JoinError> for Error {
    fn from(error: tokio::task::JoinError) -> Self {
        Self::failed(format!("background work stopped: {error}"))
    }
}
