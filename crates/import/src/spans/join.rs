//! Which traces belong together.
//!
//! Whether two traces are tied depends on those two alone. A store therefore need only look at the
//! neighbours of a trace that changed.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

/// Traces of one process that follow each other this closely are taken for one run.
pub const MOST_GAP_NANOS: u64 = 60_000_000_000;

/// What ties a trace to others. It is stored under these field names.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Ties {
    /// Traces that share a key belong together.
    pub keys: Vec<String>,
    /// The process, if the trace may join its neighbours in time.
    pub process: Option<String>,
    pub start_nanos: u64,
    pub end_nanos: u64,
}

/// The positions of the traces in each group, earliest group first.
pub fn group(traces: &[&Ties]) -> Vec<Vec<usize>> {
    let mut order: Vec<_> = (0..traces.len()).collect();
    order.sort_by_key(|&index| traces[index].start_nanos);
    let mut sets = Sets((0..traces.len()).collect());
    let mut by_key = HashMap::default();
    let mut latest_of_process: HashMap<&str, usize> = HashMap::default();
    for &index in &order {
        let trace = traces[index];
        for key in &trace.keys {
            sets.join(index, *by_key.entry(key).or_insert(index));
        }
        let Some(process) = &trace.process else { continue };
        let latest = latest_of_process.entry(process).or_insert(index);
        if trace.start_nanos.saturating_sub(traces[*latest].end_nanos) < MOST_GAP_NANOS {
            sets.join(index, *latest);
        }
        if trace.end_nanos > traces[*latest].end_nanos {
            *latest = index;
        }
    }
    let mut groups: Vec<Vec<usize>> = Vec::new();
    let mut positions = HashMap::default();
    for index in order {
        let position = *positions.entry(sets.root(index)).or_insert(groups.len());
        groups.resize_with(groups.len().max(position + 1), Vec::new);
        groups[position].push(index);
    }
    groups
}

/// Disjoint sets, as the parent of each member.
struct Sets(Vec<usize>);

impl Sets {
    fn root(&mut self, mut member: usize) -> usize {
        while self.0[member] != member {
            self.0[member] = self.0[self.0[member]];
            member = self.0[member];
        }
        member
    }

    fn join(&mut self, one: usize, other: usize) {
        let (one, other) = (self.root(one), self.root(other));
        self.0[one] = other;
    }
}
