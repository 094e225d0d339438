//! What is particular to the programs Claude Code and Codex: their commands, settings and logs.

mod arguments;
mod caller;
mod claude;
mod codex;
mod routing;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use loopscope_trace::{ChatMessage, Content, Context, Part, Role};
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(crate) use self::arguments::AgentCommand;
pub(crate) use self::caller::{Caller, Callers};
pub(crate) use self::codex::route_of_request;
pub(crate) use self::routing::{Routing, TOKEN_HEADER, WITHOUT_TOKEN};
use crate::workdir::on_path;
use crate::workspace::links;
use crate::{Program, Workdir};

/// Neither program goes on with a conversation unless it is told something.
pub(crate) const GO_ON: &str = "Continue.";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CodingAgent {
    ClaudeCode,
    Codex,
}

/// A session that the agent's program is to go on with.
pub(crate) struct Resumption<'a> {
    /// The lines of its log.
    pub log: &'a [Value],
    /// A folder of ours, for the log.
    pub place: &'a Path,
    pub workdir: &'a Workdir,
}

impl CodingAgent {
    /// The agent that writes logs of this format.
    pub fn of_format(format: &str) -> Option<Self> {
        match format {
            "claude-code" => Some(Self::ClaudeCode),
            "codex" => Some(Self::Codex),
            _ => None,
        }
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::ClaudeCode => "Claude Code",
            Self::Codex => "Codex",
        }
    }

    /// Its command, which is also the name of its main agent in a run.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::ClaudeCode => "claude",
            Self::Codex => "codex",
        }
    }

    /// Where it keeps its settings, its login and its logs.
    pub(crate) fn home(self) -> PathBuf {
        let variable = match self {
            Self::ClaudeCode => "CLAUDE_CONFIG_DIR",
            Self::Codex => "CODEX_HOME",
        };
        let usual = || std::env::home_dir().unwrap_or_default().join(format!(".{}", self.name()));
        let moved = std::env::var_os(variable).filter(|it| !it.is_empty());
        moved.and_then(|path| std::path::absolute(path).ok()).unwrap_or_else(usual)
    }

    /// The arguments with which a user lets it edit its project and run commands.
    pub(crate) fn usual_permissions(self) -> [&'static str; 2] {
        match self {
            Self::ClaudeCode => ["--allowedTools", "Bash,Edit,Write"],
            Self::Codex => ["--sandbox", "workspace-write"],
        }
    }

    /// The commit that a log's session began on, if the log names it.
    pub(crate) fn commit_in<'a>(self, log: impl Iterator<Item = &'a Value>) -> Option<String> {
        let commit = match self {
            Self::ClaudeCode => claude::commit_in(log),
            Self::Codex => codex::commit_in(log),
        };
        commit.filter(|it| it.len() >= 7 && it.bytes().all(|digit| digit.is_ascii_hexdigit()))
    }

    /// Whether a log with this first line only names its earlier history.
    pub(crate) fn begins_elsewhere(self, first: &Value) -> bool {
        self == Self::Codex && first["payload"]["history_base"].is_object()
    }

    /// The conversation in `log`, without the permissions and settings that a resumed session
    /// would take from it.
    pub(crate) fn conversation_in(self, log: Vec<Value>) -> Vec<Value> {
        match self {
            Self::ClaudeCode => claude::conversation_in(log),
            Self::Codex => codex::conversation_in(log),
        }
    }

    /// The log of a conversation that the recorder saw. The program adds its own instructions.
    pub(crate) fn log_of(self, context: &Context) -> Vec<Value> {
        let messages = context.messages().into_iter().filter(|it| !it.role.is_prompt());
        let messages: Vec<&ChatMessage> = messages.map(|message| &**message).collect();
        match self {
            Self::ClaudeCode => claude::log_of(&messages),
            Self::Codex => codex::log_of(&messages),
        }
    }

    /// The arguments that go on with a session with no terminal. `log` is where
    /// [`Self::lay_out`] puts it.
    pub(crate) fn resuming(self, log: &str, model: Option<&str>, given: &[String]) -> Vec<String> {
        let is_chosen = arguments::has(given, &["--model", "-m"]);
        let model = model.filter(|_| !is_chosen).map(|name| format!("--model={name}"));
        let (before, after): (&[&str], &[&str]) = match self {
            // With `--fork-session` it would forget which files it has read, and refuse to edit them.
            Self::ClaudeCode => (&["-p", GO_ON, "--resume", log], &[]),
            Self::Codex => (&["exec", "--skip-git-repo-check"], &["resume", log, GO_ON]),
        };
        let before = before
            .iter()
            .filter(|word| !word.starts_with('-') || !given.iter().any(|it| it == *word));
        let after = after.iter().map(ToString::to_string);
        before
            .map(ToString::to_string)
            .chain(model)
            .chain(given.iter().cloned())
            .chain(after)
            .collect()
    }

    /// Writes the log where the program finds it with these `arguments` and variables. Gives the
    /// name by which it does.
    pub(crate) fn lay_out(
        self,
        session: &Resumption<'_>,
        arguments: &mut Vec<String>,
        env: &mut BTreeMap<String, String>,
    ) -> io::Result<String> {
        match self {
            Self::ClaudeCode => claude::lay_out(session, env),
            Self::Codex => codex::lay_out(session, arguments, env),
        }
    }
}

impl Program {
    /// The coding agent that this command starts, if it starts one.
    pub fn coding_agent(&self) -> Option<CodingAgent> {
        AgentCommand::of(&self.command).map(|command| command.agent)
    }

    /// The folder that a coding agent works in, which Codex can be told.
    pub fn working_folder(&self) -> PathBuf {
        let command = AgentCommand::of(&self.command).filter(|it| it.agent == CodingAgent::Codex);
        let given =
            command.and_then(|it| arguments::values(it.arguments, &["-C", "--cd"]).next_back());
        links::normalised(&self.folder.join(given.map_or("", |it| it.1)))
    }

    /// Whether running it again does `task` again. A coding agent may have been given its task at
    /// a terminal or through a pipe, or have gone on with a session that has since grown.
    pub fn can_repeat(&self, task: Option<&str>) -> bool {
        AgentCommand::of(&self.command)
            .zip(task)
            .is_none_or(|(command, task)| command.repeats(task))
    }

    pub(crate) fn is_installed(&self) -> bool {
        self.command.first().is_some_and(|name| match Path::new(name).components().count() {
            1 => on_path(&format!("{name}{}", std::env::consts::EXE_SUFFIX)).is_some(),
            _ => self.folder.join(name).is_file(),
        })
    }
}

/// What a person typed in a message, without what either program puts around it.
pub(crate) fn typed_text(message: &ChatMessage) -> Option<String> {
    let texts: Vec<&str> = match message.content.as_ref().filter(|_| message.role == Role::User)? {
        Content::Text(text) => vec![text],
        Content::Parts(parts) => parts.iter().filter_map(Part::as_text).collect(),
    };
    let is_added = |text: &str| {
        let text = text.trim();
        (text.starts_with('<') && text.ends_with('>'))
            || text.starts_with("# AGENTS.md instructions")
    };
    let typed: Vec<&str> = texts.into_iter().filter(|text| !is_added(text)).collect();
    (!typed.is_empty()).then(|| typed.join("\n"))
}

/// A UUID that ends in `number`.
fn uuid(number: u64) -> String {
    format!("00000000-0000-4000-8000-{:012x}", number & 0xffff_ffff_ffff)
}

fn new_uuid() -> io::Result<String> {
    getrandom::u64().map(uuid).map_err(|error| io::Error::other(error.to_string()))
}

impl Resumption<'_> {
    /// The folder that the program runs in, by the path that it sees.
    fn folder(&self) -> &Path {
        self.workdir.seen_path()
    }

    /// Writes `lines` where the program finds them at `path`.
    fn write(&self, path: &Path, lines: impl Iterator<Item = Value>) -> io::Result<()> {
        let line = |mut line: Value| {
            self.workdir.redirect().json_to_copy(&mut line);
            format!("{line}\n")
        };
        let path = self.workdir.behind(path);
        std::fs::create_dir_all(path.parent().unwrap_or(&path))?;
        std::fs::write(path, lines.map(line).collect::<String>())
    }
}
