//! Checks a finished run against limits, and reports those that its trace has too little data for.

use super::{Brake, BrakeHistory, BrakeInputs, BrakePoint, Brakes, Trip};
use crate::Totals;

/// A limit that cannot be checked, because the run's trace lacks the data.
#[derive(Clone, Debug, PartialEq)]
pub struct Unjudged {
    pub brake: Brake,
    /// What is missing and, where the user can supply it, how.
    pub reason: String,
}

const NO_PRICE: &str = "Add the model's price under [prices] in config.toml, or name the model \
    (--assume-model)";

impl BrakeHistory {
    /// The first limit that the run broke. Brakes are checked only before a call, so this also
    /// checks the run's final totals.
    pub fn first_violation(&self, brakes: &Brakes) -> Option<Trip> {
        self.trip(brakes).or_else(|| {
            let end = self.at_end()?;
            let (inputs, seconds) = (&end.inputs, |millis: f64| millis / 1e3);
            // A run that ends exactly at a limit has not exceeded it.
            let broken = [
                (Brake::MaxRounds, is_over(brakes.max_rounds, Some(inputs.rounds))),
                (Brake::MaxCost, is_over(brakes.max_cost, inputs.cost_usd)),
                (Brake::MaxTokens, is_over(brakes.max_tokens, inputs.tokens)),
                (Brake::MaxToolCalls, is_over(brakes.max_tool_calls, Some(inputs.tool_calls))),
                (Brake::MaxRoundTokens, is_over(brakes.max_round_tokens, inputs.round_tokens)),
                (
                    Brake::Deadline,
                    is_over(
                        brakes.deadline.map(|it| it.as_secs_f64()),
                        inputs.elapsed_ms.map(seconds),
                    ),
                ),
            ];
            let counts = Brakes {
                same_call: brakes.same_call,
                same_failure: brakes.same_failure,
                max_escalations: brakes.max_escalations,
                ..Brakes::default()
            };
            let budget = broken.into_iter().find(|it| it.1).map(|it| it.0);
            Some(brakes.explain(budget.or_else(|| counts.check(inputs, |_| None))?, &end))
        })
    }

    /// The budgets that the run may have exceeded without its trace showing it.
    pub fn unjudged(&self, brakes: &Brakes) -> Vec<Unjudged> {
        if self.is_unanswered() {
            return Vec::new();
        }
        let (run_totals, whole) = (&self.run_totals, &self.run_totals.whole);
        let likely_usd = whole.cost_usd.map(|usd| usd + run_totals.uncounted_usd);
        let likely_tokens = whole.tokens().map(|it| it.saturating_add(run_totals.uncounted_tokens));
        let cost = match (whole.cost_usd, whole.unpriced_calls) {
            _ if brakes.max_cost.is_none() || is_over(brakes.max_cost, whole.cost_usd) => None,
            (None, 0) => Some("the run records no model call and no cost".into()),
            (None, _) => Some(format!("the run's cost is unknown. {NO_PRICE}")),
            (_, calls @ 1..) => Some(format!("{calls} of its calls had no price. {NO_PRICE}")),
            _ => is_over(brakes.max_cost, likely_usd).then(|| {
                let usd = likely_usd.unwrap_or_default();
                format!("its counts are incomplete, and estimated from its text it cost ${usd:.4}")
            }),
        };
        let no_tokens = || whole.tokens().is_none().then(|| "the run records no tokens".into());
        let tokens = brakes.max_tokens.filter(|_| !is_over(brakes.max_tokens, whole.tokens()));
        let tokens = tokens.and_then(|most| {
            let likely = likely_tokens.filter(|&likely| likely > most);
            let text =
                |it| format!("its counts are incomplete, and estimated from its text it used {it}");
            likely.map(text).or_else(no_tokens)
        });
        let round_tokens = brakes.max_round_tokens.filter(|_| run_totals.summed.tokens().is_none());
        let deadline = brakes.deadline.filter(|_| self.elapsed_ms.is_none());
        let reasons = [
            (Brake::MaxCost, cost),
            (Brake::MaxTokens, tokens),
            (Brake::MaxRoundTokens, round_tokens.map(|_| "its calls record no tokens".into())),
            (Brake::Deadline, deadline.map(|_| "the run records no times".into())),
        ];
        let known =
            |(brake, reason): (_, Option<String>)| Some(Unjudged { brake, reason: reason? });
        reasons.into_iter().filter_map(known).collect()
    }

    /// A budget that, given the missing data, might have stopped the run before the point `stop`,
    /// or anywhere if `stop` is `None`.
    pub(super) fn unjudged_before(
        &self,
        brakes: &Brakes,
        stop: Option<&BrakePoint>,
    ) -> Option<Brake> {
        let (run_totals, whole, summed) =
            (&self.run_totals, &self.run_totals.whole, &self.run_totals.summed);
        let unpriced = stop.map_or(summed.unpriced_calls, |point| point.inputs.unpriced_calls);
        // Brake points do not see counts that are missing, or that only the run's `end` states.
        let likely_usd = whole.cost_usd.map(|usd| usd + run_totals.uncounted_usd);
        let likely_tokens = whole.tokens().map(|it| it.saturating_add(run_totals.uncounted_tokens));
        let cost = match likely_usd.filter(|_| whole.unpriced_calls == 0) {
            Some(usd) if !is_over(brakes.max_cost, Some(usd)) => false,
            Some(_) if unpriced == 0 => {
                stop.is_none() && !is_over(brakes.max_cost, summed.cost_usd)
            }
            _ => unpriced > 0 || summed.cost_usd.is_none(),
        };
        let tokens = likely_tokens.is_none()
            || (is_over(brakes.max_tokens, likely_tokens)
                && stop.is_none()
                && !is_over(brakes.max_tokens, summed.tokens()));
        let doubts = [
            (Brake::MaxCost, brakes.max_cost.is_some() && cost),
            (Brake::MaxTokens, brakes.max_tokens.is_some() && tokens),
            (Brake::MaxRoundTokens, brakes.max_round_tokens.is_some() && summed.tokens().is_none()),
            (Brake::Deadline, brakes.deadline.is_some() && self.elapsed_ms.is_none()),
        ];
        doubts.into_iter().find(|it| it.1 && !self.is_unanswered()).map(|it| it.0)
    }

    /// Whether only the user has spoken, as in a session that was opened and left.
    fn is_unanswered(&self) -> bool {
        let Totals { messages, model_calls, tool_calls, .. } = self.run_totals.whole;
        self.points.is_empty() && messages > 0 && model_calls + tool_calls == 0
    }

    /// A brake point after the last event, with the totals of the whole run.
    fn at_end(&self) -> Option<BrakePoint> {
        let (point, whole) = (self.end?, &self.run_totals.whole);
        let rounds = self.overlaps.len() as u32;
        let inputs = BrakeInputs {
            rounds,
            cost_usd: whole.cost_usd,
            cost_basis: whole.cost_basis,
            tokens: whole.tokens(),
            elapsed_ms: self.elapsed_ms,
            ..point.inputs
        };
        Some(BrakePoint { last_round: rounds, inputs, ..point })
    }
}

fn is_over<N: PartialOrd>(limit: Option<N>, value: Option<N>) -> bool {
    limit.zip(value).is_some_and(|(limit, value)| value > limit)
}
