//! Loops that must be found, and repetition that is no loop.

use loopscope_analysis::Severity;
use serde_json::{Value, json};

use crate::common::*;

fn times(count: usize, events: &[Value]) -> Vec<Value> {
    events.iter().cycle().take(count * events.len()).cloned().collect()
}

fn ls() -> Value {
    tool("ls", json!({}), "a.txt")
}

#[test]
fn a_stall_has_its_round_cost_and_brake() {
    let round =
        |(word, value)| [with(call("a", word), json!({"cost_usd": 1})), write("draft", value)];
    let rounds = [("one", 1), ("two", 2), ("three", 2), ("four", 2), ("five", 2)];
    let run = run(rounds.into_iter().flat_map(round).chain([end("failed")]));
    assert_eq!(run.findings(), "stall");
    let stall = &run.diagnosis().findings[0];
    assert_eq!((stall.round, stall.severity, stall.cost_usd), (3, Severity::High, Some(3.0)));
    assert_eq!((stall.agent.as_deref(), stall.events.join(" ")), (Some("a"), "e4 e6 e8".into()));
    assert_eq!(stall.remedy.brakes, json!({"no_progress": 2}).as_object().cloned());
    assert_eq!(
        (stall.remedy.what_if.unwrap().saved_usd, stall.remedy.fork_at),
        (Some(1.0), Some(2))
    );
}

#[test]
fn reading_before_writing_is_no_stall() {
    let reads = (0..5).map(|n| tool("read_file", json!({"path": n}), "text"));
    assert_eq!(run(doing(reads.chain([write("k", 1)]))).findings(), "");
}

#[test]
fn one_loop_is_one_finding() {
    let run = run(times(5, &[call("a", "Let me look again"), ls()]));
    assert_eq!(run.findings(), "repeated_call+stall+repeated_message");
    let message = &run.diagnosis().findings[0].message;
    assert_eq!(
        message,
        "a called ls() 5 times in rounds 1 to 5, and got the same result each time: “a.txt”"
    );
}

#[test]
fn separate_loops_of_one_kind_are_counted() {
    let edit = tool("edit_file", json!({"path": "a"}), "ok");
    let run = run(doing(
        [times(3, &[ls()]), vec![edit], times(6, &[tool("pwd", json!({}), "/")])].concat(),
    ));
    let findings = run.diagnosis().findings;
    assert_eq!((findings.len(), findings[0].occurrences, findings[0].round), (1, 2, 5));
}

#[test]
fn calls_can_go_round_in_a_cycle() {
    let edit = |old, new| tool("edit_file", json!({"old": old, "new": new}), "ok");
    let run = run(doing(times(4, &[edit("x", "y"), edit("y", "x")])));
    assert!(run.findings().starts_with("cycling_calls"), "{}", run.findings());
}

#[test]
fn polling_is_no_loop_unless_it_never_ends() {
    let poll =
        |status| [call("a", "Checking the job again"), tool("get_job", json!({"id": 7}), status)];
    assert_eq!(run([times(8, &poll("running")), poll("done").into()].concat()).findings(), "");
    assert!(run(times(25, &poll("running"))).findings().starts_with("repeated_call"));
}

#[test]
fn batch_edits_are_no_loop() {
    let edit = |n| {
        let args = json!({"path": n, "text": "replace the old licence header with the new one"});
        [
            call("a", "Now I will update the licence header in the next file"),
            tool("edit", args, "ok"),
        ]
    };
    assert_eq!(run((0..12).flat_map(edit)).findings(), "");
}

#[test]
fn a_test_rerun_after_an_edit_is_no_loop() {
    let test = || failure("bash", json!({"command": "pytest"}), "1 failed");
    let by_tool = (0..5).flat_map(|n| [tool("edit", json!({"new": n}), "ok"), test()]);
    assert_eq!(run(doing(by_tool)).findings(), "");
    let by_state =
        (0..5).flat_map(|n| [call("maker", "done"), write("code", n), call("tester", ""), test()]);
    assert_eq!(run(by_state).findings(), "");
}

#[test]
fn a_file_read_now_and_then_is_no_loop() {
    let read = |n| tool("read_file", json!({"path": if n % 4 == 0 { 0 } else { n }}), "text");
    assert_eq!(run(doing((0..16).map(read))).findings(), "");
}

#[test]
fn a_failure_repeats_by_call_or_by_error() {
    let same = run(doing(times(3, &[failure("fetch", json!({"id": 1}), "refused")])));
    assert_eq!(same.findings(), "repeated_failure");
    let varied = || (0..3).map(|id| failure("fetch", json!({"id": id}), "refused"));
    assert_eq!(run(doing(varied())).findings(), "repeated_failure");
    assert_eq!(run([call("a", "all at once")].into_iter().chain(varied())).findings(), "");
}

#[test]
fn agents_can_thank_each_other_for_ever() {
    let thanks = [say("a", "Thank you for your help"), say("b", "You are very welcome, thank you")];
    assert_eq!(run(times(4, &thanks)).findings(), "echo");
    assert_eq!(run(times(2, &thanks)).findings(), "");
}

#[test]
fn state_can_swing_between_two_values() {
    let run = run(doing(times(3, &[write("db", "postgres"), write("db", "sqlite")])));
    assert_eq!(run.findings(), "oscillation");
    assert_eq!(run.diagnosis().findings[0].round, 3);
}

#[test]
fn a_flag_that_swings_beside_real_work_is_no_loop() {
    let round = |n: u32| {
        [call("a", ""), write("status", ["busy", "idle"][n as usize % 2]), write("page", n)]
    };
    assert_eq!(run((0..8).flat_map(round)).findings(), "");
}

#[test]
fn a_plateau_offers_a_reframe() {
    let attempts = |scores: [f64; 5]| {
        run(scores
            .into_iter()
            .zip(0..)
            .flat_map(|(it, n)| [call("a", ""), write("design", n), score(it)]))
    };
    let level = attempts([0.3, 0.7, 0.7, 0.6, 0.7]);
    assert_eq!(level.findings(), "plateau");
    let remedy = &level.diagnosis().findings[0].remedy;
    assert_eq!((remedy.guard, remedy.fork_at), (Some("reframe"), Some(2)));
    assert_eq!(attempts([0.3, 0.7, 0.7, 0.6, 0.8]).findings(), "");
}

#[test]
fn a_reviewer_can_keep_finding_something_new() {
    let reviewed = |points: &[&[&str]]| {
        let round = |(points, n): (&&[&str], u32)| {
            let problems: Vec<_> = points.iter().map(|text| json!({"text": text})).collect();
            let review = json!({"type": "verification", "agent": "r", "passed": false, "problems": problems});
            [call("a", ""), write("draft", n), review]
        };
        run(points.iter().zip(0..).flat_map(round)).findings()
    };
    assert_eq!(
        reviewed(&[&["naming"], &["comments"], &["spacing"], &["logging"]]),
        "endless_review"
    );
    assert_eq!(reviewed(&[&["a", "b", "c", "d"], &["b", "c", "d"], &["c", "d"], &["d"]]), "");
}

#[test]
fn a_review_in_words_is_read_too() {
    let points = ["命名", "注释", "缩进", "日志"];
    let round = |(point, n): (&str, u32)| {
        [call("maker", ""), write("draft", n), call("r", &format!("不通过：{point}"))]
    };
    assert_eq!(run(points.into_iter().zip(0..).flat_map(round)).findings(), "endless_review");
}
