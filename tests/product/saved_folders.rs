//! What is saved of a program's folder, and for how long.

use std::fs;
use std::process::Stdio;

use serde_json::Value;

use crate::bench::{Bench, eventually, id};

/// In every file that must stay out of the data folder.
const MARK: &str = "q7Zk2Vw9Xr4Tb6Ym";

/// The files in the data folder that hold `text`.
fn holders(bench: &Bench, text: &str) -> Vec<String> {
    let files = walkdir::WalkDir::new(bench.sandbox.home()).into_iter().flatten();
    let holds = |file: &walkdir::DirEntry| {
        file.file_type().is_file()
            && String::from_utf8_lossy(&fs::read(file.path()).unwrap()).contains(text)
    };
    files.filter(holds).map(|file| file.path().display().to_string()).collect()
}

fn record_in(bench: &Bench, folder: &str, args: &[&str]) -> String {
    let mut command = bench.command(&[&["--json", "record"], args].concat());
    let output = command.current_dir(bench.sandbox.path().join(folder)).output().unwrap();
    id(&serde_json::from_slice::<Value>(&output.stdout).unwrap())
}

#[test]
fn no_credentials_are_saved_and_a_fork_still_has_them() {
    let bench = Bench::replying([]);
    let files = [
        (".npmrc", format!("//registry.example/:_authToken={MARK}")),
        (".pypirc", format!("[pypi]\npassword = {MARK}")),
        (".aws/credentials", MARK.into()),
        (".git-credentials", format!("https://me:{MARK}@git.example")),
        (".git/config", format!("[remote \"origin\"]\nurl = https://me:{MARK}@git.example/a.git")),
        ("deploy/id_ecdsa", MARK.into()),
        ("service-account.json", format!(r#"{{"private_key_id": "{MARK}"}}"#)),
        ("config.yaml", format!("model: small\napi_key: sk-proj-{MARK}{MARK}")),
        ("settings.py", format!("DATABASE = 'postgres://app:{MARK}@db.example/app'")),
        ("private/anything.txt", MARK.into()),
    ];
    bench.sandbox.file("app/.gitignore", "private/");
    for (name, text) in &files {
        bench.sandbox.file(&format!("app/{name}"), text);
        bench.sandbox.file(&format!("expected/{name}"), text);
    }
    let expected = bench.sandbox.path().join("expected");
    let same = files.map(|(name, _)| format!("cmp {name} {}/{name}", expected.display()));
    let run = record_in(&bench, "app", &["--verify", &same.join(" && "), "--", "true"]);
    assert_eq!(holders(&bench, MARK), [""; 0]);
    for folder in [&[][..], &["--today"]] {
        assert_eq!(bench.fork(&run, 0, folder)["status"], "succeeded");
        assert_eq!(holders(&bench, MARK), [""; 0]);
    }
    bench.sandbox.file("app/settings.py", "DATABASE = None");
    let preview = bench.json(&["fork", &run, "--at", "0", "--dry-run"]);
    assert!(
        preview["caveats"].to_string().contains("as they are today: settings.py."),
        "{preview}"
    );
}

#[test]
fn what_a_killed_fork_borrowed_is_taken_out_by_the_next_run() {
    let bench = Bench::replying([]);
    bench.sandbox.file("app/.env", MARK);
    let run = record_in(&bench, "app", &["--", "true"]);
    let sign = bench.sandbox.path().join("started");
    let check = format!("touch {}; sleep 600", sign.display());
    let mut fork = bench.command(&["fork", &run, "--yes", "--at", "0", "--verify", &check]);
    let mut fork = fork.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    eventually("the check", || sign.exists().then_some(()));
    fork.kill().unwrap();
    fork.wait().unwrap();
    assert_eq!(holders(&bench, MARK).len(), 1);
    record_in(&bench, "app", &["--", "true"]);
    assert_eq!(holders(&bench, MARK), [""; 0]);
}

#[test]
fn a_loop_stores_no_credentials_that_it_edits_and_has_them_again_after_a_wait() {
    let bench = Bench::replying([]);
    bench.sandbox.file("app/.npmrc", MARK);
    bench.sandbox.file("app/.gitignore", "private/");
    bench.sandbox.file("app/private/list.txt", MARK);
    bench.sandbox.file("app/config.yaml", format!("size: 1\napi_key: sk-proj-{MARK}{MARK}"));
    let file = bench.sandbox.file(
        "loop.toml",
        r#"task = "Raise the size."
workspace = "app"
[[agents]]
name = "coder"
model = "scripted/coder"
tools = ["read_file", "edit_file", "run"]
[tools.run]
approval = true
[verifier]
command = "test -s .npmrc && grep -q 'size: 2' config.yaml"
[[scripts.coder.replies]]
unseen = "Wrote"
calls = [
  { tool = "read_file", args = { path = ".npmrc" } },
  { tool = "read_file", args = { path = "private/list.txt" } },
  { tool = "edit_file", args = { path = "config.yaml", old = "size: 1", new = "size: 2" } },
  { tool = "run", args = { command = "true" } },
]
[[scripts.coder.replies]]
say = "Done."
"#,
    );
    let run = bench.json(&["run", &file]);
    assert_eq!(run["status"], "waiting");
    assert_eq!(bench.json(&["answer", &id(&run), "yes"])["status"], "succeeded");
    assert!(!Value::from(bench.events(&run["id"])).to_string().contains(MARK));
    let kept = holders(&bench, MARK);
    assert!(kept.len() == 1 && kept[0].ends_with("workspace/config.yaml"), "{kept:?}");
    let preview = bench.json(&["fork", &id(&run), "--at", "1", "--dry-run"]);
    assert!(preview["caveats"].to_string().contains("changes to them: config.yaml"), "{preview}");
}

#[test]
fn the_ignore_files_of_parents_and_of_the_user_count_but_not_those_above_the_repository() {
    let bench = Bench::replying([]);
    bench.sandbox.file(".gitignore", "*");
    bench.sandbox.file(".config/git/ignore", "*.mine");
    bench.sandbox.file("repo/.git/HEAD", "");
    bench.sandbox.file("repo/.gitignore", "/app/customers.csv");
    bench.sandbox.file("repo/app/customers.csv", MARK);
    bench.sandbox.file("repo/app/notes.mine", MARK);
    bench.sandbox.file("repo/app/main.py", "in a repository");
    bench.sandbox.file("loose/main.py", "under a blanket");
    record_in(&bench, "repo/app", &["--", "true"]);
    record_in(&bench, "loose", &["--", "true"]);
    let counts = [MARK, "in a repository", "under a blanket"].map(|it| holders(&bench, it).len());
    assert_eq!(counts, [0, 1, 1]);
}

#[test]
fn deleting_a_run_removes_its_files_at_once_except_those_that_another_run_needs() {
    let bench = Bench::replying([]);
    bench.sandbox.file("app/common.txt", "of both runs");
    bench.sandbox.file("app/draft.txt", "of the first run");
    let first = record_in(&bench, "app", &["--", "true"]);
    bench.sandbox.file("app/draft.txt", "of the second run");
    let second = record_in(&bench, "app", &["--", "true"]);
    let fork = id(&bench.fork(&second, 0, &[]));

    bench.sandbox.text(&["delete", &first, &second]);
    assert_eq!(holders(&bench, "of the first run"), [""; 0]);
    let again =
        bench.fork(&fork, 0, &["--verify", "grep -q both common.txt && grep -q second draft.txt"]);
    assert_eq!(again["status"], "succeeded");

    bench.sandbox.text(&["delete", "--older-than", "0"]);
    for folder in ["workspaces", "work"] {
        assert_eq!(fs::read_dir(bench.sandbox.home().join(folder)).unwrap().count(), 0, "{folder}");
    }
}
