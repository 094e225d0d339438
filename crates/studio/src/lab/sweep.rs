//! Sweeping brakes over stored runs.

use loopscope_analysis::lab::{
    DEFAULT_MAX_LOSS, Grid, Population, RoundBasis, ShareOf, Sweep, SweepOptions, sweep,
};
use loopscope_trace::RoundRule;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::{LabRun, population_of};
use crate::lab::Lab;
use crate::{Error, Result, RunChoice, Status};

#[derive(Clone, Debug, Deserialize, TS)]
#[serde(deny_unknown_fields)]
#[ts(optional_fields)]
pub struct SweepRequest {
    #[serde(default)]
    pub choice: RunChoice,
    /// Axes such as `max_rounds=10,20`. Without any, the grid suits the runs.
    pub grid: Option<Vec<String>>,
    pub presets: Option<Vec<String>>,
    pub max_loss: Option<f64>,
    pub by_tag: Option<Vec<String>>,
}

#[derive(Clone, Debug, Serialize, TS)]
pub struct SweepReport {
    #[serde(flatten)]
    pub sweep: Sweep,
    /// Limits of the result that come from gaps in these runs' data.
    pub caveats: Vec<String>,
}

impl Lab {
    /// Tries a grid of brakes on these runs, and recommends some.
    pub async fn sweep(&self, request: SweepRequest) -> Result<SweepReport> {
        let grid = Grid::parse(request.grid.unwrap_or_default())
            .map_err(|error| Error::usage(error).field("grid"))?;
        let mut presets = Vec::new();
        for name in request.presets.iter().flatten() {
            presets.push(self.presets.get(name).await?);
        }
        let mut options = SweepOptions {
            grid,
            presets,
            max_loss: request.max_loss.unwrap_or(DEFAULT_MAX_LOSS),
            by_tag: request.by_tag.unwrap_or_default(),
        };
        let runs = self.lab_runs(&request.choice).await?;
        if runs.is_empty() {
            return Err(Error::usage("there are no runs to sweep")
                .hint("Import some, or loosen the filters."));
        }
        if !(0.0..=1.0).contains(&options.max_loss) {
            return Err(Error::usage("the accepted loss is a share of the successes, from 0 to 1"));
        }
        self.check_presets(&options.presets, &runs)?;
        if options.grid.is_default() {
            let mut saved = self.presets.all().await?;
            saved.retain(|it| {
                !it.built_in
                    && !options.presets.contains(it)
                    && self.check_presets(std::slice::from_ref(it), &runs).is_ok()
            });
            options.presets.extend(saved);
        }
        let work = move || {
            let sweep = sweep(&population_of(&runs).0, &options);
            let mut caveats = caveats(&runs, &sweep.population);
            if sweep.by_tag.is_empty() && !options.by_tag.is_empty() {
                caveats.push(format!("No run has the tag {}.", options.by_tag.join(" or ")));
            }
            SweepReport { sweep, caveats }
        };
        Ok(tokio::task::spawn_blocking(work).await?)
    }
}

pub(super) fn caveats(runs: &[LabRun], population: &Population) -> Vec<String> {
    let count = |test: fn(&LabRun) -> bool| runs.iter().filter(|run| test(run)).count();
    let braked =
        count(|run| matches!(run.summary.status, Status::BudgetExceeded | Status::Blocked));
    let unpriced = count(|run| run.case.history.totals().cost_usd.is_none());
    let priced_apart = match population.share_of {
        ShareOf::Cost => "no known cost, and no part in the savings",
        ShareOf::Tokens | ShareOf::Rounds => {
            "no known cost. Give a price or assume a model to see savings in dollars"
        }
    };
    let counted = [
        (
            count(|run| run.summary.status == Status::Incomplete),
            "an incomplete import, and so too few rounds and too low a cost",
        ),
        (
            population.unknown + population.claimed_successes,
            "no outcome, or only the agent's word for a success. Stopping those is counted apart \
             until they are labelled",
        ),
        (braked, "ended at a limit. What a looser one would lead to takes a live experiment"),
        (
            count(|run| run.summary.parent.is_some()),
            "a parent. Rounds kept from it are not in the savings",
        ),
        (
            count(|run| run.summary.tags.iter().any(|tag| tag == "scripted")),
            "scripted models, which show nothing about real ones",
        ),
        (
            count(|run| run.case.round_rule == RoundRule::Turn)
                * usize::from(population.rounds == Some(RoundBasis::Mixed)),
            "rounds counted by turn, and the others by call. A limit on rounds is tighter for the others",
        ),
        (unpriced, priced_apart),
        (
            count(|run| run.case.history.totals().unpriced_calls > 0),
            "calls without a price, on which max_cost could not be judged",
        ),
        (
            count(|run| run.case.history.totals().tokens_partial),
            "counts that are lower bounds. Live, limits on cost and tokens trip sooner",
        ),
        (
            count(|run| run.case.history.totals().estimated_input_tokens.is_some()),
            "tokens counted from the text. A provider may count more, and then limits on cost and \
             tokens trip sooner",
        ),
    ];
    let sentence = |(count, rest): (usize, &str)| {
        let verb = if count == 1 { "has" } else { "have" };
        format!("{count} of {} {verb} {rest}.", population.runs)
    };
    counted.into_iter().filter(|(count, _)| *count > 0).map(sentence).collect()
}
