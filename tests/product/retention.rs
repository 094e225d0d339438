//! Deleting: by age, which spares what the user added, and on a full disk.

use serde_json::{Value, json};

use crate::durability::bulky;
use crate::identity::listed;
use crate::import::calls;
use crate::sandbox::Sandbox;

#[test]
fn deleting_by_age_keeps_what_the_user_added_to_and_names_both() {
    let sandbox = Sandbox::new();
    let ids = ["plain", "labelled", "noted", "tagged", "named", "ruled", "undone"];
    sandbox
        .json(&["import", &sandbox.file("a.jsonl", ids.map(|id| calls(id, 1..=1, "x")).concat())]);
    for edit in [
        ["labelled", "--outcome", "failed"],
        ["noted", "--note", "look"],
        ["tagged", "--tags", "good"],
        ["named", "--name", "best"],
        ["ruled", "--rounds", "turn"],
        ["undone", "--note", ""],
    ] {
        sandbox.json(&[&["edit"], &edit[..]].concat());
    }
    let deleted = sandbox.json(&["delete", "--older-than", "0"]);
    assert_eq!(
        (&deleted["runs"], &deleted["kept"]),
        (&json!(["plain", "undone"]), &json!(ids[1..6]))
    );
    assert!(sandbox.text(&["delete", "--older-than", "0"]).contains("Kept 5 older runs"));
}

#[tokio::test]
async fn the_retention_setting_says_what_it_deleted() {
    let sandbox = Sandbox::new();
    let ids = ["plain", "labelled"];
    sandbox
        .json(&["import", &sandbox.file("a.jsonl", ids.map(|id| calls(id, 1..=1, "x")).concat())]);
    sandbox.json(&["edit", "labelled", "--outcome", "failed"]);
    let options =
        sqlx::sqlite::SqliteConnectOptions::new().filename(sandbox.home().join("loopscope.db"));
    let store = sqlx::SqlitePool::connect_with(options).await.unwrap();
    sqlx::query("UPDATE runs SET updated_at = 0").execute(&store).await.unwrap();
    store.close().await;
    sandbox.file("home/config.toml", "retention_days = 30");
    let served = sandbox.serve();
    let mut expired = Value::Null;
    for _ in 0..1500 {
        expired = served.get("sources").await["expired"].take();
        if expired != json!([]) {
            break;
        }
        tokio::time::sleep(std::time::Duration::from_millis(20)).await;
    }
    assert_eq!(json!([expired[0]["id"], expired[1]]), json!(["plain", null]));
    assert_eq!(listed(&sandbox, &["id"]), json!([["labelled"]]));
}

#[test]
#[ignore = "needs mount namespaces"]
fn runs_are_listed_and_deleted_on_a_disk_without_a_free_byte() {
    // Another program fills the disk, or an import does.
    for filling in ["", r#""$0" import large.jsonl >/dev/null 2>&1 && exit 3"#] {
        let sandbox = Sandbox::new();
        for (id, rounds) in [("first", 500), ("second", 3), ("third", 300), ("large", 12_000)] {
            sandbox.trace(&format!("{id}.jsonl"), bulky(id, rounds));
        }
        std::fs::create_dir(sandbox.home()).unwrap();
        // A small file system of the test's own, in a mount namespace that ends with the shell.
        let script = format!(
            r#"mount -t tmpfs -o size=9m none home || exit 77
            "$0" import first.jsonl second.jsonl third.jsonl >/dev/null || exit 1
            {filling}
            cat /dev/zero >home/other 2>/dev/null
            "$0" runs >/dev/null || exit 2
            cat /dev/zero >>home/other 2>/dev/null
            "$0" delete first third.jsonl >/dev/null || exit 4
            head -c 400000 /dev/zero >home/room || exit 5
            "$0" doctor >/dev/null && "$0" --json runs"#
        );
        let mut shell = std::process::Command::new("unshare");
        shell.args(["-rm", "sh", "-c", &script, env!("CARGO_BIN_EXE_loopscope")]);
        let ran = shell.current_dir(sandbox.path()).env("LOOPSCOPE_HOME", sandbox.home()).output();
        let ran = ran.unwrap();
        assert!(ran.status.success(), "{filling}: {ran:?}");
        let left = String::from_utf8(ran.stdout).unwrap();
        let has = |id: &str| left.contains(&format!(r#""id":"{id}""#));
        assert_eq!(["first", "second", "third"].map(has), [false, true, false]);
    }
}
