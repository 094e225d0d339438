//! Watching the folders that the user added, so that runs grow as their files do.
//!
//! One process watches at a time. The others wait for its lock, and one takes over when it ends.

mod notifications;
mod reader;
mod recent;

use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::time::Instant;

use self::notifications::Notifications;
use self::reader::Reader;
use crate::walk::expand_tilde;
use crate::{FileImporter, ImportReport, IngestError, Result};

const WATCHER_LOCK: &str = "watcher";
const FOLDERS: &str = "watched_folders";
/// A writer's burst of lines is read at once.
const DEBOUNCE: Duration = Duration::from_millis(40);
/// How often files and folders are looked at whose changes the system may not tell us of.
const POLL: Duration = Duration::from_millis(700);

/// Keeps the list of watched folders, and imports their files as they change. Cheap to clone.
#[derive(Clone)]
pub struct FolderWatcher {
    importer: FileImporter,
}

impl FolderWatcher {
    pub fn new(importer: FileImporter) -> Self {
        Self { importer }
    }

    /// Whether some process is watching now.
    pub fn is_watching(&self) -> bool {
        self.importer.home.is_locked(WATCHER_LOCK)
    }

    /// Adds a folder to those that are watched, from now on and after every start.
    pub async fn add(&self, folder: &Path) -> Result<PathBuf> {
        let cannot = |cause: String| IngestError::CannotWatch { folder: folder.into(), cause };
        let named = folder;
        let folder =
            expand_tilde(folder).canonicalize().map_err(|error| cannot(error.to_string()))?;
        if !folder.is_dir() {
            return Err(IngestError::NotAFolder(named.into()));
        }
        if folder.to_str().is_none() {
            return Err(cannot("its name is not valid Unicode".into()));
        }
        let mut store = self.importer.store.write().await?;
        let mut folders: Vec<PathBuf> = store.value(FOLDERS).await?.unwrap_or_default();
        if !folders.contains(&folder) {
            folders.push(folder.clone());
            store.set_value(FOLDERS, &folders).await?;
        }
        store.commit().await?;
        Ok(folder)
    }

    /// Stops watching a folder. Its runs stay.
    pub async fn remove(&self, folder: &Path) -> Result<()> {
        let named = expand_tilde(folder);
        let names = [named.canonicalize().ok(), std::path::absolute(&named).ok()];
        let mut store = self.importer.store.write().await?;
        let mut folders: Vec<PathBuf> = store.value(FOLDERS).await?.unwrap_or_default();
        let found = folders.iter().position(|known| names.contains(&Some(known.clone())));
        let missing = || IngestError::NotWatched(folder.into());
        folders.remove(found.ok_or_else(missing)?);
        store.set_value(FOLDERS, &folders).await?;
        Ok(store.commit().await?)
    }

    pub async fn folders(&self) -> Result<Vec<PathBuf>> {
        Ok(self.importer.store.read().await?.value(FOLDERS).await?.unwrap_or_default())
    }

    /// Watches until the future is dropped. `on_read` is called for each file that was read.
    pub async fn watch(&self, on_read: impl Fn(&ImportReport) + Send + Sync) -> Result<()> {
        let (sender, acquired) = tokio::sync::oneshot::channel();
        let home = self.importer.home.clone();
        // A plain thread, because the runtime would wait for one of its own at exit.
        std::thread::spawn(move || sender.send(home.lock(WATCHER_LOCK)));
        let _lock = acquired.await.map_err(|error| IngestError::Internal(error.to_string()))??;

        let mut changes = self.importer.store.subscribe();
        changes.mark_changed();
        let mut notifications = Notifications::default();
        let mut reader = Reader::new(self.importer.clone());
        let mut polled = Instant::now();
        loop {
            let interval = notifications.needs_polling().then_some(POLL).or(reader.poll_interval());
            let next_poll = polled + interval.unwrap_or_default();
            tokio::select! {
                biased;
                _ = changes.changed() => {
                    let folders = self.folders().await;
                    let folders = folders.inspect_err(|error| tracing::warn!("the list of watched folders cannot be read: {error}"));
                    folders.into_iter().for_each(|folders| notifications.set_folders(folders));
                }
                () = notifications.wait() => tokio::time::sleep(DEBOUNCE).await,
                () = std::future::ready(()), if reader.has_backlog() => {}
                () = tokio::time::sleep_until(next_poll), if interval.is_some() => {}
            }
            let is_due = interval.is_some() && next_poll <= Instant::now();
            if is_due {
                notifications.poll();
            }
            let changed = notifications.take();
            if is_due {
                reader.poll(&changed);
                polled = Instant::now();
            }
            if let Err(error) = reader.step(&changed, &on_read).await {
                // The store is busy or the disk is full. The file is still there to be read.
                tracing::warn!("a watched file was not stored, and will be tried again: {error}");
                tokio::time::sleep(POLL).await;
            }
        }
    }
}
