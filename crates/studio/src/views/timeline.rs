//! The visible part of the timeline, thinned to the width that it is drawn at.
//!
//! On the round axis, round r spans r to r + 1. On the time axis, a unit is a millisecond from
//! the run's first event, less what long pauses were shortened by.

mod idle;

use std::ops::Range;

use foldhash::HashMap;
use loopscope_analysis::{Analysis, Block, CostBasis, EffectKind, Mark, Stretch};
use loopscope_trace::Origin;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use self::idle::{IdleGap, TimeAxis};
use crate::Result;
use crate::runs::LoadedRun;
use crate::views::Views;

const MOST_COLUMNS: usize = 4000;
/// If more blocks of marks or stretches of rounds are visible, their stored sums are drawn.
const MOST_UNSUMMED: usize = 600;

#[derive(Clone, Copy, Default, Deserialize, PartialEq, TS)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Axis {
    #[default]
    Round,
    Time,
}

#[derive(Deserialize, TS)]
#[ts(rename = "TimelineQuery", optional_fields)]
pub(crate) struct Viewport {
    #[serde(default)]
    #[ts(as = "Option<_>", optional)]
    axis: Axis,
    from: Option<f64>,
    to: Option<f64>,
    columns: Option<usize>,
}

#[derive(Serialize, TS)]
pub(crate) struct Timeline {
    /// Where the whole run ends on this axis.
    end: f64,
    /// Where a fork's own steps begin.
    fork_point: Option<f64>,
    /// The pauses that the time axis shortens, in order.
    idle: Vec<IdleGap>,
    columns: Vec<TimelineColumn>,
    marks: Vec<TimelineMark>,
}

/// One round, or several that are too narrow to tell apart. Rates are means and amounts are sums.
#[derive(Serialize, TS)]
struct TimelineColumn {
    first_round: u32,
    last_round: u32,
    start: f64,
    end: f64,
    state_change_rate: Option<f64>,
    message_overlap: Option<f64>,
    escalations: Option<u32>,
    cost_usd: Option<f64>,
    cost_basis: CostBasis,
    /// Whether all of it lies in a stretch of two or more rounds that changed no state.
    stalled: bool,
    /// The counts of the last run of tests in these rounds.
    tests_passed: Option<u32>,
    tests_failed: Option<u32>,
}

/// One step, or `count` of them in one lane. `step` is then the first that failed or escalated.
#[derive(Serialize, TS)]
struct TimelineMark {
    step: usize,
    round: u32,
    kind: String,
    /// A tool call's most important effect.
    effect: Option<EffectKind>,
    /// `None` for what belongs to the run as a whole.
    lane: Option<String>,
    to: Vec<String>,
    start: f64,
    end: f64,
    count: u32,
    failed: bool,
    /// Whether it is a check that is known to have passed. Of several, all must have.
    passed: bool,
    escalation: bool,
    origin: Origin,
}

impl Views {
    pub(crate) async fn timeline(&self, id: &str, viewport: Viewport) -> Result<Timeline> {
        self.reader.browse(id, move |run| Ok(draw(run, &viewport))).await
    }
}

fn draw(run: &LoadedRun, viewport: &Viewport) -> Timeline {
    let analysis = &run.analysis;
    let blocks: Vec<Block> = analysis.overview().blocks().collect();
    let span =
        analysis.usage().span().filter(|span| viewport.axis == Axis::Time && span.1 > span.0);
    let time = span
        .map(|span| TimeAxis::new(span, blocks.iter().flat_map(|it| &it.busy).copied().collect()));
    let end = time.as_ref().map_or(f64::from(analysis.last_round() + 1), TimeAxis::end);
    let visible = viewport.from.unwrap_or(0.0)..viewport.to.unwrap_or(end);
    let columns = viewport.columns.unwrap_or(600).clamp(1, MOST_COLUMNS);
    let grid =
        Grid { analysis, time, cell: (visible.end - visible.start) / columns as f64, visible };
    let fork_point = || grid.start_of(&blocks, run.inherited_events()).unwrap_or(end);
    Timeline {
        end,
        fork_point: run.header().parent.as_ref().map(|_| fork_point()),
        idle: grid.time.as_ref().map(TimeAxis::gaps).unwrap_or_default(),
        columns: grid.columns(),
        marks: grid.marks(&blocks),
    }
}

struct Grid<'a> {
    analysis: &'a Analysis,
    /// Without it, the axis is that of the rounds.
    time: Option<TimeAxis>,
    visible: Range<f64>,
    cell: f64,
}

impl Grid<'_> {
    /// The cell in which a place begins, if any of it is visible. Cells are counted from the
    /// axis's zero, so that panning does not regroup them.
    fn cell_of(&self, place: &Range<f64>) -> Option<i64> {
        let is_visible = place.end >= self.visible.start && place.start <= self.visible.end;
        is_visible.then(|| (place.start / self.cell) as i64)
    }

    /// Where rounds are. Those without a time are where the ones `before` them ended.
    fn place_of_rounds(&self, rounds: &Stretch, before: &mut f64) -> Range<f64> {
        let place = match (&self.time, rounds.tally.span) {
            (None, _) => f64::from(rounds.first_round)..f64::from(rounds.last_round + 1),
            (Some(_), None) => *before..*before,
            (Some(time), span) => time.place(span),
        };
        *before = place.end;
        place
    }

    fn columns(&self) -> Vec<TimelineColumn> {
        let (mut visible, mut end) = (Vec::new(), 0.0);
        for stretch in self.analysis.stretches() {
            let (before, place) = (end, self.place_of_rounds(&stretch, &mut end));
            if self.cell_of(&(before.min(place.start)..place.end)).is_some() {
                visible.push((before, place, stretch));
            }
        }
        let is_far = visible.len() > MOST_UNSUMMED;
        let mut columns: Vec<(i64, Range<f64>, Stretch)> = Vec::new();
        let mut add = |place: Range<f64>, next: Stretch| {
            let Some(cell) = self.cell_of(&place) else { return };
            match columns
                .last_mut()
                .filter(|it| it.0 == cell && it.2.last_round + 1 == next.first_round)
            {
                Some((_, known, rounds)) => {
                    known.end = known.end.max(place.end);
                    rounds.add(&next);
                }
                None => columns.push((cell, place, next)),
            }
        };
        for (mut before, place, stretch) in visible {
            if is_far {
                add(place, stretch);
                continue;
            }
            for round in stretch.first_round..=stretch.last_round {
                let round = self.analysis.stretch(round, round);
                add(self.place_of_rounds(&round, &mut before), round);
            }
        }
        columns.into_iter().map(|(_, place, rounds)| self.column(place, &rounds)).collect()
    }

    fn column(&self, Range { start, end }: Range<f64>, rounds: &Stretch) -> TimelineColumn {
        let (&Stretch { first_round, last_round, .. }, analysis) = (rounds, self.analysis);
        let (totals, tests) =
            (rounds.tally.totals(analysis.prices()), rounds.tests.unwrap_or_default());
        let is_still = |round| analysis.round(round).is_some_and(|it| it.state_changes == Some(0));
        TimelineColumn {
            first_round,
            last_round,
            start,
            end,
            state_change_rate: rounds.state_change_rate.get(),
            message_overlap: rounds.message_overlap.get(),
            escalations: analysis.shows_escalations().then_some(rounds.escalations),
            cost_usd: totals.cost_usd,
            cost_basis: totals.cost_basis,
            stalled: rounds.last_progress.is_none()
                && (first_round < last_round
                    || is_still(first_round - 1)
                    || is_still(last_round + 1)),
            tests_passed: tests.passed,
            tests_failed: tests.failed,
        }
    }

    fn place_of(&self, mark: &Mark) -> Range<f64> {
        let in_rounds = || self.analysis.overview().place_of(mark);
        self.time.as_ref().map_or_else(in_rounds, |time| time.place(mark.time))
    }

    /// Where the first mark from `step` on begins.
    fn start_of(&self, blocks: &[Block], step: usize) -> Option<f64> {
        let block = blocks.iter().position(|block| block.last_step as usize >= step)?;
        let mut marks = self.analysis.overview().marks_of(block);
        Some(self.place_of(marks.find(|mark| mark.step as usize >= step)?).start)
    }

    /// Where each block is, without reading its marks: roughly, and at the widest.
    fn places_of_blocks(&self, blocks: &[Block]) -> Vec<[Range<f64>; 2]> {
        if let Some(time) = &self.time {
            let place = |block: &Block| {
                let place = time
                    .place(block.busy.first().zip(block.busy.last()).map(|it| (it.0.0, it.1.1)));
                // Steps before the first time are at the axis's start.
                let widest = if block.first_round <= 1 { 0.0..place.end } else { place.clone() };
                [place, widest]
            };
            return blocks.iter().map(place).collect();
        }
        let mut places = Vec::new();
        // The blocks that begin in one long round share its width.
        for alike in blocks.chunk_by(|one, next| one.first_round == next.first_round) {
            let edge = |at: usize| f64::from(alike[0].first_round) + at as f64 / alike.len() as f64;
            for (at, block) in alike.iter().enumerate() {
                let end = edge(at + 1).max(block.last_round.into());
                let whole_rounds = f64::from(block.first_round)..f64::from(block.last_round + 1);
                let margin = (edge(at + 1) - edge(at)) * MOST_UNSUMMED as f64 / 4.0;
                let last = if block.last_round > block.first_round {
                    whole_rounds.end
                } else {
                    end + margin
                };
                let widest = whole_rounds.start.max(edge(at) - margin)..whole_rounds.end.min(last);
                places.push([edge(at)..end, widest]);
            }
        }
        places
    }

    fn marks(&self, blocks: &[Block]) -> Vec<TimelineMark> {
        let (overview, places) = (self.analysis.overview(), self.places_of_blocks(blocks));
        let visible: Vec<_> =
            (0..blocks.len()).filter(|&at| self.cell_of(&places[at][1]).is_some()).collect();
        let (mut marks, mut by_cell) = (Vec::<(Mark, Range<f64>)>::new(), HashMap::default());
        let mut add = |mark: &Mark, place: Range<f64>| {
            let Some(cell) = self.cell_of(&place) else { return };
            let at = *by_cell.entry((overview.look_of(mark).class, cell)).or_insert(marks.len());
            match marks.get_mut(at) {
                None => marks.push((*mark, place)),
                Some((known, at)) => {
                    known.merge(mark);
                    *at = at.start.min(place.start)..at.end.max(place.end);
                }
            }
        };
        for &at in &visible {
            if visible.len() <= MOST_UNSUMMED {
                overview.marks_of(at).for_each(|mark| add(mark, self.place_of(mark)));
                continue;
            }
            for mark in &blocks[at].marks {
                add(
                    mark,
                    self.time.as_ref().map_or(places[at][0].clone(), |it| it.place(mark.time)),
                );
            }
        }
        let shown = |(mark, Range { start, end }): (Mark, Range<f64>)| {
            let look = overview.look_of(&mark);
            TimelineMark {
                step: mark.step as usize,
                round: mark.round,
                kind: look.kind.clone(),
                effect: look.effect,
                lane: look.lane.map(|lane| overview.lanes[lane as usize].name.clone()),
                to: look.to.clone(),
                start,
                end,
                count: mark.count,
                failed: mark.failed,
                passed: mark.passed,
                escalation: mark.escalation,
                origin: look.origin,
            }
        };
        marks.into_iter().map(shown).collect()
    }
}
