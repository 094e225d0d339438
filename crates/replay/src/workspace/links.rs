//! Where a symbolic link must point when its folder is copied.

use std::io;
use std::path::{Component, Path, PathBuf};

pub(crate) enum Target {
    /// In the folder. The path is relative to the link, so it is valid wherever the copy is.
    Inside(PathBuf),
    /// A folder that holds the original, which can be reached through it.
    Above(PathBuf),
    Outside(PathBuf),
}

impl Target {
    pub fn path(&self) -> &Path {
        match self {
            Self::Inside(path) | Self::Above(path) | Self::Outside(path) => path,
        }
    }
}

/// The target, in a copy of `folder`, of the link `name` that points at `to`.
pub(crate) fn target_in_copy(folder: &Path, name: &Path, to: &Path) -> Target {
    let parent = name.parent().unwrap_or(name);
    if to.is_relative() && !normalised(&parent.join(to)).starts_with("..") {
        return Target::Inside(to.into());
    }
    let named = normalised(&folder.join(parent).join(to));
    let real = if named.starts_with(folder) { named.clone() } else { resolved(&named) };
    match real.strip_prefix(folder) {
        Ok(inside) => {
            let top: PathBuf = parent.components().map(|_| Component::ParentDir).collect();
            Target::Inside(Path::new(".").join(top).join(inside))
        }
        Err(_) if folder.starts_with(&real) => Target::Above(named),
        Err(_) => Target::Outside(named),
    }
}

/// `path` without `.`, and with `..` only at its start.
pub(crate) fn normalised(path: &Path) -> PathBuf {
    let mut result = PathBuf::new();
    for part in path.components().filter(|part| *part != Component::CurDir) {
        if part == Component::ParentDir && result.file_name().is_some() {
            result.pop();
        } else {
            result.push(part);
        }
    }
    result
}

/// `path` with its links followed, as far as it exists.
pub(crate) fn resolved(path: &Path) -> PathBuf {
    let follow =
        |start: &Path| Some(dunce::canonicalize(start).ok()?.join(path.strip_prefix(start).ok()?));
    path.ancestors().find_map(follow).unwrap_or_else(|| path.into())
}

/// The direct form of `path`, if it reaches `folder` through a link or a `..`.
pub(crate) fn direct_path_into(folder: &Path, path: &Path) -> Option<PathBuf> {
    let climbs = |path: &Path| path.components().any(|part| part == Component::ParentDir);
    let is_indirect = path.is_absolute() && (climbs(path) || !path.starts_with(folder));
    let direct = |start: &Path| {
        let rest = path.strip_prefix(start).ok().filter(|rest| !climbs(rest))?;
        let real = dunce::canonicalize(start).ok().filter(|real| real.starts_with(folder))?;
        Some(real.join(rest).components().collect())
    };
    // The shortest prefix is resolved, so that links inside the folder stay as they are.
    path.ancestors().filter(|_| is_indirect).filter_map(direct).last()
}

/// Makes `path` a link to `to`. `original` is the link or the file that it stands for.
#[cfg(unix)]
pub(crate) fn create(to: &Path, path: &Path, _original: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(to, path)
}

/// Makes `path` a link to `to`. `original` is the link or the file that it stands for, and shows
/// whether a target that is not there yet is a folder.
///
/// A symbolic link needs Developer Mode. Anyone may make a junction or a hard link.
#[cfg(windows)]
pub(crate) fn create(to: &Path, path: &Path, original: &Path) -> io::Result<()> {
    use std::os::windows::fs::{symlink_dir, symlink_file};
    const PRIVILEGE_NOT_HELD: i32 = 1314;
    let target = normalised(&path.parent().unwrap_or(path).join(to));
    let is_folder = target.is_dir() || original.is_dir();
    match if is_folder { symlink_dir(to, path) } else { symlink_file(to, path) } {
        Err(error) if error.raw_os_error() == Some(PRIVILEGE_NOT_HELD) => match is_folder {
            true => junction::create(target, path),
            false => std::fs::hard_link(target, path),
        }
        .map_err(|error| {
            let advice = "turn on Developer Mode in Windows, which allows symbolic links";
            io::Error::new(error.kind(), format!("the link cannot be made ({error}); {advice}"))
        }),
        done => done,
    }
}

/// Removes a file or a link. To Windows, a link to a folder is a folder.
pub(crate) fn remove(path: &Path) -> io::Result<()> {
    match std::fs::remove_file(path) {
        Err(_) if cfg!(windows) && path.is_symlink() => std::fs::remove_dir(path),
        removed => removed,
    }
}
