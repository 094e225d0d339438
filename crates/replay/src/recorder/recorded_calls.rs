//! The recorded replies that a forked program is served, found by what it asks.

use std::collections::HashSet;

use loopscope_trace::{ChatMessage, ContentHash, Event, ModelCall};
use loopscope_wire::Dialect;

use super::exchanges::Exchange;
use super::keys::{Difference, Keyer, Keys, other_results};
use crate::fork::Recording;

/// Shorter replies could turn up in a request by chance.
const SHORTEST_REPLY: usize = 8;
/// All that the recorder saw while it did not yet store each call's provider.
const FIRST_APIS: [&str; 3] = ["openai", "anthropic", "responses"];

#[derive(Default)]
pub(super) struct RecordedCalls<'a> {
    /// The kept calls that have not been asked for yet, in their order.
    waiting: Vec<RecordedCall<'a>>,
    /// The calls that the parent made after the fork point.
    later: Vec<RecordedCall<'a>>,
    /// What live models have said, by which a request shows that it comes after the fork point.
    live_meanings: HashSet<ContentHash>,
    live_texts: Vec<String>,
    pub served: usize,
    pub masked: usize,
    /// How many results in the requests that were served are not the recorded ones.
    pub other_results: usize,
}

pub(super) struct RecordedCall<'a> {
    /// Its position in the recording.
    pub index: usize,
    pub event: &'a Event,
    pub exchange: Exchange,
    keys: Keys,
}

pub(super) enum Lookup<'a> {
    Recorded(RecordedCall<'a>),
    /// With the position of the parent's call that it stands for, if there is one.
    Live(Option<usize>),
    Miss(Difference),
}

impl<'a> RecordedCalls<'a> {
    pub fn new(recording: &'a Recording, keyer: &mut Keyer) -> Self {
        let mut calls_at = |positions: &[usize]| {
            let recorded = |&index: &usize| {
                let event = &recording.events[index];
                let exchange = Exchange::of(event)?;
                let keys = exchange.keys.unwrap_or(keyer.keys(event.model_call()?));
                Some(RecordedCall { index, event, exchange, keys })
            };
            positions.iter().filter_map(recorded).collect()
        };
        Self {
            waiting: calls_at(&recording.kept),
            later: calls_at(&recording.rest),
            ..Self::default()
        }
    }

    /// `literal` is `call` without the stored items that it names, and is what is matched.
    pub fn look_up(
        &mut self,
        agent: &str,
        api: &Dialect,
        call: &ModelCall,
        literal: &ModelCall,
        keyer: &mut Keyer,
    ) -> Lookup<'a> {
        let mut left = self.waiting.iter().chain(&self.later);
        let could_have_seen = |it: &RecordedCall<'_>| {
            it.exchange.provider.is_some() || FIRST_APIS.contains(&api.name)
        };
        if !left.any(could_have_seen) {
            return Lookup::Live(None);
        }
        let keys = keyer.keys(literal);
        for is_loose in [false, true] {
            let matches = |recorded: &RecordedCall<'_>| {
                if is_loose {
                    recorded.keys.loose == keys.loose
                } else {
                    recorded.keys.exact == keys.exact
                }
            };
            if let Some(position) = self.waiting.iter().position(matches) {
                self.served += 1;
                self.masked += usize::from(is_loose);
                let recorded = self.waiting.remove(position);
                self.other_results +=
                    recorded.event.model_call().map_or(0, |it| other_results(it, call));
                return Lookup::Recorded(recorded);
            }
            if let Some(position) = self.later.iter().position(matches) {
                return Lookup::Live(Some(self.later.remove(position).index));
            }
        }
        let is_own = |recorded: &&RecordedCall<'_>| recorded.event.agent.as_deref() == Some(agent);
        let has_own = self.waiting.iter().any(|recorded| is_own(&recorded));
        let has_gone_live = !self.live_meanings.is_empty();
        if self.waiting.is_empty() || self.follows_live_reply(call) || (has_gone_live && !has_own) {
            let next = self.later.iter().position(|recorded| is_own(&recorded));
            return Lookup::Live(next.map(|position| self.later.remove(position).index));
        }
        // Of equally close ones, the earliest is the likeliest.
        let candidates =
            self.waiting.iter().filter(|recorded| !has_own || is_own(recorded)).take(8);
        let differences = candidates
            .filter_map(|recorded| Some(keyer.difference(recorded.event.model_call()?, call)));
        let closest = differences.min_by_key(|(shared, _)| std::cmp::Reverse(*shared));
        Lookup::Miss(closest.map(|(_, difference)| difference).unwrap_or_default())
    }

    pub fn note_live(&mut self, reply: &ChatMessage) {
        if !self.waiting.is_empty() {
            self.live_meanings.insert(reply.meaning());
            let text = reply.text().trim().to_owned();
            self.live_texts.extend((text.len() >= SHORTEST_REPLY).then_some(text));
        }
    }

    fn follows_live_reply(&self, call: &ModelCall) -> bool {
        call.input.messages().iter().any(|message| {
            let text = message.text();
            self.live_meanings.contains(&message.meaning())
                || self.live_texts.iter().any(|it| text.contains(it))
        })
    }

    /// The kept calls that the program has not made.
    pub fn unserved(&self) -> impl ExactSizeIterator<Item = &'a Event> + use<'_, 'a> {
        self.waiting.iter().map(|recorded| recorded.event)
    }

    /// Serves nothing more.
    pub fn abandon(&mut self) {
        self.waiting.clear();
    }
}
