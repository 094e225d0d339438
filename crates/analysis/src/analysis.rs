//! Everything that is computed from one run's events.

use std::collections::BTreeMap;
use std::ops::{Bound, Range, RangeBounds};
use std::sync::Arc;

use loopscope_trace::{ArbitrationLevel, Event, RoundRule, RunHeader, ToolCall};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::agents::Actor;
use crate::effects::{CallReading, ToolKind};
use crate::meter::Measures;
use crate::outcome::Ending;
use crate::paged::{Column, Paged};
use crate::rounds::RoundPlan;
use crate::{
    Agent, Analyser, CallCost, Escalation, Events, Outcome, Overview, PageId, Pages, PriceBook,
    RunUsage, StateBasis, Tally, Totals,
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

/// What is known of one event, however the run divides into rounds.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct EventFacts {
    pub actor: Actor,
    pub tally: Tally,
    pub escalation: Option<Escalation>,
    pub reading: Option<Arc<CallReading>>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct EventRound {
    pub round: u32,
    /// If brakes are checked before the event: the round that it would belong to.
    pub brake_round: Option<u32>,
}

/// A run's rounds, agents and figures, as an [`Analyser`] has found them. An `index` is a position
/// in the run's events.
///
/// A copy is cheap. Its long lists can be saved in [`Pages`], and are then read only as far as
/// they are used. Prices are not part of what is saved.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Analysis {
    #[serde(skip)]
    pub(crate) prices: PriceBook,
    pub(crate) ignored_keys: Vec<String>,
    pub(crate) tools: BTreeMap<String, ToolKind>,
    pub(crate) agents: Arc<Vec<Agent>>,
    pub(crate) plan: RoundPlan,
    pub(crate) folder: Option<String>,
    pub(crate) ending: Ending,
    pub(crate) usage: RunUsage,
    pub(crate) facts: Paged<EventFacts, 256>,
    pub(crate) event_rounds: Paged<EventRound, 2048>,
    pub(crate) measures: Measures,
    pub(crate) overview: Overview,
    /// How often late events have made the rounds start over.
    pub(crate) restarts: u32,
}

impl Analysis {
    pub fn new<'a>(
        header: &RunHeader,
        events: impl Into<Events<'a>>,
        settings: &Settings,
        prices: &PriceBook,
    ) -> Self {
        let mut analyser = Analyser::new(header, settings, prices);
        analyser.extend(events);
        analyser.into_analysis()
    }

    pub fn prices(&self) -> &PriceBook {
        &self.prices
    }

    pub fn set_prices(&mut self, prices: &PriceBook) {
        self.prices = prices.clone();
    }

    fn columns(&mut self) -> impl Iterator<Item = &mut dyn Column> {
        let own: [&mut dyn Column; 2] = [&mut self.facts, &mut self.event_rounds];
        own.into_iter().chain(self.measures.columns()).chain(self.overview.columns())
    }

    /// Puts the pages that are not saved yet in `pages`, and reads from there from now on. Call it
    /// before serialising, and after deserialising.
    pub fn keep_in(&mut self, pages: &Arc<dyn Pages>) {
        self.columns().for_each(|column| column.save(pages));
    }

    pub fn saved_pages(&mut self) -> Vec<PageId> {
        self.columns().flat_map(|column| column.saved()).collect()
    }

    /// Frees the saved pages of all but about the last `kept` events.
    pub fn release(&mut self, kept: usize) {
        self.columns().for_each(|column| column.release(kept));
    }

    /// Reads every saved page, so that nothing has to wait for one later.
    pub fn load(&self) {
        let own: [&dyn Column; 2] = [&self.facts, &self.event_rounds];
        own.into_iter().for_each(Column::load);
        self.measures.load();
        self.overview.load();
    }

    /// What is known of some of the events, counted from the first of them. They keep their
    /// rounds' numbers, but it has no figures for those rounds.
    pub fn of_events(&self, range: Range<usize>) -> Self {
        Self {
            facts: self.facts.range(range.clone()).cloned().collect(),
            event_rounds: self.event_rounds.range(range).copied().collect(),
            measures: Measures::default(),
            overview: Overview::default(),
            ..self.clone()
        }
    }

    /// How many events have been analysed.
    pub fn len(&self) -> usize {
        self.facts.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// How many of the first events have their rounds, and a counter that goes up whenever those
    /// were revised.
    pub fn numbered(&self) -> (usize, u32) {
        (self.event_rounds.len(), self.restarts)
    }

    /// The rule for rounds. Round numbers in the trace override it: see [`Self::rounds_recorded`].
    pub fn rule(&self) -> RoundRule {
        self.plan.rule
    }

    /// Whether the trace numbers its rounds.
    pub fn rounds_recorded(&self) -> bool {
        self.plan.numbered
    }

    /// The round of an event. Past the end, it is the last round.
    pub fn round_of(&self, index: usize) -> u32 {
        self.event_rounds.get(index).map_or(self.last_round(), |event| event.round)
    }

    /// The positions of a round's events, in order.
    pub fn events_in(&self, round: u32) -> impl DoubleEndedIterator<Item = usize> + Clone {
        self.ordered(self.measures.places_of(round, round))
    }

    /// The positions of the events at these places in the order by round.
    pub(crate) fn ordered(
        &self,
        places: Range<usize>,
    ) -> impl DoubleEndedIterator<Item = usize> + Clone {
        self.measures.order.range(places).map(|&index| index as usize)
    }

    /// Events with their positions, by round.
    pub(crate) fn in_order<'a>(
        &self,
        events: Events<'a>,
    ) -> impl DoubleEndedIterator<Item = (usize, &'a Event)> {
        self.ordered(0..usize::MAX).filter_map(move |index| Some((index, events.get(index)?)))
    }

    /// The run's agents, in the order in which they first appear. The user is not one.
    pub fn agents(&self) -> &[Agent] {
        &self.agents
    }

    /// The agent that an event belongs to, also where the event names none.
    pub fn agent_of(&self, index: usize) -> Option<&str> {
        self.facts.get(index)?.actor.agent.map(|agent| &*self.agents[agent as usize].name)
    }

    pub fn ignored_keys(&self) -> &[String] {
        &self.ignored_keys
    }

    pub(crate) fn named_tools(&self) -> &BTreeMap<String, ToolKind> {
        &self.tools
    }

    /// The folder that the run's paths are relative to, where it is known.
    pub(crate) fn folder(&self) -> Option<&str> {
        self.folder.as_deref()
    }

    pub fn state_basis(&self) -> StateBasis {
        self.measures.availability.state
    }

    pub fn overview(&self) -> &Overview {
        &self.overview
    }

    pub fn usage(&self) -> &RunUsage {
        &self.usage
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
        if start == 0 && end >= self.len() {
            return self.usage.whole(&self.prices);
        }
        self.totals_of(start..end.min(self.len()))
    }

    /// What any choice of events used, such as one agent's.
    pub fn totals_of(&self, indices: impl IntoIterator<Item = usize>) -> Totals {
        self.tally_of(indices).totals(&self.prices)
    }

    /// The same, to be priced later.
    pub fn tally_of(&self, indices: impl IntoIterator<Item = usize>) -> Tally {
        let mut tally = Tally::default();
        let facts = indices.into_iter().filter_map(|index| self.facts.get(index));
        facts.for_each(|fact| tally.add(&fact.tally));
        tally
    }

    /// What the event used, if it is a model call that counts.
    pub fn call_cost(&self, index: usize) -> Option<CallCost> {
        self.facts.get(index)?.tally.call_cost(&self.prices)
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
        events: impl Into<Events<'a>>,
        index: usize,
    ) -> Option<(&'a ToolCall, &'a CallReading)> {
        let reading = self.reading(index)?;
        let recorded = || events.into().get(index)?.tool_call();
        Some((reading.written.as_ref().or_else(recorded)?, reading))
    }

    /// How the run ended, or `None` if it has not.
    pub fn outcome(&self) -> Option<Outcome> {
        self.ending.outcome()
    }

    pub(crate) fn facts_of(&self, index: usize) -> &EventFacts {
        &self.facts[index]
    }

    /// The context window of `model`, or of the assumed model.
    pub(crate) fn context_window(&self, model: Option<&str>) -> Option<u64> {
        self.prices.context_window(model.or(self.usage.assumed_model.as_deref())?)
    }
}
