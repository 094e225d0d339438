//! A run with its analysis. Its events, and the pages of a long run's analysis, are read from the
//! store as they are needed.

use std::sync::{Arc, OnceLock};

use loopscope_analysis::{AnalysedRun, Analysis, Events, Findings, Found, Settings, Standing};
use loopscope_provenance::{ClaimList, ClaimParts, Provenance, RunIndex};
use loopscope_store::RunInfo;
use loopscope_trace::{Event, OutcomeBasis, Redaction, RunHeader};
use tracing::debug_span;

use super::status::status_of;
use super::user_data::UserData;
use super::{Annotations, Batches, Execution, Status};
use crate::index::{EVENTS_KEPT, Parts, StoredEvents, StoredPages};
use crate::provenance::Reviews;

/// Unless it came from [`RunReader::load`](super::RunReader::load), using it may block.
#[derive(Clone)]
pub(crate) struct LoadedRun {
    pub(super) info: Arc<RunInfo>,
    pub analysis: Analysis,
    pub settings: Settings,
    pub annotations: Annotations,
    pub batches: Batches,
    pub execution: Option<Execution>,
    pub reviews: Reviews,
    pub(super) stored: StoredEvents,
    /// Where the pages of its analysis are, and the basis of that analysis.
    pub(super) pages: (Arc<StoredPages>, i64),
    /// All of its events, once something has needed them at once.
    pub(super) whole: Arc<OnceLock<Vec<Event>>>,
    /// Built when claims are first asked for, and kept while the events stay the same.
    pub(super) text_index: Arc<OnceLock<RunIndex>>,
    /// Unset if its analysis came from the store.
    pub(super) found: OnceLock<Arc<Found>>,
    pub parts: Parts,
    /// Its first claims, once they are asked for. Findings and the Claims tab both need them.
    pub claims: OnceLock<Arc<ClaimList>>,
    /// Whether it was analysed just now from the start or a checkpoint, and not merely carried on.
    pub is_newly_analysed: bool,
    /// What was hidden in it, if anything.
    pub redaction: Option<Arc<Redaction>>,
}

impl LoadedRun {
    /// The name under which a long run's analysis is stored.
    pub const ANALYSIS: &str = "analysis";

    pub(super) fn new(
        info: Arc<RunInfo>,
        UserData { settings, annotations, batches, execution, reviews }: UserData,
        analysis: Analysis,
        stored: StoredEvents,
        pages: (Arc<StoredPages>, i64),
    ) -> Self {
        Self {
            info,
            analysis,
            settings,
            annotations,
            batches,
            execution,
            reviews,
            stored,
            pages,
            whole: Arc::default(),
            text_index: Arc::default(),
            found: OnceLock::new(),
            parts: Parts::default(),
            claims: OnceLock::new(),
            is_newly_analysed: false,
            redaction: None,
        }
    }

    pub fn info(&self) -> &RunInfo {
        &self.info
    }

    pub fn shared_info(&self) -> Arc<RunInfo> {
        self.info.clone()
    }

    pub fn header(&self) -> &RunHeader {
        &self.info.header
    }

    /// What trials of one task share.
    pub fn task(&self) -> Option<String> {
        self.header().task_key(self.annotations.tags.as_deref().unwrap_or_default())
    }

    pub fn step_count(&self) -> usize {
        self.analysis.len()
    }

    /// All of its events. For a few of them, use [`Self::event`].
    pub fn events(&self) -> &[Event] {
        self.whole.get_or_init(|| self.stored.all())
    }

    /// One event. If it is a model call, it may lack its input.
    pub fn event(&self, step: usize) -> Option<&Event> {
        self.read_event(step, false)
    }

    pub fn event_with_input(&self, step: usize) -> Option<&Event> {
        self.read_event(step, true)
    }

    fn read_event(&self, step: usize, wants_input: bool) -> Option<&Event> {
        match self.whole.get() {
            Some(events) => events.get(step),
            None => (step < self.step_count()).then(|| self.stored.event(step, wants_input)),
        }
    }

    /// Calls `read` with the run as the rules see it. Its model calls have their inputs if
    /// `wants_inputs`.
    pub fn analysed<T>(&self, wants_inputs: bool, read: impl FnOnce(AnalysedRun<'_>) -> T) -> T {
        let stored = self.stored.reading(if wants_inputs { 0 } else { usize::MAX });
        let events = self.whole.get().map_or(stored.events(), Events::from);
        let (header, label) = (self.header(), self.annotations.outcome);
        read(AnalysedRun { header, events, analysis: &self.analysis, label })
    }

    /// How many of the first events are a parent's.
    pub fn inherited_events(&self) -> usize {
        let parent = self.header().parent.as_ref();
        parent.map_or(0, |parent| parent.inherited_events).min(self.step_count())
    }

    /// What the rules find, before claims are added.
    pub fn found(&self) -> &Found {
        self.found.get_or_init(|| {
            let _span = debug_span!("run_rules").entered();
            Arc::new(self.analysed(false, |run| Findings::default().found(run)))
        })
    }

    /// Whether it is so long that its claims are traced a part at a time.
    pub fn has_parts(&self) -> bool {
        ClaimParts::divides(self.step_count())
    }

    /// The claims that matter most.
    pub fn first_claims(&self) -> &ClaimList {
        self.claims.get_or_init(|| {
            let (_span, rewordings) =
                (debug_span!("find_claims").entered(), &self.reviews.rewordings);
            Arc::new(match self.has_parts() {
                true => self.analysed(true, |run| self.parts.claims.claims(run, rewordings)),
                false => self.provenance().with_rewordings(rewordings).claims(ClaimParts::LISTED),
            })
        })
    }

    /// It reads the whole run.
    pub fn provenance(&self) -> Provenance<'_> {
        let (events, analysis) = (self.events(), &self.analysis);
        let index = self.text_index.get_or_init(|| {
            debug_span!("index_text").in_scope(|| RunIndex::new(self.header(), events, analysis))
        });
        Provenance::new(index, events, analysis)
    }

    /// Whether the run succeeded, by the user's label if it has one.
    pub fn standing(&self) -> Standing {
        let (status, basis) = self.stored_status();
        status.standing(basis)
    }

    /// The status according to the store. Only the run's lock shows whether a `Running` run still
    /// has a process.
    pub fn stored_status(&self) -> (Status, OutcomeBasis) {
        let outcome = self.analysis.outcome();
        status_of(self.info(), &self.annotations, outcome.as_ref(), self.execution.as_ref())
    }

    /// Who an event belongs to: an agent, the user, or nobody.
    pub fn actor(&self, step: usize) -> Option<&str> {
        self.analysis.overview().lane_of(step)
    }

    /// Where the pages of a long run's analysis are, and the basis of that analysis.
    pub fn stored_pages(&self) -> Option<(&Arc<StoredPages>, i64)> {
        self.stored.is_long().then_some((&self.pages.0, self.pages.1))
    }

    /// A copy without the pages that views have read, if those are many.
    pub(super) fn lightened(&self) -> Option<Self> {
        let is_heavy = self.stored.holds_much() || self.pages.0.has_read_many();
        let mut run = (is_heavy && self.whole.get().is_none()).then(|| self.clone())?;
        run.analysis.release(EVENTS_KEPT);
        run.stored.release(self.step_count(), EVENTS_KEPT);
        Some(run)
    }

    /// The run without the secrets that `redaction` has learned, analysed anew.
    pub fn redacted(mut self, redaction: Redaction) -> Self {
        if redaction.is_empty() {
            return self;
        }
        let whole = Arc::unwrap_or_clone(self.whole).into_inner();
        let mut events = whole.unwrap_or_else(|| self.stored.all());
        let info = Arc::make_mut(&mut self.info);
        redaction.header(&mut info.header);
        redaction.events(&mut events);
        let Annotations { name, note, tags, evaluation, .. } = &mut self.annotations;
        let texts = [name, note, &mut info.source].into_iter().flatten();
        let texts = texts
            .chain(self.batches.names_mut())
            .chain(evaluation.iter_mut().flat_map(|it| it.texts_mut()));
        texts.chain(tags.iter_mut().flatten()).for_each(|text| redaction.string(text));
        Self {
            analysis: Analysis::new(&info.header, &events, &self.settings, self.analysis.prices()),
            whole: Arc::new(events.into()),
            text_index: Arc::default(),
            found: OnceLock::new(),
            parts: Parts::default(),
            claims: OnceLock::new(),
            redaction: Some(Arc::new(redaction)),
            ..self
        }
    }
}
