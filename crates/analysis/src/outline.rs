//! The totals of a run that is too large to hold, from its events as they pass.

use loopscope_trace::{Event, RunHeader};

use crate::agents::Roster;
use crate::ledger::{Bookkeeper, Tally};
use crate::outcome::Ending;
use crate::rounds::{Numberer, Plan, Survey};
use crate::{Agent, Outcome, PriceBook, Settings, Totals};

/// The figures of an [`crate::Analysis`] that need no look back at earlier events.
#[derive(Clone, Debug)]
pub struct Outline {
    roster: Roster,
    survey: Survey,
    bookkeeper: Bookkeeper,
    ending: Ending,
    tally: Tally,
    /// It follows the plan that the first events suggest.
    numberer: Option<Numberer>,
    len: usize,
    rounds: u32,
}

impl Outline {
    pub fn new(header: &RunHeader, settings: &Settings, prices: &PriceBook) -> Self {
        Self {
            roster: Roster::default(),
            survey: Survey::new(header, settings.rounds, false),
            bookkeeper: Bookkeeper::new(prices, settings.assumed_model.clone(), header),
            ending: Ending::default(),
            tally: Tally::default(),
            numberer: None,
            len: 0,
            rounds: 0,
        }
    }

    /// Takes in the run's next events.
    pub fn add(&mut self, events: &[Event]) {
        let mut acts = Vec::with_capacity(events.len());
        for (index, event) in (self.len..).zip(events) {
            let act = self.roster.admit(event);
            self.survey.add(index, event, act);
            self.ending.add(event, act);
            self.tally.add(&self.bookkeeper.enter(event));
            acts.push(act);
        }
        let numberer = self.numberer.get_or_insert_with(|| Numberer::new(self.survey.plan()));
        for ((index, event), act) in (self.len..).zip(events).zip(acts) {
            self.rounds = self.rounds.max(numberer.assign(index, event, act));
        }
        self.len += events.len();
    }

    /// If late events changed how the run falls into rounds, makes `fresh` the outline to take
    /// all of them through again, and returns it.
    pub fn second_pass(&self, fresh: Self) -> Option<Self> {
        let plan: Plan = self.survey.plan();
        let is_outdated = self.numberer.as_ref().is_some_and(|numberer| numberer.plan != plan);
        is_outdated.then(|| Self { numberer: Some(Numberer::new(plan)), ..fresh })
    }

    pub fn rounds(&self) -> u32 {
        self.rounds
    }

    pub fn agents(&self) -> &[Agent] {
        &self.roster.agents
    }

    pub fn totals(&self) -> Totals {
        self.bookkeeper.run_totals(self.tally.totals(), self.ending.end.as_ref())
    }

    pub fn outcome(&self) -> Option<Outcome> {
        self.ending.outcome()
    }
}
