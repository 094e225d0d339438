//! A run in one line. Summaries are computed when first asked for, and kept in the store.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};

use futures_util::{StreamExt, TryStreamExt, stream};
use loopscope_analysis::{FindingKind, Findings, RoundMetrics, Settings, Standing, Totals};
use loopscope_store::{CachedSummary, Home, RunInfo, Store, Transaction};
use loopscope_trace::{OutcomeBasis, RunHeader, Timestamp, first_chars, json};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::{Annotations, Execution, LoadedRun, Status};
use crate::runs::RunReader;
use crate::sync::locked;
use crate::{ErrorKind, Result};

/// Raise it when summaries are computed differently, so that stored ones are computed again.
const METHOD: u32 = 6;
const SPARKLINE_POINTS: usize = 24;
const LONGEST_NAME: usize = 80;
const RUNS_AT_ONCE: usize = 2;
/// For a shorter run, computing the summary is faster than fetching it from the store.
const FEWEST_EVENTS_TO_RECALL: usize = 1000;

#[derive(Clone, Debug, Serialize, Deserialize, TS)]
pub struct Summary {
    pub id: String,
    pub name: String,
    pub format: String,
    pub status: Status,
    pub outcome_basis: OutcomeBasis,
    /// Why the run ended.
    pub reason: Option<String>,
    /// Inherited rounds included.
    pub rounds: u32,
    pub agents: Vec<String>,
    pub models: Vec<String>,
    /// What the run itself used. A fork's prefix is counted in `inherited`.
    #[serde(flatten)]
    pub totals: Totals,
    pub inherited: Option<Totals>,
    pub parent: Option<Parent>,
    /// The file or service that it came from.
    pub source: Option<String>,
    pub tags: Vec<String>,
    /// The brakes that it ran under, as `setting=value`.
    pub brakes: Vec<String>,
    pub note: Option<String>,
    /// When it began, or else when it was stored.
    pub time: Timestamp,
    /// The mean state-change rate of up to 24 stretches of rounds.
    pub sparkline: Vec<Option<f64>>,
    /// The last round that changed state, or may have. Unknown where no round has a figure.
    pub last_progress_round: Option<u32>,
    pub cost_since_progress_usd: Option<f64>,
    /// The kinds of the run's findings. Unknown if the rules were not run.
    pub findings: Option<Vec<FindingKind>>,
}

#[derive(Clone, Debug, Serialize, Deserialize, TS)]
pub struct Parent {
    pub run: String,
    pub at: u32,
}

impl Summary {
    /// Whether the run succeeded, by the user's label if it has one.
    pub(crate) fn standing(&self) -> Standing {
        self.status.standing(self.outcome_basis)
    }

    fn of(run: &LoadedRun) -> Self {
        Self { findings: Some(run.with_findings(Findings::kinds)), ..Self::without_findings(run) }
    }

    fn without_findings(run: &LoadedRun) -> Self {
        let (info, header, analysis) = (run.info(), run.header(), &run.analysis);
        let (status, outcome_basis) = run.stored_status();
        let own = run.inherited_events()..;
        let rounds = analysis.rounds();
        let calls = run.events()[own.clone()].iter().filter_map(|event| event.model_call());
        let models: BTreeSet<_> = calls.filter_map(|call| call.model.clone()).collect();
        let first_time = run.events()[own.clone()].iter().find_map(|event| event.time);
        let last_progress_round = last_progress(rounds);
        Self {
            id: info.id.clone(),
            name: name_of(info, &run.annotations),
            format: info.format.clone(),
            status,
            outcome_basis,
            reason: analysis.outcome().and_then(|outcome| outcome.reason),
            rounds: rounds.len() as u32,
            agents: analysis.agents().iter().map(|agent| agent.name.clone()).collect(),
            models: models.into_iter().collect(),
            inherited: header.parent.as_ref().map(|_| analysis.totals_of(0..own.start)),
            totals: analysis.totals(own),
            parent: header.parent.as_ref().map(|it| Parent { run: it.run.clone(), at: it.at }),
            source: info.source.clone(),
            tags: run.annotations.tags.as_ref().unwrap_or(&header.tags).clone(),
            brakes: brakes_of(header),
            note: run.annotations.note.clone(),
            time: header.time.or(first_time).unwrap_or(info.created_at),
            sparkline: sparkline(rounds),
            last_progress_round,
            cost_since_progress_usd: last_progress_round.and_then(|last| cost_after(run, last)),
            findings: None,
        }
    }
}

pub(crate) fn name_of(info: &RunInfo, annotations: &Annotations) -> String {
    let from_task = || {
        let line = info.header.task.as_ref()?.lines().find(|line| !line.trim().is_empty())?;
        Some(first_chars(line.trim(), LONGEST_NAME).to_owned())
    };
    let given = annotations.name.as_ref().or(info.header.name.as_ref());
    given.cloned().or_else(from_task).unwrap_or_else(|| info.id.clone())
}

pub(super) fn brakes_of(header: &RunHeader) -> Vec<String> {
    let settings = header.brakes.iter().flat_map(json::sorted);
    settings.map(|(name, value)| format!("{name}={}", json::display(value))).collect()
}

fn sparkline(rounds: &[RoundMetrics]) -> Vec<Option<f64>> {
    let stretches = rounds.chunks(rounds.len().div_ceil(SPARKLINE_POINTS).max(1));
    let rate =
        |rounds: &[RoundMetrics]| RoundMetrics::mean(rounds, |round| round.state_change_rate);
    stretches.map(|rounds| rate(rounds).map(|rate| (rate * 100.0).round() / 100.0)).collect()
}

fn last_progress(rounds: &[RoundMetrics]) -> Option<u32> {
    rounds.iter().find(|round| round.state_changes.is_some())?;
    Some(rounds.iter().rfind(|round| round.state_changes != Some(0)).map_or(0, |round| round.round))
}

/// What a fork inherits is counted with its parent.
fn cost_after(run: &LoadedRun, round: u32) -> Option<f64> {
    let (analysis, inherited) = (&run.analysis, run.inherited_events());
    let later = (inherited..analysis.len()).filter(|&step| analysis.round_of(step) > round);
    let later = analysis.totals_of(later);
    analysis.totals(..).cost_usd?;
    let is_none_left = inherited > 0 || round as usize == analysis.rounds().len();
    later.cost_usd.or((later.model_calls == 0 && is_none_left).then_some(0.0))
}

/// A cached summary, with its run's revision and its [`RunReader::summary_basis`].
type CacheEntry = (i64, Arc<str>, Arc<Summary>);

/// Gives runs' summaries, from memory or the store where they are current.
#[derive(Clone)]
pub struct Summaries {
    pub(crate) home: Home,
    pub(crate) store: Store,
    pub(crate) reader: RunReader,
    known: Arc<Mutex<HashMap<String, CacheEntry>>>,
}

impl Summaries {
    pub(crate) fn new(home: Home, reader: RunReader) -> Self {
        Self { home, store: reader.store.clone(), reader, known: Arc::default() }
    }

    /// Summaries of runs that are read with `settings` in place of the stored ones.
    pub(crate) fn reading_with(&self, settings: Settings) -> Self {
        if settings == self.reader.overrides {
            return self.clone();
        }
        Self::new(self.home.clone(), self.reader.with_overrides(settings))
    }

    pub async fn get(&self, id: &str) -> Result<Summary> {
        Ok(self.of_loaded(&*self.reader.load(id).await?))
    }

    pub(crate) fn of_loaded(&self, run: &LoadedRun) -> Summary {
        let summary = run.summary.get_or_init(|| Arc::new(Summary::of(run)));
        Arc::unwrap_or_clone(self.with_live_status(summary.clone()))
    }

    /// For a view that is read again after every append: findings look over the whole run.
    pub(crate) fn without_findings(&self, run: &LoadedRun) -> Summary {
        Arc::unwrap_or_clone(self.with_live_status(Arc::new(Summary::without_findings(run))))
    }

    /// The summaries of these runs, in this order.
    pub async fn get_many(&self, ids: &[String]) -> Result<Vec<Summary>> {
        let revisions = self.revisions().await?;
        let mut order = Vec::new();
        for id in ids {
            // Only an alias, or a wrong id, is worth a query of its own.
            order.push(match revisions.contains_key(id) {
                true => id.clone(),
                false => super::find(&mut self.store.read().await?, id).await?.id,
            });
        }
        let wanted: BTreeSet<_> = order.iter().map(String::as_str).collect();
        let found = self.matching(|id| wanted.contains(id)).await?;
        let by_id: HashMap<_, _> = found.iter().map(|summary| (&summary.id, summary)).collect();
        Ok(order.iter().filter_map(|id| Some(Summary::clone(by_id.get(id)?))).collect())
    }

    /// Each stored run's revision, by its id.
    pub(crate) async fn revisions(&self) -> Result<HashMap<String, i64>> {
        // No summary has an empty basis, so none is read.
        let rows = self.store.read().await?.summaries("").await?;
        Ok(rows.into_iter().map(|row| (row.id, row.revision)).collect())
    }

    /// The summaries of the runs whose ids are `wanted`, in the order in which they were stored.
    pub(crate) async fn matching(
        &self,
        wanted: impl Fn(&str) -> bool,
    ) -> Result<Vec<Arc<Summary>>> {
        let basis = self.reader.summary_basis()?;
        let mut rows = self.store.read().await?.summaries(&basis).await?;
        rows.retain(|row| wanted(&row.id));
        let mut summaries: Vec<_> = rows.iter().map(|row| self.recall(row, &basis)).collect();
        let missing: Vec<_> = (0..rows.len()).filter(|&at| summaries[at].is_none()).collect();
        // Stored in batches, so that a first look at a large store that is cut short is not wasted.
        for batch in missing.chunks(512) {
            let ids = batch.iter().map(|&at| rows[at].id.clone()).collect();
            for (&at, summary) in batch.iter().zip(self.compute_summaries(ids, &basis).await?) {
                summaries[at] = summary;
            }
        }
        Ok(summaries.into_iter().flatten().map(|it| self.with_live_status(it)).collect())
    }

    fn recall(&self, row: &CachedSummary, basis: &Arc<str>) -> Option<Arc<Summary>> {
        let mut known = locked(&self.known);
        let current = known.get(&row.id).filter(|it| (it.0, &it.1) == (row.revision, basis));
        if let Some((.., summary)) = current {
            return Some(summary.clone());
        }
        let summary: Arc<Summary> = serde_json::from_str(row.body.as_ref()?).ok()?;
        known.insert(row.id.clone(), (row.revision, basis.clone(), summary.clone()));
        Some(summary)
    }

    /// `None` stands for a run that was deleted meanwhile.
    #[tracing::instrument(level = "debug", name = "summarise", skip_all, fields(runs = ids.len()))]
    async fn compute_summaries(
        &self,
        ids: Vec<String>,
        basis: &str,
    ) -> Result<Vec<Option<Arc<Summary>>>> {
        let compute = |id: String| {
            let summaries = self.clone();
            tokio::spawn(async move {
                match summaries.compute_summary(&id).await {
                    Err(error) if error.kind == ErrorKind::NotFound => Ok(None),
                    computed => computed.map(Some),
                }
            })
        };
        let computed = stream::iter(ids).map(compute).buffered(RUNS_AT_ONCE).map(|done| done?);
        let computed: Vec<_> = computed.try_collect().await?;
        if self.reader.reads_as_stored()
            && let Err(error) = self.keep_summaries(&computed, basis).await
        {
            // A full disk must not stop the user from looking at runs, and deleting some.
            tracing::debug!("summaries were not kept: {error}");
        }
        Ok(computed.into_iter().map(|it| it.map(|(_, summary)| Arc::new(summary))).collect())
    }

    async fn compute_summary(&self, id: &str) -> Result<(i64, Summary)> {
        if self.reader.needs_outline(id).await? {
            return self.reader.outline(id).await;
        }
        let run = self.reader.load_uncached(id).await?;
        Ok((run.info().revision, Summary::of(&run)))
    }

    async fn keep_summaries(&self, computed: &[Option<(i64, Summary)>], basis: &str) -> Result<()> {
        let mut store = self.store.write().await?;
        for (revision, summary) in computed.iter().flatten() {
            let body = serde_json::to_string(summary).ok();
            let row = CachedSummary { id: summary.id.clone(), revision: *revision, body };
            store.put_summary(basis, &row).await?;
        }
        Ok(store.commit().await?)
    }

    fn with_live_status(&self, mut summary: Arc<Summary>) -> Arc<Summary> {
        if summary.status == Status::Running
            && !self.home.is_locked(&Execution::lock_name(&summary.id))
        {
            Arc::make_mut(&mut summary).status = Status::Interrupted;
        }
        if summary.status == Status::Incomplete {
            Arc::make_mut(&mut summary).totals = super::as_lower_bounds(summary.totals);
        }
        summary
    }
}

impl RunReader {
    /// A cache key for everything that a summary depends on, other than its run.
    pub(crate) fn summary_basis(&self) -> Result<Arc<str>> {
        let version = env!("CARGO_PKG_VERSION");
        let (prices, overrides) = (self.config.read()?.prices_hash, &self.overrides);
        Ok(match *overrides == Settings::default() {
            true => format!("{version} {METHOD} {prices}").into(),
            false => format!("{version} {METHOD} {prices} {overrides:?}").into(),
        })
    }

    /// A long run's stored summary, which saves computing its findings again.
    pub(super) async fn stored_summary(
        &self,
        store: &mut Transaction,
        run: &RunInfo,
    ) -> Result<Option<Arc<Summary>>> {
        if run.event_count < FEWEST_EVENTS_TO_RECALL || store.is_large(run).await? {
            return Ok(None);
        }
        let body = store.summary(run, &self.summary_basis()?).await?;
        Ok(body.and_then(|body| serde_json::from_str(&body).ok()))
    }
}
