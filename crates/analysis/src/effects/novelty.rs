//! How much of each effect is new to the run.

use foldhash::{HashMap, HashSet};
use loopscope_trace::effect::{Change, Edit, Effect, Read, Replacement};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::answer::{AnswerStatus, ToolAnswer};
use super::{CallReading, Shows};
use crate::text::fingerprint::{self, hash, mix};
use crate::text::mask::{is_volatile_key, mask_volatile};

/// An answer up to this long, such as "yes", counts as new for a new question even if another
/// question got the same words.
const SHORT_ANSWER_BYTES: usize = 200;

/// How much of one effect is new to the run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Gain {
    /// From 0 to 1.
    pub share: f32,
    /// Whether its key in the derived state has never had this value.
    pub is_novel: bool,
}

impl Gain {
    fn of(share: f32) -> Self {
        Self { share, is_novel: share > 0.0 }
    }

    fn whole_if(is_new: bool) -> Self {
        Self::of(if is_new { 1.0 } else { 0.0 })
    }
}

/// Hashes of all that the run has seen and done.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Novelty {
    /// Lines of text, and records of JSON.
    content: HashSet<u64>,
    calls: HashSet<u64>,
    exchanges: HashSet<u64>,
    subjects: HashSet<u64>,
    /// The words of the searches that found nothing, each with the place that was searched.
    empty_searches: HashSet<u64>,
    edits: HashSet<u64>,
    /// Files that the run created. Deleting one only restores an earlier state.
    made: HashSet<u64>,
    /// Each check's latest result, and the value of `new_changes` at that time.
    checks: HashMap<u64, (u64, u32)>,
    results: HashSet<u64>,
    new_changes: u32,
    /// Whether the latest edit undid another, and whether a check has run since.
    is_undone: bool,
    has_baseline: bool,
}

impl Novelty {
    /// Fills in how new `reading` is. It must already have its effects and its call's hash. `code`
    /// is the hash of the scripts that it ran.
    pub fn grade(&mut self, reading: &mut CallReading, answer: &ToolAnswer<'_>, code: u64) {
        let is_file = matches!(reading.shows, Shows::Lines { .. });
        let (new_share, content) = self.add_content(answer, is_file);
        reading.exchange.answer = mix(reading.failed.into(), content);
        reading.is_new = self.exchanges.insert(hash(reading.exchange));
        let is_new_call = self.calls.insert(mix(reading.exchange.call, code));
        let new_share =
            if answer.status == AnswerStatus::Missing { is_new_call.into() } else { new_share };
        let is_short = answer.text.len() <= SHORT_ANSWER_BYTES && !reading.failed;
        let mut effects = std::mem::take(&mut reading.effects);
        for effect in &mut effects {
            let mut is_new_change = false;
            let gain = match effect {
                Effect::Read(read) => {
                    let share = self.read(read, &reading.program, new_share, is_short);
                    Gain::of(
                        *read.new_share.get_or_insert(f64::from((share * 1e3).ceil()) / 1e3) as f32
                    )
                }
                Effect::Edit(edit) if edit.took == Some(false) => Gain::default(),
                Effect::Edit(edit) => {
                    let restores;
                    (is_new_change, restores) = self.edit(edit, mix(reading.exchange.call, code));
                    if !matches!(edit.change, Change::Delete | Change::Output) {
                        reading.follows_baseline |= std::mem::take(&mut self.has_baseline);
                        self.is_undone = restores;
                    }
                    Gain::whole_if(is_new_change && !restores)
                }
                Effect::Check(check) => {
                    self.has_baseline = self.is_undone;
                    let error = reading.error.as_deref().map(mask_volatile);
                    let result = hash((&*check, error));
                    let last = self.checks.insert(hash(&check.command), (result, self.new_changes));
                    let is_novel = self.results.insert(result);
                    let went_back =
                        last.is_some_and(|(was, then)| was != result && then < self.new_changes);
                    Gain { is_novel, ..Gain::whole_if(is_novel || went_back) }
                }
                Effect::Act(act) => {
                    is_new_change = act.took != Some(false) && reading.is_new;
                    Gain::whole_if(is_new_change)
                }
                Effect::Unknown => {
                    // A new call may have done anything, though it printed nothing new.
                    is_new_change = is_new_call && !reading.failed;
                    Gain::of(if is_new_change && is_short { 1.0 } else { new_share })
                }
                Effect::Wait => Gain::of(new_share),
                Effect::Note | Effect::Finish | Effect::HandOver => Gain::whole_if(reading.is_new),
            };
            self.new_changes += u32::from(is_new_change);
            reading.is_new_change |= is_new_change;
            reading.gains.push(gain);
        }
        reading.effects = effects;
    }

    /// The share of the answer that is new, by length, and the hash of all of it.
    fn add_content(&mut self, answer: &ToolAnswer<'_>, is_file: bool) -> (f32, u64) {
        let mut pieces = Vec::new();
        match &answer.data {
            Some(data) if !is_file => records(data, 0, &mut pieces),
            // Masking is slow, and a file's text has no timestamps that differ between reads.
            _ if is_file => pieces.extend(lines(&answer.text)),
            _ => pieces.extend(lines(&mask_volatile(&answer.text))),
        }
        let (mut new, mut all) = (0, 0);
        for (piece, length) in &pieces {
            all += length;
            new += if self.content.contains(piece) { 0 } else { *length };
        }
        self.content.extend(pieces.iter().map(|(piece, _)| piece));
        (new as f32 / all.max(1) as f32, pieces.iter().fold(0, |sum, it| mix(sum, it.0)))
    }

    fn read(&mut self, read: &Read, program: &str, new_share: f32, is_short: bool) -> f32 {
        let is_new_subject = self.subjects.insert(hash(&read.subject));
        match &read.query {
            Some(query) if read.empty => {
                let place = hash((program, &read.paths));
                let words: Vec<u64> =
                    fingerprint::content_words(query).map(|it| mix(place, it)).collect();
                let is_reworded = words.iter().any(|word| self.empty_searches.contains(word));
                self.empty_searches.extend(words);
                (is_new_subject && !is_reworded).into()
            }
            None if is_new_subject && is_short => 1.0,
            _ => new_share,
        }
    }

    /// Whether the edit is new, and whether it only restores an earlier state.
    fn edit(&mut self, edit: &Edit, call: u64) -> (bool, bool) {
        let file = hash(&edit.path);
        let key = |change: &Change| mix(file, hash(change));
        if edit.created != Some(false) {
            self.made.insert(file);
        }
        let restores = match &edit.change {
            Change::Restore => true,
            Change::Delete => self.made.remove(&file),
            Change::Replace { replacements } => {
                self.content
                    .extend(replacements.iter().flat_map(|it| lines(&it.new)).map(|it| it.0));
                let undo = |it: &Replacement| Replacement {
                    old: it.new.clone(),
                    new: it.old.clone(),
                    all: it.all,
                };
                let replacements = replacements.iter().rev().map(undo).collect();
                let undone = Change::Replace { replacements };
                undone == edit.change || self.edits.contains(&mix(key(&undone), 0))
            }
            Change::Write { content }
            | Change::Append { content }
            | Change::Lines { content, .. } => {
                self.content.extend(lines(content).map(|it| it.0));
                false
            }
            _ => false,
        };
        let is_opaque =
            matches!(edit.change, Change::Unknown | Change::Output | Change::Copy { .. });
        (self.edits.insert(mix(key(&edit.change), if is_opaque { call } else { 0 })), restores)
    }
}

/// The hash and length of each line, without the number or file name that a tool put before it.
fn lines(text: &str) -> impl Iterator<Item = (u64, usize)> {
    let bare =
        text.lines().filter(|line| !is_viewer_line(line)).map(|line| without_location(line).trim());
    bare.filter(|line| !line.is_empty()).map(|line| (hash(line), line.len()))
}

/// Whether a file viewer added this line around the file's own.
fn is_viewer_line(line: &str) -> bool {
    line == "--"
        || line.starts_with("[File: ")
        || line.starts_with('(') && line.contains(" more lines ")
        || line.starts_with("Here's the result of running")
}

fn without_location(line: &str) -> &str {
    let after_path = || {
        let (path, rest) =
            line.split_once(':').filter(|it| it.0.contains('.') && !it.0.contains(' '))?;
        numbered(rest).filter(|_| !path.is_empty())
    };
    numbered(line).or_else(after_path).map_or(line, |(_, text)| text)
}

/// A line's number and its text, where a viewer or `grep -n` has numbered it.
pub(crate) fn numbered(line: &str) -> Option<(usize, &str)> {
    let line = line.trim_start_matches(' ');
    let line = line.strip_prefix('L').unwrap_or(line);
    let (number, rest) = line.split_at(line.bytes().take_while(u8::is_ascii_digit).count());
    // `12:30` and `2026-01-02` are data.
    let text = rest.strip_prefix(['\t', '→', '|']).or_else(|| {
        rest.strip_prefix([':', '-'])
            .filter(|text| !text.starts_with(|it: char| it.is_ascii_digit()))
    });
    Some((number.parse().ok()?, text?))
}

/// Splits JSON into hashed pieces. An object's scalar fields make one piece, since a field alone
/// means little. Text of several lines is split by line.
fn records(value: &Value, place: u64, pieces: &mut Vec<(u64, usize)>) {
    let is_plain = |value: &Value| match value {
        Value::String(text) => !text.contains('\n'),
        other => !other.is_object() && !other.is_array(),
    };
    let size = |value: &Value| value.as_str().map_or(4, str::len).max(1);
    match value {
        Value::Object(fields) => {
            let mut record = (0_u64, 0);
            for (key, value) in fields.iter().filter(|(key, _)| !is_volatile_key(key)) {
                if is_plain(value) {
                    record = (
                        record.0.wrapping_add(hash((key, fingerprint::masked(value)))),
                        record.1 + size(value),
                    );
                } else {
                    records(value, hash(key), pieces);
                }
            }
            pieces.extend((record.1 > 0).then_some(record));
        }
        Value::Array(items) => items.iter().for_each(|item| records(item, place, pieces)),
        Value::String(text) if !is_plain(value) => pieces.extend(lines(&mask_volatile(text))),
        plain => pieces.push((mix(place, fingerprint::masked(plain)), size(plain))),
    }
}
