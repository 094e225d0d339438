//! Spans and checkpoints, and the runs that are derived from them.
//!
//! Every span format decodes to [`Span`]. A [`Mapper`] reads each span once, whatever its
//! convention, into the [`Trace`] that it belongs to. [`group`] says which traces make one run, and
//! [`derive`] gives that run and its branches. The result depends on the set of spans alone, never
//! on their order or on repeats.

mod counts;
mod derive;
mod facts;
mod join;
pub mod otlp;
pub(crate) mod secrets;
pub(crate) mod span;
mod trace;

use std::collections::BTreeMap;

pub use self::derive::{Settled, SpanRun, derive};
pub use self::facts::Mapper;
pub use self::join::{MOST_GAP_NANOS, Ties, group};
pub use self::span::{Span, pack, unpack};
pub use self::trace::Trace;

/// The runs that `spans` make on their own. `file` names where they came from.
pub fn runs(spans: &[Span], format: &str, file: Option<&str>) -> Vec<SpanRun> {
    let mut mapper = Mapper::default();
    let mut traces = BTreeMap::new();
    for span in spans {
        let new = || Trace::new(span.trace(), format, file);
        traces.entry(span.trace()).or_insert_with(new).add(span, &mut mapper);
    }
    let traces: Vec<_> = traces.values().filter_map(|it| Some((it, it.ties()?))).collect();
    let ties: Vec<_> = traces.iter().map(|(_, ties)| ties).collect();
    let members = |group: Vec<usize>| group.into_iter().map(|it| traces[it].0).collect::<Vec<_>>();
    group(&ties).into_iter().flat_map(|group| derive(&members(group))).collect()
}
