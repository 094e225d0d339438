//! The parts of the data folder that belong to executed runs: saved folders and forks' copies.

use std::path::PathBuf;

use loopscope_replay::{Program, Workdir, Workspaces, remove_folder};
use loopscope_store::{Home, Lock, Store};

use super::loops::{LOOP, LocalLoop};
use crate::runs::Execution;
use crate::{Error, Result};

/// The run value that holds a program recorded here. An import cannot set one, so it is trusted.
pub(super) const PROGRAM: &str = "program";

/// Saved working folders, and the copies that runs work in.
#[derive(Clone)]
pub(crate) struct RunFolders {
    pub(crate) home: Home,
    pub(crate) store: Store,
}

impl RunFolders {
    /// The data folder without Windows' `\\?\`, which the commands in a copy cannot work with.
    fn root(&self) -> &std::path::Path {
        dunce::simplified(self.home.path())
    }

    pub(super) fn workspaces(&self) -> Workspaces {
        Workspaces::new(self.root().join("workspaces"))
    }

    /// A folder of the run's own, which goes when the run is deleted. It is not created here.
    pub(super) fn scratch(&self, id: &str) -> PathBuf {
        self.root().join("work").join(id)
    }

    /// Held from the saving of a folder until its run is stored, and while saved files are removed,
    /// so that the files of a run that is starting never look unused.
    pub(super) async fn lock_saved_folders(&self) -> Result<Lock> {
        let home = self.home.clone();
        Ok(tokio::task::spawn_blocking(move || home.lock("saved folders")).await??)
    }

    /// Takes the borrowed files out of the copy of the run `id`, whose lock the caller holds, and
    /// out of those that a killed process left open.
    pub(super) async fn close_copies(&self, id: &str) {
        let (home, own, all) = (self.home.clone(), id.to_owned(), self.scratch_folders());
        let close = move || {
            for (id, scratch) in all.into_iter().filter(|(_, it)| Workdir::is_open_in(it)) {
                let lock = home.try_lock(&Execution::lock_name(&id)).ok().flatten();
                if (id == own || lock.is_some())
                    && let Err(error) = Workdir::close(&scratch)
                {
                    tracing::warn!(
                        "the copy of the run {id} keeps files that it borrowed: {error}"
                    );
                }
            }
        };
        let _ = tokio::task::spawn_blocking(close).await;
    }

    /// Removes the copies and the saved files that no stored run needs.
    pub(crate) async fn remove_unused(&self) -> Result<()> {
        let _saving = self.lock_saved_folders().await?;
        // Locks are looked at first: a run is stored before its lock is given up.
        let mut idle = self.scratch_folders();
        idle.retain(|(id, _)| !self.home.is_locked(&Execution::lock_name(id)));
        let mut store = self.store.read().await?;
        let mut unused = Vec::new();
        for (id, folder) in idle {
            if store.run(&id).await?.is_none() {
                unused.push(folder);
            }
        }
        let programs: Vec<Program> = store.run_values(PROGRAM).await?;
        let loops: Vec<LocalLoop> = store.run_values(LOOP).await?;
        drop(store);
        let workspaces = self.workspaces();
        let tidy = move || {
            let remove = |folder: &PathBuf| {
                let _ = Workdir::close(folder);
                remove_folder(folder).err().map(|error| format!("{}: {error}", folder.display()))
            };
            let mut errors: Vec<String> = unused.iter().filter_map(remove).collect();
            let saved = programs.iter().map(|program| program.workspace);
            let saved = saved.chain(loops.iter().map(|local| local.saved_folder));
            errors.extend(workspaces.keep_only(saved.flatten()).err().map(|it| it.to_string()));
            errors
        };
        match tokio::task::spawn_blocking(tidy).await?.first() {
            Some(error) => Err(Error::failed(format!(
                "the runs were deleted, but some of their files remain: {error}"
            ))),
            None => Ok(()),
        }
    }

    /// Each with the id of its run.
    fn scratch_folders(&self) -> Vec<(String, PathBuf)> {
        let entries = std::fs::read_dir(self.root().join("work")).into_iter().flatten().flatten();
        let folders = entries.filter(|entry| entry.path().is_dir());
        folders.map(|it| (it.file_name().to_string_lossy().into_owned(), it.path())).collect()
    }
}
