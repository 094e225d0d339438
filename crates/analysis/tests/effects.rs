//! What each kind of tool call is read as.

use loopscope_analysis::{PriceBook, Settings, ToolKind};
use loopscope_trace::effect::{Change, Effect};
use serde_json::{Value, json};

use crate::common::*;

/// The last call's effects in short, with `!` where the call failed.
fn described(run: &Run) -> String {
    let reading = run.analysis.reading(run.events.len() - 1).unwrap();
    let took = |took| match took {
        Some(true) => "",
        Some(false) => " rejected",
        None => " maybe",
    };
    let effects = reading.effects.iter().map(|effect| match effect {
        Effect::Read(read) if read.empty => "read nothing".to_owned(),
        Effect::Read(read) => format!("read {}", read.paths.join(" ")).trim().to_owned(),
        Effect::Edit(edit) => {
            let change = serde_json::to_value(&edit.change).unwrap()["type"].take();
            format!(
                "{} {}{}",
                change.as_str().unwrap(),
                edit.path.as_deref().unwrap_or("?"),
                took(edit.took)
            )
        }
        Effect::Check(check) => format!("{:?} {:?} {}", check.check, check.scope, check.summary()),
        Effect::Act(act) => format!("act {}{}", act.what, took(act.took)),
        other => format!("{other:?}"),
    });
    effects.collect::<Vec<_>>().join("; ") + if reading.failed { " !" } else { "" }
}

fn read(calls: impl IntoIterator<Item = Value>) -> String {
    described(&run([json!({"type": "run", "environment": {"cwd": "/app"}})]
        .into_iter()
        .chain(calls)))
}

#[test]
fn shell_commands() {
    for (command, effects) in [
        ("cat a.py", "read a.py"),
        ("cd src && grep -n 'a > b' ../b.py | head -5", "read b.py"),
        ("echo 'rm -rf tests; pytest' # rm x", "Unknown"),
        ("cat test_a.py | wc -l", "read test_a.py"),
        ("npm install react@latest", "act npm install"),
        ("sed -i.bak -e 's/a/b/' /app/a.py b.py", "script a.py; script b.py"),
        ("find . -name '*.py' | xargs sed -i 's/a/b/'", "unknown ?; read "),
        ("cat <<'E' > new.py\nrm old.py\nE\nchmod +x new.py", "write new.py"),
        ("cat > a.txt <<E\n$HOME\nE", "output a.txt"),
        ("echo done | tee -a log.txt", "output log.txt"),
        ("(cd sub && rm x.py) && mv y.py z.py", "delete sub/x.py; copy z.py; delete y.py"),
        ("git add -A && git commit -m 'Fix tests' && git push", "act git commit; act git push"),
        ("git checkout -- a.py", "restore a.py"),
        ("git -C sub status", "read"),
        ("patch -p1 <<'E'\n--- a/a.py\n+++ b/a.py\n@@ -1 +1 @@\n-x\n+y\nE", "replace a.py"),
        (
            "bash -lc 'uv run python -m pytest -q -k fast tests/a.py'",
            r#"Tests ["-k fast", "tests/a.py"] passed"#,
        ),
        ("sed -i 's/a/b/' a.py && cargo clippy", "script a.py; Lint [] passed"),
        ("npm run test:unit", r#"Tests ["test:unit"] passed"#),
        ("npx tsc --noEmit", "Types [] passed"),
        ("pytest --collect-only", "read"),
        ("uv run pytest --markers", "read"),
        ("go test -list . ./...", "read"),
        ("tsc --showConfig", "read"),
        ("ruff format src", "unknown src"),
        ("npx prettier a.ts", "read"),
        ("npx prettier --write a.ts", "unknown a.ts"),
        ("gofmt -l .", "Lint [] passed"),
        ("gofmt -l -w main.go", "unknown main.go"),
        ("yapf -ir src", "unknown src"),
        ("curl -X POST localhost/orders", "act curl"),
        ("sleep 5", "Wait"),
        ("frobnicate --all", "Unknown"),
        ("echo 'unclosed", "Unknown"),
        ("echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT && git add -A && git diff --cached", "Finish"),
    ] {
        assert_eq!(read([sh(command, 0, "text\n")]), effects.trim(), "{command}");
    }
}

#[test]
fn a_here_document_is_written_as_it_stands() {
    let run = run([sh("cat <<'E' > a.py\n\n    indented $x\n\\n\nE", 0, "")]);
    let edit = run.analysis.reading(0).unwrap().edits().next().unwrap().clone();
    assert_eq!(edit.change, Change::Write { content: "\n    indented $x\n\\n\n".into() });
}

#[test]
fn a_formatter_that_changes_nothing_makes_no_edit() {
    assert_eq!(read([sh("ruff format a.py", 0, "1 file left unchanged\n")]), "read");
    assert_eq!(read([sh("black .", 0, "All done!\n12 files left unchanged.\n")]), "read");
    assert_eq!(
        read([sh("ruff format src", 0, "1 file reformatted, 2 files left unchanged\n")]),
        "unknown src"
    );
    let fixed = "Found 1 error (1 fixed, 0 remaining).\n1 file left unchanged\n";
    assert!(
        read([sh("ruff check --fix a.py && ruff format a.py", 0, fixed)])
            .starts_with("unknown a.py")
    );
}

#[test]
fn a_search_without_a_match_is_no_failure() {
    assert_eq!(read([sh("grep x a.py", 1, "")]), "read nothing");
    assert_eq!(read([sh("cat a.py | grep x", 1, "")]), "read nothing");
    assert_eq!(read([failure("Bash", json!({"command": "rg x"}), "Exit code 1")]), "read nothing");
    assert_eq!(read([sh("diff a b", 1, "1c1\n< x\n> y\n")]), "read");
    assert_eq!(
        read([sh("grep x b.py", 2, "grep: b.py: No such file or directory\n")]),
        "read b.py !"
    );
}

#[test]
fn a_rejected_edit_is_a_failure_whatever_its_status() {
    let replace = json!({"command": "str_replace", "path": "a.py", "old_str": "x", "new_str": "y"});
    let by_lines = json!({"start_line": 1, "end_line": 2, "replacement_text": "x"});
    let refusal = "Your proposed edit has introduced new syntax error(s).\n(Open file: /app/a.py)\n(Current directory: /app)\nbash-$";
    assert_eq!(
        read([tool("str_replace_editor", replace, "No replacement was performed.")]),
        "replace a.py rejected !"
    );
    assert_eq!(read([tool("edit", by_lines, refusal)]), "lines a.py rejected !");
    assert_eq!(
        read([sh("sed -i 's/(/' a.py; true", 0, "sed: -e expression #1: unterminated\n")]),
        "script a.py rejected !"
    );
    assert_eq!(
        read([sh("echo x > a.py && python a.py", 1, "NameError: x\n")]),
        "write a.py; Unknown !"
    );
}

#[test]
fn each_agents_tools() {
    let patch = "*** Begin Patch\n*** Add File: b.py\n+x\n*** Update File: a.py\n@@\n-x\n+y\n*** Delete File: c.py\n*** End Patch";
    for (name, args, effects) in [
        ("Read", json!({"file_path": "/app/a.py"}), "read a.py"),
        ("Write", json!({"file_path": "/app/a.py", "content": "x"}), "write a.py"),
        (
            "MultiEdit",
            json!({"file_path": "/app/a.py", "edits": [{"old_string": "a", "new_string": "b"}]}),
            "replace a.py",
        ),
        ("TodoWrite", json!({"todos": []}), "Note"),
        ("Task", json!({"prompt": "Run the tests"}), "Unknown"),
        ("apply_patch", json!(patch), "write b.py; replace a.py; delete c.py"),
        (
            "shell",
            json!({"command": ["bash", "-lc", "rm a.py"], "workdir": "/app/src"}),
            "delete src/a.py",
        ),
        (
            "shell",
            json!({"command": ["apply_patch", patch]}),
            "write b.py; replace a.py; delete c.py",
        ),
        ("exec_command", json!({"cmd": "ls"}), "read"),
        ("run_shell_command", json!({"command": "touch a"}), "append a"),
        (
            "replace",
            json!({"file_path": "a.py", "old_string": "a", "new_string": "b"}),
            "replace a.py",
        ),
        ("str_replace_editor", json!({"command": "view", "path": "/app/a.py"}), "read a.py"),
        (
            "file_editor",
            json!({"command": "insert", "path": "a.py", "insert_line": 2, "new_str": "x"}),
            "lines a.py",
        ),
        ("create", json!({"command": "create a.py"}), "write a.py"),
        ("edit", json!({"command": "edit 1:2\nx = (\nend_of_edit"}), "lines ?"),
        ("submit", json!({}), "Finish"),
        ("mcp__shop__get_order", json!({"id": 1}), "read"),
        ("refundPayment", json!({"id": 1}), "act refundPayment"),
        ("transfer_to_human", json!({}), "HandOver"),
        ("final_result_Refund", json!({"amount": 5}), "Finish"),
        ("set_model_response", json!({"answer": 5}), "Finish"),
        ("exit_loop", json!({}), "Finish"),
        ("get_user_choice", json!({"options": ["a"]}), "HandOver"),
        ("visit_webpage", json!({"url": "https://example.com"}), "read"),
        ("robot", json!({"command": "rm a.py"}), "Unknown"),
    ] {
        assert_eq!(read([tool(name, args, "Fine.")]), effects, "{name}");
    }
}

#[test]
fn a_failing_check_is_read_alike_in_every_agents_frame() {
    let output = "FAILED t.py::test_a\n1 failed, 2 passed in 0.1s";
    let answers = [
        json!(output),
        json!(format!("Exit code 1\n{output}")),
        json!(format!(
            "Chunk ID: 1f\nWall time: 0.1 seconds\nProcess exited with code 1\nOutput:\n{output}"
        )),
        json!(format!("Output: {output}\nExit Code: 1\nProcess Group PGID: 7")),
        json!(format!("{output}\n[Command finished with exit code 1]")),
        json!({"stdout": output, "stderr": "", "exit_code": 1}),
        json!(json!({"output": output, "metadata": {"exit_code": 1}}).to_string()),
    ];
    let calls = answers.map(|answer| tool("bash", json!({"command": "pytest"}), answer));
    let run = run(calls.clone());
    for (index, call) in calls.into_iter().enumerate() {
        assert_eq!(read([call]), "Tests [] 1 failed, 2 passed !");
        assert_eq!(
            run.analysis.reading(index).unwrap().checks().next().unwrap().failing,
            ["t.py::test_a"]
        );
    }
    assert_eq!(run.analysis.totals(..).tool_errors, 7);
}

#[test]
fn code_mode_is_read_as_the_calls_in_its_script() {
    let script = r#"const patch = `*** Begin Patch
*** Update File: a.py
-x
+y
*** End Patch`;
await tools.apply_patch(patch); // tools.exec_command({cmd: "rm a.py"})
text(await tools.exec_command({cmd: "cargo test -p \"core\"", yield_time_ms: 1000}))"#;
    let result = json!({"chunk_id": "9a", "exit_code": 101, "output": "test result: FAILED. 4 passed; 1 failed; 0 ignored"});
    let answer = format!("Script completed\nWall time 2.0 seconds\nOutput:\n{result}");
    assert_eq!(
        read([tool("exec", json!(script), answer)]),
        r#"replace a.py; Tests ["-p core"] 1 failed, 4 passed !"#
    );
}

#[test]
fn a_check_in_the_background_has_its_result_when_it_is_asked_for() {
    let start =
        tool("Bash", json!({"command": "pytest"}), "Command running in background with ID: j1");
    let ask = |answer| tool("BashOutput", json!({"bash_id": "j1"}), answer);
    let running = ask("<status>running</status>");
    let done = ask(
        "<status>completed</status>\n<exit_code>0</exit_code>\n<stdout>\n5 passed in 9s\n</stdout>",
    );
    assert_eq!(read([start.clone()]), "Tests [] result unknown");
    assert_eq!(read([start.clone(), running.clone()]), "Wait");
    assert_eq!(read([start, running, done]), "Tests [] 5 passed; Wait");
}

#[test]
fn a_command_written_as_text_is_read_with_the_message_that_answers_it() {
    let reply = call("a", "Let me test.\n```bash\npytest -q\n```");
    let output = say("user", "<returncode>1</returncode>\n<output>\n1 failed in 0.2s\n</output>");
    assert_eq!(read([reply.clone(), output]), "Tests [] 1 failed !");
    assert!(run([reply, say("user", "1 failed, I think")]).analysis.reading(1).is_none());
}

#[test]
fn a_later_commands_failure_does_not_undo_an_edit() {
    let refusal = "rmdir: failed to remove 'tmp': Directory not empty";
    assert_eq!(read([sh("rm a.py b.py\nrmdir tmp", 1, refusal)]), "delete a.py; delete b.py !");
}

#[test]
fn a_run_of_skipped_tests_says_so() {
    let run = run([sh("pytest", 0, "platform linux\n===== 1 skipped in 0.01s =====")]);
    assert_eq!(run.analysis.reading(0).unwrap().error.as_deref(), Some("every test was skipped"));
}

#[test]
fn a_script_that_rewrites_a_known_file_is_an_edit() {
    let script =
        sh("cat > fix.py <<'E'\nwith open('src/a.py', 'w') as f:\n    f.write('x')\nE", 0, "");
    let calls = [sh("cat src/a.py", 0, "y\n"), script, sh("python fix.py", 0, "")];
    assert_eq!(read(calls), "unknown src/a.py maybe; Unknown");
}

#[test]
fn a_folder_lasts_only_in_a_shell_that_lasts() {
    let lasting = |command| tool("Bash", json!({"command": command}), "");
    assert_eq!(read(["cd src", "rm a.py"].map(lasting)), "delete src/a.py");
    assert_eq!(read([sh("cd src", 0, ""), sh("rm a.py", 0, "")]), "delete a.py");
}

#[test]
fn declared_effects_and_the_users_names_win() {
    let declared =
        json!({"effects": [{"kind": "check", "check": "tests", "result": "failed", "failed": 2}]});
    assert_eq!(read([with(tool("get_grade", json!({}), "C"), declared)]), "Tests [] 2 failed !");
    let tools = [("robot".into(), ToolKind::Shell), ("get_cash".into(), ToolKind::Send)].into();
    let named = |call| {
        described(&run_with(
            [call],
            &Settings { tools: Clone::clone(&tools), ..Settings::default() },
            &PriceBook::default(),
        ))
    };
    assert_eq!(named(tool("robot", json!({"command": "rm a.py"}), "")), "delete a.py");
    assert_eq!(named(tool("get_cash", json!({}), "ok")), "act get_cash");
}

#[test]
fn no_nesting_exhausts_the_stack() {
    let deep = format!("{}ls{}", "( ".repeat(20_000), " )".repeat(20_000));
    assert_eq!(read([sh(&deep, 0, "")]), "Unknown");
    let deep = format!("tools.exec_command({}1{})", "[".repeat(20_000), "]".repeat(20_000));
    assert_eq!(read([tool("exec", json!(deep), "")]), "Unknown");
}

#[test]
fn the_tools_of_more_coding_agents() {
    for (name, args, effects) in [
        (
            "edit",
            json!({"path": "a.py", "edits": [{"oldText": "a", "newText": "b"}]}),
            "replace a.py",
        ),
        (
            "patch",
            json!({"patchText": "*** Begin Patch\n*** Delete File: c.py\n*** End Patch"}),
            "delete c.py",
        ),
        ("run_commands", json!({"commands": ["rm a.py", "rm b.py"]}), "delete a.py; delete b.py"),
        (
            "read_files",
            json!({"files": [{"path": "/app/a.py"}, {"path": "b.py"}]}),
            "read a.py b.py",
        ),
        ("editor", json!({"path": "a.py", "new_text": "x"}), "write a.py"),
        ("editor", json!({"path": "a.py", "new_text": "x", "insert_line": 2}), "lines a.py"),
        (
            "search_and_replace",
            json!({"path": "a.py", "search": "a", "replace": "b"}),
            "replace a.py",
        ),
        ("Delete", json!({"path": "a.py"}), "delete a.py"),
        ("Delete", json!({"order": 7}), "act Delete"),
        ("update_todo_list", json!({}), "Note"),
        ("submit_and_exit", json!({}), "Finish"),
    ] {
        assert_eq!(read([tool(name, args, "Fine.")]), effects, "{name}");
    }
}

#[test]
fn search_blocks_are_replacements() {
    for diff in [
        "------- SEARCH\n  a\n=======\n  b\n+++++++ REPLACE",
        "<<<<<<< SEARCH\n:start_line:2\n-------\n  a\n=======\n  b\n>>>>>>> REPLACE\n",
    ] {
        let run = run([tool("apply_diff", json!({"path": "a.py", "diff": diff}), "Saved.")]);
        let edit = run.analysis.reading(0).unwrap().edits().next().unwrap().clone();
        let Change::Replace { replacements } = edit.change else { panic!("{edit:?}") };
        assert_eq!(
            Vec::from_iter(replacements.iter().map(|it| (&*it.old, &*it.new))),
            [("  a\n", "  b\n")]
        );
    }
}

#[test]
fn each_agents_way_of_giving_an_exit_code() {
    let ran = |answer: &str| read([tool("bash", json!({"command": "git push"}), answer)]);
    for answer in [
        "No.\n<shellId: 0 completed with exit code 1>",
        "No.\n<exited with exit code 1>",
        "No.\n\n(Command exited with code 1)",
        "[Command exited with code 1]\nNo.",
        "Command: git push\nDirectory: (root)\nOutput: No.\nError: (none)\nExit Code: 1\nSignal: (none)",
    ] {
        assert_eq!(ran(answer), "act git push rejected !", "{answer}");
    }
    assert_eq!(ran("Command executed.\nOutput:\nHm."), "act git push maybe");
    assert_eq!(ran("Command is still running in the user's terminal."), "act git push maybe");
}

#[test]
fn a_cd_does_not_last_where_each_command_has_a_fresh_shell() {
    let header = json!({"type": "run", "environment": {"cwd": "/app", "fresh_shells": true}});
    let calls = [
        tool("bash", json!({"command": "cd src"}), ""),
        tool("read", json!({"path": "a.py"}), "x"),
    ];
    assert_eq!(read(calls.clone()), "read src/a.py");
    assert_eq!(described(&run([header].into_iter().chain(calls))), "read a.py");
}
