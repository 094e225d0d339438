//! Logs in which each entry names the one before it, so that a person can go back and branch off.

use std::collections::VecDeque;

use loopscope_trace::Context;

/// How many entries back a branch can start and still get its context.
const REMEMBERED_ENTRIES: usize = 2048;

/// The context as it stood after each recent entry.
#[derive(Default)]
pub(crate) struct Branches(VecDeque<(String, Context)>);

impl Branches {
    pub fn remember(&mut self, entry: &str, context: &Context) {
        if self.0.len() == REMEMBERED_ENTRIES {
            self.0.pop_front();
        }
        self.0.push_back((entry.into(), context.clone()));
    }

    pub fn after(&self, entry: &str) -> Option<&Context> {
        let found = self.0.iter().rev().find(|(id, _)| id == entry && !entry.is_empty());
        found.map(|(_, context)| context)
    }
}
