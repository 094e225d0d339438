//! One file through a run: what it held at the start, and what it holds now.

use loopscope_trace::effect::{Change, Edit, Replacement};
use serde::{Deserialize, Serialize};

use super::excerpt::Excerpt;
use super::text::Text;
use super::{DiffBasis, FileChange, FileStatus};
use crate::effects::patches::FileDiff;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum FileState {
    Absent,
    Text(Text),
    /// It was changed in a way that the log does not show.
    Unknown,
}

impl Default for FileState {
    fn default() -> Self {
        Self::Text(Text::default())
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct File {
    original: FileState,
    now: FileState,
    steps: Vec<usize>,
    rejected_edits: u32,
    /// The run's edits, for as long as all of them are replacements.
    replacements: Vec<Replacement>,
    has_other_edits: bool,
    /// What `git diff` printed of it since its last edit.
    shown: Option<Shown>,
    /// Whether some of its edits are in a commit, so that `git diff` no longer shows them.
    is_committed: bool,
    /// Whether our text proved right, by the first later read or edit that could confirm or
    /// contradict it.
    is_confirmed: Option<bool>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Shown {
    status: FileStatus,
    text: String,
    hunks: String,
}

impl File {
    pub fn is_touched(&self) -> bool {
        !self.steps.is_empty() || self.rejected_edits > 0 || self.shown.is_some()
    }

    pub fn content(&self) -> Option<String> {
        if let FileState::Text(text) = &self.now { text.content() } else { None }
    }

    /// `source` is the content of the file that a copy was made from.
    pub fn edit(&mut self, step: usize, edit: &Edit, source: Option<String>) {
        if edit.took == Some(false) {
            self.rejected_edits += 1;
            return;
        }
        let begins_file = match &edit.change {
            Change::Append { content } => content.is_empty() && edit.created.is_none(),
            _ => edit.created.is_none(),
        };
        if self.steps.is_empty()
            && (begins_file && self.now == FileState::default() || edit.created == Some(true))
        {
            (self.original, self.now) = (FileState::Absent, FileState::Absent);
        }
        self.steps.push(step);
        self.shown = None;
        match &edit.change {
            Change::Replace { replacements } => {
                self.replacements.extend(replacements.iter().cloned())
            }
            _ => self.has_other_edits = true,
        }
        let whole = |content: &str| FileState::Text(Text::whole(content));
        let content =
            if self.now == FileState::Absent { Some(String::new()) } else { self.content() };
        let after = match (&edit.change, std::mem::take(&mut self.now)) {
            (Change::Delete, _) => Some(FileState::Absent),
            _ if edit.took.is_none() => None,
            (Change::Write { content }, _) => Some(whole(content)),
            (Change::Append { content: more }, now)
                if more.is_empty() && now != FileState::Absent =>
            {
                Some(now)
            }
            (Change::Append { content: more }, _) => {
                content.map(|content| whole(&(content + more)))
            }
            (Change::Copy { .. }, _) => source.as_deref().map(whole),
            (Change::Replace { replacements }, FileState::Text(mut text)) => {
                let applied = replacements.iter().try_for_each(|it| text.replace(it));
                // The edit was applied, so if our text lacks the old string, our text is wrong.
                if let (None, Some(content), [first, ..]) =
                    (applied, &content, replacements.as_slice())
                {
                    self.is_confirmed =
                        self.is_confirmed.or((!content.contains(&first.old)).then_some(false));
                }
                applied.map(|()| FileState::Text(text))
            }
            (Change::Lines { first, removed, content }, FileState::Text(mut text)) => {
                text.replace_lines(*first, *removed, content).map(|()| FileState::Text(text))
            }
            (Change::Restore, now) => Some(self.restored(now)),
            _ => None,
        };
        self.now = after.unwrap_or(FileState::Unknown);
        if self.now == FileState::Unknown || matches!(edit.change, Change::Write { .. }) {
            // Later reads can no longer tell whether the earlier text was right.
            self.is_confirmed.get_or_insert(true);
        }
    }

    /// The content after `git restore`, which leaves an untracked file as it is.
    fn restored(&mut self, now: FileState) -> FileState {
        match &self.original {
            _ if self.is_committed => FileState::Unknown,
            FileState::Absent => now,
            original => {
                (self.replacements, self.has_other_edits) = (Vec::new(), false);
                original.clone()
            }
        }
    }

    /// Applies a command that changes files without naming them.
    pub fn edit_unnamed(&mut self, change: &Change) {
        if *change == Change::Restore {
            let now = std::mem::take(&mut self.now);
            (self.now, self.shown) = (self.restored(now), None);
        } else {
            self.invalidate();
        }
    }

    /// Discards our text, because something may have changed the file.
    pub fn invalidate(&mut self) {
        self.is_confirmed.get_or_insert(true);
        if self.steps.is_empty() {
            (self.original, self.now) = Default::default();
        } else if self.now != FileState::Absent {
            (self.now, self.shown, self.has_other_edits) = (FileState::Unknown, None, true);
        }
    }

    pub fn forget_diff(&mut self) {
        self.shown = None;
    }

    pub fn commit(&mut self) {
        self.is_committed |= !self.steps.is_empty();
    }

    pub fn reset_confirmation(&mut self) {
        self.is_confirmed = None;
    }

    pub fn was_contradicted(&self) -> bool {
        self.is_confirmed == Some(false)
    }

    pub fn see(&mut self, excerpt: &Excerpt) {
        let is_whole = excerpt.first == 1 && excerpt.reaches_end;
        if let FileState::Text(now) = &mut self.now {
            let original =
                if let FileState::Text(text) = &mut self.original { Some(text) } else { None };
            let agrees = now.see(excerpt, original);
            self.is_confirmed = self.is_confirmed.or((is_whole || !agrees).then_some(agrees));
            if agrees {
                return;
            }
            let was_blank = *now == Text::default();
            self.invalidate();
            if self.steps.is_empty() && !was_blank {
                return self.see(excerpt);
            }
        }
        self.now = FileState::Unknown;
        if is_whole {
            let now = Text::whole(&excerpt.lines.concat());
            self.recover_original(&now);
            self.now = FileState::Text(now);
        }
    }

    /// Records the file's exact text. Lines from a viewer may have lost their trailing spaces.
    pub fn see_whole(&mut self, content: &str) {
        let whole = FileState::Text(Text::whole(content));
        if self.steps.is_empty() {
            self.original = whole.clone();
        } else if self.content().is_some_and(|known| known != content) {
            self.is_confirmed.get_or_insert(false);
            self.has_other_edits = true;
        } else {
            let lines = content.split_inclusive('\n').map(str::to_owned).collect();
            self.see(&Excerpt { first: 1, lines, reaches_end: true });
        }
        self.now = whole;
    }

    /// Undoes the replacements, to recover the original of a file that was not read whole before
    /// its edits.
    fn recover_original(&mut self, now: &Text) {
        let is_known = !matches!(&self.original, FileState::Text(text) if text.content().is_none());
        let mut text = now.clone();
        let undo = |it: &Replacement| {
            let undone = Replacement { old: it.new.clone(), new: it.old.clone(), all: false };
            text.replace(&undone).filter(|()| !it.all)
        };
        if !is_known {
            let is_undone = !self.has_other_edits
                && self.replacements.iter().rev().try_for_each(undo).is_some();
            self.original = if is_undone { FileState::Text(text) } else { FileState::Unknown };
        }
    }

    pub fn see_diff(&mut self, diff: &FileDiff<'_>, text: String, is_submission: bool) {
        let status = match (diff.old_path, diff.new_path) {
            (None, _) => FileStatus::Added,
            (_, None) => FileStatus::Deleted,
            _ => FileStatus::Modified,
        };
        if is_submission || !self.is_committed && !self.steps.is_empty() {
            self.shown = Some(Shown { status, text, hunks: diff.hunks().to_owned() });
        }
    }

    /// The file's change, and its part of a patch where `git apply` would take one.
    pub fn describe(&self, path: &str, was_submitted: bool) -> (FileChange, Option<String>) {
        let empty = Text::whole("");
        let text = |version| match version {
            &FileState::Absent => Some(&empty),
            FileState::Text(text) => Some(text),
            FileState::Unknown => None,
        };
        let rebuilt =
            text(&self.original).zip(text(&self.now)).and_then(|(old, new)| old.hunks_to(new));
        let status = match (&self.original, &self.now) {
            (FileState::Absent, FileState::Absent) => FileStatus::Unchanged,
            (FileState::Absent, _) => FileStatus::Added,
            (FileState::Text(_) | FileState::Unknown, _) if was_submitted => FileStatus::Unchanged,
            (_, FileState::Absent) => FileStatus::Deleted,
            _ if self.steps.is_empty() || rebuilt.as_deref() == Some("") => FileStatus::Unchanged,
            _ => FileStatus::Modified,
        };
        let (status, basis, diff, patch) = match (&self.shown, rebuilt) {
            (Some(shown), rebuilt) if was_submitted || rebuilt.is_none() => (
                shown.status,
                DiffBasis::Shown,
                Some(shown.hunks.clone()),
                Some(shown.text.clone()),
            ),
            (_, Some(hunks)) => (
                status,
                DiffBasis::Rebuilt,
                Some(hunks.clone()),
                Some(header(path, status, &hunks) + &hunks),
            ),
            _ if !self.has_other_edits && !self.replacements.is_empty() => (
                status,
                DiffBasis::Fragments,
                Some(self.replacements.iter().map(fragment).collect()),
                None,
            ),
            // The known replacements are still worth showing.
            _ => (
                status,
                DiffBasis::Unknown,
                Some(self.replacements.iter().map(fragment).collect()),
                None,
            ),
        };
        let diff = diff.filter(|diff: &String| basis != DiffBasis::Unknown || !diff.is_empty());
        let count = |sign| {
            diff.as_ref()
                .filter(|_| basis != DiffBasis::Unknown)
                .map(|diff| diff.lines().filter(|line| line.starts_with(sign)).count())
        };
        let change = FileChange {
            path: path.to_owned(),
            status,
            basis,
            lines_added: count('+'),
            lines_removed: count('-'),
            diff: diff.filter(|diff| !diff.is_empty()),
            content: self.content(),
            stray: false,
            outside: false,
            steps: self.steps.clone(),
            rejected_edits: self.rejected_edits,
        };
        (change, patch.filter(|_| !path.contains(['\n', '\t', '"'])))
    }
}

fn header(path: &str, status: FileStatus, hunks: &str) -> String {
    let (mode, old, new) = match status {
        FileStatus::Added => ("new file mode 100644\n", "/dev/null".into(), format!("b/{path}")),
        FileStatus::Deleted => {
            ("deleted file mode 100644\n", format!("a/{path}"), "/dev/null".into())
        }
        _ => ("", format!("a/{path}"), format!("b/{path}")),
    };
    let sides = if hunks.is_empty() { String::new() } else { format!("--- {old}\n+++ {new}\n") };
    format!("diff --git a/{path} b/{path}\n{mode}{sides}")
}

/// A replacement as a hunk without line numbers.
fn fragment(replacement: &Replacement) -> String {
    let [old, new] =
        [&replacement.old, &replacement.new].map(|it| format!("{}\n", it.trim_end_matches('\n')));
    let diff = similar::TextDiff::from_lines(&old, &new);
    let lines = diff.iter_all_changes().map(|change| format!("{}{}", change.tag(), change.value()));
    format!("@@\n{}", lines.collect::<String>())
}
