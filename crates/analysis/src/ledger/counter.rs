//! Counts what each event used.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;
use loopscope_trace::{
    Body, ContentHash, End, Event, Marks, ModelCall, RunHeader, ServiceTier, Timestamp, Usage,
    estimate_tokens,
};
use serde::{Deserialize, Serialize};

use super::bill::Rate;
use super::run_usage::{ForkUsage, StatedTotals};
use super::{CostBasis, RunUsage, Tally, Totals};
use crate::agents::failed_without_output;
use crate::prices::{Quote, Tariff};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct UsageCounter {
    pub usage: RunUsage,
    counted: usize,
    #[serde(skip)]
    listings: HashMap<String, Option<Tariff>>,
    /// Calls at one rate share it.
    #[serde(skip)]
    rates: BTreeSet<Arc<Rate>>,
    #[serde(skip)]
    schema_tokens: HashMap<ContentHash, u64>,
}

impl UsageCounter {
    pub fn new(assumed_model: Option<String>, header: &RunHeader) -> Self {
        let fork = header.parent.as_ref().map(|fork| ForkUsage {
            inherited_events: fork.inherited_events,
            inherited_rounds: fork.at,
            ..ForkUsage::default()
        });
        let (fork, latest_time) = (fork.map(Box::new), header.time.map(Timestamp::micros));
        Self {
            usage: RunUsage { assumed_model, latest_time, fork, ..RunUsage::default() },
            ..Self::default()
        }
    }

    /// The tally of one event. Call it once for each of a run's events, in order, and then give
    /// the finished tally to [`Self::add`].
    pub fn count(&mut self, event: &Event) -> Tally {
        self.usage.latest_time = event.time.map(Timestamp::micros).or(self.usage.latest_time);
        let span = event.time.zip(event.end_time()).map(|it| (it.0.micros(), it.1.micros()));
        let mut tally = Tally { span, ..Tally::default() };
        match &event.body {
            Body::Message(_) => tally.counts.messages = 1,
            Body::ToolCall(call) => {
                tally.counts.tool_calls = 1;
                tally.counts.tool_errors = call.failed().into();
                tally.counts.derived_tool_errors = (call.failed() && call.error_derived).into();
            }
            Body::ModelCall(call) if !failed_without_output(call) => {
                self.count_call(call, &event.marks, &mut tally);
                // The run was resumed.
                self.usage.stated.take_if(|_| !event.is_from_user());
            }
            Body::End(End { usage, cost_usd, .. }) => {
                let stated = StatedTotals { usage: usage.with_side_calls(), cost_usd: *cost_usd };
                self.usage.stated = Some(stated);
            }
            _ => {}
        }
        tally
    }

    pub fn add(&mut self, tally: &Tally) {
        self.usage.summed.add(tally);
        if let Some(fork) = &mut self.usage.fork {
            let is_own = self.counted >= fork.inherited_events;
            (if is_own { &mut fork.own } else { &mut fork.inherited }).add(tally);
        }
        self.counted += 1;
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
            return tally.bill.add_recorded(cost, basis);
        }

        let known = Usage {
            input_tokens: tally.context_tokens,
            output_tokens: usage.output_tokens.or(estimated_output),
            ..usage.clone()
        };
        // We have no rates for audio, which costs more than text.
        let is_lower_bound = tally.counts.tokens_partial || all.audio_tokens.is_some();
        let counted = if is_lower_bound { CostBasis::Partial } else { CostBasis::Priced };
        let is_estimate = usage.input_tokens.is_none() || estimated_output.is_some();
        let best_basis = if is_estimate { counted.max(CostBasis::Estimated) } else { counted };
        let rate = self.rate(priced_as, &known, false, best_basis);
        let listed = self.listed(&rate, &known);
        tally.bill.add_call(rate.clone(), &known, listed);
        for side in usage.side_calls.iter().filter(|side| !side.usage.is_unknown()) {
            // Fast mode applies only to the requested model, not to a side call on another.
            let is_fast = usage.service_tier == Some(ServiceTier::Fast);
            let service_tier = usage.service_tier.filter(|_| side.model.is_none() || !is_fast);
            let used = Usage { service_tier, us_only: usage.us_only, ..side.usage.clone() };
            let rate = self.rate(side.model.as_deref().or(priced_as), &used, true, counted);
            let listed = self.listed(&rate, &used);
            tally.bill.add_call(rate, &used, listed);
        }
        if usage.output_partial && in_text > known.output_tokens {
            let more = in_text.unwrap_or(0) - known.output_tokens.unwrap_or(0);
            let fuller = self.listed(&rate, &Usage { output_tokens: in_text, ..known });
            let listed = fuller.zip(listed).map(|it| Quote { usd: it.0.usd - it.1.usd, ..it.0 });
            let missed = Usage { output_tokens: Some(more), ..Usage::default() };
            self.usage.uncounted.add_call(rate, &missed, listed);
            self.usage.uncounted_tokens += in_text.unwrap_or(0) - usage.output_tokens.unwrap_or(0);
        }
    }

    fn note_rates(&mut self, call: &ModelCall) {
        let Usage { service_tier, cache_write_1h_tokens, us_only, side_calls, .. } = &call.usage;
        let run = &mut self.usage;
        run.has_mixed_rates |= service_tier.is_some()
            || cache_write_1h_tokens.is_some()
            || *us_only
            || !side_calls.is_empty();
        if call.model.is_some() && call.model != run.latest_model {
            run.has_mixed_rates |= run.latest_model.is_some();
            run.latest_model.clone_from(&call.model);
        }
    }

    fn rate(
        &mut self,
        model: Option<&str>,
        usage: &Usage,
        is_side_call: bool,
        best_basis: CostBasis,
    ) -> Arc<Rate> {
        let has_counts = usage.input_tokens.or(usage.output_tokens).is_some();
        let model = model.or(self.usage.assumed_model.as_deref()).filter(|_| has_counts);
        let (tier, us_only) = (usage.service_tier, usage.us_only);
        let rate =
            Rate { model: model.map(str::to_owned), tier, us_only, is_side_call, best_basis };
        self.rates.get(&rate).cloned().unwrap_or_else(|| {
            let rate = Arc::new(rate);
            self.rates.insert(rate.clone());
            rate
        })
    }

    fn listed(&mut self, rate: &Rate, usage: &Usage) -> Option<Quote> {
        let model = rate.model.as_ref()?;
        if !self.listings.contains_key(model) {
            self.listings.insert(model.clone(), Tariff::listed(model));
        }
        let time = self.usage.latest_time.map(Timestamp::from_micros);
        self.listings.get(model)?.as_ref()?.quote(usage, 1, time)
    }

    fn tokens_of_schemas(&mut self, call: &ModelCall) -> u64 {
        let Some(tools) = &call.tools else { return 0 };
        let count = || estimate_tokens(&tools.to_string());
        *self.schema_tokens.entry(tools.hash()).or_insert_with(count)
    }
}
