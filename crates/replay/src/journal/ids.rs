//! The ids of a run's new events.

use std::collections::HashSet;

use loopscope_trace::Event;

pub(super) struct EventIds {
    /// The start of the run's id, which keeps a fork's ids apart from its parent's.
    prefix: String,
    taken: HashSet<String>,
    last_counted: u64,
}

impl EventIds {
    pub fn new(run_id: &str, events: &[Event]) -> Self {
        let counted = |event: &Event| event.id.strip_prefix('e')?.parse::<u32>().ok();
        Self {
            prefix: run_id.chars().take(4).collect(),
            taken: events.iter().map(|event| event.id.clone()).collect(),
            last_counted: events.iter().filter_map(counted).max().map_or(0, u64::from),
        }
    }

    /// Takes `id` if it is free, and otherwise a new one for the event at `position`.
    pub fn claim(&mut self, mut id: String, mut position: usize) -> String {
        while id.is_empty() || !self.taken.insert(id.clone()) {
            id = format!("{}.{position}", self.prefix);
            position += 1;
        }
        id
    }

    pub fn peek_counted(&self) -> String {
        format!("e{}", self.last_counted + 1)
    }

    pub fn take_counted(&mut self) -> String {
        let id = self.peek_counted();
        self.last_counted += 1;
        id
    }
}
