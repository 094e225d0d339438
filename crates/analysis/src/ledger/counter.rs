//! Counts and prices each event.

use foldhash::HashMap;
use loopscope_trace::{
    Body, ContentHash, End, Event, Marks, ModelCall, RunHeader, ServiceTier, Timestamp, Usage,
    estimate_tokens,
};

use super::{CostBasis, Tally, Totals, round_dollars};
use crate::PriceBook;
use crate::agents::failed_without_output;
use crate::prices::{Quote, Tariff};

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

#[derive(Clone, Debug, Default)]
pub(crate) struct UsageCounter {
    prices: PriceBook,
    assumed_model: Option<String>,
    latest_time: Option<Timestamp>,
    latest_model: Option<String>,
    /// Whether calls had rates other than the standard ones of `latest_model`.
    has_mixed_rates: bool,
    tariffs: HashMap<String, Option<Tariff>>,
    schema_tokens: HashMap<ContentHash, u64>,
    /// How many events and rounds a fork inherits.
    inherited: Option<(usize, u32)>,
    counted: usize,
    own: Tally,
    uncounted_tokens: u64,
    uncounted_usd: f64,
}

impl UsageCounter {
    pub fn new(prices: &PriceBook, assumed_model: Option<String>, header: &RunHeader) -> Self {
        Self {
            prices: prices.clone(),
            assumed_model,
            latest_time: header.time,
            inherited: header.parent.as_ref().map(|fork| (fork.inherited_events, fork.at)),
            ..Self::default()
        }
    }

    /// The tally of one event. Call it once for each of a run's events, in order.
    pub fn count(&mut self, event: &Event) -> Tally {
        self.latest_time = event.time.or(self.latest_time);
        let mut tally = Tally { span: event.time.zip(event.end_time()), ..Tally::default() };
        match &event.body {
            Body::Message(_) => tally.counts.messages = 1,
            Body::ToolCall(call) => {
                tally.counts.tool_calls = 1;
                tally.counts.tool_errors = call.failed().into();
                tally.counts.derived_tool_errors = (call.failed() && call.error_derived).into();
            }
            Body::ModelCall(call) if !failed_without_output(call) => {
                self.count_call(call, &event.marks, &mut tally);
            }
            _ => {}
        }
        if self.inherited.is_some_and(|(events, _)| self.counted >= events) {
            self.own.add(&tally);
        }
        self.counted += 1;
        tally
    }

    pub fn context_window(&self, model: Option<&str>) -> Option<u64> {
        self.prices.context_window(model.or(self.assumed_model.as_deref())?)
    }

    /// The totals of the whole run, from the sum of its calls and what its `end` states.
    pub fn whole_totals(&self, summed: Totals, end: Option<&End>) -> Totals {
        let Some(end) = end else { return summed };
        let mut totals = summed.overridden_by(end);
        let has_better_counts = end.usage.input_tokens.is_some()
            && end.usage.output_tokens.is_some()
            && totals.cost_basis > CostBasis::Priced;
        // Pricing the total as one model's would hide that another has no price.
        let hides_a_model = self.has_mixed_rates && summed.unpriced_calls > 0;
        if has_better_counts
            && !hides_a_model
            && let Some(quote) = self.price_total(&end.usage.with_side_calls(), summed.model_calls)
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

    pub fn run_totals(&self, summed: Totals, end: Option<&End>) -> RunTotals {
        let whole = self.whole_totals(summed, end);
        let mut own = self.inherited.map_or(whole, |_| self.own.totals());
        if own.model_calls == 0 && whole.model_calls > 0 {
            (own.cost_usd, own.cost_basis) = (Some(0.0), CostBasis::Recorded);
        }
        let lacks_cost = whole.cost_basis == CostBasis::Partial;
        RunTotals {
            whole,
            summed,
            own,
            inherited_rounds: self.inherited.map_or(0, |(_, rounds)| rounds),
            uncounted_tokens: if whole.tokens_partial { self.uncounted_tokens } else { 0 },
            uncounted_usd: if lacks_cost { self.uncounted_usd } else { 0.0 },
        }
    }

    /// The price of a whole run's tokens, which are known only as a total.
    fn price_total(&self, usage: &Usage, calls: u32) -> Option<Quote> {
        let model = self.latest_model.as_ref().or(self.assumed_model.as_ref())?;
        let quote = self.prices.tariff(model)?.quote(usage, calls, self.latest_time)?;
        Some(if self.has_mixed_rates { quote.estimated() } else { quote })
    }

    fn count_call(&mut self, call: &ModelCall, marks: &Marks, tally: &mut Tally) {
        let (usage, priced_as) =
            (&call.usage, marks.priced_as.as_deref().or(call.model.as_deref()));
        let estimated_input = (usage.input_tokens.is_none() && !call.input.is_empty()).then(|| {
            let by_characters = || call.input.estimated_tokens() + self.tokens_of_schemas(call);
            marks.estimated_input_tokens.unwrap_or_else(by_characters)
        });
        let in_text = call.output.as_ref().map(|output| output.estimated_tokens());
        let estimated_output =
            marks.estimated_output_tokens.or(in_text).filter(|_| usage.output_tokens.is_none());
        let all = usage.with_side_calls();
        let has_unknown_side_call = usage.side_calls.iter().any(|side| side.usage.is_unknown());
        tally.counts = Totals {
            model_calls: 1,
            input_tokens: all.input_tokens,
            output_tokens: all.output_tokens,
            cache_read_tokens: all.cache_read_tokens,
            cache_write_tokens: all.cache_write_tokens,
            estimated_input_tokens: estimated_input,
            estimated_output_tokens: estimated_output,
            tokens_partial: all.output_partial || has_unknown_side_call,
            ..Totals::default()
        };
        tally.context_tokens = usage.input_tokens.or(estimated_input);
        tally.has_uncounted_call = tally.counts.tokens().is_none();
        self.note_rates(call);
        if let Some(cost) = call.cost_usd {
            // If the output count is incomplete, so is the cost that the source computed from it.
            let basis = if usage.output_partial { CostBasis::Partial } else { CostBasis::Recorded };
            return tally.charge(cost, basis);
        }

        let known = Usage {
            input_tokens: tally.context_tokens,
            output_tokens: usage.output_tokens.or(estimated_output),
            ..usage.clone()
        };
        let is_estimate = usage.input_tokens.is_none() || estimated_output.is_some();
        let own = self.quote(priced_as, &known);
        let mut quotes = vec![own.map(|it| if is_estimate { it.estimated() } else { it })];
        for side in usage.side_calls.iter().filter(|side| !side.usage.is_unknown()) {
            // Fast mode applies only to the requested model, not to a side call on another.
            let is_fast = usage.service_tier == Some(ServiceTier::Fast);
            let service_tier = usage.service_tier.filter(|_| side.model.is_none() || !is_fast);
            let used = Usage { service_tier, us_only: usage.us_only, ..side.usage.clone() };
            quotes.push(self.quote(side.model.as_deref().or(priced_as), &used));
        }
        // We have no rates for audio, which costs more than text.
        let is_lower_bound = tally.counts.tokens_partial || all.audio_tokens.is_some();
        for quote in quotes {
            if quote.is_none_or(|it| it.basis == CostBasis::Partial) {
                tally.counts.unpriced_calls = 1;
            }
            if let Some(Quote { usd, basis }) = quote {
                tally.charge(usd, if is_lower_bound { CostBasis::Partial } else { basis });
            }
        }
        if usage.output_partial && in_text > known.output_tokens {
            let fuller = Usage { output_tokens: in_text, ..known };
            let more = self.quote(priced_as, &fuller).zip(own).map(|it| it.0.usd - it.1.usd);
            self.uncounted_usd += more.unwrap_or(0.0);
            self.uncounted_tokens += in_text.unwrap_or(0) - usage.output_tokens.unwrap_or(0);
        }
    }

    fn note_rates(&mut self, call: &ModelCall) {
        let Usage { service_tier, cache_write_1h_tokens, us_only, side_calls, .. } = &call.usage;
        self.has_mixed_rates |= service_tier.is_some()
            || cache_write_1h_tokens.is_some()
            || *us_only
            || !side_calls.is_empty();
        if call.model.is_some() && call.model != self.latest_model {
            self.has_mixed_rates |= self.latest_model.is_some();
            self.latest_model.clone_from(&call.model);
        }
    }

    fn quote(&mut self, model: Option<&str>, usage: &Usage) -> Option<Quote> {
        let model = model.or(self.assumed_model.as_deref())?;
        usage.input_tokens.or(usage.output_tokens)?;
        if !self.tariffs.contains_key(model) {
            self.tariffs.insert(model.into(), self.prices.tariff(model));
        }
        self.tariffs.get(model)?.as_ref()?.quote(usage, 1, self.latest_time)
    }

    fn tokens_of_schemas(&mut self, call: &ModelCall) -> u64 {
        let Some(tools) = &call.tools else { return 0 };
        let count = || estimate_tokens(&tools.to_string());
        *self.schema_tokens.entry(tools.hash()).or_insert_with(count)
    }
}
