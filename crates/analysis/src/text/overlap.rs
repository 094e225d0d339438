//! Message overlap: how much of a round's text the three rounds before already had.

use std::ops::Range;

use foldhash::{HashMap, HashSet};
use loopscope_trace::Event;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::tokens::for_each_shingle;
use super::written;
use crate::agents::AgentId;
use crate::{Analysis, Events};

const ROUNDS_BACK: u32 = 3;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Share {
    repeated: u32,
    distinct: u32,
}

impl Share {
    fn count(&mut self, repeated: bool) {
        self.distinct += 1;
        self.repeated += u32::from(repeated);
    }

    pub fn ratio(self) -> Option<f64> {
        (self.distinct > 0).then(|| f64::from(self.repeated) / f64::from(self.distinct))
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Sighting {
    round: u32,
    /// Who wrote it first in that round.
    agent: Option<AgentId>,
    repeated: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Overlap {
    latest: HashMap<u64, Sighting>,
    size_after_pruning: usize,
    /// The shingles of this round that a second agent wrote too.
    shared: HashSet<(u64, Option<AgentId>)>,
    pub total: Share,
    pub by_agent: Vec<(AgentId, Share)>,
}

impl Overlap {
    pub fn add(&mut self, event: &Event, round: u32, agent: Option<AgentId>) {
        let slot = self.by_agent.iter().rposition(|(known, _)| Some(*known) == agent);
        let mut own = slot.map_or_else(Share::default, |slot| self.by_agent[slot].1);
        for text in written(event) {
            for_each_shingle(&text, |shingle| {
                let mut is_first = false;
                let seen = self.latest.entry(shingle.hash).or_insert_with(|| {
                    is_first = true;
                    Sighting { round, agent, repeated: false }
                });
                if seen.round != round {
                    is_first = true;
                    *seen = Sighting { round, agent, repeated: round - seen.round <= ROUNDS_BACK };
                }
                if is_first {
                    self.total.count(seen.repeated);
                }
                if is_first || seen.agent != agent && self.shared.insert((shingle.hash, agent)) {
                    own.count(seen.repeated);
                }
            });
        }
        match (slot, agent) {
            (Some(slot), _) => self.by_agent[slot].1 = own,
            (None, Some(agent)) if own.distinct > 0 => self.by_agent.push((agent, own)),
            _ => {}
        }
    }

    pub fn begin(&mut self, round: u32) {
        self.total = Share::default();
        self.by_agent.clear();
        self.shared.clear();
        // A table that stays small stays in the processor's cache.
        if self.latest.len() > 2 * self.size_after_pruning + 4096 {
            self.latest.retain(|_, seen| round - seen.round <= ROUNDS_BACK);
            self.size_after_pruning = self.latest.len();
            self.latest.shrink_to(2 * self.size_after_pruning + 8192);
        }
    }
}

/// A piece of a text. The pieces in order make the whole text.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, TS)]
pub struct OverlapSpan {
    pub text: String,
    /// Whether the three rounds before had these words.
    pub repeated: bool,
}

impl Analysis {
    /// Cuts `text`, written in `round`, into what the three rounds before had and what is new.
    pub fn overlap_spans<'a>(
        &self,
        events: impl Into<Events<'a>>,
        round: u32,
        text: &str,
    ) -> Vec<OverlapSpan> {
        let (events, mut earlier) = (events.into(), HashSet::default());
        for before in round.saturating_sub(ROUNDS_BACK)..round {
            for text in self.events_in(before).filter_map(|it| events.get(it)).flat_map(written) {
                for_each_shingle(&text, |shingle| {
                    earlier.insert(shingle.hash);
                });
            }
        }
        let mut repeats: Vec<Range<usize>> = Vec::new();
        for_each_shingle(text, |shingle| match repeats.last_mut() {
            _ if !earlier.contains(&shingle.hash) => {}
            Some(last) if shingle.span.start <= last.end => last.end = shingle.span.end,
            _ => repeats.push(shingle.span),
        });
        let mut pieces = Vec::new();
        let mut at = 0;
        for repeat in repeats {
            pieces.extend([(at..repeat.start, false), (repeat.clone(), true)]);
            at = repeat.end;
        }
        pieces.push((at..text.len(), false));
        pieces.retain(|(span, _)| !span.is_empty());
        let cut = |(span, repeated): (Range<usize>, bool)| OverlapSpan {
            text: text[span].to_owned(),
            repeated,
        };
        pieces.into_iter().map(cut).collect()
    }
}
