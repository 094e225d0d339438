//! Works out once what each tool call did, for state, brakes, findings and claims to share.
//!
//! A call is read in three steps. Its tool and arguments give a *plan* (`tools`, `commands`), its
//! *answer* is taken out of the agent's wrapping (`answer`), and the two together give the effects
//! (`builder`). `novelty` then measures how much of each effect is new to the run.

mod answer;
mod builder;
mod check_commands;
mod check_output;
mod code_mode;
mod commands;
mod novelty;
pub(crate) mod patches;
pub(crate) mod paths;
mod plan;
mod reader;
mod shell;
mod tools;
mod workspace;
mod written;

use std::borrow::Cow;

pub(crate) use answer::{ToolAnswer, is_framed};
pub(crate) use check_output::tests_in_report;
use loopscope_trace::ToolCall;
use loopscope_trace::effect::{Act, Check, Edit, Effect};
pub(crate) use novelty::{Gain, numbered};
pub(crate) use plan::Shows;
pub(crate) use reader::{EffectReader, effects_of_request, subject};
use serde::{Deserialize, Serialize};
pub use tools::ToolKind;
pub use written::written_call;

/// What one tool call did.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct CallReading {
    /// The call in a few words, such as `read_file(a.py)` or a command line in backticks.
    pub name: String,
    #[serde(with = "crate::paged::as_json")]
    pub effects: Vec<Effect>,
    /// A failing check and a rejected edit are failures. A search without a match is none.
    pub failed: bool,
    /// The most informative line of a failed call's answer.
    pub error: Option<String>,
    /// The tool, or for a shell the main program.
    pub(crate) program: String,
    pub(crate) is_shell: bool,
    pub(crate) exchange: Exchange,
    /// For each effect, how much of it is new to the run.
    pub(crate) gains: Vec<Gain>,
    /// Whether this is the first time that this call got this answer.
    pub(crate) is_new: bool,
    /// Whether it made a change that the run had not made before. Repeating a call after that, such
    /// as a test after an edit, is not a loop.
    pub(crate) is_new_change: bool,
    /// Whether it is the first edit after a check that ran with earlier edits undone. Agents do
    /// that to see what failed without their work, so such a check says nothing about the work.
    pub follows_baseline: bool,
    /// Whether it waits for something that is not ready.
    pub(crate) is_poll: bool,
    pub(crate) missing_tool: Option<String>,
    pub(crate) shows: Shows,
    /// Whether it ran a program, which may have tested the edits before it.
    pub runs_program: bool,
    /// The files that it ran as scripts.
    pub scripts: Vec<String>,
    /// Known files that it passed to an unknown program, which may have changed them.
    pub(crate) handed_files: Vec<String>,
    /// The call, where it was written as text and answered by a message.
    #[serde(serialize_with = "written::save", deserialize_with = "written::restore")]
    pub written: Option<ToolCall>,
}

/// A tool call and its answer, as hashes that leave out descriptions, times and random ids.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Exchange {
    pub call: u64,
    pub answer: u64,
}

impl CallReading {
    pub fn edits(&self) -> impl Iterator<Item = &Edit> {
        self.effects.iter().filter_map(Effect::as_edit)
    }

    /// The edits that were applied, or may have been.
    pub(crate) fn applied_edits(&self) -> impl Iterator<Item = &Edit> {
        self.edits().filter(|edit| edit.took != Some(false))
    }

    pub fn checks(&self) -> impl DoubleEndedIterator<Item = &Check> {
        self.effects.iter().filter_map(Effect::as_check)
    }

    pub fn acts(&self) -> impl Iterator<Item = &Act> {
        self.effects.iter().filter_map(Effect::as_act)
    }

    /// The start of the command line, if it ran one.
    pub fn command(&self) -> Option<&str> {
        self.name.strip_prefix('`')?.strip_suffix('`').filter(|_| self.is_shell)
    }

    /// Whether it ends the agent's work or passes it on.
    pub fn ends_work(&self) -> bool {
        self.effects.iter().any(|effect| matches!(effect, Effect::Finish | Effect::HandOver))
    }

    pub(crate) fn only_reads(&self) -> bool {
        self.effects.iter().all(|effect| matches!(effect, Effect::Read(_)))
    }

    /// Whether calling it again would repeat an outside effect, as with a payment.
    pub(crate) fn adds_up(&self) -> bool {
        self.acts().any(|act| act.adds_up)
    }
}

/// What a tool printed, without the agent's wrapping, and its exit code.
pub fn output_of(call: &ToolCall) -> (Cow<'_, str>, Option<i64>) {
    let answer = ToolAnswer::of(call);
    (answer.text, answer.exit_code)
}

/// Tracing often records a tool's name alone, which says nothing about repetition or progress.
pub(crate) fn has_content(call: &ToolCall) -> bool {
    !call.args.is_null() || call.answer().is_some() || !call.effects.is_empty()
}
