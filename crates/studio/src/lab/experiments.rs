//! Live experiments: runs × arms × samples as forks, under one budget.
//!
//! An experiment is a record in the store, which names each fork before that starts. Whoever holds
//! its lock runs it; any process may read it, stop it, or resume it once the lock is free.

mod bisect;
mod budget;
mod parents;
mod plan;
mod request;
mod results;
mod samples;
mod scheduler;
mod setup;

use loopscope_store::{Home, Store, Transaction};
use loopscope_trace::Timestamp;
use serde::{Deserialize, Serialize};

pub use self::bisect::{
    BisectFork, BisectPreview, BisectRequest, BisectResume, BisectSnapshot, Bisection, Bisections,
    ForkResult,
};
pub use self::budget::Budget;
use self::budget::Spend;
pub use self::plan::ExperimentPreview;
use self::plan::Plan;
pub use self::request::{Arm, ExperimentRequest, ForkPoint, Moment};
pub use self::results::{ArmResult, Experiment, ExperimentState, ExperimentTrial, TrialState};
pub use self::samples::{RunningSamples, Samples, SamplesRequest, StartedSample, Tally};
use self::scheduler::Observer;
pub use self::scheduler::RunningExperiment;
pub use self::setup::ExperimentRun;
use crate::config::ConfigFile;
use crate::execute::Executions;
use crate::lab::Lab;
use crate::runs::Summaries;
use crate::{Error, Result};

/// The ids of all experiments, oldest first.
const INDEX: &str = "experiments";

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Record {
    id: String,
    created_micros: i64,
    /// When its scheduler last ended.
    stopped_micros: Option<i64>,
    plan: Plan,
    attempts: Vec<Attempt>,
    /// Asks the scheduler to stop.
    stop: bool,
    /// Why it last stopped with trials left.
    reason: Option<String>,
}

/// One fork. A trial whose fork did not finish gets another when the experiment is resumed.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Attempt {
    trial: usize,
    run: String,
    /// The budget or an error ended it, so it says nothing about its arm.
    was_cut: bool,
    /// Kept here too, since deleting a fork gives no money back.
    spent: Option<Spend>,
    /// Likewise, so that a bisection keeps its result when its forks are deleted.
    result: Option<ForkResult>,
}

/// The name of an experiment's record, and of its scheduler's lock.
fn name_of(id: &str) -> String {
    format!("experiment:{id}")
}

async fn read(store: &mut Transaction, id: &str) -> Result<Record> {
    if let Some(record) = store.value::<Option<Record>>(&name_of(id)).await?.flatten() {
        return Ok(record);
    }
    bisect::read(store, id).await?.ok_or_else(|| {
        Error::not_found(format!("there is no experiment `{id}`"))
            .hint("`loopscope experiment list` lists them.")
    })
}

async fn write(store: &mut Transaction, record: &Record) -> Result<()> {
    match &record.plan.search {
        Some(search) => bisect::write(store, &search.run, record).await,
        None => Ok(store.set_value(&name_of(&record.id), record).await?),
    }
}

/// Plans, starts and stops experiments, and gives their results.
#[derive(Clone)]
pub struct Experiments {
    pub(crate) home: Home,
    pub(crate) store: Store,
    pub(crate) config: ConfigFile,
    pub(crate) summaries: Summaries,
    pub(crate) lab: Lab,
    pub(crate) executions: Executions,
}

impl Experiments {
    /// What an experiment would do and cost. Nothing is sent or stored.
    pub async fn preview(&self, request: &ExperimentRequest) -> Result<ExperimentPreview> {
        Ok(self.plan(request).await?.1)
    }

    /// Starts an experiment. The caller has shown its preview and been told to go on.
    pub async fn start(&self, request: &ExperimentRequest) -> Result<RunningExperiment> {
        let (plan, preview) = self.plan(request).await?;
        if !preview.blockers.is_empty() {
            return Err(Error::usage(preview.blockers.join("\n")));
        }
        self.start_plan(plan, None).await
    }

    /// Stores any plan over forks as an experiment, and hands it to a scheduler.
    async fn start_plan(
        &self,
        plan: Plan,
        observer: Option<Observer>,
    ) -> Result<RunningExperiment> {
        let id = crate::execute::new_run_id()?;
        let lock = self.scheduler_lock(&id).await?;
        let created_micros = Timestamp::from(std::time::SystemTime::now()).micros();
        let record = Record {
            id,
            created_micros,
            stopped_micros: None,
            plan,
            attempts: Vec::new(),
            stop: false,
            reason: None,
        };
        let mut store = self.store.write().await?;
        if record.plan.search.is_none() {
            let mut ids: Vec<String> = store.value(INDEX).await?.unwrap_or_default();
            ids.push(record.id.clone());
            store.set_value(INDEX, &ids).await?;
        }
        write(&mut store, &record).await?;
        store.commit().await?;
        Ok(self.schedule(record.id, lock, observer))
    }

    /// Does the trials that are left. What `budget` sets replaces the experiment's whole budget.
    pub async fn resume(&self, id: &str, budget: Budget) -> Result<RunningExperiment> {
        budget.check()?;
        let before = self.get(id).await?;
        if before.state == ExperimentState::Finished {
            return Err(Error::usage(format!("the experiment `{id}` has no trial left")));
        }
        let budget = budget.or(before.budget);
        if budget.is_used_up(Spend { usd: before.spent_usd, tokens: before.spent_tokens }) {
            return Err(Error::usage("the experiment's budget is spent").hint("Give a larger one."));
        }
        let lock = self.scheduler_lock(id).await?;
        let reopen = |it: &mut Record| (it.plan.budget, it.stop, it.reason) = (budget, false, None);
        self.change(id, reopen).await?;
        Ok(self.schedule(id.to_owned(), lock, None))
    }

    /// Cancels the trials in progress and starts no more, whichever process runs them.
    pub async fn stop(&self, id: &str) -> Result<()> {
        self.change(id, |record| record.stop = true).await
    }

    /// Forgets an experiment. Its forks stay.
    pub async fn delete(&self, id: &str) -> Result<()> {
        self.get(id).await?;
        let _lock = self.scheduler_lock(id).await?;
        let mut store = self.store.write().await?;
        let mut ids: Vec<String> = store.value(INDEX).await?.unwrap_or_default();
        ids.retain(|other| other != id);
        store.set_value(INDEX, &ids).await?;
        store.set_value(&name_of(id), &None::<Record>).await?;
        Ok(store.commit().await?)
    }

    /// Every experiment, newest first, without its list of trials.
    pub async fn all(&self) -> Result<Vec<Experiment>> {
        let ids: Vec<String> = self.store.read().await?.value(INDEX).await?.unwrap_or_default();
        let mut experiments = Vec::new();
        for id in ids.iter().rev() {
            experiments.push(Experiment { trials: Vec::new(), ..self.get(id).await? });
        }
        Ok(experiments)
    }

    async fn record(&self, id: &str) -> Result<Record> {
        read(&mut self.store.read().await?, id).await
    }

    async fn change(&self, id: &str, change: impl FnOnce(&mut Record)) -> Result<()> {
        let mut store = self.store.write().await?;
        let mut record = read(&mut store, id).await?;
        change(&mut record);
        write(&mut store, &record).await?;
        Ok(store.commit().await?)
    }
}
