//! The visible part of the timeline, thinned to the width that it is drawn at.
//!
//! On the round axis, round r spans r to r + 1. On the time axis, a unit is a millisecond from
//! the run's first event, less what long pauses were shortened by.

mod idle;

use std::collections::HashMap;
use std::ops::Range;

use loopscope_analysis::{CostBasis, RoundMetrics};
use loopscope_trace::effect::{CheckKind, CheckResult, Effect};
use loopscope_trace::{Body, Origin, Timestamp};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use self::idle::IdleGap;
use super::effects::{EffectKind, EffectLine};
use super::steps::receivers;
use crate::Result;
use crate::runs::LoadedRun;
use crate::views::Views;

const MOST_COLUMNS: usize = 4000;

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

#[derive(Clone, Copy)]
pub(super) struct PlacedStep {
    pub step: usize,
    pub start: f64,
    end: f64,
}

impl Views {
    pub(crate) async fn timeline(&self, id: &str, viewport: Viewport) -> Result<Timeline> {
        self.reader.view(id, move |run| Ok(draw(run, &viewport))).await
    }
}

fn draw(run: &LoadedRun, viewport: &Viewport) -> Timeline {
    let last_round = run.analysis.rounds().len() as u32;
    let (places, spans, idle, end) = match duration_ms(run).filter(|_| viewport.axis == Axis::Time)
    {
        Some(duration) => {
            let mut places = time_places(run);
            let (idle, end) = idle::shorten(&mut places, duration);
            let spans = time_spans(run, &places);
            (places, spans, idle, end)
        }
        None => {
            let places = (0..=last_round).flat_map(|round| round_places(run, round)).collect();
            let spans = (1..=last_round).map(|round| f64::from(round)..f64::from(round + 1));
            (places, spans.collect(), Vec::new(), f64::from(last_round + 1))
        }
    };
    let visible = viewport.from.unwrap_or(0.0)..viewport.to.unwrap_or(end);
    let columns = viewport.columns.unwrap_or(600).clamp(1, MOST_COLUMNS);
    let grid = CellGrid { cell: (visible.end - visible.start) / columns as f64, visible };
    let first_own = places.iter().find(|place| place.step >= run.inherited_events());
    let fork_point = run.header().parent.as_ref().map(|_| first_own.map_or(end, |it| it.start));
    Timeline {
        end,
        fork_point,
        idle,
        columns: grid.columns(run, &spans),
        marks: grid.marks(run, &places),
    }
}

fn has_passed(run: &LoadedRun, step: usize) -> bool {
    if let Body::Verification(check) = &run.events()[step].body {
        return check.passed == Some(true);
    }
    let effects = run.analysis.reading(step).into_iter().flat_map(|it| &it.effects);
    let mut checks = effects.filter_map(Effect::as_check).peekable();
    checks.peek().is_some() && checks.all(|check| check.result == CheckResult::Passed)
}

/// Reads and snapshots are bookkeeping, which would crowd out the work.
fn is_drawn(run: &LoadedRun, step: usize) -> bool {
    !matches!(run.events()[step].body, Body::StateRead(_) | Body::Snapshot(_) | Body::Notice(_))
}

/// A round's steps share its width, and what agents say gets more of it than what they store.
pub(super) fn round_places(run: &LoadedRun, round: u32) -> impl Iterator<Item = PlacedStep> {
    let share = |step: usize| match run.events()[step].body {
        Body::ModelCall(_) | Body::Message(_) => 6.0,
        Body::StateWrite(_) => 1.0,
        _ => 3.0,
    };
    let steps = run.analysis.events_in(round).filter(|&step| is_drawn(run, step));
    let whole: f64 = steps.clone().map(share).sum();
    let edge = move |used: f64| f64::from(round) + used / whole;
    steps.scan(0.0, move |used, step| {
        let start = edge(*used);
        *used += share(step);
        Some(PlacedStep { step, start, end: edge(*used) })
    })
}

fn first_time(run: &LoadedRun) -> Option<Timestamp> {
    run.events().iter().filter_map(|event| event.time).min()
}

pub(super) fn duration_ms(run: &LoadedRun) -> Option<f64> {
    let last = run.events().iter().filter_map(|event| event.end_time()).max()?;
    Some(last.millis_since(first_time(run)?)).filter(|&duration| duration > 0.0)
}

/// A step without a time is placed where the one before it ended.
fn time_places(run: &LoadedRun) -> Vec<PlacedStep> {
    let first = first_time(run);
    let mut end = 0.0;
    let place = |(step, event): (usize, &loopscope_trace::Event)| {
        let start = event.time.zip(first).map_or(end, |(time, first)| time.millis_since(first));
        end = start + event.time.and(event.duration_ms).unwrap_or(0.0);
        PlacedStep { step, start, end }
    };
    run.events().iter().enumerate().map(place).filter(|place| is_drawn(run, place.step)).collect()
}

/// The time that each round from 1 takes up.
fn time_spans(run: &LoadedRun, places: &[PlacedStep]) -> Vec<Range<f64>> {
    let mut spans: Vec<Option<Range<f64>>> = vec![None; run.analysis.rounds().len() + 1];
    for place in places {
        let span =
            spans[run.analysis.round_of(place.step) as usize].get_or_insert(place.start..place.end);
        *span = span.start.min(place.start)..span.end.max(place.end);
    }
    let mut end = 0.0;
    let filled = spans.into_iter().map(|span| {
        let span = span.unwrap_or(end..end);
        end = span.end;
        span
    });
    filled.collect::<Vec<_>>().split_off(1)
}

struct CellGrid {
    visible: Range<f64>,
    cell: f64,
}

impl CellGrid {
    /// The cell in which a stretch begins, if any of it is visible. Cells are counted from the
    /// axis's zero, so that panning does not regroup them.
    fn cell_of(&self, start: f64, end: f64) -> Option<i64> {
        (end >= self.visible.start && start <= self.visible.end).then(|| (start / self.cell) as i64)
    }

    fn columns(&self, run: &LoadedRun, spans: &[Range<f64>]) -> Vec<TimelineColumn> {
        let all = run.analysis.rounds();
        let cell = |at: usize| self.cell_of(spans[at].start, spans[at].end);
        let visible: Vec<_> = (0..all.len()).filter(|&at| cell(at).is_some()).collect();
        let groups = visible.chunk_by(|&one, &next| one + 1 == next && cell(one) == cell(next));
        let column = |group: &[usize]| {
            let (first, last) = (group[0], group[group.len() - 1]);
            let rounds = &all[first..=last];
            let steps = rounds.iter().flat_map(|round| run.analysis.events_in(round.round));
            let totals = run.analysis.totals_of(steps.clone());
            let (tests_passed, tests_failed) = last_tests(run, steps).unwrap_or_default();
            TimelineColumn {
                first_round: all[first].round,
                last_round: all[last].round,
                start: spans[first].start,
                end: spans[last].end.max(spans[first].end),
                state_change_rate: RoundMetrics::mean(rounds, |round| round.state_change_rate),
                message_overlap: RoundMetrics::mean(rounds, |round| round.message_overlap),
                escalations: rounds
                    .iter()
                    .filter_map(|it| it.escalations)
                    .reduce(|sum, it| sum + it),
                cost_usd: totals.cost_usd,
                cost_basis: totals.cost_basis,
                stalled: group.iter().all(|&at| is_stalled(all, at)),
                tests_passed,
                tests_failed,
            }
        };
        groups.map(column).collect()
    }

    fn marks(&self, run: &LoadedRun, places: &[PlacedStep]) -> Vec<TimelineMark> {
        let mut marks: Vec<TimelineMark> = Vec::new();
        let mut by_cell = HashMap::new();
        for &PlacedStep { step, start, end } in places {
            let Some(cell) = self.cell_of(start, end) else { continue };
            let event = &run.events()[step];
            let effects = run.analysis.reading(step).into_iter().flat_map(|it| &it.effects);
            let effect = effects.filter_map(EffectLine::of).map(|line| line.kind).max();
            // Rare kinds keep a mark of their own, so that no zoom hides them.
            let class = match event.body {
                _ if effect == Some(EffectKind::Edit) => "edit",
                _ if effect == Some(EffectKind::Check) => "check",
                Body::Message(_) | Body::ModelCall(_) | Body::ToolCall(_) | Body::StateWrite(_) => {
                    ""
                }
                _ => event.body.kind(),
            };
            let (failed, escalation) =
                (run.analysis.failed(step, event), run.analysis.escalation_of(step).is_some());
            let passed = has_passed(run, step);
            let mark = || TimelineMark {
                step,
                round: run.analysis.round_of(step),
                kind: event.body.kind().to_owned(),
                effect,
                lane: run.actor(step).map(str::to_owned),
                to: receivers(event),
                start,
                end,
                count: 1,
                failed,
                passed,
                escalation,
                origin: event.origin,
            };
            let at = *by_cell.entry((run.actor(step), cell, class)).or_insert(marks.len());
            match marks.get_mut(at) {
                None => marks.push(mark()),
                Some(old) => {
                    let (count, start, end) =
                        (old.count + 1, old.start.min(start), old.end.max(end));
                    if (failed || escalation) && !(old.failed || old.escalation) {
                        *old = mark();
                    }
                    old.passed &= passed;
                    (old.count, old.start, old.end) = (count, start, end);
                    (old.failed, old.escalation) =
                        (old.failed || failed, old.escalation || escalation);
                }
            }
        }
        marks
    }
}

pub(super) fn has_tests(run: &LoadedRun) -> bool {
    last_tests(run, 0..run.events().len()).is_some()
}

/// How many tests passed and failed in the last of these steps that counted any.
fn last_tests(
    run: &LoadedRun,
    steps: impl DoubleEndedIterator<Item = usize>,
) -> Option<(Option<u32>, Option<u32>)> {
    let checks = steps.filter_map(|step| run.analysis.reading(step)).flat_map(|it| it.checks());
    let tests = checks.filter(|check| check.check == CheckKind::Tests);
    tests.map(|it| (it.passed, it.failed)).rfind(|counts| counts.0 > Some(0) || counts.1 > Some(0))
}

fn is_stalled(rounds: &[RoundMetrics], at: usize) -> bool {
    let still = |at: usize| rounds.get(at).is_some_and(|round| round.state_changes == Some(0));
    still(at) && (still(at + 1) || at.checked_sub(1).is_some_and(still))
}
