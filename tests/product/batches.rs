//! Batches and tasks: their names, their outcomes, and comparing them.

use serde_json::{Value, json};

use crate::sandbox::Sandbox;
use crate::trials::{LOCKED, Trial, import, items};

fn batches(sandbox: &Sandbox, id: &str) -> Value {
    items(&sandbox.json(&["runs"])).iter().find(|run| run["id"] == id).unwrap()["batches"].clone()
}

fn unjudged(task: usize) -> Trial {
    Trial { passed: None, ..Trial::of(task, true) }
}

#[test]
fn a_batch_is_named_after_what_was_imported_and_keeps_that_name() {
    let sandbox = Sandbox::new();
    import(&sandbox, "monday/results", (0..2).map(unjudged));
    import(&sandbox, "tuesday/results", (0..2).map(unjudged));
    let (monday, tuesday) = ("monday-results-000", "tuesday-results-000");
    assert_eq!(
        [monday, tuesday].map(|id| batches(&sandbox, id)),
        [json!(["results"]), json!(["tuesday/results"])]
    );
    sandbox.text(&["import", "monday"]);
    sandbox.text(&["metrics", "monday/results/000.jsonl"]);
    sandbox.text(&["import", "--again"]);
    assert_eq!(batches(&sandbox, monday), json!(["results"]));
    sandbox.text(&["import", "monday", "--batch", "baseline"]);
    assert_eq!(batches(&sandbox, monday), json!(["baseline"]));

    let files =
        ["a", "b"].map(|id| sandbox.trace(&format!("loose/{id}/run.jsonl"), unjudged(0).lines(id)));
    sandbox.text(&["import", &files[0], &files[1]]);
    assert_eq!(batches(&sandbox, "b"), json!(["loose"]));
    let both = [unjudged(0).lines("c"), unjudged(1).lines("d")].concat();
    sandbox.text(&["import", &sandbox.trace("all.jsonl", both)]);
    assert_eq!(items(&sandbox.json(&["runs", "--batch", "all", "--batch", "loose"])).len(), 4);
    assert_eq!(
        items(&sandbox.json(&["search", "look it up", "--batch", "loose"])["hits"]).len(),
        2
    );
    assert_eq!(sandbox.json(&["delete", "--batch", "loose"])["runs"], json!(["a", "b"]));
}

#[test]
fn a_copy_in_another_folder_is_in_both_batches_and_an_export_keeps_them() {
    let sandbox = Sandbox::new();
    for folder in ["a", "b"] {
        sandbox.trace(&format!("{folder}/run.jsonl"), unjudged(0).lines("same"));
        sandbox.text(&["import", folder]);
    }
    assert_eq!(batches(&sandbox, "same"), json!(["a", "b"]));
    let other = Sandbox::new();
    other.text(&["import", &other.file("export.jsonl", sandbox.text(&["export", "--all"]))]);
    assert_eq!(batches(&other, "same"), json!(["a", "b"]));
}

#[test]
fn spans_name_their_batch_and_their_task() {
    let sandbox = Sandbox::new();
    let attribute = |key: &str, value: &str| json!({"key": key, "value": {"stringValue": value}});
    let span = json!({"traceId": "0af7651916cd43dd8448eb211c80319c", "spanId": "b7ad6b7169203331", "name": "chat",
        "startTimeUnixNano": "1700000000000000000", "endTimeUnixNano": "1700000001000000000",
        "attributes": [attribute("gen_ai.operation.name", "chat"), attribute("gen_ai.request.model", "m"), attribute("loop.task_id", "t7")]});
    let export = json!({"resourceSpans": [{"resource": {"attributes": [attribute("loop.batch", "nightly")]}, "scopeSpans": [{"spans": [span]}]}]});
    let run = sandbox.json(&["import", &sandbox.trace("spans.json", [export])])["runs"][0].take();
    assert_eq!(json!([run["batches"], run["task"]]), json!([["nightly"], "t7"]));
}

#[test]
fn a_name_works_as_an_id_and_tags_repeat() {
    let sandbox = Sandbox::new();
    import(&sandbox, "a", (0..3).map(unjudged));
    import(&sandbox, "b", (0..2).map(unjudged));
    let edit =
        |name: &str, tags: &str| sandbox.json(&["edit", name, "--tags", tags])[0]["id"].take();
    assert_eq!(edit("ticket-2", "size=small,kept"), "a-002");
    assert_eq!(edit("b/ticket-1", "size=large,kept"), "b-001");
    assert_eq!(edit("a/ticket-1", "size=large"), "a-001");
    let (_, error) = sandbox.failure(&["diagnose", "ticket-0"]);
    assert!(error.contains("2 runs are called") && error.contains("b-000 (in b)"), "{error}");
    let count = |tags: &[&str]| items(&sandbox.json(&[&["runs"], tags].concat())).len();
    assert_eq!(count(&["--tag", "size=large", "--tag", "kept"]), 1);
    assert_eq!(count(&["--tag", "size=large", "--tag", "size=small"]), 3);
}

#[test]
fn a_swe_bench_report_labels_one_batch_and_the_runs_show_why_they_failed() {
    let sandbox = Sandbox::new();
    import(&sandbox, "a", (0..5).map(unjudged));
    import(&sandbox, "b", (0..5).map(unjudged));
    let report = json!({"total_instances": 6, "resolved_ids": ["t0"], "unresolved_ids": ["t1"], "empty_patch_ids": ["t2"],
        "error_ids": ["t3"], "incomplete_ids": ["t5"], "schema_version": 2});
    let report = sandbox.trace("summary.json", [report]);
    let ambiguous = sandbox.run(&["outcomes", &report]);
    assert!(String::from_utf8_lossy(&ambiguous.stdout).contains("choose a batch"));
    let tests = json!({"FAIL_TO_PASS": {"success": [], "failure": ["test_close"]}, "PASS_TO_PASS": {"success": ["test_a"], "failure": ["test_open"]}});
    let instance = json!({"t1": {"patch_is_None": false, "patch_exists": true, "patch_successfully_applied": true, "resolved": false, "tests_status": tests}});
    sandbox.file("logs/t1/report.json", format!("{instance:#}"));
    sandbox.text(&["outcomes", "logs", "--batch", "b"]);
    assert_eq!(sandbox.json(&["outcomes", &report, "--batch", "b"])["without_outcome"], 1);

    let ends = |batch| {
        Value::from_iter(
            items(&sandbox.json(&["runs", "--batch", batch]))
                .iter()
                .map(|it| json!([it["status"], it["reason"]])),
        )
    };
    assert_eq!(
        ends("b"),
        json!([
            ["succeeded", null],
            ["failed", "it left tests failing, and broke others"],
            ["failed", "the patch was empty"],
            ["failed", "the evaluation ended in an error"],
            ["unknown", null]
        ])
    );
    assert_eq!(ends("a"), json!(vec![json!(["unknown", null]); 5]));
    let text = sandbox.text(&["diagnose", "b-001"]);
    assert!(text.contains("Still failing: test_close") && text.contains("test_open"), "{text}");
    sandbox.text(&["edit", "b-001", "--outcome", "succeeded"]);
    assert_eq!(sandbox.json(&["diagnose", "b-001"]).get("evaluation"), None);
}

#[test]
fn batches_are_paired_by_task_and_a_regression_fails_the_check() {
    let sandbox = Sandbox::new();
    import(&sandbox, "base", (0..31).map(|task| Trial::of(task, task < 20)));
    import(
        &sandbox,
        "same",
        (0..30).map(|task| Trial::of(task, (2..23).contains(&task))).chain([Trial::of(40, true)]),
    );
    import(
        &sandbox,
        "bad",
        (0..30).map(|task| Trial {
            is_locked: task < 12,
            ..Trial::of(task, (12..20).contains(&task))
        }),
    );
    let compare = |a, b| sandbox.json(&["compare", "--batch", a, "--batch", b]);
    let same = compare("base", "same");
    let lists =
        ["verdict", "gained", "lost", "only_in_a", "only_in_b"].map(|field| same[field].clone());
    assert_eq!(
        json!(lists),
        json!(["unclear", ["t20", "t21", "t22"], ["t0", "t1"], ["t30"], ["t40"]])
    );
    assert!(same["summary"].as_str().unwrap().starts_with("No detectable difference"));
    let bad = compare("base", "bad");
    assert_eq!(
        json!([bad["verdict"], bad["patterns"][0]["signature"], bad["patterns"][0]["rate"]["b"]]),
        json!(["worse", LOCKED, 0.4])
    );
    assert_eq!(compare("bad", "base")["verdict"], "better");
    assert!(
        sandbox
            .text(&["report", "--batch", "base", "--batch", "bad", "-o", "-"])
            .contains("bad is worse than base")
    );
    sandbox.text(&["compare", "--batch", "base", "--batch", "bad", "--tasks", "tasks.csv"]);
    assert!(
        std::fs::read_to_string(sandbox.path().join("tasks.csv"))
            .unwrap()
            .contains("t0,lost,1,0,1")
    );

    let check = |more: &[&str]| {
        sandbox.run(&[&["check", "--against", "base", "--batch"], more].concat()).status.code()
    };
    assert_eq!(
        [check(&["same"]), check(&["bad"]), check(&["same", "--max-lost", "1"])],
        [0, 1, 1].map(Some)
    );
    import(&sandbox, "unlabelled", (0..30).map(unjudged));
    import(&sandbox, "crashed", (0..3).map(|task| Trial::of(task, true)));
    assert_eq!(
        [check(&["unlabelled"]), check(&["crashed"]), check(&["absent"])],
        [1, 1, 1].map(Some)
    );
}

#[test]
fn a_failed_run_is_put_beside_a_passing_trial_by_what_they_did() {
    let sandbox = Sandbox::new();
    let trial = |id: &str, greeting: &str, calls: &[(&str, Value)], status: &str| {
        let mut lines = vec![
            json!({"type": "run", "id": id, "task_id": "move"}),
            json!({"type": "message", "agent": "user", "payload": greeting}),
        ];
        for (tool, args) in calls {
            lines.push(json!({"type": "model_call", "agent": "desk", "output": format!("{greeting} One moment.")}));
            lines.push(json!({"type": "tool_call", "agent": "desk", "tool": tool, "args": args, "result": "ok"}));
        }
        lines.push(json!({"type": "end", "status": status, "basis": "verified"}));
        lines
    };
    let (user, seats) = (("get_user", json!({"id": 7})), ("get_seats", json!({"flight": "LH1"})));
    let book = |seat: &str| ("book_seat", json!({"flight": "LH1", "seat": seat}));
    let thought = ("think", json!({"thought": "Which seat?"}));
    let failed =
        trial("failed", "Hi there!", &[seats.clone(), thought, user.clone(), book("9C")], "failed");
    let passed = trial("passed", "Good morning.", &[user, seats, book("2A")], "succeeded");
    sandbox.text(&["import", &sandbox.trace("trials.jsonl", [failed, passed].concat())]);
    let compared = sandbox.json(&["compare", "failed"]);
    let first = &compared["actions"]["pairs"]
        [compared["actions"]["first_difference"].as_u64().unwrap() as usize];
    assert_eq!(
        json!([first["relation"], first["fields"]]),
        json!(["changed", [["seat", "9C", "2A"]]])
    );
    assert_eq!(json!([compared["diverges_at"], compared["first_different"]]), json!([4, [8, 6]]));
    assert!(!sandbox.text(&["compare", "failed"]).contains("Good morning"));
    assert_eq!(sandbox.failure(&["compare", "passed"]).0, 2);
}
