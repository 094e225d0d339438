//! What an experiment may spend, and what it has spent.

use loopscope_analysis::{PriceBook, Totals};
use loopscope_replay::{ForkPreview, lack_of_price};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::{Error, Result};

/// Sums of cents are inexact, and what their rounding leaves of a budget must not pay for a call.
pub(super) const CRUMB_USD: f64 = 1e-9;
/// The default budget is this many times the estimate, and no less than the floors.
const HEADROOM: u32 = 2;
const LEAST_USD: f64 = 0.5;
const LEAST_TOKENS: u64 = 200_000;

/// What all of an experiment's forks may spend together, beyond the rounds that they keep.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, TS)]
#[serde(default, deny_unknown_fields)]
#[ts(rename = "ExperimentBudget", optional_fields = nullable)]
pub struct Budget {
    pub usd: Option<f64>,
    pub tokens: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Spend {
    pub usd: Option<f64>,
    pub tokens: u64,
}

impl Spend {
    pub fn of(totals: &Totals) -> Self {
        Self { usd: totals.cost_usd, tokens: totals.tokens().unwrap_or(0) }
    }

    /// What a fork would spend if it went as its parent did.
    pub fn expected_of(preview: &ForkPreview) -> Self {
        let estimate = &preview.estimate;
        Self {
            usd: estimate.cost_usd.filter(|_| preview.limits.new_cost_usd.is_some()),
            tokens: estimate.input_tokens + estimate.output_tokens,
        }
    }

    /// What these come to if each is spent `times` over, and whether all of them have a price.
    pub fn total(each: &[Self], times: usize) -> (Self, bool) {
        let once = each.iter().fold(Self::default(), |sum, it| sum.and(*it));
        let (usd, tokens) = (once.usd.map(|it| it * times as f64), once.tokens * times as u64);
        (Self { usd, tokens }, each.iter().all(|it| it.usd.is_some()))
    }

    pub fn and(self, other: Self) -> Self {
        let usd = self.usd.into_iter().chain(other.usd).reduce(|sum, term| sum + term);
        Self { usd, tokens: self.tokens.saturating_add(other.tokens) }
    }
}

impl Budget {
    pub(crate) fn check(self) -> Result<()> {
        if self.usd.is_some_and(|usd| !usd.is_finite() || usd <= 0.0) || self.tokens == Some(0) {
            return Err(Error::usage("a budget must be more than 0"));
        }
        Ok(())
    }

    pub(super) fn or(self, other: Self) -> Self {
        Self { usd: self.usd.or(other.usd), tokens: self.tokens.or(other.tokens) }
    }

    pub(super) fn or_default_for(self, estimate: Spend, is_priced: bool) -> Self {
        let roomy = |usd: f64| ((usd * f64::from(HEADROOM) * 100.0).ceil() / 100.0).max(LEAST_USD);
        self.or(Self {
            usd: estimate.usd.map(roomy),
            // Dollars do not bound a model without a price.
            tokens: (!is_priced).then(|| (estimate.tokens * u64::from(HEADROOM)).max(LEAST_TOKENS)),
        })
    }

    /// A blocker for each model of a fork whose calls this budget could not count.
    pub(super) fn unmeasurable(self, fork: &ForkPreview, prices: &PriceBook) -> Vec<String> {
        // A script spends nothing, and its name is known to no provider.
        let models = fork.agents.iter().filter_map(|agent| agent.model.as_deref());
        let models = models.filter(|it| !fork.models.iter().any(|script| script == it));
        let causes = models.filter_map(|it| self.usd.and(lack_of_price(prices, it)));
        causes
            .map(|it| format!("A budget in dollars cannot be measured: {it}. Or budget tokens."))
            .collect()
    }

    pub(super) fn is_used_up(self, spent: Spend) -> bool {
        self.usd.zip(spent.usd).is_some_and(|(most, spent)| spent >= most - CRUMB_USD)
            || self.tokens.is_some_and(|most| spent.tokens >= most)
    }

    pub(super) fn less(self, spent: Spend) -> Self {
        Self {
            usd: self.usd.map(|most| (most - spent.usd.unwrap_or(0.0)).max(0.0)),
            tokens: self.tokens.map(|most| most.saturating_sub(spent.tokens)),
        }
    }
}
