//! Token counts and costs in attributes.

use loopscope_trace::{ReportedTokens, ServiceTier, Usage, json, read_usage};
use serde_json::Value;

use super::attributes::Attributes;
use crate::fields::field;

/// A call's usage. The provider's own `replies` often say more than the attributes do.
pub(super) fn of_call(attributes: &Attributes, model: Option<&str>, replies: &[&Value]) -> Usage {
    let exported = Some(attributes.json(&["loopscope.usage"])).filter(|it| it.is_object());
    if let Some(exported) = exported.map(|it| read_usage(&it)).filter(|it| !it.is_unknown()) {
        return exported;
    }
    let is_gemini = model.is_some_and(|model| model.contains("gemini"));
    let mut usage = counts(attributes, is_gemini);
    if is_gemini && cost(attributes).is_some() {
        // The cost was worked out from the counts as they stand, so both lack the thinking.
        let as_priced = counts(attributes, false);
        usage =
            Usage { output_partial: as_priced.output_tokens < usage.output_tokens, ..as_priced };
    }
    for reply in replies.iter().filter(|reply| reply.is_object()) {
        usage.complete_with(&read_usage(reply));
    }
    if usage.is_unknown() {
        usage = of_langsmith(attributes);
    }
    let tier = attributes.name(&[
        "openai.response.service_tier",
        "gen_ai.openai.response.service_tier",
        "gen_ai.response.service_tier",
    ]);
    let tier = tier.filter(|_| !usage.is_unknown()).and_then(|name| ServiceTier::named(&name));
    Usage { service_tier: usage.service_tier.or(tier), ..usage }
}

pub(super) fn tokens(attributes: &Attributes) -> Usage {
    counts(attributes, false)
}

fn counts(attributes: &Attributes, may_hide_thinking: bool) -> Usage {
    let details = attributes.json(&["langfuse.observation.usage_details"]);
    let of_platform = langfuse(&details, may_hide_thinking);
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
        "ai.usage.inputTokenDetails.cacheReadTokens",
    ];
    let written = [
        "gen_ai.usage.cache_creation.input_tokens",
        "gen_ai.usage.cache_creation_input_tokens",
        "gen_ai.usage.cache_write.input_tokens",
        "gen_ai.usage.cache_write_input_tokens",
        "llm.token_count.prompt_details.cache_write",
        "gen_ai.usage.details.cache_write_tokens",
        "ai.usage.inputTokenDetails.cacheWriteTokens",
    ];
    let reasoning = [
        "gen_ai.usage.reasoning.output_tokens",
        "gen_ai.usage.reasoning_tokens",
        "llm.token_count.completion_details.reasoning",
        "ai.usage.reasoningTokens",
    ];
    let total = [
        "gen_ai.usage.total_tokens",
        "llm.token_count.total",
        "llm.usage.total_tokens",
        "ai.usage.totalTokens",
    ];
    let tokens = ReportedTokens {
        input: count(&input, "input_tokens"),
        output: count(&output, "output_tokens"),
        cache_read: count(&read, "cache_read_input_tokens"),
        cache_write: count(&written, "cache_creation_input_tokens"),
        reasoning: attributes.count(&reasoning),
        total: count(&total, "total_tokens"),
        // The conventions count the cache within the input.
        is_cache_beside: false,
        may_hide_thinking,
    };
    tokens.into_usage()
}

/// In Langfuse the kinds of input, and of output, are separate counts to be summed. Some clients
/// include them in `input` and `output` instead, which their `total` reveals.
fn langfuse(details: &Value, may_hide_thinking: bool) -> Usage {
    if !details.is_object() {
        return Usage::default();
    }
    let sum = |matches: &dyn Fn(&str) -> bool| {
        let counts = details.as_object()?.iter().filter(|(key, _)| matches(key));
        counts.filter_map(|(_, count)| json::count(count)).reduce(u64::saturating_add)
    };
    let is_timed = |key: &str| key.contains("_5m") || key.contains("_1h");
    let is_write =
        |key: &str| key.contains("cache_creation") || key.contains("cache_write") || is_timed(key);
    let is_kind = |key: &str, side: &str| {
        key.contains(side) && !is_write(key) && !key.to_lowercase().contains("cost")
    };
    // Writes can be given both as a whole and by how long they are kept.
    let written = sum(&|key| is_write(key) && !is_timed(key)).max(sum(&is_timed));
    let input = sum(&|key| is_kind(key, "input")).map(|it| it + written.unwrap_or(0));
    let output = sum(&|key| is_kind(key, "output"));
    match (input, output) {
        // The older `usage` holds zeros where nothing was counted.
        (Some(0), Some(0)) if !details["unit"].is_null() => return Usage::default(),
        (None, None) => return read_usage(details),
        _ => {}
    }
    let [bare_input, bare_output, total] =
        ["input", "output", "total"].map(|key| json::count(&details[key]));
    let readings =
        [(input, output), (bare_input, output), (input, bare_output), (bare_input, bare_output)];
    let adds_up = |it: &(Option<u64>, Option<u64>)| {
        it.0.zip(it.1).is_some_and(|(input, output)| Some(input + output) == total)
    };
    let (input, output) = readings.into_iter().find(adds_up).unwrap_or((input, output));
    let tokens = ReportedTokens {
        input,
        output,
        cache_read: sum(&|key| key.contains("cache") && !is_write(key)),
        cache_write: written,
        total: total.filter(|_| may_hide_thinking),
        may_hide_thinking,
        ..ReportedTokens::default()
    };
    let cache_write_1h_tokens = sum(&|key| key.contains("_1h")).filter(|&count| count > 0);
    Usage { cache_write_1h_tokens, ..tokens.into_usage() }
}

/// The totals that LangSmith's service adds to a run, with zeros where nothing was counted.
fn of_langsmith(attributes: &Attributes) -> Usage {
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
