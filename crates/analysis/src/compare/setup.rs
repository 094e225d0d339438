//! How the compared runs were set up differently.
//!
//! A run's spec says what was chosen for it. Where the spec is silent, its model calls show what it
//! used. Runs of one family share those values, since a fork changes only what its spec says.

use std::collections::{BTreeMap, BTreeSet};

use loopscope_trace::{Event, Origin, json};
use serde::Serialize;
use strum::Display;
use ts_rs::TS;

use super::Compared;
use crate::{Brakes, ByAgent};

/// A part of the set-up in which the runs differ.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, TS)]
pub struct Difference {
    #[ts(inline)]
    pub kind: DifferenceKind,
    /// The agent, the agent and its parameter, the brake's setting or the guard.
    pub subject: String,
    pub values: Vec<Option<String>>,
}

/// In the order in which differences are listed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Display, TS)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum DifferenceKind {
    Task,
    Model,
    Prompt,
    Param,
    Brake,
    Guard,
    Check,
    Code,
}

type Key = (DifferenceKind, String);
type Setup = BTreeMap<Key, String>;

struct Side<'a> {
    run: &'a Compared<'a>,
    chosen: Setup,
    observed: Setup,
}

pub(super) fn differences(runs: &[Compared<'_>]) -> Vec<Difference> {
    let sides: Vec<_> =
        runs.iter().map(|run| Side { run, chosen: chosen(run), observed: observed(run) }).collect();
    let keys = sides.iter().flat_map(|side| side.chosen.keys().chain(side.observed.keys()));
    let difference = |key: &Key| {
        let values: Vec<_> = sides.iter().map(|side| side.value(key, &sides).cloned()).collect();
        let differs = values.iter().any(|value| *value != values[0]);
        differs.then(|| Difference { kind: key.0, subject: key.1.clone(), values })
    };
    keys.collect::<BTreeSet<_>>().into_iter().filter_map(difference).collect()
}

impl Side<'_> {
    fn value<'a>(&'a self, key: &Key, all: &'a [Side<'_>]) -> Option<&'a String> {
        let choice = self.choice(key);
        let alike = all.iter().filter(|side| side.choice(key) == choice);
        let Some(choice) = choice else {
            let family = alike.filter(|side| side.run.family == self.run.family);
            let seen = family.filter_map(|side| Some((side.is_fork(), side.observed.get(key)?)));
            return seen.min_by_key(|(is_fork, _)| *is_fork).map(|(_, value)| value);
        };
        // Calls name a model without its provider where that is evident, and so do we.
        let is_short_name = |name: &&String| {
            key.0 == DifferenceKind::Model && choice.ends_with(&format!("/{name}"))
        };
        alike.filter_map(|side| side.observed.get(key)).find(is_short_name).or(Some(choice))
    }

    fn choice(&self, key: &Key) -> Option<&String> {
        match key {
            (DifferenceKind::Model, agent) => self.run.spec.models.get(agent),
            (DifferenceKind::Prompt, agent) => self.run.spec.prompts.get(agent),
            _ => self.chosen.get(key),
        }
    }

    fn is_fork(&self) -> bool {
        self.run.header.parent.is_some()
    }
}

fn chosen(run: &Compared<'_>) -> Setup {
    use DifferenceKind::{Brake, Check, Code, Guard, Model, Param, Prompt};
    let (spec, mut setup) = (run.spec, Setup::new());
    let mut add = |kind, subject: &str, value: String| setup.insert((kind, subject.into()), value);
    for (kind, texts) in [(Model, &spec.models), (Prompt, &spec.prompts)] {
        for (agent, text) in texts.0.iter().filter(|(agent, _)| *agent != ByAgent::EVERY_AGENT) {
            add(kind, agent, text.clone());
        }
    }
    for (kind, settings) in [(Brake, &spec.brakes.to_object()), (Guard, &spec.guards)] {
        for (key, value) in settings {
            add(kind, key, json::display(value).into());
        }
    }
    spec.max_output_tokens.map(|tokens| add(Param, "max_output_tokens", tokens.to_string()));
    add(Brake, "on_brake", spec.on_brake.to_string());
    spec.check.as_ref().map(|check| add(Check, "", check.command.clone()));
    add(Code, "", if spec.runs_todays_code { "today's" } else { "as recorded" }.into());
    setup
}

/// Each agent is described by its last ordinary call.
fn observed(run: &Compared<'_>) -> Setup {
    use DifferenceKind::{Brake, Model, Param, Prompt, Task};
    let mut setup = Setup::new();
    setup.extend(run.header.task.clone().map(|task| ((Task, String::new()), task)));
    let is_ordinary =
        |event: &Event| event.origin != Origin::Simulated && event.marks.purpose.is_none();
    let calls = run.events.iter().enumerate().filter(|(_, event)| is_ordinary(event));
    let calls = calls
        .filter_map(|(index, event)| Some((run.analysis.agent_of(index)?, event.model_call()?)));
    for (agent, call) in calls.collect::<BTreeMap<_, _>>() {
        setup.extend(call.model.clone().map(|model| ((Model, agent.to_owned()), model)));
        setup.extend(call.input.system_prompt().map(|prompt| ((Prompt, agent.to_owned()), prompt)));
        for (name, value) in call.params.iter().flatten() {
            setup.insert((Param, format!("{agent}: {name}")), json::canonical(value));
        }
    }
    // A trace may name brakes of its own, which no spec holds.
    for (key, value) in run.header.brakes.iter().flatten() {
        let value = json::display(value);
        if Brakes::default().set(key, &value).is_err() {
            setup.insert((Brake, key.clone()), value.into());
        }
    }
    setup
}
