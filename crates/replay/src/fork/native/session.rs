//! What is known of a coding agent's session besides its conversation.

use std::path::{Path, PathBuf};

use loopscope_trace::{ChatMessage, Context, Event, RunHeader, json};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::coding_agent::AgentCommand;
use crate::{CodingAgent, FolderChoice, ForkRequest, Program};

/// It is stored with a native fork, whose own forks inherit it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AgentSession {
    pub agent: CodingAgent,
    /// The agent's program without arguments, in the folder where the project is today.
    pub program: Program,
    /// Those that the user gave it.
    pub(super) arguments: Vec<String>,
    /// The project's path in the conversation.
    pub(super) logged_folder: PathBuf,
    pub(super) commit: Option<String>,
    /// Whether the user named the commit, and the log did not.
    pub(super) is_commit_chosen: bool,
}

impl AgentSession {
    /// The session of an imported log.
    pub fn of_log(agent: CodingAgent, header: &RunHeader) -> Self {
        let folder = header.environment.as_ref().and_then(|it| it["cwd"].as_str());
        let folder = PathBuf::from(folder.unwrap_or_default());
        let mut program = Program::default();
        (program.command, program.folder) = (vec![agent.name().into()], folder.clone());
        Self {
            agent,
            program,
            arguments: Vec::new(),
            logged_folder: folder,
            commit: None,
            is_commit_chosen: false,
        }
    }

    /// The session of a program that was recorded here, if that is a coding agent.
    pub fn of_program(recorded: &Program) -> Option<Self> {
        let command = AgentCommand::of(&recorded.command)?;
        let mut program = recorded.clone();
        program.command = command.program.into();
        Some(Self {
            agent: command.agent,
            program,
            arguments: command.settings(),
            logged_folder: recorded.folder.clone(),
            commit: None,
            is_commit_chosen: false,
        })
    }

    /// This session, on the commit that `log` names, if it names one.
    pub fn with_commit_in<'a>(self, log: impl Iterator<Item = &'a Value>) -> Self {
        Self { commit: self.agent.commit_in(log).or(self.commit), ..self }
    }

    /// This session, with what `request` says of its project and its arguments.
    pub fn changed_by(mut self, request: &ForkRequest) -> Self {
        let native = request.native.clone().unwrap_or_default();
        if request.folder() == FolderChoice::Today || native.commit.is_some() {
            (self.is_commit_chosen, self.commit) = (native.commit.is_some(), native.commit);
            self.program.workspace = None;
        }
        if let Some(folder) = native.folder {
            (self.program.folder, self.program.workspace) = (folder.into(), None);
        }
        if let Ok(folder) = dunce::canonicalize(&self.program.folder) {
            self.program.folder = folder;
        }
        if self.logged_folder == Path::new("") {
            self.logged_folder = self.program.folder.clone();
        }
        if !native.args.is_empty() {
            self.arguments = native.args;
        }
        self
    }

    pub fn is_installed(&self) -> bool {
        self.program.is_installed()
    }
}

/// The conversation after the call at `index`, with its reply and its tools' results.
pub(super) fn context_after(events: &[Event], index: usize) -> Context {
    let Some(call) = events[index].model_call() else { return Context::default() };
    let mut context = call.input.clone();
    call.output.iter().for_each(|reply| context.push(reply.clone()));
    let asked = events[index..].iter().filter(|it| it.sources.contains(&events[index].id));
    for tool in asked.filter_map(Event::tool_call) {
        let answer = tool.answer().map_or("The run was stopped here.".into(), json::display);
        let result = ChatMessage::tool_result(tool.call_id.clone().unwrap_or_default(), answer);
        context.push(ChatMessage { is_error: Some(tool.failed()), ..result });
    }
    context
}
