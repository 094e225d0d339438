//! The parts of the data folder that belong to executed runs: saved folders and forks' copies.

use std::path::PathBuf;

use loopscope_replay::{Program, Surroundings, Workspaces};

use super::Attendance;
use super::loops::{LOOP, Local};
use super::recording::read_spans;
use crate::{Result, Studio};

/// The run value that holds a program recorded here. An import cannot set one, so it is trusted.
pub(super) const PROGRAM: &str = "program";

impl Studio {
    pub(super) fn workspaces(&self) -> Workspaces {
        Workspaces::new(self.home().join("workspaces"))
    }

    /// A folder of the run's own, which goes when the run is deleted. It is not created here.
    pub(super) fn scratch(&self, id: &str) -> PathBuf {
        self.home().join("work").join(id)
    }

    pub(super) async fn surroundings(
        &self,
        id: &str,
        attendance: Attendance,
    ) -> Result<Surroundings> {
        let (providers, io) = (self.providers().await?, attendance.program_io);
        Ok(Surroundings {
            providers,
            redactor: self.redactor().await?,
            workspaces: self.workspaces(),
            scratch: self.scratch(id),
            io,
            read_spans,
        })
    }

    /// Removes the copies and the saved files that no stored run needs.
    pub(crate) async fn tidy_folders(&self) -> Result<()> {
        let mut store = self.store.read().await?;
        let mut unused = Vec::new();
        for folder in std::fs::read_dir(self.home().join("work")).into_iter().flatten().flatten() {
            let id = folder.file_name().to_string_lossy().into_owned();
            if store.run(&id).await?.is_none()
                && !self.home.is_locked(&crate::runs::Execution::lock_name(&id))
            {
                unused.push(folder.path());
            }
        }
        let programs: Vec<Program> = store.run_values(PROGRAM).await?;
        let loops: Vec<Local> = store.run_values(LOOP).await?;
        drop(store);
        let workspaces = self.workspaces();
        let tidy = move || {
            let folders = unused.iter().filter_map(|folder| std::fs::remove_dir_all(folder).err());
            let saved = programs.iter().map(|program| program.workspace);
            let saved = saved.chain(loops.iter().map(|local| local.saved_folder));
            let files = workspaces.keep_only(saved.flatten()).err();
            for error in folders.map(|it| it.to_string()).chain(files.map(|it| it.to_string())) {
                tracing::warn!("files of a deleted run remain: {error}");
            }
        };
        Ok(tokio::task::spawn_blocking(tidy).await?)
    }
}
