//! What brakes would have done to recorded runs.

use loopscope_analysis::lab::Score;
use loopscope_analysis::{Brake, WhatIf};
use loopscope_trace::OutcomeBasis;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::{BrakeChoice, Lab, LabRun, population_of};
use crate::{Error, Result, RunChoice, Status};

const LOWER_BOUNDS: &str = "Some token counts are lower bounds, so the savings are too, and live \
    limits on cost and tokens would trip sooner.";

#[derive(Clone, Debug, Deserialize, TS)]
pub struct WhatIfRequest {
    #[serde(flatten)]
    pub runs: RunChoice,
    #[serde(flatten)]
    pub brakes: BrakeChoice,
}

#[derive(Clone, Debug, Serialize, TS)]
pub struct WhatIfReport {
    pub runs: Vec<RunWhatIf>,
    #[serde(flatten)]
    pub score: Score,
    /// Limits of the result that come from gaps in these runs' data.
    pub caveats: Vec<String>,
}

#[derive(Clone, Debug, Serialize, TS)]
pub struct RunWhatIf {
    pub id: String,
    pub name: String,
    pub status: Status,
    pub outcome_basis: OutcomeBasis,
    pub rounds: u32,
    #[serde(flatten)]
    pub result: WhatIf,
}

impl Lab {
    pub async fn what_if(&self, request: &WhatIfRequest) -> Result<WhatIfReport> {
        let chosen = self.presets.choose(&request.brakes).await?;
        let brakes = &chosen.brakes;
        if brakes.is_empty() {
            return Err(Error::usage("a what-if needs a brake")
                .hint("Give one, such as --brake max_rounds=20 or --preset openhands."));
        }
        let lab = self.reading_with(chosen.reading(self.reader.overrides.clone())?);
        let runs = lab.lab_runs(&request.runs).await?;
        let (cases, population) = population_of(&runs);
        let results: Vec<_> = cases.iter().map(|case| case.what_if(brakes)).collect();
        let score = Score::of(&population, cases.into_iter().zip(results.iter().copied()));
        let mut caveats = unjudged(&results);
        if runs.iter().any(|run| run.summary.parent.is_some()) {
            caveats.push("A fork's saving leaves out what it inherits from its parent.".into());
        }
        if runs.iter().any(|run| run.summary.totals.tokens_partial) {
            caveats.push(LOWER_BOUNDS.into());
        }
        caveats.extend(runs.iter().zip(&results).filter_map(cut_short));
        for run in runs.iter().filter(|run| run.summary.status == Status::Incomplete) {
            let id = &run.summary.id;
            caveats.push(format!("{id} is incomplete, so the brakes saw only a part of it."));
        }
        let describe = |(run, result): (LabRun, WhatIf)| {
            let crate::Summary { id, name, status, outcome_basis, rounds, .. } = run.summary;
            RunWhatIf { id, name, status, outcome_basis, rounds, result }
        };
        let runs = runs.into_iter().zip(results).map(describe).collect();
        Ok(WhatIfReport { runs, score, caveats })
    }
}

/// A sentence for each brake that some of these what-ifs could not judge.
fn unjudged(results: &[WhatIf]) -> Vec<String> {
    let causes = [
        (
            Brake::MaxCost,
            "the cost of some calls is not known. Add a missing price in Settings or under \
             [prices] in config.toml, or name the model (--assume-model)",
        ),
        (Brake::MaxTokens, "the tokens of some calls are not known"),
        (Brake::MaxRoundTokens, "the tokens of calls are not known"),
        (Brake::Deadline, "no times are recorded"),
    ];
    let sentence = |(brake, cause): (Brake, &str)| {
        let runs = match results.iter().filter(|it| it.unjudged == Some(brake)).count() {
            0 => return None,
            _ if results.len() == 1 => "this run".into(),
            count => format!("{count} of {} runs", results.len()),
        };
        Some(format!("{brake} could not be judged on {runs}: {cause}."))
    };
    causes.into_iter().filter_map(sentence).collect()
}

/// The caveat for a run that its own limit stopped, which cannot show what looser brakes would have
/// led to.
fn cut_short((run, result): (&LabRun, &WhatIf)) -> Option<String> {
    let was_stopped = matches!(run.summary.status, Status::BudgetExceeded | Status::Blocked);
    (was_stopped && result.stop_round.is_none() && result.unjudged.is_none()).then(|| {
        format!(
            "{} was stopped before these brakes would trip, so the recording cannot show what \
             would have followed. Fork it at round {} to find out.",
            run.summary.id, run.summary.rounds
        )
    })
}
