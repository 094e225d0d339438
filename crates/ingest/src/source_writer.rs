//! One source on its way into the store: its records, and the runs derived from them.

mod prepare;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use loopscope_import::{Draft, Format, Importer, Problem, Record};
use loopscope_store::{PreparedEvents, RecordChunks, Records, SourceContent, Store, Transaction};
use loopscope_trace::ContentHash;

use crate::Result;
use crate::error::{WriteError, WriteResult};
use crate::input::{Batch, Origin};
use crate::part::{Part, Role};
use crate::part_writer::write_part;
use crate::placement::{Incoming, place};
use crate::resumed::{is_session, note_openings, openings};

pub(crate) struct SourceWriter {
    /// The source as it is stored.
    content: SourceContent,
    head: ContentHash,
    pub origin: Origin,
    /// Whether new records may be added. A copy of another file may only repeat its records.
    is_owner: bool,
    /// Whether to skip writing runs while records that are already stored are read again.
    pub trusts_stored_runs: bool,
    /// If set, only the stored parts at these positions are written, so no deleted run comes back.
    pub only_positions: Option<BTreeSet<u32>>,
    importer: Importer,
    /// How many records have been derived, and their hash.
    count: u32,
    hash: ContentHash,
    has_diverged: bool,
    /// The new records of the batch that was last derived.
    unstored: RecordChunks,
    /// How many records and drafts there were before that batch.
    batch_start: u32,
    earlier_drafts: u32,
    /// The records of the batch before, while a file is read on.
    last_records: Records,
    /// The batch's events in their stored form, by their drafts' positions.
    prepared: BTreeMap<u32, PreparedEvents>,
    /// The openings (see `resumed`) that are still to be stored, by their drafts' positions.
    openings: BTreeMap<u32, BTreeSet<String>>,
}

impl SourceWriter {
    /// A writer for the stored source `known`, from its first record, or else for a new source.
    pub async fn begin(
        store: &Store,
        format: &'static Format,
        name: &str,
        head: ContentHash,
        known: Option<SourceContent>,
        origin: Origin,
    ) -> Result<Self> {
        let content = match known {
            Some(content) => content,
            None => {
                let mut store = store.write().await?;
                let content = store.add_content(format.name, name, head).await?;
                store.set_reader_version(&[content.source], format.reader_version()).await?;
                store.commit().await?;
                content
            }
        };
        Ok(Self {
            importer: Importer::new(format, Path::new(&content.first_name), content.source),
            is_owner: content.name == name,
            content,
            head,
            origin,
            trusts_stored_runs: true,
            only_positions: None,
            count: 0,
            hash: ContentHash::default(),
            has_diverged: false,
            unstored: RecordChunks::default(),
            batch_start: 0,
            earlier_drafts: 0,
            last_records: Records::default(),
            prepared: BTreeMap::new(),
            openings: BTreeMap::new(),
        })
    }

    /// Derives the records that the source has stored, so that a new writer can append to them.
    pub async fn replay(mut self, store: &Store) -> WriteResult<Self> {
        let format = Format::named(&self.content.format).ok_or(WriteError::Outdated)?;
        while self.count < self.content.record_count {
            let stored = store.read().await?.records_from(self.source(), self.count).await?;
            let text = |bytes| String::from_utf8(bytes).unwrap_or_default();
            let records =
                stored.into_iter().map(|it| Record { line: it.line, text: text(it.bytes) });
            let mut batch = Batch::of(format, records.collect());
            let end = self.count as usize + batch.records.len();
            batch.is_last = batch.records.is_empty() || end >= self.content.record_count as usize;
            (self, batch) = self.derive(batch).await?;
            let mut store = store.write().await?;
            self.store(&mut store, &batch).await?;
            store.commit().await?;
        }
        Ok(self)
    }

    pub fn source(&self) -> i64 {
        self.content.source
    }

    pub fn head(&self) -> ContentHash {
        self.head
    }

    /// Why the source is not to be stored, if none of it is yet and most of it is not understood.
    pub fn refusal(&self) -> Option<Problem> {
        let cause = (self.content.record_count == 0).then(|| self.importer.mostly_unknown())??;
        Some(Problem { line: None, message: format!("not imported: {cause}") })
    }

    /// What is wrong with the source as a whole. Further records may yet mend it.
    pub fn shortcoming(&self) -> Option<Problem> {
        let unknown = || Some(Problem { line: None, message: self.importer.mostly_unknown()? });
        self.importer.missing().or_else(unknown)
    }

    /// Turns a batch into events while its new records are compressed, on threads that may block.
    pub async fn derive(mut self, batch: Batch) -> WriteResult<(Self, Batch)> {
        let stored = self.content.record_count.saturating_sub(self.count) as usize;
        self.batch_start = self.count;
        self.earlier_drafts = self.importer.settled_drafts().len() as u32;
        let derive = move || {
            let new = batch.records.iter().skip(stored).map(|it| (it.line, it.text.as_bytes()));
            let mut chunks = Ok(RecordChunks::default());
            rayon::in_place_scope(|scope| {
                scope.spawn(|_| chunks = RecordChunks::of(new));
                self.feed_importer(&batch);
            });
            self.unstored = chunks?;
            Ok((self, batch))
        };
        tokio::task::spawn_blocking(derive).await?
    }

    fn feed_importer(&mut self, batch: &Batch) {
        for (record, hash) in batch.records.iter().zip(&batch.hashes) {
            self.importer.feed(record);
            (self.count, self.hash) = (self.count + 1, self.hash.then(*hash));
            self.has_diverged |=
                self.count == self.content.record_count && self.hash != self.content.hash;
        }
        let drafts = self.importer.drafts();
        if self.origin != Origin::Anonymous {
            let drafts = (0..).zip(drafts.iter());
            for (position, draft) in drafts.filter(|(_, it)| is_session(&self.content.format, it)) {
                self.openings.entry(position).or_default().extend(openings(draft));
            }
        }
    }

    /// Stores the batch that was last derived, and returns its problems. The writer must be
    /// dropped if this fails, or if the transaction is not committed.
    pub async fn store(
        &mut self,
        store: &mut Transaction,
        batch: &Batch,
    ) -> WriteResult<Vec<Problem>> {
        let is_known = self.count < self.content.record_count;
        let has_new_records = self.count > self.content.record_count;
        self.store_records(store, batch).await?;
        let mut problems = self.importer.take_problems();
        let is_trusted = is_known && self.trusts_stored_runs;
        let written = self.store_runs(store, batch, is_trusted, &mut problems).await?;
        if has_new_records && !batch.is_last {
            store.mark_incomplete(&self.source().to_string(), &written).await?;
        }
        Ok(problems)
    }

    /// Returns the ids of the runs that it wrote events to.
    async fn store_runs(
        &mut self,
        store: &mut Transaction,
        batch: &Batch,
        is_trusted: bool,
        problems: &mut Vec<Problem>,
    ) -> WriteResult<Vec<String>> {
        let mut written = Vec::new();
        let (source, mut prepared) = (self.content.source, std::mem::take(&mut self.prepared));
        let drafts = self.importer.settled_drafts();
        // Frees the stored events that the reader can no longer change.
        drafts.iter_mut().filter(|it| it.first_change().is_none()).for_each(Draft::release);
        let changed = (0..).zip(drafts.iter()).filter(|(_, it)| it.first_change().is_some());
        let changed: Vec<u32> = changed.map(|(position, _)| position).collect();
        let (Some(&first), Some(&last)) = (changed.first(), changed.last()) else {
            return Ok(written);
        };
        let stored: Vec<Part> = store.parts_from(source, first..=last).await?;
        for position in changed {
            let draft = &mut drafts[position as usize];
            let known = stored.binary_search_by_key(&position, |part| part.position).ok();
            let known = known.map(|index| &stored[index]).filter(|part| part.detail.can_be(draft));
            let role = known.map(|part| part.detail.role);
            let is_left_out = (self.only_positions.as_ref())
                .is_some_and(|only| role.is_none() || !only.contains(&position));
            if is_left_out || (role == Some(Role::Main) && is_trusted) {
                draft.release();
                continue;
            }
            // Only the main part of a run can be written after its first events were freed.
            if role != Some(Role::Main) && draft.released() > 0 {
                return Err(WriteError::Outdated);
            }
            let incoming = Incoming {
                content: &self.content,
                origin: self.origin,
                position,
                draft,
                is_whole: batch.is_last,
            };
            let Some(placement) = place(store, &incoming, known).await? else { continue };
            problems.extend(placement.problem.clone());
            let role = placement.part.detail.role;
            if role != Role::Copy {
                written.push(placement.part.run.clone());
            }
            write_part(store, &incoming, placement, prepared.remove(&position)).await?;
            if role == Role::Main {
                draft.release();
            }
        }
        Ok(written)
    }

    async fn store_records(&mut self, store: &mut Transaction, batch: &Batch) -> WriteResult<()> {
        let known = self.content.record_count;
        let is_current =
            store.content(self.source()).await?.is_some_and(|it| it.record_count == known);
        let has_shrunk = batch.is_last && self.count < known;
        if !is_current || self.has_diverged || has_shrunk || (self.count > known && !self.is_owner)
        {
            return Err(WriteError::Outdated);
        }
        if self.count > known {
            store.append_records(self.source(), std::mem::take(&mut self.unstored)).await?;
            (self.content.record_count, self.content.hash) = (self.count, self.hash);
        }
        if self.is_owner {
            store.update_content(&self.content).await?;
        }
        Ok(())
    }

    /// Notes that the source has been read to its end, and returns the ids of its runs, in its
    /// order. A subagent's id is an alias once it is joined.
    pub async fn finish(&mut self, store: &mut Transaction) -> Result<Vec<String>> {
        self.note_openings(store).await?;
        let parts: Vec<Part> = store.parts_from(self.source(), 0..=u32::MAX).await?;
        let runs: Vec<_> = parts.into_iter().map(|part| part.detail.id).collect();
        store.mark_complete(&self.source().to_string(), &runs).await?;
        Ok(runs)
    }

    pub async fn note_openings(&mut self, store: &mut Transaction) -> Result<()> {
        for (position, openings) in std::mem::take(&mut self.openings) {
            let parts: Vec<Part> = store.parts_from(self.source(), position..=position).await?;
            if let Some(main) = parts.first().filter(|part| part.detail.role == Role::Main) {
                note_openings(store, &main.run, &openings).await?;
            }
        }
        Ok(())
    }

    /// The id of the run that the source's run is a subagent of.
    pub fn parent(&mut self) -> Option<String> {
        Some(self.importer.settled_drafts().first()?.subagent_of.as_ref()?.parent.clone())
    }
}
