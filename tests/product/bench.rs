//! A sandbox with a scripted model behind it, for tests that execute runs.

use std::collections::BTreeMap;
use std::process::Command;
use std::time::Duration;

use loopscope_tests::{Asked, Say, ScriptedModel};
use serde_json::Value;

use crate::sandbox::{Sandbox, failure_of};

pub struct Bench {
    pub sandbox: Sandbox,
    pub model: ScriptedModel,
    pub env: BTreeMap<&'static str, String>,
}

impl Bench {
    pub fn start(script: impl Fn(&Asked) -> Say + Send + Sync + 'static) -> Self {
        Self::with(ScriptedModel::start(script))
    }

    pub fn replying(replies: impl IntoIterator<Item = Say>) -> Self {
        Self::with(ScriptedModel::replying(replies))
    }

    fn with(model: ScriptedModel) -> Self {
        Self { sandbox: Sandbox::new(), env: model.env().into(), model }
    }

    pub fn set(&mut self, name: &'static str, value: &str) {
        self.env.insert(name, value.into());
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.sandbox.command(args);
        command.envs(&self.env);
        command
    }

    /// What a command that must succeed prints with `--json`, and on standard error.
    pub fn talk(&self, args: &[&str]) -> (Value, String) {
        let output = self.command(&[&["--json"], args].concat()).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr).into_owned();
        assert!(output.status.success(), "{args:?}: {said}");
        (serde_json::from_slice(&output.stdout).unwrap(), said)
    }

    pub fn json(&self, args: &[&str]) -> Value {
        self.talk(args).0
    }

    pub fn failure(&self, args: &[&str]) -> (i32, String) {
        failure_of(self.command(args))
    }

    /// The id of the first run in a file.
    pub fn import(&self, path: &str) -> String {
        id(&self.json(&["import", path])["runs"][0])
    }

    pub fn fork(&self, run: &str, at: u32, args: &[&str]) -> Value {
        self.json(&[&["fork", run, "--yes", "--at", &at.to_string()], args].concat())
    }

    pub fn events(&self, run: &(impl serde::Serialize + ?Sized)) -> Vec<Value> {
        let run = serde_json::json!(run);
        self.json(&["events", run.as_str().unwrap()]).as_array().unwrap().clone()
    }

    /// The only fork, in a test that makes one.
    pub fn newest_fork(&self) -> Value {
        let runs = self.json(&["runs"]);
        runs.as_array().unwrap().iter().find(|run| !run["parent"].is_null()).unwrap().clone()
    }

    /// Neither a run's events nor any file in the data folder holds the key.
    pub fn assert_no_key(&self, run: &Value) {
        assert!(!Value::from(self.events(run)).to_string().contains(ScriptedModel::KEY));
        let files = walkdir::WalkDir::new(self.sandbox.home()).into_iter().flatten();
        for file in files.filter(|file| file.file_type().is_file()) {
            let text = String::from_utf8_lossy(&std::fs::read(file.path()).unwrap()).into_owned();
            assert!(!text.contains(ScriptedModel::KEY), "{}", file.path().display());
        }
    }
}

pub fn id(run: &Value) -> String {
    run["id"].as_str().unwrap().into()
}

pub fn of_type<'a>(events: &'a [Value], kind: &str) -> Vec<&'a Value> {
    events.iter().filter(|event| event["type"] == kind).collect()
}

pub fn eventually<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    for _ in 0..2400 {
        if let Some(found) = look() {
            return found;
        }
        std::thread::sleep(Duration::from_millis(25));
    }
    panic!("{what} never came");
}

/// Signals a process that the test started.
pub fn signal(process: u32, name: &str) {
    assert!(
        Command::new("sh")
            .args(["-c", &format!("kill -s {name} {process}")])
            .status()
            .unwrap()
            .success()
    );
}
