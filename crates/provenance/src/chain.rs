//! The whole history of one claim: who wrote it, who was shown it, and who used it.

use serde::Serialize;
use ts_rs::TS;

use crate::index::At;
use crate::judgement::{Found, Judgement};
use crate::links::{Carriers, Link, LinkBasis, LinkRole, Survival};
use crate::phrases::{Wording, unlabelled};
use crate::spread::{MOST_LINKS, Spread};
use crate::words::Key;
use crate::{
    Candidate, Claim, ClaimKind, Excerpt, Given, Hop, Place, Provenance, Quote, Rewording, Subject,
    Verdict,
};

#[derive(Clone, Debug, PartialEq, Serialize, TS)]
pub struct Chain {
    #[serde(flatten)]
    pub claim: Claim,
    /// What its first writer had been given. Absent where it began in a source.
    pub given: Option<Given>,
    /// Oldest first. A very long chain is cut short; `reach` counts all of it.
    pub links: Vec<Link>,
    pub compactions: Vec<Survival>,
    /// The walk back from the origin through passages that it may reword. None is confirmed.
    pub trail: Vec<Hop>,
    /// Where that walk ended, if it left the origin.
    pub likely_origin: Option<Place>,
    /// Later passages that may reword the claim. None is confirmed.
    pub retellings: Vec<Candidate>,
}

/// A rewording, found in the run.
#[derive(Debug)]
pub(crate) struct LocatedRewording {
    ends: [At; 2],
    /// Each sentence that has either wording, with the keys to mark in it.
    sentences: Vec<(At, Vec<Key>)>,
    basis: LinkBasis,
}

impl Provenance<'_> {
    /// Takes these rewordings as known. One whose words are no longer in the run is left out.
    pub fn with_rewordings<'r>(mut self, known: impl IntoIterator<Item = &'r Rewording>) -> Self {
        self.rewordings = known.into_iter().filter_map(|it| self.locate_rewording(it)).collect();
        self
    }

    fn locate_rewording(&self, rewording: &Rewording) -> Option<LocatedRewording> {
        let locate = |it: &Excerpt| self.find_in(self.position_of(&it.event)?, &it.text);
        let ends = [locate(&rewording.earlier)?, locate(&rewording.later)?];
        let mut sentences = Vec::new();
        for (at, span) in &ends {
            let wording = Wording::of(&self.terms(unlabelled(&self.text(*at)[span.clone()])));
            let same = [*at].into_iter().chain(self.matching(&wording)).take(MOST_LINKS);
            sentences.extend(same.map(|at| (at, wording.keys.clone())));
        }
        let basis =
            if rewording.judge.is_some() { LinkBasis::Judged } else { LinkBasis::Confirmed };
        Some(LocatedRewording { ends: ends.map(|(at, _)| at), sentences, basis })
    }

    /// The chain of `subject`, or `None` if the run does not have it.
    pub fn chain(&self, subject: &Subject) -> Option<Chain> {
        let mut found = self.resolve(subject)?;
        let carriers = self.join_rewordings(&mut found);
        let origin = found.judgement.origin;
        let mut spread = Spread::new(self, &found, &carriers);
        spread.follow();
        let mut claim = Claim { origin: spread.quoted(origin), ..self.claim(&found, 0) };
        if let (Subject::Selection(selection), ClaimKind::Text) = (subject, claim.kind) {
            claim.text = selection.text.trim().into();
            if found.mention.span.is_empty() {
                claim.origin.quote = Quote { text: claim.text.clone(), ..Quote::default() };
                spread.links = spread
                    .links
                    .into_iter()
                    .filter(|it| it.role == LinkRole::Origin)
                    .map(|it| Link { place: claim.origin.clone(), from: None, ..it })
                    .collect();
            }
        }
        let uses = spread.links.iter().filter(|link| link.role == LinkRole::Use);
        claim.uses = uses.map(|link| link.place.clone()).collect();
        claim.reach.uses = claim.reach.uses.max(claim.uses.len());
        let is_reworded = carriers.get(&origin).is_some_and(|it| it.0.is_some());
        let focus = if is_reworded { &[] } else { found.keys() };
        // A sum or a report of work is no rewording, and an exact source leaves nothing to guess.
        let is_retold = !found.mention.span.is_empty()
            && claim.kind != ClaimKind::Action
            && claim.verdict != Verdict::Computed;
        let (trail, likely_origin) =
            if is_retold { self.walk_back(origin, focus) } else { Default::default() };
        let is_written = self.passage(origin).part.is_written();
        Some(Chain {
            claim,
            given: is_written.then(|| self.given(self.passage_number(origin))),
            retellings: self.retellings(origin, focus, &spread.silent),
            links: spread.links,
            compactions: spread.compactions,
            trail,
            likely_origin: likely_origin.map(|at| self.place(at, &[])),
        })
    }

    /// Adds the wordings that known rewordings lead to, in either direction.
    pub(crate) fn join_rewordings(&self, found: &mut Found) -> Carriers {
        let mut carriers: Carriers =
            found.sentences.iter().map(|&at| (at, (None, LinkBasis::Matched))).collect();
        let mut open: Vec<_> = self.rewordings.iter().collect();
        let touches = |carriers: &Carriers, rewording: &LocatedRewording| {
            rewording.ends.iter().any(|at| carriers.contains_key(at))
        };
        while let Some(next) = open.iter().position(|rewording| touches(&carriers, rewording)) {
            let rewording = open.swap_remove(next);
            for (at, keys) in &rewording.sentences {
                carriers.entry(*at).or_insert_with(|| (Some(keys.clone()), LinkBasis::Matched));
            }
            let later = self.passage(rewording.ends[1]).index;
            let in_event = carriers.iter_mut().filter(|(at, _)| self.passage(**at).index == later);
            in_event.for_each(|(_, carrier)| carrier.1 = rewording.basis);
        }
        found.sentences = carriers.keys().copied().collect();
        if let Some(&first) = found.sentences.first().filter(|&&it| it < found.judgement.origin) {
            let root =
                if self.is_source(first) { self.grounded(first) } else { self.unsourced(first) };
            let is_judged = carriers.values().any(|it| it.1 == LinkBasis::Judged);
            let by = if is_judged {
                "In a model's opinion it rewords"
            } else {
                "It is confirmed to reword"
            };
            let reason =
                format!("{by} an earlier passage. {}", root.reason.replacen("It ", "That ", 1));
            found.judgement = Judgement { reason, wording: found.judgement.wording.take(), ..root };
        }
        carriers
    }
}
