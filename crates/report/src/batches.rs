//! Two batches compared task by task, since their totals hide what was gained and lost.

mod words;

use std::collections::BTreeMap;

use loopscope_analysis::lab::{ByOutcome, Differences, Interval};
use loopscope_analysis::{CostBasis, CostSplit};
use serde::Serialize;
use strum::Display;
use ts_rs::TS;

use crate::grouping::rows_by_key;
use crate::patterns::signatures::{Signature, signatures};
use crate::{ProfiledRun, Result, RunFacts};

const RISK: f64 = 0.05;
/// A pattern that only one batch has is listed from this many tasks on, even if that may be chance.
const LEAST_TASKS: usize = 3;

/// Every difference is B's figure less A's.
#[derive(Clone, Debug, Serialize, TS)]
pub struct BatchComparison {
    pub verdict: BatchVerdict,
    /// The verdict in words.
    pub summary: String,
    pub a: BatchSide,
    pub b: BatchSide,
    /// The tasks at which B succeeds more often than A, less often, and as often.
    pub gained: Vec<String>,
    pub lost: Vec<String>,
    pub unchanged: Vec<String>,
    /// The tasks of both that have no outcome in one.
    pub unjudged: Vec<String>,
    pub only_in_a: Vec<String>,
    pub only_in_b: Vec<String>,
    pub success_rate: Option<PairedFigure>,
    pub cost_usd: Option<PairedFigure>,
    pub cost_basis: CostBasis,
    pub rounds: Option<PairedFigure>,
    /// Those that came or went, the largest change first.
    pub patterns: Vec<PatternChange>,
    /// The tasks of both.
    pub tasks: Vec<TaskPair>,
    pub notes: Vec<String>,
}

/// Whether B succeeds more often than A.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Display, TS)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum BatchVerdict {
    Better,
    Worse,
    Unclear,
}

#[derive(Clone, Debug, Serialize, TS)]
pub struct BatchSide {
    pub name: String,
    pub runs: usize,
    pub failed: u32,
    pub succeeded: u32,
    /// These cannot be paired.
    pub runs_without_task: usize,
    pub costs: CostSplit,
}

/// The mean over the tasks that have the figure in both batches.
#[derive(Clone, Copy, Debug, Serialize, TS)]
pub struct PairedFigure {
    pub a: f64,
    pub b: f64,
    /// One task is too few for an interval.
    pub difference: Option<Interval>,
    /// Whether the interval leaves out zero.
    pub is_clear: bool,
    pub tasks: usize,
}

#[derive(Clone, Debug, Serialize, TS)]
pub struct TaskPair {
    pub task: String,
    pub change: TaskChange,
    pub a: TaskSide,
    pub b: TaskSide,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Display, TS)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum TaskChange {
    Gained,
    Lost,
    Unchanged,
    Unjudged,
}

/// One batch's trials of a task. Cost and rounds are means.
#[derive(Clone, Debug, Serialize, TS)]
pub struct TaskSide {
    pub runs: usize,
    pub failed: u32,
    pub succeeded: u32,
    pub cost_usd: Option<f64>,
    pub rounds: f64,
    /// The id of a trial that shows the change.
    pub example: String,
}

#[derive(Clone, Debug, Serialize, TS)]
pub struct PatternChange {
    pub kind: &'static str,
    pub signature: String,
    pub title: String,
    /// The share of runs that have it. Whether that is clear allows for the number of patterns.
    pub rate: PairedFigure,
}

/// The positions of a task's runs in A and in B.
type Trials = [Vec<usize>; 2];

impl BatchComparison {
    /// The first `count_of_a` of the `runs` are A's, and the others B's.
    pub fn of(names: [String; 2], runs: &[ProfiledRun], count_of_a: usize) -> Result<Self> {
        let with_task =
            Vec::from_iter((0..runs.len()).filter(|&run| runs[run].facts.task.is_some()));
        let (mut paired, mut alone) = (Vec::<Trials>::new(), [Vec::new(), Vec::new()]);
        for rows in rows_by_key(with_task.iter().map(|&run| runs[run].facts.task_or_id()))? {
            let (a, b): (Vec<_>, Vec<_>) =
                rows.iter().map(|&row| with_task[row]).partition(|&run| run < count_of_a);
            match a.is_empty() || b.is_empty() {
                true => alone[usize::from(a.is_empty())]
                    .push(runs[with_task[rows[0]]].facts.task_or_id().to_owned()),
                false => paired.push([a, b]),
            }
        }
        let tasks: Vec<_> = paired.iter().map(|trials| TaskPair::of(runs, trials)).collect();
        let named = |change| {
            tasks.iter().filter(|it| it.change == change).map(|it| it.task.clone()).collect()
        };
        let figure = |of: fn(&TaskSide) -> Option<f64>,
                      interval: fn(Differences) -> Option<Interval>| {
            let pairs =
                Vec::from_iter(tasks.iter().filter_map(|it| Some([of(&it.a)?, of(&it.b)?])));
            PairedFigure::of(&pairs, pairs.len(), interval)
        };
        let success_rate = figure(TaskSide::success_rate, |it| it.of_rates(RISK));
        let bases = paired.iter().flatten().flatten().map(|&run| &runs[run].facts.totals);
        let ([name_of_a, name_of_b], [only_in_a, only_in_b]) = (names, alone);
        let mut comparison = Self {
            verdict: match success_rate.filter(|it| it.is_clear) {
                Some(rate) if rate.b > rate.a => BatchVerdict::Better,
                Some(_) => BatchVerdict::Worse,
                None => BatchVerdict::Unclear,
            },
            summary: String::new(),
            a: BatchSide::of(name_of_a, &runs[..count_of_a]),
            b: BatchSide::of(name_of_b, &runs[count_of_a..]),
            gained: named(TaskChange::Gained),
            lost: named(TaskChange::Lost),
            unchanged: named(TaskChange::Unchanged),
            unjudged: named(TaskChange::Unjudged),
            only_in_a,
            only_in_b,
            success_rate,
            cost_usd: figure(|it| it.cost_usd, Differences::of_amounts),
            cost_basis: bases
                .filter(|it| it.cost_usd.is_some())
                .map(|it| it.cost_basis)
                .max()
                .unwrap_or_default(),
            rounds: figure(|it| Some(it.rounds), Differences::of_amounts),
            patterns: pattern_changes(runs, &paired)?,
            tasks,
            notes: Vec::new(),
        };
        (comparison.summary, comparison.notes) = (comparison.answer(), comparison.limits());
        Ok(comparison)
    }
}

fn outcomes<'a>(runs: impl Iterator<Item = &'a RunFacts>) -> ByOutcome {
    let mut outcomes = ByOutcome::default();
    runs.for_each(|run| outcomes.count(run.standing.passed()));
    outcomes
}

impl BatchSide {
    fn of(name: String, runs: &[ProfiledRun]) -> Self {
        let ByOutcome { failed, succeeded } = outcomes(runs.iter().map(|run| &run.facts));
        Self {
            name,
            runs: runs.len(),
            failed,
            succeeded,
            runs_without_task: runs.iter().filter(|run| run.facts.task.is_none()).count(),
            costs: CostSplit::sum(runs.iter().map(|run| &run.profile.costs)),
        }
    }
}

impl PairedFigure {
    /// From A's and B's figure for some of the `tasks`. Both are 0 for the others.
    fn of(
        pairs: &[[f64; 2]],
        tasks: usize,
        interval: impl Fn(Differences) -> Option<Interval>,
    ) -> Option<Self> {
        let mean = |side: usize| pairs.iter().map(|pair| pair[side]).sum::<f64>() / tasks as f64;
        let differences = Differences::from_iter(pairs.iter().map(|[a, b]| b - a)).among(tasks);
        let difference = interval(differences);
        let is_clear = difference.is_some_and(Interval::excludes_zero);
        (tasks > 0).then(|| Self { a: mean(0), b: mean(1), difference, is_clear, tasks })
    }
}

impl TaskSide {
    fn success_rate(&self) -> Option<f64> {
        let judged = self.failed + self.succeeded;
        (judged > 0).then(|| f64::from(self.succeeded) / f64::from(judged))
    }
}

impl TaskPair {
    fn of(runs: &[ProfiledRun], trials: &Trials) -> Self {
        let trials = trials
            .each_ref()
            .map(|trials| Vec::from_iter(trials.iter().map(|&run| &runs[run].facts)));
        let [mut a, mut b] = trials.each_ref().map(|trials| {
            let ByOutcome { failed, succeeded } = outcomes(trials.iter().copied());
            let count = trials.len() as f64;
            TaskSide {
                runs: trials.len(),
                failed,
                succeeded,
                cost_usd: trials.iter().map(|run| Some(run.totals.cost_usd? / count)).sum(),
                rounds: trials.iter().map(|run| f64::from(run.rounds) / count).sum(),
                example: trials[0].id.clone(),
            }
        });
        let change = match a.success_rate().zip(b.success_rate()) {
            None => TaskChange::Unjudged,
            Some((a, b)) if b > a => TaskChange::Gained,
            Some((a, b)) if b < a => TaskChange::Lost,
            Some(_) => TaskChange::Unchanged,
        };
        for (side, trials, wins) in
            [(&mut a, &trials[0], TaskChange::Lost), (&mut b, &trials[1], TaskChange::Gained)]
        {
            if let Some(run) =
                trials.iter().find(|run| run.standing.passed() == Some(change == wins))
            {
                side.example.clone_from(&run.id);
            }
        }
        Self { task: trials[0][0].task_or_id().to_owned(), change, a, b }
    }
}

fn pattern_changes(runs: &[ProfiledRun], paired: &[Trials]) -> Result<Vec<PatternChange>> {
    let mut places = vec![None; runs.len()];
    for (task, trials) in paired.iter().enumerate() {
        for (side, trials) in trials.iter().enumerate() {
            trials.iter().for_each(|&run| places[run] = Some((task, side)));
        }
    }
    let (signatures, _) = signatures(runs)?;
    let risk = RISK / signatures.len().max(1) as f64;
    let change = |signature: &Signature<'_>| {
        let mut shares: BTreeMap<usize, [f64; 2]> = BTreeMap::new();
        for (task, side) in signature.by_run().filter_map(|hits| places[hits[0].0]) {
            shares.entry(task).or_default()[side] += 1.0 / paired[task][side].len() as f64;
        }
        let shares = Vec::from_iter(shares.into_values());
        let rate = PairedFigure::of(&shares, paired.len(), |it| it.of_rates(risk))?;
        let is_one_sided = rate.a.min(rate.b) == 0.0 && shares.len() >= LEAST_TASKS;
        (rate.is_clear || is_one_sided).then(|| PatternChange {
            kind: signature.trouble.key(),
            signature: signature.name.clone(),
            title: signature.title(),
            rate,
        })
    };
    let mut changes: Vec<_> = signatures.iter().filter_map(change).collect();
    let size = |it: &PatternChange| (it.rate.b - it.rate.a).abs();
    changes.sort_by(|one, other| size(other).total_cmp(&size(one)));
    Ok(changes)
}
