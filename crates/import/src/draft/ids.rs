//! The ids of a run's events, held in a few bytes each because a run can have millions.

use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::quality::FixedState;

#[derive(Debug, Default)]
pub(super) struct Ids {
    /// The position of each event that came with an id, by the id's fingerprint.
    given: HashMap<[u32; 2], u32>,
    /// For each event, whether its id is just `e` and its position.
    is_numbered: Vec<bool>,
}

impl Ids {
    /// Reserves `id` for the next event. If it is empty or in use, it is changed to a free one.
    pub fn claim(&mut self, id: &mut String) {
        let position = self.is_numbered.len();
        let mut is_numbered = id.is_empty();
        if is_numbered {
            *id = format!("e{position}");
        }
        while self.position(id).is_some() {
            (*id, is_numbered) = (format!("{id}#{position}"), false);
        }
        if !is_numbered {
            self.given.insert(fingerprint(id), position as u32);
        }
        self.is_numbered.push(is_numbered);
    }

    /// Frees the id of the last event.
    pub fn free(&mut self, id: &str) {
        self.given.remove(&fingerprint(id));
        self.is_numbered.pop();
    }

    pub fn position(&self, id: &str) -> Option<usize> {
        let number = id.strip_prefix('e').and_then(|digits| digits.parse::<usize>().ok());
        number
            .filter(|&it| self.is_numbered.get(it) == Some(&true) && id == format!("e{it}"))
            .or_else(|| self.given.get(&fingerprint(id)).map(|&position| position as usize))
    }
}

/// In two halves, so that an entry of the table needs no padding.
fn fingerprint(id: &str) -> [u32; 2] {
    let hash = FixedState::default().hash_one(id);
    [hash as u32, (hash >> 32) as u32]
}
