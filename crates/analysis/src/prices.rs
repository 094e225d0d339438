//! What tokens cost: the user's own prices, then the bundled table.

use std::collections::BTreeMap;
use std::sync::Arc;

use genai_prices::{Calculator, PriceCalculation, PriceRequest, UsageKey};
use loopscope_trace::{Timestamp, Usage};
use serde::{Deserialize, Deserializer, Serialize};

/// A hosted model of the same name says nothing about what these cost.
const LOCAL_PROVIDERS: [&str; 7] =
    ["ollama", "ollama_chat", "local", "llamacpp", "llama.cpp", "lmstudio", "vllm"];

/// Prices by model. It deserialises from the `prices` table of the user's configuration.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct PriceBook(Arc<BTreeMap<String, Price>>);

/// US dollars per million tokens.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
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

impl PriceBook {
    /// What a call cost in US dollars, if its model has a price. `model` is `NAME` or
    /// `PROVIDER/NAME`. A call without a time gets today's price.
    pub fn cost(&self, model: &str, usage: &Usage, time: Option<Timestamp>) -> Option<f64> {
        self.tariff(model)?.cost(Tokens::of(usage), time)
    }

    /// How many tokens the model takes in one call, where that is known.
    pub fn context_window(&self, model: &str) -> Option<u64> {
        self.own(model).and_then(|price| price.context_window).or_else(|| {
            let found = Listing::find(model)?.calculate(Tokens::default(), None)?;
            let mut providers: Vec<_> = Calculator::bundled().providers().collect();
            // A provider may take the model from another's list.
            providers.sort_by_key(|provider| provider.id() != found.provider_id);
            let mut models = providers.into_iter().flat_map(|provider| provider.models());
            models.find(|model| model.id() == found.model_id)?.context_window()
        })
    }

    pub(crate) fn tariff(&self, model: &str) -> Option<Tariff> {
        let own = self.own(model).map(Tariff::Own);
        own.or_else(|| Listing::find(model).map(Tariff::Listed))
    }

    fn own(&self, model: &str) -> Option<Price> {
        let without_provider = |name: &'_ str| name.split_once('/').map(|it| it.1.to_owned());
        let named = self.0.get(model).or_else(|| self.0.get(&without_provider(model)?));
        let with_provider = || {
            let mut prices = self.0.iter();
            prices.find(|(name, _)| without_provider(name).as_deref() == Some(model)).map(|it| it.1)
        };
        named.or_else(with_provider).copied()
    }
}

/// A call's tokens, with none counted twice.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Tokens {
    fresh: f64,
    cache_read: f64,
    cache_write: f64,
    output: f64,
}

impl Tokens {
    pub fn of(usage: &Usage) -> Self {
        let count = |tokens: Option<u64>| tokens.unwrap_or(0) as f64;
        let (cache_read, cache_write) =
            (count(usage.cache_read_tokens), count(usage.cache_write_tokens));
        let fresh = (count(usage.input_tokens) - cache_read - cache_write).max(0.0);
        Self { fresh, cache_read, cache_write, output: count(usage.output_tokens) }
    }

    pub fn divided_by(self, calls: f64) -> Self {
        let [fresh, cache_read, cache_write, output] =
            [self.fresh, self.cache_read, self.cache_write, self.output].map(|it| it / calls);
        Self { fresh, cache_read, cache_write, output }
    }

    fn input(self) -> f64 {
        self.fresh + self.cache_read + self.cache_write
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Tariff {
    Own(Price),
    Listed(Listing),
}

impl Tariff {
    pub fn cost(&self, tokens: Tokens, time: Option<Timestamp>) -> Option<f64> {
        match self {
            Self::Own(price) => Some(
                (tokens.fresh * price.input
                    + tokens.cache_read * price.cache_read.unwrap_or(price.input)
                    + tokens.cache_write * price.cache_write.unwrap_or(price.input)
                    + tokens.output * price.output)
                    / 1e6,
            ),
            Self::Listed(listing) => listing.calculate(tokens, time).map(|it| it.total_price),
        }
    }
}

/// The names under which the bundled table knows a model.
#[derive(Clone, Debug)]
pub(crate) struct Listing {
    provider: Option<String>,
    model: String,
}

impl Listing {
    fn find(model: &str) -> Option<Self> {
        let prefixed = model.split_once('/').or_else(|| model.split_once(':'));
        if prefixed.is_some_and(|(provider, _)| LOCAL_PROVIDERS.contains(&provider)) {
            return None;
        }
        let last_part = model.rsplit_once('/').map(|(_, name)| (None, name));
        let candidates = [
            prefixed.map(|(provider, name)| (Some(provider), name)),
            Some((None, model)),
            last_part,
        ];
        candidates.into_iter().flatten().find_map(|(provider, model)| {
            let listing = Self { provider: provider.map(str::to_owned), model: model.to_owned() };
            listing.calculate(Tokens::default(), None).map(|_| listing)
        })
    }

    fn calculate(&self, tokens: Tokens, time: Option<Timestamp>) -> Option<PriceCalculation> {
        let usage = genai_prices::Usage::from([
            (UsageKey::INPUT_TOKENS, tokens.input()),
            (UsageKey::CACHE_READ_TOKENS, tokens.cache_read),
            (UsageKey::CACHE_WRITE_TOKENS, tokens.cache_write),
            (UsageKey::OUTPUT_TOKENS, tokens.output),
        ]);
        let mut request = PriceRequest::new(&self.model, &usage);
        request.provider_id = self.provider.as_deref();
        request.timestamp = time.map(Into::into);
        genai_prices::calculate(&request).ok()
    }
}
