//! Keeps a run's analysis, findings and claims up with its events, in bounded memory.
//!
//! An append carries on from the state as it is. A revised or late event goes back to a copy of
//! the state from a little earlier, or else to the checkpoint in the store, or else to the start.

use std::sync::Arc;

use loopscope_analysis::{
    AnalysedRun, Analyser, Analysis, ChangedFiles, Findings, Found, PriceBook, Progress, Settings,
};
use loopscope_provenance::{ClaimParts, Rewording};
use loopscope_store::{DerivedRow, RunInfo, Store};
use loopscope_trace::EndStatus;
use serde::{Deserialize, Serialize};
use tokio::runtime::Handle;
use tracing::debug_span;

use super::{ProgressReporter, Rows, StoredEvents, StoredPages, decode, encode};
use crate::Result;

const CHECKPOINT: &str = "checkpoint";
/// Fewer events are read again in about a second, and their state would only take up disk.
const LEAST_EVENTS_PER_CHECKPOINT: usize = 16_384;
/// How far the copy of the state stays behind the events that are being revised.
const LAG: usize = 256;
/// How many of the latest events stay in memory. A part of the claims needs that many.
pub(crate) const EVENTS_KEPT: usize = ClaimParts::EVENTS + 6000;

/// What a run is read with.
pub(crate) struct Inputs {
    pub run: Arc<RunInfo>,
    pub settings: Settings,
    pub prices: PriceBook,
    pub label: Option<EndStatus>,
    pub rewordings: Vec<Rewording>,
    /// A hash of all of the above that the state depends on.
    pub basis: i64,
    /// Where to keep pages and checkpoints, unless this reading is not the stored one.
    pub store: Option<Store>,
    pub trusts_checkpoint: bool,
    pub progress: ProgressReporter,
}

/// What a very long run's diagnosis needs of its earlier parts.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Parts {
    pub claims: ClaimParts,
    pub files: Arc<ChangedFiles>,
}

#[derive(Clone, Serialize, Deserialize)]
struct State {
    analyser: Analyser,
    findings: Findings,
    parts: Parts,
}

impl State {
    fn new(inputs: &Inputs) -> Self {
        let analyser = Analyser::new(&inputs.run.header, &inputs.settings, &inputs.prices);
        Self { analyser, findings: Findings::default(), parts: Parts::default() }
    }

    fn len(&self) -> usize {
        self.analyser.analysis().len()
    }

    /// Works on the next batch of the first `end` events. With `Done`, it gives the findings.
    fn advance(
        &mut self,
        inputs: &Inputs,
        stored: &StoredEvents,
        end: usize,
    ) -> (Progress, Option<Found>) {
        let (unread, most) = (stored.reading(self.len()), stored.batch_len());
        let progress = self.analyser.advance(unread.events().first(end), most);
        if let Progress::Late(_) = progress {
            return (progress, None);
        }
        let (header, analysis) = (&inputs.run.header, self.analyser.analysis());
        let (bare, whole) = (stored.reading(usize::MAX), stored.reading(0));
        let run =
            AnalysedRun { header, events: bare.events().first(end), analysis, label: inputs.label };
        let found = debug_span!("run_rules").in_scope(|| self.findings.advance(run, most));
        let Parts { claims, files } = &mut self.parts;
        if claims.finish_next(
            AnalysedRun { events: whole.events().first(end), ..run },
            &inputs.rewordings,
        ) {
            Arc::make_mut(files).catch_up(analysis, run.events.first(claims.finished()));
            return (Progress::More, None);
        }
        match found.filter(|_| progress == Progress::Done) {
            Some(found) => (Progress::Done, Some(found)),
            None => (Progress::More, None),
        }
    }
}

pub(crate) struct Follower {
    pub basis: i64,
    /// The revision of the run that the state has read.
    pub revision: i64,
    pub pages: Arc<StoredPages>,
    state: State,
    /// A copy from a little earlier. It is kept only once the run has revised an event.
    recent: Option<State>,
    /// How many events the stored checkpoint had read.
    checkpoint_len: usize,
}

impl Follower {
    pub fn new(inputs: &Inputs, pages: Arc<StoredPages>) -> Self {
        let (basis, state) = (inputs.basis, State::new(inputs));
        Self { basis, revision: 0, pages, state, recent: None, checkpoint_len: 0 }
    }

    pub fn len(&self) -> usize {
        self.state.len()
    }

    pub fn analysis(&self) -> &Analysis {
        self.state.analyser.analysis()
    }

    pub fn parts(&self) -> &Parts {
        &self.state.parts
    }

    /// Reads the run to its end. Its first `unchanged` events are as they were at the last call.
    /// It blocks, and may raise a `PageLost`.
    #[tracing::instrument(level = "debug", name = "analyse", skip_all, fields(from = unchanged))]
    pub fn catch_up(
        &mut self,
        inputs: &Inputs,
        events: &mut StoredEvents,
        unchanged: usize,
    ) -> Found {
        let len = inputs.run.event_count;
        // Where to keep a copy of the state.
        let mut copy_at = None;
        if unchanged < self.len() {
            copy_at = self.go_back(inputs, unchanged, |it| it.len() <= unchanged);
        } else if self.len() == 0 && len > LEAST_EVENTS_PER_CHECKPOINT {
            self.go_back(inputs, 0, |_| true);
        }
        self.state.analyser.analysis_mut().set_prices(&inputs.prices);
        let (start, mut may_go_back, mut expects_late) = (self.len(), self.len() > 0, false);
        let is_slow = len.saturating_sub(start) > LEAST_EVENTS_PER_CHECKPOINT;
        let mut task = is_slow.then(|| inputs.progress.events(len));
        loop {
            if expects_late {
                self.state.analyser.expect_late_events();
            }
            let (progress, found) = self.state.advance(inputs, events, copy_at.unwrap_or(len));
            if let Progress::Late(round) = progress {
                (copy_at, expects_late) = (None, true);
                if std::mem::take(&mut may_go_back) {
                    let first = self.analysis().events_in(round).next().unwrap_or(0);
                    copy_at = self.go_back(inputs, first, |it| it.last_round() <= round);
                    self.state.analyser.analysis_mut().set_prices(&inputs.prices);
                }
                continue;
            }
            if events.is_long() {
                self.save(inputs, found.is_some());
                self.state.analyser.analysis_mut().release(EVENTS_KEPT);
                events.release(self.len(), EVENTS_KEPT);
            }
            task.iter_mut().for_each(|task| task.reach(self.len()));
            match (found, copy_at) {
                (Some(found), None) => {
                    self.revision = inputs.run.revision;
                    return found;
                }
                (Some(_), Some(_)) => (self.recent, copy_at) = (Some(self.state.clone()), None),
                (None, _) => {}
            }
        }
    }

    /// Goes back to the latest state that `holds`, because of a change at the event `changed`.
    /// Returns where a copy should be kept for the next such change, if a new one is needed.
    fn go_back(
        &mut self,
        inputs: &Inputs,
        changed: usize,
        holds: impl Fn(&Analysis) -> bool,
    ) -> Option<usize> {
        self.recent.take_if(|recent| !holds(recent.analyser.analysis()));
        let stored = || self.checkpoint(inputs).filter(|it| holds(it.analyser.analysis()));
        let state = self.recent.clone().or_else(stored);
        self.state = state.unwrap_or_else(|| State::new(inputs));
        if self.recent.is_none() {
            self.checkpoint_len = self.len();
        }
        let slack = if self.recent.is_some() { LAG } else { 0 };
        changed.checked_sub(LAG).filter(|&position| position > self.len() + slack)
    }

    fn checkpoint(&self, inputs: &Inputs) -> Option<State> {
        let store = inputs.store.as_ref().filter(|_| inputs.trusts_checkpoint)?;
        let read = async {
            let mut store = store.read().await?;
            let Some((revision, data)) =
                store.earlier_result(&inputs.run, CHECKPOINT, inputs.basis).await?
            else {
                return Ok(None);
            };
            Result::Ok(Some((store.unchanged_since(&inputs.run, revision).await?, data)))
        };
        let (unchanged, data) = Handle::current().block_on(read).ok()??;
        let mut state = decode::<State>(data).filter(|state| state.len() <= unchanged)?;
        self.pages.hold(state.analyser.analysis_mut());
        Some(state)
    }

    /// Stores the new pages if they are many, and a checkpoint if one is due. The gaps between
    /// checkpoints grow with the run, so that writing them takes linear time in all.
    fn save(&mut self, inputs: &Inputs, is_caught_up: bool) {
        self.pages.hold(self.state.analyser.analysis_mut());
        let Some(store) = &inputs.store else { return };
        let len = self.len();
        let (since, left) = (len.saturating_sub(self.checkpoint_len), inputs.run.event_count - len);
        // One near the end saves the next process most of the work.
        let is_near_end = !is_caught_up && (1..=4096).contains(&left);
        let is_due = since >= LEAST_EVENTS_PER_CHECKPOINT && (since >= len / 2 || is_near_end);
        if !is_due && !self.pages.has_many_unstored() {
            return;
        }
        let mut rows = Rows::new(inputs.run.clone(), Some(self.pages.clone()));
        if is_due {
            self.checkpoint_len = len;
            // The latest events of a run that revises them would soon make a checkpoint useless.
            let state = self
                .recent
                .as_mut()
                .filter(|it| it.len() + 4 * LAG > len)
                .unwrap_or(&mut self.state);
            self.pages.hold(state.analyser.analysis_mut());
            let pages = Some(state.analyser.analysis_mut().saved_pages());
            let (revision, basis) = (inputs.run.revision, inputs.basis);
            rows.add(encode(state).map(|data| DerivedRow {
                name: CHECKPOINT,
                revision,
                basis,
                pages,
                data,
            }));
        }
        Handle::current().block_on(Rows::store(store, &[rows]));
    }
}
