//! Traces the claims of a very long run a part at a time, so that neither the memory nor the work
//! for new events grows with the run.
//!
//! A part sees only a little of what came before it. So it passes no verdict on anything whose
//! words an earlier part had, since that may be its source.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::Arc;

use foldhash::HashSet;
use loopscope_analysis::{AnalysedRun, as_json};
use loopscope_trace::Event;
use serde::{Deserialize, Serialize};

use crate::judgement::Found;
use crate::words::Key;
use crate::{ClaimKind, ClaimList, EventPart, Provenance, Rewording, RunIndex};

/// How many events a part sees before its own, and after them.
const EVENTS_BEFORE: usize = 1024;
const EVENTS_AFTER: usize = 64;

/// The claims of the parts that are finished. It can be saved, and a copy is cheap.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ClaimParts {
    /// Where the unfinished part begins.
    finished: usize,
    /// The analysis's count of restarts. Claims name rounds, so they hold only while that does.
    restarts: u32,
    known_words: Arc<HashSet<Key>>,
    #[serde(with = "as_json")]
    list: Arc<ClaimList>,
}

impl ClaimParts {
    /// How many events a part has.
    pub const EVENTS: usize = 8192;
    /// How many claims are listed. All are counted.
    pub const LISTED: usize = 200;

    /// Whether a run of this many events has more than one part.
    pub fn divides(events: usize) -> bool {
        events >= Self::EVENTS + EVENTS_AFTER
    }

    /// How many of the run's first events are in finished parts.
    pub fn finished(&self) -> usize {
        self.finished
    }

    /// Finishes the next part if the run has all of it, and says whether it did.
    pub fn finish_next(&mut self, run: AnalysedRun<'_>, rewordings: &[Rewording]) -> bool {
        let (numbered, restarts) = run.analysis.numbered();
        if self.restarts != restarts {
            *self = Self { restarts, ..Self::default() };
        }
        if !Self::divides(numbered.saturating_sub(self.finished)) {
            return false;
        }
        let own = self.finished..self.finished + Self::EVENTS;
        let (mut list, words) = self.trace(run, own.clone(), rewordings);
        // The last words of a part are not the run's answer.
        list.claims.iter_mut().for_each(|claim| claim.reach.final_answer = false);
        self.list = Arc::new(self.with_earlier(list));
        Arc::make_mut(&mut self.known_words).extend(words);
        self.finished = own.end;
        true
    }

    /// The claims of the whole run.
    pub fn claims(&self, run: AnalysedRun<'_>, rewordings: &[Rewording]) -> ClaimList {
        let mut parts = self.clone();
        while parts.finish_next(run, rewordings) {}
        parts.with_earlier(parts.trace(run, parts.finished..run.events.len(), rewordings).0)
    }

    fn with_earlier(&self, part: ClaimList) -> ClaimList {
        let mut all = ClaimList::clone(&self.list);
        all.counts.add_all(part.counts);
        all.claims.extend(part.claims);
        all.claims.sort_by_key(|claim| (claim.verdict.concern(), Reverse(claim.reach.weight())));
        let mut ids = HashSet::default();
        all.claims.retain(|claim| ids.insert(claim.id.clone()));
        all.claims.truncate(Self::LISTED);
        all
    }

    /// The claims that the events in `own` make, and the words that were written up to their end.
    fn trace(
        &self,
        run: AnalysedRun<'_>,
        own: Range<usize>,
        rewordings: &[Rewording],
    ) -> (ClaimList, Vec<Key>) {
        let start = own.start.saturating_sub(EVENTS_BEFORE);
        let seen = start..run.events.len().min(own.end + EVENTS_AFTER);
        let events: Vec<Event> = seen.clone().map(|index| run.events[index].clone()).collect();
        let analysis = run.analysis.of_events(seen);
        let index = RunIndex::new(run.header, &events, &analysis);
        let provenance = Provenance::new(&index, &events, &analysis).with_rewordings(rewordings);
        let position = |at| start + provenance.passage(at).index;
        let is_new = |found: &Found| match found.mention.kind {
            _ if own.start == 0 => true,
            // Without evidence here, the work that it reports may be in an earlier part.
            ClaimKind::Action => found.judgement.evidence.is_some(),
            _ => !found.mention.keys.iter().all(|key| self.known_words.contains(key)),
        };
        let is_own = |found: &Found| own.contains(&position(found.mention.at)) && is_new(found);
        let mut list = provenance.claims_among(Self::LISTED, is_own);
        for claim in &mut list.claims {
            let places =
                claim.uses.iter_mut().chain(&mut claim.evidence).chain([&mut claim.origin]);
            for place in places {
                match place.part {
                    EventPart::Task => place.event.clone_from(&run.events[0].id),
                    _ => place.index += start,
                }
            }
        }
        let words = index.words.firsts().filter(|&(_, at)| position(at) < own.end);
        (list, words.map(|(key, _)| key).collect())
    }
}
