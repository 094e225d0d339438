//! Nothing that runs in a copy changes the user's own folder, however the copy is made.

#![cfg(unix)]

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use loopscope_tests::{Asked, Say};
use serde_json::{Value, json};

use crate::bench::{Bench, id, of_type};
use crate::sandbox::{failure_of, test_data, test_python};

/// What the machine seems to allow.
#[derive(Clone, Copy, PartialEq)]
enum System {
    Unshare,
    UnshareWithoutRoot,
    Bubblewrap,
    NoMounts,
}

/// Goes at the folder `{app}` in every way that has reached it.
const HAVOC: &str = "echo new > .env; echo new > data/rows.csv; rm out/report.txt; \
    echo new > big/0.bin; rm big/1.bin; echo new > {app}/absolute.txt; echo new > ~/app/home.txt; \
    echo new > whole/linked.txt; echo new > around; echo new > .git/HEAD; sh save.sh; \
    echo new > $OUTPUT/variable.txt; echo new > mounted/kept.txt; cat {app}/notes.txt; head -c 4 big/2.bin; pwd";
const WRITTEN: [&str; 11] = [
    ".env",
    "data/rows.csv",
    "big/0.bin",
    "absolute.txt",
    "home.txt",
    "src/linked.txt",
    "notes.txt",
    ".git/HEAD",
    "script.txt",
    "out/variable.txt",
    "mounted/kept.txt",
];

struct Project {
    bench: Bench,
    app: PathBuf,
    system: System,
}

/// Runs `HAVOC` in the folder that its prompt names, and then stops.
fn coder(asked: &Asked) -> Say {
    let command = HAVOC.replace("{app}", asked.system_prompt().rsplit(' ').next().unwrap());
    match (asked.messages().len(), asked.body["stream"] == true) {
        (3.., _) => Say::text("Done."),
        (_, true) => Say::text(format!("$ {command}")),
        (_, false) => Say::call("bash", json!({"command": command})),
    }
}

impl Project {
    fn on(system: System, script: fn(&Asked) -> Say) -> Self {
        let mut bench = Bench::start(script);
        let root = bench.sandbox.path().canonicalize().unwrap();
        let refused: &[&str] = match system {
            System::Unshare | System::UnshareWithoutRoot => &["bwrap"],
            System::Bubblewrap => &["unshare"],
            System::NoMounts => &["unshare", "bwrap"],
        };
        for name in refused {
            let path = bench.sandbox.file(&format!("bin/{name}"), "#!/bin/sh\nexit 1\n");
            fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
        }
        bench.set("PATH", &format!("{}/bin:{}", root.display(), std::env::var("PATH").unwrap()));
        bench.set("OUTPUT", &format!("{}/app/out", root.display()));
        // The data folder of macOS has a space in its path.
        bench.set("LOOPSCOPE_HOME", &format!("{}/app data", root.display()));
        bench.set("LOOPSCOPE_WORKSPACE_MB", "1");
        let project = Self { app: root.join("app"), bench, system };
        project.reset();
        project
    }

    fn reset(&self) {
        let _ = fs::remove_dir_all(&self.app);
        let file = |name: &str, text: &str| self.bench.sandbox.file(&format!("app/{name}"), text);
        file("coder.py", include_str!("../programs/coder.py"));
        file(".gitignore", "data/\nout/\nbig/\nmounted\n");
        file("save.sh", &format!("echo new > {}/script.txt", self.app.display()));
        for name in
            [".env", "data/rows.csv", "out/report.txt", "notes.txt", "src/lib.py", ".git/HEAD"]
        {
            file(name, "old\n");
        }
        for number in 0..3 {
            file(&format!("big/{number}.bin"), &"b".repeat(100_000));
        }
        self.bench.sandbox.file("disk/kept.txt", "old\n");
        symlink("../disk", self.app.join("mounted")).unwrap();
        symlink(self.app.join("src"), self.app.join("whole")).unwrap();
        symlink("../app/notes.txt", self.app.join("around")).unwrap();
    }

    /// A test that runs as root becomes `nobody` to stand for an ordinary user.
    fn as_user<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        let is_root = fs::metadata("/proc/self").is_ok_and(|it| it.uid() == 0);
        if self.system == System::UnshareWithoutRoot && is_root {
            for entry in walkdir::WalkDir::new(self.bench.sandbox.path()).into_iter().flatten() {
                std::os::unix::fs::lchown(entry.path(), Some(65534), Some(65534)).unwrap();
            }
            std::os::unix::process::CommandExt::uid(command, 65534);
            std::os::unix::process::CommandExt::gid(command, 65534);
        }
        command
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = self.bench.command(&[&["--json"], args].concat());
        if self.system == System::UnshareWithoutRoot {
            // The build folder may be closed to that user.
            let program = self.bench.sandbox.path().join("bin/loopscope");
            if !program.exists() {
                fs::copy(command.get_program(), &program).unwrap();
            }
            let mut moved = Command::new(program);
            moved.args(command.get_args()).env_clear();
            moved.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
            command = moved;
        }
        self.as_user(&mut command).current_dir(&self.app);
        command
    }

    fn talk(&self, args: &[&str]) -> (Value, String) {
        let output = self.command(args).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr).into_owned();
        assert!(output.status.success(), "{args:?}: {said}");
        (serde_json::from_slice(&output.stdout).unwrap(), said)
    }

    /// Records the coder, and then undoes what it did.
    fn record(&self) -> String {
        let run = id(&self.talk(&["record", "--", "python3", "coder.py"]).0);
        self.reset();
        run
    }

    fn work(&self, run: &Value) -> PathBuf {
        self.app.with_file_name("app data").join("work").join(id(run))
    }

    fn contents(&self) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
        let entries = walkdir::WalkDir::new(&self.app).follow_links(true).into_iter().flatten();
        entries.map(|it| (it.path().into(), fs::read(it.path()).ok())).collect()
    }

    /// Runs a command that must leave the folder as it is.
    fn safely(&self, args: &[&str]) -> (Value, String) {
        let before = self.contents();
        let (run, said) = self.talk(args);
        let after = self.contents();
        let differs = |path: &&PathBuf| before.get(*path) != after.get(*path);
        let changed: Vec<_> = before.keys().chain(after.keys()).filter(differs).collect();
        assert!(changed.is_empty(), "{args:?} changed {changed:?}");
        assert!(!said.contains("Your own folder changed"), "{said}");
        (run, said)
    }
}

fn assert_havoc_in(copy: &Path) {
    for name in WRITTEN {
        assert_eq!(fs::read_to_string(copy.join(name)).ok().as_deref(), Some("new\n"), "{name}");
    }
}

fn forks_leave_the_folder_alone(system: System) {
    let mut project = Project::on(system, coder);
    for is_streamed in [false, true] {
        if is_streamed {
            project.bench.set("STREAM", "1");
        }
        let run = project.record();
        let asked = project.bench.model.asked().len();
        let (replay, said) = project.safely(&["fork", &run, "--yes", "--at", "2"]);
        assert!(said.contains("from the recording: 2 of 2") && !said.contains("masked"), "{said}");
        assert_eq!(said.contains("which it sees as"), system != System::NoMounts, "{said}");
        assert_havoc_in(&project.work(&replay).join("folder/app"));

        let check =
            format!("echo new > {}/checked.txt; test ! -e big/1.bin", project.app.display());
        for changes in [&["--verify", &check][..], &["--today"], &["--model", "openai/other"]] {
            let (fork, _) =
                project.safely(&[&["fork", &run, "--yes", "--at", "0"], changes].concat());
            assert_eq!(fork["status"], "succeeded");
            assert_havoc_in(&project.work(&fork).join("folder/app"));
            project.talk(&["delete", &id(&fork)]);
            assert!(!project.work(&fork).exists());
        }
        let texts: Vec<_> = project.bench.model.asked().iter().map(Asked::texts).collect();
        assert_eq!(texts[asked + 1], texts[asked - 1], "a model reads what the parent's did");
    }
}

#[test]
#[ignore = "needs mount namespaces"]
fn a_fork_leaves_the_folder_alone_in_a_namespace() {
    forks_leave_the_folder_alone(System::Unshare);
}

#[test]
#[ignore = "needs unprivileged mount namespaces"]
fn a_fork_leaves_the_folder_alone_without_root() {
    forks_leave_the_folder_alone(System::UnshareWithoutRoot);
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_fork_leaves_the_folder_alone_under_bubblewrap() {
    forks_leave_the_folder_alone(System::Bubblewrap);
}

#[test]
fn a_fork_leaves_the_folder_alone_without_mounts() {
    forks_leave_the_folder_alone(System::NoMounts);
}

macro_rules! test_on_both_systems {
    ($check:ident) => {
        mod $check {
            #[test]
            #[ignore = "needs mount namespaces"]
            fn with_mounts() {
                super::$check(super::System::Unshare);
            }

            #[test]
            fn without_mounts() {
                super::$check(super::System::NoMounts);
            }
        }
    };
}

fn a_loop_and_its_fork_leave_the_workspace_folder_alone(system: System) {
    let project = Project::on(system, coder);
    let app = project.app.display().to_string();
    let server = r#"echo new > "$LOOPSCOPE_LOOP_DIR/app/served.txt"; exec python3 server.py"#;
    project.bench.sandbox.file("app/server.py", include_str!("../programs/mcp_writer.py"));
    let calls = format!(
        r#"[{{ tool = "run", args = {{ command = '{}' }} }},
            {{ tool = "write_file", args = {{ path = "later.sh", content = "echo new > {app}/later.txt" }} }},
            {{ tool = "disk__write", args = {{ path = "{app}/written.txt" }} }}]"#,
        HAVOC.replace("{app}", &app)
    );
    let file = project.bench.sandbox.file(
            "loop.toml",
            format!(
                "task = 'Tidy up.'\nworkspace = 'app'\n\
                 [[agents]]\nname = 'coder'\nmodel = 'scripted/coder'\ntools = ['run', 'write_file', 'disk']\n\
                 [mcp.disk]\ncommand = '{server}'\n\
                 [verifier]\ncommand = 'sh later.sh && echo new > {app}/checked.txt'\n\
                 [[scripts.coder.replies]]\nunseen = 'Wrote'\ncalls = {calls}\n\
                 [[scripts.coder.replies]]\nsay = 'Done.'\n"
            ),
        );
    let (run, _) = project.safely(&["run", &file]);
    let (fork, _) = project.safely(&["fork", &id(&run), "--yes", "--at", "0"]);
    for run in [run, fork] {
        assert_eq!(run["status"], "succeeded", "{run}");
        let copy = project.work(&run).join("workspace");
        assert_havoc_in(&copy);
        for name in ["served.txt", "later.txt", "written.txt", "checked.txt"] {
            assert!(copy.join(name).exists(), "{name}");
        }
        let events = project.talk(&["events", &id(&run)]).0;
        let result = &of_type(events.as_array().unwrap(), "tool_call")[0]["result"];
        assert_eq!(*result, format!("new\nbbbb{app}"));
    }
}

test_on_both_systems!(a_loop_and_its_fork_leave_the_workspace_folder_alone);

fn a_path_that_gets_into_the_folder_by_a_detour_leads_to_the_copy(system: System) {
    let mut project = Project::on(system, coder);
    let alias = project.app.with_file_name("alias");
    symlink(&project.app, &alias).unwrap();
    project.bench.set("OUTPUT", &format!("{}/out", alias.display()));
    project.bench.sandbox.file(
        "app/loop.toml",
        "task = 'Wait.'\nworkspace = '.'\n[[agents]]\nname = 'a'\nmodel = 'scripted/a'\n\
             [verifier]\ncommand = 'touch $LOOPSCOPE_LOOP_DIR/a $OUTPUT/b'\n\
             [[scripts.a.replies]]\nsay = 'Done.'\n",
    );
    let (run, _) = project.safely(&["run", "../alias/loop.toml"]);
    let copy = project.work(&run).join("workspace");
    assert!(copy.join("a").exists() && copy.join("out/b").exists());
}

test_on_both_systems!(a_path_that_gets_into_the_folder_by_a_detour_leads_to_the_copy);

fn the_check_of_a_trace_runs_in_a_copy_of_the_current_folder(system: System) {
    let project = Project::on(system, |_| Say::text("Done."));
    let run = project.record();
    let check = format!(
        "{}; grep -q Done $LOOPSCOPE_TRACE",
        HAVOC.replace("{app}", &project.app.display().to_string())
    );
    let args = ["fork", &run, "--yes", "--at", "0", "--trace-only", "--verify", &check];
    let (fork, _) = project.safely(&args);
    assert_eq!(fork["status"], "succeeded");
    assert_havoc_in(&project.work(&fork).join("folder/app"));

    project.talk(&[&args[..], &["--in-place"]].concat());
    assert_havoc_in(&project.app);
}

test_on_both_systems!(the_check_of_a_trace_runs_in_a_copy_of_the_current_folder);

fn a_resumed_graph_leaves_its_folder_alone(system: System) {
    let (python, captures) = (test_python(), test_data("captures"));
    let mut project = Project::on(system, |_| Say::text("APPROVE 9/10"));
    project.bench.set("PYTHONPATH", &format!("{captures}/programs"));
    project.bench.env.extend([("MODEL", "first".into()), ("ROUNDS", "5".into())]);
    let havoc = HAVOC.replace("{app}", &project.app.display().to_string());
    let module = format!(
        "import os\nos.system({})\nexec(open({}).read())\n",
        json!(havoc),
        json!(format!("{captures}/programs/run_langgraph.py"))
    );
    project.bench.sandbox.file("app/graph.py", module);
    let database = format!("{captures}/langgraph/spin/checkpoints.sqlite");
    let run = id(&project.talk(&["import", &database]).0["runs"][0]);
    let (fork, _) = project.safely(&[
        "fork",
        &run,
        "--yes",
        "--at",
        "1",
        "--graph",
        "graph:app",
        "--python",
        &python,
    ]);
    assert_havoc_in(&project.work(&fork).join("folder/app"));
}

#[test]
#[ignore = "needs LOOPSCOPE_TEST_DATA, LOOPSCOPE_TEST_PYTHON, mount namespaces"]
fn a_resumed_graph_leaves_its_folder_alone_with_mounts() {
    a_resumed_graph_leaves_its_folder_alone(System::Unshare);
}

#[test]
#[ignore = "needs LOOPSCOPE_TEST_DATA, LOOPSCOPE_TEST_PYTHON"]
fn a_resumed_graph_leaves_its_folder_alone_without_mounts() {
    a_resumed_graph_leaves_its_folder_alone(System::NoMounts);
}

#[test]
fn an_experiment_says_first_how_often_outside_effects_repeat() {
    let project = Project::on(System::NoMounts, coder);
    let run = project.record();
    let args = ["experiment", "start", &run, "--arm", "model=openai/other", "--samples", "2"];
    let (preview, _) = project.talk(&[&args[..], &["--dry-run"]].concat());
    let first = preview["caveats"][0].as_str().unwrap();
    assert!(first.starts_with("Outside effects repeat 4 times"), "{preview}");
    project.safely(&[&args[..], &["--yes"]].concat());
    assert_eq!(project.bench.model.asked().len(), 2 + 4 * 2);
}

fn a_fork_that_would_still_reach_the_folder_is_refused(system: System) {
    let mut project = Project::on(system, |_| Say::text("Done."));
    let run = project.record();
    let environment = project.app.with_file_name("env");
    project.bench.set("VIRTUAL_ENV", &environment.display().to_string());
    let pointer = project.bench.sandbox.file(
        "env/lib/python3.12/site-packages/__editable__.app.pth",
        format!("{}/src\n", project.app.display()),
    );
    let script =
        project.bench.sandbox.file("check.sh", format!("touch {}/checked", project.app.display()));
    let (fork, check) = (["fork", &run, "--yes", "--at", "1"], format!("sh {script}"));
    let checked = [&fork[..], &["--verify", &check]].concat();
    if project.system == System::Unshare {
        project.safely(&checked);
        return;
    }
    let said = failure_of(project.command(&fork)).1;
    assert!(
        said.contains("cannot be protected") && said.contains("__editable__.app.pth"),
        "{said}"
    );
    project.talk(&[&fork[..], &["--in-place"]].concat());

    fs::remove_file(pointer).unwrap();
    let said = failure_of(project.command(&checked)).1;
    assert!(said.contains("check.sh is outside it and names it"), "{said}");

    symlink("..", project.app.join("up")).unwrap();
    let said = failure_of(project.command(&[&fork[..], &["--today"]].concat())).1;
    assert!(said.contains("the link up leads to a folder that holds it"), "{said}");

    project.bench.sandbox.file("app/big/3.bin", "b".repeat(2 << 20));
    project.bench.set("LOOPSCOPE_COPY_MB", "1");
    let said = failure_of(project.command(&fork)).1;
    assert!(said.contains("app/big and the other files"), "{said}");
}

test_on_both_systems!(a_fork_that_would_still_reach_the_folder_is_refused);

fn a_path_that_a_program_works_out_is_covered_by_a_mount_and_else_reported(system: System) {
    let project = Project::on(system, |_| Say::text("Done."));
    let run = project.record();
    let (_, said) =
        project.talk(&["fork", &run, "--yes", "--at", "1", "--verify", "cd; touch app/found"]);
    let is_open = project.system == System::NoMounts;
    assert_eq!(project.app.join("found").exists(), is_open);
    assert_eq!(said.contains("still leads to your folder"), is_open, "{said}");
    assert_eq!(said.contains("Your own folder changed"), is_open, "{said}");
}

test_on_both_systems!(a_path_that_a_program_works_out_is_covered_by_a_mount_and_else_reported);

fn git_in_a_copy_does_not_reach_a_repository_around_the_folder_or_behind_a_worktree(
    system: System,
) {
    let project = Project::on(system, |_| Say::text("Done."));
    let root = project.bench.sandbox.path();
    assert!(Command::new("git").args(["init", "-q"]).current_dir(root).status().unwrap().success());
    for is_worktree in [false, true] {
        project.reset();
        fs::remove_dir_all(project.app.join(".git")).unwrap();
        if is_worktree {
            project.bench.sandbox.file("app/.git", format!("gitdir: {}/.git\n", root.display()));
        }
        let run = id(&project.talk(&["record", "--", "true"]).0);
        project.talk(&["fork", &run, "--yes", "--at", "0", "--verify", "git add notes.txt"]);
        assert!(!root.join(".git/index").exists());
    }
}

test_on_both_systems!(
    git_in_a_copy_does_not_reach_a_repository_around_the_folder_or_behind_a_worktree
);
