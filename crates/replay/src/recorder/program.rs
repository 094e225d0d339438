//! What is kept of a program so that it can run again.

use std::collections::BTreeMap;
use std::path::PathBuf;

use loopscope_trace::{ContentHash, Event, Redactor, RunHeader};
use serde::{Deserialize, Serialize};

use crate::{Edit, ForkRequest, Uses, WorkspaceError, Workspaces};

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
    /// A shell command whose exit status decides the outcome.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verify: Option<String>,
    /// The folder as it was at the start.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workspace: Option<ContentHash>,
    /// Whether the folder could not be saved.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_unsaved: bool,
    /// What the forks that led here changed, which a further fork keeps unless it says otherwise.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) carried: Option<Carried>,
    /// What to show in place of a command that is a script of ours.
    #[serde(skip)]
    pub(super) title: Option<String>,
    /// The checkpoints that such a script resumes from.
    #[serde(skip)]
    pub(super) database: Option<PathBuf>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Carried {
    model: Option<String>,
    agent_models: BTreeMap<String, String>,
    prompts: BTreeMap<String, String>,
    edits: Vec<Edit>,
    max_output_tokens: Option<u64>,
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
        verify: Option<&str>,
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
            verify: verify.map(|command| redactor.hide_known(command)),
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

    /// Gives `request` with the changes that this program carries under it, and carries them all on.
    pub(crate) fn carry(&mut self, request: &ForkRequest, events: &[Event]) -> ForkRequest {
        let mut carried = self.carried.take().unwrap_or_default();
        if request.model.is_some() {
            (carried.model, carried.agent_models) = (request.model.clone(), BTreeMap::new());
        }
        if request.prompts.contains_key(ForkRequest::EVERY_AGENT) {
            carried.prompts.clear();
        }
        carried.agent_models.extend(request.agent_models.clone());
        carried.prompts.extend(request.prompts.clone());
        carried.max_output_tokens = request.max_output_tokens.or(carried.max_output_tokens);
        // An edited reply is in the parent's events. The program makes any other text anew.
        let is_made_anew = |edit: &Edit| {
            events.iter().any(|event| event.id == edit.event && event.model_call().is_none())
        };
        let is_replaced = |edit: &Edit| request.edits.iter().any(|it| it.event == edit.event);
        carried.edits.retain(|edit| is_made_anew(edit) && !is_replaced(edit));
        let edits = [&carried.edits[..], &request.edits].concat();
        carried.edits.extend(request.edits.iter().filter(|edit| is_made_anew(edit)).cloned());
        self.carried = Some(carried.clone()).filter(|it| *it != Carried::default());
        self.verify = request.verify.clone().or(self.verify.take());
        let Carried { model, agent_models, prompts, max_output_tokens, .. } = carried;
        ForkRequest { model, agent_models, prompts, edits, max_output_tokens, ..request.clone() }
    }

    pub(crate) fn uses(&self) -> Uses {
        let words = self.command.iter().chain(self.env.values()).cloned().collect();
        let mut uses = Uses { words, database: self.database.clone(), ..Uses::default() };
        self.verify.iter().for_each(|line| uses.add_shell_line(line));
        uses
    }

    /// The command in a few words, to name its run by.
    pub fn short_name(&self) -> String {
        let short = |word: &String| word.rsplit(['/', '\\']).next().unwrap_or(word).to_owned();
        let words: Vec<String> = self.command.iter().map(short).collect();
        words.join(" ").lines().next().unwrap_or_default().chars().take(60).collect()
    }

    /// Makes `header` show `program`, or none.
    pub fn describe(program: Option<&Self>, header: &mut RunHeader) {
        match program {
            Some(program) => header.extra.insert(HEADER_FIELD.into(), serde_json::json!(program)),
            None => header.extra.shift_remove(HEADER_FIELD),
        };
    }

    /// The program that a header shows. Anyone may have written it, so it names no saved folder.
    pub(crate) fn named_by(header: &RunHeader) -> Option<Self> {
        let program: Self = serde_json::from_value(header.extra.get(HEADER_FIELD)?.clone()).ok()?;
        (!program.command.is_empty()).then_some(Self {
            workspace: None,
            is_unsaved: false,
            ..program
        })
    }
}
