//! A graph's state from its node spans, and the keys that would hide a stall.

use std::collections::BTreeMap;

use loopscope_trace::json::Object;
use loopscope_trace::{Body, Snapshot, StateWrite, Timestamp};
use serde_json::Value;

use super::tree::{Node, Tree};
use super::{Collected, Entry, EventContext, SortRank};
use crate::spans::facts::{Graph, State};

const COUNTER_WORDS: [&str; 15] = [
    "round", "step", "iter", "count", "turn", "attempt", "retr", "cycle", "loop", "revision",
    "tries", "epoch", "depth", "tokens", "messages",
];
/// A number whose key does not sound like a counter is taken for one after this many increments by
/// one.
const FEWEST_INCREMENTS: usize = 3;

/// The spans that are nodes of an outermost graph.
pub(super) fn top_nodes<'t, 'a>(tree: &'t Tree<'a>) -> impl Iterator<Item = (usize, &'t Node<'a>)> {
    let is_top = |graph: &Graph| graph.is_node && !graph.namespace.contains('|');
    let nodes = tree.nodes.iter().enumerate().filter(|(_, node)| node.graph_node.is_none());
    nodes.filter(move |(_, node)| node.facts.graph.as_deref().is_some_and(is_top))
}

/// A node's input is the whole state, and its output an update whose reducers we do not know. So
/// the state after a step is taken from the next step's input, or from the graph's result.
pub(super) fn of_spans<'a>(tree: &Tree<'a>, found: &mut Collected<'a>) {
    let nodes = top_nodes(tree).filter_map(|(at, it)| Some((at, it, it.facts.graph.as_deref()?)));
    let mut nodes: Vec<_> = nodes.collect();
    nodes.sort_by_key(|(_, node, _)| node.trace);
    let mut is_first = true;
    for invocation in
        nodes.chunk_by(|a, b| (a.1.trace, &a.1.facts.parent) == (b.1.trace, &b.1.facts.parent))
    {
        let steps: Vec<_> = invocation.chunk_by(|a, b| a.2.step == b.2.step).collect();
        let before = |step: usize| {
            let mut nodes = steps.get(step)?.iter().filter(|(.., graph)| !graph.is_sent);
            nodes.find_map(|(.., graph)| graph.input.as_ref())
        };
        let (at, first, _) = invocation[0];
        let result =
            first.parent.and_then(|it| tree.nodes[it].facts.graph.as_ref()?.output.as_ref());
        let mut state = Object::new();
        if let Some(start) = before(0) {
            apply(start, &mut state, found);
            if std::mem::take(&mut is_first) {
                let place = EventContext {
                    round: None,
                    ..tree.place(at).moment("start", first.facts.start)
                };
                found.entries.push(Entry { time: 0, ..snapshot(&place, &state) });
            }
        }
        for (number, step) in steps.iter().enumerate() {
            let updates =
                step.iter().filter_map(|(at, _, graph)| Some((*at, graph.output.as_ref()?)));
            for (_, update) in updates.clone() {
                // An update holds only a conversation's new messages, not its whole value.
                let gained = update.values.iter().filter(|(key, _)| !update.logs.contains(key));
                state.extend(gained.map(|(key, value)| (key.clone(), value.clone())));
            }
            if let Some(after) = if number + 1 == steps.len() { result } else { before(number + 1) }
            {
                apply(after, &mut state, found);
            }
            for (at, update) in updates {
                add_writes(&tree.place(at), update, &state, found);
                found.steps.push((tree.place(at), Some(update)));
            }
            let last = step.iter().map(|(at, node, _)| (node.facts.end, *at)).max();
            let (end, at) = last.unwrap_or_default();
            found.entries.push(snapshot(&tree.place(at).moment("state", end), &state));
        }
    }
}

fn apply(known: &State, state: &mut Object, found: &mut Collected) {
    state.extend(known.values.clone());
    note_logs(known, found);
}

pub(super) fn note_logs(state: &State, found: &mut Collected) {
    for key in &state.logs {
        if !found.logs.contains(key) {
            found.logs.push(key.clone());
        }
    }
}

pub(super) fn snapshot(place: &EventContext, state: &Object) -> Entry {
    let place = EventContext { agent: None, ..place.clone() };
    place.entry(SortRank::Snapshot, Snapshot { state: state.clone() })
}

/// One write for each key of `update` but the conversations, with the value that it led to.
pub(super) fn add_writes(
    place: &EventContext,
    update: &State,
    after: &Object,
    found: &mut Collected,
) {
    for (key, written) in update.values.iter().filter(|(key, _)| !update.logs.contains(key)) {
        let value = after.get(key).unwrap_or(written).clone();
        let write = StateWrite { key: key.clone(), value, ..StateWrite::default() };
        let moment = place.moment(&format!("write.{key}"), place.end);
        found.entries.push(moment.entry(SortRank::Write, write));
    }
}

/// Conversations, counters and clocks: the keys of a graph's state that change in every round.
pub(super) fn always_changing_keys(found: &Collected) -> Vec<String> {
    let mut histories: BTreeMap<&str, Vec<&Value>> = BTreeMap::new();
    for entry in found.entries.iter().filter(|entry| entry.timeline == 0) {
        let Body::Snapshot(snapshot) = &entry.event.body else { continue };
        for (key, value) in snapshot.state.iter().filter(|(_, value)| !value.is_null()) {
            let history = histories.entry(key).or_default();
            if history.last() != Some(&value) {
                history.push(value);
            }
        }
    }
    histories.retain(|key, values| is_counter(key, values) || is_clock(values));
    found.logs.iter().cloned().chain(histories.into_keys().map(str::to_owned)).collect()
}

fn is_counter(key: &str, values: &[&Value]) -> bool {
    let Some(numbers) = values.iter().map(|value| value.as_i64()).collect::<Option<Vec<_>>>()
    else {
        return false;
    };
    let steps: Vec<_> = numbers.windows(2).map(|pair| pair[1].saturating_sub(pair[0])).collect();
    let key = key.to_lowercase();
    if COUNTER_WORDS.iter().any(|word| key.contains(word)) {
        !steps.is_empty() && (steps.iter().all(|&step| step > 0) || key.contains("remaining"))
    } else {
        steps.len() >= FEWEST_INCREMENTS
            && steps.iter().all(|&step| step == 1)
            && !key.contains("score")
    }
}

fn is_clock(values: &[&Value]) -> bool {
    /// As seconds this is September 2001. Smaller numbers are more likely to be something else.
    const EARLIEST_EPOCH: f64 = 1e9;
    let time = |value: &&Value| {
        let is_late = value.as_f64() > Some(EARLIEST_EPOCH);
        Timestamp::from_json(value)
            .filter(|_| value.as_str().map_or(is_late, |it| it.contains(':')))
    };
    let times: Option<Vec<_>> = values.iter().map(time).collect();
    times.is_some_and(|times| times.len() > 2 && times.is_sorted())
}
