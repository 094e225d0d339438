//! What is asked of an experiment.

use std::collections::BTreeSet;

use loopscope_analysis::ByAgent;
use loopscope_replay::{AgentPreview, FolderChoice, ForkRequest};
use serde::Deserialize;
use ts_rs::TS;

use super::Budget;
use crate::{Error, Result, RunFilter, Summary};

pub(super) const CONTROL: &str = "control";
pub(super) const DEFAULT_SAMPLES: usize = 3;
const DEFAULT_CONCURRENCY: usize = 2;
const MOST_CONCURRENCY: usize = 8;
const MOST_TRIALS: usize = 2000;

#[derive(Clone, Debug, Default, Deserialize, TS)]
#[serde(default, deny_unknown_fields)]
#[ts(optional_fields)]
pub struct ExperimentRequest {
    #[ts(as = "Option<Vec<String>>", optional)]
    pub runs: Vec<String>,
    /// Chooses the runs, if none is named.
    pub filter: Option<RunFilter>,
    /// The signature of a pattern. Some of the runs that have it are forked, and the results say
    /// how often it came back.
    pub pattern: Option<String>,
    /// How many runs with the pattern are forked; 5 unless set.
    pub pattern_runs: Option<usize>,
    /// Just before the pattern, or else the start, unless it is set.
    pub at: Option<ForkPoint>,
    /// What every fork has, the control's too.
    #[ts(as = "Option<ForkRequest>", optional)]
    pub shared: ForkRequest,
    /// A control, which changes nothing, is added before these.
    pub arms: Vec<Arm>,
    /// Forks for each run and arm; 3 unless set.
    pub samples: Option<usize>,
    /// Twice the estimate, unless it is set.
    #[ts(as = "Option<Budget>", optional)]
    pub budget: Budget,
    /// Forks at a time; 2 unless set.
    pub concurrency: Option<usize>,
    pub name: Option<String>,
}

/// The last round that is kept. A shorter run is forked at its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, TS)]
#[serde(untagged, expecting = "a round, `stall` or `end`")]
pub enum ForkPoint {
    Round(u32),
    Moment(Moment),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
#[ts(rename = "ForkMoment")]
pub enum Moment {
    /// The last round that made progress.
    Stall,
    End,
}

/// One thing to try.
#[derive(Clone, Debug, Default, Deserialize, TS)]
#[serde(deny_unknown_fields)]
#[ts(rename = "ExperimentArm")]
pub struct Arm {
    pub name: String,
    /// Fields of a fork request, laid over the shared ones. Brakes and other maps go key by key.
    pub changes: ForkRequest,
    /// Added to the end of each agent's system prompt, which may differ from run to run.
    #[ts(optional)]
    pub add_prompt: Option<String>,
}

pub(super) fn checked_concurrency(asked: Option<usize>) -> Result<usize> {
    let fault = || Error::usage(format!("1 to {MOST_CONCURRENCY} forks can run at a time"));
    asked
        .or(Some(DEFAULT_CONCURRENCY))
        .filter(|it| (1..=MOST_CONCURRENCY).contains(it))
        .ok_or_else(fault)
}

impl ExperimentRequest {
    /// The samples and the concurrency, if the request is within bounds.
    pub(super) fn checked_sizes(&self, runs: usize) -> Result<(usize, usize)> {
        self.budget.check()?;
        let samples = self.samples.unwrap_or(DEFAULT_SAMPLES);
        let concurrency = checked_concurrency(self.concurrency)?;
        let names: BTreeSet<&str> = self.arms.iter().map(|arm| arm.name.trim()).collect();
        let fault = if runs == 0 || self.arms.is_empty() || samples == 0 {
            "an experiment needs a run, a sample, and an arm that changes something".to_owned()
        } else if names.len() < self.arms.len() || names.contains(CONTROL) || names.contains("") {
            format!("each arm needs a name of its own, other than `{CONTROL}`")
        } else if samples.saturating_mul(runs * (self.arms.len() + 1)) > MOST_TRIALS {
            format!("an experiment has at most {MOST_TRIALS} forks; choose fewer runs or samples")
        } else {
            return Ok((samples, concurrency));
        };
        Err(Error::usage(fault))
    }

    /// `usual` is the round for a request that names none.
    pub(super) fn round_of(&self, run: &Summary, usual: u32) -> u32 {
        match self.at.unwrap_or(ForkPoint::Round(usual)) {
            ForkPoint::Round(round) => round.min(run.rounds),
            ForkPoint::Moment(Moment::Stall) => run.last_progress_round.unwrap_or(0),
            ForkPoint::Moment(Moment::End) => run.rounds,
        }
    }
}

impl Arm {
    pub(super) fn over(&self, shared: &ForkRequest) -> Result<ForkRequest> {
        let request = self.changes.clone().over(shared.clone());
        if request.folder() == FolderChoice::InPlace {
            return Err(Error::usage("an experiment's forks cannot share one folder"));
        }
        Ok(request)
    }

    /// Gives `fork` the prompts of these agents with the arm's addition.
    pub(super) fn extend_prompts(
        &self,
        fork: &mut ForkRequest,
        agents: &[AgentPreview],
    ) -> Result<()> {
        let Some(addition) = self.add_prompt.as_deref().filter(|it| !it.trim().is_empty()) else {
            return Ok(());
        };
        if agents.is_empty() {
            return Err(Error::usage("this fork has no agent whose prompt could be added to"));
        }
        let replaced = ByAgent(std::mem::take(&mut fork.prompts));
        for AgentPreview { agent, prompt, .. } in agents {
            let own = replaced.get(agent).or(prompt.as_ref());
            let whole =
                own.map_or_else(|| addition.to_owned(), |own| format!("{own}\n\n{addition}"));
            fork.prompts.insert(agent.clone(), whole);
        }
        Ok(())
    }
}
