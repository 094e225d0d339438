//! The report on a sweep of brakes.

use loopscope_analysis::lab::{Recommendation, Sweep, SweptConfig};
use maud::{Markup, html};

use super::figures::{cost, percent, percent_range};
use crate::{Chart, Report};

impl Report {
    /// `caveats` are the limits of the result, as sentences.
    pub fn of_sweep(sweep: &Sweep, caveats: &[String]) -> Self {
        let runs = &sweep.population;
        let above_chart = html! {
            p {
                (sweep.configs.len()) " configurations over " (runs.runs) " recorded runs, which cost "
                (cost(runs.cost_usd, runs.cost_basis)) ". No model was called."
                br;
                span.muted {
                    (runs.successes) " succeeded and " (runs.failures) " failed. Counted apart: "
                    (runs.claimed_successes) " with only the agent's word for its success, and "
                    (runs.unknown) " with no known outcome."
                }
            }
            (recommendation("Recommended", &sweep.recommended))
            @for group in &sweep.by_tag { (recommendation(&format!("For {}", group.tag), &group.recommended)) }
            @for caveat in caveats { p.muted { (caveat) } }
        };
        let below_chart = html! {
            h2 { "The frontier" }
            (table(sweep.configs.iter().filter(|config| config.on_frontier).collect(), sweep.population.successes))
            @if sweep.configs.iter().any(|config| config.preset.is_some()) {
                h2 { "Presets" }
                (table(sweep.configs.iter().filter(|config| config.preset.is_some()).collect(), sweep.population.successes))
            }
        };
        Self {
            title: "A sweep of brakes".into(),
            above_chart,
            below_chart,
            chart: Chart::of_sweep(sweep),
        }
    }
}

fn recommendation(title: &str, recommended: &Recommendation) -> Markup {
    html! {
        div.finding {
            p { strong { (title) } " " code { (recommended.brakes) } }
            p { (recommended.message) }
            @if let Some(held_out) = &recommended.held_out {
                p.muted {
                    "On runs that it was not chosen on: " (held_out.score.saved_share_of) " saved "
                    (percent_range(held_out.saved_share)) ", successes lost " (percent_range(held_out.loss_share)) "."
                }
            }
        }
    }
}

fn table(mut configs: Vec<&SweptConfig>, successes: usize) -> Markup {
    configs.sort_by_key(|config| config.score.successes_lost);
    html! {
        table {
            tr { th { "Brakes" } th { "Stopped" } th { "Lost" } th { "Share saved" } th { "Saved" } th { "Worst run" } }
            @for SweptConfig { brakes, preset, score, untested, .. } in configs {
                tr {
                    td { @if let Some(preset) = preset { strong { (preset) } " " } code { (brakes) }
                        @if !untested.is_empty() { " " small { "untested: " (untested.join(", ")) } } }
                    td { (score.stopped) }
                    td { @if successes > 0 { (score.successes_lost) } @else { "unknown" } }
                    td { (percent(score.saved_share)) }
                    td { (cost(score.saved_usd, score.cost_basis)) }
                    td { (cost(score.worst_run_usd, score.cost_basis)) }
                }
            }
        }
    }
}
