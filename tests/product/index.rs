//! The index: stored results equal a fresh computation, and are not computed twice.

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use reqwest::Method;
use serde_json::{Value, json};

use crate::sandbox::{Sandbox, Served};

/// What an agent does for some rounds.
#[derive(Clone, Copy, Debug)]
enum Phase {
    Works,
    Repeats,
    Fails,
    Edits,
    Invents,
    /// A reviewer's remarks arrive this many rounds late.
    IsLate(u32),
}

fn phases(count: usize) -> impl Strategy<Value = Vec<(Phase, u32)>> {
    let phase = prop_oneof![
        4 => Just(Phase::Works),
        1 => Just(Phase::Repeats),
        1 => Just(Phase::Fails),
        1 => Just(Phase::Edits),
        1 => Just(Phase::Invents),
        1 => prop_oneof![1..4_u32, 100..400_u32].prop_map(Phase::IsLate),
    ];
    prop::collection::vec((phase, 1..12_u32), count)
}

fn events_of(phases: &[(Phase, u32)]) -> Vec<Value> {
    let each = phases.iter().flat_map(|&(phase, rounds)| (0..rounds).map(move |_| phase));
    let mut events = Vec::new();
    for (round, phase) in (1_u32..).zip(each) {
        let (words, tool, args, result) = match phase {
            Phase::Repeats => {
                ("Looking again.".into(), "read_file", json!({"path": "a.py"}), json!("x = 1"))
            }
            Phase::Fails => {
                ("Testing.".into(), "bash", json!({"command": "pytest"}), json!("1 failed in 0.1s"))
            }
            Phase::Edits => {
                let args = json!({"file_path": format!("m{}.py", round % 5), "content": format!("x = {round}\n")});
                (
                    format!("Writing part {round}."),
                    "Write",
                    args,
                    json!("File created successfully"),
                )
            }
            Phase::Invents => {
                let order = format!("ORD-{}", 70_000 + round);
                (format!("The order is {order}."), "refund", json!({"order": order}), json!("ok"))
            }
            _ => (
                format!("Step {round}."),
                "read_file",
                json!({"path": format!("f{round}.py")}),
                json!(format!("y = {round}")),
            ),
        };
        let usage = json!({"input_tokens": 100 + round, "output_tokens": 10});
        let input = [json!({"role": "user", "content": "Fix the shop."})];
        events.push(
            json!({"type": "model_call", "round": round, "agent": "maker", "model": "gpt-4o",
                           "input": input, "output": words, "usage": usage}),
        );
        events.push(json!({"type": "tool_call", "round": round, "agent": "maker", "tool": tool,
                           "args": args, "result": result}));
        if let Phase::IsLate(rounds) = phase {
            let round = round.saturating_sub(rounds).max(1);
            events.push(json!({"type": "message", "round": round, "agent": "reviewer", "payload": "Go on."}));
        }
    }
    for (number, event) in events.iter_mut().enumerate() {
        event["id"] = format!("e{number}").into();
        event["run"] = "long".into();
        event["time"] = (1_800_000_000 + number + number / 1000 * 3600).into();
    }
    events
}

fn lines(events: &[Value]) -> String {
    events.iter().map(|event| format!("{event}\n")).collect()
}

async fn post(served: &Served, events: &[Value]) {
    let sent = served.request(Method::POST, "/v1/events").bearer_auth(&served.token);
    sent.body(lines(events)).send().await.unwrap().error_for_status().unwrap();
}

/// All that the page can show of a run, apart from where the run came from.
async fn views(served: &Served, run: &str) -> Vec<(&'static str, Value)> {
    let mut views = Vec::new();
    for path in [
        "",
        "/diagnosis",
        "/claims",
        "/timeline",
        "/timeline?axis=time",
        "/timeline?from=100&to=130",
        "/rounds?offset=200&limit=600",
        "/steps?offset=1000&limit=300",
        "/steps?agent=reviewer",
        "/steps/700",
    ] {
        let mut view = served.get(&format!("runs/{run}{path}")).await;
        if path.is_empty() {
            (view["summary"]["source"], view["header"]) = Default::default();
            view["summary"]["batches"].take();
        }
        views.push((path, view));
    }
    let what_if = json!({"runs": [run], "brakes": {"same_call": 5, "max_cost": 0.4}});
    views.push(("whatif", served.send(Method::POST, "whatif", what_if).await));
    views
}

async fn assert_shows(served: &Served, run: &str, expected: &[(&str, Value)]) {
    for ((path, view), (_, expected)) in views(served, run).await.iter().zip(expected) {
        assert!(
            view == expected,
            "`{path}` differs:\n{view:.3000}\n{expected:.3000}",
            view = view.to_string(),
            expected = expected.to_string()
        );
    }
}

/// Posts the events in pieces that end at `cuts`, and restarts the server after every third.
async fn assert_any_split_is_like_one_import(events: &[Value], cuts: &[usize]) -> Value {
    let fresh = Sandbox::new();
    fresh.json(&["import", &fresh.file("long.jsonl", lines(events))]);
    let expected = views(&fresh.serve(), "long").await;

    let sandbox = Sandbox::new();
    let (mut served, mut start) = (sandbox.serve(), 0);
    for (number, end) in cuts.iter().copied().chain([events.len()]).enumerate() {
        for piece in events[start..end].chunks(4000) {
            post(&served, piece).await;
        }
        served.get(["runs/long/diagnosis", "runs/long/timeline", "runs"][number % 3]).await;
        if number % 3 == 2 && end < events.len() {
            served = sandbox.serve();
        }
        start = end;
    }
    assert_shows(&served, "long", &expected).await;
    served.get("runs").await;
    drop(served);
    assert_shows(&sandbox.serve(), "long", &expected).await;
    expected[1].1.clone()
}

fn kinds(diagnosis: &Value) -> Vec<&str> {
    diagnosis["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["kind"].as_str().unwrap())
        .collect()
}

#[tokio::test]
async fn stored_results_equal_a_fresh_computation_under_any_split() {
    let mut runner = TestRunner::deterministic();
    for _ in 0..4 {
        let events = events_of(&phases(220).new_tree(&mut runner).unwrap().current());
        let near_end = events.len() - 200..events.len();
        let cuts = prop::collection::btree_set(prop_oneof![1..events.len(), near_end], 9);
        let cuts = Vec::from_iter(cuts.new_tree(&mut runner).unwrap().current());
        let diagnosis = assert_any_split_is_like_one_import(&events, &cuts).await;
        assert!(events.len() > 2048 && kinds(&diagnosis).contains(&"repeated_call"), "{diagnosis}");
    }
}

#[tokio::test]
async fn a_very_long_run_carries_on_from_its_checkpoint_and_traces_its_last_claims() {
    let mut phases = phases(1500).new_tree(&mut TestRunner::deterministic()).unwrap().current();
    phases.retain(|(phase, _)| !matches!(phase, Phase::Invents));
    phases.extend([
        (Phase::Works, 1200),
        (Phase::Invents, 1),
        (Phase::IsLate(2), 9),
        (Phase::Repeats, 1500),
    ]);
    let events = events_of(&phases);
    let end = events.len();
    let cuts = [end - 3100, end - 3020, end - 3010, end - 3000, end - 5];
    let diagnosis = assert_any_split_is_like_one_import(&events, &cuts).await;
    assert!(kinds(&diagnosis).contains(&"unsupported_claim"), "{diagnosis}");
    let worst = diagnosis["findings"][0]["message"].as_str().unwrap();
    assert!(worst.contains("1500 times"), "{worst}");
}

/// A log in which each tool's answer revises the event of its call.
fn session(calls: usize) -> Vec<Value> {
    let record = |number: usize, kind: &str, message: Value| {
        let parent = number.checked_sub(1).map(|parent| format!("u{parent}"));
        json!({"type": kind, "sessionId": "long", "uuid": format!("u{number}"), "parentUuid": parent,
               "timestamp": "2026-03-01T10:00:00Z", "cwd": "/shop", "version": "2.1.0", "message": message})
    };
    let mut log = vec![record(0, "user", json!({"role": "user", "content": "Fix the shop."}))];
    for call in 0..calls {
        let (id, file) = (format!("t{call}"), if call % 50 < 5 { 0 } else { call });
        let request = json!({"type": "tool_use", "id": id, "name": "Read", "input": {"file_path": format!("/shop/f{file}.py")}});
        let reply = json!({"role": "assistant", "id": format!("m{call}"), "model": "claude-sonnet-4-5",
                           "content": [request], "usage": {"input_tokens": 50, "output_tokens": 9}});
        let answer =
            json!({"type": "tool_result", "tool_use_id": id, "content": format!("x = {file}")});
        log.push(record(log.len(), "assistant", reply));
        log.push(record(log.len(), "user", json!({"role": "user", "content": [answer]})));
    }
    log
}

#[tokio::test]
async fn a_log_that_revises_its_last_events_gives_what_its_whole_import_does() {
    let (log, fresh, sandbox) = (session(1100), Sandbox::new(), Sandbox::new());
    let imported = fresh.json(&["import", &fresh.file("long.jsonl", lines(&log))]);
    let run = imported["runs"][0]["id"].as_str().unwrap();
    let expected = views(&fresh.serve(), run).await;

    let served = sandbox.serve();
    for end in [2100, 2102, 2103, 2150, 2160, log.len()] {
        sandbox.json(&["import", &sandbox.file("long.jsonl", lines(&log[..end]))]);
        served.get(&format!("runs/{run}/diagnosis")).await;
    }
    assert_shows(&served, run, &expected).await;
}

#[test]
fn a_price_edit_changes_every_cost_and_analyses_nothing() {
    let sandbox = Sandbox::new();
    let events = events_of(&[(Phase::Works, 1100), (Phase::Repeats, 6)]);
    sandbox.json(&["import", &sandbox.file("long.jsonl", lines(&events))]);
    let costs = || {
        let mut log = String::new();
        let asked = [
            (&["runs"][..], "/0/cost_usd"),
            (&["metrics", "long"], "/rounds/0/cost_usd"),
            (&["diagnose", "long"], "/findings/0/cost_usd"),
            (&["diagnose", "long"], "/findings/0/remedy/what_if/saved_usd"),
        ];
        let costs = asked.map(|(args, pointer)| {
            let output = sandbox.run(&[args, &["--json", "--verbose"]].concat());
            log += &String::from_utf8(output.stderr).unwrap();
            let answer: Value = serde_json::from_slice(&output.stdout).unwrap();
            answer.pointer(pointer).and_then(Value::as_f64).unwrap()
        });
        (costs, log)
    };
    let (listed, log) = costs();
    assert!(log.contains("find_claims"), "{log}");

    let config = "[prices.gpt-4o]\ninput = 5\noutput = 20\n";
    std::fs::write(sandbox.home().join("config.toml"), config).unwrap();
    let (own, log) = costs();
    assert_eq!(
        own.map(|cost| format!("{cost:.9}")),
        listed.map(|cost| format!("{:.9}", 2.0 * cost))
    );
    assert!(listed.iter().all(|&cost| cost > 0.0) && !log.contains("analyse"), "{log}");
}

async fn sql(sandbox: &Sandbox, statement: &'static str) -> i64 {
    let file = sandbox.home().join("loopscope.db");
    let store =
        sqlx::SqlitePool::connect_with(sqlx::sqlite::SqliteConnectOptions::new().filename(file));
    let store = store.await.unwrap();
    let answer = sqlx::query_scalar(statement).fetch_optional(&store).await.unwrap();
    store.close().await;
    answer.unwrap_or(0)
}

#[tokio::test]
async fn an_index_that_is_damaged_or_made_by_other_rules_is_made_again() {
    let sandbox = Sandbox::new();
    let events = events_of(&[(Phase::Works, 1100), (Phase::Fails, 6)]);
    sandbox.json(&["import", &sandbox.file("long.jsonl", lines(&events))]);
    let expected = views(&sandbox.serve(), "long").await;
    for damage in ["DELETE FROM derived_pages", "UPDATE derived SET data = x'0100'"] {
        sql(&sandbox, damage).await;
        assert_shows(&sandbox.serve(), "long", &expected).await;
    }

    sql(&sandbox, "UPDATE derived SET basis = 1").await;
    let _unasked = sandbox.serve();
    let renewed =
        "SELECT count(*) FROM derived WHERE basis != 1 AND name IN ('summary', 'analysis')";
    for _ in 0..600 {
        if sql(&sandbox, renewed).await == 2 {
            sandbox.json(&["delete", "long"]);
            let left =
                "SELECT (SELECT count(*) FROM derived) + (SELECT count(*) FROM derived_pages)";
            return assert_eq!(sql(&sandbox, left).await, 0);
        }
        tokio::time::sleep(std::time::Duration::from_millis(100)).await;
    }
    panic!("the server did not index the run by itself");
}

#[tokio::test]
async fn a_timeline_that_is_drawn_from_sums_has_every_step_and_all_the_cost() {
    let sandbox = Sandbox::new();
    let round = |round: u32| {
        let call = json!({"type": "model_call", "run": "long", "agent": "a", "cost_usd": 0.5, "time": 1_800_000_000 + round});
        let note = json!({"type": "verification", "run": "long", "passed": round != 15_000});
        [call, note.clone(), note.clone(), note]
    };
    let events: Vec<_> = (1..=20_000).flat_map(round).collect();
    sandbox.json(&["import", &sandbox.file("long.jsonl", lines(&events))]);
    let served = sandbox.serve();
    for axis in ["round", "time"] {
        let timeline = served.get(&format!("runs/long/timeline?axis={axis}&columns=100")).await;
        let [marks, columns] = ["marks", "columns"].map(|list| timeline[list].as_array().unwrap());
        let sum = |items: &[Value], field| {
            items.iter().map(|it| it[field].as_f64().unwrap()).sum::<f64>()
        };
        assert_eq!((sum(marks, "count"), sum(columns, "cost_usd")), (80_000.0, 10_000.0));
        assert!(marks.len() <= 202 && (99..=101).contains(&columns.len()), "{}", columns.len());
        let failed: Vec<_> =
            marks.iter().filter(|it| it["failed"] == true).map(|it| &it["round"]).collect();
        assert_eq!(failed, [15_000]);
    }
    let near = served.get("runs/long/timeline?from=15000.1&to=15000.9").await;
    let steps: Vec<_> = near["marks"].as_array().unwrap().iter().map(|it| &it["step"]).collect();
    assert_eq!(steps, [59_996, 59_997, 59_998, 59_999]);
}
