//! Our database, and all of its SQL.
//!
//! Source records are immutable and runs are derived from them. A run is a list of immutable
//! segments of events, which forks share, and which are compressed against those records.

mod bulk;
mod changes;
mod chunks;
mod compression;
mod connection;
mod derived;
mod dictionary;
mod error;
mod files;
mod garbage;
mod home;
mod incomplete;
mod packed;
mod parts;
mod peek;
mod readers;
mod reading;
mod reserve;
mod rewrites;
mod runs;
mod schema;
mod search;
mod segment;
mod small_runs;
mod sources;
mod spans;
mod values;
mod writing;

pub use bulk::{NewRun, NewSource, WholeFile};
pub use chunks::{RecordChunks, Records};
pub use connection::{Store, Transaction};
pub use derived::{CurrentResult, DerivedData, DerivedRow};
pub use error::StoreError;
pub use files::SourceContent;
pub use home::{Home, Lock};
pub use parts::RunPart;
pub use readers::ReaderVersions;
pub use reading::{Conversations, Segment, StoredRun};
pub use runs::{RunInfo, RunWrite};
pub use schema::MigrationProgress;
pub use search::{Match, Phrase};
pub use segment::SegmentStart;
pub use small_runs::SmallRun;
pub use sources::StoredRecord;
pub use spans::{TraceRow, TraceTies};
pub use values::Values;
pub use writing::PreparedEvents;

pub(crate) type Result<T> = std::result::Result<T, StoreError>;
