//! The copy of a store that is saved before it is migrated.

use std::fs::{self, File};
use std::path::Path;

use crate::home::create_private;
use crate::{Result, Store};

/// `VACUUM INTO` can be left incomplete and does not sync, hence the temporary name.
#[tracing::instrument(level = "debug", name = "back_up_store", skip_all, fields(version = version))]
pub(super) async fn save(store: &Store, path: &Path, version: u32) -> Result<()> {
    let unfinished = path.with_extension("backup.tmp");
    let discard = || {
        let _ = fs::remove_file(&unfinished);
        let _ = fs::remove_file(path.with_extension("backup.tmp-journal"));
    };
    discard();
    create_private(&unfinished)?;
    let copy = sqlx::query("VACUUM INTO ?").bind(unfinished.to_string_lossy().into_owned());
    copy.execute(&store.writer).await.inspect_err(|_| discard())?;
    File::options().write(true).open(&unfinished)?.sync_all()?;
    Ok(fs::rename(&unfinished, path.with_extension(format!("v{version}.backup")))?)
}
