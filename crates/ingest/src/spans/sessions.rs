//! Adding traces to a run of many without deriving all of it.

use std::collections::HashSet;

use loopscope_import::spans::{self, MOST_GAP_NANOS, Settled, Ties};
use loopscope_store::{RunWrite, TraceRow, Transaction};
use tokio::time::Instant;

use super::SpanOrigin;
use super::open_traces::{MANY_SPANS, OpenTraces, Touched};
use super::runs::WrittenRuns;
use crate::Result;

/// A run with fewer traces is quick to derive whole.
pub(super) const MANY_TRACES: usize = 32;

pub(super) struct Session {
    has_files: bool,
    is_apart: bool,
    tail: Option<Tail>,
}

/// What it takes to append to a session's run.
struct Tail {
    settled: Settled,
    /// The keys of the traces that are not settled.
    open: Vec<i64>,
    format: String,
    source: Option<String>,
}

/// What became of some traces.
#[derive(Default)]
pub(super) struct Continued {
    /// The runs that some were appended to.
    pub runs: Vec<String>,
    /// The keys of those whose runs wait, each with the time that it waits for.
    pub waiting: Vec<(i64, Instant)>,
    /// Those whose runs have to be derived whole, now.
    pub others: Vec<Touched>,
}

impl Session {
    /// `settled` comes with the run's format and source.
    pub fn new(
        rows: &[&TraceRow],
        is_apart: bool,
        settled: Option<(Settled, String, Option<String>)>,
        traces: &OpenTraces,
    ) -> Self {
        let tail = settled.filter(|_| !is_apart).and_then(|(settled, format, source)| {
            let open = rows.iter().map(|row| row.key).collect();
            Tail { settled, open, format, source }.without_settled(traces)
        });
        Self { has_files: rows.iter().any(|row| row.file.is_some()), is_apart, tail }
    }
}

impl Tail {
    /// `None` if so much is open that appending would save nothing.
    fn without_settled(mut self, traces: &OpenTraces) -> Option<Self> {
        self.open.retain(|&key| traces.get(key).is_none_or(|trace| !self.settled.covers(trace)));
        let spans = self.open.iter().filter_map(|&key| Some(traces.get(key)?.records()));
        (self.open.len() < MANY_TRACES && spans.sum::<usize>() < MANY_SPANS).then_some(self)
    }
}

impl WrittenRuns {
    /// Appends the traces that only continue a session to its run. Where that cannot be done, a
    /// long session's run may wait.
    pub async fn continue_sessions(
        &mut self,
        store: &mut Transaction,
        traces: &mut OpenTraces,
        touched: Vec<Touched>,
        origin: &SpanOrigin,
    ) -> Result<Continued> {
        let mut done = Continued::default();
        if self.0.values().all(|written| written.session.is_none()) {
            return Ok(Continued { others: touched, ..done });
        }
        let groups = spans::group(&Vec::from_iter(touched.iter().map(|it| &it.ties)));
        let mut touched: Vec<_> = touched.into_iter().map(Some).collect();
        for group in groups {
            let group: Vec<_> = group.into_iter().filter_map(|at| touched[at].take()).collect();
            let Some(run) = self.session_of(store, &group).await? else {
                done.others.extend(group);
                continue;
            };
            if self.append(store, traces, &run, &group, origin.is_trusted()).await? {
                done.runs.push(run);
            } else if let Some(time) = self.waits_until(&run, &group, origin) {
                let new = group.iter().filter(|it| it.row.family.is_none());
                assign(store, &Vec::from_iter(new), &run).await?;
                if self.0.get(&run).and_then(|it| it.session.as_ref()).is_some_and(|it| it.is_apart)
                {
                    store
                        .set_traces_apart(&Vec::from_iter(group.iter().map(|it| it.row.key)))
                        .await?;
                }
                done.waiting.extend(group.iter().map(|it| (it.row.key, time)));
            } else {
                done.others.extend(group);
            }
        }
        Ok(done)
    }

    /// The run of the session that is near these traces, if no other is.
    async fn session_of(
        &self,
        store: &mut Transaction,
        group: &[Touched],
    ) -> Result<Option<String>> {
        let keys: Vec<_> = group.iter().map(|it| it.row.key).collect();
        let near = store.families_near(&keys, MOST_GAP_NANOS).await?;
        let [Some(run)] = near.as_slice() else { return Ok(None) };
        Ok(self.0.get(run).is_some_and(|it| it.session.is_some()).then(|| run.clone()))
    }

    /// Whoever catches up counts as a sender without the token, so nothing waits to join a run
    /// from a file.
    fn waits_until(&self, run: &str, group: &[Touched], origin: &SpanOrigin) -> Option<Instant> {
        let session = self.0.get(run)?.session.as_ref()?;
        let has_files = session.has_files || group.iter().any(|it| it.row.file.is_some());
        let may_wait = matches!(origin, SpanOrigin::Network { .. })
            && !has_files
            && !(session.is_apart && origin.is_trusted());
        self.deferred_until(run).filter(|_| may_wait)
    }

    /// Says whether it could. If not, the store is as it was.
    async fn append(
        &mut self,
        store: &mut Transaction,
        traces: &mut OpenTraces,
        run: &str,
        group: &[Touched],
        is_trusted: bool,
    ) -> Result<bool> {
        let Some(written) = self.0.get_mut(run) else { return Ok(false) };
        let Some(session) = written.session.as_mut() else { return Ok(false) };
        let has_files = session.has_files || group.iter().any(|it| it.row.file.is_some());
        // Once this fails, the open traces may be other than those listed.
        let Some(mut tail) = session.tail.take() else { return Ok(false) };
        if has_files && !is_trusted
            || store.run(run).await?.is_none_or(|info| info.revision != written.revision)
        {
            return Ok(false);
        }
        let Some(merged) = runs_left(store, group, run).await? else { return Ok(false) };
        let keys: HashSet<_> = group.iter().map(|it| it.row.key).collect();
        tail.open.retain(|key| !keys.contains(key));
        for row in store.traces(&tail.open).await? {
            traces.open(store, &row).await?;
        }
        tail.open.extend(group.iter().map(|it| it.row.key));
        let open: Vec<_> = tail.open.iter().filter_map(|&key| traces.get(key)).collect();
        let ties: Vec<_> = open.iter().filter_map(|trace| trace.ties()).collect();
        let is_tied =
            ties.len() == tail.open.len() && spans::group(&Vec::from_iter(&ties)).len() == 1;
        let first = tail.settled.event_count();
        let Some(events) = is_tied.then(|| tail.settled.extend(&open)).flatten() else {
            return Ok(false);
        };

        (session.has_files, written.deferred_until) = (has_files, None);
        let keep = written.kept_by(first, &events);
        let (format, source, header) =
            (&tail.format, tail.source.as_deref(), tail.settled.header());
        let write =
            RunWrite { id: run, format, source, header, keep, events: &events[keep - first..] };
        if store.put_run(write).await? || !merged.is_empty() {
            written.revision = store.revision().await?;
        }
        let joining = group.iter().filter(|it| it.row.family.as_deref() != Some(run));
        assign(store, &Vec::from_iter(joining), run).await?;
        (written.first, written.events) = (first, events);
        written.trace = group.last().map_or(written.trace, |it| it.row.key);
        if let Some(session) = &mut written.session {
            session.tail = tail.without_settled(traces);
        }
        for old in merged {
            store.merge_run(&old, run).await?;
            self.0.remove(&old);
        }
        tracing::debug!(traces = group.len(), "appended traces");
        Ok(true)
    }
}

/// The runs that the traces leave for `run`, as they do when only their last span names the
/// session. `None` if more than that could change.
async fn runs_left(
    store: &mut Transaction,
    group: &[Touched],
    run: &str,
) -> Result<Option<HashSet<String>>> {
    let mut left = HashSet::new();
    for Touched { row, ties } in group {
        let before = row.ties.as_deref().and_then(|it| serde_json::from_str::<Ties>(it).ok());
        let is_tied_alike =
            before.is_some_and(|it| it.keys == ties.keys && it.process == ties.process);
        match row.family.as_deref() {
            _ if row.is_apart => return Ok(None),
            Some(own) if own == run && !is_tied_alike => return Ok(None),
            Some(other) if other != run => _ = left.insert(other.to_owned()),
            _ => {}
        }
    }
    let keys: HashSet<_> = group.iter().map(|it| it.row.key).collect();
    for other in &left {
        let leaves = |row: &TraceRow| keys.contains(&row.key) && row.run.as_ref() == Some(other);
        if !store.traces_of_run(other).await?.iter().all(leaves) {
            return Ok(None);
        }
    }
    Ok(Some(left))
}

async fn assign(store: &mut Transaction, traces: &[&Touched], run: &str) -> Result<()> {
    if !traces.is_empty() {
        let (keys, ids): (Vec<_>, Vec<_>) =
            traces.iter().map(|it| (it.row.key, &*it.row.id)).unzip();
        store.assign_traces(&keys, run, run, &ids).await?;
    }
    Ok(())
}
