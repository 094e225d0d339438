//! Times `loopscope import` on large JSON Lines logs, each into a fresh store, and on a folder of
//! tiny files, which is the shape `tiny`.
//!
//! `cargo bench -p loopscope --bench import [-- MEGABYTES [SHAPE]]`. Memory and CPU time are read
//! from `/proc`, so they are shown on Linux only.

#![allow(clippy::unwrap_used, clippy::print_stdout)]

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

type Shape = fn(&mut Words, u64) -> Vec<Value>;

const SHAPES: [(&str, Shape); 4] =
    [("runs", run), ("events", small_events), ("one-run", round), ("claude-code", claude_turn)];
const TINY_FILES: u64 = 2000;

fn main() {
    let args: Vec<_> = std::env::args().skip(1).filter(|arg| !arg.starts_with("--")).collect();
    let bytes = args.first().map_or(1000, |megabytes| megabytes.parse().unwrap()) * 1_000_000u64;
    println!("shape            MB   seconds   MB/s   CPU s   peak MiB   store MB");
    for (name, shape) in SHAPES.iter().filter(|it| args.get(1).is_none_or(|only| only == it.0)) {
        let folder = tempfile::tempdir().unwrap();
        let (log, home) = (folder.path().join("log.jsonl"), folder.path().join("home"));
        let megabytes = write_log(&log, *shape, bytes) as f64 / 1e6;
        let cpu_before = cpu_seconds_of_children();
        let (seconds, peak) = import(&log, &home);
        let cpu = cpu_seconds_of_children() - cpu_before;
        let store = home.join("loopscope.db").metadata().unwrap().len() as f64 / 1e6;
        let speed = megabytes / seconds;
        println!(
            "{name:12} {megabytes:6.0} {seconds:9.1} {speed:6.0} {cpu:7.1} {peak:10.0} {store:10.0}"
        );
    }
    if args.get(1).is_none_or(|only| only == "tiny") {
        tiny_files();
    }
}

/// Each file is a run of two rounds. The second import finds them unchanged.
fn tiny_files() {
    let folder = tempfile::tempdir().unwrap();
    let (logs, home) = (folder.path().join("logs"), folder.path().join("home"));
    std::fs::create_dir(&logs).unwrap();
    let mut words = Words::new();
    for step in 0..TINY_FILES {
        let mut lines = vec![json!({"type": "run", "id": format!("run-{step}")})];
        for number in 1..=2 {
            let said = words.text(15);
            lines.extend(work(&mut words, number, step, &said, 20));
        }
        let text: String = lines.iter().map(|line| format!("{line}\n")).collect();
        std::fs::write(logs.join(format!("{step:04}.jsonl")), text).unwrap();
    }
    println!("\n{TINY_FILES} tiny files   seconds   CPU s   peak MiB");
    for name in ["at first", "unchanged"] {
        let cpu_before = cpu_seconds_of_children();
        let (seconds, peak) = import(&logs, &home);
        let cpu = cpu_seconds_of_children() - cpu_before;
        println!("{name:15} {seconds:9.2} {cpu:7.2} {peak:10.0}");
    }
}

fn write_log(path: &Path, shape: Shape, bytes: u64) -> u64 {
    let mut file = BufWriter::new(File::create(path).unwrap());
    let (mut words, mut written, mut step) = (Words::new(), 0, 0);
    while written < bytes {
        for line in shape(&mut words, step) {
            let line = format!("{line}\n");
            file.write_all(line.as_bytes()).unwrap();
            written += line.len() as u64;
        }
        step += 1;
    }
    file.into_inner().unwrap().sync_all().unwrap();
    written
}

/// The wall time in seconds and the peak memory in MiB of the whole command, summaries included.
fn import(log: &Path, home: &Path) -> (f64, f64) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_loopscope"));
    command.arg("import").arg(log).env("LOOPSCOPE_HOME", home).stdout(Stdio::null());
    let (start, mut peak) = (Instant::now(), f64::NAN);
    let mut process = command.spawn().unwrap();
    loop {
        let status = std::fs::read_to_string(format!("/proc/{}/status", process.id()));
        let status = status.unwrap_or_default();
        let high_water = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
        let kilobytes = high_water.and_then(|it| it.split_whitespace().next()?.parse::<f64>().ok());
        peak = kilobytes.map_or(peak, |kilobytes| kilobytes / 1024.0);
        if let Some(status) = process.try_wait().unwrap() {
            assert!(status.success());
            return (start.elapsed().as_secs_f64(), peak);
        }
        std::thread::sleep(Duration::from_millis(10));
    }
}

fn cpu_seconds_of_children() -> f64 {
    let Ok(stat) = std::fs::read_to_string("/proc/self/stat") else { return f64::NAN };
    let fields = stat.rsplit(')').next().unwrap().split_whitespace();
    fields.skip(13).take(2).map(|ticks| ticks.parse::<f64>().unwrap() / 100.0).sum()
}

/// A run of 20 rounds in which each model call restates the conversation so far.
fn run(words: &mut Words, step: u64) -> Vec<Value> {
    let mut lines =
        vec![json!({"type": "run", "id": format!("run-{step}"), "task": words.text(20)})];
    let mut input = vec![json!({"role": "system", "content": words.text(300)})];
    for number in 1..=20 {
        let (asked, said) = (words.text(120), words.text(80));
        input.push(json!({"role": "user", "content": asked}));
        let mut events = work(words, number, step, &said, 150);
        events[0]["input"] = input.clone().into();
        input.push(json!({"role": "assistant", "content": said}));
        lines.extend(events);
    }
    lines
}

/// A run of 200 rounds of short events, none of whose text repeats.
fn small_events(words: &mut Words, step: u64) -> Vec<Value> {
    let mut lines = vec![json!({"type": "run", "id": format!("run-{step}")})];
    for number in 1..=200 {
        let said = words.text(40);
        lines.extend(work(words, number, step, &said, 60));
    }
    lines
}

/// One round of a run that fills the whole log.
fn round(words: &mut Words, step: u64) -> Vec<Value> {
    let said = words.text(150);
    work(words, step + 1, step, &said, 600)
}

fn work(words: &mut Words, round: u64, step: u64, said: &str, result_words: usize) -> Vec<Value> {
    let time = 1_780_000_000 + step * 1000 + round;
    let usage = json!({"input_tokens": 900 + round, "output_tokens": 80});
    let mut events = vec![
        json!({"type": "model_call", "model": "gpt-4o", "output": said, "usage": usage}),
        json!({"type": "tool_call", "tool": "read", "args": {"path": words.text(1)}, "result": words.text(result_words)}),
        json!({"type": "state_write", "key": "draft", "value": words.text(12)}),
    ];
    for event in &mut events {
        (event["round"], event["time"], event["agent"]) =
            (round.into(), time.into(), "maker".into());
    }
    events
}

/// A reply with a tool call and its answer, in one session that is compacted every 100 replies.
fn claude_turn(words: &mut Words, step: u64) -> Vec<Value> {
    let uuid = |line: u64| {
        format!("{:08x}-0000-4000-8000-{line:012x}", line.wrapping_mul(0x9e37_79b1) as u32)
    };
    let reply = |block: Value| {
        let usage =
            json!({"input_tokens": 4, "cache_read_input_tokens": 30_000, "output_tokens": 90});
        let message = json!({"id": format!("msg_{step:024}"), "role": "assistant", "model": "claude-sonnet-4-5", "content": [block], "usage": usage});
        json!({"type": "assistant", "message": message})
    };
    let (call, output) = (format!("toolu_{step:024}"), words.text(500));
    let answer = json!([{"type": "tool_result", "tool_use_id": call, "content": output}]);
    let mut lines = vec![
        match step % 100 {
            0 => {
                json!({"type": "user", "isCompactSummary": true, "message": {"role": "user", "content": words.text(800)}})
            }
            _ => json!({"type": "system", "content": "Running hooks"}),
        },
        reply(json!({"type": "text", "text": words.text(40)})),
        reply(
            json!({"type": "tool_use", "id": call, "name": "Bash", "input": {"command": words.text(8)}}),
        ),
        json!({"type": "user", "message": {"role": "user", "content": answer}, "toolUseResult": {"stdout": output}}),
    ];
    for (number, line) in (step * 4 + 1..).zip(&mut lines) {
        (line["uuid"], line["parentUuid"]) = (uuid(number).into(), uuid(number - 1).into());
        (line["sessionId"], line["cwd"]) = (uuid(0).into(), "/home/user/project".into());
        line["timestamp"] = (1_780_000_000 + number).into();
    }
    lines
}

/// Text of made-up words, the common ones far more often than the rare, as in real prose.
struct Words {
    state: u64,
    vocabulary: Vec<String>,
}

impl Words {
    fn new() -> Self {
        let mut words = Self { state: 0x100b, vocabulary: Vec::new() };
        for rank in 0..20_000u32 {
            let letters = (0..2 + (rank + 1).ilog2() / 2).map(|_| b'a' + (words.next() % 26) as u8);
            let word = letters.map(char::from).collect();
            words.vocabulary.push(word);
        }
        words
    }

    fn next(&mut self) -> u64 {
        self.state = self.state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        self.state >> 33
    }

    fn text(&mut self, len: usize) -> String {
        let mut text = String::new();
        for index in 1..=len {
            let share = self.next() as f64 / (1u64 << 31) as f64;
            text += &self.vocabulary[(self.vocabulary.len() as f64).powf(share) as usize - 1];
            text.push(if index % 12 == 0 { '\n' } else { ' ' });
        }
        text
    }
}
