//! Derives again the runs that new spans may have changed, and writes what differs.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use loopscope_analysis::{Analysis, PriceBook, Settings};
use loopscope_import::spans::{self, MOST_GAP_NANOS, SpanRun, Ties};
use loopscope_store::{RunWrite, StoreError, TraceRow, Transaction};
use loopscope_trace::{ContentHash, Event};
use tokio::time::Instant;

use super::open_traces::{MANY_SPANS, OpenTraces};
use super::sessions::{MANY_TRACES, Session};
use super::trust::{self, Group};
use crate::Result;
use crate::part_writer::is_from_log;

/// A long run's next derivation waits this many times as long as the last one took, which bounds
/// the share of time that a growing run can take.
const DEFERRAL_FACTOR: u32 = 10;
const LONGEST_DEFERRAL: Duration = Duration::from_secs(30);

/// The runs of the open traces, as this process last wrote them.
#[derive(Default)]
pub(super) struct WrittenRuns(pub HashMap<String, Written>);

pub(super) struct Written {
    /// Its events from position `first` on.
    pub events: Vec<Event>,
    pub first: usize,
    /// The run's revision afterwards. Any other means that someone else has changed it since.
    pub revision: i64,
    /// The key of one of its family's last traces.
    pub trace: i64,
    pub deferred_until: Option<Instant>,
    /// For a run of many traces.
    pub session: Option<Box<Session>>,
}

impl Written {
    /// How many of the run's first events stay if those from `first` on become `events`.
    pub fn kept_by(&self, first: usize, events: &[Event]) -> usize {
        let old = first.checked_sub(self.first).and_then(|from| self.events.get(from..));
        first
            + old.unwrap_or_default().iter().zip(events).take_while(|(old, new)| old == new).count()
    }
}

impl WrittenRuns {
    /// Returns the ids of the runs that the traces with the keys `touched` are now in.
    #[tracing::instrument(level = "debug", name = "derive_runs", skip_all, fields(traces = touched.len()))]
    pub async fn update(
        &mut self,
        store: &mut Transaction,
        traces: &mut OpenTraces,
        touched: &[i64],
        is_trusted: bool,
    ) -> Result<Vec<String>> {
        let mut rows = store.traces_near(touched, MOST_GAP_NANOS).await?;
        rows.retain(|row| row.ties.is_some());
        let ties = rows.iter().flat_map(|row| &row.ties).map(|ties| serde_json::from_str(ties));
        let ties: Vec<Ties> = ties.collect::<serde_json::Result<_>>().map_err(StoreError::from)?;
        let touched: HashSet<_> = touched.iter().collect();
        // A late span can also part traces that had been joined, which changes both parts.
        let families = rows.iter().filter(|row| touched.contains(&row.key));
        let families: HashSet<_> = families.filter_map(|row| row.family.as_ref()).collect();
        let is_affected = |row: &&TraceRow| {
            touched.contains(&row.key)
                || row.family.as_ref().is_some_and(|it| families.contains(it))
        };
        let (mut ids, mut moves) = (Vec::new(), Vec::new());
        for group in trust::group(store, &rows, &ties, is_trusted).await? {
            if group.rows.iter().any(is_affected) {
                ids.extend(self.update_family(store, traces, &group, &mut moves).await?);
            }
        }
        // A run whose traces have all gone to others lives on as another name for one of those.
        let mut done: HashSet<_> = ids.iter().cloned().collect();
        for (old, new) in moves {
            if done.insert(old.clone()) {
                store.merge_run(&old, &new).await?;
                self.0.remove(&old);
            }
        }
        Ok(ids)
    }

    /// Writes the run of `group` and its branches. `moves` gains each run that a trace has left,
    /// with the run that it went to.
    async fn update_family(
        &mut self,
        store: &mut Transaction,
        traces: &mut OpenTraces,
        Group { rows: group, is_apart }: &Group<'_>,
        moves: &mut Vec<(String, String)>,
    ) -> Result<Vec<String>> {
        let began = Instant::now();
        for row in group {
            traces.open(store, row).await?;
        }
        let members: Vec<_> = group.iter().filter_map(|row| traces.get(row.key)).collect();
        let last = group[group.len() - 1].key;
        let by_id: HashMap<_, _> = group.iter().map(|row| (&row.id, *row)).collect();
        let mut ids: Vec<String> = Vec::new();
        let (mut renamed, mut settled) = (HashMap::new(), None);
        for mut run in spans::derive(&members) {
            let free = free_id(store, &run.id, *is_apart).await?;
            renamed.insert(std::mem::replace(&mut run.id, free.clone()), free);
            if let Some(parent) = &mut run.header.parent {
                parent.run = renamed.get(&parent.run).unwrap_or(&parent.run).clone();
            }
            number_fork_point(&mut run);
            let (id, own_traces) = (run.id.clone(), std::mem::take(&mut run.traces));
            let declared = run.declared_id.take();
            settled = run.settled.take().map(|it| (it, run.format.clone(), run.source.clone()));
            self.write(store, run, last).await?;
            let family = ids.first().unwrap_or(&id);
            let mut moved: Vec<_> =
                own_traces.iter().filter_map(|trace| by_id.get(trace)).collect();
            moved
                .retain(|row| (row.run.as_ref(), row.family.as_ref()) != (Some(&id), Some(family)));
            if !moved.is_empty() || declared.is_some() {
                let keys: Vec<_> = moved.iter().map(|row| row.key).collect();
                let aliases: Vec<_> =
                    moved.iter().map(|row| &*row.id).chain(declared.as_deref()).collect();
                store.assign_traces(&keys, &id, family, &aliases).await?;
            }
            moves.extend(moved.iter().filter_map(|row| Some((row.run.clone()?, id.clone()))));
            ids.push(id);
        }
        if let Some(written) = ids.first().and_then(|family| self.0.get_mut(family)) {
            let spans: usize = members.iter().map(|trace| trace.records()).sum();
            let wait = began.elapsed().min(LONGEST_DEFERRAL / DEFERRAL_FACTOR) * DEFERRAL_FACTOR;
            let is_long = spans >= MANY_SPANS || group.len() >= MANY_TRACES;
            written.deferred_until = is_long.then(|| Instant::now() + wait);
            if settled.is_some() || group.len() >= MANY_TRACES {
                written.session = Some(Session::new(group, *is_apart, settled, traces).into());
            }
        }
        if group.len() == 1 {
            traces.close_if_over(last);
        }
        Ok(ids)
    }

    async fn write(&mut self, store: &mut Transaction, run: SpanRun, trace: i64) -> Result<()> {
        let (mut keep, mut revision) = (0, None);
        if let Some(written) = self.0.remove(&run.id) {
            revision = store.run(&run.id).await?.map(|info| info.revision);
            if revision == Some(written.revision) {
                keep = written.kept_by(0, &run.events);
            }
        }
        let write = RunWrite {
            id: &run.id,
            format: &run.format,
            source: run.source.as_deref(),
            header: &run.header,
            keep,
            events: &run.events[keep..],
        };
        if store.put_run(write).await? {
            revision = Some(store.revision().await?);
        }
        if let Some(revision) = revision {
            let (events, deferred_until, session) = (run.events, None, None);
            self.0.insert(
                run.id,
                Written { events, first: 0, revision, trace, deferred_until, session },
            );
        }
        Ok(())
    }

    /// When the run is next due to be derived whole, if that is in the future.
    pub fn deferred_until(&self, run: &str) -> Option<Instant> {
        self.0.get(run)?.deferred_until.filter(|time| *time > Instant::now())
    }

    pub fn keep_only_open(&mut self, traces: &OpenTraces) {
        self.0.retain(|_, written| traces.get(written.trace).is_some());
    }
}

/// `id`, unless that would write over a run that was read from a log, such as an export of this one.
async fn free_id(store: &mut Transaction, id: &str, is_apart: bool) -> Result<String> {
    let next = |id: &str| ContentHash::of(id).short();
    let mut id = if is_apart { next(id) } else { id.to_owned() };
    while let Some(run) = store.current_id(&id).await?
        && is_from_log(store, &run).await?
    {
        id = next(&id);
    }
    Ok(id)
}

/// A branch may leave its parent within a round, and then keeps only the rounds before it whole.
fn number_fork_point(run: &mut SpanRun) {
    let Some(mut origin) = run.header.parent.take() else { return };
    let analysis =
        Analysis::new(&run.header, &run.events, &Settings::default(), &PriceBook::default());
    let first_own = origin.inherited_events;
    let next_call =
        run.events.iter().enumerate().skip(first_own).find(|(_, it)| it.model_call().is_some());
    let last_kept = first_own.checked_sub(1).map_or(0, |last| analysis.round_of(last));
    origin.at = next_call
        .map_or(last_kept, |(next, _)| last_kept.min(analysis.round_of(next).saturating_sub(1)));
    run.header.parent = Some(origin);
}
