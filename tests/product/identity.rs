//! Only a true continuation extends a run. Anything else is a new run, and the old one stays.

use serde_json::{Value, json};

use crate::commands::rewriting;
use crate::import::calls;
use crate::sandbox::{Sandbox, Served};

/// The stored runs' values of these fields.
pub fn listed(sandbox: &Sandbox, fields: &[&str]) -> Value {
    let runs = sandbox.json(&["runs"]);
    let row = |run: &Value| fields.iter().map(|field| run[field].clone()).collect::<Value>();
    runs.as_array().unwrap().iter().map(row).collect()
}

/// Waits until the runs have these numbers of calls. The limit only keeps a failure from hanging.
pub async fn until_calls(served: &Served, wanted: &[u64]) {
    let mut found = Vec::new();
    for _ in 0..1500 {
        let page = served.get("runs?ascending=true").await;
        let rows = page["rows"].as_array().unwrap().iter();
        found = rows.map(|run| run["model_calls"].as_u64().unwrap()).collect();
        if found == wanted {
            return;
        }
        tokio::time::sleep(std::time::Duration::from_millis(20)).await;
    }
    panic!("the runs have {found:?} calls, not {wanted:?}");
}

/// Ways to write a run that takes these steps, with an id or without, in lines or as a document.
const WRITERS: [fn(&[&str]) -> String; 5] = [
    |steps| native(json!({}), steps),
    |steps| native(json!({"id": "r"}), steps),
    |steps| {
        let turn = |step| {
            [
                json!({"role": "user", "content": "Go on."}),
                json!({"role": "assistant", "content": step}),
            ]
        };
        json!({"messages": steps.iter().flat_map(turn).collect::<Value>()}).to_string()
    },
    |steps| {
        let step = |step| json!({"action": step, "response": step, "observation": "ok"});
        let info = json!({"model_stats": {"instance_cost": steps.len()}});
        let trajectory: Value = steps.iter().map(step).collect();
        json!({"environment": "main", "trajectory": trajectory, "history": [], "info": info})
            .to_string()
    },
    |steps| {
        let reply = |(number, step)| {
            let time = format!("2026-03-01T10:00:{number:02}Z");
            json!({"id": format!("m{number}"), "timestamp": time, "type": "gemini", "content": step})
        };
        let messages: Value = steps.iter().enumerate().map(reply).collect();
        json!({"sessionId": "g", "projectHash": "p", "messages": messages}).to_string()
    },
];

fn native(mut header: Value, steps: &[&str]) -> String {
    header["type"] = "run".into();
    let call = |step| json!({"type": "model_call", "agent": "a", "output": step});
    [header].into_iter().chain(steps.iter().map(call)).map(|line| format!("{line}\n")).collect()
}

const FIRST: [&str; 7] = ["a", "b", "c", "d", "e", "f", "g"];
const RERUN: [&str; 9] = ["a", "b", "c", "d", "e", "f", "x", "y", "z"];

#[test]
fn a_rerun_that_opens_alike_is_a_new_run_and_the_old_keeps_its_label() {
    for write in WRITERS {
        let sandbox = Sandbox::new();
        let import = |steps| sandbox.json(&["import", &sandbox.file("out.json", write(steps))]);
        import(&FIRST[..3]);
        let first = import(&FIRST)["runs"][0]["id"].as_str().unwrap().to_owned();
        sandbox.json(&["edit", &first, "--outcome", "failed", "--note", "mine"]);
        let before = sandbox.text(&["export", &first]);
        for len in [2, 7, 8, 9] {
            import(&RERUN[..len]);
        }
        let expected = json!([[7, "failed", "mine"], [9, "unknown", null]]);
        assert_eq!(
            listed(&sandbox, &["model_calls", "status", "note"]),
            expected,
            "{}",
            write(&["a"])
        );
        assert_eq!(sandbox.text(&["export", &first]), before);
    }
}

#[tokio::test]
async fn a_watched_rerun_is_a_new_run() {
    for write in WRITERS {
        let sandbox = Sandbox::new();
        sandbox.file("logs/out.json", write(&FIRST));
        let served = sandbox.serve();
        let folder = json!({"path": sandbox.path().join("logs")});
        served.send(reqwest::Method::POST, "sources/folders", folder).await;
        until_calls(&served, &[7]).await;
        for len in [7, 9] {
            sandbox.file("logs/out.json", write(&RERUN[..len]));
            until_calls(&served, &[7, len as u64]).await;
        }
    }
}

#[test]
fn the_same_steps_under_another_task_or_ending_are_another_run() {
    let end = |status| format!("{}\n", json!({"type": "end", "status": status}));
    let plain = |len| native(json!({"id": "r"}), &FIRST[..len]);
    let task = |task, len| native(json!({"id": "r", "task": task}), &FIRST[..len]);
    for versions in [
        [task("Add tax.", 2), task("Add VAT.", 3)],
        [plain(2) + &end("failed"), plain(2) + &end("succeeded")],
        [plain(2) + &end("unknown"), plain(3)],
    ] {
        let sandbox = Sandbox::new();
        for version in &versions {
            sandbox.json(&["import", &sandbox.file("out.jsonl", version)]);
        }
        assert_eq!(sandbox.json(&["runs"]).as_array().unwrap().len(), 2, "{versions:?}");
    }
}

#[test]
fn a_rerun_that_is_appended_under_the_same_id_is_a_new_run() {
    let sandbox = Sandbox::new();
    let run = |values, status| rewriting("r", values, json!({"type": "end", "status": status}));
    let (first, second) = (run(&["a", "b"], "failed"), run(&["a", "c", "d"], "succeeded"));
    sandbox.json(&["import", &sandbox.trace("out.jsonl", first.clone())]);
    for _ in 0..2 {
        sandbox.json(&["import", &sandbox.trace("out.jsonl", [&first[..], &second].concat())]);
    }
    assert_eq!(
        listed(&sandbox, &["model_calls", "status"]),
        json!([[2, "failed"], [3, "succeeded"]])
    );
}

#[test]
fn files_with_one_run_field_and_no_header_do_not_merge_in_silence() {
    let without_rounds =
        |text| format!("{}\n", json!({"type": "model_call", "run": "r", "output": text}));
    for (one, other, expected, said) in [
        (without_rounds("x"), without_rounds("y"), json!([[1], [1]]), "a different run has the id"),
        (
            calls("r", 1..=1, "x"),
            calls("r", 1..=3, "y"),
            json!([[1], [3]]),
            "a different run has the id",
        ),
        (calls("r", 1..=2, "x"), calls("r", 3..=4, "x"), json!([[4]]), "the two are one run"),
    ] {
        let sandbox = Sandbox::new();
        let files = [sandbox.file("a.jsonl", one), sandbox.file("b.jsonl", other)];
        let problems = sandbox.json(&["import", &files[0], &files[1]])["problems"].to_string();
        assert!(problems.contains(said), "{problems}");
        assert_eq!(listed(&sandbox, &["model_calls"]), expected);
    }
}

#[test]
fn a_folders_runs_are_not_those_of_one_with_a_longer_name() {
    let sandbox = Sandbox::new();
    for folder in ["logs", "logs2"] {
        sandbox.file(&format!("{folder}/a.jsonl"), calls(folder, 1..=1, "x"));
        sandbox.json(&["import", folder]);
    }
    for source in ["logs", "logs/", "logs/a.jsonl"] {
        let runs = sandbox.json(&["runs", "--source", source]);
        assert_eq!(json!([runs[0]["id"], runs[1]]), json!(["logs", null]));
    }
}

#[test]
fn numbers_that_json_cannot_hold_are_reported_where_they_are_lost() {
    let sandbox = Sandbox::new();
    let write =
        |value| format!("{{\"type\": \"state_write\", \"key\": \"loss\", \"value\": {value}}}\n");
    sandbox.file("snapshots/1.json", "{\"loss\": NaN}");
    let lines = ["NaN", "None", "-Infinity", "[\"NaN\",]", "1e999"].map(write).concat();
    let problems = sandbox.json(&["import", &sandbox.file("a.jsonl", lines)])["problems"].take();
    let said = |it: &Value| (it["line"].as_u64().unwrap(), it["message"].to_string());
    let problems: Vec<_> = problems.as_array().unwrap().iter().map(said).collect();
    let expected = [(1, "`NaN`"), (1, "`NaN`"), (3, "`-Infinity`"), (5, "`1e999`")];
    assert_eq!(problems.len(), expected.len(), "{problems:?}");
    for ((line, message), (wanted, number)) in problems.iter().zip(expected) {
        assert!(*line == wanted && message.contains(number), "{line}: {message}");
    }
}

#[test]
fn a_reruns_snapshots_go_to_the_rerun() {
    let sandbox = Sandbox::new();
    let snapshot = |round: u32, draft: &str| {
        sandbox.file(&format!("snapshots/{round}.json"), json!({"draft": draft}).to_string());
    };
    let import = |rounds, text| {
        sandbox.json(&["import", &sandbox.file("out.jsonl", calls("r", rounds, text))])
    };
    let drafts = |run: &str| {
        [1, 2, 3]
            .map(|at| sandbox.json(&["state", run, "--at", &at.to_string()])["state"].to_string())
    };
    (1..=3).for_each(|round| snapshot(round, "old"));
    import(1..=3, "x");
    snapshot(1, "new");
    assert!(import(1..=1, "x")["problems"].to_string().contains("keeps its own"));
    let rerun = import(1..=1, "y")["runs"][0]["id"].take();
    (2..=3).for_each(|round| snapshot(round, "new"));
    assert_eq!(import(1..=3, "y")["problems"], json!([]));
    assert!(drafts("r").iter().all(|state| state.contains("old") && !state.contains("new")));
    assert!(drafts(rerun.as_str().unwrap()).iter().all(|state| state.contains("new")));
}
