//! What is kept of a program so that it can run again.

use std::collections::BTreeMap;
use std::path::PathBuf;

use loopscope_trace::{ContentHash, Redactor, RunHeader};
use serde::{Deserialize, Serialize};

use crate::{CommandInputs, WorkspaceError, Workspaces};

/// The field of a run's header that shows its program.
const HEADER_FIELD: &str = "program";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Program {
    /// With the names of their variables in place of any keys.
    pub command: Vec<String>,
    pub folder: PathBuf,
    /// The variables that the user asked to keep. A fork inherits all others.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, String>,
    /// The folder as it was at the start.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workspace: Option<ContentHash>,
    /// Whether the folder could not be saved.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_unsaved: bool,
    /// What to show in place of a command that is a script of ours.
    #[serde(skip)]
    pub(super) title: Option<String>,
    /// The checkpoints that such a script resumes from.
    #[serde(skip)]
    pub(super) database: Option<PathBuf>,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum ProgramError {
    #[error("there is no command to record")]
    NoCommand,
    #[error(
        "{0} looks like a key, and keys are never stored; a fork inherits it from its own environment"
    )]
    KeptSecret(String),
    #[error("{0} is not set, so it cannot be kept")]
    Unset(String),
}

impl Program {
    /// `command` as it would run in `folder` now, keeping the variables `kept`.
    pub fn new(
        command: &[String],
        folder: PathBuf,
        kept: &[String],
        redactor: &Redactor,
    ) -> Result<Self, ProgramError> {
        let keep = |name: &String| match std::env::var(name) {
            _ if Redactor::is_secret_variable(name) => Err(ProgramError::KeptSecret(name.clone())),
            Ok(value) => Ok((name.clone(), redactor.hide_known(&value))),
            Err(_) => Err(ProgramError::Unset(name.clone())),
        };
        command.first().ok_or(ProgramError::NoCommand)?;
        Ok(Self {
            command: command.iter().map(|word| redactor.hide_known(word)).collect(),
            env: kept.iter().map(keep).collect::<Result<_, _>>()?,
            folder,
            ..Self::default()
        })
    }

    /// Saves the folder as it is now. This blocks.
    pub fn save_folder(
        &mut self,
        workspaces: &Workspaces,
        redactor: &Redactor,
    ) -> Result<(), WorkspaceError> {
        let saved = workspaces.save(&self.folder, redactor);
        (self.workspace, self.is_unsaved) = (saved.as_ref().ok().copied(), saved.is_err());
        saved.map(drop)
    }

    /// The command as a shell would take it, with the variables that it is given.
    pub(crate) fn shown(&self) -> String {
        let quoted =
            |word: &str| shlex::try_quote(word).map_or_else(|_| format!("{word:?}"), Into::into);
        let variables = self.env.iter().map(|(name, value)| format!("{name}={}", quoted(value)));
        let words = variables.chain(self.command.iter().map(|word| quoted(word)));
        self.title.clone().unwrap_or_else(|| words.collect::<Vec<_>>().join(" "))
    }

    pub(crate) fn uses(&self) -> CommandInputs {
        let words = self.command.iter().chain(self.env.values()).cloned().collect();
        CommandInputs { words, database: self.database.clone(), ..CommandInputs::default() }
    }

    /// The command in a few words, to name its run by.
    pub fn short_name(&self) -> String {
        let short = |word: &String| word.rsplit(['/', '\\']).next().unwrap_or(word).to_owned();
        let words: Vec<String> = self.command.iter().map(short).collect();
        words.join(" ").lines().next().unwrap_or_default().chars().take(60).collect()
    }

    pub fn write_to(&self, header: &mut RunHeader) {
        header.extra.insert(HEADER_FIELD.into(), serde_json::json!(self));
    }

    /// The program that a header shows. Anyone may have written it, so it names no saved folder.
    pub fn named_by(header: &RunHeader) -> Option<Self> {
        let program: Self = serde_json::from_value(header.extra.get(HEADER_FIELD)?.clone()).ok()?;
        (!program.command.is_empty()).then_some(Self {
            workspace: None,
            is_unsaved: false,
            ..program
        })
    }
}
