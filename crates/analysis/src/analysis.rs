//! Everything that is computed from one run's events.

use std::collections::BTreeMap;
use std::ops::{Bound, RangeBounds};
use std::sync::Arc;

use loopscope_trace::{ArbitrationLevel, Event, RoundRule, RunHeader, ToolCall};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::agents::AgentRegistry;
use crate::effects::{CallReading, EffectReader, ToolKind};
use crate::escalations::EscalationReader;
use crate::ledger::{Tally, UsageCounter};
use crate::meter::{EventFacts, Meter};
use crate::outcome::Ending;
use crate::rounds::{RoundNumberer, RoundPlanner};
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
    /// The model whose prices apply to calls that name none.
    pub assumed_model: Option<String>,
    /// What the user's own tools do, by name. This overrides what we infer from their names.
    pub tools: BTreeMap<String, ToolKind>,
}

impl Settings {
    /// These settings, with each unset one taken from `other`.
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
    registry: AgentRegistry,
    planner: RoundPlanner,
    usage: UsageCounter,
    escalations: EscalationReader,
    tools: BTreeMap<String, ToolKind>,
    effects: EffectReader,
    ending: Ending,
    numberer: RoundNumberer,
    meter: Meter,
    facts: Vec<EventFacts>,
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
        let planner = RoundPlanner::new(header, settings.rounds, live);
        Self {
            header: header.clone(),
            registry: AgentRegistry::default(),
            usage: UsageCounter::new(prices, settings.assumed_model.clone(), header),
            escalations: EscalationReader::new(header.escalations, &settings.arbiters),
            tools: settings.tools.clone(),
            effects: EffectReader::new(header, &settings.tools),
            ending: Ending::default(),
            numberer: RoundNumberer::new(planner.plan()),
            meter: Meter::new(header, &ignored_keys),
            facts: Vec::new(),
            order: Vec::new(),
            restarts: 0,
            planner,
            ignored_keys,
        }
    }

    /// Catches up with a run that has grown. `events` is the whole list, and must begin with the
    /// events analysed so far. Only the new ones are read, unless they change how the run divides
    /// into rounds or belong to a finished round. Returns whether it had to start over for that.
    pub fn extend(&mut self, events: &[Event]) -> bool {
        let known = self.facts.len();
        self.facts.reserve(events.len().saturating_sub(known));
        for (index, event) in events.iter().enumerate().skip(known) {
            let actor = self.registry.register(event);
            self.planner.add(index, event, actor);
            self.ending.add(event, actor);
            let reading = self.effects.read(index.checked_sub(1).map(|it| &events[it]), event);
            let mut tally = self.usage.count(event);
            if let Some(reading) = &reading {
                tally.count_tool_call(reading.failed, event.tool_call());
            }
            self.facts.push(EventFacts {
                actor,
                tally,
                escalation: self.escalations.read(event, actor),
                reading: reading.map(Arc::new),
                round: 0,
                brake_round: None,
            });
        }
        let numbered = if self.planner.plan() == self.numberer.plan { known } else { 0 };
        self.number(events, numbered);
        let measured = self.measure(events, numbered);
        let end = events
            .last()
            .map(|it| self.meter.brake_point(events.len(), it, self.meter.open_round()));
        let run_totals = self.usage.run_totals(self.meter.run.totals(), self.ending.end.as_ref());
        self.meter.history.finish(run_totals, end, self.ending.outcome());
        self.restarts += u32::from(measured < known);
        measured < known
    }

    fn number(&mut self, events: &[Event], from: usize) {
        if from == 0 {
            self.numberer = RoundNumberer::new(self.planner.plan());
        }
        for (index, (fact, event)) in self.facts.iter_mut().zip(events).enumerate().skip(from) {
            let is_brake_point = self.numberer.plan.is_brake_point(index, fact.actor);
            fact.brake_round = is_brake_point.then(|| self.numberer.peek(index, event, fact.actor));
            fact.round = self.numberer.assign(index, event, fact.actor);
        }
    }

    /// Feeds the events from `from` on to the meter, or all of them if one belongs to a finished
    /// round. Returns the position that it started from.
    fn measure(&mut self, events: &[Event], from: usize) -> usize {
        let is_late = |fact: &EventFacts| fact.round < self.meter.open_round();
        let from = if self.facts[from..].iter().any(is_late) { 0 } else { from };
        if from == 0 {
            self.meter = Meter::new(&self.header, &self.ignored_keys);
            self.order.clear();
        }
        self.order.extend(from..self.facts.len());
        self.order[from..].sort_by_key(|&index| self.facts[index].round);
        for &index in &self.order[from..] {
            self.meter.add(index, &events[index], &self.facts[index], &self.registry);
        }
        self.meter.refresh(&self.registry, self.escalations.observable);
        from
    }

    /// The brake point before `next`, or `None` if `next` would change how the earlier events
    /// divide into rounds.
    pub(crate) fn brake_point_before(&self, next: &Event) -> Option<BrakePoint> {
        let (index, actor) = (self.facts.len(), self.registry.identify(next));
        let mut planner = self.planner.clone();
        planner.add(index, next, actor);
        let round = self.numberer.peek(index, next, actor);
        (planner.plan() == self.numberer.plan && round >= self.meter.open_round())
            .then(|| self.meter.brake_point(index, next, round))
    }

    /// How many events have been analysed.
    pub fn len(&self) -> usize {
        self.facts.len()
    }

    pub fn is_empty(&self) -> bool {
        self.facts.is_empty()
    }

    /// The rule for rounds. Round numbers in the trace override it: see [`Self::rounds_recorded`].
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
        self.facts.get(index).map_or(self.meter.open_round(), |fact| fact.round)
    }

    /// The positions of a round's events, in order.
    pub fn events_in(&self, round: u32) -> impl DoubleEndedIterator<Item = usize> + Clone {
        let start = self.order.partition_point(|&index| self.facts[index].round < round);
        let end = self.order.partition_point(|&index| self.facts[index].round <= round);
        self.order[start..end].iter().copied()
    }

    /// The run's agents, in the order in which they first appear. The user is not one.
    pub fn agents(&self) -> &[Agent] {
        &self.registry.agents
    }

    /// The agent that an event belongs to, also where the event names none.
    pub fn agent_of(&self, index: usize) -> Option<&str> {
        self.facts.get(index)?.actor.agent.map(|agent| self.registry.name(agent))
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

    /// What the events at these positions used. For the whole run, totals that its `end` states
    /// override the sum.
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
        if start == 0 && end >= self.facts.len() {
            return self.usage.whole_totals(self.meter.run.totals(), self.ending.end.as_ref());
        }
        self.totals_of(start..end.min(self.facts.len()))
    }

    /// What any choice of events used, such as one agent's.
    pub fn totals_of(&self, indices: impl IntoIterator<Item = usize>) -> Totals {
        let mut tally = Tally::default();
        let facts = indices.into_iter().filter_map(|index| self.facts.get(index));
        facts.for_each(|fact| tally.add(&fact.tally));
        tally.totals()
    }

    /// What the event used, if it is a model call that counts.
    pub fn call_cost(&self, index: usize) -> Option<CallCost> {
        self.facts.get(index)?.tally.call_cost()
    }

    /// The escalation that the event counts as. An arbitration that a rule settled is not one.
    pub fn escalation_of(&self, index: usize) -> Option<Escalation> {
        self.facts.get(index)?.escalation.filter(|it| it.level != ArbitrationLevel::Rule)
    }

    /// What the event did, if it is a tool call or the answer to a command written as text.
    pub fn reading(&self, index: usize) -> Option<&CallReading> {
        self.facts.get(index)?.reading.as_deref()
    }

    /// Whether the event is a failed call, a rejected write or a failed check.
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

    /// What brakes would have seen at each brake point, from which any what-if can be computed.
    pub fn brake_history(&self) -> &BrakeHistory {
        &self.meter.history
    }

    pub(crate) fn facts_of(&self, index: usize) -> &EventFacts {
        &self.facts[index]
    }

    /// The context window of `model`, or of the assumed model.
    pub(crate) fn context_window(&self, model: Option<&str>) -> Option<u64> {
        self.usage.context_window(model)
    }

    /// The positions of the events, sorted by round, and a counter that goes up whenever that order
    /// or an earlier round's figures were revised.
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
