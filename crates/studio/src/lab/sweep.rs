//! Sweeping brakes over stored runs.

use loopscope_analysis::lab::{Population, RoundBasis, ShareOf, Sweep, SweepOptions, sweep};
use loopscope_trace::RoundRule;
use serde::Serialize;
use ts_rs::TS;

use super::{LabRun, population_of};
use crate::lab::Lab;
use crate::{Error, Result, Status};

#[derive(Clone, Debug, Serialize, TS)]
pub struct SweepReport {
    #[serde(flatten)]
    pub sweep: Sweep,
    /// What these runs cannot tell.
    pub caveats: Vec<String>,
}

impl Lab {
    /// Tries a grid of brakes on these runs, and recommends some.
    pub async fn sweep(&self, ids: &[String], options: SweepOptions) -> Result<SweepReport> {
        self.sweep_over(self.lab_runs(ids).await?, options).await
    }

    pub(crate) async fn sweep_over(
        &self,
        runs: Vec<LabRun>,
        options: SweepOptions,
    ) -> Result<SweepReport> {
        if runs.is_empty() {
            return Err(Error::usage("there are no runs to sweep")
                .hint("Import some, or loosen the filters."));
        }
        if !(0.0..=1.0).contains(&options.max_loss) {
            return Err(Error::usage("the accepted loss is a share of the successes, from 0 to 1"));
        }
        let rounds = RoundBasis::of(runs.iter().map(|run| run.case.round_rule));
        options.presets.iter().try_for_each(|preset| self.check_rounds_of(preset, rounds))?;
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
    let unpriced = count(|run| run.case.gates.totals().cost_usd.is_none());
    let priced_apart = match population.share_of {
        ShareOf::Cost => "no known cost, and no part in the savings",
        _ => "no known cost. Give a price or assume a model to see savings in dollars",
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
            count(|run| run.case.gates.totals().unpriced_calls > 0),
            "calls without a price, on which max_cost could not be judged",
        ),
        (
            count(|run| run.case.gates.totals().tokens_partial),
            "counts that are lower bounds. Live, limits on cost and tokens trip sooner",
        ),
        (
            count(|run| run.case.gates.totals().estimated_input_tokens.is_some()),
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
