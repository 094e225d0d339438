//! What is shown of a run. A *step* is an event's position in its run, from 0.

use loopscope_store::Store;

use crate::runs::{RunReader, Summaries};

pub(crate) mod changes;
pub(crate) mod compare;
pub(crate) mod detail;
pub(crate) mod effects;
pub(crate) mod events;
pub(crate) mod inspector;
pub(crate) mod metrics;
pub(crate) mod search;
pub(crate) mod state;
pub(crate) mod step_filter;
pub(crate) mod steps;
pub(crate) mod timeline;

/// Looks into runs: their steps, metrics, state, changes and differences.
#[derive(Clone)]
pub struct Views {
    pub(crate) store: Store,
    pub(crate) reader: RunReader,
    pub(crate) summaries: Summaries,
}
