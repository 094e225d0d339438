//! Patterns across a batch, and the way from one to an experiment.

use loopscope_tests::{Say, ScriptedModel};
use serde_json::{Value, json};

use crate::diagnosis::unpacked;
use crate::mcp_client::McpClient;
use crate::sandbox::{Sandbox, failure_of, test_data};
use crate::trials::{LOCKED, Trial, import, items, night};

fn with_night() -> Sandbox {
    let sandbox = Sandbox::new();
    import(&sandbox, "night", night());
    sandbox
}

fn of_kind<'a>(report: &'a Value, kind: &str) -> &'a Value {
    items(&report["patterns"]).iter().find(|it| it["kind"] == kind).unwrap()
}

fn explains_any(report: &Value) -> bool {
    items(&report["patterns"]).iter().any(|it| it["explains_failure"] == true)
}

#[test]
fn a_pattern_in_three_tenths_of_the_failures_ranks_first() {
    let sandbox = with_night();
    let report = sandbox.json(&["patterns", "--batch", "night"]);
    let [locked, slow] = items(&report["patterns"]) else { panic!("{report}") };
    let figures = |it: &Value| {
        json!([it["runs"], it["failed"], it["succeeded"], it["explains_failure"], it["evidence"]])
    };
    assert_eq!(locked["signature"], LOCKED);
    assert_eq!(figures(locked), json!([9, 9, 0, true, "explains"]));
    assert_eq!(figures(slow), json!([34, 10, 24, false, "as_common_in_successes"]));
    assert!((locked["cost_usd"].as_f64().unwrap() - 0.09).abs() < 1e-9);
    assert_eq!(json!([locked["examples"][0]["step"], report["unexplained"]]), json!([3, 21]));
    assert_eq!(items(&sandbox.json(&["runs", "--with-pattern", LOCKED])).len(), 9);
    let text = sandbox.text(&["patterns"]);
    assert!(
        text.contains("30% (17% to 48%)") && text.contains("do not explain the other 21"),
        "{text}"
    );
}

#[test]
fn many_trials_of_a_few_tasks_explain_nothing() {
    let sandbox = Sandbox::new();
    let trials =
        (0..60).map(|run| Trial { is_locked: run % 4 == 0, ..Trial::of(run % 4, run % 4 != 0) });
    import(&sandbox, "repeats", trials);
    let report = sandbox.json(&["patterns"]);
    assert_eq!(
        json!([report["patterns"][0]["failed"], report["patterns"][0]["evidence"]]),
        json!([15, "unclear"])
    );
    assert!(report["summary"].as_str().unwrap().contains("do not explain the failures"));
}

#[test]
fn without_outcomes_the_costliest_comes_first_and_that_is_said() {
    let sandbox = Sandbox::new();
    import(&sandbox, "night", night().map(|trial| Trial { passed: None, ..trial }));
    let report = sandbox.json(&["patterns"]);
    assert_eq!(json!([report["patterns"][0]["runs"], report["unjudged"]]), json!([34, 100]));
    assert!(!explains_any(&report) && report["summary"].as_str().unwrap().contains("by cost"));
    let (_, error) = sandbox.failure(&["patterns", "--batch", "nihgt"]);
    assert!(error.contains("no batch `nihgt`") && error.contains("night"), "{error}");
}

/// The rules excuse a run that passed its check. A pattern must not inherit that.
#[test]
fn a_finding_that_only_failures_are_given_explains_nothing() {
    let sandbox = Sandbox::new();
    let runs = (0..40).flat_map(|run| {
        let (passed, status) = if run < 20 { (true, "succeeded") } else { (false, "failed") };
        [
            json!({"type": "run", "id": format!("r{run}")}),
            json!({"type": "tool_call", "agent": "a", "tool": "write_file", "args": {"path": "src/a.py", "content": "x = 1"}, "result": "ok"}),
            json!({"type": "message", "agent": "a", "payload": "I changed the constant."}),
            json!({"type": "verification", "passed": passed}),
            json!({"type": "end", "status": status, "basis": "verified"}),
        ]
    });
    sandbox.text(&["import", &sandbox.trace("runs.jsonl", runs)]);
    let report = sandbox.json(&["patterns"]);
    let unchecked = of_kind(&report, "unchecked_edits");
    assert_eq!(json!([unchecked["failed"], unchecked["succeeded"]]), json!([20, 20]));
    assert!(!explains_any(&report));
}

#[test]
fn the_exported_table_leaves_out_warm_ups_as_the_command_does() {
    let sandbox = Sandbox::new();
    for (id, tags) in [("one", vec![]), ("two", vec![]), ("stub", vec!["warm-up"])] {
        let failed =
            json!({"type": "tool_call", "agent": "a", "name": "fetch", "error": "timed out"});
        let lines = [json!({"type": "run", "id": id, "tags": tags}), failed];
        sandbox.json(&["import", &sandbox.trace(&format!("{id}.jsonl"), lines)]);
    }
    assert_eq!(sandbox.json(&["patterns"])["patterns"][0]["runs"], 2);
    let table = sandbox.text(&["export", "--all", "--format", "csv", "--table", "patterns"]);
    assert!(table.lines().nth(1).unwrap().contains(",false,2,"), "{table}");
}

#[test]
fn diagnose_lists_many_runs() {
    let sandbox = Sandbox::new();
    sandbox.text(&["import", "--samples"]);
    let all = sandbox.json(&["diagnose", "--all"]);
    let spin = items(&all["runs"]).iter().find(|run| run["id"] == "sample-spin").unwrap();
    assert_eq!(spin["findings"], sandbox.json(&["diagnose", "sample-spin"])["findings"]);
    assert_eq!(items(&all["runs"]).len(), items(&sandbox.json(&["runs"])).len());
}

#[test]
fn an_experiment_forks_just_before_a_pattern_with_an_addition_to_the_prompt() {
    let sandbox = with_night();
    let model = ScriptedModel::start(|asked| {
        let is_warned =
            asked.body.to_string().contains("You close tickets.\\n\\nIf it is locked, say so.");
        let has_tried = asked.body["messages"]
            .as_array()
            .unwrap()
            .iter()
            .any(|it| it["content"].to_string().contains("is locked") && it["role"] == "tool");
        let task = asked.body.to_string().split("Close ticket ").nth(1).unwrap()[..1]
            .parse::<u32>()
            .unwrap();
        if is_warned || has_tried {
            Say::text("It is locked.")
        } else {
            Say::call("save_ticket", json!({"ticket": task}))
        }
    });
    let arm = r#"name=warned add_prompt="If it is locked, say so.""#;
    let mut start = sandbox.command(&[
        "--json",
        "experiment",
        "start",
        "--pattern",
        LOCKED,
        "--pattern-runs",
        "2",
    ]);
    start
        .args(["--samples", "1", "--name", "Locks", "--arm", arm, "--budget", "5", "--yes"])
        .envs(model.env());
    let output = start.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let result: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(
        result["runs"],
        json!([{"id": "night-000", "name": "ticket-0", "at": 1}, {"id": "night-001", "name": "ticket-1", "at": 1}])
    );
    let arms = items(&result["arms"])
        .iter()
        .map(|it| json!([it["name"], it["models"], it["pattern_rate"]["value"]]));
    assert_eq!(
        Value::from_iter(arms),
        json!([["control", ["gpt-4o"], 1.0], ["warned", ["gpt-4o"], 0.0]])
    );
    let after = sandbox.json(&["patterns"]);
    assert_eq!(after["runs"], 100);
    assert!(after["notes"].to_string().contains("forks"), "{after}");
}

#[test]
fn a_question_has_a_price_first_and_only_checked_answers_count() {
    let sandbox = Sandbox::new();
    import(
        &sandbox,
        "night",
        (0..6).map(|task| Trial { is_locked: task < 3, ..Trial::of(task, task >= 3) }),
    );
    let model = ScriptedModel::start(|asked| {
        let run = asked.last_text();
        assert!(!run.contains("succeeded") && !run.contains("ENDED"), "{run}");
        let lines = || run.lines().filter_map(|line| line.parse::<Value>().ok());
        let locked = lines().find(|line| line["text"].to_string().contains("is locked"));
        let quote = if run.contains("ticket 2 is") { "the door was shut" } else { "is locked" };
        let yes = locked.map(|line| json!({"answer": "yes", "event": line["event"], "quote": quote, "reason": "It gave up."}));
        Say::text(yes.unwrap_or(json!({"answer": "no"})).to_string())
    });
    let command = |more: &[&str]| {
        let mut command = sandbox.command(&[
            "--json",
            "patterns",
            "--ask",
            "Did it give up?",
            "--judge",
            "openai/gpt-4o",
        ]);
        command.args(more).envs(model.env());
        command
    };
    let ask = |more: &[&str]| {
        serde_json::from_slice::<Value>(&command(more).output().unwrap().stdout).unwrap()
    };
    let (_, refusal) = failure_of(command(&[]));
    assert!(
        refusal.contains("6 questions") && refusal.contains('$') && model.asked().is_empty(),
        "{refusal}"
    );
    assert_eq!(ask(&["--yes", "--budget", "0.001"])["judge"]["unasked"]["questions"], 6);
    assert!(model.asked().is_empty());

    let report = ask(&["--yes"]);
    let row = of_kind(&report, "question");
    assert_eq!(
        json!([
            row["failed"],
            row["succeeded"],
            row["rate_in_failed"]["value"],
            row["examples"][0]["step"]
        ]),
        json!([2, 0, 1.0, 3])
    );
    assert!(row["opinion"].as_str().unwrap().contains("opinion"));
    assert!(report["notes"].to_string().contains("quotation is not in the run (1)"), "{report}");
    let again = ask(&["--report", "asked.html"]);
    assert_eq!((of_kind(&again, "question"), model.asked().len()), (row, 6));
    assert!(
        std::fs::read_to_string(sandbox.path().join("asked.html"))
            .unwrap()
            .contains("Did it give up?")
    );
}

#[test]
fn reports_tables_and_mcp_have_the_patterns_without_secrets_or_markup() {
    const KEY: &str = concat!("sk-ant-", "api03-Zq8vLm2Xw9Tn4Rb7Kc1Yd6Hs3Jf5Gp0AeUiOo");
    let sandbox = Sandbox::new();
    let runs = (0..3).flat_map(|run| {
        let mut lines =
            Trial { is_locked: true, ..Trial::of(run, false) }.lines(&format!("r{run}"));
        lines[4]["error"] = format!("Error: <script>denied</script> for {KEY}").into();
        lines
    });
    sandbox.text(&["import", &sandbox.trace("night.jsonl", runs)]);
    let html = sandbox.text(&["report", "--batch", "night", "-o", "-"]);
    let table = |name| sandbox.text(&["export", "--all", "--format", "csv", "--table", name]);
    let mut mcp = McpClient::start(sandbox.command(&["mcp"]));
    let over_mcp = mcp.call("patterns", json!({"batch": "night"}));
    assert_eq!(over_mcp["patterns"]["items"][0]["failed"], 3);
    assert_eq!(mcp.call("costs", json!({"runs": ["ticket-1"]}))["cost_usd"], 0.03);
    assert!(!html.contains("<script>") && html.contains("Where the money went"));
    for shared in [html, table("patterns"), table("occurrences"), over_mcp.to_string()] {
        assert!(shared.contains("denied") && !shared.contains(&KEY[13..]), "{shared}");
    }
    assert!(table("costs").contains("r0,failed_calls,0.01"));
    mcp.close();
}

/// How many of 20 shuffles of the outcomes yield a pattern that explains failure.
fn explained_shuffles(sandbox: &Sandbox) -> usize {
    let runs = sandbox.json(&["runs"]);
    let mut outcomes =
        Vec::from_iter(items(&runs).iter().map(|run| run["status"].as_str().unwrap()));
    let mut random = fastrand::Rng::with_seed(19);
    let mut is_explained = |_: &usize| {
        random.shuffle(&mut outcomes);
        let labels = items(&runs)
            .iter()
            .zip(&outcomes)
            .map(|(run, outcome)| json!({"run": run["id"], "outcome": outcome}));
        sandbox.text(&["outcomes", &sandbox.trace("shuffled.jsonl", labels)]);
        explains_any(&sandbox.json(&["patterns"]))
    };
    (0..20).filter(|shuffle| is_explained(shuffle)).count()
}

#[test]
#[ignore = "needs LOOPSCOPE_TEST_DATA"]
fn swe_benchs_rejected_replies_and_missing_pytest_are_named() {
    let sandbox = Sandbox::new();
    unpacked(&sandbox, &test_data("labelled/labelled.tar.xz"), &["*swe-bench*"]);
    sandbox.text(&["import", "swe-bench"]);
    sandbox.text(&["outcomes", "swe-bench.csv", "--batch", "swe-bench"]);
    let (report, text) = (sandbox.json(&["patterns"]), sandbox.text(&["patterns"]));
    for signature in ["rejected_reply:", "missing_tool:pytest"] {
        let mut patterns = items(&report["patterns"]).iter();
        let found =
            patterns.find(|it| it["signature"].as_str().unwrap().starts_with(signature)).unwrap();
        assert!(
            found["failed"].as_u64() > Some(5) && found["succeeded"].as_u64() > Some(5),
            "{found}"
        );
        assert!(text.contains(&found["title"].as_str().unwrap()[..20]), "{text}");
    }
    let parts =
        items(&report["costs"]["parts"]).iter().filter_map(|part| part["cost_usd"].as_f64());
    assert!((parts.sum::<f64>() - report["costs"]["cost_usd"].as_f64().unwrap()).abs() < 1e-6);
}

#[test]
#[ignore = "needs LOOPSCOPE_TEST_DATA"]
fn wrong_actions_lead_on_tau_bench_and_shuffled_outcomes_explain_nothing() {
    let sandbox = Sandbox::new();
    sandbox.text(&["import", &test_data("corpus/tau-bench")]);
    let report = sandbox.json(&["patterns"]);
    for pattern in &items(&report["patterns"])[..3] {
        let tool = pattern["signature"].as_str().unwrap().strip_prefix("wrong_action:");
        assert!(
            tool.is_some_and(|it| !it.contains(' ')) && pattern["explains_failure"] == true,
            "{pattern}"
        );
    }
    let trials = sandbox.json(&["compare", "--batch", "trial=0", "--batch", "trial=1"]);
    assert_eq!(
        json!([items(&trials["gained"]).len(), items(&trials["lost"]).len(), trials["verdict"]]),
        json!([10, 9, "unclear"])
    );
    assert!(explained_shuffles(&sandbox) <= 1);
}
