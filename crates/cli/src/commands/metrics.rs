use loopscope_studio::{Metrics, Result, RoundMetrics, StateBasis, Studio};
use loopscope_trace::EscalationSource;

use crate::options::ReadingOptions;
use crate::output::Output;
use crate::show;

/// Show a run's state-change rate, overlap, escalations and cost, round by round
#[derive(clap::Args)]
pub struct Args {
    /// An id, the beginning of one, a name or a trace file
    run: String,
    #[command(flatten)]
    reading: ReadingOptions,
}

impl Args {
    pub async fn run(self, studio: &Studio, output: &Output) -> Result<()> {
        let metrics = self
            .reading
            .of(studio)
            .views()
            .metrics(&studio.resolver().resolve(&self.run).await?)
            .await?;
        output.answer(&metrics, text)
    }
}

fn text(metrics: &Metrics) -> String {
    let headings = [
        ">ROUND",
        ">CHANGE",
        ">KEYS",
        ">OVERLAP",
        ">ESCALATIONS",
        ">CALLS",
        ">TOOLS",
        ">ERRORS",
        ">TOKENS",
        "COST",
    ];
    let table = show::table(&headings, metrics.rounds.iter().map(row));
    format!("{table}\n\n{}", notes(metrics).join("\n"))
}

fn row(round: &RoundMetrics) -> Vec<String> {
    let keys = round.state_changes.zip(round.keys_touched);
    vec![
        round.round.to_string(),
        show::percent(round.state_change_rate),
        show::known(keys.map(|(changed, touched)| format!("{changed}/{touched}"))),
        show::percent(round.message_overlap),
        show::known(round.escalations),
        round.totals.model_calls.to_string(),
        round.totals.tool_calls.to_string(),
        round.totals.tool_errors.to_string(),
        show::tokens(&round.totals),
        show::cost(round.totals.cost_usd, round.totals.cost_basis),
    ]
}

fn notes(metrics: &Metrics) -> Vec<String> {
    let totals = &metrics.totals;
    let cost = show::cost(totals.cost_usd, totals.cost_basis);
    let mut notes = vec![format!(
        "In all: {} tokens, cost {cost}. A dash means unknown.",
        show::tokens(totals)
    )];
    if let Some(rule) = metrics.rule {
        notes.push(format!("Rounds follow the `{rule}` rule; --rounds changes it."));
    }
    if metrics.state_basis == StateBasis::Derived {
        notes.push("State is derived from tool results and the user's messages.".into());
    }
    if !metrics.ignored_keys.is_empty() {
        notes.push(format!("Ignored keys: {}.", show::line(&metrics.ignored_keys.join(", "), 200)));
    }
    if metrics.escalation_basis == EscalationSource::Derived {
        notes.push("Escalations are derived from hand-overs, denials and interruptions.".into());
    }
    if totals.derived_tool_errors > 0 {
        notes.push("Tool errors are derived from results that begin with \"Error\".".into());
    }
    if totals.tokens_partial {
        notes.push("The source left some tokens out, so counts with ≥ are lower bounds.".into());
    }
    if totals.unpriced_calls > 0 {
        notes.push(
            "Some calls have no price. Name their model with --assume-model, or add its price, or \
             that of its service tier, to config.toml."
                .into(),
        );
    }
    notes
}
