use loopscope_trace::{Body, EndStatus, OutcomeBasis};
use serde_json::json;

use crate::common::{check_corpus, check_mutations, read, read_file, test_data};

fn sample() -> String {
    let call = |city: &str| {
        let function = json!({"name": "find", "arguments": format!(r#"{{"city":"{city}"}}"#)});
        json!({"role": "assistant", "content": null, "tool_calls": [{"id": "c", "function": function}]})
    };
    let traj = json!([
        {"role": "system", "content": "Sell tickets."},
        {"role": "user", "content": "A seat to Oslo, please."},
        call("Olso"),
        {"role": "tool", "tool_call_id": "c", "content": "Error: no such city"},
        call("Oslo"),
        {"role": "tool", "tool_call_id": "c", "content": "2 seats"},
    ]);
    let trial =
        |trial, reward| json!({"task_id": 7, "trial": trial, "reward": reward, "traj": traj});
    json!([trial(0, 1.0), trial(1, 0.0)]).to_string()
}

#[test]
fn the_reward_is_the_outcome() {
    let imported = read(sample());
    let ends = imported.runs.iter().map(|run| match &run.events().last().unwrap().body {
        Body::End(end) => (end.status, end.basis.unwrap()),
        other => panic!("{other:?}"),
    });
    let verified = OutcomeBasis::Verified;
    let expected = [(EndStatus::Succeeded, verified), (EndStatus::Failed, verified)];
    assert_eq!(ends.collect::<Vec<_>>(), expected);
    assert_eq!(imported.runs[1].header.name.as_deref(), Some("task 7, trial 1"));
}

#[test]
fn answers_pair_with_calls_whose_ids_repeat() {
    let imported = read(sample());
    let calls: Vec<_> = imported.runs[0].events().iter().filter_map(|it| it.tool_call()).collect();
    assert_eq!(calls[0].error, Some("Error: no such city".into()));
    assert!(calls[0].error_derived);
    assert_eq!(calls[1].result, Some("2 seats".into()));
}

#[test]
fn damage_never_panics() {
    check_mutations(sample());
}

#[test]
#[ignore = "needs LOOPSCOPE_TEST_DATA"]
fn the_corpus_gives_its_counts() {
    check_corpus("tau-bench/", |_, fact| fact == "agents");
    let data = test_data();
    let file = data.join("corpus/tau-bench/tau-bench/gpt-4o-airline.json");
    let succeeded = read_file(&file).unwrap().runs.into_iter().filter(|run| {
        matches!(&run.events().last().unwrap().body, Body::End(end) if end.status == EndStatus::Succeeded)
    });
    assert_eq!(succeeded.count(), 84);
}
