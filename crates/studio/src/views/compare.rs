//! Runs side by side.

use std::sync::Arc;

use loopscope_analysis::{Compared, Comparison, DiffSpan, compare, round_text, word_diff};
use serde::Serialize;
use ts_rs::TS;

use crate::runs::{LoadedRun, RunReader};
use crate::views::Views;
use crate::{Error, Result, Summary};

#[derive(Clone, Debug, Serialize, TS)]
pub struct RunComparison {
    pub runs: Vec<Summary>,
    #[serde(flatten)]
    pub comparison: Comparison,
}

/// What one run said and did in a round.
#[derive(Clone, Debug, Serialize, TS)]
pub struct RoundText {
    /// `None` if the run has no such round.
    pub text: Option<String>,
    /// From the first run's text to this one's.
    pub diff: Vec<DiffSpan>,
}

impl Views {
    pub async fn compare(&self, ids: &[String]) -> Result<RunComparison> {
        let runs = self.load_compared(ids).await?;
        let (comparison, summaries) =
            (comparison_of(&self.reader, &runs).await?, self.summaries.clone());
        let summarise = move || runs.iter().map(|run| summaries.of_loaded(run)).collect();
        Ok(RunComparison { runs: tokio::task::spawn_blocking(summarise).await?, comparison })
    }

    /// One round of each run, word by word against the first run's.
    pub async fn compare_round(&self, ids: &[String], round: u32) -> Result<Vec<RoundText>> {
        let runs = self.load_compared(ids).await?;
        let work = move || {
            let text = |run: &Arc<LoadedRun>| {
                let has_round = round <= run.analysis.last_round();
                has_round.then(|| round_text(&run.analysis, run.events(), round))
            };
            let first = text(&runs[0]).unwrap_or_default();
            let against_first = |text: Option<String>| RoundText {
                diff: word_diff(&first, text.as_deref().unwrap_or_default()),
                text,
            };
            runs.iter().map(text).map(against_first).collect()
        };
        Ok(tokio::task::spawn_blocking(work).await?)
    }

    async fn load_compared(&self, ids: &[String]) -> Result<Vec<Arc<LoadedRun>>> {
        if ids.len() < 2 {
            return Err(Error::usage("a comparison needs at least two runs"));
        }
        futures_util::future::try_join_all(ids.iter().map(|id| self.reader.load(id))).await
    }
}

/// Compares `runs`, which `reader` has loaded.
pub(crate) async fn comparison_of(
    reader: &RunReader,
    runs: &[Arc<LoadedRun>],
) -> Result<Comparison> {
    let mut sides = Vec::new();
    for run in runs {
        sides.push((
            run.clone(),
            reader.spec_of(run).await?,
            reader.family_of(run).await?,
            run.task(),
        ));
    }
    let work = move || {
        let compared = sides.iter().map(|(run, spec, family, task)| Compared {
            header: run.header(),
            events: run.events(),
            analysis: &run.analysis,
            spec,
            family,
            task: task.as_deref(),
        });
        compare(&compared.collect::<Vec<_>>())
    };
    Ok(tokio::task::spawn_blocking(work).await?)
}
