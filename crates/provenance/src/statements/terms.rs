//! What a sentence speaks of, and which of that its sources have.

use std::ops::Range;
use std::sync::LazyLock;

use foldhash::{HashMap, HashSet};
use regex::Regex;

use super::Retelling;
use super::times::{self, Time};
use crate::index::At;
use crate::scan::{self, Atom, Shape};
use crate::words::{Key, pattern, spelling_key};

/// How many given sentences are kept for a word: the newest.
const MOST_SOURCES: usize = 64;
const LONGEST_LABEL: usize = 30;
/// How many of the newest given values a figure may be rounded from.
const MOST_ROUNDED: usize = 256;

/// Words with which a writer frames or links what it reports. No source needs to have them.
const FRAMING_WORDS: &str = "according based mention describe note state say said report explain \
    suggest indicate show highlight discuss express summary summarize summarise overview article \
    passage text document source data information detail result answer question follow step given \
    overall additionally addition furthermore moreover therefore thus finally lastly meanwhile \
    despite although though while whereas yet instead regarding various several many few another \
    either neither between among during until against around across along further general \
    particular specific offer available feature locate known call consider appear seem receive \
    take give go come find found made become became remain continue positive negative mixed praise \
    criticize complain appreciate recommend option range variety type kind thing way term aspect \
    issue currently successfully total \
    根据 显示 表明 指出 提到 表示 认为 介绍 总结 总之 此外 另外 其中 目前 不过 然而 因此 以下 如下 信息 结果 资料";

static FRAMING: LazyLock<HashSet<Key>> =
    LazyLock::new(|| scan::atoms(FRAMING_WORDS).iter().map(|atom| atom.key).collect());

/// Questions, lead-ins, formulas, courtesies, and what the writer says of itself.
static NO_ASSERTION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"[?？!！:：][*_ ]*$|^(let|we)\b| = |[×≈]|\\[(\[]",
        r"|\b(i|me|please|thanks?|sorry|feel free|you're welcome|if you|once you|would you)\b",
        "|请|谢谢|抱歉|您好|你好|祝您|如果您|如有|建议|我",
    ))
});

/// For each word, the newest given sentences that have it.
pub(super) type SourcesByWord = HashMap<Key, Vec<At>>;

#[derive(Debug)]
pub(super) struct Term {
    pub atom: Atom,
    pub is_covered: bool,
}

#[derive(Debug)]
pub(super) struct Statement {
    pub at: At,
    /// Every atom, the framing words and the other spellings included.
    pub atoms: Vec<Atom>,
    pub terms: Vec<Term>,
    /// Each time of day, and whether a source has it.
    pub times: Vec<(Time, bool)>,
}

impl Statement {
    /// The distinct keys of its terms.
    pub fn keys(&self) -> Vec<Key> {
        let mut seen = HashSet::default();
        self.terms.iter().map(|term| term.atom.key).filter(|&key| seen.insert(key)).collect()
    }

    pub fn find(&self, key: Key) -> Option<&Atom> {
        self.atoms.iter().find(|atom| atom.key == key)
    }

    /// The words that no source has, as `text` spells them.
    pub fn uncovered(&self, text: &str) -> Vec<String> {
        let terms = self.terms.iter().filter(|it| !it.is_covered).map(|it| it.atom.span.clone());
        let times = self.times.iter().filter(|it| !it.1).map(|it| it.0.span.clone());
        let mut spans: Vec<Range<usize>> = terms.chain(times).collect();
        spans.sort_by_key(|span| span.start);
        // Pairs of Chinese characters in a row are shown as one stretch.
        spans.dedup_by(|next, span| {
            let touches = next.start <= span.end;
            span.end = if touches { span.end.max(next.end) } else { span.end };
            touches
        });
        let mut seen = HashSet::default();
        let words = spans.into_iter().map(|span| &text[span]);
        words.filter(|word| seen.insert(*word)).map(str::to_string).collect()
    }
}

pub(super) fn asserts(text: &str) -> bool {
    !NO_ASSERTION.is_match(&text.to_ascii_lowercase())
}

impl Retelling<'_> {
    pub(super) fn statement(&self, at: At, sources: &mut SourcesByWord) -> Statement {
        let text = self.run.text(at);
        let (atoms, times) = (scan::atoms(text), times::times(text));
        let mut is_known = |key: Key| {
            let told = sources.entry(key).or_insert_with(|| self.sources_with(key));
            !told.is_empty() || self.fields.has_name(key) || self.explained.contains(&key)
        };
        // A word is covered by any spelling of it, and a Chinese character by either of its pairs.
        let mut covered: Vec<&Range<usize>> = Vec::new();
        let mut read = Vec::new();
        for atom in &atoms {
            let is_covered = is_known(atom.key)
                || self.is_rounded(atom)
                || atom.shape.is_value() && is_known(spelling_key(&text[atom.span.clone()]));
            let is_framing = FRAMING.contains(&atom.key);
            if is_covered || is_framing {
                covered.push(&atom.span);
            }
            if atom.shape != Shape::Alias && !is_framing {
                read.push((atom, is_covered));
            }
        }
        let (mut terms, mut taken) = (Vec::new(), 0);
        // The label of "Departs: 10:05" is the writer's own word.
        let label = text.find(": ").or(text.find(":*")).or(text.find('：'));
        let label_end = label.filter(|&end| end <= LONGEST_LABEL).unwrap_or(0);
        for (atom, is_covered) in read {
            let overlaps = |it: &Range<usize>| it.start < atom.span.end && atom.span.start < it.end;
            let holds = |it: &&Range<usize>| it.start <= atom.span.start && atom.span.end <= it.end;
            let is_noise = match atom.shape {
                Shape::Pair => !is_covered && covered.iter().any(|it| overlaps(it)),
                Shape::Word => atom.span.len() < 2,
                _ => false,
            };
            let is_label = atom.span.end <= label_end
                && !is_covered
                && (!atom.shape.is_value() || atom.span.len() == 1);
            if !is_noise
                && !is_label
                && atom.span.start >= taken
                && !times.iter().any(|it| overlaps(&it.span))
            {
                taken = atom.span.end;
                terms.push(Term { atom: atom.clone(), is_covered: covered.iter().any(holds) });
            }
        }
        let times = times.into_iter().map(|time| {
            let is_covered = self.fields.has_time(time.minutes);
            (time, is_covered)
        });
        Statement { at, times: times.collect(), atoms, terms }
    }

    /// Whether it is a given number with fewer decimals.
    fn is_rounded(&self, atom: &Atom) -> bool {
        let Shape::Number(value, _) = atom.shape else { return false };
        let is_exact_to = |step: &f64| ((value / step).round() * step - value).abs() < 1e-9;
        let step = [1.0, 0.1, 0.01, 0.001].into_iter().find(is_exact_to).unwrap_or(0.0001);
        let given = &self.run.shared.given_values;
        let mut newest =
            given[..given.partition_point(|it| it.0 < self.start)].iter().rev().take(MOST_ROUNDED);
        (value >= 10.0 || step < 1.0)
            && newest.any(|(_, it)| matches!(it.shape, Shape::Number(its, _) if (its - value).abs() <= step / 2.0))
    }

    /// The newest given sentences that have the key. The oldest are tried too, since an agent's own
    /// repeats can bury a source.
    pub(super) fn sources_with(&self, key: Key) -> Vec<At> {
        let all = self.run.index.before(key, self.start);
        let (old, new) = all.split_at(all.len().saturating_sub(2 * MOST_SOURCES));
        let tried = new.iter().rev().chain(old.iter().take(8));
        tried.copied().filter(|&at| self.was_given(at)).take(MOST_SOURCES).collect()
    }
}
