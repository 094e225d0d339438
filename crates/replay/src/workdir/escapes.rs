//! Finds ways in which a command could reach the original folder, if its copy cannot be mounted.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::redirect::is_whole_path;
use crate::WorkspaceError;
use crate::workspace::links::{normalised, resolved};

const MAX_SCRIPT_BYTES: u64 = 1 << 20;
/// Where tools that start Python for a command keep its environments, under the home folder.
const ENVIRONMENTS: [&str; 9] = [
    ".local",
    ".pyenv/versions/*",
    ".virtualenvs/*",
    ".cache/pypoetry/virtualenvs/*",
    ".local/share/virtualenvs/*",
    ".local/share/pipx/venvs/*",
    ".local/share/uv/tools/*",
    "Library/Caches/pypoetry/virtualenvs/*",
    "Library/Python/*",
];
/// Where packages are, under an environment.
const PACKAGES: [&str; 4] =
    ["lib/*/site-packages", "lib/*/dist-packages", "Lib/site-packages", "lib/node_modules"];

/// What the commands that will run in a copy are known to use.
#[derive(Clone, Debug, Default)]
pub struct CommandInputs {
    /// The words of their command lines. Empty if nothing will run.
    pub words: Vec<String>,
    /// Variables that they are given, and that hold folders.
    pub folders: Vec<(String, PathBuf)>,
    /// A database from which they take their state, in which no path can be replaced.
    pub database: Option<PathBuf>,
}

impl CommandInputs {
    pub fn add_shell_line(&mut self, line: &str) {
        let expanded = |word: String| {
            self.folders.iter().fold(word, |word, (name, folder)| {
                let folder = folder.to_string_lossy();
                word.replace(&format!("${name}"), &folder).replace(&format!("${{{name}}}"), &folder)
            })
        };
        let words = shlex::split(line).unwrap_or_else(|| vec![line.into()]);
        self.words.extend(words.into_iter().map(expanded).collect::<Vec<_>>());
    }
}

pub(super) fn check(folder: &Path, uses: &CommandInputs) -> Result<(), WorkspaceError> {
    if uses.words.is_empty() || !folder.exists() {
        return Ok(());
    }
    let folder = dunce::simplified(folder);
    let locate = |word: &String| match Path::new(word).components().count() {
        0 | 1 => on_path(word),
        _ => Some(normalised(&folder.join(word))),
    };
    let outside: Vec<PathBuf> =
        uses.words.iter().filter_map(locate).filter(|path| !path.starts_with(folder)).collect();
    let script = || {
        let path =
            outside.iter().find(|path| is_small_text(path) && mentions_folder(path, folder))?;
        Some(format!("{} is outside it and names it", path.display()))
    };
    let link = || {
        let path =
            outside.iter().find(|path| path.is_symlink() && resolved(path).starts_with(folder))?;
        Some(format!("{} is a link into it", path.display()))
    };
    let install = || {
        let path = editable_install(folder, &outside)?;
        Some(format!("the editable install {} points at it", path.display()))
    };
    let database = || {
        let path = uses.database.as_ref()?;
        let wal = PathBuf::from(format!("{}-wal", path.display()));
        let needle = folder.as_os_str().as_encoded_bytes();
        let holds =
            |path| fs::read(path).is_ok_and(|it| memchr::memmem::find(&it, needle).is_some());
        (holds(path) || holds(&wal))
            .then(|| format!("the state in {} holds its path", path.display()))
    };
    match link().or_else(script).or_else(install).or_else(database) {
        Some(cause) => Err(WorkspaceError::Unprotected { folder: folder.into(), cause }),
        None => Ok(()),
    }
}

/// A package of Python or Node, installed outside `folder`, whose code is loaded from it.
fn editable_install(folder: &Path, programs: &[PathBuf]) -> Option<PathBuf> {
    let programs = programs.iter().flat_map(|path| [path.clone(), resolved(path)]);
    let bins = search_path().into_iter().chain(programs.filter_map(|it| Some(it.parent()?.into())));
    let mut environments: BTreeSet<PathBuf> =
        bins.filter_map(|bin| Some(bin.parent()?.into())).collect();
    environments.extend(
        ["VIRTUAL_ENV", "CONDA_PREFIX"].iter().filter_map(std::env::var_os).map(PathBuf::from),
    );
    if let Some(home) = std::env::home_dir() {
        environments.extend(ENVIRONMENTS.iter().flat_map(|pattern| matching(&home, pattern)));
    }
    let points_at_folder = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_pointer = name.starts_with("__editable__")
            || name.ends_with(".pth")
            || name.ends_with(".egg-link");
        (is_pointer && mentions_folder(path, folder))
            || (path.is_symlink() && resolved(path).starts_with(folder))
    };
    environments
        .iter()
        .filter(|environment| !environment.starts_with(folder))
        .flat_map(|environment| {
            PACKAGES.iter().flat_map(|it| matching(environment, &format!("{it}/*")))
        })
        .find(points_at_folder)
}

/// The paths under `start` that fit `pattern`, in which `*` stands for any one name.
fn matching(start: &Path, pattern: &str) -> Vec<PathBuf> {
    pattern.split('/').fold(vec![start.into()], |paths: Vec<PathBuf>, part| match part {
        "*" => {
            paths.iter().flat_map(fs::read_dir).flatten().flatten().map(|it| it.path()).collect()
        }
        name => paths.iter().map(|path| path.join(name)).collect(),
    })
}

fn is_small_text(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|it| it.is_file() && it.len() <= MAX_SCRIPT_BYTES)
}

fn mentions_folder(file: &Path, folder: &Path) -> bool {
    let (text, folder) = (fs::read_to_string(file).unwrap_or_default(), folder.to_string_lossy());
    let folder = folder.trim_start_matches(r"\\?\");
    text.match_indices(folder).any(|(start, _)| is_whole_path(&text, start..start + folder.len()))
}

fn search_path() -> Vec<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path).filter(|folder| folder.is_absolute()).collect()
}

/// The program that `name` runs.
pub(crate) fn on_path(name: &str) -> Option<PathBuf> {
    if cfg!(windows) {
        return crate::windows::find_program(name, &search_path());
    }
    search_path().iter().map(|folder| folder.join(name)).find(|path| path.is_file())
}
