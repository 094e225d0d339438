//! Traces in legacy encodings, and UTF-8 with damage.

use encoding_rs::{BIG5, Encoding, GBK, SHIFT_JIS, WINDOWS_1251, WINDOWS_1252};
use loopscope_import::{Item, Source};
use serde_json::json;

fn line(text: &str) -> String {
    format!("{}\n", json!({"type": "message", "agent": "a", "payload": text}))
}

fn saved(encoding: &'static Encoding, text: &str) -> Vec<u8> {
    let (bytes, _, has_errors) = encoding.encode(text);
    assert!(!has_errors);
    bytes.into()
}

/// The records as JSON Lines, and the lines that have problems.
fn read(source: &mut Source) -> (String, Vec<u32>) {
    let (mut text, mut problems) = (String::new(), Vec::new());
    for item in source {
        match item {
            Item::Record(record) => text += &(record.text + "\n"),
            Item::Problem(problem) | Item::Unfinished(problem) => problems.extend(problem.line),
        }
    }
    (text, problems)
}

fn read_bytes(bytes: Vec<u8>) -> (String, Vec<u32>) {
    read(&mut Source::from_reader(std::io::Cursor::new(bytes)).unwrap().unwrap())
}

const CHINESE: &str = "请检查订单服务的日志，然后把失败的测试全部修好。";

#[test]
fn legacy_encodings_read_like_utf8() {
    // The GBK bytes of 目录 are valid UTF-8 too. Those of 誠, 功 and 表 end in a backslash.
    for (encoding, texts) in [
        (GBK, ["目录", CHINESE, "誠"]),
        (BIG5, ["請檢查訂單服務的日誌，然後把失敗的測試全部修好。", "測試成功", "功\n功"]),
        (SHIFT_JIS, ["注文サービスのログを確認してください。", "結果の一覧表", "表\"示\""]),
        (WINDOWS_1251, ["Проверьте журнал службы заказов.", "да", "нет"]),
        (WINDOWS_1252, ["Le café coûte 3 € à Zürich.", "“déjà”", "é\n"]),
    ] {
        let clean = texts.map(line).concat();
        assert_eq!(read_bytes(saved(encoding, &clean)), (clean, vec![]), "{}", encoding.name());
    }
}

#[test]
fn a_long_ascii_start_does_not_hide_the_encoding() {
    let clean = line(&"x".repeat(1000)).repeat(600) + &line(CHINESE) + &line("好");
    assert!(read_bytes(saved(GBK, &clean)) == (clean, vec![]));
}

#[test]
fn a_damaged_byte_in_utf8_costs_only_its_character() {
    let clean = [line(CHINESE), line("前面?后面"), line("café")].concat();
    let damaged = clean.bytes().map(|byte| if byte == b'?' { 0xe9 } else { byte }).collect();
    assert_eq!(read_bytes(damaged), (clean.replace('?', "\u{fffd}"), vec![2]));
}

#[test]
fn utf8_records_stay_whole_among_those_of_another_writer() {
    let legacy = line("Le café a été préparé à côté.");
    let bytes = [saved(WINDOWS_1252, &legacy), line("naïve").into()].concat();
    assert_eq!(read_bytes(bytes), (legacy + &line("naïve"), vec![]));
}

#[test]
fn a_growing_file_is_read_on_in_its_encoding() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("live.jsonl");
    let (start, more) = (line(CHINESE), line("目录") + &line("好"));
    std::fs::write(&path, saved(GBK, &start)).unwrap();
    let mut first = Source::open(&path).unwrap().unwrap();
    assert_eq!(read(&mut first).0, start);
    std::fs::write(&path, saved(GBK, &(start + &more))).unwrap();
    let position = Source::position(&first).unwrap();
    let mut rest = Source::resume(&path, first.format(), position).unwrap();
    assert_eq!(read(&mut rest), (more, vec![]));
}
