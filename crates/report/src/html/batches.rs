//! The report on two batches.

use loopscope_analysis::CostBasis;
use loopscope_analysis::lab::Interval;
use loopscope_trace::format_dollars;
use maud::{Markup, html};

use super::figures::{known, percent};
use crate::charts::Rates;
use crate::{BatchComparison, Chart, PairedFigure, Report, TaskChange, TaskSide};

impl Report {
    pub fn of_batches(batches: &BatchComparison) -> Self {
        let (a, b) = (&batches.a, &batches.b);
        let cost_title = match batches.cost_basis {
            CostBasis::Recorded | CostBasis::Unknown => "Cost per run".into(),
            basis => format!("Cost per run ({basis})"),
        };
        let share = |share| percent(Some(share));
        let mut rows = Vec::from_iter(batches.success_rate.map(|rate| ("Success", rate)));
        rows.extend(batches.patterns.iter().map(|it| (it.title.as_str(), it.rate)));
        let above_chart = html! {
            p { strong { (batches.summary) } }
            p.muted { "A is " (a.name) ", with " (a.runs) " runs. B is " (b.name) ", with " (b.runs) "." }
            @for note in &batches.notes { p.muted { (note) } }
            table {
                tr { th {} th { "A" } th { "B" } th { "B less A" } th {} }
                @for (number, (title, rate)) in (1..).zip(&rows) { (row(&format!("{number}. {title}"), Some(*rate), share)) }
                (row(&cost_title, batches.cost_usd, format_dollars))
                (row("Rounds per run", batches.rounds, |rounds| format!("{rounds:.1}")))
            }
            p.muted { "Figures are means over the paired tasks, and ranges are 95% intervals. Of the patterns, only those that came or went are listed." }
        };
        let successes =
            |side: &TaskSide| format!("{} of {}", side.succeeded, side.succeeded + side.failed);
        let below_chart = html! {
            @for (change, title) in [(TaskChange::Lost, "Tasks lost"), (TaskChange::Gained, "Tasks gained")] {
                @let tasks = Vec::from_iter(batches.tasks.iter().filter(|it| it.change == change));
                @if !tasks.is_empty() {
                    h2 { (title) }
                    table {
                        tr { th { "Task" } th { "Successes in A" } th { "Successes in B" } }
                        @for it in tasks { tr { td { (it.task) } td { (successes(&it.a)) } td { (successes(&it.b)) } } }
                    }
                }
            }
            (super::costs::table(&[("A", &a.costs), ("B", &b.costs)]))
        };
        let series = |side: fn(&PairedFigure) -> f64| {
            rows.iter().map(|(_, rate)| Some(Interval::of_share(side(rate), rate.tasks))).collect()
        };
        let chart = Chart::of_rates(Rates {
            title: "The share of runs in each batch",
            axis: "The row's number in the table",
            series: vec![("A", series(|it| it.a)), ("B", series(|it| it.b))],
        });
        Self { title: format!("{} against {}", b.name, a.name), above_chart, below_chart, chart }
    }
}

fn row(title: &str, figure: Option<PairedFigure>, show: impl Fn(f64) -> String) -> Markup {
    let signed =
        |amount: f64| format!("{}{}", if amount < 0.0 { "−" } else { "+" }, show(amount.abs()));
    let range =
        |it: Interval| format!("{} ({} to {})", signed(it.value), signed(it.low), signed(it.high));
    html! {
        tr {
            td { (title) }
            td.amount { (known(figure.map(|it| show(it.a)))) }
            td.amount { (known(figure.map(|it| show(it.b)))) }
            td.amount { (known(figure.and_then(|it| it.difference).map(range))) }
            td.amount { @match figure { Some(it) if it.is_clear => { strong { "clear" } }, Some(_) => "could be chance", None => "" } }
        }
    }
}
