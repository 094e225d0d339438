use loopscope_studio::{DiffKind, Result, RoundMetrics, RoundText, RunComparison, Studio};

use crate::options::ReadingOptions;
use crate::output::Output;
use crate::show;

const LONGEST_DIFF: usize = 1500;

/// Compare runs round by round, and show where they part
#[derive(clap::Args)]
pub struct Args {
    /// Two or more runs, each as an id, the beginning of one, or a trace file
    #[arg(value_name = "RUN", required = true)]
    runs: Vec<String>,
    #[command(flatten)]
    reading: ReadingOptions,
}

impl Args {
    pub async fn run(self, studio: &Studio, output: &Output) -> Result<()> {
        let studio = self.reading.of(studio);
        let ids = studio.resolver().resolve_all(&self.runs).await?;
        let compared = studio.views().compare(&ids).await?;
        let divergence = match compared.comparison.diverges_at {
            Some(round) => studio.views().compare_round(&ids, round).await?,
            None => Vec::new(),
        };
        output.answer(&compared, |compared| text(compared, &divergence))
    }
}

fn text(
    RunComparison { runs, comparison, .. }: &RunComparison,
    divergence: &[RoundText],
) -> String {
    let names: Vec<_> = runs.iter().map(|run| show::line(&run.id, 24)).collect();
    let headings =
        |first| std::iter::once(first).chain(names.iter().map(String::as_str)).collect::<Vec<_>>();
    let mut parts = vec![show::summaries(runs)];
    if !comparison.differences.is_empty() {
        let rows = comparison.differences.iter().map(|it| {
            let values = it
                .values
                .iter()
                .map(|value| show::known(value.as_ref().map(|it| show::line(it, 40))));
            std::iter::once(show::line(&format!("{} {}", it.kind, it.subject), 40))
                .chain(values)
                .collect()
        });
        parts.push(show::table(&headings("DIFFERS IN"), rows));
    }
    let rows = comparison.rounds.iter().map(|round| {
        let number = format!("{} {}", round.round, if round.same { "=" } else { "≠" });
        std::iter::once(number).chain(round.runs.iter().map(cell)).collect()
    });
    parts.push(format!(
        "Change, overlap, escalations and cost:\n{}",
        show::table(&headings(">ROUND"), rows)
    ));
    let spoilt = comparison.spoilt_replies.iter().zip(&names).flat_map(|(replies, name)| {
        replies.iter().map(move |it| {
            let place = format!("{} {}", if it.is_unfinished { "after" } else { "in" }, it.round);
            vec![name.clone(), place, it.kind.to_string(), show::line(&it.reason, 80)]
        })
    });
    if comparison.spoilt_replies.iter().any(|replies| !replies.is_empty()) {
        parts.push(show::table(&["RUN", ">ROUND", "REPLY", "WHY"], spoilt));
    }
    parts.push(match comparison.diverges_at {
        Some(round) => {
            format!("The runs part in round {round}. [-Only the first-] {{+only the other+}}:")
        }
        None => "The runs say and do the same throughout.".into(),
    });
    parts.extend(
        divergence
            .iter()
            .zip(&names)
            .skip(1)
            .map(|(round, name)| format!("{name}: {}", marked(round))),
    );
    parts.join("\n\n")
}

fn cell(round: &Option<RoundMetrics>) -> String {
    let Some(round) = round else { return String::new() };
    let [change, overlap] = [round.state_change_rate, round.message_overlap].map(show::percent);
    let cost = show::cost(round.totals.cost_usd, round.totals.cost_basis);
    format!("{change:>4} {overlap:>4} {} {cost}", show::known(round.escalations))
}

fn marked(round: &RoundText) -> String {
    let spans = round.diff.iter().map(|span| match span.kind {
        DiffKind::Equal => span.text.clone(),
        DiffKind::Delete => format!("[-{}-]", span.text),
        DiffKind::Insert => format!("{{+{}+}}", span.text),
    });
    show::line(&spans.collect::<String>(), LONGEST_DIFF)
}
