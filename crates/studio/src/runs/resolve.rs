//! What the user means by `RUN`: an id, the beginning of one, a name or a trace file.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use loopscope_ingest::{FileOutcome, folder_prefix, is_ignored};
use loopscope_store::{Home, Store};

use super::{Summaries, Summary};
use crate::{Error, Imports, Result};

const CANDIDATES_SHOWN: u32 = 5;

/// Turns what the user typed for a run into its id.
#[derive(Clone)]
pub struct RunResolver {
    pub(crate) home: Home,
    pub(crate) store: Store,
    pub(crate) imports: Imports,
    pub(crate) summaries: Summaries,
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
                None => ids.push(self.run_called(name).await?),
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

    /// The id of the stored run whose id is `name` or starts with it, or that has this name. No file is read.
    pub(crate) async fn resolve_stored(&self, name: &str) -> Result<String> {
        let exact = self.store.read().await?.run(name).await?;
        match exact {
            Some(run) => Ok(run.id),
            None => self.run_called(name).await,
        }
    }

    async fn runs_of_file(&self, path: &str) -> Result<Vec<String>> {
        let report = self.imports.import(&[PathBuf::from(path)], None, |_| ()).await?;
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

    /// The one run whose id begins with `text`, or else the one with this name or `BATCH/NAME`.
    async fn run_called(&self, text: &str) -> Result<String> {
        let no_run = || {
            Error::not_found(format!("there is no run or file `{text}`"))
                .hint("`loopscope runs` lists the runs.")
        };
        // An unset shell variable must not mean whichever run there is.
        if text.is_empty() {
            return Err(no_run());
        }
        let mut ids = self.store.read().await?.runs_beginning(text, CANDIDATES_SHOWN).await?;
        if ids.len() == 1 {
            return Ok(ids.remove(0));
        }
        let all = self.summaries.all().await?;
        let batch = |run: &Summary| text.strip_suffix(&run.name)?.strip_suffix('/');
        let is_called = |run: &&Arc<Summary>| {
            run.name == text || run.batches.iter().any(|it| batch(run) == Some(it))
        };
        match Vec::from_iter(all.iter().filter(is_called)).as_slice() {
            [run] => Ok(run.id.clone()),
            [] if ids.is_empty() => Err(no_run()),
            [] => Err(Error::usage(format!("several runs begin with `{text}`"))
                .hint(format!("Give more of the id. Among them: {}", ids.join(", ")))),
            runs => {
                let shown = |run: &&Arc<Summary>| match run.batches.first() {
                    Some(batch) => format!("{} (in {batch})", run.id),
                    None => run.id.clone(),
                };
                let shown = Vec::from_iter(runs.iter().take(CANDIDATES_SHOWN as usize).map(shown));
                Err(Error::usage(format!("{} runs are called `{text}`", runs.len())).hint(format!(
                    "Write BATCH/NAME, or give an id. Among them: {}",
                    shown.join(", ")
                )))
            }
        }
    }
}
