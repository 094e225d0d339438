//! The run list: filtered, sorted, with forks under their parents.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use loopscope_analysis::FindingKind;
use loopscope_import::WARM_UP;
use loopscope_trace::Timestamp;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::{Status, Summary};
use crate::review::ClaimReview;
use crate::runs::Summaries;
use crate::{Error, Result};

/// A run must meet every condition that is set.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, TS)]
#[serde(default)]
#[ts(optional_fields)]
pub struct RunFilter {
    /// Words that must all be in the id, name, note, source, tags, models or agents.
    pub q: Option<String>,
    pub status: Option<Status>,
    pub model: Option<String>,
    pub agent: Option<String>,
    pub format: Option<String>,
    /// A file or a service, or a folder for all that is in it.
    pub source: Option<String>,
    pub tag: Option<String>,
    pub finding: Option<String>,
    /// The run that it was forked from.
    pub parent: Option<String>,
    /// A date or a time, in UTC unless it says otherwise.
    pub since: Option<String>,
    /// The same. A date includes its whole day.
    pub until: Option<String>,
    pub sort: Option<RunOrder>,
    pub ascending: Option<bool>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum RunOrder {
    /// The order in which runs were stored.
    #[default]
    Added,
    Time,
    Name,
    Status,
    Rounds,
    Cost,
    CostSinceProgress,
    Model,
    Agent,
    Source,
    Tag,
    Findings,
}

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
    sources: Vec<String>,
    tags: Vec<String>,
    findings: Vec<FindingKind>,
}

/// Finds the runs that meet a filter.
#[derive(Clone)]
pub struct RunList {
    pub(super) summaries: Summaries,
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
        Ok(filter.apply(&all, ascending)?.into_iter().cloned().collect())
    }

    pub(crate) async fn page(
        &self,
        filter: &RunFilter,
        paging: Paging,
        locate: Option<&str>,
    ) -> Result<RunPage> {
        let all = self.summaries_for(filter).await?;
        let mut runs = filter.apply(&all, filter.ascending.unwrap_or(false))?;
        // Claude Code leaves several warm-ups for each start, and they would bury the real runs.
        let is_work = |run: &&Summary| !run.tags.iter().any(|tag| tag == WARM_UP);
        if runs.iter().any(is_work) {
            runs.retain(is_work);
        }
        let nested = nest(&runs);
        let row = |&(depth, run): &(usize, &Summary)| RunRow { summary: run.clone(), depth };
        let rows = paging.of(&nested).map(row).collect();
        let position = locate.and_then(|id| nested.iter().position(|(_, run)| run.id == id));
        Ok(RunPage {
            total: nested.len(),
            stored: all.len(),
            position,
            rows,
            facets: Facets::of(&all),
        })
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

impl RunFilter {
    fn apply<'a>(&self, all: &'a [Arc<Summary>], ascending: bool) -> Result<Vec<&'a Summary>> {
        let since = self.since.as_deref().map(|text| time(text, "T00:00:00")).transpose()?;
        let until = self.until.as_deref().map(|text| time(text, "T23:59:59.999999")).transpose()?;
        let in_time = |run: &Summary| {
            since.is_none_or(|since| run.time >= since)
                && until.is_none_or(|until| run.time <= until)
        };
        let all = all.iter().map(|run| &**run);
        let mut runs: Vec<_> =
            all.filter(|run| self.admits(run) && in_time(run) && self.matches_words(run)).collect();
        if !ascending {
            runs.reverse();
        }
        let order = self.sort.unwrap_or_default();
        // A run without the value comes last in either direction.
        let mut keyed: Vec<_> = runs.into_iter().map(|run| (order.key(run), run)).collect();
        keyed.sort_by(|(first, _), (second, _)| match (first, second) {
            (Some(first), Some(second)) => {
                let ordering = first.partial_cmp(second).unwrap_or(Ordering::Equal);
                if ascending { ordering } else { ordering.reverse() }
            }
            (first, second) => second.is_some().cmp(&first.is_some()),
        });
        Ok(keyed.into_iter().map(|(_, run)| run).collect())
    }

    /// Whether the run has every word of `q`.
    pub(crate) fn matches_words(&self, run: &Summary) -> bool {
        self.q.as_deref().unwrap_or_default().to_lowercase().split_whitespace().all(|word| {
            let lists = run.tags.iter().chain(&run.models).chain(&run.agents);
            let texts = [&run.name, &run.id].into_iter().chain(&run.note).chain(&run.source);
            texts.chain(lists).any(|text| text.to_lowercase().contains(word))
        })
    }

    fn admits(&self, run: &Summary) -> bool {
        let among = |wanted: &Option<String>, values: &[String]| {
            wanted.as_ref().is_none_or(|wanted| values.contains(wanted))
        };
        let from = |wanted: &String| run.source.as_ref().is_some_and(|it| is_within(it, wanted));
        let forked_from = |wanted: &String| run.parent.as_ref().is_some_and(|it| it.run == *wanted);
        let has_finding =
            |wanted: &String| run.findings.iter().flatten().any(|it| it.key() == wanted);
        self.status.is_none_or(|status| status == run.status)
            && among(&self.model, &run.models)
            && among(&self.agent, &run.agents)
            && among(&self.format, std::slice::from_ref(&run.format))
            && among(&self.tag, &run.tags)
            && self.finding.as_ref().is_none_or(has_finding)
            && self.source.as_ref().is_none_or(from)
            && self.parent.as_ref().is_none_or(forked_from)
    }
}

/// Whether `source` is `place` or in it. What follows a `?` is no part of a source's name.
fn is_within(source: &str, place: &str) -> bool {
    let divides = |character| std::path::is_separator(character) || character == '?';
    let rest = source.strip_prefix(place);
    rest.is_some_and(|rest| {
        rest.is_empty() || rest.starts_with(divides) || place.ends_with(divides)
    })
}

fn time(text: &str, time_of_day: &str) -> Result<Timestamp> {
    Timestamp::parse(&format!("{text}{time_of_day}")).or_else(|| Timestamp::parse(text)).ok_or_else(
        || {
            Error::usage(format!("`{text}` is not a date"))
                .hint("Write it as 2026-01-31 or 2026-01-31T09:00:00Z.")
        },
    )
}

#[derive(PartialEq, PartialOrd)]
enum SortKey<'a> {
    Number(f64),
    Text(&'a str),
}

impl RunOrder {
    fn key(self, run: &Summary) -> Option<SortKey<'_>> {
        use SortKey::{Number, Text};
        match self {
            Self::Added => None,
            Self::Time => Some(Number(run.time.micros() as f64)),
            Self::Name => Some(Text(&run.name)),
            Self::Status => Some(Number(f64::from(run.status as u8))),
            Self::Rounds => Some(Number(run.rounds.into())),
            Self::Cost => run.totals.cost_usd.map(Number),
            Self::CostSinceProgress => run.cost_since_progress_usd.map(Number),
            Self::Model => run.models.first().map(|model| Text(model)),
            Self::Agent => run.agents.first().map(|agent| Text(agent)),
            Self::Source => run.source.as_deref().map(Text),
            Self::Tag => run.tags.first().map(|tag| Text(tag)),
            Self::Findings => run.findings.as_ref().map(|kinds| Number(kinds.len() as f64)),
        }
    }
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

    fn of(runs: &[Arc<Summary>]) -> Self {
        let distinct = |values: fn(&Summary) -> &[String]| {
            let mut first: BTreeSet<&String> = BTreeSet::new();
            for value in runs.iter().flat_map(|run| values(run)) {
                let is_beyond = first.len() == Self::MOST && first.last() <= Some(&value);
                if !is_beyond && first.insert(value) && first.len() > Self::MOST {
                    first.pop_last();
                }
            }
            first.into_iter().cloned().collect()
        };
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
            sources: distinct(|run| run.source.as_slice()),
            tags: distinct(|run| &run.tags),
            findings,
        }
    }
}
