//! The reader of logs that hold a run either in one record or as a bare list of its entries.

use std::path::Path;

use serde_json::Value;

use super::Reader;
use crate::draft::{Draft, Drafts};
use crate::repeats::Repeats;

/// A run of such a format, while its entries are read.
pub(super) trait Log: Send + Sized + 'static {
    /// Whether the record is a whole run.
    fn is_whole(record: &Value) -> bool;

    fn read_whole(draft: &mut Draft, record: &Value, title: Option<String>);

    /// Rejects a record that is not an entry, so that it does not start a run.
    fn check_entry(record: &Value) -> Result<(), String>;

    fn begin_bare(draft: &mut Draft, title: Option<String>) -> Self;

    fn read_entry(&mut self, draft: &mut Draft, entry: &Value);
}

pub(super) fn reader<L: Log>(path: &Path) -> Box<dyn Reader> {
    let title = file_title(path);
    Box::new(LogReader::<L> { title, repeats: Repeats::default(), lists: 0, bare: None })
}

struct LogReader<L> {
    title: Option<String>,
    repeats: Repeats,
    lists: usize,
    /// The run of the bare list that is being read.
    bare: Option<L>,
}

impl<L: Log> Reader for LogReader<L> {
    fn read(&mut self, record: Value, drafts: &mut Drafts) -> Result<(), String> {
        if !L::is_whole(&record) {
            L::check_entry(&record)?;
            let draft = drafts.run(&self.lists.to_string());
            let run = self.bare.get_or_insert_with(|| L::begin_bare(draft, self.title.clone()));
            run.read_entry(draft, &record);
        } else if self.repeats.is_repeat(&record) {
            return drafts.skip_repeat();
        } else {
            L::read_whole(drafts.another_run(), &record, self.title.clone());
        }
        Ok(())
    }

    fn begin_list(&mut self) {
        (self.lists, self.bare) = (self.lists + 1, None);
    }
}

/// A file's name without the endings that only say how it is stored.
pub(super) fn file_title(path: &Path) -> Option<String> {
    let mut name = path.file_name()?.to_str()?;
    for ending in [".gz", ".zst", ".jsonl", ".json", ".traj", ".trajectory"] {
        name = name.strip_suffix(ending).unwrap_or(name);
    }
    Some(name.to_owned()).filter(|name| !name.is_empty() && name != "-")
}
