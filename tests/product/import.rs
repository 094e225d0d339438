//! `loopscope import`: real files, standard input, very large runs and a sudden end.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::{Map, Value, json};

use crate::sandbox::{Sandbox, test_data};

const COUNTS: [&str; 6] = [
    "model_calls",
    "tool_calls",
    "input_tokens",
    "output_tokens",
    "cache_read_tokens",
    "cache_write_tokens",
];

/// Facts that we read differently on purpose.
fn is_excused(file: &str, fact: &str) -> bool {
    let is_usage = fact.ends_with("_tokens") || fact == "recorded_cost_usd";
    // Demonstrations write zeros for what they did not measure, and we read those as unknown.
    (file.starts_with("swe-agent/") && file.contains("/demonstrations/") && is_usage)
        // A cost of zero beside real tokens is a model that was not priced.
        || (file.starts_with("openhands/") && file.ends_with("output.jsonl") && fact == "recorded_cost_usd")
        // A wrapper that makes no model calls is not an agent, and nor is a second spelling.
        || (fact == "agents" && ["GitHubCopilot", "tempo_export", "openai-agents-2025"].iter().any(|it| file.contains(it)))
        // Only some of its calls record a cost, so the run's cost is partial.
        || (file.contains("/beeai-") && fact == "recorded_cost_usd")
        // Its total shows thinking tokens that its recorded cost leaves out, so that is partial too.
        || (file.contains("/vertex-ai-2025-08") && fact == "recorded_cost_usd")
        // This log has no events. Its one call is plain from the sample's messages and output.
        || (file.ends_with("/log_formats.json") && (is_usage || fact == "model_calls"))
}

/// Where the summaries of a file's runs differ from the facts that were counted independently.
fn differences(answer: &Value, facts: &Value) -> Vec<(&'static str, String)> {
    let runs = answer["runs"].as_array().unwrap();
    let sum = |field: &str| runs.iter().filter_map(|run| run[field].as_f64()).reduce(|a, b| a + b);
    let mut pairs: Vec<_> = COUNTS.iter().map(|&fact| (fact, sum(fact))).collect();
    let recorded = runs.iter().filter(|run| run["cost_basis"] == "recorded");
    let recorded = recorded.filter_map(|run| run["cost_usd"].as_f64()).reduce(|a, b| a + b);
    pairs.extend([("recorded_cost_usd", recorded), ("run_count", Some(runs.len() as f64))]);
    if let [run] = runs.as_slice() {
        pairs.push(("agents", run["agents"].as_array().map(|agents| agents.len() as f64)));
    }
    let differs = |&(fact, ours): &(&str, Option<f64>)| match (ours, facts[fact].as_f64()) {
        (Some(ours), Some(theirs)) => (ours - theirs).abs() > 1e-6,
        (None, Some(theirs)) => !(runs.is_empty() && theirs == 0.0),
        // A count that the file does not record must stay unknown.
        (Some(_), None) => fact.ends_with("_tokens") || fact == "recorded_cost_usd",
        (None, None) => false,
    };
    let described = |(fact, ours)| (fact, format!("{ours:?}, expected {}", facts[fact]));
    let problem = answer["problems"].get(0).map(|problem| ("problems", problem.to_string()));
    pairs.into_iter().filter(differs).map(described).chain(problem).collect()
}

#[test]
#[ignore = "needs LOOPSCOPE_TEST_DATA"]
fn every_corpus_file_gives_its_counts_alone_in_a_fresh_store() {
    let corpus = test_data("corpus");
    let corpus = Path::new(&corpus);
    let unpacked = tempfile::tempdir().unwrap();
    let mut tar = Command::new("tar");
    tar.arg("-xzf").arg(corpus.join("labelled-failures.tar.gz")).arg("-C").arg(unpacked.path());
    assert!(tar.status().unwrap().success());
    let expected = std::fs::read(corpus.join("expected.json")).unwrap();
    let expected: Map<String, Value> = serde_json::from_slice(&expected).unwrap();
    let (mut faults, mut checked) = (Vec::new(), 0);
    for (file, facts) in expected.iter().filter(|(_, facts)| facts.get("model_calls").is_some()) {
        let path = [corpus, unpacked.path()].map(|folder| folder.join(file));
        let path = path.iter().find(|path| path.exists()).unwrap();
        let (sandbox, mut path) = (Sandbox::new(), path.display().to_string());
        // The counts are for a session without the subagents in the folder beside it.
        if file.starts_with("claude-code/") {
            path = sandbox.file(file, std::fs::read(path).unwrap());
        }
        let output = sandbox.run(&["--json", "import", &path]);
        let found = differences(&serde_json::from_slice(&output.stdout).unwrap(), facts);
        let found = found.into_iter().filter(|(fact, _)| !is_excused(file, fact));
        faults.extend(found.map(|(fact, detail)| format!("{file}: {fact}: {detail:.200}")));
        checked += 1;
    }
    assert!(checked > 300 && faults.is_empty(), "{checked} files:\n{}", faults.join("\n"));
}

#[test]
#[ignore = "needs LOOPSCOPE_TEST_DATA"]
fn joining_a_folder_of_subagents_keeps_every_call() {
    let folder = test_data("corpus/claude-code");
    let expected = std::fs::read(test_data("corpus/expected.json")).unwrap();
    let expected: Map<String, Value> = serde_json::from_slice(&expected).unwrap();
    let files: Vec<_> =
        expected.iter().filter(|(file, _)| file.starts_with("claude-code/")).collect();
    let sandbox = Sandbox::new();
    let answer = sandbox.json(&["import", &folder]);
    let runs = answer["runs"].as_array().unwrap();
    for fact in COUNTS {
        let ours: u64 = runs.iter().filter_map(|run| run[fact].as_u64()).sum();
        assert_eq!(
            ours,
            files.iter().filter_map(|(_, it)| it[fact].as_u64()).sum::<u64>(),
            "{fact}"
        );
    }
    let team = runs.iter().find(|run| run["id"].as_str().unwrap().starts_with("ef958aa1")).unwrap();
    assert_eq!(team["agents"].as_array().unwrap().len(), 7);
    assert_eq!(answer["problems"], json!([]));
    assert_eq!(sandbox.json(&["import", &folder]), answer);
}

/// A run whose every call says `text`, at a cent a call.
pub fn calls(run: &str, rounds: std::ops::RangeInclusive<u32>, text: &str) -> String {
    let call = |round| json!({"type": "model_call", "run": run, "round": round, "agent": "maker", "output": format!("{round} {text}"), "cost_usd": 0.01});
    rounds.map(|round| format!("{}\n", call(round))).collect()
}

#[test]
fn standard_input_is_read_like_a_file() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.command(&["--json", "import", "-"]);
    let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    process
        .stdin
        .take()
        .unwrap()
        .write_all((calls("r", 1..=3, "x") + "oops\n").as_bytes())
        .unwrap();
    let answer: Value =
        serde_json::from_slice(&process.wait_with_output().unwrap().stdout).unwrap();
    assert_eq!(answer["runs"][0]["rounds"], 3);
    assert_eq!(
        (&answer["problems"][0]["path"], &answer["problems"][0]["line"]),
        (&json!("standard input"), &json!(4))
    );
}

#[test]
fn an_import_that_is_killed_is_finished_by_the_next() {
    let sandbox = Sandbox::new();
    let text = "-".repeat(20_000);
    let runs: String = (0..60).map(|run| calls(&format!("r{run}"), 1..=10, &text)).collect();
    let file = sandbox.file("big.jsonl", runs);
    sandbox.text(&["runs"]);
    let mut process = sandbox.command(&["import", &file]).stdout(Stdio::null()).spawn().unwrap();
    // The store rewrites this file after each commit.
    while !sandbox.home().join("changed").metadata().is_ok_and(|bell| bell.len() > 0) {
        assert!(process.try_wait().unwrap().is_none_or(|status| status.success()));
        std::thread::sleep(std::time::Duration::from_millis(2));
    }
    process.kill().unwrap();
    process.wait().unwrap();
    assert!(!sandbox.json(&["runs"]).as_array().unwrap().is_empty());

    sandbox.text(&["import", &file]);
    let runs = sandbox.json(&["runs"]);
    let calls: Vec<_> = runs.as_array().unwrap().iter().map(|run| &run["model_calls"]).collect();
    assert_eq!(calls, [10; 60]);
    sandbox.text(&["doctor"]);
}
