//! Files as people save them read like clean ones, and files past the limits are refused.

use std::io::Write;
use std::path::Path;

use loopscope_import::{Item, Source};
use loopscope_trace::Event;
use proptest::prelude::*;
use serde_json::Value;

use crate::common::{fixture, read, read_bytes, seeded};

fn events(bytes: impl AsRef<[u8]>) -> Vec<Event> {
    let imported = read(bytes);
    assert_eq!(imported.problems, []);
    imported.runs.iter().flat_map(|run| run.events().to_vec()).collect()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packed.write_all(bytes).unwrap();
    packed.finish().unwrap()
}

fn samples() -> [String; 2] {
    [crate::native::sample(), std::fs::read_to_string(fixture("claude-code.jsonl")).unwrap()]
}

#[test]
fn encodings_layouts_and_compression_do_not_matter() {
    for clean in samples() {
        let values: Vec<Value> = clean.lines().map(|line| line.parse().unwrap()).collect();
        let utf16 = || format!("\u{feff}{clean}").encode_utf16().collect::<Vec<_>>().into_iter();
        let logged: String = clean
            .lines()
            .map(|line| format!("2026-03-01 10:00:00 INFO {line}\nDEBUG sent\n"))
            .collect();
        let saved: [Vec<u8>; 9] = [
            format!("\u{feff}{clean}").into(),
            clean.replace('\n', "\r\n\r\n").into(),
            clean.trim_end().into(),
            logged.into(),
            serde_json::to_vec_pretty(&values).unwrap(),
            utf16().flat_map(u16::to_le_bytes).collect(),
            utf16().flat_map(u16::to_be_bytes).collect(),
            gzip(clean.as_bytes()),
            zstd::encode_all(clean.as_bytes(), 1).unwrap(),
        ];
        for (number, bytes) in saved.iter().enumerate() {
            assert!(events(bytes) == events(&clean), "variant {number}");
        }
    }
}

#[test]
fn pythons_numbers_and_numbers_in_strings_are_read() {
    let line = r#"{"type": "model_call", "round": "2", "time": "2026-03-01 11:00:00+01:00", "cost_usd": NaN, "usage": {"input_tokens": "12"}}"#;
    let imported = read(line);
    let event = &imported.runs[0].events()[0];
    assert!(imported.problems[0].message.contains("`NaN`"));
    let call = event.model_call().unwrap();
    assert_eq!((event.round, call.cost_usd, call.usage.input_tokens), (Some(2), None, Some(12)));
    assert_eq!(event.time.unwrap().to_string(), "2026-03-01T10:00:00Z");
}

#[test]
fn a_file_cut_anywhere_and_read_on_gives_the_same_records() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("live.jsonl");
    let [text, _] = samples();
    let records = |source: &mut Source| -> Vec<_> {
        source.filter(|item| matches!(item, Item::Record(_))).collect()
    };
    std::fs::write(&path, &text).unwrap();
    let whole = records(&mut Source::open(&path).unwrap().unwrap());
    let outcome = seeded(100).run(&(text.find('\n').unwrap()..text.len()), |cut| {
        std::fs::write(&path, &text.as_bytes()[..cut]).unwrap();
        let mut first = Source::open(&path).unwrap().unwrap();
        let mut found = records(&mut first);
        std::fs::write(&path, &text).unwrap();
        let position = Source::position(&first).unwrap();
        found.extend(records(&mut Source::resume(&path, first.format(), position).unwrap()));
        prop_assert_eq!(&found, &whole);
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn nesting_past_the_limit_costs_only_its_line() {
    let nested = |depth| {
        format!("{{\"type\":\"message\",\"payload\":{}{}}}\n", "[".repeat(depth), "]".repeat(depth))
    };
    let imported = read(nested(99) + &nested(1_000_000) + &nested(1));
    assert_eq!((imported.runs[0].len(), imported.problems.len()), (2, 1));
    assert!(imported.problems[0].message.contains("nested deeper than 100 levels"));
}

#[test]
fn a_compressed_bomb_is_refused() {
    let frame = zstd::encode_all(&vec![b'a'; 16 << 20][..], 1).unwrap();
    let start = zstd::encode_all(&br#"{"type":"message","payload":""#[..], 1).unwrap();
    let bomb = [start, frame.repeat(64)].concat();
    let error = read_bytes(bomb, Path::new("bomb.zst")).unwrap_err().to_string();
    assert!(error.contains("500 times its compressed size"), "{error}");
}

#[test]
fn a_cut_archive_gives_what_precedes_the_cut() {
    let [text, _] = samples();
    let packed = gzip(text.as_bytes());
    let imported = read(&packed[..packed.len() - 20]);
    assert!(imported.runs[0].len() > 20);
    assert!(imported.problems[0].message.contains("cannot be decompressed"));
}
