//! What an experiment may spend, and what it has spent.

use loopscope_analysis::Totals;
use loopscope_replay::ForkPreview;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::{Error, Result};

/// Sums of cents are inexact, and what their rounding leaves of a budget must not pay for a call.
pub(super) const CRUMB_USD: f64 = 1e-9;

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
