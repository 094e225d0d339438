//! An experiment's results, read from its forks as they stand now.

use std::collections::{BTreeMap, HashMap};

use loopscope_analysis::CostBasis;
use loopscope_analysis::lab::{Interval, mean_interval, rate_interval};
use loopscope_trace::{OutcomeBasis, Timestamp};
use serde::Serialize;
use strum::Display;
use ts_rs::TS;

use super::budget::Spend;
use super::{Attempt, Budget, Record, name_of};
use crate::lab::{ExperimentRun, Experiments};
use crate::{Error, Result, Status, Summary};

#[derive(Clone, Debug, Serialize, TS)]
pub struct Experiment {
    pub id: String,
    pub name: String,
    pub created: Timestamp,
    pub state: ExperimentState,
    /// Why it stopped with trials left.
    pub reason: Option<String>,
    pub planned: usize,
    pub done: usize,
    pub budget: Budget,
    /// By every fork, finished or not, beyond the rounds that it kept.
    pub spent_usd: Option<f64>,
    pub spent_tokens: u64,
    pub runs: Vec<ExperimentRun>,
    /// The signature of the pattern that the arms should cure.
    pub pattern: Option<String>,
    /// The control first.
    pub arms: Vec<ArmResult>,
    pub trials: Vec<ExperimentTrial>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Display, TS)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ExperimentState {
    Running,
    /// It has trials left, and can be resumed.
    Stopped,
    Finished,
}

#[derive(Clone, Debug, Serialize, TS)]
pub struct ExperimentTrial {
    pub parent: String,
    /// A position in `arms`.
    pub arm: usize,
    pub sample: usize,
    pub state: TrialState,
    /// The latest fork for it.
    pub run: Option<String>,
    pub status: Option<Status>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum TrialState {
    Pending,
    Running,
    /// Its fork has asked a question.
    Waiting,
    /// The budget, an error or the user cut its fork short. It is in no figure but the spend.
    Unfinished,
    Done,
}

/// Figures over an arm's finished trials. Cost, tokens and rounds are means, beyond the fork point.
#[derive(Clone, Debug, Serialize, TS)]
pub struct ArmResult {
    pub name: String,
    pub models: Vec<String>,
    /// What else it changes.
    pub changes: Vec<String>,
    pub done: usize,
    /// The share of its forks in which the experiment's pattern came back.
    pub pattern_rate: Option<Interval>,
    /// By a check, or by the user's label.
    pub successes: usize,
    /// Trials with no outcome, or only the agent's word for a success.
    pub unjudged: usize,
    /// Missing while any is unjudged: a brake shows a failure, but only a check shows a success.
    pub success_rate: Option<Interval>,
    pub cost_usd: Option<Interval>,
    pub cost_basis: CostBasis,
    pub tokens: Option<Interval>,
    pub rounds: Option<Interval>,
    pub is_scripted: bool,
}

/// The forks of an experiment that are still stored, by id.
pub(super) struct Forks(BTreeMap<String, Summary>);

impl Forks {
    pub fn get(&self, attempt: &Attempt) -> Option<&Summary> {
        self.0.get(&attempt.run)
    }

    pub fn spent(&self, record: &Record) -> Spend {
        record.attempts.iter().fold(Spend::default(), |sum, attempt| {
            let now = self.get(attempt).map(|fork| Spend::of(&fork.totals));
            sum.and(now.or(attempt.spent).unwrap_or_default())
        })
    }
}

impl Experiments {
    pub(super) async fn forks_of(&self, record: &Record) -> Result<Forks> {
        let wanted: Vec<_> = record.attempts.iter().map(|it| it.run.clone()).collect();
        Ok(Forks(self.summaries.existing(&wanted).await?))
    }

    pub async fn get(&self, id: &str) -> Result<Experiment> {
        // Before the record, so that one that is seen to have stopped is seen whole.
        let is_running = self.home.is_locked(&name_of(id));
        let record = self.record(id).await?;
        if record.plan.search.is_some() {
            return Err(Error::usage(format!("`{id}` is a bisection"))
                .hint(format!("`loopscope bisect show {id}` shows it.")));
        }
        let forks = self.forks_of(&record).await?;
        let spent = forks.spent(&record);

        let plan = &record.plan;
        let latest: HashMap<usize, &Attempt> =
            record.attempts.iter().map(|attempt| (attempt.trial, attempt)).collect();
        let mut finished = vec![Vec::new(); plan.arms.len()];
        let describe = |trial: usize| {
            let (cell, sample) = plan.trial(trial);
            let tried = latest.get(&trial).and_then(|&it| Some((it, forks.get(it)?)));
            let state =
                tried.map_or(TrialState::Pending, |(attempt, fork)| state_of(attempt, fork));
            let fork = tried.map(|(_, fork)| fork);
            let done = fork.filter(|_| state == TrialState::Done);
            finished[cell.arm].extend(done.map(|fork| (cell.task.as_str(), fork)));
            let (run, status) = fork.map(|fork| (fork.id.clone(), fork.status)).unzip();
            ExperimentTrial {
                parent: cell.parent.clone(),
                arm: cell.arm,
                sample,
                state,
                run,
                status,
            }
        };
        let trials: Vec<_> = (0..plan.trials()).map(describe).collect();
        let done = finished.iter().map(Vec::len).sum();
        let state = match is_running {
            true => ExperimentState::Running,
            false if done == trials.len() => ExperimentState::Finished,
            false => ExperimentState::Stopped,
        };
        let parents = self.summaries.existing(&plan.parent_ids()).await?;
        let done_forks =
            finished.iter().flatten().map(|&(_, fork)| fork).filter(|_| plan.pattern.is_some());
        let profiles = self.summaries.profiles(&Vec::from_iter(done_forks)).await?;
        let has_pattern =
            |fork: &Summary| Some(profiles.get(&fork.id)?.first(plan.pattern.as_ref()?).is_some());
        let result = |(arm, forks): (usize, &Vec<(&str, &Summary)>)| ArmResult {
            models: plan.models(arm, &parents),
            changes: plan.changes(arm),
            pattern_rate: rate_interval(
                forks.iter().filter_map(|&(task, fork)| Some((task, has_pattern(fork)?))),
            ),
            ..ArmResult::of(&plan.arms[arm], forks)
        };
        let reason = record.reason.as_deref().unwrap_or("Some trials did not finish.");
        Ok(Experiment {
            id: record.id.clone(),
            name: plan.name.clone(),
            created: Timestamp::from_micros(record.created_micros),
            state,
            reason: (state == ExperimentState::Stopped).then(|| reason.to_owned()),
            planned: trials.len(),
            done,
            budget: plan.budget,
            spent_usd: spent.usd,
            spent_tokens: spent.tokens,
            runs: plan.runs(&parents),
            pattern: plan.pattern.clone(),
            arms: finished.iter().enumerate().map(result).collect(),
            trials,
        })
    }
}

fn state_of(attempt: &Attempt, fork: &Summary) -> TrialState {
    match (fork.status, fork.outcome_basis) {
        (_, OutcomeBasis::Labelled) => TrialState::Done,
        (Status::Running, _) => TrialState::Running,
        (Status::Waiting, _) => TrialState::Waiting,
        (Status::Interrupted | Status::Cancelled, _) | (Status::Failed, OutcomeBasis::Unknown) => {
            TrialState::Unfinished
        }
        _ if attempt.was_cut => TrialState::Unfinished,
        _ => TrialState::Done,
    }
}

impl ArmResult {
    /// From each finished fork, with its task.
    fn of(name: &str, forks: &[(&str, &Summary)]) -> Self {
        let verdicts: Vec<_> = forks
            .iter()
            .filter_map(|&(task, fork)| Some((task, fork.standing().passed()?)))
            .collect();
        let mean = |figure: fn(&Summary) -> Option<f64>| {
            let figures = forks.iter().map(|&(task, fork)| {
                Some((task, figure(fork).or((fork.totals.model_calls == 0).then_some(0.0))?))
            });
            mean_interval(figures.collect::<Option<Vec<_>>>()?)
        };
        let calling = forks.iter().filter(|(_, fork)| fork.totals.model_calls > 0);
        Self {
            name: name.to_owned(),
            models: Vec::new(),
            changes: Vec::new(),
            done: forks.len(),
            pattern_rate: None,
            is_scripted: forks.iter().any(|(_, fork)| fork.tags.iter().any(|it| it == "scripted")),
            successes: verdicts.iter().filter(|(_, passed)| *passed).count(),
            unjudged: forks.len() - verdicts.len(),
            success_rate: rate_interval(verdicts.clone()).filter(|_| verdicts.len() == forks.len()),
            cost_usd: mean(|fork| fork.totals.cost_usd),
            cost_basis: calling.map(|(_, fork)| fork.totals.cost_basis).max().unwrap_or_default(),
            tokens: mean(|fork| fork.totals.tokens().map(|tokens| tokens as f64)),
            rounds: mean(|fork| Some(fork.rounds.saturating_sub(fork.parent.as_ref()?.at).into())),
        }
    }
}
