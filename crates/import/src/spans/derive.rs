//! Derives a run, and the runs that branch off it, from a group of traces.

mod calls;
mod checkpoint_index;
mod checkpoints;
mod header;
mod messages;
mod relations;
mod runs;
mod settled;
mod state;
mod timelines;
mod tools;
mod tree;

use loopscope_trace::{Body, End, EndStatus, Event, Notice, RunHeader, Timestamp};

pub use self::settled::Settled;
use self::settled::{Trait, Traits};
use self::timelines::Timelines;
use self::tools::EarlierRequest;
use self::tree::Tree;
use super::Trace;
use super::facts::{Call, Reported, State};

pub struct SpanRun {
    pub id: String,
    /// The value of `loop.run`, by which the run is known too. A branch has none.
    pub declared_id: Option<String>,
    pub format: String,
    /// The file that its first trace came from, or else the service.
    pub source: Option<String>,
    /// For a branch, `parent.at` is left at 0, since rounds are not known here.
    pub header: RunHeader,
    pub events: Vec<Event>,
    /// The ids of the traces whose work it holds.
    pub traces: Vec<String>,
    /// For a long session: what its next traces can be derived from, without the earlier ones.
    pub settled: Option<Settled>,
}

/// Where and when something happened, and who did it.
#[derive(Clone, Default)]
struct EventContext {
    id: String,
    start: u64,
    end: u64,
    timeline: usize,
    round: Option<u32>,
    agent: Option<String>,
    parent_agent: Option<String>,
    branch: Option<String>,
    /// The position in the tree of the span that records it, if one does.
    span: Option<usize>,
}

/// The order of events that have the same time.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum SortRank {
    Write,
    Snapshot,
    Request,
    Act,
    End,
}

struct Entry {
    time: u64,
    rank: SortRank,
    timeline: usize,
    event: Event,
}

/// What has been found so far, in no order.
#[derive(Default)]
struct Collected<'a> {
    entries: Vec<Entry>,
    calls: Vec<(EventContext, Call)>,
    /// Tools' results that are known from a framework's messages, each with its time.
    answers: Vec<(u64, &'a Reported)>,
    /// The state keys that hold conversations.
    logs: Vec<String>,
    /// Each time that a graph's node ran, with its update where that is known.
    steps: Vec<(EventContext, Option<&'a State>)>,
    traits: Traits,
}

/// The events of some traces, in no order, and what it takes to settle the earlier of them.
struct Found {
    entries: Vec<Entry>,
    /// The state keys that change in every round.
    changing_keys: Vec<String>,
    traits: Traits,
    has_lost_data: bool,
    changes_earlier_tools: bool,
    /// The last model calls, and the last requests for tools, before the time to settle at.
    last_calls: Vec<(EventContext, Call)>,
    requests: Vec<EarlierRequest>,
}

impl EventContext {
    fn entry(&self, rank: SortRank, body: impl Into<Body>) -> Entry {
        let event = Event {
            round: self.round,
            time: (self.start > 0).then(|| Timestamp::from_nanos(self.start)),
            duration_ms: (self.end > self.start)
                .then(|| ((self.end - self.start) / 1000) as f64 / 1e3),
            agent: self.agent.clone(),
            parent_agent: self.parent_agent.clone(),
            branch: self.branch.clone(),
            ..Event::new(&self.id, body)
        };
        Entry { time: self.start, rank, timeline: self.timeline, event }
    }

    /// The place of something that takes no time, at `time`, with this one's id and a suffix.
    fn moment(&self, suffix: &str, time: u64) -> Self {
        Self { id: format!("{}.{suffix}", self.id), start: time, end: time, ..self.clone() }
    }
}

/// The run of `traces`, then its branches. The traces are one of the groups that [`group`] gives.
///
/// [`group`]: super::group
pub fn derive(traces: &[&Trace]) -> Vec<SpanRun> {
    let traces = in_order(traces);
    let mut tree = Tree::new(&traces);
    let until = settled::next_boundary(&traces);
    let (mut found, timelines) = find(&traces, &mut tree, &Settled::default(), until);
    let mut header = header::read(&tree, &traces, &found.entries);
    header.ignore_keys.append(&mut found.changing_keys);
    found.entries.extend(inferred_notice(&traces, &header));
    let settled = until.and_then(|until| Settled::of(&traces, &tree, &mut found, &header, until));
    let mut runs = runs::split(found.entries, &header, &traces, &timelines);
    if let [only] = runs.as_mut_slice() {
        only.settled = settled;
    }
    runs
}

fn in_order<'a>(traces: &[&'a Trace]) -> Vec<&'a Trace> {
    let mut traces = traces.to_vec();
    traces.sort_by_cached_key(|&trace| (trace.extent().0, &trace.id));
    traces
}

/// The events of `traces`, which follow those of `earlier`. `until` is the time to settle at next.
fn find<'a>(
    traces: &[&'a Trace],
    tree: &mut Tree<'a>,
    earlier: &Settled,
    until: Option<u64>,
) -> (Found, Timelines<'a>) {
    let checkpoints = checkpoint_index::distinct(traces);
    let timelines = Timelines::new(traces, tree, &checkpoints);
    tree.nodes.iter_mut().for_each(|node| node.timeline = timelines.of_trace[node.trace]);
    let (tree, is_whole_run) = (&*tree, earlier.calls.is_empty());

    let mut found = Collected { calls: calls::of_spans(tree, traces), ..Collected::default() };
    if checkpoints.is_empty() {
        state::of_spans(tree, &mut found);
    } else {
        checkpoints::add(&checkpoints, tree, &timelines, &mut found);
    }
    let has_model_spans = !found.calls.is_empty();
    if is_whole_run {
        messages::add_reported(tree, &mut found);
    }
    found.calls.sort_by_key(|(place, _)| place.start);
    messages::add_requests(tree, earlier, &mut found);
    messages::add_steps(&mut found);
    let infers_tools = !traces.iter().any(|trace| trace.is_from_platform());
    let mut tools = tools::find(tree, &found, earlier, infers_tools, until);
    found.entries.extend(tools.uncounted);
    relations::mark(tree, &mut found.calls, &mut tools.calls);
    found.entries.extend(calls::loss_notice(&found.calls));
    if is_whole_run {
        found.entries.extend(calls::content_notice(&found.calls));
    }
    // State that the program gives through `loop.*` is left as it is.
    let changing_keys = state::always_changing_keys(&found);
    add_native(tree, traces, &timelines, &mut found);
    add_ends(tree, &timelines, earlier, &mut found);

    let Collected { mut entries, calls, mut traits, .. } = found;
    // Calls that are known only from reported messages need the whole conversation, so a run of
    // those is never settled.
    if has_model_spans {
        calls::note_traits(&calls, &mut traits);
    }
    let has_lost_data = calls.iter().any(|(_, call)| call.lost_data);
    let before = calls.partition_point(|(place, _)| Some(place.start) < until);
    let last_calls = calls[before.saturating_sub(messages::MOST_RELAYED)..before].to_vec();
    entries.reserve(calls.len() + tools.calls.len());
    entries.extend(calls.into_iter().map(calls::entry));
    entries.extend(tools.calls.into_iter().map(tools::Tool::entry));
    let found = Found {
        entries,
        changing_keys,
        traits,
        has_lost_data,
        changes_earlier_tools: tools.changes_earlier,
        last_calls,
        requests: tools.requests,
    };
    (found, timelines)
}

fn add_native(tree: &Tree, traces: &[&Trace], timelines: &Timelines, found: &mut Collected) {
    let of_spans = (0..tree.nodes.len()).map(|it| (Some(it), 0, &tree.nodes[it].facts.native));
    let of_logs = traces.iter().enumerate().flat_map(|(number, trace)| {
        trace.logged.iter().map(move |(id, it)| (tree.find(number, id), number, &it.native))
    });
    for (span, trace, events) in of_spans.chain(of_logs).filter(|(.., events)| !events.is_empty()) {
        let outside =
            || EventContext { timeline: timelines.of_trace[trace], ..EventContext::default() };
        let place = span.map_or_else(outside, |span| tree.place(span));
        for (time, event) in events {
            let event = Event {
                round: event.round.or(place.round),
                time: event.time.or(Some(Timestamp::from_nanos(*time))),
                agent: event.agent.clone().or_else(|| place.agent.clone()),
                ..event.clone()
            };
            let (time, rank) = match event.body {
                Body::End(_) => (u64::MAX, SortRank::End),
                Body::Snapshot(_) => (*time, SortRank::Snapshot),
                _ => (*time, SortRank::Write),
            };
            found.entries.push(Entry { time, rank, timeline: place.timeline, event });
        }
    }
}

/// A run has ended once the root span of its last trace has arrived, since a root is sent last.
fn add_ends(tree: &Tree, timelines: &Timelines, earlier: &Settled, found: &mut Collected) {
    for timeline in 0..timelines.all.len() {
        let last = timelines.of_trace.iter().rposition(|&it| it == timeline);
        let is_root = |it: &&tree::Node| Some(it.trace) == last && it.facts.parent.is_none();
        let has_end = |entry: &Entry| entry.timeline == timeline && entry.rank == SortRank::End;
        let Some(root) = tree.nodes.iter().rfind(is_root) else { continue };
        if found.entries.iter().any(has_end) {
            continue;
        }
        // The OpenAI Agents SDK marks the agent that failed, and not the task around it.
        let is_inside = |it: &&tree::Node| it.facts.parent.as_ref() == Some(&root.facts.id);
        let agent = (root.facts.scope == super::Span::OPENAI_AGENTS && root.facts.name == "task")
            .then(|| tree.nodes.iter().rfind(is_inside));
        let error = root.facts.error().or_else(|| agent??.facts.error());
        let mut end = End { reason: error.map(str::to_owned), ..End::default() };
        end.status = if end.reason.is_some() { EndStatus::Failed } else { EndStatus::Unknown };
        let has_usage = found.calls.iter().any(|(_, it)| !it.call.usage.is_unknown());
        if !has_usage && !earlier.has(Trait::Usage) {
            for invocation in tree.outermost_totals(timeline) {
                end.usage += invocation.usage.clone();
                end.cost_usd =
                    end.cost_usd.into_iter().chain(invocation.cost_usd).reduce(|a, b| a + b);
            }
        }
        let place = EventContext { id: root.facts.id.clone(), timeline, ..EventContext::default() };
        let entry = place.moment("end", root.facts.end).entry(SortRank::End, end);
        found.entries.push(Entry { time: u64::MAX, ..entry });
    }
}

/// A notice, if some of the traces were joined only because they are close in time.
fn inferred_notice(traces: &[&Trace], header: &RunHeader) -> Option<Entry> {
    let ties = traces.iter().filter(|_| traces.len() > 1).filter_map(|trace| trace.ties());
    let by_keys: Vec<_> = ties.map(|ties| super::Ties { process: None, ..ties }).collect();
    let text = "Several traces were joined into this run because one process made them less than \
                a minute apart. This is inferred: set the attribute `loop.run` to say which \
                traces belong together.";
    let event = Event { derived: true, ..Event::new("joined", Notice::new("inferred_run", text)) };
    let entry = Entry { time: 0, rank: SortRank::Write, timeline: 0, event: event.at(header.time) };
    (super::group(&by_keys.iter().collect::<Vec<_>>()).len() > 1).then_some(entry)
}
