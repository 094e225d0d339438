//! The loop file: reading it, and the form in which it is stored with its run.

mod check;
mod duration;
mod error;
mod guards;
mod run_spec;
mod spec;
mod suggestion;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::sync::Arc;

pub(crate) use duration::duration;
pub use error::LoopError;
pub(crate) use error::suggest;
pub(crate) use guards::Guards;
use loopscope_analysis::{Brakes, RunSpec};
use loopscope_trace::{ContentHash, Redactor, RunHeader, decode_text};
use run_spec::EarlierChanges;
use serde::{Deserialize, Serialize};
pub(crate) use spec::{Agent, Intent, LoopSpec, Order, Task, ToolRules, VERIFIER, Verifier};
pub(crate) use suggestion::suggestion;

/// The field of the `run` line that holds the loop.
const HEADER_FIELD: &str = "loop";
const STORED_VERSION: u32 = 1;
const SCRIPTED_TAG: &str = "scripted";

/// A loop that is known to be well formed.
#[derive(Clone, Debug)]
pub struct Loop {
    /// The file's fields, with the changes of `run_spec`.
    pub(crate) spec: LoopSpec,
    pub(crate) as_written: Arc<LoopSpec>,
    run_spec: RunSpec,
    pub(crate) stored: StoredLoop,
}

/// All that a run keeps of its loop, so that it can be forked without the file.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct StoredLoop {
    pub version: u32,
    pub file: String,
    pub text: String,
    /// The text of each file that an input names.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub inputs: BTreeMap<String, String>,
    /// The workspace folder as it was at the start, in this machine's saved folders.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub saved_folder: Option<ContentHash>,
    /// Makes this run's idempotency keys differ from those of other runs of the same file.
    pub seed: String,
    /// The reply to the first model call of this fork, if the user wrote it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_reply: Option<String>,
    /// The models that are sent placeholders for secrets, since a fork moved to their provider.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub redacted_models: BTreeSet<String>,
    /// Earlier releases stored these two in place of a spec.
    #[serde(skip_serializing)]
    changes: EarlierChanges,
    #[serde(skip_serializing)]
    limits: Option<Brakes>,
    /// What a person told the parent, by the hash of the question.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub answers: BTreeMap<String, String>,
}

impl Loop {
    /// Reads a loop file and the inputs that it names.
    pub fn read(path: &Path, redactor: &Redactor) -> Result<Self, LoopError> {
        let shown = path.display().to_string();
        let bytes = fs::read(path).map_err(|error| {
            let hint = "name a loop file, such as sample-traces/healthy/loop.toml";
            LoopError::new(format!("cannot read {shown}: {error}"), hint)
        })?;
        let text = decode_text(&bytes).replace("\r\n", "\n");
        without_keys(&shown, &text, redactor)?;
        let with_location = |error: LoopError| error.with_location(&shown, &text);
        let spec = parse(&text).map_err(with_location)?;
        let folder = path.parent().unwrap_or(Path::new(""));
        if let Some(name) = spec.workspace.as_ref().filter(|name| !folder.join(name).is_dir()) {
            let hint = "name a folder, starting from the one that holds the loop file";
            let loop_error = LoopError::new(format!("there is no folder `{name}`"), hint);
            return Err(with_location(loop_error.at(["workspace"])));
        }
        let mut inputs = BTreeMap::new();
        for (name, input) in &spec.inputs {
            let Some(file) = &input.file else { continue };
            let bytes = fs::read(folder.join(file)).map_err(|error| {
                let hint = "name a text file, starting from the folder that holds the loop file";
                let loop_error = LoopError::new(format!("cannot read `{file}`: {error}"), hint);
                with_location(loop_error.at(["inputs", name, "file"]))
            })?;
            let content = decode_text(&bytes);
            if content.contains('\0') {
                let hint = "name a text file, or put this one in the workspace";
                let loop_error = LoopError::new(format!("`{file}` is not text"), hint);
                return Err(with_location(loop_error.at(["inputs", name, "file"])));
            }
            without_keys(file, &content, redactor)?;
            inputs.insert(file.clone(), content.replace("\r\n", "\n"));
        }
        let file = path.file_name().unwrap_or_default().display().to_string();
        let stored =
            StoredLoop { version: STORED_VERSION, file, text, inputs, ..StoredLoop::default() };
        Ok(Self::unchanged(spec, stored))
    }

    fn unchanged(spec: LoopSpec, stored: StoredLoop) -> Self {
        Self { as_written: spec.clone().into(), run_spec: spec.run_spec(), spec, stored }
    }

    /// Whether the run came from a loop file.
    pub fn is_in(header: &RunHeader) -> bool {
        header.extra.get(HEADER_FIELD).is_some_and(|stored| stored["text"].is_string())
    }

    /// The loop that a run executes, with the changes of the forks that led to it.
    pub fn of(header: &RunHeader) -> Result<Self, LoopError> {
        let stored = header.extra.get(HEADER_FIELD).cloned().unwrap_or_default();
        let mut stored: StoredLoop = serde_json::from_value(stored).map_err(|error| {
            LoopError::new(
                format!("the run's loop cannot be read: {error}"),
                "fork the trace alone",
            )
        })?;
        if stored.version > STORED_VERSION {
            let what = "a newer release of Loopscope ran this loop";
            return Err(LoopError::new(what, "update Loopscope, or fork the trace alone"));
        }
        let spec =
            parse(&stored.text).map_err(|it| it.with_location(&stored.file, &stored.text))?;
        if let Some(run_spec) = RunSpec::stored_in(header) {
            return Self::unchanged(spec, stored).with_spec(run_spec);
        }
        let (changes, limits) = (stored.changes.clone(), stored.limits.unwrap_or_default());
        stored.first_reply.clone_from(&changes.first_reply);
        let changed = Self::unchanged(spec, stored).with(&changes.into())?;
        let brakes = RunSpec::of(header, &[]).brakes;
        changed.with_spec(RunSpec { brakes, limits, ..changed.run_spec.clone() })
    }

    /// Stores the loop and its spec in the header of its run.
    pub fn write_to(&self, header: &mut RunHeader) {
        let stored = serde_json::to_value(&self.stored).unwrap_or_default();
        header.extra.insert(HEADER_FIELD.into(), stored);
        self.run_spec.write_to(header);
        if self.spec.has_scripted_model() && !header.tags.iter().any(|tag| tag == SCRIPTED_TAG) {
            header.tags.push(SCRIPTED_TAG.into());
        }
    }

    /// The saved copy of the workspace folder that the run needs, if it has one.
    pub fn saved_folder(&self) -> Option<ContentHash> {
        self.stored.saved_folder
    }

    /// Each input's name, source and text.
    pub(crate) fn inputs(&self) -> impl Iterator<Item = (&str, &str, &str)> {
        self.spec.inputs.iter().map(|(name, input)| {
            let read = input.file.as_ref().and_then(|file| self.stored.inputs.get(file));
            let source = input.source.as_ref().or(input.file.as_ref());
            let text = input.text.as_ref().or(read).map_or("", String::as_str);
            (name.as_str(), source.unwrap_or(&self.stored.file).as_str(), text)
        })
    }
}

/// The text is stored with the run. The error does not quote its line, which holds the key.
fn without_keys(file: &str, text: &str, redactor: &Redactor) -> Result<(), LoopError> {
    let Some(index) = text.lines().position(|line| redactor.holds_known(line.as_bytes())) else {
        return Ok(());
    };
    let what =
        format!("{file}:{}: this line holds a key, and the file is stored with the run", index + 1);
    Err(LoopError::new(what, "take it out; a command can read it from its variable, as $NAME"))
}

fn parse(text: &str) -> Result<LoopSpec, LoopError> {
    let spec = toml::from_str(text).map_err(LoopError::from_toml)?;
    check::check(&spec)?;
    Ok(spec)
}
