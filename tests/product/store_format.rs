//! Upgrading the store as a user meets it, and the fixture of format 2.

use std::path::Path;

use serde_json::{Value, json};

use crate::released::keeps;
use crate::sandbox::{Sandbox, repository};

fn with_store(fixture: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let store = repository("tests/fixtures").join(fixture).join("loopscope.db");
    sandbox.file("home/loopscope.db", std::fs::read(store).unwrap());
    sandbox
}

#[test]
fn an_upgrade_is_announced_once_and_a_deletion_names_the_backup() {
    let sandbox = with_store("v1");
    let said = |args: &[&str]| String::from_utf8(sandbox.run(args).stderr).unwrap();
    let first = said(&["runs"]);
    assert!(first.contains("Upgrading the store") && first.contains("v1.backup"), "{first}");
    assert_eq!(said(&["runs"]), "");
    assert!(said(&["delete", "--older-than", "0"]).contains("v1.backup"));
    std::fs::remove_file(sandbox.home().join("loopscope.v1.backup")).unwrap();
    assert_eq!(said(&["delete", "--older-than", "0"]), "");
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs mount namespaces"]
fn an_upgrade_without_room_is_refused_and_changes_nothing() {
    let sandbox = Sandbox::new();
    std::fs::create_dir(sandbox.home()).unwrap();
    // A small file system of the test's own, in a mount namespace that ends with the shell.
    let script = r#"mount -t tmpfs -o size=32m none home || exit 77
        fallocate -l 30M home/filler
        cp "$1" home/loopscope.db
        "$0" runs 2>refusal.txt && exit 1
        cmp "$1" home/loopscope.db && ! ls home/*backup* || exit 2
        rm home/filler
        "$0" runs && "$0" doctor"#;
    let mut shell = std::process::Command::new("unshare");
    shell.args(["-rm", "sh", "-c", script, env!("CARGO_BIN_EXE_loopscope")]);
    shell.arg(repository("tests/fixtures/v1/loopscope.db"));
    let ran = shell.current_dir(sandbox.path()).env("LOOPSCOPE_HOME", sandbox.home()).output();
    let ran = ran.unwrap();
    assert!(ran.status.success(), "{ran:?}");
    let refusal = std::fs::read_to_string(sandbox.path().join("refusal.txt")).unwrap();
    assert!(refusal.contains("MB of free disk") && refusal.contains("not changed"), "{refusal}");
}

/// A run of three segments that are compressed against its records, and whose calls' inputs go on
/// from one segment to the next.
fn long_run() -> Vec<Value> {
    let (mut lines, mut input) = (vec![json!({"type": "run", "id": "long"})], Vec::new());
    for round in 1..=600 {
        let text = format!("Shelf {round} holds {} jars.", round * 37 % 101);
        if round % 50 == 0 {
            input.push(json!({"role": "user", "content": text}));
            let tools = json!([{"name": "count"}]);
            lines.push(
                json!({"type": "model_call", "input": input, "output": "Noted.", "tools": tools}),
            );
        } else {
            lines.push(json!({"type": "tool_call", "tool": "count", "args": {"shelf": round}, "result": text}));
        }
    }
    lines
}

/// Version 1's runs, migrated, and one that was imported in format 2.
fn write_fixture(folder: &Path) {
    let sandbox = with_store("v1");
    sandbox.json(&["import", &sandbox.trace("long.jsonl", long_run())]);
    let trace = sandbox.text(&["export", "--all"]);
    std::fs::create_dir_all(folder).unwrap();
    std::fs::write(folder.join("store.jsonl"), trace).unwrap();
    let store = std::fs::read(sandbox.home().join("loopscope.db")).unwrap();
    std::fs::write(folder.join("loopscope.db"), store).unwrap();
}

#[test]
fn a_store_of_version_2_opens_whole() {
    let folder = repository("tests/fixtures/v2");
    if std::env::var("LOOPSCOPE_WRITE_FIXTURE").is_ok_and(|version| version == "2") {
        write_fixture(&folder);
    }
    let sandbox = with_store("v2");
    assert_eq!(sandbox.json(&["doctor"])["problems"], json!([]));
    let lines = |text: &str| Vec::from_iter(text.lines().map(|it| it.parse::<Value>().unwrap()));
    let now = lines(&sandbox.text(&["export", "--all"]));
    let then = lines(&std::fs::read_to_string(folder.join("store.jsonl")).unwrap());
    assert_eq!(now.len(), then.len());
    for (now, then) in now.iter().zip(&then) {
        assert!(keeps(now, then), "{then}\nis now\n{now}");
    }
    let noted = &sandbox.json(&["runs", "--tag", "kept"])[0];
    assert_eq!(json!([noted["name"], noted["outcome_basis"]]), json!(["广告语", "labelled"]));
    assert_eq!(sandbox.json(&["search", "shelf 599 holds"])["hits"][0]["run"], "long");
}
