//! Where a fork's program or check runs.

use std::io;
use std::path::PathBuf;

use super::{FolderChoice, ForkPlan};
use crate::{CopyOf, Surroundings, Uses, Workdir};

impl ForkPlan {
    /// The user's folder that the fork works in a copy of. A check of a trace has the current one.
    pub(super) fn copied_folder(&self) -> Option<PathBuf> {
        let folder = match &self.program {
            Some(program) => program.folder.clone(),
            None => self.request.verify.as_ref().and_then(|_| std::env::current_dir().ok())?,
        };
        // A window that was opened from the desktop starts at the root, which is nobody's project.
        let is_root = self.program.is_none() && folder.parent().is_none();
        (self.request.folder != FolderChoice::InPlace && !is_root).then_some(folder)
    }

    pub(super) fn uses(&self) -> Uses {
        let mut uses = self.program.as_ref().map(|program| program.uses()).unwrap_or_default();
        self.request.verify.iter().for_each(|line| uses.add_shell_line(line));
        uses
    }

    pub(super) async fn open_folder(&self, surroundings: &Surroundings) -> io::Result<Workdir> {
        let program = self.program.as_ref();
        let Some(folder) = self.copied_folder() else {
            let own = program.map(|program| program.folder.clone());
            return Ok(Workdir::direct(
                &own.or(std::env::current_dir().ok()).unwrap_or(".".into()),
            ));
        };
        let Surroundings { workspaces, scratch, redactor, .. } = surroundings.clone();
        // Some programs go by the name of their folder.
        let path = scratch.join("folder").join(folder.file_name().unwrap_or_default());
        let saved = program.and_then(|it| it.workspace);
        let saved = saved.filter(|_| self.request.folder == FolderChoice::Saved);
        let (source, uses) = (saved.map_or(CopyOf::Today(folder), CopyOf::Saved), self.uses());
        let create =
            move || Workdir::create(&workspaces, &source, (&scratch, &path), &uses, &redactor);
        tokio::task::spawn_blocking(create).await?.map_err(io::Error::other)
    }
}
