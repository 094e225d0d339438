//! The copy of a store that is saved before it is migrated.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use super::MIGRATIONS;
use crate::home::create_private;
use crate::{Result, Store, StoreError};

/// For the log, and for the tables that a migration adds.
const SPARE_BYTES: u64 = 8 << 20;

/// A migration needs room for the backup, and for the new form of the data beside the old.
pub(super) async fn check_room(store: &Store, path: &Path) -> Result<()> {
    discard_unfinished(path);
    let size = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size";
    let size: i64 = sqlx::query_scalar(size).fetch_one(&store.writer).await?;
    let (needed, free) = (2 * size as u64 + SPARE_BYTES, fs4::available_space(path)?);
    if free < needed { Err(StoreError::NoRoomToMigrate { needed, free }) } else { Ok(()) }
}

fn discard_unfinished(path: &Path) {
    let _ = fs::remove_file(path.with_extension("backup.tmp"));
    let _ = fs::remove_file(path.with_extension("backup.tmp-journal"));
}

/// `VACUUM INTO` can be left incomplete and does not sync, hence the temporary name.
#[tracing::instrument(level = "debug", name = "back_up_store", skip_all, fields(version = version))]
pub(super) async fn save(store: &Store, path: &Path, version: u32) -> Result<()> {
    let unfinished = path.with_extension("backup.tmp");
    create_private(&unfinished)?;
    let copy = sqlx::query("VACUUM INTO ?").bind(unfinished.to_string_lossy().into_owned());
    copy.execute(&store.writer).await.inspect_err(|_| discard_unfinished(path))?;
    File::options().write(true).open(&unfinished)?.sync_all()?;
    Ok(fs::rename(&unfinished, backup_of(path, version))?)
}

fn backup_of(path: &Path, version: u32) -> PathBuf {
    path.with_extension(format!("v{version}.backup"))
}

pub(crate) fn backups(path: &Path) -> Vec<PathBuf> {
    let versions = 1..MIGRATIONS.len() as u32;
    versions.map(|version| backup_of(path, version)).filter(|backup| backup.exists()).collect()
}
