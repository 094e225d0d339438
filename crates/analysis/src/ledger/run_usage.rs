//! What a whole run used: the sum of its calls, and what its `end` states.

use loopscope_trace::{Timestamp, Usage};
use serde::{Deserialize, Serialize};

use super::{Bill, CostBasis, Tally, Totals, round_dollars};
use crate::PriceBook;
use crate::paged::as_json;
use crate::prices::Quote;

/// The totals that a run's `end` states.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct StatedTotals {
    /// With its side calls.
    #[serde(with = "as_json")]
    pub usage: Usage,
    pub cost_usd: Option<f64>,
}

/// A fork's usage, on each side of the point where it was forked.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct ForkUsage {
    pub inherited_events: usize,
    pub inherited_rounds: u32,
    pub inherited: Tally,
    pub own: Tally,
}

/// It holds no price, and is small enough to be kept for many runs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RunUsage {
    pub(crate) summed: Tally,
    pub(super) fork: Option<Box<ForkUsage>>,
    pub(super) stated: Option<StatedTotals>,
    pub(crate) assumed_model: Option<String>,
    pub(super) latest_model: Option<String>,
    /// In microseconds.
    pub(super) latest_time: Option<i64>,
    /// Whether calls had rates other than the standard ones of `latest_model`.
    pub(super) has_mixed_rates: bool,
    /// The output that the counts miss, estimated from the text of the replies.
    pub(super) uncounted_tokens: u64,
    pub(super) uncounted: Bill,
}

/// The variants of a run's totals that brakes need.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct RunTotals {
    /// Includes what a fork inherits. Totals that the run's `end` states override those of
    /// `summed`.
    pub whole: Totals,
    /// The sum over all calls.
    pub summed: Totals,
    /// Without what a fork inherits.
    pub own: Totals,
    pub inherited_rounds: u32,
    /// The tokens and cost that `whole` misses, estimated from the text of the replies.
    pub uncounted_tokens: u64,
    pub uncounted_usd: f64,
}

impl RunUsage {
    /// The totals of the whole run, with what a fork inherits.
    pub fn whole(&self, prices: &PriceBook) -> Totals {
        let summed = self.summed.totals(prices);
        let Some(stated) = &self.stated else { return summed };
        let mut totals = summed.overridden_by(stated);
        let has_better_counts = stated.usage.input_tokens.is_some()
            && stated.usage.output_tokens.is_some()
            && totals.cost_basis > CostBasis::Priced;
        // Pricing the total as one model's would hide that another has no price.
        let hides_a_model = self.has_mixed_rates && summed.unpriced_calls > 0;
        if has_better_counts
            && !hides_a_model
            && let Some(quote) = self.price_total(&stated.usage, summed.model_calls, prices)
        {
            (totals.cost_usd, totals.cost_basis) = (Some(round_dollars(quote.usd)), quote.basis);
            totals.unpriced_calls =
                if quote.basis == CostBasis::Partial { summed.model_calls.max(1) } else { 0 };
            if totals.tokens_partial {
                totals.cost_basis = CostBasis::Partial;
            }
        }
        totals
    }

    /// What the run itself used, without what a fork inherits.
    pub fn own(&self, prices: &PriceBook) -> Totals {
        match self.fork.as_ref().filter(|fork| fork.inherited_events > 0) {
            Some(fork) => fork.own.totals(prices),
            None => self.whole(prices),
        }
    }

    /// From the run's first start to its last end, in microseconds.
    pub fn span(&self) -> Option<(i64, i64)> {
        self.summed.span
    }

    /// `None` unless the run is a fork.
    pub fn inherited(&self, prices: &PriceBook) -> Option<Totals> {
        self.fork.as_ref().map(|fork| fork.inherited.totals(prices))
    }

    pub(crate) fn run_totals(&self, prices: &PriceBook) -> RunTotals {
        let whole = self.whole(prices);
        let mut own = self.fork.as_ref().map_or(whole, |fork| fork.own.totals(prices));
        if own.model_calls == 0 && whole.model_calls > 0 {
            (own.cost_usd, own.cost_basis) = (Some(0.0), CostBasis::Recorded);
        }
        let lacks_cost = whole.cost_basis == CostBasis::Partial;
        let uncounted_usd = self.uncounted.charge(prices).usd().filter(|_| lacks_cost);
        RunTotals {
            whole,
            summed: self.summed.totals(prices),
            own,
            inherited_rounds: self.fork.as_ref().map_or(0, |fork| fork.inherited_rounds),
            uncounted_tokens: if whole.tokens_partial { self.uncounted_tokens } else { 0 },
            uncounted_usd: uncounted_usd.unwrap_or(0.0),
        }
    }

    /// The price of a whole run's tokens, which are known only as a total.
    fn price_total(&self, usage: &Usage, calls: u32, prices: &PriceBook) -> Option<Quote> {
        let model = self.latest_model.as_ref().or(self.assumed_model.as_ref())?;
        let time = self.latest_time.map(Timestamp::from_micros);
        let quote = prices.tariff(model)?.quote(usage, calls, time)?;
        Some(if self.has_mixed_rates { quote.estimated() } else { quote })
    }
}
