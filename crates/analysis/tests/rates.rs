//! What a call's price depends on beside its input and output.

use loopscope_analysis::CostBasis::{Estimated, Partial, Priced};
use loopscope_analysis::{CostBasis, PriceBook, Settings};
use serde_json::{Value, json};

use crate::common::*;

const SONNET: &str = "claude-sonnet-4-6";

fn call_of(model: &str, usage: Value) -> Value {
    with(call("a", "x"), json!({"model": model, "usage": usage, "time": "2026-11-01"}))
}

fn cost_by(prices: &str, call: Value) -> (f64, CostBasis) {
    let prices: PriceBook = toml::from_str(prices).unwrap();
    let totals = run_with([call], &Settings::default(), &prices).analysis.totals(..);
    (totals.cost_usd.unwrap(), totals.cost_basis)
}

fn cost(model: &str, usage: Value) -> (f64, CostBasis) {
    cost_by("", call_of(model, usage))
}

fn plain(more: Value) -> Value {
    with(json!({"input_tokens": 100_000, "output_tokens": 10_000}), more)
}

#[test]
fn writes_that_are_kept_for_an_hour_cost_twice_the_input_rate() {
    let usage = json!({"input_tokens": 0, "output_tokens": 0, "cache_creation_input_tokens": 50_000,
        "cache_creation": {"ephemeral_5m_input_tokens": 20_000, "ephemeral_1h_input_tokens": 30_000}});
    assert_eq!(cost(SONNET, usage.clone()), (0.255, Priced));
    let own = "[new]\ninput = 3\noutput = 15\ncache_write = 3.75";
    assert_eq!(cost_by(own, call_of("new", usage.clone())), (0.255, Priced));
    assert_eq!(cost_by("[new]\ninput = 3\noutput = 15", call_of("new", usage)), (0.24, Estimated));
}

#[test]
fn a_tier_has_its_rates_or_the_cost_says_that_it_lacks_them() {
    let tier = |name| plain(json!({"service_tier": name}));
    assert_eq!(cost("gpt-5.5", tier("default")), (0.8, Priced));
    assert_eq!(cost("gpt-5.5", tier("priority")), (2.0, Priced));
    assert_eq!(cost("gpt-5.5", tier("flex")), (0.4, Priced));
    assert_eq!(cost("gpt-5.5", tier("scale")), (0.8, Partial));
    assert_eq!(cost(SONNET, tier("batch")), (0.225, Priced));
    assert_eq!(cost(SONNET, tier("priority")), (0.45, Partial));
    let before_the_table =
        with(call_of("gpt-5.5", tier("priority")), json!({"time": "2026-06-01"}));
    assert_eq!(cost_by("", before_the_table), (2.0, Estimated));
    let own = "[new]\ninput = 1\noutput = 10\ntiers = { priority = 3 }";
    assert_eq!(cost_by(own, call_of("new", tier("priority"))), (0.6, Priced));
    assert_eq!(cost_by(own, call_of("new", tier("fast"))), (0.2, Partial));
    assert_eq!(cost_by(own, call_of("new", tier("flex"))), (0.2, Estimated));
}

#[test]
fn fast_mode_and_region_multiply_tokens_but_not_searches() {
    let fast = json!({"speed": "fast", "server_tool_use": {"web_search_requests": 3}});
    assert_eq!(cost("claude-opus-4-7", plain(fast.clone())), (4.53, Priced));
    assert_eq!(cost("claude-opus-5", plain(fast.clone())), (1.53, Priced));
    assert_eq!(cost(SONNET, plain(fast)), (0.48, Partial));
    assert_eq!(cost(SONNET, plain(json!({"inference_geo": "us"}))), (0.495, Priced));
}

#[test]
fn side_calls_are_billed_at_their_own_model_and_are_no_part_of_the_context() {
    let pass = |kind, model: Option<&str>| json!({"type": kind, "model": model, "input_tokens": 100_000, "output_tokens": 10_000});
    let with_side = |side: Value| plain(json!({"iterations": [side, pass("message", None)]}));
    assert_eq!(cost(SONNET, with_side(pass("compaction", None))), (0.9, Priced));
    let advised = with_side(pass("advisor_message", Some("claude-opus-5")));
    assert_eq!(cost(SONNET, advised.clone()), (1.2, Priced));
    let added_up = with(advised.clone(), json!({"input_tokens": 200_000, "output_tokens": 20_000}));
    assert_eq!(cost(SONNET, added_up), (1.2, Priced));
    assert_eq!(cost(SONNET, with_side(pass("advisor_message", Some("new")))), (0.45, Partial));
    let run = run([call_of(SONNET, advised)]);
    let counts = run.each(|it| (it.totals.input_tokens, it.context_tokens));
    assert_eq!(counts, [(Some(200_000), Some(100_000))]);
}

#[test]
fn a_total_shows_what_the_input_and_the_output_include() {
    let counts = |usage| {
        let totals = run([call_of("m", usage)]).analysis.totals(..);
        (totals.input_tokens.unwrap(), totals.output_tokens.unwrap())
    };
    let thinking = json!({"prompt_tokens": 900, "completion_tokens": 50, "total_tokens": 3950});
    assert_eq!(counts(thinking), (900, 3050));
    let cached = json!({"input_tokens": 900, "output_tokens": 50, "cache_read_input_tokens": 400});
    assert_eq!(counts(cached.clone()), (1300, 50));
    assert_eq!(counts(with(cached.clone(), json!({"total_tokens": 950}))), (900, 50));
    assert_eq!(counts(with(cached, json!({"total_tokens": 1350}))), (1300, 50));
    let beside = json!({"inputTokens": 900, "outputTokens": 50, "cachedInputTokens": 400, "totalTokens": 1350});
    assert_eq!(counts(beside), (1300, 50));
}

#[test]
fn a_total_over_several_models_is_not_priced_as_the_last_ones() {
    let end = with(end("failed"), json!({"usage": plain(json!({}))}));
    let by = |model| with(call("a", "x"), json!({"model": model}));
    let basis = |first| run([by(first), by("gpt-4o"), end.clone()]).analysis.totals(..).cost_basis;
    assert_eq!([basis("gpt-4o"), basis("o3"), basis("home-made")], [Priced, Estimated, Partial]);
}
