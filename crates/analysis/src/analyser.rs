//! Reads a run's events into its [`Analysis`], a batch at a time.
//!
//! Each event passes three stages. It is *read* in the order of the trace, then *numbered* with its
//! round, and then *measured* in the order of the rounds. A later stage starts over by itself if
//! new events change how the run divides into rounds, or belong to a finished round.

use std::collections::VecDeque;
use std::sync::Arc;

use loopscope_trace::{ContentHash, Event, RunHeader};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::agents::AgentRegistry;
use crate::analysis::{EventFacts, EventRound};
use crate::brakes::Clock;
use crate::effects::EffectReader;
use crate::escalations::EscalationReader;
use crate::ledger::UsageCounter;
use crate::meter::{Measures, Meter};
use crate::overview::OverviewWriter;
use crate::paged::Paged;
use crate::rounds::{RoundNumberer, RoundPlanner};
use crate::text::fingerprint::hash;
use crate::{Analysis, BrakePoint, Events, PriceBook, Settings};

/// What [`Analyser::advance`] came to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    Done,
    More,
    /// An event belongs to this round, which was finished. Going on measures all rounds again. To
    /// avoid that, go on from an earlier copy instead, whose last round is at most this one.
    Late(u32),
}

/// An analysis with the state that is needed to carry it on. It can be saved.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Analyser {
    analysis: Analysis,
    registry: AgentRegistry,
    planner: RoundPlanner,
    usage: UsageCounter,
    escalations: EscalationReader,
    effects: EffectReader,
    numberer: RoundNumberer,
    /// The clock as it stands before the first event.
    clock: Clock,
    meter: Meter,
    overview: OverviewWriter,
    /// The round and the position of each event that is numbered but not measured.
    pending: VecDeque<(u32, u32)>,
    has_late_event: bool,
    /// Whether measuring waits until all events are numbered, since more of them may be late.
    reads_ahead: bool,
}

impl Analyser {
    pub fn new(header: &RunHeader, settings: &Settings, prices: &PriceBook) -> Self {
        Self::with_planner(
            header,
            settings,
            prices,
            RoundPlanner::new(header, settings.rounds, false),
        )
    }

    pub(crate) fn with_planner(
        header: &RunHeader,
        settings: &Settings,
        prices: &PriceBook,
        planner: RoundPlanner,
    ) -> Self {
        let ignored_keys = settings.ignore_keys.as_ref().unwrap_or(&header.ignore_keys).clone();
        let usage = UsageCounter::new(settings.assumed_model.clone(), header);
        let clock = Clock::new(header);
        Self {
            registry: AgentRegistry::default(),
            escalations: EscalationReader::new(header.escalations, &settings.arbiters),
            effects: EffectReader::new(header, &settings.tools),
            numberer: RoundNumberer::new(planner.plan()),
            meter: Meter::new(clock, &ignored_keys),
            overview: OverviewWriter::new(header),
            analysis: Analysis {
                prices: prices.clone(),
                ignored_keys,
                tools: settings.tools.clone(),
                agents: Arc::default(),
                plan: planner.plan(),
                folder: None,
                ending: Default::default(),
                usage: usage.usage.clone(),
                facts: Paged::default(),
                event_rounds: Paged::default(),
                measures: Measures::default(),
                overview: Default::default(),
                restarts: 0,
            },
            planner,
            usage,
            clock,
            pending: VecDeque::new(),
            has_late_event: false,
            reads_ahead: false,
        }
    }

    /// A hash of all that the analyser and the rules read, other than the events. Saved state
    /// holds only while this stays the same.
    pub fn basis(header: &RunHeader, settings: &Settings, prices: &PriceBook) -> ContentHash {
        let fork = header.parent.as_ref().map(|fork| (fork.at, fork.inherited_events));
        let RunHeader { ignore_keys, rounds, time, escalations, environment, task, .. } = header;
        let read = json!([ignore_keys, rounds, time, escalations, environment, task, fork]);
        let given = json!([header.expected_actions, settings, prices.context_windows()]);
        // The state holds hashes, which may differ from one platform to another.
        ContentHash::of(json!([read, given, hash("probe")]).to_string().as_bytes())
    }

    /// Whole only once the analyser has caught up with the run.
    pub fn analysis(&self) -> &Analysis {
        &self.analysis
    }

    /// For setting its prices, and for saving and freeing its pages.
    pub fn analysis_mut(&mut self) -> &mut Analysis {
        &mut self.analysis
    }

    pub fn into_analysis(self) -> Analysis {
        self.analysis
    }

    /// Catches up with a run that has grown. `events` is the whole list, and must begin with the
    /// events analysed so far.
    pub fn extend<'a>(&mut self, events: impl Into<Events<'a>>) {
        let events = events.into();
        while self.advance(events, usize::MAX) != Progress::Done {}
    }

    /// Tells the analyser that late events are coming, so that they do not make it start over.
    pub fn expect_late_events(&mut self) {
        self.reads_ahead = true;
    }

    /// Does a part of [`Self::extend`]: each stage takes up to `most` more events.
    pub fn advance(&mut self, events: Events<'_>, most: usize) -> Progress {
        if std::mem::take(&mut self.has_late_event) {
            self.forget_measures();
            let rounds = self.analysis.event_rounds.iter().map(|event| event.round);
            self.pending = rounds.zip(0..).collect();
            self.reads_ahead = true;
        }
        let is_all_numbered = self.analysis.event_rounds.len() == self.analysis.len();
        if is_all_numbered && (self.pending.is_empty() || self.reads_ahead) {
            self.read(events, most);
        }
        if self.planner.plan() != self.numberer.plan {
            self.forget_measures();
            self.numberer = RoundNumberer::new(self.planner.plan());
            (self.analysis.plan, self.analysis.event_rounds) =
                (self.numberer.plan, Paged::default());
        }
        if let Some(round) = self.number(events, most) {
            self.has_late_event = true;
            return Progress::Late(round);
        }
        let is_all_numbered = self.analysis.event_rounds.len() >= events.len();
        if is_all_numbered || !self.reads_ahead {
            self.measure(events, most);
        }
        if !is_all_numbered || !self.pending.is_empty() {
            return Progress::More;
        }
        self.reads_ahead = false;
        let (measures, len) = (&mut self.analysis.measures, events.len());
        let last = len.checked_sub(1).map(|last| events.at(last));
        measures.end =
            last.map(|it| self.meter.brake_point(measures, len, it, measures.last_round()));
        Progress::Done
    }

    fn read(&mut self, events: Events<'_>, most: usize) {
        let analysis = &mut self.analysis;
        for index in (analysis.len()..events.len()).take(most) {
            let event = events.at(index);
            let actor = self.registry.register(event);
            self.planner.add(index, event, actor);
            analysis.ending.add(index, event, actor);
            let reading = self.effects.read(index.checked_sub(1).map(|it| events.at(it)), event);
            let mut tally = self.usage.count(event);
            if let Some(reading) = &reading {
                tally.count_tool_call(reading.failed, event.tool_call());
            }
            self.usage.add(&tally);
            let escalation = self.escalations.read(event, actor);
            let facts = EventFacts { actor, tally, escalation, reading: reading.map(Arc::new) };
            let agent = actor.agent.map(|agent| self.registry.name(agent));
            self.overview.read(&mut analysis.overview, event, &facts, agent);
            analysis.facts.push(facts);
        }
        analysis.agents.clone_from(&self.registry.agents);
        analysis.usage.clone_from(&self.usage.usage);
        analysis.folder = self.effects.root().map(str::to_owned);
    }

    /// Returns the earliest finished round that an event belongs to, if any does.
    fn number(&mut self, events: Events<'_>, most: usize) -> Option<u32> {
        let analysis = &mut self.analysis;
        let mut earliest = u32::MAX;
        for index in (analysis.event_rounds.len()..analysis.len()).take(most) {
            let (event, actor) = (events.at(index), analysis.facts[index].actor);
            let is_brake_point = self.numberer.plan.is_brake_point(index, actor);
            let brake_round = is_brake_point.then(|| self.numberer.peek(index, event, actor));
            let round = self.numberer.assign(index, event, actor);
            analysis.event_rounds.push(EventRound { round, brake_round });
            self.pending.push_back((round, index as u32));
            earliest = earliest.min(round);
        }
        Some(earliest).filter(|&round| round < analysis.last_round())
    }

    fn measure(&mut self, events: Events<'_>, most: usize) {
        let Analysis { facts, event_rounds, measures, overview, .. } = &mut self.analysis;
        self.pending.make_contiguous().sort_unstable();
        for (round, index) in self.pending.drain(..most.min(self.pending.len())) {
            let index = index as usize;
            let (event, facts) = (events.at(index), &facts[index]);
            self.meter.add(measures, index, event, facts, event_rounds[index]);
            self.overview.draw(overview, index, event, facts, round);
        }
        self.meter.refresh(measures, self.escalations.observable);
    }

    fn forget_measures(&mut self) {
        let analysis = &mut self.analysis;
        analysis.restarts += u32::from(analysis.event_rounds.len() > 0);
        analysis.measures = Measures::default();
        self.meter = Meter::new(self.clock, &analysis.ignored_keys);
        self.overview.erase_marks(&mut analysis.overview);
        self.pending.clear();
    }

    /// The brake point before `next`, or `None` if `next` would change how the earlier events
    /// divide into rounds.
    pub(crate) fn brake_point_before(&self, next: &Event) -> Option<BrakePoint> {
        let analysis = &self.analysis;
        let (index, actor) = (analysis.len(), self.registry.identify(next));
        let mut planner = self.planner.clone();
        planner.add(index, next, actor);
        let round = self.numberer.peek(index, next, actor);
        (planner.plan() == self.numberer.plan && round >= analysis.last_round()).then(|| {
            let point = self.meter.brake_point(&analysis.measures, index, next, round);
            point.having_spent(&analysis.usage.summed.bill, &analysis.prices)
        })
    }
}
