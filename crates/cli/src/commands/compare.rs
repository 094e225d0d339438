mod actions;
pub mod batches;

use std::path::PathBuf;

use loopscope_studio::{
    DiffKind, Error, Result, RoundMetrics, RoundText, RunChoice, RunComparison, Studio,
    TableFormat, task_table,
};

use crate::destination::{Destination, protect_inputs};
use crate::options::{Filter, ReadingOptions};
use crate::output::Output;
use crate::redacting::Redacting;
use crate::show;

const LONGEST_DIFF: usize = 1500;

/// Compare runs and show where they part, or compare two batches task by task
///
/// One run is put beside a successful trial of its task. For batches, give --batch A --batch B, or
/// two tags; the verdict is on B.
#[derive(clap::Args)]
pub struct Args {
    /// Runs, each as an id, the beginning of one, a name or a trace file
    #[arg(value_name = "RUN", required_unless_present_any = ["batches", "tags"], conflicts_with = "Filter")]
    runs: Vec<String>,
    /// Also write the tasks of two batches as a table: FILE.parquet or FILE.csv
    #[arg(long, value_name = "FILE", conflicts_with = "runs")]
    tasks: Option<PathBuf>,
    #[command(flatten)]
    redacting: Redacting,
    #[command(flatten)]
    filter: Filter,
    #[command(flatten)]
    reading: ReadingOptions,
}

impl Args {
    pub async fn run(self, studio: &Studio, output: &Output) -> Result<()> {
        let studio = self.reading.of(studio);
        if self.runs.is_empty() {
            return self.compare_batches(&studio, output).await;
        }
        let mut ids = studio.resolver().resolve_all(&self.runs).await?;
        if let [id] = ids.as_slice() {
            let alone = || {
                Error::usage("a comparison needs at least two runs")
                    .hint("Name another. A run is compared alone only if it did not succeed, and another trial of its task did.")
            };
            ids.push(studio.list().passing_trial(id).await?.ok_or_else(alone)?.id);
        }
        let compared = studio.views().compare(&ids).await?;
        let divergence = match compared.comparison.diverges_at {
            Some(round) => studio.views().compare_round(&ids, round).await?,
            None => Vec::new(),
        };
        output.answer(&compared, |compared| text(compared, &divergence))
    }

    async fn compare_batches(&self, studio: &Studio, output: &Output) -> Result<()> {
        let pair = batches::pair(self.filter.to_filter()).ok_or_else(|| {
            Error::usage("a comparison of batches needs two")
                .hint("Give --batch A --batch B, or two tags.")
        })?;
        if let Some(path) = &self.tasks {
            protect_inputs(
                studio,
                path,
                &[],
                &super::chosen_ids(studio, &RunChoice::default()).await?,
            )
            .await?;
            let is_csv = path.extension().is_some_and(|it| it.eq_ignore_ascii_case("csv"));
            let shared =
                studio.patterns().redacted(self.redacting.choice()).await?.compare(&pair).await?;
            Destination::save(
                path,
                &task_table(&shared, if is_csv { TableFormat::Csv } else { TableFormat::Parquet })?,
            )?;
        }
        output.answer(&studio.patterns().compare(&pair).await?, batches::text)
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
    if let Some(aligned) = comparison.actions.as_ref().filter(|it| it.parting().is_some()) {
        parts.push(actions::text(aligned, &names));
        return parts.join("\n\n");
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
