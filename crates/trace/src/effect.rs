//! What a tool call did. A trace may declare this, and otherwise the analysis reads it.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_with::skip_serializing_none;
use strum::Display;
use ts_rs::TS;

/// One thing that a tool call did. A call can have several, as `sed -i … && pytest` has.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Effect {
    Read(Read),
    Edit(Edit),
    Check(Check),
    Act(Act),
    /// A plan, a to-do list or a thought, which touches nothing.
    Note,
    Wait,
    Finish,
    /// The matter was passed to a person or to another agent.
    HandOver,
    /// It claims nothing, and is evidence for nothing.
    Unknown,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, TS)]
#[serde(default)]
#[ts(optional_fields, rename = "ReadEffect")]
pub struct Read {
    /// What was read: a file, a command line, or a tool with its arguments.
    pub subject: String,
    pub paths: Vec<String>,
    /// What a search looked for.
    pub query: Option<String>,
    /// Whether it found nothing.
    pub empty: bool,
    /// How much of the answer was new to the run, from 0 to 1.
    pub new_share: Option<f64>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, TS)]
#[serde(default)]
#[ts(optional_fields, rename = "EditEffect")]
pub struct Edit {
    /// Relative to the run's folder, where the file is in it. A formatter may name no file.
    pub path: Option<String>,
    pub change: Change,
    /// Whether the edit was applied, where the answer shows it.
    pub took: Option<bool>,
    /// Whether the file is new, where the run shows it.
    pub created: Option<bool>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, TS)]
#[serde(tag = "type", rename_all = "snake_case")]
#[ts(rename = "EditChange")]
pub enum Change {
    Write {
        content: String,
    },
    Append {
        content: String,
    },
    Replace {
        replacements: Vec<Replacement>,
    },
    /// `removed` lines from line `first` on, counted from 1, make way for `content`.
    Lines {
        first: usize,
        removed: usize,
        content: String,
    },
    /// A stream editor's script, with the plain substitutions in it. They may have matched nothing.
    Script {
        script: String,
        substitutions: Vec<Replacement>,
    },
    /// The file now holds a command's output.
    Output,
    Copy {
        from: String,
    },
    Delete,
    /// Back to an earlier version, as `git checkout` does.
    Restore,
    #[default]
    Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, TS)]
#[serde(default)]
pub struct Replacement {
    pub old: String,
    pub new: String,
    /// Whether every occurrence is replaced.
    pub all: bool,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, TS)]
#[serde(default)]
#[ts(optional_fields, rename = "CheckEffect")]
pub struct Check {
    pub check: CheckKind,
    /// The command line, or the tool's name.
    pub command: String,
    /// The files, tests and filters that it was limited to. None means everything.
    pub scope: Vec<String>,
    pub result: CheckResult,
    pub passed: Option<u32>,
    /// Failed tests, or the errors of another kind of check.
    pub failed: Option<u32>,
    pub skipped: Option<u32>,
    /// The names of the first tests that failed.
    pub failing: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, Display, TS)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum CheckKind {
    Tests,
    Build,
    Lint,
    Types,
    /// A check that does not say what it checks, such as `make check`.
    #[default]
    Other,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, Display, TS)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum CheckResult {
    Passed,
    Failed,
    /// The runner is missing, or stopped before it checked anything.
    CouldNotRun,
    #[default]
    Unknown,
}

/// Something done outside the run's files, such as a payment or a `git push`.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, TS)]
#[serde(default)]
#[ts(optional_fields, rename = "ActEffect")]
pub struct Act {
    /// The tool or the command, such as `send_email` or `git push`.
    pub what: String,
    /// Its arguments.
    pub on: String,
    pub took: Option<bool>,
    /// Whether doing it twice has its effect twice, as a payment does.
    pub adds_up: bool,
}

/// A tool call that a right run makes, by a benchmark's reference.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
pub struct ExpectedAction {
    pub tool: String,
    /// Fields that are left out may have any value.
    #[serde(default)]
    pub args: Value,
}

impl Effect {
    pub fn as_edit(&self) -> Option<&Edit> {
        if let Self::Edit(edit) = self { Some(edit) } else { None }
    }

    pub fn as_check(&self) -> Option<&Check> {
        if let Self::Check(check) = self { Some(check) } else { None }
    }

    pub fn as_act(&self) -> Option<&Act> {
        if let Self::Act(act) = self { Some(act) } else { None }
    }

    pub fn as_read(&self) -> Option<&Read> {
        if let Self::Read(read) = self { Some(read) } else { None }
    }
}

impl Check {
    /// The result in words, such as `2 failed, 40 passed`.
    pub fn summary(&self) -> String {
        let failed = if self.check == CheckKind::Tests { "failed" } else { "found" };
        let counts = [(self.failed, failed), (self.passed, "passed"), (self.skipped, "skipped")];
        let counts =
            counts.map(|(count, word)| Some(format!("{} {word}", count.filter(|&it| it > 0)?)));
        let counts = counts.into_iter().flatten().collect::<Vec<_>>().join(", ");
        let shows_result = self.check == CheckKind::Tests && !counts.is_empty();
        match self.result {
            CheckResult::CouldNotRun => "could not run".into(),
            CheckResult::Unknown => "result unknown".into(),
            CheckResult::Passed if shows_result => counts,
            CheckResult::Passed => "passed".into(),
            CheckResult::Failed if shows_result && self.failed > Some(0) => counts,
            CheckResult::Failed if counts.is_empty() => "failed".into(),
            CheckResult::Failed => format!("failed ({counts})"),
        }
    }
}
