//! Opens a data folder, and puts together the services that work on it.

use std::path::Path;
use std::sync::Arc;

use loopscope_analysis::Settings;
use loopscope_ingest::{EventReceiver, FileImporter, FolderWatcher, SpanIngester};
use loopscope_store::{Home, MigrationProgress, Store};

use crate::Result;
use crate::config::ConfigFile;
use crate::diagnosis::Diagnoser;
use crate::doctor::Doctor;
use crate::execute::{Executions, RunFolders};
use crate::imports::Imports;
use crate::judge::Judging;
use crate::keys::Keys;
use crate::lab::{Bisections, Experiments, Lab, Outcomes, Presets};
use crate::patterns::PatternFinder;
use crate::provenance::ClaimTracer;
use crate::review::ClaimReview;
use crate::runs::{RunDeleter, RunEditor, RunList, RunReader, RunResolver, Summaries};
use crate::sharing::Sharing;
use crate::sources::SourceViews;
use crate::views::Views;

/// One data folder, open. Cheap to clone. Other processes may have the same folder open.
///
/// It does no work of its own: each method gives the service for one subject. Only the command,
/// the routes and the MCP tools hold a `Studio`.
#[derive(Clone)]
pub struct Studio {
    pub(crate) home: Home,
    pub(crate) store: Store,
    /// It holds the reader and the summaries, whose caches all services share.
    lab: Arc<Lab>,
    spans: SpanIngester,
    files: FileImporter,
    posted_events: EventReceiver,
}

impl Studio {
    /// Opens the data folder `home`, creating it if need be.
    pub async fn open(home: &Path) -> Result<Self> {
        Self::open_with(home, &|_| {}).await
    }

    /// The same, telling `progress` how the upgrade of an earlier release's store goes.
    pub async fn open_with(
        home: &Path,
        progress: &(dyn Fn(MigrationProgress) + Sync),
    ) -> Result<Self> {
        let home = Home::create(home)?;
        let store = Store::open_with(home.path(), progress).await?;
        let reader = RunReader::new(store.clone(), ConfigFile::new(home.clone()));
        let spans = SpanIngester::new(store.clone());
        spans.catch_up().await?;
        let files = FileImporter::new(home.clone(), store.clone(), spans.clone());
        Ok(Self {
            posted_events: EventReceiver::new(files.clone()),
            spans,
            files,
            lab: Lab::new(Summaries::new(home.clone(), reader)).into(),
            home,
            store,
        })
    }

    /// Closes the store. Nothing is lost without this, but its log is left to the next start.
    pub async fn close(&self) {
        self.store.close().await;
    }

    pub fn home(&self) -> &Path {
        self.home.path()
    }

    /// The copies of the store that upgrades have saved.
    pub fn backups(&self) -> Vec<std::path::PathBuf> {
        Store::backups(self.home.path())
    }

    /// The same studio, in which `settings` win over the stored ones without replacing them.
    pub fn reading_with(&self, settings: Settings) -> Self {
        Self { lab: self.lab.reading_with(settings).into(), ..self.clone() }
    }

    /// The same studio, whose runs are read without their secrets.
    pub(crate) async fn redacted(&self) -> Result<Self> {
        let reader = self.reader().redacted(&self.keys(), None).await?;
        Ok(Self { lab: Lab::new(Summaries::new(self.home.clone(), reader)).into(), ..self.clone() })
    }

    pub fn importer(&self) -> Imports {
        Imports::new(self.files.clone(), self.home.clone(), self.store.clone())
    }

    pub(crate) fn spans(&self) -> &SpanIngester {
        &self.spans
    }

    pub(crate) fn posted_events(&self) -> &EventReceiver {
        &self.posted_events
    }

    pub fn watcher(&self) -> FolderWatcher {
        FolderWatcher::new(self.files.clone())
    }

    pub fn sources(&self) -> SourceViews {
        SourceViews::new(self.store.clone(), self.watcher())
    }

    pub(crate) fn config(&self) -> &ConfigFile {
        &self.lab.config
    }

    pub(crate) fn reader(&self) -> &RunReader {
        &self.lab.reader
    }

    pub fn summaries(&self) -> &Summaries {
        &self.lab.summaries
    }

    pub fn list(&self) -> &RunList {
        &self.lab.list
    }

    pub fn lab(&self) -> &Lab {
        &self.lab
    }

    pub fn keys(&self) -> Keys {
        Keys { home: self.home.clone(), store: self.store.clone(), config: self.config().clone() }
    }

    pub fn doctor(&self) -> Doctor {
        Doctor { home: self.home.clone(), store: self.store.clone(), config: self.config().clone() }
    }

    pub fn resolver(&self) -> RunResolver {
        RunResolver {
            home: self.home.clone(),
            store: self.store.clone(),
            imports: self.importer(),
            summaries: self.summaries().clone(),
        }
    }

    pub fn editor(&self) -> RunEditor {
        RunEditor { store: self.store.clone() }
    }

    pub fn deleter(&self) -> RunDeleter {
        RunDeleter {
            home: self.home.clone(),
            store: self.store.clone(),
            config: self.config().clone(),
            reader: self.reader().clone(),
            folders: self.folders(),
        }
    }

    pub fn views(&self) -> Views {
        let (reader, summaries) = (self.reader().clone(), self.summaries().clone());
        Views { store: self.store.clone(), reader, summaries }
    }

    pub fn diagnoser(&self) -> Diagnoser {
        Diagnoser::new(self.reader())
    }

    pub fn tracer(&self) -> ClaimTracer {
        ClaimTracer::new(self.reader())
    }

    pub fn review(&self) -> ClaimReview {
        ClaimReview::new(self.reader())
    }

    pub fn judging(&self) -> Judging {
        Judging::new(self.keys(), self.reader().clone())
    }

    pub fn sharing(&self) -> Sharing {
        let (reader, summaries) = (self.reader().clone(), self.summaries().clone());
        Sharing { store: self.store.clone(), keys: self.keys(), reader, summaries }
    }

    pub fn patterns(&self) -> PatternFinder {
        PatternFinder::new(self.list(), self.keys())
    }

    pub fn presets(&self) -> &Presets {
        &self.lab.presets
    }

    pub fn outcomes(&self) -> Outcomes {
        Outcomes { store: self.store.clone(), list: self.list().clone() }
    }

    pub fn executions(&self) -> Executions {
        Executions {
            home: self.home.clone(),
            store: self.store.clone(),
            config: self.config().clone(),
            keys: self.keys(),
            reader: self.reader().clone(),
            summaries: self.summaries().clone(),
            folders: self.folders(),
        }
    }

    pub fn experiments(&self) -> Experiments {
        Experiments {
            home: self.home.clone(),
            store: self.store.clone(),
            config: self.config().clone(),
            summaries: self.summaries().clone(),
            lab: self.lab().clone(),
            executions: self.executions(),
        }
    }

    pub fn bisections(&self) -> Bisections {
        Bisections { experiments: self.experiments() }
    }

    fn folders(&self) -> RunFolders {
        RunFolders { home: self.home.clone(), store: self.store.clone() }
    }
}
