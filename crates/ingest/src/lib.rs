//! Getting traces into the store: files, watched folders, spans and posted events.
//!
//! A log's records are stored unchanged as a *source*. A format's reader derives *drafts* of runs
//! from them, and each draft becomes a *part* of a stored run. Most runs have one part; a rotated
//! log, subagents' logs and a folder of snapshots add more. A trace is a source too: its records are
//! its spans, and a run is derived from all the traces that are tied together.

mod assemble;
mod continuation;
mod counts;
mod error;
mod file;
mod group;
mod importer;
mod input;
mod join;
mod part;
mod part_writer;
mod placement;
mod posted;
mod recognise;
mod records;
mod report;
mod reread;
mod resumed;
mod snapshots;
mod source_writer;
mod spans;
mod tail;
mod walk;
mod watching;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use counts::record_counts;
pub use error::IngestError;
pub use importer::FileImporter;
pub use input::{FileStamp, Sender};
pub use posted::{EventReceiver, MAX_POSTED_BYTES};
pub use records::source_record;
pub use report::{FileOutcome, ImportProblem, ImportProgress, ImportReport, SourceRecord};
pub use spans::{SpanIngester, StoredSpans};
pub use walk::{expand_tilde, folder_prefix, is_ignored};
pub use watching::FolderWatcher;

type Result<T> = std::result::Result<T, IngestError>;

/// Ignores poisoning: what these mutexes hold is taken out before work that could panic.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
