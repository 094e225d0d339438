//! The files that changed last. They are polled, because macOS reports no change to a file while
//! its writer keeps it open, as Codex does for a whole session.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::FileStamp;

const MOST_FILES: usize = 8;
/// How often they are polled, by how long ago the newest changed. After that, polling stops.
const PACES: [(Duration, Duration); 2] = [
    (Duration::from_secs(10 * 60), super::POLL),
    (Duration::from_secs(12 * 60 * 60), Duration::from_secs(5)),
];

/// Each file with the time of its last change, newest first.
#[derive(Default)]
pub(super) struct RecentFiles(Vec<(SystemTime, PathBuf)>);

impl RecentFiles {
    pub fn note(&mut self, path: &Path, stamp: FileStamp, now: SystemTime) {
        self.0.retain(|(_, known)| known != path);
        let modified = stamp.modified.map(SystemTime::from);
        if let Some(modified) = modified.filter(|&it| pace(it, now).is_some()) {
            let place = self.0.partition_point(|(other, _)| *other > modified);
            self.0.insert(place, (modified, path.into()));
            self.0.truncate(MOST_FILES);
        }
    }

    /// How long to wait between polls. `None` if no file is recent.
    pub fn interval(&self, now: SystemTime) -> Option<Duration> {
        self.0.iter().filter_map(|(modified, _)| pace(*modified, now)).min()
    }

    /// Forgets the files that are not `wanted`, and those that have been still for too long.
    pub fn retain(&mut self, now: SystemTime, mut wanted: impl FnMut(&Path) -> bool) {
        self.0.retain(|(modified, path)| pace(*modified, now).is_some() && wanted(path));
    }
}

/// A time far in the future is as little sign of a writer as one far in the past.
fn pace(modified: SystemTime, now: SystemTime) -> Option<Duration> {
    let age = now.duration_since(modified).unwrap_or_else(|ahead| ahead.duration());
    PACES.iter().find(|(oldest, _)| age < *oldest).map(|(_, interval)| *interval)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn polling_slows_down_and_then_stops() {
        let (start, mut recent) = (SystemTime::now(), RecentFiles::default());
        assert_eq!(recent.interval(start), None);
        recent.note(Path::new("log"), FileStamp { size: 1, modified: Some(start.into()) }, start);
        let after = |minutes: u64| recent.interval(start + Duration::from_secs(60 * minutes));
        assert_eq!(
            [after(1), after(60), after(13 * 60)],
            [Some(PACES[0].1), Some(PACES[1].1), None]
        );
    }
}
