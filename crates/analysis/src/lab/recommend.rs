//! Choosing brakes for the loss that the user accepts, and scoring that choice on other runs.

use std::collections::BTreeMap;

use serde::Serialize;
use ts_rs::TS;

use super::bounds::{bounds, bounds_of_successes};
use super::coverage::Coverage;
use super::enforcement::{enforcement, hook_command};
use super::intervals::{ratio_interval, wilson};
use super::stops::{Stops, singles};
use super::{
    Case, Enforcement, Grid, Interval, Population, RoundBasis, Score, Standing, rate_interval,
};
use crate::Brakes;

/// The share of successes that may be lost, unless the user says otherwise.
pub const DEFAULT_MAX_LOSS: f64 = 0.05;
const FOLDS: usize = 5;
const LEAST_SUCCESSES: usize = 10;
/// A smaller saving does not justify another brake, or another lost success.
const LEAST_GAIN: f64 = 0.01;
/// Shares are shown to a tenth of a percent.
const LEAST_SHOWN: f64 = 0.001;

#[derive(Clone, Debug, PartialEq, Serialize, TS)]
pub struct Recommendation {
    /// It always bounds rounds, time, tokens per round and cost.
    #[ts(as = "loopscope_trace::json::Object")]
    pub brakes: Brakes,
    /// What its brakes count as a round.
    pub rounds: Option<RoundBasis>,
    pub verdict: RecommendationVerdict,
    /// The verdict as a sentence or two.
    pub message: String,
    /// The share of successes that the user accepts losing.
    pub max_loss: f64,
    /// The score on the runs that it was chosen on, which is optimistic.
    #[serde(flatten)]
    pub score: Score,
    /// Missing where there are too few runs.
    pub held_out: Option<HeldOut>,
    pub enforcement: Vec<Enforcement>,
    /// The share saved on these runs without the brakes that neither the recorder nor the framework
    /// can enforce. Missing where that makes no difference.
    pub enforceable_saved_share: Option<f64>,
    /// The command that enforces the brakes in Claude Code or Codex.
    pub hook_command: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum RecommendationVerdict {
    /// On held-out runs it saved something, within the accepted loss.
    Helps,
    /// On held-out runs it lost more than is accepted.
    Risky,
    /// The recommendation has only the bounds against a runaway.
    NothingHelps,
    /// The recommendation has only the bounds against a runaway.
    TooFewRuns,
}

/// Cross-validation: each run is scored with brakes that were chosen without any trial of its task.
#[derive(Clone, Debug, PartialEq, Serialize, TS)]
pub struct HeldOut {
    pub score: Score,
    pub successes: usize,
    pub saved_share: Option<Interval>,
    /// The share of successes that were lost.
    pub loss_share: Option<Interval>,
    /// The brakes that were chosen with each fold left out.
    #[ts(as = "Vec<loopscope_trace::json::Object>")]
    pub choices: Vec<Brakes>,
}

/// The brakes from `grid` that save most while losing at most `max_loss` of the successes.
pub(super) fn recommend(stops: &mut Stops<'_>, grid: &Grid, max_loss: f64) -> Recommendation {
    let cases = stops.cases();
    let population = Population::of(cases);
    let tasks = tasks_by_successes(cases);
    let solved = tasks.iter().filter(|(_, successes)| *successes > 0).count();
    let held_out = (population.successes >= LEAST_SUCCESSES && solved >= FOLDS)
        .then(|| hold_out(stops, &population, &tasks, grid, max_loss));
    let saves = |it: &HeldOut| it.saved_share.is_some_and(|it| it.value >= LEAST_GAIN);
    let loses = |it: &HeldOut| it.loss_share.is_some_and(|it| it.value > max_loss);
    let (verdict, brakes) = match &held_out {
        None => (RecommendationVerdict::TooFewRuns, bounds(cases, |it| it != Standing::Failure)),
        Some(held_out) if !saves(held_out) => {
            (RecommendationVerdict::NothingHelps, bounds_of_successes(cases))
        }
        Some(held_out) if loses(held_out) => {
            (RecommendationVerdict::Risky, choose(stops, |_| true, grid, max_loss))
        }
        Some(_) => (RecommendationVerdict::Helps, choose(stops, |_| true, grid, max_loss)),
    };
    let accepted = format!("{}%", (max_loss * 1e4).round() / 100.0);
    let mut message = match verdict {
        RecommendationVerdict::Helps => {
            format!(
                "On held-out runs this choice stayed within the {accepted} loss that you accept."
            )
        }
        RecommendationVerdict::Risky => format!(
            "On held-out runs this choice lost more than the {accepted} of successes that you \
             accept. Loosen it, or add runs."
        ),
        RecommendationVerdict::NothingHelps => format!(
            "No brake that was tried saves 1% on held-out runs within a loss of {accepted}. These \
             are only bounds against a runaway."
        ),
        RecommendationVerdict::TooFewRuns => format!(
            "Too few runs to choose from: it takes {LEAST_SUCCESSES} checked or labelled successes \
             in {FOLDS} tasks, and these runs have {} in {solved}. These are only bounds against \
             a runaway.",
            population.successes
        ),
    };
    let coverage = Coverage::of(cases);
    let counted = |key: &&str| format!("{key} ({})", coverage.judged_successes(key));
    let untested: Vec<_> = coverage.untested(&brakes).iter().map(counted).collect();
    if coverage.successes > 0 && !untested.is_empty() {
        message += &format!(
            " Untested, as too few of the {} successes record it: {}.",
            coverage.successes,
            untested.join(", ")
        );
    }
    let score = stops.score(&population, &brakes);
    let enforcement = enforcement(&brakes, cases, &coverage);
    let unenforceable: Vec<&str> =
        enforcement.iter().filter(|it| !it.is_enforceable()).map(|it| &*it.setting).collect();
    let mut enforceable = brakes;
    unenforceable.iter().for_each(|key| enforceable.unset(key));
    let saved = score.saved_share.unwrap_or(0.0);
    let enforceable_saved_share =
        stops.score(&population, &enforceable).saved_share.filter(|&it| it < saved - LEAST_SHOWN);
    if let Some(share) = enforceable_saved_share {
        message += &format!(
            " The recorder cannot enforce {} on this program. The other brakes save {:.1}% on \
             these runs, not {:.1}%.",
            unenforceable.join(" or "),
            share * 100.0,
            saved * 100.0
        );
    }
    Recommendation {
        score,
        enforcement,
        enforceable_saved_share,
        hook_command: hook_command(&brakes, cases),
        rounds: population.rounds,
        brakes,
        verdict,
        message,
        max_loss,
        held_out,
    }
}

/// Each task with its number of successes, most first.
fn tasks_by_successes<'a>(cases: &[&'a Case]) -> Vec<(&'a str, usize)> {
    let mut tasks: BTreeMap<&str, usize> = BTreeMap::new();
    for case in cases {
        *tasks.entry(case.task()).or_default() += usize::from(case.standing == Standing::Success);
    }
    let mut tasks: Vec<_> = tasks.into_iter().collect();
    tasks.sort_by_key(|&(_, successes)| std::cmp::Reverse(successes));
    tasks
}

/// Tasks go to the folds round-robin, so that each fold has its share of the successes. The grid
/// and the bounds also depend on the runs, so they are recomputed without the fold that is scored.
fn hold_out(
    stops: &mut Stops<'_>,
    population: &Population,
    tasks: &[(&str, usize)],
    grid: &Grid,
    max_loss: f64,
) -> HeldOut {
    let cases = stops.cases();
    let part_of: BTreeMap<_, _> =
        tasks.iter().enumerate().map(|(at, &(task, _))| (task, at % FOLDS)).collect();
    let choose_without = |part| choose(stops, |case| part_of[case.task()] != part, grid, max_loss);
    let choices: Vec<Brakes> = (0..FOLDS).map(choose_without).collect();
    let results: Vec<_> =
        cases.iter().map(|&case| (case, case.what_if(&choices[part_of[case.task()]]))).collect();
    let share_of = population.share_of;
    let savings = results.iter().filter_map(|(case, result)| {
        Some((case.task(), share_of.saved(case, result).unwrap_or(0.0), share_of.whole(case)?))
    });
    let successes = results.iter().filter(|(case, _)| case.standing == Standing::Success);
    HeldOut {
        score: Score::of(population, results.iter().copied()),
        successes: population.successes,
        saved_share: ratio_interval(savings),
        loss_share: rate_interval(successes.map(|(case, it)| (case.task(), it.success_lost))),
        choices,
    }
}

/// The best brakes, judged only on the runs that `may_see` accepts.
fn choose(
    stops: &mut Stops<'_>,
    may_see: impl Fn(&Case) -> bool,
    grid: &Grid,
    max_loss: f64,
) -> Brakes {
    let seen = stops.cases().iter().copied().enumerate().filter(|(_, case)| may_see(case));
    let (positions, cases): (Vec<usize>, Vec<&Case>) = seen.unzip();
    let cases = cases.as_slice();
    let population = Population::of(cases);
    // The best of many candidates looks better than it is, so the upper end of its loss interval
    // must be acceptable.
    let successes = population.successes as f64;
    let is_acceptable = |lost: &usize| wilson(*lost as f64 / successes, successes).1 <= max_loss;
    let allowed = (1..=population.successes).take_while(is_acceptable).count();
    let bounds = bounds_of_successes(cases);
    let coverage = Coverage::of(cases);
    let tested =
        grid.configurations(cases).into_iter().filter(|it| coverage.untested(it).is_empty());
    let candidates = [Brakes::default()].into_iter().chain(tested);
    let mut fitting: Vec<(Brakes, usize, f64)> = candidates
        .filter_map(|candidate| {
            let score =
                stops.score_among(positions.iter().copied(), &population, &candidate.or(&bounds));
            let saved = score.saved_share.unwrap_or(0.0);
            (score.successes_lost <= allowed).then_some((candidate, score.successes_lost, saved))
        })
        .collect();
    let most = fitting.iter().map(|it| it.2).fold(0.0, f64::max);
    fitting.retain(|it| it.2 > most - LEAST_GAIN);
    let caution = |it: &(Brakes, usize, f64)| (it.1, singles(&it.0).count());
    let best = fitting.iter().min_by(|a, b| caution(a).cmp(&caution(b)).then(b.2.total_cmp(&a.2)));
    best.map_or(bounds, |it| it.0.or(&bounds))
}
