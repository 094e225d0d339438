//! Opens runs, and keeps the last few open so that a run that grows is only carried on.

use std::sync::{Arc, Mutex, OnceLock};

use hashlink::LruCache;
use loopscope_analysis::{Analyser, Analysis, PageLost, PriceBook, Settings};
use loopscope_provenance::ClaimParts;
use loopscope_store::{RunInfo, SmallRun, Store, Transaction};
use loopscope_trace::Redaction;
use tokio::sync::Notify;
use tokio::task::spawn_blocking;
use tracing::Span;

use super::user_data::UserData;
use super::{LoadedRun, find};
use crate::config::ConfigFile;
use crate::index::{
    Follower, Inputs, Parts, ProgressReporter, Rows, StoredEvents, StoredPages, basis_of, decode,
};
use crate::sync::locked;
use crate::{Error, Result};

/// Enough for a comparison of six runs and the run that it was opened from.
const MOST_RUNS: usize = 8;
/// The run in use stays however large it is; this bounds the others that are held whole.
const MOST_EVENTS: usize = 250_000;
/// A page is lost if the run is rewritten while it is read. The last attempt trusts nothing that
/// was computed before.
const ATTEMPTS: u32 = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Need {
    /// Steps, rounds and totals, for which a long run's stored analysis is enough.
    Analysis,
    Findings,
}

#[derive(Default)]
struct OpenRun {
    run: Option<Arc<LoadedRun>>,
    follower: Option<Box<Follower>>,
}

/// Locked while its run is read, so that requests that come together read it once.
type Slot = Arc<tokio::sync::Mutex<OpenRun>>;

#[derive(Clone)]
pub(crate) struct RunReader {
    pub(crate) store: Store,
    pub(crate) config: ConfigFile,
    /// Settings that win over the stored ones.
    pub overrides: Settings,
    /// If set, each run is redacted as it is read.
    pub redaction: Option<Arc<Redaction>>,
    pub progress: ProgressReporter,
    pub page_opened: Arc<Notify>,
    /// Held while all runs' summaries are brought up to date, so that it is done once.
    pub summarising: Arc<tokio::sync::Mutex<()>>,
    open: Arc<Mutex<LruCache<String, Slot>>>,
}

impl RunReader {
    pub fn new(store: Store, config: ConfigFile) -> Self {
        Self {
            store,
            config,
            overrides: Settings::default(),
            redaction: None,
            progress: ProgressReporter::default(),
            page_opened: Arc::default(),
            summarising: Arc::default(),
            open: no_runs(),
        }
    }

    /// A reader in which `overrides` win over the stored settings.
    pub fn with_overrides(&self, overrides: Settings) -> Self {
        Self { overrides, open: no_runs(), ..self.clone() }
    }

    pub fn with_redaction(&self, redaction: Redaction) -> Self {
        Self { redaction: Some(Arc::new(redaction)), open: no_runs(), ..self.clone() }
    }

    pub(super) fn without_redaction(&self) -> Self {
        Self { redaction: None, open: no_runs(), ..self.clone() }
    }

    /// Whether what is computed from its runs may be stored for other readers.
    pub fn reads_as_stored(&self) -> bool {
        self.overrides == Settings::default() && self.redaction.is_none()
    }

    pub fn forget(&self, id: &str) {
        locked(&self.open).remove(id);
    }

    /// The run as it is stored now, all in memory.
    pub(crate) async fn load(&self, id: &str) -> Result<Arc<LoadedRun>> {
        self.work_on(id, Need::Analysis, true, read_whole).await
    }

    /// Like [`Self::load`], but for a pass over many runs, which must not push out those in use.
    pub(crate) async fn load_uncached(&self, id: &str) -> Result<Arc<LoadedRun>> {
        self.work_on(id, Need::Analysis, false, read_whole).await
    }

    /// Computes something from a whole run, on a thread where it holds up no other request.
    pub(crate) async fn view<T: Send + 'static>(
        &self,
        id: &str,
        compute: impl FnOnce(&LoadedRun) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let run = self.load(id).await?;
        spawn_blocking(move || compute(&run)).await?
    }

    /// Like [`Self::view`], but it reads only the parts of the run that `compute` looks at.
    pub(crate) async fn browse<T: Send + 'static>(
        &self,
        id: &str,
        compute: impl Fn(&LoadedRun) -> Result<T> + Send + Sync + 'static,
    ) -> Result<T> {
        self.work_on(id, Need::Analysis, true, move |run| compute(run)).await
    }

    /// Opens a run and gives it to `work` on a blocking thread. If the run is rewritten meanwhile,
    /// it does so again.
    pub(crate) async fn work_on<T: Send + 'static>(
        &self,
        id: &str,
        need: Need,
        keeps_open: bool,
        work: impl Fn(&Arc<LoadedRun>) -> Result<T> + Send + Sync + 'static,
    ) -> Result<T> {
        let (work, mut cause) = (Arc::new(work), String::new());
        for attempt in 0..ATTEMPTS {
            let opened = Box::pin(self.open(id, need, keeps_open, attempt)).await?;
            let work = work.clone();
            match spawn_blocking(move || opened.and_then(|run| PageLost::catch(|| work(&run))))
                .await?
            {
                Ok(result) => return result,
                Err(lost) => cause = lost.0,
            }
        }
        Err(Error::failed(format!("the run `{id}` cannot be read: {cause}")))
    }

    async fn open(
        &self,
        id: &str,
        need: Need,
        keeps_open: bool,
        attempt: u32,
    ) -> Result<std::result::Result<Arc<LoadedRun>, PageLost>> {
        let mut store = self.store.read().await?;
        let mut info = find(&mut store, id).await?;
        let slot = self.slot(&info, keeps_open);
        let mut open = match slot.try_lock() {
            Ok(open) => open,
            // Whoever holds it may need a connection, and may take long.
            Err(_) => {
                drop(store);
                let open = slot.lock().await;
                store = self.store.read().await?;
                info = find(&mut store, id).await?;
                open
            }
        };
        let config = self.config.read()?;
        let is_current = |run: &&Arc<LoadedRun>| {
            attempt == 0
                && run.info.revision >= info.revision
                && *run.analysis.prices() == config.prices
                && (need == Need::Analysis
                    || run.found.get().is_some()
                    || run.whole.get().is_some())
        };
        if let Some(run) = open.run.as_ref().filter(is_current) {
            let run = run.lightened().map_or_else(|| run.clone(), Arc::new);
            return Ok(Ok(open.run.insert(run).clone()));
        }
        let run = match &self.redaction {
            Some(blank) => {
                drop(store);
                Ok(self.read_redacted(&info.id, blank).await?)
            }
            None => self.read(store, info, &mut open, need, attempt).await?,
        };
        Ok(run.map(|run| open.run.insert(Arc::new(run)).clone()))
    }

    fn slot(&self, run: &RunInfo, keeps_open: bool) -> Slot {
        let mut slots = locked(&self.open);
        // A very long run that is still growing would otherwise be read again for each append.
        if !keeps_open && !ClaimParts::divides(run.event_count) {
            return slots.peek(&run.id).cloned().unwrap_or_default();
        }
        let (slot, mut held) = (slots.remove(&run.id).unwrap_or_default(), 0);
        for mut other in slots.iter().rev().filter_map(|(_, other)| other.try_lock().ok()) {
            held += other.run.as_ref().and_then(|it| it.whole.get()).map_or(0, Vec::len);
            other.run.take_if(|it| held > MOST_EVENTS && it.whole.get().is_some());
        }
        slots.insert(run.id.clone(), slot.clone());
        slot
    }

    /// Those of these runs that are small enough to be read together.
    pub(crate) async fn read_small(&self, ids: &[String]) -> Result<Vec<SmallRun>> {
        Ok(self.store.read().await?.small_runs(ids, UserData::NAMES).await?)
    }

    /// It reads nothing from the store, but is to be called on a blocking thread.
    pub(crate) fn open_small(&self, run: SmallRun, prices: &PriceBook) -> Result<LoadedRun> {
        let (user, info) =
            (UserData::of(&run.info, &run.values, &self.overrides)?, Arc::new(run.info));
        let inputs = self.inputs(&info, &user, prices.clone());
        let mut stored =
            StoredEvents::of_segment(&self.store, info.clone(), run.segment, run.events);
        let mut follower = Follower::new(&inputs, StoredPages::new(&self.store, info.clone()));
        let found = Arc::new(follower.catch_up(&inputs, &mut stored, 0)).into();
        let (analysis, pages) = (follower.analysis().clone(), (follower.pages, inputs.basis));
        Ok(LoadedRun { found, ..LoadedRun::new(info, user, analysis, stored, pages) })
    }

    fn inputs(&self, run: &Arc<RunInfo>, user: &UserData, prices: PriceBook) -> Inputs {
        let (settings, rewordings) = (user.settings.clone(), user.reviews.rewordings.clone());
        Inputs {
            basis: basis_of(&(Analyser::basis(&run.header, &settings, &prices), &rewordings)),
            run: run.clone(),
            label: user.annotations.outcome,
            store: self.reads_as_stored().then(|| self.store.clone()),
            trusts_checkpoint: true,
            progress: self.progress.clone(),
            settings,
            prices,
            rewordings,
        }
    }

    #[tracing::instrument(level = "debug", name = "load_run", skip_all, fields(events))]
    async fn read(
        &self,
        mut store: Transaction,
        info: RunInfo,
        open: &mut OpenRun,
        need: Need,
        attempt: u32,
    ) -> Result<std::result::Result<LoadedRun, PageLost>> {
        Span::current().record("events", info.event_count);
        let (info, prices) = (Arc::new(info), self.config.read()?.prices.clone());
        let values = store.values_for(&info, UserData::NAMES).await?;
        let user = UserData::of(&info, &values, &self.overrides)?;
        let inputs = Inputs {
            trusts_checkpoint: attempt + 1 < ATTEMPTS,
            ..self.inputs(&info, &user, prices)
        };
        let basis = inputs.basis;
        let earlier = open.run.take().filter(|run| run.info.created_at == info.created_at);
        let earlier_events = earlier.as_ref().map(|run| &run.stored);
        let mut stored =
            StoredEvents::new((&self.store, &mut store), info.clone(), earlier_events).await?;
        let follower =
            open.follower.take().filter(|it| it.basis == inputs.basis && inputs.trusts_checkpoint);
        let unchanged = match &follower {
            Some(it) => store.unchanged_since(&info, it.revision).await?.min(it.len()),
            None => 0,
        };
        // Another run may have taken the id, and the pages belong to the run.
        let follower = follower.filter(|_| unchanged > 0);
        let pages = follower.as_ref().map(|it| it.pages.clone());
        let pages = pages.unwrap_or_else(|| StoredPages::new(&self.store, info.clone()));
        let is_same = |run: &Arc<LoadedRun>| {
            unchanged == info.event_count
                && run.step_count() == unchanged
                && run.header() == &info.header
        };
        let (whole, text_index) = earlier
            .filter(is_same)
            .map(|it| (it.whole.clone(), it.text_index.clone()))
            .unwrap_or_default();
        let is_newly_analysed = follower.is_none();
        let may_be_stored =
            is_newly_analysed && need == Need::Analysis && stored.is_long() && attempt < 2;
        let analysis = match may_be_stored {
            true => stored_analysis(&mut store, &inputs, &pages).await?,
            false => None,
        };
        let (analysis, found, parts) = match analysis {
            Some(analysis) => (analysis, OnceLock::new(), Parts::default()),
            None => {
                stored.read_ahead(&mut store, unchanged, attempt > 0).await?;
                drop(store);
                let mut follower =
                    follower.unwrap_or_else(|| Follower::new(&inputs, pages.clone()).into());
                let span = Span::current();
                let catch_up = move || {
                    let found =
                        span.in_scope(|| follower.catch_up(&inputs, &mut stored, unchanged));
                    (follower, stored, found)
                };
                let (follower, events, found) =
                    match spawn_blocking(|| PageLost::catch(catch_up)).await? {
                        Ok(caught_up) => caught_up,
                        Err(lost) => return Ok(Err(lost)),
                    };
                stored = events;
                let follower = open.follower.insert(follower);
                (follower.analysis().clone(), Arc::new(found).into(), follower.parts().clone())
            }
        };
        let run = LoadedRun {
            is_newly_analysed: is_newly_analysed && found.get().is_some(),
            whole,
            text_index,
            found,
            parts,
            ..LoadedRun::new(info, user, analysis, stored, (pages, basis))
        };
        if may_be_stored && run.is_newly_analysed && self.reads_as_stored() {
            let mut rows = Rows::new(run.shared_info(), None);
            rows.add_analysis(&run);
            Rows::store(&self.store, &[rows]).await;
        }
        Ok(Ok(run))
    }
}

fn no_runs() -> Arc<Mutex<LruCache<String, Slot>>> {
    Arc::new(LruCache::new(MOST_RUNS).into())
}

/// Reads all that is not in memory yet, so that the run can be used without blocking.
fn read_whole(run: &Arc<LoadedRun>) -> Result<Arc<LoadedRun>> {
    run.analysis.load();
    run.events();
    Ok(run.clone())
}

/// The analysis in the store, if the run's events are still the ones that it was made from.
async fn stored_analysis(
    store: &mut Transaction,
    inputs: &Inputs,
    pages: &Arc<StoredPages>,
) -> Result<Option<Analysis>> {
    let Inputs { run, basis, .. } = inputs;
    let Some((revision, data)) = store.earlier_result(run, LoadedRun::ANALYSIS, *basis).await?
    else {
        return Ok(None);
    };
    let unchanged = store.unchanged_since(run, revision).await?;
    let is_current = |it: &Analysis| it.len() == run.event_count && unchanged >= run.event_count;
    Ok(decode::<Analysis>(data).filter(is_current).map(|mut analysis| {
        analysis.set_prices(&inputs.prices);
        pages.hold(&mut analysis);
        analysis
    }))
}
