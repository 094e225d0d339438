//! Many short values that came from SQLite as one.
//!
//! sqlx hands each row from its own thread to ours, which costs more than reading a short one. So
//! a query joins such rows with `group_concat`, and gives their lengths beside them.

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
        let mismatch = || StoreError::Damaged("a message does not have its stored length".into());
        (end == self.bytes.len()).then_some(()).ok_or_else(mismatch)
    }

    pub fn get(&self, index: usize) -> &[u8] {
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.bytes[start..self.ends[index]]
    }
}
