//! The forks that follow from what is asked of an experiment.

use std::collections::BTreeSet;

use loopscope_analysis::Settings;
use loopscope_replay::{CaveatKind, ForkKind, ForkPreview, ForkRequest, OnMiss};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::bisect::Search;
use super::budget::{Budget, Spend};
use super::request::{Arm, CONTROL, ExperimentRequest};
use crate::lab::{ExperimentRun, Experiments};
use crate::{Error, Result};

const MOST_REMARKS: usize = 8;

#[derive(Clone, Debug, Serialize, TS)]
pub struct ExperimentPreview {
    pub runs: usize,
    /// The runs, with their fork points.
    pub parents: Vec<ExperimentRun>,
    /// The control first.
    pub arms: Vec<String>,
    pub samples: usize,
    pub trials: usize,
    /// If each fork went as its parent did. `None` if a model has no known price.
    pub estimated_usd: Option<f64>,
    /// What prompt caches take off that, if they serve the forks as they served the parents.
    pub cache_saving_usd: f64,
    pub estimated_tokens: u64,
    pub budget: Budget,
    pub concurrency: usize,
    /// The commands that the forks run.
    pub commands: Vec<String>,
    pub caveats: Vec<String>,
    /// Why it cannot start as it is. Empty if it can.
    pub blockers: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Plan {
    pub name: String,
    pub arms: Vec<String>,
    /// Each run with each arm in turn, so that a budget that runs out leaves the arms level.
    pub cells: Vec<Cell>,
    pub samples: usize,
    pub budget: Budget,
    pub concurrency: usize,
    /// How the runs were being read, so that a resumed experiment reads them alike.
    pub reading: Settings,
    /// A bisection adds a cell for each fork as it goes. Its one arm is named by its check.
    pub search: Option<Search>,
    /// The signature of the pattern that the arms should cure.
    pub pattern: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Cell {
    pub parent: String,
    /// Shared by trials of one task.
    pub task: String,
    pub arm: usize,
    pub request: ForkRequest,
    pub estimate: Spend,
}

impl Plan {
    pub fn trials(&self) -> usize {
        self.cells.len() * self.samples
    }

    /// The cell of a trial, and which of its samples it is, from 1.
    pub fn trial(&self, trial: usize) -> (&Cell, usize) {
        (&self.cells[trial % self.cells.len()], trial / self.cells.len() + 1)
    }
}

impl Experiments {
    pub(super) async fn plan(
        &self,
        request: &ExperimentRequest,
    ) -> Result<(Plan, ExperimentPreview)> {
        let runs = self.parents(request).await?;
        let (samples, concurrency) = request.checked_sizes(runs.len())?;
        let control = Arm { name: CONTROL.into(), ..Arm::default() };
        let arms: Vec<&Arm> = [&control].into_iter().chain(&request.arms).collect();
        let (mut cells, prices) = (Vec::new(), self.config.read()?.prices.clone());
        let [mut caveats, mut blockers, mut commands] = [(); 3].map(|()| Vec::<String>::new());
        let (mut with_commands, mut unseen, mut cache_saving) = (0, Vec::new(), 0.0);
        for (parent, at) in &runs {
            for (position, arm) in arms.iter().enumerate() {
                let mut fork = arm.over(&request.shared)?;
                (fork.at, fork.at_event) = (Some(*at), None);
                let in_run =
                    |error: Error| Error { message: format!("{}: {error}", parent.id), ..error };
                let ForkPreview { kind, agents, .. } =
                    self.executions.preview_fork(&parent.id, &fork).await.map_err(in_run)?;
                arm.extend_prompts(&mut fork, &agents).map_err(in_run)?;
                fork.on_miss = Some(unattended(fork.on_miss(), kind));
                let preview = self.executions.preview_fork(&parent.id, &fork).await?;
                with_commands += usize::from(preview.has_outside_effects());
                let hidden_costs =
                    preview.caveats.iter().filter(|it| it.kind == CaveatKind::UnseenCalls);
                unseen.extend(hidden_costs.map(|it| it.text.clone()));
                // `UNCHECKED` says the same, and what follows for an experiment.
                let told = preview.caveats.iter().filter(|it| it.kind != CaveatKind::Outcome);
                caveats.extend(told.map(|it| match it.kind {
                    CaveatKind::Edited => format!("{}: {}", arm.name, it.text),
                    _ => it.text.clone(),
                }));
                blockers
                    .extend(preview.blockers.iter().map(|it| format!("{}: {}", arm.name, it.text)));
                blockers.extend(request.budget.unmeasurable(&preview, &prices));
                commands.extend(preview.command.clone().filter(|_| kind != ForkKind::Trace));
                // A loop's commands include its check.
                commands.extend(preview.check.clone().filter(|_| kind != ForkKind::Loop));
                if kind == ForkKind::Trace && preview.check.is_none() {
                    caveats.insert(0, UNCHECKED.into());
                }
                fork.name = Some(format!("{} @{} {}", parent.name, preview.at, arm.name));
                let estimate = Spend::expected_of(&preview);
                cache_saving += preview.estimate.cache_saving_usd;
                if estimate.tokens == 0 {
                    caveats.insert(0, UNESTIMATED.into());
                }
                cells.push(Cell {
                    parent: parent.id.clone(),
                    task: parent.task.clone().unwrap_or_else(|| parent.id.clone()),
                    arm: position,
                    request: fork,
                    estimate,
                });
            }
        }
        let estimates: Vec<Spend> = cells.iter().map(|cell| cell.estimate).collect();
        let (estimate @ Spend { usd, tokens }, is_priced) = Spend::total(&estimates, samples);
        let budget = request.budget.or_default_for(estimate, is_priced);
        if budget.is_used_up(estimate) {
            caveats.insert(0, BELOW_ESTIMATE.into());
        }
        let repeats = (with_commands > 0).then(|| repeats(with_commands * samples, concurrency));
        let caveats = repeats.into_iter().chain(unseen).chain(caveats).collect();
        let arms: Vec<String> = arms.iter().map(|arm| arm.name.clone()).collect();
        let preview = ExperimentPreview {
            runs: runs.len(),
            parents: runs.iter().map(|(run, at)| ExperimentRun::of(run, *at)).collect(),
            arms: arms.clone(),
            samples,
            trials: cells.len() * samples,
            estimated_usd: usd.filter(|_| is_priced && tokens > 0),
            cache_saving_usd: cache_saving * samples as f64,
            estimated_tokens: tokens,
            budget,
            concurrency,
            commands: distinct(commands, usize::MAX),
            caveats: distinct(caveats, MOST_REMARKS),
            blockers: distinct(blockers, MOST_REMARKS),
        };
        let given = request.name.as_deref().map(str::trim).filter(|name| !name.is_empty());
        let name = given.map_or_else(|| arms[1..].join(" | "), str::to_owned);
        let reading = self.lab.reader.overrides.clone();
        Ok((
            Plan {
                name,
                arms,
                cells,
                samples,
                budget,
                concurrency,
                reading,
                search: None,
                pattern: request.pattern.clone(),
            },
            preview,
        ))
    }
}

/// Nobody can answer the questions of so many forks.
pub(super) fn unattended(on_miss: OnMiss, kind: ForkKind) -> OnMiss {
    match (on_miss, kind) {
        (OnMiss::Ask, ForkKind::Trace) => OnMiss::Simulate,
        (OnMiss::Ask, ForkKind::Program | ForkKind::Checkpoint) => OnMiss::Live,
        (chosen, _) => chosen,
    }
}

pub(super) const BELOW_ESTIMATE: &str =
    "The budget is below the estimate, so trials may be left over.";

const UNCHECKED: &str = "A fork of a trace has no outcome without a check, so there is no success \
    rate until the forks are labelled.";

const UNESTIMATED: &str = "Where a recording has no call after the fork point, what follows is \
    not in the estimate. The budget still holds.";

pub(super) fn repeats(times: usize, concurrency: usize) -> String {
    format!(
        "Outside effects repeat {times} times: that many forks run real commands, {} at a time, and \
         each does again whatever those do outside its copy of the folder, such as requests, \
         messages, payments and writes to databases.",
        concurrency.min(times)
    )
}

fn distinct(mut texts: Vec<String>, most: usize) -> Vec<String> {
    let mut seen = BTreeSet::new();
    texts.retain(|text| seen.insert(text.clone()));
    if texts.len() > most {
        let more = texts.split_off(most).len();
        texts.push(format!("And {more} more."));
    }
    texts
}
