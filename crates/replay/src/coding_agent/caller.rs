//! Which part of a coding agent makes a request. Both programs say so in its headers.

use serde_json::Value;

use super::CodingAgent;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Caller {
    Main,
    Subagent {
        id: String,
        kind: Option<String>,
    },
    /// The program itself, for a title, a summary or the review of a command.
    Helper,
}

impl Caller {
    pub fn of(header: impl Fn(&str) -> Option<String>, has_tools: impl Fn() -> bool) -> Self {
        if let Some(turn) = header("x-codex-turn-metadata") {
            let turn: Value = serde_json::from_str(&turn).unwrap_or_default();
            let is = |field: &str, usual: &str| turn[field].as_str().is_none_or(|it| it == usual);
            let is_spawned =
                matches!(header("x-openai-subagent").as_deref(), Some("collab_spawn" | "review"));
            let name = turn["agent_name"].as_str().and_then(|path| path.strip_prefix("/root/"));
            return if !is("request_kind", "turn") {
                Self::Helper
            } else if is_spawned || name.is_some() {
                Self::Subagent {
                    id: header("thread-id").unwrap_or_default(),
                    kind: name.map(Into::into),
                }
            } else if is("thread_source", "user") {
                Self::Main
            } else {
                Self::Helper
            };
        }
        let is_helper = match header("x-claude-code-request-class") {
            Some(class) => matches!(class.as_str(), "auxiliary" | "compaction"),
            None => header("x-app").is_some() && !has_tools(),
        };
        match header("x-claude-code-agent-id") {
            _ if is_helper => Self::Helper,
            Some(id) => Self::Subagent { id, kind: header("x-claude-code-agent-type") },
            None => Self::Main,
        }
    }
}

/// The names of one run's callers.
pub(crate) struct Callers {
    pub agent: CodingAgent,
    /// The id and the name of each.
    subagents: Vec<(String, String)>,
}

impl Callers {
    pub fn new(agent: CodingAgent) -> Self {
        Self { agent, subagents: Vec::new() }
    }

    pub fn name(&mut self, caller: &Caller) -> String {
        let (id, kind) = match caller {
            Caller::Main => return self.agent.name().into(),
            Caller::Helper => return format!("{} helper", self.agent.name()),
            Caller::Subagent { id, kind } => (id, kind.as_deref()),
        };
        if let Some((_, name)) = self.subagents.iter().find(|(known, _)| known == id) {
            return name.clone();
        }
        let kind = kind.filter(|kind| *kind != self.agent.name()).unwrap_or("subagent");
        let numbered = (2..).map(|number| format!("{kind} {number}"));
        let mut names = [kind.to_owned()].into_iter().chain(numbered);
        let name =
            names.find(|name| self.subagents.iter().all(|it| it.1 != *name)).unwrap_or_default();
        self.subagents.push((id.clone(), name.clone()));
        name
    }

    /// The agent that `caller` works for.
    pub fn parent_of(&self, caller: &Caller) -> Option<String> {
        (*caller != Caller::Main).then(|| self.agent.name().into())
    }
}
