//! Detects duplicate records.

use std::hash::BuildHasher;

use foldhash::HashSet;
use serde_json::Value;

/// Only for records that carry an id or a time, since others may be alike by chance.
#[derive(Default)]
pub(crate) struct Repeats(HashSet<u64>);

impl Repeats {
    pub fn is_repeat(&mut self, record: &Value) -> bool {
        !self.0.insert(fingerprint(record))
    }
}

pub(crate) fn fingerprint(value: &Value) -> u64 {
    foldhash::quality::FixedState::default().hash_one(value)
}
