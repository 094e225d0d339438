//! What a LangGraph checkpoint says.

use loopscope_trace::json;
use serde_json::Value;

use super::attributes::Attributes;
use super::{Mapper, State};
use crate::fields::list;
use crate::spans::span::Span;

pub(in crate::spans) struct Checkpoint {
    pub id: String,
    pub parent: Option<String>,
    /// For a subgraph's checkpoint, the outermost graph's checkpoint that it ran under.
    pub outer: Option<String>,
    pub namespace: String,
    pub time: u64,
    pub thread: Option<String>,
    pub database: Option<String>,
    /// `input`, `loop`, `update` or `fork`.
    pub source: String,
    pub next: Vec<String>,
    pub state: State,
    /// What ran from this checkpoint on.
    pub tasks: Vec<Task>,
    /// In the functional API, the input and then what each task returned, as messages.
    pub returns: Vec<Task>,
    /// The keys whose values we rebuilt from their writes.
    pub rebuilt: Vec<String>,
}

pub(in crate::spans) struct Task {
    pub id: String,
    pub node: Option<String>,
    pub update: State,
    pub error: Option<String>,
    /// What the task asked of a person.
    pub interrupts: Vec<Value>,
    /// What the person answered.
    pub resumes: Vec<Value>,
}

impl Task {
    /// Whether it is a node's work, as opposed to the graph's input or the caller's command.
    pub fn is_node(&self) -> bool {
        self.node.as_deref() != Some("__start__") && self.id.bytes().any(|it| !b"0-".contains(&it))
    }
}

impl Checkpoint {
    pub fn read(span: &Span, mapper: &mut Mapper) -> Self {
        let fields = Attributes::new(&span.attributes);
        let metadata = fields.get(&["metadata"]);
        let names = |key| list(fields.get(&[key])).iter().filter_map(json::name).collect();
        let mut task = |task: &Value| {
            let asked = |it: &Value| it.get("value").unwrap_or(it).clone();
            Some(Task {
                id: json::name(&task["id"])?,
                node: json::name(&task["name"]),
                update: State::read(&task["result"], true, mapper).unwrap_or_default(),
                error: Some(&task["error"])
                    .filter(|it| !it.is_null())
                    .map(|it| json::display(it).into()),
                interrupts: list(&task["interrupts"]).iter().map(asked).collect(),
                resumes: list(&task["resume"]).to_vec(),
            })
        };
        Self {
            id: span.id.clone(),
            parent: span.parent.clone(),
            outer: json::name(&metadata["parents"][""]),
            namespace: fields.name(&["checkpoint_ns"]).unwrap_or_default(),
            time: span.start,
            thread: fields.name(&["thread_id"]),
            database: fields.name(&["database"]),
            source: json::name(&metadata["source"]).unwrap_or_default(),
            next: names("next"),
            tasks: list(fields.get(&["tasks"])).iter().filter_map(&mut task).collect(),
            returns: list(fields.get(&["returns"])).iter().filter_map(&mut task).collect(),
            state: State::read(fields.get(&["values"]), true, mapper).unwrap_or_default(),
            rebuilt: names("rebuilt"),
        }
    }

    /// Of two records of one checkpoint, the one that holds more is used.
    pub fn completeness(&self) -> (bool, usize) {
        let held = |it: &Task| 1 + it.update.values.len() + it.interrupts.len() + it.resumes.len();
        (self.database.is_some(), self.tasks.iter().chain(&self.returns).map(held).sum())
    }
}
