//! The bundled table of prices, and the rules that it lacks.

use genai_prices::{Calculator, PriceCalculation, PriceRequest, UsageKey};
use loopscope_trace::{ServiceTier, Timestamp};

use super::{Quote, Tokens, USUAL_USD_PER_SEARCH};

/// A hosted model of the same name says nothing about what these cost.
const LOCAL_PROVIDERS: [&str; 7] =
    ["ollama", "ollama_chat", "local", "llamacpp", "llama.cpp", "lmstudio", "vllm"];

/// Anthropic's fast mode multiplies all of a model's rates for tokens.
const FAST_MODE: [(&str, f64); 5] = [
    ("claude-opus-4-6", 6.0),
    ("claude-opus-4-7", 6.0),
    ("claude-opus-4-8", 2.0),
    ("claude-opus-5", 2.0),
    ("claude-opus-5-5", 2.0),
];

/// The names under which the bundled table knows a model.
#[derive(Clone, Debug)]
pub(crate) struct Listing {
    provider: Option<String>,
    model: String,
    /// Whether the table has a rate for one-hour cache writes. Without one, it silently uses a
    /// cheaper rate.
    has_hour_rate: bool,
}

type PriceContext = Option<(&'static str, &'static str)>;

pub(crate) fn is_local(model: &str) -> bool {
    let prefixed = model.split_once('/').or_else(|| model.split_once(':'));
    prefixed.is_some_and(|(provider, _)| LOCAL_PROVIDERS.contains(&provider))
}

impl Listing {
    pub fn find(model: &str) -> Option<Self> {
        let prefixed = model.split_once('/').or_else(|| model.split_once(':'));
        if is_local(model) {
            return None;
        }
        let last_part = model.rsplit_once('/').map(|(_, name)| (None, name));
        let candidates = [
            prefixed.map(|(provider, name)| (Some(provider), name)),
            Some((None, model)),
            last_part,
        ];
        candidates.into_iter().flatten().find_map(|(provider, model)| {
            let (provider, model) = (provider.map(str::to_owned), model.to_owned());
            let listing = Self { provider, model, has_hour_rate: false };
            let brief = listing.price(Tokens { cache_write: 1.0, ..Tokens::default() }, None)?;
            let hour = listing.price(Tokens { cache_write_1h: 1.0, ..Tokens::default() }, None);
            Some(Self { has_hour_rate: hour.is_some_and(|hour| hour > brief), ..listing })
        })
    }

    pub fn context_window(&self) -> Option<u64> {
        let found = self.calculate(Tokens::default(), 0.0, None, None)?;
        let mut providers: Vec<_> = Calculator::bundled().providers().collect();
        // A provider may take the model from another's list.
        providers.sort_by_key(|provider| provider.id() != found.provider_id);
        let mut models = providers.into_iter().flat_map(|provider| provider.models());
        models.find(|model| model.id() == found.model_id)?.context_window()
    }

    pub(super) fn tokens(
        &self,
        tokens: Tokens,
        tier: Option<ServiceTier>,
        time: Option<Timestamp>,
    ) -> Option<Quote> {
        if tokens.cache_write_1h > 0.0 && !self.has_hour_rate {
            // Anthropic's rule is twice the input rate.
            let again = Tokens { fresh: tokens.cache_write_1h, ..Tokens::default() };
            let fresh = tokens.fresh + tokens.cache_write_1h;
            let once = self.tokens(Tokens { fresh, cache_write_1h: 0.0, ..tokens }, tier, time)?;
            return Some(once.plus(self.tokens(again, tier, time)?).estimated());
        }
        let found = self.calculate(tokens, 0.0, None, time)?;
        let standard = Quote::exact(found.total_price);
        // Gateways list fast mode as a model of its own.
        let is_in_name = |tier| tier == ServiceTier::Fast && found.model_id.ends_with("-fast");
        let Some(tier) = tier.filter(|&tier| !is_in_name(tier)) else { return Some(standard) };
        let fast_mode = FAST_MODE.iter().find(|(model, _)| *model == found.model_id);
        if let Some((_, factor)) = fast_mode.filter(|_| tier == ServiceTier::Fast) {
            return Some(standard.times(*factor));
        }
        let factor_at = |time| {
            let in_tier = self.calculate(tokens, 0.0, Some(context_of(tier)?), time)?.total_price;
            let standard = self.price(tokens, time)?;
            (in_tier != standard).then(|| in_tier / standard)
        };
        Some(match factor_at(time) {
            Some(factor) => standard.times(factor),
            // The table has the rates of tiers only from a recent date on.
            None => match factor_at(None) {
                Some(factor) => standard.times(factor).estimated(),
                None => standard.in_unpriced_tier(tier),
            },
        })
    }

    pub(super) fn searches(&self, searches: f64, time: Option<Timestamp>) -> Quote {
        let price = |searches| self.calculate(Tokens::default(), searches, None, time);
        let fee = price(searches).zip(price(0.0)).map(|it| it.0.total_price - it.1.total_price);
        match fee.filter(|&fee| fee > 0.0) {
            Some(fee) => Quote::exact(fee),
            None => Quote::exact(searches * USUAL_USD_PER_SEARCH).estimated(),
        }
    }

    fn price(&self, tokens: Tokens, time: Option<Timestamp>) -> Option<f64> {
        self.calculate(tokens, 0.0, None, time).map(|found| found.total_price)
    }

    fn calculate(
        &self,
        tokens: Tokens,
        searches: f64,
        context: PriceContext,
        time: Option<Timestamp>,
    ) -> Option<PriceCalculation> {
        let written = tokens.cache_write + tokens.cache_write_1h;
        let mut usage = genai_prices::Usage::from([
            (UsageKey::INPUT_TOKENS, tokens.fresh + tokens.cache_read + written),
            (UsageKey::CACHE_READ_TOKENS, tokens.cache_read),
            (UsageKey::CACHE_WRITE_TOKENS, written),
            (UsageKey::OUTPUT_TOKENS, tokens.output),
        ]);
        if tokens.cache_write_1h > 0.0 {
            usage.insert(UsageKey::CACHE_WRITE_1H_TOKENS, tokens.cache_write_1h);
        }
        if searches > 0.0 {
            usage.insert(UsageKey::WEB_SEARCHES, searches);
        }
        let mut request = PriceRequest::new(&self.model, &usage);
        request.provider_id = self.provider.as_deref();
        request.timestamp = time.map(Into::into);
        if let Some((key, value)) = context {
            request = request.with_price_context(key, value);
        }
        genai_prices::calculate(&request).ok()
    }
}

fn context_of(tier: ServiceTier) -> PriceContext {
    match tier {
        ServiceTier::Fast => Some(("service_tier", "fast")),
        ServiceTier::Priority => Some(("service_tier", "priority")),
        ServiceTier::Flex => Some(("service_tier", "flex")),
        ServiceTier::Batch => Some(("processing", "batch")),
        ServiceTier::Other => None,
    }
}
