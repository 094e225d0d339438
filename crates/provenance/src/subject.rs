//! Turns what a reviewer asks about into a claim.

use loopscope_trace::json;

use crate::index::At;
use crate::judgement::Found;
use crate::mentions::Mention;
use crate::phrases::Wording;
use crate::scan::{Atom, Shape};
use crate::selected::{kind_of, wording_of};
use crate::text::Text;
use crate::words::spelling_key;
use crate::{ClaimKind, Place, Provenance, Selection, Verdict};

const MOST_SIMILAR: usize = 5;

/// What to trace.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Subject {
    /// Any words, however they are spelled.
    Text(String),
    /// Words at one place in an event.
    Selection(Selection),
    /// The latest value of a state key.
    Key(String),
    /// A listed claim, by its id.
    Claim(String),
}

impl Provenance<'_> {
    /// Passages that have some of the words of a text that is nowhere in the run.
    pub fn similar(&self, text: &str) -> Vec<Place> {
        let keys: Vec<_> = self.terms(text).iter().map(|term| term.key).collect();
        let forms =
            keys.iter().flat_map(|key| [std::slice::from_ref(key), crate::concepts::related(*key)]);
        let mut sentences: Vec<At> = forms
            .flatten()
            .flat_map(|&key| self.index.with(key).iter().take(200))
            .copied()
            .collect();
        sentences.sort_unstable();
        sentences.dedup();
        let share = |at: At| self.coverage(&keys, |key| self.likeness(key, at));
        let mut scored: Vec<_> = sentences.into_iter().map(|at| (at, share(at))).collect();
        scored.sort_by(|a, b| b.1.total_cmp(&a.1));
        let firsts = scored.into_iter().take(50).filter(|&(at, _)| self.first_occurrence(at) == at);
        firsts.take(MOST_SIMILAR).map(|(at, _)| self.place(at, &[])).collect()
    }

    pub(crate) fn resolve(&self, subject: &Subject) -> Option<Found> {
        let listed = self.found();
        match subject {
            Subject::Claim(id) => listed.iter().find(|it| self.claim_id(it) == *id).cloned(),
            Subject::Text(text) => self.resolve_typed(text, listed),
            Subject::Selection(it) => {
                let found = self.anchor(it).and_then(|anchor| self.resolve_at(&anchor, listed));
                found.or_else(|| self.resolve_label(it))
            }
            Subject::Key(key) => self.resolve_key(key, listed),
        }
    }

    /// Words without a place are taken where they first stand, unless they name a listed claim.
    fn resolve_typed(&self, text: &str, listed: &[Found]) -> Option<Found> {
        let found = self.resolve_text(text, listed);
        let is_listed = |found: &Found| {
            let id = found.mention.identity();
            listed.iter().any(|it| it.mention.at == found.mention.at && it.mention.identity() == id)
        };
        if found.as_ref().is_some_and(is_listed) {
            return found;
        }
        let anchor = self.first_verbatim(text.trim(), 0..self.passages.len());
        let anchor = anchor.or_else(|| self.first_fields(text));
        anchor.and_then(|it| self.resolve_at(&it, listed)).or(found)
    }

    fn resolve_text(&self, text: &str, listed: &[Found]) -> Option<Found> {
        let whole = Text::of_str(text);
        let mut sentences = Vec::new();
        whole.for_each_sentence(true, |span, _| sentences.push(&whole.body[span]));
        let found =
            sentences.into_iter().take(20).filter_map(|it| self.resolve_sentence(it, listed));
        found
            .min_by_key(|it| it.judgement.verdict.concern())
            .or_else(|| self.resolve_literally(text))
    }

    fn resolve_sentence(&self, text: &str, listed: &[Found]) -> Option<Found> {
        let terms = self.asked_terms(text);
        let wording = wording_of(&terms);
        let matching = self.matching(&wording);
        let spelling = spelling_key(text);
        let is_asked = |found: &&Found| {
            let stated = &self.text(found.mention.at)[found.mention.span.clone()];
            let is_action = found.mention.kind == ClaimKind::Action;
            let has_keys = !is_action && found.keys().iter().all(|key| wording.keys.contains(key));
            let agrees = |term: &Atom| match (term.shape, found.mention.shape) {
                (Shape::Date(a), Shape::Date(b)) => a.key() != b.key() || a.agrees_with(b),
                (Shape::Number(a, unit), Shape::Number(b, its)) => a != b || unit.fits(its),
                _ => true,
            };
            // A text stands or falls with a doubtful claim inside it.
            let lacks_support = found.judgement.verdict.lacks_support();
            spelling_key(stated) == spelling
                || has_keys
                    && terms.iter().all(agrees)
                    && (lacks_support || found.keys().len() == wording.keys.len())
                || is_action
                    && found.sentences.iter().any(|it| matching.contains(it))
                    && crate::reports::is_claimed_in(text)
        };
        if let Some(found) =
            listed.iter().filter(is_asked).min_by_key(|it| it.judgement.verdict.concern())
        {
            return Some(found.clone());
        }
        let &first = matching.first()?;
        let mention = self.asked(first, &wording);
        let judgement = match terms.as_slice() {
            [term] if term.shape.is_value() => {
                let kind = kind_of(term.shape);
                let value = Mention { kind, shape: term.shape, ..mention };
                let at = matching.iter().copied().find(|&at| self.says_the_same(&value, at))?;
                let value = Mention { kind, shape: term.shape, ..self.asked(at, &wording) };
                return Some(self.spread(
                    &value,
                    self.judge_value(&value).unwrap_or_else(|| self.unsourced(at)),
                ));
            }
            _ => self.judge_phrase(text, &terms, first),
        };
        // The reviewer asked about these words, not about the newest among them.
        let judgement =
            crate::judgement::Judgement { origin: first, wording: Some(wording), ..judgement };
        let computed = listed.iter().find(|it| {
            it.judgement.verdict == Verdict::Computed
                && it.judgement.origin == first
                && it.keys().iter().all(|key| mention.keys.contains(key))
        });
        Some(computed.cloned().unwrap_or_else(|| self.spread(&mention, judgement)))
    }

    /// The words as the sentence `at` has them.
    fn asked(&self, at: At, wording: &Wording) -> Mention {
        let span = self.span_of(at, &wording.keys);
        Mention { kind: ClaimKind::Text, shape: Shape::Word, keys: wording.keys.clone(), at, span }
    }

    /// For a part of a word, or words too common to be indexed.
    fn resolve_literally(&self, text: &str) -> Option<Found> {
        let needle = text.trim().to_lowercase();
        let holds =
            |&passage: &usize| self.passages[passage].text.body.to_lowercase().contains(&needle);
        let mut places =
            (0..self.passages.len()).filter(holds).filter_map(|it| self.find_in_passage(it, text));
        let (at, span) = places.next()?;
        let mut found = self.as_written(at, span);
        found.sentences.extend(places.map(|(at, _)| at));
        Some(found)
    }

    pub(crate) fn as_written(&self, at: At, span: std::ops::Range<usize>) -> Found {
        let keys = vec![spelling_key(&self.text(at)[span.clone()])];
        let mention = Mention { kind: ClaimKind::Text, shape: Shape::Word, keys, at, span };
        let judgement = if self.is_source(at) { self.grounded(at) } else { self.unsourced(at) };
        Found { mention, judgement, sentences: vec![at] }
    }

    fn resolve_key(&self, key: &str, listed: &[Found]) -> Option<Found> {
        let history = self.analysis.key_history(self.events, key);
        let write = history.iter().rev().find(|it| it.rejected.is_none() && it.value.is_some())?;
        let value = write.value.as_ref()?;
        let text = Text::flattened("", value);
        let own = self.find_in(write.index, &text.body).or_else(|| self.find_in(write.index, key));
        let own = own
            .or_else(|| self.last_sentence_of(write.index).map(|at| (at, 0..self.text(at).len())));
        // A value such as 3 or "ok" would match all over the run.
        let is_distinctive = json::display(value).chars().count() >= 4 || !text.body.is_ascii();
        let mut found = is_distinctive.then(|| self.resolve_text(&text.body, listed)).flatten();
        if let (Some(found), Some((at, _))) = (&mut found, &own)
            && let Err(position) = found.sentences.binary_search(at)
            && position > 0
        {
            found.sentences.insert(position, *at);
        }
        found.or_else(|| own.map(|(at, span)| self.as_written(at, span)))
    }
}
