//! Made-up trials of a support agent, for the tests across many runs.

use serde_json::{Value, json};

use crate::sandbox::Sandbox;

pub const LOCKED: &str = "tool_error:save_ticket Error: ticket * is locked";

/// One run of a task: a look-up, a save that may meet an error, and a reply.
pub struct Trial {
    pub task: usize,
    pub passed: Option<bool>,
    pub is_locked: bool,
    /// An error that has nothing to do with the outcome.
    pub is_slow: bool,
}

impl Trial {
    pub fn of(task: usize, passed: bool) -> Self {
        Self { task, passed: Some(passed), is_locked: false, is_slow: false }
    }

    pub fn lines(&self, id: &str) -> Vec<Value> {
        let task = self.task;
        let input = json!([{"role": "system", "content": "You close tickets."}, {"role": "user", "content": format!("Close ticket {task}.")}]);
        let call = |said: &str| {
            json!({"type": "model_call", "agent": "desk", "model": "openai/gpt-4o", "input": input, "output": said,
                "usage": {"input_tokens": 1000, "output_tokens": 100}, "cost_usd": 0.01})
        };
        let tool = |name: &str, error: Option<String>| {
            let mut call = json!({"type": "tool_call", "agent": "desk", "tool": name, "args": {"ticket": task}});
            let field = if error.is_some() { "error" } else { "result" };
            call[field] = error.unwrap_or("ok".into()).into();
            call
        };
        let mut lines = vec![
            json!({"type": "run", "id": id, "name": format!("ticket-{task}"), "task_id": format!("t{task}")}),
            call("I will look it up."),
            tool("get_ticket", self.is_slow.then(|| "Error: the search index is slow".into())),
            call("I will save it."),
            tool("save_ticket", self.is_locked.then(|| format!("Error: ticket {task} is locked"))),
            call("That is all I can do."),
        ];
        let status = |passed| if passed { "succeeded" } else { "failed" };
        lines.extend(
            self.passed.map(|it| json!({"type": "end", "status": status(it), "basis": "verified"})),
        );
        lines
    }
}

/// Writes the trials into the folder `batch`, a file each, and imports it.
pub fn import(sandbox: &Sandbox, batch: &str, trials: impl IntoIterator<Item = Trial>) {
    for (number, trial) in trials.into_iter().enumerate() {
        let id = format!("{}-{number:03}", batch.replace('/', "-"));
        sandbox.trace(&format!("{batch}/{number:03}.jsonl"), trial.lines(&id));
    }
    sandbox.text(&["import", batch]);
}

/// 30 failures, of which 9 meet a locked ticket, and 70 successes. A third of each meet a slow index.
pub fn night() -> impl Iterator<Item = Trial> {
    (0..100).map(|task| Trial {
        is_locked: task < 9,
        is_slow: task % 3 == 0,
        ..Trial::of(task, task >= 30)
    })
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap()
}
