//! The checkpoints of a group of traces, with their parents and first children.

use std::collections::BTreeMap;

use foldhash::HashMap;

use crate::spans::Trace;
use crate::spans::facts::Checkpoint;

pub(super) struct Checkpoints<'a> {
    /// By id, which is the order that they were made in.
    pub all: Vec<&'a Checkpoint>,
    by_id: BTreeMap<&'a str, &'a Checkpoint>,
    first_children: HashMap<&'a str, &'a Checkpoint>,
}

/// The checkpoints of `traces`, each once, however many dumps and databases hold it.
pub(super) fn distinct<'a>(traces: &[&'a Trace]) -> Checkpoints<'a> {
    let mut by_id: BTreeMap<&str, &Checkpoint> = BTreeMap::new();
    for checkpoint in traces.iter().flat_map(|trace| trace.checkpoints.values()) {
        let held = by_id.entry(&checkpoint.id).or_insert(checkpoint);
        if held.completeness() < checkpoint.completeness() {
            *held = checkpoint;
        }
    }
    let all: Vec<_> = by_id.values().copied().collect();
    let first_children = all.iter().rev().filter_map(|it| Some((it.parent.as_deref()?, *it)));
    Checkpoints { first_children: first_children.collect(), all, by_id }
}

impl<'a> Checkpoints<'a> {
    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub fn parent(&self, checkpoint: &Checkpoint) -> Option<&'a Checkpoint> {
        self.by_id.get(checkpoint.parent.as_deref()?).copied()
    }

    pub fn child(&self, checkpoint: &Checkpoint) -> Option<&'a Checkpoint> {
        self.first_children.get(&*checkpoint.id).copied()
    }

    pub fn is_first_child(&self, checkpoint: &Checkpoint) -> bool {
        let first = self.parent(checkpoint).and_then(|parent| self.child(parent));
        first.is_none_or(|first| first.id == checkpoint.id)
    }
}
