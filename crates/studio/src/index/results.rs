//! Results for runs, taken from the store where they are current and computed where they are not.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::{StreamExt, stream};
use loopscope_store::{DerivedRow, RunInfo, SmallRun, Store};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::task::spawn_blocking;

use super::{StoredPages, decode, encode, results_basis};
use crate::runs::{LoadedRun, Need, RunReader};
use crate::{ErrorKind, Result};

const RUNS_AT_ONCE: usize = 2;
/// This many runs are looked at together, and the small ones among them are read together.
const RUNS_PER_GROUP: usize = 256;
/// Results are stored this often, so that work that is cut short is not wasted.
const STORE_EVERY: Duration = Duration::from_millis(500);

/// Something that is computed from a run, and stored until the run or the rules change.
pub(crate) trait Derived: Serialize + DeserializeOwned + Send + 'static {
    const NAME: &'static str;
    const NEEDS: Need;

    /// It may block.
    fn of(run: &LoadedRun) -> Self;

    /// Adds other results that are cheap to compute along with this one.
    fn add_others(_run: &LoadedRun, _rows: &mut Rows) {}
}

/// What is to be stored for one run.
pub(crate) struct Rows {
    run: Arc<RunInfo>,
    pages: Option<Arc<StoredPages>>,
    rows: Vec<DerivedRow>,
}

impl Rows {
    pub fn new(run: Arc<RunInfo>, pages: Option<Arc<StoredPages>>) -> Self {
        Self { run, pages, rows: Vec::new() }
    }

    pub fn add(&mut self, row: Result<DerivedRow>) {
        self.rows
            .extend(row.inspect_err(|error| tracing::warn!("a result is not kept: {error}")).ok());
    }

    pub fn add_result<T: Derived>(&mut self, run: &LoadedRun, result: &T) {
        let (revision, basis) = (self.run.revision, results_basis(run.analysis.prices()));
        self.add(encode(result).map(|data| DerivedRow {
            name: T::NAME,
            revision,
            basis,
            pages: None,
            data,
        }));
    }

    /// Adds the analysis of a long run, by which it is opened without reading its events.
    pub fn add_analysis(&mut self, run: &LoadedRun) {
        let Some((pages, basis)) = run.stored_pages() else { return };
        let (name, revision) = (LoadedRun::ANALYSIS, self.run.revision);
        let ids = Some(run.analysis.clone().saved_pages());
        self.add(encode(&run.analysis).map(|data| DerivedRow {
            name,
            revision,
            basis,
            pages: ids,
            data,
        }));
        self.pages = Some(pages.clone());
    }

    /// A full disk must not stop the user from looking at runs, and deleting some. So this only
    /// says whether it worked.
    pub async fn store(store: &Store, all: &[Self]) -> bool {
        let write = async {
            let (mut store, mut written) = (store.write().await?, Vec::new());
            for pages in all.iter().filter_map(|rows| rows.pages.as_ref()) {
                written.push((pages, pages.write(&mut store).await?));
            }
            let rows = all.iter().flat_map(|it| it.rows.iter().map(|row| (&*it.run, row)));
            let rows: Vec<_> = rows.collect();
            store.put_results(&rows).await?;
            store.commit().await?;
            written.iter().for_each(|(pages, ids)| pages.stored(ids));
            Result::Ok(())
        };
        all.is_empty()
            || write
                .await
                .inspect_err(|error| tracing::debug!("results were not kept: {error}"))
                .is_ok()
    }
}

impl RunReader {
    /// The result for one run, by its id or an alias.
    pub(crate) async fn result<T: Derived>(&self, id: &str) -> Result<T> {
        let id = crate::runs::find(&mut self.store.read().await?, id).await?.id;
        let (mut results, _) = self.results_of::<T>(std::slice::from_ref(&id), None, true).await?;
        results.remove(&id).ok_or_else(|| crate::runs::no_such_run(&id))
    }

    /// The results for those of these runs that exist, by id, and how many runs were left unread
    /// at `deadline`.
    pub(crate) async fn results<T: Derived>(
        &self,
        ids: &[String],
        deadline: Option<Instant>,
    ) -> Result<(HashMap<String, T>, usize)> {
        self.results_of(ids, deadline, false).await
    }

    async fn results_of<T: Derived>(
        &self,
        ids: &[String],
        mut deadline: Option<Instant>,
        keeps_open: bool,
    ) -> Result<(HashMap<String, T>, usize)> {
        let basis = results_basis(&self.config.read()?.prices);
        let (mut results, mut missing) = (HashMap::new(), HashMap::new());
        for row in self.store.read().await?.current_results(T::NAME, basis, ids).await? {
            match row.data.filter(|_| self.reads_as_stored()).and_then(decode) {
                Some(result) => _ = results.insert(row.id, result),
                None => _ = missing.insert(row.id, ()),
            }
        }
        let missing: Vec<_> =
            ids.iter().filter(|id| missing.remove(*id).is_some()).cloned().collect();
        let (count, mut done) = (missing.len(), 0);
        let mut task = (count > 1).then(|| self.progress.runs(count));
        let groups = Vec::from_iter(missing.chunks(RUNS_PER_GROUP).map(<[String]>::to_vec));
        let reader = self.clone();
        let jobs =
            stream::iter(groups).then(move |ids| reader.clone().jobs(ids)).flat_map(stream::iter);
        let reader = self.clone();
        let compute = move |job| tokio::spawn(reader.clone().compute::<T>(job, keeps_open));
        let mut computed = jobs.map(compute).buffered(RUNS_AT_ONCE).boxed();
        let (mut unstored, mut stored_at) = (Vec::new(), Instant::now());
        while let Some(next) = computed.next().await {
            for computed in next?? {
                done += 1;
                let Some(Computed { id, result, rows }) = computed else { continue };
                results.insert(id, result);
                unstored.extend(rows);
            }
            task.iter_mut().for_each(|task| task.reach(done));
            let is_late = deadline.is_some_and(|deadline| Instant::now() >= deadline);
            if is_late || done == count || stored_at.elapsed() >= STORE_EVERY {
                // If nothing can be kept, a later request could not carry on.
                let is_kept = Rows::store(&self.store, &std::mem::take(&mut unstored)).await;
                deadline.take_if(|_| !is_kept || !self.reads_as_stored());
                stored_at = Instant::now();
            }
            if is_late && deadline.is_some() {
                break;
            }
        }
        Ok((results, count - done))
    }

    async fn jobs(self, mut ids: Vec<String>) -> Vec<Job> {
        let mut small = Vec::new();
        // If they cannot be read together, reading them one by one names the one that is at fault.
        if ids.len() > 1 && self.redaction.is_none() {
            small = self
                .read_small(&ids)
                .await
                .inspect_err(|error| tracing::warn!("{error}"))
                .unwrap_or_default();
        }
        ids.retain(|id| small.iter().all(|run| run.info.id != *id));
        let together = (!small.is_empty()).then_some(Job::Small(small));
        together.into_iter().chain(ids.into_iter().map(Job::One)).collect()
    }

    /// `None` stands for a run that was deleted meanwhile.
    async fn compute<T: Derived>(
        self,
        job: Job,
        keeps_open: bool,
    ) -> Result<Vec<Option<Computed<T>>>> {
        let is_stored = self.reads_as_stored();
        let compute = move |run: &LoadedRun| {
            let result = T::of(run);
            let rows = is_stored.then(|| {
                let mut rows = Rows::new(run.shared_info(), None);
                rows.add_result(run, &result);
                T::add_others(run, &mut rows);
                rows
            });
            Ok(Some(Computed { id: run.info().id.clone(), result, rows }))
        };
        match job {
            Job::One(id) => {
                match self.work_on(&id, T::NEEDS, keeps_open, move |run| compute(run)).await {
                    Err(error) if error.kind == ErrorKind::NotFound => Ok(vec![None]),
                    computed => Ok(vec![computed?]),
                }
            }
            Job::Small(runs) => {
                let prices = self.config.read()?.prices.clone();
                let each = move |run| compute(&self.open_small(run, &prices)?);
                spawn_blocking(move || runs.into_iter().map(each).collect()).await?
            }
        }
    }
}

enum Job {
    One(String),
    Small(Vec<SmallRun>),
}

struct Computed<T> {
    id: String,
    result: T,
    rows: Option<Rows>,
}
