//! What a fork is likely to spend, and the limits that follow from that.

use loopscope_analysis::Brakes;
use loopscope_trace::{Event, Usage, estimate_tokens};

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
    let (mut estimate, priced_usd) = estimate(parent, fork, &description.calls);
    estimate.is_partial = description.has_unseen_calls;
    estimate.cost_usd = match description.is_free {
        true => Some(0.0),
        false => estimate.cost_usd.filter(|&usd| usd > 0.0 || !estimate.is_partial),
    };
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
fn estimate(parent: &Parent<'_>, fork: &Fork, calls: &[ExpectedCall]) -> (Estimate, Option<f64>) {
    let mut so_far = parent.header.task.as_deref().map_or(0, estimate_tokens);
    // A call with no recorded input is given all that was said before it.
    let mut said_before = Vec::new();
    for event in parent.events {
        said_before.push(so_far);
        so_far += said_tokens(event);
    }
    let (mut estimate, mut priced_usd, mut is_priced) = (Estimate::default(), None, true);
    for &ExpectedCall { index, ref model } in calls {
        // No cache is assumed, since the parent's has expired.
        let used = parent.analysis.totals_of([index]);
        let input = used.input_tokens.or(used.estimated_input_tokens).unwrap_or(said_before[index]);
        let output = used.output_tokens.or(used.estimated_output_tokens);
        let output = output.unwrap_or_else(|| said_tokens(&parent.events[index]));
        estimate.model_calls += 1;
        estimate.input_tokens += input;
        estimate.output_tokens += output;
        let usage =
            Usage { input_tokens: Some(input), output_tokens: Some(output), ..Usage::default() };
        match model.as_ref().and_then(|model| fork.resources.prices.cost(model, &usage, None)) {
            Some(usd) => *priced_usd.get_or_insert(0.0) += usd,
            None => is_priced = false,
        }
    }
    estimate.cost_usd = is_priced.then(|| priced_usd.unwrap_or(0.0));
    (estimate, priced_usd)
}

fn said_tokens(event: &Event) -> u64 {
    said(event).map_or(0, |text| estimate_tokens(&text))
}
