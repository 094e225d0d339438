//! Google's and Azure's own clients, and LangChain's, under the recorder.

use loopscope_tests::{Asked, Say, ScriptedModel};
use serde_json::json;

use crate::bench::{Bench, id, of_type};
use crate::sandbox::test_python;

fn forecaster(asked: &Asked) -> Say {
    match asked.follows_tool() {
        true => Say::text(format!("{} heard of {}", asked.model(), asked.last_text())),
        false => {
            Say::text("Let me look. ").and_call("weather", json!({"city": "Oslo"})).thinking("Hm.")
        }
    }
}

fn bench() -> Bench {
    let mut bench = Bench::start(forecaster);
    let url = bench.model.url().to_owned();
    for (address, key) in [
        ("GOOGLE_GEMINI_BASE_URL", "GEMINI_API_KEY"),
        ("AZURE_OPENAI_ENDPOINT", "AZURE_OPENAI_API_KEY"),
    ] {
        bench.set(address, &url);
        bench.set(key, ScriptedModel::KEY);
    }
    bench.sandbox.file("clouds.py", include_str!("../programs/clouds.py"));
    bench
}

/// Records `client`, replays it, and forks it in mid-turn onto each model. Returns the bench with
/// the recording's id.
fn records_replays_and_forks(client: [&str; 2], forks: &[(u32, &str, &str)]) -> (Bench, String) {
    let bench = bench();
    let (run, said) =
        bench.talk(&[&["record", "--", &test_python(), "clouds.py"][..], &client].concat());
    assert!(said.contains("heard of rain in Oslo"), "{said}");
    let counts = ["agents", "model_calls", "input_tokens", "output_tokens"].map(|it| &run[it]);
    assert_eq!(json!(counts), json!([["forecaster"], 2, 200, 20]));
    assert_eq!(of_type(&bench.events(&run["id"]), "tool_call")[0]["result"], "rain in Oslo");
    bench.assert_no_key(&run["id"]);

    let (_, said) = bench.talk(&["fork", &id(&run), "--yes", "--at", "2"]);
    assert!(
        said.contains("from the recording: 2 of 2") && said.contains("heard of rain"),
        "{said}"
    );
    assert_eq!(bench.model.asked().len(), 2);
    for (at, model, path) in forks {
        let (_, said) =
            bench.talk(&["fork", &id(&run), "--yes", "--at", &at.to_string(), "--model", model]);
        let name = model.split_once('/').unwrap().1;
        assert!(said.contains(&format!("{name} heard of rain in Oslo")), "{model}: {said}");
        let asked = bench.model.asked().pop().unwrap();
        assert_eq!(
            (asked.path.as_str(), &*asked.system_prompt()),
            (*path, "You are the forecaster.")
        );
        assert!(asked.texts().contains(&"Is it raining in Oslo?".into()), "{model}");
    }
    assert_eq!(bench.model.refused(), [""; 0]);
    (bench, id(&run))
}

const GEMINI_4: &str = "/v1beta/models/gemini-4-argon:streamGenerateContent";

#[test]
#[ignore = "needs LOOPSCOPE_TEST_PYTHON"]
fn a_google_genai_program_is_recorded_replayed_and_forked_across_apis() {
    let forks = [
        (1, "anthropic/new", "/v1/messages"),
        (1, "gemini/gemini-4-argon", &GEMINI_4.replace("v1beta", "v1")),
    ];
    let (bench, _) = records_replays_and_forks(["gemini", "stream"], &forks);
    // The replayed signature went back to Gemini.
    assert!(bench.model.asked().pop().unwrap().body.to_string().contains("c2lnbmVk"));
    let (bench, _) = records_replays_and_forks(
        ["gemini", "whole"],
        &[(0, "openai/new", "/v1/chat/completions")],
    );
    let body = bench.model.asked().pop().unwrap().body;
    let city = &body["tools"][0]["function"]["parameters"]["properties"]["city"]["type"];
    assert_eq!(json!([body["temperature"], city]), json!([0.5, "string"]));
}

#[test]
#[ignore = "needs LOOPSCOPE_TEST_PYTHON"]
fn an_azure_program_is_recorded_replayed_and_forked_across_apis() {
    let forks = [
        (1, "azure/next", "/openai/deployments/next/chat/completions"),
        (0, "gemini/gemini-4-argon", GEMINI_4),
    ];
    let (bench, run) = records_replays_and_forks(["azure", "stream"], &forks);
    // The program never saw the signature that Gemini got back.
    assert!(bench.model.asked().pop().unwrap().body.to_string().contains("c2lnbmVk"));
    let summary = &bench.json(&["runs"]);
    let summary = summary.as_array().unwrap().iter().find(|it| it["id"] == run).unwrap();
    assert_eq!(
        json!([summary["models"], summary["cost_basis"]]),
        json!([["azure/prod"], "priced"])
    );
    bench.fork(&run, 1, &["--trace-only"]);
    let asked = bench.model.asked().pop().unwrap();
    assert_eq!(
        (&*asked.path, asked.header("api-key")),
        ("/openai/v1/chat/completions", ScriptedModel::KEY)
    );
}

#[test]
#[ignore = "needs LOOPSCOPE_TEST_PYTHON"]
fn a_stored_conversation_on_azure_reaches_a_fork_whole() {
    let forks = [(1, "anthropic/new", "/v1/messages"), (1, "azure/prod", "/openai/responses")];
    let (bench, _) = records_replays_and_forks(["azure_responses", "whole"], &forks);
    assert!(bench.model.asked().pop().unwrap().body["conversation"].is_null());
}

#[test]
#[ignore = "needs LOOPSCOPE_TEST_PYTHON"]
fn langchain_and_the_recording_get_a_streams_usage() {
    let bench = bench();
    let (run, said) =
        bench.talk(&["record", "--", &test_python(), "clouds.py", "langchain", "stream"]);
    assert!(said.contains("LangChain counted 110"), "{said}");
    assert_eq!(run["input_tokens"], 100);
    assert!(
        bench.talk(&["fork", &id(&run), "--yes", "--at", "1"]).1.contains("LangChain counted 110")
    );
}
