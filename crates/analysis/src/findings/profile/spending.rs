//! Sorts a run's model calls by what they were spent on.

use foldhash::HashMap;
use loopscope_trace::{Body, ModelCall, Usage, estimate_tokens};
use serde::{Deserialize, Serialize};

use super::{CostKind, CostSplit, is_error};
use crate::agents::AgentId;
use crate::findings::ranking::RawFinding;
use crate::findings::rules::holds_image;
use crate::findings::run_view::RunView;
use crate::ledger::Bill;
use crate::prices::Tariff;
use crate::text::json_text;
use crate::{CostBasis, PriceBook, Tally, Totals};

const LARGE_RESULT_TOKENS: u64 = 2500;
/// Providers cache in blocks, and only from about a thousand tokens on, so less is no miss.
const LEAST_MISSED_TOKENS: u64 = 2048;

/// Some calls, or parts of them, before they are priced.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Spend {
    bill: Bill,
    tokens: f64,
    is_estimate: bool,
}

impl Spend {
    pub fn of(tally: &Tally) -> Self {
        let tokens = tally.counts.tokens().unwrap_or(0) as f64;
        Self { bill: tally.bill.clone(), tokens, is_estimate: false }
    }

    pub fn add(&mut self, other: &Self) {
        self.bill.add(&other.bill);
        self.tokens += other.tokens;
        self.is_estimate |= other.is_estimate;
    }

    fn times(&self, share: f64) -> Self {
        Self { bill: self.bill.times(share), tokens: self.tokens * share, ..*self }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Spending {
    all: Spend,
    /// The kinds before [`CostKind::OtherWork`], which is what they leave.
    parts: [Spend; 5],
    has_cache_counts: bool,
}

/// What is known of one agent's context.
#[derive(Default)]
struct Context<'a> {
    /// The tokens of the large results in it.
    carried: u64,
    /// The model and the input tokens of the agent's last call.
    last_call: Option<(Option<&'a str>, u64)>,
}

impl Spending {
    /// Counts the events from `first` on.
    pub fn of(run: &RunView<'_>, first: usize, loops: &[RawFinding], rejections: &[usize]) -> Self {
        let wasted: Vec<_> = loops.iter().filter_map(|finding| finding.wasted).collect();
        let failed = failed_shares(run, rejections);
        let (mut spending, mut rates) = (Self::default(), HashMap::default());
        let mut contexts: HashMap<Option<AgentId>, Context<'_>> = HashMap::default();
        for (index, event) in run.analysis.in_order(run.events) {
            let facts = run.analysis.facts_of(index);
            if let Some(tokens) = large_result(run, index) {
                contexts.entry(run.caller(index)).or_default().carried += tokens;
            } else if matches!(event.body, Body::Compaction(_)) {
                contexts
                    .retain(|agent, _| facts.actor.agent.is_some() && *agent != facts.actor.agent);
            }
            let Some(call) = event.model_call() else { continue };
            let input = facts.tally.input_tokens().unwrap_or(0);
            let (carried, missed) =
                contexts.entry(facts.actor.agent).or_default().send(call, input);
            if index < first {
                continue;
            }
            let (spend, round) = (Spend::of(&facts.tally), run.analysis.round_of(index));
            spending.all.add(&spend);
            spending.has_cache_counts |= call.usage.cache_read_tokens.is_some();
            if wasted.iter().any(|&(from, to)| (from..=to).contains(&round)) {
                spending.count(CostKind::Loops, &spend);
                continue;
            }
            let failed = failed.get(&index).copied().unwrap_or(0.0);
            if failed > 0.0 {
                spending.count(CostKind::FailedCalls, &spend.times(failed));
            }
            if failed < 1.0 && facts.actor.by_subagent {
                spending.count(CostKind::Subagents, &spend.times(1.0 - failed));
            } else if failed < 1.0 && carried + missed > 0 {
                let model = call.model.as_deref();
                let rates: &Rates = rates.entry(model).or_insert_with(|| Rates::of(model));
                let output = (spend.tokens - input as f64).max(0.0);
                let shares = rates.shares(&call.usage, [input, carried, missed], output);
                let kinds = [
                    (CostKind::LargeResults, carried),
                    (CostKind::CacheMisses, missed.min(input - carried)),
                ];
                for ((kind, tokens), share) in kinds.into_iter().zip(shares).filter(|it| it.1 > 0.0)
                {
                    let part = Spend {
                        bill: spend.bill.times(share),
                        tokens: tokens as f64,
                        is_estimate: true,
                    };
                    spending.count(kind, &part.times(1.0 - failed));
                }
            }
        }
        spending
    }

    fn count(&mut self, kind: CostKind, spend: &Spend) {
        self.parts[kind as usize].add(spend);
    }

    /// What a finding cost from the event `first` on.
    pub fn on_finding(&self, run: &RunView<'_>, first: usize, finding: &RawFinding) -> Spend {
        let own_from = if first > 0 { run.analysis.round_of(first) } else { 0 };
        match (finding.wasted, &finding.spent, finding.carried_tokens) {
            (_, _, Some(tokens)) if self.all.tokens > 0.0 => {
                let share = (tokens as f64 / self.all.tokens).min(1.0);
                Spend { is_estimate: true, ..self.all.times(share) }
            }
            (Some((from, to)), ..) if from.max(own_from) <= to => {
                Spend::of(&run.analysis.stretch(from.max(own_from), to).tally)
            }
            (None, Some(spent), _) => Spend::of(spent),
            _ => Spend::default(),
        }
    }

    pub fn pricer<'a>(&self, prices: &'a PriceBook, totals: &Totals) -> Pricer<'a> {
        let (calls_usd, basis, _) = self.all.bill.cost(prices);
        let rule = match (totals.cost_usd, calls_usd) {
            (Some(total), Some(calls)) if total < calls || basis == CostBasis::Estimated => {
                Apportion::Scaled(if calls > 0.0 { total / calls } else { 1.0 })
            }
            (Some(_), Some(_)) => Apportion::Scaled(1.0),
            (Some(total), None) if self.all.tokens > 0.0 => {
                Apportion::PerToken(total / self.all.tokens)
            }
            _ => Apportion::Not,
        };
        Pricer { prices, totals: *totals, rule }
    }
}

impl<'a> Context<'a> {
    /// The tokens of large results in a call's `input`, and those that the cache could have held.
    fn send(&mut self, call: &'a ModelCall, input: u64) -> (u64, u64) {
        // The results were dropped, if the context is too small for them.
        if 2 * input <= self.carried {
            self.carried = 0;
        }
        let model = call.model.as_deref();
        let before = self.last_call.replace((model, input));
        let repeated = before.filter(|&(earlier, tokens)| earlier == model && tokens <= input);
        let missed = repeated
            .zip(call.usage.cache_read_tokens)
            .map(|((_, tokens), read)| tokens.saturating_sub(read));
        (self.carried.min(input), missed.filter(|&it| it >= LEAST_MISSED_TOKENS).unwrap_or(0))
    }
}

/// For each reply that was rejected or whose calls failed, the share of it that went wrong.
fn failed_shares(run: &RunView<'_>, rejections: &[usize]) -> HashMap<usize, f64> {
    let mut calls: HashMap<usize, (f64, f64)> = HashMap::default();
    for index in 0..run.analysis.len() {
        let Some(reading) = run.reading(index) else { continue };
        let (failed, all) = calls.entry(run.decision_behind(index)).or_default();
        (*failed, *all) = (*failed + f64::from(is_error(reading)), *all + 1.0);
    }
    let rejected = rejections.iter().map(|&index| (run.decision_behind(index), 1.0));
    calls.into_iter().map(|(reply, (failed, all))| (reply, failed / all)).chain(rejected).collect()
}

fn large_result(run: &RunView<'_>, index: usize) -> Option<u64> {
    let text = json_text(run.call(index)?.0.answer()?);
    let is_long = text.len() as u64 >= LARGE_RESULT_TOKENS;
    let tokens = is_long.then(|| estimate_tokens(&text));
    tokens.filter(|&tokens| tokens >= LARGE_RESULT_TOKENS && !holds_image(&text))
}

/// What a model's kinds of token cost beside each other.
struct Rates {
    fresh: f64,
    cache_read: f64,
    cache_write: f64,
    output: f64,
}

impl Rates {
    /// For a model that has no listed price.
    const USUAL: Self = Self { fresh: 1.0, cache_read: 0.1, cache_write: 1.25, output: 5.0 };

    fn of(model: Option<&str>) -> Self {
        let listed = || {
            let (tariff, some) = (Tariff::listed(model?)?, Some(1000));
            let usd = |usage: Usage| Some(tariff.quote(&usage, 1, None)?.usd);
            let input = Usage { input_tokens: some, ..Usage::default() };
            Some(Self {
                fresh: usd(input.clone()).filter(|&usd| usd > 0.0)?,
                cache_read: usd(Usage { cache_read_tokens: some, ..input.clone() })?,
                cache_write: usd(Usage { cache_write_tokens: some, ..input })?,
                output: usd(Usage { output_tokens: some, ..Usage::default() })?,
            })
        };
        listed().unwrap_or(Self::USUAL)
    }

    /// The shares of a call's cost that went on the `carried` tokens of its `input`, and on not
    /// finding the `missed` ones in the cache.
    fn shares(&self, usage: &Usage, tokens: [u64; 3], output: f64) -> [f64; 2] {
        let [input, carried, missed] = tokens.map(|count| count as f64);
        let read = (usage.cache_read_tokens.unwrap_or(0) as f64).min(input);
        let written = (usage.cache_write_tokens.unwrap_or(0) as f64).min(input - read);
        let uncached = (input - read - written) * self.fresh + written * self.cache_write;
        let extra = missed * (uncached / (input - read).max(1.0) - self.cache_read).max(0.0);
        let for_input = uncached + read * self.cache_read;
        let whole = for_input + output * self.output;
        [(for_input - extra) * carried / input / whole, extra / whole]
    }
}

/// How the cost of some calls follows from the run's total, which its end may state.
#[derive(Clone, Copy)]
enum Apportion {
    Scaled(f64),
    PerToken(f64),
    Not,
}

/// Prices parts of one run so that they agree with its total.
pub(super) struct Pricer<'a> {
    prices: &'a PriceBook,
    totals: Totals,
    rule: Apportion,
}

impl Pricer<'_> {
    pub fn cost_of(&self, spend: &Spend) -> (Option<f64>, CostBasis) {
        let (usd, basis, _) = spend.bill.cost(self.prices);
        let (usd, basis) = match self.rule {
            Apportion::Scaled(factor) => (usd.map(|usd| usd * factor), basis),
            Apportion::PerToken(usd) => {
                ((spend.tokens > 0.0).then_some(usd * spend.tokens), CostBasis::Estimated)
            }
            Apportion::Not => (None, CostBasis::Unknown),
        };
        let is_estimate = spend.is_estimate || self.is_rescaled();
        let least = if is_estimate { CostBasis::Estimated } else { CostBasis::Recorded };
        (usd, usd.map_or(CostBasis::Unknown, |_| basis.max(least)))
    }

    fn is_rescaled(&self) -> bool {
        matches!(self.rule, Apportion::Scaled(factor) if (factor - 1.0).abs() > 0.005)
    }

    pub fn split(&self, spending: &Spending) -> CostSplit {
        let Totals { cost_usd, cost_basis, .. } = self.totals;
        let mut split = CostSplit {
            cost_usd,
            cost_basis,
            tokens: self.totals.tokens(),
            tokens_estimated: self
                .totals
                .estimated_input_tokens
                .or(self.totals.estimated_output_tokens)
                .is_some(),
            runs: 1,
            runs_without_cost: cost_usd.is_none().into(),
            runs_without_cache_counts: (!spending.has_cache_counts).into(),
            ..CostSplit::default()
        };
        let in_calls = self.cost_of(&spending.all).0;
        let (mut usd_left, mut tokens_left) = (cost_usd, split.tokens);
        let per_token = (split.tokens.unwrap_or(0) as f64 / spending.all.tokens).min(1.0);
        let (mut usd_in_parts, mut tokens_in_parts) = (0.0, 0);
        for part in &mut split.parts {
            let (usd, tokens) = match spending.parts.get(part.kind as usize) {
                Some(_) if part.kind == CostKind::CacheMisses && !spending.has_cache_counts => {
                    continue;
                }
                Some(spend) => {
                    let (usd, basis) = self.cost_of(spend);
                    part.is_estimate = spend.is_estimate || basis == CostBasis::Estimated;
                    (in_calls.map(|_| usd.unwrap_or(0.0)), (spend.tokens * per_token) as u64)
                }
                None if part.kind == CostKind::OtherWork => {
                    let tokens = (spending.all.tokens * per_token).round() as u64;
                    (
                        in_calls.map(|usd| (usd - usd_in_parts).max(0.0)),
                        tokens.saturating_sub(tokens_in_parts),
                    )
                }
                // Less than this is rounding.
                None => (
                    usd_left.map(|usd| if usd < 1e-9 { 0.0 } else { usd }),
                    tokens_left.unwrap_or(0),
                ),
            };
            part.cost_usd = usd;
            part.tokens = tokens_left
                .filter(|_| spending.all.tokens > 0.0 || tokens > 0)
                .map(|left| tokens.min(left));
            (usd_in_parts, tokens_in_parts) =
                (usd_in_parts + usd.unwrap_or(0.0), tokens_in_parts + tokens);
            usd_left = usd_left.map(|left| left - usd.unwrap_or(0.0));
            tokens_left = tokens_left.map(|left| left.saturating_sub(tokens));
        }
        split
    }
}
