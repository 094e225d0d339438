//! Throwaway files that a run made and left behind.

use std::collections::BTreeMap;

use foldhash::HashSet;
use loopscope_trace::RunHeader;
use loopscope_trace::effect::Change;
use serde::{Deserialize, Serialize};

use crate::agents::Activity;
use crate::effects::patches::file_diffs;
use crate::effects::paths::{covers, file_name, is_absolute, is_pattern, is_prose};
use crate::effects::{Shows, ToolAnswer};
use crate::text::fingerprint::hash;
use crate::text::patterns::patterns;
use crate::text::said;
use crate::{Analysis, Events};

patterns! {
    LEFTOVER = r"(?i)\.(bak|backup|orig|rej|old|patch|diff|tmp|swp|pyc|log|sqlite3?)$|~$";
    THROWAWAY = r"(?i)(^|/)(test_)?(repro(duce|duction)?|debug|scratch|tmp|temp)[_\d-][^/]*(/|$)|^(repro(duce)?|scratch)[./]";
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct StrayFiles {
    /// The files that the run has made, each with its step.
    made: BTreeMap<String, usize>,
    /// The files that it has run as scripts.
    scripts: HashSet<u64>,
    /// Whether `made` comes from the patch that the agent submitted.
    pub is_submitted: bool,
    /// Whether the run has changed a file that was there before.
    edits_project: bool,
    /// The names of the files that a person mentioned.
    wanted: HashSet<u64>,
}

impl StrayFiles {
    pub fn step(&mut self, events: Events<'_>, analysis: &Analysis, index: usize) {
        if analysis.facts_of(index).actor.activity == Activity::UserMessage {
            let words = said(&events[index]).unwrap_or_default();
            let names = words.split(|it: char| !it.is_alphanumeric() && !"._-".contains(it));
            self.wanted.extend(
                names.map(|it| it.trim_end_matches('.')).filter(|it| it.contains('.')).map(hash),
            );
        }
        let Some((call, reading)) = analysis.call(events, index) else { return };
        for edit in reading.applied_edits() {
            match (&edit.path, &edit.change) {
                // Such a command may have removed any of them.
                (None, Change::Unknown) if reading.program == "rm" => self.made.clear(),
                (None, _) => {}
                (Some(path), Change::Delete) => self.made.retain(|made, _| !covers(path, made)),
                (Some(path), _)
                    if self.made.contains_key(path) || is_absolute(path) || is_pattern(path) => {}
                (Some(_), Change::Append { content }) if !content.is_empty() => {
                    self.edits_project = true
                }
                (Some(path), _) if edit.created != Some(false) => {
                    _ = self.made.insert(path.clone(), index)
                }
                _ => self.edits_project = true,
            }
        }
        let tested = reading.checks().flat_map(|check| &check.scope);
        self.scripts.extend(reading.scripts.iter().chain(tested).map(hash));
        if reading.shows == Shows::Diff && reading.ends_work() {
            // The submitted patch says which files are there, whoever made them.
            let answer = ToolAnswer::of(call);
            let diffs = file_diffs(&answer.text);
            let (added, others): (Vec<_>, Vec<_>) =
                diffs.iter().partition(|diff| diff.old_path.is_none());
            let known = |path: &str| self.made.get(path).copied().unwrap_or(index);
            if !diffs.is_empty() {
                self.made =
                    added.iter().map(|diff| (diff.path().to_owned(), known(diff.path()))).collect();
                (self.edits_project, self.is_submitted) = (!others.is_empty(), true);
            }
        }
    }

    /// Each stray file, with the step that created it. A run that edits no existing file has none,
    /// since its new files are its result.
    pub fn found<'a>(&'a self, header: &'a RunHeader) -> impl Iterator<Item = (&'a str, usize)> {
        let is_stray = move |path: &str| {
            let was_run = self.scripts.contains(&hash(path));
            let name = file_name(path);
            let is_wanted = self.wanted.contains(&hash(name))
                || header.task.as_ref().is_some_and(|it| it.contains(name));
            let is_script =
                was_run && !path.contains('/') || THROWAWAY.is_match(path) && !is_prose(path);
            self.edits_project && !is_wanted && (is_script || LEFTOVER.is_match(path))
        };
        let strays = self.made.iter().filter(move |(path, _)| is_stray(path));
        strays.map(|(path, &step)| (path.as_str(), step))
    }
}
