//! Tool calls that repeat, cycle or keep failing.

mod report;

use foldhash::{HashMap, HashSet};
use loopscope_trace::Body;
use loopscope_trace::effect::{Change, Effect};
use serde::{Deserialize, Serialize};

use super::Rule;
use crate::agents::{AgentId, Deed};
use crate::effects::CallReading;
use crate::findings::ranking::Lead;
use crate::findings::run_view::Case;
use crate::text::fingerprint::{self, hash};
use crate::text::mask::mask_volatile;

const TIMES: usize = 3;
/// After so many other calls, one that comes again begins a new series.
const LONGEST_GAP: u32 = 12;
/// The same edit between other, new ones may be a part of honest tries, so it takes more.
const EDIT_TIMES: usize = 4;
const REWORDED_SEARCHES: usize = 4;
const EMPTY_SEARCHES: usize = 8;

/// What the calls of a series have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
enum Pattern {
    FailingCall,
    SameEdit,
    SameResult,
    SameError,
    EmptySearch,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Series {
    pattern: Pattern,
    agent: Option<AgentId>,
    calls: Vec<usize>,
    /// How many of its calls brought nothing new.
    idle: usize,
    /// The counters as they stood at its latest call.
    at: Counters,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Counters {
    /// New changes to the world, by anyone.
    advances: u32,
    /// Messages from a person.
    replies: u32,
    /// This agent's calls, and those of them that had a new answer.
    calls: u32,
    news: u32,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Track {
    counters: Counters,
    open: HashMap<(Pattern, u64), Series>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Loops {
    advances: u32,
    replies: u32,
    written: HashSet<u64>,
    tracks: HashMap<Option<AgentId>, Track>,
    closed: Vec<Series>,
}

impl Series {
    /// Repetition counts only while nothing new is done and nobody speaks.
    fn goes_on_at(&self, now: Counters) -> bool {
        let is_still = now.advances == self.at.advances;
        now.replies == self.at.replies
            && now.calls - self.at.calls <= LONGEST_GAP
            && match self.pattern {
                Pattern::SameEdit => true,
                Pattern::FailingCall | Pattern::SameError => is_still,
                // A file that is read again now and then, among much else, is no loop.
                Pattern::SameResult => is_still && now.news - self.at.news <= 1,
                Pattern::EmptySearch => is_still && now.calls - self.at.calls <= 2,
            }
    }

    fn is_loop(&self) -> bool {
        match self.pattern {
            Pattern::SameEdit => self.calls.len() >= EDIT_TIMES,
            Pattern::EmptySearch => {
                self.idle + 1 >= REWORDED_SEARCHES || self.calls.len() >= EMPTY_SEARCHES
            }
            _ => self.calls.len() >= TIMES,
        }
    }
}

/// The series that a call belongs to.
fn keys(reading: &CallReading) -> Vec<(Pattern, u64)> {
    let mut keys = Vec::new();
    if reading.failed {
        let error = reading.error.as_deref().map(mask_volatile);
        keys.push((Pattern::FailingCall, reading.exchange.call));
        keys.push((Pattern::SameError, hash((&reading.program, error))));
    } else {
        keys.push((Pattern::SameResult, hash(reading.exchange)));
    }
    // Undoing a try, or saving a test's output, is rightly done again and again.
    let writes = |change: &Change| {
        !matches!(
            change,
            Change::Restore
                | Change::Delete
                | Change::Output
                | Change::Unknown
                | Change::Copy { .. }
        )
    };
    if reading.edits().any(|edit| writes(&edit.change)) {
        keys.push((Pattern::SameEdit, reading.exchange.call));
    }
    if let [Effect::Read(read)] = reading.effects.as_slice()
        && read.empty
        && read.query.is_some()
    {
        keys.push((Pattern::EmptySearch, hash((&reading.program, &read.paths))));
    }
    keys
}

impl Rule for Loops {
    fn step(&mut self, case: &Case<'_>, index: usize) {
        self.replies += u32::from(case.deed(index) == Deed::PersonSpeaks);
        if let Body::StateWrite(write) = &case.events[index].body
            && write.rejected.is_none()
            && !case.analysis.ignored_keys().contains(&write.key)
        {
            self.advances += u32::from(
                self.written.insert(hash((&write.key, fingerprint::exact(&write.value)))),
            );
        }
        let Some(reading) = case.reading(index) else { return };
        self.advances += u32::from(reading.advances);
        let agent = case.caller(index);
        let track = self.tracks.entry(agent).or_default();
        let Counters { calls, news, .. } = track.counters;
        let now =
            Counters { advances: self.advances, replies: self.replies, calls: calls + 1, news };
        track.counters = Counters { news: news + u32::from(reading.is_new), ..now };
        for (pattern, key) in keys(reading) {
            let fresh = || Series { pattern, agent, calls: Vec::new(), idle: 0, at: now };
            let series = track.open.entry((pattern, key)).or_insert_with(fresh);
            if !series.goes_on_at(now) {
                self.closed
                    .extend(Some(std::mem::replace(series, fresh())).filter(Series::is_loop));
            }
            // Different calls that were asked for together are one try.
            let varies = matches!(pattern, Pattern::SameError | Pattern::EmptySearch);
            let same_round =
                |&last: &usize| case.analysis.round_of(last) == case.analysis.round_of(index);
            if !(varies && series.calls.last().is_some_and(same_round)) {
                series.idle += usize::from(reading.gains.iter().all(|gain| gain.share == 0.0));
                series.calls.push(index);
            }
            series.at = track.counters;
        }
        if now.calls.is_multiple_of(4 * LONGEST_GAP) {
            let stale =
                track.open.extract_if(|_, series| now.calls - series.at.calls > LONGEST_GAP);
            self.closed.extend(stale.map(|(_, series)| series).filter(Series::is_loop));
        }
    }

    fn leads(&self, case: &Case<'_>) -> Vec<Lead> {
        let open = self.tracks.values().flat_map(|track| track.open.values());
        let mut all: Vec<&Series> =
            self.closed.iter().chain(open.filter(|it| it.is_loop())).collect();
        all.sort_by_key(|series| (series.agent, series.calls.first(), series.pattern));
        // Series that overlap are one loop.
        let mut loops: Vec<(Vec<&Series>, usize)> = Vec::new();
        for series in all {
            let (first, last) = (series.calls[0], series.calls[series.calls.len() - 1]);
            match loops
                .last_mut()
                .filter(|(group, end)| group[0].agent == series.agent && first <= *end)
            {
                Some((group, end)) => {
                    group.push(series);
                    *end = last.max(*end);
                }
                None => loops.push((vec![series], last)),
            }
        }
        loops.iter().filter_map(|(group, _)| report::lead(case, group)).collect()
    }
}
