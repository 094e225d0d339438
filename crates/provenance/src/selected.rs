//! Judges the words at one place in a run, and no others.

use std::ops::Range;

use crate::index::At;
use crate::judgement::{Found, Judgement};
use crate::mentions::Mention;
use crate::numbers::Unit;
use crate::phrases::{Wording, unlabelled};
use crate::polarity::is_negated_at;
use crate::scan::{Atom, Shape};
use crate::selection::Anchor;
use crate::times::times;
use crate::words::{Key, spelling_key};
use crate::{ClaimKind, EventPart, Provenance, Verdict};

const MOST_PIECES: usize = 40;
const MOST_COMPARED: usize = 200;
/// How many lines on each side of a value may say what it is of.
const NEIGHBOURS: At = 8;
/// The share of the words, by weight, that a source needs in order to ground a retelling.
const RETOLD: f64 = 0.6;

/// Among the terms of asked words, a time of day is the only alias.
fn is_time(term: &Atom) -> bool {
    term.shape == Shape::Alias
}

fn is_exact(term: &Atom) -> bool {
    term.shape.is_value() || is_time(term)
}

pub(crate) fn wording_of(terms: &[Atom]) -> Wording {
    let mut wording = Wording::of(terms);
    let lacking = |it: &&Atom| is_time(it) && !wording.required.contains(&it.key);
    let times: Vec<_> = terms.iter().filter(lacking).map(|it| it.key).collect();
    wording.required.extend(times);
    wording
}

pub(crate) fn kind_of(shape: Shape) -> ClaimKind {
    match shape {
        Shape::Number(_, unit) if unit != Unit::Bare => ClaimKind::Amount,
        Shape::Date(_) => ClaimKind::Date,
        Shape::Path => ClaimKind::Path,
        Shape::Url => ClaimKind::Url,
        _ => ClaimKind::Id,
    }
}

fn overlap(a: &Range<usize>, b: &Range<usize>) -> usize {
    a.end.min(b.end).saturating_sub(a.start.max(b.start))
}

impl Provenance<'_> {
    /// The terms of words that a reviewer asks about, with their times of day.
    pub(crate) fn asked_terms(&self, text: &str) -> Vec<Atom> {
        let mut terms = self.terms(text);
        for time in times(text) {
            terms.retain(|term| overlap(&term.span, &time.span) == 0 && term.key != time.key());
            terms.push(Atom { shape: Shape::Alias, key: time.key(), span: time.span });
        }
        terms
    }

    pub(crate) fn resolve_at(&self, anchor: &Anchor, listed: &[Found]) -> Option<Found> {
        if self.passages[anchor.passage].part.is_source() {
            return self.resolve_given(anchor, listed);
        }
        let pieces = self.pieces(anchor);
        let says_something = |(at, span): &(At, Range<usize>)| {
            !self.asked_terms(&self.text(*at)[span.clone()]).is_empty()
        };
        let has_terms = pieces.iter().any(says_something);
        let judged = pieces.into_iter().filter(|it| !has_terms || says_something(it));
        let found =
            judged.take(MOST_PIECES).map(|(at, span)| self.resolve_written(at, span, listed));
        found.min_by_key(|it| it.judgement.verdict.concern())
    }

    /// A source's words are its own, unless it repeats them to the letter.
    fn resolve_given(&self, anchor: &Anchor, listed: &[Found]) -> Option<Found> {
        let text = &self.body(anchor.passage)[anchor.range.clone()];
        let terms = self.asked_terms(text);
        let pieces = self.pieces(anchor);
        let (at, span) = pieces.first().cloned()?;
        let is_handed_back = |found: &&Found| {
            found.judgement.verdict.lacks_support()
                && !found.keys().is_empty()
                && found.keys().iter().all(|key| terms.iter().any(|term| term.key == *key))
                && pieces.iter().any(|(at, _)| found.sentences.contains(at))
        };
        if let Some(found) = listed.iter().find(is_handed_back) {
            return Some(found.clone());
        }
        if let [term] = terms.as_slice()
            && term.shape.is_value()
            && !matches!(term.shape, Shape::Number(_, Unit::Bare))
            && self.index.has(term.key, at)
        {
            return Some(self.resolve_written(at, span, listed));
        }
        // A few common words come about twice by chance.
        let is_distinctive = terms.len() >= 3 || terms.iter().any(is_exact) && terms.len() == 2;
        // A record that has the fields which it was searched by is still the tool's.
        let is_prose = text.lines().any(|line| self.terms(unlabelled(line)).len() >= 3);
        let earlier = (0..anchor.passage).filter(|&it| match self.passages[it].part {
            EventPart::Prompt => false,
            EventPart::ToolCall | EventPart::ToolRequest => is_prose,
            _ => true,
        });
        match is_distinctive.then(|| self.first_verbatim(text, earlier)).flatten() {
            Some(first) if !self.passages[first.passage].part.is_source() => {
                self.resolve_at(&first, listed)
            }
            Some(first) => {
                let (origin, span) = self.pieces(&first).into_iter().next()?;
                Some(self.with_uses(origin, span, &terms, self.grounded(origin)))
            }
            None => {
                let first = self.agents_first_use(at, &terms);
                let judgement = first.map_or_else(|| self.grounded(at), |it| self.unsourced(it));
                Some(self.with_uses(at, span, &terms, judgement))
            }
        }
    }

    /// Where an agent brought in a name or a time that a source only hands back.
    fn agents_first_use(&self, at: At, terms: &[Atom]) -> Option<At> {
        let [term] = terms else { return None };
        let first = *self.index.before(term.key, at).first()?;
        let is_word = term.shape == Shape::Word || is_time(term);
        (is_word && !self.is_source(first) && self.told(term.key, at + 1).is_none())
            .then_some(first)
    }

    fn resolve_written(&self, at: At, span: Range<usize>, listed: &[Found]) -> Found {
        let range = self.widened(at, &span);
        let sentence = self.text(at);
        let is_field = matches!(
            self.passage(at).part,
            EventPart::ToolCall | EventPart::ToolRequest | EventPart::StateWrite
        );
        // The name of an argument is the tool's word.
        let label = if is_field { sentence.len() - unlabelled(sentence).len() } else { 0 };
        let range = if label < range.end { range.start.max(label)..range.end } else { range };
        let text = &sentence[range.clone()];
        let terms = self.asked_terms(text);
        let here = listed.iter().filter(|it| it.sentences.contains(&at));
        let is_asked = |found: &&Found| {
            let is_first = found.mention.at == at;
            let stated =
                if is_first { found.mention.span.clone() } else { self.span_of(at, found.keys()) };
            if found.mention.kind == ClaimKind::Action {
                return overlap(&stated, &range) > 0 && crate::reports::is_claimed_in(text);
            }
            let is_in_it = |term: &Atom| {
                overlap(&stated, &(range.start + term.span.start..range.start + term.span.end)) > 0
            };
            overlap(&stated, &range) * 3 >= stated.len() * 2
                && (found.judgement.verdict.lacks_support() || terms.iter().all(is_in_it))
        };
        let asked = here.clone().filter(is_asked).min_by_key(|it| it.judgement.verdict.concern());
        if let Some(found) = asked {
            return found.clone();
        }
        if let [term] = terms.as_slice()
            && term.shape.is_value()
        {
            let (kind, shape) = (kind_of(term.shape), term.shape);
            let value = Mention { kind, shape, keys: vec![term.key], at, span };
            let judgement = self.judge_value(&value).unwrap_or_else(|| self.unsourced(at));
            return self.spread(&value, judgement);
        }
        if terms.is_empty() {
            let own = self.passage_number(at);
            let first = self.first_verbatim(text, 0..own);
            let first = first.and_then(|it| self.pieces(&it).into_iter().next());
            let (at, span) = first.unwrap_or((at, span));
            return self.as_written(at, span);
        }
        let is_negated = is_negated_at(sentence, &range);
        let first = self.first_to_say(at, &terms, is_negated);
        let settled: Vec<Key> = here
            .filter(|it| !it.judgement.verdict.lacks_support())
            .flat_map(|it| it.keys().iter().copied())
            .collect();
        let judgement = match self.is_source(first) {
            true => self.grounded(first),
            false => self.judge_retelling(text, &terms, first, &settled, is_negated),
        };
        self.with_uses(at, span, &terms, judgement)
    }

    fn with_uses(&self, at: At, span: Range<usize>, terms: &[Atom], judgement: Judgement) -> Found {
        let wording = wording_of(terms);
        let keys = match terms {
            [] => vec![spelling_key(&self.text(at)[span.clone()])],
            _ => wording.keys.clone(),
        };
        let mention = Mention { kind: ClaimKind::Text, shape: Shape::Word, keys, at, span };
        let wording = Some(wording).filter(|it| !it.keys.is_empty());
        self.spread(&mention, Judgement { wording, ..judgement })
    }

    /// The span with the rest of any word that it cuts, and the unit or "PM" of its figures.
    fn widened(&self, at: At, span: &Range<usize>) -> Range<usize> {
        let text = self.text(at);
        let is_letter = |it: char| it.is_ascii_alphanumeric();
        let mut range = span.clone();
        if text[span.start..].starts_with(is_letter) {
            range.start = text[..span.start].trim_end_matches(is_letter).len();
        }
        if text[..span.end].ends_with(is_letter) {
            range.end = text.len() - text[span.end..].trim_start_matches(is_letter).len();
        }
        let numbers = self.atoms(at).into_iter().filter(|it| matches!(it.shape, Shape::Number(..)));
        for whole in numbers.map(|it| it.span).chain(times(text).map(|it| it.span)) {
            let mut digits = text[whole.clone()].match_indices(|it: char| it.is_ascii_digit());
            if overlap(&whole, &range) > 0
                && digits.all(|(digit, _)| range.contains(&(whole.start + digit)))
            {
                range = range.start.min(whole.start)..range.end.max(whole.end);
            }
        }
        range
    }

    /// The first sentence that says what the terms of `at` do. A source must have them all.
    fn first_to_say(&self, at: At, terms: &[Atom], is_negated: bool) -> At {
        let wording = wording_of(terms);
        let says_it = |&other: &At| {
            let has_all = terms.iter().all(|term| self.has_term(term, other, at));
            let agrees = terms.len() < 2
                || is_negated_at(self.text(other), &self.span_of(other, &wording.keys))
                    == is_negated;
            agrees && (has_all || !self.is_source(other))
        };
        let earlier = self.matching(&wording).into_iter().take_while(|&it| it < at);
        earlier.take(MOST_COMPARED).find(says_it).unwrap_or(at)
    }

    /// Whether `other` has a term of the sentence `at` in the same sense.
    fn has_term(&self, term: &Atom, other: At, at: At) -> bool {
        let (kind, shape) = (kind_of(term.shape), term.shape);
        let mention = Mention { kind, shape, keys: vec![term.key], at, span: 0..0 };
        self.index.has(term.key, other) && self.says_the_same(&mention, other)
    }

    /// Judges words that an agent wrote first. `settled` are the keys of its listed claims that stand.
    fn judge_retelling(
        &self,
        text: &str,
        terms: &[Atom],
        first: At,
        settled: &[Key],
        is_negated: bool,
    ) -> Judgement {
        let keys: Vec<_> = terms.iter().map(|it| it.key).collect();
        let mut best: Option<(At, f64)> = None;
        for value in terms.iter().filter(|it| is_exact(it)) {
            let earlier = self.index.before(value.key, first);
            let is_given = earlier.first().is_some_and(|&it| self.is_source(it))
                || self.told(value.key, first).is_some();
            let sources =
                earlier.iter().rev().copied().filter(|&it| is_given && self.is_source(it));
            let same = sources.take(MOST_COMPARED).filter(|&it| self.has_term(value, it, first));
            let scored = same.map(|it| (it, self.share_around(terms, it)));
            match scored.max_by(|a, b| a.1.total_cmp(&b.1)) {
                Some(found) if best.is_none_or(|it| it.1 < found.1) => best = Some(found),
                None if !settled.contains(&value.key) => {
                    let mut judgement = self.unsourced(first);
                    let lacking = &text[value.span.clone()];
                    judgement.reason = format!("It turns on \"{lacking}\". {}", judgement.reason);
                    return judgement;
                }
                _ => {}
            }
        }
        let (source, share) = match best {
            Some(best) => best,
            None => {
                let judgement = self.judge_phrase(text, terms, first);
                let source = judgement.evidence.unwrap_or(judgement.origin);
                if judgement.verdict != Verdict::Grounded {
                    return Judgement { origin: first, ..judgement };
                }
                (source, self.share_around(terms, source))
            }
        };
        let part = self.passage(source).part.describe();
        let agrees = is_negated_at(self.text(source), &self.span_of(source, &keys)) == is_negated;
        let (verdict, reason) = match (share >= RETOLD, agrees) {
            (true, true) => (Verdict::Grounded, format!("It retells {part}.")),
            (true, false) => (Verdict::Doubtful, format!("It differs from {part} by a negation.")),
            (false, _) => (Verdict::Doubtful, format!("Only some of it is in {part}.")),
        };
        Judgement {
            evidence_keys: keys,
            ..Judgement::new(verdict, first, reason).against(Some(source))
        }
    }

    /// The share of the terms that a source has in the sentence `at` and the lines around it, or 0
    /// if a value is not among them. A line with another value speaks of that one.
    fn share_around(&self, terms: &[Atom], at: At) -> f64 {
        let all = self.index.of_passage(self.passage_number(at));
        let values = || terms.iter().filter(|it| is_exact(it));
        let is_rival = |line: At| {
            let is_like = |other: &Atom| {
                let same = |it: &Atom| {
                    std::mem::discriminant(&it.shape) == std::mem::discriminant(&other.shape)
                };
                values().any(same)
            };
            !values().any(|it| self.index.has(it.key, line))
                && self.asked_terms(self.text(line)).iter().any(is_like)
        };
        let reach = if values().next().is_some() { NEIGHBOURS } else { 1 };
        let around = at.saturating_sub(reach).max(all.start)..(at + reach + 1).min(all.end);
        let lines: Vec<_> = around.clone().filter(|&line| !is_rival(line)).collect();
        let is_in = |key: Key, line: &At| self.likeness(key, *line) > 0.0;
        let has = |key: Key| lines.iter().any(|line| is_in(key, line));
        let is_anothers = |key: Key| !has(key) && around.clone().any(|line| is_in(key, &line));
        if values().any(|it| !has(it.key)) || terms.iter().any(|it| is_anothers(it.key)) {
            return 0.0;
        }
        let keys: Vec<_> = terms.iter().map(|it| it.key).collect();
        self.coverage(&keys, |key| f64::from(u8::from(has(key))))
    }
}
