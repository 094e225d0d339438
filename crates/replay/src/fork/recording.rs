//! The parent run, cut at the fork point.

use loopscope_analysis::{Analysis, RunSpec, Settings};
use loopscope_trace::{Body, EndStatus, Event, RunHeader};

use super::ForkError;
use crate::journal::is_unfinished;

/// The run to be forked.
pub struct Parent<'a> {
    pub id: &'a str,
    pub name: &'a str,
    pub header: &'a RunHeader,
    pub spec: &'a RunSpec,
    pub events: &'a [Event],
    pub analysis: &'a Analysis,
    pub settings: &'a Settings,
}

impl Parent<'_> {
    /// Its events, but for those that it kept from a parent of its own.
    pub(super) fn own_events(&self) -> &[Event] {
        let inherited = self.header.parent.as_ref().map_or(0, |origin| origin.inherited_events);
        self.events.get(inherited..).unwrap_or_default()
    }
}

pub struct Recording {
    /// The parent's events, each with its agent's name.
    pub events: Vec<Event>,
    pub rounds: Vec<u32>,
    /// The positions of the events that the fork keeps, and of those that it does again.
    pub kept: Vec<usize>,
    pub rest: Vec<usize>,
    /// The last round that is kept whole.
    pub at: u32,
    pub at_event: Option<String>,
    pub is_numbered: bool,
    /// Whether a brake or a budget ended the parent, which would otherwise have gone on.
    pub was_stopped: bool,
}

impl Recording {
    /// Cuts after round `at`, or before the model call `at_event`.
    pub fn cut(
        parent: &Parent<'_>,
        at: Option<u32>,
        at_event: Option<&str>,
    ) -> Result<Self, ForkError> {
        let Parent { analysis, .. } = parent;
        let named = |(index, event): (usize, &Event)| Event {
            agent: event.agent.clone().or(analysis.agent_of(index).map(str::to_owned)),
            ..event.clone()
        };
        let events: Vec<Event> = parent.events.iter().enumerate().map(named).collect();
        let rounds: Vec<u32> = (0..events.len()).map(|index| analysis.round_of(index)).collect();
        let last = analysis.last_round();
        let (at, before) = match (at, at_event) {
            (Some(at), None) if at > last => return Err(ForkError::NoSuchRound { at, last }),
            (Some(at), None) => (at, None),
            (None, Some(id)) => {
                let index = events.iter().position(|event| event.id == id);
                let index = index.ok_or_else(|| ForkError::NoSuchEvent(id.into()))?;
                let is_speech =
                    matches!(events[index].body, Body::Message(_)) && !has_calls(&events);
                if events[index].model_call().is_none() && !is_speech {
                    return Err(ForkError::NotACall {
                        id: id.into(),
                        kind: events[index].body.kind().into(),
                    });
                }
                (rounds[index].saturating_sub(1), Some(index))
            }
            _ => return Err(ForkError::NoPoint),
        };
        let work = ending_start(&events);
        let was_stopped = events[work..].iter().any(|event| match &event.body {
            Body::End(end) => end.status == EndStatus::BudgetExceeded,
            body => matches!(body, Body::Brake(_)),
        });
        let (kept, rest) = (0..work)
            .filter(|&index| !matches!(events[index].body, Body::End(_)))
            .partition(|&index| {
                before
                    .map_or(rounds[index] <= at, |before| index < before && rounds[index] <= at + 1)
            });
        let (at_event, is_numbered) = (at_event.map(str::to_owned), analysis.rounds_recorded());
        Ok(Self { events, rounds, kept, rest, at, at_event, is_numbered, was_stopped })
    }

    /// This cut, moved so that exactly the first `count` events are kept.
    pub fn keeping_first(mut self, count: usize) -> Self {
        self.rest.retain(|&index| index >= count);
        Self { kept: (0..count).collect(), ..self }
    }

    pub fn agent(&self, index: usize) -> &str {
        self.events[index].agent.as_deref().unwrap_or_default()
    }

    /// Whether the event is a model call that gave a reply.
    pub fn is_call(&self, index: usize) -> bool {
        let event = &self.events[index];
        event.model_call().is_some() && !event.is_from_user() && !is_unfinished(event)
    }

    pub fn has_calls(&self) -> bool {
        has_calls(&self.events)
    }
}

fn has_calls(events: &[Event]) -> bool {
    events.iter().any(|event| event.model_call().is_some())
}

/// Where the events begin that only say how the run ended. A fork inherits none of them.
fn ending_start(events: &[Event]) -> usize {
    let mut start = events.len();
    while let Some(event) = start.checked_sub(1).map(|index| &events[index]) {
        let is_ending = match &event.body {
            Body::End(_) | Body::Brake(_) | Body::Notice(_) => true,
            // A check with a round of its own is part of the loop, and any other is its verdict.
            Body::Verification(_) => event.round.is_none() && start < events.len(),
            _ => is_unfinished(event),
        };
        if !is_ending {
            break;
        }
        start -= 1;
    }
    start
}
