//! The facts about a whole run that the page shows above its timeline.

use loopscope_analysis::{Settings, StateBasis, Totals};
use loopscope_trace::{Body, EscalationSource, RoundRule, RunHeader, USER};
use serde::Serialize;
use serde_json::Value;
use ts_rs::TS;

use crate::runs::LoadedRun;
use crate::views::Views;
use crate::{Result, Summary};

const MOST_NOTICES: usize = 50;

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
    pub(crate) async fn detail(&self, id: &str) -> Result<RunDetail> {
        let summaries = self.summaries.clone();
        self.reader
            .view(id, move |run| {
                Ok(RunDetail {
                    summary: summaries.without_findings(run),
                    header: run.header().clone(),
                    step_count: run.events().len(),
                    inherited_steps: run.inherited_events(),
                    duration_ms: super::timeline::duration_ms(run),
                    lanes: lanes(run),
                    rule: run.analysis.rule(),
                    rounds_recorded: run.analysis.rounds_recorded(),
                    state_basis: run.analysis.state_basis(),
                    escalation_basis: run.header().escalations,
                    ignored_keys: run.analysis.ignored_keys().to_vec(),
                    has_changes: has_changes(run),
                    has_tests: super::timeline::has_tests(run),
                    settings: run.settings.clone(),
                    notices: notices(run),
                    question: run.execution.as_ref().and_then(|it| it.question.clone()),
                })
            })
            .await
    }
}

fn has_changes(run: &LoadedRun) -> bool {
    let mut readings = (0..run.events().len()).filter_map(|step| run.analysis.reading(step));
    readings.any(|it| it.edits().next().is_some() || it.checks().next().is_some())
}

fn lanes(run: &LoadedRun) -> Vec<Lane> {
    let mut steps = std::collections::HashMap::<&str, Vec<usize>>::new();
    for step in 0..run.events().len() {
        if let Some(actor) = run.actor(step) {
            steps.entry(actor).or_default().push(step);
        }
    }
    let mut lanes: Vec<Lane> = Vec::new();
    for agent in run.analysis.agents() {
        let parent = lanes.iter().position(|lane| Some(&lane.name) == agent.parent.as_ref());
        let depth = parent.map_or(0, |parent| lanes[parent].depth + 1);
        let at = parent.map_or(lanes.len(), |parent| {
            parent + 1 + lanes[parent + 1..].iter().take_while(|lane| lane.depth >= depth).count()
        });
        let totals = run.analysis.totals_of(steps.remove(&*agent.name).unwrap_or_default());
        let (name, parent) = (agent.name.clone(), agent.parent.clone());
        lanes.insert(at, Lane { name, parent, depth, is_agent: true, totals });
    }
    let mut others: Vec<_> = steps.into_iter().collect();
    others.sort_unstable_by_key(|(_, steps)| steps[0]);
    for (name, steps) in others {
        let totals = run.analysis.totals_of(steps);
        let lane = Lane { name: name.into(), parent: None, depth: 0, is_agent: false, totals };
        lanes.insert(if name == USER { 0 } else { lanes.len() }, lane);
    }
    lanes
}

fn notices(run: &LoadedRun) -> Vec<RunNotice> {
    let mut seen = std::collections::HashSet::new();
    let notices = run.events().iter().enumerate().filter_map(|(step, event)| match &event.body {
        Body::Notice(notice) if seen.insert(&notice.text) => {
            Some(RunNotice { step, kind: notice.kind.clone(), text: notice.text.clone() })
        }
        _ => None,
    });
    notices.take(MOST_NOTICES).collect()
}
