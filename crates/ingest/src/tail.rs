//! How far a live file has been read.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use loopscope_import::{Format, Position, Source};
use loopscope_trace::ContentHash;

use crate::FileOutcome;
use crate::source_writer::SourceWriter;

/// How much of each end of what was read is compared, to tell growth from a rewrite.
const FINGERPRINT_BYTES: u64 = 4096;

/// All that is needed to go on reading a file where it last ended.
pub(crate) struct Tail {
    pub(crate) writer: Option<SourceWriter>,
    pub(crate) outcome: FileOutcome,
    format: &'static Format,
    position: Position,
    fingerprint: ContentHash,
}

impl Tail {
    pub(crate) fn new(
        path: &Path,
        format: &'static Format,
        position: Position,
        writer: Option<SourceWriter>,
        outcome: FileOutcome,
    ) -> Option<Self> {
        let fingerprint = fingerprint(path, position.offset).ok()?;
        Some(Self { writer, outcome, format, position, fingerprint })
    }

    /// The new records, unless the file did anything but grow.
    pub(crate) fn resume(&self, path: &Path) -> Option<Source> {
        let has_grown = path.metadata().ok()?.len() > self.outcome.stamp.size;
        let is_same =
            has_grown && fingerprint(path, self.position.offset).ok()? == self.fingerprint;
        is_same.then(|| Source::resume(path, self.format, self.position).ok()).flatten()
    }
}

fn fingerprint(path: &Path, offset: u64) -> io::Result<ContentHash> {
    let len = offset.min(FINGERPRINT_BYTES);
    let mut ends = vec![0; 2 * len as usize];
    let (first, last) = ends.split_at_mut(len as usize);
    let mut file = File::open(path)?;
    file.read_exact(first)?;
    file.seek(SeekFrom::Start(offset - len))?;
    file.read_exact(last)?;
    Ok(ContentHash::of(ends))
}
