//! The state-change rate under each basis, and the state's history.

use loopscope_analysis::{ChangeKind, StateBasis};
use serde_json::{Value, json};

use crate::common::*;

fn novelty(values: &[&str]) -> Vec<u32> {
    let lines = values.iter().flat_map(|value| [call("a", "x"), write("k", *value)]);
    run(lines).each(|it| it.novel_changes.unwrap())
}

#[test]
fn only_the_value_at_the_end_of_a_round_counts() {
    let run = run([
        call("a", "x"),
        write("k", json!({"a": 1, "b": 2})),
        call("a", "x"),
        write("k", "other"),
        write("k", json!({"b": 2.0, "a": 1})),
        write("new", 1),
    ]);
    assert_eq!(run.each(|it| it.state_change_rate), [Some(1.0), Some(0.5)]);
}

#[test]
fn restoring_and_rewording_are_not_novel() {
    assert_eq!(novelty(&["red", "blue", "red", "green"]), [1, 1, 0, 1]);
    assert_eq!(novelty(&["Add a header row", "Please add the header rows."]), [1, 0]);
    assert_eq!(novelty(&["请添加表头", "请把表头添加了"]), [1, 0]);
}

#[test]
fn small_changes_of_meaning_are_novel() {
    assert_eq!(novelty(&["if a < b:", "if b < a:", "if b <= a:"]), [1, 1, 1]);
    assert_eq!(novelty(&["3 of 12 tests pass", "12 of 3 tests pass"]), [1, 1]);
    assert_eq!(novelty(&["store the card", "do not store the card"]), [1, 1]);
    assert_eq!(novelty(&["plan a", "plan i", "A", "B"]), [1, 1, 1, 1]);
}

#[test]
fn with_snapshots_alone_every_key_is_touched() {
    let numbered = |round| with(call("a", "x"), json!({"round": round}));
    let run = run([
        snapshot(0, json!({"a": 1, "b": 1, "c": 1})),
        numbered(1),
        snapshot(1, json!({"a": 2, "b": 1, "d": 1})),
        numbered(2),
        numbered(3),
        snapshot(3, json!({"a": 2, "b": 1, "d": 1})),
    ]);
    assert_eq!(run.analysis.state_basis(), StateBasis::Snapshots);
    assert_eq!(run.each(|it| it.state_change_rate), [Some(0.75), None, Some(0.0)]);
    let diff = run.analysis.state_diff(&run.events, 0, 3);
    let diff: Vec<_> = diff.iter().map(|change| (&*change.key, change.kind)).collect();
    assert_eq!(
        diff,
        [("a", ChangeKind::Changed), ("c", ChangeKind::Removed), ("d", ChangeKind::Added)]
    );
}

#[test]
fn state_is_derived_when_no_key_is_left() {
    let poll =
        |result| [call("a", "x"), tool("poll", json!({"job": 1}), result), write("tick", result)];
    let results = ["queued after 0.5s", "queued after 1.5s", "done", "queued after 9s"];
    let header = json!({"type": "run", "ignore_keys": ["tick"]});
    let run = run([header].into_iter().chain(results.into_iter().flat_map(poll)));
    assert_eq!(run.analysis.state_basis(), StateBasis::Derived);
    assert_eq!(run.each(|it| it.state_changes.unwrap()), [1, 0, 1, 0]);
    assert_eq!(run.each(|it| it.novel_changes.unwrap()), [1, 0, 1, 0]);
    assert_eq!(
        Value::from(run.analysis.state_at(&run.events, 3)),
        json!({r#"call:poll({"job":1})"#: "done"})
    );
    assert_eq!(run.analysis.state_diff(&run.events, 1, 2), []);
}

fn rates(calls: impl IntoIterator<Item = Value>) -> Vec<f64> {
    run(doing(calls)).each(|it| it.state_change_rate.unwrap())
}

#[test]
fn a_read_counts_by_how_much_of_it_is_new() {
    let lines = |range: std::ops::Range<u32>, prefix: &str| -> String {
        range
            .map(|n| {
                format!("{}total += price_{n:03} * amount\n", prefix.replace('N', &n.to_string()))
            })
            .collect()
    };
    let reads = [
        sh("sed -n 1,20p a.py", 0, &lines(1..21, "")),
        sh("nl -ba a.py | sed -n 11,30p", 0, &lines(11..31, "    N\t")),
        sh("grep -rn total .", 0, &lines(5..25, "./a.py:N:")),
    ];
    assert_eq!(rates(reads), [1.0, 0.5, 0.0]);
}

#[test]
fn a_description_or_a_reworded_query_is_no_progress() {
    let described = |why| tool("Bash", json!({"command": "ls src", "description": why}), "a.py");
    assert_eq!(rates(["Look", "Look again"].map(described)), [1.0, 0.0]);
    let search =
        |query| tool("search_docs", json!({"query": query}), format!("No results for {query}."));
    assert_eq!(
        rates(["refund rules", "rule for refunds", "shipping"].map(search)),
        [1.0, 0.0, 1.0]
    );
}

#[test]
fn an_edit_counts_if_it_took_and_restores_nothing() {
    let missed = tool(
        "Edit",
        json!({"file_path": "a.py", "old_string": "q", "new_string": "r"}),
        "String to replace not found in file.",
    );
    let edits = [
        edit("a.py", "x", "y"),
        missed,
        edit("a.py", "y", "x"),
        edit("a.py", "x", "z"),
        sh("git checkout a.py", 0, ""),
    ];
    assert_eq!(rates(edits), [1.0, 0.0, 0.0, 1.0, 0.0]);
}

#[test]
fn a_check_counts_if_its_result_changed() {
    let test = |summary: &str| sh("pytest | tail -1", 0, summary);
    let checks = ["2 failed in 0.1s", "2 failed in 0.3s", "1 failed, 1 passed in 0.2s"].map(test);
    assert_eq!(rates(checks), [1.0, 0.0, 1.0]);
}

#[test]
fn a_derived_key_can_be_left_out_by_its_name_or_its_tool() {
    let calls = doing(["Mon", "Tue"].map(|day| tool("get_clock", json!({}), day)));
    let key =
        run(calls.clone()).analysis.state_diff(&run(calls.clone()).events, 1, 2).remove(0).key;
    assert_eq!(key, "read:get_clock({})");
    for ignored in [key.as_str(), "get_clock"] {
        let header = json!({"type": "run", "ignore_keys": [ignored]});
        let run = run([vec![header], calls.clone(), doing([edit("a.py", "x", "y")])].concat());
        assert_eq!(run.each(|it| it.state_changes.unwrap()), [0, 0, 1]);
        assert!(run.analysis.state_diff(&run.events, 1, 2)[0].ignored);
    }
}

#[test]
fn the_user_writes_derived_state_only_beside_tool_calls() {
    let chat = [call("a", "x"), say("user", "yes"), call("a", "y"), say("user", "yes")];
    assert_eq!(run(chat.clone()).each(|it| it.state_changes), [None, None]);
    let run = run(chat.into_iter().chain([call("a", "z"), tool("t", json!({}), "r")]));
    assert_eq!(run.each(|it| it.state_changes), [Some(1), Some(0), Some(1)]);
}

#[test]
fn calls_recorded_without_content_show_no_loop() {
    let blank = [json!({"type": "model_call"}), json!({"type": "tool_call", "tool": "search"})];
    let first = [json!({"type": "model_call"}), failure("search", Value::Null, "busy")];
    let run = run(first.iter().chain(blank.iter().cycle().take(8)).cloned());
    assert_eq!(run.each(|it| (it.state_changes, it.message_overlap))[1..], [(None, None); 4]);
    assert_eq!((run.stop("same_call=2"), run.findings()), (None, String::new()));
}

#[test]
fn state_that_nothing_records_any_more_is_unknown() {
    let notice = json!({"type": "notice", "kind": "state_unobserved", "text": ""});
    let run = run([call("a", "x"), write("k", 1), notice, call("a", "y"), call("a", "z")]);
    assert_eq!(run.each(|it| it.state_changes), [Some(1), None, None]);
    assert_eq!(run.stop("no_progress=1"), None);
}

#[test]
fn a_history_has_writers_versions_and_rejected_writes() {
    let run = run([
        snapshot(0, json!({"k": "start", "other": 1})),
        call("a", "x"),
        with(write("k", "mine"), json!({"agent": "a"})),
        with(write("k", "theirs"), json!({"agent": "b", "based_on": 0, "rejected": "stale"})),
    ]);
    let history = run.analysis.key_history(&run.events, "k");
    let history: Vec<_> =
        history.iter().map(|it| (it.agent.as_deref(), it.version, it.rejected.is_some())).collect();
    assert_eq!(history, [(None, 0, false), (Some("a"), 1, false), (Some("b"), 1, true)]);
    assert_eq!(
        Value::from(run.analysis.state_at(&run.events, 1)),
        json!({"k": "mine", "other": 1})
    );
}
