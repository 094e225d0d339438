//! Many short values that pass to or from SQLite as one.
//!
//! sqlx hands each row from its own thread to ours, which costs more than reading a short one. So
//! a query joins such rows with `group_concat`, and gives their lengths beside them.

use loopscope_trace::ContentHash;

use crate::{Result, StoreError};

#[derive(Default)]
pub(crate) struct Packed {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Packed {
    pub fn append(
        &mut self,
        bytes: Vec<u8>,
        lengths: impl IntoIterator<Item = usize>,
    ) -> Result<()> {
        let mut end = self.bytes.len();
        for length in lengths {
            end += length;
            self.ends.push(end);
        }
        match self.bytes.is_empty() {
            true => self.bytes = bytes,
            false => self.bytes.extend_from_slice(&bytes),
        }
        let mismatch = || StoreError::Damaged("a value does not have its stored length".into());
        (end == self.bytes.len()).then_some(()).ok_or_else(mismatch)
    }

    pub fn get(&self, index: usize) -> &[u8] {
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.bytes[start..self.ends[index]]
    }
}

/// Many values that go to SQLite as one, where `substr` takes them apart.
#[derive(Default)]
pub(crate) struct Blobs(Vec<u8>);

impl Blobs {
    /// Returns the value's start, from 1, and its length.
    pub fn add(&mut self, value: &[u8]) -> (usize, usize) {
        self.0.extend_from_slice(value);
        (self.0.len() - value.len() + 1, value.len())
    }

    pub fn into_bytes(self) -> Vec<u8> {
        self.0
    }
}

pub(crate) fn to_hash(bytes: &[u8]) -> Result<ContentHash> {
    let wrong = |_| StoreError::Damaged("a stored hash has the wrong length".into());
    bytes.try_into().map(ContentHash).map_err(wrong)
}
