//! Which of a folder's files are saved. Ignored files, packages and credentials are not.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use ignore::WalkBuilder;
use loopscope_trace::Redactor;

use super::{Entry, MAX_FILES, Manifest, WorkspaceError, Workspaces, io_error};

/// Folders of packages and caches, which are not saved whether or not an ignore file names them.
const PACKAGES: [&str; 4] = ["node_modules", ".tox", ".mypy_cache", ".ruff_cache"];

type Listing = Vec<(PathBuf, fs::Metadata)>;

impl Workspaces {
    /// Stores the files of `folder` that are to be saved, and lists all that a copy needs.
    pub(super) fn scan(
        &self,
        folder: &Path,
        redactor: &Redactor,
    ) -> Result<Manifest, WorkspaceError> {
        let mut found = self.walk(folder, true)?;
        // A `*` further up, as in a home folder under git, says nothing about this project.
        if found.len() == 1 {
            found = self.walk(folder, false)?;
        }
        let known: HashSet<&Path> = found.iter().map(|(path, _)| path.as_path()).collect();
        let mut entries = Vec::new();
        for (path, metadata) in &found {
            let name = path.strip_prefix(folder).unwrap_or(path).to_owned();
            if metadata.is_dir() {
                entries.push((name.clone(), Entry::Folder));
                let children = fs::read_dir(path).into_iter().flatten().flatten();
                let left_out = children.filter(|it| !known.contains(&*it.path()));
                let mut left_out: Vec<_> = left_out.map(|it| name.join(it.file_name())).collect();
                left_out.sort();
                entries.extend(left_out.into_iter().map(|name| (name, Entry::Unsaved)));
            } else if Redactor::is_credential_file(&name) {
                entries.push((name, Entry::Unsaved));
            } else if metadata.is_symlink() {
                entries.push((name, Entry::Link(fs::read_link(path).map_err(io_error(path))?)));
            } else if metadata.is_file() {
                entries.push((name, self.save_file(path, metadata, redactor)?));
            }
        }
        entries.retain(|(name, _)| name.to_str().is_some());
        let unsaved = entries.iter().filter(|(_, entry)| matches!(entry, Entry::Unsaved));
        let unsaved_times = unsaved
            .filter_map(|(name, _)| Some((name.clone(), file_time(&folder.join(name))?)))
            .collect();
        Ok(Manifest { folder: folder.into(), alias: alias_of(folder), entries, unsaved_times })
    }

    /// What no ignore file excludes, parents first. The size is checked before anything is stored.
    fn walk(&self, folder: &Path, reads_parents: bool) -> Result<Listing, WorkspaceError> {
        let data_folder = self.data_folder().to_owned();
        // In a repository, the ignore files above its top do not count.
        let is_in_repository = folder.ancestors().any(|it| it.join(".git").exists());
        let mut walk = WalkBuilder::new(folder);
        walk.hidden(false).parents(reads_parents).git_global(reads_parents);
        walk.require_git(is_in_repository && reads_parents).current_dir(folder);
        walk.add_custom_ignore_filename(".loopscopeignore").sort_by_file_name(Ord::cmp);
        walk.filter_entry(move |entry| {
            let is_skipped = entry.file_name() == ".git" || entry.file_name() == "__pycache__";
            entry.depth() == 0
                || !(is_skipped || entry.path() == data_folder || is_package_folder(entry.path()))
        });
        let (mut found, mut bytes) = (Vec::new(), 0);
        for entry in walk.build().flatten() {
            let Ok(metadata) = entry.metadata() else { continue };
            if metadata.is_file() && metadata.len() <= self.large_bytes() {
                bytes += metadata.len();
            }
            if bytes > self.limit_bytes || found.len() > MAX_FILES {
                return Err(WorkspaceError::TooLarge(self.limit_bytes >> 20));
            }
            found.push((entry.into_path(), metadata));
        }
        if found.is_empty() {
            return Err(io_error(folder)(io::ErrorKind::NotFound.into()));
        }
        Ok(found)
    }

    fn save_file(
        &self,
        path: &Path,
        metadata: &fs::Metadata,
        redactor: &Redactor,
    ) -> Result<Entry, WorkspaceError> {
        let bytes = (metadata.len() <= self.large_bytes()).then(|| fs::read(path).ok()).flatten();
        Ok(match bytes.filter(|bytes| !redactor.holds_secret(bytes)) {
            Some(bytes) => Entry::File {
                hash: self.objects.put(&bytes)?,
                is_executable: is_executable(metadata),
            },
            None => Entry::Unsaved,
        })
    }
}

/// The path by which the user's shell reached `folder`, if it differs from the real one.
pub(super) fn alias_of(folder: &Path) -> Option<PathBuf> {
    let shown = PathBuf::from(std::env::var("PWD").ok()?);
    let alias = shown.join(folder.strip_prefix(dunce::canonicalize(&shown).ok()?).ok()?);
    Some(alias.components().collect::<PathBuf>()).filter(|alias| alias != folder)
}

pub(super) fn file_time(path: &Path) -> Option<SystemTime> {
    let time = fs::metadata(path).ok().filter(fs::Metadata::is_file)?.modified().ok()?;
    Some(time.max(SystemTime::UNIX_EPOCH))
}

fn is_package_folder(path: &Path) -> bool {
    let marker_files = ["pyvenv.cfg", "conda-meta", "CACHEDIR.TAG"];
    path.is_dir()
        && (PACKAGES.iter().any(|name| path.ends_with(name))
            || marker_files.iter().any(|name| path.join(name).exists()))
}

#[cfg(unix)]
pub(crate) fn is_executable(metadata: &fs::Metadata) -> bool {
    std::os::unix::fs::PermissionsExt::mode(&metadata.permissions()) & 0o100 != 0
}

#[cfg(not(unix))]
pub(crate) fn is_executable(_: &fs::Metadata) -> bool {
    false
}
