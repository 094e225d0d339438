//! Measures each export of one long conversation, and reading the native one back.
//!
//! `cargo bench -p loopscope --bench export [-- CALLS]`.

#![allow(clippy::unwrap_used, clippy::print_stdout)]

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use serde_json::json;

const EXPORTS: [&str; 6] = [
    "export --all --out native.jsonl",
    "export --all --full-inputs --out full.jsonl",
    "export --all --format otlp --out otlp.jsonl",
    "export --all --table events --out events.parquet",
    "export --all --table events --out events.csv",
    "report log.jsonl --out report.html",
];

fn main() {
    let calls = std::env::args().skip(1).find_map(|arg| arg.parse().ok()).unwrap_or(1000);
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let log = log(calls);
    std::fs::write(folder.join("log.jsonl"), &log).unwrap();
    println!("{:50} {:>9} {:>8} {:>8}", "command", "MB", "of log", "seconds");
    let measure = |home: &str, command: &str| {
        let seconds = time(folder, home, command);
        let file = folder.join(command.rsplit(' ').next().unwrap());
        let bytes = file.metadata().unwrap().len() as f64;
        let (megabytes, share) = (bytes / 1e6, bytes / log.len() as f64);
        println!("{command:50} {megabytes:9.1} {share:8.2} {seconds:8.2}");
    };
    measure("home", "import log.jsonl");
    EXPORTS.into_iter().for_each(|command| measure("home", command));
    measure("other", "import native.jsonl");
}

fn time(folder: &Path, home: &str, words: &str) -> f64 {
    let mut command = Command::new(env!("CARGO_BIN_EXE_loopscope"));
    command.args(words.split(' ')).current_dir(folder).env("LOOPSCOPE_HOME", folder.join(home));
    let start = Instant::now();
    assert!(command.stdout(Stdio::null()).status().unwrap().success());
    start.elapsed().as_secs_f64()
}

/// A session of Claude Code that reads one file in each call, and is never compacted.
fn log(calls: usize) -> String {
    let mut messages = vec![json!({"role": "user", "content": "Read all the notes."})];
    for number in 0..calls {
        let (id, input) =
            (format!("toolu_{number:024}"), json!({"file_path": format!("{number}.md")}));
        let content = json!([{"type": "text", "text": "I will read the next note."},
                             {"type": "tool_use", "id": id, "name": "Read", "input": input}]);
        let usage = json!({"input_tokens": 300 * number, "output_tokens": 40});
        messages.push(json!({"id": format!("msg_{number:024}"), "role": "assistant",
                             "model": "claude-sonnet-4-5", "content": content, "usage": usage}));
        let note: String =
            (0..50).map(|line| format!("line {line:02} of note {number:04}\n")).collect();
        let answer = json!({"type": "tool_result", "tool_use_id": id, "content": note});
        messages.push(json!({"role": "user", "content": [answer]}));
    }
    let uuid = |line: usize| format!("00000000-0000-4000-8000-{line:012}");
    let line = |(line, message): (usize, serde_json::Value)| {
        let line = json!({"type": message["role"], "uuid": uuid(line), "parentUuid": uuid(line - 1),
                          "sessionId": uuid(0), "timestamp": 1_780_000_000 + line, "message": message});
        format!("{line}\n")
    };
    (1..).zip(messages).map(line).collect()
}
