//! What became of the records that a run was read from.

use loopscope_import::RecordCounts;
use loopscope_store::Transaction;

use crate::Result;
use crate::part::{Part, Role};

/// The counts of all of a run's files together. A run that was executed here has none.
pub async fn record_counts(store: &mut Transaction, run: &str) -> Result<Option<RecordCounts>> {
    let parts: Vec<Part> = store.parts_of(run).await?;
    let mut counts = RecordCounts::default();
    let parts = parts.iter().filter(|part| part.detail.role != Role::Copy);
    parts.for_each(|part| counts.merge(&part.detail.records));
    Ok(Some(counts).filter(|counts| !counts.is_empty()))
}
