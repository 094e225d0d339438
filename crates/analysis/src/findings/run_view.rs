//! A run with the queries that the rules share.

use std::borrow::Cow;
use std::cell::RefCell;
use std::hash::Hash;
use std::ops::Range;

use foldhash::HashSet;
use loopscope_trace::{Body, EndStatus, Event, OutcomeBasis, Purpose, RunHeader, ToolCall};

use super::memo::Memo;
use super::ranking::RawFinding;
use super::{AnalysedRun, Severity};
use crate::agents::{Activity, AgentId};
use crate::effects::CallReading;
use crate::text::fingerprint::hash;
use crate::text::said;
use crate::{Analysis, Events, Outcome, RoundMetrics};

/// This many polls with the same answer, lasting until the run ends, count as a loop.
pub(super) const FRUITLESS_POLLS: usize = 20;
/// A longer stretch of events is judged by this many at each of its ends.
pub(super) const SAMPLED_EVENTS: usize = 2048;
/// The same for rounds, and for the calls of a loop.
const SAMPLED_ITEMS: usize = 512;

/// A range in two parts, which leave out its middle if each would be longer than `most`.
pub(super) fn ends(Range { start, end }: Range<usize>, most: usize) -> [Range<usize>; 2] {
    let middle = end.min(start.saturating_add(most)).max(start);
    [start..middle, middle.max(end.saturating_sub(most))..end]
}

/// All of a list, or both ends of a very long one.
pub(super) fn sample<T>(items: &[T]) -> impl DoubleEndedIterator<Item = &T> + Clone {
    let [first, last] = ends(0..items.len(), SAMPLED_ITEMS);
    items[first].iter().chain(&items[last])
}

pub(super) struct RunView<'a> {
    pub header: &'a RunHeader,
    pub events: Events<'a>,
    pub analysis: &'a Analysis,
    pub outcome: Option<Outcome>,
    /// Whether a person has given the outcome.
    pub is_labelled: bool,
    pub memo: RefCell<Memo>,
}

impl<'a> RunView<'a> {
    pub fn new(AnalysedRun { header, events, analysis, label }: AnalysedRun<'a>) -> Self {
        let events = events.first(analysis.len());
        // If the label agrees with the run's own outcome, keep that outcome's basis, which may be a
        // check.
        let own = analysis.outcome().filter(|own| label.is_none_or(|label| label == own.status));
        let labelled = |status| Outcome { status, basis: OutcomeBasis::Labelled, reason: None };
        Self {
            header,
            events,
            analysis,
            outcome: own.or(label.map(labelled)),
            is_labelled: label.is_some(),
            memo: RefCell::default(),
        }
    }

    /// The finding about a stretch that ends at the event `last`. Once the run has left that
    /// behind, the finding is remembered, so `key` must hold all else that can still change it.
    pub fn remembered(
        &self,
        key: impl Hash,
        last: usize,
        find: impl FnOnce() -> Option<RawFinding>,
    ) -> Option<RawFinding> {
        self.recall(hash((key, last)), || self.analysis.round_of(last), find)
    }

    /// The same for a stretch that ends in the round `last`.
    pub fn remembered_to_round(
        &self,
        key: impl Hash,
        last: u32,
        find: impl FnOnce() -> Option<RawFinding>,
    ) -> Option<RawFinding> {
        self.recall(hash((key, last)), || last, find)
    }

    fn recall(
        &self,
        key: u64,
        last_round: impl FnOnce() -> u32,
        find: impl FnOnce() -> Option<RawFinding>,
    ) -> Option<RawFinding> {
        let recalled = self.memo.borrow_mut().recall(key);
        recalled.unwrap_or_else(|| {
            let finding = find();
            if !self.lasts_to_end(last_round()) {
                self.memo.borrow_mut().keep(key, finding.clone());
            }
            finding
        })
    }

    pub fn reading(&self, index: usize) -> Option<&'a CallReading> {
        self.analysis.reading(index)
    }

    pub fn call(&self, index: usize) -> Option<(&'a ToolCall, &'a CallReading)> {
        self.analysis.call(self.events, index)
    }

    /// The agent that made a call. For a command written as text, that is the author of the event
    /// before.
    pub fn caller(&self, index: usize) -> Option<AgentId> {
        let is_written = self.reading(index).is_some_and(|reading| reading.written.is_some());
        self.analysis.facts_of(index - usize::from(is_written)).actor.agent
    }

    /// Whether the call is a message to another agent. Repeating one has no outside effect.
    pub fn tells_teammate(&self, call: &ToolCall) -> bool {
        let to = call.args["to"].as_str();
        self.analysis.agents().iter().any(|agent| to == Some(&agent.name))
    }

    pub fn round(&self, round: u32) -> Option<RoundMetrics> {
        self.analysis.round(round)
    }

    /// These rounds, or both ends of very many.
    pub fn rounds_of(&self, first: u32, last: u32) -> impl Iterator<Item = RoundMetrics> {
        let numbers = ends(first as usize..last as usize + 1, SAMPLED_ITEMS).into_iter().flatten();
        numbers.filter_map(|round| self.round(round as u32))
    }

    pub fn last_round(&self) -> u32 {
        self.analysis.last_round()
    }

    /// Whether the last round's last check passed.
    pub fn last_round_passed(&self) -> Option<bool> {
        self.round(self.last_round())?.passed
    }

    pub fn succeeded(&self) -> bool {
        self.outcome.as_ref().is_some_and(|outcome| outcome.status == EndStatus::Succeeded)
    }

    pub fn passed_its_check(&self) -> bool {
        self.succeeded()
            && self.outcome.as_ref().is_some_and(|it| it.basis == OutcomeBasis::Verified)
    }

    pub fn activity(&self, index: usize) -> Activity {
        self.analysis.facts_of(index).actor.activity
    }

    /// Who an event is from, if anyone.
    pub fn author(&self, index: usize) -> Option<&'a str> {
        let is_written = self.reading(index).is_some_and(|reading| reading.written.is_some());
        let index = index - usize::from(is_written);
        self.events.at(index).agent.as_deref().or(self.analysis.agent_of(index))
    }

    /// The event's author, or a stand-in, for use in a message.
    pub fn name(&self, index: usize) -> &'a str {
        self.author(index).unwrap_or("An agent")
    }

    pub fn intent(&self, index: usize) -> Option<&'a str> {
        let Body::Message(message) = &self.events.at(index).body else { return None };
        message.intent.as_deref()
    }

    /// Whether a message carries a program's output, whoever is named as its sender.
    pub fn is_output(&self, index: usize) -> bool {
        matches!(self.intent(index), Some("execution_result" | "observation"))
            || crate::agents::is_observation(&self.events[index])
    }

    /// The text of an agent's reply or message, unless it is blank or a program's output.
    pub fn words(&self, index: usize) -> Option<Cow<'a, str>> {
        let event = Some(self.events.at(index));
        let spoken = event.filter(|_| self.activity(index).is_work() && !self.is_output(index));
        spoken.and_then(said).filter(|text| !text.trim().is_empty())
    }

    /// The run's last events, the latest first.
    pub fn latest(&self) -> impl Iterator<Item = (usize, &'a Event)> {
        self.analysis.in_order(self.events).rev().take(2 * SAMPLED_EVENTS)
    }

    /// The events of these rounds, or both ends of very many.
    pub fn events_of(&self, first: u32, last: u32) -> impl Iterator<Item = usize> {
        let parts = ends(self.analysis.measures.places_of(first, last), SAMPLED_EVENTS);
        let indices = parts.into_iter().flat_map(|places| self.analysis.ordered(places));
        indices.filter(|&index| index < self.events.len())
    }

    pub fn readings_of(&self, first: u32, last: u32) -> impl Iterator<Item = &'a CallReading> {
        self.events_of(first, last).filter_map(|index| self.reading(index))
    }

    /// Whether a round had a new call or answer, or a message from a person.
    pub fn has_new_input(&self, round: u32) -> bool {
        self.readings_of(round, round).any(|reading| reading.is_new)
            || self
                .events_of(round, round)
                .any(|index| self.activity(index) == Activity::UserMessage)
    }

    /// The last model call or message of an agent.
    pub fn last_work(&self) -> Option<usize> {
        let mut indices = self.latest().map(|(index, _)| index);
        indices.find(|&index| self.activity(index).is_work() && !self.is_output(index))
    }

    /// A loop's verifier, arbiter and advisers speak too, but not for the agents.
    pub fn last_words(&self) -> Option<usize> {
        let is_agents = |event: &Event| matches!(event.marks.purpose, None | Some(Purpose::WrapUp));
        let last =
            self.latest().find(|&(index, event)| is_agents(event) && self.words(index).is_some());
        last.map(|(index, _)| index)
    }

    /// Whether the reply ends the agent's work, and is not just a remark between two tool calls.
    pub fn closes_work(&self, index: usize) -> bool {
        let output = self.events[index].model_call().and_then(|call| call.output.as_ref());
        let goes_on = self.reading(index + 1).map(|next| !next.ends_work());
        !goes_on.unwrap_or(output.is_some_and(|output| !output.tool_calls.is_empty()))
    }

    /// Whether the agent ended by finishing or replying, and was not stopped midway.
    pub fn has_finished(&self) -> bool {
        self.last_work().is_some_and(|index| self.closes_work(index))
    }

    pub fn is_over(&self) -> bool {
        self.outcome.is_some() || self.has_finished()
    }

    /// The agents that work in these rounds.
    pub fn workers(&self, first: u32, last: u32) -> Vec<&'a str> {
        let work = self.events_of(first, last);
        let work = work.filter(|&index| self.activity(index).is_work() && !self.is_output(index));
        let mut seen = HashSet::default();
        work.filter_map(|index| self.author(index)).filter(|name| seen.insert(*name)).collect()
    }

    /// Whether these rounds only poll, and the polling is not long and fruitless enough to be a
    /// loop.
    pub fn is_polling(&self, first: u32, last: u32) -> bool {
        let calls = self.readings_of(first, last).count();
        let is_fruitless = last == self.last_round() && calls >= FRUITLESS_POLLS;
        calls > 0 && !is_fruitless && self.readings_of(first, last).all(|reading| reading.is_poll)
    }

    /// Whether a loop that ends in round `last` went on until the run ended.
    pub fn lasts_to_end(&self, last: u32) -> bool {
        last + 1 >= self.last_round()
    }

    /// A loop explains a failure when the run never left it.
    pub fn loop_severity(&self, last: u32) -> Severity {
        if self.lasts_to_end(last) && !self.succeeded() { Severity::High } else { Severity::Medium }
    }

    /// The model call or message that led to an event, or the event itself.
    pub fn decision_behind(&self, index: usize) -> usize {
        let is_own_act = !self.is_output(index) && !self.events[index].is_from_user();
        let author = self.author(index).filter(|_| is_own_act);
        let decides = |&at: &usize| {
            self.activity(at).is_work()
                && !self.is_output(at)
                && (author.is_none() || self.author(at) == author)
        };
        (index.saturating_sub(200)..=index).rev().find(decides).unwrap_or(index)
    }
}
