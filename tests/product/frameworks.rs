//! The recorder with real SDKs and frameworks, and forks onto a real model.
//!
//! `LOOPSCOPE_TEST_PYTHON` names a Python with `tests/programs/requirements.txt` installed.
//! `LOOPSCOPE_TEST_MODEL` is the address of a server that has smollm2-135m and smollm2-360m.

use loopscope_tests::{Asked, Say};
use serde_json::{Value, json};

use crate::bench::{Bench, id, of_type};
use crate::sandbox::{needed, test_data, test_python};

/// The maker checks a draft with two tools. Only the model `better` gets it approved.
fn tea_shop(asked: &Asked) -> Say {
    let draft = if asked.model() == "better" {
        "Steep something good."
    } else {
        "A very long slogan about our tea."
    };
    match asked.system_prompt() {
        prompt if prompt.contains("critic") => Say::text(format!("Fine, says this one: {prompt}")),
        prompt if prompt.contains("reviewer") => {
            Say::text(if asked.last_text().contains("Steep") {
                "APPROVE 9/10"
            } else {
                "REVISE 3/10: too long."
            })
        }
        _ if asked.follows_tool() => Say::text(draft),
        _ => Say::call("count_words", json!({"text": draft}))
            .and_call("check_banned", json!({"text": draft})),
    }
}

fn tea_bench() -> Bench {
    let mut bench = Bench::start(tea_shop);
    bench.env.extend(
        [
            ("MODEL", "first"),
            ("ROUNDS", "5"),
            ("LANGSMITH_TRACING", "false"),
            ("PYDANTIC_AI_NO_VERSION_CHECK", "1"),
            ("PYDANTIC_AI_NO_BANNER", "1"),
        ]
        .map(|(name, value)| (name, value.into())),
    );
    bench
}

fn records_replays_and_forks(framework: &str) {
    let (python, captures) = (test_python(), test_data("captures"));
    let truth = std::fs::read(format!("{captures}/{framework}/spin/truth.json")).unwrap();
    let truth: Value = serde_json::from_slice(&truth).unwrap();
    let bench = tea_bench();
    let run = bench.json(&[
        "record",
        "--",
        &python,
        &format!("{captures}/programs/{}", truth["program"].as_str().unwrap()),
    ]);
    assert_eq!(
        (&run["model_calls"], &run["tool_calls"]),
        (&truth["model_calls"], &truth["tool_calls"])
    );
    assert_eq!((&run["agents"], &run["rounds"]), (&json!(["maker", "reviewer"]), &json!(5)));
    assert!(
        of_type(&bench.events(&run["id"]), "tool_call")
            .iter()
            .all(|call| call["result"].is_string())
    );

    bench.fork(&id(&run), 5, &[]);
    assert_eq!(bench.model.asked().len(), 15);
    let fork = bench.fork(&id(&run), 1, &["--model", "anthropic/better"]);
    assert_eq!((&fork["rounds"], &fork["model_calls"]), (&json!(2), &json!(3)));
}

#[test]
#[ignore = "needs LOOPSCOPE_TEST_DATA, LOOPSCOPE_TEST_PYTHON"]
fn langgraph_is_recorded_replayed_and_forked() {
    records_replays_and_forks("langgraph");
}

#[test]
#[ignore = "needs LOOPSCOPE_TEST_DATA, LOOPSCOPE_TEST_PYTHON"]
fn openai_agents_is_recorded_replayed_and_forked() {
    records_replays_and_forks("openai-agents");
}

#[test]
#[ignore = "needs LOOPSCOPE_TEST_DATA, LOOPSCOPE_TEST_PYTHON"]
fn pydantic_ai_is_recorded_replayed_and_forked() {
    records_replays_and_forks("pydantic-ai");
}

#[test]
#[ignore = "needs LOOPSCOPE_TEST_DATA, LOOPSCOPE_TEST_PYTHON"]
fn parallel_branches_replay_in_the_other_order_and_take_their_names_from_spans() {
    let (python, program) = (test_python(), test_data("captures/programs/run_langgraph.py"));
    let mut bench = tea_bench();
    bench.env.extend([
        ("OPTS", "fanout,stream".into()),
        ("ROUNDS", "2".into()),
        ("SLOW", "legal".into()),
    ]);
    let run = bench.json(&["record", "--", &python, &program]);
    assert_eq!(run["agents"], json!(["maker", "style", "legal", "reviewer"]));

    bench.set("SLOW", "style");
    assert_eq!(bench.fork(&id(&run), 1, &["--model", "openai/better"])["model_calls"], 5);
    // Here one branch is live while the other is still to be replayed.
    let legal = id(of_type(&bench.events(&run["id"]), "model_call")[3]);
    let (_, said) = bench.talk(&["fork", &id(&run), "--yes", "--at-event", &legal]);
    assert!(said.contains("from the recording: 3 of 3. Calls made live: 7."), "{said}");
}

#[test]
#[ignore = "needs LOOPSCOPE_TEST_DATA, LOOPSCOPE_TEST_PYTHON"]
fn a_spin_known_only_from_its_checkpoints_ends_early_on_another_model() {
    let (python, captures) = (test_python(), test_data("captures"));
    let mut bench = tea_bench();
    bench.set("PYTHONPATH", &format!("{captures}/programs"));
    let run = bench.import(&format!("{captures}/langgraph/spin/checkpoints.sqlite"));
    let graph = ["--graph", "run_langgraph:app", "--python", &python];
    let fork = bench.fork(&run, 1, &[&graph[..], &["--model", "openai/better"]].concat());
    assert_eq!((&fork["rounds"], bench.model.asked().len()), (&json!(2), 3));
    let state = &bench.json(&["state", &id(&fork), "--at", "2"])["state"];
    assert_eq!(
        (&state["approved"], &state["draft"]),
        (&json!(true), &json!("Steep something good."))
    );

    let edited = bench.fork(&run, 1, &[&graph[..], &["--set", "round=4"]].concat());
    assert_eq!((&edited["rounds"], bench.model.asked().len()), (&json!(2), 6));
}

#[test]
#[ignore = "needs LOOPSCOPE_TEST_PYTHON"]
fn each_official_sdk_streams_a_tool_call_from_each_other_api() {
    let python = test_python();
    for (sdk, model, path) in [
        ("anthropic", "openai/new", "/v1/chat/completions"),
        ("chat", "anthropic/new", "/v1/messages"),
        ("responses", "anthropic/new", "/v1/messages"),
        ("anthropic", "modern/new", "/v1/responses"),
    ] {
        let bench = Bench::start(|asked| match asked.follows_tool() {
            true => Say::text(format!("{} heard of {}", asked.model(), asked.last_text())),
            false => Say::text("Let me look.").and_call("weather", json!({"city": "Oslo"})),
        });
        let config =
            format!("[providers.modern]\napi = 'responses'\nbase_url = '{}'\n", bench.model.url());
        bench.sandbox.file("home/config.toml", config);
        bench.sandbox.file("sdk.py", include_str!("../programs/sdk.py"));
        let (run, said) = bench.talk(&["record", "--", &python, "sdk.py", sdk]);
        assert!(said.contains("first heard of rain in Oslo"), "{sdk}: {said}");
        for at in ["1", "0"] {
            let (_, said) = bench.talk(&["fork", &id(&run), "--yes", "--at", at, "--model", model]);
            assert!(said.contains("new heard of rain in Oslo"), "{sdk}: {said}");
        }
        let asked = bench.model.asked();
        assert_eq!((asked.len(), asked[2].path.as_str()), (5, path));
        assert_eq!(asked[2].system_prompt(), "You are the forecaster.");
        assert!(asked[2].texts().contains(&"Is it raining in Oslo?".into()));
    }
}

fn real_bench() -> Bench {
    let address = needed("LOOPSCOPE_TEST_MODEL");
    let mut bench = tea_bench();
    bench.set(
        "OPENAI_BASE_URL",
        &format!("{}/v1", address.trim_end_matches('/').trim_end_matches("/v1")),
    );
    bench
}

#[test]
#[ignore = "needs LOOPSCOPE_TEST_DATA, LOOPSCOPE_TEST_MODEL"]
fn a_tau_bench_run_is_forked_onto_a_real_model() {
    let (bench, corpus) =
        (real_bench(), test_data("corpus/tau-bench/tau-bench/gpt-4o-airline.json"));
    let run = bench.import(&corpus);
    let changes =
        ["--model", "openai/smollm2-135m", "--max-output-tokens", "40", "--brake", "max_rounds=3"];
    let fork = bench.fork(&run, 2, &changes);
    assert!(fork["input_tokens"].as_u64() > Some(1000), "{fork}");
    assert_eq!(bench.json(&["compare", &run, &id(&fork)])["diverges_at"], 3);
}

#[test]
#[ignore = "needs LOOPSCOPE_TEST_DATA, LOOPSCOPE_TEST_PYTHON, LOOPSCOPE_TEST_MODEL"]
fn a_recorded_program_moves_from_one_real_model_to_another() {
    let (mut bench, python) = (real_bench(), test_python());
    let program = test_data("captures/programs/run_langgraph.py");
    bench.env.extend([("MODEL", "smollm2-135m".into()), ("ROUNDS", "2".into())]);
    let run = bench.json(&["record", "--", &python, &program]);
    let fork = bench.fork(&id(&run), 1, &["--model", "openai/smollm2-360m"]);
    assert_eq!((&fork["models"], &fork["rounds"]), (&json!(["smollm2-360m"]), &json!(2)));
}
