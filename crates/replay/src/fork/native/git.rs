//! Reads the user's repository with commands that write nothing to it.

use std::collections::HashSet;
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::TempDir;

/// Settings under which git starts no hook or daemon, and keeps its index in one file.
pub(super) const QUIET: [&str; 6] =
    ["-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false", "-c", "core.splitIndex=false"];

/// A commit of the repository that holds a folder. Paths are relative to that folder.
pub(super) struct Commit<'a> {
    folder: &'a Path,
    pub id: String,
}

/// Some files of a commit, as a checkout would write them.
pub(super) struct Checkout {
    _place: TempDir,
    pub folder: PathBuf,
    /// Every file of the commit, written or not.
    pub all: HashSet<PathBuf>,
}

impl<'a> Commit<'a> {
    pub fn find(folder: &'a Path, name: &str) -> Option<Self> {
        let name = format!("{name}^{{commit}}");
        let id =
            output(git(folder).args(["rev-parse", "--verify", "-q", "--end-of-options", &name]));
        Some(Self { folder, id: id.ok()?.trim().into() })
    }

    /// The tracked files that may differ from it today.
    pub fn changed_paths(&self) -> io::Result<Vec<String>> {
        let options = ["diff-index", "--name-only", "-z", "--relative", "--ignore-submodules"];
        let listed = output(git(self.folder).args(options).args([&self.id, "--"]))?;
        Ok(listed.split_terminator('\0').map(Into::into).collect())
    }

    /// Those of its files that are `wanted`.
    pub fn check_out(&self, wanted: impl Fn(&str) -> bool) -> io::Result<Checkout> {
        let place = tempfile::tempdir()?;
        let apart = |arguments: &[&str]| {
            let mut command = git(self.folder);
            command.env("GIT_INDEX_FILE", place.path().join("index")).args(arguments);
            command
        };
        output(&mut apart(&["read-tree", &self.id]))?;
        let mut paths = tempfile::tempfile()?;
        let listed = output(&mut apart(&["ls-files", "-z"]))?;
        for path in listed.split_terminator('\0').filter(|it| wanted(it)) {
            write!(paths, "{path}\0")?;
        }
        paths.rewind()?;
        let top = place.path().join("files");
        let prefix = format!("--prefix={}/", top.display());
        output(apart(&["checkout-index", &prefix, "-z", "--stdin"]).stdin(paths))?;
        let inside = output(git(self.folder).args(["rev-parse", "--show-prefix"]))?;
        let all = listed.split_terminator('\0').map(Into::into).collect();
        Ok(Checkout { folder: top.join(inside.trim_end_matches('\n')), all, _place: place })
    }
}

fn git(folder: &Path) -> Command {
    let mut command = Command::new("git");
    command.current_dir(folder).args(QUIET).stdin(Stdio::null());
    // A commit that a partial clone lacks is not fetched for a preview.
    command.env("GIT_OPTIONAL_LOCKS", "0").env("GIT_NO_LAZY_FETCH", "1");
    command
}

fn output(command: &mut Command) -> io::Result<String> {
    let output = command.output()?;
    match output.status.success() {
        true => Ok(String::from_utf8_lossy(&output.stdout).into()),
        false => Err(io::Error::other(String::from_utf8_lossy(&output.stderr).trim())),
    }
}
