//! What must hold for any trace.

use std::collections::BTreeSet;

use loopscope_analysis::{
    AnalysedRun, Analyser, Brakes, Events, Findings, LiveBrakes, PriceBook, Progress, Settings,
};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::common::*;

fn event() -> impl Strategy<Value = Value> {
    let agent = || select(vec!["a", "a", "b", "c"]);
    let text =
        || select(vec!["", "yes", "one two three four", "two three four five", "请添加表头"]);
    let model_call = (agent(), text(), 0..4_u32).prop_map(|(agent, text, size)| {
        let usage = json!({"input_tokens": size * 50, "output_tokens": 5});
        let parent = (agent == "c").then_some("a");
        with(
            call(agent, text),
            json!({"usage": usage, "cost_usd": f64::from(size) / 10.0, "parent_agent": parent}),
        )
    });
    prop_oneof![
        8 => model_call,
        1 => Just(json!({"type": "model_call", "agent": "a", "error": "busy"})),
        3 => (select(vec!["a", "b", "user"]), text()).prop_map(|(agent, text)| say(agent, text)),
        4 => (0..2, text()).prop_map(|(arg, text)| tool("t", json!(arg), text)),
        1 => Just(failure("t", json!(0), "no")),
        1 => (select(vec!["k", "tick"]), text()).prop_map(|(key, text)| write(key, text)),
        1 => text().prop_map(|text| json!({"type": "snapshot", "state": {"k": text}})),
        1 => (0..4).prop_map(|it| json!({"type": "verification", "score": it, "passed": it == 3})),
        1 => Just(json!({"type": "arbitration", "level": "human"})),
    ]
}

/// Traces whose recorded rounds, if any, move by one of `moves` at each event.
pub fn trace(moves: Vec<i32>) -> impl Strategy<Value = Vec<Value>> {
    let events = prop::collection::vec((event(), select(moves)), 0..40);
    (events, any::<bool>()).prop_map(|(events, numbered)| {
        let mut round = 1;
        let stamp = |(second, (event, step)): (usize, (Value, i32))| {
            round = (round + step).max(0);
            with(event, json!({"time": 1000 + second, "round": numbered.then_some(round)}))
        };
        events.into_iter().enumerate().map(stamp).collect()
    })
}

pub fn brakes() -> impl Strategy<Value = Brakes> {
    let setting = (select(Brakes::SETTINGS), 1..5_u32).prop_map(|(setting, size)| {
        let value = match (setting.key, setting.kind) {
            (_, "flag") => "true".to_owned(),
            (_, "share" | "usd") => (f64::from(size) / 4.0).to_string(),
            ("max_tokens" | "max_round_tokens", _) => (size * 100).to_string(),
            (_, "duration") => format!("{}s", size * 6),
            _ => size.to_string(),
        };
        format!("{}={value}", setting.key)
    });
    prop::collection::vec(setting, 1..4).prop_map(|pairs| Brakes::parse(pairs).unwrap())
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 600,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_what_if_stops_where_the_live_brake_does(
        lines in trace(vec![0, 0, 0, 0, 1, 1, 2]),
        rule in select(vec!["call", "turn"]),
        brakes in brakes(),
    ) {
        let header = json!({"type": "run", "rounds": rule, "ignore_keys": ["tick"]});
        let run = run([header].into_iter().chain(lines).chain([call("a", "last")]));
        let mut watch = LiveBrakes::new(&run.header, &Settings::default(), &PriceBook::default(), brakes);
        let live = run.events.iter().enumerate().find_map(|(index, event)| {
            let trip = event.model_call().and_then(|_| watch.check_before(event));
            watch.extend(std::slice::from_ref(event));
            trip.map(|trip| (index, trip))
        });
        let history = run.analysis.brake_history();
        prop_assert_eq!(live, history.what_if(&brakes).stop_index.zip(history.trip(&brakes)));
    }

    #[test]
    fn extending_gives_what_a_fresh_analysis_does(
        lines in trace(vec![0, 0, 0, 1, 1, 2, -1]),
        batch in 1..6_usize,
    ) {
        let run = run(lines);
        let mut grown = Analyser::new(&run.header, &Settings::default(), &PriceBook::default());
        for end in (0..run.events.len()).step_by(batch).chain([run.events.len()]) {
            grown.extend(&run.events[..end]);
        }
        let grown = grown.analysis();
        prop_assert_eq!(grown.rounds(), run.analysis.rounds());
        prop_assert_eq!(grown.brake_history(), run.analysis.brake_history());
        let rounds: Vec<_> = (0..run.events.len()).map(|index| grown.round_of(index)).collect();
        prop_assert_eq!(rounds, run.round_numbers());
    }

    #[test]
    fn small_batches_and_saved_state_give_the_same_findings(
        lines in trace(vec![0, 0, 0, 1, 1, 2, -1]),
        cuts in prop::collection::vec(0..40_usize, 0..4),
        batch in 1..6_usize,
    ) {
        let mut run = run(lines.into_iter().chain([end("failed")]));
        let expected = (run.analysis.rounds(), run.diagnosis_by(&mut Findings::default(), &[]));
        let mut analyser = Analyser::new(&run.header, &Settings::default(), &PriceBook::default());
        let mut findings = Findings::default();
        for end in BTreeSet::from_iter(cuts).into_iter().chain([usize::MAX]) {
            let events = Events::from(&run.events).first(end);
            loop {
                let progress = analyser.advance(events, batch);
                if !matches!(progress, Progress::Late(_)) {
                    findings.advance(AnalysedRun { analysis: analyser.analysis(), ..run.analysed() }, batch);
                }
                if progress == Progress::Done {
                    break;
                }
            }
            let saved = rmp_serde::to_vec(&(analyser, findings)).unwrap();
            (analyser, findings) = rmp_serde::from_slice(&saved).unwrap();
        }
        run.analysis = analyser.into_analysis();
        prop_assert_eq!((run.analysis.rounds(), run.diagnosis_by(&mut findings, &[])), expected);
    }

    #[test]
    fn findings_point_at_real_events(lines in trace(vec![0, 0, 0, 1, 1, 2, -1])) {
        let run = run(lines.into_iter().chain([end("failed")]));
        for finding in run.diagnosis().findings {
            let ids: Vec<_> = finding.steps.iter().map(|&step| run.events[step].id.clone()).collect();
            prop_assert!(!ids.is_empty() && finding.round <= finding.last_round);
            prop_assert_eq!(ids, finding.events);
        }
    }

    #[test]
    fn the_changes_of_a_round_are_its_diff(lines in trace(vec![0, 0, 1])) {
        let run = run(lines);
        for round in run.analysis.rounds() {
            let diff = run.analysis.state_diff(&run.events, round.round - 1, round.round);
            // Derived state counts what is new to the run, and a key can change to what is not.
            let is_recorded = run.analysis.state_basis() != loopscope_analysis::StateBasis::Derived;
            prop_assert!(!is_recorded || round.state_changes.is_none_or(|it| it as usize == diff.len()));
        }
    }
}
