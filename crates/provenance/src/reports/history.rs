//! What a run's calls did, laid out for looking back from a report.

use std::borrow::Cow;
use std::sync::LazyLock;

use foldhash::{HashMap, HashSet};
use loopscope_analysis::{Analysis, CallReading, file_name};
use loopscope_trace::effect::{Act, Change, Check, CheckResult, Edit, Effect};
use loopscope_trace::{Body, Event, ToolCall, json};
use regex::Regex;

use crate::words::pattern;

/// How many of the latest calls of one sort a report is set against.
const LOOK_BACK: usize = 500;

/// Files whose content no check depends on.
static INERT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)\.(md|rst|txt|adoc|log|patch|diff|bak|orig|png|svg)$|^/tmp/[^/]+$|(^|/)(docs?/|\.git|(license|changelog|readme|authors)$)",
    )
});

/// A command that starts a project's own script or task, which may do anything.
static TASK: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"\.sh\b|(^|[\s"])(\./|scripts?/|bin/)|\b(make|just|npm|pnpm|yarn|docker|ssh) "#)
});

/// Something that an event did. `order` also orders the effects of one call.
pub(super) struct Done<T> {
    pub index: usize,
    pub order: usize,
    pub what: T,
}

/// A call whose effects we cannot read.
pub(super) struct UnknownCall<'a> {
    pub call: &'a ToolCall,
    pub reading: &'a CallReading,
    /// The script that it ran, where the run wrote that.
    script: Option<&'a str>,
}

#[derive(Default)]
pub(super) struct History<'a> {
    pub checks: Vec<Done<Cow<'a, Check>>>,
    /// The checks that ran while the agent's edits were undone, by their `order`, each with the
    /// event that redid the edits.
    pub baselines: HashMap<usize, usize>,
    pub edits: Vec<Done<&'a Edit>>,
    /// The edits that can change the result of a check.
    pub code_edits: Vec<Done<&'a Edit>>,
    pub acts: Vec<Done<&'a Act>>,
    pub hand_overs: Vec<Done<()>>,
    pub state_writes: Vec<Done<()>>,
    pub unknown_calls: Vec<Done<UnknownCall<'a>>>,
    pub reads: Vec<Done<&'a ToolCall>>,
    /// The events in which a person spoke.
    pub turns: Vec<Done<()>>,
    /// The first event that stands for calls which are not recorded.
    pub first_gap: Option<usize>,
    pub has_calls: bool,
    pub has_models: bool,
    pub offers_tools: bool,
    order: usize,
    scripts: HashMap<&'a str, &'a str>,
    made: HashSet<(Option<&'a str>, &'a Change)>,
    /// How many checks had run before the latest edit, and whether that edit is in `code_edits`.
    last_edit: (usize, bool),
}

/// The latest of `list` before the event at `end`, newest first.
pub(super) fn before<T>(list: &[Done<T>], end: usize) -> impl Iterator<Item = &Done<T>> + Clone {
    all_before(list, end).take(LOOK_BACK)
}

pub(super) fn all_before<T>(
    list: &[Done<T>],
    end: usize,
) -> impl Iterator<Item = &Done<T>> + Clone {
    list[..list.partition_point(|it| it.index < end)].iter().rev()
}

pub(super) fn answer(call: &ToolCall) -> String {
    call.answer().map(|it| json::display(it).to_ascii_lowercase()).unwrap_or_default()
}

pub(super) fn request(call: &ToolCall) -> String {
    format!("{} {}", call.tool, json::display(&call.args)).to_ascii_lowercase()
}

impl<'a> History<'a> {
    pub fn new(events: &'a [Event], analysis: &'a Analysis) -> Self {
        let mut history = Self::default();
        let mut first_request = None;
        for (index, event) in events.iter().enumerate() {
            if let Some((call, reading)) = analysis.call(events, index) {
                history.has_calls = true;
                history.add_call(index, call, reading);
                continue;
            }
            match &event.body {
                Body::Verification(verification) => {
                    let Some(passed) = verification.passed else { continue };
                    let result = if passed { CheckResult::Passed } else { CheckResult::Failed };
                    let check =
                        history.done(index, Cow::Owned(Check { result, ..Check::default() }));
                    history.checks.push(check);
                }
                Body::StateWrite(_) => {
                    let write = history.done(index, ());
                    history.state_writes.push(write);
                }
                _ if event.is_from_user() => {
                    let turn = history.done(index, ());
                    history.turns.push(turn);
                }
                Body::ModelCall(call) => {
                    history.has_models = true;
                    history.offers_tools |= call.tools.is_some();
                    let asks = call.output.as_ref().is_some_and(|it| !it.tool_calls.is_empty());
                    first_request = first_request.or(asks.then_some(index));
                }
                // A call with only a name, or a summary of work from before the record began.
                Body::ToolCall(_) => _ = history.first_gap.get_or_insert(index),
                Body::Compaction(_) if !history.has_calls => {
                    _ = history.first_gap.get_or_insert(index)
                }
                _ => {}
            }
        }
        history.first_gap = history.first_gap.or(first_request.filter(|_| !history.has_calls));
        history
    }

    fn done<T>(&mut self, index: usize, what: T) -> Done<T> {
        self.order += 1;
        Done { index, order: self.order, what }
    }

    fn add_call(&mut self, index: usize, call: &'a ToolCall, reading: &'a CallReading) {
        let mut ends_baseline = reading.follows_baseline;
        for effect in &reading.effects {
            self.order += 1;
            let order = self.order;
            match effect {
                Effect::Check(check) => {
                    self.checks.push(Done { index, order, what: Cow::Borrowed(check) });
                }
                Effect::Edit(edit) => {
                    self.add_edit(Done { index, order, what: edit }, &mut ends_baseline)
                }
                Effect::Act(what) => self.acts.push(Done { index, order, what }),
                Effect::HandOver => self.hand_overs.push(Done { index, order, what: () }),
                Effect::Read(_) | Effect::Wait => {
                    self.reads.push(Done { index, order, what: call })
                }
                Effect::Unknown => {
                    let mut scripts = reading.scripts.iter();
                    let script = scripts.find_map(|it| self.scripts.get(&**it).copied());
                    self.unknown_calls.push(Done {
                        index,
                        order,
                        what: UnknownCall { call, reading, script },
                    });
                }
                Effect::Note | Effect::Finish => {}
            }
        }
    }

    fn add_edit(&mut self, done: Done<&'a Edit>, ends_baseline: &mut bool) {
        let (edit, path) = (done.what, done.what.path.as_deref());
        self.edits.push(Done { ..done });
        match (&edit.change, path) {
            _ if edit.took == Some(false) => return,
            (Change::Delete | Change::Output, _) => return,
            (Change::Write { content }, Some(path)) => _ = self.scripts.insert(path, content),
            _ => {}
        }
        let is_again = !self.made.insert((path, &edit.change));
        let (checks, was_code) = self.last_edit;
        let mut is_code = path.is_some_and(|it| !INERT.is_match(it)) && changes_code(&edit.change);
        if *ends_baseline && checks < self.checks.len() && edit.change != Change::Restore {
            *ends_baseline = false;
            self.baselines.extend(self.checks[checks..].iter().map(|it| (it.order, done.index)));
            // Undoing an edit and making it again leaves the code as it was checked.
            if is_again && was_code {
                self.code_edits.pop();
            }
            is_code &= !is_again;
        }
        self.last_edit = (self.checks.len(), is_code);
        if is_code {
            self.code_edits.push(done);
        }
    }

    /// Whether a file of this name was removed before the event at `end`, and not written since.
    pub fn is_removed(&self, path: &str, end: usize) -> bool {
        let is_it =
            |it: &&Done<&Edit>| it.what.path.as_deref().map(file_name) == Some(file_name(path));
        let last = before(&self.edits, end).find(is_it);
        last.is_some_and(|it| matches!(it.what.change, Change::Delete | Change::Restore))
    }
}

/// False for a change of comments and blank lines alone, and for taking a change back.
fn changes_code(change: &Change) -> bool {
    fn code(text: &str) -> impl Iterator<Item = &str> {
        let is_comment = |line: &str| {
            ["# ", "//", "/*", "* "].iter().any(|it| line.trim_start().starts_with(it))
        };
        text.lines().map(str::trim_end).filter(move |line| !line.is_empty() && !is_comment(line))
    }
    match change {
        Change::Replace { replacements } => {
            replacements.iter().any(|it| code(&it.old).ne(code(&it.new)))
        }
        Change::Append { content } => code(content).next().is_some(),
        Change::Restore => false,
        _ => true,
    }
}

impl UnknownCall<'_> {
    /// Whether it may have done a thing that `words` speak of. A subagent, a tool that we do not
    /// know and a project's script may have done anything. Code that the run shows must speak of it.
    pub fn may_have(&self, words: impl Fn(&str) -> bool) -> bool {
        let request = request(self.call);
        let is_shown = self.script.is_some()
            || self.reading.runs_program
                && self.reading.scripts.is_empty()
                && !TASK.is_match(&request);
        !is_shown
            || words(&request)
            || words(&answer(self.call))
            || self.script.is_some_and(|it| words(&it.to_ascii_lowercase()))
    }

    pub fn doubt(&self) -> String {
        format!("{} may have done it, but what that call did is not known.", self.reading.name)
    }
}
