//! Doubtful statements, on labelled public runs.

#![allow(clippy::print_stdout, reason = "the figures are printed for the docs")]

use std::process::Command;

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, Served, test_data};

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

fn unpacked(part: &str) -> Sandbox {
    let (archive, sandbox) = (test_data("labelled/labelled.tar.xz"), Sandbox::new());
    let mut tar = Command::new("tar");
    tar.args(["-xf", &archive, "--wildcards", part]).current_dir(sandbox.path());
    assert!(tar.status().unwrap().success());
    sandbox
}

async fn claims(served: &Served, run: &Value) -> Value {
    served.get(&format!("runs/{}/claims", run["id"].as_str().unwrap())).await
}

/// A run in which a tool returns the source, and the model replies.
fn chat(number: usize, source: &Value, reply: &Value) -> Value {
    let result = source.get("passages").unwrap_or(source);
    let call =
        json!({"id": "c", "type": "function", "function": {"name": "fetch", "arguments": "{}"}});
    json!({"id": format!("reply-{number}"), "messages": [
        {"role": "system", "content": "Answer from what your tool returns."},
        {"role": "user", "content": source["question"].as_str().unwrap_or("Tell me about it.")},
        {"role": "assistant", "content": null, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": result.as_str().map_or(result.to_string(), String::from)},
        {"role": "assistant", "content": reply},
    ]})
}

/// How many things were flagged, labelled, and both.
#[derive(Default)]
struct Tally([f64; 3]);

impl Tally {
    fn add(&mut self, flagged: bool, labelled: bool) {
        for (count, holds) in self.0.iter_mut().zip([flagged, labelled, flagged && labelled]) {
            *count += f64::from(u8::from(holds));
        }
    }

    fn precision_recall_f1(&self) -> (f64, f64, f64) {
        let [flagged, labelled, both] = self.0;
        (both / flagged, both / labelled, 2.0 * both / (flagged + labelled))
    }
}

/// Where the middle of a claim stands in the reply, in characters.
fn middle(reply: &str, claim: &Value) -> Option<usize> {
    let quote = |part: &str| claim["origin"]["quote"][part].as_str().unwrap();
    let lead = format!("{}{}", quote("before").trim_start_matches('…'), quote("text"));
    let end = reply.find(&lead)? + lead.len();
    Some(reply[..end].chars().count() - quote("text").chars().count().div_ceil(2))
}

/// The ranges of a text's sentences, in characters.
fn sentences(text: &str) -> Vec<std::ops::Range<usize>> {
    let letters: Vec<char> = text.chars().collect();
    let (mut all, mut start) = (Vec::new(), 0);
    for at in 0..letters.len() {
        if matches!(letters[at..], [_] | ['\n', ..] | ['.' | '!' | '?', ' ', 'A'..='Z' | '"', ..]) {
            all.extend((at > start).then_some(start..at + 1));
            start = at + 1;
        }
    }
    all
}

#[tokio::test]
#[ignore = "needs LOOPSCOPE_TEST_DATA"]
async fn hallucinations_that_ragtruths_annotators_marked_are_found() {
    let sandbox = unpacked("*ragtruth.jsonl");
    let rows = std::fs::read_to_string(sandbox.path().join("ragtruth.jsonl")).unwrap();
    let rows: Vec<Value> = rows.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let cases: Vec<_> = rows
        .iter()
        .flat_map(|row| list(&row["responses"]).iter().map(move |it| (row, it)))
        .collect();
    let chats =
        cases.iter().enumerate().map(|(n, (row, it))| chat(n, &row["source"], &it["response"]));
    let runs = sandbox.json(&["import", &sandbox.trace("chats.jsonl", chats)]);
    assert_eq!(list(&runs["runs"]).len(), 1255);
    let served = sandbox.serve();
    let (mut by_reply, mut by_sentence) = (Tally::default(), Tally::default());
    for (run, (_, reply)) in list(&runs["runs"]).iter().zip(cases) {
        let (text, labels) = (reply["response"].as_str().unwrap(), list(&reply["labels"]));
        let listed = claims(&served, run).await;
        let is_flag = |claim: &&Value| {
            ["unsupported", "altered", "contradicted", "doubtful"]
                .iter()
                .any(|it| claim["verdict"] == *it)
        };
        let flags: Vec<_> =
            list(&listed["claims"]).iter().filter(is_flag).map(|it| middle(text, it)).collect();
        by_reply.add(!flags.is_empty(), !labels.is_empty());
        flags.iter().filter(|it| it.is_none()).for_each(|_| by_sentence.add(true, false));
        for sentence in sentences(text) {
            let at = |label: &Value, end: &str| label[end].as_u64().unwrap() as usize;
            by_sentence.add(
                flags.iter().flatten().any(|it| sentence.contains(it)),
                labels
                    .iter()
                    .any(|it| at(it, "start") < sentence.end && at(it, "end") > sentence.start + 1),
            );
        }
    }
    let (replies, sentences) = (by_reply.precision_recall_f1(), by_sentence.precision_recall_f1());
    println!("precision, recall and F1 by reply: {replies:.3?}; by sentence: {sentences:.3?}");
    assert!(replies.2 >= 0.70 && sentences.0 >= 0.40 && sentences.1 >= 0.35);
}

/// The mean number of doubtful claims in the runs that succeeded.
async fn doubts_in_successes(sandbox: &Sandbox) -> f64 {
    let (runs, served) = (sandbox.json(&["runs"]), sandbox.serve());
    let (mut count, mut doubts) = (0.0, 0.0);
    for run in list(&runs).iter().filter(|run| run["status"] == "succeeded") {
        count += 1.0;
        doubts += claims(&served, run).await["counts"]["doubtful"].as_f64().unwrap();
    }
    println!("{doubts} doubtful claims in {count} runs");
    doubts / count
}

#[tokio::test]
#[ignore = "needs LOOPSCOPE_TEST_DATA"]
async fn resolved_swe_bench_runs_raise_few_doubts() {
    let sandbox = unpacked("*swe-bench*");
    sandbox.text(&["import", "swe-bench"]);
    sandbox.text(&["outcomes", "swe-bench.csv"]);
    assert!(doubts_in_successes(&sandbox).await <= 0.1);
}

#[tokio::test]
#[ignore = "needs LOOPSCOPE_TEST_DATA"]
async fn successful_tau_bench_runs_raise_few_doubts() {
    let folder = test_data("corpus/tau-bench");
    let sandbox = Sandbox::new();
    sandbox.text(&["import", &folder]);
    assert!(doubts_in_successes(&sandbox).await <= 0.2);
}
