//! Times `loopscope hook`, from start to exit, at each call of a Claude Code session of 1,000 calls.
//!
//! `cargo bench -p loopscope --bench hook`. `LOOPSCOPE_BENCH_PROGRAM` names another build to time.
#![allow(clippy::print_stdout, clippy::unwrap_used)]

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use serde_json::{Value, json};

const CALLS: usize = 1000;
const RULES: &str = "--preset openhands --brake max_cost=1000 --brake max_overlap=1 --check-report";

fn main() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("session.jsonl");
    let mut log = std::fs::File::create(&path).unwrap();
    let mut lines = 0;
    let mut write = |kind: &str, message: Value, details: Value| {
        lines += 1;
        let line = json!({"type": kind, "uuid": format!("u{lines}"), "sessionId": "session",
            "cwd": "/shop", "message": message, "toolUseResult": details});
        log.write_all(format!("{line}\n").as_bytes()).unwrap();
    };
    let hook = |event: &str, fields: Value| time_hook(folder.path(), &path, event, fields);
    let reply = |number: usize, content: Value| {
        json!({"id": format!("msg_{number}"), "role": "assistant", "model": "claude-sonnet-4-5",
            "content": content, "usage": {"input_tokens": 50_000, "output_tokens": 200}})
    };

    write("user", json!({"role": "user", "content": "Make the tests pass."}), Value::Null);
    hook("UserPromptSubmit", json!({}));
    let mut times = Vec::new();
    for number in 0..CALLS {
        let (id, (tool, input, output)) = (format!("toolu_{number}"), call(number));
        // As in a real session, the hook runs before its call is in the log.
        times.push(hook("PreToolUse", json!({"tool_use_id": id, "tool_input": input})));
        let content = json!([{"type": "text", "text": code(number + CALLS, 3)},
            {"type": "tool_use", "id": id, "name": tool, "input": input}]);
        write("assistant", reply(number, content), Value::Null);
        let result = json!([{"type": "tool_result", "tool_use_id": id, "content": output}]);
        write("user", json!({"role": "user", "content": result}), json!({"stdout": output}));
    }
    println!("{CALLS} calls, a log of {:.1} MB", path.metadata().unwrap().len() as f64 / 1e6);
    report("all calls", &times);
    report("the last 100", &times[CALLS - 100..]);

    write(
        "assistant",
        reply(CALLS, json!([{"type": "text", "text": "I stop here."}])),
        Value::Null,
    );
    println!("the report, once a turn: {:.0} ms", hook("Stop", json!({})));
    hook("SessionEnd", json!({}));
    std::thread::sleep(std::time::Duration::from_millis(200));
    let cold = hook("PreToolUse", json!({"tool_use_id": "toolu_last"}));
    println!("a call that finds no helper: {cold:.0} ms");
    hook("SessionEnd", json!({}));
}

/// In milliseconds. The hook must have nothing to say, since a warning would be quick.
fn time_hook(folder: &Path, log: &Path, event: &str, mut input: Value) -> f64 {
    input["hook_event_name"] = event.into();
    input["transcript_path"] = json!(log);
    let program = std::env::var("LOOPSCOPE_BENCH_PROGRAM");
    let mut command = Command::new(program.as_deref().unwrap_or(env!("CARGO_BIN_EXE_loopscope")));
    command.arg("hook").args(RULES.split(' ')).env("LOOPSCOPE_HOME", folder.join("home"));
    let start = Instant::now();
    let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    process.stdin.take().unwrap().write_all(input.to_string().as_bytes()).unwrap();
    let output = process.wait_with_output().unwrap();
    let millis = start.elapsed().as_secs_f64() * 1e3;
    assert_eq!(String::from_utf8_lossy(&output.stdout), "");
    millis
}

fn report(name: &str, times: &[f64]) {
    let mut times = times.to_vec();
    times.sort_by(f64::total_cmp);
    let at = |share: f64| times[((times.len() - 1) as f64 * share) as usize];
    println!("{name}: median {:.1} ms, 99% {:.1} ms, worst {:.1} ms", at(0.5), at(0.99), at(1.0));
}

/// A tool, its input and its output. Most outputs are a few kB, and one in fifty is about 30.
fn call(number: usize) -> (&'static str, Value, String) {
    let file = format!("/shop/src/part_{}.py", number / 5 % 120);
    match number % 5 {
        0 => {
            let text = code(number, if number.is_multiple_of(50) { 500 } else { 120 });
            let lines = text.lines().zip(1..).map(|(line, at)| format!("{at:6}\t{line}\n"));
            ("Read", json!({"file_path": file}), lines.collect())
        }
        1 => ("Bash", json!({"command": format!("grep -rn total_{number} src")}), code(number, 40)),
        2 | 3 => {
            let (old, new) = (code(number - number % 5, number % 5), code(number, 8));
            let input = json!({"file_path": file, "old_string": old, "new_string": new});
            ("Edit", input, format!("The file {file} has been updated.\n{}", code(number, 20)))
        }
        _ => {
            let output = format!("{}\n1 failed, {number} passed in 2.1s", code(number, 70));
            ("Bash", json!({"command": "python -m pytest -q"}), output)
        }
    }
}

/// Lines that differ from those of any other seed.
fn code(seed: usize, lines: usize) -> String {
    let word = |number: usize| -> String {
        (0..6).map(|at| char::from(b'a' + (number * 7919 / 26usize.pow(at) % 26) as u8)).collect()
    };
    let line = |at: usize| {
        let [name, function, item] = [1, 2, 3].map(|it| word(seed * 2000 + at * 3 + it));
        format!("    {name} = compute_{function}(order.{item}, rate={at})\n")
    };
    (0..lines).map(line).collect()
}
