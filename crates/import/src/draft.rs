//! Runs while they are being read.

mod ids;

use foldhash::HashMap;
use loopscope_trace::{Event, RecordRef, RunHeader};

use self::ids::Ids;
use crate::Problem;
use crate::counts::{REPEAT, RecordCounts, Use};

/// A run as far as its source has been read. It remembers which events changed, so that a live
/// source costs only what is new.
#[derive(Debug, Default)]
pub struct Draft {
    /// The id that the source gives the run. Without one it is known by its path and position.
    pub declared_id: Option<String>,
    /// For a branch, `parent.run` holds the declared id of the run that it left.
    pub header: RunHeader,
    /// Whether the source has the run's `run` line, and so its beginning.
    pub has_run_line: bool,
    /// Whether the source says that the run's earlier events are in another file.
    pub continues_file: bool,
    pub subagent_of: Option<SubagentLink>,
    pub records: RecordCounts,
    /// The events from position `released` on.
    events: Vec<Event>,
    released: usize,
    /// Events before this position can no longer be edited. Those before `ageing` are sealed next.
    sealed: usize,
    ageing: usize,
    ids: Ids,
    unchanged: usize,
    is_touched: bool,
    record: Option<RecordRef>,
    /// The last record whose entries were counted.
    counted: Option<RecordRef>,
}

/// Says that a file holds the work of a subagent, which a folder import joins to its parent.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct SubagentLink {
    /// The declared id of the parent's run.
    pub parent: String,
    /// Text by which the parent's spawning tool call is known: its call id, or something in its
    /// arguments or answer, such as the subagent's id or prompt. The first that matches is used.
    pub spawn_hints: Vec<String>,
}

impl Draft {
    /// The events that have not been released: all of them, unless a large source is being stored.
    pub fn events(&self) -> &[Event] {
        &self.events
    }

    pub fn into_events(self) -> Vec<Event> {
        self.events
    }

    /// How many events the run has, released or not.
    pub fn len(&self) -> usize {
        self.released + self.events.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The position of the first of `events`.
    pub fn released(&self) -> usize {
        self.released
    }

    /// The position of the first event that has changed since the last `release`, if the run has.
    pub fn first_change(&self) -> Option<usize> {
        self.is_touched.then_some(self.unchanged)
    }

    /// Marks the run as stored, and frees the events that can no longer change.
    pub fn release(&mut self) {
        (self.unchanged, self.is_touched) = (self.len(), false);
        if self.sealed > self.released {
            self.events = self.events.split_off(self.sealed - self.released);
            self.released = self.sealed;
        }
    }

    /// Adds an event and returns its position. An empty or repeated id is made unique.
    pub(crate) fn push(&mut self, mut event: Event) -> usize {
        self.ids.claim(&mut event.id);
        event.record = event.record.or(self.record);
        self.events.push(event);
        self.len() - 1
    }

    /// Counts an entry of the current record, which is then not counted itself.
    pub(crate) fn count(&mut self, used: Use, kind: &str) {
        self.records.add(used, kind, 1);
        self.counted = self.record;
    }

    pub(crate) fn position(&self, id: &str) -> Option<usize> {
        self.ids.position(id)
    }

    /// The event at `position`, unless it is sealed.
    pub(crate) fn get(&self, position: usize) -> Option<&Event> {
        position.checked_sub(self.sealed)?;
        self.events.get(position - self.released)
    }

    pub(crate) fn edit(&mut self, position: usize) -> Option<&mut Event> {
        self.get(position)?;
        self.unchanged = self.unchanged.min(position);
        self.events.get_mut(position - self.released)
    }

    /// Drops the events from `len` on, for a reader that has to derive them again.
    pub(crate) fn truncate(&mut self, len: usize) {
        let len = len.clamp(self.sealed, self.len());
        for event in self.events.drain(len - self.released..).rev() {
            self.ids.free(&event.id);
        }
        (self.unchanged, self.ageing) = (self.unchanged.min(len), self.ageing.min(len));
    }
}

/// The runs of one source, and what could not be read.
#[derive(Default)]
pub(crate) struct Drafts {
    /// What a span format has read. Runs are derived from spans elsewhere.
    pub spans: Vec<crate::spans::Span>,
    drafts: Vec<Draft>,
    by_key: HashMap<String, usize>,
    record: Option<RecordRef>,
    line: Option<u32>,
    /// The length of the current record.
    pub record_bytes: usize,
    /// What the reader says that it did with the current record, and that record's kind.
    used: Option<Use>,
    kind: String,
    is_uncounted: bool,
    /// The run that was written to last. Records that give no event count towards it.
    latest: Option<usize>,
    /// The records that came before any run, which count towards the first.
    early: RecordCounts,
    problems: Vec<Problem>,
}

impl Drafts {
    /// The run that the reader calls `key`, begun if it is new.
    pub fn run(&mut self, key: &str) -> &mut Draft {
        let position = self.by_key.get(key).copied().unwrap_or_else(|| {
            self.by_key.insert(key.to_owned(), self.drafts.len());
            self.drafts.push(Draft::default());
            self.drafts.len() - 1
        });
        self.latest = Some(position);
        let draft = &mut self.drafts[position];
        if !self.early.is_empty() {
            draft.records = std::mem::take(&mut self.early);
        }
        (draft.record, draft.is_touched) = (self.record, true);
        draft
    }

    pub fn has_run(&self, key: &str) -> bool {
        self.by_key.contains_key(key)
    }

    /// Begins a run that no later record adds to.
    pub fn another_run(&mut self) -> &mut Draft {
        self.run(&format!("\0{}", self.drafts.len()))
    }

    /// Reports a problem with the current record.
    pub fn report(&mut self, message: impl Into<String>) {
        self.problems.push(Problem { line: self.line, message: message.into() });
    }

    pub fn begin_record(&mut self, record: RecordRef, line: u32, bytes: usize) {
        (self.record, self.line, self.record_bytes) = (Some(record), Some(line), bytes);
        (self.used, self.is_uncounted) = (None, false);
    }

    /// Gives the kind of the current record.
    pub fn set_kind(&mut self, kind: &str) {
        self.kind.clear();
        self.kind.push_str(kind);
    }

    /// Says what became of the current record. Otherwise it was read, or is unknown after an error.
    pub fn count(&mut self, used: Use, kind: &str) {
        self.used = Some(used);
        self.set_kind(kind);
    }

    /// Says that the current record belongs to a run that is refused, and so to no counts.
    pub fn leave_uncounted(&mut self) {
        self.is_uncounted = true;
    }

    /// Skips the current record, which repeats an earlier one.
    pub fn skip_repeat(&mut self) -> Result<(), String> {
        self.count(Use::Skipped, REPEAT);
        Ok(())
    }

    /// Counts an entry of the current record towards the run that was written to last.
    pub fn count_entry(&mut self, used: Use, kind: &str) {
        match self.latest {
            Some(latest) => {
                let draft = &mut self.drafts[latest];
                (draft.record, draft.is_touched) = (self.record, true);
                draft.count(used, kind);
            }
            None => self.early.add(used, kind, 1),
        }
    }

    pub fn end_record(&mut self, has_failed: bool) {
        let has_entries = self.latest.is_some_and(|it| self.drafts[it].counted == self.record);
        if has_entries || self.is_uncounted {
            return;
        }
        let used = self.used.unwrap_or(if has_failed { Use::Unknown } else { Use::Read });
        let kind = std::mem::take(&mut self.kind);
        self.count_entry(used, &kind);
        self.kind = kind;
    }

    /// The counts of the whole source.
    pub fn counts(&self) -> RecordCounts {
        let mut all = self.early.clone();
        self.drafts.iter().for_each(|draft| all.merge(&draft.records));
        all
    }

    /// Every run, for whoever stores them. A reader changes a run through `run`, which notes that.
    pub fn all(&mut self) -> &mut [Draft] {
        &mut self.drafts
    }

    /// Seals the events that were there at the last call.
    pub fn age(&mut self) {
        for draft in &mut self.drafts {
            (draft.sealed, draft.ageing) = (draft.ageing, draft.len());
        }
    }

    pub fn take_problems(&mut self) -> Vec<Problem> {
        std::mem::take(&mut self.problems)
    }
}
