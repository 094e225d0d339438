//! Working folders, saved by content so that a run can start from them again.

pub(crate) mod links;
mod objects;
mod scan;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use loopscope_trace::{ContentHash, Redactor};
use serde::{Deserialize, Serialize};

use self::objects::ObjectStore;
pub(crate) use self::scan::is_executable;

const MAX_LISTED_PATHS: usize = 5;
const MAX_FILES: usize = 50_000;
/// A file or an ignored folder counts as large above the size limit divided by this.
const LARGE_DIVISOR: u64 = 4;

/// Saved folders. A file is stored once, however many of them hold it.
#[derive(Clone, Debug)]
pub struct Workspaces {
    objects: ObjectStore,
    limit_bytes: u64,
}

#[derive(Debug, thiserror::Error)]
pub enum WorkspaceError {
    #[error(
        "the folder holds more than {0} MB or {MAX_FILES} files that no ignore file excludes \
         (LOOPSCOPE_WORKSPACE_MB sets the size)"
    )]
    TooLarge(u64),
    #[error(
        "{} and the other files that were not saved come to more than {megabytes} MB, and would \
         have to be copied (LOOPSCOPE_COPY_MB sets the size)",
        path.display()
    )]
    TooMuchToCopy { path: PathBuf, megabytes: u64 },
    #[error(
        "{} cannot be protected from changes: {cause}, and this system cannot show a copy at the \
         folder's own path (Linux can, with user namespaces or bubblewrap)",
        folder.display()
    )]
    Unprotected { folder: PathBuf, cause: String },
    #[error("{}: {source}", path.display())]
    Io { path: PathBuf, source: io::Error },
}

/// The list of what a saved folder holds.
#[derive(Serialize, Deserialize)]
pub(crate) struct Manifest {
    pub folder: PathBuf,
    /// The folder's path as the user's shell had it, if that went through a link.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub alias: Option<PathBuf>,
    /// Parents first.
    pub entries: Vec<(PathBuf, Entry)>,
    /// When each file that was not saved had last been changed.
    #[serde(default)]
    unsaved_times: Vec<(PathBuf, SystemTime)>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Entry {
    Folder,
    File {
        hash: ContentHash,
        is_executable: bool,
    },
    Link(PathBuf),
    /// A copy takes it from the user's folder as it is when the copy is made.
    #[serde(rename = "borrowed", alias = "copied", alias = "shared")]
    Unsaved,
}

/// Adds `path` to an I/O error.
pub(crate) fn io_error(path: &Path) -> impl FnOnce(io::Error) -> WorkspaceError {
    move |source| WorkspaceError::Io { path: path.into(), source }
}

/// The size that `variable` gives in megabytes, in bytes.
pub(crate) fn size_limit(variable: &str, default_megabytes: u64) -> u64 {
    let megabytes = std::env::var(variable).ok().and_then(|it| it.parse().ok());
    megabytes.unwrap_or(default_megabytes).saturating_mul(1 << 20)
}

impl Workspaces {
    /// `root` is a folder of ours. Nothing under its parent, the data folder, is ever saved.
    pub fn new(root: PathBuf) -> Self {
        Self { objects: ObjectStore(root), limit_bytes: size_limit("LOOPSCOPE_WORKSPACE_MB", 200) }
    }

    /// Saves `folder` to disk and returns the name under which it can be restored. This blocks.
    pub fn save(&self, folder: &Path, redactor: &Redactor) -> Result<ContentHash, WorkspaceError> {
        let manifest = self.scan(folder, redactor)?;
        let bytes =
            serde_json::to_vec(&manifest).map_err(io::Error::from).map_err(io_error(folder))?;
        let saved = self.objects.put(&bytes)?;
        self.objects.sync(manifest.hashes().chain([saved]).collect())?;
        Ok(saved)
    }

    /// Writes the files that were saved, and none that were not, into `target`. This blocks.
    pub fn restore(&self, saved: ContentHash, target: &Path) -> Result<(), WorkspaceError> {
        let Manifest { folder, entries, .. } = self.manifest(saved)?;
        for (name, entry) in &entries {
            let path = target.join(name);
            let done = match entry {
                Entry::Folder => fs::create_dir_all(&path),
                Entry::File { hash, is_executable } => {
                    self.content(*hash).and_then(|bytes| write_file(&path, &bytes, *is_executable))
                }
                Entry::Link(to) => links::create(
                    links::target_in_copy(&folder, name, to).path(),
                    &path,
                    &folder.join(name),
                ),
                Entry::Unsaved => Ok(()),
            };
            done.map_err(io_error(&path))?;
        }
        Ok(())
    }

    /// Removes the stored files that none of `in_use` holds. The caller must make sure that nothing
    /// is being saved meanwhile. This blocks.
    pub fn keep_only(
        &self,
        in_use: impl IntoIterator<Item = ContentHash>,
    ) -> Result<(), WorkspaceError> {
        let mut kept = HashSet::new();
        for saved in in_use.into_iter().collect::<HashSet<_>>() {
            match self.manifest(saved) {
                Ok(manifest) => kept.extend(manifest.hashes().chain([saved])),
                // Nothing can be restored from a manifest that is gone or damaged.
                Err(WorkspaceError::Io { source, .. })
                    if [io::ErrorKind::NotFound, io::ErrorKind::InvalidData]
                        .contains(&source.kind()) => {}
                Err(error) => return Err(error),
            }
        }
        self.objects.keep_only(&kept)
    }

    /// The user's folder of which `saved` is a copy, unless that copy is not here.
    pub fn origin(&self, saved: ContentHash) -> Option<PathBuf> {
        self.manifest(saved).ok().map(|manifest| manifest.folder)
    }

    /// Names the files that a copy of `saved` cannot get as they were, if there are any. This blocks.
    pub fn changed_since(&self, saved: ContentHash) -> Option<String> {
        let Manifest { folder, unsaved_times, .. } = self.manifest(saved).ok()?;
        let changed = unsaved_times
            .into_iter()
            .filter(|(name, time)| scan::file_time(&folder.join(name)) != Some(*time));
        let names: Vec<PathBuf> = changed.map(|(name, _)| name).collect();
        (!names.is_empty()).then(|| {
            format!(
                "These files were not saved, and have changed or gone since the run began. The \
                 fork gets them as they are today: {}.",
                list_paths(&names)
            )
        })
    }

    pub(crate) fn manifest(&self, saved: ContentHash) -> Result<Manifest, WorkspaceError> {
        let parse = |bytes: Vec<u8>| serde_json::from_slice(&bytes).map_err(io::Error::other);
        self.content(saved).and_then(parse).map_err(io_error(&self.objects.path(saved)))
    }

    pub(crate) fn content(&self, hash: ContentHash) -> io::Result<Vec<u8>> {
        self.objects.get(hash)
    }

    pub(crate) fn data_folder(&self) -> &Path {
        self.objects.0.parent().unwrap_or(&self.objects.0)
    }

    pub(crate) fn large_bytes(&self) -> u64 {
        self.limit_bytes / LARGE_DIVISOR
    }
}

impl Manifest {
    /// `folder` with nothing saved, so that a copy gets all of it as it is now.
    pub fn of_today(folder: &Path) -> Result<Self, WorkspaceError> {
        let children = fs::read_dir(folder).map_err(io_error(folder))?.flatten();
        let entries = children.map(|child| (child.file_name().into(), Entry::Unsaved)).collect();
        Ok(Self {
            folder: folder.into(),
            alias: scan::alias_of(folder),
            entries,
            unsaved_times: Vec::new(),
        })
    }

    fn hashes(&self) -> impl Iterator<Item = ContentHash> {
        self.entries.iter().filter_map(|(_, entry)| match entry {
            Entry::File { hash, .. } => Some(*hash),
            _ => None,
        })
    }
}

pub(crate) fn write_file(path: &Path, bytes: &[u8], is_executable: bool) -> io::Result<()> {
    fs::write(path, bytes)?;
    #[cfg(unix)]
    fs::set_permissions(
        path,
        std::os::unix::fs::PermissionsExt::from_mode(if is_executable { 0o755 } else { 0o644 }),
    )?;
    #[cfg(not(unix))]
    let _ = is_executable;
    Ok(())
}

/// The first few of `paths`, for a message.
pub(crate) fn list_paths(paths: &[PathBuf]) -> String {
    let named = paths.iter().take(MAX_LISTED_PATHS).map(|path| path.display().to_string());
    let more =
        paths.len().checked_sub(MAX_LISTED_PATHS + 1).map(|it| format!("and {} more", it + 1));
    named.chain(more).collect::<Vec<_>>().join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_saved_by_the_first_release_gets_copies_where_it_had_links() {
        let root = tempfile::tempdir().unwrap();
        let [project, scratch] = ["project", "data/work/1"].map(|name| root.path().join(name));
        fs::create_dir_all(project.join("out")).unwrap();
        for name in [".env", "out/table.csv", "run.log"] {
            fs::write(project.join(name), "today").unwrap();
        }
        let workspaces = Workspaces::new(root.path().join("data/workspaces"));
        let hash = workspaces.objects.put(b"then").unwrap();
        let manifest = serde_json::json!({"folder": project, "entries": [
            ["", "folder"], [".env", "shared"], ["out", "shared"], ["run.log", "copied"],
            ["plan.md", {"file": {"hash": hash, "is_executable": false}}],
        ]});
        let saved = workspaces.objects.put(manifest.to_string().as_bytes()).unwrap();

        let (source, copy) = (crate::CopyOf::Saved(saved), scratch.join("project"));
        let (uses, redactor) = Default::default();
        crate::Workdir::create(&workspaces, &source, (&scratch, &copy), &uses, &redactor).unwrap();
        let read = |name: &str| fs::read_to_string(copy.join(name)).unwrap();
        assert_eq!(
            [".env", "out/table.csv", "run.log", "plan.md"].map(read),
            ["today", "today", "today", "then"]
        );
        assert!(!copy.join(".env").is_symlink() && !copy.join("out").is_symlink());
    }

    #[test]
    fn a_saved_file_that_was_damaged_is_refused_until_it_is_saved_again() {
        let root = tempfile::tempdir().unwrap();
        let [project, copy] = ["project", "copy"].map(|name| root.path().join(name));
        fs::create_dir(&project).unwrap();
        fs::write(project.join("plan.md"), "the plan").unwrap();
        let workspaces = Workspaces::new(root.path().join("data/workspaces"));
        let saved = workspaces.save(&project, &Redactor::default()).unwrap();
        fs::write(workspaces.objects.path(ContentHash::of("the plan")), [0; 8]).unwrap();

        let error = workspaces.restore(saved, &copy).unwrap_err().to_string();
        assert!(error.ends_with("plan.md: its saved copy is damaged"), "{error}");

        workspaces.save(&project, &Redactor::default()).unwrap();
        workspaces.restore(saved, &copy).unwrap();
        assert_eq!(fs::read_to_string(copy.join("plan.md")).unwrap(), "the plan");
    }
}
