use loopscope_studio::lab::{RunWhatIf, WhatIfReport, WhatIfRequest};
use loopscope_studio::{Result, Studio};

use crate::options::{BrakeOptions, ReadingOptions, Selection};
use crate::output::Output;
use crate::show;

/// Show where brakes would have stopped recorded runs, and what that would have saved
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    brakes: BrakeOptions,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    reading: ReadingOptions,
}

impl Args {
    pub async fn run(self, studio: &Studio, output: &Output) -> Result<()> {
        let studio = self.reading.of(studio);
        let runs = self.selection.choice(&studio).await?;
        let request = WhatIfRequest { runs, brakes: self.brakes.choice() };
        output.answer(&studio.lab().what_if(&request).await?, text)
    }
}

fn text(report: &WhatIfReport) -> String {
    let score = &report.score;
    let stopped = report.runs.iter().filter(|run| run.result.stop_round.is_some());
    let headings = ["ID", "NAME", "OUTCOME", ">ROUNDS", ">STOPS AFTER", "BRAKE", "SAVED", ""];
    let mut lines = Vec::new();
    if score.stopped > 0 {
        lines.push(show::table(&headings, stopped.map(row)) + "\n");
    }
    if score.stopped == 0 && score.unjudged_runs == report.runs.len().max(1) {
        return report.caveats.iter().take(5).cloned().collect::<Vec<_>>().join("\n");
    }
    lines.push(format!(
        "Stops {} of {} and loses {}.",
        score.stopped,
        show::count(report.runs.len(), "run"),
        show::count(score.successes_lost, "success"),
    ));
    if score.claimed_successes_lost + score.unknown_stopped > 0 {
        lines.push(format!(
            "Counted apart: {} with only the agent's word for its success, {} with no known outcome.",
            score.claimed_successes_lost, score.unknown_stopped
        ));
    }
    let share = format!("{} of the {}", show::percent(score.saved_share), score.saved_share_of);
    lines.push(match score.saved_usd {
        Some(_) => format!("Saves {} ({share}).", show::cost(score.saved_usd, score.cost_basis)),
        None => {
            format!("Saves {share}, recorded or estimated. No cost is known; see --assume-model.")
        }
    });
    lines.extend(report.caveats.iter().take(5).cloned());
    lines.join("\n")
}

fn row(run: &RunWhatIf) -> Vec<String> {
    vec![
        show::line(&run.id, usize::MAX),
        show::line(&run.name, 40),
        show::judged_status(run.status, run.outcome_basis),
        run.rounds.to_string(),
        show::known(run.result.stop_round),
        show::known(run.result.brake.map(|brake| brake.key())),
        show::cost(run.result.saved_usd, run.result.cost_basis),
        if run.result.success_lost { "lost" } else { "" }.into(),
    ]
}
