//! Any range of the text that the window shows for a step can be traced.

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use reqwest::{Method, Url};
use serde_json::Value;

use crate::sandbox::{Sandbox, repository, test_data};

fn add_strings(value: &Value, texts: &mut Vec<String>) {
    match value {
        Value::String(text) if !text.is_empty() => texts.push(text.clone()),
        Value::Array(items) => items.iter().for_each(|it| add_strings(it, texts)),
        Value::Object(fields) => fields.values().for_each(|it| add_strings(it, texts)),
        _ => {}
    }
}

/// Selects `each` ranges in each of up to `most` runs of the folder.
async fn selections_are_found(folder: &str, most: usize, each: usize) {
    let sandbox = Sandbox::new();
    let imported = sandbox.run(&["--json", "import", folder]).stdout;
    let imported: Value = serde_json::from_slice(&imported).unwrap();
    let (runs, served) = (imported["runs"].as_array().unwrap(), sandbox.serve());
    let (mut runner, mut tried, mut faults) = (TestRunner::deterministic(), 0, Vec::new());
    let ranges = (any::<Index>(), any::<Index>(), any::<Index>(), 1..120_usize);
    for run in runs.iter().step_by(runs.len().div_ceil(most)) {
        let mut url = Url::parse("http://localhost/").unwrap();
        url.path_segments_mut().unwrap().extend(["runs", run["id"].as_str().unwrap()]);
        let path = &url.path()[1..];
        let page = served.get(&format!("{path}/steps?limit=200")).await;
        let steps = page["steps"].as_array().unwrap();
        let has_text = |it: &&Value| {
            matches!(it["kind"].as_str(), Some("model_call" | "message" | "tool_call"))
        };
        let steps: Vec<_> = steps.iter().filter(has_text).collect();
        for turn in (0..each).filter(|_| !steps.is_empty()) {
            let (which, part, start, length) = ranges.new_tree(&mut runner).unwrap().current();
            let step = *which.get(&steps);
            // The transcript's previews, and the inspector's whole texts, in turn.
            let mut texts = Vec::new();
            if turn % 2 == 0 {
                ["text", "answer"].iter().for_each(|key| add_strings(&step[key], &mut texts));
            } else {
                let event = &served.get(&format!("{path}/steps/{}", step["step"])).await["event"];
                let shown = ["/payload", "/args", "/result", "/error", "/output/content"];
                let shown = shown.iter().filter_map(|it| event.pointer(it));
                shown
                    .chain(event.get("output").filter(|it| it.is_string()))
                    .for_each(|it| add_strings(it, &mut texts));
            }
            if texts.is_empty() {
                continue;
            }
            let whole = part.get(&texts);
            let letters: Vec<_> = whole.chars().collect();
            let (before, rest) = letters.split_at(start.index(letters.len()));
            let before: String = before[before.len().saturating_sub(40)..].iter().collect();
            let text: String = rest.iter().take(length).collect();
            if !text.contains(char::is_alphanumeric) {
                continue;
            }
            let mut asked = url.clone();
            let pairs =
                [("event", step["id"].as_str().unwrap()), ("text", &text), ("before", &before)];
            asked.query_pairs_mut().extend_pairs(pairs);
            let asked = format!("{path}/chain?{}", asked.query().unwrap());
            let response = served.api(Method::GET, &asked).send().await.unwrap();
            let traced: Value = response.json().await.unwrap();
            let origin = &traced["claims"][0]["origin"];
            // A subagent's events follow the call that returns its answer.
            let is_handed_back = step["kind"] == "tool_call"
                && origin["agent"].is_string()
                && origin["agent"] != step["agent"];
            tried += 1;
            if !origin["index"]
                .as_u64()
                .is_some_and(|it| Some(it) <= step["step"].as_u64() || is_handed_back)
            {
                faults.push(format!("{} {} {text:?}: {origin}", run["id"], step["id"]));
            }
        }
    }
    assert!(tried >= each && faults.is_empty(), "of {tried}:\n{}", faults.join("\n"));
}

#[tokio::test]
async fn any_selection_in_the_samples_is_found_at_or_before_its_event() {
    selections_are_found(&repository("sample-traces").display().to_string(), 20, 24).await;
}

#[tokio::test]
#[ignore = "needs LOOPSCOPE_TEST_DATA"]
async fn any_selection_in_real_runs_is_found_at_or_before_its_event() {
    for folder in ["corpus/tau-bench", "corpus/claude-code"] {
        let folder = test_data(folder);
        selections_are_found(&folder, 12, 20).await;
    }
}
