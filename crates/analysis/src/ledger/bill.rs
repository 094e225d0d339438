//! What calls used, in a form that can be priced later. So a price that the user edits applies
//! at once to all that is stored.

use std::sync::Arc;

use loopscope_trace::{ServiceTier, Usage};
use serde::{Deserialize, Serialize};

use super::{CostBasis, UNITS_PER_DOLLAR};
use crate::PriceBook;
use crate::prices::{Quote, Tokens};

/// All that decides what a token costs, other than the prices.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Rate {
    /// `None` if the call cannot be priced, because its model or its tokens are unknown.
    pub model: Option<String>,
    pub tier: Option<ServiceTier>,
    pub us_only: bool,
    pub is_side_call: bool,
    /// No cost at this rate is more reliable than this.
    pub best_basis: CostBasis,
}

/// An amount of money, and how much of what it is for has no price.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Charge {
    units: f64,
    /// The weakest basis among the calls that have a cost.
    basis: Option<CostBasis>,
    unpriced: u32,
}

impl Charge {
    fn new(usd: f64, basis: CostBasis) -> Self {
        Self { units: (usd * UNITS_PER_DOLLAR).round(), basis: Some(basis), unpriced: 0 }
    }

    fn of(quote: Option<Quote>, rate: &Rate, calls: u32) -> Self {
        let Some(Quote { usd, basis }) = quote else {
            return Self { unpriced: calls, ..Self::default() };
        };
        let unpriced = if basis == CostBasis::Partial { calls } else { 0 };
        Self { unpriced, ..Self::new(usd, basis.max(rate.best_basis)) }
    }

    fn add(&mut self, other: Self) {
        self.units += other.units;
        self.basis = self.basis.max(other.basis);
        self.unpriced += other.unpriced;
    }

    pub fn usd(self) -> Option<f64> {
        self.basis.map(|_| self.units / UNITS_PER_DOLLAR)
    }

    pub fn basis(self) -> CostBasis {
        match self.basis {
            None => CostBasis::Unknown,
            Some(_) if self.unpriced > 0 => CostBasis::Partial,
            Some(basis) => basis,
        }
    }

    pub fn unpriced_calls(self) -> u32 {
        self.unpriced
    }
}

/// The calls at one rate. A user's price is the same for every token of a kind, so their sums are
/// enough for it. Listed prices vary with a call's date and size, so each call adds its own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Line {
    rate: Arc<Rate>,
    calls: u32,
    tokens: Tokens,
    searches: u64,
    listed: Charge,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Bill {
    recorded: Charge,
    lines: Vec<Line>,
}

impl Bill {
    pub(super) fn add_recorded(&mut self, usd: f64, basis: CostBasis) {
        self.recorded.add(Charge::new(usd, basis));
    }

    /// `listed` is the call's price in the bundled table.
    pub(super) fn add_call(&mut self, rate: Arc<Rate>, usage: &Usage, listed: Option<Quote>) {
        self.add_line(&Line {
            calls: 1,
            tokens: Tokens::of(usage, 1.0),
            searches: usage.web_searches.unwrap_or(0),
            listed: Charge::of(listed, &rate, 1),
            rate,
        });
    }

    /// A part of each amount.
    pub fn times(&self, share: f64) -> Self {
        let mut part = self.clone();
        part.recorded.units *= share;
        for line in &mut part.lines {
            line.tokens = line.tokens.times(share);
            line.searches = (line.searches as f64 * share) as u64;
            line.listed.units *= share;
        }
        part
    }

    pub fn add(&mut self, other: &Self) {
        self.recorded.add(other.recorded);
        other.lines.iter().for_each(|line| self.add_line(line));
    }

    fn add_line(&mut self, more: &Line) {
        let Some(line) = self.lines.iter_mut().find(|line| line.rate == more.rate) else {
            return self.lines.push(more.clone());
        };
        line.calls += more.calls;
        line.tokens.add(more.tokens);
        line.searches = line.searches.saturating_add(more.searches);
        line.listed.add(more.listed);
    }

    pub(super) fn charge(&self, prices: &PriceBook) -> Charge {
        let (mut calls, mut side_calls) = (self.recorded, Charge::default());
        for Line { rate, calls: count, tokens, searches, listed } in &self.lines {
            let own = rate.model.as_deref().and_then(|model| prices.own(model));
            let quote = own.map(|own| own.quote(*tokens, rate.tier, rate.us_only, *searches));
            let charge = if quote.is_some() { Charge::of(quote, rate, *count) } else { *listed };
            (if rate.is_side_call { &mut side_calls } else { &mut calls }).add(charge);
        }
        // A call counts once, also if its side call has no price either.
        let unpriced = calls.unpriced.max(side_calls.unpriced);
        calls.add(side_calls);
        Charge { unpriced, ..calls }
    }

    /// The cost in dollars, how it was determined, and how many calls have no price.
    pub fn cost(&self, prices: &PriceBook) -> (Option<f64>, CostBasis, u32) {
        let charge = self.charge(prices);
        (charge.usd(), charge.basis(), charge.unpriced_calls())
    }
}
