//! Reading a source's records without storing anything, to see that no run would lose by it.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use loopscope_import::{Format, Importer, Record};
use loopscope_store::{SourceContent, Store, StoredRecord};
use loopscope_trace::{Body, Event};

use crate::Result;
use crate::input::POSTED;
use crate::part::Part;

/// How many records show what format a source is in.
const RECORDS_TO_DETECT: usize = 64;

/// What a reader makes of a source's stored parts, which are known by their positions.
pub(super) struct Trial {
    pub format: &'static Format,
    /// The parts that may be written again.
    pub accepted: BTreeSet<u32>,
    /// Those of them that now declare another id.
    pub renamed: BTreeSet<u32>,
    /// Why each of the others may not.
    pub refusals: Vec<String>,
}

struct Reading {
    importer: Importer,
    drafts: Vec<Outline>,
    /// What the reader says of each record that it has a problem with and makes no event of.
    refused: HashMap<u32, String>,
}

/// What is kept of a draft whose events are let go.
#[derive(Clone, Default)]
struct Outline {
    /// The first and the last record that its events come from.
    records: Option<(u32, u32)>,
    has_work: bool,
}

impl Trial {
    /// An earlier version took some logs for another format's, so the format is detected again.
    pub async fn best(
        store: &Store,
        content: &SourceContent,
        stored: &'static Format,
        parts: &[Part],
    ) -> Result<Self> {
        if let Some(format) = detected(store, content).await?.filter(|it| it.name != stored.name) {
            let trial = Self::of(store, content, format, parts).await?;
            if trial.refusals.is_empty() {
                return Ok(trial);
            }
        }
        Self::of(store, content, stored, parts).await
    }

    async fn of(
        store: &Store,
        content: &SourceContent,
        format: &'static Format,
        parts: &[Part],
    ) -> Result<Self> {
        let importer = Importer::new(format, Path::new(&content.first_name), content.source);
        let mut reading = Reading { importer, drafts: Vec::new(), refused: HashMap::new() };
        let mut next = 0;
        while next < content.record_count {
            let records = store.read().await?.records_from(content.source, next).await?;
            let Some(last) = records.last() else { break };
            next = last.index + 1;
            reading = tokio::task::spawn_blocking(move || reading.feed(records)).await?;
        }
        let (accepted, renamed, refusals) = Default::default();
        let mut trial = Self { format, accepted, renamed, refusals };
        for part in parts {
            if let Some(cause) = reading.loss(store, part).await? {
                trial.refusals.push(cause);
                continue;
            }
            trial.accepted.insert(part.position);
            if !part.detail.can_be(&reading.importer.settled_drafts()[part.position as usize]) {
                trial.renamed.insert(part.position);
            }
        }
        Ok(trial)
    }
}

impl Reading {
    fn feed(mut self, records: Vec<StoredRecord>) -> Self {
        for stored in records {
            let index = stored.index;
            self.importer.feed(&to_record(stored));
            self.refused.extend(self.importer.take_problems().pop().map(|it| (index, it.message)));
        }
        let drafts = self.importer.drafts();
        self.drafts.resize(drafts.len(), Outline::default());
        for (draft, outline) in drafts.iter_mut().zip(&mut self.drafts) {
            let Some(first) = draft.first_change() else { continue };
            for event in &draft.events()[first.saturating_sub(draft.released())..] {
                outline.has_work |= is_work(event);
                let Some(index) = event.record.map(|it| it.index) else { continue };
                let (first, last) = outline.records.unwrap_or((index, index));
                outline.records = Some((first.min(index), last.max(index)));
                self.refused.remove(&index);
            }
            draft.release();
        }
        self
    }

    /// What the part's run would lose if it were written again.
    async fn loss(&mut self, store: &Store, part: &Part) -> Result<Option<String>> {
        let run = &part.run;
        if let Some(cause) = self.importer.mostly_unknown() {
            return Ok(Some(cause));
        }
        let gone = || Some(format!("this version finds no run `{run}` in these records"));
        let Some(outline) = self.drafts.get(part.position as usize) else { return Ok(gone()) };
        if outline.has_work && self.drafts.len() == 1 && self.refused.is_empty() {
            return Ok(None);
        }
        let stored = store.read().await?.load_run(run).await?;
        let events = stored.iter().flat_map(|run| &run.events).filter(|event| is_work(event));
        let records = events.filter_map(|event| event.record).filter(|it| it.source == part.source);
        let records: Vec<_> = records.map(|record| record.index).collect();
        if let Some(problem) = records.iter().find_map(|index| self.refused.get(index)) {
            return Ok(Some(format!("this version refuses a record of `{run}` ({problem})")));
        }
        // In a source of several runs, the draft at this position could be another run's.
        let (first, last) = outline.records.unwrap_or_default();
        let is_same = outline.has_work && records.iter().any(|it| (first..=last).contains(it));
        Ok(if records.is_empty() || is_same { None } else { gone() })
    }
}

async fn detected(store: &Store, content: &SourceContent) -> Result<Option<&'static Format>> {
    if content.name.starts_with(POSTED) {
        return Ok(None);
    }
    let records = store.read().await?.records_from(content.source, 0).await?;
    let records = records.into_iter().take(RECORDS_TO_DETECT).map(to_record);
    let values: Vec<_> =
        records.filter(|it| !it.is_list_break()).flat_map(|it| it.parse()).collect();
    let claimed = Format::claiming(&values).first().copied();
    Ok(claimed.filter(|format| !format.holds_spans() && !format.asks_little()))
}

fn to_record(stored: StoredRecord) -> Record {
    Record { line: stored.line, text: String::from_utf8(stored.bytes).unwrap_or_default() }
}

fn is_work(event: &Event) -> bool {
    matches!(event.body, Body::ModelCall(_) | Body::ToolCall(_) | Body::Message(_))
}
