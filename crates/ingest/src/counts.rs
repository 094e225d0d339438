//! What became of the records that runs were read from.

use std::collections::BTreeMap;

use loopscope_import::RecordCounts;
use loopscope_store::Transaction;

use crate::Result;
use crate::part::{PartDetail, Role};

/// The counts of all of each run's files together, by its id. A run that was executed here has none.
pub async fn record_counts(
    store: &mut Transaction,
    runs: &[String],
) -> Result<BTreeMap<String, RecordCounts>> {
    let mut counts: BTreeMap<_, RecordCounts> = BTreeMap::new();
    for (run, part) in store.part_details::<PartDetail>(runs).await? {
        if part.role != Role::Copy && !part.records.is_empty() {
            counts.entry(run).or_default().merge(&part.records);
        }
    }
    Ok(counts)
}
