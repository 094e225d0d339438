//! Offers the passages that a sentence may be a rewording of. These are guesses until a reviewer
//! or a model confirms them.

use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::given::Input;
use crate::index::At;
use crate::mentions::states_requirement;
use crate::phrases::unlabelled;
use crate::scan::{Atom, Shape};
use crate::words::Key;
use crate::{EventPart, Place, Provenance};

const MOST_CANDIDATES: usize = 5;
const MOST_HOPS: usize = 8;
/// How many sentences of the inputs are weighed, newest first, and how many of the writer's own.
const MOST_SENTENCES: usize = 3000;
const MOST_SIBLINGS: usize = 40;
/// The score from which the best candidate is followed further back.
const FOLLOWED: f64 = 0.3;

/// Says that one passage retells another.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, TS)]
pub struct Rewording {
    pub earlier: Excerpt,
    pub later: Excerpt,
    /// The model whose opinion this is. Without one, it is the reviewer's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub judge: Option<String>,
}

/// Some words of an event.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, TS)]
#[ts(rename = "EventExcerpt")]
pub struct Excerpt {
    pub event: String,
    pub text: String,
}

impl From<&Place> for Excerpt {
    fn from(place: &Place) -> Self {
        Self { event: place.event.clone(), text: place.quote.text.clone() }
    }
}

/// One step back: a passage, and what its writer was given that it may retell.
#[derive(Clone, Debug, PartialEq, Serialize, TS)]
#[ts(rename = "RewordingHop")]
pub struct Hop {
    pub passage: Place,
    /// The likeliest first.
    pub candidates: Vec<Candidate>,
    /// Whether the first candidate is likely enough that the walk went on from it.
    pub followed: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, TS)]
#[ts(rename = "RewordingCandidate")]
pub struct Candidate {
    /// Where the passage first appeared.
    pub place: Place,
    /// How it reached the writer, if that was second-hand, as through a file.
    pub via: Option<Place>,
    /// From 0 to 1. It orders candidates, and is not a probability.
    pub score: f64,
    pub reasons: Vec<String>,
}

struct Weighed {
    at: At,
    score: f64,
    /// How much of the sentence it accounts for.
    likeness: f64,
    is_left_over: bool,
    reasons: Vec<&'static str>,
}

impl Provenance<'_> {
    /// Walks back from a sentence, in which `focus` are the words asked about. Also gives the
    /// sentence at which the walk ended, if it moved.
    pub(crate) fn walk_back(&self, start: At, focus: &[Key]) -> (Vec<Hop>, Option<At>) {
        let (mut hops, mut at, mut focus) = (Vec::new(), start, focus.to_vec());
        while hops.len() < MOST_HOPS && self.passage(at).part.is_written() {
            let weighed = self.weigh_inputs(at, &focus);
            let next = weighed.first().filter(|best| self.is_convincing(at, best));
            let next = next.map(|best| self.first_occurrence(best.at));
            hops.push(Hop {
                passage: self.place(at, &focus),
                candidates: weighed.iter().map(|it| self.candidate(it)).collect(),
                followed: next.is_some(),
            });
            let Some(next) = next else { break };
            focus = self.counterparts(&focus, next);
            at = next;
        }
        (hops, (at != start).then_some(at))
    }

    /// The keys that stand in `at` for those of the focus, if all of them have one.
    fn counterparts(&self, focus: &[Key], at: At) -> Vec<Key> {
        let is_like = |key: &Key| {
            focus.iter().any(|it| it == key || crate::concepts::related(*it).contains(key))
        };
        let keys: Vec<_> =
            self.terms(self.text(at)).iter().map(|it| it.key).filter(is_like).collect();
        if keys.len() >= focus.len().min(2) { keys } else { Vec::new() }
    }

    /// Nearly any invention shares a word with the task. To end at a source takes more: the
    /// sentence must add no name or figure of its own, and be mostly accounted for.
    fn is_convincing(&self, at: At, best: &Weighed) -> bool {
        let text = self.text(at);
        let is_specific = |term: &Atom| {
            let word = &text[term.span.clone()];
            let is_name = term.shape == Shape::Word && word.chars().skip(1).any(char::is_uppercase);
            (is_name || term.shape.is_value() || crate::concepts::is_instance(term.key))
                && self.told(term.key, at).is_none()
        };
        let adds_specifics = self
            .terms(text)
            .iter()
            .any(|it| is_specific(it) && self.likeness(it.key, best.at) == 0.0);
        let ends_at_source = self.is_source(self.first_occurrence(best.at));
        best.score >= FOLLOWED
            && if ends_at_source {
                !adds_specifics && (best.likeness >= 0.55 || best.is_left_over)
            } else {
                best.likeness >= 0.2 || best.is_left_over
            }
    }

    fn weigh_inputs(&self, at: At, focus: &[Key]) -> Vec<Weighed> {
        let passage = self.passage_number(at);
        let keys = self.keys_of(at);
        let siblings: Vec<_> =
            self.index.of_passage(passage).filter(|&it| it != at).take(MOST_SIBLINGS).collect();
        let is_requirement = states_requirement(self.text(at));
        let (mut weighed, mut budget) = (Vec::new(), MOST_SENTENCES);
        for input in self.inputs(passage).iter().rev() {
            let sentences: Vec<_> =
                self.index.of_passage(input.passage).take(budget.max(20)).collect();
            budget = budget.saturating_sub(sentences.len());
            // A sentence that another of the writer's retells better is spoken for.
            let weigh = |&candidate: &At| {
                let its = self.keys_of(candidate);
                let retold = |by: At| self.coverage(&its, |key| self.likeness(key, by));
                let shared = |by: At| its.iter().filter(|&&key| self.index.has(key, by)).count();
                let takes =
                    |&by: &At| retold(by) > retold(at) && (retold(by) >= 0.4 || shared(by) >= 2);
                (candidate, its.len(), retold(at), siblings.iter().any(takes))
            };
            let all: Vec<_> =
                sentences.iter().map(weigh).filter(|it| it.1 >= 2 || it.2 > 0.0).collect();
            let taken = all.iter().filter(|it| it.3).count();
            let is_sole =
                taken + 1 == all.len() && (taken > 0 || siblings.is_empty() && input.is_fresh);
            for &(candidate, _, retold, is_taken) in &all {
                let has = |key| self.likeness(key, candidate);
                let whole =
                    self.coverage(&keys, has).max(retold.min(2.0 * self.coverage(&keys, has)));
                let likeness = if focus.is_empty() {
                    whole
                } else {
                    0.7 * self.coverage(focus, has) + 0.3 * whole
                };
                let mut it = Weighed {
                    at: candidate,
                    score: 0.0,
                    likeness,
                    is_left_over: false,
                    reasons: Vec::new(),
                };
                let shares_words = keys.iter().any(|&key| self.index.has(key, candidate));
                it.add(
                    0.6 * likeness,
                    if shares_words { "shares words" } else { "has words of like meaning" },
                );
                if is_requirement && states_requirement(self.text(candidate)) {
                    it.add(0.08, "also states a requirement");
                }
                self.weigh_standing(&mut it, input, is_sole && !is_taken, taken > 0);
                it.score *= if is_taken { 0.4 } else { 1.0 };
                weighed.push(it);
            }
        }
        weighed.retain(|it| it.score > 0.0);
        weighed.sort_by(|a, b| b.score.total_cmp(&a.score).then(b.at.cmp(&a.at)));
        let mut seen = Vec::new();
        let is_new = |it: &Weighed| {
            let first = self.first_occurrence(it.at);
            !seen.contains(&first) && {
                seen.push(first);
                true
            }
        };
        weighed.into_iter().take(8 * MOST_CANDIDATES).filter(is_new).take(MOST_CANDIDATES).collect()
    }

    fn weigh_standing(&self, it: &mut Weighed, input: &Input, is_sole: bool, rest_is_retold: bool) {
        let part = self.passages[input.passage].part;
        if input.is_declared {
            it.add(0.3, "is a declared source");
        }
        if input.is_fresh && part != EventPart::Prompt {
            it.add(0.1, "was new to the writer");
        }
        if is_sole && rest_is_retold {
            it.add(0.25, "is the one point of its passage that is not retold otherwise");
        } else if is_sole
            && part != EventPart::Prompt
            && !self.is_source(self.first_occurrence(it.at))
        {
            it.add(0.2, "is all that its writer passed on");
        }
        it.is_left_over = input.is_declared || it.score - 0.6 * it.likeness >= 0.25;
    }

    fn keys_of(&self, at: At) -> Vec<Key> {
        self.terms(unlabelled(self.text(at))).iter().map(|term| term.key).collect()
    }

    fn candidate(&self, weighed: &Weighed) -> Candidate {
        let first = self.first_occurrence(weighed.at);
        Candidate {
            place: self.place(first, &[]),
            via: (first != weighed.at).then(|| self.place(weighed.at, &[])),
            score: (weighed.score.min(1.0) * 100.0).round() / 100.0,
            reasons: weighed.reasons.iter().map(|reason| reason.to_string()).collect(),
        }
    }

    /// Among what was written by those who had `carriers`, the sentences that may retell `at`.
    pub(crate) fn retellings(&self, at: At, focus: &[Key], writings: &[usize]) -> Vec<Candidate> {
        let keys = if focus.is_empty() { self.keys_of(at) } else { focus.to_vec() };
        let sentences =
            writings.iter().flat_map(|&it| self.index.of_passage(it)).take(MOST_SENTENCES);
        let weigh = |later: At| {
            let likeness = self.coverage(&keys, |key| self.likeness(key, later));
            let reasons =
                vec!["has words of like meaning, and its writer had been given the claim"];
            Weighed {
                at: later,
                score: 0.6 * likeness + 0.1,
                likeness,
                is_left_over: false,
                reasons,
            }
        };
        let mut weighed: Vec<_> = sentences.map(weigh).filter(|it| it.likeness >= 0.55).collect();
        weighed.sort_by(|a, b| b.score.total_cmp(&a.score));
        let is_first = |it: &&Weighed| self.first_occurrence(it.at) == it.at;
        weighed
            .iter()
            .take(40)
            .filter(is_first)
            .take(MOST_CANDIDATES)
            .map(|it| self.candidate(it))
            .collect()
    }
}

impl Weighed {
    fn add(&mut self, score: f64, reason: &'static str) {
        if score > 0.0 {
            self.score += score;
            self.reasons.push(reason);
        }
    }
}
