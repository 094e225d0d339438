//! A session's logs as one list of events, with an analysis that need not start over at each call.

use std::collections::BTreeMap;

use loopscope_analysis::{Analyser, Analysis, PriceBook, Settings};
use loopscope_trace::{Body, Event, ModelCall, RunHeader, Timestamp};

use super::CodingAgent;
use super::log::{Log, is_prompt};

const MOST_CHECKPOINTS: usize = 4;

/// An event, by the number of its log and its position there. The main log is number 0.
pub(super) type Place = (usize, usize);

/// How a session is read.
#[derive(Clone, Copy)]
pub(super) struct Reading<'a> {
    pub settings: &'a Settings,
    pub prices: &'a PriceBook,
}

#[derive(Default)]
pub(super) struct History {
    header: RunHeader,
    /// In the order of time, with each reply's tool calls straight after it.
    pub events: Vec<Event>,
    places: Vec<Place>,
    /// Analyses that stop just before a reply, since a log goes on changing its latest replies.
    /// They are listed by the position that they start from, shortest first.
    checkpoints: BTreeMap<usize, Vec<Analyser>>,
}

impl History {
    /// Takes in what the logs have gained.
    pub fn merge(&mut self, logs: &mut [Log]) {
        let Some(main) = logs.first() else { return };
        let mut order = Vec::new();
        for (number, log) in logs.iter().enumerate() {
            // The log of a side question begins with a copy of the conversation.
            let is_copy = |event: &&Event| main.events.iter().any(|it| it.id == event.id);
            let may_copy = number > 0 && log.agent() == Some(CodingAgent::Claude);
            let copied = if may_copy { log.events.iter().take_while(is_copy).count() } else { 0 };
            let mut time = None;
            for (position, event) in log.events.iter().enumerate().skip(copied) {
                if event.tool_call().is_none() {
                    time = time.max(event.time);
                }
                order.push((time, (number, position)));
            }
        }
        order.sort_unstable();
        let is_same = |(old, (_, new)): &(&Place, &(Option<Timestamp>, Place))| {
            *old == new && new.1 < logs[new.0].unchanged
        };
        let unchanged = self.places.iter().zip(&order).take_while(is_same).count();
        self.events.truncate(unchanged);
        self.places.truncate(unchanged);
        let parent = Self::main_agent(main).to_owned();
        for &(_, (number, position)) in &order[unchanged..] {
            let event = logs[number].events[position].clone();
            self.events.push(if number == 0 { event } else { of_subagent(event, number, &parent) });
            self.places.push((number, position));
        }
        self.header.clone_from(&main.header);
        for (from, checkpoints) in &mut self.checkpoints {
            checkpoints.retain(|it| from + it.analysis().len() <= unchanged);
        }
        logs.iter_mut().for_each(|log| log.unchanged = log.events.len());
    }

    fn main_agent(main: &Log) -> &str {
        let first = main.events.iter().find(|event| event.model_call().is_some());
        first.and_then(|event| event.agent.as_deref()).unwrap_or("agent")
    }

    /// A stand-in for a reply that the log numbered `number` does not hold yet.
    pub fn next_reply(main: &Log, number: usize) -> Event {
        let now = Timestamp::from(std::time::SystemTime::now());
        let agent = Self::main_agent(main);
        let reply = Event::new("next", ModelCall::default()).by(agent).at(now);
        if number == 0 { reply } else { of_subagent(reply, number, agent) }
    }

    pub fn position_of(&self, place: Place) -> Option<usize> {
        self.places.iter().rposition(|it| *it == place)
    }

    /// Where a person last spoke.
    pub fn last_prompt(&self) -> Option<usize> {
        self.events.iter().rposition(is_prompt)
    }

    /// The header of the stretch from the event `from` on.
    pub fn header_from(&self, from: usize) -> RunHeader {
        let start = self.events.get(from).and_then(|event| event.time).filter(|_| from > 0);
        RunHeader { time: start.or(self.header.time), ..self.header.clone() }
    }

    /// Drops the checkpoints of all stretches but those that begin at `starts`.
    pub fn keep_checkpoints(&mut self, starts: &[usize]) {
        self.checkpoints.retain(|from, _| starts.contains(from));
    }

    /// The analysis of the events from `from` on, followed by `next` if there is one.
    pub fn analyse(&mut self, from: usize, next: Option<&Event>, reading: Reading<'_>) -> Analysis {
        let header = self.header_from(from);
        let (events, checkpoints) =
            (&self.events[from..], self.checkpoints.entry(from).or_default());
        let fresh = || Analyser::new(&header, reading.settings, reading.prices);
        let mut analyser = checkpoints.last().cloned().unwrap_or_else(fresh);
        let last_reply = |of_anyone: bool| {
            let is_it =
                |it: &Event| it.model_call().is_some() && (of_anyone || it.parent_agent.is_none());
            events.iter().rposition(is_it).unwrap_or(0)
        };
        let of_main = last_reply(false);
        for end in [of_main, last_reply(true)] {
            if end > analyser.analysis().len() {
                analyser.extend(&events[..end]);
                checkpoints.push(analyser.clone());
            }
        }
        // The main agent's reply gets its answer when its subagents are done, however long they take.
        while checkpoints.len() > MOST_CHECKPOINTS {
            let is_needed = checkpoints[1].analysis().len() > of_main;
            checkpoints.remove(usize::from(is_needed));
        }
        self.events.extend(next.cloned());
        analyser.extend(&self.events[from..]);
        self.events.truncate(self.places.len());
        analyser.into_analysis()
    }
}

/// In its own log a subagent is the top-level agent, and its parent is the user.
fn of_subagent(mut event: Event, number: usize, parent: &str) -> Event {
    for id in std::iter::once(&mut event.id).chain(&mut event.sources) {
        *id = format!("{number}:{id}");
    }
    let name = format!("subagent-{number}");
    if is_prompt(&event) {
        event.agent = Some(parent.into());
    } else if !event.is_from_user() {
        (event.agent, event.parent_agent) = (Some(name.clone()), Some(parent.into()));
    }
    if let Body::Message(said) = &mut event.body {
        said.to = Some(name.into());
    }
    event
}
