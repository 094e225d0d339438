//! The reader of the histories that frameworks leave their users to save: a list of typed entries,
//! bare, one a line, or under a key.

use std::path::Path;

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Reader;
use super::log_reader::file_title;
use crate::counts::{REPEAT, Use};
use crate::draft::{Draft, Drafts};
use crate::fields::{doubts, field, text};
use crate::repeats::Repeats;
use crate::typed::parse;

/// A run of such a format, while its entries are read.
pub(super) trait History: Send + 'static {
    type Entry: DeserializeOwned;
    /// What an entry is called in an error, as in "a smolagents step".
    const ENTRY: &str;
    /// The keys under which a record may hold a whole list.
    const LISTS: &[&str];

    /// Whether `value` is an entry that only this framework writes.
    fn is_own(value: &Value) -> bool;

    /// Whether `value` is one of the other entries, which are too plain to show the format.
    fn is_plain(_value: &Value) -> bool {
        false
    }

    /// The entry's kind, and whether it is read or skipped.
    fn kind(entry: &Self::Entry) -> (Use, &str);

    /// `holder` is the record around the list, or null.
    fn begin(draft: &mut Draft, holder: &Value) -> Self;

    /// Whether a list that begins with `entry` carries this run on.
    fn is_continued_by(&self, _entry: &Self::Entry) -> bool {
        false
    }

    /// An error says what part of the entry was left out.
    fn read(&mut self, draft: &mut Draft, entry: Self::Entry, index: usize) -> Result<(), String>;
}

pub(super) fn recognises<H: History>(records: &[Value]) -> bool {
    records.iter().any(|record| H::is_own(record) || list_in::<H>(record).is_some())
}

pub(super) fn reader<H: History>(path: &Path) -> Box<dyn Reader> {
    let title = file_title(path);
    Box::new(HistoryReader::<H> { title, holders: Repeats::default(), run: None, is_open: false })
}

fn list_in<H: History>(record: &Value) -> Option<&Vec<Value>> {
    let mut lists = H::LISTS.iter().filter_map(|key| record[key].as_array());
    lists.find(|list| list.iter().any(H::is_own))
}

/// Whether the entry has a time, so that one which comes again is a copy and no repeated act.
fn is_timed(entry: &Value) -> bool {
    let times = [
        field(entry, &["timestamp", "time", "timing", "start_time"]),
        &entry["parts"][0]["timestamp"],
    ];
    times.iter().any(|time| !time.is_null())
}

struct HistoryReader<H> {
    title: Option<String>,
    holders: Repeats,
    run: Option<Run<H>>,
    /// Whether the next entry is in the same list as the last.
    is_open: bool,
}

struct Run<H> {
    key: String,
    history: H,
    entries: usize,
    repeats: Repeats,
}

impl<H: History> Reader for HistoryReader<H> {
    fn edits_only_recent_events(&self) -> bool {
        true
    }

    fn read(&mut self, record: Value, drafts: &mut Drafts) -> Result<(), String> {
        let Some(entries) = list_in::<H>(&record) else {
            return self.read_entry(&record, &Value::Null, drafts);
        };
        if self.holders.is_repeat(&record) {
            return drafts.skip_repeat();
        }
        self.is_open = false;
        for (index, entry) in entries.iter().enumerate() {
            if let Err(problem) = self.read_entry(entry, &record, drafts) {
                drafts.report(format!("entry {index}: {problem}"));
            }
        }
        self.is_open = false;
        Ok(())
    }

    fn begin_list(&mut self) {
        self.is_open = false;
    }
}

impl<H: History> HistoryReader<H> {
    fn read_entry(
        &mut self,
        value: &Value,
        holder: &Value,
        drafts: &mut Drafts,
    ) -> Result<(), String> {
        let entry: Result<H::Entry, _> = match H::is_own(value) || H::is_plain(value) {
            true => parse(value, H::ENTRY),
            false => Err(format!("not {}", H::ENTRY)),
        };
        let entry = entry.inspect_err(|_| {
            // A record that is one entry is counted by its error.
            if !holder.is_null() {
                drafts.count_entry(Use::Unknown, text(field(value, &["type", "kind"])));
            }
        })?;
        let was_open = std::mem::replace(&mut self.is_open, true);
        // A history that is saved after each turn restates what came before.
        if is_timed(value) && self.run.as_mut().is_some_and(|run| run.repeats.is_repeat(value)) {
            drafts.count_entry(Use::Skipped, REPEAT);
            return Ok(());
        }
        self.run.take_if(|run| !was_open && !run.history.is_continued_by(&entry));
        let run = self.run.get_or_insert_with(|| {
            let key = drafts.all().len().to_string();
            let draft = drafts.run(&key);
            draft.header.name.clone_from(&self.title);
            let mut repeats = Repeats::default();
            repeats.is_repeat(value);
            Run { history: H::begin(draft, holder), key, entries: 0, repeats }
        });
        run.entries += 1;
        let (draft, (used, kind)) = (drafts.run(&run.key), H::kind(&entry));
        draft.count(used, kind);
        let read = run.history.read(draft, entry, run.entries - 1);
        let usage = field(value, &["usage", "token_usage", "usage_metadata", "usageMetadata"]);
        doubts(usage, &value["timestamp"]).for_each(|doubt| drafts.report(doubt));
        read
    }
}
