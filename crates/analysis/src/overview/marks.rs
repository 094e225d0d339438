//! The marks of a run's timeline, and their sums for zooming out.

use std::ops::Range;
use std::sync::Arc;

use loopscope_trace::effect::{CheckResult, Effect};
use loopscope_trace::{ArbitrationLevel, Body, Event, Origin};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::{Overview, OverviewWriter};
use crate::analysis::EventFacts;
use crate::paged::Paged;
use crate::text::fingerprint::hash;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum EffectKind {
    // In ascending order of importance. The timeline shows a call's most important effect.
    Note,
    Wait,
    Read,
    HandOver,
    Finish,
    Act,
    Edit,
    Check,
}

impl EffectKind {
    fn of(effect: &Effect) -> Option<Self> {
        Some(match effect {
            Effect::Read(_) => Self::Read,
            Effect::Edit(_) => Self::Edit,
            Effect::Check(_) => Self::Check,
            Effect::Act(_) => Self::Act,
            Effect::Note => Self::Note,
            Effect::Wait => Self::Wait,
            Effect::Finish => Self::Finish,
            Effect::HandOver => Self::HandOver,
            Effect::Unknown => return None,
        })
    }
}

/// What many of a run's marks have in common.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Look {
    /// The event's `type`.
    pub kind: String,
    /// A tool call's most important effect.
    pub effect: Option<EffectKind>,
    /// A position in [`Overview::lanes`].
    pub lane: Option<u32>,
    pub to: Vec<String>,
    pub origin: Origin,
    /// Marks may be merged if this is equal. Rare kinds keep a mark of their own, so that no zoom
    /// hides them.
    pub class: u64,
}

/// One step, or `count` of them. `step` is then the first that failed or escalated.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Mark {
    pub step: u32,
    pub round: u32,
    look: u32,
    pub count: u32,
    pub failed: bool,
    /// Whether it is a check that is known to have passed. Of several, all must have.
    pub passed: bool,
    pub escalation: bool,
    /// Its start and end in microseconds. A step without a time is where the one before it ended.
    pub time: Option<(i64, i64)>,
    /// A round's steps share its width. This is where the step begins and ends in that.
    share: (u32, u32),
}

impl Mark {
    pub fn merge(&mut self, next: &Self) {
        let stands_out = |mark: &Self| mark.failed || mark.escalation;
        let shown = if stands_out(next) && !stands_out(self) { *next } else { *self };
        let both = self.time.zip(next.time).map(|(a, b)| (a.0.min(b.0), a.1.max(b.1)));
        *self = Self {
            count: self.count + next.count,
            failed: self.failed || next.failed,
            passed: self.passed && next.passed,
            escalation: self.escalation || next.escalation,
            time: both.or(self.time).or(next.time),
            ..shown
        };
    }
}

/// Consecutive marks, merged as far as they may be.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Block {
    pub first_round: u32,
    pub last_round: u32,
    /// The highest position among its steps.
    pub last_step: u32,
    pub marks: Vec<Mark>,
    /// When its steps were under way, in order, with long pauses between.
    pub busy: Vec<(i64, i64)>,
}

impl Block {
    /// How many marks each block sums up.
    pub const MARKS: usize = 128;
    /// A shorter pause counts as work, in microseconds.
    pub const SHORTEST_PAUSE: i64 = 120_000_000;

    /// Sorts times of work, and joins those that only a short pause lies between.
    pub fn joined(mut busy: Vec<(i64, i64)>) -> Vec<(i64, i64)> {
        busy.sort_unstable();
        busy.dedup_by(|next, last| {
            let is_short = next.0.saturating_sub(last.1) <= Self::SHORTEST_PAUSE;
            last.1 = if is_short { last.1.max(next.1) } else { last.1 };
            is_short
        });
        busy
    }
}

impl Overview {
    pub fn look_of(&self, mark: &Mark) -> &Look {
        &self.looks[mark.look as usize]
    }

    /// All marks, [`Block::MARKS`] at a time.
    pub fn blocks(&self) -> impl Iterator<Item = Block> {
        let has_rest = self.marks.len() > self.blocks.len() * Block::MARKS;
        self.blocks.iter().cloned().chain(has_rest.then(|| self.sum_of(self.blocks.len())))
    }

    /// The single marks of a block.
    pub fn marks_of(&self, block: usize) -> impl Iterator<Item = &Mark> + Clone {
        self.marks.range(block * Block::MARKS..(block + 1) * Block::MARKS)
    }

    /// Where a single mark is on the round axis, on which round r spans r to r + 1.
    pub fn place_of(&self, mark: &Mark) -> Range<f64> {
        let width = self.widths.get(mark.round as usize).unwrap_or(&self.open_width);
        let edge = |share: u32| f64::from(mark.round) + f64::from(share) / f64::from(*width);
        edge(mark.share.0)..edge(mark.share.1)
    }

    /// The first mark of `round` from `step` on.
    pub fn mark_from(&self, round: u32, step: usize) -> Option<&Mark> {
        let (mut low, mut high) = (0, self.marks.len());
        while low < high {
            let middle = low.midpoint(high);
            let mark = &self.marks[middle];
            let is_before = (mark.round, mark.step as usize) < (round, step);
            (low, high) = if is_before { (middle + 1, high) } else { (low, middle) };
        }
        self.marks.get(low).filter(|mark| mark.round == round)
    }

    fn sum_of(&self, block: usize) -> Block {
        let all = self.marks_of(block);
        let mut marks: Vec<Mark> = Vec::new();
        for mark in all.clone() {
            let class = self.look_of(mark).class;
            match marks.iter_mut().find(|known| self.look_of(known).class == class) {
                Some(known) => known.merge(mark),
                None => marks.push(*mark),
            }
        }
        Block {
            first_round: all.clone().next().map_or(0, |mark| mark.round),
            last_round: all.clone().last().map_or(0, |mark| mark.round),
            last_step: all.clone().map(|mark| mark.step).max().unwrap_or(0),
            busy: Block::joined(all.filter_map(|mark| mark.time).collect()),
            marks,
        }
    }
}

impl OverviewWriter {
    /// Adds the next event in the order of the rounds.
    pub fn draw(
        &mut self,
        out: &mut Overview,
        index: usize,
        event: &Event,
        facts: &EventFacts,
        round: u32,
    ) {
        while out.widths.len() < round as usize {
            out.widths.push(std::mem::take(&mut out.open_width));
        }
        let time = facts.tally.span.or(self.latest_end.map(|end| (end, end)));
        self.latest_end = time.map(|(_, end)| end);
        // What agents say gets more room than what they store.
        let width = match event.body {
            // These are bookkeeping, which would crowd out the work.
            Body::StateRead(_) | Body::Snapshot(_) | Body::Notice(_) => return,
            Body::ModelCall(_) | Body::Message(_) => 6,
            Body::StateWrite(_) => 1,
            _ => 3,
        };
        let share = (out.open_width, out.open_width.saturating_add(width));
        out.open_width = share.1;
        let reading = facts.reading.as_deref();
        let mut checks = reading.into_iter().flat_map(|reading| reading.checks()).peekable();
        let mark = Mark {
            step: index as u32,
            round,
            look: self.look(out, out.steps[index].lane, event, facts),
            count: 1,
            failed: reading.map_or_else(|| event.failed(), |reading| reading.failed),
            passed: match &event.body {
                Body::Verification(check) => check.passed == Some(true),
                _ => checks.peek().is_some() && checks.all(|it| it.result == CheckResult::Passed),
            },
            escalation: facts.escalation.is_some_and(|it| it.level != ArbitrationLevel::Rule),
            time,
            share,
        };
        out.marks.push(mark);
        if out.marks.len().is_multiple_of(Block::MARKS) {
            out.blocks.push(out.sum_of(out.blocks.len()));
        }
    }

    pub fn erase_marks(&mut self, out: &mut Overview) {
        (out.marks, out.blocks, out.widths) =
            (Paged::default(), Paged::default(), Paged::default());
        (out.looks, out.open_width) = Default::default();
        (self.looks, self.latest_end) = Default::default();
    }

    fn look(
        &mut self,
        out: &mut Overview,
        lane: Option<u32>,
        event: &Event,
        facts: &EventFacts,
    ) -> u32 {
        let effects = facts.reading.iter().flat_map(|reading| &reading.effects);
        let effect = effects.filter_map(EffectKind::of).max();
        let (kind, to, origin) = (event.body.kind(), receivers(event), event.origin);
        *self.looks.entry(hash((kind, effect, lane, &to, origin as u8))).or_insert_with(|| {
            let class = match event.body {
                _ if effect == Some(EffectKind::Edit) => "edit",
                _ if effect == Some(EffectKind::Check) => "check",
                Body::Message(_) | Body::ModelCall(_) | Body::ToolCall(_) | Body::StateWrite(_) => {
                    ""
                }
                _ => kind,
            };
            let class = hash((lane, class));
            let look = Look { kind: kind.to_owned(), effect, lane, to, origin, class };
            Arc::make_mut(&mut out.looks).push(look);
            out.looks.len() as u32 - 1
        })
    }
}

/// Who a message or a reminder is addressed to.
pub fn receivers(event: &Event) -> Vec<String> {
    match &event.body {
        Body::Message(message) => message.receivers(),
        Body::Reminder(reminder) => reminder.recipients().to_vec(),
        _ => Vec::new(),
    }
}
