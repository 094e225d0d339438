//! Files are rebuilt from a run's reads and edits, or marked unknown.

use loopscope_analysis::{Changes, DiffBasis, FileStatus};
use serde_json::{Value, json};

use crate::common::*;

fn changes_at(calls: &[Value], round: u32) -> Changes {
    let run = run(doing(calls.to_vec()));
    run.analysis.changes(&run.header, &run.events, round)
}

fn changes(calls: &[Value]) -> Changes {
    changes_at(calls, u32::MAX)
}

/// Lines of a file in which line N reads `line N`, as Claude Code shows a part of it.
fn part(lines: std::ops::Range<usize>) -> Value {
    let shown: Vec<_> = lines.clone().map(|n| format!("{n:>6}→line {n}")).collect();
    tool(
        "Read",
        json!({"file_path": "a.py", "offset": lines.start, "limit": lines.len()}),
        shown.join("\n"),
    )
}

#[test]
fn edits_are_applied_to_what_was_read_up_to_the_round() {
    let calls = [sh("cat a.py", 0, "a\nb\nc\n"), edit("a.py", "b", "B"), edit("a.py", "c", "C")];
    assert_eq!(changes_at(&calls, 1).files, []);
    assert_eq!(changes_at(&calls, 2).files[0].content.as_deref(), Some("a\nB\nc\n"));
    assert_eq!(
        changes(&calls).patch,
        "diff --git a/a.py b/a.py\n--- a/a.py\n+++ b/a.py\n@@ -1,3 +1,3 @@\n a\n-b\n-c\n+B\n+C\n"
    );
}

#[test]
fn a_part_of_a_file_is_enough_for_a_patch() {
    let calls = [part(10..14), edit("a.py", "line 11\n", "x\ny\n")];
    let file = changes(&calls).files.remove(0);
    assert_eq!((file.basis, file.content), (DiffBasis::Rebuilt, None));
    assert_eq!(
        file.diff.unwrap(),
        "@@ -10,4 +10,5 @@\n line 10\n-line 11\n+x\n+y\n line 12\n line 13\n"
    );
}

#[test]
fn an_edit_of_unread_lines_is_shown_but_kept_out_of_the_patch() {
    let changes = changes(&[part(10..14), edit("a.py", "line 50", "x")]);
    assert_eq!(
        (changes.files[0].basis, changes.files[0].diff.as_deref()),
        (DiffBasis::Fragments, Some("@@\n-line 50\n+x\n"))
    );
    assert_eq!((changes.patch.as_str(), changes.left_out), ("", vec!["a.py".to_owned()]));
}

#[test]
fn a_later_whole_read_tells_what_the_file_had_held() {
    let changes = changes(&[edit("a.py", "old", "new"), sh("cat a.py", 0, "a\nnew\n")]);
    assert_eq!(changes.files[0].diff.as_deref(), Some("@@ -1,2 +1,2 @@\n a\n-old\n+new\n"));
}

#[test]
fn a_command_leaves_the_content_unknown_until_the_run_shows_it() {
    let diff = "diff --git a/a.py b/a.py\n--- a/a.py\n+++ b/a.py\n@@ -1 +1 @@\n-a\n+b\n";
    let calls =
        [sh("cat a.py", 0, "a\n"), sh("sed -i '1y/a/b/' a.py", 0, ""), sh("git diff", 0, diff)];
    let early = changes_at(&calls, 2).files.remove(0);
    assert_eq!(
        (early.status, early.basis, early.content),
        (FileStatus::Modified, DiffBasis::Unknown, None)
    );
    assert_eq!(
        (changes(&calls).files[0].basis, changes(&calls).patch.as_str()),
        (DiffBasis::Shown, diff)
    );
    let formatted = [sh("cat a.py", 0, "a\n"), edit("a.py", "a", "b"), sh("cargo fmt", 0, "")];
    assert_eq!(
        (changes(&formatted).files[0].basis, changes(&formatted).unnamed_edits.len()),
        (DiffBasis::Unknown, 1)
    );
}

#[test]
fn a_file_that_a_later_read_contradicts_is_unknown_before_that_read() {
    let calls =
        [sh("cat a.py", 0, "a\n"), edit("a.py", "a", "b"), sh("cat a.py", 0, "b\nby hand\n")];
    assert_eq!(changes_at(&calls, 2).files[0].basis, DiffBasis::Unknown);
    assert_eq!(changes(&calls).files[0].content.as_deref(), Some("b\nby hand\n"));
}

#[test]
fn the_sources_own_copy_of_a_file_shows_what_a_hook_did_to_it() {
    let before = |edit, content| with(edit, json!({"file_before": content}));
    let calls =
        [before(edit("a.py", "a", "'b'"), "a\nc\n"), before(edit("a.py", "c", "d"), "\"b\"\nc\n")];
    assert_eq!(changes_at(&calls, 1).files[0].basis, DiffBasis::Unknown);
    assert_eq!(
        changes(&calls).files[0].diff.as_deref(),
        Some("@@ -1,2 +1,2 @@\n-a\n-c\n+\"b\"\n+d\n")
    );
}

#[test]
fn what_was_rejected_undone_or_removed_again_is_unchanged() {
    let changes = changes(&[
        failure(
            "Edit",
            json!({"file_path": "a.py", "old_string": "a", "new_string": "b"}),
            "Denied",
        ),
        sh("sed -i 1d b.py", 0, ""),
        sh("git checkout b.py", 0, ""),
        sh("echo x > try_1.py", 0, ""),
        sh("rm try_*.py", 0, ""),
    ]);
    let statuses: Vec<_> = changes.files.iter().map(|file| file.status).collect();
    assert_eq!((statuses, changes.patch.as_str()), (vec![FileStatus::Unchanged; 3], ""));
}

#[test]
fn the_submitted_patch_is_the_final_patch_and_names_the_stray_files() {
    let patch = "diff --git a/a.py b/a.py\n--- a/a.py\n+++ b/a.py\n@@ -1 +1 @@\n-a\n+b\n\
        diff --git a/try.py b/try.py\nnew file mode 100644\n--- /dev/null\n+++ b/try.py\n@@ -0,0 +1 @@\n+x\n";
    let changes = changes(&[
        sh("echo x > try.py && python try.py", 0, ""),
        sh("sed -i s/a/b/ a.py", 0, ""),
        tool("submit", json!({}), patch),
    ]);
    let strays: Vec<_> =
        changes.files.iter().map(|file| (file.path.as_str(), file.stray)).collect();
    assert_eq!(strays, [("a.py", false), ("try.py", true)]);
    assert_eq!((changes.is_submitted, changes.patch.as_str()), (true, patch));
}
