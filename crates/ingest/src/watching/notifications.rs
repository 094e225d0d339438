//! What the system tells us about changes in the watched folders.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use notify::{Config, RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::Notify;

use crate::locked;

#[derive(Default)]
pub(super) struct Notifications {
    /// Each folder, with its watcher unless it is missing or the system has none to spare.
    folders: Vec<(PathBuf, Option<RecommendedWatcher>)>,
    pending: Arc<PendingPaths>,
}

#[derive(Default)]
struct PendingPaths {
    paths: Mutex<BTreeSet<PathBuf>>,
    wake: Notify,
}

impl PendingPaths {
    fn add(&self, paths: impl IntoIterator<Item = PathBuf>) {
        locked(&self.paths).extend(paths);
        self.wake.notify_one();
    }
}

pub(super) struct Changes {
    pub folders: Vec<PathBuf>,
    /// Files and folders that may have changed.
    pub paths: BTreeSet<PathBuf>,
}

impl Notifications {
    /// A folder that is new is reported as changed.
    pub fn set_folders(&mut self, wanted: Vec<PathBuf>) {
        self.folders.retain(|(folder, _)| wanted.contains(folder));
        for folder in wanted {
            if !self.folders.iter().any(|(known, _)| *known == folder) {
                tracing::debug!(?folder, "watching");
                let watcher = listen(&folder, &self.pending).inspect_err(|error| {
                    tracing::warn!("{} will be polled: {error}", folder.display());
                });
                self.pending.add([folder.clone()]);
                self.folders.push((folder, watcher.ok()));
            }
        }
    }

    pub async fn wait(&self) {
        self.pending.wake.notified().await;
    }

    pub fn needs_polling(&self) -> bool {
        self.folders.iter().any(|(_, watcher)| watcher.is_none())
    }

    pub fn poll(&mut self) {
        for (folder, watcher) in self.folders.iter_mut().filter(|(_, it)| it.is_none()) {
            *watcher = listen(folder, &self.pending).ok();
            locked(&self.pending.paths).insert(folder.clone());
        }
    }

    pub fn take(&mut self) -> Changes {
        let paths = std::mem::take(&mut *locked(&self.pending.paths));
        // A folder that is deleted and made again is not the one that was being watched.
        for (folder, watcher) in self.folders.iter_mut().filter(|(it, _)| paths.contains(it)) {
            *watcher = listen(folder, &self.pending).ok();
        }
        Changes { folders: self.folders.iter().map(|(it, _)| it.clone()).collect(), paths }
    }
}

fn listen(
    folder: &std::path::Path,
    pending: &Arc<PendingPaths>,
) -> notify::Result<RecommendedWatcher> {
    folder.metadata()?;
    let (pending, whole) = (pending.clone(), folder.to_owned());
    let on_event = move |event: notify::Result<notify::Event>| match event {
        Ok(event) if event.kind.is_access() => {}
        Ok(event) if !event.need_rescan() => pending.add(event.paths),
        // Events were lost, so anything may have changed.
        _ => pending.add([whole.clone()]),
    };
    let mut watcher =
        RecommendedWatcher::new(on_event, Config::default().with_follow_symlinks(false))?;
    watcher.watch(folder, RecursiveMode::Recursive)?;
    Ok(watcher)
}
