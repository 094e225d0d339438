//! The events of an executing run, on their way to its host.

mod braking;
mod calls;
mod pricing;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::SystemTime;

use loopscope_analysis::{Analysis, Brakes, LiveBrakes, PriceBook, Settings};
use loopscope_trace::{Body, Event, Notice, Origin, RunHeader, Timestamp};

pub use self::braking::{BrakeAction, Verdict};
pub use self::calls::{Attempt, given_reply};
pub(crate) use self::calls::{answered, asked, failed, is_unfinished};
pub use self::pricing::{lack_of_price, unmeasurable_cost};
use crate::guidance::Guidance;
use crate::{Answer, Ending, Host, HostError, Question, Topic};

/// How a run is read, and what stops it.
#[derive(Clone, Debug, Default)]
pub struct Rules {
    pub header: RunHeader,
    pub settings: Settings,
    pub prices: PriceBook,
    pub brakes: Brakes,
    pub on_brake: BrakeAction,
    /// These always stop the run, whatever `on_brake` says.
    pub limits: Brakes,
    pub guidance: Guidance,
}

/// Every kind of execution writes through one of these, and asks it before each model call.
pub struct Journal {
    run_id: String,
    host: Arc<dyn Host>,
    rules: Rules,
    events: Vec<Event>,
    /// How many of `events` the host has as they are. `None` until it has the header.
    saved: Option<usize>,
    /// It is fed only when it is asked, since a tool's result may arrive after its call.
    watch: LiveBrakes,
    ids: HashSet<String>,
    /// The notices that this run has given, so that each is given once.
    told: HashSet<String>,
}

pub(crate) fn now() -> Timestamp {
    SystemTime::now().into()
}

impl Journal {
    /// A journal that begins with `events`: a fork's prefix, or all of a run that is resumed.
    pub fn new(run_id: &str, host: Arc<dyn Host>, rules: Rules, events: Vec<Event>) -> Self {
        let inherited = rules.header.parent.as_ref().map_or(0, |it| it.inherited_events);
        let told = events.iter().skip(inherited).filter_map(|event| match &event.body {
            Body::Notice(notice) => Some(notice.text.clone()),
            _ => None,
        });
        Self {
            run_id: run_id.into(),
            host,
            saved: None,
            watch: LiveBrakes::new(&rules.header, &rules.settings, &rules.prices, rules.brakes),
            ids: events.iter().map(|event| event.id.clone()).collect(),
            told: told.collect(),
            rules,
            events,
        }
    }

    pub(crate) fn run_id(&self) -> &str {
        &self.run_id
    }

    pub fn host(&self) -> &Arc<dyn Host> {
        &self.host
    }

    pub fn events(&self) -> &[Event] {
        &self.events
    }

    pub fn header(&self) -> &RunHeader {
        &self.rules.header
    }

    /// How many of the first events are the parent's.
    pub fn inherited(&self) -> usize {
        self.rules.header.parent.as_ref().map_or(0, |origin| origin.inherited_events)
    }

    /// Changes the header. It is stored with the next event.
    pub(crate) fn amend_header(&mut self, change: impl FnOnce(&mut RunHeader)) {
        change(&mut self.rules.header);
        self.forget_analysis();
    }

    /// The analysis of everything so far.
    pub fn analysis(&mut self) -> &Analysis {
        let known = self.watch.events().len();
        self.watch.extend(&self.events[known..]);
        self.watch.analysis()
    }

    /// An event that happens now. It gets its id when it is pushed.
    pub fn event(&self, body: impl Into<Body>) -> Event {
        let origin =
            if self.rules.header.parent.is_some() { Origin::Live } else { Origin::Recorded };
        Event { origin, ..Event::new("", body).at(now()) }
    }

    /// Adds an event, and gives it an id if it has none that is new. Returns the id.
    pub fn push(&mut self, mut event: Event) -> String {
        let mut number = self.events.len();
        while event.id.is_empty() || self.ids.contains(&event.id) {
            event.id = format!("{}.{number}", self.run_id.chars().take(4).collect::<String>());
            number += 1;
        }
        let id = event.id.clone();
        self.ids.insert(id.clone());
        self.events.push(event);
        id
    }

    /// Adds a notice, unless the run has given it before.
    pub fn notice(&mut self, kind: &str, text: impl Into<String>) {
        let notice = Notice::new(kind, text);
        if self.told.insert(notice.text.clone()) {
            self.push(self.event(notice));
        }
    }

    /// Changes the event at `position`.
    pub(crate) fn amend(&mut self, position: usize, change: impl FnOnce(&mut Event)) {
        if let Some(event) = self.events.get_mut(position) {
            change(event);
            self.unsave(position);
        }
    }

    /// Takes out the events that `is_kept` refuses, given their positions.
    pub(crate) fn retain(&mut self, is_kept: impl Fn(usize, &Event) -> bool) {
        let all = std::mem::take(&mut self.events).into_iter().enumerate();
        self.events =
            all.filter(|(position, event)| is_kept(*position, event)).map(|it| it.1).collect();
        self.unsave(0);
    }

    fn unsave(&mut self, position: usize) {
        self.saved = self.saved.map(|saved| saved.min(position));
        if position < self.watch.events().len() {
            self.forget_analysis();
        }
    }

    fn forget_analysis(&mut self) {
        let Rules { header, settings, prices, brakes, .. } = &self.rules;
        self.watch = LiveBrakes::new(header, settings, prices, *brakes);
    }

    /// Hands the host what it does not have yet.
    pub async fn save(&mut self) -> Result<(), HostError> {
        if self.saved != Some(self.events.len()) {
            let from = self.saved.unwrap_or(0);
            self.host.save(&self.rules.header, from, &self.events[from..]).await?;
            self.saved = Some(self.events.len());
        }
        Ok(())
    }

    /// Saves, and puts a question to the user. See [`Host::ask`].
    pub async fn ask(
        &mut self,
        agent: &str,
        text: String,
        topic: Topic,
        must_wait: bool,
    ) -> Result<Option<Answer>, HostError> {
        self.save().await?;
        let id = format!("q{}", self.events.len());
        self.host.ask(Question { id, agent: agent.into(), text, topic }, must_wait).await
    }

    /// Writes the `end` that `ending` calls for, if any, and saves.
    pub async fn close(&mut self, ending: &Ending) -> Result<(), HostError> {
        // A loop writes its own, with its final reply.
        let has_end = self.events.last().is_some_and(|last| matches!(last.body, Body::End(_)));
        if let Some(end) = ending.to_end().filter(|_| !has_end) {
            self.push(self.event(end));
        }
        self.save().await
    }
}
