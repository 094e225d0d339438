//! Counts the keys that a round changes, holding only hashes.

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use super::KeyCounts;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Version {
    pub exact: u64,
    /// Equal for values that only reword each other.
    pub gist: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Keys {
    now: HashMap<u64, Version>,
    /// What each key that this round wrote or changed held when the round began.
    before: HashMap<u64, Option<Version>>,
    written: HashSet<u64>,
    /// Each key paired with every gist, or absence, that it has had at the end of a round.
    earlier: HashSet<(u64, Option<u64>)>,
}

impl Keys {
    pub fn len(&self) -> u32 {
        self.now.len() as u32
    }

    pub fn holds(&self, key: u64, exact: u64) -> bool {
        self.now.get(&key).is_some_and(|version| version.exact == exact)
    }

    pub fn touch(&mut self, key: u64) {
        self.written.insert(key);
    }

    pub fn set(&mut self, key: u64, version: Option<Version>) {
        let previous = match version {
            Some(version) => self.now.insert(key, version),
            None => self.now.remove(&key),
        };
        self.before.entry(key).or_insert(previous);
    }

    pub fn keep_only(&mut self, keys: &HashSet<u64>) {
        let gone: Vec<u64> = self.now.keys().filter(|key| !keys.contains(key)).copied().collect();
        gone.into_iter().for_each(|key| self.set(key, None));
    }

    /// The round's changes, and how many of them are removals.
    pub fn changes(&self) -> (KeyCounts, u32) {
        let mut changes = KeyCounts { touched: self.written.len() as u32, ..KeyCounts::default() };
        let mut removed = 0;
        for (&key, before) in &self.before {
            let now = self.now.get(&key);
            if now.map(|it| it.exact) != before.map(|it| it.exact) {
                changes.changed += 1;
                changes.touched += u32::from(!self.written.contains(&key));
                changes.novel += u32::from(!self.earlier.contains(&(key, now.map(|it| it.gist))));
                removed += u32::from(now.is_none());
            }
        }
        (changes, removed)
    }

    pub fn commit(&mut self) {
        for (key, _) in self.before.drain() {
            self.earlier.insert((key, self.now.get(&key).map(|it| it.gist)));
        }
        self.written.clear();
        // One large round must not make clearing slow for all that follow.
        self.before.shrink_to(64);
        self.written.shrink_to(64);
    }
}
