//! The totals of a run that is too large to hold in memory, computed in a streaming pass.

use loopscope_trace::{Event, RunHeader};

use crate::agents::AgentRegistry;
use crate::ledger::{Tally, UsageCounter};
use crate::outcome::Ending;
use crate::rounds::{RoundNumberer, RoundPlan, RoundPlanner};
use crate::{Agent, Outcome, PriceBook, Settings, Totals};

/// The figures of an [`crate::Analysis`] that need no look back at earlier events.
#[derive(Clone, Debug)]
pub struct Outline {
    registry: AgentRegistry,
    planner: RoundPlanner,
    usage: UsageCounter,
    ending: Ending,
    tally: Tally,
    /// It uses the plan from the first batch of events, which may turn out to be wrong.
    numberer: Option<RoundNumberer>,
    len: usize,
    rounds: u32,
}

impl Outline {
    pub fn new(header: &RunHeader, settings: &Settings, prices: &PriceBook) -> Self {
        Self {
            registry: AgentRegistry::default(),
            planner: RoundPlanner::new(header, settings.rounds, false),
            usage: UsageCounter::new(prices, settings.assumed_model.clone(), header),
            ending: Ending::default(),
            tally: Tally::default(),
            numberer: None,
            len: 0,
            rounds: 0,
        }
    }

    /// Adds the run's next events.
    pub fn add(&mut self, events: &[Event]) {
        let mut actors = Vec::with_capacity(events.len());
        for (index, event) in (self.len..).zip(events) {
            let actor = self.registry.register(event);
            self.planner.add(index, event, actor);
            self.ending.add(event, actor);
            self.tally.add(&self.usage.count(event));
            actors.push(actor);
        }
        let numberer = self.numberer.get_or_insert_with(|| RoundNumberer::new(self.planner.plan()));
        for ((index, event), actor) in (self.len..).zip(events).zip(actors) {
            self.rounds = self.rounds.max(numberer.assign(index, event, actor));
        }
        self.len += events.len();
    }

    /// If later events changed how the run divides into rounds, returns `fresh` with the final
    /// plan. The caller must then add all the events to it again.
    pub fn second_pass(&self, fresh: Self) -> Option<Self> {
        let plan: RoundPlan = self.planner.plan();
        let is_outdated = self.numberer.as_ref().is_some_and(|numberer| numberer.plan != plan);
        is_outdated.then(|| Self { numberer: Some(RoundNumberer::new(plan)), ..fresh })
    }

    pub fn rounds(&self) -> u32 {
        self.rounds
    }

    pub fn agents(&self) -> &[Agent] {
        &self.registry.agents
    }

    pub fn totals(&self) -> Totals {
        self.usage.whole_totals(self.tally.totals(), self.ending.end.as_ref())
    }

    pub fn outcome(&self) -> Option<Outcome> {
        self.ending.outcome()
    }
}
