//! Sweeps and recommendations.

use loopscope_analysis::Brakes;
use loopscope_analysis::lab::{
    Case, Grid, GridError, Population, Preset, Recommendation, RecommendationVerdict,
    RecorderReach, Score, ShareOf, Standing, SweepOptions, UnpricedCase, mean_interval,
    rate_interval, sweep,
};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::common::*;
use crate::properties::{brakes, trace};

fn case(format: &str, lines: impl IntoIterator<Item = Value>) -> Case {
    let run = run(lines);
    UnpricedCase::new("run", format, &run.header, &run.analysis).priced(run.analysis.prices())
}

/// A trial that makes progress for `working` rounds and then stalls. A round costs 10 cents.
fn trial(task: usize, working: u32, stalled: u32, passed: bool) -> Case {
    let header = json!({"type": "run", "tags": [format!("task={task}")]});
    let rounds = (1..=working + stalled).flat_map(|round| {
        [with(call("a", ""), json!({"cost_usd": 0.1})), write("k", round.min(working))]
    });
    let check = json!({"type": "verification", "passed": passed});
    let end = end(if passed { "succeeded" } else { "failed" });
    case("loopscope", [header].into_iter().chain(rounds).chain([check, end]))
}

fn refs(cases: &[Case]) -> Vec<&Case> {
    cases.iter().collect()
}

fn over(grid: Grid) -> SweepOptions {
    SweepOptions { grid, ..SweepOptions::default() }
}

fn recommend(cases: &[&Case], grid: &Grid, max_loss: f64) -> Recommendation {
    let mut options = over(grid.clone());
    options.max_loss = max_loss;
    sweep(cases, &options).recommended
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 150,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_sweep_agrees_with_the_single_what_ifs(
        runs in prop::collection::vec(
            (trace(vec![0, 0, 0, 1, 1, 2, -1]), select(vec!["succeeded", "failed", "unknown"])),
            1..6,
        ),
        tried in prop::collection::vec(brakes(), 1..12),
    ) {
        let ended = |(lines, status): (Vec<Value>, &str)| lines.into_iter().chain([end(status)]);
        let cases: Vec<_> = runs.into_iter().map(|run| case("loopscope", ended(run))).collect();
        let mut options = over(Grid::parse(["max_rounds=1000"]).unwrap());
        options.presets = tried.iter().map(|&brakes| Preset::new("tried", brakes, None)).collect();
        let swept = sweep(&refs(&cases), &options);
        prop_assert_eq!(swept.configs.len(), tried.len() + 1);
        for config in &swept.configs {
            let singles: Vec<_> = cases.iter().map(|it| it.history.what_if(&config.brakes)).collect();
            let score = config.score;
            let stopped = singles.iter().filter(|it| it.stop_round.is_some()).count();
            let lost = singles.iter().filter(|it| it.success_lost).count();
            let saved: f64 = singles.iter().filter_map(|it| it.saved_usd).sum();
            prop_assert_eq!(score.stopped, stopped);
            prop_assert_eq!(score.successes_lost + score.claimed_successes_lost, lost);
            prop_assert!((score.saved_usd.unwrap_or(0.0) - saved).abs() < 1e-9);
            prop_assert_eq!(score, Score::of(&swept.population, cases.iter().zip(singles)));
        }
    }
}

#[test]
fn a_grid_is_every_combination_of_its_values() {
    let cases = [trial(0, 3, 0, true)];
    let grid = Grid::parse(["max_rounds=2,off", "no-progress=3, off", "max_rounds=4,2"]).unwrap();
    let swept = sweep(&refs(&cases), &over(grid));
    let tried: Vec<_> = swept.configs.iter().map(|it| it.brakes.to_string()).collect();
    let expected = [
        "max_rounds=2 no_progress=3",
        "max_rounds=2",
        "no_progress=3",
        "max_rounds=4 no_progress=3",
        "max_rounds=4",
    ];
    assert_eq!(tried, expected);
}

#[test]
fn a_wrong_grid_names_its_fault() {
    let fault = |axis: &str| Grid::parse([axis]).unwrap_err().to_string();
    assert!(fault("max_rounds=3,x").contains("not `x`"));
    assert!(fault("max_round=off").contains("there is no brake `max_round`"));
    assert_eq!(Grid::parse(["overlap_rounds=1,2"]), Err(GridError::NoBrake));
    let values = (1..=200).map(|it| it.to_string()).collect::<Vec<_>>().join(",");
    let axes = ["max_rounds", "same_call"].map(|key| format!("{key}={values}"));
    assert_eq!(Grid::parse(axes), Err(GridError::TooLarge));
}

#[test]
fn the_frontier_holds_what_nothing_beats() {
    let cases = [trial(0, 4, 0, true), trial(1, 2, 8, false)];
    let swept = sweep(&refs(&cases), &over(Grid::parse(["max_rounds=2,3,4,6,20"]).unwrap()));
    let points: Vec<_> = (swept.configs.iter())
        .map(|it| (it.score.saved_usd.unwrap(), it.score.successes_lost, it.on_frontier))
        .collect();
    assert_eq!(
        points,
        [(1.0, 1, true), (0.8, 1, false), (0.6, 0, true), (0.4, 0, false), (0.0, 0, false)]
    );
    assert_eq!(swept.configs[2].score.worst_run_usd, Some(0.4));
}

#[test]
fn claimed_successes_make_no_frontier_but_fit_the_bounds() {
    let end = with(end("succeeded"), json!({"cost_usd": 1.2}));
    let cases = [case("chat", [call("a", "x"), call("a", "y"), end]), trial(0, 5, 0, false)];
    let swept = sweep(&refs(&cases), &SweepOptions::default());
    assert!(swept.configs.iter().all(|config| !config.on_frontier));
    assert_eq!(swept.recommended.brakes.max_cost, Some(1.9));
}

#[test]
fn a_stall_brake_is_recommended_where_only_failures_stall() {
    let trials = (0..12).flat_map(|task| [trial(task, 8, 0, true), trial(task, 2, 10, false)]);
    let cases: Vec<_> = trials.collect();
    let advice = recommend(&refs(&cases), &Grid::default(), 0.0);
    assert_eq!(advice.verdict, RecommendationVerdict::Helps);
    assert_eq!(
        advice.brakes.to_string(),
        "max_rounds=11 max_cost=1.1 max_round_tokens=20000 deadline=30m no_progress=2"
    );
    let held_out = advice.held_out.unwrap();
    assert_eq!((held_out.score.successes_lost, held_out.score.saved_usd), (0, Some(9.6)));
    // None lost of twelve does not show that none will be.
    assert!((held_out.loss_share.unwrap().high - 0.2425).abs() < 1e-3);
    let untested = advice.enforcement.iter().filter(|it| !it.tested).map(|it| &it.setting);
    assert!(untested.into_iter().any(|setting| setting == "deadline"));
    let stall = advice.enforcement.iter().find(|it| it.setting == "no_progress").unwrap();
    assert_eq!(stall.recorder, RecorderReach::Partly);
}

#[test]
fn no_trial_of_a_task_informs_the_brakes_that_score_it() {
    // Only one task needs 12 rounds. Were its trials split, each would protect the others.
    let usual = (0..12).flat_map(|task| [trial(task, 4, 0, true), trial(task, 30, 0, false)]);
    let cases: Vec<_> = usual.chain((0..6).map(|_| trial(99, 12, 0, true))).collect();
    let advice = recommend(&refs(&cases), &Grid::default(), 0.0);
    assert_eq!((advice.score.successes_lost, advice.verdict), (0, RecommendationVerdict::Risky));
    assert_eq!(advice.held_out.unwrap().score.successes_lost, 6);
}

#[test]
fn a_loss_is_accepted_only_if_the_top_of_its_interval_is() {
    // A cap of 4 loses 1 success in 20, which could well be 23.6% of them.
    let usual = (0..19).flat_map(|task| [trial(task, 4, 0, true), trial(task, 30, 0, false)]);
    let cases: Vec<_> = usual.chain([trial(99, 12, 0, true)]).collect();
    let grid = Grid::parse(["max_rounds=4,12"]).unwrap();
    let cap = |max_loss| recommend(&refs(&cases), &grid, max_loss).brakes.max_rounds;
    assert_eq!([cap(0.05), cap(0.23), cap(0.24)], [Some(12), Some(12), Some(4)]);
}

#[test]
fn it_says_when_nothing_helps_or_runs_are_too_few() {
    let alike: Vec<_> = (0..30).map(|task| trial(task, 5, 0, task % 2 == 0)).collect();
    let advice = recommend(&refs(&alike), &Grid::default(), 0.05);
    assert_eq!((advice.verdict, advice.score.stopped), (RecommendationVerdict::NothingHelps, 0));

    let one_task: Vec<_> = (0..30).map(|_| trial(0, 5, 0, true)).collect();
    let advice = recommend(&refs(&one_task), &Grid::default(), 0.05);
    assert_eq!((advice.verdict, &advice.held_out), (RecommendationVerdict::TooFewRuns, &None));
    assert!(advice.message.contains("have 30 in 1"), "{}", advice.message);
    let Brakes { max_rounds, max_cost, max_round_tokens, deadline, .. } = advice.brakes;
    assert!(max_rounds.and(max_cost).and(max_round_tokens).and(deadline).is_some());
}

#[test]
fn a_recommendation_can_differ_by_tag() {
    let tagged = |size: &str, rounds: u32, task: usize| {
        [trial(task, rounds, 0, true), trial(task, 40, 0, false)].map(|mut case| {
            case.tags.push(format!("size={size}"));
            case
        })
    };
    let small = (0..10).flat_map(|task| tagged("small", 3, task));
    let cases: Vec<_> = small.chain((10..20).flat_map(|task| tagged("large", 9, task))).collect();
    let mut options = over(Grid::parse(["max_rounds=3,9,20"]).unwrap());
    options.by_tag = vec!["size".into()];
    let by_tag = sweep(&refs(&cases), &options).by_tag;
    let caps: Vec<_> =
        by_tag.iter().map(|it| (&*it.tag, it.recommended.brakes.max_rounds)).collect();
    assert_eq!(caps, [("size=large", Some(9)), ("size=small", Some(3))]);
}

#[test]
fn a_run_that_had_passed_its_check_is_not_lost() {
    let passed = json!({"type": "verification", "passed": true});
    let case = case("chat", [call("a", "x"), passed, call("a", "y"), end("succeeded")]);
    let result = case.what_if(&Brakes::parse(["max_rounds=1"]).unwrap());
    assert_eq!(case.standing, Standing::Success);
    assert_eq!((result.stop_round, result.success_lost), (Some(1), false));
}

#[test]
fn savings_are_a_share_of_what_is_known() {
    let share_of = |cases: &[Case]| Population::of(&refs(cases)).share_of;
    let unpriced = || case("chat", [with(call("a", "x"), json!({"usage": {"input_tokens": 900}}))]);
    assert_eq!(share_of(&[trial(0, 2, 0, true)]), ShareOf::Cost);
    assert_eq!(share_of(&[trial(0, 2, 0, true), unpriced()]), ShareOf::Tokens);
    assert_eq!(share_of(&[case("chat", [say("a", "x")])]), ShareOf::Rounds);
}

#[test]
fn the_frameworks_own_setting_follows_the_source() {
    let equivalents = |format| {
        let cases = [case(format, (0..7).map(|_| call("a", "x")))];
        let rounds = recommend(&refs(&cases), &Grid::default(), 0.0).enforcement.remove(0);
        assert_eq!(rounds.value, "10");
        rounds.equivalents.into_iter().map(|it| it.setting).collect::<Vec<_>>()
    };
    assert_eq!(equivalents("langgraph"), ["recursion_limit=20, where a round is two graph steps"]);
    assert_eq!(equivalents("mini-swe-agent"), ["step_limit: 10"]);
    assert_eq!(equivalents("codex"), [""; 0]);
}

#[test]
fn trials_of_one_task_widen_an_interval() {
    let names: Vec<_> = (0..40).map(|task| task.to_string()).collect();
    let apart = rate_interval((0..40).map(|at| (&*names[at], at < 10))).unwrap();
    let together = rate_interval((0..40).map(|at| (&*names[at / 10], at < 10))).unwrap();
    assert_eq!((apart.value, together.value), (0.25, 0.25));
    assert!((apart.high - 0.402).abs() < 0.005 && together.high == 0.75, "{apart:?} {together:?}");
    assert_eq!(mean_interval([]), None);
    let lone = mean_interval([("a", 1.0), ("a", 3.0)]).unwrap();
    assert_eq!((lone.low, lone.value, lone.high.round()), (0.0, 2.0, 11.0));
}
