//! Where runs part, and what was different about them.

use std::collections::{BTreeMap, BTreeSet};

use loopscope_trace::{Body, Event, RunHeader, json};
use serde::Serialize;
use ts_rs::TS;

use crate::agents::failed_without_output;
use crate::text::fingerprint::{self, hash};
use crate::{Analysis, RoundMetrics};

/// One of the runs to compare.
#[derive(Clone, Copy, Debug)]
pub struct Compared<'a> {
    pub header: &'a RunHeader,
    pub events: &'a [Event],
    pub analysis: &'a Analysis,
}

/// Each list in a comparison has one item for each run, in the order given.
#[derive(Clone, Debug, PartialEq, Serialize, TS)]
pub struct Comparison {
    /// The first round in which the runs did not all do the same.
    pub diverges_at: Option<u32>,
    /// The position of each run's first event that differs. A run that had stopped has none.
    pub first_different: Vec<Option<usize>>,
    pub rounds: Vec<AlignedRound>,
    pub differences: Vec<Difference>,
}

#[derive(Clone, Debug, PartialEq, Serialize, TS)]
pub struct AlignedRound {
    pub round: u32,
    /// Whether all runs said and did the same in this round.
    pub same: bool,
    /// `None` for a run that has no such round.
    pub runs: Vec<Option<RoundMetrics>>,
}

/// A part of the set-up in which the runs differ.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, TS)]
pub struct Difference {
    #[ts(type = r#""task" | "model" | "prompt" | "param" | "brake""#)]
    pub kind: &'static str,
    /// The agent, the agent and its parameter, or the brake's setting.
    pub subject: String,
    pub values: Vec<Option<String>>,
}

pub fn compare(runs: &[Compared<'_>]) -> Comparison {
    let last = runs.iter().map(|run| run.analysis.rounds().len()).max().unwrap_or(0) as u32;
    let mut comparison = Comparison {
        diverges_at: None,
        first_different: vec![None; runs.len()],
        rounds: Vec::new(),
        differences: differences(runs),
    };
    for round in 0..=last {
        let deeds: Vec<Vec<(usize, u64)>> = runs.iter().map(|run| deeds(run, round)).collect();
        let longest = deeds.iter().map(Vec::len).max().unwrap_or(0);
        let parting = (0..longest).find(|&at| {
            let deed = |run: &Vec<(usize, u64)>| run.get(at).map(|&(_, hash)| hash);
            deeds.iter().any(|run| deed(run) != deed(&deeds[0]))
        });
        if let Some(at) = parting.filter(|_| comparison.diverges_at.is_none()) {
            comparison.diverges_at = Some(round);
            comparison.first_different =
                deeds.iter().map(|run| run.get(at).map(|&(index, _)| index)).collect();
        }
        if let Some(position) = (round as usize).checked_sub(1) {
            let runs = runs.iter().map(|run| run.analysis.rounds().get(position).cloned());
            let same = parting.is_none();
            comparison.rounds.push(AlignedRound { round, same, runs: runs.collect() });
        }
    }
    comparison
}

/// What was said and done in a round, whatever its ids, times, model and cost.
fn deeds(run: &Compared<'_>, round: u32) -> Vec<(usize, u64)> {
    let deed = |index: usize| {
        let event = run.events.get(index)?;
        let content = match &event.body {
            Body::Message(message) => fingerprint::exact(&message.payload),
            Body::ModelCall(call) if !failed_without_output(call) => {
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
    run.analysis.events_in(round).filter_map(deed).collect()
}

/// The set-up by rank, kind and subject.
type Setup = BTreeMap<(u8, &'static str, String), String>;

fn differences(runs: &[Compared<'_>]) -> Vec<Difference> {
    let setups: Vec<Setup> = runs.iter().map(setup).collect();
    let subjects: BTreeSet<_> = setups.iter().flat_map(Setup::keys).collect();
    let difference = |key: &(u8, &'static str, String)| {
        let values: Vec<_> = setups.iter().map(|setup| setup.get(key).cloned()).collect();
        let differs = values.iter().any(|value| *value != values[0]);
        differs.then(|| Difference { kind: key.1, subject: key.2.clone(), values })
    };
    subjects.into_iter().filter_map(difference).collect()
}

/// Each agent is described by its last call, as that is where a fork's changes show.
fn setup(run: &Compared<'_>) -> Setup {
    let mut setup = Setup::new();
    setup.extend(run.header.task.clone().map(|task| ((0, "task", String::new()), task)));
    let calls =
        run.events.iter().enumerate().filter_map(|(index, event)| {
            Some((run.analysis.agent_of(index)?, event.model_call()?))
        });
    for (agent, call) in calls.collect::<BTreeMap<_, _>>() {
        setup.extend(call.model.clone().map(|model| ((1, "model", agent.to_owned()), model)));
        let messages = call.input.messages();
        let prompts = messages.iter().take_while(|message| message.role.is_prompt());
        let prompt = prompts.map(|message| message.text()).collect::<Vec<_>>().join("\n\n");
        if !prompt.is_empty() {
            setup.insert((2, "prompt", agent.to_owned()), prompt);
        }
        for (name, value) in call.params.iter().flatten() {
            setup.insert((3, "param", format!("{agent}: {name}")), json::canonical(value));
        }
    }
    for (setting, value) in run.header.brakes.iter().flatten() {
        setup.insert((4, "brake", setting.clone()), json::display(value).into_owned());
    }
    setup
}
