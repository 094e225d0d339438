//! Finds words as they were on the screen in the text of a run.
//!
//! A page shows Markdown rendered and JSON laid out, so only letters and digits are compared.

use std::ops::Range;

use crate::index::At;
use crate::judgement::{Found, Judgement};
use crate::words::spelling_key;
use crate::{Provenance, Verdict};

/// Fewer letters before a selection than this agree by chance.
const LEAST_CONTEXT: usize = 3;
const MOST_OCCURRENCES: usize = 500;

/// Words that were selected in an event.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Selection {
    pub event: String,
    pub text: String,
    /// What stands just before them, which tells one occurrence from another.
    pub before: String,
}

/// A stretch of a passage.
#[derive(Clone, Debug)]
pub(crate) struct Anchor {
    pub passage: usize,
    pub range: Range<usize>,
}

impl Provenance<'_> {
    pub(crate) fn anchor(&self, selection: &Selection) -> Option<Anchor> {
        let index = self.position_of(&selection.event)?;
        let (text, before) = (selection.text.trim(), letters(&selection.before));
        let own = |find: &dyn Fn(&str) -> Vec<Range<usize>>| {
            let all = self.passages_of(index).iter().flat_map(|&passage| {
                let ranges = find(self.body(passage)).into_iter().rev();
                ranges.map(move |range| Anchor { passage, range })
            });
            all.max_by_key(|it| {
                let body = self.body(it.passage);
                let earlier = folded(&body[..it.range.start]).rev();
                let shared = earlier.zip(before.chars().rev()).take_while(|(a, b)| a == b).count();
                (if shared < LEAST_CONTEXT { 0 } else { shared }, is_whole(body, &it.range))
            })
        };
        // A model's input shows earlier texts again, and they have no second passage.
        let earlier = || {
            let passages = self.shared.by_event.iter().rev().copied();
            passages.filter(|&it| self.passages[it].index < index).find_map(|passage| {
                let range = occurrences(self.body(passage), text).into_iter().next()?;
                Some(Anchor { passage, range })
            })
        };
        own(&|body| occurrences(body, text))
            .or_else(|| own(&|body| fields(body, text, None).into_iter().collect()))
            .or_else(|| self.events[index].model_call().and_then(|_| earlier()))
            .or_else(|| {
                let json = serde_json::to_string(&self.events[index]).ok()?;
                own(&|body| fields(body, text, Some(json.as_str())).into_iter().collect())
            })
            .or_else(|| self.events[index].tool_call().is_none().then(earlier).flatten())
    }

    /// For what an event shows but no passage has: a tool's name, an object's key, a `true`. The
    /// claim's span is empty.
    pub(crate) fn resolve_label(&self, selection: &Selection) -> Option<Found> {
        let index = self.position_of(&selection.event)?;
        let event = &self.events[index];
        let holds = |json: String| {
            !occurrences(&json, selection.text.trim()).is_empty()
                || !occurrences(&json.replace("\\n", " "), selection.text.trim()).is_empty()
        };
        let answer = event.tool_call().and_then(|call| call.answer());
        let is_answers = answer.is_some_and(|it| holds(it.to_string()));
        if !is_answers && !holds(serde_json::to_string(event).ok()?) {
            return None;
        }
        let mut own = self.passages_of(index).iter().copied();
        let passage = own.clone().rfind(|&it| self.passages[it].part.is_source() == is_answers);
        let at = self.index.of_passage(passage.or(own.next())?).next()?;
        let mut found = self.as_written(at, 0..0);
        found.mention.keys = vec![spelling_key(&selection.text), spelling_key(&event.id)];
        if !is_answers {
            let reason = "It is a label or a switch of this step, and is not followed further.";
            found.judgement = Judgement::new(Verdict::Unknown, at, reason.into());
        }
        Some(found)
    }

    /// The first passage among these that has the text as whole words.
    pub(crate) fn first_verbatim(
        &self,
        text: &str,
        mut passages: impl Iterator<Item = usize>,
    ) -> Option<Anchor> {
        passages.find_map(|passage| {
            let body = self.body(passage);
            let mut all = occurrences(body, text).into_iter();
            let is_same = |it: &Range<usize>| {
                is_whole(body, it) && figures(&body[it.clone()]).eq(figures(text))
            };
            Some(Anchor { passage, range: all.find(is_same)? })
        })
    }

    /// The first passage that has the text as neighbouring fields.
    pub(crate) fn first_fields(&self, text: &str) -> Option<Anchor> {
        let is_json = text.contains("\":");
        (0..self.passages.len()).filter(|_| is_json).find_map(|passage| {
            let body = self.body(passage);
            let range = fields(body, text, None).filter(|it| is_whole(body, it))?;
            Some(Anchor { passage, range })
        })
    }

    pub(crate) fn body(&self, passage: usize) -> &str {
        &self.passages[passage].text.body
    }

    /// The sentences that the anchor touches, each with its stretch of it.
    pub(crate) fn pieces(&self, anchor: &Anchor) -> Vec<(At, Range<usize>)> {
        let piece = |at: At| {
            let span = &self.index.sentences[at as usize].span;
            let (start, end) = (span.start as usize, span.end as usize);
            let (from, to) = (anchor.range.start.max(start), anchor.range.end.min(end));
            (from < to).then(|| (at, from - start..to - start))
        };
        self.index.of_passage(anchor.passage).filter_map(piece).collect()
    }
}

fn fold(character: char) -> char {
    character.to_lowercase().next().unwrap_or(character)
}

fn folded(text: &str) -> impl DoubleEndedIterator<Item = char> {
    text.chars().filter(|it| it.is_alphanumeric()).map(fold)
}

fn letters(text: &str) -> String {
    folded(text).collect()
}

/// The runs of digits, by which 1.25 is not 12.5.
fn figures(text: &str) -> impl Iterator<Item = &str> {
    text.split(|it: char| !it.is_ascii_digit()).filter(|it| !it.is_empty())
}

/// Whether the range cuts no word or figure.
fn is_whole(body: &str, range: &Range<usize>) -> bool {
    let cuts = |at: usize| match body.as_bytes().split_at(at) {
        ([.., b'0'..=b'9', b'.' | b','], [b'0'..=b'9', ..])
        | ([.., b'0'..=b'9'], [b'.' | b',', b'0'..=b'9', ..]) => true,
        ([.., last], [next, ..]) => last.is_ascii_alphanumeric() && next.is_ascii_alphanumeric(),
        _ => false,
    };
    !cuts(range.start) && !cuts(range.end)
}

fn occurrences(body: &str, text: &str) -> Vec<Range<usize>> {
    let wanted = letters(text);
    if wanted.is_empty() {
        let exact = body.match_indices(text).filter(|_| !text.is_empty());
        return exact.take(MOST_OCCURRENCES).map(|(at, _)| at..at + text.len()).collect();
    }
    let plain = letters(body);
    if !plain.contains(&wanted) {
        return Vec::new();
    }
    // For each byte of `plain`, where its character starts in the body.
    let kept = body.char_indices().filter(|(_, it)| it.is_alphanumeric());
    let starts: Vec<_> =
        kept.flat_map(|(at, it)| std::iter::repeat_n(at, fold(it).len_utf8())).collect();
    let lead = &text[..text.find(char::is_alphanumeric).unwrap_or(0)];
    let tail = &text[text.trim_end_matches(|it: char| !it.is_alphanumeric()).len()..];
    let found = plain.match_indices(&wanted).take(MOST_OCCURRENCES).map(|(at, _)| {
        let (start, end) = (starts[at], body.ceil_char_boundary(starts[at + wanted.len() - 1] + 1));
        let start = body[..start].strip_suffix(lead).map_or(start, str::len);
        start..if body[end..].starts_with(tail) { end + tail.len() } else { end }
    });
    found.collect()
}

/// Where the lines or JSON fields of `text` stand one after another. A passage lacks the keys of
/// objects, `true`, `false` and `null`, so a field may be skipped if the event's `json` has it.
fn fields(body: &str, text: &str, json: Option<&str>) -> Option<Range<usize>> {
    let parts = text.split(['\n', ',', '{', '}', '[', ']', '→']).map(str::trim);
    let parts = parts.filter(|it| !it.ends_with(':') && it.contains(char::is_alphanumeric));
    let mut places = Vec::new();
    for part in parts {
        match occurrences(body, part) {
            all if !all.is_empty() => places.push(all),
            _ if json.is_some_and(|json| !occurrences(json, part).is_empty()) => {}
            _ => return None,
        }
    }
    let (firsts, others) = places.split_first()?;
    let follow = |first: &Range<usize>| {
        let (mut end, mut count) = (first.end, 0);
        for all in others {
            let next = all.iter().find(|it| it.start >= end);
            if let Some(next) = next.filter(|it| body[end..it.start].matches('\n').count() <= 1) {
                (end, count) = (next.end, count + 1);
            }
        }
        (count, first.start..end)
    };
    let (count, range) = firsts.iter().rev().map(follow).max_by_key(|it| it.0)?;
    let is_most = folded(&body[range.clone()]).count() * 2 >= folded(text).count();
    (if json.is_some() { is_most } else { count == others.len() }).then_some(range)
}
