//! A brake counts as tested only where the successes record what it limits.

use loopscope_analysis::lab::{Case, Grid, SweepOptions, UnpricedCase, sweep};
use serde_json::json;

use crate::common::*;

/// A run of five rounds, each of which takes `seconds` if the run has times.
fn trial(task: usize, seconds: Option<u32>, passed: bool) -> Case {
    let header = json!({"type": "run", "tags": [format!("task={task}")]});
    let rounds = (0..5).map(|round| {
        let time = seconds.map(|seconds| 1_780_000_000 + round * seconds);
        with(call("a", ""), json!({"cost_usd": 0.1, "time": time}))
    });
    let check = json!({"type": "verification", "passed": passed});
    let end = end(if passed { "succeeded" } else { "failed" });
    let run = run([header].into_iter().chain(rounds).chain([check, end]));
    UnpricedCase::new("run", "loopscope", &run.header, &run.analysis).priced(run.analysis.prices())
}

/// Forty quick successes, of which the first `timed` have times, and forty slow failures.
fn cases(timed: usize) -> Vec<Case> {
    let task = |it| [trial(it, (it < timed).then_some(25), true), trial(it, Some(200), false)];
    (0..40).flat_map(task).collect()
}

#[test]
fn a_deadline_that_few_successes_can_judge_is_not_recommended() {
    let cases = cases(3);
    let swept = sweep(&cases.iter().collect::<Vec<_>>(), &SweepOptions::default());
    let advice = swept.recommended;
    let deadline = advice.enforcement.iter().find(|it| it.setting == "deadline").unwrap();
    assert_eq!((&*deadline.value, deadline.tested, deadline.judged_successes), ("30m", false, 3));
    assert!(advice.message.ends_with("deadline (3)."), "{}", advice.message);
    let timed: Vec<_> = swept.configs.iter().filter(|it| it.brakes.deadline.is_some()).collect();
    assert!(timed.iter().any(|it| it.score.stopped == 40 && it.score.successes_lost == 0));
    assert!(timed.iter().all(|it| it.untested == ["deadline"] && !it.on_frontier));
}

#[test]
fn the_same_deadline_is_recommended_where_the_successes_have_times() {
    let cases = cases(39);
    let grid = Grid::parse(["deadline=3m"]).unwrap();
    let options = SweepOptions { grid, ..SweepOptions::default() };
    let swept = sweep(&cases.iter().collect::<Vec<_>>(), &options);
    assert!(swept.configs[0].on_frontier);
    let deadline = swept.recommended.enforcement.iter().find(|it| it.setting == "deadline");
    assert!(deadline.unwrap().tested);
    assert!(swept.recommended.brakes.deadline.unwrap().as_secs() <= 180);
}

#[test]
fn a_success_of_one_call_is_judged_by_its_totals() {
    let check = json!({"type": "verification", "passed": true});
    let run = run([with(call("a", ""), json!({"cost_usd": 0.1})), check, end("succeeded")]);
    let case = UnpricedCase::new("run", "loopscope", &run.header, &run.analysis)
        .priced(run.analysis.prices());
    let settings = sweep(&[&case], &SweepOptions::default()).recommended.enforcement;
    let is_tested = |key| settings.iter().find(|it| it.setting == key).unwrap().tested;
    assert_eq!((is_tested("max_cost"), is_tested("deadline")), (true, false));
}
