//! Writing what one source gives to a run.

use std::path::Path;

use loopscope_import::Draft;
use loopscope_store::{PreparedEvents, RunInfo, RunWrite, StoredRun, Transaction};
use loopscope_trace::{Event, RunHeader};

use crate::Result;
use crate::assemble::{PartEvents, assemble};
use crate::error::{WriteError, WriteResult};
use crate::part::{COPYING_FORMATS, Part, PartDetail, Role};
use crate::placement::{Incoming, Placement};

pub(crate) async fn write_part(
    store: &mut Transaction,
    incoming: &Incoming<'_>,
    Placement { mut part, replaces, is_new_run, is_stored, .. }: Placement,
    prepared: Option<PreparedEvents>,
) -> WriteResult<()> {
    let Incoming { content, draft, .. } = incoming;
    if let Some(old) = &replaces {
        retire(store, old, &content.name).await?;
    }
    let is_alone = is_new_run || {
        let parts: Vec<Part> = store.parts_of(&part.run).await?;
        parts.iter().all(|other| other.source == part.source || other.detail.role == Role::Copy)
    };
    // Events are compressed against the records of their run's parts, so this comes first.
    if !is_stored && !is_new_run {
        store.put_part(&part).await?;
    }
    let mut header = header_of(draft, &content.first_name, part.position);
    if COPYING_FORMATS.contains(&content.format.as_str()) && !is_new_run {
        // The parent was set by `link_resumed_sessions`, and the log does not name it.
        header.parent = store.run(&part.run).await?.and_then(|run| run.header.parent);
    }
    if part.detail.role == Role::Main && is_alone {
        let keep = if is_stored { draft.first_change().unwrap_or(0) } else { 0 };
        let write = RunWrite {
            id: &part.run,
            format: &content.format,
            source: Some(&content.name),
            header: &header,
            keep,
            events: &draft.events()[keep - draft.released()..],
        };
        match store.put_prepared_run(write, prepared).await {
            Err(loopscope_store::StoreError::Gap { .. }) => return Err(WriteError::Outdated),
            written => written?,
        };
    } else if part.detail.role != Role::Copy {
        let mut run = EditableRun::load(store, &part.run).await?.ok_or(WriteError::Outdated)?;
        let mut events = run.remove(part.source);
        if events.len() < draft.released() {
            return Err(WriteError::Outdated);
        }
        events.truncate(draft.released());
        events.extend_from_slice(draft.events());
        let is_described = run.pieces.iter().any(|piece| piece.describes_run());
        let piece = PartEvents { part: part.clone(), events, is_standalone: true };
        if piece.describes_run() || (part.detail.role == Role::Main && !is_described) {
            run.header = header;
        }
        run.pieces.push(piece);
        run.write(store).await?;
    }
    if !is_stored || part.detail.records != draft.records {
        part.detail.records.clone_from(&draft.records);
        store.put_part(&part).await?;
    }
    // Only now, since the events that were replaced were compressed against these records.
    if let Some(old) = replaces {
        store.drop_unused_contents(Some(old.source)).await?;
    }
    // A live run can declare its id after it was first stored.
    if let Some(id) = draft.declared_id.as_ref().filter(|_| !part.detail.is_declared)
        && store.current_id(id).await?.is_none()
    {
        store.merge_run(id, &part.run).await?;
    }
    Ok(())
}

/// Whether any of the run's events were read from a log, and not from spans or an execution.
pub(crate) async fn is_from_log(store: &mut Transaction, run: &str) -> Result<bool> {
    let parts: Vec<Part> = store.parts_of(run).await?;
    Ok(parts.iter().any(|part| part.detail.role != Role::Copy))
}

/// Takes out a part that `successor` replaces.
///
/// An earlier version of the same file is dropped. Another file's records are kept, as a copy.
async fn retire(store: &mut Transaction, old: &Part, successor: &str) -> Result<()> {
    store.mark_complete(&old.source.to_string(), std::slice::from_ref(&old.run)).await?;
    if store.content(old.source).await?.is_some_and(|content| content.name == successor) {
        return Ok(store.delete_part(old).await?);
    }
    let detail = PartDetail { role: Role::Copy, ..old.detail.clone() };
    Ok(store.put_part(&Part { detail, pending_parent: None, ..old.clone() }).await?)
}

/// A run that has neither a name nor an id of its own is called after its file.
pub(crate) fn header_of(draft: &Draft, source: &str, position: u32) -> RunHeader {
    let mut header = draft.header.clone();
    if header.name.is_none() && draft.declared_id.is_none() {
        let mut stem = Path::new(source).file_name().and_then(|it| it.to_str()).unwrap_or(source);
        for ending in [".gz", ".zst", ".jsonl", ".ndjson", ".json"] {
            stem = stem.strip_suffix(ending).unwrap_or(stem);
        }
        let number = if position == 0 { String::new() } else { format!(" #{}", position + 1) };
        header.name = Some(format!("{stem}{number}"));
    }
    header
}

/// A stored run, taken apart so that its parts can change.
pub(crate) struct EditableRun {
    pub info: RunInfo,
    pub header: RunHeader,
    pub pieces: Vec<PartEvents>,
}

impl EditableRun {
    /// Each event names its source, and so its part.
    pub async fn load(store: &mut Transaction, id: &str) -> Result<Option<Self>> {
        let Some(StoredRun { info, events }) = store.load_run(id).await? else {
            return Ok(None);
        };
        let parts: Vec<Part> = store.parts_of(&info.id).await?;
        let parts = parts.into_iter().filter(|part| part.detail.role != Role::Copy);
        let mut pieces: Vec<_> = parts
            .map(|part| PartEvents { part, events: Vec::new(), is_standalone: false })
            .collect();
        for event in events {
            let source = event.record.map(|record| record.source);
            if let Some(piece) = pieces.iter_mut().find(|it| Some(it.part.source) == source) {
                piece.events.push(event);
            }
        }
        Ok(Some(Self { header: info.header.clone(), info, pieces }))
    }

    pub fn remove(&mut self, source: i64) -> Vec<Event> {
        let found = self.pieces.iter().position(|piece| piece.part.source == source);
        found.map(|index| self.pieces.remove(index).events).unwrap_or_default()
    }

    /// Only the segments that changed are written.
    pub async fn write(self, store: &mut Transaction) -> Result<()> {
        let Self { info, header, pieces } = self;
        let events = assemble(pieces);
        let (id, format, source) = (&info.id, &info.format, info.source.as_deref());
        store
            .put_run(RunWrite { id, format, source, header: &header, keep: 0, events: &events })
            .await?;
        Ok(())
    }
}
