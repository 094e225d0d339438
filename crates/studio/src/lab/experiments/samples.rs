//! The same fork made several times, beside controls: an experiment with one run and one arm.

use loopscope_analysis::SuccessCount;
use loopscope_analysis::lab::chance_of_lead;
use loopscope_replay::{ForkPreview, ForkRequest};
use loopscope_trace::OutcomeBasis;
use serde::Serialize;
use tokio::sync::mpsc;

use super::budget::Spend;
use super::plan::{Cell, Plan};
use super::request::CONTROL;
use super::scheduler::Observer;
use super::{Budget, Experiments, RunningExperiment, TrialState};
use crate::execute::refuse_if_blocked;
use crate::{Interaction, Result, Running, Status, Summary};

/// Positions in a plan's `arms`, which has the control first.
const CONTROL_ARM: usize = 0;
const CHANGED_ARM: usize = 1;

#[derive(Clone, Debug)]
pub struct SamplesRequest {
    pub parent: String,
    pub fork: ForkRequest,
    /// How many forks there are, and how many controls.
    pub samples: usize,
    /// For all of them together. Each has its own limits too.
    pub budget: Budget,
}

/// Samples that this process is making, one fork at a time.
pub struct RunningSamples {
    experiments: Experiments,
    running: RunningExperiment,
    forks: mpsc::UnboundedReceiver<(usize, usize, Running)>,
}

/// A fork that has just started.
pub struct StartedSample {
    pub is_control: bool,
    /// From 1.
    pub number: usize,
    pub running: Running,
}

#[derive(Clone, Debug, Serialize)]
pub struct Samples {
    pub runs: Vec<Summary>,
    pub controls: Vec<Summary>,
    pub changed: Tally,
    pub unchanged: Tally,
    /// How often luck alone would favour the change at least as much (Fisher's exact test, one
    /// sided). `None` unless both groups have a success rate.
    pub p_value: Option<f64>,
    /// The id under which `loopscope experiment` shows and resumes them.
    pub experiment: String,
    /// Why they stopped early, if they did.
    pub reason: Option<String>,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Tally {
    pub runs: u32,
    /// How many of them a check judged.
    pub verified: u32,
    /// Those, and the ones that broke or that a brake stopped.
    pub judged: u32,
    pub passed: u32,
    pub success_rate: Option<f64>,
    pub mean_rounds: Option<f64>,
}

impl Experiments {
    /// Starts the samples, and as many controls if those can run. The caller has shown both
    /// previews and been told to go on.
    pub async fn start_samples(
        &self,
        request: &SamplesRequest,
        interaction: Interaction,
    ) -> Result<RunningSamples> {
        let SamplesRequest { parent, fork, samples, budget } = request;
        budget.check()?;
        let changed = self.executions.preview_fork(parent, fork).await?;
        refuse_if_blocked(&changed)?;
        let control = self.executions.preview_fork(parent, &fork.unchanged()).await?;
        let cell = |arm, label: &str, fork: ForkRequest, preview: &ForkPreview| Cell {
            parent: parent.clone(),
            task: parent.clone(),
            arm,
            request: ForkRequest { name: Some(format!("{} {label}", changed.name)), ..fork },
            estimate: Spend::expected_of(preview),
        };
        // In turns, so that a provider's bad quarter of an hour falls on both groups.
        let mut cells = vec![cell(CHANGED_ARM, "sample", fork.clone(), &changed)];
        if control.blockers.is_empty() {
            cells.push(cell(CONTROL_ARM, CONTROL, fork.unchanged(), &control));
        }
        let plan = Plan {
            name: changed.name.clone(),
            arms: vec![CONTROL.into(), "changed".into()],
            cells,
            samples: *samples,
            budget: *budget,
            // The forks may share the user's terminal, and with `in_place` a folder.
            concurrency: 1,
            reading: self.executions.reader.overrides.clone(),
            search: None,
            pattern: None,
        };
        let (sender, forks) = mpsc::unbounded_channel();
        let running = self.start_plan(plan, Some(Observer { interaction, forks: sender })).await?;
        Ok(RunningSamples { experiments: self.clone(), running, forks })
    }
}

impl RunningSamples {
    /// Waits for the next fork to start. Cancelling that fork stops the rest.
    pub async fn next_fork(&mut self) -> Option<StartedSample> {
        let (arm, number, running) = self.forks.recv().await?;
        Some(StartedSample { is_control: arm == CONTROL_ARM, number, running })
    }

    pub async fn finished(mut self) -> Result<Samples> {
        self.running.finished().await?;
        let experiment = self.experiments.get(self.running.id()).await?;
        let (mut forks, mut counted) = ([vec![], vec![]], [vec![], vec![]]);
        for trial in &experiment.trials {
            let Some(id) = &trial.run else { continue };
            let fork = self.experiments.summaries.get(id).await?;
            // The joint budget ended it, so it says nothing about its group.
            if !(trial.state == TrialState::Unfinished && fork.status == Status::BudgetExceeded) {
                counted[trial.arm].push(fork.clone());
            }
            forks[trial.arm].push(fork);
        }
        let ([controls, runs], [unchanged, changed]) = (forks, counted.map(|it| Tally::of(&it)));
        let p_value = changed.success_rate.and(unchanged.success_rate).and_then(|_| {
            chance_of_lead((changed.passed, changed.judged), (unchanged.passed, unchanged.judged))
        });
        let reason = self.experiments.record(&experiment.id).await?.reason;
        Ok(Samples {
            runs,
            controls,
            changed,
            unchanged,
            p_value,
            experiment: experiment.id,
            reason,
        })
    }
}

impl Tally {
    fn of(runs: &[Summary]) -> Self {
        let verified = runs.iter().filter(|run| run.outcome_basis == OutcomeBasis::Verified);
        let count = SuccessCount::of(runs.iter().map(|run| (run.standing(), run.outcome_basis)));
        let rounds: f64 = runs.iter().map(|run| f64::from(run.rounds)).sum();
        Self {
            runs: runs.len() as u32,
            judged: count.judged,
            passed: count.successes,
            success_rate: count.rate(),
            verified: verified.count() as u32,
            mean_rounds: (!runs.is_empty()).then(|| rounds / runs.len() as f64),
        }
    }
}
