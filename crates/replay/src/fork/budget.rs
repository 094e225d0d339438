//! What a fork is likely to spend, and the limits that follow from that.

use std::cell::LazyCell;
use std::collections::HashSet;

use loopscope_analysis::Brakes;
use loopscope_models::TokenCounter;
use loopscope_trace::{Event, Usage};

use super::script::said;
use super::{Description, Estimate, ExpectedCall, Fork, Limits, Parent};

/// The default limits allow this many times what the parent went on to spend.
const HEADROOM: u32 = 3;
const LEAST_NEW_TOKENS: u64 = 200_000;
const LEAST_NEW_USD: f64 = 1.0;

pub(super) struct Budget {
    pub estimate: Estimate,
    /// A limit of each kind that the fork has no brake for.
    pub default_limits: Brakes,
    /// Where it stops, by a brake or a default limit.
    pub limits: Limits,
}

pub(super) fn of(parent: &Parent<'_>, fork: &Fork, description: &Description) -> Budget {
    let (mut estimate, priced_usd) = estimate(parent, fork, description);
    estimate.is_partial = description.has_unseen_calls;
    estimate.cost_usd = match description.is_free {
        true => Some(0.0),
        false => estimate.cost_usd.filter(|&usd| usd > 0.0 || !estimate.is_partial),
    };
    estimate.cache_saving_usd =
        estimate.cache_saving_usd.clamp(0.0, estimate.cost_usd.unwrap_or(0.0));
    let tokens = u64::from(HEADROOM) * (estimate.input_tokens + estimate.output_tokens);
    let tokens = tokens.max(LEAST_NEW_TOKENS);
    let mut models = description.agents.iter().filter_map(|agent| agent.model.as_deref());
    let has_price = priced_usd.is_some() || models.any(|it| fork.resources.prices.has_price(it));
    let usd =
        has_price.then(|| (f64::from(HEADROOM) * priced_usd.unwrap_or(0.0)).max(LEAST_NEW_USD));
    let kept = parent.analysis.totals_of(fork.recording.kept.iter().copied());
    let (kept_tokens, kept_usd) = (kept.tokens().unwrap_or(0), kept.cost_usd.unwrap_or(0.0));

    let brakes = &fork.spec.brakes;
    let default_limits = Brakes {
        max_rounds: brakes.max_rounds.is_none().then_some(fork.max_rounds),
        max_tokens: brakes.max_tokens.is_none().then_some(kept_tokens + tokens),
        max_cost: usd
            .filter(|_| brakes.max_cost.is_none())
            .map(|usd| ((kept_usd + usd) * 100.0).ceil() / 100.0),
        ..Brakes::default()
    };
    let limits = Limits {
        max_rounds: fork.max_rounds,
        new_tokens: brakes.max_tokens.map_or(tokens, |most| most.saturating_sub(kept_tokens)),
        new_cost_usd: brakes.max_cost.map(|most| (most - kept_usd).max(0.0)).or(usd),
    };
    Budget { estimate, default_limits, limits }
}

/// Also gives the cost of those calls that have a price, if any has.
fn estimate(
    parent: &Parent<'_>,
    fork: &Fork,
    description: &Description,
) -> (Estimate, Option<f64>) {
    let new_counter =
        if description.is_free { TokenCounter::for_script } else { TokenCounter::default };
    let mut counter = new_counter();
    // A call with no recorded input is given all that was said before it.
    let said_before = LazyCell::new(|| tokens_said_before(parent, &new_counter()));
    let (mut estimate, mut priced_usd, mut is_priced) = (Estimate::default(), None, true);
    let mut warm_caches = HashSet::new();
    for &ExpectedCall { index, ref model } in &description.calls {
        let used = parent.analysis.totals_of([index]);
        let (event, call) = (&parent.events[index], parent.events[index].model_call());
        let input = used.input_tokens.or_else(|| counter.input(call?));
        let input = input.unwrap_or_else(|| said_before[index]);
        // Claude Code logs a count from before the reply was over.
        let is_counted = used.output_tokens.is_some() && !used.tokens_partial;
        let in_text = call.filter(|_| !is_counted).and_then(|call| counter.output(call));
        let output = used.output_tokens.max(in_text);
        let output = output.unwrap_or_else(|| tokens_said(event, &counter));
        estimate.model_calls += 1;
        estimate.input_tokens += input;
        estimate.output_tokens += output;
        let usage =
            Usage { input_tokens: Some(input), output_tokens: Some(output), ..Usage::default() };
        let price = |usage: &Usage| fork.resources.prices.cost(model.as_ref()?, usage, None);
        let Some(usd) = price(&usage) else {
            is_priced = false;
            continue;
        };
        *priced_usd.get_or_insert(0.0) += usd;
        // The parent's cache has expired, so each agent's first call to a model reads nothing.
        let is_warm = !warm_caches.insert((parent.analysis.agent_of(index), model));
        let cached = call.and_then(|call| with_cache(usage, &call.usage, is_warm));
        estimate.cache_saving_usd += cached.and_then(|it| price(&it)).map_or(0.0, |it| usd - it);
    }
    estimate.cost_usd = is_priced.then(|| priced_usd.unwrap_or(0.0));
    (estimate, priced_usd)
}

/// `usage` as a cache would split it, if the `recorded` call used one. What is not read is written.
fn with_cache(usage: Usage, recorded: &Usage, is_warm: bool) -> Option<Usage> {
    recorded.cache_read_tokens.max(recorded.cache_write_tokens).filter(|&tokens| tokens > 0)?;
    let read = recorded.cache_read_tokens.filter(|_| is_warm).unwrap_or(0);
    let written = usage.input_tokens?.saturating_sub(read);
    let is_for_an_hour = recorded.cache_write_1h_tokens.is_some_and(|tokens| tokens > 0);
    Some(Usage {
        cache_read_tokens: Some(read),
        cache_write_tokens: Some(written),
        cache_write_1h_tokens: is_for_an_hour.then_some(written),
        ..usage
    })
}

/// For each event, the tokens of the task and of all that was said before it.
fn tokens_said_before(parent: &Parent<'_>, counter: &TokenCounter) -> Vec<u64> {
    let task = parent.header.task.as_deref().map_or(0, |task| counter.text(task));
    let before = |so_far: &mut u64, event| {
        Some(std::mem::replace(so_far, *so_far + tokens_said(event, counter)))
    };
    parent.events.iter().scan(task, before).collect()
}

fn tokens_said(event: &Event, counter: &TokenCounter) -> u64 {
    said(event).map_or(0, |text| counter.text(&text))
}
