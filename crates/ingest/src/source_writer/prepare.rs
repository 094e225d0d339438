//! Encoding a batch's events before the store is locked.

use loopscope_store::{PreparedEvents, SegmentStart, Store, Transaction};
use rayon::prelude::*;

use super::SourceWriter;
use crate::Result;
use crate::error::WriteResult;
use crate::part::{Part, Role};

impl SourceWriter {
    /// Prepares the runs that the batch begins, and those that it carries on from the batch before.
    /// Any other, such as a live run with its few new events, is encoded as it is stored.
    pub async fn prepare(mut self, store: &Store, is_last: bool) -> WriteResult<Self> {
        let new_records = self.unstored.at(self.source(), self.content.record_count);
        let mut records = std::mem::take(&mut self.last_records);
        let has_earlier_records = !records.is_empty();
        let is_all_new = self.content.record_count == self.batch_start;
        if new_records.is_empty() || !is_all_new {
            return Ok(self);
        }
        records.add_all(&new_records);
        if !is_last {
            self.last_records = new_records;
        }
        let (source, earlier_drafts) = (self.source(), self.earlier_drafts);
        let drafts = (0..).zip(self.importer.settled_drafts().iter());
        let changed = drafts.filter_map(|(position, it)| Some((position, it.first_change()?)));
        let (old, new): (Vec<(u32, usize)>, _) = changed.partition(|it| it.0 < earlier_drafts);
        let mut starts =
            Vec::from_iter(new.into_iter().map(|it| (it.0, 0, SegmentStart::default())));
        if has_earlier_records {
            let mut store = store.read().await?;
            for (position, keep) in old.into_iter().filter(|(_, keep)| *keep > 0) {
                let start = start_in_own_run(&mut store, source, position, keep).await?;
                starts.extend(start.map(|start| (position, keep, start)));
            }
        }
        if starts.is_empty() {
            return Ok(self);
        }
        let prepare = move || {
            let drafts = &*self.importer.settled_drafts();
            let prepared = starts.into_par_iter().map(|(position, keep, start)| {
                let draft = &drafts[position as usize];
                let events = &draft.events()[keep - draft.released()..];
                Ok((position, PreparedEvents::new(start, events, &records)?))
            });
            self.prepared = prepared.collect::<Result<_>>()?;
            Ok(self)
        };
        tokio::task::spawn_blocking(prepare).await?
    }
}

/// Where the write begins, if the source's run at `position` is stored and has no other part.
async fn start_in_own_run(
    store: &mut Transaction,
    source: i64,
    position: u32,
    keep: usize,
) -> Result<Option<SegmentStart>> {
    let Some::<Part>(own) = store.parts_from(source, position..=position).await?.pop() else {
        return Ok(None);
    };
    let parts: Vec<Part> = store.parts_of(&own.run).await?;
    let is_alone = parts.iter().all(|it| (it.source == source) == (it.detail.role != Role::Copy));
    match store.run(&own.run).await?.filter(|run| is_alone && keep <= run.event_count) {
        Some(run) => Ok(Some(store.segment_start(&run, keep).await?)),
        None => Ok(None),
    }
}
