//! Matches phrases, whatever the order and endings of their words, and judges requirements and
//! quotations by them.

use std::ops::Range;
use std::sync::LazyLock;

use foldhash::HashSet;
use similar::TextDiff;

use crate::index::At;
use crate::judgement::Judgement;
use crate::mentions::Mention;
use crate::scan::{self, Atom, Shape};
use crate::words::Key;
use crate::{Provenance, Verdict, concepts};

/// The share of a long phrase, by weight, that a sentence needs in order to say the same.
const SAME_PHRASE: f64 = 0.75;
const MOST_CANDIDATES: usize = 2000;

/// Words that attribute a requirement, and are no part of it.
static FRAMING: LazyLock<HashSet<Key>> = LazyLock::new(|| {
    let words = "policy spec specification task brief stakeholder according explicitly demand \
        specified insist mandate note blocking blocked content text system 系统 硬性 明确";
    scan::atoms(words).iter().map(|atom| atom.key).collect()
});

/// The words by which a phrase is known again.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Wording {
    pub keys: Vec<Key>,
    /// Those that must be there: a sentence with another figure says something else.
    pub required: Vec<Key>,
}

impl Wording {
    pub fn of(terms: &[Atom]) -> Self {
        let is_required = |it: &&Atom| terms.len() <= 3 || it.shape.is_value();
        Self {
            keys: terms.iter().map(|term| term.key).collect(),
            required: terms.iter().filter(is_required).map(|term| term.key).collect(),
        }
    }

    pub fn exact(keys: &[Key]) -> Self {
        Self { keys: keys.to_vec(), required: keys.to_vec() }
    }
}

impl Provenance<'_> {
    /// The distinct things that a text speaks of.
    pub(crate) fn terms(&self, text: &str) -> Vec<Atom> {
        let (mut terms, mut seen) = (self.terms_in_order(text), HashSet::default());
        terms.retain(|term| seen.insert(term.key));
        terms
    }

    fn terms_in_order(&self, text: &str) -> Vec<Atom> {
        let atoms = scan::atoms(text);
        let (mut terms, mut taken) = (Vec::<Atom>::new(), 0);
        let overlap = |a: &Atom, b: &Atom| {
            a.shape == Shape::Pair && b.shape == Shape::Pair && b.span.start < a.span.end
        };
        for run in atoms.chunk_by(overlap) {
            if run[0].shape == Shape::Pair {
                terms.extend(
                    self.likely_words(run).into_iter().filter(|it| it.span.start >= taken).cloned(),
                );
            } else if run[0].shape != Shape::Alias && run[0].span.start >= taken {
                let is_numeral = !text[run[0].span.clone()]
                    .starts_with(|it: char| it.is_ascii() || !it.is_alphabetic());
                taken = if is_numeral { taken } else { run[0].span.end };
                terms.push(run[0].clone());
            }
        }
        terms
    }

    /// Chinese has no spaces, so of overlapping pairs of characters these are the ones that the
    /// run uses most. A pair that straddles two words is rarer than either word.
    fn likely_words<'t>(&self, pairs: &'t [Atom]) -> Vec<&'t Atom> {
        let worth = |pair: &Atom| {
            let is_known = !concepts::related(pair.key).is_empty();
            2.0 + (1.0 + self.index.with(pair.key).len() as f64).ln()
                + f64::from(u8::from(is_known))
        };
        let mut best = vec![0.0_f64; pairs.len() + 2];
        for (at, pair) in pairs.iter().enumerate().rev() {
            best[at] = best[at + 1].max(worth(pair) + best[at + 2]);
        }
        let (mut words, mut at) = (Vec::new(), 0);
        while let Some(pair) = pairs.get(at) {
            let is_word = worth(pair) + best[at + 2] >= best[at + 1];
            words.extend(is_word.then_some(pair));
            at += 1 + usize::from(is_word);
        }
        words
    }

    /// The share of the keys, by weight, that the sentence has.
    pub(crate) fn coverage(&self, keys: &[Key], has: impl Fn(Key) -> f64) -> f64 {
        let weights = keys.iter().map(|&key| (self.index.weight(key), has(key)));
        let (found, all) = weights
            .fold((0.0, 0.0), |(found, all), (weight, has)| (found + weight * has, all + weight));
        if all > 0.0 { found / all } else { 0.0 }
    }

    /// The sentences that say what the wording does, oldest first.
    pub(crate) fn matching(&self, wording: &Wording) -> Vec<At> {
        if wording.required.len() == wording.keys.len() {
            return self.index.with_all(&wording.keys).collect();
        }
        let mut candidates: Vec<At> = self.index.with_all(&wording.required).collect();
        if wording.required.is_empty() {
            // A sentence with none of the rarest words cannot have enough of the phrase.
            let mut keys = wording.keys.clone();
            keys.sort_by_key(|&key| self.index.with(key).len());
            for &key in &keys[..keys.len() / 4 + 1] {
                let with = self.index.with(key);
                candidates.extend(&with[..self.allowance(with.len())]);
            }
            candidates.sort_unstable();
            candidates.dedup();
        }
        // Most candidates already lack too much after the two or three weightiest words.
        let weighed = |&key: &Key| (self.index.weight(key), self.index.with(key));
        let mut words: Vec<_> = wording.keys.iter().map(weighed).collect();
        words.sort_by_key(|(_, sentences)| sentences.len());
        let spare = (1.0 - SAME_PHRASE) * words.iter().map(|it| it.0).sum::<f64>() + 1e-9;
        let may_match = |at: At| {
            let lacked =
                words.iter().filter(|(_, sentences)| sentences.binary_search(&at).is_err());
            lacked
                .map(|it| it.0)
                .try_fold(spare, |left, it| (it <= left).then_some(left - it))
                .is_some()
        };
        candidates.retain(|&at| may_match(at) && self.has_share(&wording.keys, at) >= SAME_PHRASE);
        candidates
    }

    pub(crate) fn has_share(&self, keys: &[Key], at: At) -> f64 {
        self.coverage(keys, |key| f64::from(u8::from(self.index.has(key, at))))
    }

    /// A source before `end` that has the word of its own accord, and not as an agent's echo.
    pub(crate) fn told(&self, key: Key, end: At) -> Option<At> {
        self.index.before(key, end).first()?;
        let first =
            *self.first_sources.borrow_mut().entry(key).or_insert_with(|| self.first_source(key));
        first.filter(|&at| at < end)
    }

    fn first_source(&self, key: Key) -> Option<At> {
        let mut written = Vec::new();
        self.index.with(key).iter().copied().take(32).find(|&at| {
            if !self.is_source(at) {
                written.push(at);
                return false;
            }
            let compared = if self.allowance(40 * written.len().min(4)) < 40 { 1 } else { 4 };
            !written.iter().take(compared).any(|&writing| self.echoes(at, writing))
        })
    }

    /// Whether a sentence repeats most of an earlier one, or is mostly a part of it.
    fn echoes(&self, at: At, earlier: At) -> bool {
        let within = |part: At, whole: At| {
            let keys: Vec<_> = self.atoms(part).iter().map(|atom| atom.key).collect();
            let shared = keys.iter().filter(|&&key| self.index.has(key, whole)).count();
            shared * 3 >= keys.len() * 2
        };
        within(earlier, at) || within(at, earlier)
    }

    pub(crate) fn judge_requirement(&self, mention: &Mention) -> Option<Judgement> {
        let text = &self.text(mention.at)[mention.span.clone()];
        let mut terms = self.terms(text);
        terms.retain(|term| !FRAMING.contains(&term.key));
        if terms.len() < 2 {
            return None;
        }
        let wording = Wording::of(&terms);
        let first = self.matching(&wording).first().map_or(mention.at, |&at| at.min(mention.at));
        Some(self.judge_phrase(text, &terms, first))
    }

    /// Judges `text`, which has these terms and first appeared at `first`.
    pub(crate) fn judge_phrase(&self, text: &str, terms: &[Atom], first: At) -> Judgement {
        let wording = Wording::of(terms);
        if self.is_source(first) {
            return Judgement { wording: Some(wording), ..self.grounded(first) };
        }
        let is_new = |term: &&Atom| {
            let like =
                if concepts::is_instance(term.key) { &[] } else { concepts::related(term.key) };
            let mut forms = [term.key].into_iter().chain(like.iter().copied());
            !forms.any(|key| self.told(key, first).is_some())
        };
        let new: Vec<_> = terms.iter().filter(is_new).cloned().collect();
        let mut in_order = self.terms_in_order(text);
        in_order.retain(|term| wording.keys.contains(&term.key));
        let invented = new_item(text, &in_order, &new);
        let source = self.nearest_source(&wording.keys, first);
        if let (None, Some((source, _))) = (&invented, source.filter(|it| it.1 >= 0.3)) {
            let reason = format!("It retells {}.", self.passage(source).part.describe());
            let judgement = Judgement::new(Verdict::Grounded, first, reason).against(Some(source));
            return Judgement { wording: Some(wording), ..judgement };
        }
        let wording = invented.map_or(wording, |terms| Wording::of(&terms));
        let first = self.matching(&wording).first().map_or(first, |&at| at.min(first));
        let judgement =
            if self.is_source(first) { self.grounded(first) } else { self.unsourced(first) };
        Judgement { wording: Some(wording), ..judgement }
    }

    /// The source sentence before `end` that has most of the keys or their like, and its share.
    fn nearest_source(&self, keys: &[Key], end: At) -> Option<(At, f64)> {
        let forms = keys
            .iter()
            .flat_map(|key| [std::slice::from_ref(key), concepts::related(*key)])
            .flatten();
        let mut candidates: Vec<At> = Vec::new();
        for &key in forms {
            let earlier = self.index.before(key, end);
            let recent = earlier.iter().rev().take(self.allowance(earlier.len().min(40)));
            candidates
                .extend(earlier.iter().take(8).chain(recent).filter(|&&at| self.is_source(at)));
        }
        candidates.sort_unstable();
        candidates.dedup();
        candidates.truncate(
            self.allowance(candidates.len().min(MOST_CANDIDATES) * keys.len()) / keys.len().max(1)
                + 1,
        );
        let share = |at: At| {
            // A source may take two sentences to say what is retold in one.
            let beside = |key| {
                [at.saturating_sub(1), at + 1]
                    .iter()
                    .any(|&it| it < end && self.is_source(it) && self.index.has(key, it))
            };
            self.coverage(keys, |key| {
                self.likeness(key, at).max(if beside(key) { 0.6 } else { 0.0 })
            })
        };
        let mut scored: Vec<_> = candidates.into_iter().map(|at| (at, share(at))).collect();
        scored.sort_by(|a, b| b.1.total_cmp(&a.1));
        scored.into_iter().take(8).find(|&(at, _)| self.is_source(self.first_occurrence(at)))
    }

    /// 1 if the sentence has the key, less if it has a word of like meaning, else 0.
    pub(crate) fn likeness(&self, key: Key, at: At) -> f64 {
        if self.index.has(key, at) {
            return 1.0;
        }
        if concepts::related(key).iter().any(|&like| self.index.has(like, at)) { 0.8 } else { 0.0 }
    }

    /// The sentence that `at` repeats, or `at` itself.
    pub(crate) fn first_occurrence(&self, at: At) -> At {
        let terms = self.terms(unlabelled(self.text(at)));
        let same = if terms.len() < 2 { Vec::new() } else { self.matching(&Wording::of(&terms)) };
        same.first().map_or(at, |&first| first.min(at))
    }

    pub(crate) fn judge_quotation(&self, mention: &Mention) -> Option<Judgement> {
        let quoted = &self.text(mention.at)[mention.span.clone()];
        let terms = self.terms(quoted);
        if terms.len() < 2 {
            return None;
        }
        let wording = Wording::of(&terms);
        let same = self.matching(&Wording::exact(&wording.keys));
        let holds = |&at: &At| find_loosely(self.text(at), quoted).is_some();
        let first =
            same.into_iter().take(64).find(holds).map_or(mention.at, |at| at.min(mention.at));
        let judgement = match self.nearest_source(&wording.keys, first) {
            _ if self.is_source(first) => self.grounded(first),
            Some((source, _))
                if find_loosely(&self.passage(source).text.body, quoted).is_some() =>
            {
                self.grounded(source)
            }
            // With words left out, it does not claim to be exact.
            Some((source, share))
                if share >= 0.99 && (quoted.contains("...") || quoted.contains('…')) =>
            {
                self.grounded(source)
            }
            Some((source, share)) if share >= 0.4 && resembles(self.text(source), quoted) => {
                let part = self.passage(source).part.describe();
                let reason = format!("It nearly matches a passage of {part}.");
                Judgement::new(Verdict::Altered, first, reason).against(Some(source))
            }
            _ => self.unsourced(first),
        };
        Some(Judgement { wording: Some(wording), ..judgement })
    }

    /// The sentence of an event in which `text` starts, and the stretch of it that `text` covers.
    pub(crate) fn find_in(&self, index: usize, text: &str) -> Option<(At, Range<usize>)> {
        self.passages_of(index)
            .iter()
            .rev()
            .find_map(|&passage| self.find_in_passage(passage, text))
    }

    pub(crate) fn find_in_passage(&self, passage: usize, text: &str) -> Option<(At, Range<usize>)> {
        let found = find_loosely(&self.passages[passage].text.body, text)?;
        let span = |at: At| &self.index.sentences[at as usize].span;
        let at = self.index.of_passage(passage).find(|&at| span(at).end as usize > found.start)?;
        let (start, end) = (span(at).start as usize, span(at).end as usize);
        Some((at, found.start.max(start) - start..found.end.clamp(start, end) - start))
    }
}

/// The terms of the sentence, or of one item in its list, if they are mostly new.
fn new_item(text: &str, terms: &[Atom], new: &[Atom]) -> Option<Vec<Atom>> {
    let is_new = |term: &&Atom| new.iter().any(|it| it.key == term.key);
    let is_one_item = |a: &Atom, b: &Atom| {
        let between = text.get(a.span.end..b.span.start).unwrap_or_default();
        !between.contains([',', '，', '、', '和', '及', ';', ':', '：'])
            && !between.contains(" and ")
    };
    let is_invented = |item: &&[Atom]| {
        let count = item.iter().filter(is_new).count();
        item.len() >= 2
            && count * 2 >= item.len()
            && (count >= 2 || item.len() == 2 && item[0].shape == Shape::Pair || terms.len() == 2)
    };
    let item = terms.chunk_by(is_one_item).find(is_invented).or(Some(terms).filter(is_invented))?;
    let only_new: Vec<_> = item.iter().filter(is_new).cloned().collect();
    Some(if only_new.len() >= 2 || item[0].shape == Shape::Pair { only_new } else { item.to_vec() })
}

/// A label such as "content: " or a speaker's name is no part of what a sentence says.
pub(crate) fn unlabelled(text: &str) -> &str {
    let tagged = text.split_once("] ").filter(|(tag, _)| tag.starts_with('[') && tag.len() < 60);
    let named = || text.split_once(": ").filter(|(label, _)| !label.contains(' '));
    tagged.or_else(named).map_or(text, |(_, rest)| rest)
}

fn resembles(source: &str, quoted: &str) -> bool {
    let (source, quoted) = (source.to_lowercase(), quoted.to_lowercase());
    let kept = TextDiff::from_chars(&source, &quoted).ratio()
        * (source.chars().count() + quoted.chars().count()) as f32
        / 2.0;
    kept >= 0.7 * quoted.chars().count() as f32
}

/// Where `needle` stands in `text`, going by letters and digits alone, in any case.
pub(crate) fn find_loosely(text: &str, needle: &str) -> Option<Range<usize>> {
    fn letters(text: &str) -> impl Iterator<Item = (usize, char)> + Clone {
        let kept = text.char_indices().filter(|(_, it)| it.is_alphanumeric());
        kept.map(|(at, it)| (at, it.to_lowercase().next().unwrap_or(it)))
    }
    let wanted: String = letters(needle).map(|(_, it)| it).collect();
    let plain: String = letters(text).map(|(_, it)| it).collect();
    let skipped = plain[..plain.find(&wanted).filter(|_| !wanted.is_empty())?].chars().count();
    let mut found = letters(text).skip(skipped).take(wanted.chars().count());
    let start = found.clone().next()?.0;
    let last = found.by_ref().last()?.0;
    Some(start..text.ceil_char_boundary(last + 1))
}
