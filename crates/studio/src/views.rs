//! What is shown of a run. A *step* is an event's position in its run, from 0.

pub(crate) mod changes;
pub(crate) mod compare;
pub(crate) mod detail;
pub(crate) mod effects;
pub(crate) mod events;
pub(crate) mod inspector;
pub(crate) mod metrics;
pub(crate) mod search;
pub(crate) mod state;
pub(crate) mod steps;
pub(crate) mod timeline;
