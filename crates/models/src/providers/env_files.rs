//! The files of variables, such as `.env`, that a program is likely to load.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use loopscope_trace::decode_text;

const USUAL_NAMES: [&str; 2] = [".env", ".env.local"];
/// How deep in a folder, and among how many of its entries, we look for other files.
const MAX_DEPTH: usize = 3;
const MAX_ENTRIES: usize = 20_000;

pub struct Variables {
    pub path: PathBuf,
    /// `None` where a line sets the variable in a way that cannot be read.
    pub values: HashMap<String, Option<String>>,
}

/// The files that `command` names, as `--env-file` does. Without any, the nearest ones above the
/// folder and above each script, which is where the dotenv libraries look.
pub fn of_program(folder: &Path, command: &[String]) -> Result<Vec<Variables>, String> {
    // A word may be a whole command for a shell.
    let words = command.iter().flat_map(|word| word.split([' ', '=']).chain([word.as_str()]));
    let modules = command.windows(2).filter(|pair| pair[0] == "-m");
    let modules = modules.map(|pair| folder.join(pair[1].replace('.', "/")).join("__main__.py"));
    let files = words.map(|word| folder.join(word)).filter(|path| path.is_file());
    let (named, others): (BTreeSet<_>, BTreeSet<_>) = files.partition(|path| is_env_file(path));
    let nearest = |start: &Path| {
        let here = |folder: &Path| USUAL_NAMES.map(|name| folder.join(name));
        let mut found = start.ancestors().map(here);
        found.find(|paths| paths.iter().any(|path| path.is_file())).into_iter().flatten()
    };
    // An interpreter is a file too, and what lies above it is not the program's.
    let is_script = |path: &PathBuf| {
        path.starts_with(folder)
            || path
                .extension()
                .is_some_and(|it| ["py", "js", "mjs", "ts"].iter().any(|end| it == *end))
    };
    let starts = others.into_iter().filter(is_script).chain(modules).chain([folder.into()]);
    let paths = if named.is_empty() { starts.flat_map(|it| nearest(&it)).collect() } else { named };
    let paths = paths.into_iter().filter(|path| path.is_file());
    paths.map(read).collect()
}

/// All such files in `folder`, such as `.env.production`, any of which its code may load by name.
pub(super) fn within(folder: &Path) -> Vec<Variables> {
    let mut walk = ignore::WalkBuilder::new(folder);
    walk.standard_filters(false).max_depth(Some(MAX_DEPTH));
    walk.filter_entry(|entry| ![".git", "node_modules"].iter().any(|it| entry.file_name() == *it));
    let paths = walk.build().flatten().take(MAX_ENTRIES).map(ignore::DirEntry::into_path);
    paths.filter(|path| is_env_file(path) && path.is_file()).flat_map(read).collect()
}

fn is_env_file(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with(".env") || name.ends_with(".env")
}

fn read(path: PathBuf) -> Result<Variables, String> {
    let bytes = std::fs::read(&path).map_err(|error| {
        format!(
            "{} cannot be read ({error}), and may name the server for the program's calls",
            path.display()
        )
    })?;
    let text = decode_text(&bytes);
    let (mut values, mut readable) = (HashMap::new(), String::new());
    // Each line is tried alone, since one open quote would swallow all that follow it.
    for line in text.lines().map(str::trim) {
        let Some((name, value)) = line.split_once(['=', ':']) else { continue };
        // A line that leads to the recorder itself names no server.
        if line.starts_with('#') || value.contains("LOOPSCOPE_URL") {
            continue;
        }
        if dotenvy::from_read_iter(line.as_bytes()).all(|it| it.is_ok()) {
            readable.extend([line, "\n"]);
        }
        let value = value.trim().trim_matches(['"', '\'']);
        if !value.is_empty() && !value.starts_with('#') {
            values.insert(name.trim_start_matches("export ").trim().to_owned(), None);
        }
    }
    let read = dotenvy::from_read_iter(readable.as_bytes()).flatten();
    values.extend(read.filter(|(_, value)| !value.is_empty()).map(|(name, it)| (name, Some(it))));
    Ok(Variables { path, values })
}
