//! Where the money went.

use serde_json::{Value, json};

use crate::sandbox::Sandbox;
use crate::trials::items;

/// Each part's dollars by its kind, after a check that the parts add up.
fn parts(sandbox: &Sandbox, lines: Vec<Value>) -> Value {
    let split = sandbox.json(&["costs", &sandbox.trace("run.jsonl", lines)]);
    let sum = |field: &str| {
        items(&split["parts"]).iter().filter_map(|part| part[field].as_f64()).sum::<f64>()
    };
    for field in ["cost_usd", "tokens"] {
        assert!((sum(field) - split[field].as_f64().unwrap_or(0.0)).abs() < 1e-9, "{split}");
    }
    let rounded = |usd: &Value| json!(usd.as_f64().map(|usd| (usd * 1e4).round() / 1e4));
    Value::from_iter(
        items(&split["parts"])
            .iter()
            .map(|it| (it["kind"].as_str().unwrap(), rounded(&it["cost_usd"]))),
    )
}

fn call(agent: &str, usd: f64) -> Value {
    json!({"type": "model_call", "agent": agent, "model": "m", "output": "Next.", "usage": {"input_tokens": 100, "output_tokens": 10}, "cost_usd": usd})
}

fn tool(name: &str, field: &str, answer: &str) -> Value {
    json!({"type": "tool_call", "agent": "lead", "tool": name, "args": {}, field: answer})
}

#[test]
fn each_call_is_counted_once_and_a_stated_total_wins() {
    let mut helper = call("helper", 0.5);
    helper["parent_agent"] = "lead".into();
    let mut lines = vec![call("lead", 1.0), tool("get_map", "result", "a map"), helper];
    lines.extend([call("lead", 0.25), tool("get_route", "error", "no such road")]);
    lines.extend(
        (0..5).flat_map(|_| [call("lead", 2.0), tool("get_ferry", "error", "the ferry is full")]),
    );
    lines.push(json!({"type": "end", "status": "failed", "cost_usd": 12.0}));
    let expected = json!({"loops": 8.0, "failed_calls": 2.25, "subagents": 0.5, "large_results": 0.0,
        "cache_misses": null, "other_work": 1.0, "unrecorded": 0.25});
    assert_eq!(parts(&Sandbox::new(), lines), expected);
}

/// The model's listed prices are $3 for a million input tokens, $0.30 from the cache and $15 for output.
#[test]
fn a_large_result_and_a_cache_miss_cost_what_the_price_list_says() {
    let call = |input: u32, cached: u32| {
        json!({"type": "model_call", "agent": "lead", "model": "claude-sonnet-4-5", "output": "Next.",
            "usage": {"input_tokens": input, "cache_read_tokens": cached, "output_tokens": 100}})
    };
    let missing =
        parts(&Sandbox::new(), vec![call(50_000, 0), call(51_000, 50_000), call(52_000, 0)]);
    assert_eq!(json!([missing["cache_misses"], missing["large_results"]]), json!([0.1377, 0.0]));

    let log = tool("get_log", "result", &"word ".repeat(8000));
    let carrying = parts(&Sandbox::new(), vec![call(1000, 0), log, call(11_000, 0)]);
    assert!((0.02..=0.033).contains(&carrying["large_results"].as_f64().unwrap()), "{carrying}");
}

#[test]
fn a_run_without_a_price_has_no_dollars() {
    let mut unpriced = call("lead", 0.0);
    unpriced.as_object_mut().unwrap().remove("cost_usd");
    let split = parts(&Sandbox::new(), vec![unpriced]);
    assert!(split.as_object().unwrap().values().all(Value::is_null), "{split}");
}
