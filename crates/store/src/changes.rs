//! Telling every process that has the store open about a commit, without polling.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

use notify::{RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::watch;

/// The file in the data folder that is rewritten after each change.
const FILE_NAME: &str = "changed";
/// How often subscribers are woken where the system has no file notifications to spare.
const POLL: Duration = Duration::from_millis(500);

pub(crate) struct ChangeNotifier {
    path: PathBuf,
    /// Started by the first subscriber, as most commands have none.
    listener: OnceLock<(watch::Sender<()>, Option<RecommendedWatcher>)>,
}

impl ChangeNotifier {
    pub fn beside(database: &Path) -> Self {
        Self { path: database.with_file_name(FILE_NAME), listener: OnceLock::new() }
    }

    /// A failure is ignored: the change is safe, and another window only shows it later.
    pub fn notify(&self, revision: i64) {
        let _ = std::fs::write(&self.path, revision.to_string());
    }

    pub fn subscribe(&self) -> watch::Receiver<()> {
        let (sender, _) = self.listener.get_or_init(|| {
            let sender = watch::Sender::new(());
            let watcher = watch_file(&self.path, sender.clone()).inspect_err(|error| {
                tracing::warn!("changes will be polled, because they cannot be watched: {error}");
                tokio::spawn(wake_regularly(sender.clone()));
            });
            (sender, watcher.ok())
        });
        sender.subscribe()
    }
}

fn watch_file(path: &Path, sender: watch::Sender<()>) -> notify::Result<RecommendedWatcher> {
    std::fs::File::options().create(true).append(true).open(path)?;
    let mut watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
        if !event.is_ok_and(|event| event.kind.is_access()) {
            sender.send_replace(());
        }
    })?;
    watcher.watch(path, RecursiveMode::NonRecursive)?;
    Ok(watcher)
}

async fn wake_regularly(sender: watch::Sender<()>) {
    loop {
        tokio::time::sleep(POLL).await;
        sender.send_replace(());
    }
}
