//! A run's events by position, whether they are all in memory or read when they are asked for.

use std::ops::Index;

use loopscope_trace::Event;

/// Reads a stored run's events as they are needed. If it cannot, it raises a
/// [`PageLost`](crate::PageLost).
pub trait EventSource: Sync {
    fn event(&self, index: usize) -> &Event;
}

#[derive(Clone, Copy)]
pub enum Events<'a> {
    InMemory(&'a [Event]),
    Stored { source: &'a dyn EventSource, len: usize },
}

impl<'a> Events<'a> {
    pub fn len(self) -> usize {
        match self {
            Self::InMemory(events) => events.len(),
            Self::Stored { len, .. } => len,
        }
    }

    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// The event at a position that exists.
    pub fn at(self, index: usize) -> &'a Event {
        match self {
            Self::InMemory(events) => &events[index],
            Self::Stored { source, .. } => source.event(index),
        }
    }

    pub fn get(self, index: usize) -> Option<&'a Event> {
        (index < self.len()).then(|| self.at(index))
    }

    /// No more than the first `count`.
    pub fn first(self, count: usize) -> Self {
        match self {
            Self::InMemory(events) => Self::InMemory(&events[..count.min(events.len())]),
            Self::Stored { source, len } => Self::Stored { source, len: len.min(count) },
        }
    }
}

impl Index<usize> for Events<'_> {
    type Output = Event;

    fn index(&self, index: usize) -> &Event {
        self.at(index)
    }
}

impl<'a, T: AsRef<[Event]> + ?Sized> From<&'a T> for Events<'a> {
    fn from(events: &'a T) -> Self {
        Self::InMemory(events.as_ref())
    }
}
