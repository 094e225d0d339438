//! Deriving the end of a long session without its beginning.
//!
//! A session's traces mostly follow each other in time. Its earlier ones are then *settled*: their
//! events stay, and a small summary stands in for them. Whatever could change a settled event is
//! detected, and the whole run is then derived, so the result is the same either way.

use std::collections::BTreeMap;

use foldhash::HashSet;
use loopscope_trace::{Body, Event, RunHeader};

use super::messages::MOST_RELAYED;
use super::tools::EarlierRequest;
use super::tree::Tree;
use super::{Entry, EventContext, Found, find, in_order, runs};
use crate::spans::Trace;
use crate::spans::facts::Call;

/// How many of the last traces stay unsettled, since late spans and tools' answers change them.
const OPEN_TRACES: usize = 4;

/// What deriving a run's later traces needs to know of its earlier ones.
#[derive(Default)]
pub struct Settled {
    /// The earlier traces are over at this time, and the later ones have not begun.
    pub(super) until: u64,
    event_count: usize,
    event_ids: HashSet<String>,
    header: RunHeader,
    /// What ties the run's first trace to others.
    keys: Vec<String>,
    traits: Traits,
    /// The last few model calls.
    pub(super) calls: Vec<(EventContext, Call)>,
    pub(super) requests: Vec<EarlierRequest>,
}

/// Something whose first appearance changes a run's header or its earlier events.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Trait {
    Call,
    Content,
    Usage,
    AgentTotals,
    AgentRequest,
    Request,
    /// A `loop.*` event by the user.
    UserEvent,
    /// Any event by the user.
    FromUser,
    Arbitration,
    NamedRoot,
    DeclaredRun,
    HeaderField(String),
    JoinedByTime,
}

/// Each trait, with the time at which it first appeared.
#[derive(Default)]
pub(super) struct Traits(BTreeMap<Trait, u64>);

impl Traits {
    pub fn note(&mut self, found: Trait, time: u64) {
        self.0.entry(found).and_modify(|first| *first = time.min(*first)).or_insert(time);
    }

    fn has(&self, wanted: &Trait) -> bool {
        self.0.contains_key(wanted)
    }
}

impl Settled {
    /// How many of the run's events are settled.
    pub fn event_count(&self) -> usize {
        self.event_count
    }

    pub fn header(&self) -> &RunHeader {
        &self.header
    }

    /// Whether the trace begins before the settled traces are over.
    pub fn covers(&self, trace: &Trace) -> bool {
        reach(trace).0 < self.until
    }

    /// The events that follow the settled ones, given all the run's other traces. The earlier of
    /// those then settle too. `None` says that the whole run has to be derived.
    pub fn extend(&mut self, later: &[&Trace]) -> Option<Vec<Event>> {
        if later.iter().any(|trace| self.covers(trace) || !is_plain(trace)) {
            return None;
        }
        let traces = in_order(later);
        let mut tree = Tree::new(&traces);
        let until = next_boundary(&traces).unwrap_or(self.until);
        let (mut found, _) = find(&traces, &mut tree, self, Some(until));
        let traits = traits(&traces, &tree, &mut found, &self.keys)?;
        if found.changes_earlier_tools || !traits.0.keys().all(|it| self.traits.has(it)) {
            return None;
        }
        found.entries.sort_by_key(|entry| (entry.time, entry.rank));
        let mut events: Vec<_> = found.entries.iter().map(|entry| entry.event.clone()).collect();
        runs::make_ids_distinct(&mut events, &self.event_ids, self.event_count);
        self.advance(until, &mut found);
        Some(events)
    }

    /// The summary of a whole run's traces before `until`, unless the run is too intricate for one.
    pub(super) fn of(
        traces: &[&Trace],
        tree: &Tree,
        found: &mut Found,
        header: &RunHeader,
        until: u64,
    ) -> Option<Self> {
        let keys = traces.first()?.ties()?.keys;
        let traits = traits(traces, tree, found, &keys)?;
        // Without usage on its calls, a run's end holds the sum of all its agents' totals.
        let sums_totals = traits.has(&Trait::AgentTotals) && !traits.has(&Trait::Usage);
        if !traits.has(&Trait::Call) || sums_totals || traits.0.values().any(|it| *it >= until) {
            return None;
        }
        let mut settled = Self { header: header.clone(), keys, traits, ..Self::default() };
        settled.advance(until, found).then_some(settled)
    }

    pub(super) fn has(&self, wanted: Trait) -> bool {
        self.traits.has(&wanted)
    }

    /// Settles what happened before `until`, and says whether it could.
    fn advance(&mut self, until: u64, found: &mut Found) -> bool {
        // A tool call without a span happens as the reply that asked for it ends.
        if found.requests.iter().any(|request| request.made_at() >= until) {
            return false;
        }
        for Entry { event, .. } in found.entries.iter().filter(|entry| entry.time < until) {
            self.event_ids.insert(event.id.clone());
            self.event_count += 1;
        }
        self.calls.append(&mut found.last_calls);
        self.calls.drain(..self.calls.len().saturating_sub(MOST_RELAYED));
        (self.until, self.requests) = (until, std::mem::take(&mut found.requests));
        true
    }
}

/// The latest time that parts the traces, which are in order, and leaves enough of them open.
pub(super) fn next_boundary(traces: &[&Trace]) -> Option<u64> {
    if traces.len() <= OPEN_TRACES || !traces.iter().all(|trace| is_plain(trace)) {
        return None;
    }
    let mut reaches: Vec<_> = traces.iter().map(|trace| reach(trace)).collect();
    reaches.sort_unstable();
    let (mut last, mut boundary) = (reaches[0].1, None);
    for &(first, own_last) in &reaches[1..=traces.len() - OPEN_TRACES] {
        if last < first {
            boundary = Some(first);
        }
        last = last.max(own_last);
    }
    boundary
}

/// The first and the last time at which something in the trace happens.
fn reach(trace: &Trace) -> (u64, u64) {
    let spans = trace.spans.values().map(|it| (it.start, it.start.max(it.end.saturating_sub(1))));
    let native = native_events(trace).map(|(time, _)| (*time, *time));
    spans.chain(native).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or_default()
}

fn native_events(trace: &Trace) -> impl Iterator<Item = &(u64, Event)> {
    let of_spans = trace.spans.values().flat_map(|facts| &facts.native);
    of_spans.chain(trace.logged.values().flat_map(|logged| &logged.native))
}

/// A graph's state and branches, a platform's notices and a declared end depend on the whole run.
fn is_plain(trace: &Trace) -> bool {
    !trace.spans.is_empty()
        && trace.checkpoints.is_empty()
        && !trace.is_from_platform()
        && trace.spans.values().all(|facts| facts.graph.is_none())
        && !native_events(trace).any(|(_, event)| matches!(event.body, Body::End(_)))
}

/// `None` if a call lost data, since the notice of that counts all of the run's calls.
fn traits(traces: &[&Trace], tree: &Tree, found: &mut Found, keys: &[String]) -> Option<Traits> {
    if found.has_lost_data {
        return None;
    }
    let mut traits = std::mem::take(&mut found.traits);
    for trace in traces {
        if keys.is_empty() || trace.ties()?.keys != keys {
            traits.note(Trait::JoinedByTime, reach(trace).0);
        }
    }
    for facts in tree.nodes.iter().map(|node| node.facts) {
        let invocation = facts.invocation.as_deref();
        let shown = [
            (Trait::AgentTotals, invocation.is_some_and(|it| !it.usage.is_unknown())),
            (Trait::AgentRequest, invocation.is_some_and(|it| it.request.is_some())),
            (Trait::UserEvent, facts.native.iter().any(|(_, event)| event.is_from_user())),
            (Trait::NamedRoot, facts.parent.is_none() && !facts.name.is_empty()),
            (Trait::DeclaredRun, facts.run.is_some()),
        ];
        let shown = shown.into_iter().filter_map(|(it, is_shown)| is_shown.then_some(it));
        let fields = facts.header.keys().cloned().map(Trait::HeaderField);
        shown.chain(fields).for_each(|it| traits.note(it, facts.start));
    }
    for Entry { time, event, .. } in &found.entries {
        if event.is_from_user() {
            traits.note(Trait::FromUser, *time);
        }
        if matches!(event.body, Body::Arbitration(_)) && !event.derived {
            traits.note(Trait::Arbitration, *time);
        }
    }
    Some(traits)
}
