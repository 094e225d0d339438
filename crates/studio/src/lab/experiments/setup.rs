//! What an experiment forks, and what each of its arms changes.

use std::collections::{BTreeMap, BTreeSet};

use loopscope_replay::ForkRequest;
use loopscope_trace::{json, one_line};
use serde::Serialize;
use ts_rs::TS;

use super::plan::{Cell, Plan};
use crate::Summary;

const LONGEST_PROMPT_SHOWN: usize = 200;

#[derive(Clone, Debug, Serialize, TS)]
pub struct ExperimentRun {
    pub id: String,
    /// Missing if the run was deleted.
    pub name: Option<String>,
    /// The last round that its forks keep.
    pub at: Option<u32>,
}

impl ExperimentRun {
    pub(super) fn of(run: &Summary, at: u32) -> Self {
        Self { id: run.id.clone(), name: Some(run.name.clone()), at: Some(at) }
    }
}

/// The summaries of a plan's parents that are still stored, by id.
type Parents = BTreeMap<String, Summary>;

impl Plan {
    fn cells_of(&self, arm: usize) -> impl Iterator<Item = &Cell> {
        self.cells.iter().filter(move |cell| cell.arm == arm)
    }

    pub(super) fn parent_ids(&self) -> Vec<String> {
        self.cells_of(0).map(|cell| cell.parent.clone()).collect()
    }

    pub(super) fn runs(&self, parents: &Parents) -> Vec<ExperimentRun> {
        let run = |cell: &Cell| ExperimentRun {
            id: cell.parent.clone(),
            name: parents.get(&cell.parent).map(|run| run.name.clone()),
            at: cell.request.at,
        };
        self.cells_of(0).map(run).collect()
    }

    /// The models that an arm asks: its own, or else the recorded ones.
    pub(super) fn models(&self, arm: usize, parents: &Parents) -> Vec<String> {
        let models = self.cells_of(arm).flat_map(|cell| {
            let recorded = parents.get(&cell.parent).filter(|_| cell.request.model.is_none());
            let chosen = cell.request.model.iter().chain(cell.request.agent_models.values());
            chosen.chain(recorded.into_iter().flat_map(|run| &run.models))
        });
        models.cloned().collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// How an arm differs from the control, other than by its model.
    pub(super) fn changes(&self, arm: usize) -> Vec<String> {
        let Some((Cell { request, .. }, control)) = self.cells_of(arm).zip(self.cells_of(0)).next()
        else {
            return Vec::new();
        };
        let ForkRequest { brakes, guards, prompts, on_brake, .. } = &control.request;
        let settings = [(&request.brakes, brakes), (&request.guards, guards)].into_iter();
        let settings = settings.flat_map(|(own, shared)| {
            own.iter().filter(|(key, value)| shared.get(*key) != Some(value))
        });
        let mut changes: Vec<_> =
            settings.map(|(key, value)| format!("{key}={}", json::display(value))).collect();
        changes.extend(
            request
                .on_brake
                .filter(|own| Some(*own) != *on_brake)
                .map(|it| format!("on_brake={it}")),
        );
        let prompt = request.prompts.iter().find(|(agent, text)| prompts.get(*agent) != Some(text));
        // An addition stands at the end.
        let end = prompt.and_then(|(_, text)| text.trim_end().rsplit("\n\n").next());
        changes.extend(end.map(|end| {
            format!("a prompt that ends with “{}”", one_line(end, LONGEST_PROMPT_SHOWN))
        }));
        changes
    }
}
