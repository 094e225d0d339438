//! Where the runs came from: what each source gave, and what was skipped.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use loopscope_import::RecordCounts;
use loopscope_ingest::{
    FileOutcome, FolderWatcher, SourceRecord, folder_prefix, record_counts, source_record,
};
use loopscope_store::Store;
use loopscope_trace::Timestamp;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::runs::{LoadedRun, RunReader, expired_runs};
use crate::{Error, ExpiredRun, ImportProblem, Result};

/// Agents that keep logs: a name, the variable that moves their folder, that folder's usual place
/// in the home folder, and the logs' place in it.
const AGENTS: [(&str, &str, &str, &str); 10] = [
    ("Claude Code", "CLAUDE_CONFIG_DIR", ".claude", "projects"),
    ("Codex", "CODEX_HOME", ".codex", "sessions"),
    ("Gemini CLI", "GEMINI_CLI_HOME", "", ".gemini/tmp"),
    ("Qwen Code", "QWEN_HOME", ".qwen", "projects"),
    ("pi", "PI_CODING_AGENT_DIR", ".pi/agent", "sessions"),
    ("OpenClaw", "OPENCLAW_STATE_DIR", ".openclaw", "agents"),
    ("opencode", "XDG_DATA_HOME", ".local/share", "opencode"),
    ("Cline", "CLINE_DIR", ".cline", "data/sessions"),
    ("Copilot CLI", "COPILOT_HOME", ".copilot", "session-state"),
    ("Cursor", "CURSOR_DATA_DIR", ".cursor", "projects"),
];
/// Agents that are extensions of an editor, with their ids, and the editors that they run in.
const EXTENSIONS: [(&str, &str); 2] =
    [("Cline", "saoudrizwan.claude-dev"), ("Roo Code", "rooveterinaryinc.roo-cline")];
const EDITORS: [&str; 5] = ["Code", "Code - Insiders", "VSCodium", "Cursor", "Windsurf"];
const FILES_PER_PAGE: usize = 100;
const MAX_FILES_PER_PAGE: usize = 1000;

#[derive(Clone, Debug, Serialize, TS)]
pub struct Sources {
    /// Whether some process is watching the folders now.
    pub is_watching: bool,
    pub folders: Vec<WatchedFolder>,
    /// Agents' log folders on this machine that are not watched.
    pub offers: Vec<FolderOffer>,
    /// The files that were imported from anywhere else.
    pub imported: SourceCounts,
    /// Services that sent spans, posted events, uploads and standard input.
    pub streams: Vec<SourceStream>,
    /// How many stored traces have no model call, tool call or message, and so make no run.
    pub traces_without_run: usize,
    /// The last runs that `retention_days` deleted, newest first.
    pub expired: Vec<ExpiredRun>,
}

#[derive(Clone, Debug, Serialize, TS)]
pub struct WatchedFolder {
    pub path: String,
    pub exists: bool,
    #[serde(flatten)]
    pub counts: SourceCounts,
}

#[derive(Clone, Debug, Serialize, TS)]
pub struct FolderOffer {
    pub name: String,
    pub path: String,
}

#[derive(Clone, Debug, Default, Serialize, TS)]
pub struct SourceCounts {
    pub files: usize,
    pub runs: usize,
    pub problems: usize,
    /// Files that are plainly not traces.
    pub skipped: usize,
    pub formats: Vec<String>,
    pub modified: Option<Timestamp>,
}

#[derive(Clone, Debug, Serialize, TS)]
pub struct SourceStream {
    pub name: String,
    pub format: String,
    pub runs: usize,
    pub updated: Timestamp,
}

#[derive(Clone, Debug, Default, Deserialize, TS)]
#[serde(default)]
#[ts(optional_fields)]
pub struct SourceFileQuery {
    /// A watched folder. Without one, the files that are in no watched folder.
    pub folder: Option<String>,
    pub offset: Option<usize>,
    pub limit: Option<usize>,
}

#[derive(Clone, Debug, Serialize, TS)]
pub struct SourceFiles {
    pub total: usize,
    /// Those with problems first and those that were skipped last, each newest first.
    pub files: Vec<SourceFile>,
}

#[derive(Clone, Debug, Serialize, TS)]
pub struct SourceFile {
    pub path: String,
    pub format: Option<String>,
    pub bytes: u64,
    pub modified: Option<Timestamp>,
    /// The ids of its runs that are still stored.
    pub runs: Vec<String>,
    pub problems: Vec<ImportProblem>,
    pub is_skipped: bool,
}

pub struct SourceViews {
    store: Store,
    watcher: FolderWatcher,
}

impl SourceViews {
    pub(crate) fn new(store: Store, watcher: FolderWatcher) -> Self {
        Self { store, watcher }
    }

    /// The record behind a step. An event that a fork made has none.
    pub(crate) async fn record(
        &self,
        reader: &RunReader,
        id: &str,
        step: usize,
    ) -> Result<Option<SourceRecord>> {
        let event_of = move |run: &LoadedRun| {
            let missing = || Error::not_found(format!("the run has no step {step}"));
            Ok((run.info().id.clone(), run.event(step).ok_or_else(missing)?.clone()))
        };
        let (id, event) = reader.browse(id, event_of).await?;
        Ok(source_record(&self.store, &id, &event).await?)
    }

    /// What became of each run's records. A run that was executed here has none.
    pub async fn record_counts(&self, runs: &[String]) -> Result<BTreeMap<String, RecordCounts>> {
        Ok(record_counts(&mut self.store.read().await?, runs).await?)
    }

    pub async fn overview(&self) -> Result<Sources> {
        let watched = self.watcher.folders().await?;
        let mut folders = Vec::new();
        for folder in &watched {
            let counts = self.counts(&self.files_in(Some(folder)).await?).await?;
            let path = folder.to_string_lossy().into();
            folders.push(WatchedFolder { path, exists: folder.is_dir(), counts });
        }
        let streams = self.store.read().await?.sources_without_files().await?;
        let traces_without_run = self.store.read().await?.count_traces_without_run().await?;
        let stream = |(name, format, runs, updated)| SourceStream { name, format, runs, updated };
        Ok(Sources {
            is_watching: self.watcher.is_watching(),
            folders,
            offers: offers(&watched),
            imported: self.counts(&self.files_in(None).await?).await?,
            streams: streams.into_iter().map(stream).collect(),
            traces_without_run,
            expired: expired_runs(&self.store).await?,
        })
    }

    pub(crate) async fn files(&self, query: &SourceFileQuery) -> Result<SourceFiles> {
        let mut files = self.files_in(query.folder.as_deref().map(Path::new)).await?;
        files.sort_by_key(|(_, it)| {
            (it.problem_count() == 0, it.is_skipped, std::cmp::Reverse(it.stamp.modified))
        });
        let total = files.len();
        let limit = query.limit.unwrap_or(FILES_PER_PAGE).min(MAX_FILES_PER_PAGE);
        let page = files.into_iter().skip(query.offset.unwrap_or(0)).take(limit);
        let (mut store, mut files) = (self.store.read().await?, Vec::new());
        for (path, outcome) in page {
            files.push(SourceFile {
                path,
                problems: outcome.all_problems(),
                format: outcome.format,
                bytes: outcome.stamp.size,
                modified: outcome.stamp.modified,
                runs: store.current_ids(&outcome.runs).await?,
                is_skipped: outcome.is_skipped,
            });
        }
        Ok(SourceFiles { total, files })
    }

    async fn files_in(&self, folder: Option<&Path>) -> Result<Vec<(String, FileOutcome)>> {
        let elsewhere = if folder.is_none() { self.watcher.folders().await? } else { Vec::new() };
        let prefix = folder.map(folder_prefix).unwrap_or_default();
        let mut files = self.store.read().await?.files(&prefix).await?;
        files.retain(|(path, _)| !elsewhere.iter().any(|it| Path::new(path).starts_with(it)));
        Ok(files)
    }

    async fn counts(&self, files: &[(String, FileOutcome)]) -> Result<SourceCounts> {
        let outcomes = || files.iter().map(|(_, outcome)| outcome);
        let runs: Vec<_> = outcomes().flat_map(|it| it.runs.iter().cloned()).collect();
        let formats: BTreeSet<_> = outcomes().filter_map(|it| it.format.clone()).collect();
        Ok(SourceCounts {
            files: files.len(),
            runs: self.store.read().await?.current_ids(&runs).await?.len(),
            problems: outcomes().map(FileOutcome::problem_count).sum(),
            skipped: outcomes().filter(|it| it.is_skipped).count(),
            formats: formats.into_iter().collect(),
            modified: outcomes().filter_map(|it| it.stamp.modified).max(),
        })
    }
}

fn offers(watched: &[PathBuf]) -> Vec<FolderOffer> {
    let of_agents = AGENTS.into_iter().filter_map(|(name, variable, usual, logs)| {
        let moved = std::env::var_os(variable).filter(|it| !it.is_empty()).map(PathBuf::from);
        Some((name.to_owned(), moved.or_else(|| Some(dirs::home_dir()?.join(usual)))?.join(logs)))
    });
    let installs =
        EXTENSIONS.into_iter().flat_map(|extension| EDITORS.map(|editor| (extension, editor)));
    let of_extensions = installs.filter_map(|((name, id), editor)| {
        let storage = dirs::config_dir()?.join(editor).join("User/globalStorage");
        Some((format!("{name} in {editor}"), storage.join(id).join("tasks")))
    });
    let offer = |(name, folder): (String, PathBuf)| {
        let folder = folder.canonicalize().ok().filter(|folder| folder.is_dir())?;
        let is_new = !watched.iter().any(|known| folder.starts_with(known));
        is_new.then(|| FolderOffer { name, path: folder.to_string_lossy().into() })
    };
    of_agents.chain(of_extensions).filter_map(offer).collect()
}
