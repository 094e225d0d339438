//! The transcript: each event in short, a page at a time.

use std::borrow::Cow;

use loopscope_analysis::{CallCost, CallReading, Escalation, output_of, receivers};
use loopscope_runner::Loop;
use loopscope_trace::{Body, Event, Gist, Handling, Marks, Origin, Timestamp, first_chars, json};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::effects::EffectLine;
use super::step_filter::StepFilter;
use crate::runs::{LoadedRun, Paging};
use crate::views::Views;
use crate::{Error, Result};

const LONGEST_TEXT: usize = 1200;

#[derive(Clone, Debug, Serialize, TS)]
pub struct Step {
    pub step: usize,
    pub id: String,
    /// The event's `type`.
    pub kind: String,
    /// Whether we do not know that type, or the event does not have its fields.
    pub unknown_type: bool,
    pub round: u32,
    pub agent: Option<String>,
    pub to: Vec<String>,
    /// The model, tool, key, intent, level, brake or status, whichever the event has.
    pub title: Option<String>,
    /// The beginning of what was said, or of a tool's arguments.
    pub text: String,
    /// The beginning of a tool's answer, a verdict, or why something was refused.
    pub answer: Option<String>,
    /// Whether `text` or `answer` was cut.
    pub truncated: bool,
    /// The tools that a model asked for.
    pub requests: Vec<String>,
    pub failed: bool,
    /// What a tool call did, as far as we can tell.
    pub effects: Vec<EffectLine>,
    /// For a tool call, and for a message that answers a command which was written as text.
    pub call: Option<CallLine>,
    /// The most informative line of a failed call's answer.
    pub error: Option<String>,
    pub escalation: Option<Escalation>,
    pub cost: Option<CallCost>,
    pub time: Option<Timestamp>,
    pub duration_ms: Option<f64>,
    pub origin: Origin,
    pub derived: bool,
    /// Whether it is part of a fork's prefix.
    pub inherited: bool,
    /// The marks that a list shows as labels.
    pub marks: Marks,
    pub handling: Option<Handling>,
}

/// A call as a person would tell it.
#[derive(Clone, Debug, Serialize, TS)]
pub struct CallLine {
    /// The beginning of its command line.
    pub command: Option<String>,
    /// The beginning of its answer, without the agent's wrapping. Missing if it has no wrapping.
    pub output: Option<String>,
    #[ts(type = "number | null")]
    pub exit_code: Option<i64>,
}

impl CallLine {
    fn of(event: &Event, reading: &CallReading) -> Option<Self> {
        let call = reading.written.as_ref().or(event.tool_call())?;
        let (output, exit_code) = output_of(call);
        let is_wrapped = call.answer().is_some_and(|it| json::display(it) != output);
        Some(Self {
            command: reading.command().map(str::to_owned),
            output: is_wrapped.then(|| first_chars(output.trim(), LONGEST_TEXT).to_owned()),
            exit_code,
        })
    }
}

impl Step {
    pub(crate) fn of(run: &LoadedRun, step: usize) -> Option<Self> {
        let event = run.event(step)?;
        let Gist { title, text, answer, .. } = event.gist();
        let mut truncated = false;
        let mut cut = |text: Cow<'_, str>| {
            let start = first_chars(&text, LONGEST_TEXT);
            truncated |= start.len() < text.len();
            start.to_owned()
        };
        let reading = run.analysis.reading(step);
        let output = event.model_call().and_then(|call| call.output.as_ref());
        let requests = output.into_iter().flat_map(|output| &output.tool_calls);
        // In another program's trace, a field such as `partial` may mean something else.
        let is_executed_here = Loop::is_in(run.header()) || run.header().parent.is_some();
        let marks = is_executed_here.then(|| &*event.marks);
        Some(Self {
            step,
            id: event.id.clone(),
            kind: event.body.kind().to_owned(),
            unknown_type: matches!(event.body, Body::Unknown { .. }),
            round: run.analysis.round_of(step),
            agent: run.actor(step).map(str::to_owned),
            to: receivers(event),
            title: title.map(Cow::into_owned),
            text: cut(text),
            answer: answer.map(cut),
            truncated,
            requests: requests.map(|request| request.name.clone()).collect(),
            failed: run.analysis.failed(step, event),
            effects: reading
                .into_iter()
                .flat_map(|it| &it.effects)
                .filter_map(EffectLine::of)
                .collect(),
            call: reading.and_then(|reading| CallLine::of(event, reading)),
            error: reading.and_then(|reading| reading.error.clone()),
            escalation: run.analysis.escalation_of(step),
            cost: run.analysis.call_cost(step),
            time: event.time,
            duration_ms: event.duration_ms,
            origin: event.origin,
            derived: event.derived,
            inherited: step < run.inherited_events(),
            marks: marks.map(label_marks).unwrap_or_default(),
            handling: marks.and_then(|marks| marks.handling),
        })
    }
}

fn label_marks(marks: &Marks) -> Marks {
    Marks {
        purpose: marks.purpose,
        edited: marks.edited,
        unfinished: marks.unfinished,
        spilled_to: marks.spilled_to.clone(),
        answered_by: marks.answered_by,
        checked: marks.checked,
        partial: marks.partial,
        tampered: marks.tampered.clone(),
        reused_after_parting: marks.reused_after_parting,
        ..Marks::default()
    }
}

#[derive(Serialize, TS)]
pub(crate) struct StepPage {
    total: usize,
    steps: Vec<Step>,
}

/// What to locate in a run: an event's id, or else a step, or else a round's first model call or
/// message.
#[derive(Deserialize, TS)]
#[ts(rename = "LocateStepQuery", optional_fields)]
pub(crate) struct Target {
    event: Option<String>,
    step: Option<usize>,
    round: Option<u32>,
}

#[derive(Serialize, TS)]
pub(crate) struct Location {
    step: usize,
    id: String,
    round: u32,
    /// The step's row in the transcript, or the next row if the filter hides the step.
    row: usize,
    /// Where the step begins on the round axis.
    position: f64,
}

pub(crate) fn no_such_step(run: &LoadedRun, step: usize) -> Error {
    Error::not_found(format!("there is no step {step}: the run has {}", run.step_count()))
}

impl Views {
    pub(crate) async fn step_page(
        &self,
        id: &str,
        filter: StepFilter,
        paging: Paging,
    ) -> Result<StepPage> {
        self.reader
            .browse(id, move |run| {
                let (total, page): (_, Vec<_>) = match filter.steps(run) {
                    Some(shown) => (shown.len(), paging.of(shown).collect()),
                    None => (run.step_count(), paging.of(0..run.step_count()).collect()),
                };
                let steps = page.into_iter().filter_map(|step| Step::of(run, step)).collect();
                Ok(StepPage { total, steps })
            })
            .await
    }

    pub(crate) async fn locate(
        &self,
        id: &str,
        filter: StepFilter,
        target: Target,
    ) -> Result<Location> {
        self.reader
            .browse(id, move |run| {
                let step = target.step_in(run, filter.agent.as_deref())?;
                let event = run.event(step).ok_or_else(|| no_such_step(run, step))?;
                let round = run.analysis.round_of(step);
                let overview = run.analysis.overview();
                Ok(Location {
                    step,
                    id: event.id.clone(),
                    round,
                    row: filter
                        .steps(run)
                        .map_or(step, |shown| shown.partition_point(|&it| it < step)),
                    position: overview
                        .mark_from(round, step)
                        .map_or(round.into(), |it| overview.place_of(it).start),
                })
            })
            .await
    }
}

impl Target {
    fn step_in(&self, run: &LoadedRun, agent: Option<&str>) -> Result<usize> {
        if let Some(id) = &self.event {
            let mut steps = run.analysis.overview().steps_with_id(id);
            let found = steps.find(|&step| run.event(step).is_some_and(|event| event.id == *id));
            return found.ok_or_else(|| Error::not_found(format!("the run has no event `{id}`")));
        }
        let Some(round) = self.round.filter(|_| self.step.is_none()) else {
            return self.step.ok_or_else(|| Error::usage("give an `event`, a `step` or a `round`"));
        };
        let own = |step: &usize| agent.is_none() || run.actor(*step) == agent;
        let speaks = |step: &usize| {
            run.event(*step)
                .is_some_and(|it| matches!(it.body, Body::ModelCall(_) | Body::Message(_)))
        };
        let steps = run.analysis.events_in(round);
        let later =
            || (round..=run.analysis.last_round()).find_map(|it| run.analysis.events_in(it).next());
        let first = steps.clone().filter(own).find(speaks).or_else(|| steps.clone().find(own));
        Ok(first.or_else(later).unwrap_or(run.step_count().saturating_sub(1)))
    }
}
