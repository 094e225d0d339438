//! What tokens cost: the user's own prices, then the bundled table.

mod listed;

use std::collections::BTreeMap;
use std::sync::Arc;

use loopscope_trace::{ServiceTier, Timestamp, Usage};
use serde::{Deserialize, Deserializer, Serialize};

use self::listed::Listing;
pub(crate) use self::listed::is_local;
use crate::{CostBasis, plain_model_name};

/// What Anthropic and OpenAI both charge.
const USUAL_USD_PER_SEARCH: f64 = 0.01;
/// Anthropic's factor for inference that is kept in the United States.
const US_ONLY_FACTOR: f64 = 1.1;

/// Prices by model. It deserialises from the `prices` table of the user's configuration.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct PriceBook(Arc<BTreeMap<String, Price>>);

/// US dollars per million tokens.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Price {
    #[serde(deserialize_with = "rate")]
    pub input: f64,
    #[serde(deserialize_with = "rate")]
    pub output: f64,
    /// The input rate applies where this is not set.
    #[serde(default, deserialize_with = "optional_rate", skip_serializing_if = "Option::is_none")]
    pub cache_read: Option<f64>,
    /// The input rate applies where this is not set.
    #[serde(default, deserialize_with = "optional_rate", skip_serializing_if = "Option::is_none")]
    pub cache_write: Option<f64>,
    /// Twice the input rate applies where this is not set.
    #[serde(default, deserialize_with = "optional_rate", skip_serializing_if = "Option::is_none")]
    pub cache_write_1h: Option<f64>,
    /// Per thousand searches.
    #[serde(default, deserialize_with = "optional_rate", skip_serializing_if = "Option::is_none")]
    pub web_searches: Option<f64>,
    /// What each tier multiplies the rates for tokens by.
    #[serde(default, deserialize_with = "factors", skip_serializing_if = "BTreeMap::is_empty")]
    pub tiers: BTreeMap<ServiceTier, f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context_window: Option<u64>,
}

fn rate<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
    let rate = f64::deserialize(deserializer)?;
    if rate.is_finite() && rate >= 0.0 {
        return Ok(rate);
    }
    Err(serde::de::Error::custom(format!(
        "a price is in dollars per million tokens, from 0 up, not {rate}"
    )))
}

fn optional_rate<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<f64>, D::Error> {
    rate(deserializer).map(Some)
}

fn factors<'de, D: Deserializer<'de>>(table: D) -> Result<BTreeMap<ServiceTier, f64>, D::Error> {
    let factors = BTreeMap::<ServiceTier, f64>::deserialize(table)?;
    match factors.values().find(|factor| !factor.is_finite() || **factor < 0.0) {
        Some(bad) => {
            Err(serde::de::Error::custom(format!("a tier's factor must be 0 or more, not {bad}")))
        }
        None => Ok(factors),
    }
}

impl PriceBook {
    /// What a call cost in US dollars, if its model has a price. `model` is `NAME` or
    /// `PROVIDER/NAME`. A call without a time gets today's price.
    pub fn cost(&self, model: &str, usage: &Usage, time: Option<Timestamp>) -> Option<f64> {
        Some(self.tariff(model)?.quote(usage, 1, time)?.usd)
    }

    pub fn has_price(&self, model: &str) -> bool {
        self.tariff(model).is_some()
    }

    /// How many tokens the model takes in one call, where that is known.
    pub fn context_window(&self, model: &str) -> Option<u64> {
        let own = self.own(model).and_then(|price| price.context_window);
        own.or_else(|| Listing::find(model)?.context_window())
    }

    pub(crate) fn tariff(&self, model: &str) -> Option<Tariff> {
        let own = self.own(model).cloned().map(Tariff::Own);
        own.or_else(|| Tariff::listed(model))
    }

    /// The context windows that the user has set. Unlike the prices, they bear on findings.
    pub fn context_windows(&self) -> BTreeMap<&str, u64> {
        self.0.iter().filter_map(|(model, price)| Some((&**model, price.context_window?))).collect()
    }

    pub(crate) fn own(&self, model: &str) -> Option<&Price> {
        fn without_provider(name: &str) -> Option<&str> {
            name.split_once('/').map(|(_, model)| model)
        }
        let named = self.0.get(model).or_else(|| self.0.get(without_provider(model)?));
        let with_provider = || {
            let mut prices = self.0.iter();
            prices.find(|(name, _)| without_provider(name) == Some(model)).map(|it| it.1)
        };
        // Lists show the plain name, so that is the one to which users give a price.
        let by_plain_name = || (!self.0.is_empty()).then(|| self.0.get(plain_model_name(model)))?;
        named.or_else(with_provider).or_else(by_plain_name)
    }
}

/// A price, and how reliable it is. It is partial if a higher rate applies and is not known.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Quote {
    pub usd: f64,
    pub basis: CostBasis,
}

impl Quote {
    fn exact(usd: f64) -> Self {
        Self { usd, basis: CostBasis::Priced }
    }

    pub fn estimated(self) -> Self {
        Self { basis: self.basis.max(CostBasis::Estimated), ..self }
    }

    fn times(self, factor: f64) -> Self {
        Self { usd: self.usd * factor, ..self }
    }

    fn plus(self, other: Self) -> Self {
        Self { usd: self.usd + other.usd, basis: self.basis.max(other.basis) }
    }

    /// The standard price, standing in for that of a tier whose rates are not known.
    fn in_unpriced_tier(self, tier: ServiceTier) -> Self {
        match tier {
            _ if self.usd == 0.0 => self,
            ServiceTier::Flex | ServiceTier::Batch => self.estimated(),
            ServiceTier::Fast | ServiceTier::Priority | ServiceTier::Other => {
                Self { basis: CostBasis::Partial, ..self }
            }
        }
    }
}

/// A call's tokens, with none counted twice.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Tokens {
    fresh: f64,
    cache_read: f64,
    cache_write: f64,
    cache_write_1h: f64,
    output: f64,
}

impl Tokens {
    pub fn add(&mut self, more: Self) {
        self.fresh += more.fresh;
        self.cache_read += more.cache_read;
        self.cache_write += more.cache_write;
        self.cache_write_1h += more.cache_write_1h;
        self.output += more.output;
    }

    pub fn times(self, share: f64) -> Self {
        Self {
            fresh: self.fresh * share,
            cache_read: self.cache_read * share,
            cache_write: self.cache_write * share,
            cache_write_1h: self.cache_write_1h * share,
            output: self.output * share,
        }
    }

    /// The tokens of the average one of `calls`.
    pub fn of(usage: &Usage, calls: f64) -> Self {
        let count = |tokens: Option<u64>| tokens.unwrap_or(0) as f64 / calls;
        let (cache_read, cache_write_1h) =
            (count(usage.cache_read_tokens), count(usage.cache_write_1h_tokens));
        let cache_write = (count(usage.cache_write_tokens) - cache_write_1h).max(0.0);
        let fresh =
            (count(usage.input_tokens) - cache_read - cache_write - cache_write_1h).max(0.0);
        Self { fresh, cache_read, cache_write, cache_write_1h, output: count(usage.output_tokens) }
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Tariff {
    Own(Price),
    Listed(Listing),
}

impl Tariff {
    /// The model's entry in the bundled table.
    pub fn listed(model: &str) -> Option<Self> {
        Listing::find(model).map(Self::Listed)
    }

    /// The price of `usage`, which is the total of `calls` calls without their side calls.
    pub fn quote(&self, usage: &Usage, calls: u32, time: Option<Timestamp>) -> Option<Quote> {
        let (tier, searches) = (usage.service_tier, usage.web_searches.unwrap_or(0));
        let listing = match self {
            Self::Own(price) => {
                return Some(price.quote(Tokens::of(usage, 1.0), tier, usage.us_only, searches));
            }
            Self::Listed(listing) => listing,
        };
        // Priced as one call, a total would get the higher rates for long prompts.
        let calls = f64::from(calls.max(1));
        let each = listing.tokens(Tokens::of(usage, calls), tier, time)?;
        let quote = each.times(calls * region_factor(usage.us_only));
        Some(if searches > 0 { quote.plus(listing.searches(searches as f64, time)) } else { quote })
    }
}

fn region_factor(us_only: bool) -> f64 {
    if us_only { US_ONLY_FACTOR } else { 1.0 }
}

impl Price {
    /// The price of any number of calls, given the sums of what they used.
    pub fn quote(
        &self,
        tokens: Tokens,
        tier: Option<ServiceTier>,
        us_only: bool,
        searches: u64,
    ) -> Quote {
        let quote = self.tokens(tokens, tier).times(region_factor(us_only));
        if searches > 0 { quote.plus(self.searches(searches as f64)) } else { quote }
    }

    fn tokens(&self, tokens: Tokens, tier: Option<ServiceTier>) -> Quote {
        let mut quote = Quote::exact(tokens.fresh * self.input + tokens.output * self.output);
        let hour_rate = self.cache_write_1h.unwrap_or(2.0 * self.input);
        for (tokens, rate) in [
            (tokens.cache_read, self.cache_read),
            (tokens.cache_write, self.cache_write),
            (tokens.cache_write_1h, Some(hour_rate)),
        ] {
            let part = Quote::exact(tokens * rate.unwrap_or(self.input));
            let is_guess = rate.is_none() && part.usd > 0.0;
            quote = quote.plus(if is_guess { part.estimated() } else { part });
        }
        quote.usd /= 1e6;
        match tier.map(|tier| (tier, self.tiers.get(&tier))) {
            None => quote,
            Some((_, Some(factor))) => quote.times(*factor),
            Some((tier, None)) => quote.in_unpriced_tier(tier),
        }
    }

    fn searches(&self, searches: f64) -> Quote {
        match self.web_searches {
            Some(per_thousand) => Quote::exact(searches * per_thousand / 1e3),
            None => Quote::exact(searches * USUAL_USD_PER_SEARCH).estimated(),
        }
    }
}
