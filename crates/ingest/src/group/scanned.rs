//! A file of a group, once its records are read and hashed.

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use loopscope_import::{OpenError, SNAPSHOT_FOLDER};
use loopscope_store::WholeFile;
use loopscope_trace::ContentHash;

use super::{ListedFile, Plan};
use crate::input::{Batch, Input};
use crate::{FileOutcome, ImportProblem};

/// All by which a file could be one that the store knows.
pub(super) struct Identity {
    pub name: String,
    /// The hash of its first record.
    pub head: ContentHash,
    /// The hash of its records up to each one.
    pub beginnings: Vec<ContentHash>,
    /// The ids of its runs, once they are derived.
    pub ids: Vec<String>,
}

pub(super) struct ScannedFile {
    pub identity: Identity,
    pub outcome: FileOutcome,
    pub batch: Batch,
    pub is_in_folder: bool,
}

impl ScannedFile {
    /// `room` is how many more bytes of records the group may hold.
    pub fn read(file: &ListedFile, room: &AtomicUsize) -> Plan<Self> {
        let ListedFile { path, stamp, is_in_folder } = file.clone();
        // What a walk found is a plain file, by its canonical path.
        let path = match is_in_folder {
            true => Some(path),
            false => path.canonicalize().ok().filter(|it| path != Path::new("-") && it.is_file()),
        };
        let Some(path) = path.filter(|it| !it.with_file_name(SNAPSHOT_FOLDER).exists()) else {
            return Plan::Alone;
        };
        let input = Input::of_file(path);
        let mut outcome = FileOutcome { name: input.name.clone(), stamp, ..FileOutcome::default() };
        let mut source = match input.open() {
            Ok(Some(source)) if !source.format().holds_spans() => source,
            Ok(Some(_)) | Err(OpenError::Io(_)) => return Plan::Alone,
            Ok(None) => return Plan::Unread(outcome),
            Err(error) => {
                input.note_refusal(&error, is_in_folder, &mut outcome);
                return Plan::Unread(outcome);
            }
        };
        let mut batch = Batch::read_up_to(&mut source, room.load(Ordering::Relaxed));
        let Some(&head) = batch.hashes.first().filter(|_| batch.is_last) else {
            return Plan::Alone;
        };
        let bytes: usize = batch.records.iter().map(|record| record.text.len()).sum();
        let take = |left: usize| Some(left.saturating_sub(bytes));
        let _ = room.fetch_update(Ordering::Relaxed, Ordering::Relaxed, take);
        outcome.format = Some(batch.format.name.into());
        outcome.unfinished = batch.unfinished.take().map(|it| ImportProblem::new(&input.name, it));
        let beginnings = batch.hashes.iter().scan(ContentHash::default(), |all, &hash| {
            *all = all.then(hash);
            Some(*all)
        });
        let identity =
            Identity { name: input.name, head, beginnings: beginnings.collect(), ids: Vec::new() };
        Plan::New(Box::new(Self { identity, outcome, batch, is_in_folder }))
    }

    /// The outcome that the store has, if reading the file again could change nothing.
    pub fn if_unchanged(&self, stored: WholeFile<FileOutcome>) -> Option<FileOutcome> {
        let WholeFile { outcome, hash, part_count } = stored;
        let is_same = self.identity.beginnings.last() == Some(&hash)
            && (outcome.stamp, &outcome.format) == (self.outcome.stamp, &self.outcome.format)
            && part_count == outcome.runs.len()
            && outcome.problem_count() + self.outcome.problem_count() + self.batch.problems.len()
                == 0;
        is_same.then(|| FileOutcome { name: self.identity.name.clone(), ..outcome })
    }
}
