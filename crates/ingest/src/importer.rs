//! Importing files and folders.

use std::path::PathBuf;

use loopscope_import::SNAPSHOT_FOLDER;
use loopscope_store::{Home, Store};
use tracing::{Instrument, debug_span};

use crate::file::ReadOptions;
use crate::group::{ListedFile, groups};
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
        let is_file = |found: &Listing| found.folder.is_none() && found.subagent_folder.is_none();
        // Files that are named one by one are imported together, like those of a folder.
        for listings in listed.chunk_by(|one, next| is_file(one) && is_file(next)) {
            let files = Vec::from_iter(listings.iter().flat_map(listed_files));
            let mut reports = Vec::new();
            for group in groups(&files) {
                let starts = group.iter().map(|file| {
                    bytes_before += file.stamp.size;
                    bytes_before - file.stamp.size
                });
                let starts = Vec::from_iter(starts);
                let report_progress = |position: usize, bytes: u64| {
                    let ListedFile { path, stamp, .. } = &group[position];
                    let bytes_done = starts[position] + bytes.min(stamp.size);
                    progress(&ImportProgress { path: path.clone(), bytes_done, bytes_total });
                };
                reports.extend(self.import_group(group, &report_progress).await?);
            }
            let mut reports = reports.into_iter();
            for found in listings {
                let before = (report.runs.len(), report.problems.len());
                report.problems.extend(found.problems.iter().cloned());
                for of_file in reports.by_ref().take(found.files.len()) {
                    report.runs.extend(of_file.runs);
                    report.problems.extend(of_file.problems);
                    report.skipped.extend(of_file.skipped);
                }
                self.finish_folder(found, &mut report).await?;
                report.runs_by_path.push(report.runs[before.0..].to_vec());
                let has_failed = report.runs.len() == before.0 && report.problems.len() > before.1;
                report.failed_paths += usize::from(has_failed);
            }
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

    pub(crate) async fn import_file(
        &self,
        ListedFile { path, is_in_folder, .. }: &ListedFile,
        progress: &(dyn Fn(u64) + Sync),
        report: &mut ImportReport,
    ) -> Result<()> {
        progress(0);
        let how = ReadOptions { is_in_folder: *is_in_folder, progress };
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

fn listed_files(found: &Listing) -> Vec<ListedFile> {
    let folders = || found.folder.iter().chain(&found.subagent_folder);
    let listed = found.files.iter().cloned().map(|(path, stamp)| {
        let is_in_folder = folders().any(|folder| path.starts_with(folder));
        ListedFile { path, stamp, is_in_folder }
    });
    listed.collect()
}
