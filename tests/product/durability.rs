//! Nothing is lost: to a full disk, to other writers, to damage or to a deletion.

use serde_json::{Value, json};

use crate::commands::rewriting;
use crate::sandbox::Sandbox;

/// A run whose text does not compress, so that the store's size shows what it holds.
pub fn bulky(id: &str, rounds: usize) -> Vec<Value> {
    let noise = |round: usize| {
        let part = |part: usize| loopscope_trace::ContentHash::of(format!("{id}{round}.{part}"));
        (0..30).map(|number| format!("{} ", part(number))).collect::<String>()
    };
    let values: Vec<_> = (0..rounds).map(noise).collect();
    let values: Vec<_> = values.iter().map(String::as_str).collect();
    rewriting(id, &values, json!({"type": "end", "status": "failed"}))
}

fn store_bytes(sandbox: &Sandbox) -> Vec<u8> {
    std::fs::read(sandbox.home().join("loopscope.db")).unwrap()
}

#[test]
#[ignore = "needs mount namespaces"]
fn a_full_disk_is_named_and_spoils_nothing() {
    let sandbox = Sandbox::new();
    sandbox.trace("small.jsonl", bulky("small", 3));
    sandbox.trace("large.jsonl", bulky("large", 1500));
    std::fs::create_dir(sandbox.home()).unwrap();
    // A small file system of the test's own, in a mount namespace that ends with the shell.
    let script = r#"mount -t tmpfs -o size=64m none home || exit 77
        fallocate -l 63M home/filler
        "$0" import small.jsonl >/dev/null || exit 1
        "$0" import large.jsonl >/dev/null 2>refusal.txt; echo $? >status.txt
        "$0" --json metrics small >while-full.json || exit 2
        rm home/filler
        "$0" --json import large.jsonl >after.json && "$0" doctor"#;
    let mut shell = std::process::Command::new("unshare");
    shell.args(["-rm", "sh", "-c", script, env!("CARGO_BIN_EXE_loopscope")]);
    let ran = shell.current_dir(sandbox.path()).env("LOOPSCOPE_HOME", sandbox.home()).output();
    let read = |name: &str| std::fs::read_to_string(sandbox.path().join(name)).unwrap();
    let ran = ran.unwrap();
    assert!(ran.status.success(), "{ran:?}");
    assert_eq!(read("status.txt").trim(), "1");
    assert!(read("refusal.txt").contains("is full"), "{}", read("refusal.txt"));
    let parsed = |name: &str| serde_json::from_str::<Value>(&read(name)).unwrap();
    assert_eq!(parsed("while-full.json")["totals"]["model_calls"], 3);
    assert_eq!(parsed("after.json")["runs"][0]["model_calls"], 1500);
}

#[test]
fn a_damaged_or_newer_store_is_refused_and_not_written() {
    const USER_VERSION: usize = 63;
    type Spoil = fn(&mut Vec<u8>);
    let cases: [(Spoil, &str); 4] = [
        (|bytes| bytes[USER_VERSION] = 99, "format version 99"),
        (|bytes| bytes[..16].fill(b'x'), "damaged"),
        (|bytes| bytes.truncate(bytes.len() / 2), "damaged"),
        (|bytes| bytes[4096 * 3..].fill(0xa5), "damaged"),
    ];
    for (spoil, cause) in cases {
        let sandbox = Sandbox::new();
        sandbox.json(&["import", &sandbox.trace("a.jsonl", bulky("a", 50))]);
        let mut bytes = store_bytes(&sandbox);
        spoil(&mut bytes);
        sandbox.file("home/loopscope.db", &bytes);
        let other = sandbox.trace("b.jsonl", bulky("b", 1));
        for args in [&["runs"][..], &["import", &other], &["doctor"]] {
            let (status, error) = sandbox.failure(args);
            assert!(status == 1 && error.contains(cause), "{cause}, {args:?}: {error}");
        }
        assert!(store_bytes(&sandbox) == bytes, "{cause}: the store was written");
    }
}

#[test]
fn deleting_a_parent_frees_its_space_and_keeps_its_fork_whole() {
    let sandbox = Sandbox::new();
    let parent = bulky("parent", 600);
    let mut fork = parent[..41].to_vec();
    fork[0] = json!({"type": "run", "id": "fork", "parent": {"run": "parent", "at": 20, "inherited_events": 40}});
    sandbox.json(&[
        "import",
        &sandbox.trace("parent.jsonl", parent),
        &sandbox.trace("fork.jsonl", fork),
    ]);
    let (events, size) = (sandbox.json(&["events", "fork"]), store_bytes(&sandbox).len());
    assert_eq!(
        sandbox.json(&["search", "draft is now", "--limit", "1"])["hits"][0]["run"],
        "parent"
    );

    sandbox.json(&["delete", "parent"]);
    assert!(store_bytes(&sandbox).len() < size / 3, "{} of {size}", store_bytes(&sandbox).len());
    assert_eq!(sandbox.json(&["events", "fork"]), events);
    assert_eq!(sandbox.json(&["search", "draft is now", "--limit", "1"])["hits"][0]["run"], "fork");
    assert_eq!(sandbox.json(&["doctor"])["problems"], json!([]));
    assert_eq!(sandbox.json(&["import", "parent.jsonl"])["runs"][0]["rounds"], 600);
}

#[test]
fn only_runs_older_than_the_limit_are_deleted() {
    let sandbox = Sandbox::new();
    sandbox.json(&["import", &sandbox.trace("a.jsonl", bulky("a", 1))]);
    assert_eq!(sandbox.json(&["delete", "--older-than", "1"])["runs"], json!([]));
    assert_eq!(sandbox.json(&["delete", "--older-than", "0"])["runs"], json!(["a"]));
    assert_eq!(sandbox.json(&["runs"]), json!([]));
}

#[tokio::test]
async fn the_server_and_several_commands_write_at_once() {
    let sandbox = Sandbox::new();
    let import = |number: usize| {
        let id = format!("command-{number}");
        let file = sandbox.trace(&format!("{id}.jsonl"), bulky(&id, 100));
        sandbox.command(&["import", &file]).stdout(std::process::Stdio::null()).spawn().unwrap()
    };
    // They start together on an empty folder, so they also race to create the store.
    let commands: Vec<_> = (0..4).map(import).collect();
    let server = sandbox.serve();
    for line in bulky("posted", 100) {
        let post = server.request(reqwest::Method::POST, "/v1/events?run=posted").json(&line);
        assert_eq!(post.send().await.unwrap().status(), 200);
    }
    for mut command in commands {
        assert!(command.wait().unwrap().success());
    }
    let runs = sandbox.json(&["runs"]);
    let rounds: Vec<_> = runs.as_array().unwrap().iter().map(|run| &run["rounds"]).collect();
    assert_eq!(rounds, [&json!(100); 5]);
    assert_eq!(sandbox.json(&["doctor"])["problems"], json!([]));
}
