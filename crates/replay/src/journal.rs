//! The events of an executing run, on their way to its host.

mod braking;
mod calls;
mod ids;
mod pricing;
mod replies;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use loopscope_analysis::{Analysis, LiveBrakes, PriceBook, RunSpec, Settings};
use loopscope_trace::{Body, Event, Notice, Origin, RunHeader, Timestamp};

pub use self::braking::{Abilities, Permit};
pub use self::calls::{Attempt, given_reply};
pub(crate) use self::calls::{asked, failed, is_unfinished};
use self::ids::EventIds;
pub use self::pricing::{lack_of_price, unmeasurable_cost};
use crate::{Answer, Ending, Flow, Host, HostError, Question, Topic};

/// What an execution begins with.
#[derive(Clone, Debug, Default)]
pub struct RunStart {
    /// It holds the run's [`RunSpec`].
    pub header: RunHeader,
    /// A fork's prefix, or all of a run that is resumed.
    pub events: Vec<Event>,
    pub settings: Settings,
    pub prices: PriceBook,
}

/// Every kind of execution writes through one of these, and asks it before each model call.
pub struct Journal {
    run_id: String,
    host: Arc<dyn Host>,
    header: RunHeader,
    spec: RunSpec,
    settings: Settings,
    prices: PriceBook,
    events: Vec<Event>,
    /// How many of `events` the host has as they are. `None` until it has the header.
    saved: Option<usize>,
    /// It is fed only when it is asked, since a tool's result may arrive after its call.
    live_brakes: LiveBrakes,
    ids: EventIds,
    /// The notices that this run has given, so that each is given once.
    told: HashSet<String>,
}

pub(crate) fn now() -> Timestamp {
    SystemTime::now().into()
}

impl Journal {
    pub fn new(run_id: &str, host: Arc<dyn Host>, start: RunStart) -> Self {
        let RunStart { header, events, settings, prices } = start;
        let spec = RunSpec::of(&header, &events);
        let inherited = header.parent.as_ref().map_or(0, |it| it.inherited_events);
        let told = events.iter().skip(inherited).filter_map(|event| match &event.body {
            Body::Notice(notice) => Some(notice.text.clone()),
            _ => None,
        });
        Self {
            run_id: run_id.into(),
            host,
            saved: None,
            live_brakes: LiveBrakes::new(&header, &settings, &prices, spec.brakes),
            ids: EventIds::new(run_id, &events),
            told: told.collect(),
            header,
            spec,
            settings,
            prices,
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
        &self.header
    }

    pub fn spec(&self) -> &RunSpec {
        &self.spec
    }

    pub fn prices(&self) -> &PriceBook {
        &self.prices
    }

    pub(crate) fn is_fork(&self) -> bool {
        self.header.parent.is_some()
    }

    /// How many of the first events are the parent's.
    pub fn inherited(&self) -> usize {
        self.header.parent.as_ref().map_or(0, |origin| origin.inherited_events)
    }

    /// Changes the header. It is stored with the next event.
    pub(crate) fn amend_header(&mut self, change: impl FnOnce(&mut RunHeader)) {
        change(&mut self.header);
        self.forget_analysis();
    }

    /// The analysis of everything so far.
    pub fn analysis(&mut self) -> &Analysis {
        let known = self.live_brakes.events().len();
        self.live_brakes.extend(&self.events[known..]);
        self.live_brakes.analysis()
    }

    /// An event that happens now. It gets its id when it is pushed.
    pub fn event(&self, body: impl Into<Body>) -> Event {
        let origin = if self.header.parent.is_some() { Origin::Live } else { Origin::Recorded };
        Event { origin, ..Event::new("", body).at(now()) }
    }

    /// Adds an event, and gives it an id if it has none that is new. Returns the id.
    pub fn push(&mut self, mut event: Event) -> String {
        event.id = self.ids.claim(event.id, self.events.len());
        let id = event.id.clone();
        self.events.push(event);
        id
    }

    /// Takes the next of the ids `e1`, `e2` and so on. A loop's events have these, so that a fork
    /// that does what its parent did gives the same ones.
    pub fn take_counted_id(&mut self) -> String {
        self.ids.take_counted()
    }

    /// The id that [`Self::take_counted_id`] gives next.
    pub fn next_counted_id(&self) -> String {
        self.ids.peek_counted()
    }

    /// Does `work`, or halts when the run is cancelled.
    pub async fn unless_cancelled<T>(&self, work: impl Future<Output = T>) -> Flow<T> {
        Ok(self.host.cancellation().run_until_cancelled(work).await.ok_or(Ending::Cancelled)?)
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
        if position < self.live_brakes.events().len() {
            self.forget_analysis();
        }
    }

    fn forget_analysis(&mut self) {
        self.live_brakes =
            LiveBrakes::new(&self.header, &self.settings, &self.prices, self.spec.brakes);
    }

    /// Hands the host what it does not have yet.
    pub async fn save(&mut self) -> Result<(), HostError> {
        if self.saved != Some(self.events.len()) {
            let from = self.saved.unwrap_or(0);
            self.host.save(&self.header, from, &self.events[from..]).await?;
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
        tracing::debug!(question = id, "waiting for an answer");
        let began = Instant::now();
        let answer =
            self.host.ask(Question { id, agent: agent.into(), text, topic }, must_wait).await?;
        tracing::debug!(is_answered = answer.is_some(), elapsed = ?began.elapsed(), "done waiting");
        Ok(answer)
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
