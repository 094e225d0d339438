//! One launch of a program, in its own folder or in a copy.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use loopscope_trace::Redactor;
use tokio::process::Command;

use super::{Program, Surroundings};
use crate::{FolderChoice, Journal, Secrets};

pub(crate) struct Launch {
    pub command: Vec<String>,
    pub folder: PathBuf,
    /// Where the program was recorded.
    pub original_folder: PathBuf,
    pub env: BTreeMap<String, String>,
    pub verify: Option<String>,
}

impl Launch {
    pub fn in_place(program: &Program, redactor: &Redactor) -> Self {
        Self::in_folder(program, &program.folder, redactor)
    }

    pub async fn for_fork(
        program: &Program,
        choice: FolderChoice,
        surroundings: &Surroundings,
        journal: &mut Journal,
    ) -> io::Result<Self> {
        if choice == FolderChoice::InPlace {
            return Ok(Self::in_place(program, &surroundings.redactor));
        }
        // Some programs go by the name of their folder.
        let copy = surroundings
            .scratch
            .join("folder")
            .join(program.folder.file_name().unwrap_or_default());
        let saved = program.workspace.filter(|_| choice == FolderChoice::Saved);
        let (workspaces, from, to) =
            (surroundings.workspaces.clone(), program.folder.clone(), copy.clone());
        let restore = move || {
            let saved = saved.map_or_else(|| workspaces.save(&from, &Secrets::from_env()), Ok)?;
            workspaces.restore(saved, &to)
        };
        let shared = tokio::task::spawn_blocking(restore).await?.map_err(io::Error::other)?;
        let shared: Vec<_> = shared.iter().map(|path| path.display().to_string()).collect();
        let links = match shared.as_slice() {
            [] => String::new(),
            shared => format!(" These are links to the originals: {}.", shared.join(", ")),
        };
        journal.notice("folder", format!("The program works in {}.{links}", copy.display()));
        Ok(Self::in_folder(program, &copy, &surroundings.redactor))
    }

    /// Paths that lead into the program's own folder are led into `folder`, and those that lead
    /// out of it still end where they did.
    fn in_folder(program: &Program, folder: &Path, redactor: &Redactor) -> Self {
        let (from, to) = (program.folder.to_string_lossy(), folder.to_string_lossy());
        let here = |text: &String| match redactor.restore_known(text) {
            outside if outside.starts_with("../") && from != to => format!("{from}/{outside}"),
            text => moved(&text, &from, &to),
        };
        Self {
            command: program.command.iter().map(here).collect(),
            env: program.env.iter().map(|(name, value)| (name.clone(), here(value))).collect(),
            verify: program.verify.as_ref().map(here),
            folder: folder.into(),
            original_folder: program.folder.clone(),
        }
    }

    pub(super) fn to_command(&self) -> io::Result<Command> {
        let (name, arguments) = self.command.split_first().ok_or(io::ErrorKind::InvalidInput)?;
        let is_path = Path::new(name).components().count() > 1;
        let mut command = Command::new(if is_path { self.folder.join(name) } else { name.into() });
        command.args(arguments).current_dir(&self.folder).env("PWD", &self.folder).envs(&self.env);
        Ok(command)
    }
}

/// `text` with the folder `from` replaced by `to`, wherever it stands as a whole path.
pub(super) fn moved(text: &str, from: &str, to: &str) -> String {
    let is_in_name = |character: char| character.is_alphanumeric() || "-_.".contains(character);
    let (mut result, mut done) = (String::new(), 0);
    for (start, _) in text.match_indices(from).filter(|_| from.len() > 1) {
        let end = start + from.len();
        if !text[..start].ends_with(is_in_name)
            && !text[end..].starts_with(is_in_name)
            && !text[end..].starts_with("/..")
        {
            result.extend([&text[done..start], to]);
            done = end;
        }
    }
    result + &text[done..]
}
