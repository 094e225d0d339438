//! Cohorts, reports and exports.

use proptest::prelude::*;
use serde_json::{Value, json};

use crate::commands::rewriting;
use crate::sandbox::{Sandbox, sample, test_data, test_python};

const HOSTILE: &str =
    "=cmd|'x'!A1 </svg><script>alert(1)</script> ops@example.com sk-0123456789abcdefghij";

fn hostile_run(id: &str) -> Vec<Value> {
    let end = json!({"type": "end", "status": "failed", "reason": HOSTILE});
    let mut lines = rewriting(id, &[HOSTILE, id, id, id], end);
    (lines[0]["name"], lines[0]["task"], lines[1]["agent"]) =
        (HOSTILE.into(), HOSTILE.into(), HOSTILE.into());
    lines
}

#[test]
fn cohorts_count_only_what_is_known() {
    let sandbox = Sandbox::new();
    let run = |id: &str, rounds: usize, status: &str, basis: &str, tag: &str| {
        let mut lines = rewriting(
            id,
            &vec![id; rounds],
            json!({"type": "end", "status": status, "basis": basis}),
        );
        lines[0]["tags"] = json!([tag]);
        lines
    };
    let unpriced =
        [json!({"type": "run", "id": "e"}), json!({"type": "model_call", "output": "hm"})];
    let runs = [
        run("a", 1, "succeeded", "verified", "x"),
        run("b", 2, "failed", "verified", "x"),
        run("c", 5, "succeeded", "claimed", "x"),
        unpriced.to_vec(),
    ];
    sandbox.json(&["import", &sandbox.trace("runs.jsonl", runs.concat())]);
    let cohorts = sandbox.json(&["cohorts", "--all", "--by", "tag"]);
    let figures = |at: usize, names: &[&str]| {
        names.iter().map(|name| cohorts[at][name].clone()).collect::<Value>()
    };
    let names =
        ["group", "runs", "judged", "success_rate", "median_rounds", "cost_usd", "cost_p50_usd"];
    assert_eq!(figures(0, &names), json!(["x", 3, 2, 0.5, 2.0, 0.8, 0.2]));
    assert_eq!(figures(1, &names), json!([null, 1, 0, null, 1.0, null, null]));
    let near = |name: &str, wanted: f64| (cohorts[0][name].as_f64().unwrap() - wanted).abs() < 1e-9;
    assert!(near("cost_per_success_usd", 0.3) && near("cost_since_progress_usd", 0.4), "{cohorts}");
}

#[test]
fn trace_text_stays_text_and_redaction_reaches_every_format() {
    let sandbox = Sandbox::new();
    sandbox.json(&[
        "import",
        &sandbox.trace("a.jsonl", [hostile_run("a"), hostile_run("b")].concat()),
    ]);
    for runs in [&["a"][..], &["a", "b"]] {
        let report =
            |options: &[&str]| sandbox.text(&[&["report", "-o", "-"], runs, options].concat());
        let page = report(&[]);
        assert!(
            page.contains("&lt;script&gt;") && !page.contains("<script") && page.contains("<svg")
        );
        assert!(!page.contains("src=") && !page.contains("href="));
        assert!(!report(&["--format", "svg"]).contains("alert"));
        assert!(!report(&["--redact"]).contains("example.com"));
    }
    sandbox.json(&["sweep", "--all", "--report", "sweep.html"]);
    let sweep = std::fs::read_to_string(sandbox.path().join("sweep.html")).unwrap();
    assert!(sweep.contains("over 2 recorded runs") && sweep.contains("Frontier"));
    sandbox.json(&["report", "a", "-o", "chart.png"]);
    assert!(std::fs::read(sandbox.path().join("chart.png")).unwrap().starts_with(b"\x89PNG"));
    for options in [&["native"][..], &["otlp"], &["csv"], &["csv", "--table", "events"]] {
        let export = |more: &[&str]| {
            sandbox.text(&[&["export", "--all", "--format"], options, more].concat())
        };
        let (plain, redacted) = (export(&[]), export(&["--redact"]));
        assert!(
            plain.contains("ops@example.com") && redacted.contains("@hidden.invalid [secret:"),
            "{options:?}"
        );
        assert!(!redacted.contains("example.com") && !redacted.contains("sk-01"), "{options:?}");
        if options[0] == "csv" {
            assert!(
                plain.contains("'=cmd") && !plain.contains(",=cmd") && !plain.contains(",\"=cmd")
            );
        }
    }
}

#[test]
fn a_report_does_not_show_a_tiny_cost_as_zero() {
    let sandbox = Sandbox::new();
    let file = sandbox.trace("a.jsonl", [json!({"type": "model_call", "cost_usd": 0.00002})]);
    assert!(sandbox.text(&["report", &file, "-o", "-"]).contains("&lt;$0.0001"));
}

#[cfg(unix)]
#[test]
fn an_export_goes_through_a_named_pipe_and_leaves_it_in_place() {
    let (sandbox, run) = (Sandbox::new(), sample("slogan-zh.jsonl"));
    let pipe = sandbox.path().join("pipe");
    assert!(std::process::Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    let path = pipe.clone();
    let reader = std::thread::spawn(move || std::fs::read_to_string(path).unwrap());
    sandbox.text(&["export", &run, "--format", "csv", "-o", "pipe"]);
    assert!(!pipe.is_file());
    assert_eq!(reader.join().unwrap(), sandbox.text(&["export", &run, "--format", "csv"]));
}

#[test]
fn a_native_export_brings_forks_and_notes_back() {
    let (first, second) = (Sandbox::new(), Sandbox::new());
    let mut fork = hostile_run("fork");
    fork[0]["parent"] = json!({"run": "a", "at": 1, "inherited_events": 2});
    first.json(&[
        "import",
        &first.trace("a.jsonl", [hostile_run("a"), hostile_run("other"), fork].concat()),
    ]);
    first.json(&[
        "edit",
        "a",
        "--note",
        "看这里",
        "--outcome",
        "succeeded",
        "--ignore-keys",
        "draft",
    ]);
    let exported = first.text(&["export", "--no-redact", "a"]);
    let runs = &second.json(&["import", &second.file("a.jsonl", &exported)])["runs"];
    assert_eq!(json!([runs[0]["note"], runs[0]["outcome_basis"]]), json!(["看这里", "labelled"]));
    assert_eq!(json!([runs[1]["parent"]["run"], runs[2]]), json!(["a", null]));
    assert_eq!(second.json(&["metrics", "a"]), first.json(&["metrics", "a"]));
    assert_eq!(second.text(&["export", "--no-redact", "a"]), exported);
}

#[test]
fn a_file_cannot_pass_its_run_off_as_one_that_we_execute() {
    let sandbox = Sandbox::new();
    let user_data = json!({"execution": {"question": "go on?"}, "annotations": {"name": 7}});
    let lines =
        [json!({"type": "run", "id": "a", "user_data": user_data}), json!({"type": "message"})];
    let run = &sandbox.json(&["import", &sandbox.trace("a.jsonl", lines)])["runs"][0];
    assert_eq!(json!([run["status"], run["name"]]), json!(["unknown", "a"]));
}

fn any_event() -> impl Strategy<Value = Value> {
    let text = || prop_oneof!["\\PC{0,12}", "(Error|\\{\"b\":1,\"a\":2\\}|\n\t\"\\\\| )"];
    let value = || {
        (text(), any::<f64>(), 0..4).prop_map(|(text, number, shape)| match shape {
            0 => json!(text),
            1 => json!(number),
            2 => json!(null),
            _ => json!({"z": [text], "a": number}),
        })
    };
    let body = (0..9, text(), value(), any::<bool>()).prop_map(|(kind, text, value, flag)| match kind {
        0 => json!({"type": "message", "to": "b", "payload": value}),
        1 => json!({"type": "model_call", "input": [{"role": "user", "content": text}], "output": text, "usage": {"input_tokens": 0}}),
        2 => json!({"type": "tool_call", "tool": "t", "args": value, if flag { "result" } else { "error" }: text}),
        3 => json!({"type": "state_write", "key": "k", "value": value, "rejected": flag.then_some(text)}),
        4 => json!({"type": "snapshot", "state": {text: value}}),
        5 => json!({"type": "verification", "passed": flag, "detail": value}),
        6 => json!({"type": "arbitration", "level": "human", "verdict": value}),
        7 => json!({"type": "end", "status": "failed", "reason": text}),
        _ => json!({"type": "mine", "load": value}),
    });
    let common = (
        proptest::option::of(0..4_u32),
        proptest::option::of("(a|b|user)"),
        proptest::option::of(0.0..1e6),
    );
    (body, common, value()).prop_map(|(mut event, (round, agent, seconds), extra)| {
        (event["round"], event["agent"], event["extra"]) = (json!(round), json!(agent), extra);
        event["time"] = json!(seconds.map(|seconds| 1.7e9 + seconds));
        event
    })
}

/// Exports every run of `first`, and checks that the export imports as the same runs.
fn assert_imports_back(first: &Sandbox) {
    let (second, exported) = (Sandbox::new(), first.text(&["export", "--no-redact", "--all"]));
    let imported = second.json(&["import", &second.file("all.jsonl", &exported)]);
    assert_eq!(imported["problems"], json!([]));
    let again = second.text(&["export", "--no-redact", "--all"]);
    let changed = exported.lines().zip(again.lines()).find(|(before, after)| before != after);
    assert_eq!((changed, exported.len()), (None, again.len()));
    let figures = |sandbox: &Sandbox| {
        sandbox.text(&["export", "--no-redact", "--all", "--format", "csv", "--table", "rounds"])
    };
    assert!(figures(first) == figures(&second));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 12,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_native_export_imports_back_unchanged(runs in prop::collection::vec(prop::collection::vec(any_event(), 1..20), 1..12)) {
        let sandbox = Sandbox::new();
        let lines = runs.into_iter().enumerate().flat_map(|(number, events)| {
            std::iter::once(json!({"type": "run", "id": format!("run-{number}")})).chain(events)
        });
        sandbox.json(&["import", &sandbox.trace("runs.jsonl", lines)]);
        assert_imports_back(&sandbox);
    }
}

#[test]
#[ignore = "needs LOOPSCOPE_TEST_DATA"]
fn real_runs_of_other_formats_import_back_unchanged() {
    for folder in [
        "atif",
        "claude-code",
        "codex",
        "gemini-cli",
        "inspect-ai",
        "langsmith",
        "openhands",
        "otel",
    ] {
        let folder = test_data(&format!("corpus/{folder}"));
        let sandbox = Sandbox::new();
        sandbox.run(&["import", &folder]);
        assert_imports_back(&sandbox);
    }
}

#[test]
fn an_otlp_export_gives_the_same_metrics() {
    let (first, second) = (Sandbox::new(), Sandbox::new());
    let spin = sample("checkout-spin.jsonl");
    let exported = second.file("spans.jsonl", first.text(&["export", &spin, "--format", "otlp"]));
    let four = |sandbox: &Sandbox, run: &str| {
        let names =
            ["state_change_rate", "message_overlap", "escalations", "cost_usd", "tool_calls"];
        let rounds = sandbox.json(&["metrics", run])["rounds"].as_array().unwrap().clone();
        rounds.iter().map(|round| names.map(|name| round[name].clone())).collect::<Vec<_>>()
    };
    assert_eq!(four(&second, &exported), four(&first, &spin));
}

#[test]
#[ignore = "needs LOOPSCOPE_TEST_PYTHON"]
fn duckdb_reads_the_parquet_export_and_gets_our_totals() {
    let python = test_python();
    let sandbox = Sandbox::new();
    let runs = sandbox.json(&[
        "import",
        &sample("checkout-spin.jsonl"),
        &sample("slogan-zh.jsonl"),
    ])["runs"]
        .clone();
    sandbox.json(&["export", "--all", "--format", "parquet", "--out", "tables"]);
    let ours = |name: &str| {
        runs.as_array().unwrap().iter().map(|run| run[name].as_f64().unwrap()).sum::<f64>()
    };
    for table in ["runs", "rounds", "events"] {
        let query =
            format!("select sum(cost_usd), sum(input_tokens) from 'tables/{table}.parquet'");
        let script =
            "import duckdb, json, sys; print(json.dumps(duckdb.sql(sys.argv[1]).fetchall()[0]))";
        let mut duckdb = std::process::Command::new(&python);
        let ran = duckdb.args(["-c", script, &query]).current_dir(sandbox.path()).output().unwrap();
        let [cost, tokens]: [f64; 2] =
            serde_json::from_slice(&ran.stdout).unwrap_or_else(|_| panic!("{ran:?}"));
        assert!(
            (cost - ours("cost_usd")).abs() < 1e-9 && tokens == ours("input_tokens"),
            "{table}"
        );
    }
}

#[test]
fn a_run_that_is_named_twice_is_compared_with_itself_and_counted_once() {
    let (sandbox, run) = (Sandbox::new(), sample("checkout-spin.jsonl"));
    assert!(sandbox.text(&["report", &run, &run, "--out", "-"]).contains("2 runs compared"));
    let what_if = sandbox.json(&["whatif", &run, &run, "--brake", "max_rounds=3"]);
    assert_eq!(what_if["runs"].as_array().unwrap().len(), 1);
}
