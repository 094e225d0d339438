//! Reading runs without their secrets, for exports, MCP clients and judges.
//!
//! A run is redacted as it is read, before it is analysed. So nothing that is derived from it can
//! hold a secret, not even the half of one that a shortened quotation would.

use std::collections::HashSet;
use std::sync::Arc;

use loopscope_trace::Redaction;
use serde_json::json;
use tokio::task::spawn_blocking;

use crate::keys::Keys;
use crate::runs::{LoadedRun, RunReader};
use crate::{Error, ErrorKind, Result};

impl RunReader {
    /// A reader whose runs have no secrets. With `redact`, `true` hides e-mail addresses too, and
    /// `false` hides nothing.
    pub(crate) async fn redacted(&self, keys: &Keys, redact: Option<bool>) -> Result<Self> {
        let redaction = match redact {
            Some(false) => return Ok(self.clone()),
            Some(true) => keys.redactor().await?.redaction().with_addresses(),
            None => keys.redactor().await?.redaction(),
        };
        Ok(self.with_redaction(redaction))
    }

    #[tracing::instrument(level = "debug", name = "redact_run", skip_all)]
    pub(crate) async fn read_redacted(&self, id: &str, blank: &Redaction) -> Result<LoadedRun> {
        let stored = self.without_redaction();
        let run = Box::pin(stored.load_uncached(id)).await?;
        stored.forget(id);
        let (mut redaction, mut seen) = (blank.clone(), HashSet::new());
        // A fork may contain a value that only a later event of its parent shows to be a secret.
        let mut origin = run.header().parent.clone();
        while let Some(id) = origin.take().map(|it| it.run).filter(|it| seen.insert(it.clone())) {
            let parent = match Box::pin(stored.load_uncached(&id)).await {
                Err(Error { kind: ErrorKind::NotFound, .. }) => break,
                read => read?,
            };
            origin = parent.header().parent.clone();
            let learn = move || {
                redaction.learn_run(parent.header(), parent.events());
                redaction
            };
            redaction = spawn_blocking(learn).await?;
        }
        let hide = move || {
            redaction.learn_run(run.header(), run.events());
            redaction.learn_json(&json!([
                run.info().id,
                run.info().source,
                run.annotations,
                run.batches
            ]));
            Arc::unwrap_or_clone(run).redacted(redaction)
        };
        Ok(spawn_blocking(hide).await?)
    }
}
