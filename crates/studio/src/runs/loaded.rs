//! Runs in memory with their analysis, kept while they are being looked at.

use std::sync::{Arc, Mutex, OnceLock, mpsc};

use hashlink::LruCache;
use loopscope_analysis::{AnalysedRun, Analysis, Findings, PriceBook, Settings, Standing};
use loopscope_provenance::{ClaimList, Provenance, RunIndex};
use loopscope_store::{RunInfo, Store, StoredRun, Transaction};
use loopscope_trace::{ContentHash, Event, OutcomeBasis, Redaction, RunHeader};
use tokio::task::spawn_blocking;
use tracing::{Span, debug_span};

use super::status::status_of;
use super::user_data::settings_of;
use super::{Annotations, Execution, Status, find};
use crate::Result;
use crate::config::ConfigFile;
use crate::sync::locked;

/// Enough for a comparison of six runs and the run that it was opened from.
const MOST_RUNS: usize = 8;
/// The run in use stays however large it is; this bounds the others.
const MOST_EVENTS: usize = 250_000;
const MOST_RESTARTS: u32 = 2;

#[derive(Clone)]
pub(crate) struct LoadedRun {
    stored: StoredRun,
    pub analysis: Analysis,
    pub settings: Settings,
    pub annotations: Annotations,
    pub execution: Option<Execution>,
    pub prices_hash: ContentHash,
    /// Its first claims, once they are asked for. Findings and the Claims tab both need them.
    pub claims: OnceLock<ClaimList>,
    /// Built when claims are first asked for, and kept while the events stay the same.
    index: Arc<OnceLock<RunIndex>>,
    /// The rules' state, which is reused if the run only grows.
    findings: Arc<Mutex<Findings>>,
    pub(super) summary: OnceLock<Arc<super::Summary>>,
    /// What was hidden in it, if anything.
    pub redaction: Option<Arc<Redaction>>,
}

impl LoadedRun {
    pub fn info(&self) -> &RunInfo {
        &self.stored.info
    }

    pub fn header(&self) -> &RunHeader {
        &self.stored.info.header
    }

    pub fn events(&self) -> &[Event] {
        &self.stored.events
    }

    /// How many of the first events are a parent's.
    pub fn inherited_events(&self) -> usize {
        let parent = self.header().parent.as_ref();
        parent.map_or(0, |parent| parent.inherited_events).min(self.events().len())
    }

    /// Calls `read` with the rules' state and the run that they read.
    pub fn with_findings<T>(&self, read: impl FnOnce(&mut Findings, AnalysedRun<'_>) -> T) -> T {
        let (header, events, label) = (self.header(), self.events(), self.annotations.outcome);
        let _span = debug_span!("run_rules").entered();
        read(
            &mut locked(&self.findings),
            AnalysedRun { header, events, analysis: &self.analysis, label },
        )
    }

    pub fn provenance(&self) -> Provenance<'_> {
        let (events, analysis) = (self.events(), &self.analysis);
        let index = self.index.get_or_init(|| {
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
        self.analysis.agent_of(step).or(self.events().get(step)?.agent.as_deref())
    }

    /// The run without the secrets that `redaction` has learned, analysed anew.
    pub fn redacted(mut self, redaction: Redaction, prices: &PriceBook) -> Self {
        if redaction.is_empty() {
            return self;
        }
        let StoredRun { info, events, .. } = &mut self.stored;
        redaction.header(&mut info.header);
        redaction.events(events);
        let Annotations { name, note, tags, .. } = &mut self.annotations;
        let texts = [name, note, &mut info.source].into_iter().flatten();
        texts.chain(tags.iter_mut().flatten()).for_each(|text| redaction.string(text));
        Self {
            analysis: Analysis::new(&info.header, events, &self.settings, prices),
            claims: OnceLock::new(),
            index: Arc::default(),
            findings: Arc::default(),
            summary: OnceLock::new(),
            redaction: Some(Arc::new(redaction)),
            ..self
        }
    }
}

/// Locked while its run is read, so that requests that come together read it once.
type Slot = Arc<tokio::sync::Mutex<Option<Arc<LoadedRun>>>>;

/// The runs last used, by id, each with its number of events.
struct LoadedRuns(Mutex<LruCache<String, (usize, Slot)>>);

impl Default for LoadedRuns {
    fn default() -> Self {
        Self(LruCache::new(MOST_RUNS).into())
    }
}

impl LoadedRuns {
    fn slot(&self, run: &RunInfo) -> Slot {
        let mut slots = locked(&self.0);
        let (_, slot) = slots.remove(&run.id).unwrap_or_default();
        while slots.iter().map(|(_, (events, _))| events).sum::<usize>() > MOST_EVENTS {
            slots.remove_lru();
        }
        slots.insert(run.id.clone(), (run.event_count, slot.clone()));
        slot
    }
}

/// Reads runs from the store and analyses them, keeping the last few in memory.
#[derive(Clone)]
pub(crate) struct RunReader {
    pub(crate) store: Store,
    pub(crate) config: ConfigFile,
    /// Settings that win over the stored ones.
    pub overrides: Settings,
    /// If set, each run is redacted as it is read.
    pub redaction: Option<Arc<Redaction>>,
    cache: Arc<LoadedRuns>,
}

impl RunReader {
    pub fn new(store: Store, config: ConfigFile) -> Self {
        Self {
            store,
            config,
            overrides: Settings::default(),
            redaction: None,
            cache: Arc::default(),
        }
    }

    /// A reader in which `overrides` win over the stored settings.
    pub fn with_overrides(&self, overrides: Settings) -> Self {
        Self { overrides, cache: Arc::default(), ..self.clone() }
    }

    pub fn with_redaction(&self, redaction: Redaction) -> Self {
        Self { redaction: Some(Arc::new(redaction)), cache: Arc::default(), ..self.clone() }
    }

    /// Whether what is computed from its runs may be stored for other readers.
    pub fn reads_as_stored(&self) -> bool {
        self.overrides == Settings::default() && self.redaction.is_none()
    }

    pub fn forget(&self, id: &str) {
        locked(&self.cache.0).remove(id);
    }

    /// The run as it is stored now. Of a run that has grown, only the new events are read.
    pub(crate) async fn load(&self, id: &str) -> Result<Arc<LoadedRun>> {
        let info = find(&mut self.store.read().await?, id).await?;
        let prices_hash = self.config.read()?.prices_hash;
        let slot = self.cache.slot(&info);
        let mut slot = slot.lock().await;
        let is_current = |run: &&Arc<LoadedRun>| {
            run.info().revision >= info.revision && run.prices_hash == prices_hash
        };
        if let Some(run) = slot.as_ref().filter(is_current) {
            return Ok(run.clone());
        }
        // A request may still be using the old run, and a copy costs far less than reading it again.
        let old = match slot.take() {
            Some(old) => Some(spawn_blocking(|| Arc::unwrap_or_clone(old)).await?),
            None => None,
        };
        Ok(slot.insert(Arc::new(self.read_run(&info.id, old).await?)).clone())
    }

    /// Like [`Self::load`], but for a pass over many runs, which must not push out those in use.
    pub(crate) async fn load_uncached(&self, id: &str) -> Result<Arc<LoadedRun>> {
        if locked(&self.cache.0).contains_key(id) {
            return self.load(id).await;
        }
        Ok(Arc::new(self.read_run(id, None).await?))
    }

    /// Computes something from a run, on a thread where it holds up no other request.
    pub(crate) async fn view<T: Send + 'static>(
        &self,
        id: &str,
        compute: impl FnOnce(&LoadedRun) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let run = self.load(id).await?;
        spawn_blocking(move || compute(&run)).await?
    }

    async fn read_run(&self, id: &str, old: Option<LoadedRun>) -> Result<LoadedRun> {
        match &self.redaction {
            Some(blank) => Box::pin(self.read_redacted(id, blank)).await,
            None => self.read_stored(id, old).await,
        }
    }

    #[tracing::instrument(level = "debug", name = "load_run", skip_all, fields(events))]
    pub(crate) async fn read_stored(&self, id: &str, old: Option<LoadedRun>) -> Result<LoadedRun> {
        let config = self.config.read()?;
        let mut store = self.store.read().await?;
        let info = find(&mut store, id).await?;
        Span::current().record("events", info.event_count);
        let settings = settings_of(&mut store, &info, &self.overrides).await?;
        let annotations = store.run_value(&info, Annotations::NAME).await?.unwrap_or_default();
        let execution = store.run_value(&info, Execution::NAME).await?;
        let summary = self.stored_summary(&mut store, &info).await?;
        let blank = Analysis::new(&info.header, &[], &settings, &config.prices);
        let (mut findings, mut index) = (Findings::default(), Arc::default());
        let (stored, mut analysis) =
            match old.filter(|old| old.info().created_at == info.created_at) {
                Some(mut old) => {
                    let read_alike = (old.header(), &old.settings, old.prices_hash)
                        == (&info.header, &settings, config.prices_hash);
                    let unchanged = store.refresh_run(&mut old.stored, info).await?;
                    let only_grew = read_alike && unchanged == old.analysis.len();
                    // A request may still be reading the shorter run with the old state.
                    if let Some(gathered) = old.findings.try_lock().ok().filter(|_| only_grew) {
                        findings = gathered.clone();
                    }
                    if only_grew && unchanged == old.stored.events.len() {
                        index = old.index;
                    }
                    (old.stored, if only_grew { old.analysis } else { blank })
                }
                None => read_and_analyse(&mut store, info, blank).await?,
            };
        drop(store);
        let finish = move |analysis, stored| LoadedRun {
            stored,
            analysis,
            settings,
            annotations,
            execution,
            prices_hash: config.prices_hash,
            claims: OnceLock::new(),
            index,
            findings: Arc::new(findings.into()),
            summary: summary.map(OnceLock::from).unwrap_or_default(),
            redaction: None,
        };
        if analysis.len() == stored.events.len() {
            return Ok(finish(analysis, stored));
        }
        let span = debug_span!("analyse");
        let catch_up = move || {
            span.in_scope(|| analysis.extend(&stored.events));
            finish(analysis, stored)
        };
        Ok(spawn_blocking(catch_up).await?)
    }
}

/// Analyses each batch of events while the next is read. After `MOST_RESTARTS` restarts it leaves
/// the rest to the caller, since restarting for every batch would take quadratic time.
async fn read_and_analyse(
    store: &mut Transaction,
    info: RunInfo,
    mut analysis: Analysis,
) -> Result<(StoredRun, Analysis)> {
    let (sender, batches) = mpsc::channel::<Vec<Event>>();
    let mut events = Vec::with_capacity(info.event_count);
    let span = debug_span!("analyse");
    let analysed = spawn_blocking(move || {
        let _entered = span.entered();
        let mut restarts = 0;
        for mut batch in batches {
            events.append(&mut batch);
            restarts += u32::from(restarts < MOST_RESTARTS && analysis.extend(&events));
        }
        (events, analysis)
    });
    let mut stored = store.stream_run(info, move |batch| _ = sender.send(batch)).await?;
    let (events, analysis) = analysed.await?;
    stored.events = events;
    Ok((stored, analysis))
}

#[cfg(test)]
mod tests {
    use crate::Studio;

    #[tokio::test]
    async fn a_run_grows_while_an_earlier_request_still_reads_it() {
        let folder = tempfile::tempdir().unwrap();
        let studio = Studio::open(folder.path()).await.unwrap();
        let call = |round: u32| {
            format!(r#"{{"type": "model_call", "round": {round}, "input": "go", "output": "ok"}}"#)
        };
        let header = r#"{"type": "run", "id": "live"}"#;
        let short = format!("{header}\n{}\n", call(1));
        let long = format!("{short}{}\n", call(2));
        studio.importer().import_bytes("live", short.into()).await.unwrap();
        let earlier = studio.reader().load("live").await.unwrap();
        studio.importer().import_bytes("live", long.into()).await.unwrap();
        let later = studio.reader().load("live").await.unwrap();
        assert_eq!((earlier.analysis.rounds().len(), later.analysis.rounds().len()), (1, 2));
        // The very same message, which reading the run again would have made anew.
        let [old, new] = [&earlier, &later].map(|run| {
            let output = run.events().iter().find_map(|event| event.model_call()?.output.as_ref());
            std::ptr::from_ref(&**output.unwrap())
        });
        assert_eq!(old, new);
    }
}
