//! Lists a run's claims, those that matter most first.

use std::borrow::Cow;
use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::index::At;
use crate::judgement::{Doubt, Found, Judgement};
use crate::mentions::Mention;
use crate::phrases::Wording;
use crate::words::{mix, spelling_key};
use crate::{Claim, ClaimKind, EventPart, Provenance, Reach, Verdict};

/// How many uses a listed claim names. Its chain has them all.
const USES_LISTED: usize = 100;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, TS)]
pub struct ClaimList {
    /// The flagged first, then the doubtful, the unknown, the computed and the grounded; and among
    /// equals, the one with more consequences.
    pub claims: Vec<Claim>,
    /// Of all claims, those beyond the limit included.
    pub counts: VerdictCounts,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, TS)]
pub struct VerdictCounts {
    pub contradicted: usize,
    pub unsupported: usize,
    pub altered: usize,
    pub doubtful: usize,
    pub unknown: usize,
    pub computed: usize,
    pub grounded: usize,
}

impl VerdictCounts {
    pub(crate) fn add_all(&mut self, more: Self) {
        self.contradicted += more.contradicted;
        self.unsupported += more.unsupported;
        self.altered += more.altered;
        self.doubtful += more.doubtful;
        self.unknown += more.unknown;
        self.computed += more.computed;
        self.grounded += more.grounded;
    }

    pub fn add(&mut self, verdict: Verdict) {
        *match verdict {
            Verdict::Unsupported => &mut self.unsupported,
            Verdict::Altered => &mut self.altered,
            Verdict::Contradicted => &mut self.contradicted,
            Verdict::Doubtful => &mut self.doubtful,
            Verdict::Unknown => &mut self.unknown,
            Verdict::Computed => &mut self.computed,
            Verdict::Grounded => &mut self.grounded,
        } += 1;
    }
}

impl Provenance<'_> {
    /// The first `limit` of the run's checkable claims.
    pub fn claims(&self, limit: usize) -> ClaimList {
        self.claims_among(limit, |_| true)
    }

    pub(crate) fn claims_among(&self, limit: usize, wanted: impl Fn(&Found) -> bool) -> ClaimList {
        let mut counts = VerdictCounts::default();
        let mut ranked = Vec::new();
        for found in self.found().iter().filter(|found| wanted(found)) {
            let mut found = Cow::Borrowed(found);
            if found.judgement.verdict.lacks_support() && !self.rewordings.is_empty() {
                self.join_rewordings(found.to_mut());
            }
            let verdict = found.judgement.verdict;
            counts.add(verdict);
            let reach = self.reach(&found, &self.uses(&found));
            let degree = found.judgement.doubt.as_ref().map_or(0, |it| (it.degree * 100.0) as u8);
            let rank = (verdict.concern(), Reverse((reach.weight(), degree)), found.mention.at);
            ranked.push((rank, found));
        }
        ranked.sort_by_key(|(rank, _)| *rank);
        let claims = ranked.iter().take(limit).map(|(_, found)| self.claim(found, USES_LISTED));
        ClaimList { claims: claims.collect(), counts }
    }

    /// Whether the run's list has a claim with this id, however far down.
    pub fn lists(&self, id: &str) -> bool {
        self.found().iter().any(|it| self.claim_id(it) == id)
    }

    pub(crate) fn find_claims(&self) -> Vec<Found> {
        let of_kind = |wanted: fn(ClaimKind) -> bool| {
            self.shared.mentions.iter().filter(move |it| wanted(it.kind))
        };
        let values = of_kind(|kind| {
            !matches!(kind, ClaimKind::Action | ClaimKind::Requirement | ClaimKind::Quotation)
        });
        let mut found: Vec<_> = values
            .filter_map(|mention| Some(self.spread(mention, self.judge_value(mention)?)))
            .collect();
        // A requirement that turns on an unsourced name or figure is a use of that, not a second claim.
        let lacks_support = |it: &&Found| it.judgement.verdict.lacks_support();
        let mut covered: HashSet<At> =
            found.iter().filter(lacks_support).flat_map(|it| &it.sentences).copied().collect();
        let mut by_origin: HashMap<At, usize> = HashMap::default();
        for mention in of_kind(|kind| matches!(kind, ClaimKind::Requirement | ClaimKind::Quotation))
        {
            let judgement = match mention.kind {
                ClaimKind::Quotation => self.judge_quotation(mention),
                _ if covered.contains(&mention.at) => None,
                _ => self.judge_requirement(mention),
            };
            if let Some(phrase) = judgement.map(|judgement| self.spread(mention, judgement)) {
                covered.extend(&phrase.sentences);
                // Two retellings that lead back to one invented sentence are one claim.
                let place = *by_origin.entry(phrase.judgement.origin).or_insert(found.len());
                match found
                    .get_mut(place)
                    .filter(|it| lacks_support(&&**it) && lacks_support(&&phrase))
                {
                    Some(first) => {
                        first.sentences.extend(phrase.sentences);
                        first.sentences.sort_unstable();
                        first.sentences.dedup();
                    }
                    None => found.push(phrase),
                }
            }
        }
        self.add_reports(&mut found);
        found.retain(|it| self.is_asserted(it));
        found.extend(self.doubtful_statements(&found));
        // "May 7" and "May 7, 2024" are one claim.
        let mut seen = HashSet::default();
        found.retain(|it| {
            seen.insert((
                it.judgement.origin,
                it.judgement.verdict.concern(),
                it.mention.keys.clone(),
            ))
        });
        found
    }

    pub(crate) fn spread(&self, mention: &Mention, judgement: Judgement) -> Found {
        let exact = Wording::exact(&mention.keys);
        let mut sentences = self.matching(judgement.wording.as_ref().unwrap_or(&exact));
        // Reading each sentence again is worth it only where a reviewer will follow the uses.
        let is_sure = judgement.verdict == Verdict::Grounded
            && self.allowance(sentences.len() * 20) < sentences.len() * 20;
        sentences
            .retain(|&at| at > judgement.origin && (is_sure || self.says_the_same(mention, at)));
        sentences.insert(0, judgement.origin);
        if let Err(position) = sentences.binary_search(&mention.at) {
            sentences.insert(position, mention.at);
        }
        Found { mention: mention.clone(), judgement, sentences }
    }

    /// One sentence for each later event in which an agent wrote it.
    pub(crate) fn uses(&self, found: &Found) -> Vec<At> {
        let origin = self.passage(found.judgement.origin);
        let is_use = |at: &At| {
            let passage = self.passage(*at);
            passage.part.is_written()
                && (passage.index != origin.index || !origin.part.is_written())
        };
        let mut uses: Vec<_> = found.sentences.iter().copied().filter(is_use).collect();
        uses.dedup_by_key(|at| self.passage(*at).index);
        uses
    }

    pub(crate) fn reach(&self, found: &Found, uses: &[At]) -> Reach {
        let origin = self.passage(found.judgement.origin);
        let passages = uses.iter().map(|&at| self.passage(at));
        let count = |part| passages.clone().chain([origin]).filter(|it| it.part == part).count();
        let writer = passages
            .clone()
            .chain([origin])
            .filter(|it| it.part.is_written())
            .min_by_key(|it| it.index);
        let writer = writer.and_then(|it| self.agent_of(it.index));
        let mut others: Vec<_> = passages
            .clone()
            .filter_map(|it| self.agent_of(it.index))
            .filter(|it| Some(*it) != writer)
            .collect();
        others.sort_unstable();
        others.dedup();
        Reach {
            uses: uses.len(),
            other_agents: others.len(),
            tool_calls: count(EventPart::ToolCall),
            state_writes: count(EventPart::StateWrite),
            final_answer: passages
                .chain([origin])
                .any(|it| Some(it.index) == self.shared.final_answer),
        }
    }

    pub(crate) fn claim_id(&self, found: &Found) -> String {
        let mention = &found.mention;
        let event = &self.events[self.passage(mention.at).index].id;
        let episode = if mention.kind == ClaimKind::Action { spelling_key(event) } else { 0 };
        format!("{:012x}", mix(self.stored_identity(mention), episode) >> 16)
    }

    pub(crate) fn claim(&self, found: &Found, most_uses: usize) -> Claim {
        let Found { mention, judgement, .. } = found;
        let uses = self.uses(found);
        let Doubt { uncovered, field, .. } =
            judgement.doubt.as_deref().cloned().unwrap_or_default();
        Claim {
            id: self.claim_id(found),
            text: self.text(mention.at)[mention.span.clone()].to_string(),
            kind: mention.kind,
            verdict: judgement.verdict,
            reason: judgement.reason.clone(),
            origin: self.place_in(found, judgement.origin),
            evidence: field
                .or_else(|| judgement.evidence.map(|at| self.place(at, &judgement.evidence_keys))),
            uncovered,
            uses: uses.iter().take(most_uses).map(|&at| self.place_in(found, at)).collect(),
            reach: self.reach(found, &uses),
        }
    }

    /// A sentence that has the claim, with the claim marked.
    pub(crate) fn place_in(&self, found: &Found, at: At) -> crate::Place {
        if at == found.mention.at {
            self.place_at(at, found.mention.span.clone())
        } else {
            self.place(at, found.keys())
        }
    }
}
