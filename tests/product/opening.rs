//! `loopscope` alone, and `loopscope open`. A script that notes its arguments stands for the browser.
#![cfg(target_os = "linux")]

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use crate::bench::eventually;
use crate::sandbox::{Sandbox, failure_of, sample};

/// The command with a display, and with nothing on its path but the stand-in for a browser.
fn on_desktop(sandbox: &Sandbox, args: &[&str]) -> Command {
    let opener = sandbox.file("bin/xdg-open", "#!/bin/sh\necho \"$@\" >\"$HOME/opened\"\n");
    std::fs::set_permissions(opener, PermissionsExt::from_mode(0o755)).unwrap();
    let mut command = sandbox.command(args);
    command.env("PATH", sandbox.path().join("bin")).env("DISPLAY", ":none");
    command
}

fn opened(sandbox: &Sandbox) -> Option<String> {
    let noted = std::fs::read_to_string(sandbox.path().join("opened")).ok()?;
    noted.strip_suffix('\n').map(String::from)
}

/// Where the server sends a browser that asks for `url`.
fn destination(url: &str) -> String {
    let (host, path) = url.trim_start_matches("http://").split_once('/').unwrap();
    let (mut stream, mut answer) = (TcpStream::connect(host).unwrap(), String::new());
    write!(stream, "GET /{path} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n\r\n").unwrap();
    stream.read_to_string(&mut answer).unwrap();
    let location = answer.lines().find_map(|line| line.strip_prefix("location: "));
    format!("http://{host}{}", location.unwrap_or_else(|| panic!("{answer}")))
}

/// A studio that has started, and has dealt with the browser.
struct Started {
    process: Child,
    url: String,
    said: String,
}

impl Started {
    fn new(mut command: Command) -> Self {
        let mut process = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (mut url, mut said) = (String::new(), String::new());
        BufReader::new(process.stdout.as_mut().unwrap()).read_line(&mut url).unwrap();
        let mut notes = BufReader::new(process.stderr.as_mut().unwrap());
        while !said.contains("Ctrl-C") && notes.read_line(&mut said).unwrap() > 0 {}
        Self { process, url: url.trim().into(), said }
    }

    /// The path and the query of the printed address.
    fn view(&self) -> &str {
        let start = self.url.match_indices('/').nth(2).unwrap_or_else(|| panic!("{}", self.said)).0;
        &self.url[start..self.url.find("#token=").unwrap()]
    }
}

impl Drop for Started {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

fn run(id: &str) -> [Value; 2] {
    [json!({"type": "run", "id": id}), json!({"type": "model_call", "agent": "a", "output": id})]
}

#[test]
fn the_browser_gets_a_ticket_that_works_once_and_never_the_token() {
    let sandbox = Sandbox::new();
    let started = Started::new(on_desktop(&sandbox, &["open", &sample("checkout-spin.jsonl")]));
    assert_eq!(started.view(), "/runs/sample-checkout-spin");
    let launch = eventually("the browser", || opened(&sandbox));
    assert!(!launch.contains(started.url.split_once("#token=").unwrap().1));
    let front_page = format!("{}/", launch.split_once("/launch/").unwrap().0);
    assert_eq!(destination(&format!("{launch}0")), front_page);
    assert_eq!(destination(&launch), started.url);
    assert_eq!(destination(&launch), front_page);
}

#[test]
fn many_runs_open_as_their_batch() {
    let sandbox = Sandbox::new();
    for (folder, id) in [("try 1", "a"), ("try 1", "b"), ("other", "c"), ("other", "d")] {
        sandbox.trace(&format!("{folder}/{id}.jsonl"), run(id));
    }
    let view = |args: &[&str]| Started::new(sandbox.command(args)).view().to_owned();
    assert_eq!(view(&["open", "try 1"]), "/patterns?batch=try%201");
    assert_eq!(view(&["open", "try 1"]), "/patterns?batch=try%201");
    assert_eq!(sandbox.json(&["runs", "--batch", "try 1"]).as_array().unwrap().len(), 2);
    assert_eq!(view(&["open", "try 1", "other"]), "/");
    assert_eq!(view(&["open", "try 1", "other", "--batch", "both"]), "/patterns?batch=both");
}

#[test]
fn without_a_display_or_a_browser_the_address_is_printed() {
    let sandbox = Sandbox::new();
    let [mut no_display, mut no_browser] = [(); 2].map(|()| on_desktop(&sandbox, &["open"]));
    no_display.env_remove("DISPLAY");
    no_browser.env("PATH", sandbox.path().join("nothing"));
    for command in [no_display, no_browser, on_desktop(&sandbox, &["open", "--no-browser"])] {
        let started = Started::new(command);
        assert_eq!(started.view(), "/");
        assert!(started.said.contains("Open the address above"), "{}", started.said);
    }
    assert_eq!(opened(&sandbox), None);
}

#[test]
fn a_path_without_runs_is_an_error_and_opens_nothing() {
    let sandbox = Sandbox::new();
    let (status, said) = failure_of(on_desktop(&sandbox, &["open", "mistyped.jsonl"]));
    assert_eq!(status, 1);
    assert!(said.contains("mistyped.jsonl") && said.contains("no run was found"), "{said}");
    assert_eq!(opened(&sandbox), None);
}

#[test]
fn the_bare_command_opens_the_studio_in_a_terminal_and_is_a_usage_error_in_a_script() {
    let sandbox = Sandbox::new();
    let (status, said) = failure_of(on_desktop(&sandbox, &[]));
    assert_eq!(status, 2);
    assert!(said.contains("Usage: loopscope"), "{said}");
    assert_eq!(opened(&sandbox), None);

    // The command takes Python's place, with a terminal for its input and output.
    let script = "import os, sys
outer, inner = os.openpty()
os.set_inheritable(outer, True)
os.dup2(inner, 0), os.dup2(inner, 1)
os.execve(sys.argv[1], sys.argv[1:2], dict(it.split('=', 1) for it in sys.argv[2:]))";
    let bare = on_desktop(&sandbox, &[]);
    let variables =
        bare.get_envs().map(|(name, it)| format!("{}={}", name.display(), it.unwrap().display()));
    let mut python = Command::new("python3");
    python.args(["-c", script]).arg(bare.get_program()).args(variables);
    let started = Started::new(python);
    assert!(started.said.contains("Opening it in your browser"), "{}", started.said);
    assert!(destination(&eventually("the browser", || opened(&sandbox))).contains("/#token="));
}
