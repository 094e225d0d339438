//! Doing an experiment's trials, a few at a time, until they or the budget run out.
//!
//! Two things hold the budget. Each fork's own limits are lowered to what is left when it starts,
//! and all are cancelled once their joint spend reaches it.

use std::collections::VecDeque;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::select_all;
use loopscope_analysis::Totals;
use loopscope_store::Lock;
use loopscope_trace::Timestamp;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use super::budget::{CRUMB_USD, Spend};
use super::plan::Plan;
use super::{Attempt, Bisections, Budget, ForkResult, TrialState, name_of};
use crate::execute::{Executions, new_run_id};
use crate::lab::Experiments;
use crate::{Error, Finished, Interaction, Result, Running, Status};

const PACE: Duration = Duration::from_millis(200);
/// A provider that is down would otherwise break every trial in turn.
const MOST_BREAKS_IN_A_ROW: usize = 3;
const UNMEASURED: &str = "A trial made a call without a price, so a budget in dollars cannot be \
    measured. Add the price in Settings or under [prices] in config.toml, or budget tokens.";
const STOPPED: &str = "It was stopped.";
const BUDGET_SPENT: &str = "The budget is spent.";

/// An experiment that this process is running. It goes on if this is dropped.
pub struct RunningExperiment {
    id: String,
    task: JoinHandle<Result<()>>,
}

impl RunningExperiment {
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Waits until it has stopped. It may be called again until it has returned.
    pub async fn finished(&mut self) -> Result<()> {
        (&mut self.task).await?
    }
}

/// Someone who follows each fork as it runs, and can answer its questions. They see the forks that
/// break, so those stop nothing, and when they cancel one the rest are not started.
pub(super) struct Observer {
    pub interaction: Interaction,
    /// Is sent each fork with its arm and the number of its sample.
    pub forks: mpsc::UnboundedSender<(usize, usize, Running)>,
}

struct Active {
    trial: usize,
    running: Running,
    /// What was left of the budget when it began.
    allowance: Budget,
}

struct Scheduler {
    experiments: Experiments,
    executions: Executions,
    id: String,
    plan: Plan,
    observer: Option<Observer>,
    pending: VecDeque<usize>,
    active: Vec<Active>,
    /// By the forks that have ended.
    spent: Spend,
    breaks_in_a_row: usize,
    /// Why no more trials are started.
    halt: Option<String>,
}

impl Experiments {
    pub(super) async fn scheduler_lock(&self, id: &str) -> Result<Lock> {
        let lock = self.executions.take_lock(&name_of(id)).await?;
        lock.ok_or_else(|| Error::usage(format!("the experiment `{id}` is running")))
    }

    pub(super) fn schedule(
        &self,
        id: String,
        lock: Lock,
        observer: Option<Observer>,
    ) -> RunningExperiment {
        let (experiments, own_id) = (self.clone(), id.clone());
        let task = tokio::spawn(async move {
            let mut scheduler = Scheduler::new(&experiments, &own_id, observer).await?;
            if let Err(error) = scheduler.work().await {
                scheduler.halt = Some(format!("An error stopped the experiment: {error}"));
                scheduler.wind_up().await;
            }
            experiments.change(&own_id, |record| record.reason = scheduler.halt).await?;
            drop(lock);
            // Views read the lock too, so they are told again now that it is free.
            let now = Timestamp::from(std::time::SystemTime::now()).micros();
            experiments.change(&own_id, |record| record.stopped_micros = Some(now)).await
        });
        RunningExperiment { id, task }
    }
}

impl Scheduler {
    async fn new(experiments: &Experiments, id: &str, observer: Option<Observer>) -> Result<Self> {
        let record = experiments.record(id).await?;
        let spent = experiments.forks_of(&record).await?.spent(&record);
        // A search names its own trials.
        let trials = match record.plan.search {
            Some(_) => Vec::new(),
            None => experiments.get(id).await?.trials,
        };
        let is_left = |state| matches!(state, TrialState::Pending | TrialState::Unfinished);
        let trials = trials.iter().enumerate();
        Ok(Self {
            experiments: experiments.clone(),
            executions: experiments.executions.reading_with(record.plan.reading.clone()),
            id: id.to_owned(),
            plan: record.plan,
            observer,
            pending: trials.filter(|(_, trial)| is_left(trial.state)).map(|(at, _)| at).collect(),
            active: Vec::new(),
            spent,
            breaks_in_a_row: 0,
            halt: None,
        })
    }

    async fn work(&mut self) -> Result<()> {
        while self.has_work().await? {
            let spent = self.spent_so_far().await?;
            if self.experiments.record(&self.id).await?.stop {
                self.halt.get_or_insert(STOPPED.into());
            } else if self.plan.budget.is_used_up(spent) {
                self.halt.get_or_insert(BUDGET_SPENT.into());
            }
            if self.halt.is_some() {
                self.active.iter().for_each(|active| active.running.cancel());
            } else if let Some(trial) = self.next_trial() {
                self.start(trial, self.plan.budget.less(spent)).await?;
                continue;
            }
            if let Some((at, finished)) = self.next_to_finish().await {
                let active = self.active.swap_remove(at);
                self.settle(&active, finished?).await?;
            }
        }
        Ok(())
    }

    /// Once all trials have ended, a search is asked for more.
    async fn has_work(&mut self) -> Result<bool> {
        let is_idle = self.active.is_empty() && self.pending.is_empty() && self.halt.is_none();
        if is_idle && self.plan.search.is_some() {
            let bisections = Bisections { experiments: self.experiments.clone() };
            match bisections.next_trials(&self.id).await? {
                Ok(trials) => self.pending = trials.into(),
                Err(reason) => self.halt = Some(reason),
            }
            self.plan = self.experiments.record(&self.id).await?.plan;
        }
        Ok(!self.active.is_empty() || !self.pending.is_empty() && self.halt.is_none())
    }

    /// Near the end of the budget trials go one by one, so that it cuts only one of them short.
    fn next_trial(&mut self) -> Option<usize> {
        let trials = self.active.iter().map(|it| it.trial).chain([*self.pending.front()?]);
        let expected = trials.fold(self.spent, |sum, it| sum.and(self.plan.trial(it).0.estimate));
        let has_room =
            self.active.len() < self.plan.concurrency && !self.plan.budget.is_used_up(expected);
        (self.active.is_empty() || has_room).then(|| self.pending.pop_front())?
    }

    async fn spent_so_far(&mut self) -> Result<Spend> {
        let mut spent = self.spent;
        for at in 0..self.active.len() {
            let run = self.executions.reader.load(self.active[at].running.id()).await?;
            spent = spent.and(self.measure(&run.analysis.totals(run.inherited_events()..)));
        }
        Ok(spent)
    }

    /// Halts where a trial has made a call that nothing in the budget would count.
    fn measure(&mut self, totals: &Totals) -> Spend {
        let Budget { usd, tokens } = self.plan.budget;
        if totals.unpriced_calls > 0 && usd.is_some() && tokens.is_none() {
            self.halt.get_or_insert(UNMEASURED.into());
        }
        Spend::of(totals)
    }

    async fn start(&mut self, trial: usize, allowance: Budget) -> Result<()> {
        let ((cell, sample), run) = (self.plan.trial(trial), new_run_id()?);
        let mut request = cell.request.clone();
        let is_search = self.plan.search.is_some();
        if !is_search {
            request.name = request.name.map(|name| format!("{name} #{sample}"));
        }
        let attempt =
            Attempt { trial, run: run.clone(), was_cut: false, spent: None, result: None };
        self.experiments.change(&self.id, |record| record.attempts.push(attempt)).await?;
        let unattended = Interaction { is_unattended: true, ..Interaction::default() };
        let interaction = self.observer.as_ref().map_or(unattended, |it| it.interaction);
        tracing::debug!(experiment = self.id, trial, run, "trial started");
        let start = async {
            let mut planned = self.executions.plan_fork(&cell.parent, &request).await?;
            // These shrink with what is left of the parent, and would starve late snapshots.
            if is_search {
                planned.plan.drop_spend_limits();
            }
            planned
                .plan
                .limit_spend(allowance.usd.map(|usd| usd - CRUMB_USD / 2.0), allowance.tokens);
            self.executions.start_fork(&run, planned, interaction).await
        };
        match (start.await, &self.observer) {
            (Ok(running), observer) => {
                observer
                    .iter()
                    .for_each(|it| drop(it.forks.send((cell.arm, sample, running.clone()))));
                self.active.push(Active { trial, running, allowance });
            }
            (Err(error), Some(_)) => return Err(error),
            (Err(error), None) => self.note_break(&error.message),
        }
        Ok(())
    }

    async fn next_to_finish(&mut self) -> Option<(usize, Result<Finished>)> {
        self.active.first()?;
        let all = select_all(self.active.iter().map(|it| it.running.finished().boxed()));
        let (finished, at, _) = tokio::time::timeout(PACE, all).await.ok()?;
        Some((at, finished))
    }

    async fn settle(&mut self, active: &Active, finished: Finished) -> Result<()> {
        let run = finished.summary;
        let spent = self.measure(&run.totals);
        self.spent = self.spent.and(spent);
        let ran_out = run.status == Status::BudgetExceeded && active.allowance.is_used_up(spent);
        if ran_out {
            self.halt.get_or_insert(BUDGET_SPENT.into());
        } else if self.observer.is_some() {
            if run.status == Status::Cancelled {
                self.halt.get_or_insert(STOPPED.into());
            }
        } else if self.plan.search.is_some() && run.status == Status::Cancelled {
            // The search would only make the fork again.
            self.halt.get_or_insert(STOPPED.into());
        } else if finished.was_cut_short && run.status != Status::Cancelled
            || self.plan.search.is_some() && ForkResult::of(&run, false) == ForkResult::Unfinished
        {
            self.note_break(run.reason.as_deref().unwrap_or("no reason is known"));
        } else {
            self.breaks_in_a_row = 0;
        }
        let was_cut = ran_out || finished.was_cut_short;
        let close = |record: &mut super::Record| {
            if let Some(attempt) = record.attempts.iter_mut().rfind(|it| it.run == run.id) {
                (attempt.was_cut, attempt.spent) = (was_cut, Some(spent));
                attempt.result = Some(ForkResult::of(&run, was_cut));
            }
        };
        self.experiments.change(&self.id, close).await
    }

    fn note_break(&mut self, cause: &str) {
        self.breaks_in_a_row += 1;
        let is_last =
            self.pending.is_empty() && self.active.is_empty() && self.plan.search.is_none();
        if self.breaks_in_a_row >= MOST_BREAKS_IN_A_ROW || is_last {
            self.halt.get_or_insert(format!("Trials broke off, the last with: {cause}"));
        }
    }

    /// No fork may go on spending once nobody watches the budget.
    async fn wind_up(&mut self) {
        self.active.iter().for_each(|active| active.running.cancel());
        for active in &self.active {
            let _ = active.running.finished().await;
        }
    }
}
