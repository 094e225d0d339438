//! Cohorts, reports and exports: the forms in which runs are shared with others.

mod export;
mod user_data;

use std::sync::Arc;

use loopscope_analysis::CostSplit;
use loopscope_report::{Cohort, GroupBy, Report, ReportError, Run, RunFacts, cohorts};
use loopscope_store::Store;
use loopscope_trace::Redactor;
use serde::Deserialize;
use ts_rs::TS;

pub use self::export::{ExportFormat, ExportRequest, ExportTable, Exported};
pub(crate) use self::user_data::adopt_user_data;
use crate::diagnosis::Diagnoser;
use crate::keys::Keys;
use crate::lab::SweepReport;
use crate::patterns::PatternFinder;
use crate::runs::{LoadedRun, RunChoice, RunList, RunReader, Summaries};
use crate::{Error, Result, Summary};

/// More lines than this cannot be told apart by colour.
const MOST_COMPARED: usize = 6;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum ReportFormat {
    #[default]
    Html,
    /// The report's chart alone.
    Svg,
    Png,
}

#[derive(Clone, Debug, Deserialize, TS)]
pub struct ReportRequest {
    pub runs: Vec<String>,
    #[serde(default)]
    #[ts(as = "Option<_>", optional)]
    pub format: ReportFormat,
    /// Left out, secrets are hidden. `true` hides e-mail addresses too, and `false` hides nothing.
    #[ts(optional)]
    pub redact: Option<bool>,
}

impl ReportFormat {
    pub(crate) fn render(self, report: &Report) -> Result<Vec<u8>> {
        Ok(match self {
            Self::Html => report.html()?.into_bytes(),
            Self::Svg => report.chart.svg()?.into_bytes(),
            Self::Png => report.chart.png()?,
        })
    }
}

/// Writes runs out as tables, reports and traces.
#[derive(Clone)]
pub struct Sharing {
    pub(crate) store: Store,
    pub(crate) keys: Keys,
    pub(crate) reader: RunReader,
    pub(crate) summaries: Summaries,
}

impl Sharing {
    pub async fn cohorts(&self, runs: &RunChoice, by: GroupBy) -> Result<Vec<Cohort>> {
        let mut runs = RunList::new(&self.summaries).chosen(runs).await?;
        Summary::drop_warm_ups(&mut runs);
        let runs: Vec<_> = runs.into_iter().map(facts).collect();
        Ok(tokio::task::spawn_blocking(move || cohorts(&runs, by)).await??)
    }

    /// The report on one run, or the comparison of several.
    pub async fn report(&self, request: &ReportRequest) -> Result<Vec<u8>> {
        let (ids, format) = (request.runs.as_slice(), request.format);
        if !(1..=MOST_COMPARED).contains(&ids.len()) {
            let message = format!("a report is on 1 to {MOST_COMPARED} runs, not {}", ids.len());
            return Err(Error::usage(message).hint("For many runs, give their batch."));
        }
        let (redacted, mut shared) = (self.redacted(request.redact).await?, Vec::new());
        for summary in self.summaries.get_many(ids).await? {
            shared.push(redacted.shared(summary).await?);
        }
        let (mut findings, mut comparison, mut costs) = (Vec::new(), None, CostSplit::default());
        if let [id] = ids {
            findings = Diagnoser::new(&redacted.reader).diagnose(id).await?.findings;
            costs = self.finder().costs(&RunChoice::of(ids.to_vec())).await?;
        } else {
            let loaded: Vec<_> = shared.iter().map(|run| run.loaded.clone()).collect();
            comparison =
                Some(crate::views::compare::comparison_of(&redacted.reader, &loaded).await?);
        }
        let draw = move || {
            let runs: Vec<_> = shared.iter().map(SharedRun::run).collect();
            format.render(&match &comparison {
                None => Report::of_run(runs[0], &findings, &costs),
                Some(comparison) => Report::of_comparison(&runs, comparison),
            })
        };
        tokio::task::spawn_blocking(draw).await?
    }

    fn finder(&self) -> PatternFinder {
        PatternFinder::new(&RunList::new(&self.summaries), self.keys.clone())
    }

    async fn redacted(&self, redact: Option<bool>) -> Result<Self> {
        Ok(Self { reader: self.reader.redacted(&self.keys, redact).await?, ..self.clone() })
    }

    async fn shared(&self, summary: Summary) -> Result<SharedRun> {
        let loaded = self.reader.load_uncached(&summary.id).await?;
        let Some(redaction) = loaded.redaction.clone() else {
            return Ok(SharedRun { loaded, facts: facts(summary) });
        };
        let (summaries, run) = (self.summaries.clone(), loaded.clone());
        let hidden = tokio::task::spawn_blocking(move || summaries.of_loaded(&run)).await?;
        let id = redaction.text(&hidden.id).into_owned();
        Ok(SharedRun { loaded, facts: facts(Summary { id, ..hidden }) })
    }
}

impl SweepReport {
    /// The sweep as a report, or as its chart alone.
    pub fn render(&self, format: ReportFormat) -> Result<Vec<u8>> {
        // Tags are the only text of the traces that a sweep has.
        let (mut sweep, redaction) = (self.sweep.clone(), Redactor::default().redaction());
        sweep.by_tag.iter_mut().for_each(|group| redaction.string(&mut group.tag));
        format.render(&Report::of_sweep(&sweep, &self.caveats))
    }
}

struct SharedRun {
    loaded: Arc<LoadedRun>,
    facts: RunFacts,
}

impl SharedRun {
    fn run(&self) -> Run<'_> {
        let Self { loaded, facts } = self;
        Run { facts, header: loaded.header(), events: loaded.events(), analysis: &loaded.analysis }
    }
}

pub(crate) fn facts(run: Summary) -> RunFacts {
    RunFacts {
        standing: run.standing(),
        id: run.id,
        name: run.name,
        format: run.format,
        source: run.source,
        batches: run.batches,
        task: run.task,
        status: run.status,
        outcome_basis: run.outcome_basis,
        reason: run.reason,
        time: run.time,
        rounds: run.rounds,
        agents: run.agents,
        models: run.models,
        tags: run.tags,
        brakes: run.brakes,
        findings: run.findings,
        note: run.note,
        parent: run.parent.map(|parent| (parent.run, parent.at)),
        totals: run.totals,
        cost_since_progress_usd: run.cost_since_progress_usd,
    }
}

impl From<ReportError> for Error {
    fn from(error: ReportError) -> Self {
        Self::failed(error)
    }
}
