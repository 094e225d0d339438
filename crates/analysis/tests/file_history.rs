//! A file is taken to an earlier round from a version of today, and checked against the run.

use loopscope_analysis::{Evidence, FileVersion};
use serde_json::{Value, json};

use crate::common::*;

const END: u32 = u32::MAX;

/// `a.py` after round `at`, given each `(path, round, content)`.
fn rebuilt(
    calls: &[Value],
    at: u32,
    versions: &[(&str, u32, Option<&str>)],
) -> (Option<String>, Evidence) {
    let run = run(doing(calls.to_vec()));
    let versions_of = |path: &str| {
        let own = versions.iter().filter(|it| it.0 == path);
        own.map(|it| FileVersion { round: it.1, content: it.2.map(Into::into) }).collect::<Vec<_>>()
    };
    let file = run.analysis.file_history(&run.events).rebuild("a.py", at, &versions_of).unwrap();
    (file.content, file.evidence)
}

fn text(content: &str, evidence: Evidence) -> (Option<String>, Evidence) {
    (Some(content.into()), evidence)
}

#[test]
fn edits_are_applied_to_the_start_or_undone_in_the_end() {
    let calls = [edit("a.py", "b", "B"), edit("a.py", "c", "C")];
    for version in [("a.py", 0, Some("a\nb\nc\n")), ("a.py", END, Some("a\nB\nC\n"))] {
        assert_eq!(rebuilt(&calls, 0, &[version]), text("a\nb\nc\n", Evidence::Agrees));
        assert_eq!(rebuilt(&calls, 1, &[version]), text("a\nB\nc\n", Evidence::Agrees));
        assert_eq!(rebuilt(&calls, 2, &[version]), text("a\nB\nC\n", Evidence::Unchecked));
    }
}

#[test]
fn line_ends_are_those_of_the_real_file() {
    let calls = [sh("cat a.py", 0, "a\nb\nc\n"), edit("a.py", "a\nb", "x\ny")];
    let start = [("a.py", 0, Some("a\r\nb\r\nc\r\n"))];
    assert_eq!(rebuilt(&calls, 2, &start), text("x\r\ny\r\nc\r\n", Evidence::Agrees));
}

#[test]
fn a_whole_read_mends_a_file_and_a_part_only_shows_that_it_differs() {
    let today = [("a.py", END, Some("a\nfixed\n"))];
    let whole = [sh("cat a.py", 0, "a\nb\n")];
    assert_eq!(rebuilt(&whole, 1, &today), text("a\nb\n", Evidence::FromRun));
    let part = [sh("sed -n 2,2p a.py", 0, "b\n")];
    assert_eq!(rebuilt(&part, 1, &today), text("a\nfixed\n", Evidence::Differs));
}

#[test]
fn a_deletion_that_cannot_be_placed_is_unknown_until_another_version_gives_it() {
    let calls = [edit("a.py", "b\n", "")];
    let (today, head) = (("a.py", END, Some("a\nc\n")), ("a.py", 0, Some("a\nb\nc\n")));
    assert_eq!(rebuilt(&calls, 0, &[today]), text("a\nc\n", Evidence::Unknown));
    assert_eq!(rebuilt(&calls, 0, &[today, head]), text("a\nb\nc\n", Evidence::Agrees));
}

#[test]
fn a_plain_substitution_is_followed_and_a_pattern_is_not() {
    let plain = sh("sed -i 's/x - y/x + y/' a.py", 0, "");
    let calls = [plain.clone(), plain];
    let (before, after) = ("z = x - y\n", "z = x + y\n");
    assert_eq!(rebuilt(&calls, 1, &[("a.py", 0, Some(before))]).0.unwrap(), after);
    assert_eq!(rebuilt(&calls, 1, &[("a.py", END, Some(after))]).0.unwrap(), after);
    assert_eq!(rebuilt(&calls, 0, &[("a.py", END, Some(after))]).0.unwrap(), before);
    let pattern = [sh("sed -i 's/^z/w/' a.py", 0, "")];
    assert_eq!(rebuilt(&pattern, 1, &[("a.py", 0, Some(before))]).1, Evidence::Unknown);
}

#[test]
fn a_file_is_absent_until_it_is_made_and_a_moved_one_keeps_its_text() {
    let made = [tool(
        "Write",
        json!({"file_path": "a.py", "content": "a\n"}),
        "File created successfully at: a.py",
    )];
    assert_eq!(rebuilt(&made, 0, &[("a.py", END, Some("a\n"))]).0, None);
    let moved = [edit("old.py", "a", "b"), sh("mv old.py a.py", 0, "")];
    let start = [("old.py", 0, Some("a\n")), ("a.py", 0, None)];
    assert_eq!(rebuilt(&moved, 2, &start).0.unwrap(), "b\n");
}
