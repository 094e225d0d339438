//! The difference between two texts, word by word.

use loopscope_trace::identifiers;
use serde::Serialize;
use similar::{Algorithm, DiffOp, DiffTag};
use ts_rs::TS;

/// A longer change is shown as replaced whole. With the limit on each search that `similar` sets
/// itself, this bounds the work.
const MAX_WORDS: usize = 50_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum DiffKind {
    Equal,
    Delete,
    Insert,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, TS)]
pub struct DiffSpan {
    pub kind: DiffKind,
    pub text: String,
}

/// The spans that turn `old` into `new`. Each CJK character is a word.
pub fn word_diff(old: &str, new: &str) -> Vec<DiffSpan> {
    let (old, new) = (words(old), words(new));
    let mut spans = Vec::new();
    let (mut deleted, mut inserted) = (String::new(), String::new());
    let operations = operations(&old, &new);
    for (position, operation) in operations.iter().enumerate() {
        let (tag, in_old, in_new) = operation.as_tag_tuple();
        let (before, after) = (old[in_old].concat(), new[in_new].concat());
        // A shared space between two changes would chop one rewritten phrase into many.
        let joins_changes = before == " " && position > 0 && position + 1 < operations.len();
        if tag == DiffTag::Equal && !joins_changes {
            flush(&mut spans, &mut deleted, &mut inserted);
            spans.push(DiffSpan { kind: DiffKind::Equal, text: before });
        } else {
            deleted.push_str(&before);
            inserted.push_str(&after);
        }
    }
    flush(&mut spans, &mut deleted, &mut inserted);
    spans
}

/// As [`word_diff`], unless the texts share less than half of the shorter one.
pub fn word_diff_if_similar(old: &str, new: &str) -> Option<Vec<DiffSpan>> {
    let spans = word_diff(old, new);
    let shared = spans.iter().filter(|span| span.kind == DiffKind::Equal);
    let shared_bytes: usize = shared.map(|span| span.text.len()).sum();
    (shared_bytes * 2 >= old.len().min(new.len())).then_some(spans)
}

fn operations(old: &[&str], new: &[&str]) -> Vec<DiffOp> {
    let is_same = |(old, new): &(&&str, &&str)| old == new;
    let start = old.iter().zip(new).take_while(is_same).count();
    let end = old[start..].iter().rev().zip(new[start..].iter().rev()).take_while(is_same).count();
    let (old_len, new_len) = (old.len() - start - end, new.len() - start - end);
    if old_len + new_len <= MAX_WORDS {
        return similar::capture_diff_slices(Algorithm::Myers, old, new);
    }
    let mut operations = vec![
        DiffOp::Equal { old_index: 0, new_index: 0, len: start },
        DiffOp::Replace { old_index: start, old_len, new_index: start, new_len },
        DiffOp::Equal { old_index: start + old_len, new_index: start + new_len, len: end },
    ];
    operations.retain(|it| !matches!(it, DiffOp::Equal { len: 0, .. }));
    operations
}

fn flush(spans: &mut Vec<DiffSpan>, deleted: &mut String, inserted: &mut String) {
    for (kind, text) in [(DiffKind::Delete, deleted), (DiffKind::Insert, inserted)] {
        if !text.is_empty() {
            spans.push(DiffSpan { kind, text: std::mem::take(text) });
        }
    }
}

/// The identifiers, and each character between them.
fn words(text: &str) -> Vec<&str> {
    let (mut words, mut at) = (Vec::new(), 0);
    for word in identifiers(text) {
        words.extend(text[at..word.start].split_inclusive(|_: char| true));
        at = word.end;
        words.push(&text[word]);
    }
    words.extend(text[at..].split_inclusive(|_: char| true));
    words
}
