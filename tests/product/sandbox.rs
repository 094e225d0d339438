//! A data folder of a test's own, and ways to use the product on it.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};

use reqwest::{Method, RequestBuilder};
use serde_json::Value;
use tempfile::TempDir;

pub struct Sandbox(TempDir);

impl Sandbox {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// The folder that commands run in.
    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn home(&self) -> PathBuf {
        self.path().join("home")
    }

    /// Writes a file, and returns its path.
    pub fn file(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let path = self.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path.display().to_string()
    }

    /// Writes these values as JSON Lines, and returns the file's path.
    pub fn trace(&self, name: &str, lines: impl IntoIterator<Item = Value>) -> String {
        self.file(name, lines.into_iter().map(|line| format!("{line}\n")).collect::<String>())
    }

    /// The command, with none of the developer's keys, providers or logs in its reach.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_loopscope"));
        let kept = ["PATH", "SYSTEMROOT"].map(|name| Some((name, std::env::var_os(name)?)));
        command.env_clear().envs(kept.into_iter().flatten());
        command.env("LOOPSCOPE_HOME", self.home()).env("HOME", self.path());
        command.env("LOOPSCOPE_OTLP_PORT", "0");
        command.current_dir(self.path()).stdin(Stdio::null()).args(args);
        command
    }

    pub fn run(&self, args: &[&str]) -> Output {
        self.command(args).output().unwrap()
    }

    /// What a command that must succeed prints.
    pub fn text(&self, args: &[&str]) -> String {
        let output = self.run(args);
        assert!(output.status.success(), "{args:?}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// What a command that must succeed prints with `--json`.
    pub fn json(&self, args: &[&str]) -> Value {
        serde_json::from_str(&self.text(&[&["--json"], args].concat())).unwrap()
    }

    /// The exit status and standard error of a command that must fail.
    pub fn failure(&self, args: &[&str]) -> (i32, String) {
        failure_of(self.command(args))
    }

    pub fn serve(&self) -> Served {
        Served::start(self.command(&["serve"]))
    }
}

pub fn failure_of(mut command: Command) -> (i32, String) {
    let output = command.output().unwrap();
    assert!(!output.status.success(), "{command:?} succeeded");
    (output.status.code().unwrap(), String::from_utf8_lossy(&output.stderr).into())
}

/// A running `loopscope serve`. Dropping it kills the process without warning.
pub struct Served {
    pub origin: String,
    pub token: String,
    process: Child,
    pub client: reqwest::Client,
}

impl Served {
    pub fn start(mut command: Command) -> Self {
        let mut process = command.stdout(Stdio::piped()).spawn().unwrap();
        let mut url = String::new();
        BufReader::new(process.stdout.as_mut().unwrap()).read_line(&mut url).unwrap();
        let (origin, token) = url.trim().split_once("/#token=").unwrap();
        // The client needs some provider, though it speaks only plain HTTP here.
        #[allow(deprecated)]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let client = reqwest::Client::builder().no_proxy().build().unwrap();
        Self { origin: origin.into(), token: token.into(), process, client }
    }

    /// A request without the token.
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.client.request(method, format!("{}{path}", self.origin))
    }

    /// A request to `/api/{path}`, with the token.
    pub fn api(&self, method: Method, path: &str) -> RequestBuilder {
        self.request(method, &format!("/api/{path}")).bearer_auth(&self.token)
    }

    pub async fn get(&self, path: &str) -> Value {
        answer(self.api(Method::GET, path)).await
    }

    pub async fn send(&self, method: Method, path: &str, body: Value) -> Value {
        answer(self.api(method, path).json(&body)).await
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

async fn answer(request: RequestBuilder) -> Value {
    let response = request.send().await.unwrap();
    let (status, url) = (response.status(), response.url().clone());
    let text = response.text().await.unwrap();
    assert!(status.is_success(), "{url}: {status} {text}");
    serde_json::from_str(&text).unwrap()
}

/// A path in this repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path).canonicalize().unwrap()
}

pub fn sample(name: &str) -> String {
    repository("sample-traces").join(name).display().to_string()
}

/// A path in the folder of real traces.
pub fn test_data(path: &str) -> String {
    Path::new(&needed("LOOPSCOPE_TEST_DATA")).join(path).display().to_string()
}

pub fn test_python() -> String {
    needed("LOOPSCOPE_TEST_PYTHON")
}

/// The value of a variable that the test says it needs, with `#[ignore = "needs VARIABLE"]`.
pub fn needed(variable: &str) -> String {
    let value = std::env::var(variable).ok().filter(|value| !value.is_empty());
    value.unwrap_or_else(|| panic!("this test needs {variable}, which is not set"))
}
