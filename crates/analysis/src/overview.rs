//! A run without its texts: who acted at each step, and the marks of its timeline.

mod marks;

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;
use loopscope_trace::{Body, Event, RunHeader, Timestamp};
use serde::{Deserialize, Serialize};

pub use self::marks::{Block, EffectKind, Look, Mark, receivers};
use crate::analysis::EventFacts;
use crate::paged::{Column, Paged};
use crate::text::fingerprint::hash;
use crate::{Tally, TestCounts, UsedModels};

const MOST_NOTICES: usize = 50;

/// An agent, the user, or another name that events have.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Lane {
    pub name: String,
    pub tally: Tally,
}

/// The first notice with a text.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FirstNotice {
    pub step: usize,
    pub kind: String,
    pub text: String,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct StepKey {
    lane: Option<u32>,
    /// A hash of the event's id.
    id: u32,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Overview {
    /// In the order in which they first appear.
    pub lanes: Vec<Lane>,
    pub notices: Vec<FirstNotice>,
    /// The models of the run's own calls, without those that a fork inherits.
    pub models: UsedModels,
    /// Whether it has edits or checks.
    pub has_changes: bool,
    /// Whether it has counts of tests.
    pub has_tests: bool,
    /// Whether an agent's words are recorded, and not just that it made a call.
    pub(crate) has_content: bool,
    /// The time of the first of its own events that has one, in microseconds.
    first_time: Option<i64>,
    steps: Paged<StepKey, 2048>,
    looks: Arc<Vec<Look>>,
    /// The steps that are drawn, by round.
    marks: Paged<Mark, 1024>,
    /// The marks, [`Block::MARKS`] at a time.
    blocks: Paged<Block, 64>,
    /// The sum of the widths of each closed round's marks, and of the open round's.
    widths: Paged<u32, 2048>,
    open_width: u32,
}

impl Overview {
    pub(crate) fn columns(&mut self) -> [&mut dyn Column; 4] {
        [&mut self.steps, &mut self.marks, &mut self.blocks, &mut self.widths]
    }

    pub(crate) fn load(&self) {
        let all: [&dyn Column; 4] = [&self.steps, &self.marks, &self.blocks, &self.widths];
        all.into_iter().for_each(Column::load);
    }

    pub fn first_time(&self) -> Option<Timestamp> {
        self.first_time.map(Timestamp::from_micros)
    }

    /// Who a step belongs to: an agent, the user, or nobody.
    pub fn lane_of(&self, step: usize) -> Option<&str> {
        Some(&self.lanes[self.steps.get(step)?.lane? as usize].name)
    }

    /// Those of `steps` that are in this lane, or in none.
    pub fn steps_in<'a>(
        &'a self,
        lane: Option<&str>,
        steps: Range<usize>,
    ) -> impl DoubleEndedIterator<Item = usize> + Clone + use<'a> {
        let number = |name| self.lanes.iter().position(|it| it.name == name).unwrap_or(usize::MAX);
        let lane = lane.map(number);
        let steps = steps.start..steps.end.min(self.steps.len());
        steps.filter(move |&step| self.steps[step].lane.map(|it| it as usize) == lane)
    }

    /// The steps that may have this id. Nearly always, it is just the one that has it.
    pub fn steps_with_id(&self, id: &str) -> impl Iterator<Item = usize> {
        let id = hash(id) as u32;
        self.steps.iter().enumerate().filter(move |(_, key)| key.id == id).map(|(step, _)| step)
    }
}

/// The state that is needed to add to an [`Overview`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct OverviewWriter {
    inherited_events: usize,
    lanes: HashMap<String, u32>,
    /// Each look's number, by its hash.
    looks: HashMap<u64, u32>,
    /// Where the step before ended, in microseconds.
    latest_end: Option<i64>,
}

impl OverviewWriter {
    pub fn new(header: &RunHeader) -> Self {
        let inherited_events = header.parent.as_ref().map_or(0, |fork| fork.inherited_events);
        Self { inherited_events, ..Self::default() }
    }

    /// Adds the next event of the trace. `agent` is the one that it belongs to.
    pub fn read(
        &mut self,
        out: &mut Overview,
        event: &Event,
        facts: &EventFacts,
        agent: Option<&str>,
    ) {
        let step = out.steps.len();
        let lane = agent.or(event.agent.as_deref()).map(|name| self.lane(out, name));
        lane.into_iter().for_each(|lane| out.lanes[lane as usize].tally.add(&facts.tally));
        out.steps.push(StepKey { lane, id: hash(event.id.as_str()) as u32 });
        let call = event.model_call();
        out.has_content |= facts.actor.activity.is_work()
            && call.is_none_or(|it| it.output.is_some() || !it.input.is_empty());
        if let Some(reading) = &facts.reading {
            out.has_changes |=
                reading.edits().next().is_some() || reading.checks().next().is_some();
            out.has_tests |= TestCounts::of(reading).is_some();
        }
        if let Body::Notice(notice) = &event.body
            && out.notices.len() < MOST_NOTICES
            && out.notices.iter().all(|known| known.text != notice.text)
        {
            out.notices.push(FirstNotice {
                step,
                kind: notice.kind.clone(),
                text: notice.text.clone(),
            });
        }
        if step >= self.inherited_events {
            out.first_time = out.first_time.or(event.time.map(Timestamp::micros));
            if let Some(model) = call.and_then(|call| call.model.as_ref()) {
                out.models.add_call(
                    model,
                    facts.tally.counts.tokens(),
                    event.parent_agent.is_some(),
                );
            }
        }
    }

    fn lane(&mut self, out: &mut Overview, name: &str) -> u32 {
        self.lanes.get(name).copied().unwrap_or_else(|| {
            out.lanes.push(Lane { name: name.to_owned(), tally: Tally::default() });
            *self.lanes.entry(name.to_owned()).or_insert(out.lanes.len() as u32 - 1)
        })
    }
}
