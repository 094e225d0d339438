//! Which reader takes which file. Every fixture takes part, so a new format's joins by itself.

use std::path::{Path, PathBuf};

use loopscope_import::{Format, Item, OpenError, Source};
use serde_json::{Value, json};

use crate::common::{fixture, read, read_bytes, read_file};

pub fn files_under(folder: &Path) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

fn lines(records: &[Value]) -> String {
    records.iter().map(|record| format!("{record}\n")).collect()
}

#[test]
fn every_reader_knows_all_of_its_fixtures_and_counts_what_it_does_not_know() {
    let (mut files, mut faults) = (files_under(&fixture("")), Vec::new());
    files.retain(|path| !path.starts_with(fixture("refused")));
    for path in files {
        let imported = read_file(&path).unwrap();
        if imported.format.and_then(Format::named).is_none_or(Format::holds_spans) {
            continue;
        }
        for run in imported
            .runs
            .iter()
            .filter(|run| run.records.totals()[0] == 0 || run.records.totals()[2] > 0)
        {
            faults.push(format!("{}: {:?}", path.display(), run.records));
        }
        if path.extension().is_some_and(|it| it == "jsonl") {
            let stranger = lines(&[json!({"type": "weather", "data": {}, "payload": {}})]);
            let text = std::fs::read_to_string(&path).unwrap() + &stranger;
            let runs = read_bytes(text, &path).unwrap().runs;
            if runs.iter().map(|run| run.records.totals()[2]).sum::<u64>() != 1 {
                faults.push(format!("{}: a strange record is not counted", path.display()));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn no_reader_claims_the_fixture_of_another_format() {
    let mut files = files_under(&fixture(""));
    files.retain(|path| !path.starts_with(fixture("refused")));
    files.push(fixture("../../../../sample-traces/report-tool-loop.jsonl"));
    assert!(files.len() > 25);
    let mut faults = Vec::new();
    for path in files {
        let Some(source) = Source::open(&path).unwrap() else { continue };
        let own = source.format().name;
        let parsed = |item| if let Item::Record(it) = item { it.parse().ok() } else { None };
        let records: Vec<Value> = source.filter_map(parsed).collect();
        // A live file is met at each of its lengths.
        for len in 1..=records.len() {
            let claims: Vec<_> =
                Format::claiming(&records[..len]).iter().map(|it| it.name).collect();
            let is_undecided = len < records.len() && (claims.is_empty() || claims == ["chat"]);
            if claims != [own] && !is_undecided {
                faults.push(format!("{}, {len} records: {own}, but {claims:?}", path.display()));
                break;
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn a_file_that_we_do_not_read_is_refused_by_name() {
    let files = files_under(&fixture("refused"));
    assert!(!files.is_empty());
    for path in files {
        let producer = path.file_stem().unwrap().to_str().unwrap().split('-').next().unwrap();
        let Err(error @ OpenError::Lookalike(_)) = read_file(&path) else { panic!("{path:?}") };
        assert!(error.to_string().to_lowercase().contains(producer), "{error}");
    }
}

#[test]
fn our_own_types_are_no_evidence_with_the_fields_of_another_program() {
    let foreign = [
        json!({"type": "message", "id": "m", "message": {"role": "user", "content": "Hello."}}),
        json!({"type": "tool_call", "name": "ls", "input": {}}),
        json!({"type": "compaction", "summary": "So far."}),
        json!({"type": "step", "agent": "build"}),
    ];
    assert!(read_bytes(lines(&foreign), Path::new("log.jsonl")).is_err());
    for ours in
        [json!({"type": "message"}), json!({"type": "tool_call", "tool": "ls"}), foreign[3].clone()]
    {
        assert_eq!(read(lines(&[ours])).format, Some("loopscope"));
    }
}

#[test]
fn a_stray_message_does_not_make_a_chat() {
    let said = json!({"role": "user", "content": "Hello."});
    let mut log = vec![json!({"event": "tick"}); 8];
    log.push(said.clone());
    assert!(read_bytes(lines(&log), Path::new("log.jsonl")).is_err());

    let notes = format!("{}{said}\n", "Some notes on the API.\n".repeat(30));
    let error = read_bytes(notes, Path::new("notes.md")).unwrap_err();
    assert!(error.to_string().contains("text with a little JSON"), "{error}");
    assert_eq!(read(format!("Starting up\n{said}\n")).format, Some("chat"));
}
