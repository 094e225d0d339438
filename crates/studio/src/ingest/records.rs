//! The stored records of a run: showing one, and deriving the run from them again.

use std::collections::HashSet;

use loopscope_import::Format;
use loopscope_trace::ContentHash;
use serde::Serialize;
use ts_rs::TS;

use super::feed::{Interrupted, Origin};
use super::parts::{Part, Role};
use crate::{Error, ImportReport, Result, Studio};

/// What an event was read from, exactly as its source had it.
#[derive(Clone, Debug, PartialEq, Serialize, TS)]
pub(crate) struct SourceRecord {
    /// The file, or whatever else the record came from.
    pub path: String,
    pub line: Option<u32>,
    pub text: String,
}

impl Studio {
    /// The record behind a step. An event that a fork made has none.
    pub(crate) async fn step_record(&self, run: &str, step: usize) -> Result<Option<SourceRecord>> {
        let run = self.reader().load(run).await?;
        let missing = || Error::not_found(format!("the run has no step {step}"));
        let event = run.events().get(step).ok_or_else(missing)?;
        let Some(place) = event.record else {
            return self.span_record(&run.info().id, &event.id).await;
        };
        let mut store = self.store.read().await?;
        let found = store.source(place.source).await?.zip(store.record(place).await?);
        Ok(found.map(|((_, path), record)| SourceRecord {
            path,
            line: Some(record.line).filter(|&line| line > 0),
            text: String::from_utf8_lossy(&record.bytes).into(),
        }))
    }

    /// Derives runs' events again from their stored records, as this version reads them. The files
    /// are not needed. Other runs from the same files are derived again with them. Of a run that
    /// was executed here, only the usage of recorded calls is read again.
    pub async fn import_again(&self, runs: &[String]) -> Result<ImportReport> {
        let mut sources = HashSet::new();
        for run in runs {
            self.derive_again(run, &mut sources).await?;
        }
        self.link_resumed_sessions().await?;
        let runs = self.store.read().await?.current_ids(runs).await?;
        Ok(ImportReport { runs, ..ImportReport::default() })
    }

    async fn derive_again(&self, run: &str, done: &mut HashSet<i64>) -> Result<()> {
        let mut store = self.store.read().await?;
        let run = crate::runs::find(&mut store, run).await?.id;
        let parts: Vec<Part> = store.parts_of(&run).await?;
        if parts.is_empty() {
            let traces = store.traces_of_run(&run).await?;
            drop(store);
            return match traces.is_empty() {
                true => self.recount(&run).await,
                false => self.derive_traces_again(traces.iter().map(|row| row.key).collect()).await,
            };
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
            let mut feed =
                self.begin_feed(format, &name, head, Some(content), Origin::Stream).await?;
            feed.trusts_stored_runs = false;
            let mut feed = self.replay(feed).await.map_err(Interrupted::into_error)?;
            let mut store = self.store.write().await?;
            feed.note_openings(&mut store).await?;
            store.commit().await?;
        }
        Ok(())
    }
}
