//! Findings about stretches that the run has left behind. Remembering them means that a report on
//! a long run need not read its early events again.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::ranking::RawFinding;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Memo {
    /// From the report before. What the next one does not ask for is dropped.
    earlier: HashMap<u64, Option<RawFinding>>,
    current: HashMap<u64, Option<RawFinding>>,
}

impl Memo {
    pub fn begin_report(&mut self) {
        self.earlier = std::mem::take(&mut self.current);
    }

    pub fn end_report(&mut self) {
        self.earlier = HashMap::default();
    }

    /// The outer `None` means that nothing is remembered.
    pub fn recall(&mut self, key: u64) -> Option<Option<RawFinding>> {
        let finding = self.earlier.remove(&key)?;
        self.keep(key, finding.clone());
        Some(finding)
    }

    pub fn keep(&mut self, key: u64, finding: Option<RawFinding>) {
        self.current.insert(key, finding);
    }
}
