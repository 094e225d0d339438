//! The parts that reports share.

use loopscope_analysis::{CostBasis, RoundMetrics};
use loopscope_trace::OutcomeBasis;
use maud::{Markup, html};

use crate::{RunFacts, word};

const UNKNOWN: &str = "–";
const LONGEST_PASSAGE: usize = 4000;

pub(super) fn known(value: Option<impl ToString>) -> String {
    value.map_or_else(|| UNKNOWN.into(), |value| value.to_string())
}

pub(super) fn percent(share: Option<f64>) -> String {
    known(share.map(|share| format!("{:.0}%", share * 100.0)))
}

fn dollars(usd: f64) -> String {
    match usd {
        0.0 => "$0".into(),
        ..0.0001 => "<$0.0001".into(),
        ..1.0 => format!("${usd:.4}"),
        _ => format!("${usd:.2}"),
    }
}

pub(super) fn cost(usd: Option<f64>, basis: CostBasis) -> Markup {
    html! {
        span.amount {
            (known(usd.map(dollars)))
            @if usd.is_some() && basis != CostBasis::Recorded { " " small { (word(basis)) } }
        }
    }
}

pub(super) fn status(run: &RunFacts) -> Markup {
    html! {
        (run.status.replace('_', " "))
        @if run.outcome_basis != OutcomeBasis::Unknown { " " small { (word(run.outcome_basis)) } }
    }
}

pub(super) fn four_metrics(round: &RoundMetrics) -> Markup {
    html! {
        "change " (percent(round.state_change_rate)) " · overlap " (percent(round.message_overlap))
        " · escalations " (known(round.escalations)) " · " (cost(round.totals.cost_usd, round.totals.cost_basis))
    }
}

pub(super) fn passage(text: &str) -> String {
    match text.char_indices().nth(LONGEST_PASSAGE) {
        Some((end, _)) => {
            format!("{}… [{} more characters]", &text[..end], text[end..].chars().count())
        }
        None => text.into(),
    }
}
