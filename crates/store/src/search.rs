//! Finding the events that wrote a phrase.

mod filter;
mod texts;
mod words;

use std::cmp::Reverse;
use std::ops::Range;

use foldhash::HashSet;
use loopscope_trace::{Event, Message};

use self::filter::{FilterWriter, Probe};
use self::texts::visit_texts;
pub use self::words::Phrase;
use crate::packed::Packed;
use crate::segment::{Inputs, Outline};
use crate::{Result, RunInfo, Transaction};

const FILTERS_PER_FETCH: u32 = 128;
/// A longer filter is not fetched, and its segment is read instead. This bounds a fetch.
const LONGEST_FILTER: u32 = 4 << 20;
/// How many characters on each side of a phrase are shown.
const SURROUNDINGS: usize = 60;

/// An event that holds the phrase.
pub struct Match {
    pub run: RunInfo,
    /// The event's position in its run.
    pub step: usize,
    /// The event, without a model call's input.
    pub event: Event,
    /// What stands before the phrase, the phrase, and what stands after it.
    pub excerpt: [String; 3],
}

/// A position in the order of search: the newest run first, and each run from its start.
#[derive(Clone, Copy)]
struct SearchPosition {
    run: i64,
    first_event: i64,
}

impl Phrase {
    /// The phrase with what stands around it, if `event` or a prompt that it was given has it.
    pub fn excerpt_of(&self, event: &Event) -> Option<[String; 3]> {
        let input = event.model_call().map(|call| call.input.messages()).unwrap_or_default();
        self.first_in(event, &input).map(|(excerpt, _)| excerpt)
    }

    /// Also says whether the text is of a kind that is restated.
    fn first_in(&self, event: &Event, added: &[&Message]) -> Option<([String; 3], bool)> {
        let mut first = None;
        visit_texts(event, added, &mut |text, restated| {
            // The event's own words are a better match than a prompt that it was given.
            if first.as_ref().is_none_or(|(_, earlier)| *earlier && !restated)
                && let Some(place) = self.find(text)
            {
                first = Some((excerpt(text, place), restated));
            }
        });
        first
    }
}

impl Transaction {
    /// The first `limit` events that hold `phrase`, in one run or in all. What a fork inherited
    /// is found in its parent, and a prompt or a state only where it first appears.
    pub async fn search(
        &mut self,
        phrase: &Phrase,
        within: Option<&RunInfo>,
        limit: usize,
    ) -> Result<Vec<Match>> {
        let probe = Probe::new(phrase);
        let lowest = within.map_or(0, |run| run.key);
        let mut next =
            Some(SearchPosition { run: within.map_or(i64::MAX, |run| run.key), first_event: -1 });
        let (mut matches, mut seen) = (Vec::new(), HashSet::default());
        while let Some(after) = next {
            let candidates;
            (candidates, next) = self.candidates(&probe, after, lowest).await?;
            for place in candidates {
                let found = self.matches_in(place, phrase, within.is_none()).await?;
                let new = found.into_iter().filter(|(found, restated)| {
                    !restated || seen.insert((place.run, found.excerpt.clone()))
                });
                matches.extend(new.map(|(found, _)| found));
                if matches.len() >= limit {
                    matches.truncate(limit);
                    return Ok(matches);
                }
            }
        }
        Ok(matches)
    }

    /// The segments of one fetch that pass `probe`, and where to go on.
    async fn candidates(
        &mut self,
        probe: &Probe,
        after: SearchPosition,
        lowest_run: i64,
    ) -> Result<(Vec<SearchPosition>, Option<SearchPosition>)> {
        let select = "SELECT CAST(group_concat(iif(length(words) > ?5, '', words), '') AS BLOB),
                json_group_array(json_array(run, first_event, iif(length(words) > ?5, 0, length(words))))
            FROM (SELECT run, first_event, segment FROM run_segments
                  WHERE run BETWEEN ?3 AND ?1 AND (run < ?1 OR first_event > ?2)
                  ORDER BY run DESC, first_event LIMIT ?4)
            CROSS JOIN segment_filters USING (segment)";
        let select = sqlx::query_as::<_, (Vec<u8>, String)>(select).bind(after.run);
        let select = select.bind(after.first_event).bind(lowest_run).bind(FILTERS_PER_FETCH);
        let (bytes, rows) = select.bind(LONGEST_FILTER).fetch_one(self.sql()).await?;
        let rows: Vec<(i64, i64, usize)> = serde_json::from_str(&rows)?;
        let mut filters = Packed::default();
        filters.append(bytes, rows.iter().map(|(.., length)| *length))?;
        let places = rows.iter().map(|&(run, first_event, _)| SearchPosition { run, first_event });
        let mut places: Vec<_> =
            places.enumerate().map(|(at, it)| (it, probe.may_be_in(filters.get(at)))).collect();
        // An aggregate need not see its rows in order.
        places.sort_by_key(|(place, _)| (Reverse(place.run), place.first_event));
        let candidates = places.iter().filter(|(_, passes)| *passes).map(|(place, _)| *place);
        Ok((candidates.collect(), places.last().map(|(place, _)| *place)))
    }

    /// The matches in one segment, each with whether its text is of a kind that is restated.
    async fn matches_in(
        &mut self,
        place: SearchPosition,
        phrase: &Phrase,
        skip_inherited: bool,
    ) -> Result<Vec<(Match, bool)>> {
        let select = "SELECT id, segment FROM run_segments JOIN runs ON key = run
                      WHERE run = ? AND first_event = ?";
        let select = sqlx::query_as::<_, (String, i64)>(select).bind(place.run);
        let (id, segment) = select.bind(place.first_event).fetch_one(self.sql()).await?;
        let mut found = Vec::new();
        let events = events_alone(&self.segment_text(segment).await?)?;
        for (step, (event, added)) in (place.first_event as usize..).zip(events) {
            let first = phrase.first_in(&event, &Vec::from_iter(&added));
            found.extend(first.map(|first| (step, event, first)));
        }
        if found.is_empty() {
            return Ok(Vec::new());
        }
        let Some(run) = self.run(&id).await? else { return Ok(Vec::new()) };
        if let Some(parent) = run.header.parent.as_ref().filter(|_| skip_inherited)
            && self.run(&parent.run).await?.is_some()
        {
            found.retain(|(step, ..)| *step >= parent.inherited_events);
        }
        let whole = |(step, event, (excerpt, restated))| {
            (Match { run: run.clone(), step, event, excerpt }, restated)
        };
        Ok(found.into_iter().map(whole).collect())
    }
}

/// The events of a segment, read without those before it. In place of its input, a model call
/// comes with the prompts that it added to its context.
fn events_alone(text: &[u8]) -> Result<Vec<(Event, Vec<Message>)>> {
    let read = Outline::of(text)?.read(Inputs::Prompts)?;
    Ok(read.events.into_iter().zip(read.inputs.into_iter().map(|(_, added)| added)).collect())
}

/// What the filter of a new segment is made from.
#[derive(Default)]
pub(crate) struct NewWords<'a> {
    /// The events that were written, each with the messages that it added to its context.
    pub events: Vec<(&'a Event, Vec<&'a Message>)>,
    /// How much of the text came from a stored segment, and that segment's filter.
    pub kept_bytes: usize,
    pub kept_filter: Vec<u8>,
    pub may_grow: bool,
}

/// An append adds to the filter that it found, as long as that has room.
pub(crate) fn filter_of(text: &[u8], new: NewWords<'_>) -> Result<Vec<u8>> {
    let (mut words, mut prompts) = (FilterWriter::for_bytes(text.len()), HashSet::default());
    for (event, mut added) in new.events {
        added.retain(|message| message.role.is_prompt() && prompts.insert(message.hash()));
        visit_texts(event, &added, &mut |text, _| words.add(text));
    }
    if new.kept_bytes == 0 {
        return Ok(words.finish(1));
    }
    if let Some(filter) = words.added_to(new.kept_filter) {
        return Ok(filter);
    }
    for (event, added) in events_alone(&text[..new.kept_bytes])? {
        visit_texts(&event, &Vec::from_iter(&added), &mut |text, _| words.add(text));
    }
    Ok(words.finish(if new.may_grow { 2 } else { 1 }))
}

fn excerpt(text: &str, place: Range<usize>) -> [String; 3] {
    let (before, after) = (&text[..place.start], &text[place.end..]);
    let start = before.char_indices().nth_back(SURROUNDINGS).map_or(0, |(at, _)| at);
    let end = after.char_indices().nth(SURROUNDINGS).map_or(after.len(), |(at, _)| at);
    let cut = |is_cut: bool| if is_cut { "…" } else { "" };
    [
        format!("{}{}", cut(start > 0), &before[start..]),
        text[place].to_owned(),
        format!("{}{}", &after[..end], cut(end < after.len())),
    ]
}
