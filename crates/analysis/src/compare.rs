//! Where runs part, and what was different about them.

mod actions;
mod setup;

use loopscope_trace::{Body, Event, RunHeader};
use serde::Serialize;
use ts_rs::TS;

pub use self::actions::{Action, ActionPair, ActionRelation, AlignedActions};
pub use self::setup::{Difference, DifferenceKind};
use crate::agents::failed_without_output;
use crate::text::fingerprint::{self, hash};
use crate::{Analysis, RoundMetrics, RunSpec, SpoiltReply};

/// One of the runs to compare.
#[derive(Clone, Copy, Debug)]
pub struct Compared<'a> {
    pub header: &'a RunHeader,
    pub events: &'a [Event],
    pub analysis: &'a Analysis,
    pub spec: &'a RunSpec,
    /// The id of the run whose set-up this one has inherited through forks, or else its own.
    pub family: &'a str,
    /// What trials of one task share.
    pub task: Option<&'a str>,
}

/// Each list in a comparison has one item for each run, in the order given.
#[derive(Clone, Debug, PartialEq, Serialize, TS)]
pub struct Comparison {
    /// The first round in which the runs did not all do the same. For two trials of one task, it
    /// is the round of their first differing action.
    pub diverges_at: Option<u32>,
    /// The position of each run's first event that differs. A run that had stopped has none.
    pub first_different: Vec<Option<usize>>,
    pub rounds: Vec<AlignedRound>,
    pub differences: Vec<Difference>,
    /// Each run's replies that were filtered, cut or discarded.
    pub spoilt_replies: Vec<Vec<SpoiltReply>>,
    /// Given for two trials of one task that have tool calls, unless one is a fork of the other.
    pub actions: Option<AlignedActions>,
}

#[derive(Clone, Debug, PartialEq, Serialize, TS)]
pub struct AlignedRound {
    pub round: u32,
    /// Whether all runs said and did the same in this round.
    pub same: bool,
    /// `None` for a run that has no such round.
    pub runs: Vec<Option<RoundMetrics>>,
}

pub fn compare(runs: &[Compared<'_>]) -> Comparison {
    let last = runs.iter().map(|run| run.analysis.last_round()).max().unwrap_or(0);
    let mut comparison = Comparison {
        diverges_at: None,
        first_different: vec![None; runs.len()],
        rounds: Vec::new(),
        differences: setup::differences(runs),
        spoilt_replies: runs.iter().map(|run| spoilt_replies(run, last)).collect(),
        actions: None,
    };
    for round in 0..=last {
        let actions: Vec<Vec<(usize, u64)>> = runs.iter().map(|run| actions(run, round)).collect();
        let longest = actions.iter().map(Vec::len).max().unwrap_or(0);
        let parting = (0..longest).find(|&at| {
            let action = |run: &Vec<(usize, u64)>| run.get(at).map(|&(_, hash)| hash);
            actions.iter().any(|run| action(run) != action(&actions[0]))
        });
        if let Some(at) = parting.filter(|_| comparison.diverges_at.is_none()) {
            comparison.diverges_at = Some(round);
            comparison.first_different =
                actions.iter().map(|run| run.get(at).map(|&(index, _)| index)).collect();
        }
        if round > 0 {
            let runs = runs.iter().map(|run| run.analysis.round(round));
            let same = parting.is_none();
            comparison.rounds.push(AlignedRound { round, same, runs: runs.collect() });
        }
    }
    // Trials word everything anew from their first message on, so their words say nothing.
    if let [first, second] = runs
        && first.family != second.family
        && first.task.is_some_and(|task| second.task == Some(task))
    {
        comparison.actions = AlignedActions::of(first, second);
        comparison.differences.retain(|it| it.kind != DifferenceKind::Task);
    }
    if let Some(pair) = comparison.actions.as_ref().and_then(AlignedActions::parting) {
        comparison.diverges_at = pair.runs.iter().flatten().next().map(|action| action.round);
        comparison.first_different = pair.runs.iter().map(|it| Some(it.as_ref()?.step)).collect();
    }
    comparison
}

fn spoilt_replies(run: &Compared<'_>, last: u32) -> Vec<SpoiltReply> {
    let steps =
        (0..=last).flat_map(|round| run.analysis.events_in(round).map(move |it| (it, round)));
    steps.filter_map(|(step, round)| SpoiltReply::of(step, round, run.events.get(step)?)).collect()
}

/// What was said and done in a round, whatever its ids, times, model and cost.
fn actions(run: &Compared<'_>, round: u32) -> Vec<(usize, u64)> {
    let action = |index: usize| {
        let event = run.events.get(index)?;
        let content = match &event.body {
            Body::Message(message) => fingerprint::exact(&message.payload),
            Body::ModelCall(call) if !failed_without_output(call) && !event.marks.unfinished => {
                hash(call.output.as_ref().map(|output| output.meaning()))
            }
            Body::ToolCall(call) => {
                hash((&call.tool, run.analysis.reading(index).map(|reading| reading.exchange)))
            }
            Body::StateWrite(write) if !run.analysis.ignored_keys().contains(&write.key) => {
                hash((&write.key, fingerprint::exact(&write.value), write.rejected.is_some()))
            }
            _ => return None,
        };
        Some((index, hash((event.body.kind(), &event.agent, content))))
    };
    run.analysis.events_in(round).filter_map(action).collect()
}
