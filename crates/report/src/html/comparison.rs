//! The report on several runs side by side.

use loopscope_analysis::{
    ActionRelation, AlignedActions, Comparison, DiffKind, round_text, word_diff,
};
use maud::{Markup, html};

use super::figures::{cost, known, passage, status};
use crate::charts::{SERIES, letter};
use crate::{Chart, Report, Run};

impl Report {
    pub fn of_comparison(runs: &[Run<'_>], comparison: &Comparison) -> Self {
        let above_chart = html! {
            table {
                tr { th {} th { "Run" } th { "Ended" } th { "Rounds" } th { "Model calls" } th { "Own cost" } }
                @for (position, Run { facts, .. }) in runs.iter().enumerate() {
                    tr {
                        td { (badge(position)) }
                        td {
                            (passage(&facts.name))
                            @if let Some((parent, at)) = &facts.parent { br; small { "fork of " (passage(parent)) " at " (at) } }
                        }
                        td { (status(facts)) }
                        td { (facts.rounds) }
                        td { (facts.totals.model_calls) }
                        td { (cost(facts.totals.cost_usd, facts.totals.cost_basis)) }
                    }
                }
            }
        };
        let below_chart = html! {
            @if !comparison.differences.is_empty() {
                h2 { "What differs in their set-up" }
                table {
                    tr { th {} @for position in 0..runs.len() { th { (badge(position)) } } }
                    @for difference in &comparison.differences {
                        tr {
                            th { (difference.kind.to_string()) " " (passage(&difference.subject)) }
                            @for value in &difference.values { td { (known(value.as_deref().map(passage))) } }
                        }
                    }
                }
            }
            @match (comparison.actions.as_ref().filter(|it| it.parting().is_some()), comparison.diverges_at) {
                (Some(aligned), _) => (actions(aligned)),
                (None, Some(round)) => (divergence(runs, round)),
                (None, None) => p { "The runs say and do the same throughout." },
            }
        };
        Self {
            title: format!("{} runs compared", runs.len()),
            above_chart,
            below_chart,
            chart: Chart::of_rounds(runs),
        }
    }
}

fn badge(position: usize) -> Markup {
    let plotters::style::RGBColor(red, green, blue) = SERIES[position % SERIES.len()];
    html! { strong style={ "color: rgb(" (red) "," (green) "," (blue) ")" } { (letter(position)) } }
}

fn divergence(runs: &[Run<'_>], round: u32) -> Markup {
    let said = |run: &Run<'_>| passage(&round_text(run.analysis, run.events, round));
    let texts: Vec<_> = runs.iter().map(said).collect();
    html! {
        h2 { "They part in round " (round) }
        @for (position, other) in texts.iter().enumerate().skip(1) {
            p.muted { del { "Only in " (letter(0)) } " " ins { "only in " (letter(position)) } }
            div.text {
                @for span in word_diff(&texts[0], other) {
                    @match span.kind {
                        DiffKind::Equal => (span.text),
                        DiffKind::Delete => del { (span.text) },
                        DiffKind::Insert => ins { (span.text) },
                    }
                }
            }
        }
    }
}

fn actions(aligned: &AlignedActions) -> Markup {
    html! {
        h2 { "What each did" }
        table {
            tr { th {} @for position in 0..2 { th { (badge(position)) } } }
            @for (position, pair) in aligned.pairs.iter().enumerate() {
                tr.muted[matches!(pair.relation, ActionRelation::Same | ActionRelation::Moved)] {
                    td.amount { @if aligned.first_difference == Some(position) { strong { "first difference" } } }
                    @for action in &pair.runs {
                        td { @if let Some(action) = action {
                            small { "round " (action.round) } " " (action.text)
                            @if let Some(result) = &action.result { br; small { (result) } }
                        } }
                    }
                }
                @for (name, one, other) in &pair.fields {
                    tr { td { small { (name) } } td { del { (one) } } td { ins { (other) } } }
                }
            }
        }
        @if aligned.is_cut { p.muted { "Only the first actions of these long runs are aligned." } }
    }
}
