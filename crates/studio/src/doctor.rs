//! Checking that the store is sound and that every run in it can be read.

use loopscope_store::{Home, Store};
use serde::Serialize;

use crate::Result;
use crate::config::ConfigFile;
use crate::http::{ReceiverState, receiver_states};

#[derive(Clone, Debug, Serialize)]
pub struct StoreCheck {
    /// The data folder.
    pub home: String,
    pub runs: usize,
    pub events: usize,
    pub problems: Vec<String>,
    /// The ports that exporters send to.
    pub receivers: Vec<ReceiverState>,
}

/// Looks for damage in the data folder.
pub struct Doctor {
    pub(crate) home: Home,
    pub(crate) store: Store,
    pub(crate) config: ConfigFile,
}

impl Doctor {
    /// Reads the whole store and changes nothing. `progress` is told the runs done and their total.
    pub async fn check_store(&self, progress: impl Fn(usize, usize)) -> Result<StoreCheck> {
        let mut problems = self.store.check().await?;
        problems.extend(self.config.read().err().map(|error| error.message));
        let receivers = receiver_states(&self.home).unwrap_or_else(|error| {
            problems.push(error.message);
            Vec::new()
        });
        let ids = self.store.read().await?.runs_changed_since(0).await?;
        let mut events = 0;
        for (done, id) in ids.iter().enumerate() {
            progress(done, ids.len());
            match self.store.read().await?.load_run(id).await {
                Ok(run) => events += run.map_or(0, |run| run.events.len()),
                Err(error) => problems.push(format!("the run `{id}` cannot be read: {error}")),
            }
        }
        Ok(StoreCheck {
            home: self.home.path().display().to_string(),
            runs: ids.len(),
            events,
            problems,
            receivers,
        })
    }
}
