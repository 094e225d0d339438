//! Our database, and all of its SQL.
//!
//! Source records are immutable and runs are derived from them. A run is a list of immutable
//! segments of events, which forks share, and each chat message is stored once by its hash.

mod blobs;
mod changes;
mod compression;
mod connection;
mod cursor;
mod derived;
mod error;
mod events;
mod files;
mod garbage;
mod home;
mod incomplete;
mod packed;
mod parts;
mod peek;
mod reading;
mod reserve;
mod rewrites;
mod runs;
mod schema;
mod search;
mod segment;
mod sources;
mod spans;
mod values;

pub use connection::{Store, Transaction};
pub use cursor::EventCursor;
pub use derived::{CurrentResult, DerivedData, DerivedRow};
pub use error::StoreError;
pub use events::StoredRun;
pub use files::SourceContent;
pub use home::{Home, Lock};
pub use parts::RunPart;
pub use reading::{Conversations, Segment};
pub use runs::{RunInfo, RunWrite};
pub use schema::MigrationProgress;
pub use search::{Match, Phrase};
pub use sources::{RecordChunks, StoredRecord};
pub use spans::{TraceRow, TraceTail, TraceTies};
pub use values::Values;

pub(crate) type Result<T> = std::result::Result<T, StoreError>;
