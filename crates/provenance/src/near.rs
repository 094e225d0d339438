//! Finds the source that a value nearly matches.

use std::sync::LazyLock;

use regex::Regex;

use crate::dates::Date;
use crate::index::At;
use crate::judgement::Judgement;
use crate::numbers::{Unit, show};
use crate::scan::{Atom, Shape};
use crate::words::{Key, pattern};
use crate::{EventPart, Provenance, Verdict};

/// How many of the sources' latest values are compared.
const IDS_COMPARED: usize = 3000;
const NUMBERS_COMPARED: usize = 200;

static RELATIVE_DAY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"\b(tomorrow|yesterday|overnight|(next|following|previous|last|a|one|two|three) (days?|weeks?|morning)",
        r"|(days?|weeks?) (later|earlier|after|before|from|ago)|(by|in|within) \w+ (days?|weeks?)",
        r"|(mon|tues|wednes|thurs|fri|satur|sun)day)\b|\+1\b",
        "|明天|后天|昨天|前天|次日|第二天|下周|上周|天[后前内]|周[一二三四五六日后]|推迟|提前",
    ))
});

impl Provenance<'_> {
    /// The values that sources had before `end`, newest first.
    pub(crate) fn values_before(&self, end: At, most: usize) -> impl Iterator<Item = &(At, Atom)> {
        let earlier =
            &self.shared.given_values[..self.shared.given_values.partition_point(|it| it.0 < end)];
        earlier.iter().rev().take(self.allowance(most.min(earlier.len())))
    }

    fn spelled(&self, (at, atom): &(At, Atom)) -> &str {
        &self.text(*at)[atom.span.clone()]
    }

    /// An echo of what an agent wrote is no source.
    fn is_first_hand(&self, (at, atom): &(At, Atom)) -> bool {
        self.source_of(atom.key, at + 1).is_some()
    }

    /// A longer id that begins or ends with `text`, as with a short hash or a card's last digits.
    pub(crate) fn id_holding(&self, end: At, text: &str) -> Option<(At, Key)> {
        let holds = |value: &&(At, Atom)| {
            let whole = self.spelled(value).as_bytes();
            let is_at = |start: usize| {
                whole[start..start + text.len()].eq_ignore_ascii_case(text.as_bytes())
            };
            whole.len() > text.len()
                && (is_at(0) && text.len() >= 7 || is_at(whole.len() - text.len()))
        };
        let mut values = self.values_before(end, IDS_COMPARED).filter(holds);
        values
            .find(|it| text.len() >= 4 && self.is_first_hand(it))
            .map(|(at, atom)| (*at, atom.key))
    }

    fn altered(&self, first: At, value: &(At, Atom)) -> Judgement {
        let source = self.passage(value.0).part.describe();
        let reason = format!("It nearly matches {}, which is in {source}.", self.spelled(value));
        Judgement::new(Verdict::Altered, first, reason).against(Some(value.0)).marking(value.1.key)
    }

    pub(crate) fn near_spelling(&self, first: At, text: &str) -> Option<Judgement> {
        let mut values = self.values_before(first, IDS_COMPARED);
        let is_near =
            |value: &&(At, Atom)| is_typo(self.spelled(value), text) && self.is_first_hand(value);
        values.find(is_near).filter(|_| text.len() >= 5).map(|value| self.altered(first, value))
    }

    pub(crate) fn near_number(&self, first: At, value: f64, unit: Unit) -> Option<Judgement> {
        let digits = show(value);
        // Any long output has a bare number that is one digit away, such as a file's size.
        let shares_a_word = |source: At| {
            let mut words = self.atoms(first).into_iter().filter(|it| !it.shape.is_value());
            words.any(|word| self.index.has(word.key, source))
        };
        let is_near = |source: &&(At, Atom)| {
            let Shape::Number(other, its) = source.1.shape else { return false };
            let is_close = its == unit || its == Unit::Bare && other >= 1000.0;
            is_close
                && digits.len() >= 3
                && is_typo(&show(other), &digits)
                && self.is_first_hand(source)
                && (its != Unit::Bare || unit == Unit::Money || shares_a_word(source.0))
        };
        self.values_before(first, NUMBERS_COMPARED).find(is_near).map(|it| self.altered(first, it))
    }

    /// A date some days from a source's, where the talk is of such a gap; or else a typo.
    pub(crate) fn near_date(&self, first: At, date: Date) -> Option<Judgement> {
        let dates = self.values_before(first, IDS_COMPARED).filter(|it| self.is_first_hand(it));
        let dates: Vec<_> = dates
            .filter_map(|it| if let Shape::Date(its) = it.1.shape { Some((it, its)) } else { None })
            .collect();
        let gap = |(_, other): &&(&(At, Atom), Date)| date.days_after(*other).abs();
        let (nearest, other) = *dates.iter().min_by_key(gap)?;
        let days = date.days_after(other);
        if (1..=14).contains(&days.abs()) && self.speaks_of_a_gap(first) {
            let (sign, unit) =
                (if days < 0 { '−' } else { '+' }, if days.abs() == 1 { "day" } else { "days" });
            let reason =
                format!("It follows from {} {sign} {} {unit}.", self.spelled(nearest), days.abs());
            let judgement = Judgement::new(Verdict::Computed, first, reason);
            return Some(judgement.against(Some(nearest.0)).marking(nearest.1.key));
        }
        let is_typo = |(_, other): &&(_, Date)| {
            other.key() == date.key() || (other.month, other.day) == (date.day, date.month)
        };
        let typo =
            dates.iter().find(is_typo).map(|it| it.0).or((days.abs() == 1).then_some(nearest));
        typo.map(|source| self.altered(first, source))
    }

    fn speaks_of_a_gap(&self, at: At) -> bool {
        let recent = self.passages[..self.passage_number(at)].iter().rev().take(40);
        let said = recent.filter(|it| matches!(it.part, EventPart::UserWords | EventPart::Task));
        let mut texts = said.take(8).map(|it| &*it.text.body).chain([self.text(at)]);
        texts.any(|text| {
            RELATIVE_DAY.is_match(&text[..text.floor_char_boundary(4000)].to_ascii_lowercase())
        })
    }
}

/// Whether one character changed, was added or was dropped, or two changed places.
fn is_typo(a: &str, b: &str) -> bool {
    // One edit leaves an end untouched, which rules out most pairs cheaply.
    let (x, y) = (a.as_bytes(), b.as_bytes());
    let half = x.len().min(y.len()).saturating_sub(1) / 2;
    x.len().abs_diff(y.len()) <= 1
        && (x[..half].eq_ignore_ascii_case(&y[..half])
            || x[x.len() - half..].eq_ignore_ascii_case(&y[y.len() - half..]))
        && strsim::osa_distance(&a.to_ascii_lowercase(), &b.to_ascii_lowercase()) == 1
}
