//! The task board. Each task is a key of the shared state.

use std::collections::BTreeMap;

use loopscope_trace::{ErrorKind, Event};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{ToolError, ToolOutcome, shared_state, text};
use crate::events;
use crate::file::{Task, suggest};
use crate::state::LoopState;

pub(crate) const KEY_PREFIX: &str = "task:";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct BoardTask {
    #[serde(flatten)]
    pub task: Task,
    pub status: Status,
    /// How many splits led to it.
    #[serde(default)]
    pub splits: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub result: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub clarification: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Status {
    Open,
    Claimed,
    Done,
}

impl BoardTask {
    pub fn new(task: Task) -> Self {
        let status = if task.owner.is_some() { Status::Claimed } else { Status::Open };
        Self { task, status, splits: 0, result: None, clarification: None }
    }

    pub fn write(&self, id: &str) -> Event {
        events::write(format!("{KEY_PREFIX}{id}"), json!(self))
    }
}

pub(crate) fn cards(state: &LoopState) -> BTreeMap<&str, BoardTask> {
    let entries = state.shared.entries();
    entries
        .filter_map(|(key, it)| {
            Some((key.strip_prefix(KEY_PREFIX)?, BoardTask::deserialize(&it.value).ok()?))
        })
        .collect()
}

/// The task `id`, unless it is done or in dispute.
pub(crate) fn card(state: &LoopState, id: &str) -> Result<BoardTask, ToolError> {
    let mut cards = cards(state);
    let unknown = format!("there is no task `{id}`; {}", suggest(id, cards.keys().copied()));
    let card = cards.remove(id).ok_or(ToolError::invalid(unknown))?;
    shared_state::require_unfrozen(state, &format!("{KEY_PREFIX}{id}"))?;
    match card.status {
        Status::Done => Err(ToolError::new(ErrorKind::Conflict, format!("`{id}` is already done"))),
        _ => Ok(card),
    }
}

pub(crate) fn list(state: &LoopState) -> ToolOutcome {
    ToolOutcome::done(json!(cards(state)), [])
}

pub(crate) fn add(state: &LoopState, args: &Value) -> Result<ToolOutcome, ToolError> {
    let (id, card) = new_card(state, args, &[])?;
    Ok(ToolOutcome::done(format!("`{id}` is on the board."), [card.write(&id)]))
}

fn new_card(
    state: &LoopState,
    args: &Value,
    beside: &[String],
) -> Result<(String, BoardTask), ToolError> {
    let (id, cards) = (text(args, "id"), cards(state));
    let exists = |id: &str| cards.contains_key(id) || beside.iter().any(|it| it == id);
    let task = Task {
        title: text(args, "title").into(),
        acceptance: text(args, "acceptance").into(),
        depends_on: events::names(args.get("depends_on")).into_iter().map(str::to_owned).collect(),
        test: args["test"].as_str().map(str::to_owned),
        owner: None,
    };
    if id.is_empty() || exists(id) {
        return Err(ToolError::invalid(format!("the id `{id}` is taken")));
    }
    if task.acceptance.trim().is_empty() {
        return Err(ToolError::invalid("say in acceptance how to tell that the task is done"));
    }
    if let Some(unknown) = task.depends_on.iter().find(|it| !exists(it)) {
        return Err(ToolError::invalid(format!("there is no task `{unknown}` to depend on")));
    }
    if let Some(test) = task.test.as_ref().filter(|it| !state.spec.tools.contains_key(*it)) {
        return Err(ToolError::invalid(format!("the loop declares no tool `{test}` to test with")));
    }
    Ok((id.into(), BoardTask::new(task)))
}

/// One call runs at a time and its write is stored with it, so only one claim can succeed.
pub(crate) fn claim(
    state: &LoopState,
    agent: &str,
    args: &Value,
) -> Result<ToolOutcome, ToolError> {
    let id = text(args, "id");
    let mut card = card(state, id)?;
    require_available(agent, id, &card)?;
    ready(state, id, &card)?;
    (card.status, card.task.owner) = (Status::Claimed, Some(agent.into()));
    let done = format!("`{id}` is yours. It is done when: {}", card.task.acceptance);
    Ok(ToolOutcome::done(done, [card.write(id)]))
}

pub(crate) fn complete(
    state: &LoopState,
    agent: &str,
    args: &Value,
) -> Result<ToolOutcome, ToolError> {
    let id = text(args, "id");
    let mut card = card(state, id)?;
    require_available(agent, id, &card)?;
    ready(state, id, &card)?;
    if card.task.owner.is_none() {
        return Err(ToolError::invalid(format!("claim `{id}` first")));
    }
    if let Some(test) = &card.task.test {
        // The call that made the last change may be the test itself.
        let since_change = &state.finished_calls[state.calls_at_last_change.saturating_sub(1)..];
        if since_change.iter().rfind(|call| call.tool == *test).is_none_or(|it| it.error.is_some())
        {
            let why = format!("`{id}` is accepted once {test} succeeds, after the last change");
            return Err(ToolError::new(ErrorKind::Failed, why));
        }
    }
    (card.status, card.result) = (Status::Done, Some(text(args, "result").into()));
    Ok(ToolOutcome::done(format!("`{id}` is done."), [card.write(id)]))
}

/// The original task stays on the board, and depends on its parts.
pub(crate) fn split(
    state: &LoopState,
    agent: &str,
    args: &Value,
) -> Result<ToolOutcome, ToolError> {
    let id = text(args, "id");
    let mut whole = card(state, id)?;
    require_available(agent, id, &whole)?;
    whole.splits += 1;
    let (mut ids, mut writes) = (Vec::new(), Vec::new());
    for part in args["into"].as_array().into_iter().flatten() {
        let (part_id, mut part) = new_card(state, part, &ids)?;
        if part.task.depends_on.iter().any(|it| !ids.contains(it) && waits_for(state, it, id)) {
            return Err(ToolError::invalid(format!(
                "`{part_id}` would wait for `{id}`, which waits for it"
            )));
        }
        part.task.depends_on.extend(whole.task.depends_on.iter().cloned());
        part.splits = whole.splits;
        writes.push(part.write(&part_id));
        ids.push(part_id);
    }
    let done = format!("`{id}` now waits for {}.", ids.join(", "));
    whole.task.depends_on.append(&mut ids);
    writes.push(whole.write(id));
    Ok(ToolOutcome::done(done, writes))
}

/// Whether `task` is `other`, or depends on it through any number of tasks.
fn waits_for(state: &LoopState, task: &str, other: &str) -> bool {
    let (mut cards, mut open) = (cards(state), vec![task.to_owned()]);
    while let Some(next) = open.pop() {
        if next == other {
            return true;
        }
        open.extend(cards.remove(next.as_str()).into_iter().flat_map(|it| it.task.depends_on));
    }
    false
}

fn require_available(agent: &str, id: &str, card: &BoardTask) -> Result<(), ToolError> {
    match card.task.owner.as_ref().filter(|owner| *owner != agent) {
        Some(owner) => {
            Err(ToolError::new(ErrorKind::Conflict, format!("`{id}` belongs to {owner}")))
        }
        None => Ok(()),
    }
}

fn ready(state: &LoopState, id: &str, card: &BoardTask) -> Result<(), ToolError> {
    let cards = cards(state);
    let is_open = |id: &&String| cards.get(id.as_str()).is_none_or(|it| it.status != Status::Done);
    match card.task.depends_on.iter().find(is_open) {
        Some(other) => {
            Err(ToolError::new(ErrorKind::Conflict, format!("`{id}` waits for `{other}`")))
        }
        None => Ok(()),
    }
}
