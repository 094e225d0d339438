//! The new files of a group, from their records to the rows that are stored.

use std::collections::HashMap;
use std::path::Path;

use loopscope_import::Importer;
use loopscope_store::{
    NewRun, NewSource, PreparedEvents, RecordChunks, Records, SegmentStart, SourceContent,
};
use loopscope_trace::RunHeader;
use rayon::prelude::*;

use super::Plan;
use super::scanned::{Identity, ScannedFile};
use crate::assemble::{PartEvents, assemble};
use crate::input::Origin;
use crate::part::{Part, Role};
use crate::part_writer::header_of;
use crate::placement::Incoming;
use crate::resumed::{is_session, opening_name, openings};
use crate::{FileOutcome, ImportProblem, Result};

pub(super) struct DerivedFile {
    pub identity: Identity,
    pub outcome: FileOutcome,
    pub source: NewSource,
    runs: Vec<DerivedRun>,
}

struct DerivedRun {
    format: &'static str,
    source: String,
    header: RunHeader,
    /// Its own part, and then those of the subagents that were joined to it.
    pieces: Vec<PartEvents>,
    records: Records,
    openings: Vec<String>,
    /// A subagent joins its parent only if it was found in a folder.
    may_join: bool,
}

impl DerivedFile {
    pub fn of(file: ScannedFile, source: i64) -> Plan<Self> {
        let ScannedFile { mut identity, mut outcome, mut batch, is_in_folder } = file;
        let records = batch.records.iter().map(|record| (record.line, record.text.as_bytes()));
        let Ok(records) = RecordChunks::of(records) else { return Plan::Alone };
        let content = SourceContent {
            source,
            format: batch.format.name.into(),
            name: identity.name.clone(),
            first_name: identity.name.clone(),
            record_count: batch.records.len() as u32,
            hash: identity.beginnings.last().copied().unwrap_or_default(),
        };
        let mut importer = Importer::new(batch.format, Path::new(&content.name), source);
        batch.records.drain(..).for_each(|record| importer.feed(&record));
        importer.drafts();
        if importer.mostly_unknown().is_some() {
            return Plan::Alone;
        }
        let missing = importer.missing().map(|it| ImportProblem::new(&content.name, it));
        outcome.unfinished = outcome.unfinished.or(missing);
        let drafts = importer.settled_drafts();
        outcome.parent =
            drafts.first().and_then(|it| Some(it.subagent_of.as_ref()?.parent.clone()));
        let mut runs = Vec::new();
        for (position, draft) in (0..).zip(drafts).filter(|(_, it)| it.first_change().is_some()) {
            let incoming = Incoming {
                content: &content,
                origin: Origin::File,
                position,
                draft,
                is_whole: true,
            };
            let part = incoming.part_if_new();
            identity.ids.push(part.run.clone());
            let is_session = is_session(&content.format, draft);
            runs.push(DerivedRun {
                format: batch.format.name,
                source: content.name.clone(),
                header: header_of(draft, &content.name, position),
                records: records.at(source, 0),
                openings: openings(draft).filter(|_| is_session).collect(),
                may_join: is_in_folder,
                pieces: vec![PartEvents {
                    part,
                    events: std::mem::take(draft).into_events(),
                    is_standalone: false,
                }],
            });
        }
        outcome.runs.clone_from(&identity.ids);
        batch.problems.extend(importer.take_problems());
        outcome.report(batch.problems);
        let reader_version = batch.format.reader_version();
        let source = NewSource { content, head: identity.head, records, reader_version };
        Plan::New(Box::new(Self { identity, outcome, source, runs }))
    }
}

impl DerivedRun {
    fn part(&self) -> &Part {
        &self.pieces[0].part
    }

    fn prepare(mut self) -> Result<(NewRun, Vec<Part>)> {
        let parts = Vec::from_iter(self.pieces.iter().map(|piece| piece.part.clone()));
        let events = match &mut self.pieces[..] {
            [alone] => std::mem::take(&mut alone.events),
            _ => assemble(self.pieces),
        };
        let run = NewRun {
            id: parts[0].run.clone(),
            format: self.format.into(),
            source: self.source,
            header: self.header,
            events: PreparedEvents::new(SegmentStart::default(), &events, &self.records)?,
            aliases: parts[1..].iter().map(|part| part.detail.id.clone()).collect(),
            flags: self.openings.iter().map(|id| opening_name(id)).collect(),
        };
        Ok((run, parts))
    }
}

/// Joins subagents to the parents that are among `runs`, which saves storing both twice. Those of
/// other subagents are left to `join_subagents`.
fn joined(runs: Vec<DerivedRun>) -> Vec<DerivedRun> {
    let parents = runs.iter().enumerate().filter(|(_, run)| run.part().pending_parent.is_none());
    let parents: HashMap<_, _> = parents.map(|(at, run)| (run.part().run.clone(), at)).collect();
    let mut runs = Vec::from_iter(runs.into_iter().map(Some));
    for position in 0..runs.len() {
        let parent = runs[position].as_ref().filter(|run| run.may_join).and_then(|run| {
            let parent = *parents.get(run.part().pending_parent.as_ref()?)?;
            // Parts are told apart by their sources.
            let mut pieces = runs[parent].as_ref()?.pieces.iter();
            pieces.all(|piece| piece.part.source != run.part().source).then_some(parent)
        });
        if let Some(parent) = parent
            && let Some(child) = runs[position].take()
            && let Some(parent) = &mut runs[parent]
        {
            for mut piece in child.pieces {
                (piece.part.run, piece.part.pending_parent) = (parent.part().run.clone(), None);
                (piece.part.detail.role, piece.is_standalone) = (Role::Subagent, true);
                parent.pieces.push(piece);
            }
            parent.records.add_all(&child.records);
            parent.openings.extend(child.openings);
        }
    }
    runs.into_iter().flatten().collect()
}

/// New files as they are stored.
#[derive(Default)]
pub(super) struct Prepared {
    pub identities: Vec<Identity>,
    pub sources: Vec<NewSource>,
    pub runs: Vec<NewRun>,
    pub parts: Vec<Part>,
}

impl Prepared {
    pub fn of(files: Vec<DerivedFile>) -> Result<Self> {
        let (mut all, mut runs) = (Self::default(), Vec::new());
        for file in files {
            all.identities.push(file.identity);
            all.sources.push(file.source);
            runs.extend(file.runs);
        }
        let runs: Result<Vec<_>> = joined(runs).into_par_iter().map(DerivedRun::prepare).collect();
        for (run, parts) in runs? {
            all.runs.push(run);
            all.parts.extend(parts);
        }
        Ok(all)
    }
}
