//! Sessions that begin with a copy of another's conversation, as a resumed or branched Claude Code
//! session does. Such a session becomes a fork of the other, so the copy is not paid twice.
//!
//! A copy starts where a conversation does, or at a compaction. The first reply after each such
//! point is an *opening*. Its id is stored, and only sessions that share one are compared.

use std::collections::{BTreeSet, HashMap};

use loopscope_import::Draft;
use loopscope_store::{RunInfo, RunWrite, Store, Transaction};
use loopscope_trace::{Body, Event, ForkOrigin, RunHeader, Timestamp};

use crate::Result;
use crate::part::{COPYING_FORMATS, Part};

/// Ids this long are drawn at random, so no two files share one by chance.
pub(crate) const SHORTEST_UNIQUE_ID: usize = 24;
/// The prefix of the names of the run values that hold openings.
const OPENING: &str = "opening:";
/// The store's revision when sessions were last compared.
const COMPARED_AT: &str = "sessions_compared_at";

/// Whether the draft is such a session, or an export of one, which a longer log may later replace.
pub(crate) fn is_session(format: &str, draft: &Draft) -> bool {
    let RunHeader { environment, parent, .. } = &draft.header;
    COPYING_FORMATS.contains(&format)
        || (parent.is_none()
            && environment.as_ref().is_some_and(|it| it.get("claude_code").is_some()))
}

/// The ids of the openings among the events that a draft still holds.
pub(crate) fn openings(draft: &Draft) -> impl Iterator<Item = String> {
    let mut is_next = draft.released() == 0;
    let own = draft.events().iter().filter(|event| event.parent_agent.is_none());
    own.filter_map(move |event| {
        is_next |= matches!(event.body, Body::Compaction(_));
        (event.model_call().is_some() && std::mem::take(&mut is_next)).then(|| event.id.clone())
    })
}

/// The name of the run value that says that a run has this opening.
pub(crate) fn opening_name(id: &str) -> String {
    format!("{OPENING}{id}")
}

pub(crate) async fn note_openings(
    store: &mut Transaction,
    run: &str,
    openings: &BTreeSet<String>,
) -> Result<()> {
    let Some(run) = store.run(run).await? else { return Ok(()) };
    for opening in openings {
        store.set_run_value(&run, &opening_name(opening), Some(&true)).await?;
    }
    Ok(())
}

/// Makes each session that copies an earlier one its fork, in whichever order they came.
#[tracing::instrument(level = "debug", name = "link_resumed_sessions", skip_all)]
pub(crate) async fn link_resumed_sessions(database: &Store) -> Result<()> {
    let mut store = database.read().await?;
    let mut families = merged(store.runs_sharing_values(OPENING).await?);
    if families.is_empty() {
        return Ok(());
    }
    let compared_at = store.value(COMPARED_AT).await?.unwrap_or(0);
    let changed = store.runs_changed_since(compared_at).await?;
    families.retain(|family| changed.iter().any(|run| family.contains(run)));
    if families.is_empty() {
        return Ok(());
    }
    let (mut links, mut revision) = (Vec::new(), store.revision().await?);
    for family in families {
        let mut sessions = Vec::new();
        for run in family {
            sessions.extend(Session::read(&mut store, &run).await?);
        }
        links.extend(origins(sessions));
    }
    drop(store);

    let mut store = database.write().await?;
    let is_current = store.revision().await? == revision;
    for (run, parent) in links {
        set_parent(&mut store, &run, parent).await?;
    }
    // Our own changes need no new comparison. Anyone else's do.
    if is_current {
        revision = store.revision().await?;
    }
    store.set_value(COMPARED_AT, &revision).await?;
    Ok(store.commit().await?)
}

/// Joins the groups that have a member in common.
fn merged(groups: Vec<Vec<String>>) -> Vec<BTreeSet<String>> {
    let mut families: Vec<BTreeSet<String>> = Vec::new();
    for group in groups {
        let related = families.extract_if(.., |family| group.iter().any(|it| family.contains(it)));
        let related: Vec<_> = related.flatten().collect();
        families.push(related.into_iter().chain(group).collect());
    }
    families
}

struct Session {
    id: String,
    /// A subagent's log that is not joined yet, such as a side question's, is never the original.
    is_subagent: bool,
    steps: Vec<SessionEvent>,
}

struct SessionEvent {
    /// A short id could be another event's by chance, so it counts together with its time.
    identity: (String, Option<Timestamp>),
    time: Option<Timestamp>,
    is_call: bool,
    is_top_level: bool,
}

impl SessionEvent {
    fn of(event: Event) -> Self {
        let time = event.time.filter(|_| event.id.len() < SHORTEST_UNIQUE_ID);
        Self {
            time: event.time,
            is_call: event.model_call().is_some(),
            is_top_level: event.parent_agent.is_none(),
            identity: (event.id, time),
        }
    }
}

impl Session {
    async fn read(store: &mut Transaction, id: &str) -> Result<Option<Self>> {
        let Some(run) = store.run(id).await? else { return Ok(None) };
        let parts: Vec<Part> = store.parts_of(id).await?;
        let is_subagent = parts.iter().any(|part| part.pending_parent.is_some());
        let mut steps = Vec::new();
        for segment in store.segments(&run, 0).await? {
            let events = store.read_segment(&run, segment, None).await?;
            steps.extend(events.into_iter().map(SessionEvent::of));
        }
        Ok(Some(Self { id: run.id, is_subagent, steps }))
    }
}

/// Where each session leaves an earlier one. Of two that begin alike, the earlier is the one that
/// stops there or goes on first.
fn origins(mut sessions: Vec<Session>) -> Vec<(String, Option<ForkOrigin>)> {
    sessions.sort_by_cached_key(|session| {
        let own = session.steps.iter().filter(|step| step.is_top_level);
        (session.is_subagent, Vec::from_iter(own.filter_map(|step| step.time)))
    });
    let mut first_holder = HashMap::new();
    let mut origins = Vec::new();
    for Session { id, steps, .. } in &sessions {
        let is_copy = |step: &SessionEvent| first_holder.contains_key(&step.identity);
        let first_own_call = steps.iter().position(|step| step.is_call && !is_copy(step));
        let before = &steps[..first_own_call.unwrap_or(steps.len())];
        let copied = &before[..before.iter().rposition(is_copy).map_or(0, |last| last + 1)];
        let last_call = copied.iter().rfind(|step| step.is_call);
        let parent: Option<&&String> = last_call.and_then(|it| first_holder.get(&it.identity));
        let origin = parent.map(|&parent| ForkOrigin {
            run: parent.clone(),
            at: copied.iter().filter(|step| step.is_call && step.is_top_level).count() as u32,
            at_event: None,
            inherited_events: copied.len(),
        });
        origins.push((id.clone(), origin));
        for step in steps {
            first_holder.entry(&step.identity).or_insert(id);
        }
    }
    origins
}

async fn set_parent(store: &mut Transaction, id: &str, parent: Option<ForkOrigin>) -> Result<()> {
    let run = store.run(id).await?.filter(|run| run.id == id && run.header.parent != parent);
    let Some(RunInfo { format, source, header, event_count, .. }) = run else { return Ok(()) };
    let header = &RunHeader { parent, ..header };
    let (format, source) = (&format, source.as_deref());
    store.put_run(RunWrite { id, format, source, header, keep: event_count, events: &[] }).await?;
    Ok(())
}
