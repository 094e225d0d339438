//! A cost brake holds only while every call has a price.

use loopscope_analysis::{Brakes, PriceBook};
use loopscope_trace::Event;

use super::Journal;
use crate::Ending;

/// Its replies state their cost, so its models need no price.
const STATES_COSTS: &str = "openrouter/";

/// Why what `model` spends could not be measured, and what to do about that.
pub fn lack_of_price(prices: &PriceBook, model: &str) -> Option<String> {
    (!model.starts_with(STATES_COSTS) && !prices.has_price(model)).then(|| {
        format!(
            "{model} has no price. Add one in Settings, or to config.toml as [prices.{model:?}] \
             with `input` and `output` in US dollars per million tokens"
        )
    })
}

/// Why `brakes` could not hold `model` to their cost limit.
pub fn unmeasurable_cost(brakes: &Brakes, prices: &PriceBook, model: &str) -> Option<String> {
    brakes.max_cost.and_then(|_| lack_of_price(prices, model)).map(unmeasurable)
}

fn unmeasurable(cause: String) -> String {
    format!("max_cost cannot be measured: {cause}. Or limit max_tokens, with max_cost=off")
}

impl Journal {
    /// Ends a run that has a cost brake before it calls a model without a price.
    pub fn require_price(&self, model: &str) -> Result<(), Ending> {
        let why = unmeasurable_cost(&self.spec.brakes, &self.prices, model);
        why.map_or(Ok(()), |why| Err(Ending::Broke(why)))
    }

    /// The same for what shows only in a reply, such as a service tier or an advisor.
    pub(super) fn require_costs(&mut self) -> Result<(), Ending> {
        if self.spec.brakes.max_cost.is_none() {
            return Ok(());
        }
        self.analysis();
        let analysis = self.live_brakes.analysis();
        // A script spends nothing.
        let is_unpriced = |(index, event): &(usize, &Event)| {
            analysis.totals_of([*index]).unpriced_calls > 0 && !event.marks.scripted
        };
        let mut own = self.events.iter().enumerate().skip(self.inherited());
        let unpriced = (analysis.totals(..).unpriced_calls > 0).then(|| own.find(is_unpriced));
        let Some(call) = unpriced.flatten().and_then(|(_, event)| event.model_call()) else {
            return Ok(());
        };
        let model = call.model.as_deref().unwrap_or("a model without a name");
        let sides = call.usage.side_calls.iter().filter_map(|side| side.model.as_deref());
        let lack = sides.chain([model]).find_map(|it| lack_of_price(&self.prices, it));
        Err(Ending::Broke(unmeasurable(lack.unwrap_or_else(|| match call.usage.service_tier {
            Some(tier) => format!(
                "{model} has no price in the tier {tier}. Add its price to config.toml as \
                 [prices.{model:?}], with tiers = {{ {tier} = FACTOR }}",
                tier = serde_json::json!(tier)
            ),
            None => format!(
                "a call of {model} could not be priced. Add its price to config.toml as \
                 [prices.{model:?}]"
            ),
        }))))
    }
}
