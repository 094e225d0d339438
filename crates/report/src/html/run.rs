//! The report on one run: the answer first, then the evidence.

use loopscope_analysis::{CostSplit, Finding, round_text};
use loopscope_trace::Origin;
use maud::{Markup, html};

use super::figures::{cost, four_metrics, passage, status};
use crate::{Chart, Report, Run};

/// A longer run shows only its first and last rounds.
const MOST_ROUNDS: usize = 300;

impl Report {
    pub fn of_run(run: Run<'_>, findings: &[Finding], costs: &CostSplit) -> Self {
        let facts = run.facts;
        let above_chart = html! {
            p {
                (status(facts)) " · " (facts.rounds) " rounds · " (facts.totals.model_calls) " model calls · "
                (facts.totals.tool_calls) " tool calls · " (cost(facts.totals.cost_usd, facts.totals.cost_basis))
                br;
                span.muted {
                    (passage(&facts.id)) " · " (passage(&[&facts.agents[..], &facts.models].concat().join(", ")))
                    @if let Some((parent, at)) = &facts.parent {
                        " · forked from " (passage(parent)) " at round " (at) ", whose spend is not counted"
                    }
                    @if let Some(reason) = &facts.reason { br; "Ended: " (passage(reason)) }
                }
            }
            @if let Some(note) = &facts.note { div.text { (passage(note)) } }
            @for finding in findings { (finding_card(finding)) }
            @if findings.is_empty() { p.muted { "No findings: no rule matched this run." } }
        };
        let below_chart = html! {
            @if let Some(task) = &run.header.task { h2 { "Task" } div.text { (passage(task)) } }
            @if costs.tokens.is_some() || costs.cost_usd.is_some() { (super::costs::table(&[("Cost", costs)])) }
            h2 { "Rounds" }
            (rounds(run, findings.first().map(|finding| finding.round)))
        };
        Self {
            title: passage(&facts.name),
            above_chart,
            below_chart,
            chart: Chart::of_rounds(&[run]),
        }
    }
}

fn finding_card(finding: &Finding) -> Markup {
    html! {
        div.finding.(finding.severity) {
            p { strong { (finding.title) } " " small { (finding.severity) ", round " (finding.round) } }
            p { (passage(&finding.message)) }
            @for symptom in &finding.also { p.muted { "Also: " (passage(&symptom.message)) } }
            p.muted {
                @if finding.cost_usd.is_some() { "It cost " (cost(finding.cost_usd, finding.cost_basis)) ". " }
                (finding.remedy.advice)
            }
        }
    }
}

fn rounds(run: Run<'_>, opened: Option<u32>) -> Markup {
    let all = run.analysis.rounds();
    let left_out = all.len().saturating_sub(MOST_ROUNDS);
    let is_given = |at: usize| at < MOST_ROUNDS / 2 || at >= MOST_ROUNDS / 2 + left_out;
    let has =
        |round, origin| run.analysis.events_in(round).any(|it| run.events[it].origin == origin);
    html! {
        @for (at, round) in all.iter().enumerate() {
            @if left_out > 0 && at == MOST_ROUNDS / 2 { p.muted { (left_out) " rounds are left out here." } }
            @if is_given(at) || opened == Some(round.round) {
                details open[opened == Some(round.round)] {
                    summary {
                        strong { (round.round) } " " span.muted { (four_metrics(round)) }
                        @for origin in [Origin::Live, Origin::Replayed, Origin::Simulated] {
                            @if has(round.round, origin) { " · " (origin) }
                        }
                    }
                    div.text { (passage(&round_text(run.analysis, run.events, round.round))) }
                }
            }
        }
    }
}
