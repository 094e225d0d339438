//! Turns the records of a source into events. Each format is one module under `formats`.

mod agent_log;
mod borrowed;
mod conversation;
mod counts;
mod draft;
mod fields;
mod formats;
mod importer;
mod mark;
mod repeats;
mod snapshots;
mod source;
pub mod spans;
mod typed;

pub use counts::RecordCounts;
pub use draft::{Draft, SubagentLink};
pub use formats::{Format, WARM_UP};
pub use importer::Importer;
pub use snapshots::{SNAPSHOT_FOLDER, Snapshots, read_snapshots, snapshot_round};
pub use source::{
    Item, OpenError, Position, Problem, Record, Source, event_folder_of, files_of_event_folder,
    is_event_folder, read_json,
};
use source::{MAX_EXPANSION, MAX_NESTING, MAX_RECORD_BYTES};
