//! Showing the stored record behind an event.

use loopscope_store::Store;
use loopscope_trace::Event;

use crate::spans::span_record;
use crate::{Result, SourceRecord};

/// The record behind an event of the run with this id. An event that a fork made has none.
pub async fn source_record(
    store: &Store,
    run: &str,
    event: &Event,
) -> Result<Option<SourceRecord>> {
    let mut store = store.read().await?;
    let Some(reference) = event.record else {
        return span_record(&mut store, run, &event.id).await;
    };
    let found = store.source(reference.source).await?.zip(store.record(reference).await?);
    Ok(found.map(|((_, path), record)| SourceRecord {
        path,
        line: Some(record.line).filter(|&line| line > 0),
        text: String::from_utf8_lossy(&record.bytes).into(),
    }))
}
