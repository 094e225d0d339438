//! What follows the fork point, as turns for live models to take.

use loopscope_trace::{Body, ChatMessage, Event, Role, json};

use super::Recording;

/// A stopped run is carried on by at most this many turns.
const MOST_ADDED_TURNS: usize = 3000;

#[derive(Clone, Debug)]
pub(super) enum Step {
    Turn(Turn),
    /// A message from the user, or from anyone else who has no model.
    Speech(usize),
    /// An event that follows from a turn, such as a state write.
    Side(usize),
}

/// One agent's calls, from what it was told until it hands over. Only tools come in between.
#[derive(Clone, Debug)]
pub(super) struct Turn {
    pub agent: String,
    pub calls: Vec<Call>,
    /// How many rounds after `calls` the turn comes, if they only stand in for a turn that the
    /// parent never had.
    pub repeats_after: Option<u32>,
    /// Whether the recording would have gone on with this turn, had it not stopped.
    pub is_open: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Call {
    /// A model call or, in a trace that has none, a message.
    pub index: usize,
    /// What the environment said to a reply that acts in plain text.
    pub observation: Option<usize>,
    /// The side events between this call and the turn's next.
    pub then: Vec<usize>,
}

pub(super) fn script(recording: &Recording, last_round: u32) -> Vec<Step> {
    let mut steps = steps_of(recording, &recording.rest);
    let has_turns = steps.iter().any(|step| matches!(step, Step::Turn(_)));
    if recording.was_stopped || !has_turns {
        carry_on(recording, last_round, &mut steps);
    }
    steps
}

/// See [`Fork::repeated_calls`](super::Fork::repeated_calls).
pub(super) fn repeated_calls(recording: &Recording, last_round: u32, with_all: bool) -> Vec<usize> {
    let steps = script(recording, last_round);
    let all = recording.rest.iter().filter(|&&index| with_all && recording.is_call(index));
    let in_turns = turns(&steps).filter(|turn| !with_all || turn.repeats_after.is_some());
    let in_turns = in_turns.flat_map(|turn| {
        turn.calls.iter().map(|call| (call.index, turn.repeats_after.unwrap_or(0)))
    });
    all.map(|&index| (index, 0))
        .chain(in_turns)
        .filter(|&(index, later)| recording.rounds[index] + later <= last_round)
        .map(|(index, _)| index)
        .collect()
}

pub(super) fn turns(steps: &[Step]) -> impl DoubleEndedIterator<Item = &Turn> + Clone {
    steps.iter().filter_map(|step| if let Step::Turn(turn) = step { Some(turn) } else { None })
}

pub(super) fn output(event: &Event) -> Option<&ChatMessage> {
    event.model_call()?.output.as_deref()
}

/// The text of a reply, a message or a tool's answer.
pub(super) fn said(event: &Event) -> Option<String> {
    match &event.body {
        Body::ModelCall(call) => call.output.as_ref().map(|output| output.text().into()),
        Body::Message(message) => Some(json::display(&message.payload).into()),
        Body::ToolCall(call) => call.answer().map(|answer| json::display(answer).into()),
        _ => None,
    }
}

pub(super) fn steps_of(recording: &Recording, positions: &[usize]) -> Vec<Step> {
    let events = &recording.events;
    let has_calls = recording.has_calls();
    let calls = || (0..events.len()).filter(|&index| recording.is_call(index));
    let callers: std::collections::HashSet<&str> =
        calls().map(|index| recording.agent(index)).collect();
    let only_subagents_call = calls().all(|index| events[index].parent_agent.is_some());
    let forked_in =
        recording.at_event.as_ref().and_then(|id| events.iter().find(|it| it.id == *id));
    // A subagent's work reaches its parent as a tool's result, which the recording answers.
    let is_followed = |event: &Event| {
        event.parent_agent.is_none()
            || only_subagents_call
            || forked_in.is_some_and(|it| it.agent == event.agent)
    };
    let mut steps = Vec::new();
    for &index in positions.iter().filter(|&&index| is_followed(&events[index])) {
        let (event, agent) = (&events[index], recording.agent(index));
        let is_message = matches!(event.body, Body::Message(_));
        let call = Call { index, observation: None, then: Vec::new() };
        if recording.is_call(index) || (is_message && !has_calls && !event.is_from_user()) {
            match continued_turn(recording, &mut steps, index) {
                Some(turn) => turn.calls.push(call),
                None => steps.push(Step::Turn(Turn {
                    agent: agent.into(),
                    calls: vec![call],
                    repeats_after: None,
                    is_open: false,
                })),
            }
        } else if let Some(call) =
            last_call(&mut steps).filter(|call| is_observation(recording, call, index))
        {
            call.observation = Some(index);
        } else if is_message && !callers.contains(agent) {
            steps.push(Step::Speech(index));
        } else if !matches!(event.body, Body::ModelCall(_) | Body::Notice(_) | Body::Brake(_)) {
            steps.push(Step::Side(index));
        }
    }
    steps
}

fn last_call(steps: &mut [Step]) -> Option<&mut Call> {
    match steps.iter_mut().rfind(|step| !matches!(step, Step::Side(_)))? {
        Step::Turn(turn) => turn.calls.last_mut(),
        _ => None,
    }
}

/// The turn that the call at `index` goes on with, after tools. The side events since then move
/// into that turn.
fn continued_turn<'a>(
    recording: &Recording,
    steps: &'a mut Vec<Step>,
    index: usize,
) -> Option<&'a mut Turn> {
    let event = &recording.events[index];
    let is_own =
        |step: &Step| matches!(step, Step::Turn(turn) if turn.agent == recording.agent(index));
    let position = steps.iter().rposition(is_own)?;
    let Step::Turn(turn) = &steps[position] else { return None };
    let previous = &recording.events[turn.calls.last()?.index];
    let is_alone = steps[position + 1..].iter().all(|step| matches!(step, Step::Side(_)));
    let is_parallel = event.branch.is_some() && event.branch == previous.branch;
    let input = &event.model_call()?.input;
    let latest = input.messages_from(input.len().saturating_sub(2));
    let follows_tool = latest.is_empty() || latest.iter().any(|message| message.role == Role::Tool);
    if output(previous)?.tool_calls.is_empty() || !follows_tool || !(is_alone || is_parallel) {
        return None;
    }
    let sides = steps.split_off(if is_alone { position + 1 } else { steps.len() });
    let Step::Turn(turn) = &mut steps[position] else { return None };
    let sides = sides
        .iter()
        .filter_map(|step| if let Step::Side(side) = step { Some(*side) } else { None });
    turn.calls.last_mut()?.then = sides.collect();
    Some(turn)
}

/// Whether the event at `index` answers what `call` asked for in plain text.
fn is_observation(recording: &Recording, call: &Call, index: usize) -> bool {
    let events = &recording.events;
    if call.observation.is_some()
        || output(&events[call.index]).is_none_or(|it| !it.tool_calls.is_empty())
    {
        return false;
    }
    match &events[index].body {
        Body::Message(message) => {
            events[index].is_from_user()
                && matches!(message.intent.as_deref(), Some("observation" | "execution_result"))
        }
        Body::ToolCall(_) => {
            let next = (index..events.len()).find(|&later| recording.is_call(later));
            let next = next.filter(|&next| recording.agent(next) == recording.agent(call.index));
            let told = next.and_then(|next| events[next].model_call()?.input.last());
            told.zip(said(&events[index]))
                .is_some_and(|(told, answer)| told.text().contains(answer.trim()))
        }
        _ => false,
    }
}

/// Adds the turns that the parent never got to take.
fn carry_on(recording: &Recording, last_round: u32, steps: &mut Vec<Step>) {
    let mut all: Vec<usize> = recording.kept.iter().chain(&recording.rest).copied().collect();
    all.sort_unstable();
    let whole = steps_of(recording, &all);
    let Some(last) = turns(&whole).next_back() else { return };
    let Some(last_call) = last.calls.last() else { return };
    let final_round = recording.rounds[last_call.index];
    let again = |turn: &Turn, after: u32| Turn { repeats_after: Some(after), ..turn.clone() };
    let awaits_tools =
        output(&recording.events[last_call.index]).is_some_and(|it| !it.tool_calls.is_empty());
    let is_spoken_to = last_call.observation.is_some()
        || matches!(
            whole.iter().rfind(|step| !matches!(step, Step::Side(_))),
            Some(Step::Speech(_))
        );

    // The agents' last cycle: each one's latest turn, back to where one of them comes again.
    let mut cycle: Vec<&Turn> = Vec::new();
    for turn in turns(&whole).rev() {
        if cycle.iter().any(|later| later.agent == turn.agent) {
            break;
        }
        cycle.insert(0, turn);
    }
    if recording.was_stopped && cycle.len() > 1 {
        let period = final_round.saturating_sub(recording.rounds[cycle[0].calls[0].index]) + 1;
        let laps = (1..)
            .map(|lap| lap * period)
            .take_while(|after| final_round + after < last_round.saturating_add(2 * period));
        let added =
            laps.flat_map(|after| cycle.iter().map(move |turn| Step::Turn(again(turn, after))));
        steps.extend(added.take(MOST_ADDED_TURNS));
    } else if let Some(Step::Turn(turn)) =
        steps.iter_mut().rfind(|step| !matches!(step, Step::Side(_)))
        && awaits_tools
    {
        turn.is_open = true;
    } else if awaits_tools || is_spoken_to {
        let calls = vec![Call { index: last_call.index, observation: None, then: Vec::new() }];
        steps.push(Step::Turn(Turn { calls, is_open: true, ..again(last, 1) }));
    }
}
