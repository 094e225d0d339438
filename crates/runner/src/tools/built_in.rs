//! The built-in tools, as a model sees them.

use loopscope_trace::json::Object;
use serde_json::{Value, json};

use crate::file::LoopSpec;

pub(super) struct BuiltIn {
    pub name: &'static str,
    description: &'static str,
    /// Each a name and a type. A name that ends in `?` may be left out.
    arguments: &'static [(&'static str, Type)],
}

#[derive(Clone, Copy)]
enum Type {
    Text,
    Count,
    Share,
    Any,
    Texts,
    OneOf(&'static [&'static str]),
    Tasks,
}

use Type::{Any, Count, OneOf, Share, Tasks, Text, Texts};

const TASK: &[(&str, Type)] =
    &[("id", Text), ("title", Text), ("acceptance", Text), ("depends_on?", Texts), ("test?", Text)];

const fn tool(
    name: &'static str,
    description: &'static str,
    arguments: &'static [(&'static str, Type)],
) -> BuiltIn {
    BuiltIn { name, description, arguments }
}

pub(super) const GROUPS: [(&str, &[&str]); 3] = [
    ("files", &["list_files", "read_file", "write_file", "edit_file", "delete_file"]),
    ("state", &["read_state", "write_state"]),
    ("board", &["list_tasks", "add_task", "claim_task", "complete_task", "split_task"]),
];

pub(super) const BUILT_IN: &[BuiltIn] = &[
    tool("list_files", "List the files in the workspace.", &[]),
    tool(
        "read_file",
        "Read a text file. offset and limit count characters.",
        &[("path", Text), ("offset?", Count), ("limit?", Count)],
    ),
    tool("write_file", "Create or replace a file.", &[("path", Text), ("content", Text)]),
    tool(
        "edit_file",
        "Replace the one place where a file has the old text.",
        &[("path", Text), ("old", Text), ("new", Text)],
    ),
    tool("delete_file", "Remove a file.", &[("path", Text)]),
    tool("run", "Run a shell command in the workspace.", &[("command", Text)]),
    tool("read_state", "Read one key of the shared state, or all of them.", &[("key?", Text)]),
    tool(
        "write_state",
        "Set a key of the shared state.",
        &[
            ("key", Text),
            ("value", Any),
            ("kind?", OneOf(&["fact", "inference", "decision"])),
            ("source?", Text),
            ("evidence?", Text),
            ("confidence?", Share),
            ("based_on?", Count),
        ],
    ),
    tool("list_tasks", "Show the task board.", &[]),
    tool("add_task", "Put a task on the board. test names a tool that has to succeed.", TASK),
    tool("claim_task", "Become the owner of an open task.", &[("id", Text)]),
    tool("complete_task", "Mark your task as done.", &[("id", Text), ("result", Text)]),
    tool("split_task", "Replace a task with smaller ones.", &[("id", Text), ("into", Tasks)]),
    tool(
        "send_message",
        "Send a message to an agent, or to all. The intent request asks for a reply, and inform \
         does not. timeout is the number of rounds that you will wait.",
        &[("to", Text), ("intent", Text), ("payload", Any), ("timeout?", Count), ("about?", Text)],
    ),
    tool(
        "dispute",
        "Contest a key or a task (the subject), or answer such a challenge. It is frozen until \
         there is a ruling. Give the value that you want, and quote evidence from a source.",
        &[
            ("subject", Text),
            ("against", Text),
            ("position", Text),
            ("value?", Any),
            ("source?", Text),
            ("evidence?", Text),
        ],
    ),
    tool(
        "delegate",
        "Hand a task to a subagent, which knows only what you write here and returns a summary.",
        &[("agent", Text), ("task", Text)],
    ),
    tool(
        "finish",
        "Hand in the result, or with the status failed say why there can be none.",
        &[("result", Text), ("status?", OneOf(&["done", "failed"]))],
    ),
];

impl BuiltIn {
    pub fn parameters(&self) -> Value {
        object(self.arguments)
    }

    pub fn description_in(&self, spec: &LoopSpec) -> String {
        let addition = match self.name {
            "write_state" if spec.guards.gate => {
                " A fact needs a source (task, an input, a file, a tool or another fact) and \
                 evidence quoted from it. An inference stays a draft. A decision stands once a \
                 second agent writes the same."
                    .into()
            }
            "send_message" => {
                let described =
                    |(name, intent): (&String, &crate::file::Intent)| match &intent.schema {
                        Some(schema) => format!(" The intent {name} takes a payload of {schema}."),
                        None => format!(" There is also the intent {name}."),
                    };
                spec.intents.iter().map(described).collect()
            }
            "delegate" => {
                let on_call = spec.agents.iter().filter(|agent| agent.on_call);
                let names: Vec<&str> = on_call.map(|agent| agent.name.as_str()).collect();
                format!(" The subagents are {}.", names.join(", "))
            }
            _ => String::new(),
        };
        format!("{}{addition}", self.description)
    }
}

fn object(arguments: &[(&str, Type)]) -> Value {
    let schema = |kind| match kind {
        Text => json!({"type": "string"}),
        Count => json!({"type": "integer", "minimum": 0}),
        Share => json!({"type": "number", "minimum": 0, "maximum": 1}),
        Any => json!({}),
        Texts => json!({"type": "array", "items": {"type": "string"}}),
        OneOf(choices) => json!({"type": "string", "enum": choices}),
        Tasks => json!({"type": "array", "minItems": 2, "items": object(TASK)}),
    };
    let properties: Object = arguments
        .iter()
        .map(|(name, kind)| (name.trim_end_matches('?').into(), schema(*kind)))
        .collect();
    let required: Vec<_> =
        arguments.iter().map(|it| it.0).filter(|it| !it.ends_with('?')).collect();
    json!({"type": "object", "properties": properties, "required": required})
}
