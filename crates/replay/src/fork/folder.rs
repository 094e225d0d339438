//! Where a fork's program or check runs.

use std::path::PathBuf;
use std::time::Instant;

use loopscope_trace::ContentHash;
use tokio::task::spawn_blocking;

use super::{Caveat, CaveatKind, Description, FolderChoice, Fork};
use crate::{CommandInputs, CopyOf, ExecutionContext, Flow, Halt, Journal, Program, Workdir};

const USE_IN_PLACE: &str = "you can have it work in the folder itself (--in-place)";

pub(super) struct ForkFolder {
    /// The user's own folder.
    pub original: PathBuf,
    pub is_copied: bool,
    /// The saved files that the copy is made from, unless it is made from today's.
    saved: Option<ContentHash>,
    uses: CommandInputs,
    /// What the user can do if no copy can be made.
    hint: &'static str,
}

impl ForkFolder {
    pub fn of_program(fork: &Fork, program: &Program) -> Self {
        let saved = program.workspace.filter(|_| fork.request.folder() == FolderChoice::Saved);
        Self { saved, ..Self::new(fork, program.folder.clone(), program.uses()) }
    }

    /// The folder that a session's project is rebuilt in: `saved`, or else today's.
    pub fn of_rebuilt(fork: &Fork, program: &Program, saved: Option<ContentHash>) -> Self {
        let hint = "to leave the project out, fork the trace alone (--trace-only)";
        Self { saved, hint, ..Self::new(fork, program.folder.clone(), program.uses()) }
    }

    /// A fork of a trace needs a folder only for its check.
    pub fn of_check(fork: &Fork) -> Option<Self> {
        let original = fork.spec.check.as_ref()?.folder.clone();
        let original = original.or(std::env::current_dir().ok()).unwrap_or(".".into());
        let folder = Self::new(fork, original, CommandInputs::default());
        // A window that was opened from the desktop starts at the root, which is nobody's project.
        Some(Self { is_copied: folder.is_copied && folder.original.parent().is_some(), ..folder })
    }

    fn new(fork: &Fork, original: PathBuf, mut uses: CommandInputs) -> Self {
        fork.spec.check.iter().for_each(|check| uses.add_shell_line(&check.command));
        let is_copied = fork.request.folder() != FolderChoice::InPlace;
        Self { original, is_copied, saved: None, uses, hint: USE_IN_PLACE }
    }

    /// Adds how far the copy protects the user's folder.
    pub fn describe(&self, description: &mut Description) {
        if !self.is_copied {
            return;
        }
        if !Workdir::can_mount() {
            description.caveats.push(Caveat::new(CaveatKind::Folder, Workdir::NOT_MOUNTED));
        }
        if let Err(error) = Workdir::check(&self.original, &self.uses) {
            let text = format!("{error}; {}", self.hint);
            description.blockers.push(Caveat::new(CaveatKind::Folder, text));
        }
    }

    pub async fn open(self, execution_context: &ExecutionContext) -> Flow<Workdir> {
        let Self { original, is_copied, saved, uses, hint } = self;
        if !is_copied {
            return Ok(Workdir::direct(&original));
        }
        let ExecutionContext { workspaces, scratch, redactor, .. } = execution_context.clone();
        // Some programs go by the name of their folder.
        let path = scratch.join("folder").join(original.file_name().unwrap_or_default());
        let (source, began) =
            (saved.map_or(CopyOf::Today(original), CopyOf::Saved), Instant::now());
        tracing::debug!(is_saved = saved.is_some(), "restoring the folder");
        let create =
            move || Workdir::create(&workspaces, &source, (&scratch, &path), &uses, &redactor);
        let failed = |why: String| Halt::broke(format!("no copy could be made: {why}; {hint}"));
        let created = spawn_blocking(create).await.map_err(|error| failed(error.to_string()))?;
        let workdir = created.map_err(|error| failed(error.to_string()))?;
        tracing::debug!(elapsed = ?began.elapsed(), "restored the folder");
        Ok(workdir)
    }

    /// Notes in the run if the user's own folder changed while it worked in `workdir`.
    pub async fn close(workdir: Workdir, journal: &mut Journal) {
        if let Ok(Some(text)) = spawn_blocking(move || workdir.changes_to_original()).await {
            journal.notice("folder", text);
        }
    }
}
