//! The facts about a whole run that the page shows above its timeline.

use std::collections::HashMap;

use loopscope_analysis::{FirstNotice, Settings, StateBasis, Totals};
use loopscope_trace::{EscalationSource, RoundRule, RunHeader, USER};
use serde::Serialize;
use serde_json::Value;
use ts_rs::TS;

use crate::runs::LoadedRun;
use crate::views::Views;
use crate::{Evaluation, Result, Summary};

#[derive(Serialize, TS)]
pub(crate) struct RunDetail {
    /// Without its findings, which the diagnosis has.
    summary: Summary,
    header: RunHeader,
    step_count: usize,
    /// How many of the first steps are the parent's.
    inherited_steps: usize,
    /// The end of the time axis. A run without times has none.
    duration_ms: Option<f64>,
    lanes: Vec<Lane>,
    rule: RoundRule,
    /// Whether the trace numbers its rounds, which then win over the rule.
    rounds_recorded: bool,
    state_basis: StateBasis,
    escalation_basis: EscalationSource,
    ignored_keys: Vec<String>,
    /// Whether it has edits or checks.
    has_changes: bool,
    /// Whether it has counts of tests.
    has_tests: bool,
    /// What the user has set, for the run or its source.
    settings: Settings,
    /// What is known to be missing or inferred.
    notices: Vec<RunNotice>,
    /// Why its benchmark failed it.
    evaluation: Option<Evaluation>,
    /// What a waiting run asks.
    question: Option<Value>,
}

/// A lane of the timeline, for an agent or another participant. Subagents follow their parent.
#[derive(Serialize, TS)]
struct Lane {
    name: String,
    parent: Option<String>,
    depth: usize,
    /// The user is not an agent, and neither is a name that only runs tools or checks.
    is_agent: bool,
    totals: Totals,
}

#[derive(Serialize, TS)]
struct RunNotice {
    step: usize,
    kind: String,
    text: String,
}

impl Views {
    /// Why a benchmark failed the run, if its report was read.
    pub async fn evaluation(&self, id: &str) -> Result<Option<Evaluation>> {
        self.reader.browse(id, |run| Ok(run.annotations.evaluation.clone())).await
    }

    pub(crate) async fn detail(&self, id: &str) -> Result<RunDetail> {
        let summaries = self.summaries.clone();
        self.reader
            .browse(id, move |run| {
                let overview = run.analysis.overview();
                let notice = |FirstNotice { step, kind, text }| RunNotice { step, kind, text };
                Ok(RunDetail {
                    summary: summaries.without_findings(run),
                    header: run.header().clone(),
                    step_count: run.step_count(),
                    inherited_steps: run.inherited_events(),
                    duration_ms: run.analysis.totals(..).duration_ms,
                    lanes: lanes(run),
                    rule: run.analysis.rule(),
                    rounds_recorded: run.analysis.rounds_recorded(),
                    state_basis: run.analysis.state_basis(),
                    escalation_basis: run.header().escalations,
                    ignored_keys: run.analysis.ignored_keys().to_vec(),
                    has_changes: overview.has_changes,
                    has_tests: overview.has_tests,
                    settings: run.settings.clone(),
                    notices: overview.notices.iter().cloned().map(notice).collect(),
                    evaluation: run.annotations.evaluation.clone(),
                    question: run.execution.as_ref().and_then(|it| it.question.clone()),
                })
            })
            .await
    }
}

fn lanes(run: &LoadedRun) -> Vec<Lane> {
    let (all, prices) = (&run.analysis.overview().lanes, run.analysis.prices());
    let mut totals: HashMap<_, _> =
        all.iter().map(|it| (&it.name, it.tally.totals(prices))).collect();
    let mut lanes: Vec<Lane> = Vec::new();
    for agent in run.analysis.agents() {
        let parent = lanes.iter().position(|lane| Some(&lane.name) == agent.parent.as_ref());
        let depth = parent.map_or(0, |parent| lanes[parent].depth + 1);
        let at = parent.map_or(lanes.len(), |parent| {
            parent + 1 + lanes[parent + 1..].iter().take_while(|lane| lane.depth >= depth).count()
        });
        let totals = totals.remove(&agent.name).unwrap_or_default();
        let (name, parent) = (agent.name.clone(), agent.parent.clone());
        lanes.insert(at, Lane { name, parent, depth, is_agent: true, totals });
    }
    for (name, totals) in all.iter().filter_map(|it| totals.remove_entry(&it.name)) {
        let lane = Lane { name: name.into(), parent: None, depth: 0, is_agent: false, totals };
        lanes.insert(if name == USER { 0 } else { lanes.len() }, lane);
    }
    lanes
}
