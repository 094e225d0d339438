//! Where each claim in a run came from, and what came to rest on it.
//!
//! One rule underlies it: a text belongs to whoever had it first. If that was the task, a prompt,
//! the user or a tool, it is grounded. If it was an agent, it stays that agent's, however it
//! comes back.

mod chain;
mod claim;
mod concepts;
mod dates;
mod given;
mod ids;
mod index;
mod judgement;
mod links;
mod listing;
mod markdown;
mod mentions;
mod near;
mod nearest;
mod non_claims;
mod numbers;
mod parts;
mod passages;
mod phrases;
mod polarity;
mod reading;
mod reports;
mod rewording;
mod scan;
mod selected;
mod selection;
mod spread;
mod statements;
mod subject;
mod sums;
mod text;
mod times;
mod verdicts;
mod words;

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::sync::OnceLock;

use foldhash::HashMap;
use loopscope_analysis::Analysis;
use loopscope_trace::{Body, Event, RunHeader, USER};

pub use self::chain::Chain;
pub use self::claim::{Claim, ClaimKind, EventPart, Place, Quote, Reach, Verdict};
pub use self::given::Given;
use self::index::{At, Index};
use self::judgement::Found;
pub use self::links::{Link, LinkBasis, LinkRole, Survival};
pub use self::listing::{ClaimList, VerdictCounts};
use self::markdown::Block;
use self::mentions::Mention;
pub use self::parts::ClaimParts;
use self::passages::Passage;
use self::reading::Extracted;
pub use self::rewording::{Candidate, Excerpt, Hop, Rewording};
use self::scan::Atom;
pub use self::selection::Selection;
pub use self::statements::{MEASURES, Support, Weights};
pub use self::subject::Subject;
use self::words::Key;

/// How much of a sentence is quoted on each side of the words in question, in bytes.
const QUOTE_MARGIN: usize = 200;
/// Steps of searching after which searches look less far, so that a huge run stays quick.
const SEARCH_BUDGET: usize = 2_000_000;

/// A run's texts, indexed. It is built once for a run and shared by all questions about it.
#[derive(Debug)]
pub struct RunIndex {
    passages: Vec<Passage>,
    /// The first passage with each text, by the text's hash.
    by_text: HashMap<u64, usize>,
    /// The passages in the order of their events.
    by_event: Vec<usize>,
    words: Index,
    /// The first mention of each checkable thing, and every mention of an action.
    mentions: Vec<Mention>,
    /// The numbers, dates and ids of the sources, oldest first.
    given_values: Vec<(At, Atom)>,
    /// The position of the last event in which a top-level agent said something.
    final_answer: Option<usize>,
    /// The claims, once a question has needed them.
    claims: OnceLock<Vec<Found>>,
}

impl RunIndex {
    /// `analysis` must be that of `events`.
    pub fn new(header: &RunHeader, events: &[Event], analysis: &Analysis) -> Self {
        let (passages, by_text) = passages::lay_out(header, events, analysis);
        let (words, Extracted { mentions, given_values, .. }) = reading::read(&passages);
        let mut by_event: Vec<_> = (0..passages.len()).collect();
        by_event.sort_by_key(|&passage| passages[passage].index);
        let is_answer = |passage: &&Passage| {
            matches!(passage.part, EventPart::Reply | EventPart::Message)
                && events[passage.index].parent_agent.is_none()
        };
        let final_answer = passages.iter().rev().find(is_answer).map(|passage| passage.index);
        let claims = OnceLock::new();
        Self { passages, by_text, by_event, words, mentions, given_values, final_answer, claims }
    }
}

/// Answers one request's questions about a run. It is cheap to make, and holds only that
/// request's rewordings, caches and search budget.
#[derive(Debug)]
pub struct Provenance<'a> {
    events: &'a [Event],
    analysis: &'a Analysis,
    shared: &'a RunIndex,
    passages: &'a [Passage],
    index: &'a Index,
    rewordings: Vec<chain::LocatedRewording>,
    /// Whether a number is a sum of grounded ones, by its key and how deep the search began.
    known_sums: RefCell<HashMap<(Key, usize), bool>>,
    /// The first source that has a word of its own accord, by the word's key.
    first_sources: RefCell<HashMap<Key, Option<At>>>,
    search_budget: Cell<usize>,
}

impl<'a> Provenance<'a> {
    /// `index` and `analysis` must be those of `events`.
    pub fn new(index: &'a RunIndex, events: &'a [Event], analysis: &'a Analysis) -> Self {
        Self {
            events,
            analysis,
            shared: index,
            passages: &index.passages,
            index: &index.words,
            rewordings: Vec::new(),
            known_sums: RefCell::default(),
            first_sources: RefCell::default(),
            search_budget: Cell::new(SEARCH_BUDGET),
        }
    }

    /// The run's claims. They are sought with a budget of their own, so that no answer depends on
    /// which request came first.
    fn found(&self) -> &'a [Found] {
        let find = || Self::new(self.shared, self.events, self.analysis).find_claims();
        self.shared.claims.get_or_init(find)
    }

    /// Where `quotation` stands in the event, whatever its case and spacing. This is how a
    /// model's quotations are checked.
    pub fn locate(&self, event: &str, quotation: &str) -> Option<Place> {
        let (at, span) = self.find_in(self.position_of(event)?, quotation)?;
        Some(self.place_at(at, span))
    }

    /// The texts of an event, those that only restate earlier ones left out.
    pub fn texts_of(&self, index: usize) -> impl Iterator<Item = (EventPart, &str)> {
        let passages = self.passages_of(index).iter().map(|&passage| &self.passages[passage]);
        passages.map(|passage| (passage.part, &*passage.text.body))
    }

    fn position_of(&self, event: &str) -> Option<usize> {
        self.events.iter().position(|it| it.id == event)
    }

    fn passages_of(&self, index: usize) -> &[usize] {
        let start = self.shared.by_event.partition_point(|&it| self.passages[it].index < index);
        let end = self.shared.by_event.partition_point(|&it| self.passages[it].index <= index);
        &self.shared.by_event[start..end]
    }

    fn last_sentence_of(&self, index: usize) -> Option<At> {
        self.index.of_passage(*self.passages_of(index).last()?).next_back()
    }

    fn passage_number(&self, at: At) -> usize {
        self.index.sentences[at as usize].passage as usize
    }

    fn passage(&self, at: At) -> &'a Passage {
        &self.passages[self.passage_number(at)]
    }

    fn is_source(&self, at: At) -> bool {
        self.passage(at).part.is_source()
    }

    fn block(&self, at: At) -> Block {
        self.index.sentences[at as usize].block
    }

    fn is_code(&self, at: At) -> bool {
        self.block(at) == Block::Code
    }

    fn text(&self, at: At) -> &str {
        let span = &self.index.sentences[at as usize].span;
        &self.passage(at).text.body[span.start as usize..span.end as usize]
    }

    fn atoms(&self, at: At) -> Vec<Atom> {
        scan::atoms(self.text(at))
    }

    /// How many steps a search that wants `steps` may take.
    fn allowance(&self, steps: usize) -> usize {
        let left = self.search_budget.get();
        self.search_budget.set(left.saturating_sub(steps));
        if left > 0 { steps } else { steps.min(24) }
    }

    fn agent_of(&self, index: usize) -> Option<&'a str> {
        self.analysis.agent_of(index).or(self.events[index].agent.as_deref())
    }

    /// The sentence, with the stretch that has `keys` marked, or else all of it.
    fn place(&self, at: At, keys: &[Key]) -> Place {
        self.place_at(at, self.span_of(at, keys))
    }

    fn span_of(&self, at: At, keys: &[Key]) -> Range<usize> {
        let atoms = if keys.is_empty() { Vec::new() } else { self.atoms(at) };
        let first = |key: &Key| atoms.iter().find(|atom| atom.key == *key);
        let spans = keys.iter().filter_map(first).map(|atom| atom.span.clone());
        let span = spans.reduce(|all, one| all.start.min(one.start)..all.end.max(one.end));
        span.unwrap_or(0..self.text(at).len())
    }

    fn place_at(&self, at: At, span: Range<usize>) -> Place {
        let (passage, text) = (self.passage(at), self.text(at));
        let start = text.ceil_char_boundary(span.start.saturating_sub(QUOTE_MARGIN));
        let end = text.floor_char_boundary(span.end + QUOTE_MARGIN);
        let quote = Quote {
            before: format!("{}{}", if start > 0 { "…" } else { "" }, &text[start..span.start]),
            after: format!("{}{}", &text[span.end..end], if end < text.len() { "…" } else { "" }),
            text: text[span].to_string(),
        };
        self.place_of(passage.index, passage.part, quote)
    }

    fn place_of(&self, index: usize, part: EventPart, quote: Quote) -> Place {
        let event = &self.events[index];
        let is_users = matches!(part, EventPart::Task | EventPart::UserWords);
        let label = match &event.body {
            _ if is_users => None,
            Body::ToolCall(call) => Some(call.tool.clone()),
            Body::StateWrite(write) => Some(write.key.clone()),
            Body::StateRead(read) => Some(read.key.clone()),
            _ => None,
        };
        let is_task = part == EventPart::Task;
        Place {
            event: event.id.clone(),
            index,
            agent: if is_users { Some(USER) } else { self.agent_of(index) }.map(str::to_string),
            round: if is_task { 0 } else { self.analysis.round_of(index) },
            source_index: event.source_index.filter(|_| !is_task),
            part,
            label,
            quote,
        }
    }
}
