use std::path::PathBuf;

use loopscope_studio::{
    Error, OwnQuestion, Pattern, PatternReport, PatternRequest, Result, Studio,
};

use super::provenance::judging::{Judging, Scope, price};
use crate::destination::{Destination, format_of, protect_inputs};
use crate::options::{ReadingOptions, Selection};
use crate::output::Output;
use crate::redacting::Redacting;
use crate::show;

const EXAMPLES_SHOWN: usize = 2;

/// Show what goes wrong across many runs, and whether it goes with failure
///
/// Without runs or filters, all runs are meant. Forks are left out unless they are named.
#[derive(clap::Args)]
pub struct Args {
    /// The most patterns to list; --json has all
    #[arg(long, value_name = "N", default_value_t = 20)]
    limit: usize,
    /// How many of the first patterns have their examples, their signature and what to try
    #[arg(long, value_name = "N", default_value_t = 3)]
    details: usize,
    /// Also write this report: FILE.html, or the chart alone as .svg or .png
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    #[command(flatten)]
    redacting: Redacting,
    /// A question with the answer yes or no, which --judge is asked about each run
    #[arg(long, value_name = "QUESTION", requires = "judge")]
    ask: Option<String>,
    #[command(flatten)]
    judging: Judging,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    reading: ReadingOptions,
}

impl Args {
    pub async fn run(self, studio: &Studio, output: &Output) -> Result<()> {
        let studio = self.reading.of(studio);
        let ask = match (self.ask.clone(), self.judging.preview()?) {
            (Some(question), Some(judge)) => Some(OwnQuestion { question, judge }),
            (None, Some(_)) => {
                return Err(Error::usage("--judge needs a question").hint("Give one with --ask."));
            }
            (_, None) => None,
        };
        let choice = self.selection.choice_or_all(&studio).await?;
        if let Some(path) = &self.report {
            protect_inputs(
                &studio,
                path,
                &self.selection.runs,
                &super::chosen_ids(&studio, &choice).await?,
            )
            .await?;
        }
        let (request, finder) = (PatternRequest { choice, ask }, studio.patterns());
        let bar = output.progress("{spinner} reading the runs");
        let mut report = finder.patterns(&request).await?;
        bar.finish_and_clear();
        if let Some(judge) =
            self.judging.agree(output, report.judge.as_ref(), Scope::ManyRuns).await?
        {
            let _bar = output.progress("{spinner} asking; Ctrl-C keeps the answers so far");
            let ask = self.ask.clone().map(|question| OwnQuestion { question, judge });
            report = finder.patterns(&PatternRequest { ask, ..request.clone() }).await?;
        }
        if let Some(path) = &self.report {
            let shared = finder.redacted(self.redacting.choice()).await?.patterns(&request).await?;
            Destination::save(path, &shared.render(format_of(path).unwrap_or_default())?)?;
        }
        output.answer(&report, |report| text(report, &self))
    }
}

fn text(PatternReport { found, judge }: &PatternReport, args: &Args) -> String {
    let (limit, selection) = (args.limit, &args.selection);
    let numbered = || (1..).zip(&found.patterns);
    let has_rates = found.failed > 0 || found.succeeded > 0;
    let row = |(number, pattern): (usize, &Pattern)| {
        let label = if pattern.opinion.is_some() { "Model's opinion: " } else { "" };
        let mut row = vec![
            number.to_string(),
            format!("{label}{}", show::line(&pattern.title, 72)),
            pattern.runs.to_string(),
        ];
        let rates = [pattern.rate_in_failed, pattern.rate_in_succeeded]
            .map(|it| show::interval(it, show::percent));
        row.extend(rates.into_iter().filter(|_| has_rates));
        row.push(show::cost(pattern.cost_usd, pattern.cost_basis));
        row.extend(has_rates.then(|| pattern.verdict.to_owned()));
        row
    };
    let (in_failed, in_succeeded) =
        (format!("IN {} FAILED", found.failed), format!("IN {} SUCCEEDED", found.succeeded));
    let headings: &[&str] = match has_rates {
        true => &[">", "PATTERN", ">RUNS", &in_failed, &in_succeeded, "COST", "EVIDENCE"],
        false => &[">", "PATTERN", ">RUNS", "COST"],
    };
    let is_listed = |most: usize| {
        move |(number, it): &(usize, &Pattern)| *number <= most || it.opinion.is_some()
    };
    let mut parts = vec![found.summary.clone()];
    parts.push(match found.patterns.len() {
        0 => "No pattern: no rule matched these runs, and no tool error recurs.".into(),
        count => {
            let ranges = if has_rates { "Ranges are 95% intervals. " } else { "" };
            let more = if count > limit {
                format!(" --limit {count} lists all patterns.")
            } else {
                String::new()
            };
            let table = show::table(headings, numbered().filter(is_listed(limit)).map(row));
            format!("{table}\n{ranges}Patterns overlap, so their costs do not add up.{more}")
        }
    });
    parts.extend(
        numbered().filter(is_listed(args.details.min(limit))).map(|it| details(it, selection)),
    );
    parts.push(super::costs::text(&found.costs));
    let mut notes = found.notes.clone();
    let reasons = found.failure_reasons.iter().map(|it| format!("{} ({})", it.reason, it.runs));
    notes.extend(
        reasons
            .reduce(|all, next| format!("{all}; {next}"))
            .map(|all| format!("How the failures ended: {all}.")),
    );
    if let Some(judge) = judge {
        let cost = judge
            .cost_usd
            .map(|usd| format!(" for {}", show::dollars(Some(usd))))
            .unwrap_or_default();
        notes.push(format!(
            "{} {}{cost}; {}.",
            judge.label,
            show::count(judge.calls as usize, "call"),
            show::count(judge.reused as usize, "stored answer")
        ));
        notes.extend(
            (judge.unasked.questions > 0).then(|| format!("Not asked: {}.", price(judge.unasked))),
        );
    }
    parts.push(notes.join("\n"));
    parts.join("\n\n")
}

fn details((number, pattern): (usize, &Pattern), selection: &Selection) -> String {
    let mut lines = vec![format!("{number}. {}", show::line(&pattern.title, 120))];
    lines.extend(pattern.examples.iter().take(EXAMPLES_SHOWN).map(|it| {
        format!("{}, round {}: {}", show::line(&it.run, 40), it.round, show::line(&it.message, 260))
    }));
    lines.push(format!("Try:  {}", pattern.advice));
    if pattern.opinion.is_none() {
        let (signature, chosen) = (show::quoted(&pattern.signature), selection.as_arguments());
        if selection.runs.is_empty() && !chosen.contains(" --with-pattern ") {
            lines.push(format!("Runs: loopscope runs{chosen} --with-pattern {signature}"));
        }
        lines.push(format!(
            "Test: loopscope experiment start{chosen} --pattern {signature} --arm 'add_prompt=\"…\"'"
        ));
    }
    lines.join("\n   ")
}
