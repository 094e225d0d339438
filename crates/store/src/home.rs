//! The data folder, and the locks in it by which processes divide their work.

use std::fs::{DirBuilder, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use loopscope_trace::ContentHash;

use crate::{Result, StoreError};

/// The data folder, by its canonical path.
#[derive(Clone, Debug)]
pub struct Home(PathBuf);

/// Held until it is dropped or its process dies, however that happens.
#[derive(Debug)]
pub struct Lock {
    _file: File,
}

impl Home {
    pub fn create(path: &Path) -> Result<Self> {
        let create = || {
            create_private_folder(&path.join("locks"))?;
            path.canonicalize()
        };
        create().map(Self).map_err(|cause| StoreError::Home { path: path.into(), cause })
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Creates a folder in it that only the owner may open, whatever the data folder allows.
    pub fn private_folder(&self, name: &str) -> io::Result<()> {
        create_private_folder(&self.0.join(name))
    }

    /// Takes the lock of this name, unless someone holds it.
    pub fn try_lock(&self, name: &str) -> Result<Option<Lock>> {
        let file = self.lock_file(name)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Lock { _file: file })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(StoreError::Lock(error)),
        }
    }

    /// Waits for the lock of this name. It blocks the thread.
    pub fn lock(&self, name: &str) -> Result<Lock> {
        if let Some(lock) = self.try_lock(name)? {
            return Ok(lock);
        }
        let _span = tracing::debug_span!("wait_for_lock", lock = name).entered();
        let file = self.lock_file(name)?;
        file.lock().map_err(StoreError::Lock)?;
        Ok(Lock { _file: file })
    }

    /// Whether someone holds the lock. Looking makes a `try_lock` at the same instant fail.
    pub fn is_locked(&self, name: &str) -> bool {
        File::open(self.lock_path(name))
            .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    fn lock_file(&self, name: &str) -> Result<File> {
        let mut options = File::options();
        options.create(true).write(true).truncate(false);
        options.open(self.lock_path(name)).map_err(StoreError::Lock)
    }

    /// Names are hashed because a run's id comes from a trace and could be a path.
    fn lock_path(&self, name: &str) -> PathBuf {
        self.0.join("locks").join(ContentHash::of(name).to_string())
    }
}

/// Traces hold prompts and customers' data, so only the owner may look in.
fn create_private_folder(path: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}

/// Creates an empty file, if there is none, that only its owner may read, whatever its folder
/// allows. SQLite gives its log the same permissions.
pub(crate) fn create_private(path: &Path) -> io::Result<()> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    // An existing file is never opened: closing it would drop this process's SQLite locks on it.
    match options.write(true).create_new(true).open(path) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
        _ => Ok(()),
    }
}
