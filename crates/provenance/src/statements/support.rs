//! Measures how much of a statement its sources have, and weighs the measures.

use std::ops::Range;
use std::sync::LazyLock;

use foldhash::HashMap;
use regex::Regex;

use super::terms::{SourcesByWord, Statement, Term};
use super::{Checked, Retelling, times};
use crate::index::At;
use crate::scan::Shape;
use crate::words::{pattern, spelling_key};

/// The measures by name. Each runs from 0 to 1, and each is higher where the support is weaker.
pub const MEASURES: [&str; 11] = [
    "share of its words that the nearest passage lacks",
    "share of its words that no source has",
    "the same share in the sentences beside it",
    "a number, date or time that no source has",
    "a name that no source has",
    "an example that no source has",
    "two items of a list that no source has",
    "a quoted word that no source has",
    "a number that its source has among other words",
    "it affirms a word of a field that is not true",
    "its sources are prose, with no yes or no fields",
];
const UNCOVERED: usize = 1;
const NEIGHBOURS: usize = 2;

/// A source that says otherwise counts for this much. It is set, not fitted.
const CONFLICT: f64 = 0.9;
/// From this degree on, a sentence is doubtful by itself.
const DOUBTFUL: f64 = 0.35;
/// From this chance that some sentence of a text is wrong, its weakest one is doubtful.
const DOUBTFUL_TEXT: f64 = 0.33;
/// Long texts reach that chance with no weak sentence at all, so the weakest must reach this.
const WEAK: f64 = 0.14;
/// More doubts about one text for want of support would tell a reviewer nothing new.
const MOST_IN_A_TEXT: usize = 4;

static EXAMPLES: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\b(includ(es?|ing)|such as|like)\b|包括|例如|比如"));

static LIST_SEPARATOR: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(,? (and|or) |, |[、和或])$"));

/// How well its sources support a sentence.
#[derive(Clone, Copy, Debug)]
pub struct Support {
    /// In the order of [`MEASURES`].
    pub measures: [f64; MEASURES.len()],
    /// Whether a source says otherwise.
    pub has_conflict: bool,
}

/// A logistic model of the chance that a sentence is wrong.
#[derive(Clone, Copy, Debug, Default)]
pub struct Weights {
    pub bias: f64,
    pub measures: [f64; MEASURES.len()],
}

impl Weights {
    /// Printed by `cargo run -p loopscope-provenance --example fit_statements -- ragtruth.jsonl`.
    /// The data is RAGTruth (Particle Media, MIT), labelled by its annotators.
    pub const FITTED: Self = Self {
        bias: -5.46,
        measures: [1.96, 2.66, 1.31, 2.01, 2.13, 1.01, 0.47, 1.52, 1.01, 1.01, 1.07],
    };

    pub fn degree(&self, support: &Support) -> f64 {
        if support.has_conflict {
            return CONFLICT;
        }
        let sum: f64 = self.measures.iter().zip(support.measures).map(|(a, b)| a * b).sum();
        1.0 / (1.0 + (-self.bias - sum).exp())
    }

    /// The doubtful ones among a text's sentences, by position, each with its degree.
    pub fn doubted(&self, sentences: &[Support]) -> Vec<(usize, f64)> {
        let mut ranked: Vec<_> = sentences.iter().map(|it| self.degree(it)).enumerate().collect();
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
        let any_wrong = 1.0 - ranked.iter().map(|(_, degree)| 1.0 - degree).product::<f64>();
        let is_doubtful = |&(rank, (position, degree)): &(usize, (usize, f64))| {
            sentences[position].has_conflict
                || rank < MOST_IN_A_TEXT && degree >= DOUBTFUL
                || rank == 0 && degree >= WEAK && any_wrong >= DOUBTFUL_TEXT
        };
        ranked.into_iter().enumerate().filter(is_doubtful).map(|(_, doubt)| doubt).collect()
    }
}

impl Retelling<'_> {
    /// The given sentence that has most of the statement's words: the newest among equals.
    pub(super) fn nearest(&self, statement: &Statement, sources: &SourcesByWord) -> Option<At> {
        let mut counts: HashMap<At, usize> = HashMap::default();
        for &at in statement.keys().iter().filter_map(|key| sources.get(key)).flatten() {
            *counts.entry(at).or_default() += 1;
        }
        counts.into_iter().max_by_key(|&(at, count)| (count, at)).map(|(at, _)| at)
    }

    pub(super) fn support(
        &self,
        statement: &Statement,
        nearest: Option<At>,
        sources: &SourcesByWord,
        has_conflict: bool,
    ) -> Support {
        let (text, keys, terms) = (self.run.text(statement.at), statement.keys(), &statement.terms);
        let has = |key, at| self.run.index.has(key, at);
        let apart = keys.iter().filter(|&&key| !nearest.is_some_and(|at| has(key, at))).count();
        let uncovered = || terms.iter().filter(|it| !it.is_covered).map(|it| &it.atom);
        let is_name = |span: &Range<usize>| {
            let word = &text[span.clone()];
            // Capitals also start a sentence or a label.
            word.starts_with(char::is_uppercase)
                && text[..span.start]
                    .trim_end()
                    .ends_with(|it: char| it.is_alphabetic() || it == ',')
                && times::weekday(word).is_none()
        };
        let examples = EXAMPLES.find(&text.to_ascii_lowercase()).map_or(text.len(), |it| it.end());
        let is_moved = |(position, term): (usize, &Term)| {
            let beside = &terms[position.saturating_sub(2)..terms.len().min(position + 3)];
            let has_company = |&at: &At| {
                beside.iter().any(|it| it.atom.key != term.atom.key && has(it.atom.key, at))
            };
            let told = sources.get(&term.atom.key).filter(|told| !told.is_empty());
            matches!(term.atom.shape, Shape::Number(..))
                && beside.len() > 1
                && told.is_some_and(|told| !told.iter().any(has_company))
        };
        let is_new_name = |span: &Range<usize>| {
            let (word, start) = (&text[span.clone()], self.start);
            // An acronym may be the writer's own short form.
            is_name(span)
                && word.contains(char::is_lowercase)
                && self.run.source_of_root(word, start).is_none()
                && !self.is_abbreviated(word)
        };
        let are_listed = |pair: &[Term]| {
            let between = text.get(pair[0].atom.span.end..pair[1].atom.span.start);
            pair.iter().all(|it| !it.is_covered)
                && between.is_some_and(|it| LIST_SEPARATOR.is_match(it))
        };
        let is_quoted = |start: usize| text[..start].matches(['"', '“', '”']).count() % 2 == 1;
        let one_if = |holds: bool| f64::from(u8::from(holds));
        // The added word keeps a sentence of one or two words from looking wholly unsupported.
        let measures = [
            apart as f64 / (keys.len() + 1) as f64,
            uncovered().count() as f64 / (terms.len() + 1) as f64,
            0.0,
            one_if(
                uncovered().any(|it| it.shape.is_value()) || statement.times.iter().any(|it| !it.1),
            ),
            one_if(uncovered().any(|it| is_new_name(&it.span))),
            one_if(uncovered().any(|it| it.span.start >= examples)),
            one_if(terms.windows(2).any(are_listed)),
            one_if(uncovered().any(|it| is_quoted(it.span.start))),
            one_if(terms.iter().enumerate().any(is_moved)),
            one_if(self.is_disputed(statement)),
            one_if(self.fields.current.flags.is_empty()),
        ];
        Support { measures, has_conflict }
    }

    /// Whether a source has the name's first letter and one more in capitals, as `TX` is Texas.
    fn is_abbreviated(&self, name: &str) -> bool {
        let mut letters = name.chars().map(|it| it.to_ascii_uppercase());
        let Some(first) = letters.next() else { return false };
        letters.map(|second| format!("{first}{second}")).any(|short| {
            let sources = self.sources_with(spelling_key(&short));
            sources.iter().any(|&at| self.run.text(at).contains(&short))
        })
    }
}

/// Inventions come in runs, so a sentence is weaker beside weak ones.
pub(super) fn add_neighbours(sentences: &mut [Checked]) {
    for next in 1..sentences.len() {
        for (one, other) in [(next - 1, next), (next, next - 1)] {
            let uncovered = sentences[other].support.measures[UNCOVERED];
            sentences[one].support.measures[NEIGHBOURS] += uncovered / 2.0;
        }
    }
}
