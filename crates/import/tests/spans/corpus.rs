//! Real files in every span format, against counts that were made without our importers.

use crate::common::check_corpus;

/// These files count every name on an agent span. An agent, to us, calls a model or says something.
const WRAPPERS: [&str; 4] = ["tempo_export", "VSGitHubCopilot", "koog", "openai-agents-2025"];

fn excused(file: &str, fact: &str) -> bool {
    (fact == "agents" && WRAPPERS.iter().any(|name| file.contains(name)))
        // Its only usage is on the root agent's span, which we give as the run's total.
        || (file.contains("claude_live_spans") && fact.ends_with("put_tokens"))
}

#[test]
#[ignore = "needs LOOPSCOPE_TEST_DATA"]
fn otlp_jaeger_and_span_lists() {
    check_corpus("otel/", excused);
}

#[test]
#[ignore = "needs LOOPSCOPE_TEST_DATA"]
fn mlflow() {
    check_corpus("mlflow/", excused);
}

#[test]
#[ignore = "needs LOOPSCOPE_TEST_DATA"]
fn langfuse() {
    check_corpus("langfuse/", excused);
}

#[test]
#[ignore = "needs LOOPSCOPE_TEST_DATA"]
fn langsmith() {
    check_corpus("langsmith/", excused);
}
