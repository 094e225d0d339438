//! A session's project as it was at the fork point: a copy of some base, and the files that differ.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use ignore::WalkBuilder;
use loopscope_analysis::{Evidence, FileHistory, FileVersion, RebuiltFile};
use loopscope_trace::{ContentHash, Origin, Redactor, Timestamp};

use super::AgentSession;
use super::git::{self, Checkout, Commit};
use crate::fork::{Caveat, CaveatKind, Fork, Parent};
use crate::workdir::NewFile;
use crate::workspace::links::resolved;
use crate::workspace::{Entry, is_executable, list_paths};
use crate::{Workdir, Workspaces};

/// What these hold can permit or run commands, so neither a log nor an old commit may write them.
const SETTINGS: [&str; 4] = [".git", ".claude", ".codex", ".mcp.json"];
const MOST_WALKED_FILES: usize = 50_000;
const LARGEST_TEXT_BYTES: u64 = 16 << 20;
const WHERE_IS_IT: &str =
    "say where the project is (--folder), or fork the trace alone (--trace-only)";

#[derive(Default)]
pub(super) struct Project {
    /// The saved folder that is copied, in place of today's.
    pub saved: Option<ContentHash>,
    commit: Option<String>,
    /// `None` takes the file away.
    files: BTreeMap<PathBuf, Option<NewFile>>,
    pub caveats: Vec<Caveat>,
    pub blocker: Option<Caveat>,
}

impl Project {
    /// This blocks.
    pub fn rebuild(
        session: &AgentSession,
        parent: &Parent<'_>,
        fork: &Fork,
        ancestors: &[(FileHistory, u32)],
    ) -> Self {
        let history = parent.analysis.file_history(parent.events);
        let rebuild = || {
            check_folder(session)?;
            let mut builder = Builder::new(session, parent, fork);
            builder.find_start(&history)?;
            for (ancestor, at) in ancestors {
                builder.follow_ancestor(ancestor, *at);
            }
            builder.follow(&history, fork.recording.at)
        };
        rebuild().unwrap_or_else(|why: String| Self {
            blocker: Some(Caveat::new(CaveatKind::Folder, why)),
            ..Self::default()
        })
    }

    pub async fn write_to(&self, workdir: &Workdir) -> io::Result<()> {
        workdir.put_files(&self.files).await?;
        // A worktree's or a linked repository's branches are the user's own.
        let repository = workdir.path().join(".git");
        let is_copied = repository.is_dir() && !repository.join("refs").is_symlink();
        if let Some(commit) = self.commit.as_ref().filter(|_| is_copied) {
            // Later commits would show the agent how the work went on.
            let reset = ["--git-dir=.git", "reset", "-q", commit, "--"];
            let words = ["git"].into_iter().chain(git::QUIET).chain(reset);
            workdir.run(&words.map(String::from).collect::<Vec<_>>()).await?;
        }
        Ok(())
    }
}

fn check_folder(session: &AgentSession) -> Result<(), String> {
    let folder = &session.program.folder;
    let shown = folder.display();
    if folder == Path::new("") {
        Err(format!("the log does not name its project's folder; {WHERE_IS_IT}"))
    } else if !folder.is_dir() {
        Err(format!("there is no folder {shown} on this machine; {WHERE_IS_IT}"))
    } else if resolved(&session.agent.home()).starts_with(folder) {
        Err(format!(
            "{shown} holds your login to {}, which is never copied; {WHERE_IS_IT}",
            session.agent.title()
        ))
    } else {
        Ok(())
    }
}

/// Where the files are as the session found them.
enum Start {
    Saved(BTreeMap<PathBuf, ContentHash>),
    Commit(Checkout),
    /// The latest commit, if there is one, is only a guess at them.
    Unknown(Option<Checkout>),
}

struct Builder<'a> {
    session: &'a AgentSession,
    folder: &'a Path,
    workspaces: &'a Workspaces,
    /// The folder that the run's paths are relative to.
    working_folder: PathBuf,
    /// When the last kept event ended in the user's own folder, and when the last of all did.
    cut_time: Option<Timestamp>,
    end_time: Option<Timestamp>,
    start: Start,
    /// Files of today's folder, taken back to the round `today_round`.
    earlier: BTreeMap<PathBuf, Option<String>>,
    today_round: u32,
    /// Files that would have to change, and may not.
    left_alone: BTreeSet<PathBuf>,
    project: Project,
}

impl<'a> Builder<'a> {
    fn new(session: &'a AgentSession, parent: &Parent<'_>, fork: &'a Fork) -> Self {
        let events = &fork.recording.events;
        let time = |index: usize| {
            let event = Some(&events[index]).filter(|it| it.origin == Origin::Recorded)?;
            event.end_time().or(event.time)
        };
        let working_folder = parent.header.environment.as_ref().and_then(|it| it["cwd"].as_str());
        Self {
            session,
            folder: &session.program.folder,
            workspaces: &fork.resources.workspaces,
            working_folder: working_folder.map_or(session.logged_folder.clone(), Into::into),
            cut_time: fork
                .recording
                .kept
                .iter()
                .filter_map(|&it| time(it))
                .max()
                .or(parent.header.time),
            end_time: (0..events.len()).filter_map(time).max(),
            start: Start::Unknown(None),
            earlier: BTreeMap::new(),
            today_round: u32::MAX,
            left_alone: BTreeSet::new(),
            project: Project::default(),
        }
    }

    fn note(&mut self, text: String) {
        self.project.caveats.push(Caveat::new(CaveatKind::Rebuilt, text));
    }

    fn note_files(&mut self, text: &str, paths: impl IntoIterator<Item = PathBuf>) {
        let paths: Vec<PathBuf> = paths.into_iter().collect();
        if !paths.is_empty() {
            self.note(format!("{text}: {}.", list_paths(&paths)));
        }
    }

    fn find_start(&mut self, history: &FileHistory) -> Result<(), String> {
        let AgentSession { program, commit, is_commit_chosen, .. } = self.session;
        if let Some(manifest) = program.workspace.and_then(|it| self.workspaces.manifest(it).ok()) {
            let hash = |(path, entry)| match entry {
                Entry::File { hash, .. } => Some((path, hash)),
                _ => None,
            };
            self.start = Start::Saved(manifest.entries.into_iter().filter_map(hash).collect());
            self.project.saved = program.workspace;
            self.project
                .caveats
                .extend(Caveat::of_changed_files(self.workspaces, program.workspace));
            return Ok(());
        }
        let in_log: BTreeSet<PathBuf> =
            history.paths().filter_map(|it| self.inside(it.0)).collect();
        let found = commit.as_ref().and_then(|name| Commit::find(self.folder, name));
        match (found, commit) {
            (Some(found), _) => {
                let failed = |error| {
                    format!(
                        "git could not read the commit {:.12}: {error}; you can start from today's files (--today)",
                        found.id
                    )
                };
                return self.start_from(&found, &in_log).map_err(failed);
            }
            (None, Some(name)) if *is_commit_chosen => {
                return Err(format!("git finds no commit `{name}` in {}", self.folder.display()));
            }
            (None, Some(name)) => {
                self.note(format!("The log's commit {name:.12} is not in this folder."))
            }
            (None, None) => {}
        }
        let head = Commit::find(self.folder, "HEAD");
        self.start = Start::Unknown(
            head.and_then(|it| it.check_out(|path| in_log.contains(Path::new(path))).ok()),
        );
        Ok(())
    }

    fn start_from(&mut self, commit: &Commit<'_>, in_log: &BTreeSet<PathBuf>) -> io::Result<()> {
        let mut changed: BTreeSet<PathBuf> =
            commit.changed_paths()?.into_iter().map(Into::into).collect();
        // A change that is older than the fork point was there then, though it was not committed.
        changed.retain(|path| self.session.is_commit_chosen || !self.is_older(path, self.cut_time));
        let checkout = commit
            .check_out(|path| [&changed, in_log].iter().any(|it| it.contains(Path::new(path))))?;
        for path in changed {
            let source = checkout.folder.join(&path);
            match source.symlink_metadata() {
                Ok(metadata) if metadata.is_file() => {
                    let file = NewFile {
                        bytes: fs::read(source)?,
                        is_executable: is_executable(&metadata),
                    };
                    self.put(path, Some(file));
                }
                Ok(_) => {}
                Err(_) => self.put(path, None),
            }
        }
        (self.start, self.project.commit) = (Start::Commit(checkout), Some(commit.id.clone()));
        Ok(())
    }

    /// Takes today's files back to where the run's parent left off.
    fn follow_ancestor(&mut self, history: &FileHistory, at: u32) {
        for (path, file) in self.rebuilt(history, at) {
            if matches!(self.start, Start::Unknown(_)) || self.is_absent_at_start(&path) {
                self.put_text(path.clone(), file.content.clone());
            }
            self.earlier.insert(path, file.content);
        }
        self.today_round = at;
    }

    fn follow(mut self, history: &FileHistory, at: u32) -> Result<Project, String> {
        let existed =
            history.paths().filter(|it| history.existed(it.0)).filter_map(|it| self.inside(it.0));
        let existed: Vec<PathBuf> = existed.collect();
        let is_here =
            |path: &PathBuf| self.folder.join(path).exists() || !self.is_absent_at_start(path);
        let files = self.rebuilt(history, at);
        let is_gone = |path: &PathBuf| {
            files.get(path).is_some_and(|it| {
                it.content.is_none() && matches!(it.evidence, Evidence::Agrees | Evidence::FromRun)
            })
        };
        if !existed.iter().all(is_gone) && !existed.iter().any(is_here) {
            return Err(format!(
                "{} has none of the files that the session found there, such as {}; {WHERE_IS_IT}",
                self.folder.display(),
                list_paths(&existed)
            ));
        }
        let with = |evidence| {
            files.iter().filter(move |it| it.1.evidence == evidence).map(|it| it.0.clone())
        };
        let start = match (&self.start, &self.project.commit) {
            (Start::Saved(_), _) => {
                "the folder as it was recorded, with the edits up to that round".into()
            }
            (_, Some(commit)) => {
                format!("the commit {commit:.12}, with the log's edits up to that round")
            }
            _ => "today's folder, with the log's later edits undone".to_owned(),
        };
        self.note(format!(
            "The project is rebuilt as it was after round {at}, from {start}. Files that agree with what the session read or wrote: {} of {}.",
            with(Evidence::Agrees).count(),
            files.len()
        ));
        self.note_files(
            "These are not what the session read, and the log cannot mend them",
            with(Evidence::Differs),
        );
        self.note_files("It cannot be known what these held then", with(Evidence::Unknown));
        self.note_files(
            "These are taken from the log, since the folder does not give what it shows",
            with(Evidence::FromRun),
        );
        self.note_unnamed_edits(history, at);
        let is_outside =
            |&(path, is_edited): &(&str, bool)| is_edited && self.inside(path).is_none();
        let outside: Vec<PathBuf> =
            history.paths().filter(is_outside).map(|it| it.0.into()).collect();
        self.note_files("The session also changed files outside its folder. They are not taken back, and the fork can change them for real", outside);
        for (path, file) in files {
            self.put_text(path, file.content);
        }
        if self.project.saved.is_none() {
            self.note_files("These have changed since, in ways that the log does not show, and are as they are today", self.newer_files());
        }
        let left_alone = std::mem::take(&mut self.left_alone);
        self.note_files("These settings, credentials or links are not taken back", left_alone);
        Ok(self.project)
    }

    fn note_unnamed_edits(&mut self, history: &FileHistory, at: u32) {
        let is_undoing = matches!(self.start, Start::Unknown(_));
        let missed = history.unnamed_edits.iter().filter(|(round, _)| (*round > at) == is_undoing);
        let missed = missed.map(|(round, name)| format!("{name} in round {round}").into());
        let text = if is_undoing { "undone" } else { "applied" };
        self.note_files(
            &format!("These commands changed files in ways that cannot be {text}"),
            missed,
        );
    }

    fn rebuilt(&self, history: &FileHistory, at: u32) -> BTreeMap<PathBuf, RebuiltFile> {
        let versions =
            |path: &str| self.inside(path).map(|it| self.versions(&it)).unwrap_or_default();
        let rebuilt = |(logged, is_edited): (&str, bool)| {
            let path = self.inside(logged).filter(|it| !self.folder.join(it).is_dir())?;
            let is_text = text_at(&self.folder.join(&path)).is_some();
            if !is_text && !is_edited {
                return None;
            }
            Some((path, history.rebuild(logged, at, &versions)?))
        };
        history.paths().filter_map(rebuilt).collect()
    }

    /// The likeliest first.
    fn versions(&self, path: &Path) -> Vec<FileVersion> {
        let version = |round| move |content| FileVersion { content, round };
        let today = self.earlier.get(path).cloned().or_else(|| text_at(&self.folder.join(path)));
        let start = self.at_start(path).map(version(0));
        let now = today.clone().map(version(self.today_round));
        // A file that nobody has touched since also holds what was not committed.
        let prefers_today = match self.start {
            Start::Saved(_) => false,
            Start::Commit(_) => {
                !self.session.is_commit_chosen && self.is_older(path, self.end_time)
            }
            Start::Unknown(_) => true,
        };
        let (first, second) = if prefers_today { (now, start) } else { (start, now) };
        // The user may have thrown the session's work away.
        [first, second, today.map(version(0))].into_iter().flatten().collect()
    }

    /// `None` if that is not known, or is not text.
    fn at_start(&self, path: &Path) -> Option<Option<String>> {
        match &self.start {
            Start::Saved(files) => match files.get(path) {
                Some(hash) => {
                    String::from_utf8(self.workspaces.content(*hash).ok()?).ok().map(Some)
                }
                None => Some(None),
            },
            Start::Commit(checkout) => text_at(&checkout.folder.join(path)),
            Start::Unknown(head) => text_at(&head.as_ref()?.folder.join(path)),
        }
    }

    fn is_absent_at_start(&self, path: &Path) -> bool {
        self.at_start(path).flatten().is_none()
    }

    /// A path of the run as a path in the project, unless it leads out of that.
    fn inside(&self, logged: &str) -> Option<PathBuf> {
        let is_elsewhere =
            logged.starts_with('~') || (logged.get(1..2) == Some(":") && !cfg!(windows));
        let path = self.working_folder.join(logged);
        let path = path.strip_prefix(&self.session.logged_folder).ok().filter(|_| !is_elsewhere)?;
        path.components().all(|it| matches!(it, Component::Normal(_))).then(|| path.into())
    }

    /// Whether the file has been in the session's own folder, unchanged, since before `time`.
    fn is_older(&self, path: &Path, time: Option<Timestamp>) -> bool {
        let modified = self.folder.join(path).symlink_metadata().and_then(|it| it.modified());
        let is_older = modified
            .ok()
            .zip(time)
            .is_some_and(|(modified, time)| Timestamp::from(modified) <= time);
        is_older && resolved(&self.session.logged_folder) == self.folder
    }

    fn newer_files(&self) -> Vec<PathBuf> {
        let mut walk = WalkBuilder::new(self.folder);
        let data_folder = self.workspaces.data_folder().to_owned();
        walk.require_git(false).sort_by_file_name(Ord::cmp);
        walk.filter_entry(move |it| it.path() != data_folder && it.file_name() != "__pycache__");
        let files = walk.build().flatten().take(MOST_WALKED_FILES).filter(|it| it.path().is_file());
        let paths =
            files.filter_map(|it| Some(it.path().strip_prefix(self.folder).ok()?.to_owned()));
        let is_known = |path: &PathBuf| {
            self.project.files.contains_key(path)
                || self.left_alone.contains(path)
                || self.is_in_commit(path)
        };
        paths.filter(|path| !is_known(path) && !self.is_older(path, self.cut_time)).collect()
    }

    fn is_in_commit(&self, path: &Path) -> bool {
        matches!(&self.start, Start::Commit(checkout) if checkout.all.contains(path))
    }

    fn put_text(&mut self, path: PathBuf, content: Option<String>) {
        let known = self.project.files.get(&path).and_then(|it| Some(it.as_ref()?.is_executable));
        let today = || self.folder.join(&path).metadata().is_ok_and(|it| is_executable(&it));
        let is_executable = known.unwrap_or_else(today);
        self.put(path, content.map(|text| NewFile { bytes: text.into(), is_executable }));
    }

    fn put(&mut self, path: PathBuf, file: Option<NewFile>) {
        let today = self.folder.join(&path);
        let is_linked = path.ancestors().any(|it| self.folder.join(it).is_symlink());
        let is_setting =
            path.iter().any(|part| SETTINGS.iter().any(|it| part.eq_ignore_ascii_case(it)));
        if !(is_linked || is_setting || today.is_dir() || Redactor::is_credential_file(&path)) {
            self.project.files.insert(path, file);
        } else if fs::read(&today).ok() != file.map(|it| it.bytes) {
            self.left_alone.insert(path);
        }
    }
}

/// `None` if it is not text, and `Some(None)` if there is no such file.
fn text_at(path: &Path) -> Option<Option<String>> {
    match path.metadata() {
        Ok(it) if it.is_file() && it.len() <= LARGEST_TEXT_BYTES => {
            fs::read_to_string(path).ok().map(Some)
        }
        Ok(_) => None,
        Err(_) => Some(None),
    }
}
