//! Feeds a source's records to the reader of its format.

use std::path::Path;

use loopscope_trace::RecordRef;

use crate::draft::{Draft, Drafts};
use crate::formats::{Format, Reader};
use crate::source::{Problem, Record};

/// An event stays open to edits until at least this many records and bytes have followed it.
const RECENT_RECORDS: usize = 64;
const RECENT_BYTES: usize = 4 << 20;

/// The runs of one source, as far as it has been read.
pub struct Importer {
    reader: Box<dyn Reader>,
    drafts: Drafts,
    source: i64,
    records_read: u32,
    /// How many records, and bytes of them, have been read since events were last sealed.
    recent: (usize, usize),
}

impl Importer {
    /// `source` is the number by which events will refer to their records.
    pub fn new(format: &Format, path: &Path, source: i64) -> Self {
        let reader = (format.reader)(path);
        Self { reader, drafts: Drafts::default(), source, records_read: 0, recent: (0, 0) }
    }

    pub fn feed(&mut self, record: &Record) {
        let place = RecordRef { source: self.source, index: self.records_read };
        self.records_read += 1;
        self.drafts.begin_record(place, record.line);
        if record.is_list_break() {
            return self.reader.begin_list();
        }
        let read = record.parse_with_loss().and_then(|(value, loss)| {
            loss.into_iter().for_each(|loss| self.drafts.report(loss));
            self.reader.read(value, &mut self.drafts)
        });
        if let Err(message) = read {
            self.drafts.report(message);
        }
        self.recent = (self.recent.0 + 1, self.recent.1 + record.text.len());
        let is_due = self.recent.0 >= RECENT_RECORDS && self.recent.1 >= RECENT_BYTES;
        if is_due && self.reader.edits_only_recent_events() {
            self.drafts.age();
            self.recent = (0, 0);
        }
    }

    /// The runs so far, in file order. More records may be fed afterwards.
    pub fn drafts(&mut self) -> &mut [Draft] {
        self.reader.settle(&mut self.drafts);
        self.drafts.all()
    }

    /// The runs as the last call of `drafts` left them.
    pub fn settled_drafts(&mut self) -> &mut [Draft] {
        self.drafts.all()
    }

    /// The spans read since the last call, if the format holds spans.
    pub fn take_spans(&mut self) -> Vec<crate::spans::Span> {
        self.reader.settle(&mut self.drafts);
        std::mem::take(&mut self.drafts.spans)
    }

    /// The problems found since the last call.
    pub fn take_problems(&mut self) -> Vec<Problem> {
        self.drafts.take_problems()
    }
}
