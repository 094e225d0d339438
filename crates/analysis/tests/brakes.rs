//! Each brake, just below and at its limit.

use loopscope_analysis::{Brakes, LiveBrakes, PriceBook, Settings};
use loopscope_trace::{EndStatus, RunHeader};
use serde_json::{Value, json};

use crate::common::*;

/// One round for each item, and a last one for the brakes to prevent.
fn rounds(items: impl IntoIterator<Item = Value>) -> Run {
    run(items.into_iter().flat_map(|item| [call("a", ""), item]).chain([call("a", "")]))
}

#[test]
fn budgets_trip_once_they_are_spent() {
    let spend = json!({"cost_usd": 0.1, "usage": {"input_tokens": 90, "output_tokens": 10}});
    let step = |n: u32| {
        let timed = with(spend.clone(), json!({"time": 1000 + 60 * n}));
        [with(call("a", "x"), timed), tool("t", json!(n), "r")]
    };
    let run = run((0..5).flat_map(step));
    for (brake, stop) in [
        ("max_cost=0.3", Some(3)),
        ("max_cost=0.31", Some(4)),
        ("max_cost=0.5", None),
        ("max_tokens=200", Some(2)),
        ("max_tokens=201", Some(3)),
        ("max_tool_calls=4", Some(4)),
        ("max_round_tokens=100", Some(1)),
        ("max_round_tokens=101", None),
        ("deadline=2m", Some(2)),
        ("deadline=121", Some(3)),
    ] {
        assert_eq!(run.stop(brake), stop, "{brake}");
    }
    let what_if = run.what_if("max_rounds=2");
    assert_eq!((what_if.saved_usd, what_if.saved_tokens), (Some(0.3), Some(300)));
    assert_eq!(what_if.saved_ms, Some(120_000.0));
}

#[test]
fn a_budget_can_stop_in_the_middle_of_a_round() {
    let step =
        |agent| with(call(agent, "x"), json!({"usage": {"input_tokens": 60, "output_tokens": 0}}));
    let what_if = run(["a", "b", "c", "a"].map(step)).what_if("max_round_tokens=100");
    assert_eq!((what_if.stop_round, what_if.stop_index), (Some(1), Some(2)));
}

#[test]
fn what_is_unknown_never_trips() {
    let run = run([call("a", ""), call("a", ""), call("a", "")]);
    assert_eq!(run.stop("max_cost=0 deadline=0s no_progress=1 no_novelty=1 max_overlap=0"), None);
    assert_eq!(run.what_if("max_rounds=1").saved_usd, None);
}

#[test]
fn oscillation_is_progress_but_not_novelty() {
    let run = rounds(["a", "b", "a", "b"].map(|value| write("k", value)));
    assert_eq!((run.stop("no_progress=1"), run.stop("no_novelty=2")), (None, Some(4)));
}

#[test]
fn rounds_without_a_score_do_not_count_against_improvement() {
    let run = rounds([score(0.5), score(0.5), write("k", 1), score(0.4), score(0.9), score(0.1)]);
    assert_eq!((run.stop("no_improvement=2"), run.stop("no_improvement=3")), (Some(4), None));
}

#[test]
fn overlap_must_hold_for_its_rounds() {
    let run = run(["x", "x", "y", "y", "y", "y", "z"].map(|text| call("a", text)));
    assert_eq!(run.stop("max_overlap=1 overlap_rounds=1"), Some(2));
    assert_eq!(run.stop("max_overlap=1"), Some(5));
    assert_eq!(run.stop("max_overlap=1 overlap_rounds=3"), Some(6));
    assert_eq!(run.stop("max_overlap=1 overlap_rounds=4"), None);
}

#[test]
fn the_same_call_needs_the_same_result_in_a_row() {
    let poll = |result| tool("poll", json!({}), result);
    let run =
        rounds([poll("10%"), poll("20%"), poll("20%"), tool("ls", json!({}), ""), poll("20%")]);
    assert_eq!((run.stop("same_call=2"), run.stop("same_call=3")), (Some(3), None));
}

#[test]
fn a_row_inside_one_batch_of_calls_is_seen() {
    let batch = ["ls", "ls", "ls", "pwd"].map(|name| tool(name, json!({}), ""));
    let run = run([call("a", "")].into_iter().chain(batch).chain([call("a", "")]));
    assert_eq!(run.stop("same_call=3"), Some(1));
}

#[test]
fn failures_of_one_call_add_up_across_others() {
    let fail = |path| failure("read", json!({"path": path}), "missing");
    let run = rounds([fail("a"), fail("b"), fail("a"), fail("c")]);
    assert_eq!((run.stop("same_failure=2"), run.stop("same_failure=3")), (Some(3), None));
}

#[test]
fn a_run_that_had_passed_its_check_is_not_lost() {
    let passed = json!({"type": "verification", "passed": true});
    let run = run([call("a", ""), call("a", ""), passed, call("a", ""), end("succeeded")]);
    let verified = run.what_if("stop_when_verified=true max_rounds=2");
    assert_eq!((verified.stop_round, verified.success_lost), (Some(2), false));
    assert_eq!(verified.brake.unwrap().status(), EndStatus::Succeeded);
    assert!(run.what_if("max_rounds=1").success_lost);
    assert_eq!(run.stop("stop_when_verified=false"), None);
}

#[test]
fn the_wait_before_a_fork_is_not_part_of_its_time() {
    let header = json!({"type": "run", "parent": {"run": "p", "at": 2, "inherited_events": 2}});
    let at = |time| with(call("a", "x"), json!({"time": time}));
    let fork = run([header, at(1000), at(1040), at(900_000), at(900_010), at(900_020)]);
    assert_eq!(fork.stop("deadline=1m"), Some(4));
}

#[test]
fn a_live_stop_says_why() {
    let brakes = Brakes::parse(["max_rounds=2"]).unwrap();
    let mut watch =
        LiveBrakes::new(&RunHeader::default(), &Settings::default(), &PriceBook::default(), brakes);
    let events = run([call("a", "x"), call("b", "y"), call("a", "z")]).events;
    for rounds in 0..2 {
        let next = &events[rounds];
        assert_eq!((watch.check_before(next), watch.rounds_before(next)), (None, rounds as u32));
        watch.extend(&events[rounds..=rounds]);
    }
    let end = watch.check_before(&events[2]).unwrap().to_end();
    assert_eq!(end.status, EndStatus::BudgetExceeded);
    assert_eq!(end.reason.unwrap(), "max_rounds: the run completed 2 rounds");
}

#[test]
fn settings_are_written_as_they_are_read() {
    let pairs =
        Brakes::SETTINGS.iter().map(|setting| format!("{}={}", setting.key, setting.example));
    let brakes = Brakes::parse(pairs).unwrap();
    assert_eq!(brakes.to_object().len(), Brakes::SETTINGS.len());
    assert_eq!(Brakes::from_object(&brakes.to_object()), Ok(brakes));
    assert_eq!(Brakes::parse(brakes.to_string().split(' ')), Ok(brakes));
    let (own, other) = (["max_rounds=1"], ["max_rounds=2", "deadline=90s"]);
    let both = Brakes::parse(own).unwrap().or(&Brakes::parse(other).unwrap());
    assert_eq!(both.to_string(), "max_rounds=1 deadline=1m30s");
}

#[test]
fn a_bad_setting_names_its_cause() {
    for (pair, message) in [
        ("max_round=3", "there is no brake `max_round`; the settings are max_rounds, max_cost"),
        ("max_rounds=-1", "`max_rounds` takes a whole number, not `-1`"),
        ("no_progress=0", "`no_progress` takes a whole number from 1, not `0`"),
        ("max_cost=NaN", "`max_cost` takes an amount in US dollars"),
        ("max_overlap=80", "`max_overlap` takes a share from 0 to 1"),
        ("deadline=soon", "`deadline` takes a duration"),
        ("max_rounds", "a brake is written as SETTING=VALUE"),
    ] {
        let error = Brakes::parse([pair]).unwrap_err().to_string();
        assert!(error.starts_with(message), "{error}");
    }
}

#[test]
fn a_stop_says_that_its_cost_is_estimated() {
    let guessed = with(call("a", "x"), json!({"model": "gpt-4o", "input": "Say x."}));
    let brakes: Brakes = serde_json::from_value(json!({"max_cost": 1e-6})).unwrap();
    let trip = run([guessed.clone(), guessed]).analysis.brake_history().trip(&brakes).unwrap();
    assert!(trip.detail.starts_with("the run spent an estimated $"), "{}", trip.detail);
}
