//! A run, laid out for the rules.

use std::borrow::Cow;

use foldhash::{HashMap, HashSet};
use loopscope_trace::{Body, EndStatus, Event, OutcomeBasis, RunHeader, ToolCall};

use super::Severity;
use super::tools::{Effect, is_poll};
use crate::agents::{AgentId, Deed};
use crate::state::answers::Exchange;
use crate::text::{fingerprint, said};
use crate::{Analysis, Outcome, RoundMetrics};

/// A tool call in its run.
pub(super) struct Call<'a> {
    pub index: usize,
    pub round: u32,
    pub agent: Option<AgentId>,
    pub tool: &'a ToolCall,
    pub exchange: Exchange,
    pub effect: Effect,
    /// Whether this call has not had this answer before.
    pub is_new: bool,
    /// How many times something new has been done to the world, this call included. A call that
    /// is repeated after such a change, like a test after an edit, is no loop.
    pub changes: u32,
    /// How many times a person has spoken.
    pub replies: u32,
}

pub(super) struct Case<'a> {
    pub header: &'a RunHeader,
    pub events: &'a [Event],
    pub analysis: &'a Analysis,
    pub outcome: Option<Outcome>,
    /// By round.
    pub calls: Vec<Call<'a>>,
}

impl<'a> Case<'a> {
    pub fn new(
        header: &'a RunHeader,
        events: &'a [Event],
        analysis: &'a Analysis,
        label: Option<EndStatus>,
    ) -> Self {
        let events = &events[..analysis.len().min(events.len())];
        let mut calls = Vec::new();
        let mut effects: HashMap<&str, Effect> = HashMap::default();
        let (mut exchanges, mut values) = (HashSet::default(), HashSet::default());
        let (mut changes, mut replies) = (0, 0);
        for (index, event) in analysis.in_order(events) {
            let step = analysis.step(index);
            replies += u32::from(step.act.deed == Deed::PersonSpeaks);
            if let Body::StateWrite(write) = &event.body
                && write.rejected.is_none()
                && !analysis.ignored_keys().contains(&write.key)
            {
                changes += u32::from(values.insert((&write.key, fingerprint::exact(&write.value))));
            }
            let Some((tool, exchange)) = event.tool_call().zip(step.exchange) else { continue };
            let effect = effects.entry(&tool.tool).or_insert_with(|| Effect::of_tool(&tool.tool));
            let is_teammate = |to: &str| analysis.agents().iter().any(|agent| agent.name == to);
            let effect = match effect.refined_by(tool) {
                // Telling a teammate something twice does nothing twice.
                Effect::Sends if tool.args["to"].as_str().is_some_and(is_teammate) => {
                    Effect::Unknown
                }
                effect => effect,
            };
            let is_new = exchanges.insert(exchange);
            changes += u32::from(is_new && effect.may_change_things() && !tool.failed());
            let (round, agent) = (step.round, step.act.agent);
            calls.push(Call {
                index,
                round,
                agent,
                tool,
                exchange,
                effect,
                is_new,
                changes,
                replies,
            });
        }
        // A label that agrees with the run's own outcome takes nothing from its basis.
        let own = analysis.outcome().filter(|own| label.is_none_or(|label| label == own.status));
        let labelled = |status| Outcome { status, basis: OutcomeBasis::Labelled, reason: None };
        Self { header, events, analysis, outcome: own.or(label.map(labelled)), calls }
    }

    pub fn rounds(&self) -> &'a [RoundMetrics] {
        self.analysis.rounds()
    }

    pub fn last_round(&self) -> u32 {
        self.rounds().len() as u32
    }

    pub fn succeeded(&self) -> bool {
        self.outcome.as_ref().is_some_and(|outcome| outcome.status == EndStatus::Succeeded)
    }

    pub fn passed_its_check(&self) -> bool {
        self.succeeded()
            && self.outcome.as_ref().is_some_and(|it| it.basis == OutcomeBasis::Verified)
    }

    pub fn deed(&self, index: usize) -> Deed {
        self.analysis.step(index).act.deed
    }

    /// Who an event is from, if anyone.
    pub fn author(&self, index: usize) -> Option<&'a str> {
        self.events[index].agent.as_deref().or(self.analysis.agent_of(index))
    }

    /// Who an event is from, for a sentence.
    pub fn name(&self, index: usize) -> &'a str {
        self.author(index).unwrap_or("An agent")
    }

    pub fn intent(&self, index: usize) -> Option<&'a str> {
        let Body::Message(message) = &self.events[index].body else { return None };
        message.intent.as_deref()
    }

    /// Whether a message carries a program's output, whoever is named as its sender.
    pub fn is_output(&self, index: usize) -> bool {
        matches!(self.intent(index), Some("execution_result" | "observation"))
    }

    /// An agent's own words.
    pub fn words(&self, index: usize) -> Option<Cow<'a, str>> {
        let event = Some(&self.events[index]);
        let spoken = event.filter(|_| self.deed(index).is_work() && !self.is_output(index));
        spoken.and_then(said).filter(|text| !text.trim().is_empty())
    }

    pub fn in_order(&self) -> impl DoubleEndedIterator<Item = (usize, &'a Event)> {
        self.analysis.in_order(self.events)
    }

    pub fn events_of(&self, first: u32, last: u32) -> impl Iterator<Item = usize> {
        let indices = (first..=last).flat_map(|round| self.analysis.events_in(round));
        indices.filter(|&index| index < self.events.len())
    }

    pub fn calls_of(&self, first: u32, last: u32) -> &[Call<'a>] {
        let start = self.calls.partition_point(|call| call.round < first);
        let end = self.calls.partition_point(|call| call.round <= last);
        &self.calls[start..end.max(start)]
    }

    /// The agents that work in these rounds.
    pub fn workers(&self, first: u32, last: u32) -> Vec<&'a str> {
        let work = self.events_of(first, last);
        let work = work.filter(|&index| self.deed(index).is_work() && !self.is_output(index));
        let mut seen = HashSet::default();
        work.filter_map(|index| self.author(index)).filter(|name| seen.insert(*name)).collect()
    }

    /// Whether these rounds only wait for something, and not for ever.
    pub fn is_polling(&self, first: u32, last: u32) -> bool {
        let calls = self.calls_of(first, last);
        let in_vain = last == self.last_round() && calls.len() >= POLLS_IN_VAIN;
        !calls.is_empty() && !in_vain && calls.iter().all(|call| is_poll(call.tool))
    }

    /// A loop explains a failure when the run never left it.
    pub fn loop_severity(&self, last: u32) -> Severity {
        let to_the_end = last + 1 >= self.last_round();
        if to_the_end && !self.succeeded() { Severity::High } else { Severity::Medium }
    }

    /// The model call or message that led to an event, or the event itself.
    pub fn decision_behind(&self, index: usize) -> usize {
        let is_own_act = !self.is_output(index) && !self.events[index].is_from_user();
        let author = self.author(index).filter(|_| is_own_act);
        let decides = |&at: &usize| {
            self.deed(at).is_work()
                && !self.is_output(at)
                && (author.is_none() || self.author(at) == author)
        };
        (index.saturating_sub(200)..=index).rev().find(decides).unwrap_or(index)
    }
}

/// So many polls with one answer, up to the end of the run, are a loop after all.
const POLLS_IN_VAIN: usize = 20;

/// The longest rows of rounds that pass `test`.
pub(super) fn rows(
    rounds: &[RoundMetrics],
    test: impl Fn(&RoundMetrics) -> bool + Copy,
) -> impl Iterator<Item = &[RoundMetrics]> {
    rounds.split(move |round| !test(round)).filter(|row| !row.is_empty())
}
