//! Putting the parts of a run in one order. Doing so again changes nothing.

mod subagent;

use std::borrow::Cow;
use std::collections::HashMap;

use loopscope_trace::{Body, Event};

use crate::part::{Part, Role};

/// A part with its events.
pub(crate) struct PartEvents {
    pub part: Part,
    pub events: Vec<Event>,
    /// Whether the events are as their reader made them, and not yet adapted to this run.
    pub is_standalone: bool,
}

impl PartEvents {
    pub fn describes_run(&self) -> bool {
        self.part.detail.has_header && self.is_log_file()
    }

    fn is_log_file(&self) -> bool {
        matches!(self.part.detail.role, Role::Main | Role::Continuation)
    }
}

pub(crate) fn assemble(pieces: Vec<PartEvents>) -> Vec<Event> {
    let (log_files, others): (Vec<_>, Vec<_>) =
        pieces.into_iter().partition(PartEvents::is_log_file);
    let (subagents, snapshots) =
        others.into_iter().partition(|it| it.part.detail.role == Role::Subagent);
    let mut events = in_sequence(log_files);
    subagent::insert_all(&mut events, subagents);
    snapshots.into_iter().fold(events, |events, piece| with_snapshots(events, piece.events))
}

/// Events without what is changed in them when they become `part` of a run, so that those that
/// are stored can be compared with those that have just been read.
pub(crate) fn as_before_joining<'a>(
    events: impl Iterator<Item = &'a Event>,
    part: &Part,
) -> Vec<Cow<'a, Event>> {
    let suffix = format!("@{}", part.source);
    let plain = |event: &'a Event| match (part.detail.role, event.id.strip_suffix(&suffix)) {
        (Role::Subagent, _) => subagent::as_standalone(event, part).map(Cow::Owned),
        (_, Some(id)) => Some(Cow::Owned(Event { id: id.into(), ..event.clone() })),
        (_, None) => Some(Cow::Borrowed(event)),
    };
    events.filter_map(plain).collect()
}

fn in_sequence(mut log_files: Vec<PartEvents>) -> Vec<Event> {
    log_files.sort_by_key(|piece| {
        let round = piece.events.iter().find_map(|event| event.round);
        let time = piece.events.iter().find_map(|event| event.time);
        let has_ended = piece.events.iter().any(|event| matches!(event.body, Body::End(_)));
        (!piece.describes_run(), has_ended, round, time, piece.part.source)
    });
    // The main part is stored by position, so on a clash of ids the others are renamed.
    let mut taken: HashMap<String, Event> = HashMap::new();
    let is_main = |piece: &PartEvents| piece.part.detail.role == Role::Main;
    if log_files.len() > 1 {
        let main = log_files.iter().filter(|piece| is_main(piece)).flat_map(|piece| &piece.events);
        taken.extend(main.map(|event| (event.id.clone(), event.clone())));
    }
    for piece in log_files.iter_mut().filter(|piece| !is_main(piece)) {
        let (source, mut position) = (piece.part.source, 0);
        let mut renamed: HashMap<String, String> = HashMap::new();
        piece.events.retain_mut(|event| {
            for id in &mut event.sources {
                renamed.get(id).into_iter().for_each(|new| id.clone_from(new));
            }
            let is_numbered = event.id == format!("e{position}");
            position += 1;
            match taken.get(&event.id) {
                Some(same) if !is_numbered && is_repeat(same, event) => return false,
                None if !is_numbered => {}
                _ => {
                    let new = format!("{}@{source}", event.id);
                    renamed.insert(std::mem::replace(&mut event.id, new.clone()), new);
                }
            }
            taken.insert(event.id.clone(), event.clone());
            true
        });
    }
    log_files.into_iter().flat_map(|piece| piece.events).collect()
}

fn is_repeat(one: &Event, other: &Event) -> bool {
    (&one.body, one.time, one.round) == (&other.body, other.time, other.round)
}

/// Puts each snapshot after the last event of its round. Where events carry no rounds, the order
/// says nothing, and only the start has to come first.
fn with_snapshots(events: Vec<Event>, snapshots: Vec<Event>) -> Vec<Event> {
    let mut snapshots = snapshots.into_iter().peekable();
    let mut all = Vec::new();
    for event in events {
        let is_end = matches!(event.body, Body::End(_));
        let is_due = |snapshot: &Event| is_end || snapshot.round < event.round.max(Some(1));
        all.extend(std::iter::from_fn(|| snapshots.next_if(is_due)));
        all.push(event);
    }
    all.extend(snapshots);
    all
}
