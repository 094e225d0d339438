//! Usage, as each provider and framework reports it.

use serde::Deserialize;
use serde_json::Value;

use super::{ServiceTier, SideCall, Usage};
use crate::json::{self, get};

const INPUT: &[&str] = &[
    "/input_tokens",
    "/prompt_tokens",
    "/inputTokens",
    "/promptTokens",
    "/promptTokenCount",
    "/prompt_token_count",
    "/prompt_eval_count",
    "/request_tokens",
];
const OUTPUT: &[&str] = &[
    "/output_tokens",
    "/completion_tokens",
    "/outputTokens",
    "/completionTokens",
    "/candidatesTokenCount",
    "/candidates_token_count",
    "/eval_count",
    "/response_tokens",
];
const TOTAL: &[&str] = &["/total_tokens", "/totalTokens", "/totalTokenCount", "/total_token_count"];
const REASONING: &[&str] = &[
    "/completion_tokens_details/reasoning_tokens",
    "/output_tokens_details/reasoning_tokens",
    "/reasoningTokens",
];

/// Cache counts that are part of the input count.
const READ_WITHIN: &[&str] = &[
    "/cache_read_tokens",
    "/prompt_tokens_details/cached_tokens",
    "/input_tokens_details/cached_tokens",
    "/input_token_details/cache_read",
    "/input_token_details/priority_cache_read",
    "/input_token_details/flex_cache_read",
    "/inputTokenDetails/cacheReadTokens",
    "/prompt_cache_hit_tokens",
    "/cached_input_tokens",
    "/cachedInputTokens",
    "/cachedContentTokenCount",
    "/cached_content_token_count",
    "/cached_tokens",
];
const WRITE_WITHIN: &[&str] = &[
    "/cache_write_tokens",
    "/prompt_tokens_details/cache_write_tokens",
    "/input_tokens_details/cache_write_tokens",
    "/input_token_details/cache_creation",
    "/inputTokenDetails/cacheWriteTokens",
    "/cache_write_input_tokens",
];
const WRITE_5M: &[&str] = &[
    "/cache_creation/ephemeral_5m_input_tokens",
    "/input_token_details/ephemeral_5m_input_tokens",
];
const WRITE_1H: &[&str] = &[
    "/cache_write_1h_tokens",
    "/cache_creation/ephemeral_1h_input_tokens",
    "/input_token_details/ephemeral_1h_input_tokens",
    "/prompt_tokens_details/cache_creation_token_details/ephemeral_1h_input_tokens",
];
const AUDIO: &[&str] = &[
    "/audio_tokens",
    "/prompt_tokens_details/audio_tokens",
    "/completion_tokens_details/audio_tokens",
    "/input_token_details/audio",
    "/output_token_details/audio",
];
const SEARCHES: &[&str] =
    &["/web_searches", "/server_tool_use/web_search_requests", "/webSearchRequests"];

/// Anthropic and Bedrock count these beside the input.
const READ_BESIDE: &[&str] = &["/cache_read_input_tokens", "/cacheReadInputTokens"];
const WRITE_BESIDE: &[&str] =
    &["/cache_creation_input_tokens", "/cacheWriteInputTokens", "/cacheCreationInputTokens"];

/// Gemini counts these beside the input and the output.
const TOOL_PROMPT_BESIDE: &[&str] = &["/toolUsePromptTokenCount", "/tool_use_prompt_token_count"];
const THOUGHTS_BESIDE: &[&str] = &["/thoughtsTokenCount", "/thoughts_token_count"];

/// Reads a usage object, or a reply that holds one, so that the input includes the cache and the
/// output includes reasoning. Counts may be strings. A count that is absent stays unknown.
pub fn read_usage(value: &Value) -> Usage {
    let reply_or_usages = ["usage", "usage_metadata", "usageMetadata", "token_usage", "tokenUsage"];
    let reported = reply_or_usages
        .iter()
        .map(|key| get(value, key))
        .find(|it| it.is_object())
        .unwrap_or(value);
    let mut usage = counts(reported);
    if usage.is_unknown() {
        return usage;
    }
    usage.web_searches = usage.web_searches.or_else(|| searches_in(get(value, "output")));
    usage.service_tier = tier(reported).or_else(|| tier(value));
    usage.us_only = get(reported, "inference_geo") == "us" || *get(reported, "us_only") == true;
    usage.output_partial = *get(reported, "output_partial") == true;
    usage.side_calls =
        Option::deserialize(get(reported, "side_calls")).ok().flatten().unwrap_or_default();
    match get(reported, "iterations").as_array() {
        Some(iterations) => with_iterations(usage, iterations),
        None => usage,
    }
}

/// Token counts as a source gives them, before we know which of them include which.
#[derive(Clone, Copy, Debug, Default)]
pub struct ReportedTokens {
    pub input: Option<u64>,
    pub output: Option<u64>,
    pub cache_read: Option<u64>,
    pub cache_write: Option<u64>,
    pub reasoning: Option<u64>,
    pub total: Option<u64>,
    /// Whether the source usually leaves the cache out of its input.
    pub is_cache_beside: bool,
    /// Whether thinking may show in the total alone, as Gemini's does.
    pub may_hide_thinking: bool,
}

impl ReportedTokens {
    /// The total shows what the input and the output include. Without one, the source's convention does.
    pub fn into_usage(self) -> Usage {
        let [input, output, read, written, reasoning] =
            [self.input, self.output, self.cache_read, self.cache_write, self.reasoning]
                .map(|count| count.unwrap_or(0));
        let cache = read.saturating_add(written);
        let surplus = self.total.and_then(|total| total.checked_sub(input.saturating_add(output)));
        let shows = |beside: u64| surplus == Some(beside);
        let cache_beside = match input >= cache {
            true if shows(0) || shows(reasoning) => 0,
            true if shows(cache) || shows(cache.saturating_add(reasoning)) => cache,
            true if !self.is_cache_beside => 0,
            _ => cache,
        };
        let thinking = match surplus.map(|surplus| surplus.saturating_sub(cache_beside)) {
            Some(rest) if rest == reasoning || (self.may_hide_thinking && input > 0) => rest,
            None if reasoning > output => reasoning,
            _ => 0,
        };
        Usage {
            input_tokens: self.input.map(|input| input.saturating_add(cache_beside)),
            output_tokens: self.output.map(|output| output.saturating_add(thinking)),
            cache_read_tokens: self.cache_read,
            cache_write_tokens: self.cache_write,
            ..Usage::default()
        }
    }
}

fn counts(reported: &Value) -> Usage {
    let at = |path: &&str| json::count(at_path(reported, path)?);
    let count = |paths: &[&str]| paths.iter().find_map(at);
    let sum = |counts: [Option<u64>; 2]| counts.into_iter().flatten().reduce(u64::saturating_add);
    let nonzero = |count: Option<u64>| count.filter(|&count| count > 0);

    let (read_within, write_within) = (count(READ_WITHIN), count(WRITE_WITHIN));
    let for_an_hour = count(WRITE_1H);
    let tool_prompt = count(TOOL_PROMPT_BESIDE);
    let tokens = ReportedTokens {
        input: count(INPUT).and_then(|input| sum([Some(input), tool_prompt])),
        output: sum([count(OUTPUT), count(THOUGHTS_BESIDE)]),
        cache_read: read_within.or(count(READ_BESIDE)),
        // LangChain gives 0 for all writes once it lists them by how long they are kept.
        cache_write: write_within.or(count(WRITE_BESIDE)).max(sum([count(WRITE_5M), for_an_hour])),
        reasoning: count(REASONING),
        total: count(TOTAL),
        // Gateways add Anthropic's names to an OpenAI-shaped object whose input is already whole.
        is_cache_beside: get(reported, "prompt_tokens").is_null()
            && read_within.or(write_within).is_none(),
        may_hide_thinking: true,
    };
    Usage {
        cache_write_1h_tokens: nonzero(for_an_hour),
        audio_tokens: nonzero(AUDIO.iter().filter_map(at).reduce(u64::saturating_add)),
        web_searches: nonzero(count(SEARCHES)),
        ..tokens.into_usage()
    }
}

/// The value at a path such as `/details/cached`. Most paths are absent, and comparing the few
/// keys that are there shows that sooner than splitting the path and hashing its parts.
fn at_path<'a>(value: &'a Value, path: &str) -> Option<&'a Value> {
    let path = path.strip_prefix('/')?;
    value.as_object()?.iter().find_map(|(key, item)| match path.as_bytes().get(key.len()) {
        None if path == key => Some(item),
        Some(b'/') => at_path(item, path.strip_prefix(key.as_str())?),
        _ => None,
    })
}

/// The tier that a reply, or its usage, says that it was served in.
fn tier(reply_or_usage: &Value) -> Option<ServiceTier> {
    let names = [
        get(reply_or_usage, "speed"),
        get(reply_or_usage, "service_tier"),
        get(reply_or_usage, "serviceTier"),
        get(get(reply_or_usage, "serviceTier"), "type"),
        get(reply_or_usage, "trafficType"),
        get(reply_or_usage, "traffic_type"),
        get(get(reply_or_usage, "response_metadata"), "service_tier"),
    ];
    names.into_iter().filter_map(Value::as_str).find_map(ServiceTier::named)
}

/// OpenAI lists searches among a response's items. Opening a page has no fee.
fn searches_in(output: &Value) -> Option<u64> {
    let is_search = |item: &&Value| {
        item["type"] == "web_search_call"
            && item["action"]["type"].as_str().is_none_or(|action| action == "search")
    };
    Some(output.as_array()?.iter().filter(is_search).count() as u64).filter(|&count| count > 0)
}

/// Anthropic lists each pass of a model, and its own counts cover only those that gave the reply.
fn with_iterations(mut usage: Usage, iterations: &[Value]) -> Usage {
    let fell_back = iterations.iter().any(|it| it["type"] == "fallback_message");
    let mut of_reply = Usage::default();
    let mut of_sides = Usage::default();
    for iteration in iterations {
        let used = counts(iteration);
        let purpose = match iteration["type"].as_str().unwrap_or("message") {
            // A refusal that comes before any output is free.
            "message" if fell_back && used.output_tokens == Some(0) => continue,
            "message" if fell_back => "refusal",
            "message" | "fallback_message" => {
                of_reply += used;
                continue;
            }
            "advisor_message" => "advisor",
            other => other,
        };
        of_sides += used.clone();
        let model = json::name(&iteration["model"]);
        usage.side_calls.push(SideCall { purpose: purpose.into(), model, usage: used });
    }
    // A gateway may have added them all up.
    let [ours, sides] = [&of_reply, &of_sides].map(|it| it.output_tokens.unwrap_or(0));
    if sides > 0 && ours > 0 && usage.output_tokens == Some(ours.saturating_add(sides)) {
        usage = usage.without(&of_sides);
    }
    usage
}
