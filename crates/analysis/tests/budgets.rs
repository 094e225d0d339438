//! Holding finished runs to limits, and what cannot be judged.

use loopscope_analysis::{Brake, Brakes};
use serde_json::{Value, json};

use crate::common::*;

fn costing(usd: f64, tokens: u64) -> Value {
    let usage = json!({"input_tokens": tokens, "output_tokens": 0});
    with(call("a", "x"), json!({"cost_usd": usd, "usage": usage}))
}

fn verdict(run: &Run, brakes: &str) -> (Option<Brake>, Vec<Brake>) {
    let (history, brakes) =
        (run.analysis.brake_history(), Brakes::parse(brakes.split(' ')).unwrap());
    let unjudged = history.unjudged(&brakes).into_iter().map(|it| it.brake);
    (history.first_violation(&brakes).map(|trip| trip.brake), unjudged.collect())
}

#[test]
fn what_follows_the_last_gate_can_break_a_limit() {
    let at = |event, time| with(event, json!({"time": time, "duration_ms": 600_000}));
    let fails = || failure("run", json!({}), "no");
    let first = with(costing(0.25, 10), json!({"time": "2026-01-01T10:00:00Z"}));
    let run = run([first, at(costing(49.75, 990), "2026-01-01T10:00:01Z"), fails(), fails()]);
    for (broken, kept, brake) in [
        ("max_cost=1", "max_cost=50", Brake::MaxCost),
        ("max_tokens=999", "max_tokens=1000", Brake::MaxTokens),
        ("max_round_tokens=989", "max_round_tokens=990", Brake::MaxRoundTokens),
        ("max_tool_calls=1", "max_tool_calls=2", Brake::MaxToolCalls),
        ("deadline=5m", "deadline=11m", Brake::Deadline),
        ("same_failure=2", "same_failure=3", Brake::SameFailure),
    ] {
        assert_eq!(run.stop(broken), None, "{broken}");
        assert_eq!(verdict(&run, broken), (Some(brake), vec![]));
        assert_eq!(verdict(&run, kept), (None, vec![]), "{kept}");
    }
    assert_eq!(verdict(&run, "max_rounds=2"), (None, vec![]));
}

#[test]
fn a_budget_without_a_reading_is_unjudged() {
    let usage = json!({"input_tokens": 10, "output_tokens": 1});
    let unpriced = with(call("a", "x"), json!({"model": "home-made", "usage": usage}));
    let run = run([costing(0.5, 10), unpriced, costing(0.1, 10)]);
    assert_eq!(
        verdict(&run, "max_cost=1 deadline=1h"),
        (None, vec![Brake::MaxCost, Brake::Deadline])
    );
    assert_eq!(verdict(&run, "max_tokens=100"), (None, vec![]));
    assert_eq!(run.what_if("max_cost=1").unjudged, Some(Brake::MaxCost));
    assert_eq!(run.what_if("max_cost=1 max_rounds=1").unjudged, None, "it stops before that call");
}

#[test]
fn a_cost_that_only_the_end_states_breaks_a_limit_at_no_known_round() {
    let run = run([call("a", "x"), call("a", "y"), with(end("failed"), json!({"cost_usd": 5}))]);
    assert_eq!(verdict(&run, "max_cost=1"), (Some(Brake::MaxCost), vec![]));
    assert_eq!(run.what_if("max_cost=1").unjudged, Some(Brake::MaxCost));
    assert_eq!(
        (verdict(&run, "max_cost=6"), run.what_if("max_cost=6").unjudged),
        ((None, vec![]), None)
    );
}

#[test]
fn a_lower_bound_passes_only_a_limit_that_the_text_keeps_too() {
    let usage = json!({"input_tokens": 0, "output_tokens": 1, "output_partial": true});
    let run =
        run([with(call("a", &"word".repeat(10_000)), json!({"model": "gpt-4o", "usage": usage}))]);
    assert_eq!(
        verdict(&run, "max_cost=0.05 max_tokens=5000").1,
        [Brake::MaxCost, Brake::MaxTokens]
    );
    assert_eq!(verdict(&run, "max_cost=0.2 max_tokens=20000"), (None, vec![]));
}

#[test]
fn a_request_that_nobody_answered_has_spent_nothing() {
    assert_eq!(verdict(&run([say("user", "Go.")]), "max_cost=1"), (None, vec![]));
    assert_eq!(
        verdict(&run([say("user", "Go."), say("a", "Done.")]), "max_cost=1").1,
        [Brake::MaxCost]
    );
    assert_eq!(verdict(&run([end("succeeded")]), "max_cost=1").1, [Brake::MaxCost]);
}
