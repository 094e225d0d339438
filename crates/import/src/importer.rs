//! Feeds a source's records to the reader of its format.

use std::path::Path;

use loopscope_trace::RecordRef;
use loopscope_trace::json::{field, text};

use crate::counts::Use;
use crate::draft::{Draft, Drafts};
use crate::formats::{Format, Reader};
use crate::source::{Problem, Record};

/// An event stays open to edits until at least this many records and bytes have followed it.
const RECENT_RECORDS: usize = 64;
const RECENT_BYTES: usize = 4 << 20;
/// The kind of a record that is not valid JSON.
const DAMAGED: &str = "damaged";
/// Fewer unknown records than this say nothing of a source, which may just have begun.
const FEWEST_TO_REFUSE: u64 = 4;

/// The runs of one source, as far as it has been read.
pub struct Importer {
    format: &'static str,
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
        let (format, drafts) = (format.name, Drafts::default());
        Self { format, reader, drafts, source, records_read: 0, recent: (0, 0) }
    }

    pub fn feed(&mut self, record: &Record) {
        let place = RecordRef { source: self.source, index: self.records_read };
        self.records_read += 1;
        self.drafts.begin_record(place, record.line, record.text.len());
        if record.is_list_break() {
            return self.reader.begin_list();
        }
        let read = self.reader.read_text(&record.text, &mut self.drafts);
        let read = read.unwrap_or_else(|| self.parse_and_read(record));
        self.drafts.end_record(read.is_err());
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

    fn parse_and_read(&mut self, record: &Record) -> Result<(), String> {
        let parsed = record.parse_with_loss();
        let (value, loss) = parsed.inspect_err(|_| self.drafts.count(Use::Unknown, DAMAGED))?;
        loss.into_iter().for_each(|loss| self.drafts.report(loss));
        self.drafts.set_kind(text(field(&value, &["type", "role", "kind"])));
        self.reader.read(value, &mut self.drafts)
    }

    /// Says what the source looks like, if most of its records so far were not understood.
    /// Damaged ones are no sign of another format, and are left out.
    pub fn mostly_unknown(&self) -> Option<String> {
        let mut counts = self.drafts.counts();
        counts.unknown.remove(DAMAGED);
        let [read, skipped, unknown] = counts.totals();
        let is_mostly = unknown >= FEWEST_TO_REFUSE && unknown > read + skipped;
        (is_mostly && !self.reader.expects_unknown_records()).then(|| {
            format!(
                "it looks like the format `{}`, but {unknown} of its {} records are not \
                 understood: {}",
                self.format,
                read + skipped + unknown,
                counts.unknown_kinds()
            )
        })
    }

    /// What the source says that it holds, and has not had so far.
    pub fn missing(&self) -> Option<Problem> {
        self.reader.missing().map(|message| Problem { line: None, message })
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
