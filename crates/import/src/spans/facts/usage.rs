//! Token counts and costs in attributes.

use loopscope_trace::{Usage, json};
use loopscope_wire::read_usage;
use serde_json::Value;

use super::attributes::Attributes;
use crate::fields::field;

pub(super) fn tokens(attributes: &Attributes) -> Usage {
    let of_platform = langfuse(&attributes.json(&["langfuse.observation.usage_details"]));
    if !of_platform.is_unknown() {
        return of_platform;
    }
    let of_mlflow = attributes.json(&["mlflow.chat.tokenUsage"]);
    let count = |keys: &[&str], of_mlflow_key: &str| {
        json::count(&of_mlflow[of_mlflow_key]).or_else(|| attributes.count(keys))
    };
    let input = [
        "gen_ai.usage.input_tokens",
        "gen_ai.usage.prompt_tokens",
        "llm.token_count.prompt",
        "llm.usage.prompt_tokens",
        "ai.usage.inputTokens",
        "ai.usage.promptTokens",
    ];
    let output = [
        "gen_ai.usage.output_tokens",
        "gen_ai.usage.completion_tokens",
        "llm.token_count.completion",
        "llm.usage.completion_tokens",
        "ai.usage.outputTokens",
        "ai.usage.completionTokens",
    ];
    let read = [
        "gen_ai.usage.cache_read.input_tokens",
        "gen_ai.usage.cache_read_input_tokens",
        "llm.token_count.prompt_details.cache_read",
        "gen_ai.usage.input_tokens.cached",
        "gen_ai.usage.details.cache_read_tokens",
        "gen_ai.usage.cached_tokens",
        "ai.usage.cachedInputTokens",
    ];
    let written = [
        "gen_ai.usage.cache_creation.input_tokens",
        "gen_ai.usage.cache_creation_input_tokens",
        "gen_ai.usage.cache_write.input_tokens",
        "gen_ai.usage.cache_write_input_tokens",
        "llm.token_count.prompt_details.cache_write",
        "gen_ai.usage.details.cache_write_tokens",
    ];
    let cache_read_tokens = count(&read, "cache_read_input_tokens");
    let cache_write_tokens = count(&written, "cache_creation_input_tokens");
    // The conventions count the cache within the input. A smaller input was passed on from a
    // provider that counts it beside.
    let cache = cache_read_tokens.unwrap_or(0) + cache_write_tokens.unwrap_or(0);
    let whole = |input: u64| if input < cache { input + cache } else { input };
    Usage {
        input_tokens: count(&input, "input_tokens").map(whole),
        output_tokens: count(&output, "output_tokens"),
        cache_read_tokens,
        cache_write_tokens,
    }
}

/// In Langfuse the kinds of input, and of output, are beside each other and add up.
fn langfuse(details: &Value) -> Usage {
    let sum = |matches: &dyn Fn(&str) -> bool| {
        let counts = details.as_object()?.iter().filter(|(key, _)| matches(key));
        counts.filter_map(|(_, count)| json::count(count)).reduce(|sum, count| sum + count)
    };
    let is_kind =
        |key: &str, side: &str| key.contains(side) && !key.to_lowercase().contains("cost");
    let is_write = |key: &str| key.contains("cache_creation") || key.contains("cache_write");
    let usage = Usage {
        input_tokens: sum(&|key| is_kind(key, "input")),
        output_tokens: sum(&|key| is_kind(key, "output")),
        cache_read_tokens: sum(&|key| key.contains("cache") && !is_write(key)),
        cache_write_tokens: sum(&is_write),
    };
    match (usage.input_tokens, usage.output_tokens) {
        // The older `usage` holds zeros where nothing was counted.
        (Some(0), Some(0)) if !details["unit"].is_null() => Usage::default(),
        (None, None) if details.is_object() => read_usage(details),
        _ => usage,
    }
}

/// The totals that LangSmith's service adds to a run, with zeros where nothing was counted.
pub(super) fn of_langsmith(attributes: &Attributes) -> Usage {
    let count = |key| attributes.count(&[key]).filter(|&count| count > 0);
    Usage {
        input_tokens: count("langsmith.usage.input_tokens"),
        output_tokens: count("langsmith.usage.output_tokens"),
        ..Usage::default()
    }
}

/// A recorded cost in dollars. Zero is how other tools say that they had no price.
pub(super) fn cost(attributes: &Attributes) -> Option<f64> {
    let number = |keys: &[&str]| json::number(attributes.get(keys));
    let total =
        ["gen_ai.usage.cost", "llm.cost.total", "operation.cost", "gen_ai.usage.total_cost"];
    let held = attributes.json(&["mlflow.llm.cost", "langfuse.observation.cost_details"]);
    let sides = [
        number(&["gen_ai.usage.input_cost", "llm.cost.prompt"]),
        number(&["gen_ai.usage.output_cost", "llm.cost.completion"]),
    ];
    number(&total)
        .or_else(|| json::number(field(&held, &["total_cost", "total"])))
        .or_else(|| sides.into_iter().flatten().reduce(|sum, side| sum + side))
        .filter(|cost| *cost > 0.0 && cost.is_finite())
}
