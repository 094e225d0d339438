//! Importing, with what follows it here: runs get their batch, and the user data of an export.

mod recount;
mod updating;

use std::path::{Path, PathBuf};

use loopscope_ingest::{FileImporter, ImportProgress, ImportReport};
use loopscope_store::{Home, Store};
use rust_embed::Embed;

use crate::Result;
use crate::runs::{assign_batches, checked_batch};
use crate::sharing::adopt_user_data;

#[derive(Embed)]
#[folder = "../../sample-traces"]
struct Samples;

#[derive(Clone)]
pub struct Imports {
    files: FileImporter,
    home: Home,
    store: Store,
}

impl Imports {
    pub(crate) fn new(files: FileImporter, home: Home, store: Store) -> Self {
        Self { files, home, store }
    }

    /// Imports files and folders into `batch`, or else into batches that are named after them. The
    /// path `-` is standard input.
    pub async fn import(
        &self,
        paths: &[PathBuf],
        batch: Option<&str>,
        progress: impl Fn(&ImportProgress) + Send + Sync + 'static,
    ) -> Result<ImportReport> {
        let batch = checked_batch(batch)?;
        let report = self.files.import(paths, progress).await?;
        adopt_user_data(&self.store, &report.runs).await?;
        // Standard input and pipes have no lasting path.
        let place =
            |path: &PathBuf| path.canonicalize().ok().filter(|it| it.is_file() || it.is_dir());
        let places = paths.iter().map(|path| place(path).unwrap_or_default());
        let imported = places.zip(report.runs_by_path.iter().map(Vec::as_slice)).collect();
        assign_batches(&self.store, imported, batch.as_deref()).await?;
        Ok(report)
    }

    /// Imports content that has no file, such as an upload, under this name. Its batch is by
    /// default the first part of that name.
    pub(crate) async fn import_bytes(
        &self,
        name: &str,
        batch: Option<&str>,
        bytes: Vec<u8>,
    ) -> Result<ImportReport> {
        let batch = checked_batch(batch)?;
        let report = self.files.import_bytes(name, bytes).await?;
        adopt_user_data(&self.store, &report.runs).await?;
        let place = Path::new("uploaded").join(name.split('/').next().unwrap_or(name));
        assign_batches(&self.store, vec![(place, &report.runs)], batch.as_deref()).await?;
        Ok(report)
    }

    /// Imports the sample runs that are built into the program. Doing so again changes nothing.
    pub async fn import_samples(&self) -> Result<ImportReport> {
        let mut names: Vec<_> = Samples::iter().filter(|name| name.ends_with(".jsonl")).collect();
        names.sort();
        let mut all = ImportReport::default();
        for name in names {
            let Some(file) = Samples::get(&name) else { continue };
            let report =
                self.import_bytes(&format!("samples/{name}"), None, file.data.into()).await?;
            all.runs.extend(report.runs);
            all.problems.extend(report.problems);
        }
        Ok(all)
    }

    /// Derives runs again from what is stored, as this version reads it. Of a run that was
    /// executed here, only the usage of recorded calls is read again.
    pub async fn import_again(&self, runs: &[String]) -> Result<ImportReport> {
        for run in runs {
            let mut store = self.store.read().await?;
            let run = crate::runs::find(&mut store, run).await?.id;
            let is_imported = store.is_imported(&run).await?;
            drop(store);
            if !is_imported {
                self.recount(&run).await?;
            }
        }
        Ok(self.files.import_again(runs).await?)
    }
}
