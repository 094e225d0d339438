//! What a native fork says before it starts, and the files that it starts from. A script stands in
//! for the agent's program.
#![cfg(unix)]

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, failure_of, sample};

const RUN: &str = "11111111-2222-4333-8444-555555555555";

/// Imports a Claude Code log of these calls and their results, made in the folder `app`.
fn import(sandbox: &Sandbox, calls: &[(&str, Value, &str)]) {
    let mut messages = vec![json!({"role": "user", "content": "Mend it."})];
    for (number, (tool, input, result)) in calls.iter().enumerate() {
        let id = format!("call{number}");
        let call = json!({"type": "tool_use", "id": id, "name": tool, "input": input});
        messages.push(
            json!({"role": "assistant", "id": id, "model": "claude-haiku-4-5", "content": [call]}),
        );
        let result = json!({"type": "tool_result", "tool_use_id": id, "content": result});
        messages.push(json!({"role": "user", "content": [result]}));
    }
    let line = |(number, message): (usize, Value)| {
        json!({
            "type": message["role"], "message": message, "sessionId": RUN, "uuid": format!("u{number}"),
            "parentUuid": number.checked_sub(1).map(|it| format!("u{it}")),
            "cwd": sandbox.path().join("app"), "timestamp": format!("2020-01-01T00:00:{number:02}Z"),
        })
    };
    sandbox
        .text(&["import", &sandbox.trace("log.jsonl", messages.into_iter().enumerate().map(line))]);
}

fn edit(path: &str, old: &str, new: &str) -> (&'static str, Value, &'static str) {
    ("Edit", json!({"file_path": path, "old_string": old, "new_string": new}), "Updated.")
}

fn write(path: &str, content: &str) -> (&'static str, Value, &'static str) {
    ("Write", json!({"file_path": path, "content": content}), "File created successfully at: it")
}

fn fork(sandbox: &Sandbox, options: &[&str]) -> Command {
    let program = sandbox.file("bin/claude", "#!/bin/sh\n");
    std::fs::set_permissions(program, PermissionsExt::from_mode(0o755)).unwrap();
    let path = format!("{}/bin:{}", sandbox.path().display(), std::env::var("PATH").unwrap());
    let mut command = sandbox.command(&[&["fork", RUN, "--native"], options].concat());
    command.env("PATH", path);
    command
}

fn printed(mut command: Command) -> String {
    let output = command.output().unwrap();
    let printed = crate::real_agents::printed(&output);
    assert!(output.status.success(), "{printed}");
    printed
}

fn shell(sandbox: &Sandbox, line: &str) {
    let git = "git() { command git -c user.name=test -c user.email=test@example.com \"$@\"; }";
    let mut command = Command::new("sh");
    command.args(["-c", &format!("{git}; {line}")]).current_dir(sandbox.path());
    printed(command);
}

#[test]
fn a_project_or_a_program_that_is_not_there_is_an_error_that_says_what_to_do() {
    let sandbox = Sandbox::new();
    import(&sandbox, &[edit("a.py", "one", "two")]);
    let error = |options: &[&str]| {
        failure_of(fork(&sandbox, &[&["--at", "1", "--yes"], options].concat())).1
    };
    assert!(error(&[]).contains("/app on this machine; say where the project is (--folder)"));
    sandbox.file("other/b.py", "");
    assert!(
        error(&["--folder", "other"]).contains("none of the files that the session found there")
    );
    assert!(error(&["--folder", "."]).contains("holds your login to Claude Code"));
    sandbox.file("app/a.py", "two\n");
    assert!(error(&["--commit", "main"]).contains("git finds no commit `main`"));

    let mut command = fork(&sandbox, &["--at", "1", "--yes"]);
    command.env("PATH", "/nowhere");
    assert!(failure_of(command).1.contains("`claude` is not on the PATH"));
    let mut command = fork(&sandbox, &["--at", "1", "--yes"]);
    command.env("CLAUDE_CODE_USE_BEDROCK", "1");
    assert!(failure_of(command).1.contains("no price, limit or brake would hold"));
    let other = sandbox.failure(&["fork", &sample("checkout-spin.jsonl"), "--at", "1", "--native"]);
    assert!(other.1.contains("only a session of Claude Code or Codex"), "{other:?}");
}

#[test]
fn the_preview_lists_what_differs_and_what_cannot_be_known() {
    let sandbox = Sandbox::new();
    for (name, content) in
        [("a.py", "three\n"), ("b.py", "x\nnew\n"), ("c.py", "c\n"), ("d.py", "")]
    {
        sandbox.file(&format!("app/{name}"), content);
    }
    let bash = |command: &str, output| ("Bash", json!({"command": command}), output);
    let calls = [
        edit("a.py", "one", "two"),
        bash("sed -n 2,2p b.py", "old\n"),
        edit("a.py", "two", "three"),
        edit("c.py", "gone\n", ""),
        bash("git stash pop", ""),
        write("/etc/elsewhere.conf", "x"),
    ];
    import(&sandbox, &calls);
    let preview = printed(fork(&sandbox, &["--at", "2", "--dry-run"]));
    for sentence in [
        "from today's folder, with the log's later edits undone",
        "read or wrote: 1 of 3.",
        "the log cannot mend them: b.py.",
        "It cannot be known what these held then: c.py.",
        "cannot be undone: `git stash pop` in round 5.",
        "can change them for real: /etc/elsewhere.conf.",
        "are as they are today: d.py.",
        "(-- --allowedTools Bash,Edit,Write)",
    ] {
        assert!(preview.contains(sentence), "{sentence}\n{preview}");
    }
}

#[test]
fn a_commit_gives_the_files_and_the_log_writes_no_setting_and_through_no_link() {
    let sandbox = Sandbox::new();
    sandbox.file("outside/kept.txt", "kept\n");
    sandbox.file("app/a.py", "one\n");
    sandbox.file("app/removed.py", "then\n");
    sandbox.file("app/.gitignore", "ignored\n");
    shell(
        &sandbox,
        "cd app && ln -s ../outside link && git init -q && git add . && git commit -qm One",
    );
    shell(
        &sandbox,
        "cd app && echo mended >a.py && echo x >later.py && echo x >ignored && rm removed.py && git add -A && git commit -qm Two",
    );
    let calls = [
        edit("a.py", "one", "two"),
        write(".claude/settings.local.json", "{}"),
        write("link/kept.txt", "changed"),
        write("../outside/new.txt", "new"),
    ];
    import(&sandbox, &calls);
    let verify =
        "grep two a.py && grep then removed.py && test -f ignored -a ! -e later.py -a ! -e .claude";
    let printed =
        printed(fork(&sandbox, &["--at", "4", "--commit", "HEAD~", "--yes", "--verify", verify]));
    assert!(printed.contains("The check passed."), "{printed}");
    assert!(
        printed.contains("not taken back: .claude/settings.local.json, link/kept.txt."),
        "{printed}"
    );
    shell(
        &sandbox,
        "grep kept outside/kept.txt && test ! -e outside/new.txt && cd app && grep mended a.py && test -z \"$(git status --short)\"",
    );
}
