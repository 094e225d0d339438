//! Everything that is computed from one run's events.

use std::collections::BTreeMap;
use std::ops::{Bound, RangeBounds};
use std::sync::Arc;

use loopscope_trace::{ArbitrationLevel, Event, RoundRule, RunHeader, ToolCall};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::agents::Roster;
use crate::effects::{CallReading, EffectReader, ToolKind};
use crate::escalations::EscalationReader;
use crate::ledger::{Bookkeeper, Tally};
use crate::meter::{EventFacts, Meter};
use crate::outcome::Ending;
use crate::rounds::{Numberer, Survey};
use crate::{
    Agent, BrakeHistory, BrakePoint, CallCost, Escalation, Outcome, PriceBook, RoundMetrics,
    StateBasis, Totals,
};

/// What the user can set about how a run is read.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(default)]
pub struct Settings {
    /// The rule for rounds where the trace numbers none.
    pub rounds: Option<RoundRule>,
    /// Replaces the run's own list of ignored keys.
    pub ignore_keys: Option<Vec<String>>,
    /// Agents and tools whose use counts as an escalation.
    pub arbiters: Vec<String>,
    /// The model by which calls that name none are priced.
    pub assumed_model: Option<String>,
    /// What the user's own tools do, by name. This wins over our reading of the names.
    pub tools: BTreeMap<String, ToolKind>,
}

impl Settings {
    /// These settings, with `other`'s where these have none.
    pub fn or(self, other: Self) -> Self {
        Self {
            rounds: self.rounds.or(other.rounds),
            ignore_keys: self.ignore_keys.or(other.ignore_keys),
            arbiters: if self.arbiters.is_empty() { other.arbiters } else { self.arbiters },
            assumed_model: self.assumed_model.or(other.assumed_model),
            tools: other.tools.into_iter().chain(self.tools).collect(),
        }
    }
}

/// A run's rounds, agents and figures. An `index` is a position in the events that it was given.
#[derive(Clone, Debug)]
pub struct Analysis {
    header: RunHeader,
    ignored_keys: Vec<String>,
    roster: Roster,
    survey: Survey,
    bookkeeper: Bookkeeper,
    escalations: EscalationReader,
    tools: BTreeMap<String, ToolKind>,
    effects: EffectReader,
    ending: Ending,
    numberer: Numberer,
    meter: Meter,
    steps: Vec<EventFacts>,
    /// Positions by round, and within a round as in the trace.
    order: Vec<usize>,
    /// How often late events have made the analysis start over.
    restarts: u32,
}

impl Analysis {
    pub fn new(
        header: &RunHeader,
        events: &[Event],
        settings: &Settings,
        prices: &PriceBook,
    ) -> Self {
        let mut analysis = Self::empty(header, settings, prices, false);
        analysis.extend(events);
        analysis
    }

    pub(crate) fn empty(
        header: &RunHeader,
        settings: &Settings,
        prices: &PriceBook,
        live: bool,
    ) -> Self {
        let ignored_keys = settings.ignore_keys.as_ref().unwrap_or(&header.ignore_keys).clone();
        let survey = Survey::new(header, settings.rounds, live);
        Self {
            header: header.clone(),
            roster: Roster::default(),
            bookkeeper: Bookkeeper::new(prices, settings.assumed_model.clone(), header),
            escalations: EscalationReader::new(header.escalations, &settings.arbiters),
            tools: settings.tools.clone(),
            effects: EffectReader::new(header, &settings.tools),
            ending: Ending::default(),
            numberer: Numberer::new(survey.plan()),
            meter: Meter::new(header, &ignored_keys),
            steps: Vec::new(),
            order: Vec::new(),
            restarts: 0,
            survey,
            ignored_keys,
        }
    }

    /// Catches up with a run that has grown. `events` is the whole list, and must begin with the
    /// events analysed so far. Only the new ones are read, unless they change how the run falls
    /// into rounds or belong to a round that is over. Says whether it had to go back like that.
    pub fn extend(&mut self, events: &[Event]) -> bool {
        let known = self.steps.len();
        self.steps.reserve(events.len().saturating_sub(known));
        for (index, event) in events.iter().enumerate().skip(known) {
            let act = self.roster.admit(event);
            self.survey.add(index, event, act);
            self.ending.add(event, act);
            let reading = self.effects.read(index.checked_sub(1).map(|it| &events[it]), event);
            let mut entry = self.bookkeeper.enter(event);
            if let Some(reading) = &reading {
                entry.count_tool_call(reading.failed, event.tool_call());
            }
            self.steps.push(EventFacts {
                act,
                entry,
                escalation: self.escalations.read(event, act),
                reading: reading.map(Arc::new),
                round: 0,
                brake_round: None,
            });
        }
        let numbered = if self.survey.plan() == self.numberer.plan { known } else { 0 };
        self.number(events, numbered);
        let measured = self.measure(events, numbered);
        let end = events
            .last()
            .map(|it| self.meter.brake_point(events.len(), it, self.meter.open_round()));
        let accounts = self.bookkeeper.accounts(self.meter.run.totals(), self.ending.end.as_ref());
        self.meter.history.finish(accounts, end, self.ending.outcome());
        self.restarts += u32::from(measured < known);
        measured < known
    }

    fn number(&mut self, events: &[Event], from: usize) {
        if from == 0 {
            self.numberer = Numberer::new(self.survey.plan());
        }
        for (index, (step, event)) in self.steps.iter_mut().zip(events).enumerate().skip(from) {
            let is_brake_point = self.numberer.plan.is_brake_point(index, step.act);
            step.brake_round = is_brake_point.then(|| self.numberer.peek(index, event, step.act));
            step.round = self.numberer.assign(index, event, step.act);
        }
    }

    /// Returns the position that it had to start from.
    fn measure(&mut self, events: &[Event], from: usize) -> usize {
        let is_late = |step: &EventFacts| step.round < self.meter.open_round();
        let from = if self.steps[from..].iter().any(is_late) { 0 } else { from };
        if from == 0 {
            self.meter = Meter::new(&self.header, &self.ignored_keys);
            self.order.clear();
        }
        self.order.extend(from..self.steps.len());
        self.order[from..].sort_by_key(|&index| self.steps[index].round);
        for &index in &self.order[from..] {
            self.meter.add(index, &events[index], &self.steps[index], &self.roster);
        }
        self.meter.publish(&self.roster, self.escalations.observable);
        from
    }

    /// The gate before `next`, where it changes nothing about how the events fall into rounds.
    pub(crate) fn brake_point_before(&self, next: &Event) -> Option<BrakePoint> {
        let (index, act) = (self.steps.len(), self.roster.identify(next));
        let mut survey = self.survey.clone();
        survey.add(index, next, act);
        let round = self.numberer.peek(index, next, act);
        (survey.plan() == self.numberer.plan && round >= self.meter.open_round())
            .then(|| self.meter.brake_point(index, next, round))
    }

    /// How many events have been analysed.
    pub fn len(&self) -> usize {
        self.steps.len()
    }

    pub fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    /// The rule for rounds. Numbers in the trace win over it: see [`Self::rounds_recorded`].
    pub fn rule(&self) -> RoundRule {
        self.numberer.plan.rule
    }

    /// Whether the trace numbers its rounds.
    pub fn rounds_recorded(&self) -> bool {
        self.numberer.plan.numbered
    }

    /// Rounds 1 to N, with none left out. The start, round 0, has no figures.
    pub fn rounds(&self) -> &[RoundMetrics] {
        &self.meter.rounds[1..]
    }

    /// The round of an event. Past the end, it is the last round.
    pub fn round_of(&self, index: usize) -> u32 {
        self.steps.get(index).map_or(self.meter.open_round(), |step| step.round)
    }

    /// The positions of a round's events, in order.
    pub fn events_in(&self, round: u32) -> impl DoubleEndedIterator<Item = usize> + Clone {
        let start = self.order.partition_point(|&index| self.steps[index].round < round);
        let end = self.order.partition_point(|&index| self.steps[index].round <= round);
        self.order[start..end].iter().copied()
    }

    /// The loop's agents, in the order of their first act. The user is not one.
    pub fn agents(&self) -> &[Agent] {
        &self.roster.agents
    }

    /// The agent that an event belongs to, also where the event names none.
    pub fn agent_of(&self, index: usize) -> Option<&str> {
        self.steps.get(index)?.act.agent.map(|agent| self.roster.name(agent))
    }

    pub fn ignored_keys(&self) -> &[String] {
        &self.ignored_keys
    }

    pub(crate) fn named_tools(&self) -> &BTreeMap<String, ToolKind> {
        &self.tools
    }

    /// The folder that the run's paths are relative to, where it is known.
    pub(crate) fn folder(&self) -> Option<&str> {
        self.effects.root()
    }

    pub fn state_basis(&self) -> StateBasis {
        self.meter.state_basis()
    }

    /// What the events at these positions used. For the whole run, totals on its `end` win.
    pub fn totals(&self, range: impl RangeBounds<usize>) -> Totals {
        let end = match range.end_bound() {
            Bound::Included(last) => last.saturating_add(1),
            Bound::Excluded(end) => *end,
            Bound::Unbounded => usize::MAX,
        };
        let start = match range.start_bound() {
            Bound::Included(start) => *start,
            Bound::Excluded(before) => before.saturating_add(1),
            Bound::Unbounded => 0,
        };
        if start == 0 && end >= self.steps.len() {
            return self.bookkeeper.run_totals(self.meter.run.totals(), self.ending.end.as_ref());
        }
        self.totals_of(start..end.min(self.steps.len()))
    }

    /// What any choice of events used, such as one agent's.
    pub fn totals_of(&self, indices: impl IntoIterator<Item = usize>) -> Totals {
        let mut tally = Tally::default();
        let steps = indices.into_iter().filter_map(|index| self.steps.get(index));
        steps.for_each(|step| tally.add(&step.entry));
        tally.totals()
    }

    /// What the event used, if it is a model call that counts.
    pub fn call_cost(&self, index: usize) -> Option<CallCost> {
        self.steps.get(index)?.entry.call_cost()
    }

    /// The escalation that the event counts as. An arbitration by rule is none.
    pub fn escalation_of(&self, index: usize) -> Option<Escalation> {
        self.steps.get(index)?.escalation.filter(|it| it.level != ArbitrationLevel::Rule)
    }

    /// What the event did, if it is a tool call or the answer to a command written as text.
    pub fn reading(&self, index: usize) -> Option<&CallReading> {
        self.steps.get(index)?.reading.as_deref()
    }

    /// Whether the event is a call that failed, a write that was refused or a check that did not pass.
    pub fn failed(&self, index: usize, event: &Event) -> bool {
        self.reading(index).map_or_else(|| event.failed(), |reading| reading.failed)
    }

    /// The call that [`Self::reading`] read, with that reading.
    pub fn call<'a>(
        &'a self,
        events: &'a [Event],
        index: usize,
    ) -> Option<(&'a ToolCall, &'a CallReading)> {
        let reading = self.reading(index)?;
        Some((reading.written.as_ref().or(events.get(index)?.tool_call())?, reading))
    }

    /// How the run ended, or `None` if it has not.
    pub fn outcome(&self) -> Option<Outcome> {
        self.ending.outcome()
    }

    /// What brakes would have seen, for any number of what-ifs.
    pub fn brake_history(&self) -> &BrakeHistory {
        &self.meter.history
    }

    pub(crate) fn step(&self, index: usize) -> &EventFacts {
        &self.steps[index]
    }

    /// The context window of `model`, or of the assumed model.
    pub(crate) fn context_window(&self, model: Option<&str>) -> Option<u64> {
        self.bookkeeper.context_window(model)
    }

    /// The positions of the events by round, and a number that changes whenever a part of that
    /// order or of the rounds' figures was revised.
    pub(crate) fn order(&self) -> (&[usize], u32) {
        (&self.order, self.restarts)
    }

    /// Events with their positions, by round.
    pub(crate) fn in_order<'a>(
        &self,
        events: &'a [Event],
    ) -> impl DoubleEndedIterator<Item = (usize, &'a Event)> {
        self.order.iter().filter_map(|&index| Some((index, events.get(index)?)))
    }
}
