//! The run list: filtered, sorted, with forks under their parents.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use loopscope_analysis::FindingKind;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::{RunFilter, Status, Summary};
use crate::review::ClaimReview;
use crate::runs::Summaries;
use crate::{Error, Result};

/// Which part of a long list is wanted.
#[derive(Clone, Copy, Debug, Deserialize, TS)]
#[serde(default)]
#[ts(rename = "PageQuery")]
pub(crate) struct Paging {
    #[ts(as = "Option<_>", optional)]
    pub offset: usize,
    #[ts(as = "Option<_>", optional)]
    limit: usize,
}

impl Default for Paging {
    fn default() -> Self {
        Self { offset: 0, limit: 200 }
    }
}

impl Paging {
    const LARGEST: usize = 2000;

    pub fn new(offset: usize, limit: usize) -> Self {
        Self { offset, limit }
    }

    pub fn of<T>(self, items: impl IntoIterator<Item = T>) -> impl Iterator<Item = T> {
        items.into_iter().skip(self.offset).take(self.limit.min(Self::LARGEST))
    }
}

#[derive(Serialize, TS)]
pub(crate) struct RunPage {
    /// How many runs meet the filter.
    total: usize,
    /// How many runs there are.
    stored: usize,
    /// How many warm-ups meet the filter and are not listed.
    hidden_warm_ups: usize,
    /// The row of the run that `locate` named, if it is listed.
    position: Option<usize>,
    rows: Vec<RunRow>,
    facets: Facets,
}

#[derive(Serialize, TS)]
struct RunRow {
    #[serde(flatten)]
    summary: Summary,
    /// How many of its ancestors are listed above it.
    depth: usize,
}

/// The values that the filters can take, over all runs, up to 200 of each.
#[derive(Serialize, TS)]
struct Facets {
    statuses: BTreeSet<Status>,
    models: Vec<String>,
    agents: Vec<String>,
    formats: Vec<String>,
    batches: Vec<String>,
    /// The folders and services of the runs that are in no batch.
    sources: Vec<String>,
    tags: Vec<String>,
    findings: Vec<FindingKind>,
}

/// Finds the runs that meet a filter.
#[derive(Clone)]
pub struct RunList {
    pub(crate) summaries: Summaries,
    review: ClaimReview,
}

impl RunList {
    pub(crate) fn new(summaries: &Summaries) -> Self {
        Self { summaries: summaries.clone(), review: ClaimReview::new(&summaries.reader) }
    }

    /// The runs that meet `filter`. Without a `sort`, they are in the order in which they were stored.
    pub async fn matching(&self, filter: &RunFilter) -> Result<Vec<Summary>> {
        let all = self.summaries_for(filter).await?;
        let ascending = filter.ascending.unwrap_or(filter.sort.is_none());
        Ok(self.meeting(filter, &all, ascending).await?.into_iter().cloned().collect())
    }

    pub(crate) async fn page(
        &self,
        filter: &RunFilter,
        paging: Paging,
        locate: Option<&str>,
    ) -> Result<RunPage> {
        let all = self.summaries_for(filter).await?;
        let mut runs = self.meeting(filter, &all, filter.ascending.unwrap_or(false)).await?;
        let hidden_warm_ups =
            if filter.warm_ups == Some(true) { 0 } else { Summary::drop_warm_ups(&mut runs) };
        let nested = nest(&runs);
        let row = |&(depth, run): &(usize, &Summary)| RunRow { summary: run.clone(), depth };
        let rows = paging.of(&nested).map(row).collect();
        let position = locate.and_then(|id| nested.iter().position(|(_, run)| run.id == id));
        Ok(RunPage {
            total: nested.len(),
            stored: all.len(),
            hidden_warm_ups,
            position,
            rows,
            facets: Facets::of(&all),
        })
    }

    async fn meeting<'a>(
        &self,
        filter: &RunFilter,
        all: &'a [Arc<Summary>],
        ascending: bool,
    ) -> Result<Vec<&'a Summary>> {
        let mut runs = filter.apply(all, ascending)?;
        if let Some(signature) = &filter.pattern {
            let profiles = self.summaries.profiles(&runs).await?;
            runs.retain(|run| {
                profiles.get(&run.id).is_some_and(|it| it.first(signature).is_some())
            });
        }
        Ok(runs)
    }

    /// Every summary. Summaries lack the findings that need claims, so if `filter` asks for one,
    /// those are added to the runs that meet the rest of it.
    async fn summaries_for(&self, filter: &RunFilter) -> Result<Vec<Arc<Summary>>> {
        let kind = filter.finding.as_deref().map(finding_kind).transpose()?;
        let mut all = self.summaries.all().await?;
        if !kind.is_some_and(FindingKind::rests_on_claims) {
            return Ok(all);
        }
        let candidates = RunFilter { finding: None, ..filter.clone() }.apply(&all, true)?;
        let ids: Vec<_> = candidates.into_iter().map(|run| run.id.clone()).collect();
        let (read, _) = self.review.claims_of_runs(&ids, None).await?;
        let found: HashMap<_, _> = read.into_iter().map(|it| (it.run, it.findings)).collect();
        for run in &mut all {
            for kind in found.get(&run.id).into_iter().flatten() {
                let kinds = Arc::make_mut(run).findings.get_or_insert_default();
                if !kinds.contains(kind) {
                    kinds.push(*kind);
                }
            }
        }
        Ok(all)
    }
}

fn finding_kind(key: &str) -> Result<FindingKind> {
    FindingKind::ALL.iter().copied().find(|kind| kind.key() == key).ok_or_else(|| {
        let kinds: BTreeSet<_> = FindingKind::ALL.iter().map(|kind| kind.key()).collect();
        Error::usage(format!("`{key}` is not a kind of finding"))
            .hint(format!("The kinds are {}.", Vec::from_iter(kinds).join(", ")))
    })
}

/// Puts each fork after its parent, where that is in the list, and gives each run its depth.
fn nest<'a>(runs: &[&'a Summary]) -> Vec<(usize, &'a Summary)> {
    let parents: HashSet<_> =
        runs.iter().filter_map(|run| Some(&run.parent.as_ref()?.run)).collect();
    let positions = runs.iter().enumerate().map(|(at, run)| (&run.id, at));
    let positions: HashMap<_, _> = positions.filter(|(id, _)| parents.contains(id)).collect();
    let parent = |at: usize| positions.get(&runs[at].parent.as_ref()?.run).copied();
    let mut forks: HashMap<Option<usize>, Vec<usize>> = HashMap::default();
    (0..runs.len()).for_each(|at| forks.entry(parent(at)).or_default().push(at));
    let mut placed = vec![false; runs.len()];
    let mut nested = Vec::with_capacity(runs.len());
    // After the roots, try every run: imported runs can name each other as parents, and such a
    // cycle has no root.
    for root in forks.remove(&None).into_iter().flatten().chain(0..runs.len()) {
        let mut pending = vec![(0, root)];
        while let Some((depth, at)) = pending.pop() {
            if !std::mem::replace(&mut placed[at], true) {
                nested.push((depth, runs[at]));
                let own = forks.remove(&Some(at)).into_iter().flatten();
                pending.extend(own.rev().map(|fork| (depth + 1, fork)));
            }
        }
    }
    nested
}

impl Facets {
    const MOST: usize = 200;

    fn first_of<'a>(values: impl Iterator<Item = &'a str>) -> Vec<String> {
        let mut first = BTreeSet::new();
        for value in values {
            let is_beyond = first.len() == Self::MOST && first.last() <= Some(&value);
            if !is_beyond && first.insert(value) && first.len() > Self::MOST {
                first.pop_last();
            }
        }
        first.into_iter().map(str::to_owned).collect()
    }

    fn of(runs: &[Arc<Summary>]) -> Self {
        let distinct = |values: fn(&Summary) -> &[String]| {
            Self::first_of(runs.iter().flat_map(|run| values(run)).map(String::as_str))
        };
        let sources = runs
            .iter()
            .filter(|run| run.batches.is_empty())
            .filter_map(|run| run.source.as_deref());
        // Claims are read only once the filter asks for them, so their kinds are always offered.
        let mut found = BTreeSet::new();
        found.extend(runs.iter().flat_map(|run| &run.findings).flatten().copied());
        let is_offered = |kind: &FindingKind| kind.rests_on_claims() || found.contains(kind);
        let mut findings: Vec<_> = FindingKind::ALL.iter().copied().filter(is_offered).collect();
        findings.sort_by_key(|kind| kind.key());
        Self {
            statuses: runs.iter().map(|run| run.status).collect(),
            models: distinct(|run| &run.models),
            agents: distinct(|run| &run.agents),
            formats: distinct(|run| std::slice::from_ref(&run.format)),
            batches: distinct(|run| &run.batches),
            sources: Self::first_of(sources.map(folder_or_service)),
            tags: distinct(|run| &run.tags),
            findings,
        }
    }
}

fn folder_or_service(source: &str) -> &str {
    let path = Some(std::path::Path::new(source)).filter(|path| path.is_absolute());
    path.and_then(|path| path.parent()?.to_str()).unwrap_or(source)
}
