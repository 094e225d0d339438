//! Detects duplicate records.

use std::hash::{BuildHasher, Hash};

use foldhash::HashSet;

/// Only for records that carry an id or a time, since others may be alike by chance.
#[derive(Default)]
pub(crate) struct Repeats(HashSet<u64>);

impl Repeats {
    pub fn is_repeat(&mut self, record: &impl Hash) -> bool {
        !self.0.insert(fingerprint(record))
    }
}

pub(crate) fn fingerprint(value: &impl Hash) -> u64 {
    foldhash::quality::FixedState::default().hash_one(value)
}
