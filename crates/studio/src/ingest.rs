//! Importing files and folders.
//!
//! A file's records are stored as a *source*, which a `Feed` turns into drafts of runs. Each draft
//! becomes a *part* of a stored run, and most runs have just that one.

mod assemble;
mod continuation;
mod feed;
mod file;
mod input;
mod join;
mod parts;
mod placement;
mod posted;
mod recognise;
mod records;
mod recount;
mod resumed;
mod snapshots;
mod tail;
#[cfg(test)]
mod tests;
mod walk;

use std::path::{Path, PathBuf};

use loopscope_import::{Problem, SNAPSHOT_FOLDER};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

pub(crate) use self::file::{FileOutcome, Reading};
pub(crate) use self::input::{Input, Stamp};
pub(crate) use self::parts::is_from_log;
pub(crate) use self::posted::{MOST_POSTED_BYTES, PostedFeeds, Sender};
pub(crate) use self::records::SourceRecord;
pub(crate) use self::tail::Tail;
pub(crate) use self::walk::{Found, is_left_out, prefix_of, subagent_folder, walk};
use crate::{Result, Studio};

#[derive(Clone, Debug, Default)]
pub struct ImportOptions {}

#[derive(Clone, Debug, Default)]
pub struct ImportProgress {
    pub path: PathBuf,
    pub bytes_done: u64,
    pub bytes_total: u64,
}

#[derive(Clone, Debug, Default)]
pub struct ImportReport {
    /// The ids of the runs that the files hold, in file order, whether new or already stored.
    pub runs: Vec<String>,
    pub problems: Vec<ImportProblem>,
    /// Files in folders that are plainly not traces, such as images and source code.
    pub skipped: Vec<String>,
    /// How many of the paths that were named gave nothing but an error.
    pub failed_paths: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
pub struct ImportProblem {
    pub path: String,
    pub line: Option<u32>,
    pub message: String,
}

impl ImportProblem {
    pub(crate) fn new(path: impl AsRef<Path>, Problem { line, message }: Problem) -> Self {
        Self { path: path.as_ref().to_string_lossy().into(), line, message }
    }
}

impl Studio {
    /// Imports files and folders. The path `-` is standard input.
    pub async fn import(
        &self,
        paths: &[PathBuf],
        _options: &ImportOptions,
        progress: impl Fn(&ImportProgress) + Send + Sync + 'static,
    ) -> Result<ImportReport> {
        let (paths, home) = (paths.to_vec(), self.home().to_owned());
        let list = move || paths.iter().map(|path| walk(path, &home)).collect::<Vec<_>>();
        let listed = tokio::task::spawn_blocking(list).await?;
        let bytes_total = listed.iter().flat_map(|found| &found.files).map(|it| it.1.size).sum();
        let mut report = ImportReport::default();
        let mut bytes_before = 0;
        for found in listed {
            let before = (report.runs.len(), report.problems.len());
            report.problems.extend(found.problems.iter().cloned());
            for (path, stamp) in &found.files {
                let tell = |bytes: u64| {
                    let bytes_done = bytes_before + bytes.min(stamp.size);
                    progress(&ImportProgress { path: path.clone(), bytes_done, bytes_total });
                };
                tell(0);
                let mut folders = found.folder.iter().chain(&found.subagent_folder);
                let is_in_folder = folders.any(|folder| path.starts_with(folder));
                let how = Reading { is_in_folder, progress: &tell };
                self.import_file(path, how, &mut report).await?;
                tell(stamp.size);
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

    async fn import_input(&self, input: &Input) -> Result<ImportReport> {
        let mut report = ImportReport::default();
        self.read(input, Reading::ALONE).await?.add_to(&mut report);
        self.finish_import(&mut report).await?;
        report.failed_paths = usize::from(report.runs.is_empty() && !report.problems.is_empty());
        Ok(report)
    }

    async fn finish_import(&self, report: &mut ImportReport) -> Result<()> {
        self.link_resumed_sessions().await?;
        report.runs = self.store.read().await?.current_ids(&report.runs).await?;
        self.adopt_user_data(&report.runs).await
    }

    async fn import_file(
        &self,
        path: &Path,
        how: Reading<'_>,
        report: &mut ImportReport,
    ) -> Result<()> {
        let input = match Input::of_path(path, self.home()).await? {
            Ok(input) => input,
            Err(problem) => {
                report.problems.push(ImportProblem::new(path, problem));
                return Ok(());
            }
        };
        let read = self.read(&input, how).await?;
        if let ([run], Some(path)) = (read.runs.as_slice(), input.path()) {
            let snapshots = path.with_file_name(SNAPSHOT_FOLDER);
            report.problems.extend(self.attach_snapshots(run, &snapshots).await?);
        }
        read.add_to(report);
        Ok(())
    }

    async fn finish_folder(&self, found: &Found, report: &mut ImportReport) -> Result<()> {
        if let Some(subagents) = &found.subagent_folder {
            self.join_subagents(subagents).await?;
        }
        let Some(folder) = &found.folder else { return Ok(()) };
        for snapshots in &found.snapshot_folders {
            if snapshots == folder || self.runs_beside(snapshots).await?.is_empty() {
                self.import_snapshots_alone(snapshots, report).await?;
            }
        }
        self.join_subagents(folder).await
    }
}
