//! How many records of each kind a run's source had, and what became of them.

use std::collections::BTreeMap;

use loopscope_trace::first_chars;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

/// Kinds come from the source, so their length and number need a bound.
const LONGEST_KIND: usize = 60;
const MOST_KINDS: usize = 100;
/// Counts the records of the kinds beyond `MOST_KINDS`.
const OTHER_KINDS: &str = "other kinds";
/// The kind of a record that only repeats an earlier one.
pub(crate) const REPEAT: &str = "repeat";

/// Numbers of records by their kind. Where one record holds a whole run, its entries are counted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, TS)]
#[serde(default)]
pub struct RecordCounts {
    /// They gave events, or details of events.
    #[ts(type = "Record<string, number>")]
    pub read: BTreeMap<String, u64>,
    /// Their kind is known, and is left out on purpose.
    #[ts(type = "Record<string, number>")]
    pub skipped: BTreeMap<String, u64>,
    /// They were not understood, so the run may lack what they say.
    #[ts(type = "Record<string, number>")]
    pub unknown: BTreeMap<String, u64>,
}

/// What a reader did with a record.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Use {
    Read,
    Skipped,
    Unknown,
}

impl Use {
    /// `known` lists the kinds that are skipped on purpose. A `*` stands for any ending.
    pub fn of(is_read: bool, kind: &str, known: &str) -> Self {
        let fits = |it: &str| it.strip_suffix('*').map_or(it == kind, |it| kind.starts_with(it));
        match is_read {
            true => Self::Read,
            false if known.split_ascii_whitespace().any(fits) => Self::Skipped,
            false => Self::Unknown,
        }
    }
}

impl RecordCounts {
    pub fn is_empty(&self) -> bool {
        self.read.is_empty() && self.skipped.is_empty() && self.unknown.is_empty()
    }

    /// How many were read, skipped and unknown.
    pub fn totals(&self) -> [u64; 3] {
        [&self.read, &self.skipped, &self.unknown].map(|kinds| kinds.values().sum())
    }

    pub fn merge(&mut self, other: &Self) {
        let all = [
            (Use::Read, &other.read),
            (Use::Skipped, &other.skipped),
            (Use::Unknown, &other.unknown),
        ];
        for (used, kinds) in all {
            kinds.iter().for_each(|(kind, &count)| self.add(used, kind, count));
        }
    }

    /// The commonest unknown kinds with their numbers, for a message.
    pub fn unknown_kinds(&self) -> String {
        const SHOWN: usize = 4;
        let mut kinds = Vec::from_iter(&self.unknown);
        kinds.sort_by_key(|(_, count)| std::cmp::Reverse(**count));
        let named = kinds.iter().take(SHOWN).map(|(kind, count)| format!("{count} `{kind}`"));
        let more = (kinds.len() > SHOWN).then(|| "…".to_owned());
        named.chain(more).collect::<Vec<_>>().join(", ")
    }

    pub(crate) fn add(&mut self, used: Use, kind: &str, count: u64) {
        let kinds = match used {
            Use::Read => &mut self.read,
            Use::Skipped => &mut self.skipped,
            Use::Unknown => &mut self.unknown,
        };
        if let Some(known) = kinds.get_mut(kind) {
            *known += count;
            return;
        }
        let kind = match first_chars(kind, LONGEST_KIND) {
            "" => "untyped",
            kind if kinds.len() < MOST_KINDS || kinds.contains_key(kind) => kind,
            _ => OTHER_KINDS,
        };
        *kinds.entry(kind.into()).or_default() += count;
    }
}

/// A kind within a kind, such as `event_msg/token_count`.
pub(crate) fn nested(outer: &str, inner: &str) -> String {
    if inner.is_empty() { outer.into() } else { [outer, "/", inner].concat() }
}
