//! The samples are what their loop files give. `LOOPSCOPE_BLESS=1` writes their traces again.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::harness::{Person, Project, Ran, assert_same_story, timeless};

/// Each sample, how it ends, and how each fork that it proposes does.
const SAMPLES: [(&str, &str, &[&str]); 7] = [
    ("healthy", "succeeded in 5", &["budget_exceeded in 3"]),
    ("spin", "budget_exceeded in 14", &["succeeded in 4", "blocked in 5", "succeeded in 6"]),
    ("dispute", "blocked in 4", &["succeeded in 6", "succeeded in 6"]),
    ("invented-requirement", "failed in 3", &["succeeded in 2"]),
    ("endless-review", "budget_exceeded in 8", &["succeeded in 2", "blocked in 5"]),
    ("stale-overwrite", "failed in 5", &["succeeded in 3"]),
    ("deleted-test", "succeeded in 7", &["succeeded in 8"]),
];

const RULINGS: [&str; 2] =
    ["support: the policy covers opened items.", "support: shipping is refunded for a fault."];

fn folder(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../sample-traces").join(name)
}

async fn sample(name: &str, person: Person) -> Ran {
    let text = std::fs::read_to_string(folder(name).join("loop.toml")).unwrap();
    Project::new(&text).run(&format!("sample-{name}"), json!({}), person).await
}

async fn answered(name: &str) -> Ran {
    sample(name, Person::saying(&RULINGS)).await
}

fn outcome(ran: &Ran) -> String {
    format!("{} in {}", ran.end()["status"].as_str().unwrap(), ran.rounds())
}

#[tokio::test]
async fn each_trace_is_what_its_loop_file_gives() {
    for (name, ..) in SAMPLES {
        let (ran, path) = (answered(name).await, folder(name).join("trace.jsonl"));
        let mut header = ran.header.to_line();
        header.insert("id".into(), format!("sample-{name}").into());
        let lines: Vec<Value> =
            [header.into()].into_iter().chain(ran.events.iter().map(|it| json!(it))).collect();
        if std::env::var_os("LOOPSCOPE_BLESS").is_some() {
            std::fs::write(&path, lines.iter().map(|line| format!("{line}\n")).collect::<String>())
                .unwrap();
        }
        let stored = std::fs::read_to_string(&path).unwrap();
        let stored: Vec<Value> =
            stored.lines().map(|it| timeless(serde_json::from_str(it).unwrap())).collect();
        assert_same_story(&stored, &lines.into_iter().map(timeless).collect::<Vec<_>>(), name);
        assert!(ran.header.tags.contains(&"scripted".into()));
    }
}

#[tokio::test]
async fn each_proposed_fork_changes_the_end() {
    let mut found = Vec::new();
    for (name, ..) in SAMPLES {
        let (ran, mut forks) = (answered(name).await, Vec::new());
        for suggestion in ran.plan(json!({"at": 0}), false).unwrap().preview.suggestions {
            let fork = ran.fork(json!(suggestion.request)).await;
            assert_ne!(fork.end()["reason"], ran.end()["reason"], "{}", suggestion.title);
            forks.push(outcome(&fork));
        }
        found.push(json!([name, outcome(&ran), forks]));
    }
    assert_eq!(json!(found).to_string(), json!(SAMPLES).to_string());
}

#[tokio::test]
async fn an_unchanged_fork_from_any_snapshot_repeats_its_parent() {
    for (name, ..) in SAMPLES {
        let parent = answered(name).await;
        for at in 0..=parent.rounds() {
            let fork = parent.fork(json!({"at": at})).await;
            assert_same_story(&fork.story(), &parent.story(), &format!("{name} at {at}"));
            for (key, value) in parent.state().as_object().unwrap() {
                if let Some(path) = key.strip_prefix("file:") {
                    assert_eq!(fork.file(path).as_deref(), value.as_str(), "{name} at {at}");
                }
            }
        }
    }
}

#[tokio::test]
async fn an_unchanged_fork_before_any_model_call_repeats_its_parent() {
    for name in ["healthy", "dispute", "deleted-test"] {
        let parent = answered(name).await;
        for call in parent.of_type("model_call") {
            let fork = parent.fork(json!({"at_event": call["id"]})).await;
            assert_same_story(&fork.story(), &parent.story(), &format!("{name} at {}", call["id"]));
        }
    }
}

#[tokio::test]
async fn a_run_that_dies_at_any_save_resumes_to_the_same_end() {
    for name in ["healthy", "deleted-test", "stale-overwrite"] {
        let whole = answered(name).await;
        for save in 1.. {
            let cut = sample(name, Person::default().dying_at(save)).await;
            if cut.ending.is_some() {
                assert!(save > 10);
                break;
            }
            let resumed = cut.resume(Person::default()).await;
            assert_same_story(&resumed.story(), &whole.story(), &format!("{name} at save {save}"));
        }
    }
}
