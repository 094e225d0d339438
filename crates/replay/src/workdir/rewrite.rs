//! Changes a copy before anything runs in it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::{fs, io};

use super::{Redirect, Workdir};
use crate::workspace::write_file;

/// A command line holds this many paths on any system.
const PATHS_AT_ONCE: usize = 200;

pub(crate) struct NewFile {
    pub bytes: Vec<u8>,
    pub is_executable: bool,
}

impl Workdir {
    /// Writes these files, and takes away those that are `None`.
    pub(crate) async fn put_files(
        &self,
        files: &BTreeMap<PathBuf, Option<NewFile>>,
    ) -> io::Result<()> {
        let state = &self.copy.as_ref().ok_or(io::ErrorKind::PermissionDenied)?.state;
        let mut overlaid = Vec::new();
        for (name, file) in files {
            // A saved folder can have a link that today's no longer has.
            if name.ancestors().skip(1).any(|it| self.path.join(it).is_symlink()) {
                return Err(io::Error::other(format!("{} lies behind a link", name.display())));
            }
            let _ = fs::remove_file(self.path.join(name));
            if file.is_none() && state.overlays.iter().any(|it| name.starts_with(it)) {
                overlaid.push(name.display().to_string());
            }
        }
        // The original's files show through an overlay until they are removed inside it.
        for names in overlaid.chunks(PATHS_AT_ONCE) {
            self.run(&[&["rm", "-f", "--"].map(String::from), names].concat()).await?;
        }
        for (name, file) in files {
            let Some(NewFile { bytes, is_executable }) = file else { continue };
            let path = self.path.join(name);
            fs::create_dir_all(path.parent().unwrap_or(&path))?;
            write_file(&path, &self.redirect.file_to_copy(bytes), *is_executable)?;
        }
        Ok(())
    }

    /// Runs a command of ours that must succeed.
    pub(crate) async fn run(&self, words: &[String]) -> io::Result<()> {
        let output = self.command(words, &BTreeMap::new())?.stdin(Stdio::null()).output().await?;
        let error = || io::Error::other(String::from_utf8_lossy(&output.stderr).trim());
        if output.status.success() { Ok(()) } else { Err(error()) }
    }

    /// Makes `path` the one by which models and the stored run know the folder, where a
    /// conversation began before the folder moved.
    pub(crate) fn also_known_as(&mut self, path: &Path) -> io::Result<()> {
        if let Some(copy) = self.copy.as_ref().filter(|it| it.state.original != path) {
            let known = path.display().to_string();
            let others = copy.state.spellings.iter().filter(|it| **it != known).cloned();
            let spellings: Vec<String> = [known.clone()].into_iter().chain(others).collect();
            self.redirect = Redirect::new(&spellings, self.seen_path())?;
        }
        Ok(())
    }
}
