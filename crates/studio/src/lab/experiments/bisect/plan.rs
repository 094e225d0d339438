//! What is asked of a bisection, and what it would cost.

use std::collections::BTreeSet;

use loopscope_analysis::Standing;
use loopscope_replay::{FolderChoice, ForkKind, ForkPreview, ForkRequest};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::{Bisections, Search};
use crate::lab::experiments::budget::{Budget, Spend};
use crate::lab::experiments::plan::{BELOW_ESTIMATE, Plan, repeats, unattended};
use crate::lab::experiments::request::{DEFAULT_SAMPLES, checked_concurrency};
use crate::{Error, Result, Summary};

const MOST_SAMPLES: usize = 100;

const FILES_UNSEEN: &str = "A fork of a trace runs no tool, so the check sees the same files from \
    every snapshot. Only what it reads in $LOOPSCOPE_TRACE can differ.";

#[derive(Clone, Debug, Default, Deserialize, TS)]
#[serde(default, deny_unknown_fields)]
#[ts(optional_fields)]
pub struct BisectRequest {
    /// What every fork has. It names no point, and needs `verify` unless the run has a check.
    #[ts(as = "Option<ForkRequest>", optional)]
    pub fork: ForkRequest,
    /// The first snapshot to consider; the start unless set.
    pub from: Option<u32>,
    /// The last; the end unless set.
    pub to: Option<u32>,
    /// Forks from each snapshot; 3 unless set.
    pub samples: Option<usize>,
    /// Twice the estimate, unless it is set.
    #[ts(as = "Option<Budget>", optional)]
    pub budget: Budget,
    /// Forks at a time; 2 unless set.
    pub concurrency: Option<usize>,
}

#[derive(Clone, Debug, Serialize, TS)]
pub struct BisectPreview {
    pub from: u32,
    pub to: u32,
    pub samples: usize,
    /// Unless a fork breaks, or the extra samples at the last snapshot overturn its result.
    pub most_snapshots: usize,
    pub most_forks: usize,
    /// For the dearest search, if each fork went as the run did. `None` without a known price.
    pub estimated_usd: Option<f64>,
    /// What prompt caches take off that, if they serve the forks as they served the run.
    pub cache_saving_usd: f64,
    pub estimated_tokens: u64,
    pub budget: Budget,
    pub concurrency: usize,
    /// The fork that it begins with. The budget takes the place of its limits on spending.
    pub first: ForkPreview,
    /// Beside those of `first`.
    pub caveats: Vec<String>,
    /// Why it cannot start as it is. Empty if it can.
    pub blockers: Vec<String>,
}

pub(super) fn checked_samples(samples: usize) -> Result<usize> {
    let fault = || Error::usage(format!("a snapshot takes 1 to {MOST_SAMPLES} samples"));
    Some(samples).filter(|it| (1..=MOST_SAMPLES).contains(it)).ok_or_else(fault)
}

impl BisectRequest {
    fn to_search(&self, run: &Summary) -> Result<Search> {
        self.budget.check()?;
        let (from, to) = (self.from.unwrap_or(0), self.to.unwrap_or(run.rounds));
        let fault = if self.fork.at.is_some() || self.fork.at_event.is_some() {
            "a bisection chooses where to fork; narrow it with `from` and `to`".to_owned()
        } else if self.fork.folder() == FolderChoice::InPlace {
            "a bisection's forks cannot share one folder".to_owned()
        } else if from > to || to > run.rounds {
            format!("the run has the snapshots 0 to {}, not {from} to {to}", run.rounds)
        } else {
            return Ok(Search {
                run: run.id.clone(),
                fork: self.fork.clone(),
                from,
                to,
                samples: checked_samples(self.samples.unwrap_or(DEFAULT_SAMPLES))?,
                added: BTreeSet::new(),
                skipped: BTreeSet::new(),
            });
        };
        Err(Error::usage(fault))
    }
}

impl Bisections {
    /// What bisecting `run` would do and cost. Nothing is sent or stored.
    pub async fn preview(&self, run: &str, request: &BisectRequest) -> Result<BisectPreview> {
        Ok(self.plan(run, request).await?.1)
    }

    pub(super) async fn plan(
        &self,
        run: &str,
        request: &BisectRequest,
    ) -> Result<(Plan, BisectPreview)> {
        let (experiments, executions) = (&self.experiments, &self.experiments.executions);
        let run = experiments.summaries.get(run).await?;
        let mut search = request.to_search(&run)?;
        let concurrency = checked_concurrency(request.concurrency)?;
        let (path, samples) = (search.dearest_path(), search.samples);
        let kind = executions.preview_fork(&run.id, &search.fork_at(path[0])).await?.kind;
        search.fork.on_miss = Some(unattended(search.fork.on_miss(), kind));
        let first = executions.preview_fork(&run.id, &search.fork_at(path[0])).await?;
        let Some(check) = first.check.clone() else {
            return Err(Error::usage("a bisection needs a check that says whether a fork worked")
                .hint("Give one with --verify COMMAND."));
        };

        let mut previews = vec![first.clone()];
        for &at in &path[1..] {
            previews.push(executions.preview_fork(&run.id, &search.fork_at(at)).await?);
        }
        // The snapshot that decides is sampled twice.
        previews.extend(previews.last().cloned());
        let estimates = Vec::from_iter(previews.iter().map(Spend::expected_of));
        let cache_saving: f64 = previews.iter().map(|it| it.estimate.cache_saving_usd).sum();
        let (estimate, is_priced) = Spend::total(&estimates, samples);
        let (budget, most_forks) =
            (request.budget.or_default_for(estimate, is_priced), estimates.len() * samples);

        let mut blockers: Vec<String> = first.blockers.iter().map(|it| it.text.clone()).collect();
        blockers.extend(request.budget.unmeasurable(&first, &experiments.config.read()?.prices));
        let mut caveats = Vec::new();
        if kind == ForkKind::Trace {
            let is_meant = search.fork.is_trace_only() || check.contains("LOOPSCOPE_TRACE");
            match matches!(&*run.format, "claude-code" | "codex") && !is_meant {
                true => blockers.push(format!(
                    "{FILES_UNSEEN} Add --native to let the agent's own program go on, or \
                     --trace-only if the check reads that file."
                )),
                false => caveats.push(FILES_UNSEEN.to_owned()),
            }
        }
        caveats.extend(first.has_outside_effects().then(|| repeats(most_forks, concurrency)));
        caveats.extend(budget.is_used_up(estimate).then(|| BELOW_ESTIMATE.into()));
        if run.standing() == Standing::Success {
            caveats.push("This run succeeded, so it may have no point of no return.".into());
        }
        let totals = ["max_rounds", "max_cost", "max_tokens", "max_tool_calls", "deadline"];
        caveats.extend(totals.iter().filter(|key| first.brakes.contains_key(**key)).map(|key| {
            format!(
                "Kept rounds count towards {key}, so a later snapshot has less left. To take it \
                 away: --brake {key}=off"
            )
        }));

        let preview = BisectPreview {
            from: search.from,
            to: search.to,
            samples,
            most_snapshots: path.len(),
            most_forks,
            estimated_usd: estimate.usd.filter(|_| is_priced && estimate.tokens > 0),
            cache_saving_usd: cache_saving * samples as f64,
            estimated_tokens: estimate.tokens,
            budget,
            concurrency,
            first,
            caveats,
            blockers,
        };
        let plan = Plan {
            pattern: None,
            name: request.fork.name.clone().unwrap_or_else(|| format!("{} bisect", run.name)),
            arms: vec![check],
            cells: Vec::new(),
            samples: 1,
            budget,
            concurrency,
            reading: executions.reader.overrides.clone(),
            search: Some(search),
        };
        Ok((plan, preview))
    }
}
