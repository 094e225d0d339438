//! The sums behind every total: calls, tokens, cost and time.

mod bill;
mod counter;
mod run_usage;

use loopscope_trace::{Timestamp, ToolCall};
use serde::{Deserialize, Serialize};
use strum::Display;
use ts_rs::TS;

pub(crate) use self::bill::Bill;
pub(crate) use self::counter::UsageCounter;
pub(crate) use self::run_usage::RunTotals;
pub use self::run_usage::RunUsage;
use self::run_usage::StatedTotals;
use crate::PriceBook;

/// How a cost was determined, from the most to the least reliable.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display, TS,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum CostBasis {
    Recorded,
    /// Recorded tokens at a listed price.
    Priced,
    /// Tokens were counted from the text, or a rate had to be assumed.
    Estimated,
    /// A price or a count is missing, so the true cost is higher.
    Partial,
    #[default]
    Unknown,
}

/// What one model call used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, TS)]
pub struct CallCost {
    pub cost_usd: Option<f64>,
    pub cost_basis: CostBasis,
    /// Counted from the text, where no count was recorded.
    pub estimated_input_tokens: Option<u64>,
    pub estimated_output_tokens: Option<u64>,
}

/// What a stretch of a run used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, TS)]
pub struct Totals {
    pub messages: u32,
    pub model_calls: u32,
    pub tool_calls: u32,
    pub tool_errors: u32,
    /// How many of the errors were inferred from their wording alone.
    pub derived_tool_errors: u32,
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    pub cache_read_tokens: Option<u64>,
    pub cache_write_tokens: Option<u64>,
    /// Counted from the text of the calls that recorded no count.
    pub estimated_input_tokens: Option<u64>,
    pub estimated_output_tokens: Option<u64>,
    /// Whether the source is known to have left tokens out, so that the counts are lower bounds.
    #[serde(default)]
    pub tokens_partial: bool,
    pub cost_usd: Option<f64>,
    pub cost_basis: CostBasis,
    /// The calls whose model, tier or side call has no price.
    #[serde(default)]
    pub unpriced_calls: u32,
    pub duration_ms: Option<f64>,
}

impl Totals {
    /// Input and output tokens, recorded or else estimated.
    pub fn tokens(&self) -> Option<u64> {
        let recorded = sum(self.input_tokens, self.output_tokens);
        sum(recorded, sum(self.estimated_input_tokens, self.estimated_output_tokens))
    }

    /// Replaces the sums with the totals that the run's `end` states.
    fn overridden_by(mut self, end: &StatedTotals) -> Self {
        let usage = &end.usage;
        if usage.input_tokens.is_some() {
            (self.input_tokens, self.estimated_input_tokens) = (usage.input_tokens, None);
        }
        if usage.output_tokens.is_some() {
            (self.output_tokens, self.estimated_output_tokens) = (usage.output_tokens, None);
            self.tokens_partial = usage.output_partial;
        }
        self.cache_read_tokens = usage.cache_read_tokens.or(self.cache_read_tokens);
        self.cache_write_tokens = usage.cache_write_tokens.or(self.cache_write_tokens);
        if end.cost_usd.is_some() {
            (self.cost_usd, self.cost_basis) = (end.cost_usd, CostBasis::Recorded);
            self.unpriced_calls = 0;
        }
        self
    }
}

fn sum(first: Option<u64>, second: Option<u64>) -> Option<u64> {
    first.zip(second).map(|(first, second)| first.saturating_add(second)).or(first).or(second)
}

/// Costs are summed in whole units of this size, so that 0.1 + 0.2 is 0.3 in every view.
const UNITS_PER_DOLLAR: f64 = 1e12;

pub(crate) fn round_dollars(dollars: f64) -> f64 {
    (dollars * UNITS_PER_DOLLAR).round() / UNITS_PER_DOLLAR
}

/// The usage of one event, or a running sum of several. It holds no price.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    /// Without the costs and the duration.
    pub(crate) counts: Totals,
    pub(crate) bill: Bill,
    /// Whether a call has neither counts nor text to count.
    has_uncounted_call: bool,
    /// The input tokens of one model call, without its side calls. It is not summed.
    context_tokens: Option<u64>,
    /// From the first start to the last end, in microseconds.
    pub span: Option<(i64, i64)>,
}

impl Tally {
    /// Counts a call as its reading says. `recorded` is absent for a command written as text.
    pub(crate) fn count_tool_call(&mut self, failed: bool, recorded: Option<&ToolCall>) {
        let is_flagged = recorded.is_some_and(|call| call.failed() && !call.error_derived);
        self.counts.tool_calls = recorded.is_some().into();
        self.counts.tool_errors = (failed && recorded.is_some()).into();
        self.counts.derived_tool_errors = self.counts.tool_errors * u32::from(!is_flagged);
    }

    pub fn add(&mut self, other: &Self) {
        let (ours, theirs) = (&mut self.counts, &other.counts);
        ours.messages += theirs.messages;
        ours.model_calls += theirs.model_calls;
        ours.tool_calls += theirs.tool_calls;
        ours.tool_errors += theirs.tool_errors;
        ours.derived_tool_errors += theirs.derived_tool_errors;
        ours.tokens_partial |= theirs.tokens_partial;
        for (total, term) in [
            (&mut ours.input_tokens, theirs.input_tokens),
            (&mut ours.output_tokens, theirs.output_tokens),
            (&mut ours.cache_read_tokens, theirs.cache_read_tokens),
            (&mut ours.cache_write_tokens, theirs.cache_write_tokens),
            (&mut ours.estimated_input_tokens, theirs.estimated_input_tokens),
            (&mut ours.estimated_output_tokens, theirs.estimated_output_tokens),
        ] {
            *total = sum(*total, term);
        }
        self.bill.add(&other.bill);
        self.has_uncounted_call |= other.has_uncounted_call;
        let both = self.span.zip(other.span);
        let widest = both.map(|(ours, theirs)| (ours.0.min(theirs.0), ours.1.max(theirs.1)));
        self.span = widest.or(self.span).or(other.span);
    }

    pub fn totals(&self, prices: &PriceBook) -> Totals {
        let (cost_usd, cost_basis, unpriced_calls) = self.bill.cost(prices);
        // A single instant says nothing about how long anything took.
        let span = self.span.filter(|(start, end)| end > start);
        let span = span.map(|span| <[i64; 2]>::from(span).map(Timestamp::from_micros));
        Totals {
            cost_usd,
            cost_basis,
            unpriced_calls,
            tokens_partial: self.counts.tokens_partial
                || (self.has_uncounted_call && self.counts.tokens().is_some()),
            duration_ms: span.map(|[start, end]| end.millis_since(start)),
            ..self.counts
        }
    }

    /// For the tally of one event: its cost, if it is a model call that counts.
    pub(crate) fn call_cost(&self, prices: &PriceBook) -> Option<CallCost> {
        let totals = self.totals(prices);
        (totals.model_calls > 0).then_some(CallCost {
            cost_usd: totals.cost_usd,
            cost_basis: totals.cost_basis,
            estimated_input_tokens: totals.estimated_input_tokens,
            estimated_output_tokens: totals.estimated_output_tokens,
        })
    }

    /// For the tally of one model call: the size of its context.
    pub(crate) fn input_tokens(&self) -> Option<u64> {
        self.context_tokens
    }
}
