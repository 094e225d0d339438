//! Bisection: finds by forking the last snapshot from which a run can still be saved.
//!
//! It is an experiment whose plan grows. Whenever its forks have ended, the [`Search`] names the
//! next snapshot. The record is a value of the run, and is deleted with it.

mod plan;
mod results;
mod search;

use loopscope_store::Transaction;
use serde::Deserialize;
use ts_rs::TS;

pub use self::plan::{BisectPreview, BisectRequest};
pub use self::results::{BisectFork, BisectSnapshot, Bisection, ForkResult};
pub(super) use self::search::Search;
use self::search::Step;
use super::budget::Spend;
use super::plan::Cell;
use super::{Budget, ExperimentState, Experiments, Record, RunningExperiment, name_of};
use crate::runs::find;
use crate::{Error, ErrorKind, Result};

/// The run value that lists a run's bisections, oldest first.
const INDEX: &str = "bisections";

/// What to change before a bisection goes on. A finished one needs `samples` or `also`.
#[derive(Clone, Debug, Default, Deserialize, TS)]
#[serde(default, deny_unknown_fields)]
#[ts(optional_fields)]
pub struct BisectResume {
    /// What it sets replaces the whole budget.
    #[ts(as = "Option<Budget>", optional)]
    pub budget: Budget,
    pub samples: Option<usize>,
    /// Snapshots to try although the search has passed them over.
    #[ts(as = "Option<Vec<u32>>", optional)]
    pub also: Vec<u32>,
    /// Snapshots that cannot be judged, which the search is to go around.
    #[ts(as = "Option<Vec<u32>>", optional)]
    pub skip: Vec<u32>,
}

/// Plans, starts and stops bisections, and gives their results.
#[derive(Clone)]
pub struct Bisections {
    pub(crate) experiments: Experiments,
}

impl Bisections {
    /// Starts a bisection of `run`. The caller has shown its preview and been told to go on.
    pub async fn start(&self, run: &str, request: &BisectRequest) -> Result<RunningExperiment> {
        let (plan, preview) = self.plan(run, request).await?;
        if !preview.blockers.is_empty() {
            return Err(Error::usage(preview.blockers.join("\n")));
        }
        self.experiments.start_plan(plan, None).await
    }

    pub async fn resume(&self, id: &str, change: &BisectResume) -> Result<RunningExperiment> {
        change.budget.check()?;
        let (before, mut search) = (self.get(id).await?, self.record(id).await?.1);
        search.samples = plan::checked_samples(change.samples.unwrap_or(search.samples))?;
        let (from, to) = (search.from, search.to);
        if let Some(at) = change.also.iter().chain(&change.skip).find(|at| !search.covers(**at)) {
            return Err(Error::usage(format!("{at} is not among the snapshots {from} to {to}")));
        }
        search.skipped.retain(|at| !change.also.contains(at));
        search.added.extend(&change.also);
        search.skipped.extend(&change.skip);
        let is_done = search.next(&before.snapshots) == Step::Done;
        if is_done && before.state == ExperimentState::Finished {
            return Err(Error::usage(format!("the bisection `{id}` has no fork left to make"))
                .hint("Ask for more --samples, or for another snapshot with --also."));
        }
        let budget = change.budget.or(before.budget);
        let spent = Spend { usd: before.spent_usd, tokens: before.spent_tokens };
        if !is_done && budget.is_used_up(spent) {
            return Err(Error::usage("the bisection's budget is spent").hint("Give a larger one."));
        }
        let lock = self.experiments.scheduler_lock(id).await?;
        let reopen = |it: &mut Record| {
            (it.plan.budget, it.plan.search) = (budget, Some(search));
            (it.stop, it.reason) = (false, None);
        };
        self.experiments.change(id, reopen).await?;
        Ok(self.experiments.schedule(id.to_owned(), lock, None))
    }

    /// Cancels the forks in progress and starts no more, whichever process runs them.
    pub async fn stop(&self, id: &str) -> Result<()> {
        self.record(id).await?;
        self.experiments.stop(id).await
    }

    /// Forgets a bisection. Its forks stay.
    pub async fn delete(&self, id: &str) -> Result<()> {
        let (_, search) = self.record(id).await?;
        let _lock = self.experiments.scheduler_lock(id).await?;
        let mut store = self.experiments.store.write().await?;
        let run = find(&mut store, &search.run).await?;
        let mut ids: Vec<String> = store.run_value(&run, INDEX).await?.unwrap_or_default();
        ids.retain(|other| other != id);
        store.set_run_value(&run, INDEX, Some(&ids)).await?;
        store.set_run_value(&run, &name_of(id), None::<&Record>).await?;
        Ok(store.commit().await?)
    }

    /// The bisections of a run, newest first.
    pub async fn of_run(&self, run: &str) -> Result<Vec<Bisection>> {
        let mut store = self.experiments.store.read().await?;
        let run = find(&mut store, run).await?;
        let ids: Vec<String> = store.run_value(&run, INDEX).await?.unwrap_or_default();
        drop(store);
        let mut bisections = Vec::new();
        for id in ids.iter().rev() {
            bisections.push(self.get(id).await?);
        }
        Ok(bisections)
    }

    async fn record(&self, id: &str) -> Result<(Record, Search)> {
        let missing = || {
            Error::not_found(format!("there is no bisection `{id}`"))
                .hint("`loopscope bisect list RUN` lists those of a run.")
        };
        let record = match self.experiments.record(id).await {
            Err(error) if error.kind == ErrorKind::NotFound => return Err(missing()),
            record => record?,
        };
        let search = record.plan.search.clone().ok_or_else(missing)?;
        Ok((record, search))
    }

    /// The trials that come next, after adding any new ones to the plan. `Err` says why the search
    /// cannot go on.
    pub(super) async fn next_trials(
        &self,
        id: &str,
    ) -> Result<std::result::Result<Vec<usize>, String>> {
        let ((record, search), so_far) = (self.record(id).await?, self.get(id).await?);
        let (at, samples) = match search.next(&so_far.snapshots) {
            Step::Done => return Ok(Ok(Vec::new())),
            Step::Undecided(at) => return Ok(Err(results::why_undecided(at, &so_far))),
            Step::Sample { at, samples } => (at, samples),
        };
        let tried = so_far.snapshots.iter().find(|it| it.at == at);
        let mut trials = tried.map(|it| it.open_trials.clone()).unwrap_or_default();
        let planned = tried.map_or(0, |it| it.planned);
        if planned < samples {
            let executions = self.experiments.executions.reading_with(record.plan.reading);
            let request = search.fork_at(at);
            let preview = executions.preview_fork(&search.run, &request).await?;
            if let Some(blocker) = preview.blockers.first() {
                return Ok(Err(format!("Snapshot {at} cannot be forked: {}.", blocker.text)));
            }
            let cell = |sample: usize| {
                let mut request = request.clone();
                request.name = Some(format!("{} @{at} #{sample}", record.plan.name));
                let (parent, task) = (search.run.clone(), search.run.clone());
                Cell { parent, task, arm: 0, request, estimate: Spend::expected_of(&preview) }
            };
            let cells: Vec<Cell> = (planned + 1..=samples).map(cell).collect();
            trials.extend((record.plan.cells.len()..).take(cells.len()));
            self.experiments.change(id, |record| record.plan.cells.extend(cells)).await?;
        }
        Ok(Ok(trials))
    }
}

/// The store value that names the run which holds a bisection.
fn run_of(id: &str) -> String {
    format!("bisection:{id}")
}

pub(super) async fn read(store: &mut Transaction, id: &str) -> Result<Option<Record>> {
    let Some(run) = store.value::<String>(&run_of(id)).await? else { return Ok(None) };
    let Some(run) = store.run(&run).await? else { return Ok(None) };
    Ok(store.run_value(&run, &name_of(id)).await?)
}

pub(super) async fn write(store: &mut Transaction, run: &str, record: &Record) -> Result<()> {
    let run = find(store, run).await?;
    let mut ids: Vec<String> = store.run_value(&run, INDEX).await?.unwrap_or_default();
    if !ids.contains(&record.id) {
        ids.push(record.id.clone());
        store.set_run_value(&run, INDEX, Some(&ids)).await?;
        store.set_value(&run_of(&record.id), &run.id).await?;
    }
    Ok(store.set_run_value(&run, &name_of(&record.id), Some(record)).await?)
}
