//! Importing files and folders.

use std::path::{Path, PathBuf};

use loopscope_import::SNAPSHOT_FOLDER;
use loopscope_store::{Home, Store};
use tracing::{Instrument, debug_span};

use crate::file::ReadOptions;
use crate::input::Input;
use crate::join::join_subagents;
use crate::resumed::link_resumed_sessions;
use crate::snapshots::{attach_snapshots, runs_beside};
use crate::walk::{Listing, walk};
use crate::{ImportProblem, ImportProgress, ImportReport, Result, SpanIngester};

/// Imports files, folders and uploads, in any format. Cheap to clone.
#[derive(Clone)]
pub struct FileImporter {
    pub(crate) home: Home,
    pub(crate) store: Store,
    pub(crate) spans: SpanIngester,
}

impl FileImporter {
    pub fn new(home: Home, store: Store, spans: SpanIngester) -> Self {
        Self { home, store, spans }
    }

    /// Imports files and folders. The path `-` is standard input.
    #[tracing::instrument(level = "debug", name = "import", skip_all, fields(paths = paths.len()))]
    pub async fn import(
        &self,
        paths: &[PathBuf],
        progress: impl Fn(&ImportProgress) + Send + Sync + 'static,
    ) -> Result<ImportReport> {
        let (paths, home) = (paths.to_vec(), self.home.path().to_owned());
        let list = move || paths.iter().map(|path| walk(path, &home)).collect::<Vec<_>>();
        let listed =
            tokio::task::spawn_blocking(list).instrument(debug_span!("list_files")).await?;
        let bytes_total = listed.iter().flat_map(|found| &found.files).map(|it| it.1.size).sum();
        let mut report = ImportReport::default();
        let mut bytes_before = 0;
        for found in listed {
            let before = (report.runs.len(), report.problems.len());
            report.problems.extend(found.problems.iter().cloned());
            for (path, stamp) in &found.files {
                let report_progress = |bytes: u64| {
                    let bytes_done = bytes_before + bytes.min(stamp.size);
                    progress(&ImportProgress { path: path.clone(), bytes_done, bytes_total });
                };
                report_progress(0);
                let mut folders = found.folder.iter().chain(&found.subagent_folder);
                let is_in_folder = folders.any(|folder| path.starts_with(folder));
                let how = ReadOptions { is_in_folder, progress: &report_progress };
                self.import_file(path, how, &mut report).await?;
                report_progress(stamp.size);
                bytes_before += stamp.size;
            }
            self.finish_folder(&found, &mut report).await?;
            let has_failed = report.runs.len() == before.0 && report.problems.len() > before.1;
            report.failed_paths += usize::from(has_failed);
        }
        self.finish_import(&mut report).await?;
        Ok(report)
    }

    /// Imports content that has no file, such as an upload or a sample, under this name.
    pub async fn import_bytes(&self, name: &str, bytes: Vec<u8>) -> Result<ImportReport> {
        self.import_input(&Input::of_bytes(name, bytes)).await
    }

    pub(crate) async fn import_input(&self, input: &Input) -> Result<ImportReport> {
        let mut report = ImportReport::default();
        self.read(input, ReadOptions::ALONE).await?.add_to(&mut report);
        self.finish_import(&mut report).await?;
        report.failed_paths = usize::from(report.runs.is_empty() && !report.problems.is_empty());
        Ok(report)
    }

    async fn finish_import(&self, report: &mut ImportReport) -> Result<()> {
        link_resumed_sessions(&self.store).await?;
        report.runs = self.store.read().await?.current_ids(&report.runs).await?;
        Ok(())
    }

    async fn import_file(
        &self,
        path: &Path,
        how: ReadOptions<'_>,
        report: &mut ImportReport,
    ) -> Result<()> {
        let input = match Input::of_path(path, self.home.path()).await? {
            Ok(input) => input,
            Err(problem) => {
                report.problems.push(ImportProblem::new(path, problem));
                return Ok(());
            }
        };
        let read = self.read(&input, how).await?;
        if let ([run], Some(path)) = (read.runs.as_slice(), input.path()) {
            let snapshots = path.with_file_name(SNAPSHOT_FOLDER);
            report.problems.extend(attach_snapshots(&self.store, run, &snapshots).await?);
        }
        read.add_to(report);
        Ok(())
    }

    async fn finish_folder(&self, found: &Listing, report: &mut ImportReport) -> Result<()> {
        if let Some(subagents) = &found.subagent_folder {
            join_subagents(&self.store, subagents).await?;
        }
        let Some(folder) = &found.folder else { return Ok(()) };
        for snapshots in &found.snapshot_folders {
            if snapshots == folder || runs_beside(&self.store, snapshots).await?.is_empty() {
                self.import_snapshots_alone(snapshots, report).await?;
            }
        }
        join_subagents(&self.store, folder).await
    }
}
