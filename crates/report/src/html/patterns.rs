//! The report on the patterns of many runs.

use loopscope_analysis::lab::Interval;
use maud::html;

use super::figures::{cost, percent_range};
use crate::charts::{MOST_RATES, Rates};
use crate::{Chart, Pattern, Patterns, Report};

impl Report {
    pub fn of_patterns(report: &Patterns) -> Self {
        let above_chart = html! {
            p { strong { (report.summary) } }
            @for note in &report.notes { p.muted { (note) } }
            @if !report.failure_reasons.is_empty() {
                p.muted { "How the failures ended: " @for it in &report.failure_reasons { (it.reason) " (" (it.runs) "). " } }
            }
        };
        let numbered = || (1..).zip(&report.patterns);
        let below_chart = html! {
            table {
                tr { th { "No." } th { "Pattern" } th { "Runs" } th { "In failed runs" } th { "In successful runs" } th { "Cost" } th { "Evidence" } }
                @for (number, pattern) in numbered() {
                    tr {
                        td.amount { (number) }
                        td { (pattern.title) @if pattern.opinion.is_some() { " " small { "a model's opinion" } } }
                        td.amount { (pattern.runs) }
                        td.amount { (percent_range(pattern.rate_in_failed)) }
                        td.amount { (percent_range(pattern.rate_in_succeeded)) }
                        td { (cost(pattern.cost_usd, pattern.cost_basis)) }
                        td.amount { @if pattern.explains_failure { strong { (pattern.verdict) } } @else { (pattern.verdict) } }
                    }
                }
            }
            p.muted { "Ranges are 95% intervals. Patterns overlap, so their costs do not add up." }
            (super::costs::table(&[("Cost", &report.costs)]))
            h2 { "Examples, and what to try" }
            @for (number, pattern) in numbered().filter(|(number, it)| *number <= MOST_RATES || it.opinion.is_some()) {
                div.finding.high[pattern.explains_failure] {
                    p { strong { (number) ". " (pattern.title) } }
                    @if let Some(opinion) = &pattern.opinion { p.muted { (opinion) } }
                    p { (pattern.advice) }
                    @for example in pattern.examples.iter().take(2) {
                        p.muted { (example.name) ", round " (example.round) ": " (example.message) }
                    }
                }
            }
        };
        Self {
            title: format!("Patterns in {}", crate::counted(report.runs, "run")),
            above_chart,
            below_chart,
            chart: chart(report),
        }
    }
}

fn chart(report: &Patterns) -> Chart {
    let series =
        |share: &dyn Fn(&Pattern) -> Option<Interval>| report.patterns.iter().map(share).collect();
    let of_all = |pattern: &Pattern| {
        let value = pattern.runs as f64 / report.runs as f64;
        Some(Interval { value, low: value, high: value })
    };
    let series = match report.failed.min(report.succeeded) {
        0 => vec![("All runs", series(&of_all))],
        _ => vec![
            ("Failed runs", series(&|it| it.rate_in_failed)),
            ("Successful runs", series(&|it| it.rate_in_succeeded)),
        ],
    };
    Chart::of_rates(Rates {
        title: "The share of runs that have each pattern",
        axis: "The pattern's number in the table",
        series,
    })
}
