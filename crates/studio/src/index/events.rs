//! A stored run's events, each segment of which is read when it is first needed.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use loopscope_analysis::{EventSource, Events, PageLost};
use loopscope_store::{Conversations, RunInfo, Segment, Store, Transaction};
use loopscope_trace::Event;
use tokio::runtime::Handle;
use tokio::sync::Mutex;

use crate::Result;

/// As many segments are read at once, and twice as many are kept. This bounds the memory that
/// very large events take.
const SEGMENTS_AT_ONCE: usize = 32;

#[derive(Clone)]
struct Cached {
    segment: Segment,
    with_inputs: OnceLock<Arc<Vec<Event>>>,
    /// Model calls without their inputs, which are far cheaper to read.
    bare: OnceLock<Arc<Vec<Event>>>,
}

/// Reading an event may block, so that is done on a blocking thread. Copies share what they hold.
#[derive(Clone)]
pub(crate) struct StoredEvents {
    store: Store,
    runtime: Handle,
    run: Arc<RunInfo>,
    segments: Vec<Cached>,
    conversations: Arc<Mutex<Conversations>>,
    /// How many segments have been read since the last release.
    reads: Arc<AtomicUsize>,
}

/// The events, of which the model calls from some position on have their inputs.
pub(crate) struct EventReading<'a> {
    stored: &'a StoredEvents,
    inputs_from: usize,
}

impl EventReading<'_> {
    pub fn events(&self) -> Events<'_> {
        Events::Stored { source: self, len: self.stored.run.event_count }
    }
}

impl EventSource for EventReading<'_> {
    fn event(&self, index: usize) -> &Event {
        self.stored.event(index, index >= self.inputs_from)
    }
}

impl StoredEvents {
    /// It keeps what `earlier` has read, as far as the run still has those segments.
    pub async fn new(
        (store, transaction): (&Store, &mut Transaction),
        run: Arc<RunInfo>,
        earlier: Option<&Self>,
    ) -> Result<Self> {
        let known = earlier.into_iter().flat_map(|earlier| &earlier.segments);
        let known = known.filter(|it| it.with_inputs.get().or(it.bare.get()).is_some());
        let known: HashMap<_, _> = known.map(|it| (it.segment.first_event, it)).collect();
        let cached = |segment: Segment| match known.get(&segment.first_event) {
            Some(&known) if known.segment == segment => known.clone(),
            _ => Cached { segment, with_inputs: OnceLock::new(), bare: OnceLock::new() },
        };
        Ok(Self {
            store: store.clone(),
            runtime: Handle::current(),
            segments: transaction.segments(&run, 0).await?.into_iter().map(cached).collect(),
            conversations: earlier.map(|it| it.conversations.clone()).unwrap_or_default(),
            reads: Arc::default(),
            run,
        })
    }

    /// The events of a run that has one segment, which has been read.
    pub fn of_segment(
        store: &Store,
        run: Arc<RunInfo>,
        segment: Segment,
        events: Vec<Event>,
    ) -> Self {
        Self {
            store: store.clone(),
            runtime: Handle::current(),
            run,
            segments: vec![Cached {
                segment,
                with_inputs: Arc::new(events).into(),
                bare: OnceLock::new(),
            }],
            conversations: Arc::default(),
            reads: Arc::default(),
        }
    }

    /// Whether the run is long enough for its analysis to be stored. A shorter one is analysed
    /// about as quickly as that would be read.
    pub fn is_long(&self) -> bool {
        self.run.event_count >= 2048 || self.segments.len() > SEGMENTS_AT_ONCE
    }

    /// How many events to work on at once.
    pub fn batch_len(&self) -> usize {
        let per_segment = self.run.event_count.div_ceil(self.segments.len().max(1));
        (SEGMENTS_AT_ONCE * per_segment).clamp(1, 4096)
    }

    /// Reads the events from `first` on if they are few, or else only the last segment if
    /// `reads_last`. An append replaces that one, so it may be gone by the time it is needed.
    pub async fn read_ahead(
        &self,
        store: &mut Transaction,
        first: usize,
        reads_last: bool,
    ) -> Result<()> {
        let mut wanted = &self.segments[self.number_of(first)..];
        if wanted.len() > SEGMENTS_AT_ONCE {
            wanted = &wanted[wanted.len() - usize::from(reads_last)..];
        }
        for cached in wanted.iter().filter(|it| it.with_inputs.get().is_none()) {
            let events = self.read(store, cached.segment, true).await?;
            _ = cached.with_inputs.set(Arc::new(events));
        }
        Ok(())
    }

    pub fn reading(&self, inputs_from: usize) -> EventReading<'_> {
        EventReading { stored: self, inputs_from }
    }

    /// The event at a position that exists. It may have its input even if that is not wanted.
    pub fn event(&self, index: usize, wants_input: bool) -> &Event {
        let cached = &self.segments[self.number_of(index)];
        let cell = match wants_input || cached.with_inputs.get().is_some() {
            true => &cached.with_inputs,
            false => &cached.bare,
        };
        let events = cell.get_or_init(|| Arc::new(self.read_now(cached.segment, wants_input)));
        let missing = || PageLost(format!("the event {index} is missing")).raise();
        events.get(index - cached.segment.first_event).unwrap_or_else(missing)
    }

    /// All events, with their inputs.
    pub fn all(&self) -> Vec<Event> {
        let mut all = Vec::with_capacity(self.run.event_count);
        for cached in &self.segments {
            match cached.with_inputs.get() {
                Some(events) => all.extend_from_slice(events),
                None => all.extend(self.read_now(cached.segment, true)),
            }
        }
        all
    }

    /// Whether it holds enough for [`Self::release`] to be worth a copy of the run.
    pub fn holds_much(&self) -> bool {
        self.reads.load(Ordering::Relaxed) > 4 * SEGMENTS_AT_ONCE
    }

    /// Frees all but the segments with the `kept` events before `end`, and the run's last.
    pub fn release(&mut self, end: usize, kept: usize) {
        let (last, count) = (self.number_of(end), self.segments.len());
        let first =
            self.number_of(end.saturating_sub(kept)).max(last.saturating_sub(2 * SEGMENTS_AT_ONCE));
        for (number, cached) in self.segments.iter_mut().enumerate() {
            if !(first..=last).contains(&number) && number + 1 < count {
                (cached.with_inputs, cached.bare) = Default::default();
            }
        }
        self.reads = Arc::default();
    }

    fn number_of(&self, index: usize) -> usize {
        self.segments.partition_point(|it| it.segment.first_event <= index).saturating_sub(1)
    }

    fn read_now(&self, segment: Segment, with_inputs: bool) -> Vec<Event> {
        self.reads.fetch_add(1, Ordering::Relaxed);
        let read = async { self.read(&mut self.store.read().await?, segment, with_inputs).await };
        self.runtime.block_on(read).unwrap_or_else(|error| PageLost(error.message).raise())
    }

    async fn read(
        &self,
        store: &mut Transaction,
        segment: Segment,
        with_inputs: bool,
    ) -> Result<Vec<Event>> {
        if !with_inputs {
            return Ok(store.read_segment(&self.run, segment, None).await?);
        }
        let mut conversations = self.conversations.lock().await;
        Ok(store.read_segment(&self.run, segment, Some(&mut conversations)).await?)
    }
}
