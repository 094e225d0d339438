//! Errors as users see them: a kind, a cause and what to do next.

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
        Self { kind, message: message.to_string(), hint: None }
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
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        let kind = if error.can_pass() { ErrorKind::Busy } else { ErrorKind::Failed };
        let elsewhere = "Set LOOPSCOPE_HOME to use another data folder.";
        let hint = match error {
            StoreError::Busy => "Nothing was changed. Try again in a moment.",
            StoreError::Full => "What was stored before is safe. Free some space and try again.",
            StoreError::Newer { .. } => "Upgrade Loopscope. The store was not changed.",
            StoreError::Damaged(_) => {
                "Restore the data folder from a backup, or set LOOPSCOPE_HOME to a new one."
            }
            StoreError::Foreign | StoreError::NoWriteAheadLog | StoreError::Io(_) => elsewhere,
            _ => return Self::new(kind, error),
        };
        Self::new(kind, error).hint(hint)
    }
}

impl From<tokio::task::JoinError> for Error {
    fn from(error: tokio::task::JoinError) -> Self {
        Self::failed(format!("background work stopped: {error}"))
    }
}
