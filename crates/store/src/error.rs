//! Why the store could not do something.

use std::io;
use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("the store is busy with another writer")]
    Busy,
    #[error("the disk that holds the store is full")]
    Full,
    #[error("the store is damaged: {0}")]
    Damaged(String),
    #[error("the database in the data folder is not a Loopscope store")]
    Foreign,
    #[error("the store has format version {found}, and this Loopscope reads up to {known}")]
    Newer { found: u32, known: u32 },
    #[error(
        "the store is from an earlier release, and upgrading it needs {} MB of free disk, \
         where there is {} MB",
        needed.div_ceil(1_000_000),
        free / 1_000_000
    )]
    NoRoomToMigrate { needed: u64, free: u64 },
    #[error("the store needs a write-ahead log, which this file system does not support")]
    NoWriteAheadLog,
    #[error("cannot write from event {from} of a run that has only {len} events")]
    Gap { from: usize, len: usize },
    #[error("the run `{0}` changed while it was read")]
    Replaced(String),
    #[error("the data folder cannot be used: {0}")]
    Io(io::Error),
    #[error("the data folder {} cannot be used: {cause}", path.display())]
    Home { path: PathBuf, cause: io::Error },
    #[error("a lock in the data folder cannot be taken: {0}")]
    Lock(io::Error),
    #[error("the store failed: {0}")]
    Sql(sqlx::Error),
}

impl StoreError {
    /// Whether the same write may succeed later.
    pub fn is_retryable(&self) -> bool {
        matches!(self, Self::Busy | Self::Full)
    }
}

impl From<io::Error> for StoreError {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Self::Full,
            _ => Self::Io(error),
        }
    }
}

impl From<serde_json::Error> for StoreError {
    fn from(error: serde_json::Error) -> Self {
        Self::Damaged(error.to_string())
    }
}

impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> Self {
        const BUSY: u32 = 5;
        const LOCKED: u32 = 6;
        const CORRUPT: u32 = 11;
        const FULL: u32 = 13;
        const NOT_A_DATABASE: u32 = 26;
        const LOG_INDEX_CANNOT_GROW: u32 = 4874;
        if matches!(error, sqlx::Error::PoolTimedOut) {
            return Self::Busy;
        }
        let Some(cause) = error.as_database_error() else { return Self::Sql(error) };
        let code = cause.code().and_then(|code| code.parse::<u32>().ok());
        // The low byte of an extended result code is its primary code.
        match code.map(|code| code & 0xff) {
            _ if code == Some(LOG_INDEX_CANNOT_GROW) => Self::Full,
            Some(BUSY | LOCKED) => Self::Busy,
            Some(FULL) => Self::Full,
            Some(CORRUPT | NOT_A_DATABASE) => Self::Damaged(cause.message().to_owned()),
            _ => Self::Sql(error),
        }
    }
}
