//! The stored records of a run: showing one, and deriving the run from them again.

use std::collections::HashSet;

use loopscope_import::Format;
use loopscope_store::Store;
use loopscope_trace::{ContentHash, Event};

use crate::input::Origin;
use crate::part::{Part, Role};
use crate::resumed::link_resumed_sessions;
use crate::source_writer::SourceWriter;
use crate::spans::span_record;
use crate::{FileImporter, ImportReport, Result, SourceRecord};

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

impl FileImporter {
    /// Derives runs' events again from their stored records or spans, as this version reads them.
    /// The files are not needed. Other runs from the same files are derived again with them.
    #[tracing::instrument(level = "debug", name = "import_again", skip_all, fields(runs = runs.len()))]
    pub async fn import_again(&self, runs: &[String]) -> Result<ImportReport> {
        let mut sources = HashSet::new();
        for run in runs {
            self.derive_again(run, &mut sources).await?;
        }
        link_resumed_sessions(&self.store).await?;
        let runs = self.store.read().await?.current_ids(runs).await?;
        Ok(ImportReport { runs, ..ImportReport::default() })
    }

    async fn derive_again(&self, run: &str, done: &mut HashSet<i64>) -> Result<()> {
        let mut store = self.store.read().await?;
        let Some(run) = store.current_id(run).await? else { return Ok(()) };
        let parts: Vec<Part> = store.parts_of(&run).await?;
        if parts.is_empty() {
            let traces = store.traces_of_run(&run).await?;
            drop(store);
            return self.spans.derive_again(traces.iter().map(|row| row.key).collect()).await;
        }
        let mut contents = Vec::new();
        for part in parts.iter().filter(|it| it.detail.role != Role::Copy && done.insert(it.source))
        {
            contents.extend(store.content(part.source).await?);
        }
        drop(store);
        for content in contents {
            let Some(format) = Format::named(&content.format) else { continue };
            let (name, head) = (content.name.clone(), ContentHash::default());
            let mut writer = SourceWriter::begin(
                &self.store,
                format,
                &name,
                head,
                Some(content),
                Origin::Stream,
            )
            .await?;
            writer.trusts_stored_runs = false;
            let mut writer =
                writer.replay(&self.store).await.map_err(|error| error.into_error(&name))?;
            let mut store = self.store.write().await?;
            writer.note_openings(&mut store).await?;
            store.commit().await?;
        }
        Ok(())
    }
}
