//! Makes a copy of a folder, or opens one again.

use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io, slice};

use loopscope_trace::Redactor;
use walkdir::WalkDir;

use super::mounts::{Layout, Mounter};
use super::unsaved::{UnsavedFile, copy_file};
use super::{
    CommandInputs, CopyOf, OPEN, OpenCopy, Redirect, STATE, State, Workdir, escapes, redirect,
    remove_folder,
};
use crate::workspace::links::{self, Target};
use crate::workspace::{Entry, Manifest, io_error, size_limit, write_file};
use crate::{WorkspaceError, Workspaces};

/// A folder with more files than this is large, whatever their size.
const MAX_COPIED_FILES: usize = 2000;

struct Builder<'a> {
    scratch: &'a Path,
    state: State,
    mounter: Option<Mounter>,
    redirect: Redirect,
}

impl Workdir {
    /// Makes `path`, which is inside `scratch`, a new copy. This blocks.
    pub fn create(
        workspaces: &Workspaces,
        source: &CopyOf,
        (scratch, path): (&Path, &Path),
        uses: &CommandInputs,
        redactor: &Redactor,
    ) -> Result<Self, WorkspaceError> {
        let manifest = match source {
            CopyOf::Saved(saved) => workspaces.manifest(*saved)?,
            CopyOf::Today(folder) => Manifest::of_today(folder)?,
        };
        let _ = fs::remove_file(scratch.join(STATE));
        remove_folder(path).and_then(|()| fs::create_dir_all(path)).map_err(io_error(path))?;
        let build = || {
            let mut builder = Builder::new(&manifest, workspaces, scratch, path, uses)?;
            builder.restore(&manifest, workspaces)?;
            builder.copy_all_unsaved(&manifest, workspaces.large_bytes(), redactor)?;
            builder.finish()
        };
        build().inspect_err(|_| {
            redirect::remove_plain_link(path);
            let _ = remove_folder(path);
        })
    }

    /// Opens the copy in `scratch` as its run left it. This blocks.
    pub fn reopen(scratch: &Path, uses: &CommandInputs) -> Result<Self, WorkspaceError> {
        let state = State::read(scratch)?;
        let mounter = if state.spellings.is_empty() {
            let problem = "the run's copy was mounted at this path, and this system can no longer mount it; fork the run instead";
            let found = Mounter::find(&state.layout(scratch));
            Some(found.ok_or_else(|| io_error(&state.original)(io::Error::other(problem)))?)
        } else {
            escapes::check(&state.original, uses)?;
            None
        };
        let redirect =
            Redirect::new(&state.spellings, &state.path).map_err(io_error(&state.path))?;
        let mut builder = Builder { scratch, state, mounter, redirect };
        if std::mem::take(&mut builder.state.is_closed) {
            for UnsavedFile { name, is_link, .. } in
                std::mem::take(&mut builder.state.unsaved_files)
            {
                let path = builder.state.path.join(&name);
                if path.symlink_metadata().is_err() {
                    fs::create_dir_all(path.parent().unwrap_or(&path)).map_err(io_error(&path))?;
                    builder.copy_unsaved_file(&name, is_link)?;
                }
                builder.remove_on_close(&name);
            }
        }
        builder.finish()
    }
}

impl<'a> Builder<'a> {
    fn new(
        manifest: &Manifest,
        workspaces: &Workspaces,
        scratch: &'a Path,
        path: &Path,
        uses: &CommandInputs,
    ) -> Result<Self, WorkspaceError> {
        let Manifest { folder, alias, .. } = manifest;
        let mut state = State {
            original: folder.clone(),
            path: path.into(),
            data_folder: workspaces.data_folder().into(),
            ..State::default()
        };
        let mounter = Mounter::find(&state.layout(scratch));
        if mounter.is_none() {
            escapes::check(folder, uses)?;
            state.spellings = redirect::spellings(folder, alias.as_deref(), &uses.folders);
        }
        let redirect = Redirect::new(&state.spellings, path).map_err(io_error(path))?;
        Ok(Self { scratch, state, mounter, redirect })
    }

    fn finish(self) -> Result<Workdir, WorkspaceError> {
        let Self { scratch, state, mounter, redirect } = self;
        fs::write(scratch.join(OPEN), "").map_err(io_error(scratch))?;
        state.write(scratch)?;
        let (path, scratch, opened) = (state.path.clone(), scratch.into(), SystemTime::now());
        Ok(Workdir { path, redirect, copy: Some(OpenCopy { scratch, state, mounter, opened }) })
    }

    fn restore(
        &mut self,
        manifest: &Manifest,
        workspaces: &Workspaces,
    ) -> Result<(), WorkspaceError> {
        for (name, entry) in &manifest.entries {
            let path = self.state.path.join(name);
            match entry {
                Entry::Folder => fs::create_dir_all(&path).map_err(io_error(&path))?,
                Entry::File { hash, is_executable } => {
                    let bytes = workspaces.content(*hash).map_err(io_error(&path))?;
                    let bytes = self.redirect.file_to_copy(&bytes);
                    write_file(&path, &bytes, *is_executable).map_err(io_error(&path))?;
                }
                Entry::Link(to) => {
                    if !matches!(self.link(name, to)?, Target::Inside(_)) {
                        self.state.outward_links.push(name.clone());
                    }
                }
                Entry::Unsaved => {}
            }
        }
        Ok(())
    }

    fn link(&self, name: &Path, to: &Path) -> Result<Target, WorkspaceError> {
        let State { original, path, .. } = &self.state;
        let target = links::target_in_copy(original, name, to);
        let to = match &target {
            Target::Inside(inside) => inside,
            _ if self.mounter.is_some() => to,
            Target::Outside(outside) => outside,
            Target::Above(_) => {
                let cause = format!("the link {} leads to a folder that holds it", name.display());
                return Err(WorkspaceError::Unprotected { folder: original.clone(), cause });
            }
        };
        let path = path.join(name);
        links::create(to, &path, &original.join(name)).map_err(io_error(&path))?;
        Ok(target)
    }

    /// Nothing is copied until it is known that all of it is within the limit.
    fn copy_all_unsaved(
        &mut self,
        manifest: &Manifest,
        large_bytes: u64,
        redactor: &Redactor,
    ) -> Result<(), WorkspaceError> {
        let limit = size_limit("LOOPSCOPE_COPY_MB", 4096);
        let (mut to_copy, mut bytes) = (Vec::new(), 0);
        for (name, _) in manifest.entries.iter().filter(|it| matches!(it.1, Entry::Unsaved)) {
            let source = self.state.original.join(name);
            if self.is_left_out(&source) || source.symlink_metadata().is_err() {
                continue;
            }
            // If an ignored link points outside the folder, as to a folder of data, its target is copied.
            let target = fs::read_link(&source)
                .map(|to| links::target_in_copy(&self.state.original, name, &to));
            if target.is_ok_and(|it| !matches!(it, Target::Outside(_)) || !source.exists()) {
                self.copy_unsaved_file(name, true)?;
                continue;
            }
            if source.is_dir() {
                self.state.unsaved_folders.extend(name.to_str().map(PathBuf::from));
                if self.is_large(&source, large_bytes) && self.overlay(name)? {
                    continue;
                }
            }
            for size in self.sizes(&source).filter(|_| !is_cloned(&source, &self.state.path)) {
                bytes += size;
                if bytes > limit {
                    return Err(WorkspaceError::TooMuchToCopy {
                        path: source.clone(),
                        megabytes: limit >> 20,
                    });
                }
            }
            to_copy.push(name);
        }
        to_copy.into_iter().try_for_each(|name| self.copy_unsaved(name, redactor))
    }

    /// Lays the copy's folder `name` over the original's, if the system can.
    fn overlay(&mut self, name: &PathBuf) -> Result<bool, WorkspaceError> {
        let Some(mounter) = self.mounter.as_ref().filter(|_| name.to_str().is_some()) else {
            return Ok(false);
        };
        let path = self.state.path.join(name);
        fs::create_dir_all(&path).map_err(io_error(&path))?;
        let layout = Layout { overlays: slice::from_ref(name), ..self.state.layout(self.scratch) };
        let is_possible = mounter.can_mount(&layout);
        self.state.overlays.extend(is_possible.then(|| name.clone()));
        Ok(is_possible)
    }

    fn copy_unsaved(&mut self, name: &Path, redactor: &Redactor) -> Result<(), WorkspaceError> {
        let source = self.state.original.join(name);
        for entry in self.walk(&source).collect::<Vec<_>>() {
            let inside = entry.path().strip_prefix(&self.state.original).unwrap_or(name);
            let path = self.state.path.join(inside);
            let is_link = entry.depth() > 0 && entry.path_is_symlink();
            if !is_link && entry.path().is_dir() {
                fs::create_dir_all(&path).map_err(io_error(&path))?;
            } else if is_link || entry.path().is_file() {
                self.copy_unsaved_file(inside, is_link)?;
                // A repository stays after the run, so that `git diff` shows what was done.
                let is_in_git_folder = inside.iter().any(|part| part == ".git");
                let has_token = || {
                    inside.ends_with("config")
                        && fs::read(&path).is_ok_and(|it| redactor.holds_secret(&it))
                };
                if !is_in_git_folder || has_token() {
                    self.remove_on_close(inside);
                }
            }
        }
        Ok(())
    }

    fn copy_unsaved_file(&self, name: &Path, is_link: bool) -> Result<(), WorkspaceError> {
        let (source, path) = (self.state.original.join(name), self.state.path.join(name));
        if is_link {
            return fs::read_link(&source).map_or(Ok(()), |to| self.link(name, &to).map(drop));
        }
        match copy_file(&source, &path, &self.redirect) {
            // The program could not have read such a file either.
            Err(_) if fs::File::open(&source).is_err() => Ok(()),
            copied => copied.map_err(io_error(&path)),
        }
    }

    fn remove_on_close(&mut self, name: &Path) {
        self.state.unsaved_files.extend(UnsavedFile::read(&self.state.path, name));
    }

    fn is_left_out(&self, path: &Path) -> bool {
        // The `.git` file of a worktree would let a run commit to the real repository.
        let points_outside = || {
            let text = fs::read_to_string(path).unwrap_or_default();
            let repository =
                path.with_file_name("").join(text.trim_start_matches("gitdir:").trim());
            !links::resolved(&repository).starts_with(&self.state.original)
        };
        path == self.state.data_folder
            || path.ends_with("__pycache__")
            || (path.ends_with(".git") && path.is_file() && points_outside())
    }

    fn walk(&self, source: &Path) -> impl Iterator<Item = walkdir::DirEntry> {
        WalkDir::new(source).into_iter().filter_entry(|it| !self.is_left_out(it.path())).flatten()
    }

    fn sizes(&self, source: &Path) -> impl Iterator<Item = u64> {
        let files = self.walk(source).filter(|entry| entry.file_type().is_file());
        files.filter_map(|entry| Some(entry.metadata().ok()?.len()))
    }

    fn is_large(&self, folder: &Path, large_bytes: u64) -> bool {
        let mut bytes = 0;
        self.sizes(folder).enumerate().any(|(number, size)| {
            bytes += size;
            bytes > large_bytes || number >= MAX_COPIED_FILES
        })
    }
}

/// Whether a copy takes no space, as within one volume of a Mac.
#[cfg(target_os = "macos")]
fn is_cloned(from: &Path, to: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    fs::metadata(from).is_ok_and(|from| fs::metadata(to).is_ok_and(|to| from.dev() == to.dev()))
}

#[cfg(not(target_os = "macos"))]
fn is_cloned(_: &Path, _: &Path) -> bool {
    false
}
