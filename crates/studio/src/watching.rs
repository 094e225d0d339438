//! Watching the folders that the user added, so that runs grow as their files do.
//!
//! One process watches at a time. The others wait for its lock, and one takes over when it ends.

mod notices;
mod reader;

use std::path::{Path, PathBuf};
use std::time::Duration;

use self::notices::Notices;
use self::reader::Reader;
use crate::home::with_home;
use crate::{Error, ImportReport, Result, Studio};

pub(crate) const WATCHER_LOCK: &str = "watcher";
const FOLDERS: &str = "watched_folders";
/// A writer's burst of lines is read at once.
const SETTLE: Duration = Duration::from_millis(40);
/// How often a folder is looked through while the system cannot tell us of its changes.
const POLL: Duration = Duration::from_millis(700);

impl Studio {
    /// Adds a folder to those that are watched, from now on and after every start.
    pub async fn add_watched_folder(&self, folder: &Path) -> Result<PathBuf> {
        let cannot =
            |cause: String| Error::usage(format!("cannot watch {}: {cause}", folder.display()));
        let folder = with_home(folder).canonicalize().map_err(|error| cannot(error.to_string()))?;
        if !folder.is_dir() {
            return Err(cannot("it is not a folder".into()).hint("Watch the folder that holds it."));
        }
        if folder.to_str().is_none() {
            return Err(cannot("its name is not valid Unicode".into()));
        }
        let mut store = self.store.write().await?;
        let mut folders: Vec<PathBuf> = store.value(FOLDERS).await?.unwrap_or_default();
        if !folders.contains(&folder) {
            folders.push(folder.clone());
            store.set_value(FOLDERS, &folders).await?;
        }
        store.commit().await?;
        Ok(folder)
    }

    /// Stops watching a folder. Its runs stay.
    pub async fn remove_watched_folder(&self, folder: &Path) -> Result<()> {
        let named = with_home(folder);
        let names = [named.canonicalize().ok(), std::path::absolute(&named).ok()];
        let mut store = self.store.write().await?;
        let mut folders: Vec<PathBuf> = store.value(FOLDERS).await?.unwrap_or_default();
        let found = folders.iter().position(|known| names.contains(&Some(known.clone())));
        let missing = || Error::not_found(format!("{} is not being watched", folder.display()));
        folders.remove(found.ok_or_else(missing)?);
        store.set_value(FOLDERS, &folders).await?;
        Ok(store.commit().await?)
    }

    pub async fn watched_folders(&self) -> Result<Vec<PathBuf>> {
        Ok(self.store.read().await?.value(FOLDERS).await?.unwrap_or_default())
    }

    /// Watches until the future is dropped. `on_read` is told of each file that was read.
    pub async fn watch(&self, on_read: impl Fn(&ImportReport) + Send + Sync) -> Result<()> {
        let (sender, turn) = tokio::sync::oneshot::channel();
        let home = self.home.clone();
        // Not one of the runtime's threads, which it would wait for at exit.
        std::thread::spawn(move || sender.send(home.lock(WATCHER_LOCK)));
        let _lock = turn.await.map_err(Error::failed)??;

        let mut changes = self.changes().subscribe();
        changes.mark_changed();
        let mut notices = Notices::default();
        let mut reader = Reader::new(self.clone());
        loop {
            tokio::select! {
                biased;
                _ = changes.changed() => {
                    let folders = self.watched_folders().await;
                    let folders = folders.inspect_err(|error| tracing::warn!("{error}"));
                    folders.into_iter().for_each(|folders| notices.set_folders(folders));
                }
                () = notices.wait() => tokio::time::sleep(SETTLE).await,
                () = std::future::ready(()), if reader.has_backlog() => {}
                () = tokio::time::sleep(POLL), if notices.is_deaf() => notices.poll(),
            }
            if let Err(error) = reader.step(&notices.take(), &on_read).await {
                // The store is busy or the disk is full. The file is still there to be read.
                tracing::warn!("a watched file was not stored, and will be tried again: {error}");
                tokio::time::sleep(POLL).await;
            }
        }
    }

    /// Watches in the background until `stop`.
    pub(crate) fn watch_until(&self, stop: tokio_util::sync::CancellationToken) {
        let studio = self.clone();
        tokio::spawn(stop.run_until_cancelled_owned(async move {
            if let Err(error) = studio.watch(|_| {}).await {
                tracing::warn!("folders are not being watched: {error}");
            }
        }));
    }
}
