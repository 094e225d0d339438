//! Files that were not saved, and that a copy takes from the user's folder while it is in use.

use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::Redirect;
use crate::WorkspaceError;
use crate::workspace::{io_error, links};

/// Larger files are data, and are not searched for the original's path.
const MAX_REDIRECTED_BYTES: u64 = 64 << 20;

/// A file or a link as it was put into the copy.
#[derive(PartialEq, Serialize, Deserialize)]
pub(super) struct UnsavedFile {
    pub name: PathBuf,
    pub is_link: bool,
    size: u64,
    modified: SystemTime,
}

impl UnsavedFile {
    pub fn read(copy: &Path, name: &Path) -> Option<Self> {
        let metadata = copy.join(name).symlink_metadata().ok()?;
        let modified = metadata.modified().ok().filter(|time| *time >= SystemTime::UNIX_EPOCH)?;
        let (name, is_link) = (name.to_str()?.into(), metadata.is_symlink());
        Some(Self { name, is_link, size: metadata.len(), modified })
    }

    /// A run may have replaced a folder with a link, and a file reached through that is not ours.
    pub fn is_unchanged(&self, copy: &Path) -> bool {
        let is_direct = self.folders().all(|folder| !copy.join(folder).is_symlink());
        is_direct && Self::read(copy, &self.name).as_ref() == Some(self)
    }

    /// Removes it, and the folders that this leaves empty.
    pub fn remove(&self, copy: &Path) -> Result<(), WorkspaceError> {
        let path = copy.join(&self.name);
        links::remove(&path).map_err(io_error(&path))?;
        let _ = self.folders().try_for_each(|folder| fs::remove_dir(copy.join(folder)));
        Ok(())
    }

    fn folders(&self) -> impl Iterator<Item = &Path> {
        self.name.ancestors().skip(1).filter(|folder| folder.file_name().is_some())
    }
}

/// Copies a file with its mode and its time, since build tools and Python's cache rely on that.
/// The system clones it where the file system can.
pub(super) fn copy_file(from: &Path, to: &Path, redirect: &Redirect) -> io::Result<()> {
    let metadata = fs::metadata(from)?;
    let is_searched = redirect.is_active() && metadata.len() <= MAX_REDIRECTED_BYTES;
    let bytes = if is_searched { fs::read(from)? } else { Vec::new() };
    match redirect.file_to_copy(&bytes) {
        std::borrow::Cow::Owned(changed) => fs::write(to, changed)?,
        std::borrow::Cow::Borrowed(_) => drop(fs::copy(from, to)?),
    }
    // Windows sets a time only on a file that is open for writing, which a read-only one cannot be.
    if let Ok(file) = fs::File::options().read(true).write(cfg!(windows)).open(to) {
        file.set_modified(metadata.modified()?)?;
    }
    fs::set_permissions(to, metadata.permissions())
}
