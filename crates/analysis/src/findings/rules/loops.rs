//! Tool calls that repeat, cycle or keep failing.

mod report;

use foldhash::{HashMap, HashSet};
use loopscope_trace::Body;
use loopscope_trace::effect::{Change, Effect};
use serde::{Deserialize, Serialize};

use super::PerEventRule;
use crate::agents::{Activity, AgentId};
use crate::effects::CallReading;
use crate::findings::FindingKind;
use crate::findings::ranking::RawFinding;
use crate::findings::run_view::RunView;
use crate::text::fingerprint::{self, hash};
use crate::text::mask::mask_volatile;

const TIMES: usize = 3;
/// A call that recurs after more than this many other calls begins a new series.
const LONGEST_GAP: u32 = 12;
/// The same edit may recur among real attempts at a fix, so it needs more repeats.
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
    /// The counters at its latest call.
    at: Counters,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Counters {
    /// Changes that the run had not made before, by any agent.
    new_changes: u32,
    /// Messages from a person.
    user_messages: u32,
    /// This agent's calls, and those of them that had a new answer.
    calls: u32,
    new_answers: u32,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct AgentSeries {
    counters: Counters,
    open: HashMap<(Pattern, u64), Series>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Loops {
    new_changes: u32,
    user_messages: u32,
    written: HashSet<u64>,
    tracks: HashMap<Option<AgentId>, AgentSeries>,
    closed: Vec<Series>,
}

impl Series {
    /// Whether a call continues this series. A person's message ends it, and so does a new change
    /// unless the series is of edits.
    fn goes_on_at(&self, now: Counters) -> bool {
        let is_still = now.new_changes == self.at.new_changes;
        now.user_messages == self.at.user_messages
            && now.calls - self.at.calls <= LONGEST_GAP
            && match self.pattern {
                Pattern::SameEdit => true,
                Pattern::FailingCall | Pattern::SameError => is_still,
                // A file that is read again now and then, among much else, is no loop.
                Pattern::SameResult => is_still && now.new_answers - self.at.new_answers <= 1,
                Pattern::EmptySearch => is_still && now.calls - self.at.calls <= 2,
            }
    }

    fn is_loop(&self) -> bool {
        match self.pattern {
            Pattern::SameEdit => self.calls.len() >= EDIT_TIMES,
            Pattern::EmptySearch => {
                self.idle + 1 >= REWORDED_SEARCHES || self.calls.len() >= EMPTY_SEARCHES
            }
            Pattern::FailingCall | Pattern::SameResult | Pattern::SameError => {
                self.calls.len() >= TIMES
            }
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
    // Undoing an attempt, or saving a test's output, is normal to repeat.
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

impl PerEventRule for Loops {
    fn step(&mut self, run: &RunView<'_>, index: usize) {
        self.user_messages += u32::from(run.activity(index) == Activity::UserMessage);
        if let Body::StateWrite(write) = &run.events[index].body
            && write.rejected.is_none()
            && !run.analysis.ignored_keys().contains(&write.key)
        {
            self.new_changes += u32::from(
                self.written.insert(hash((&write.key, fingerprint::exact(&write.value)))),
            );
        }
        let Some(reading) = run.reading(index) else { return };
        self.new_changes += u32::from(reading.is_new_change);
        let agent = run.caller(index);
        let track = self.tracks.entry(agent).or_default();
        let Counters { calls, new_answers, .. } = track.counters;
        let now = Counters {
            new_changes: self.new_changes,
            user_messages: self.user_messages,
            calls: calls + 1,
            new_answers,
        };
        track.counters = Counters { new_answers: new_answers + u32::from(reading.is_new), ..now };
        for (pattern, key) in keys(reading) {
            let fresh = || Series { pattern, agent, calls: Vec::new(), idle: 0, at: now };
            let series = track.open.entry((pattern, key)).or_insert_with(fresh);
            if !series.goes_on_at(now) {
                self.closed
                    .extend(Some(std::mem::replace(series, fresh())).filter(Series::is_loop));
            }
            // Different calls in the same round count as one attempt.
            let varies = matches!(pattern, Pattern::SameError | Pattern::EmptySearch);
            let same_round =
                |&last: &usize| run.analysis.round_of(last) == run.analysis.round_of(index);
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

    fn findings(&self, run: &RunView<'_>) -> Vec<RawFinding> {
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
        let finding = |(group, last): &(Vec<&Series>, usize)| {
            let calls: usize = group.iter().map(|series| series.calls.len()).sum();
            let key = (FindingKind::RepeatedCall, group[0].calls[0], calls);
            run.remembered(key, *last, || report::finding(run, group))
        };
        loops.iter().filter_map(finding).collect()
    }
}
