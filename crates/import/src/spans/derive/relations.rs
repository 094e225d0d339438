//! Finds subagents, and work that ran in parallel.

use foldhash::{HashMap, HashSet};

use super::EventContext;
use super::tools::Tool;
use super::tree::{MOST_LEVELS, Tree};
use crate::spans::facts::{Call, Kind};

pub(super) fn mark(tree: &Tree, calls: &mut [(EventContext, Call)], tools: &mut [Tool]) {
    mark_subagents(tree, calls, tools);
    let owner = |place: &EventContext| tree.nodes[place.span?].owner;
    // An agent's turn that another agent's call interrupts is marked as a branch, so that it stays
    // one turn.
    let (mut begun, mut interrupted, mut latest) = (HashSet::default(), HashSet::default(), None);
    for (place, _) in calls.iter().filter(|(place, _)| place.parent_agent.is_none()) {
        if std::mem::replace(&mut latest, owner(place)) != latest && !begun.insert(latest) {
            interrupted.extend(latest);
        }
    }
    for (place, _) in calls {
        let stretch = owner(place).filter(|owner| interrupted.contains(owner));
        place.branch = stretch.map(|owner| tree.nodes[owner].facts.id.clone());
    }
}

/// An agent's parent is the one in whose tool call or work it is nested. A wrapper that calls no
/// model is not a parent.
fn mark_subagents(tree: &Tree, calls: &mut [(EventContext, Call)], tools: &mut [Tool]) {
    let callers: HashSet<_> =
        calls.iter().filter_map(|(it, _)| tree.nodes[it.span?].owner).collect();
    let tools = tools.iter_mut().map(|tool| &mut tool.place);
    let mut places: Vec<_> = calls.iter_mut().map(|(place, _)| place).chain(tools).collect();
    places.sort_by_key(|place| place.start);
    let mut of_tool: HashMap<usize, &EventContext> = HashMap::default();
    let mut running: Vec<&EventContext> = Vec::new();
    for place in places {
        let Some(at) = place.span else { continue };
        let parent = tree.around(at).find_map(|(position, outer)| match of_tool.get(&position) {
            Some(tool) if tool.agent == place.agent => Some(tool.parent_agent.as_deref()),
            Some(tool) => Some(tool.agent.as_deref().or(Some("agent"))),
            None if outer.agent == place.agent.as_deref() => None,
            None => callers.contains(&position).then_some(outer.agent),
        });
        // OpenLLMetry puts an agent beside the tool that runs it, which is named after the agent.
        running.retain(|tool| tool.end > place.start);
        let runs_it = |tool: &&&EventContext| {
            let call = tool.span.and_then(|at| tree.nodes[at].facts.tool.as_deref());
            let is_named = call
                .zip(place.agent.as_deref())
                .is_some_and(|(call, agent)| call.tool.contains(agent));
            is_named && tool.end >= place.end && tool.agent != place.agent
        };
        let beside = || running.iter().find(runs_it)?.agent.as_deref();
        place.parent_agent = parent.flatten().or_else(beside).map(str::to_owned);
        if tree.nodes[at].facts.kind == Kind::Tool {
            let place = &*place;
            of_tool.insert(at, place);
            running.push(place);
            running.drain(..running.len().saturating_sub(MOST_LEVELS));
        }
    }
}
