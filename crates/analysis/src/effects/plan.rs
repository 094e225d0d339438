//! What a call is meant to do, judged by its tool and arguments alone.

use loopscope_trace::effect::{Change, CheckKind};
use serde::{Deserialize, Serialize};

/// One thing that a call is meant to do, and how it relates to the rest of its script.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Operation {
    pub intent: Intent,
    /// The program or tool. Its error messages begin with this name.
    pub program: String,
    /// Whether the script can succeed only if this does.
    pub sets_status: bool,
    /// Whether it runs only if what stands before it succeeded.
    pub is_conditional: bool,
    /// Whether a filter such as `grep` may have removed all that it printed.
    pub is_filtered: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Intent {
    Read(Lookup),
    Edit {
        path: Option<String>,
        change: Change,
    },
    /// Creates a file that did not exist.
    Create {
        path: String,
        content: String,
    },
    /// Edits the file that the agent's editor has open.
    EditOpenFile(Change),
    Check {
        kind: CheckKind,
        command: String,
        scope: Vec<String>,
    },
    Act {
        what: String,
        on: String,
        adds_up: bool,
    },
    /// Runs a program that we know nothing about, from a file or from the code that is given.
    Run {
        script: Option<String>,
        code: Option<String>,
        operands: Vec<String>,
    },
    /// Asks how the background job with this id is doing.
    Follow(String),
    Note,
    Wait,
    Finish,
    HandOver,
    /// A tool or a script that we cannot read.
    Unknown,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Lookup {
    pub paths: Vec<String>,
    pub query: Option<String>,
    /// Whether it reports "no" by its exit status, as `grep` and `diff` do.
    pub is_predicate: bool,
    pub shows: Shows,
}

/// What the answer to a read can tell about the run's files.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Shows {
    #[default]
    Nothing,
    /// Lines of one file from `first` on, and at most `most` of them. They may be numbered.
    Lines { first: usize, most: Option<usize> },
    /// The uncommitted changes, as `git diff` prints them.
    Diff,
}

impl Shows {
    pub const WHOLE_FILE: Self = Self::Lines { first: 1, most: None };
}

impl Intent {
    /// The operation of a call that does nothing else.
    pub fn alone(self, tool: &str) -> Operation {
        Operation {
            intent: self,
            program: tool.into(),
            sets_status: true,
            is_conditional: false,
            is_filtered: false,
        }
    }

    pub fn edit(path: impl Into<String>, change: Change) -> Self {
        Self::Edit { path: Some(path.into()), change }
    }

    pub fn read() -> Self {
        Self::Read(Lookup::default())
    }
}
