//! A folder of files that are named by the hash of their content.

use std::collections::HashSet;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::{fs, io};

use loopscope_trace::ContentHash;
use rayon::prelude::*;

use super::{WorkspaceError, io_error};

#[derive(Clone, Debug)]
pub(super) struct ObjectStore(pub PathBuf);

impl ObjectStore {
    pub fn path(&self, hash: ContentHash) -> PathBuf {
        self.0.join(hash.to_string())
    }

    pub fn get(&self, hash: ContentHash) -> io::Result<Vec<u8>> {
        let bytes = fs::read(self.path(hash))?;
        match ContentHash::of(&bytes) == hash {
            true => Ok(bytes),
            false => Err(io::Error::new(io::ErrorKind::InvalidData, "its saved copy is damaged")),
        }
    }

    /// The file is safe from a power cut only after [`Self::sync`].
    pub fn put(&self, bytes: &[u8]) -> Result<ContentHash, WorkspaceError> {
        let hash = ContentHash::of(bytes);
        let path = self.path(hash);
        if fs::read(&path).is_ok_and(|known| known == bytes) {
            return Ok(hash);
        }
        let write = || {
            fs::create_dir_all(&self.0)?;
            let mut file = tempfile::NamedTempFile::new_in(&self.0)?;
            file.write_all(bytes)?;
            file.persist(&path).map(drop).map_err(io::Error::from)
        };
        write().map(|()| hash).map_err(io_error(&path))
    }

    /// Syncs the files together after all are written, so that the file system can batch the work.
    pub fn sync(&self, hashes: HashSet<ContentHash>) -> Result<(), WorkspaceError> {
        let paths = hashes.into_par_iter().map(|hash| self.path(hash));
        paths.try_for_each(|path| sync_file(&path).map_err(io_error(&path)))?;
        for folder in self.0.ancestors().take(2).filter(|_| cfg!(unix)) {
            fs::File::open(folder).and_then(|it| it.sync_all()).map_err(io_error(folder))?;
        }
        Ok(())
    }

    pub fn keep_only(&self, kept: &HashSet<ContentHash>) -> Result<(), WorkspaceError> {
        let kept: HashSet<PathBuf> = kept.iter().map(|&hash| self.path(hash)).collect();
        let stored = fs::read_dir(&self.0).into_iter().flatten().flatten().map(|it| it.path());
        stored
            .filter(|path| !kept.contains(path))
            .try_for_each(|path| fs::remove_file(&path).map_err(io_error(&path)))
    }
}

/// On macOS `sync_all` flushes the drive's whole cache, so it is called only for the folder.
#[cfg(unix)]
fn sync_file(path: &Path) -> io::Result<()> {
    Ok(rustix::fs::fsync(fs::File::open(path)?)?)
}

#[cfg(not(unix))]
fn sync_file(path: &Path) -> io::Result<()> {
    fs::File::options().write(true).open(path)?.sync_all()
}
