//! Claude Code and Codex themselves, run against the scripted server with a home of their own.

use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use loopscope_tests::{Asked, Say, ScriptedModel};
use serde_json::{Value, json};

use crate::sandbox::{Sandbox, needed};

const OFFLINE: &str = "LOOPSCOPE_TEST_IS_OFFLINE";

/// Runs `test` where there is no network but loopback. The calling test must be marked
/// `#[ignore = "needs LOOPSCOPE_TEST_AGENTS, network namespaces"]`, and do nothing else.
pub fn offline(test: impl FnOnce()) {
    if std::env::var_os(OFFLINE).is_some() {
        return test();
    }
    // The scripted server must share the namespace, so the whole test starts again inside it.
    let name = std::thread::current().name().unwrap().to_owned();
    let script = r#"PATH="$PATH:/usr/sbin:/sbin" ip link set lo up && exec "$@""#;
    let mut command = Command::new("timeout");
    command.args(["300", "unshare", "-Urn", "sh", "-c", script, "sh"]);
    command.arg(std::env::current_exe().unwrap());
    command.args([&name, "--exact", "--include-ignored", "--nocapture"]).env(OFFLINE, "1");
    let output = command.stdin(Stdio::null()).output().unwrap();
    let printed = printed(&output);
    assert!(output.status.success() && printed.contains("1 passed"), "{printed}");
}

pub fn printed(output: &Output) -> String {
    String::from_utf8_lossy(&[&output.stdout[..], &output.stderr[..]].concat()).into()
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Agent {
    Claude,
    Codex,
}

impl Agent {
    pub const BOTH: [Self; 2] = [Self::Claude, Self::Codex];

    pub fn program(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
        }
    }

    pub fn model(self) -> &'static str {
        match self {
            Self::Claude => "claude-sonnet-4-5",
            Self::Codex => "gpt-5.5",
        }
    }

    /// The arguments that let it run commands and edit its project.
    pub fn permissions(self) -> &'static [&'static str] {
        match self {
            Self::Claude => &["--allowedTools", "Bash,Edit,Write"],
            Self::Codex => &["-s", "workspace-write"],
        }
    }

    /// The command that does `task` with no terminal.
    pub fn headless(self, task: &str) -> Vec<&str> {
        let mode = if self == Self::Claude { "-p" } else { "exec" };
        [&[self.program(), mode, task, "--model", self.model()], self.permissions()].concat()
    }

    /// A reply that runs a shell command.
    pub fn shell(self, line: &str) -> Say {
        match self {
            Self::Claude => Say::call("Bash", json!({"command": line})),
            Self::Codex => Say::call("exec_command", json!({"cmd": line, "login": false})),
        }
    }

    /// A reply that reads a file, which Claude Code must do before it edits one.
    pub fn read(self, path: &Path) -> Say {
        match self {
            Self::Claude => Say::call("Read", json!({"file_path": path})),
            Self::Codex => self.shell(&format!("cat {}", path.display())),
        }
    }

    /// A reply that replaces one line of a file.
    pub fn edit(self, path: &Path, old: &str, new: &str) -> Say {
        match self {
            Self::Claude => {
                Say::call("Edit", json!({"file_path": path, "old_string": old, "new_string": new}))
            }
            Self::Codex => {
                self.patch(&format!("Update File: {}\n@@\n-{old}\n+{new}", path.display()))
            }
        }
    }

    /// A reply that makes a file of one line.
    pub fn create(self, path: &Path, line: &str) -> Say {
        match self {
            Self::Claude => {
                Say::call("Write", json!({"file_path": path, "content": format!("{line}\n")}))
            }
            Self::Codex => self.patch(&format!("Add File: {}\n+{line}", path.display())),
        }
    }

    fn patch(self, change: &str) -> Say {
        self.shell(&format!(
            "apply_patch <<'EOF'\n*** Begin Patch\n*** {change}\n*** End Patch\nEOF"
        ))
    }
}

/// How many tools' results a request holds, which tells a script how far the agent has come.
pub fn results_in(asked: &Asked) -> usize {
    let blocks = |message: &Value| message["content"].as_array().cloned().unwrap_or_default();
    let items = asked.messages().iter().flat_map(blocks).chain(asked.messages().iter().cloned());
    let is_result = |kind: &str| kind == "tool_result" || kind.ends_with("_call_output");
    items.filter(|it| it["role"] == "tool" || it["type"].as_str().is_some_and(is_result)).count()
}

/// A user's machine: both agents set up for a scripted server, and a project under git.
pub struct Machine {
    /// Its folder is the user's home.
    pub sandbox: Sandbox,
    pub model: ScriptedModel,
}

impl Machine {
    /// The project's one commit holds `files`. The script is given the project's path.
    pub fn new(
        files: &[(&str, &str)],
        script: impl Fn(&Asked, &Path) -> Say + Send + Sync + 'static,
    ) -> Self {
        assert!(std::env::var_os(OFFLINE).is_some(), "agents run only inside `offline`");
        let sandbox = Sandbox::new();
        let project = sandbox.path().join("project");
        std::fs::create_dir(&project).unwrap();
        let model = ScriptedModel::start(move |asked| {
            // At a terminal, each agent also asks for a title for its session.
            let has_no_tools = asked.body["tools"].as_array().is_some_and(Vec::is_empty);
            match has_no_tools || asked.body["text"]["format"].is_object() {
                true => Say::text(r#"{"title": "A sum"}"#),
                false => script(asked, &project),
            }
        });
        sandbox.file(".codex/config.toml", codex_config(model.url()));
        for (name, content) in files {
            sandbox.file(&format!("project/{name}"), content);
        }
        let machine = Self { sandbox, model };
        machine.succeed(&["git", "init", "-q"]);
        machine.commit();
        machine
    }

    pub fn project(&self) -> PathBuf {
        self.sandbox.path().join("project")
    }

    pub fn commit(&self) {
        self.succeed(&["git", "add", "-A"]);
        let identity = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com"];
        self.succeed(&[&identity[..], &["commit", "-q", "--allow-empty", "-m", "Work"]].concat());
    }

    /// A command in the project. `claude`, `codex` and `loopscope` are on its path.
    pub fn command(&self, words: &[&str]) -> Command {
        let agents = Path::new(&needed("LOOPSCOPE_TEST_AGENTS")).join("node_modules/.bin");
        let product = Path::new(env!("CARGO_BIN_EXE_loopscope")).parent().unwrap().to_owned();
        let inherited = std::env::var_os("PATH").unwrap();
        let path = [agents, product].into_iter().chain(std::env::split_paths(&inherited));
        let mut command = Command::new(words[0]);
        command.args(&words[1..]).current_dir(self.project()).stdin(Stdio::null());
        command.env_clear().env("PATH", std::env::join_paths(path).unwrap());
        command.env("HOME", self.sandbox.path()).env("LOOPSCOPE_HOME", self.sandbox.home());
        command.env("LOOPSCOPE_OTLP_PORT", "0").envs(self.model.env());
        command.env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
        command
    }

    /// The standard output of a command that must succeed.
    pub fn succeed(&self, words: &[&str]) -> String {
        let output = self.command(words).output().unwrap();
        assert!(output.status.success(), "{words:?}: {}", printed(&output));
        String::from_utf8(output.stdout).unwrap()
    }

    /// What `loopscope --json` prints with `args`.
    pub fn json(&self, args: &[&str]) -> Value {
        serde_json::from_str(&self.succeed(&[&["loopscope", "--json"], args].concat())).unwrap()
    }

    /// The logs of the agent's sessions.
    pub fn logs(&self, agent: Agent) -> Vec<PathBuf> {
        let folder = if agent == Agent::Claude { ".claude/projects" } else { ".codex/sessions" };
        let mut logs = files_in(&self.sandbox.path().join(folder));
        logs.retain(|path| path.extension().is_some_and(|it| it == "jsonl"));
        logs
    }

    /// Imports the agent's only log, and gives its run's summary.
    pub fn import(&self, agent: Agent) -> Value {
        let [log] = &self.logs(agent)[..] else { panic!("{:?}", self.logs(agent)) };
        let mut report = self.json(&["import", log.to_str().unwrap()]);
        assert_eq!(report["problems"], json!([]));
        report["runs"][0].take()
    }
}

/// Every file under `folder`, in order.
pub fn files_in(folder: &Path) -> Vec<PathBuf> {
    let children = std::fs::read_dir(folder).into_iter().flatten().map(|it| it.unwrap().path());
    let mut files: Vec<_> =
        children.flat_map(|it| if it.is_dir() { files_in(&it) } else { vec![it] }).collect();
    files.sort();
    files
}

fn codex_config(url: &str) -> String {
    format!(
        r#"model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
otel = {{ exporter = "none", metrics_exporter = "none" }}
features = {{ plugins = false, apps = false }}

[model_providers.scripted]
name = "scripted"
base_url = "{url}/v1"
env_key = "OPENAI_API_KEY"
wire_api = "responses"
"#
    )
}

#[test]
#[ignore = "needs LOOPSCOPE_TEST_AGENTS, network namespaces"]
fn todays_logs_import_with_the_calls_and_tokens_that_the_server_counted() {
    offline(|| {
        for agent in Agent::BOTH {
            let machine =
                Machine::new(&[("a.txt", "one\n")], move |asked, project| {
                    match results_in(asked) {
                        0 => agent.read(&project.join("a.txt")),
                        1 => agent.edit(&project.join("a.txt"), "one", "two"),
                        2 => agent.create(&project.join("b.txt"), "three"),
                        3 => agent.shell("grep one a.txt b.txt no-such-file"),
                        _ => Say::text("Done."),
                    }
                });
            machine.succeed(&agent.headless("Count on."));
            assert_eq!(machine.succeed(&["cat", "a.txt", "b.txt"]), "two\nthree\n");

            let (run, calls) = (machine.import(agent), machine.model.asked().len());
            assert_eq!(calls, 5, "{agent:?}");
            let counts = ["model_calls", "tool_calls", "input_tokens", "output_tokens"];
            assert_eq!(
                counts.map(|count| run[count].clone()),
                [calls, calls - 1, 100 * calls, 10 * calls].map(Value::from),
                "{run}"
            );
        }
    });
}
