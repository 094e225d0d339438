//! Joining the runs of subagents to their parents' runs.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use loopscope_store::{Store, Transaction};

use crate::part::{Part, Role};
use crate::part_writer::EditableRun;
use crate::walk::{folder_prefix, subagent_folder};
use crate::{FileOutcome, Result};

/// Joins each subagent in `folder` whose parent is stored. Its id then names the parent.
#[tracing::instrument(level = "debug", name = "join_subagents", skip_all)]
pub(crate) async fn join_subagents(store: &Store, folder: &Path) -> Result<()> {
    let parts: Vec<Part> = store.read().await?.parts_to_join(&folder_prefix(folder)).await?;
    let mut by_parent: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for part in parts {
        by_parent.entry(part.pending_parent.unwrap_or_default()).or_default().push(part.run);
    }
    for (parent, children) in by_parent {
        let mut store = store.write().await?;
        join(&mut store, &parent, &children).await?;
        store.commit().await?;
    }
    Ok(())
}

/// The files of the subagents that were deleted along with the run of `file`, if that was.
pub(crate) async fn deleted_subagents(store: &Store, file: &Path) -> Result<Vec<PathBuf>> {
    let mut store = store.read().await?;
    let known = store.file::<FileOutcome>(&file.to_string_lossy()).await?;
    let Some((FileOutcome { runs, .. }, false)) = known else { return Ok(Vec::new()) };
    if runs.is_empty() || !store.current_ids(&runs).await?.is_empty() {
        return Ok(Vec::new());
    }
    let folder = subagent_folder(file);
    let is_subagent = |(path, outcome): &(String, FileOutcome)| {
        outcome.parent.as_ref().is_some_and(|parent| runs.contains(parent))
            || folder.as_ref().is_some_and(|folder| Path::new(path).starts_with(folder))
    };
    let files = store.files_without_records().await?;
    Ok(files.into_iter().filter(is_subagent).map(|(path, _)| path.into()).collect())
}

async fn join(store: &mut Transaction, parent: &str, children: &[String]) -> Result<()> {
    // A run that is not made of parts, such as one of spans, is not ours to change.
    let parent = EditableRun::load(store, parent).await?.filter(|run| !run.pieces.is_empty());
    let Some(mut parent) = parent else { return Ok(()) };
    let id = parent.info.id.clone();
    for child in children {
        let Some(child) = EditableRun::load(store, child).await? else { continue };
        // Parts are told apart by their sources. This also keeps a run from joining itself.
        let is_present = |source| parent.pieces.iter().any(|piece| piece.part.source == source);
        if child.pieces.iter().any(|piece| is_present(piece.part.source)) {
            continue;
        }
        let parts: Vec<Part> = store.parts_of(&child.info.id).await?;
        for copy in parts.into_iter().filter(|part| part.detail.role == Role::Copy) {
            store.put_part(&Part { run: id.clone(), ..copy }).await?;
        }
        for mut piece in child.pieces {
            match piece.part.detail.role {
                Role::Snapshots => continue,
                role => piece.is_standalone = role != Role::Subagent,
            }
            (piece.part.run, piece.part.pending_parent) = (id.clone(), None);
            piece.part.detail.role = Role::Subagent;
            store.put_part(&piece.part).await?;
            parent.pieces.push(piece);
        }
        store.merge_run(&child.info.id, &id).await?;
    }
    parent.write(store).await
}
