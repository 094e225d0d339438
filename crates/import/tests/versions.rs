//! A reader that derives something else must say so by its version, or stored runs stay stale.

use std::collections::BTreeMap;

use loopscope_import::Format;
use loopscope_trace::ContentHash;
use serde_json::json;

use crate::common::{fixture, read_file};
use crate::detection::files_under;

/// A line for each fixture: its name, its own hash, its reader's version and the hash of its runs.
const RECORDED: &str = "../reader_versions.txt";

#[test]
fn what_a_reader_derives_changes_only_with_its_version() {
    let text = std::fs::read_to_string(fixture(RECORDED)).unwrap();
    let recorded: BTreeMap<_, _> = text.lines().filter_map(|it| it.rsplit_once(' ')).collect();
    let samples = fixture("../../../../sample-traces");
    let mut files =
        [files_under(&fixture("")), vec![samples.join("report-tool-loop.jsonl")]].concat();
    files.retain(|path| !path.starts_with(fixture("refused")));
    let (mut lines, mut unraised, mut is_recorded) = (Vec::new(), Vec::new(), true);
    for path in files {
        let imported = read_file(&path).unwrap();
        let Some(format) = imported.format.and_then(Format::named) else { continue };
        let runs = imported.runs.iter().map(|run| {
            // An id that is made from the path differs from machine to machine.
            let id = run.declared_id.as_ref().filter(|_| !format.holds_spans());
            json!([id, run.header.to_line(), run.events()]).to_string()
        });
        // So does the path of the database that a checkpoint names.
        let runs = runs.collect::<String>().replace(&json!(path).to_string(), "\"\"");
        let derived = ContentHash::of(runs).short();
        let (name, own) = (path.file_name().unwrap().display(), std::fs::read(&path).unwrap());
        let key = format!("{name} {} v{}", ContentHash::of(own).short(), format.reader_version());
        match recorded.get(key.as_str()) {
            Some(&before) if before != derived => {
                unraised.push(format!("{} ({name})", format.name))
            }
            found => is_recorded &= found.is_some(),
        }
        lines.push(format!("{key} {derived}\n"));
    }
    assert!(unraised.is_empty(), "raise the version in formats/versions.rs of: {unraised:?}");
    if std::env::var_os("LOOPSCOPE_BLESS").is_some() {
        lines.sort();
        return std::fs::write(fixture(RECORDED), lines.concat()).unwrap();
    }
    assert!(is_recorded, "a fixture or a version is new; run this test with LOOPSCOPE_BLESS=1");
}
