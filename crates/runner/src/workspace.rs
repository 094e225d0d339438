//! The run's own folder. Each change to it is a state write, so the events can rebuild it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};
use std::{fs, io};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use loopscope_replay::{CommandInputs, CopyOf, Redirect, Workdir, Workspaces, remove_folder};
use loopscope_trace::{ContentHash, Event, Redactor};
use serde_json::{Value, json};

use crate::events;

pub(crate) const KEY_PREFIX: &str = "file:";
/// Where large tool results go. It is not part of the state.
pub(crate) const RESULTS: &str = ".results";
/// A longer text would be repeated in every snapshot.
const LARGEST_VALUE_BYTES: usize = 64 << 10;
const LARGEST_KEPT_BYTES: usize = 8 << 20;
/// A file may change again within this time and keep its time stamp.
const MTIME_RESOLUTION: Duration = Duration::from_secs(2);

/// By path. `None` is a file that was removed.
pub(crate) type Files = BTreeMap<String, Option<File>>;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct File {
    pub hash: ContentHash,
    /// `None` if it was too large to keep, or is known only from an event that left it out.
    pub bytes: Option<Arc<[u8]>>,
    pub is_executable: bool,
}

impl File {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        let bytes = bytes.as_ref();
        Self { hash: ContentHash::of(bytes), bytes: Some(bytes.into()), is_executable: false }
    }

    /// Reads back what [`Workspace::write_event`] wrote.
    pub fn read(event: &Event, value: &Value) -> Option<Self> {
        let file = match value {
            Value::String(text) => Self::of(text),
            other => Self {
                hash: serde_json::from_value(other.get("hash")?.clone()).ok()?,
                bytes: event
                    .marks
                    .base64
                    .as_ref()
                    .and_then(|it| STANDARD.decode(it).ok())
                    .map(Arc::from),
                is_executable: false,
            },
        };
        Some(Self { is_executable: event.marks.executable, ..file })
    }

    pub fn text(&self) -> Option<&str> {
        str::from_utf8(self.bytes.as_ref()?).ok().filter(|text| !text.contains('\0'))
    }
}

/// `path` in normal form, if it stays inside a workspace on every platform.
pub(crate) fn relative(path: &str) -> Result<String, String> {
    let parts: Vec<&str> = path.split(['/', '\\']).filter(|it| !["", "."].contains(it)).collect();
    let escapes =
        path.starts_with(['/', '\\']) || parts.contains(&"..") || path.contains([':', '\0']);
    match escapes || parts.is_empty() {
        true => Err(format!("`{path}` is not a path inside the workspace")),
        false => Ok(parts.join("/")),
    }
}

pub(crate) struct Workspace {
    /// The run's folder, which holds the workspace and what is known about it.
    run_folder: PathBuf,
    workdir: Workdir,
    saved: Option<(Workspaces, ContentHash)>,
    redactor: Redactor,
    /// The files of the saved folder.
    base: BTreeMap<String, ContentHash>,
    hashes: BTreeMap<String, (u64, SystemTime, ContentHash)>,
}

impl Workspace {
    /// Opens the workspace in `home`. One that is not there yet is built from `saved` and `files`.
    pub fn open(
        run_folder: &Path,
        saved: Option<(Workspaces, ContentHash)>,
        uses: &CommandInputs,
        redactor: Redactor,
        files: &Files,
    ) -> io::Result<Self> {
        let (root, index) = (run_folder.join("workspace"), run_folder.join("start.json"));
        let known = fs::read(&index).ok().and_then(|it| serde_json::from_slice(&it).ok());
        let is_built =
            known.is_some() && root.is_dir() && (saved.is_none() || Workdir::exists_in(run_folder));
        if !is_built {
            let _ = fs::remove_file(&index);
            remove_folder(&root)?;
            fs::create_dir_all(&root)?;
        }
        let workdir = match &saved {
            None => Ok(Workdir::direct(&root)),
            Some(_) if is_built => Workdir::reopen(run_folder, uses),
            Some((store, saved)) => {
                Workdir::create(store, &CopyOf::Saved(*saved), (run_folder, &root), uses, &redactor)
            }
        };
        let workdir = workdir.map_err(io::Error::other)?;
        let (base, hashes) = (known.unwrap_or_default(), BTreeMap::new());
        let mut workspace =
            Self { run_folder: run_folder.into(), workdir, saved, redactor, base, hashes };
        if !is_built {
            let paths = workspace.paths();
            workspace.base = paths
                .into_iter()
                .filter_map(|it| Some((it.clone(), workspace.hash(&it)?)))
                .collect();
            files.iter().try_for_each(|(path, file)| workspace.put(path, file.as_ref()))?;
            // Written last, to mark the workspace as complete.
            fs::write(&index, serde_json::to_vec(&workspace.base)?)?;
        }
        Ok(workspace)
    }

    pub fn workdir(&self) -> &Workdir {
        &self.workdir
    }

    fn root(&self) -> &Path {
        self.workdir.path()
    }

    /// Whether `path` is a file of credentials that came from the user's folder.
    pub fn is_users_credential(&self, path: &str) -> bool {
        let original =
            self.workdir.original().filter(|_| Redactor::is_credential_file(path.as_ref()));
        original.is_some_and(|folder| folder.join(path).exists())
    }

    /// Whether `path` is in an ignored folder or among packages, whose changes are not recorded.
    pub fn is_in_unsaved_folder(&self, path: &str) -> bool {
        self.workdir.unsaved_folders().iter().any(|folder| Path::new(path).starts_with(folder))
    }

    /// The state write that says what `path` now holds. For a file with secrets it holds only the hash.
    pub fn write_event(&self, path: &str, file: Option<&File>) -> Event {
        let key = format!("{KEY_PREFIX}{path}");
        let Some(file) = file else { return events::write(key, Value::Null) };
        let is_users = self.was_there_at_start(path);
        let has_keys = |bytes: &[u8]| {
            self.redactor.holds_known(bytes) || (is_users && self.redactor.holds_secret(bytes))
        };
        let bytes =
            file.bytes.as_ref().filter(|it| !self.is_users_credential(path) && !has_keys(it));
        let write = match bytes.and(file.text()).filter(|text| text.len() <= LARGEST_VALUE_BYTES) {
            Some(text) => events::write(key, text),
            None => events::write(key, json!({"hash": file.hash}))
                .marked(|marks| marks.base64 = bytes.map(|bytes| STANDARD.encode(bytes))),
        };
        write.marked(|marks| marks.executable = file.is_executable)
    }

    /// The files that no ignore file excludes, in order.
    pub fn paths(&self) -> BTreeSet<String> {
        let mut walk = ignore::WalkBuilder::new(self.root());
        walk.hidden(false).require_git(false).parents(false).git_global(false);
        let folders = self.workdir.unsaved_folders().iter();
        let unsaved: BTreeSet<PathBuf> = folders.map(|it| self.root().join(it)).collect();
        walk.add_custom_ignore_filename(".loopscopeignore").filter_entry(move |entry| {
            !unsaved.contains(entry.path())
                && ![".git", "__pycache__", "node_modules", RESULTS]
                    .iter()
                    .any(|it| entry.file_name() == *it)
        });
        let files =
            walk.build().flatten().filter(|it| it.file_type().is_some_and(|it| it.is_file()));
        files
            .filter_map(|it| relative(it.path().strip_prefix(self.root()).ok()?.to_str()?).ok())
            .collect()
    }

    pub fn bytes(&self, path: &str) -> io::Result<Vec<u8>> {
        Ok(self.workdir.redirect().file_to_original(fs::read(within(self.root(), path)?)?))
    }

    pub fn was_there_at_start(&self, path: &str) -> bool {
        self.base.contains_key(path)
    }

    /// Writes or removes a file. One whose content was not kept stays as it is.
    pub fn put(&self, path: &str, file: Option<&File>) -> io::Result<()> {
        put(self.root(), path, file, self.workdir.redirect())
    }

    /// The file as it is on disk.
    pub fn get(&self, path: &str) -> Option<File> {
        self.load(self.root(), path)
    }

    /// The file as it was at the start.
    pub fn get_from_start(&self, path: &str) -> io::Result<Option<File>> {
        let Some(&hash) = self.base.get(path) else { return Ok(None) };
        let start = self.run_folder.join("start");
        let intact = |root: &Path| self.load(root, path).filter(|file| file.hash == hash);
        // A file that was not saved is only in the user's folder.
        if let Some(file) = intact(&start).or_else(|| intact(self.workdir.original()?)) {
            return Ok(Some(file));
        }
        self.restore_start(&start)?;
        Ok(intact(&start))
    }

    /// How the folder differs from the saved one with `files` laid over it.
    pub fn changes(&mut self, files: &Files) -> Files {
        let mut paths = self.paths();
        paths.extend(self.base.keys().chain(files.keys()).cloned());
        let mut changes = Files::new();
        for path in paths {
            let expected = match files.get(&path) {
                Some(file) => file.as_ref().map(|file| file.hash),
                None => self.base.get(&path).copied(),
            };
            let is_executable =
                || fs::metadata(self.root().join(&path)).is_ok_and(|it| has_execute_bit(&it));
            let has_new_mode = files
                .get(&path)
                .and_then(Option::as_ref)
                .is_some_and(|it| it.is_executable != is_executable());
            if self.hash(&path) != expected || cfg!(unix) && has_new_mode {
                changes.insert(path.clone(), self.get(&path));
            }
        }
        changes
    }

    /// Builds a second folder, `name`, as the workspace was when it held `files`.
    pub fn copy_as(&self, name: &str, files: &Files) -> io::Result<PathBuf> {
        let target = self.run_folder.join(name);
        self.restore_start(&target)?;
        files
            .iter()
            .try_for_each(|(path, file)| put(&target, path, file.as_ref(), &Redirect::default()))?;
        Ok(target)
    }

    fn restore_start(&self, target: &Path) -> io::Result<()> {
        remove_folder(target)?;
        fs::create_dir_all(target)?;
        let Some((store, saved)) = &self.saved else { return Ok(()) };
        store.restore(*saved, target).map_err(io::Error::other)
    }

    fn load(&self, root: &Path, path: &str) -> Option<File> {
        let full_path = within(root, path).ok()?;
        let (bytes, metadata) = (fs::read(&full_path).ok()?, fs::metadata(&full_path).ok()?);
        let bytes = self.workdir.redirect().file_to_original(bytes);
        let is_kept = bytes.len() <= LARGEST_KEPT_BYTES;
        let hash = ContentHash::of(&bytes);
        Some(File {
            hash,
            bytes: is_kept.then(|| bytes.into()),
            is_executable: has_execute_bit(&metadata),
        })
    }

    fn hash(&mut self, path: &str) -> Option<ContentHash> {
        let metadata = fs::metadata(self.root().join(path)).ok().filter(fs::Metadata::is_file)?;
        let (size, time) = (metadata.len(), metadata.modified().ok()?);
        if let Some(known) = self.hashes.get(path).filter(|it| (it.0, it.1) == (size, time)) {
            return Some(known.2);
        }
        let hash = ContentHash::of(self.bytes(path).ok()?);
        if time.elapsed().is_ok_and(|age| age > MTIME_RESOLUTION) {
            self.hashes.insert(path.into(), (size, time, hash));
        }
        Some(hash)
    }
}

/// The full path, unless `path` or a symbolic link in it leads out of `root`.
fn within(root: &Path, path: &str) -> io::Result<PathBuf> {
    let outside = |text: String| io::Error::new(io::ErrorKind::PermissionDenied, text);
    let full_path = root.join(relative(path).map_err(outside)?);
    let existing = full_path.ancestors().find(|it| it.symlink_metadata().is_ok()).unwrap_or(root);
    match existing.canonicalize()?.starts_with(root.canonicalize()?) {
        true => Ok(full_path),
        false => Err(outside(format!("`{path}` is a link to outside the workspace"))),
    }
}

fn put(root: &Path, path: &str, file: Option<&File>, redirect: &Redirect) -> io::Result<()> {
    let full_path = within(root, path)?;
    let Some(file) = file else {
        return if full_path.is_file() { fs::remove_file(full_path) } else { Ok(()) };
    };
    let Some(bytes) = &file.bytes else { return Ok(()) };
    fs::create_dir_all(full_path.parent().unwrap_or(root))?;
    fs::write(&full_path, redirect.file_to_copy(bytes))?;
    #[cfg(unix)]
    fs::set_permissions(
        &full_path,
        PermissionsExt::from_mode(if file.is_executable { 0o755 } else { 0o644 }),
    )?;
    Ok(())
}

#[cfg(unix)]
use std::os::unix::fs::PermissionsExt;

#[cfg(unix)]
fn has_execute_bit(metadata: &fs::Metadata) -> bool {
    metadata.permissions().mode() & 0o100 != 0
}

#[cfg(not(unix))]
fn has_execute_bit(_: &fs::Metadata) -> bool {
    false
}
