//! Patches as agents write them: unified diffs, and the `*** Begin Patch` form of Codex.

use loopscope_trace::effect::{Change, Replacement};

use super::plan::Intent;

/// One file's part of a unified diff.
#[derive(Clone, Debug, Default)]
pub(crate) struct FileDiff<'a> {
    /// `None` is `/dev/null`.
    pub old_path: Option<&'a str>,
    pub new_path: Option<&'a str>,
    /// All of its lines, the header included.
    pub text: &'a str,
}

impl<'a> FileDiff<'a> {
    pub fn path(&self) -> &'a str {
        self.new_path.or(self.old_path).unwrap_or_default()
    }

    /// The lines from the first `@@` on.
    pub fn hunks(&self) -> &'a str {
        self.text.find("\n@@").map_or("", |at| &self.text[at + 1..])
    }
}

/// The files of a unified diff. Text before the first is skipped.
pub(crate) fn file_diffs(diff: &str) -> Vec<FileDiff<'_>> {
    let is_git = diff.starts_with("diff --git ") || diff.contains("\ndiff --git ");
    let mut starts = Vec::new();
    let mut at = 0;
    for line in diff.split_inclusive('\n') {
        let is_plain_header =
            line.starts_with("--- ") && diff[at + line.len()..].starts_with("+++ ");
        if if is_git { line.starts_with("diff --git ") } else { is_plain_header } {
            starts.push(at);
        }
        at += line.len();
    }
    let ends = starts.iter().skip(1).copied().chain([diff.len()]);
    starts.iter().zip(ends).map(|(&start, end)| file_diff(&diff[start..end])).collect()
}

fn file_diff(text: &str) -> FileDiff<'_> {
    fn path<'a>(written: &'a str, side: &str) -> Option<&'a str> {
        let path = written.split('\t').next()?.trim().trim_matches('"');
        Some(path.strip_prefix(side).unwrap_or(path)).filter(|&path| path != "/dev/null")
    }
    let mut file = FileDiff { text, ..FileDiff::default() };
    for line in text.lines().take_while(|line| !line.starts_with("@@")) {
        if let Some((old, new)) =
            line.strip_prefix("diff --git ").and_then(|it| it.split_once(" b/"))
        {
            (file.old_path, file.new_path) = (path(old, "a/"), Some(new));
        } else if let Some(old) = line.strip_prefix("--- ") {
            file.old_path = path(old, "a/");
        } else if let Some(new) = line.strip_prefix("+++ ") {
            file.new_path = path(new, "b/");
        } else if line.starts_with("new file mode") {
            file.old_path = None;
        } else if line.starts_with("deleted file mode") {
            file.new_path = None;
        }
    }
    file
}

/// The edits of a patch in either form, with paths as they are written.
pub(super) fn edits(patch: &str) -> Vec<Intent> {
    if patch.lines().any(|line| line.starts_with("*** ") && line.contains(" File: ")) {
        return codex_edits(patch);
    }
    let edit = |file: FileDiff<'_>| match (file.old_path, file.new_path) {
        (_, None) => Intent::edit(file.path(), Change::Delete),
        (None, Some(path)) => Intent::Create { path: path.into(), content: added(file.hunks()) },
        (Some(_), Some(path)) => Intent::edit(path, replacements(file.hunks())),
    };
    file_diffs(patch).into_iter().map(edit).collect()
}

fn codex_edits(patch: &str) -> Vec<Intent> {
    let mut edits = Vec::new();
    let mut updated = "";
    for section in format!("\n{patch}").split("\n*** ") {
        let (heading, body) = section.split_once('\n').unwrap_or((section, ""));
        let Some((verb, path)) = heading.split_once(": ") else { continue };
        let path = path.trim();
        match verb {
            "Add File" => edits.push(Intent::Create { path: path.into(), content: added(body) }),
            "Delete File" => edits.push(Intent::edit(path, Change::Delete)),
            "Update File" => {
                updated = path;
                edits.extend((!body.is_empty()).then(|| Intent::edit(path, replacements(body))));
            }
            "Move to" => {
                edits.push(Intent::edit(path, Change::Copy { from: updated.into() }));
                edits.push(Intent::edit(updated, Change::Delete));
                edits.extend((!body.is_empty()).then(|| Intent::edit(path, replacements(body))));
            }
            _ => {}
        }
    }
    edits
}

fn added(hunks: &str) -> String {
    hunks.lines().filter_map(|line| line.strip_prefix('+')).flat_map(|line| [line, "\n"]).collect()
}

/// Each hunk as a replacement of its old lines by its new ones.
fn replacements(hunks: &str) -> Change {
    let mut replacements = vec![Replacement::default()];
    for line in hunks.lines() {
        if line.starts_with("@@") {
            replacements.push(Replacement::default());
        } else if let Some(Replacement { old, new, .. }) = replacements.last_mut() {
            let (sign, rest) = line.split_at_checked(1).unwrap_or((" ", ""));
            if matches!(sign, " " | "-") {
                old.extend([rest, "\n"]);
            }
            if matches!(sign, " " | "+") {
                new.extend([rest, "\n"]);
            }
        }
    }
    replacements.retain(|it| it.old != it.new);
    Change::Replace { replacements }
}

/// The SEARCH and REPLACE blocks of Cline and Roo Code.
pub(super) fn search_blocks(diff: &str) -> Vec<Replacement> {
    let (mut blocks, mut block, mut is_past_divider) = (Vec::new(), None, false);
    for line in diff.split_inclusive('\n') {
        let bare = line.trim_end();
        let marks = |word| {
            bare.strip_suffix(word)
                .is_some_and(|it| it.len() >= 3 && it.chars().all(|mark| "<>-+".contains(mark)))
        };
        match &mut block {
            None if marks(" SEARCH") => {
                (block, is_past_divider) = (Some(Replacement::default()), false)
            }
            None => {}
            Some(_) if marks(" REPLACE") => blocks.extend(block.take()),
            Some(Replacement { new, .. }) if is_past_divider => new.push_str(line),
            Some(_) if bare == "=======" => is_past_divider = true,
            // Roo Code first says where to look.
            Some(Replacement { old, .. })
                if old.is_empty()
                    && (bare == "-------"
                        || bare.starts_with(":start_line:")
                        || bare.starts_with(":end_line:")) => {}
            Some(Replacement { old, .. }) => old.push_str(line),
        }
    }
    blocks
}
