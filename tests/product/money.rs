//! Costs are right or say that they are not, and cost limits hold or say that they cannot.

use loopscope_store::{RunWrite, Store, StoredRun};
use loopscope_tests::Say;
use loopscope_trace::Body;
use serde_json::{Value, json};

use crate::bench::{Bench, id, of_type};
use crate::sandbox::Sandbox;

const HOW_TO_PRICE: &str = "[prices.\"brand-new\"]";
const PRICE: &str = "[prices.brand-new]\ninput = 1\noutput = 2\n";

fn import(sandbox: &Sandbox, name: &str, lines: impl IntoIterator<Item = Value>) -> Value {
    sandbox.json(&["import", &sandbox.trace(name, lines)])["runs"][0].clone()
}

fn figures(run: &Value) -> Value {
    json!(
        ["input_tokens", "output_tokens", "tokens_partial", "cost_usd", "cost_basis"]
            .map(|it| &run[it])
    )
}

fn reply(id: &str, text: &str, stop: Option<&str>, usage: Value) -> Value {
    json!({"type": "assistant", "session_id": "s", "message": {"id": id, "role": "assistant",
        "model": "claude-sonnet-4-6", "content": [{"type": "text", "text": text}],
        "stop_reason": stop, "usage": usage}})
}

fn first_counts() -> Value {
    json!({"input_tokens": 1000, "output_tokens": 2})
}

fn result(input: u64, output: u64, cost: f64) -> Value {
    json!({"type": "result", "subtype": "success", "total_cost_usd": cost,
        "modelUsage": {"claude-sonnet-4-6": {"inputTokens": input, "outputTokens": output}}})
}

fn model_call(model: &str, fields: Value) -> Value {
    let mut call = json!({"type": "model_call", "agent": "a", "model": model, "output": "Done.",
        "input": [{"role": "user", "content": "Go."}], "usage": {"input_tokens": 100, "output_tokens": 10}});
    call.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    call
}

#[test]
fn a_count_from_the_start_of_a_stream_is_marked_until_a_final_one_comes() {
    let (sandbox, long) = (Sandbox::new(), "word ".repeat(200));
    let begun = reply("m1", &long, None, first_counts());
    let run = import(&sandbox, "begun.jsonl", [begun.clone()]);
    assert_eq!(figures(&run), json!([1000, 2, true, 0.00303, "partial"]));
    assert!(sandbox.text(&["metrics", &id(&run)]).contains("≥1002 tokens"));
    assert!(sandbox.text(&["report", &id(&run), "-o", "-"]).contains("partial"));

    let last =
        reply("m1", "", Some("end_turn"), json!({"input_tokens": 1000, "output_tokens": 300}));
    let run = import(&Sandbox::new(), "whole.jsonl", [begun.clone(), last, begun]);
    assert_eq!(figures(&run), json!([1000, 300, false, 0.0075, "priced"]));
}

#[test]
fn the_result_of_stream_json_has_the_totals_of_its_process() {
    let turn = |id| reply(id, &"word ".repeat(200), None, first_counts());
    let read = |lines: &[Value]| figures(&import(&Sandbox::new(), "out.jsonl", lines.to_vec()));
    let first = [turn("m1"), result(1000, 700, 0.5)];
    assert_eq!(read(&first), json!([1000, 700, false, 0.5, "recorded"]));
    let same_process = [&first[..], &[turn("m2"), result(2000, 900, 0.75)]].concat();
    let next_process = [&first[..], &[turn("m2"), result(1000, 200, 0.25)]].concat();
    assert_eq!(read(&same_process), json!([2000, 900, false, 0.75, "recorded"]));
    assert_eq!(read(&next_process), read(&same_process));
}

#[test]
fn a_compaction_that_the_log_has_no_call_for_makes_its_cost_a_lower_bound() {
    let summary = json!({"type": "user", "session_id": "s", "isCompactSummary": true,
        "message": {"role": "user", "content": "So far: nothing."}});
    let turn = |id| reply(id, "Yes.", Some("end_turn"), first_counts());
    let run = import(&Sandbox::new(), "log.jsonl", [turn("m1"), summary, turn("m2")]);
    assert_eq!(figures(&run), json!([2000, 4, true, 0.00606, "partial"]));
}

#[test]
fn codex_is_priced_by_its_cache_writes_tier_and_searches() {
    let line = |kind, payload| json!({"timestamp": "2026-11-01T10:00:00Z", "type": kind, "payload": payload});
    let counts = json!({"input_tokens": 100_000, "cached_input_tokens": 0,
        "cache_write_input_tokens": 100_000, "output_tokens": 0, "total_tokens": 250_000});
    let lines = [
        line("session_meta", json!({"id": "thread"})),
        line(
            "event_msg",
            json!({"type": "thread_settings_applied", "thread_settings": {"service_tier": "priority"}}),
        ),
        line("turn_context", json!({"model": "gpt-5.6-sol"})),
        line("response_item", json!({"type": "web_search_call", "action": {"type": "search"}})),
        line("response_item", json!({"type": "web_search_call", "action": {"type": "open_page"}})),
        line("event_msg", json!({"type": "token_count", "info": {"total_token_usage": counts}})),
    ];
    let run = import(&Sandbox::new(), "rollout.jsonl", lines);
    assert_eq!(figures(&run), json!([100_000, 0, false, 1.01, "priced"]));
}

fn generation(model: &str, usage: Value, output: Value) -> Value {
    json!({"id": "t", "timestamp": "2026-11-01T10:00:00Z", "observations": [{"id": "o", "traceId": "t",
        "type": "GENERATION", "name": "ask", "startTime": "2026-11-01T10:00:00Z",
        "endTime": "2026-11-01T10:00:01Z", "model": model, "usageDetails": usage, "output": output}]})
}

#[test]
fn spans_are_read_by_their_total_and_by_the_reply_that_they_hold() {
    let read = |model, usage, output| {
        figures(&import(&Sandbox::new(), "trace.json", [generation(model, usage, output)]))
    };
    let within =
        json!({"input": 5000, "cache_read_input_tokens": 4000, "output": 0, "total": 5000});
    assert_eq!(
        read("claude-sonnet-4-6", within, json!("Hi.")),
        json!([5000, 0, false, 0.0042, "priced"])
    );
    let thinking = json!({"input": 100, "output": 20, "total": 920});
    assert_eq!(read("gemini-2.5-pro", thinking.clone(), json!("Hi."))[1], 820);
    let mut costed = generation("gemini-2.5-pro", thinking, json!("Hi."));
    costed["observations"][0]["costDetails"] = json!({"total": 0.5});
    let costed = figures(&import(&Sandbox::new(), "trace.json", [costed]));
    assert_eq!(costed, json!([100, 20, true, 0.5, "partial"]));
    let flex = json!({"service_tier": "flex", "usage": {"prompt_tokens": 100_000, "completion_tokens": 0},
        "choices": [{"message": {"role": "assistant", "content": "Hi."}}]});
    assert_eq!(read("gpt-5.5", json!({"input": 100_000, "output": 0}), flex)[3], 0.25);
}

#[test]
fn what_a_price_depends_on_survives_every_export() {
    let usage = json!({"input_tokens": 10, "output_tokens": 10, "speed": "fast", "inference_geo": "us",
        "cache_creation_input_tokens": 500, "cache_creation": {"ephemeral_1h_input_tokens": 500},
        "iterations": [{"type": "advisor_message", "model": "claude-opus-5", "input_tokens": 70, "output_tokens": 7}]});
    let sandbox = Sandbox::new();
    let call =
        model_call("claude-opus-4-7", json!({"usage": usage, "time": "2026-05-01T10:00:00Z"}));
    let run = import(&sandbox, "run.jsonl", [call]);
    assert_eq!(figures(&run), json!([580, 17, false, 0.0355575, "priced"]));
    for options in [&[][..], &["--format", "otlp"]] {
        let exported = sandbox.text(&[&["export", &id(&run)], options].concat());
        let other = Sandbox::new();
        let copy = other.json(&["import", &other.file("copy.json", exported)])["runs"][0].clone();
        assert_eq!(figures(&copy), figures(&run), "{options:?}");
    }
}

#[test]
fn check_fails_a_dear_last_call_and_a_run_without_a_price() {
    let sandbox = Sandbox::new();
    let costing = |usd| model_call("m", json!({"cost_usd": usd}));
    let dear = sandbox.trace("dear.jsonl", [costing(0.1), costing(49.9)]);
    let unpriced = sandbox.trace("unpriced.jsonl", [model_call("brand-new", json!({}))]);
    let check = |file: &str| {
        let ran = sandbox.run(&["--json", "check", file, "--brake", "max_cost=1"]);
        let report: Value = serde_json::from_slice(&ran.stdout).unwrap();
        json!([ran.status.code(), report["failures"][0]["unjudged"]])
    };
    assert_eq!((check(&dear), check(&unpriced)), (json!([1, false]), json!([1, true])));
    let said = sandbox.text(&["whatif", &unpriced, "--brake", "max_cost=1"]);
    assert!(
        said.starts_with("max_cost could not be judged") && !said.contains("Stops 0"),
        "{said}"
    );
    assert!(sandbox.text(&["sweep", &unpriced]).contains("max_cost could not be judged"));
    sandbox.file("home/config.toml", PRICE);
    assert_eq!(check(&unpriced), json!([0, null]));
}

#[test]
fn inherited_spend_is_counted_once() {
    let sandbox = Sandbox::new();
    let calls = |count| (0..count).map(|_| model_call("m", json!({"cost_usd": 1.0})));
    let opening = |header| {
        let write = json!({"type": "state_write", "key": "k", "value": 1});
        [header].into_iter().chain(calls(1)).chain([write])
    };
    import(&sandbox, "parent.jsonl", opening(json!({"type": "run", "run": "p"})).chain(calls(4)));
    let header =
        json!({"type": "run", "run": "f", "parent": {"run": "p", "at": 4, "inherited_events": 5}});
    let fork = import(&sandbox, "fork.jsonl", opening(header).chain(calls(5)));
    assert_eq!(json!([fork["cost_usd"], fork["cost_since_progress_usd"]]), json!([2.0, 2.0]));
    let saved = |brake| {
        let report = sandbox.json(&["whatif", "--all", "--brake", brake]);
        json!([report["saved_usd"], report["saved_tokens"], report["saved_share"]])
    };
    assert_eq!(saved("max_rounds=1"), json!([6.0, 660, 6.0 / 7.0]));
    assert_eq!(saved("max_rounds=5"), json!([1.0, 110, 1.0 / 7.0]));
}

/// Asks the model named by its first argument three times.
const PROGRAM: &str = r#"
import json, os, sys, urllib.request
for turn in range(3):
    body = {"model": sys.argv[1], "messages": [{"role": "user", "content": f"Turn {turn}"}]}
    headers = {"content-type": "application/json", "authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers)).read()
"#;

fn record_args(model: &str) -> [&str; 7] {
    ["record", "--brake", "max_cost=5", "--", "python3", "ask.py", model]
}

#[test]
fn a_recording_with_a_cost_brake_does_not_call_a_model_without_a_price() {
    let bench = Bench::replying([Say::text("Fine.")]);
    bench.sandbox.file("ask.py", PROGRAM);
    let (_, said) = bench.failure(&record_args("brand-new"));
    assert!(said.contains(HOW_TO_PRICE) && bench.model.asked().is_empty(), "{said}");
    bench.sandbox.file("home/config.toml", PRICE);
    assert_eq!(bench.json(&record_args("brand-new"))["model_calls"], 3);
}

#[test]
fn a_recording_is_priced_by_the_tier_of_each_reply_and_stops_at_one_without_a_price() {
    let in_tier = |tier| Say::text("Fine.").field("service_tier", json!(tier));
    let bench = Bench::replying([in_tier("flex"), in_tier("scale")]);
    bench.sandbox.file("ask.py", PROGRAM);
    let (_, said) = bench.failure(&record_args("gpt-5.5"));
    assert!(said.contains("no price in the tier") && bench.model.asked().len() == 2, "{said}");
    let run = &bench.json(&["runs"])[0];
    assert_eq!(figures(run), json!([200, 20, false, 0.0012, "partial"]));
    assert_eq!(
        of_type(&bench.events(&run["id"]), "model_call")[0]["usage"]["service_tier"],
        "flex"
    );
}

#[test]
fn forks_loops_and_experiments_refuse_a_cost_limit_that_cannot_be_measured() {
    let bench = Bench::replying([Say::text("Fine.")]);
    let calls = [(); 2].map(|()| model_call("gpt-4o", json!({})));
    let run = bench.import(&bench.sandbox.trace("run.jsonl", calls));
    let file = bench.sandbox.file(
        "loop.toml",
        "task = 'Go.'\n[brakes]\nmax_cost = 1\n[[agents]]\nname = 'a'\nmodel = 'openai/brand-new'\nprompt = 'Work.'\n",
    );
    let fork = ["fork", &run, "--at", "1", "--yes", "--model", "openai/brand-new"];
    let commands = [
        [&fork[..], &["--brake", "max_cost=1"]].concat(),
        vec!["run", &file],
        vec![
            "experiment",
            "start",
            &run,
            "--at",
            "1",
            "--yes",
            "--arm",
            "model=openai/brand-new",
            "--budget",
            "1",
        ],
    ];
    for command in &commands {
        let (_, said) = bench.failure(command);
        assert!(said.contains("cannot be measured") && said.contains("[prices."), "{said}");
    }
    assert!(bench.model.asked().is_empty());
    assert_eq!(bench.json(&["runs"]).as_array().unwrap().len(), 1);
    assert_eq!(bench.json(&fork)["model_calls"], 1, "its default limits include one on tokens");
    bench.sandbox.file("home/config.toml", PRICE);
    commands.iter().for_each(|command| drop(bench.json(command)));
}

/// Takes out of a stored run what the first release did not read.
async fn store_as_first_released(sandbox: &Sandbox, run: &str) {
    let store = Store::open(&sandbox.home()).await.unwrap();
    let mut store = store.write().await.unwrap();
    let StoredRun { info, mut events, .. } = store.load_run(run).await.unwrap().unwrap();
    for event in &mut events {
        if let Body::ModelCall(call) = &mut event.body {
            call.usage.service_tier = None;
        }
    }
    let (format, source, header) = (&info.format, info.source.as_deref(), &info.header);
    store
        .put_run(RunWrite { id: run, format, source, header, keep: 0, events: &events })
        .await
        .unwrap();
    store.commit().await.unwrap();
}

#[tokio::test]
async fn stored_logs_spans_and_recordings_get_their_costs_by_being_read_again() {
    let bench = Bench::replying([Say::text("Fine.").field("service_tier", json!("flex"))]);
    let sandbox = &bench.sandbox;
    sandbox.file("ask.py", PROGRAM);
    bench.json(&record_args("gpt-5.5"));
    let batch = json!({"input_tokens": 1000, "output_tokens": 0, "service_tier": "batch"});
    let log = import(sandbox, "log.jsonl", [reply("m1", "Yes.", Some("end_turn"), batch.clone())]);
    let span = generation("claude-sonnet-4-6", json!({"input": 1000}), json!({"usage": batch}));
    import(sandbox, "trace.json", [span]);
    sandbox.text(&["edit", &id(&log), "--note", "Kept."]);
    let costs = || {
        let runs = sandbox.json(&["runs"]).as_array().unwrap().clone();
        Vec::from_iter(
            runs.iter().map(|run| (id(run), run["cost_usd"].as_f64(), run["note"].clone())),
        )
    };
    let right = costs();
    for (run, ..) in &right {
        store_as_first_released(sandbox, run).await;
    }
    assert!(right.len() == 3 && costs().iter().zip(&right).all(|(old, right)| old.1 > right.1));
    for file in ["log.jsonl", "trace.json"] {
        std::fs::remove_file(sandbox.path().join(file)).unwrap();
    }
    sandbox.text(&["import", "--again"]);
    assert_eq!(costs(), right);

    for (run, ..) in &right {
        store_as_first_released(sandbox, run).await;
    }
    crate::upgrades::make_outdated(sandbox).await;
    assert_eq!(costs(), right, "after an upgrade, nobody has to ask");
}
