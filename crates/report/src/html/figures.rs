//! The parts that reports share.

use loopscope_analysis::lab::Interval;
use loopscope_analysis::{CostBasis, RoundMetrics};
use loopscope_trace::{OutcomeBasis, first_chars, format_dollars};
use maud::{Markup, html};

use crate::RunFacts;

const UNKNOWN: &str = "–";
const LONGEST_PASSAGE: usize = 4000;

pub(super) fn known(value: Option<impl ToString>) -> String {
    value.map_or_else(|| UNKNOWN.into(), |value| value.to_string())
}

pub(super) fn percent(share: Option<f64>) -> String {
    known(share.map(|share| format!("{:.0}%", share * 100.0)))
}

pub(super) fn percent_range(interval: Option<Interval>) -> String {
    known(interval.map(|it| {
        let [value, low, high] = [it.value, it.low, it.high].map(Some).map(percent);
        format!("{value} ({low} to {high})")
    }))
}

pub(super) fn cost(usd: Option<f64>, basis: CostBasis) -> Markup {
    html! {
        span.amount {
            (known(usd.map(format_dollars)))
            @if usd.is_some() && basis != CostBasis::Recorded { " " small { (basis) } }
        }
    }
}

pub(super) fn status(run: &RunFacts) -> Markup {
    html! {
        (run.status.to_string().replace('_', " "))
        @if run.outcome_basis != OutcomeBasis::Unknown { " " small { (run.outcome_basis) } }
    }
}

pub(super) fn four_metrics(round: &RoundMetrics) -> Markup {
    html! {
        "change " (percent(round.state_change_rate)) " · overlap " (percent(round.message_overlap))
        " · escalations " (known(round.escalations)) " · " (cost(round.totals.cost_usd, round.totals.cost_basis))
    }
}

pub(super) fn passage(text: &str) -> String {
    let start = first_chars(text, LONGEST_PASSAGE);
    match text[start.len()..].chars().count() {
        0 => text.into(),
        rest => format!("{start}… [{rest} more characters]"),
    }
}
