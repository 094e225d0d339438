//! A bisection's result, read from its forks as they stand now.

use std::collections::BTreeMap;

use loopscope_analysis::Brake;
use loopscope_analysis::lab::{Interval, rate_interval};
use loopscope_replay::ForkRequest;
use loopscope_trace::{OutcomeBasis, Timestamp};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::{Bisections, Search, Step};
use crate::lab::experiments::results::Forks;
use crate::lab::experiments::{Attempt, Budget, ExperimentState, Record, name_of};
use crate::{Result, Status, Summary};

#[derive(Clone, Debug, Serialize, TS)]
pub struct Bisection {
    pub id: String,
    pub run: String,
    pub name: String,
    pub created: Timestamp,
    pub state: ExperimentState,
    /// Why it stopped before its end.
    pub reason: Option<String>,
    /// What every fork asked, but for its point.
    pub fork: ForkRequest,
    pub check: String,
    pub from: u32,
    pub to: u32,
    pub samples: usize,
    /// The last snapshot from which a fork passed.
    pub last_savable: Option<u32>,
    /// The first one after that from which forks only failed.
    pub first_lost: Option<u32>,
    /// The last snapshot that the failures do not rule out at 95%, if the chance of a pass is the
    /// same up to some snapshot and nil after it.
    pub latest_possible: Option<u32>,
    /// Whether some snapshot had only failures although a later one had a pass.
    pub is_uneven: bool,
    /// The result, in a sentence.
    pub message: String,
    pub caveats: Vec<String>,
    /// Those that were tried, in the order of the run.
    pub snapshots: Vec<BisectSnapshot>,
    pub budget: Budget,
    pub spent_usd: Option<f64>,
    pub spent_tokens: u64,
    pub is_scripted: bool,
}

#[derive(Clone, Debug, Default, Serialize, TS)]
pub struct BisectSnapshot {
    /// The last round that its forks keep.
    pub at: u32,
    pub planned: usize,
    pub passed: usize,
    pub failed: usize,
    /// Among the forks that passed or failed.
    pub success_rate: Option<Interval>,
    pub forks: Vec<BisectFork>,
    /// The trials that have yet to get a fork that runs to its end.
    #[serde(skip)]
    #[ts(skip)]
    pub(super) open_trials: Vec<usize>,
}

#[derive(Clone, Debug, Serialize, TS)]
pub struct BisectFork {
    /// Missing if the fork was deleted.
    pub run: Option<String>,
    pub result: ForkResult,
    /// Why it ended.
    pub reason: Option<String>,
}

/// Only `passed` and `failed` say anything about the agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
#[ts(rename = "BisectForkResult")]
pub enum ForkResult {
    Passed,
    Failed,
    Running,
    /// It has asked a question.
    Waiting,
    /// An error, the user or the bisection's budget cut it short. It is made again.
    Unfinished,
    /// Its own brake on cost or tokens stopped it.
    OutOfBudget,
    /// It ended, and the check gave no verdict.
    Unjudged,
}

impl ForkResult {
    pub(in crate::lab::experiments) fn of(fork: &Summary, was_cut: bool) -> Self {
        let is_cause = |brake: Brake| {
            fork.reason.as_ref().is_some_and(|reason| reason.contains(&format!("{brake}: ")))
        };
        let ran_out = fork.status == Status::BudgetExceeded
            && (is_cause(Brake::MaxCost) || is_cause(Brake::MaxTokens));
        match (fork.standing().passed(), fork.status, fork.outcome_basis) {
            (Some(true), ..) => Self::Passed,
            (Some(false), _, OutcomeBasis::Labelled) => Self::Failed,
            (_, Status::Running, _) => Self::Running,
            (_, Status::Waiting, _) => Self::Waiting,
            (_, Status::Interrupted | Status::Cancelled, _)
            | (_, Status::Failed, OutcomeBasis::Unknown) => Self::Unfinished,
            _ if was_cut => Self::Unfinished,
            _ if ran_out => Self::OutOfBudget,
            (Some(false), ..) => Self::Failed,
            (None, ..) => Self::Unjudged,
        }
    }
}

impl Bisections {
    pub async fn get(&self, id: &str) -> Result<Bisection> {
        // Before the record, so that one that is seen to have stopped is seen whole.
        let is_running = self.experiments.home.is_locked(&name_of(id));
        let (record, search) = self.record(id).await?;
        let forks = self.experiments.forks_of(&record).await?;
        let (snapshots, spent) = (snapshots(&record, &forks), forks.spent(&record));
        let state = match is_running {
            true => ExperimentState::Running,
            false if search.next(&snapshots) == Step::Done => ExperimentState::Finished,
            false => ExperimentState::Stopped,
        };
        let (last_savable, first_lost) = Search::bounds(&snapshots);
        let is_uneven = |it: &BisectSnapshot| it.is_lost() && Some(it.at) < last_savable;
        let mut made = record.attempts.iter().filter_map(|attempt| forks.get(attempt));
        let reason = record.reason.clone().unwrap_or("It was interrupted.".into());
        let bisection = Bisection {
            id: record.id.clone(),
            name: record.plan.name.clone(),
            created: Timestamp::from_micros(record.created_micros),
            state,
            reason: (state == ExperimentState::Stopped).then_some(reason),
            check: record.plan.arms.concat(),
            from: search.from,
            to: search.to,
            samples: search.samples,
            last_savable,
            first_lost,
            latest_possible: search.latest_possible(&snapshots),
            is_uneven: snapshots.iter().any(is_uneven),
            message: String::new(),
            caveats: Vec::new(),
            snapshots,
            budget: record.plan.budget,
            spent_usd: spent.usd,
            spent_tokens: spent.tokens,
            is_scripted: made.any(|fork| fork.tags.iter().any(|it| it == "scripted")),
            run: search.run,
            fork: search.fork,
        };
        Ok(Bisection { message: message(&bisection), caveats: caveats(&bisection), ..bisection })
    }
}

fn snapshots(record: &Record, forks: &Forks) -> Vec<BisectSnapshot> {
    // A deleted fork keeps the result that it had. One that never started has none.
    let describe = |attempt: &Attempt| match forks.get(attempt) {
        Some(fork) => Some(BisectFork {
            run: Some(fork.id.clone()),
            result: ForkResult::of(fork, attempt.was_cut),
            reason: fork.reason.clone(),
        }),
        None => {
            let result = attempt.result.filter(|it| *it != ForkResult::Waiting)?;
            Some(BisectFork { run: None, result, reason: None })
        }
    };
    let mut snapshots: BTreeMap<u32, BisectSnapshot> = BTreeMap::new();
    for (trial, cell) in record.plan.cells.iter().enumerate() {
        let at = cell.request.at.unwrap_or_default();
        let snapshot = snapshots.entry(at).or_default();
        let attempts = record.attempts.iter().filter(|it| it.trial == trial);
        let made: Vec<BisectFork> = attempts.filter_map(describe).collect();
        if made.iter().all(|it| it.result == ForkResult::Unfinished) {
            snapshot.open_trials.push(trial);
        }
        (snapshot.at, snapshot.planned) = (at, snapshot.planned + 1);
        snapshot.forks.extend(made);
    }
    snapshots.into_values().map(BisectSnapshot::counted).collect()
}

impl BisectSnapshot {
    fn counted(self) -> Self {
        let (passed, failed) = (self.count(ForkResult::Passed), self.count(ForkResult::Failed));
        let verdicts = (0..passed + failed).map(|number| ("", number < passed));
        Self { passed, failed, success_rate: rate_interval(verdicts), ..self }
    }

    fn count(&self, result: ForkResult) -> usize {
        self.forks.iter().filter(|it| it.result == result).count()
    }

    fn is_lost(&self) -> bool {
        self.passed == 0 && self.failed > 0
    }

    fn score(&self) -> String {
        format!("{} of {} passed", self.passed, self.passed + self.failed)
    }
}

impl Bisection {
    fn snapshot(&self, at: Option<u32>) -> Option<&BisectSnapshot> {
        self.snapshots.iter().find(|it| Some(it.at) == at)
    }
}

fn message(bisection: &Bisection) -> String {
    let scored = |at| bisection.snapshot(at).map(|it| format!("{} ({})", it.at, it.score()));
    let opening = match bisection.state {
        ExperimentState::Finished => "The",
        ExperimentState::Running | ExperimentState::Stopped => "So far, the",
    };
    match (scored(bisection.last_savable), scored(bisection.first_lost)) {
        (Some(saved), Some(lost)) => {
            format!("{opening} run was saved from snapshot {saved}, but not from {lost}.")
        }
        (Some(saved), None) => format!("{opening} run was saved as late as snapshot {saved}."),
        (None, Some(lost)) => format!(
            "{opening} run was not saved from snapshot {lost} or any later one that was tried."
        ),
        (None, None) => "No fork has a verdict yet.".into(),
    }
}

fn caveats(bisection: &Bisection) -> Vec<String> {
    let Bisection { last_savable, latest_possible, snapshots, .. } = bisection;
    let mut caveats = Vec::new();
    if let Some((saved, latest)) = last_savable.zip(*latest_possible).filter(|it| it.0 < it.1) {
        caveats.push(format!(
            "These forks leave it open: the last snapshot that can be saved may be any from \
             {saved} to {latest}."
        ));
    }
    if let Some(lost) = bisection.snapshot(bisection.first_lost)
        && let Some(rate) = lost.success_rate
    {
        caveats.push(format!(
            "Failures prove little: up to {:.0}% of forks from snapshot {} may still pass.",
            rate.high * 100.0,
            lost.at
        ));
        let is_tried = |at: &u32| snapshots.iter().any(|it| it.at == *at);
        if !(lost.at..=bisection.to).all(|at| is_tried(&at)) {
            caveats.push(
                "Not every later snapshot was tried. The search takes a lost run to stay lost, \
                 but an agent can undo its own mistake."
                    .into(),
            );
        }
    }
    if bisection.is_uneven {
        caveats.push(
            "Some snapshot had only failures although a later one had a pass. That is luck, or \
             the run has no single point of no return."
                .into(),
        );
    }
    if last_savable.is_none() && bisection.state == ExperimentState::Finished {
        caveats.push("No fork passed, so nothing shows that the check can pass at all.".into());
    }
    let kinds = [ForkResult::Unfinished, ForkResult::OutOfBudget, ForkResult::Unjudged];
    let left_out: usize = snapshots.iter().flat_map(|it| kinds.map(|kind| it.count(kind))).sum();
    if left_out > 0 {
        caveats.push(format!(
            "Forks that broke, were stopped or ran out of budget are not counted: {left_out}."
        ));
    }
    caveats
}

pub(super) fn why_undecided(at: u32, bisection: &Bisection) -> String {
    let has = |result| bisection.snapshot(Some(at)).is_some_and(|it| it.count(result) > 0);
    let cause = if has(ForkResult::Waiting) || has(ForkResult::Running) {
        "one has not ended, and may be waiting for an answer"
    } else if has(ForkResult::OutOfBudget) {
        "a brake on cost or tokens stopped them, and kept rounds count towards it"
    } else {
        "the check did not judge them"
    };
    format!("No fork from snapshot {at} has a verdict: {cause}.")
}
