//! Points a coding agent at the recorder, and the recorder at the server that the agent would call.
//!
//! Codex takes no address from its environment, and Claude Code's settings override the one there.

use std::io;
use std::path::Path;

use loopscope_models::Providers;
use tempfile::NamedTempFile;

use super::{AgentCommand, CodingAgent, claude, codex};
use crate::recorder::Launch;

/// Other users of a machine can read a command's arguments, so an address among them has this in
/// place of the recorder's token, which comes in the header.
pub(crate) const WITHOUT_TOKEN: &str = "-";
pub(crate) const TOKEN_HEADER: &str = "x-loopscope-token";

pub(crate) struct Routing {
    /// How many words of the command come before the agent's arguments.
    start: usize,
    server: Server,
}

enum Server {
    Claude(claude::Settings),
    Codex(codex::Server),
}

impl Routing {
    /// For `command` in the user's `folder`, if it starts a coding agent.
    pub fn of(command: &[String], folder: &Path) -> Option<Self> {
        let AgentCommand { agent, program, arguments } = AgentCommand::of(command)?;
        let server = match agent {
            CodingAgent::ClaudeCode => Server::Claude(claude::Settings::read(arguments, folder)),
            CodingAgent::Codex => Server::Codex(codex::Server::read(arguments)),
        };
        Some(Self { start: program.len(), server })
    }

    pub fn agent(&self) -> CodingAgent {
        match self.server {
            Server::Claude(_) => CodingAgent::ClaudeCode,
            Server::Codex(_) => CodingAgent::Codex,
        }
    }

    /// Why the agent's calls cannot go through the recorder, if they cannot.
    pub fn obstacle(&self) -> Option<String> {
        let service = match &self.server {
            Server::Claude(settings) => settings.other_service(),
            Server::Codex(server) => server.other_service(),
        };
        Some(format!(
            "{} is set up with {}, and so its calls do not go through the recorder",
            self.agent().title(),
            service?
        ))
    }

    /// `providers`, and the agent's own server.
    pub fn add_to(&self, providers: Providers) -> Providers {
        match &self.server {
            Server::Claude(settings) => settings.add_to(providers),
            Server::Codex(server) => server.add_to(providers),
        }
    }

    /// Changes `launch` to call the recorder at `url`. A fork leaves no session among the user's
    /// own. The file must be kept while the program runs.
    pub fn apply(
        &self,
        launch: &mut Launch<'_>,
        url: &str,
        is_fork: bool,
    ) -> io::Result<Option<NamedTempFile>> {
        let mut arguments = launch.command.split_off(self.start);
        let mut file = None;
        match &self.server {
            Server::Claude(settings) => {
                file = settings.route(&mut arguments, &mut launch.env, launch.workdir, url)?;
                if is_fork {
                    arguments.insert(0, "--no-session-persistence".into());
                }
            }
            Server::Codex(server) => {
                server.route(&mut arguments, &mut launch.env, url, is_fork);
                let exec = arguments.iter().position(|word| word == "exec" || word == "e");
                let is_kept = is_fork && !arguments.iter().any(|word| word == "--ephemeral");
                if let Some(exec) = exec.filter(|_| is_kept) {
                    arguments.insert(exec + 1, "--ephemeral".into());
                }
            }
        }
        launch.command.append(&mut arguments);
        Ok(file)
    }
}
