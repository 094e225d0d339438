//! Reading the usage of a recorded program's calls again, from the replies that were kept.

use loopscope_store::{RunWrite, StoreError, StoredRun};
use loopscope_trace::{Body, Event, read_usage};

use super::Imports;
use crate::Result;
use crate::runs::Execution;

/// Raise it whenever `read_usage` finds more in a kept reply.
pub(super) const USAGE_VERSION: u32 = 1;

impl Imports {
    /// A run that is still being executed is left to its owner.
    pub(super) async fn recount(&self, run: &str) -> Result<()> {
        let mut store = self.store.write().await?;
        if self.home.is_locked(&Execution::lock_name(run)) {
            return Ok(());
        }
        store.note_usage_read(run).await?;
        let (info, mut events) = match store.load_run(run).await {
            Ok(Some(StoredRun { info, events, .. })) => (info, events),
            // `doctor` reports a damaged run, which must not hold up every command.
            Ok(None) | Err(StoreError::Damaged(_)) => return Ok(store.commit().await?),
            Err(error) => return Err(error.into()),
        };
        if events.iter_mut().map(recount_call).filter(|&has_changed| has_changed).count() > 0 {
            let (id, format, source) = (&info.id, &info.format, info.source.as_deref());
            let header = &info.header;
            store
                .put_run(RunWrite { id, format, source, header, keep: 0, events: &events })
                .await?;
            store.restore_updated_at(&info).await?;
        }
        Ok(store.commit().await?)
    }
}

/// It only adds, since a reply that was translated for the program says less than its event.
fn recount_call(event: &mut Event) -> bool {
    let (Body::ModelCall(call), Some(exchange)) = (&mut event.body, &event.marks.exchange) else {
        return false;
    };
    let (before, read) =
        (call.usage.clone(), exchange.get("reply").map(read_usage).unwrap_or_default());
    if !before.is_unknown() {
        call.usage.complete_with(&read);
        call.usage.output_tokens = before.output_tokens.max(read.output_tokens);
    }
    call.usage != before
}
