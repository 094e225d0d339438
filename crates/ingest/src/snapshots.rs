//! A folder of snapshots: part of the trace beside it, or else a run of its own.

use std::path::Path;

use loopscope_import::{Problem, Record, SNAPSHOT_FOLDER, Snapshots, read_snapshots};
use loopscope_store::{RecordChunks, Store, Transaction};
use loopscope_trace::{Body, ContentHash, Event, RecordRef};
use serde_json::json;

use crate::assemble::PartEvents;
use crate::file::ReadOptions;
use crate::input::Input;
use crate::part::{Part, PartDetail, Role};
use crate::part_writer::EditableRun;
use crate::walk::folder_prefix;
use crate::{FileImporter, FileOutcome, ImportProblem, ImportReport, IngestError, Result};

/// Makes the snapshots in `folder`, if it has any, those of the run. Returns their problems.
pub(crate) async fn attach_snapshots(
    store: &Store,
    run: &str,
    folder: &Path,
) -> Result<Vec<ImportProblem>> {
    let (Snapshots { rounds, .. }, mut problems) = read(folder).await?;
    if rounds.is_empty() {
        return Ok(problems);
    }
    let hash = rounds.iter().fold(ContentHash::default(), |hash, (event, record)| {
        hash.then(ContentHash::of(&event.id)).then(ContentHash::of(&record.text))
    });
    let mut store = store.write().await?;
    let run = &store.current_id(run).await?.unwrap_or_default();
    let parts: Vec<Part> = store.parts_of(run).await?;
    if !parts.iter().any(|part| part.detail.role == Role::Main) {
        return Ok(problems);
    }
    for old in parts.iter().filter(|part| part.detail.role == Role::Snapshots) {
        if store.content(old.source).await?.is_some_and(|content| content.hash == hash) {
            return Ok(problems);
        }
        if !extends(&mut store, old, &rounds).await? {
            let message = format!(
                "these are not the snapshots that the run `{run}` has, so it keeps its own"
            );
            problems.push(ImportProblem::new(folder, Problem { line: None, message }));
            return Ok(problems);
        }
        store.delete_part(old).await?;
        store.drop_unused_contents(Some(old.source)).await?;
    }
    let Some(mut open) = EditableRun::load(&mut store, run).await? else { return Ok(problems) };
    let name = folder.to_string_lossy();
    // Snapshots that were there before their trace were taken for a run of their own.
    let alone = store.content_before(i64::MAX, &name).await?;
    if let Some(alone) = alone.filter(|content| content.format != SNAPSHOT_FOLDER) {
        for part in store.parts_from::<PartDetail>(alone.source, 0..=0).await? {
            store.merge_run(&part.run, run).await?;
        }
    }
    let mut content = store.add_content(SNAPSHOT_FOLDER, &name, hash).await?;
    let source = content.source;
    let records = rounds.iter().map(|(_, it)| (it.line, it.text.as_bytes()));
    let records = RecordChunks::of(records)?;
    store.append_records(source, records).await?;
    content.hash = hash;
    store.update_content(&content).await?;

    let (role, id) = (Role::Snapshots, name.into_owned());
    let detail = PartDetail {
        role,
        id,
        is_declared: false,
        has_header: false,
        link: None,
        records: Default::default(),
    };
    let part =
        Part { source, position: 0, run: open.info.id.clone(), pending_parent: None, detail };
    store.put_part(&part).await?;
    let with_record =
        |(index, (event, _))| Event { record: Some(RecordRef { source, index }), ..event };
    let events = (0..).zip(rounds).map(with_record).collect();
    open.pieces.push(PartEvents { part, events, is_standalone: true });
    open.write(&mut store).await?;
    store.commit().await?;
    Ok(problems)
}

/// The runs of the files beside a folder of snapshots that hold just one.
pub(crate) async fn runs_beside(store: &Store, snapshots: &Path) -> Result<Vec<String>> {
    let Some(folder) = snapshots.parent() else { return Ok(Vec::new()) };
    let files = store.read().await?.files::<FileOutcome>(&folder_prefix(folder)).await?;
    let beside = files.into_iter().filter(|(path, _)| Path::new(path).parent() == Some(folder));
    Ok(beside.filter(|(_, it)| it.runs.len() == 1).flat_map(|(_, it)| it.runs).collect())
}

impl FileImporter {
    /// Imports a folder of snapshots that has no trace beside it, as a run of its own.
    #[tracing::instrument(level = "debug", name = "import_snapshots", skip_all, fields(folder = ?folder))]
    pub(crate) async fn import_snapshots_alone(
        &self,
        folder: &Path,
        report: &mut ImportReport,
    ) -> Result<()> {
        let (snapshots, problems) = read(folder).await?;
        report.problems.extend(problems);
        if snapshots.rounds.is_empty() {
            return Ok(());
        }
        let name = folder.parent().and_then(Path::file_name).map(|name| name.to_string_lossy());
        let mut trace = json!({"type": "run", "name": name}).to_string().into_bytes();
        for (event, _) in &snapshots.rounds {
            trace.push(b'\n');
            serde_json::to_writer(&mut trace, event)
                .map_err(|error| IngestError::Internal(error.to_string()))?;
        }
        let input = Input::of_bytes(&folder.to_string_lossy(), trace);
        self.read(&input, ReadOptions::ALONE).await?.add_to(report);
        Ok(())
    }
}

/// Whether `new` can take the place of the snapshots of `old` without loss. A rerun writes over
/// the folder one file at a time, and the run before it must keep its own.
async fn extends(store: &mut Transaction, old: &Part, new: &[(Event, Record)]) -> Result<bool> {
    let stored = store.load_run(&old.run).await?.map(|run| run.events).unwrap_or_default();
    // What the run before left in the folder is safe in that run.
    let mut left_over = Vec::new();
    if let Some(before) = store.content_before(old.source, &old.detail.id).await? {
        for part in store.parts_from::<PartDetail>(before.source, 0..=0).await? {
            left_over = store.load_run(&part.run).await?.map(|run| run.events).unwrap_or_default();
        }
    }
    let has_ended = stored.iter().any(|event| matches!(event.body, Body::End(_)));
    let last_round = stored.iter().filter_map(|event| event.round).max();
    let kept = new.iter().map(|(event, _)| event).chain(&left_over);
    let kept: Vec<_> = kept.map(|event| (&event.id, &event.body)).collect();
    let mut own = stored.iter().filter(|it| it.record.is_some_and(|it| it.source == old.source));
    Ok(own.all(|event| {
        let is_under_way = !has_ended && event.round == last_round;
        kept.contains(&(&event.id, &event.body))
            || (is_under_way && new.iter().any(|(it, _)| it.id == event.id))
    }))
}

async fn read(folder: &Path) -> Result<(Snapshots, Vec<ImportProblem>)> {
    let folder = folder.to_owned();
    let mut snapshots = tokio::task::spawn_blocking(move || read_snapshots(&folder)).await?;
    let problems = snapshots.problems.drain(..).map(|(path, it)| ImportProblem::new(path, it));
    let problems = problems.collect();
    Ok((snapshots, problems))
}
