//! Runs that the first release executed still resume and fork, with the set-up that they had.
//!
//! That release wrote the fixture, which is never regenerated. It holds a recording, a trace and a
//! loop's run, and a fork of each. The last two forks were left waiting.

use loopscope_tests::{Asked, Say};
use serde_json::{Value, json};

use crate::bench::{Bench, id, of_type};
use crate::sandbox::repository;
use crate::specs::differences;

fn released() -> Bench {
    let bench = Bench::start(|asked: &Asked| {
        match asked.body["tools"].is_array() && !asked.body.to_string().contains("tool_call_id") {
            true => Say::call("weather", json!({"city": "Rome"})),
            false => Say::text("Hello."),
        }
    });
    let store = std::fs::read(repository("tests/fixtures/v1-executed/loopscope.db")).unwrap();
    bench.sandbox.file("home/loopscope.db", store);
    bench
}

fn named(bench: &Bench, name: &str) -> String {
    id(bench.json(&["runs"]).as_array().unwrap().iter().find(|run| run["name"] == name).unwrap())
}

fn outcome(run: &Value) -> Value {
    json!([run["status"], run["outcome_basis"]])
}

#[test]
#[cfg(unix)]
fn a_recording_and_its_fork_keep_their_check_brakes_model_and_prompt() {
    let bench = released();
    for (name, model, prompt) in
        [("recording", "gpt-4o", "Greet."), ("program-fork", "gpt-4o-mini", "Greet briefly.")]
    {
        let parent = named(&bench, name);
        // The program writes nothing, and its saved folder is not part of the fixture.
        let control = bench.fork(&parent, 0, &["--in-place"]);
        assert_eq!(outcome(&control), json!(["succeeded", "verified"]));
        assert_eq!(control["brakes"], json!(["max_rounds=4"]));
        let asked = bench.model.asked().pop().unwrap();
        assert_eq!((asked.model(), asked.system_prompt().as_str()), (model, prompt));
    }
}

#[test]
fn a_waiting_fork_of_a_trace_goes_on_with_its_model_and_check_and_forks_with_its_guard() {
    let bench = released();
    let fork = named(&bench, "trace-fork");
    assert_eq!(
        differences(&bench, &["weather", &fork]),
        json!([
            ["model", "a", ["gpt-4o", "gpt-4o-mini"]],
            ["guard", "north_star", [null, "true"]],
            ["check", "", [null, "echo checked"]],
        ])
    );
    let control = bench.fork(&fork, 0, &["--on-miss", "simulate"]);
    assert_eq!(outcome(&control), json!(["succeeded", "verified"]));
    assert!(bench.model.asked()[0].last_text().contains("[north star]"));

    let before = bench.model.asked().len();
    assert_eq!(outcome(&bench.json(&["answer", &fork, "Snow."])), json!(["succeeded", "verified"]));
    let asked = &bench.model.asked()[before..];
    assert_eq!((asked.len(), asked[0].model()), (1, "gpt-4o-mini"));
    assert!(asked[0].texts().contains(&"Snow.".into()));
}

#[test]
fn a_waiting_fork_of_a_loop_goes_on_and_forks_with_its_changes() {
    let bench = released();
    let (run, fork) = (named(&bench, "loop"), named(&bench, "loop-fork"));
    let changes = json!([
        ["model", "a", ["scripted/a", "scripted/other"]],
        ["prompt", "b", ["", "Be brief."]],
        ["brake", "max_rounds", ["2", "3"]],
        ["brake", "on_brake", ["stop", "pause"]],
        ["guard", "north_star", [null, "true"]],
    ]);
    assert_eq!(differences(&bench, &[&run, &fork]), changes);
    let control = bench.fork(&fork, 1, &[]);
    assert_eq!(json!([control["status"], control["rounds"]]), json!(["waiting", 3]));
    assert_eq!(differences(&bench, &[&run, &id(&control)]), changes);

    let resumed = bench.json(&["answer", &fork, "--continue"]);
    assert!(resumed["rounds"].as_u64().unwrap() > 3, "{resumed}");
    let events = bench.events(&fork);
    let calls = of_type(&events, "model_call");
    let last = calls.iter().rfind(|call| call["agent"] == "a").unwrap();
    assert_eq!(last["model"], "scripted/other");
    assert_eq!(differences(&bench, &[&run, &fork]), changes);
    assert_eq!(bench.fork(&run, 1, &[])["status"], "budget_exceeded");
}
