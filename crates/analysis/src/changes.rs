//! What a coding run had done by some round: the files that it touched, their diffs, and its
//! checks.

mod apply;
mod excerpt;
mod file;
mod history;
mod stray;
mod text;

use std::collections::BTreeMap;

use file::File;
pub use history::{Evidence, FileHistory, FileVersion, RebuiltFile};
use loopscope_trace::effect::{Change, Check, Edit};
use loopscope_trace::{Event, RunHeader, ToolCall};
use serde::{Deserialize, Serialize};
pub(crate) use stray::StrayFiles;
use strum::Display;
use ts_rs::TS;

use crate::effects::patches::file_diffs;
use crate::effects::paths::{covers, is_absolute, is_pattern, is_temporary};
use crate::effects::{CallReading, Shows, ToolAnswer};
use crate::{Analysis, Events};

#[derive(Clone, Debug, PartialEq, Serialize, TS)]
pub struct Changes {
    /// The last round that counts.
    pub at: u32,
    /// The folder that paths are relative to, where the run names it.
    pub folder: Option<String>,
    pub files: Vec<FileChange>,
    pub checks: Vec<CheckRun>,
    /// The steps of commands that changed files without naming them, such as a formatter.
    pub unnamed_edits: Vec<usize>,
    /// The changes in the form that `git apply` takes.
    pub patch: String,
    /// Whether the patch is the one that the agent submitted. Otherwise we put it together.
    pub is_submitted: bool,
    /// Changed files in the run's folder that are not in the patch, as their change is not known.
    pub left_out: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, TS)]
pub struct FileChange {
    pub path: String,
    pub status: FileStatus,
    pub basis: DiffBasis,
    /// The hunks of a unified diff, without a header.
    pub diff: Option<String>,
    pub lines_added: Option<usize>,
    pub lines_removed: Option<usize>,
    /// All that the file holds, where that is known.
    pub content: Option<String>,
    /// Whether it looks like a throwaway file that was left behind.
    pub stray: bool,
    /// Whether it lies outside the run's folder, and so outside the patch.
    pub outside: bool,
    /// The steps of the edits that were applied.
    pub steps: Vec<usize>,
    pub rejected_edits: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, TS)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum FileStatus {
    Added,
    Modified,
    Deleted,
    /// Its edits were rejected or undone, or it was created and then deleted.
    Unchanged,
}

/// Where a file's diff comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum DiffBasis {
    /// The edits, applied to what the run had read.
    Rebuilt,
    /// `git diff` printed it after the last edit.
    Shown,
    /// Only the replaced texts, since the run does not show where in the file they are.
    Fragments,
    /// A command changed the file, and its content is unknown. The diff has only the other edits.
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
pub struct CheckRun {
    pub step: usize,
    pub round: u32,
    #[serde(flatten)]
    pub check: Check,
    /// The result in words.
    pub summary: String,
}

impl Analysis {
    /// The run's checks, in order.
    pub fn checks(&self) -> impl DoubleEndedIterator<Item = CheckRun> {
        self.ordered(0..usize::MAX).flat_map(|step| self.checks_at(step))
    }

    pub fn last_check(&self) -> Option<CheckRun> {
        self.checks_at(self.measures.last_check?).next_back()
    }

    fn checks_at(&self, step: usize) -> impl DoubleEndedIterator<Item = CheckRun> {
        let checks = self.reading(step).into_iter().flat_map(CallReading::checks);
        let round = self.round_of(step);
        checks.map(move |it| CheckRun { step, round, summary: it.summary(), check: it.clone() })
    }

    /// What the run had changed by the end of round `at`.
    pub fn changes(&self, header: &RunHeader, events: &[Event], at: u32) -> Changes {
        let (mut folder, mut strays) = (Folder::default(), StrayFiles::default());
        let mut steps = self.in_order(events.into()).map(|(index, _)| index).peekable();
        while let Some(index) = steps.next_if(|&index| self.round_of(index) <= at) {
            strays.step(events.into(), self, index);
            folder.step(index, self.call(events, index));
        }
        let mut snapshot = folder.clone();
        // A later read can show that something outside the log had changed a file.
        folder.files.values_mut().for_each(File::reset_confirmation);
        steps.for_each(|index| folder.step(index, self.call(events, index)));
        for (path, file) in &mut snapshot.files {
            if folder.files.get(path).is_some_and(File::was_contradicted) {
                file.invalidate();
            }
        }
        let strays: Vec<&str> = strays.found(header).map(|(path, _)| path).collect();
        snapshot.into_changes(self, at, &strays)
    }
}

/// The files that a run has changed. It can be saved, and carried on when the run has grown.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ChangedFiles {
    steps_read: usize,
    folder: Folder,
}

impl ChangedFiles {
    /// Reads the events that are new since the last call.
    pub fn catch_up(&mut self, analysis: &Analysis, events: Events<'_>) {
        for index in self.steps_read..events.len() {
            self.folder.step(index, analysis.call(events, index));
        }
        self.steps_read = self.steps_read.max(events.len());
    }

    /// The files in the run's folder that differ from how they began.
    pub(crate) fn into_paths(mut self, analysis: &Analysis) -> Vec<String> {
        if analysis.folder().is_none() {
            self.folder.take_common_folder();
        }
        let is_submitted = self.folder.submitted.is_some();
        let differs = |(path, file): &(String, File)| {
            file.is_touched()
                && !is_outside(path)
                && file.describe(path, is_submitted).0.status != FileStatus::Unchanged
        };
        self.folder.files.into_iter().filter(differs).map(|(path, _)| path).collect()
    }
}

fn is_outside(path: &str) -> bool {
    is_absolute(path) || path.starts_with("../")
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Folder {
    files: BTreeMap<String, File>,
    unnamed_edits: Vec<usize>,
    submitted: Option<String>,
}

impl Folder {
    fn step(&mut self, index: usize, call: Option<(&ToolCall, &CallReading)>) {
        let Some((call, reading)) = call else { return };
        let edited = reading.edits().find_map(|edit| edit.path.clone());
        if let Some((path, content)) = edited.zip(call.file_before.as_deref()) {
            self.files.entry(path).or_default().see_whole(content);
        }
        reading.edits().for_each(|edit| self.edit(index, edit));
        for path in &reading.handed_files {
            self.files.get_mut(path).into_iter().for_each(File::invalidate);
        }
        if reading.acts().any(|act| act.what == "git commit" && act.took != Some(false)) {
            self.files.values_mut().for_each(File::commit);
        }
        match reading.shows {
            Shows::Nothing => {}
            Shows::Diff => self.see_diff(&ToolAnswer::of(call), reading.ends_work()),
            Shows::Lines { first, most } => {
                let answer = ToolAnswer::of(call);
                let mut paths = reading.effects.iter().filter_map(|it| it.as_read()?.paths.first());
                let excerpt = excerpt::of(&answer, &reading.program, first, most);
                if let Some((path, excerpt)) = paths.next_back().zip(excerpt) {
                    self.files.entry(path.clone()).or_default().see(&excerpt);
                }
            }
        }
    }

    fn edit(&mut self, index: usize, edit: &Edit) {
        if edit.took != Some(false) {
            self.submitted = None;
        }
        let Some(target) = &edit.path else {
            if edit.took != Some(false) {
                self.unnamed_edits.push(index);
                self.files.values_mut().for_each(|file| file.edit_unnamed(&edit.change));
            }
            return;
        };
        let source = match &edit.change {
            Change::Copy { from } => self.files.get(from).and_then(File::content),
            _ => None,
        };
        let is_group = matches!(
            edit.change,
            Change::Delete | Change::Restore | Change::Unknown | Change::Script { .. }
        );
        let members = self.files.iter_mut().filter(|(path, _)| is_group && covers(target, path));
        // An edit of a folder or a glob applies to each known file in it.
        let edited = members.map(|(_, file)| file.edit(index, edit, None)).count();
        if edited == 0 && is_pattern(target) {
            self.unnamed_edits.extend((edit.took != Some(false)).then_some(index));
        } else if edited == 0 {
            self.files.entry(target.clone()).or_default().edit(index, edit, source);
        }
    }

    fn see_diff(&mut self, answer: &ToolAnswer<'_>, is_submission: bool) {
        let diffs = file_diffs(if answer.is_cut { "" } else { &answer.text });
        let whole = |text: &str| format!("{}\n", text.trim_end_matches(['\r', '\n']));
        if is_submission && !diffs.is_empty() {
            self.files.values_mut().for_each(File::forget_diff);
        }
        for diff in &diffs {
            if is_submission || self.files.contains_key(diff.path()) {
                let file = self.files.entry(diff.path().to_owned()).or_default();
                file.see_diff(diff, whole(diff.text), is_submission);
            }
        }
        if is_submission && !diffs.is_empty() {
            self.submitted = Some(diffs.iter().map(|diff| whole(diff.text)).collect());
        }
    }

    /// For a run that names no folder and uses absolute paths: makes them relative to the deepest
    /// folder that holds them all.
    fn take_common_folder(&mut self) -> Option<String> {
        let paths = || self.files.keys().filter(|path| !is_temporary(path));
        let first = paths().next().filter(|_| paths().all(|path| path.starts_with('/')))?;
        let mut folders = first.rmatch_indices('/').map(|(end, _)| &first[..=end]);
        let folder = folders
            .find(|folder| paths().all(|path| path.starts_with(folder)))
            .filter(|it| it.len() > 1)?
            .to_owned();
        let relative = |(path, file): (String, File)| {
            (path.strip_prefix(&folder).unwrap_or(&path).to_owned(), file)
        };
        self.files = std::mem::take(&mut self.files).into_iter().map(relative).collect();
        Some(folder.trim_end_matches('/').to_owned())
    }

    fn into_changes(mut self, analysis: &Analysis, at: u32, strays: &[&str]) -> Changes {
        let folder = analysis.folder().map(str::to_owned).or_else(|| self.take_common_folder());
        self.files.retain(|_, file| file.is_touched());
        let (mut files, mut patch, mut left_out) = (Vec::new(), String::new(), Vec::new());
        for (path, file) in &self.files {
            let outside = is_outside(path);
            let (change, applicable) = file.describe(path, self.submitted.is_some());
            match applicable {
                _ if outside || change.status == FileStatus::Unchanged => {}
                Some(text) => patch.push_str(&text),
                None if self.submitted.is_none() => left_out.push(path.clone()),
                None => {}
            }
            files.push(FileChange { stray: strays.contains(&path.as_str()), outside, ..change });
        }
        self.unnamed_edits.dedup();
        Changes {
            at,
            folder,
            files,
            checks: analysis.checks().take_while(|check| check.round <= at).collect(),
            unnamed_edits: self.unnamed_edits,
            is_submitted: self.submitted.is_some(),
            patch: self.submitted.unwrap_or(patch),
            left_out,
        }
    }
}
