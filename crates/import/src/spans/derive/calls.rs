//! Model calls, each counted once however many layers of instrumentation recorded it.

use foldhash::HashMap;
use loopscope_trace::{Context, Message, Notice};

use super::settled::{Trait, Traits};
use super::tree::{MOST_LEVELS, Tree};
use super::{Entry, EventContext, SortRank};
use crate::spans::Trace;
use crate::spans::facts::{Call, Kind, Reported};

/// How many of the latest calls are looked at for another record of a call.
const MOST_DUPLICATE_CANDIDATES: usize = 16;

pub(super) fn of_spans(tree: &Tree, traces: &[&Trace]) -> Vec<(EventContext, Call)> {
    let mut inner_spans = vec![0_u32; tree.nodes.len()];
    for outer in tree.of_kind(Kind::Model).filter_map(|(_, node)| node.outer_model) {
        inner_spans[outer] += 1;
    }
    let recorded = |at: usize| {
        let node = &tree.nodes[at];
        let mut call = node.facts.call.as_deref().cloned().unwrap_or_default();
        if let Some(logged) = traces[node.trace].logged.get(&node.facts.id) {
            call.complete_with(&logged.call);
        }
        call
    };
    let mut calls: Vec<(EventContext, Call)> = Vec::new();
    for (at, node) in tree.of_kind(Kind::Model).filter(|(at, _)| inner_spans[*at] == 0) {
        let mut call = recorded(at);
        // A span around several calls holds their sum, and nothing of any one of them.
        let outer = std::iter::successors(node.outer_model, |&it| tree.nodes[it].outer_model);
        for outer in outer.take_while(|&it| inner_spans[it] == 1).take(MOST_LEVELS) {
            call.complete_with(&recorded(outer));
        }
        call.call.error = node.facts.error().map(str::to_owned).or(call.call.error.take());
        let found = (tree.place(at), call);
        match calls
            .iter_mut()
            .rev()
            .take(MOST_DUPLICATE_CANDIDATES)
            .find(|it| are_duplicates(it, &found, tree))
        {
            Some(twin) => twin.1.complete_with(&found.1),
            None => calls.push(found),
        }
    }
    recover(tree, &mut calls);
    calls
}

/// Whether two spans in different branches record one call. `later` did not begin first.
fn are_duplicates(
    earlier: &(EventContext, Call),
    later: &(EventContext, Call),
    tree: &Tree,
) -> bool {
    if later.0.start >= earlier.0.end {
        return false;
    }
    let scope = |place: &EventContext| place.span.map(|at| &tree.nodes[at].facts.scope);
    let counts = |call: &Call| call.call.usage.input_tokens.zip(call.call.usage.output_tokens);
    let is_other_library = scope(&earlier.0) != scope(&later.0);
    let has_same_usage = counts(&earlier.1).is_some() && counts(&earlier.1) == counts(&later.1);
    match (&earlier.1.response_id, &later.1.response_id) {
        // A mock server may give every reply the same id.
        (Some(id), Some(other)) => {
            id == other && (is_other_library || has_same_usage && earlier.0.agent == later.0.agent)
        }
        _ => is_other_library && has_same_usage,
    }
}

/// Recovers dropped attributes from the LangGraph node that made the call. Its update holds the
/// reply with its usage, and its input the conversation.
fn recover(tree: &Tree, calls: &mut [(EventContext, Call)]) {
    if !calls.iter().any(|(_, call)| call.lost_data) {
        return;
    }
    let mut by_node: HashMap<Option<usize>, Vec<usize>> = HashMap::default();
    let node_of = |place: &EventContext| tree.nodes[place.span?].graph_node;
    for (position, (place, _)) in calls.iter().enumerate() {
        by_node.entry(node_of(place)).or_default().push(position);
    }
    // What each agent was last seen to put before the graph's conversation.
    let mut prompts: HashMap<Option<String>, Context> = HashMap::default();
    for (position, (place, call)) in calls.iter_mut().enumerate() {
        let node = node_of(place);
        let Some(graph) = node.and_then(|at| tree.nodes[at].facts.graph.as_ref()) else { continue };
        let log = graph.input.as_ref().map(|state| &state.log).filter(|log| !log.is_empty());
        if !call.lost_data {
            let input = &call.call.input;
            let last = |context: &Context| context.last().map(|message| message.meaning());
            let log = log.filter(|log| last(log) == last(input));
            if let Some(extra) = log.and_then(|log| input.len().checked_sub(log.len())) {
                prompts.insert(place.agent.clone(), input.truncated(extra));
            }
            continue;
        }
        let siblings = &by_node[&node];
        let update = graph.output.iter().flat_map(|state| &state.recent);
        let replies: Vec<_> = update.filter(|it| it.is_reply()).collect();
        // An update may restate earlier replies, so calls are matched to replies from the end.
        let later_calls = siblings.len() - siblings.partition_point(|&other| other <= position);
        let reply = replies.iter().rev().nth(later_calls);
        if let Some(reply) = reply.filter(|_| replies.len() >= siblings.len()) {
            // Attributes are dropped one by one, so a reply that is present may be incomplete.
            call.call.output = None;
            call.complete_with(&of_reported(reply));
        }
        if let (Some(log), Some(prompt), 1) = (log, prompts.get(&place.agent), siblings.len())
            && call.call.input_partial
        {
            call.call.input = prompt.clone();
            log.messages().into_iter().for_each(|message| call.call.input.push(message.clone()));
        }
    }
}

/// A call that is known only by its reply.
pub(super) fn of_reported(reply: &Reported) -> Call {
    let mut call = Call { response_id: reply.response_id.clone(), ..Call::default() };
    call.call.model.clone_from(&reply.model);
    (call.call.output, call.call.usage) = (Some(reply.message.clone()), reply.usage.clone());
    call.call.input_partial = true;
    call
}

pub(super) fn loss_notice(calls: &[(EventContext, Call)]) -> Option<Entry> {
    let cut: Vec<_> = calls.iter().filter(|(_, call)| call.lost_data).collect();
    let (first, _) = cut.first()?;
    let outcome = match cut.iter().filter(|(_, it)| it.call.usage.is_unknown()).count() {
        0 => "Their token counts are known, but their inputs may not be exact.".to_owned(),
        count => format!("The token counts of {count} are lost."),
    };
    let text = format!(
        "The OpenTelemetry SDK dropped attributes from {} of {} model calls, because it keeps only \
         128 on a span. {outcome} Set OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT=10000 in the traced program \
         to prevent this.",
        cut.len(),
        calls.len(),
    );
    let place = EventContext { agent: None, ..first.moment("dropped", first.start) };
    let entry = place.entry(SortRank::Act, Notice::new("dropped_attributes", text));
    // It follows the first call that it is about.
    Some(Entry { time: first.start.saturating_add(1), ..entry })
}

/// Whether the message is more than the role and ids that are logged with content switched off.
fn says_something(message: &Message) -> bool {
    message.content.is_some()
        || !message.reasoning.is_empty()
        || message.tool_calls.iter().any(|request| !request.arguments.is_empty())
}

fn has_content(Call { call, .. }: &Call) -> bool {
    call.output.iter().chain(call.input.last()).any(says_something)
}

/// `calls` are in the order in which they began.
pub(super) fn note_traits(calls: &[(EventContext, Call)], traits: &mut Traits) {
    let mut note = |found, shows: fn(&Call) -> bool| {
        if let Some((first, _)) = calls.iter().find(|(_, call)| shows(call)) {
            traits.note(found, first.start);
        }
    };
    note(Trait::Call, |_| true);
    note(Trait::Content, has_content);
    note(Trait::Usage, |it| !it.call.usage.is_unknown());
}

pub(super) fn content_notice(calls: &[(EventContext, Call)]) -> Option<Entry> {
    let (first, _) = calls.first().filter(|_| !calls.iter().any(|(_, it)| has_content(it)))?;
    let text = "The spans hold no prompts or replies, so overlap cannot be measured and the run \
                cannot be forked. Most instrumentation records them with \
                OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=true, and some needs logs to be \
                exported as well as traces.";
    let place = EventContext {
        id: "no-content".into(),
        timeline: first.timeline,
        ..EventContext::default()
    };
    Some(place.entry(SortRank::Write, Notice::new("no_content", text)))
}

pub(super) fn entry((place, mut call): (EventContext, Call)) -> Entry {
    call.call.output = call.call.output.filter(says_something);
    call.call.input_partial |= call.call.input.is_empty();
    let mut entry = place.entry(SortRank::Act, call.call);
    entry.event.derived = place.span.is_none();
    if call.response_id.is_some() {
        entry.event.marks.response_id = call.response_id;
    }
    entry
}
