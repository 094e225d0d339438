//! What the user means by `RUN`: an id, the beginning of one, or a trace file.

use std::path::{Path, PathBuf};

use loopscope_ingest::{FileOutcome, folder_prefix, is_ignored};
use loopscope_store::{Home, Store};

use crate::{Error, Imports, Result};

const CANDIDATES_SHOWN: u32 = 5;

/// Turns what the user typed for a run into its id.
#[derive(Clone)]
pub struct RunResolver {
    pub(crate) home: Home,
    pub(crate) store: Store,
    pub(crate) imports: Imports,
}

impl RunResolver {
    /// The id of the one run that `name` means.
    pub async fn resolve(&self, name: &str) -> Result<String> {
        let mut ids = self.resolve_all(&[name]).await?;
        if ids.len() > 1 {
            return Err(Error::usage(format!("{name} holds {} runs", ids.len())).hint(format!(
                "Name one of them, such as {}. `loopscope runs` lists them.",
                ids[0]
            )));
        }
        ids.pop().ok_or_else(|| Error::not_found(format!("{name} holds no run")))
    }

    /// The ids of the runs that `names` mean. A file or a folder is imported, and means all of its runs.
    pub async fn resolve_all(&self, names: &[impl AsRef<str>]) -> Result<Vec<String>> {
        let mut ids = Vec::new();
        for name in names.iter().map(AsRef::as_ref) {
            let exact = self.store.read().await?.current_id(name).await?;
            match exact {
                Some(id) => ids.push(id),
                None if name == "-" || Path::new(name).exists() => {
                    ids.extend(self.runs_of_file(name).await?);
                }
                None => ids.push(self.run_beginning(name).await?),
            }
        }
        let mut store = self.store.read().await?;
        for id in &ids {
            if store.run(id).await?.is_some_and(|run| super::is_incomplete(&run)) {
                tracing::warn!(
                    "the run {id:?} is incomplete; importing its file again finishes it"
                );
            }
        }
        Ok(ids)
    }

    /// Like [`Self::resolve_all`], but a file or a folder that was imported before means the runs
    /// that it gave then. Importing it again would need disk space and could give other runs.
    pub async fn resolve_as_stored(&self, names: &[String]) -> Result<Vec<String>> {
        let mut ids = Vec::new();
        for name in names {
            let is_id = self.store.read().await?.current_id(name).await?.is_some();
            let stored = if is_id { Vec::new() } else { self.runs_read_from(name).await? };
            match stored.is_empty() {
                true => ids.extend(self.resolve_all(&[name]).await?),
                false => ids.extend(stored),
            }
        }
        Ok(self.store.read().await?.current_ids(&ids).await?)
    }

    async fn runs_read_from(&self, name: &str) -> Result<Vec<String>> {
        let files = self.files_read_at(Path::new(name)).await?;
        let runs: Vec<_> = files.into_iter().flat_map(|(_, outcome)| outcome.runs).collect();
        Ok(self.store.read().await?.current_ids(&runs).await?)
    }

    /// The files at or under `path` that were read.
    async fn files_read_at(&self, path: &Path) -> Result<Vec<(String, FileOutcome)>> {
        let Ok(path) = path.canonicalize() else { return Ok(Vec::new()) };
        let prefix =
            if path.is_dir() { folder_prefix(&path) } else { path.to_string_lossy().into() };
        let mut files = self.store.read().await?.files(&prefix).await?;
        files.retain(|(file, _)| Path::new(file).starts_with(&path));
        Ok(files)
    }

    /// Whether the file at this canonical path is one of the data folder's own, such as the
    /// database.
    pub fn owns_file(&self, path: &Path) -> bool {
        path.starts_with(self.home.path()) && is_ignored(path, self.home.path(), self.home.path())
    }

    /// The traces that a command read: those that `names` mean, and those that `runs` came from.
    pub async fn input_files(&self, names: &[String], runs: &[String]) -> Result<Vec<PathBuf>> {
        let mut files = self.store.read().await?.sources_of_runs(runs).await?;
        files.retain(|source| Path::new(source).is_absolute());
        for name in names {
            let read = self.files_read_at(Path::new(name)).await?.into_iter();
            files.extend(read.filter(|(_, it)| !it.runs.is_empty()).map(|(file, _)| file));
        }
        Ok(files.iter().chain(names).map(PathBuf::from).collect())
    }

    /// The id of the stored run whose id is `name` or starts with it. No file is read.
    pub(crate) async fn resolve_stored(&self, name: &str) -> Result<String> {
        let exact = self.store.read().await?.run(name).await?;
        match exact {
            Some(run) => Ok(run.id),
            None => self.run_beginning(name).await,
        }
    }

    async fn runs_of_file(&self, path: &str) -> Result<Vec<String>> {
        let report = self.imports.import(&[PathBuf::from(path)], |_| ()).await?;
        match report.problems.first() {
            Some(problem) if report.runs.is_empty() => {
                return Err(Error::failed(format!("{}: {}", problem.path, problem.message)));
            }
            Some(_) => tracing::warn!(
                "not all of {path:?} could be read; `loopscope import` lists the problems"
            ),
            None => {}
        }
        Ok(report.runs)
    }

    async fn run_beginning(&self, prefix: &str) -> Result<String> {
        let mut store = self.store.read().await?;
        let mut ids = store.runs_beginning(prefix, CANDIDATES_SHOWN).await?;
        // An unset shell variable must not mean whichever run there is.
        if ids.is_empty() || prefix.is_empty() {
            return Err(Error::not_found(format!("there is no run or file `{prefix}`"))
                .hint("`loopscope runs` lists the runs."));
        }
        if ids.len() > 1 {
            return Err(Error::usage(format!("several runs begin with `{prefix}`"))
                .hint(format!("Give more of the id. Among them: {}", ids.join(", "))));
        }
        Ok(ids.remove(0))
    }
}
