//! Reading the watched files that changed: live ones at once, and the backlog in between.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use quick_cache::unsync::Cache;

use super::notifications::Changes;
use super::recent::RecentFiles;
use crate::input::Input;
use crate::join::{deleted_subagents, join_subagents};
use crate::resumed::link_resumed_sessions;
use crate::snapshots::{attach_snapshots, runs_beside};
use crate::tail::Tail;
use crate::walk::{Listing, folder_prefix, is_ignored, is_source, walk};
use crate::{FileImporter, FileOutcome, FileStamp, ImportReport, Result};

/// How many files can grow in turn without any being read again from its start.
const OPEN_TAILS: usize = 32;

pub(super) struct Reader {
    importer: FileImporter,
    /// Each file as it was when it was last read.
    stamps: HashMap<PathBuf, FileStamp>,
    tails: Cache<PathBuf, Tail>,
    recent: RecentFiles,
    /// Paths that the system reported as changed, and that are not handled yet.
    reported: BTreeSet<PathBuf>,
    /// Files that were found by looking through a folder, the newest last.
    backlog: Vec<PathBuf>,
    /// Files that are to be read although they have not changed.
    to_reread: BTreeSet<PathBuf>,
    snapshot_folders: BTreeSet<PathBuf>,
    needs_joining: bool,
}

impl Reader {
    pub fn new(importer: FileImporter) -> Self {
        let (stamps, reported, backlog) = Default::default();
        let (to_reread, snapshot_folders, needs_joining) = Default::default();
        Self {
            importer,
            stamps,
            tails: Cache::new(OPEN_TAILS),
            recent: RecentFiles::default(),
            reported,
            backlog,
            to_reread,
            snapshot_folders,
            needs_joining,
        }
    }

    pub fn has_backlog(&self) -> bool {
        !(self.reported.is_empty() && self.backlog.is_empty() && self.snapshot_folders.is_empty())
            || self.needs_joining
    }

    /// How long to wait between calls of `poll`. `None` while there is no reason to call it.
    pub fn poll_interval(&self) -> Option<Duration> {
        self.recent.interval(SystemTime::now())
    }

    /// Looks for changes to the files that changed last.
    pub fn poll(&mut self, changes: &Changes) {
        self.recent.retain(SystemTime::now(), |path| {
            let is_watched = changes.folders.iter().any(|folder| path.starts_with(folder));
            let Some(stamp) = FileStamp::of(path).filter(|_| is_watched) else { return false };
            if self.stamps.get(path) != Some(&stamp) {
                self.reported.insert(path.into());
            }
            true
        });
    }

    fn note_read(&mut self, path: &Path, outcome: &FileOutcome) {
        self.stamps.insert(path.into(), outcome.stamp);
        if !outcome.is_skipped {
            self.recent.note(path, outcome.stamp, SystemTime::now());
        }
    }

    /// Handles the changes, and with one file of the backlog. After an error, what is not done
    /// is left for the next step.
    pub async fn step(
        &mut self,
        changes: &Changes,
        on_read: &(impl Fn(&ImportReport) + Sync),
    ) -> Result<()> {
        self.reported.extend(changes.paths.iter().cloned());
        let is_live = !self.reported.is_empty();
        while let Some(path) = self.reported.first().cloned() {
            if self.is_watched(&path, changes) {
                self.handle_change(&path, on_read).await?;
            }
            self.reported.remove(&path);
        }
        if let Some(path) = self.backlog.last().cloned() {
            if self.is_watched(&path, changes) {
                self.read(&path, on_read).await?;
            }
            self.backlog.pop();
        }
        if is_live || self.backlog.is_empty() {
            self.join_runs(changes).await?;
        }
        Ok(())
    }

    /// A path with a link in it could lead anywhere.
    fn is_watched(&self, path: &Path, changes: &Changes) -> bool {
        let holds_it =
            |it: &PathBuf| path.starts_with(it) && !is_ignored(path, it, self.importer.home.path());
        changes.folders.iter().any(holds_it) && path.canonicalize().is_ok_and(|real| real == path)
    }

    async fn handle_change(
        &mut self,
        path: &Path,
        on_read: &(impl Fn(&ImportReport) + Sync),
    ) -> Result<()> {
        let mut found = Listing::default();
        if path.is_dir() {
            let (folder, home) = (path.to_owned(), self.importer.home.path().to_owned());
            let span = tracing::debug_span!("list_files", folder = ?folder);
            let list = move || span.in_scope(|| walk(&folder, &home));
            found = tokio::task::spawn_blocking(list).await?;
            let known = self
                .importer
                .store
                .read()
                .await?
                .files::<FileOutcome>(&folder_prefix(path))
                .await?;
            known.iter().for_each(|(path, outcome)| self.note_read(Path::new(path), outcome));
            found.files.retain(|(path, stamp)| self.stamps.get(path) != Some(stamp));
            found.files.sort_by_key(|(_, stamp)| stamp.modified);
            self.backlog.extend(found.files.into_iter().map(|(path, _)| path));
        } else {
            // A database's changes go to its write-ahead log first.
            let database = path.to_str().and_then(|name| name.strip_suffix("-wal"));
            let database = database.map(PathBuf::from).filter(|it| !it.is_symlink());
            found.add(database.unwrap_or_else(|| path.to_owned()));
            for (path, _) in &found.files {
                self.read(path, on_read).await?;
            }
        }
        self.snapshot_folders.extend(found.snapshot_folders);
        self.needs_joining = true;
        Ok(())
    }

    async fn read(&mut self, path: &Path, on_read: &(impl Fn(&ImportReport) + Sync)) -> Result<()> {
        // Opening anything but a plain file, such as a pipe, could wait for ever.
        let is_known =
            FileStamp::of(path).as_ref() == self.stamps.get(path) && !self.to_reread.contains(path);
        if is_known || !is_source(path) {
            return Ok(());
        }
        // A deleted session that grows comes back, and must not come back without its subagents.
        for subagent in deleted_subagents(&self.importer.store, path).await? {
            if subagent != path && self.to_reread.insert(subagent.clone()) {
                self.reported.insert(subagent);
            }
        }
        let tail = self.tails.remove(path).map(|(_, tail)| tail);
        let (mut outcome, tail) = self.importer.follow(&Input::of_file(path.into()), tail).await?;
        self.note_read(path, &outcome);
        self.to_reread.remove(path);
        if let Some(tail) = tail {
            self.tails.insert(path.into(), tail);
        }
        let snapshots = path.with_file_name(loopscope_import::SNAPSHOT_FOLDER);
        if outcome.runs.len() == 1 && snapshots.is_dir() {
            self.snapshot_folders.insert(snapshots);
        }
        self.needs_joining = true;
        let mut report = ImportReport::default();
        outcome.unfinished = None;
        outcome.add_to(&mut report);
        on_read(&report);
        Ok(())
    }

    /// Joins snapshots and subagents to their runs, and links resumed sessions.
    async fn join_runs(&mut self, changes: &Changes) -> Result<()> {
        while let Some(folder) = self.snapshot_folders.first() {
            let mut runs = Vec::new();
            if !changes.folders.contains(folder) {
                runs = runs_beside(&self.importer.store, folder).await?;
            }
            for run in &runs {
                attach_snapshots(&self.importer.store, run, folder).await?;
            }
            if runs.is_empty() && !self.backlog.iter().any(|it| it.parent() == folder.parent()) {
                self.importer.import_snapshots_alone(folder, &mut ImportReport::default()).await?;
            }
            self.snapshot_folders.pop_first();
        }
        if self.needs_joining {
            for folder in &changes.folders {
                join_subagents(&self.importer.store, folder).await?;
            }
            link_resumed_sessions(&self.importer.store).await?;
            self.needs_joining = false;
        }
        Ok(())
    }
}
