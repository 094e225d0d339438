//! What a fork is likely to spend, and the limits that follow from that.

use std::collections::BTreeSet;

use loopscope_analysis::Analysis;
use loopscope_trace::{Event, Usage, estimate_tokens};

use super::script::{said, turns};
use super::{Caveat, Estimate, ForkKind, ForkPlan};
use crate::{Rules, unmeasurable_cost};

/// The default limits allow this many times what the parent went on to spend.
const HEADROOM: u32 = 3;
const LEAST_NEW_TOKENS: u64 = 200_000;
const LEAST_NEW_USD: f64 = 1.0;

/// Gives `plan` its estimate, and a limit of each kind that it has no brake for.
pub(super) fn set(plan: &mut ForkPlan, parent: &Analysis) {
    let (estimate, priced_usd) = estimate(plan, parent);
    let tokens = u64::from(HEADROOM) * (estimate.input_tokens + estimate.output_tokens);
    let tokens = tokens.max(LEAST_NEW_TOKENS);
    let usd = (priced_usd.is_some() || has_priced_model(plan))
        .then(|| (f64::from(HEADROOM) * priced_usd.unwrap_or(0.0)).max(LEAST_NEW_USD));
    let kept = parent.totals_of(plan.recording.kept.iter().copied());
    let (kept_tokens, kept_usd) = (kept.tokens().unwrap_or(0), kept.cost_usd.unwrap_or(0.0));

    let (Rules { brakes, limits, .. }, preview) = (&mut plan.rules, &mut plan.preview);
    limits.max_rounds = brakes.max_rounds.is_none().then_some(preview.limits.max_rounds);
    limits.max_tokens = brakes.max_tokens.is_none().then_some(kept_tokens + tokens);
    limits.max_cost = usd
        .filter(|_| brakes.max_cost.is_none())
        .map(|usd| ((kept_usd + usd) * 100.0).ceil() / 100.0);
    preview.estimate = estimate;
    preview.limits.new_tokens =
        brakes.max_tokens.map_or(tokens, |most| most.saturating_sub(kept_tokens));
    preview.limits.new_cost_usd = brakes.max_cost.map(|most| (most - kept_usd).max(0.0)).or(usd);
}

/// What keeps a cost brake from holding the models that the fork is expected to call.
pub(super) fn blockers(plan: &ForkPlan) -> impl Iterator<Item = Caveat> {
    let Rules { brakes, prices, .. } = &plan.rules;
    let models = expected_calls(plan).into_iter().filter_map(|index| plan.label_at(index));
    let models: BTreeSet<_> = models.collect();
    let reasons = models.into_iter().filter_map(|model| unmeasurable_cost(brakes, prices, &model));
    reasons.map(|text| Caveat::new("price", text))
}

/// Also gives the cost of those calls that have a price, if any has.
fn estimate(plan: &ForkPlan, parent: &Analysis) -> (Estimate, Option<f64>) {
    let recording = &plan.recording;
    let mut so_far = plan.rules.header.task.as_deref().map_or(0, estimate_tokens);
    // A call with no recorded input is given all that was said before it.
    let mut said_before = Vec::new();
    for event in &recording.events {
        said_before.push(so_far);
        so_far += said_tokens(event);
    }
    let (mut estimate, mut priced_usd, mut is_priced) = (Estimate::default(), None, true);
    for index in expected_calls(plan) {
        // No cache is assumed, since the parent's has expired.
        let used = parent.totals_of([index]);
        let input = used.input_tokens.or(used.estimated_input_tokens).unwrap_or(said_before[index]);
        let output = used.output_tokens.or(used.estimated_output_tokens);
        let output = output.unwrap_or_else(|| said_tokens(&recording.events[index]));
        estimate.model_calls += 1;
        estimate.input_tokens += input;
        estimate.output_tokens += output;
        let usage =
            Usage { input_tokens: Some(input), output_tokens: Some(output), ..Usage::default() };
        match plan.label_at(index).and_then(|it| plan.rules.prices.cost(&it, &usage, None)) {
            Some(usd) => *priced_usd.get_or_insert(0.0) += usd,
            None => is_priced = false,
        }
    }
    estimate.cost_usd = is_priced.then(|| priced_usd.unwrap_or(0.0));
    (estimate, priced_usd)
}

/// The recorded calls that the fork would make again, as often as it would make each.
fn expected_calls(plan: &ForkPlan) -> Vec<usize> {
    let recording = &plan.recording;
    // A loop's subagents and advisers run again too, though no turn of the script is theirs.
    let is_loop = plan.preview.kind == ForkKind::Loop;
    let all = recording.rest.iter().filter(|&&index| is_loop && recording.is_call(index));
    let scripted = turns(&plan.steps).filter(|turn| !is_loop || turn.repeats_after.is_some());
    let scripted = scripted.flat_map(|turn| {
        turn.calls.iter().map(|call| (call.index, turn.repeats_after.unwrap_or(0)))
    });
    all.map(|&index| (index, 0))
        .chain(scripted)
        .filter(|&(index, later)| recording.rounds[index] + later <= plan.preview.limits.max_rounds)
        .map(|(index, _)| index)
        .collect()
}

fn has_priced_model(plan: &ForkPlan) -> bool {
    let mut models = plan.preview.agents.iter().filter_map(|agent| agent.model.as_deref());
    models.any(|model| plan.rules.prices.has_price(model))
}

fn said_tokens(event: &Event) -> u64 {
    said(event).map_or(0, |text| estimate_tokens(&text))
}
