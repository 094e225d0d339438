//! The folder that a run's commands work in, and how the user's own folder is protected from them.
//!
//! A copy is mounted at the original's path where the system allows it, so that no path reaches
//! the original. Elsewhere the original's path is replaced with the copy's in all that the
//! commands are given, and a run that would still reach the original is refused.

mod build;
mod escapes;
mod mounts;
mod redirect;
mod rewrite;
mod unsaved;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use loopscope_trace::ContentHash;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;
use tokio::process::Command;
use walkdir::WalkDir;

pub use self::escapes::CommandInputs;
pub(crate) use self::escapes::on_path;
use self::mounts::Mounter;
pub use self::redirect::Redirect;
pub(crate) use self::rewrite::NewFile;
use self::unsaved::UnsavedFile;
use crate::workspace::{io_error, links, list_paths};
use crate::{WorkspaceError, windows};

/// The file in a run's scratch folder that holds the [`State`] of its copy.
const STATE: &str = "copy.json";
/// A file beside it that exists until the copy is closed.
const OPEN: &str = "copy.open";
/// A folder beside it that overlays need while they are mounted.
const OVERLAY_WORK: &str = "overlays";

/// What a copy is made from.
#[derive(Clone, Debug)]
pub enum CopyOf {
    Saved(ContentHash),
    /// This folder as it is now.
    Today(PathBuf),
}

pub struct Workdir {
    /// Where its files are for this process.
    path: PathBuf,
    /// `None` for a folder that is worked in directly.
    copy: Option<OpenCopy>,
    redirect: Redirect,
}

struct OpenCopy {
    scratch: PathBuf,
    state: State,
    mounter: Option<Mounter>,
    opened: SystemTime,
}

/// What is kept beside a copy, so that it can be opened again.
#[derive(Default, Serialize, Deserialize)]
struct State {
    original: PathBuf,
    path: PathBuf,
    data_folder: PathBuf,
    /// The ways to write the original's path that are replaced. Empty if the copy is mounted.
    spellings: Vec<String>,
    /// Large folders that are read from the original. The copy holds only what is written there.
    overlays: Vec<PathBuf>,
    #[serde(rename = "borrowed_folders")]
    unsaved_folders: Vec<PathBuf>,
    /// Files taken from the original, which are removed again when the copy is closed.
    #[serde(rename = "borrowed")]
    unsaved_files: Vec<UnsavedFile>,
    /// Whether the files in `unsaved_files` have been taken out of the copy.
    is_closed: bool,
    /// Links that lead out of the folder, and so to real files.
    outward_links: Vec<PathBuf>,
}

impl Workdir {
    /// What a user must know beforehand on a system that cannot mount a copy.
    pub const NOT_MOUNTED: &str = "This system cannot show the copy at the folder's own path, so \
        that path is replaced in commands, files and replies. A path that a program works out by \
        itself still leads to your folder.";

    /// `folder` itself, with no copy.
    pub fn direct(folder: &Path) -> Self {
        Self { path: folder.into(), copy: None, redirect: Redirect::default() }
    }

    /// Whether this system can mount a copy at its original's path. The first call blocks.
    pub fn can_mount() -> bool {
        mounts::is_available()
    }

    /// Fails if commands in a copy of `folder` would still reach it. This blocks.
    pub fn check(folder: &Path, uses: &CommandInputs) -> Result<(), WorkspaceError> {
        if Self::can_mount() { Ok(()) } else { escapes::check(folder, uses) }
    }

    /// Whether `scratch` holds a whole copy.
    pub fn exists_in(scratch: &Path) -> bool {
        scratch.join(STATE).exists()
    }

    /// Whether the copy in `scratch` still holds the unsaved files that it took from the original.
    pub fn is_open_in(scratch: &Path) -> bool {
        scratch.join(OPEN).exists() && Self::exists_in(scratch)
    }

    /// Where its files are for this process.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Where its files are for the commands that run in it.
    pub(crate) fn seen_path(&self) -> &Path {
        self.mounted_at().unwrap_or(&self.path)
    }

    /// The user's folder, if this is a copy of it.
    pub fn original(&self) -> Option<&Path> {
        self.copy.as_ref().map(|copy| copy.state.original.as_path())
    }

    /// The folders in it that were not saved, such as ignored ones and packages.
    pub fn unsaved_folders(&self) -> &[PathBuf] {
        self.copy.as_ref().map_or(&[], |copy| &copy.state.unsaved_folders)
    }

    /// Changes nothing unless this is a copy that could not be mounted.
    pub fn redirect(&self) -> &Redirect {
        &self.redirect
    }

    /// Where this process must put a file so that commands find it at `path`.
    pub(crate) fn behind(&self, path: &Path) -> PathBuf {
        let inside = self.original().and_then(|original| path.strip_prefix(original).ok());
        inside.map_or_else(|| path.into(), |inside| self.path.join(inside))
    }

    /// A temporary file, and the path at which commands see it.
    pub(crate) fn temporary_file(&self) -> io::Result<(NamedTempFile, PathBuf)> {
        // The folder for temporary files may be inside the one that was copied.
        let shown = dunce::canonicalize(std::env::temp_dir())?;
        let place = self.behind(&shown);
        fs::create_dir_all(&place)?;
        let file = NamedTempFile::new_in(place)?;
        let path = shown.join(file.path().file_name().unwrap_or_default());
        Ok((file, path))
    }

    /// The program and arguments in `words`, to be run here with `variables` added to ours.
    pub fn command(
        &self,
        words: &[String],
        variables: &BTreeMap<String, String>,
    ) -> io::Result<Command> {
        let folder = self.seen_path();
        let words: Vec<String> = words.iter().map(|word| self.redirected(word)).collect();
        let (name, arguments) = words.split_first().ok_or(io::ErrorKind::InvalidInput)?;
        let is_path = Path::new(name).components().count() > 1;
        let mut program = if is_path { folder.join(name) } else { name.into() };
        if cfg!(windows) {
            let folders = if is_path { vec![folder.into()] } else { self.search_path(variables) };
            program = windows::find_program(name, &folders).unwrap_or(program);
        }
        let mut command = match &self.copy {
            Some(OpenCopy { mounter: Some(mounter), state, scratch, .. }) => {
                let mut command = Command::from(mounter.command(&state.layout(scratch))?);
                command.arg(program).current_dir("/");
                command
            }
            _ => {
                let mut command = Command::new(program);
                command.current_dir(folder);
                command
            }
        };
        command.args(arguments);
        for (name, value) in std::env::vars_os().filter(|_| self.redirect.is_active()) {
            let changed = value.to_str().map(|it| self.redirected(it)).filter(|it| **it != value);
            command.envs(changed.map(|value| (name, value)));
        }
        command.envs(variables.iter().map(|(name, value)| (name, self.redirected(value))));
        command.env("PWD", folder);
        if let Some(parent) = folder.parent().filter(|_| self.copy.is_some()) {
            // Git would go up to a repository around the folder, and commit there or reset it.
            command.env("GIT_CEILING_DIRECTORIES", parent);
        }
        Ok(command)
    }

    /// `line` as the platform's shell would run it here.
    pub fn shell(&self, line: &str, variables: &BTreeMap<String, String>) -> io::Result<Command> {
        #[cfg(windows)]
        {
            let mut command = self.command(&["cmd.exe".into()], variables)?;
            command.raw_arg(windows::cmd_arguments(&self.redirected(line)));
            Ok(command)
        }
        #[cfg(not(windows))]
        self.command(&["/bin/sh", "-c", line].map(String::from), variables)
    }

    /// Whether the shell cannot find the program of `line`, on a system where its exit status
    /// does not say so.
    pub(crate) fn lacks_program(&self, line: &str) -> bool {
        cfg!(windows) && {
            let folders = [vec![self.path.clone()], self.search_path(&BTreeMap::new())].concat();
            windows::lacks_program(&self.redirected(line), &folders)
        }
    }

    /// The folders in the `PATH` of a command that is given `variables`.
    fn search_path(&self, variables: &BTreeMap<String, String>) -> Vec<PathBuf> {
        let given = variables.iter().find(|(name, _)| name.eq_ignore_ascii_case("PATH"));
        let path = given.map(|(_, value)| value.clone()).or_else(|| std::env::var("PATH").ok());
        let path = self.redirected(&path.unwrap_or_default());
        std::env::split_paths(&path).filter(|folder| folder.is_absolute()).collect()
    }

    /// Where the copy is and how the original is protected, as a notice for the user.
    pub(crate) fn description(&self) -> Option<String> {
        let state = &self.copy.as_ref()?.state;
        let (path, original) = (self.path.display(), state.original.display());
        let mut text = match self.mounted_at() {
            Some(_) => format!("The fork works in {path}, which it sees as {original}."),
            None => {
                format!("The fork works in {path}. Paths into {original} are redirected there.")
            }
        };
        if !state.outward_links.is_empty() {
            let links = list_paths(&state.outward_links);
            text.push_str(&format!(" These links lead out of it, to real files: {links}."));
        }
        Some(text)
    }

    /// Says what changed in the original while an unmounted copy was in use. A program that
    /// computes a path by itself can still reach the original. This blocks.
    pub fn changes_to_original(&self) -> Option<String> {
        let OpenCopy { state, opened, .. } =
            self.copy.as_ref().filter(|it| it.mounter.is_none())?;
        let walk = WalkDir::new(&state.original).into_iter();
        let is_new = |entry: &walkdir::DirEntry| {
            entry.metadata().is_ok_and(|it| it.modified().is_ok_and(|time| time > *opened))
        };
        let entries = walk.filter_entry(|it| it.path() != state.data_folder).flatten();
        let changed: Vec<PathBuf> = entries.filter(is_new).map(|it| it.into_path()).collect();
        (!changed.is_empty()).then(|| {
            format!(
                "Your own folder changed while this ran, through its commands or through \
                 something else: {}.",
                list_paths(&changed)
            )
        })
    }

    /// Removes from the copy in `scratch` the unsaved files that the run did not change, so that no
    /// credentials or packages stay in the data folder. This blocks.
    pub fn close(scratch: &Path) -> Result<(), WorkspaceError> {
        if !Self::is_open_in(scratch) {
            return Ok(());
        }
        let mut state = State::read(scratch)?;
        // The list is stored first, so that a crash cannot make a file seem deleted by the run.
        if !state.is_closed {
            state.unsaved_files.retain(|file| file.is_unchanged(&state.path));
            state.is_closed = true;
            state.write(scratch)?;
        }
        let unchanged = state.unsaved_files.iter().filter(|file| file.is_unchanged(&state.path));
        // One that cannot be removed must not keep the others there.
        let failures: Vec<_> = unchanged.filter_map(|it| it.remove(&state.path).err()).collect();
        redirect::remove_plain_link(&state.path);
        remove_folder(&scratch.join(OVERLAY_WORK)).map_err(io_error(scratch))?;
        fs::remove_file(scratch.join(OPEN)).map_err(io_error(scratch))?;
        failures.into_iter().next().map_or(Ok(()), Err)
    }

    fn mounted_at(&self) -> Option<&Path> {
        self.original().filter(|_| self.copy.as_ref().is_some_and(|it| it.mounter.is_some()))
    }

    /// `text` with paths into the original redirected to the copy, and `../` paths made absolute.
    fn redirected(&self, text: &str) -> String {
        let Some(original) = self.original().filter(|_| self.redirect.is_active()) else {
            return text.into();
        };
        let path = match text.starts_with("../") {
            true => Some(links::normalised(&original.join(text))),
            false => links::direct_path_into(original, text.as_ref()),
        };
        let text = path.map_or_else(|| text.into(), |path| path.display().to_string());
        self.redirect.to_copy(&text).unwrap_or(text)
    }
}

impl State {
    fn read(scratch: &Path) -> Result<Self, WorkspaceError> {
        let path = scratch.join(STATE);
        fs::read(&path)
            .and_then(|bytes| Ok(serde_json::from_slice(&bytes)?))
            .map_err(io_error(&path))
    }

    fn write(&self, scratch: &Path) -> Result<(), WorkspaceError> {
        let path = scratch.join(STATE);
        let draft = path.with_extension("draft");
        let write = || {
            fs::write(&draft, serde_json::to_vec(self)?)?;
            fs::rename(&draft, &path)
        };
        write().map_err(io_error(&path))
    }

    fn layout<'a>(&'a self, scratch: &Path) -> mounts::Layout<'a> {
        let Self { original, path, overlays, .. } = self;
        mounts::Layout { original, copy: path, overlays, work: scratch.join(OVERLAY_WORK) }
    }
}

/// Removes a folder if it is there, also where a program or an overlay left parts of it read-only.
pub fn remove_folder(folder: &Path) -> io::Result<()> {
    #[cfg(unix)]
    fn unlock(folder: &Path) {
        let _ = fs::set_permissions(folder, std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let children = fs::read_dir(folder).into_iter().flatten().flatten();
        let folders = children.filter(|it| it.file_type().is_ok_and(|kind| kind.is_dir()));
        folders.for_each(|child| unlock(&child.path()));
    }
    match fs::remove_dir_all(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        #[cfg(unix)]
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            unlock(folder);
            fs::remove_dir_all(folder)
        }
        removed => removed,
    }
}
