//! Importing into a real store, from files that each test writes.

#![allow(clippy::unwrap_used)]

mod counts;
mod folders;
mod groups;
mod identity;
mod live;
mod subagents;

use std::io::Write;
use std::path::{Path, PathBuf};

use loopscope_trace::{Event, json};
use serde_json::{Value, json};

use loopscope_ingest::{FileImporter, ImportReport, SourceRecord, SpanIngester, source_record};
use loopscope_store::{Home, Store};

struct Fixture {
    home: PathBuf,
    store: Store,
    importer: FileImporter,
    root: PathBuf,
    _folder: tempfile::TempDir,
}

impl Fixture {
    async fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let home = folder.path().join("home");
        let (store, importer) = open(&home).await;
        let root = folder.path().canonicalize().unwrap().join("traces");
        std::fs::create_dir(&root).unwrap();
        Self { home, store, importer, root, _folder: folder }
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.root.join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }

    fn append(&self, name: &str, content: impl AsRef<[u8]>) {
        let mut file = std::fs::File::options().append(true).open(self.root.join(name)).unwrap();
        file.write_all(content.as_ref()).unwrap();
    }

    async fn import(&self, name: &str) -> ImportReport {
        let paths = [self.root.join(name)];
        self.importer.import(&paths, |_| {}).await.unwrap()
    }

    /// Writes a file, imports it, and returns its one run.
    async fn put(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        self.write(name, content);
        let report = self.import(name).await;
        assert_eq!(report.runs.len(), 1, "{report:?}");
        report.runs[0].clone()
    }

    async fn events(&self, run: &str) -> Vec<Event> {
        let run = self.store.read().await.unwrap().load_run(run).await.unwrap();
        run.map(|run| run.events).unwrap_or_default()
    }

    /// What the run's messages and model calls say, in order.
    async fn texts(&self, run: &str) -> Vec<String> {
        let events = self.events(run).await.into_iter();
        let events = events.map(|event| serde_json::to_value(event).unwrap());
        let said = |event: Value| {
            json::name(&event["payload"])
                .or(json::name(&event["output"]["content"][0]["text"]))
                .or(json::name(&event["output"]["content"]))
        };
        events.filter_map(said).collect()
    }

    async fn record(&self, run: &str, step: usize) -> SourceRecord {
        source_record(&self.store, run, &self.events(run).await[step]).await.unwrap().unwrap()
    }

    async fn runs(&self) -> Vec<String> {
        let mut runs =
            self.store.read().await.unwrap().current_results_since("", 0, -1).await.unwrap();
        runs.sort_by_key(|run| run.order);
        runs.into_iter().map(|run| run.id).collect()
    }

    async fn revision(&self) -> i64 {
        self.store.read().await.unwrap().revision().await.unwrap()
    }
}

/// Opens a data folder as a process of its own would.
async fn open(home: &Path) -> (Store, FileImporter) {
    let home = Home::create(home).unwrap();
    let store = Store::open(home.path()).await.unwrap();
    (store.clone(), FileImporter::new(home, store.clone(), SpanIngester::new(store)))
}

fn header(fields: Value) -> String {
    let mut line = json!({"type": "run"});
    line.as_object_mut().unwrap().extend(fields.as_object().cloned().unwrap());
    format!("{line}\n")
}

/// One message for each round, which says `word` and the round.
fn rounds(word: &str, rounds: impl IntoIterator<Item = u32>) -> String {
    let line = |round| json!({"type": "message", "round": round, "agent": "a", "payload": format!("{word}{round}")});
    rounds.into_iter().map(|round| format!("{}\n", line(round))).collect()
}
