//! Working folders, saved by content and restored as copies.
//!
//! What a folder's ignore files exclude is not saved, and neither are files that hold keys. A copy
//! gets today's version of an ignored file, and a link to an ignored folder or a file with keys.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use ignore::WalkBuilder;
use loopscope_trace::ContentHash;
use serde::{Deserialize, Serialize};

use crate::Secrets;

const MOST_FILES: usize = 50_000;
/// A file larger than this share of the limit is data that a copy takes as it is today.
const LARGEST_SHARE: u64 = 4;
/// A file that is not saved is searched for keys only up to this size.
const LARGEST_SEARCHED_BYTES: u64 = 4 << 20;
/// Folders of packages and caches, which are shared whether or not an ignore file names them.
const SHARED: [&str; 4] = ["node_modules", ".tox", ".mypy_cache", ".ruff_cache"];

/// Saved folders. A file is stored once, however many of them hold it.
#[derive(Clone, Debug)]
pub struct Workspaces {
    root: PathBuf,
    limit_bytes: u64,
}

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum WorkspaceError {
    #[error(
        "the folder holds more than {0} MB or {MOST_FILES} files that no ignore file excludes \
         (LOOPSCOPE_WORKSPACE_MB sets the size)"
    )]
    TooLarge(u64),
    #[error("{}: {source}", path.display())]
    Io { path: PathBuf, source: io::Error },
}

#[derive(Serialize, Deserialize)]
struct Manifest {
    folder: PathBuf,
    entries: Vec<(PathBuf, Entry)>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Entry {
    Folder,
    File {
        hash: ContentHash,
        is_executable: bool,
    },
    Link(PathBuf),
    /// Not saved: copied from the original when it is restored.
    Copied,
    /// Not saved: a link to the original takes its place.
    Shared,
}

fn at(path: &Path) -> impl FnOnce(io::Error) -> WorkspaceError {
    move |source| WorkspaceError::Io { path: path.into(), source }
}

impl Workspaces {
    /// `root` is a folder of ours. Nothing under its parent, the data folder, is ever saved.
    pub fn new(root: PathBuf) -> Self {
        let megabytes = std::env::var("LOOPSCOPE_WORKSPACE_MB").ok().and_then(|it| it.parse().ok());
        Self { root, limit_bytes: megabytes.unwrap_or(200u64).saturating_mul(1 << 20) }
    }

    /// Saves `folder` and returns the name under which it can be restored. This blocks.
    pub fn save(&self, folder: &Path, secrets: &Secrets) -> Result<ContentHash, WorkspaceError> {
        let kept = self.walk(folder)?;
        let known: HashSet<&Path> = kept.iter().map(|(path, _)| path.as_path()).collect();
        let mut entries = Vec::new();
        for (path, metadata) in &kept {
            let name = path.strip_prefix(folder).unwrap_or(path).to_owned();
            if metadata.is_dir() {
                entries.push((name.clone(), Entry::Folder));
                let children = fs::read_dir(path).into_iter().flatten().flatten();
                let mut left_out: Vec<_> =
                    children.filter(|it| !known.contains(&*it.path())).collect();
                left_out.sort_by_key(fs::DirEntry::file_name);
                entries.extend(left_out.iter().filter_map(|child| {
                    Some((name.join(child.file_name()), self.unsaved(&child.path(), secrets)?))
                }));
            } else if metadata.is_symlink() {
                entries.push((name, Entry::Link(fs::read_link(path).map_err(at(path))?)));
            } else if metadata.is_file() {
                entries.push((name, self.save_file(path, metadata, secrets)?));
            }
        }
        entries.retain(|(name, _)| name.to_str().is_some());
        let manifest = serde_json::to_vec(&Manifest { folder: folder.into(), entries });
        self.put(&manifest.map_err(io::Error::from).map_err(at(folder))?)
    }

    /// Makes `target` a copy of a saved folder. Returns the paths in it that are links to the
    /// originals. This blocks.
    pub fn restore(
        &self,
        saved: ContentHash,
        target: &Path,
    ) -> Result<Vec<PathBuf>, WorkspaceError> {
        let Manifest { folder, entries } = self.manifest(saved)?;
        let mut shared = Vec::new();
        for (name, entry) in entries {
            let (original, copy) = (folder.join(&name), target.join(&name));
            let done = match entry {
                Entry::Folder => fs::create_dir_all(&copy),
                Entry::File { hash, is_executable } => self
                    .get(hash)
                    .and_then(|bytes| fs::write(&copy, bytes))
                    .and_then(|()| set_executable(&copy, is_executable)),
                Entry::Link(to) => {
                    link(to.strip_prefix(&folder).map_or(to.clone(), |it| target.join(it)), &copy)
                }
                Entry::Copied | Entry::Shared if !original.exists() => Ok(()),
                Entry::Copied => copy_all(&original, &copy),
                Entry::Shared => link(&original, &copy).inspect(|()| shared.push(name)),
            };
            done.map_err(at(&copy))?;
        }
        Ok(shared)
    }

    /// Removes the stored files that none of `in_use` holds and that are older than ten minutes, since
    /// a newer one may belong to a folder that another process is saving. This blocks.
    pub fn keep_only(
        &self,
        in_use: impl IntoIterator<Item = ContentHash>,
    ) -> Result<(), WorkspaceError> {
        let mut kept = HashSet::new();
        for saved in in_use {
            kept.insert(self.object(saved));
            for (_, entry) in self.manifest(saved)?.entries {
                if let Entry::File { hash, .. } = entry {
                    kept.insert(self.object(hash));
                }
            }
        }
        for object in fs::read_dir(&self.root).into_iter().flatten().flatten() {
            let age = object
                .metadata()
                .and_then(|it| it.modified())
                .ok()
                .and_then(|it| it.elapsed().ok());
            if !kept.contains(&object.path()) && age.is_some_and(|age| age.as_secs() > 600) {
                fs::remove_file(object.path()).map_err(at(&object.path()))?;
            }
        }
        Ok(())
    }

    pub fn has(&self, saved: ContentHash) -> bool {
        self.manifest(saved).is_ok()
    }

    fn manifest(&self, saved: ContentHash) -> Result<Manifest, WorkspaceError> {
        let manifest = self.get(saved).and_then(|bytes| Ok(serde_json::from_slice(&bytes)?));
        manifest.map_err(at(&self.object(saved)))
    }

    /// Everything to be saved, parents first. The size is checked before anything is stored.
    fn walk(&self, folder: &Path) -> Result<Vec<(PathBuf, fs::Metadata)>, WorkspaceError> {
        let home = self.home().to_owned();
        let mut walk = WalkBuilder::new(folder);
        walk.hidden(false).require_git(false).parents(false).git_global(false);
        walk.add_custom_ignore_filename(".loopscopeignore").sort_by_file_name(Ord::cmp);
        walk.filter_entry(move |entry| {
            let is_skipped = entry.file_name() == ".git" || entry.file_name() == "__pycache__";
            entry.depth() == 0 || !(is_skipped || entry.path() == home || is_packages(entry.path()))
        });
        let (mut kept, mut bytes) = (Vec::new(), 0);
        for entry in walk.build().flatten() {
            let Ok(metadata) = entry.metadata() else { continue };
            if metadata.is_file() && metadata.len() <= self.limit_bytes / LARGEST_SHARE {
                bytes += metadata.len();
            }
            if bytes > self.limit_bytes || kept.len() > MOST_FILES {
                return Err(WorkspaceError::TooLarge(self.limit_bytes >> 20));
            }
            kept.push((entry.into_path(), metadata));
        }
        if kept.is_empty() {
            return Err(at(folder)(io::ErrorKind::NotFound.into()));
        }
        Ok(kept)
    }

    fn save_file(
        &self,
        path: &Path,
        metadata: &fs::Metadata,
        secrets: &Secrets,
    ) -> Result<Entry, WorkspaceError> {
        let is_kept =
            metadata.len() <= self.limit_bytes / LARGEST_SHARE && !is_named_for_keys(path);
        Ok(match is_kept.then(|| fs::read(path).ok()).flatten() {
            Some(bytes) if secrets.are_in(&bytes) => Entry::Shared,
            Some(bytes) => {
                Entry::File { hash: self.put(&bytes)?, is_executable: is_executable(metadata) }
            }
            None => self.unsaved(path, secrets).unwrap_or(Entry::Copied),
        })
    }

    /// How a copy gets something that is not saved, if it gets it at all.
    fn unsaved(&self, path: &Path, secrets: &Secrets) -> Option<Entry> {
        if path == self.home() || path.ends_with("__pycache__") {
            None
        } else if path.ends_with(".git") {
            // A link, or a worktree's pointer file, would let a fork commit to the real repository.
            path.is_dir().then_some(Entry::Copied)
        } else if path.is_dir() || holds_keys(path, secrets) {
            Some(Entry::Shared)
        } else {
            path.is_file().then_some(Entry::Copied)
        }
    }

    fn home(&self) -> &Path {
        self.root.parent().unwrap_or(&self.root)
    }

    fn object(&self, hash: ContentHash) -> PathBuf {
        self.root.join(hash.to_string())
    }

    /// Thousands of files are too many to sync one by one, so a power cut can leave one short.
    fn get(&self, hash: ContentHash) -> io::Result<Vec<u8>> {
        let bytes = fs::read(self.object(hash))?;
        match ContentHash::of(&bytes) == hash {
            true => Ok(bytes),
            false => Err(io::Error::other("its saved copy is damaged")),
        }
    }

    fn put(&self, bytes: &[u8]) -> Result<ContentHash, WorkspaceError> {
        let hash = ContentHash::of(bytes);
        let path = self.object(hash);
        let write = || {
            if let Ok(known) = fs::File::options().append(true).open(&path)
                && known.metadata()?.len() == bytes.len() as u64
            {
                return known.set_modified(std::time::SystemTime::now());
            }
            fs::create_dir_all(&self.root)?;
            let mut file = tempfile::NamedTempFile::new_in(&self.root)?;
            io::Write::write_all(&mut file, bytes)?;
            file.persist(&path).map(drop).map_err(io::Error::from)
        };
        write().map(|()| hash).map_err(at(&path))
    }
}

fn is_packages(path: &Path) -> bool {
    let marks = ["pyvenv.cfg", "conda-meta", "CACHEDIR.TAG"];
    path.is_dir()
        && (SHARED.iter().any(|name| path.ends_with(name))
            || marks.iter().any(|mark| path.join(mark).exists()))
}

fn holds_keys(path: &Path, secrets: &Secrets) -> bool {
    let is_searched =
        fs::metadata(path).is_ok_and(|it| it.is_file() && it.len() <= LARGEST_SEARCHED_BYTES);
    is_named_for_keys(path) || (is_searched && fs::read(path).is_ok_and(|it| secrets.are_in(&it)))
}

fn is_named_for_keys(path: &Path) -> bool {
    const STARTS: [&str; 7] = [
        ".env",
        "id_rsa",
        "id_ed25519",
        "secrets.toml",
        "credentials.json",
        ".netrc",
        "oai_config_list",
    ];
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    STARTS.iter().any(|start| name.starts_with(start))
        || [".env", ".pem", ".key"].iter().any(|end| name.ends_with(end))
}

fn copy_all(from: &Path, to: &Path) -> io::Result<()> {
    if !from.is_dir() {
        return fs::copy(from, to).map(drop);
    }
    fs::create_dir_all(to)?;
    for child in fs::read_dir(from)? {
        let child = child?;
        let (kind, to) = (child.file_type()?, to.join(child.file_name()));
        if kind.is_symlink() {
            link(fs::read_link(child.path())?, &to)?;
        } else if kind.is_dir() || kind.is_file() {
            copy_all(&child.path(), &to)?;
        }
    }
    Ok(())
}

#[cfg(unix)]
use {std::os::unix::fs::PermissionsExt, std::os::unix::fs::symlink as link};

#[cfg(unix)]
fn is_executable(metadata: &fs::Metadata) -> bool {
    metadata.permissions().mode() & 0o100 != 0
}

#[cfg(unix)]
fn set_executable(path: &Path, is_executable: bool) -> io::Result<()> {
    fs::set_permissions(path, fs::Permissions::from_mode(if is_executable { 0o755 } else { 0o644 }))
}

#[cfg(windows)]
fn link(to: impl AsRef<Path>, path: &Path) -> io::Result<()> {
    use std::os::windows::fs::{symlink_dir, symlink_file};
    if to.as_ref().is_dir() { symlink_dir(to, path) } else { symlink_file(to, path) }
}

#[cfg(windows)]
fn is_executable(_: &fs::Metadata) -> bool {
    false
}

#[cfg(windows)]
fn set_executable(_: &Path, _: bool) -> io::Result<()> {
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_saved_file_that_was_cut_short_is_refused_until_it_is_saved_again() {
        let root = tempfile::tempdir().unwrap();
        let [project, copy] = ["project", "copy"].map(|name| root.path().join(name));
        fs::create_dir(&project).unwrap();
        fs::write(project.join("plan.md"), "the plan").unwrap();
        let workspaces = Workspaces::new(root.path().join("data/workspaces"));
        let saved = workspaces.save(&project, &Secrets::default()).unwrap();
        fs::write(workspaces.object(ContentHash::of("the plan")), "").unwrap();

        let error = workspaces.restore(saved, &copy).unwrap_err().to_string();
        assert!(error.ends_with("plan.md: its saved copy is damaged"), "{error}");

        workspaces.save(&project, &Secrets::default()).unwrap();
        workspaces.restore(saved, &copy).unwrap();
        assert_eq!(fs::read_to_string(copy.join("plan.md")).unwrap(), "the plan");
    }
}
