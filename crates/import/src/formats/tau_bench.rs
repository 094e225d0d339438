//! tau-bench result files: a chat transcript for each trial of a task, with its reward.

use loopscope_trace::effect::ExpectedAction;
use loopscope_trace::{End, EndStatus, EscalationSource, Event, OutcomeBasis, Verification, json};
use serde_json::Value;

use super::chat::Transcript;
use super::{Format, Reader};
use crate::Draft;
use crate::draft::Drafts;

pub(super) const FORMAT: Format =
    Format { name: "tau-bench", recognises, reader: |_| Box::new(TauBench) };

/// The benchmark's own test of success.
const FULL_REWARD: f64 = 1.0 - 1e-6;

fn recognises(records: &[Value]) -> bool {
    records.iter().any(|record| record["traj"].is_array() && record.get("reward").is_some())
}

struct TauBench;

impl Reader for TauBench {
    fn edits_only_recent_events(&self) -> bool {
        true
    }

    fn read(&mut self, record: Value, drafts: &mut Drafts) -> Result<(), String> {
        let messages = record["traj"].as_array().ok_or("a tau-bench result needs `traj`")?;
        let draft = drafts.another_run();
        let problems = Transcript::default().add_all(draft, messages);
        describe(draft, &record);
        add_outcome(draft, &record);
        problems.into_iter().for_each(|problem| drafts.report(problem));
        Ok(())
    }
}

pub(super) fn name_trial(draft: &mut Draft, task: Option<String>, trial: Option<String>) {
    let header = &mut draft.header;
    header.escalations = EscalationSource::Derived;
    header.name = task.as_ref().map(|task| match &trial {
        Some(trial) => format!("task {task}, trial {trial}"),
        None => format!("task {task}"),
    });
    header.tags.extend(task.map(|task| format!("task={task}")));
    header.tags.extend(trial.map(|trial| format!("trial={trial}")));
}

fn describe(draft: &mut Draft, record: &Value) {
    name_trial(draft, json::name(&record["task_id"]), json::name(&record["trial"]));
    let header = &mut draft.header;
    let expected = |action: &Value| {
        Some(ExpectedAction { tool: json::name(&action["name"])?, args: action["kwargs"].clone() })
    };
    let actions = record["info"]["task"]["actions"].as_array();
    header.expected_actions = actions.and_then(|actions| actions.iter().map(expected).collect());
    // The agent never sees this: it is what the simulated user was told to want.
    if let Some(instruction) = record["info"]["task"].get("instruction") {
        header.extra.insert("user_instruction".into(), instruction.clone());
    }
}

/// Returns whether the run passed, if it has a reward.
pub(super) fn add_reward(draft: &mut Draft, reward: &Value, detail: &Value) -> Option<bool> {
    let reward = json::number(reward)?;
    let (passed, detail) = (Some(reward >= FULL_REWARD), Some(detail).filter(|it| !it.is_null()));
    let check =
        Verification { passed, score: Some(reward), detail: detail.cloned(), problems: vec![] };
    draft.push(Event::new("reward", check));
    passed
}

fn add_outcome(draft: &mut Draft, record: &Value) {
    let passed = add_reward(draft, &record["reward"], &record["info"]["reward_info"]);
    let Some((passed, reward)) = passed.zip(json::number(&record["reward"])) else { return };
    let end = End {
        status: if passed { EndStatus::Succeeded } else { EndStatus::Failed },
        reason: json::name(&record["info"]["error"]).or(Some(format!("reward {reward}"))),
        basis: Some(OutcomeBasis::Verified),
        ..End::default()
    };
    draft.push(Event::new("end", end));
}
