//! Public files, against facts that were counted independently.

use crate::common::{check_corpus, read_file, test_data};

#[test]
#[ignore = "needs LOOPSCOPE_TEST_DATA"]
fn codex_corpus() {
    check_corpus("codex/", |_, _| false);
}

#[test]
#[ignore = "needs LOOPSCOPE_TEST_DATA"]
fn gemini_cli_corpus() {
    check_corpus("gemini-cli/", |_, _| false);
}

#[test]
#[ignore = "needs LOOPSCOPE_TEST_DATA"]
fn swe_agent_corpus() {
    // Demonstrations write zeros for what they did not measure, and we read those as unknown.
    check_corpus("swe-agent/", |file, fact| {
        file.contains("/demonstrations/") && (fact.ends_with("_tokens") || fact.ends_with("_usd"))
    });
    check_corpus("mini-swe-agent/", |_, _| false);
}

#[test]
#[ignore = "needs LOOPSCOPE_TEST_DATA"]
fn openhands_corpus() {
    // A cost of zero beside real tokens is a model that was not priced.
    check_corpus("openhands/", |file, fact| {
        file.ends_with("output.jsonl") && fact.ends_with("_usd")
    });
}

#[test]
#[ignore = "needs LOOPSCOPE_TEST_DATA"]
fn atif_corpus() {
    check_corpus("atif/", |_, _| false);
}

#[test]
#[ignore = "needs LOOPSCOPE_TEST_DATA"]
fn inspect_corpus() {
    // This log has no events. Its one call is plain from the sample's messages and output.
    check_corpus("inspect-ai/", |file, fact| {
        file.ends_with("log_formats.json") && (fact == "model_calls" || fact.ends_with("_tokens"))
    });
}

#[test]
#[ignore = "needs LOOPSCOPE_TEST_DATA"]
fn who_and_when_corpus() {
    let corpus = test_data().join("corpus");
    let folder = tempfile::tempdir().unwrap();
    let mut tar = std::process::Command::new("tar");
    tar.arg("-xzf").arg(corpus.join("labelled-failures.tar.gz")).arg("-C").arg(folder.path());
    assert!(tar.status().unwrap().success());
    let expected = std::fs::read(corpus.join("expected.json")).unwrap();
    let expected: serde_json::Map<_, _> = serde_json::from_slice(&expected).unwrap();
    let files: Vec<_> =
        expected.iter().filter(|(file, _)| file.starts_with("who-and-when/")).collect();
    assert!(!files.is_empty());
    for (file, facts) in files {
        let imported = read_file(&folder.path().join(file)).unwrap();
        assert_eq!((imported.format, imported.problems.len()), (Some("group-chat"), 0), "{file}");
        assert_eq!(crate::common::counts(&imported.runs)["agents"], facts["agents"], "{file}");
        let said = imported.runs[0].events().iter().filter(|event| event.body.kind() == "message");
        let said: Vec<_> = said.collect();
        assert_eq!(said.len(), facts["messages"], "{file}");
        let step = facts["label"]["mistake_step"].as_u64().map(|step| step as u32);
        let blamed = said.iter().find(|event| event.source_index == step);
        let speaker = facts["label"]["speaker_at_step"].as_str();
        let speaker = speaker.map(|name| if name == "human" { "user" } else { name });
        assert_eq!(blamed.and_then(|event| event.agent.as_deref()), speaker, "{file}");
    }
}
