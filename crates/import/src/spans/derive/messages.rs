//! What the user asked, and what agents said where no model span records it.

use foldhash::HashSet;
use loopscope_trace::{AgentMessage, Body, Context, Event, Role, USER};

use super::settled::{Settled, Trait};
use super::tree::Tree;
use super::{Collected, EventContext, SortRank, calls};
use crate::spans::facts::{Kind, Reported};

/// How many of the latest replies are looked for in a request, to tell a relay from a person.
pub(super) const MOST_RELAYED: usize = 4;

/// Adds a message that a framework reported, by its role. `input` is what its writer had seen.
pub(super) fn add<'a>(
    reported: &'a Reported,
    place: EventContext,
    input: &Context,
    found: &mut Collected<'a>,
) {
    let text = || reported.message.text();
    if reported.is_reply() {
        let mut call = calls::of_reported(reported);
        call.call.input = input.clone();
        found.calls.push((place, call));
    } else if reported.message.role == Role::Tool {
        found.answers.push((place.end, reported));
    } else if !reported.message.role.is_prompt() {
        let rank =
            if place.agent.as_deref() == Some(USER) { SortRank::Request } else { SortRank::Act };
        found.entries.push(place.entry(rank, AgentMessage::new(text())));
    }
}

/// Where there are no model spans, a message bus or the agents' own spans tell what was said.
pub(super) fn add_reported<'a>(tree: &Tree<'a>, found: &mut Collected<'a>) {
    if !found.calls.is_empty() {
        return;
    }
    let mut seen = HashSet::default();
    let mut all = Vec::new();
    for (at, node) in tree.nodes.iter().enumerate() {
        let new = node.facts.reported.iter().filter(|reported| seen.insert(&reported.id));
        all.extend(new.map(|reported| (reported.time.unwrap_or(node.facts.start), at, reported)));
    }
    all.sort_by_key(|(time, ..)| *time);
    let mut conversation = Context::default();
    for &(time, at, reported) in &all {
        let (id, agent) = (reported.id.clone().unwrap_or_default(), reported.speaker.clone());
        let place =
            EventContext { id, agent, start: time, end: time, span: None, ..tree.place(at) };
        add(reported, place, &conversation, found);
        conversation.push(reported.message.clone());
    }
    for (at, node) in tree.of_kind(Kind::Agent).filter(|_| all.is_empty()) {
        if let Some(answer) = node.facts.invocation.as_ref().and_then(|it| it.answer.as_deref()) {
            let place = tree.place(at).moment("answer", node.facts.end);
            found.entries.push(place.entry(SortRank::Act, AgentMessage::new(answer)));
        }
    }
}

/// Adds the request that each trace began with, unless it passes on what an agent has just said.
/// Within a trace, a message in the user's role comes from the program and not from a person.
pub(super) fn add_requests(tree: &Tree, earlier: &Settled, found: &mut Collected) {
    let native = tree.nodes.iter().flat_map(|node| &node.facts.native).map(|(_, event)| event);
    let mut events = found.entries.iter().map(|it| &it.event).chain(native);
    if earlier.has(Trait::UserEvent) || events.any(|it| it.is_from_user()) {
        return;
    }
    let mut requests = Vec::new();
    let is_beginning = earlier.calls.is_empty();
    if is_beginning && found.calls.first().is_none_or(|(_, first)| first.call.input.is_empty()) {
        let mut asked = tree.of_kind(Kind::Agent).filter_map(|(at, node)| {
            Some((tree.place(at), node.facts.invocation.as_ref()?.request.clone()?))
        });
        requests.extend(asked.next());
    }
    let mut begun = HashSet::default();
    // A branch begins with what its parent was told.
    for (position, (place, call)) in
        found.calls.iter().enumerate().filter(|it| it.1.0.timeline == 0)
    {
        if place.span.is_none_or(|at| !begun.insert(tree.nodes[at].trace)) {
            continue;
        }
        let newest_first = call.call.input.prefixes().filter_map(Context::last);
        let is_first = is_beginning && position == 0;
        let mut candidates = newest_first.take(if is_first { usize::MAX } else { 1 });
        let Some(request) = candidates.find(|message| message.role == Role::User) else { continue };
        let text = request.text();
        let before = earlier.calls.iter().chain(&found.calls[..position]).rev().take(MOST_RELAYED);
        let mut replies = before.filter_map(|(_, it)| it.call.output.as_ref()).map(|it| it.text());
        if !replies.any(|reply| !reply.trim().is_empty() && text.contains(reply.trim())) {
            requests.push((place.clone(), text.into_owned()));
        }
    }
    for (number, (place, text)) in requests.into_iter().filter(|it| !it.1.is_empty()).enumerate() {
        let to = place.agent.as_deref().map(Into::into);
        let message = AgentMessage { to, ..AgentMessage::new(text) };
        // The opening task belongs to no round, and a reply to the round that it follows.
        let moment = place.moment("request", place.start);
        let place = EventContext { agent: Some(USER.into()), round: None, ..moment };
        let mut entry = place.entry(SortRank::Request, message);
        entry.event.derived = true;
        found.traits.note(Trait::Request, entry.time);
        if number == 0 && !earlier.has(Trait::Request) {
            entry.time = 0;
        }
        found.entries.push(entry);
    }
}

/// In a graph with no calls and no messages to go by, each node's update stands for what it said.
pub(super) fn add_steps(found: &mut Collected) {
    let is_said = |it: &Event| matches!(it.body, Body::Message(_)) && !it.is_from_user();
    if !found.calls.is_empty() || found.entries.iter().any(|entry| is_said(&entry.event)) {
        return;
    }
    for (place, update) in &found.steps {
        if place.agent.as_deref() != Some("tools") {
            let payload = update.map(|update| update.values.clone());
            let message =
                AgentMessage { intent: Some("update".into()), ..AgentMessage::new(payload) };
            let mut entry = place.moment("step", place.start).entry(SortRank::Act, message);
            entry.event.derived = true;
            found.entries.push(entry);
        }
    }
}
