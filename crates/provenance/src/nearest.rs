//! The passages by which a second reader can weigh a claim.

use crate::index::At;
use crate::{Claim, Place, Provenance, Quote};

const MOST_PASSAGES: usize = 5;
/// How many of the latest sentences with each word are ranked.
const MOST_PER_WORD: usize = 100;
/// How much stands on each side of a sentence, in bytes: a field says little without its record.
const SURROUNDINGS: usize = 400;

impl Provenance<'_> {
    /// The claim's evidence, and then the earlier sources that have most of its sentence's words.
    pub fn nearest_passages(&self, claim: &Claim) -> Vec<Place> {
        let find = |place: &Place| {
            let passages = self.passages_of(place.index).iter().copied();
            let mut same_part = passages.filter(|&it| self.passages[it].part == place.part);
            same_part
                .find_map(|it| self.find_in_passage(it, &place.quote.sentence()))
                .map(|it| it.0)
        };
        let end = find(&claim.origin).or_else(|| self.last_sentence_of(claim.origin.index));
        let terms = self.asked_terms(&claim.origin.quote.sentence());
        let keys: Vec<_> = terms.iter().map(|term| term.key).collect();
        let mut sources: Vec<At> = Vec::new();
        for &key in &keys {
            let earlier = self.index.before(key, end.unwrap_or(0)).iter().rev().copied();
            sources.extend(earlier.filter(|&at| self.is_source(at)).take(MOST_PER_WORD));
        }
        sources.sort_unstable();
        sources.dedup();
        let mut ranked: Vec<_> =
            sources.into_iter().rev().map(|at| (at, self.has_share(&keys, at))).collect();
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
        let evidence = claim.evidence.iter();
        let mut places: Vec<_> = evidence
            .map(|it| find(it).map_or_else(|| it.clone(), |at| self.surrounded(at)))
            .collect();
        // A source that hands back an agent's words is no support for them.
        for (at, _) in ranked.into_iter().take(10 * MOST_PASSAGES) {
            let is_shown = places.iter().any(|it| it.quote.sentence().contains(self.text(at)));
            if places.len() < MOST_PASSAGES
                && !is_shown
                && self.is_source(self.first_occurrence(at))
            {
                places.push(self.surrounded(at));
            }
        }
        places
    }

    fn surrounded(&self, at: At) -> Place {
        let (passage, span) = (self.passage(at), &self.index.sentences[at as usize].span);
        let (body, start, end) = (&*passage.text.body, span.start as usize, span.end as usize);
        let quote = Quote {
            before: body[body.ceil_char_boundary(start.saturating_sub(SURROUNDINGS))..start].into(),
            text: body[start..end].into(),
            after: body[end..body.floor_char_boundary(end + SURROUNDINGS)].into(),
        };
        self.place_of(passage.index, passage.part, quote)
    }
}
