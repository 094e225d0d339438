//! The version of each format's reader. Stored runs that an older one read are read again.

use std::collections::BTreeMap;

use super::Format;

/// Raise a reader's version whenever it derives something else from the same records. A reader
/// that is not listed is at version 1.
const VERSIONS: &[(&str, u32)] = &[];

/// The same for the code that makes runs of spans, whatever format they came in.
const SPAN_VERSION: u32 = 1;

impl Format {
    pub fn reader_version(&self) -> u32 {
        let listed = VERSIONS.iter().find(|(name, _)| *name == self.name);
        if self.holds_spans() { SPAN_VERSION } else { listed.map_or(1, |(_, version)| *version) }
    }

    /// Every format's name, with the version of its reader.
    pub fn reader_versions() -> BTreeMap<&'static str, u32> {
        Self::all().map(|format| (format.name, format.reader_version())).collect()
    }
}
