//! What an import tells its caller: progress, runs and problems.

use std::path::{Path, PathBuf};

use loopscope_import::Problem;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::FileStamp;

/// How many of a file's problems are listed. The rest are counted.
const MAX_PROBLEMS: usize = 100;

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
    /// The same for each path that was named. Some of these ids may have become aliases.
    pub runs_by_path: Vec<Vec<String>>,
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

/// The result of reading a file, as the store keeps it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct FileOutcome {
    #[serde(skip)]
    pub name: String,
    pub stamp: FileStamp,
    pub format: Option<String>,
    pub runs: Vec<String>,
    /// The run that its run is a subagent of.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent: Option<String>,
    pub problems: Vec<ImportProblem>,
    pub unlisted_problems: usize,
    /// What the file's writer may still mend, such as a record that it ends in the middle of.
    pub unfinished: Option<ImportProblem>,
    /// Whether the file is plainly not a trace.
    pub is_skipped: bool,
}

impl FileOutcome {
    pub(crate) fn add_to(self, report: &mut ImportReport) {
        report.problems.extend(self.all_problems());
        report.skipped.extend(Some(self.name).filter(|_| self.is_skipped));
        report.runs.extend(self.runs);
    }

    pub fn problem_count(&self) -> usize {
        self.problems.len() + self.unlisted_problems + usize::from(self.unfinished.is_some())
    }

    pub fn all_problems(&self) -> Vec<ImportProblem> {
        let message = format!("and {} more problems", self.unlisted_problems);
        let rest = self.problems.first().filter(|_| self.unlisted_problems > 0);
        let rest =
            rest.map(|first| ImportProblem { path: first.path.clone(), line: None, message });
        self.problems.iter().cloned().chain(self.unfinished.clone()).chain(rest).collect()
    }

    pub(crate) fn report(&mut self, mut problems: Vec<Problem>) {
        problems.sort_by_key(|problem| problem.line);
        let room = MAX_PROBLEMS.saturating_sub(self.problems.len());
        self.unlisted_problems += problems.len().saturating_sub(room);
        let listed = problems.into_iter().take(room);
        self.problems.extend(listed.map(|problem| ImportProblem::new(&self.name, problem)));
    }
}

/// What an event was read from, exactly as its source had it.
#[derive(Clone, Debug, PartialEq, Serialize, TS)]
pub struct SourceRecord {
    /// The file, or whatever else the record came from.
    pub path: String,
    pub line: Option<u32>,
    pub text: String,
}
