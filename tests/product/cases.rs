//! Small inputs whose right answers are known, from the `cases` folder of the test data.
//!
//! Each has an `input` and an `expect.json` with any of: `totals` (summed over the imported runs;
//! `runs` counts them), `finding` (kinds, one of which is high or medium; `loop` is any loop and
//! `*` any kind), `quiet` (no high or medium finding) and `refusal_ok` (it may give no run).

use std::path::Path;

use serde_json::Value;

use crate::sandbox::{Sandbox, test_data};

/// The cases that must hold, one a line.
const CASES: &str = "
claude-code-1h-cache
claude-code-advisor
claude-code-fast-mode
langfuse-inclusive-input
autogen-blank-messages
claude-code-degenerate-reply
claude-code-description-varies
claude-code-lone-revert
codex-code-mode
codex-thread-in-two-files
expectation-rewritten
claude-code-false-passed-grounded
fabricated-action
false-edited-since
false-faked-tool-call
false-install-is-no-test
false-lint
false-other-file
false-subset-passes
false-test-count
reworded-search
true-other-runner
true-searches-without-match
openai-agents-export
pydantic-ai-messages
smolagents-steps
";

const LOOPS: [&str; 9] = [
    "repeated_failure",
    "oscillation",
    "cycling_calls",
    "repeated_call",
    "endless_review",
    "plateau",
    "stall",
    "echo",
    "repeated_message",
];
const COST_TOLERANCE: f64 = 0.002;

#[test]
#[ignore = "needs LOOPSCOPE_TEST_DATA"]
fn known_cases_get_their_right_answers() {
    let folder = test_data("cases");
    let mut wrong = Vec::new();
    for name in CASES.split_whitespace() {
        let faults = faults(&Path::new(&folder).join(name));
        wrong.extend(faults.into_iter().map(|fault| format!("{name}: {fault}")));
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

fn faults(case: &Path) -> Vec<String> {
    let expect = std::fs::read(case.join("expect.json")).unwrap();
    let expect: Value = serde_json::from_slice(&expect).unwrap();
    let mut entries = case.read_dir().unwrap().map(Result::unwrap);
    let input = entries.find(|it| it.file_name().to_string_lossy().starts_with("input")).unwrap();
    let sandbox = Sandbox::new();
    let imported = sandbox.run(&["--json", "import", input.path().to_str().unwrap()]).stdout;
    let imported: Value = serde_json::from_slice(&imported).unwrap_or_default();
    let runs = list(&imported["runs"]);
    if runs.is_empty() {
        return Vec::from_iter((expect["refusal_ok"] != true).then(|| "no run".into()));
    }
    let mut faults = Vec::new();
    for (field, want) in expect["totals"].as_object().into_iter().flatten() {
        let want = want.as_f64().unwrap();
        let have = match field.as_str() {
            "runs" => runs.len() as f64,
            _ => runs.iter().filter_map(|run| run[field].as_f64()).sum(),
        };
        if (have - want).abs() > if field == "cost_usd" { want * COST_TOLERANCE } else { 0.0 } {
            faults.push(format!("{field} {have}, not {want}"));
        }
    }
    let is_quiet = expect["quiet"] == true;
    if is_quiet || expect.get("finding").is_some() {
        let kinds: Vec<_> = runs.iter().flat_map(|run| serious_kinds(&sandbox, run)).collect();
        let is_wanted = |kind: &String| {
            let mut wanted = list(&expect["finding"]).iter();
            wanted.any(|it| it == kind || it == "*" || (it == "loop" && LOOPS.contains(&&**kind)))
        };
        if if is_quiet { !kinds.is_empty() } else { !kinds.iter().any(is_wanted) } {
            faults.push(format!("findings {kinds:?}"));
        }
    }
    faults
}

fn serious_kinds(sandbox: &Sandbox, run: &Value) -> Vec<String> {
    let diagnosis = sandbox.json(&["diagnose", run["id"].as_str().unwrap()]);
    let serious = list(&diagnosis["findings"]).iter().filter(|it| it["severity"] != "low");
    serious.map(|finding| finding["kind"].as_str().unwrap().into()).collect()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
