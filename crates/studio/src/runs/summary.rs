//! A run in one line.

use std::borrow::Borrow;

use loopscope_analysis::{
    Analysis, FindingKind, PriceBook, RunUsage, Standing, Stretch, Tally, Totals, UnpricedProfile,
};
use loopscope_store::RunInfo;
use loopscope_trace::{OutcomeBasis, RunHeader, Timestamp, first_chars, json};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::{Annotations, LoadedRun, Need, Status};
use crate::index::{Derived, Rows};
use crate::review::RunClaims;

const SPARKLINE_POINTS: u32 = 24;
const LONGEST_NAME: usize = 80;

#[derive(Clone, Debug, Serialize, Deserialize, TS)]
pub struct Summary {
    pub id: String,
    pub name: String,
    pub format: String,
    pub status: Status,
    pub outcome_basis: OutcomeBasis,
    /// Why the run ended, or why its benchmark failed it.
    pub reason: Option<String>,
    /// Inherited rounds included.
    pub rounds: u32,
    pub agents: Vec<String>,
    /// The main one first.
    pub models: Vec<String>,
    /// What the run itself used. A fork's prefix is counted in `inherited`.
    #[serde(flatten)]
    pub totals: Totals,
    pub inherited: Option<Totals>,
    pub parent: Option<Parent>,
    /// The file or service that it came from.
    pub source: Option<String>,
    pub batches: Vec<String>,
    /// What trials of one task share: the benchmark's id, or else the task's text.
    pub task: Option<String>,
    pub tags: Vec<String>,
    /// The brakes that it ran under, as `setting=value`.
    pub brakes: Vec<String>,
    pub note: Option<String>,
    /// When it began, or else when it was stored.
    pub time: Timestamp,
    /// The mean state-change rate of up to 24 stretches of rounds.
    pub sparkline: Vec<Option<f64>>,
    /// The last round that brought something new, or may have. Going back to an earlier state is
    /// not new. Unknown where no round has a figure.
    pub last_progress_round: Option<u32>,
    /// What was spent after that. A single closing round, in which the work is handed in, is not idle.
    pub cost_since_progress_usd: Option<f64>,
    /// The kinds of the run's findings. Unknown if the rules were not run.
    pub findings: Option<Vec<FindingKind>>,
}

#[derive(Clone, Debug, Serialize, Deserialize, TS)]
pub struct Parent {
    pub run: String,
    pub at: u32,
}

impl Summary {
    /// Whether the run succeeded, by the user's label if it has one.
    pub(crate) fn standing(&self) -> Standing {
        self.status.standing(self.outcome_basis)
    }

    /// Claude Code leaves several for each start, with no work in them.
    pub(crate) fn is_warm_up(&self) -> bool {
        self.tags.iter().any(|tag| tag == loopscope_import::WARM_UP)
    }

    /// Takes out the warm-ups, which would bury the real runs, unless they are all there is.
    /// Gives how many were taken out.
    pub fn drop_warm_ups(runs: &mut Vec<impl Borrow<Self>>) -> usize {
        let count = runs.len();
        if !runs.iter().all(|run| run.borrow().is_warm_up()) {
            runs.retain(|run| !run.borrow().is_warm_up());
        }
        count - runs.len()
    }
}

/// A summary before it is priced, which is how it is stored.
#[derive(Serialize, Deserialize)]
pub(crate) struct Digest {
    id: String,
    name: String,
    format: String,
    status: Status,
    outcome_basis: OutcomeBasis,
    reason: Option<String>,
    rounds: u32,
    agents: Vec<String>,
    models: Vec<String>,
    usage: RunUsage,
    parent: Option<Parent>,
    source: Option<String>,
    batches: Vec<String>,
    task: Option<String>,
    tags: Vec<String>,
    brakes: Vec<String>,
    note: Option<String>,
    /// In microseconds.
    time: i64,
    /// In hundredths.
    sparkline: Vec<Option<u8>>,
    /// The last round that brought something new, and what the run itself used after it.
    last_progress: Option<(u32, Tally)>,
    is_inherited_in_part: bool,
    findings: Option<Vec<FindingKind>>,
}

impl Derived for Digest {
    const NAME: &str = "summary";
    const NEEDS: Need = Need::Findings;

    fn of(run: &LoadedRun) -> Self {
        Self { findings: Some(run.found().kinds()), ..Self::without_findings(run) }
    }

    fn add_others(run: &LoadedRun, rows: &mut Rows) {
        rows.add_analysis(run);
        // It reads every event, which a very long run must not do at each append.
        if !run.has_parts() {
            rows.add_result(run, &UnpricedProfile::of(run));
        }
        // Most of its claims have been traced, and the rest would hold up its first opening.
        if run.has_parts() && run.is_newly_analysed {
            rows.add_result(run, &RunClaims::of(run));
            RunClaims::add_others(run, rows);
        }
    }
}

impl Digest {
    pub fn without_findings(run: &LoadedRun) -> Self {
        let (info, header, analysis) = (run.info(), run.header(), &run.analysis);
        let (status, outcome_basis) = run.stored_status();
        let judged = run.annotations.evaluation.as_ref().map(|it| it.reason().to_owned());
        let all = analysis.stretch(1, u32::MAX);
        let last_progress = all.state_change_rate.get().map(|_| all.last_novelty.unwrap_or(0));
        Self {
            id: info.id.clone(),
            name: name_of(info, &run.annotations),
            format: info.format.clone(),
            status,
            outcome_basis,
            reason: judged.or_else(|| analysis.outcome()?.reason),
            rounds: analysis.last_round(),
            agents: analysis.agents().iter().map(|agent| agent.name.clone()).collect(),
            models: analysis.overview().models.main_first(),
            usage: analysis.usage().clone(),
            parent: header.parent.as_ref().map(|it| Parent { run: it.run.clone(), at: it.at }),
            source: info.source.clone(),
            batches: run.batches.names(header),
            task: run.task(),
            tags: run.annotations.tags.as_ref().unwrap_or(&header.tags).clone(),
            brakes: brakes_of(header),
            note: run.annotations.note.clone(),
            time: header
                .time
                .or(analysis.overview().first_time())
                .unwrap_or(info.created_at)
                .micros(),
            sparkline: sparkline(analysis),
            last_progress: last_progress.map(|round| (round, used_after(run, round))),
            is_inherited_in_part: run.inherited_events() > 0,
            findings: None,
        }
    }

    pub fn priced(self, prices: &PriceBook) -> Summary {
        let totals = self.usage.own(prices);
        let cost_after = |(round, later): &(u32, Tally)| {
            let whole = if self.is_inherited_in_part { self.usage.whole(prices) } else { totals };
            whole.cost_usd?;
            if *round > 0 && round + 1 == self.rounds {
                return Some(0.0);
            }
            let later = later.totals(prices);
            let is_none_left = self.is_inherited_in_part || *round == self.rounds;
            later.cost_usd.or((later.model_calls == 0 && is_none_left).then_some(0.0))
        };
        let as_share = |hundredths: &Option<u8>| hundredths.map(|it| f64::from(it) / 100.0);
        Summary {
            cost_since_progress_usd: self.last_progress.as_ref().and_then(cost_after),
            last_progress_round: self.last_progress.map(|(round, _)| round),
            sparkline: self.sparkline.iter().map(as_share).collect(),
            inherited: self.usage.inherited(prices),
            time: Timestamp::from_micros(self.time),
            totals,
            id: self.id,
            name: self.name,
            format: self.format,
            status: self.status,
            outcome_basis: self.outcome_basis,
            reason: self.reason,
            rounds: self.rounds,
            agents: self.agents,
            models: self.models,
            parent: self.parent,
            source: self.source,
            batches: self.batches,
            task: self.task,
            tags: self.tags,
            brakes: self.brakes,
            note: self.note,
            findings: self.findings,
        }
    }
}

pub(crate) fn name_of(info: &RunInfo, annotations: &Annotations) -> String {
    let from_task = || {
        let line = info.header.task.as_ref()?.lines().find(|line| !line.trim().is_empty())?;
        Some(first_chars(line.trim(), LONGEST_NAME).to_owned())
    };
    let given = annotations.name.as_ref().or(info.header.name.as_ref());
    given.cloned().or_else(from_task).unwrap_or_else(|| info.id.clone())
}

fn brakes_of(header: &RunHeader) -> Vec<String> {
    let settings = header.brakes.iter().flat_map(json::sorted);
    settings.map(|(name, value)| format!("{name}={}", json::display(value))).collect()
}

fn sparkline(analysis: &Analysis) -> Vec<Option<u8>> {
    let mut rounds = analysis.last_round().div_ceil(SPARKLINE_POINTS).max(1);
    // Whole stored stretches are summed without reading a round.
    if rounds > Stretch::ROUNDS {
        rounds = rounds.next_multiple_of(Stretch::ROUNDS);
    }
    let firsts = (1..=analysis.last_round()).step_by(rounds as usize);
    let rates =
        firsts.map(|first| analysis.stretch(first, first + rounds - 1).state_change_rate.get());
    rates.map(|rate| rate.map(|rate| (rate * 100.0).round() as u8)).collect()
}

/// What a fork inherits is counted with its parent.
fn used_after(run: &LoadedRun, round: u32) -> Tally {
    let (analysis, inherited) = (&run.analysis, run.inherited_events());
    if inherited == 0 {
        return analysis.stretch(round + 1, u32::MAX).tally;
    }
    analysis.tally_of((inherited..analysis.len()).filter(|&step| analysis.round_of(step) > round))
}
