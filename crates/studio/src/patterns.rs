//! What goes wrong across many runs, where their money goes, and whether one batch beats another.

mod asking;
mod batches;

use loopscope_analysis::CostSplit;
use loopscope_report::{Patterns, ProfiledRun, Report};
use serde::{Deserialize, Serialize};
use tokio::task::spawn_blocking;
use ts_rs::TS;

pub use self::batches::{BatchPair, regressions, render_comparison, task_table};
use crate::keys::Keys;
use crate::runs::{RunList, Summaries};
use crate::sharing::facts;
use crate::{JudgeRequest, Opinion, ReportFormat, Result, RunChoice, Summary};

#[derive(Clone, Debug, Default, Deserialize, TS)]
#[serde(default, deny_unknown_fields)]
#[ts(optional_fields)]
pub struct PatternRequest {
    #[ts(as = "Option<RunChoice>", optional)]
    pub choice: RunChoice,
    pub ask: Option<OwnQuestion>,
}

/// A question about each run, which a model answers with yes or no.
#[derive(Clone, Debug, Deserialize, TS)]
#[serde(deny_unknown_fields)]
pub struct OwnQuestion {
    pub question: String,
    pub judge: JudgeRequest,
}

#[derive(Clone, Debug, Serialize, TS)]
pub struct PatternReport {
    #[serde(flatten)]
    pub found: Patterns,
    /// What the question cost, and what is left to ask.
    pub judge: Option<Opinion>,
}

/// Finds what many runs have in common.
#[derive(Clone)]
pub struct PatternFinder {
    /// Chooses the runs, and passes none of their text on.
    list: RunList,
    summaries: Summaries,
    keys: Keys,
}

impl PatternFinder {
    pub(crate) fn new(list: &RunList, keys: Keys) -> Self {
        Self { summaries: list.summaries.clone(), list: list.clone(), keys }
    }

    /// The same, for what is passed on to others. `redact` is as for a report.
    pub async fn redacted(&self, redact: Option<bool>) -> Result<Self> {
        let reader = self.summaries.reader.redacted(&self.keys, redact).await?;
        Ok(Self { summaries: Summaries::new(self.summaries.home.clone(), reader), ..self.clone() })
    }

    #[tracing::instrument(level = "debug", name = "find_patterns", skip_all)]
    pub async fn patterns(&self, request: &PatternRequest) -> Result<PatternReport> {
        let (runs, mut notes) = self.chosen(&request.choice).await?;
        let ids = Vec::from_iter(runs.iter().map(|run| run.id.clone()));
        let mut asked = match &request.ask {
            Some(question) => Some(self.ask(&ids, question).await?),
            None => None,
        };
        let runs = self.profiled(runs).await?;
        let answers = asked.as_mut().map(|asked| {
            notes.append(&mut asked.notes);
            asked.answers(&runs)
        });
        let runs = Vec::from_iter(runs.into_iter().map(|(_, run)| run));
        let mut found = spawn_blocking(move || Patterns::of(&runs, answers.as_ref())).await??;
        found.notes.append(&mut notes);
        Ok(PatternReport { found, judge: asked.map(|asked| asked.opinion) })
    }

    pub async fn costs(&self, choice: &RunChoice) -> Result<CostSplit> {
        let runs = self.runs_of(choice).await?;
        Ok(CostSplit::sum(runs.iter().map(|run| &run.profile.costs)))
    }

    /// The patterns of the trials among these runs.
    pub(crate) async fn patterns_among(&self, ids: &[String]) -> Result<Patterns> {
        let mut runs = self.list.chosen(&RunChoice::of(ids.to_vec())).await?;
        keep_trials(&mut runs);
        let choice = RunChoice::of(runs.into_iter().map(|run| run.id).collect());
        Ok(self.patterns(&PatternRequest { choice, ask: None }).await?.found)
    }

    /// Every chosen run, with its profile.
    pub(crate) async fn runs_of(&self, choice: &RunChoice) -> Result<Vec<ProfiledRun>> {
        let runs = self.list.chosen(choice).await?;
        if runs.is_empty() {
            return Err(self.list.none_chosen(&choice.filter.clone().unwrap_or_default()).await);
        }
        Ok(self.profiled(runs).await?.into_iter().map(|(_, run)| run).collect())
    }

    /// The runs that count as trials, and a note on each sort that was left out. A run that is
    /// named always counts.
    async fn chosen(&self, choice: &RunChoice) -> Result<(Vec<Summary>, Vec<String>)> {
        let filter = choice.filter.clone().unwrap_or_default();
        let mut runs = self.list.chosen(&RunChoice { forks: Some(true), ..choice.clone() }).await?;
        let notes = if choice.runs.is_none() { keep_trials(&mut runs) } else { Vec::new() };
        if runs.is_empty() {
            return Err(self.list.none_chosen(&filter).await);
        }
        Ok((runs, notes))
    }

    /// Each of the runs that still exists, after its stored id.
    async fn profiled(&self, mut runs: Vec<Summary>) -> Result<Vec<(String, ProfiledRun)>> {
        let redaction = self.summaries.reader.redaction.as_deref();
        if redaction.is_some() {
            let ids = Vec::from_iter(runs.iter().map(|run| run.id.clone()));
            let mut redacted = self.summaries.existing(&ids).await?;
            runs = ids.iter().filter_map(|id| redacted.remove(id)).collect();
        }
        let mut profiles = self.summaries.profiles(&Vec::from_iter(runs.iter())).await?;
        let profiled = |mut run: Summary| {
            let (id, profile) = profiles.remove_entry(&run.id)?;
            if let Some(redaction) = redaction {
                [&mut run.id, &mut run.name].into_iter().for_each(|text| redaction.string(text));
            }
            Some((id, ProfiledRun { facts: facts(run), profile }))
        };
        Ok(runs.into_iter().filter_map(profiled).collect())
    }
}

/// Leaves out the runs that would skew a rate, unless they are all there is, with a note on each sort.
fn keep_trials(runs: &mut Vec<Summary>) -> Vec<String> {
    let mut notes = Vec::new();
    let mut leave_out = |what: &str, is_left_out: fn(&Summary) -> bool| {
        let count = runs.iter().filter(|run| is_left_out(run)).count();
        if count > 0 && count < runs.len() {
            runs.retain(|run| !is_left_out(run));
            notes.push(format!("Left out as {what}: {count} of the runs."));
        }
    };
    leave_out("forks, which repeat their parents", |run| run.parent.is_some());
    leave_out("warm-ups", Summary::is_warm_up);
    notes
}

impl PatternReport {
    /// As a report, or as its chart alone.
    pub fn render(&self, format: ReportFormat) -> Result<Vec<u8>> {
        format.render(&Report::of_patterns(&self.found))
    }
}
