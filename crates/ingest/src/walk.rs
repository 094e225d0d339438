//! Finding the files under a path.

use std::collections::HashMap;
use std::path::{MAIN_SEPARATOR, Path, PathBuf};

use loopscope_import::{Problem, event_folder_of, is_event_folder, snapshot_round};
use walkdir::WalkDir;

use crate::{FileStamp, ImportProblem};

/// Folders that hold a great many files and never a trace.
const IGNORED: [&str; 6] = [".git", ".hg", ".venv", "node_modules", "__pycache__", "__MACOSX"];
/// Folders in which agents keep settings, caches and credentials beside their logs: how the path
/// ends, a depth under it, and what a log's name at that depth contains.
const AGENT_FOLDERS: [(&str, usize, &[&str]); 5] = [
    (".copilot/session-state", 1, &["events.jsonl"]),
    (".cursor/projects", 1, &["agent-transcripts"]),
    (".openclaw/agents", 2, &[".jsonl", "agent.sqlite"]),
    (".qwen/projects", 1, &["chats", "subagents"]),
    ("share/opencode", 0, &[".db"]),
];

#[derive(Debug, Default)]
pub(crate) struct Listing {
    /// The folder that was named, if it was not a file.
    pub folder: Option<PathBuf>,
    /// Where the subagents of the file that was named are. They are among `files`.
    pub subagent_folder: Option<PathBuf>,
    pub files: Vec<(PathBuf, FileStamp)>,
    pub snapshot_folders: Vec<PathBuf>,
    pub problems: Vec<ImportProblem>,
    /// For each folder that could hold one run's events, whether it does. It is then among `files`.
    event_folders: HashMap<PathBuf, bool>,
}

/// Links inside a folder are not followed, so nothing outside the folder is read.
pub(crate) fn walk(path: &Path, home: &Path) -> Listing {
    let folder = path.canonicalize().ok().filter(|it| it.is_dir() && path != Path::new("-"));
    let Some(folder) = folder else {
        let subagent_folder = path.canonicalize().ok().and_then(|file| subagent_folder(&file));
        let Listing { mut files, problems, .. } =
            subagent_folder.as_ref().map(|folder| walk(folder, home)).unwrap_or_default();
        // The session comes last, so that an import that is cut short never shows it without them.
        files.push((path.to_owned(), FileStamp::of(path).unwrap_or_default()));
        return Listing { subagent_folder, files, problems, ..Listing::default() };
    };
    let mut found = Listing { folder: Some(folder.clone()), ..Listing::default() };
    let entries = WalkDir::new(&folder).sort_by_file_name().into_iter();
    for entry in entries.filter_entry(|entry| !is_ignored(entry.path(), &folder, home)) {
        match entry {
            Ok(entry) if entry.file_type().is_file() => found.add(entry.into_path()),
            Ok(entry) if entry.path_is_symlink() && leads_outside(entry.path(), &folder) => {
                let message = "this link leads outside the folder, so it was not followed";
                found.report(entry.path(), message.into());
            }
            Ok(_) => {}
            Err(error) => {
                let cause = error.io_error().map_or(error.to_string(), ToString::to_string);
                found.report(error.path().unwrap_or(&folder), cause);
            }
        }
    }
    found
}

/// The folder in which an agent keeps the subagents of the session in `file`, if it is there and no
/// link leads to it.
pub(crate) fn subagent_folder(file: &Path) -> Option<PathBuf> {
    let (session, _) = file.file_name()?.to_str()?.rsplit_once(".jsonl")?;
    let holder = file.parent()?;
    let of_claude_code = Some(holder.join(session).join("subagents"));
    let of_cursor = holder.ends_with(session).then(|| holder.join("subagents"));
    let of_qwen_code =
        holder.ends_with("chats").then(|| holder.with_file_name("subagents").join(session));
    let is_real =
        |folder: &PathBuf| folder.canonicalize().is_ok_and(|real| real == *folder && real.is_dir());
    [of_claude_code, of_cursor, of_qwen_code].into_iter().flatten().find(is_real)
}

impl Listing {
    pub fn add(&mut self, path: PathBuf) {
        if event_folder_of(&path).is_some_and(|folder| self.add_event_folder(folder)) {
            return;
        }
        match path.parent().filter(|_| snapshot_round(&path).is_some()) {
            Some(folder) if self.snapshot_folders.iter().any(|known| known == folder) => {}
            Some(folder) => self.snapshot_folders.push(folder.to_owned()),
            None => {
                let stamp = FileStamp::of(&path).unwrap_or_default();
                self.files.push((path, stamp));
            }
        }
    }

    /// Lists the folder once, as if it were a file. Returns whether it is a folder of events.
    fn add_event_folder(&mut self, folder: PathBuf) -> bool {
        *self.event_folders.entry(folder).or_insert_with_key(|folder| {
            let holds_events = is_event_folder(folder);
            if holds_events {
                self.files.push((folder.clone(), FileStamp::of(folder).unwrap_or_default()));
            }
            holds_events
        })
    }

    fn report(&mut self, path: &Path, message: String) {
        self.problems.push(ImportProblem::new(path, Problem { line: None, message }));
    }
}

/// Whether `path` is a plain file, or a folder that is read as one.
pub(crate) fn is_source(path: &Path) -> bool {
    path.is_file() || is_event_folder(path)
}

fn leads_outside(link: &Path, folder: &Path) -> bool {
    link.canonicalize().is_ok_and(|target| !target.starts_with(folder))
}

/// Whether `path`, which is under `folder`, is in our own data folder or in a tool's.
pub fn is_ignored(path: &Path, folder: &Path, home: &Path) -> bool {
    let within = path.strip_prefix(folder).unwrap_or(path);
    let is_ours = match path.strip_prefix(home) {
        Ok(_) if !folder.starts_with(home) => true,
        // A user may keep traces in the data folder, beside our own files.
        Ok(name) => name.iter().next().and_then(|name| name.to_str()).is_some_and(|name| {
            name.starts_with("loopscope.") || matches!(name, "locks" | "changed" | "config.toml")
        }),
        Err(_) => false,
    };
    is_ours
        || is_beside_logs(within, folder)
        || within.iter().any(|name| IGNORED.iter().any(|ignored| name == *ignored))
}

/// Whether `folder` is an agent's, and what is at `within` in it is no log.
fn is_beside_logs(within: &Path, folder: &Path) -> bool {
    AGENT_FOLDERS.iter().filter(|(ending, ..)| folder.ends_with(ending)).any(|(_, depth, logs)| {
        let name = within.iter().nth(*depth).map(|name| name.to_string_lossy());
        name.is_some_and(|name| !logs.iter().any(|part| name.contains(part)))
    })
}

/// No shell expands `~` in a path that is typed into the window.
pub fn expand_tilde(path: &Path) -> PathBuf {
    let within = path.strip_prefix("~").ok().zip(dirs::home_dir());
    within.map_or_else(|| path.to_owned(), |(within, home)| home.join(within))
}

/// What the stored paths of the files under `folder` begin with.
pub fn folder_prefix(folder: &Path) -> String {
    format!("{}{MAIN_SEPARATOR}", folder.to_string_lossy().trim_end_matches(MAIN_SEPARATOR))
}

/// Whether a file that we could not read is one that its owner would take for a trace.
pub(crate) fn is_named_like_a_trace(path: &Path) -> bool {
    const ENDINGS: [&str; 12] = [
        "json", "jsonl", "ndjson", "traj", "eval", "log", "gz", "zst", "zip", "sqlite", "db", "pb",
    ];
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    let ending = name.rsplit('.').find(|piece| piece.parse::<u32>().is_err());
    !name.starts_with('.') && name.contains('.') && ending.is_some_and(|it| ENDINGS.contains(&it))
}
