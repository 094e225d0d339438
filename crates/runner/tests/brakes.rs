//! What a tripped brake does, and what a stopped run leaves.

use loopscope_analysis::Brakes;
use loopscope_replay::Ending;
use serde_json::json;

use crate::harness::{Person, Ran, agent, assert_same_story, call, in_order, run};

async fn spin() -> Ran {
    run(include_str!("../../../sample-traces/spin/loop.toml")).await
}

async fn braked(action: &str) -> Ran {
    spin().await.fork(json!({"at": 3, "brakes": {"no_progress": 2}, "on_brake": action})).await
}

#[tokio::test]
async fn each_brake_stops_where_the_what_if_said() {
    let parent = spin().await;
    let brakes = [
        "max_rounds=4",
        "max_cost=0.02",
        "max_tokens=9000",
        "max_tool_calls=5",
        "no_progress=3",
        "no_novelty=2",
        "max_overlap=0.8",
        "same_call=3",
    ];
    let mut stops = 0;
    for pair in brakes {
        let brakes = Brakes::parse([pair]).unwrap();
        let fork = parent.fork(json!({"at": 0, "brakes": brakes})).await;
        let predicted = parent.analysis().brake_history().what_if(&brakes).stop_round;
        assert_eq!(predicted.unwrap_or(14) as usize, fork.rounds(), "{pair}");
        stops += usize::from(predicted.is_some());
        // Some of these stop in the middle of a round.
        let again = fork.fork(json!({"at": fork.rounds()})).await;
        assert_same_story(&again.story(), &fork.story(), pair);
    }
    assert!(stops >= 7);
}

#[tokio::test]
async fn a_nudge_changes_the_course_and_a_fork_repeats_it() {
    let nudged = braked("nudge").await;
    assert_eq!(nudged.end()["status"], "succeeded");
    assert_eq!(braked("stop").await.end()["status"], "blocked");
    for at in 3..=nudged.rounds() {
        assert_same_story(&nudged.fork(json!({"at": at})).await.story(), &nudged.story(), "nudge");
    }
}

#[tokio::test]
async fn wrapping_up_gives_one_last_call_without_tools() {
    let ran = braked("wrap_up").await;
    assert!(ran.of_type("model_call").pop().unwrap().get("tools").is_none());
    assert!(ran.end()["reply"].as_str().unwrap().contains("The bug is not fixed."));
    assert_eq!(ran.end()["status"], "blocked");
}

#[tokio::test]
async fn pausing_and_escalating_wait_for_a_person() {
    for (action, escalations) in [("pause", 0), ("escalate", 1)] {
        let waiting = braked(action).await;
        assert_eq!(waiting.ending, Some(Ending::Waiting));
        let ran = waiting.resume(Person::saying(&["Orders are stored in UTC."])).await;
        assert_eq!(
            (&ran.end()["status"], ran.of_type("arbitration").len()),
            (&json!("succeeded"), escalations)
        );
    }
}

#[tokio::test]
async fn consulting_asks_the_advisers() {
    let ran = braked("consult").await;
    assert_eq!((&ran.end()["status"], ran.prompts("adviser 1").len()), (&json!("succeeded"), 1));
}

#[tokio::test]
async fn a_stopped_run_gives_its_best_result() {
    let draft = |text: &str| call("write_file", &format!("path = 'poem.txt', content = '{text}'"));
    let text = format!(
        "task = 'Write.'\n{}[brakes]\nmax_rounds = 3\n[verifier]\nmodel = 'scripted/check'\nrubric = ''\nevery_round = true\n{}\
         [[scripts.check.replies]]\nseen = 'draft (?<n>\\d)'\nsay = '{{\"passed\": false, \"score\": ${{n}}}}'",
        agent("a", "tools = ['files']"),
        in_order("a", &[&draft("draft 2"), &draft("draft 9"), &draft("draft 4")]),
    );
    let ran = run(&text).await;
    assert_eq!(ran.end()["best_round"], 2);
    assert!(ran.end()["reply"].as_str().unwrap().contains("The best score was 9, in round 2"));
    assert_eq!(ran.file("../best/poem.txt").unwrap(), "draft 9");
}
